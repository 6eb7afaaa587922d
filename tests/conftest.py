"""Fixtures for every test: the two backends, Hypothesis's settings, and no network."""

import functools
import sys

import pytest
from hypothesis import HealthCheck, settings

import scratchnet
from tests.offline import offline
from tests.standin import cupy as standin_cupy

settings.register_profile(
    "quick",
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[
        HealthCheck.function_scoped_fixture,  # `backend` may be shared by a test's examples
        HealthCheck.too_slow,
        HealthCheck.differing_executors,
    ],
)
settings.load_profile("quick")


@functools.cache
def has_gpu():
    try:
        import cupy
    except ImportError:
        return False
    return cupy is not standin_cupy and cupy.cuda.is_available()


def pytest_addoption(parser):
    parser.addoption("--gpu", action="store_true", help="run only the CuPy tests, on a real GPU")
    parser.addoption("--all-lessons", action="store_true", help="run every lesson on CuPy too")


def pytest_configure(config):
    if config.option.gpu and not has_gpu():
        raise pytest.UsageError("--gpu needs CuPy and a GPU. See: scratchnet doctor")


def pytest_collection_modifyitems(config, items):
    def on_cupy(item):
        return hasattr(item, "callspec") and item.callspec.params.get("backend") == "cupy"

    if config.option.gpu:
        items[:] = filter(on_cupy, items)


def pytest_sessionstart(session):
    """Say what "cupy" means in this run. pytest_report_header would be hidden by -q."""
    meaning = "real CuPy on a GPU" if has_gpu() else "the strict stand-in (no GPU found)"
    if reporter := session.config.pluginmanager.get_plugin("terminalreporter"):
        reporter.write_line(f"cupy backend: {meaning}")


@pytest.fixture
def standin(monkeypatch):
    """The stand-in, installed as `cupy`, with fresh `.counts`. The test sets the backend."""
    monkeypatch.setitem(sys.modules, "cupy", standin_cupy)
    standin_cupy.counts.reset()
    before = scratchnet.get_backend()
    yield standin_cupy
    scratchnet.set_backend(before)


@pytest.fixture(params=["numpy", "cupy"])
def backend(request):
    """Run the test once on each backend. Yields the backend's name."""
    if request.param == "cupy" and not has_gpu():
        request.getfixturevalue("standin")
    before = scratchnet.get_backend()
    scratchnet.set_backend(request.param)
    yield request.param
    scratchnet.set_backend(before)


@pytest.fixture(autouse=True)
def on_numpy(monkeypatch):
    """Whatever the environment or an earlier test chose."""
    monkeypatch.setattr("scratchnet.backend._current", "numpy")


@pytest.fixture(autouse=True, scope="session")
def isolated(tmp_path_factory):
    """No test reaches the network or the user's downloaded data."""
    with offline(), pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCRATCHNET_DATA", str(tmp_path_factory.mktemp("data")))
        yield

import subprocess
import sys

import numpy as np
import pytest

import scratchnet
from scratchnet import backend
from scratchnet.cli.main import main
from scratchnet.errors import BackendError


def raising(error):
    def fail(*args):
        raise error

    return fail


def refusal():
    with pytest.raises(BackendError) as caught:
        scratchnet.set_backend("cupy")
    assert scratchnet.get_backend() == "numpy"
    return str(caught.value)


def test_an_unknown_backend_is_refused():
    with pytest.raises(BackendError, match="Unknown backend 'gpu'"):
        scratchnet.set_backend("gpu")


def test_a_missing_cupy_gets_the_install_step(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert 'not installed. With an NVIDIA GPU, run: pip install "cupy-cuda13x[ctk]"' in refusal()


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        (
            "raise ImportError('=====\\nlibcudart.so.12: gone\\n=====')",
            "(ImportError: libcudart.so.12: gone)",
        ),
        ("import a_part_of_cupy", "No module named 'a_part_of_cupy'"),
        ("raise OSError('DLL load failed')", "OSError: DLL load failed"),
        ("", "has no attribute '__version__'"),  # what uninstalling one of two CuPys leaves
    ],
)
def test_a_broken_cupy_is_not_called_missing(code, cause, tmp_path, monkeypatch):
    (tmp_path / "cupy.py").write_text(code)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("importlib.metadata.packages_distributions", dict)
    monkeypatch.setitem(sys.modules, "cupy", None)  # so that the entry is put back afterwards
    del sys.modules["cupy"]
    message = refusal()
    assert cause in message and "not installed" not in message


@pytest.mark.parametrize(
    ("packages", "step"),
    [
        (["cupy-cuda12x"], 'Run: pip install -U "cupy-cuda12x[ctk]".'),
        (["cupy-cuda13x"], 'Run: pip install -U "cupy-cuda13x[ctk]".'),
        (["cupy-cuda11x"], "pip uninstall cupy-cuda11x, and then: pip install"),
        (["cupy-cuda13x", "cupy-cuda12x"], "pip uninstall cupy-cuda12x cupy-cuda13x, and then"),
        (["cupy"], "conda update cupy"),
    ],
)
def test_cupy_13_gets_an_upgrade_that_leaves_one_cupy(standin, monkeypatch, packages, step):
    monkeypatch.setattr(standin, "__version__", "13.6.0")
    monkeypatch.setattr("importlib.metadata.packages_distributions", lambda: {"cupy": packages})
    message = refusal()
    assert "needs CuPy 14 or later, and found 13.6.0" in message and step in message


def test_no_gpu_is_reported_with_the_drivers_reason(standin, monkeypatch):
    error = RuntimeError("cudaErrorInsufficientDriver")
    monkeypatch.setattr(standin.cuda.runtime, "getDeviceCount", raising(error))
    assert "finds no GPU (RuntimeError: cudaErrorInsufficientDriver)" in refusal()


@pytest.mark.parametrize(
    ("product", "cause"),
    [(raising(ImportError("libcublas.so.12")), "libcublas.so.12"), (lambda a, b: a, "wrong")],
)
def test_a_gpu_that_cannot_multiply_is_not_ready(standin, monkeypatch, capsys, product, cause):
    monkeypatch.setattr(standin.ndarray, "__matmul__", product)
    monkeypatch.setattr("importlib.metadata.packages_distributions", dict)
    backend._tried.cache_clear()
    with pytest.raises(BackendError, match=cause):
        scratchnet.to_backend(np.ones(1), "cupy")
    main(["doctor"])
    out = capsys.readouterr().out
    assert cause in out and "ready, on" not in out


def test_importing_loads_nothing_heavy():
    code = "import scratchnet, sys; print({'matplotlib', 'cupy', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

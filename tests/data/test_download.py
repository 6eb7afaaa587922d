"""Downloads, from a server that the tests start on this machine."""

import gzip
import hashlib
import runpy
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from scratchnet.cli.main import main
from scratchnet.data import DownloadError, load
from scratchnet.data.catalog import PUBLISHED
from scratchnet.errors import InputError
from tests.data_files import assert_holds, cifar_set, idx_set, tar_bytes, under, write, zipped
from tests.offline import refusing_url

CASES = {"mnist": idx_set(), "fashion-mnist": idx_set(seed=5), "cifar10": cifar_set()}
FILES = {
    "mnist": zipped(CASES["mnist"][0]),
    "fashion-mnist": zipped(CASES["fashion-mnist"][0]),
    "cifar10": {"cifar-10-binary.tar.gz": tar_bytes(under("bin", CASES["cifar10"][0]))},
}


class Mirror(BaseHTTPRequestHandler):
    """Serves /BEHAVIOUR/NAME/FILE."""

    def do_GET(self):
        self.server.requests.append(self.path)
        _, behaviour, name, file = self.path.split("/")
        tries = self.server.requests.count(self.path)
        if behaviour == "flaky":
            behaviour = ["busy", "cut", "good"][tries - 1]
        if behaviour == "missing":
            return self.send_error(404)
        if behaviour == "busy":
            return self.send_error(503)
        content = b"<html>Please log in</html>" if behaviour == "portal" else FILES[name][file]
        content = gzip.compress(content) if behaviour == "zipped-again" else content
        self.send_response(200)
        if behaviour in ("called-zipped", "zipped-again"):
            self.send_header("Content-Encoding", "gzip")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[:20] if behaviour == "cut" else content)

    def log_message(self, *args):
        pass


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SCRATCHNET_DATA", str(tmp_path / "mes données"))
    return tmp_path / "mes données"


@pytest.fixture(autouse=True)
def server(cache, monkeypatch):
    """Every data set now comes from here. `server.mirrors(...)` sets how its mirrors behave."""
    with HTTPServer(("127.0.0.1", 0), Mirror) as server, refusing_url() as nowhere:
        server.url = f"http://127.0.0.1:{server.server_port}"

        def mirrors(*behaviours):
            for name, files in FILES.items():
                assert files.keys() == PUBLISHED[name].checksums.keys()
                local = PUBLISHED[name]._replace(
                    mirrors=[
                        nowhere if b == "down" else f"{server.url}/{b}/{name}/" for b in behaviours
                    ],
                    checksums={f: hashlib.sha256(data).hexdigest() for f, data in files.items()},
                )
                monkeypatch.setitem(PUBLISHED, name, local)

        server.requests, server.mirrors = [], mirrors
        monkeypatch.setattr("scratchnet.data.fetch.WAITS", (0, 0, 0))
        mirrors("good")
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.mark.parametrize("terminal", [False, True])
def test_each_file_is_downloaded_once_with_progress(server, capsys, terminal, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    for name in [*CASES, *CASES]:
        data = load(name)
        assert_holds(data, CASES[name][1])
        assert "SHA-256 verified" in data.description
    assert len(server.requests) == 9
    log = capsys.readouterr().err
    assert "cifar-10-binary.tar.gz" in log and ("0%|" in log) == ("\r" in log) == terminal


@pytest.mark.parametrize("behaviour", ["flaky", "called-zipped", "zipped-again"])
def test_an_awkward_mirror_still_gives_the_published_files(server, behaviour):
    server.mirrors(behaviour)
    data = load("mnist")
    assert_holds(data, CASES["mnist"][1])
    assert "SHA-256 verified" in data.description


def test_only_a_failure_that_may_pass_is_tried_again(server):
    server.mirrors("missing", "portal", "busy")
    with pytest.raises(DownloadError, match="answered 404"):
        load("cifar10")
    asked = [path.split("/")[1] for path in server.requests]
    assert asked == ["missing", "portal", "busy", "busy", "busy"]


def test_bad_mirrors_are_passed_over_and_not_asked_again(server):
    server.mirrors("down", "busy", "portal", "cut", "good")
    assert_holds(load("mnist"), CASES["mnist"][1])
    asked = [path.split("/")[1] for path in server.requests]
    assert asked == ["busy", "portal", "cut", "good", "good", "good", "good"]


def test_failures_are_explained_and_leave_nothing_behind(server, cache):
    server.mirrors("busy", "portal", "cut")
    with pytest.raises(DownloadError, match=r"answered 503.*\n.*wrong checksum"):
        load("cifar10")
    assert not list((cache / "cifar10").iterdir())


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("unzipped", [False, True])
def test_doing_what_the_no_network_message_says(server, cache, capsys, name, unzipped):
    server.mirrors("down")
    assert main(["data", "download", name]) == 2
    message = capsys.readouterr().err
    assert all(file in message for file in FILES[name])
    folder = Path(message.split("zipped or not, in ")[1].splitlines()[0])
    assert folder == cache / name
    write(folder, CASES[name][0] if unzipped else FILES[name])
    data = load(name)
    assert_holds(data, CASES[name][1])
    assert ("not verified" in data.description) == unzipped


def test_only_missing_files_are_fetched_and_none_is_replaced(server, cache):
    name = "t10k-labels-idx1-ubyte.gz"
    write(cache / "mnist", {name: b"<html>"})
    with pytest.raises(InputError, match=f"{name} is a saved web page"):
        load("mnist")
    assert (cache / "mnist" / name).read_bytes() == b"<html>"
    (cache / "mnist" / name).unlink()
    assert_holds(load("mnist"), CASES["mnist"][1])
    assert len(server.requests) == 4


def test_a_named_folder_is_never_downloaded_into(server, tmp_path):
    with pytest.raises(InputError, match="Found no MNIST"):
        load("mnist", tmp_path)
    assert server.requests == []


@pytest.mark.parametrize("name", CASES)
def test_scripts_with_their_own_folder_and_mirror(server, tmp_path, monkeypatch, name):
    server.mirrors("down")
    script = Path(__file__).parents[2] / "data_scripts" / f"download_{name.replace('-', '_')}.py"
    options = ["--to", str(tmp_path / "here"), "--mirror", f"{server.url}/good/{name}"]
    monkeypatch.setattr(sys, "argv", [str(script), *options])
    with pytest.raises(SystemExit, match=r"^0$"):
        runpy.run_path(str(script), run_name="__main__")
    assert_holds(load(name, tmp_path / "here"), CASES[name][1])

import subprocess
import sys

import pytest

import scratchnet
from scratchnet.errors import BackendError


def test_asking_for_a_backend_that_cannot_run_is_an_error(standin, monkeypatch):
    monkeypatch.setattr(standin.cuda, "is_available", lambda: False)
    with pytest.raises(BackendError, match="finds no GPU"):
        scratchnet.set_backend("cupy")
    monkeypatch.setitem(sys.modules, "cupy", None)
    with pytest.raises(BackendError, match="pip install"):
        scratchnet.set_backend("cupy")
    with pytest.raises(BackendError, match="Unknown backend 'gpu'"):
        scratchnet.set_backend("gpu")
    assert scratchnet.get_backend() == "numpy"


def test_importing_loads_nothing_heavy():
    code = "import scratchnet, sys; print({'matplotlib', 'cupy', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

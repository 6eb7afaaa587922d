import pytest

from scratchnet.fast.threads import on_every_core


def test_an_error_in_any_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        on_every_core(lambda k: 1 / k, range(-20, 20))
    assert on_every_core(abs, range(-3, 1)) == [3, 2, 1, 0]

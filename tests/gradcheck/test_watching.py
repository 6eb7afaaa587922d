import sys

import pytest

from scratchnet.gradcheck.watching import watch


def double(x):
    y = 2 * x
    return y


def twice_doubled():
    return double(double(1))


def test_calls_lines_and_returns_are_reported_for_the_chosen_code_only():
    events = []
    result = watch(
        twice_doubled,
        on_call=lambda frame: events.append(f"call {frame.f_locals['x']}"),
        on_line=lambda frame: events.append(frame.f_lineno - double.__code__.co_firstlineno),
        on_return=lambda _, value: events.append(f"return {value}"),
        only=lambda code: code is double.__code__,
    )
    assert result == 4
    assert events == ["call 1", 1, 2, "return 2", "call 2", 1, 2, "return 4"]


def test_a_callback_can_stop_the_code_and_an_outer_watch_then_carries_on():
    def stop(_):
        raise TimeoutError

    def stopped_and_then_doubled():
        with pytest.raises(TimeoutError):
            watch(twice_doubled, on_line=stop)
        double(5)

    before, results = sys.gettrace(), []
    watch(
        stopped_and_then_doubled,
        on_return=lambda _, value: results.append(value),
        only=lambda code: code is double.__code__,
    )
    assert results == [10]
    assert sys.gettrace() is before

"""The clock for limits that must not depend on how busy the machine is."""

import os


def processor_time() -> float:
    """Seconds that this process and its finished children, such as replays, have worked."""
    return sum(os.times()[:4])

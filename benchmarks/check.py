"""Time `scratchnet check` on typical files.

python -m benchmarks.check
"""

import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.mistakes import samples


def seconds(*command: str) -> float:
    """The time that a whole Python process takes, start-up included."""
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *command], capture_output=True, text=True)
    if done.returncode not in (0, 1):
        raise RuntimeError(done.stdout + done.stderr)
    return time.perf_counter() - start


def main() -> None:
    sources = random.Random(0).sample([sample.source for sample in samples("library")], 30)
    with tempfile.TemporaryDirectory() as scratch:
        times = []
        for source in sources[:10]:
            Path(scratch, "answer.py").write_text(source)
            times.append(seconds("-m", "scratchnet", "check", str(Path(scratch, "answer.py"))))
        floor = statistics.median(seconds("-c", "import numpy") for _ in range(5))
        median = statistics.median(times)
        print(
            f"check, 10 files: median {median:.2f} s, longest {max(times):.2f} s;"
            f" {median / floor:.1f} times the {floor:.2f} s of starting Python with NumPy"
        )


if __name__ == "__main__":
    main()

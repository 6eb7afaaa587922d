"""Time `scratchnet check` on typical files, and `scratchnet grade` on classes of two sizes.

python -m benchmarks.grading --sizes 30 300
"""

import argparse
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
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="*", default=[30, 300], help="of the classes")
    parser.add_argument("--jobs", default="2")
    args = parser.parse_args()
    # Every class repeats the same 30 files, so that only its size differs.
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
        first = None
        for size in args.sizes:
            folder = Path(scratch, f"class{size}")
            folder.mkdir()
            for k in range(size):
                (folder / f"student{k}.py").write_text(sources[k % len(sources)])
            options = "--out", f"{folder}-grades", "--jobs", args.jobs
            total = seconds("-m", "scratchnet", "grade", str(folder), *options)
            first = first or total
            print(
                f"grade, {size} students: {total:.1f} s, {total / size:.2f} s each,"
                f" {total / first:.1f} times the first class"
            )


if __name__ == "__main__":
    main()

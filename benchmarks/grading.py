"""Time `scratchnet grade` on Canvas downloads of several sizes, with three exercises each.

python -m benchmarks.grading --sizes 30 300
"""

import argparse
import csv
import itertools
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

SOLUTION = """\
import numpy as np

def layer_norm_forward(x, gamma, beta):
    inv = 1 / np.sqrt(x.var(-1, keepdims=True) + 1e-5)
    xhat = (x - x.mean(-1, keepdims=True)) * inv
    return gamma * xhat + beta, (xhat, inv, gamma)

def layer_norm_backward(dy, cache):
    xhat, inv, gamma = cache
    g = dy * gamma
    dx = inv * (g - g.mean(-1, keepdims=True) - xhat * (g * xhat).mean(-1, keepdims=True))
    return dx, (dy * xhat).sum(0), dy.sum(0)

class Dense:
    def __init__(self, n_in, n_out):
        self.w, self.b = np.random.randn(n_in, n_out), np.zeros(n_out)

    def forward(self, x):
        self.x = x
        return x @ self.w + self.b

    def backward(self, dout):
        self.dw, self.db = self.x.T @ dout, dout.sum(axis=0)
        return dout @ self.w.T

def log_cosh(y, targets):
    return np.log(np.cosh(y - targets)).mean(), np.tanh(y - targets) / y.size
"""
EXAMPLES = """
def layer_norm_example(rng):
    return rng.standard_normal((4, 5)), rng.standard_normal(5), rng.standard_normal(5)

def log_cosh_example(rng):
    return rng.standard_normal((4, 3)), rng.standard_normal((4, 3))

POINTS = {"layer_norm": 4, "Dense": 4, "log_cosh": 4}
"""
# For each exercise: a right piece of code, a mistake in it, and the points that this costs.
MISTAKES = [
    ("g - g.mean(-1, keepdims=True)", "g", 1),
    ("dout.sum(axis=0)", "dout.mean(axis=0)", 1),
    (" / y.size", "", 3),
]


def write_class(folder: Path, size: int) -> list[int]:
    """A download and its gradebook, in which half of the answers are wrong. Returns the marks."""
    rows, marks = ["Student,ID,Section,HW 3 (1)", "Points Possible,,,12"], []
    patterns = itertools.cycle(itertools.product([False, True], repeat=len(MISTAKES)))
    with zipfile.ZipFile(folder / "submissions.zip", "w") as archive:
        for number, pattern in zip(range(1000, 1000 + size), patterns, strict=False):
            code, mark = f"# student {number}\n{SOLUTION}", 12
            for right, wrong, cost in itertools.compress(MISTAKES, pattern):
                code, mark = code.replace(right, wrong), mark - cost
            archive.writestr(f"student_{number}_7{number}_hw3.py", code)
            rows.append(f"Student {number},{number},A,")
            marks.append(mark)
    (folder / "gradebook.csv").write_text("\n".join(rows))
    (folder / "solution.py").write_text(SOLUTION + EXAMPLES)
    return marks


def seconds(size: int, jobs: int) -> float:
    """The time of the whole command. Every mark in the filled gradebook must be the right one."""
    with tempfile.TemporaryDirectory() as name:
        expected = write_class(Path(name), size)
        options = f"submissions.zip --assignment solution.py --roster gradebook.csv --jobs {jobs}"
        command = [sys.executable, "-m", "scratchnet", "grade", *options.split()]
        start = time.perf_counter()
        subprocess.run(command, cwd=name, check=True, stdout=subprocess.DEVNULL)
        total = time.perf_counter() - start
        rows = list(csv.reader(Path(name, "grades/gradebook.csv").read_text().splitlines()))
    if (marks := [float(row[-1]) for row in rows[2:]]) != expected:
        raise RuntimeError(f"Expected the marks {expected}, got {marks}.")
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[30, 300], help="of the classes")
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    print(f"| Class | Time | For each student | Against {args.sizes[0]} |\n|---|---|---|---|")
    first = None
    for size in args.sizes:
        total = seconds(size, args.jobs)
        first = first or total
        print(f"| {size} | {total:.0f} s | {total / size:.2f} s | {total / first:.1f} |")


if __name__ == "__main__":
    main()

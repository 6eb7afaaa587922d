"""Time `scratchnet check`, and score it on labelled files.

python -m benchmarks.check                        # times, on programs of this project's own
python -m benchmarks.check --key FOLDER/key.json  # scores

A key maps each path to its `verdict` and its `mistakes`. Each mistake has a `file`, a `cell` and
the `lines` that count as naming it. `args`, `cwd` and `pythonpath` say how its author runs it.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.homework import Homework, corpus, write

Json = dict[str, Any]

DIGITS = """\
import numpy as np
table = np.load("train.npy").T
X, Y, m = table[1:] / 255, np.eye(10)[table[0]].T, table.shape[1]
W = [np.random.randn(b, a) / a**0.5 for a, b in [(784, 128), (128, 64), (64, 10)]]
B = [np.zeros((len(w), 1)) for w in W]
for epoch in range(500):
    A, Z = [X], [X]
    for w, b in zip(W, B):
        Z.append(w @ A[-1] + b)
        A.append(np.maximum(Z[-1], 0))
    dZ = np.exp(Z[3]) / np.exp(Z[3]).sum(0) - Y
    for k in 2, 1, 0:
        dW, db = dZ @ A[k].T / m, dZ.sum(1, keepdims=True) / m
        if k:
            dZ = W[k].T @ dZ * (Z[k] > 0)
        W[k], B[k] = W[k] - 0.1 * dW, B[k] - 0.1 * db
"""


def check(path: Path, label: Json, folder: Path) -> tuple[float, Json]:
    """The time that the whole command takes, start-up included, and its report."""
    command = [sys.executable, "-m", "scratchnet", "check", str(path), "--json", "--show-fix"]
    paths = [os.environ.get("PYTHONPATH"), label.get("pythonpath")]
    start = time.perf_counter()
    done = subprocess.run(
        [*command, "--", *label.get("args", [])],
        cwd=folder / label.get("cwd", "."),
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))},
        capture_output=True,
        text=True,
    )
    if done.stderr:
        raise RuntimeError(done.stderr)
    return time.perf_counter() - start, json.loads(done.stdout)


def outcomes(label: Json, report: Json) -> list[str]:
    if report["verdict"] in ("inconclusive", "missing"):
        return ["not checked"]
    if report["verdict"] != label["verdict"]:
        return ["wrong verdict"]
    if report["verdict"] == "pass":
        return ["right verdict"]
    first = report["diagnosis"][0]
    wanted = [(m["file"], m["cell"], line) for m in label["mistakes"] for line in m["lines"]]
    is_right = (first["file"], first["cell"], first["line"]) in wanted
    named = "right line" if is_right else "another line"
    return ["right verdict", named if first["line"] else "no line"]


def score(key: Path) -> None:
    counts, times = Counter[str](), []
    for name, label in json.loads(key.read_bytes()).items():
        seconds, report = check(key.parent / name, label, key.parent)
        found = outcomes(label, report)
        counts.update(["files", *found])
        times.append(seconds)
        print(f"{name}: {report['verdict']}, {', '.join(found)}, {seconds:.1f} s", flush=True)
    print(f"{dict(counts)}; median {statistics.median(times):.1f} s, longest {max(times):.1f} s")


def own_time(homework: Homework) -> float:
    """How long Python takes to run a program for three rounds, where it would run for ever."""
    shorter = {
        path: text.replace("10**9", "3").replace("while True:", "for _ in range(3):")
        for path, text in homework.files.items()
    }
    with tempfile.TemporaryDirectory() as folder:
        path = write(homework._replace(files=shorter), Path(folder))
        start = time.perf_counter()
        command = [sys.executable, str(path), *homework.args]
        subprocess.run(command, cwd=path.parent, stdin=subprocess.DEVNULL, capture_output=True)
    return time.perf_counter() - start


def typical() -> None:
    added = defaultdict[str, list[float]](list)
    for homework in [*corpus("programs"), *corpus("projects")]:
        with tempfile.TemporaryDirectory() as folder:
            path = write(homework, Path(folder))
            seconds, _ = check(path, {"args": homework.args}, path.parent)
        added["right" if homework.verdict == "pass" else "wrong"] += [seconds - own_time(homework)]
    for group, times in added.items():
        median = statistics.median(times)
        print(f"{len(times)} {group} programs: median {median:.2f} s more, most {max(times):.2f} s")


def large() -> None:
    """A notebook of the kind that is written for Kaggle's digits, with random ones."""
    import resource

    rng = np.random.default_rng(0)
    table = np.column_stack([rng.integers(0, 10, 42_000), rng.integers(0, 256, (42_000, 784))])
    for title, code in ("right", DIGITS), ("wrong", DIGITS.replace(" * (Z[k] > 0)", "")):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "digits.ipynb")
            path.write_text(json.dumps({"cells": [{"cell_type": "code", "source": code}]}))
            np.save(Path(folder, "train.npy"), table.astype(np.uint8))
            seconds, report = check(path, {}, path.parent)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20  # on Linux
        print(f"784-128-64-10, {title}: {report['verdict']}, {seconds:.1f} s, {peak:.1f} GB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--key", type=Path)
    if key := parser.parse_args().key:
        score(key.absolute())
    else:
        typical()
        large()


if __name__ == "__main__":
    main()

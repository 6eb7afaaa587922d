"""Time `scratchnet check`, on typical files or on labelled ones, which it also scores.

python -m benchmarks.check
python -m benchmarks.check --key FOLDER/key.json

A key maps each sample's name to its `file`, `verdict` and `mistakes`. Each mistake has a `cell`
and the `lines` that count as naming it. `planted` marks an edited twin of a right file.
"""

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from benchmarks.mistakes import samples


def timed(*command: str) -> tuple[float, str]:
    """The time that a whole Python process takes, start-up included, and what it prints."""
    start = time.perf_counter()
    done = subprocess.run([sys.executable, *command], capture_output=True, text=True)
    if done.stderr:
        raise RuntimeError(done.stderr)
    return time.perf_counter() - start, done.stdout


def check(path: Path) -> tuple[float, dict[str, Any]]:
    seconds, printed = timed("-m", "scratchnet", "check", str(path), "--json")
    return seconds, json.loads(printed)


def outcomes(label: dict[str, Any], report: dict[str, Any]) -> list[str]:
    if report["verdict"] != label["verdict"]:
        return ["not checked" if report["verdict"] == "inconclusive" else "wrong verdict"]
    if report["verdict"] != "fail":
        return ["right verdict"]
    first = report["diagnosis"][0]
    wanted = [(m["cell"], line) for m in label["mistakes"] for line in m["lines"]]
    named = "right line" if (first["cell"], first["line"]) in wanted else "another line"
    return ["right verdict", named if first["line"] else "no line"]


def score(key: Path) -> list[float]:
    times, counts = [], defaultdict[str, Counter[str]](Counter)
    for name, label in json.loads(key.read_bytes()).items():
        seconds, report = check(key.parent / label["file"])
        found = outcomes(label, report)
        counts["planted" if label.get("planted") else "as found"].update(["files", *found])
        times.append(seconds)
        print(f"{name}: {report['verdict']}, {', '.join(found)}, {seconds:.1f} s", flush=True)
    for group, counted in counts.items():
        print(f"{group}: {dict(counted)}")
    return times


def typical() -> list[float]:
    sources = random.Random(0).sample([sample.source for sample in samples("library")], 10)
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, f"answer{k}.py") for k in range(len(sources))]
        for path, source in zip(paths, sources, strict=True):
            path.write_text(source)
        return [check(path)[0] for path in paths]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--key", type=Path)
    key = parser.parse_args().key
    times = score(key) if key else typical()
    floor = statistics.median(timed("-c", "import numpy")[0] for _ in range(5))
    median = statistics.median(times)
    print(
        f"check, {len(times)} files: median {median:.2f} s, longest {max(times):.2f} s;"
        f" {median / floor:.1f} times the {floor:.2f} s of starting Python with NumPy"
    )


if __name__ == "__main__":
    main()

"""The same short runs on one core, on several threads and on several MPI processes.

python -m benchmarks.processes [--cores 2]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

RUNS = (
    "cwnl --recipe paper --variant random-start --steps 5",
    "bsconvnet --data digits --steps 56",
)


def seconds(run: str, processes: int, threads: int) -> float:
    """Of training and validating, as the run itself records them."""
    launcher = ["mpiexec", "-n", str(processes)] if processes > 1 else []
    with tempfile.TemporaryDirectory() as out:
        command = [
            *launcher,
            sys.executable,
            "-m",
            "scratchnet",
            "train",
            *run.split(),
            "--out",
            out,
        ]
        environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
        subprocess.run(command, env=environment, check=True, capture_output=True)
        return float(json.loads(Path(out, "metrics.json").read_bytes())["seconds"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cores", type=int, default=2)
    cores = parser.parse_args().cores
    for run in RUNS:
        alone = seconds(run, 1, 1)
        print(f"{run}\n  one core: {alone:.1f} s")
        for title, layout in ("threads", (1, cores)), ("processes", (cores, 1)):
            taken = seconds(run, *layout)
            print(f"  {cores} {title}: {taken:.1f} s, {alone / taken:.2f} times as fast")


if __name__ == "__main__":
    main()

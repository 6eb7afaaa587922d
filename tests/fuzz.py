"""Damage files at random and read them, with 400 MB to spare. Needs Linux.

    python -m tests.fuzz [ROUNDS] [SEED]

A reader may return or refuse. Any other exception, or running out of memory, ends the run.
"""

import io
import json
import random
import re
import resource
import sys
import tarfile
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import scratchnet
from scratchnet import data, models
from tests.data_files import cifar_set, idx_set, tar_bytes, write, zip_bytes, zipped

NUMBERS = [b"0", b"-1", b"7", b"40000", b"999999999", b"1e99", b"null", b"[]", b'"x"']


def damaged(content, rng):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 3])):
        # Headers lie at the start, and a zip's directory at the end.
        at = rng.choice([rng.randrange(16), rng.randrange(200), -rng.randrange(1, 200)])
        at = rng.choice([at, rng.randrange(len(content))]) % len(content)
        new = rng.choice([rng.randbytes(1), b"\x7f\xff", bytes(4), b"", rng.randbytes(9)])
        content[at : at + rng.choice([len(new), len(new), 5, len(content)])] = new
        content = content or bytearray(1)
    return bytes(content)


def one_damaged(files, rng):
    name = rng.choice(sorted(files))
    return files | {name: damaged(files[name], rng)}


def renumbered(text, rng):
    """Another number somewhere in a header. The zip is made afterwards, so its checksums hold."""
    found = rng.choice(list(re.finditer(rb"\d+", text)))
    return text[: found.start()] + rng.choice(NUMBERS) + text[found.end() :]


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def data_files(rng):
    files = rng.choice([idx_set(size=(3, 3))[0], cifar_set(1)[0]])
    member = tarfile.TarInfo("x")
    member.type, member.size = rng.choice([b"x", b"L", b"0"]), rng.choice([2**30, 2**32])
    return rng.choice(
        [
            lambda: one_damaged(files, rng),
            lambda: one_damaged(zipped(files), rng),
            lambda: zipped(one_damaged(files, rng)),
            lambda: {"archive": damaged(zip_bytes(files), rng)},
            lambda: {"archive": damaged(tar_bytes(files, rng.choice(["w", "w:gz"])), rng)},
            lambda: {"archive": member.tobuf(tarfile.GNU_FORMAT) + bytes(2048)},
        ]
    )()


def model_file(arrays, rng):
    members = {f"{name}.npy": npy(array) for name, array in arrays.items()}
    name = rng.choice(sorted(members))
    header = npy(np.array(renumbered(arrays["header"].item().encode(), rng).decode()))
    return rng.choice(
        [
            lambda: damaged(zip_bytes(members), rng),
            lambda: zip_bytes(one_damaged(members, rng)),
            lambda: zip_bytes(members | {"header.npy": header}),
            lambda: zip_bytes(
                members | {name: renumbered(members[name][:128], rng) + members[name][128:]}
            ),
        ]
    )()


def outcome(read, path):
    try:
        read(path)
    except scratchnet.ScratchnetError as error:
        if isinstance(error.__cause__, MemoryError):
            raise
        return "refused"
    return "read"


def main(rounds=1000, seed=0):
    rng, outcomes, saved = random.Random(seed), Counter(), []
    with tempfile.TemporaryDirectory() as home:
        for model in models.cwnl_warp(size=3), models.bsconvnet(image_shape=(1, 4, 4)):
            scratchnet.save(model, Path(home, "model.npz"))
            saved.append(dict(np.load(Path(home, "model.npz"))))
    in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, 2 * (in_use + 400 * 2**20,))
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as home:
            files = data_files(rng)
            folder = write(Path(home), files)
            outcomes[
                outcome(data.resolve, folder / "archive" if "archive" in files else folder)
            ] += 1
            write(folder, {"model.npz": model_file(rng.choice(saved), rng)})
            outcomes[outcome(scratchnet.load, folder / "model.npz")] += 1
    print(json.dumps(outcomes))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

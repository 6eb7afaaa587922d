"""Verified downloads. A file gets its name only when it is whole and its checksum is right."""

import gzip
import hashlib
import io
import os
import sys
import time
import zlib
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from scratchnet.data.catalog import PUBLISHED
from scratchnet.data.search import standard_file_name
from scratchnet.errors import ScratchnetError
from scratchnet.files import atomic_write

TIMEOUT = (10, 30)  # seconds to connect, and seconds of silence afterwards
WAITS = (0, 1, 4)  # seconds before each round of the mirrors
MAX_BYTES = 200_000_000  # the largest file, CIFAR-10, has 170 million
BUSY = (408, 429, 500, 502, 503, 504)


class DownloadError(ScratchnetError, ConnectionError):
    """No mirror gave the right file."""


class MirrorError(Exception):
    """One try failed. If the cause may pass, the mirror is tried again."""

    def __init__(self, cause: str, may_pass: bool = False) -> None:
        self.cause, self.may_pass = cause, may_pass


def cache_folder(name: str) -> Path:
    """Where the data set is kept: under $SCRATCHNET_DATA, or else in the user's cache."""
    if root := os.environ.get("SCRATCHNET_DATA"):
        return Path(root).expanduser() / name
    import platformdirs

    return Path(platformdirs.user_cache_dir("scratchnet")) / name


def fetch_missing(name: str, folder: Path, mirrors: Sequence[str] | None = None) -> None:
    """Download the published files that `folder` lacks. A file that is there is never replaced."""
    checksums = PUBLISHED[name].checksums
    folder.mkdir(parents=True, exist_ok=True)
    present = {standard_file_name(path.name) for path in folder.iterdir() if path.is_file()}
    missing = [file for file in checksums if standard_file_name(file) not in present]
    bases = [mirror.rstrip("/") + "/" for mirror in mirrors or PUBLISHED[name].mirrors]
    for done, file in enumerate(missing):
        if failures := _fetch(bases, checksums[file], folder / file):
            lines = [
                f"Could not download {PUBLISHED[name].title}.",
                *failures,
                "Try again with a network, or get these files some other way:",
                *(f"  {PUBLISHED[name].mirrors[0]}{needed}" for needed in missing[done:]),
                f"and put them, zipped or not, in {folder}",
                "If you have them in another folder, give its path: --data ./FOLDER",
                "The embedded digits need no download: --data digits",
            ]
            raise DownloadError("\n".join(lines))


def are_published(name: str, paths: Iterable[Path]) -> bool:
    """Whether these are the data set's published files, byte for byte, under their own names."""
    for path in set(paths):
        with path.open("rb") as file:
            checksum = hashlib.file_digest(file, "sha256").hexdigest()
        if checksum != PUBLISHED[name].checksums.get(path.name):
            return False
    return True


def _fetch(bases: list[str], checksum: str, target: Path) -> list[str]:
    """Try the mirrors, and move the one that works to the front. If none does, returns why."""
    failures: dict[str, MirrorError] = {}
    for wait in WAITS:
        hopeful = [base for base in bases if base not in failures or failures[base].may_pass]
        time.sleep(wait if hopeful else 0)
        for base in hopeful:
            try:
                content = _verified(_get(base + target.name, target.name), checksum)
            except MirrorError as failure:
                failures[base] = failure
                continue
            with atomic_write(target) as file:
                file.write(content)
            bases.sort(key=base.__ne__)
            return []
    return [f"  {base}{target.name}: {failure.cause}" for base, failure in failures.items()]


def _get(url: str, name: str) -> bytearray:
    """The bytes as they were sent, whatever their Content-Encoding."""
    import requests
    import urllib3
    from tqdm import tqdm

    content, headers = bytearray(), {"Accept-Encoding": "identity"}
    try:
        with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT) as response:
            if not response.ok:
                status = response.status_code
                raise MirrorError(f"the server answered {status} {response.reason}", status in BUSY)
            total = response.raw.length_remaining
            with tqdm(
                total=total, desc=name, unit="B", unit_scale=True, leave=False, disable=None
            ) as bar:
                if bar.disable:  # not a terminal
                    print(f"Downloading {name}", file=sys.stderr)
                for chunk in response.raw.stream(1 << 16, decode_content=False):
                    content += chunk
                    bar.update(len(chunk))
                    if len(content) > MAX_BYTES:
                        raise MirrorError("it sends far more than the file holds")
    except requests.exceptions.SSLError as error:
        cause = "no secure connection (are this machine's certificates up to date?)"
        raise MirrorError(cause, may_pass=True) from error
    except ValueError as error:
        raise MirrorError("this is not a web address that starts with http") from error
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        cause = f"no connection, or it broke off ({type(error).__name__})"
        raise MirrorError(cause, may_pass=True) from error
    return content


def _verified(content: bytes | bytearray, checksum: str) -> bytes | bytearray:
    """Some servers call a .gz "Content-Encoding: gzip", and some really zip it a second time."""
    if hashlib.sha256(content).hexdigest() == checksum:
        return content
    with suppress(OSError, EOFError, zlib.error), gzip.open(io.BytesIO(content)) as unzipped:
        content = unzipped.read(MAX_BYTES)
        if hashlib.sha256(content).hexdigest() == checksum:
            return content
    raise MirrorError("wrong checksum, so the download was thrown away")

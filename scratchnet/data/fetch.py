"""Verified downloads. A file gets its name only when it is whole and its checksum is right."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from scratchnet.data.catalog import PUBLISHED
from scratchnet.data.search import standard_file_name
from scratchnet.errors import ScratchnetError

TIMEOUT = (10, 30)  # seconds to connect, and seconds of silence afterwards


class DownloadError(ScratchnetError, ConnectionError):
    """No mirror gave the right file."""


def cache_folder(name: str) -> Path:
    """Where the data set is kept: under $SCRATCHNET_DATA, or else in the user's cache."""
    if root := os.environ.get("SCRATCHNET_DATA"):
        return Path(root).expanduser() / name
    import pooch

    return Path(pooch.os_cache("scratchnet")) / name


def fetch_missing(name: str, folder: Path, mirrors: Sequence[str] | None = None) -> None:
    """Download the published files that `folder` lacks. A file that is there is never replaced."""
    checksums = PUBLISHED[name].checksums
    folder.mkdir(parents=True, exist_ok=True)
    present = {standard_file_name(path.name) for path in folder.iterdir() if path.is_file()}
    missing = [file for file in checksums if standard_file_name(file) not in present]
    bases = [mirror.rstrip("/") + "/" for mirror in mirrors or PUBLISHED[name].mirrors]
    for done, file in enumerate(missing):
        failures = []
        for base in bases:
            failure = _retrieve(base + file, checksums[file], folder / file)
            if failure is None:
                bases.sort(key=base.__ne__)  # start with this mirror for the next file
                break
            failures.append(f"  {base}{file}: {failure}")
        else:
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


def _retrieve(url: str, checksum: str, target: Path) -> str | None:
    """Try one address. Returns what went wrong, or None."""
    import pooch
    from tqdm import tqdm

    log = pooch.get_logger()
    was_quiet, log.disabled = log.disabled, True  # it would write across the progress bar
    try:
        # pooch sets the real total once the server has answered.
        with tqdm(total=1, desc=target.name, unit="B", unit_scale=True, leave=False) as bar:
            downloader = pooch.HTTPDownloader(bar, chunk_size=1 << 16, timeout=TIMEOUT)
            pooch.retrieve(
                url, f"sha256:{checksum}", target.name, target.parent, downloader=downloader
            )
    except OSError as error:
        if not hasattr(error, "response"):  # the disk's fault, which no other mirror will mend
            raise
        if error.response is not None:
            return f"the server answered {error.response.status_code} {error.response.reason}"
        kind = type(error).__name__
        if kind == "SSLError":
            return "no secure connection (are this machine's certificates up to date?)"
        return f"no connection, or it broke off ({kind})"
    except ValueError:
        return "wrong checksum, so the download was thrown away"
    finally:
        log.disabled = was_quiet
    target.chmod(target.parent.stat().st_mode & 0o644)  # pooch leaves it private to its owner
    return None

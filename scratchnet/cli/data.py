"""`scratchnet data`: download a data set, or see what a folder or a file holds."""

import argparse
from typing import Any

from scratchnet.cli.check import show

EXAMPLES = """examples:
  scratchnet data download mnist
  scratchnet data download cifar10 --to ./cifar
  scratchnet data info ./my-images.npz"""


def add_parser(commands: Any) -> None:
    def add(group: Any, name: str, text: str) -> argparse.ArgumentParser:
        return group.add_parser(
            name,
            help=text,
            description=f"{text[0].upper()}{text[1:]}.",
            epilog=EXAMPLES,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )

    parser = add(commands, "data", "download a data set, or check your own")
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    download = add(actions, "download", "download a data set and verify its checksums")
    download.add_argument("name", metavar="NAME", help="mnist, fashion-mnist or cifar10")
    download.add_argument(
        "--to", metavar="DIR", help="default: the cache, where --data NAME will find it"
    )
    download.add_argument(
        "--mirror",
        metavar="URL",
        action="append",
        help="a web folder that holds the files, in place of the usual ones (may be repeated)",
    )
    download.set_defaults(run=run_download)

    info = add(actions, "info", "load a data set as training would, and describe it")
    info.add_argument(
        "source", metavar="SOURCE", help="a name, folder of pictures, archive or .npz"
    )
    info.set_defaults(run=run_info)


def run_download(args: argparse.Namespace) -> int:
    from scratchnet.data import download
    from scratchnet.data.fetch import cache_folder

    data = download(args.name, args.to, args.mirror)
    print(f"Ready in {args.to or cache_folder(data.name)}\n{data.description}")
    return 0


def run_info(args: argparse.Namespace) -> int:
    import numpy as np

    from scratchnet.data import resolve

    data = resolve(args.source)
    show(data.description)
    print(f"Each image has shape (C, H, W) = {data.train.images.shape[1:]}.\n")
    train, test = (
        np.bincount(split.labels, minlength=len(data.classes)) for split in (data.train, data.test)
    )
    print("label    train     test  class")
    for label, name in enumerate(data.classes):
        show(f"{label:5} {train[label]:8,} {test[label]:8,}  {name}")
    return 0

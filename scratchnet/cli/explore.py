"""`scratchnet explore`."""

import argparse
import itertools
from pathlib import Path
from typing import Any

import scratchnet
from scratchnet.cli.options import add_backend
from scratchnet.errors import InputError
from scratchnet.files import atomic_write

EXAMPLES = """examples:
  scratchnet explore                          an unseen digit, in the shipped layer
  scratchnet explore my-drawing.png --model runs/cwnl/model.npz
  scratchnet explore --save warp.gif"""


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "explore",
        help="steer a trained CWNL with sliders",
        description="Steer a trained CWNL with sliders, and click its output to see a pixel's"
        " weights.\nWith no display, save an animation.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("picture", nargs="?", metavar="PICTURE", help="a PNG or JPEG of one figure")
    add("--model", metavar="FILE", help="a model.npz from train cwnl (default: the shipped one)")
    add("--save", metavar="GIF", help="save an animation, and open no window")
    add_backend(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from matplotlib import pyplot as plt

    from scratchnet.explore.picture import read_picture
    from scratchnet.explore.view import Explorer, write_animation

    if args.save and (Path(args.save).exists() or Path(args.save).suffix.lower() != ".gif"):
        raise InputError(
            f"Expected --save to name a .gif that does not exist yet, got {args.save}."
        )
    model = scratchnet.load(args.model) if args.model else scratchnet.pretrained("cwnl")
    sizes = {model.config.get(name) for name in ("size_in", "size_out")}
    if not isinstance(model, scratchnet.models.WarpNet) or sizes != {(28, 28)}:
        raise InputError(
            f"{args.model} is not a 28 x 28 CWNL. Give one from scratchnet train cwnl."
        )
    digits = scratchnet.data.load("digits").test
    image = read_picture(args.picture) if args.picture else digits.images[digits.labels == 4][:1]

    if not args.save:
        figure = plt.figure("scratchnet explore")
        if figure.canvas.required_interactive_framework:
            explorer = Explorer(figure, model, image)
            plt.show()
            del explorer  # matplotlib does not keep it alive
            return 0
        plt.close(figure)
        print("No window can be opened (that needs a display, and Tk or Qt), so it is animated.")
    names = (f"explore-{k}.gif" if k > 1 else "explore.gif" for k in itertools.count(1))
    path = args.save or next(name for name in names if not Path(name).exists())
    with atomic_write(path) as file:
        write_animation(file, model, image)
    print(f"Saved {path}")
    return 0

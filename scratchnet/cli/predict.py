"""`scratchnet predict`."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

import scratchnet
from scratchnet import expect, layers
from scratchnet.cli.check import show
from scratchnet.cli.options import add_backend
from scratchnet.data.dataset import DIGIT_NAMES
from scratchnet.errors import InputError
from scratchnet.training.saving import PRETRAINED

EXAMPLES = """examples:
  scratchnet predict bsconvnet photo.jpg      the shipped model, which knows CIFAR-10's classes
  scratchnet predict runs/bsconvnet a.png b.png
  scratchnet predict runs/bsconvnet/model.npz new-pictures --json"""

DARK = 0.25  # MNIST's mean pixel is 0.13, and that of ink on paper far above a half


def add_parser(commands: Any) -> None:
    parser = commands.add_parser(
        "predict",
        help="label pictures with a trained classifier",
        description="Print each picture's likeliest classes, with their probabilities.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("model", metavar="MODEL", help="a model.npz, its run's folder, or a shipped model's name")
    add("pictures", nargs="+", metavar="PICTURE", help="a PNG or JPEG, or a folder of them")
    add("--top", type=int, default=3, metavar="N", help="classes to print for each (default: 3)")
    add("--json", action="store_true", help="print every class's probability, as JSON")
    add_backend(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    expect.counts(top=args.top)
    model, results, status = _classifier(args.model), [], 0
    for path in _pictures(args.pictures):
        try:
            p = model.predict(_image(path, model))[0]
        except InputError as error:  # the other pictures still get their answers
            print(f"scratchnet: error: {error}", file=sys.stderr)
            status = 2
            continue
        names = model.class_names or [str(k) for k in range(len(p))]
        ranked = [(names[k], float(p[k])) for k in np.argsort(-p, kind="stable")]
        results.append({"file": str(path), "class": ranked[0][0], "probabilities": dict(ranked)})
        if not args.json:
            show(f"{path}: " + ", ".join(f"{name} {p:.1%}" for name, p in ranked[: args.top]))
    if args.json:
        print(json.dumps(results, indent=2))
    return status


def _classifier(name: str) -> scratchnet.models.Classifier:
    path = Path(name, "model.npz") if Path(name).is_dir() else Path(name)
    model = scratchnet.pretrained(name) if name in PRETRAINED else scratchnet.load(path)
    if not isinstance(model, scratchnet.models.Classifier):
        raise InputError(
            f"{name} is a {type(model).__name__}, not an image classifier. Give a model from"
            " scratchnet train bsconvnet, or a saved models.Classifier."
        )
    shape = model.config["image_shape"]
    if len(shape) != 3 or shape[0] not in (1, 3):
        raise InputError(f"{name} takes inputs of shape {shape}, not grey or colour pictures.")
    return model


def _pictures(names: list[str]) -> list[Path]:
    from scratchnet.data.class_folders import pictures_in

    return [
        file
        for name in map(Path, names)
        for file in (pictures_in(name) if name.is_dir() else [name])
    ]


def _image(path: Path, model: scratchnet.models.Classifier) -> np.ndarray:
    """The picture as the model saw its training images: (1, C, H, W)."""
    from scratchnet.data.pictures import opened_picture, read_pixels
    from scratchnet.explore.picture import read_picture

    shape = model.config["image_shape"]
    image = read_pixels(path, path, shape)[None] / np.float32(255)
    if _knows_mnist(model):
        with opened_picture(path, path) as picture:
            if picture.size != shape[1:] or np.median(image) > DARK:
                return read_picture(path)
    return image


def _knows_mnist(model: scratchnet.models.Classifier) -> bool:
    """Whether it learnt from centred, light digits on black, which no photo of a digit is like."""
    first = model.layers[0]
    return (
        model.config["image_shape"] == (1, 28, 28)
        and model.class_names == DIGIT_NAMES
        and isinstance(first, layers.Standardise)
        and 0 < float(np.mean(first.config["mean"])) < DARK
    )

"""Small classes to grade. All names are invented."""

import csv
import io
import json
import zipfile

RELU = """\
def relu_forward(x):
    return x * (x > 0), x
def relu_backward(dy, x):
    return dy * (x > 0)
"""
SCALE = """\
def scale_forward(x, g, b):
    return x * g + b, (x, g)
def scale_backward(dy, cache):
    x, g = cache
    return dy * g, (dy * x).sum(0), dy.sum(0)
"""
SCALE_EXAMPLE = """\
def scale_example(rng):
    return rng.standard_normal((4, 3)), rng.standard_normal(3), rng.standard_normal(3)
"""
WRONG_SCALE = SCALE.replace("dy.sum(0)", "dy.mean(0)")


def zipped(files, method=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return folder


def notebook(*cells):
    """A cell that begins with "# " and ends with a full stop is text."""
    text = {"cell_type": "markdown", "metadata": {}}
    code = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    cells = [(text if c[:2] == "# " and c[-1] == "." else code) | {"source": c} for c in cells]
    return json.dumps({"nbformat": 4, "nbformat_minor": 0, "metadata": {}, "cells": cells})


def table(data, delimiter=",", encoding="utf-8-sig"):
    return list(csv.reader(io.StringIO(data.decode(encoding), newline=""), delimiter=delimiter))


def students(out):
    return {s["id"]: s for s in json.loads((out / "grades.json").read_bytes())["students"]}

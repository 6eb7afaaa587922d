"""What the lessons' diagrams share. Each other file here is a script that writes to lessons/images.

They are PNG files, the one format that GitHub, Jupyter, Colab and VS Code all show.
"""

import io
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image

IMAGES = Path(__file__).parents[2] / "lessons" / "images"
FORWARD, BACKWARD = "#1f5fa8", "#c0392b"
GREY, BLUE, GOLD, GREEN = "#eeeeee", "#d6e6f7", "#fbe3a1", "#d5ecd4"

Point = tuple[float, float]


def canvas(width: float, height: float) -> Axes:
    """Axes on which a unit is an inch. Keep to about 7 wide, so that a phone can show the text."""
    ax = Figure(figsize=(width, height)).add_axes((0, 0, 1, 1))
    ax.set(xlim=(0, width), ylim=(0, height))
    ax.axis("off")
    return ax


def label(ax: Axes, at: Point, text: str, colour: str = "k", size: float = 12, **more) -> Text:
    return ax.text(*at, text, color=colour, size=size, **{"ha": "center", "va": "center"} | more)


def box(ax: Axes, at: Point, text: str, fill: str = GREY, size: float = 12) -> Text:
    edge = {"boxstyle": "round,pad=0.45", "fc": fill, "ec": "0.4"}
    return label(ax, at, text, size=size, bbox=edge)


def arrow(ax: Axes, start: Text | Point, end: Text | Point, colour: str = "0.2", **more) -> None:
    """An arrow between two points, or between the edges of two boxes."""
    style = {"arrowstyle": "-|>", "color": colour, "lw": 1.4, "shrinkA": 3, "shrinkB": 3}
    for key, item in ("patchA", start), ("patchB", end):
        if isinstance(item, Text):
            style[key] = item.get_bbox_patch()
    start, end = (item.get_position() if isinstance(item, Text) else item for item in (start, end))
    ax.annotate("", end, start, arrowprops=style | more)


def save(ax: Axes, name: str) -> None:
    ax.figure.savefig(png := io.BytesIO(), format="png", dpi=110, facecolor="white")
    Image.open(png).convert("RGB").quantize(128).save(IMAGES / f"{name}.png", optimize=True)

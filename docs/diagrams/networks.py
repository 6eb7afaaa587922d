"""A network, and a convolution with several channels: python docs/diagrams/networks.py"""

import itertools

import numpy as np
from draw import BACKWARD, BLUE, FORWARD, GOLD, GREEN, GREY, arrow, box, canvas, label, save
from matplotlib.patches import Circle, Rectangle


def network():
    ax = canvas(7.2, 3.7)
    columns = [(0.7, 2, BLUE), (2.6, 4, GREY), (4.5, 1, GREEN)]
    units = [[(x, 1.85 + 0.68 * (k - (n - 1) / 2)) for k in range(n)] for x, n, _ in columns]
    rng = np.random.default_rng(3)
    for left, right in itertools.pairwise(units):
        for start, end in itertools.product(left, right):
            ax.plot(*zip(start, end, strict=True), color="0.45", lw=rng.uniform(0.5, 3), zorder=1)
    for column, (_, _, fill) in zip(units, columns, strict=True):
        for place in column:
            ax.add_patch(Circle(place, 0.22, fc=fill, ec="0.3", zorder=2))
    for (x, _, _), title in zip(columns, ["inputs", "hidden units", "output"], strict=True):
        label(ax, (x, 3.45), title, size=13)
    label(ax, (2.6, 0.2), "Each line is a weight")
    loss = box(ax, (6.3, 1.85), "loss $L$:\nhow far off?", GOLD)
    arrow(ax, (4.75, 1.85), loss)
    arrow(ax, box(ax, (6.3, 3.1), "right answer"), loss)
    save(ax, "network")


def grid(ax, corner, side, fill, marked=None):
    """A square of cells with this top left corner. `marked` is the (row, column, side) to frame."""
    cell, (x, y) = 0.17, corner
    for row, column in np.ndindex(side, side):
        at = x + column * cell, y - (row + 1) * cell
        ax.add_patch(Rectangle(at, cell, cell, fc=fill, ec="0.55", lw=0.6))
    if marked:
        row, column, size = marked
        at = x + column * cell, y - (row + size) * cell
        ax.add_patch(Rectangle(at, size * cell, size * cell, fill=False, ec="k", lw=2))


def channels():
    ax = canvas(7.2, 4.7)
    total = box(ax, (4.75, 2.35), "add,\nwith $b_0$")
    for c, fill in enumerate(["#f6cfcb", GREEN, BLUE]):
        y = 3.55 - 1.2 * c
        grid(ax, (0.75, y + 0.425), 5, fill, (1, 2, 3))
        label(ax, (0.35, y), f"$c = {c}$")
        label(ax, (2.1, y), r"$\odot$", size=16)
        grid(ax, (2.6, y + 0.255), 3, fill, (0, 0, 3))
        arrow(ax, (3.2, y), total, FORWARD)
    grid(ax, (6.1, 2.605), 3, GOLD, (1, 2, 1))
    arrow(ax, total, (6.08, 2.35), FORWARD)
    grid(ax, (6.1, 1.4), 3, GREY)
    label(ax, (6.92, 2.35), "$f = 0$")
    label(ax, (6.92, 1.15), "$f = 1$", "0.4")
    label(ax, (6.3, 0.55), "from filter 1, with\nkernels of its own", "0.4", 11)
    label(ax, (1.15, 4.4), "$C$ = 3 channels in")
    label(ax, (3.0, 4.4), "filter 0: a kernel\nfor each channel")
    label(ax, (6.2, 3.1), "$F$ = 2 channels out")
    back = (
        "Backward, the framed output sends its gradient\nto all three windows and all three kernels"
    )
    label(ax, (0.1, 0.3), back, BACKWARD, 11, ha="left")
    save(ax, "channels")


if __name__ == "__main__":
    network()
    channels()

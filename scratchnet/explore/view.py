"""The explorer's window: four pictures and four sliders."""

from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
from matplotlib import colormaps
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.widgets import Slider
from PIL import Image

from scratchnet.data.warp import (
    CONTROL_HIGH,
    CONTROL_LOW,
    CONTROL_MIDDLE,
    CONTROL_NAMES,
    CONTROL_REACH,
    warp,
)
from scratchnet.models import WarpNet

FRAMES, MARK = 40, "limegreen"


class Explorer:
    """Draws itself on `figure`, and again when a slider moves or an output pixel is clicked."""

    def __init__(self, figure: Figure, model: WarpNet, image: np.ndarray) -> None:
        self.figure, self.model, self.image, self.pixel = figure, model, image, (8, 14)
        figure.set_size_inches(8, 3.5)
        self.axes = figure.subplots(1, 4)
        figure.subplots_adjust(left=0.02, right=0.98, bottom=0.34, top=0.92, wspace=0.08)
        self.panels = [ax.imshow(image[0, 0], cmap="gray", vmin=0, vmax=1) for ax in self.axes]
        self.panels[3].set_cmap("RdBu_r")
        for ax, title in zip(
            self.axes, ("input", "exact warp", "the layer's output", ""), strict=True
        ):
            ax.set(xticks=[], yticks=[])
            ax.set_title(title, fontsize=11)
        self.marks = [ax.plot(0, 0, "s", ms=6, mfc="none", mec=MARK)[0] for ax in self.axes[2:]]
        self.sliders = []
        for k, name in enumerate(CONTROL_NAMES):
            ax = figure.add_axes((0.2, 0.25 - 0.07 * k, 0.6, 0.05))
            low, high = CONTROL_LOW[k], CONTROL_HIGH[k]
            self.sliders.append(
                Slider(ax, name, low, high, valinit=CONTROL_MIDDLE[k], valfmt="%.2f")
            )
            self.sliders[-1].on_changed(lambda _: self.redraw())
        figure.canvas.mpl_connect("button_press_event", self._clicked)
        self.redraw()

    def redraw(self) -> None:
        controls = np.array([[slider.val for slider in self.sliders]])
        weights = self.model.weights_into(*self.pixel, controls[0])
        self.panels[1].set_data(warp(self.image, controls)[0, 0])
        self.panels[2].set_data(self.model.predict(self.image, controls)[0, 0])
        self.panels[3].set(data=weights, clim=(-abs(weights).max(), abs(weights).max()))
        self.axes[3].set_title(f"weights into {self.pixel}", fontsize=11)
        for mark in self.marks:
            mark.set_data([self.pixel[1]], [self.pixel[0]])
        self.figure.canvas.draw_idle()

    def move_to(self, controls: Sequence[float]) -> None:
        for slider, value in zip(self.sliders, controls, strict=True):
            slider.eventson = slider.drawon = False
            slider.set_val(value)
            slider.eventson = slider.drawon = True
        self.redraw()

    def _clicked(self, event: Any) -> None:
        if event.inaxes in (self.axes[1], self.axes[2]):
            row, column = np.clip(np.round([event.ydata, event.xdata]), 0, 27)
            self.pixel = int(row), int(column)
            self.redraw()


def write_animation(file: BinaryIO, model: WarpNet, image: np.ndarray) -> None:
    """A looping GIF in which all four sliders swing."""
    canvas, frames = FigureCanvasAgg(Figure(dpi=80)), []
    explorer = Explorer(canvas.figure, model, image)
    for t in np.linspace(0, 2 * np.pi, FRAMES, endpoint=False):
        explorer.move_to(
            CONTROL_MIDDLE
            + 0.9 * CONTROL_REACH * np.sin([t, 2 * t, t + np.pi / 2, 2 * t + np.pi / 2])
        )
        frames.append(Image.fromarray(np.array(canvas.buffer_rgba())).convert("RGB"))
    greys, weights = (colormaps[name](np.linspace(0, 1, 41)) for name in ("gray", "RdBu"))
    colours = np.vstack([greys, weights, to_rgba_array([MARK, "C0"])])
    palette = Image.new("P", (1, 1))  # one for all the frames, so that only what changes is stored
    palette.putpalette(np.round(255 * colours[:, :3]).astype(np.uint8).tobytes())
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    first.save(file, "GIF", save_all=True, append_images=rest, duration=120, loop=0)

"""What every picture needs: axes, a legend and a caption."""

import functools
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.ndimage import distance_transform_edt
lazy from matplotlib.artist import Artist
lazy from matplotlib.axes import Axes
lazy from matplotlib.transforms import Bbox

from exactmdp.algebra.arrays import Array
from exactmdp.errors import ExactMDPError, fixing, quote
from exactmdp.extras import require
from exactmdp.plot import typeset
from exactmdp.results.values import Value

INK, FAINT, ACCENT, BLUE = "#222222", "#999999", "#c0392b", "#1f6396"
CAPTION_SIZE = 9
_LETTER_WIDTH = 0.56 * CAPTION_SIZE
_TALLEST_CAPTION = 720  # points: a page
_USUAL_MARGIN = 20  # points that any figure leaves beneath its axes
_DASHES = ("-", "--", "-.", ":")


def axes(ax: Axes | None, width: float = 6.4, height: float = 4.2) -> Axes:
    if ax is None:
        return require("matplotlib.pyplot", "plot").subplots(figsize=(width, height), layout="constrained")[1]
    if not isinstance(ax, require("matplotlib.axes", "plot").Axes):
        raise ExactMDPError(f"ax: cannot draw on {quote(ax)}; give one Matplotlib Axes, such as axes[0]")
    return ax


def _slot(ax: Axes, _renderer: object = None) -> Bbox:
    """The part of the figure that is set aside for the axes, in pixels. Square cells may not fill it."""
    return ax.get_position(original=True).transformed(ax.figure.transSubfigure)


def _arranges_itself(ax: Axes) -> bool:
    engines, figure = require("matplotlib.layout_engine", "plot"), ax.get_figure(root=True)
    assert figure is not None
    return isinstance(figure.get_layout_engine(), (engines.ConstrainedLayoutEngine, engines.TightLayoutEngine))


def room(ax: Axes) -> tuple[float, float]:
    """The width and height that the axes may fill, in points."""
    figure = ax.get_figure(root=True)
    if figure is not None and (engine := figure.get_layout_engine()) is not None:
        engine.execute(figure)
    return 72 * _slot(ax).width / ax.figure.dpi, 72 * _slot(ax).height / ax.figure.dpi


def reserve(ax: Axes, above: float, below: float) -> None:
    """Keep margins of these many points. A layout engine leaves too little around axes of a fixed shape."""
    if _arranges_itself(ax):
        for edge, margin, side in ((1, above, "top"), (0, -below, "bottom")):
            place: dict[str, Any] = {"xycoords": functools.partial(_slot, ax), "textcoords": "offset points"}
            ax.annotate(" ", (0.5, edge), (0, margin), va=side, annotation_clip=False, gid="margin", **place)
    else:
        left, bottom, width, height = ax.get_position(original=True).bounds
        lift = min(max(below - _USUAL_MARGIN, 0) / room(ax)[1], 0.6) * height
        ax.set_position((left, bottom + lift, width, height - lift))
        ax.set_in_layout(True)


def dashes(number: int) -> str:
    """A style for each curve, so that a print in grey tells neighbours apart."""
    return _DASHES[number % len(_DASHES)]


def legend(ax: Axes, handles: Sequence[Artist], labels: Sequence[str], **options: Any) -> None:
    """Labels are set afterwards, because Matplotlib hides one that starts with an underscore."""
    box = ax.legend(handles, ["x"] * len(handles), frameon=False, fontsize=CAPTION_SIZE, **options)
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set_text(label)


class Caption:
    """The text beneath a picture: sentences on its marks, and a key to what is too long to stand in it."""

    def __init__(self) -> None:
        self.sentences: list[str] = []
        self._key: dict[Value | str, str] = {}

    def refer(self, entry: Value | str) -> str:
        """The short mark that stands for a formula, or for plain text."""
        return self._key.setdefault(entry, f"[{len(self._key) + 1}]")

    def text(self, width: float) -> str:
        """Broken into lines of ``width`` points."""
        letters = int(width / _LETTER_WIDTH)
        prose = textwrap.wrap(" ".join(dict.fromkeys(self.sentences)), letters)
        lines = [line.replace("\0", " ") for line in prose]
        for entry, mark in self._key.items():
            if isinstance(entry, str):
                shown = typeset.wrapped(entry, letters - 6)
            elif typeset.extent(shown := typeset.stacked(entry), CAPTION_SIZE)[0] > width - 6 * _LETTER_WIDTH:
                shown = typeset.inline(entry, int(0.8 * letters))
            lines += [""] * bool(lines and not isinstance(entry, str))
            lines.append(f"{mark}  " + shown.replace("\n", "\n       "))
            if self.height("\n".join(lines)) > _TALLEST_CAPTION:
                raise ExactMDPError(
                    f"the key to {len(self._key):,} long labels would not fit on a page; "
                    f"draw fewer states or steps, or fix parameters with {fixing()}"
                )
        return "\n".join(lines)

    @staticmethod
    def height(text: str) -> float:
        return sum(typeset.extent(line, CAPTION_SIZE)[1] + 1 for line in text.splitlines()) + 8 * bool(text)


def unbroken(text: str) -> str:
    """For a caption's sentence, whose lines must not end inside a formula."""
    return text.replace(" ", "\0")


def write_beneath(ax: Axes, text: str) -> None:
    """Under the axes, and under their ticks and label if they have any."""
    if text:
        anchor = ("axes fraction", ax.xaxis.label if ax.axison else "axes fraction")
        style: dict[str, Any] = {"size": CAPTION_SIZE, "va": "top", "color": INK, "annotation_clip": False}
        ax.annotate(text, (0, 0), (0, -4), xycoords=anchor, textcoords="offset points", gid="caption", **style)


def deepest(inside: Array) -> tuple[int, int, float]:
    """The row and column that lie furthest inside a region, where its label goes, and how far inside."""
    depth = distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1]
    candidates = np.argwhere(depth == depth.max())
    row, column = candidates[np.hypot(*(candidates - np.argwhere(inside).mean(axis=0)).T).argmin()].tolist()
    return row, column, float(depth.max())


def heading(text: str, width: float) -> str:
    """A title at 11 points, broken to fit this width."""
    return typeset.wrapped(text, int(width / 6.4)) if text else ""

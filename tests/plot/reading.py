"""Reading a picture back from its artists."""

import numpy as np
from matplotlib.quiver import Quiver
from matplotlib.text import Text

AWKWARD = ["$\\frac$", '"]; x -> y [label="', "<b>&amp;\\N", "_hidden"]


def arrows(ax):
    """``{(row, column): moves}``."""
    [quiver], found = [c for c in ax.collections if isinstance(c, Quiver)], {}
    for x, y, right, down in zip(quiver.X, quiver.Y, quiver.U, quiver.V, strict=True):
        move = {(0, -1): "N", (0, 1): "S", (1, 0): "E", (-1, 0): "W"}[np.sign(right), np.sign(down)]
        found.setdefault((round(y), round(x)), set()).add(move)
    return found


def texts(ax):
    return [text.get_text() for text in ax.texts if text.get_gid() is None]


def cells(ax):
    """``{(row, column): texts}``."""
    found = {}
    for text in ax.texts:
        if text.get_gid() is None:
            x, y = text.get_position()
            found.setdefault((round(y), round(x)), []).append(text.get_text())
    return found


def shapes(ax, name):
    """The middle of each polygon in a named collection, as (row, column)."""
    paths = [path for c in ax.collections if c.get_gid() == name for path in c.get_paths()]
    return [tuple(path.vertices[:-1].mean(axis=0)[::-1].round(2).tolist()) for path in paths]


def caption(picture):
    return "".join(text.get_text() for text in picture.figure.findobj(Text) if text.get_gid() == "caption")


def prose(picture):
    return " ".join(caption(picture).split())


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def assert_legible(picture):
    """No text is small, cut off by the figure's edge, or on top of another."""
    figure = picture.figure
    figure.draw_without_rendering()
    shown = [*figure.texts, *(text for ax in figure.axes for text in (*ax.texts, ax.title) if text.get_text().strip())]
    boxes = [text.get_window_extent() for text in shown]
    page = figure.bbox.padded(1)
    for i, (text, box) in enumerate(zip(shown, boxes, strict=True)):
        assert text.get_size() >= 8, text
        assert page.contains(*box.min) and page.contains(*box.max), text
        assert not box.padded(-1).count_overlaps(boxes[:i]), text

"""The frontier of two rewards."""

from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from exactmdp.errors import ExactMDPError, quote
from exactmdp.plot import canvas, typeset
from exactmdp.plot.subjects import as_float
from exactmdp.results.frontier import Frontier

_MOST_NUMBERED = 20
_APART = 0.05  # of the axes, between two numbered vertices
_CENTRED: dict[str, Any] = {"ha": "center", "va": "center", "size": canvas.CAPTION_SIZE}


def frontier(found: Frontier, *, ax: Axes | None = None) -> Axes:
    """The second reward against the first, with each vertex numbered as in ``found.points``, where there is room."""
    if not isinstance(found, Frontier):
        raise ExactMDPError(f"cannot draw {quote(found)} as a frontier; give what em.frontier returns")
    ax = canvas.axes(ax)
    points = np.array([list(map(as_float, point.totals.values())) for point in found.points])
    ax.plot(*points.T, color=canvas.BLUE, marker="o", markersize=5 if len(points) <= _MOST_NUMBERED else 2)
    right, up = (8 if goal == "max" else -8 for goal in found.goals.values())
    spread, last = points / np.maximum(np.ptp(points, axis=0), np.finfo(float).tiny), None
    for number, (x, y) in enumerate(points):
        if last is None or np.hypot(*(spread[number] - spread[last])) > _APART:
            ax.annotate(str(number), (x, y), (right, up), textcoords="offset points", **_CENTRED)
            last = number
    for axis, (name, goal) in zip((ax.xaxis, ax.yaxis), found.goals.items(), strict=True):
        axis.set_label_text(f"{typeset.plain(name)} ({'more' if goal == 'max' else 'less'} is better)")
    ax.margins(0.08)
    ax.grid(color="#e8e8e8")
    return ax

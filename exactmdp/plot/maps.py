"""A map of the optimal policies over two parameters."""

import textwrap
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import sympy
lazy from matplotlib.axes import Axes

from exactmdp.algebra.arrays import Array
from exactmdp.display import tables
from exactmdp.errors import ExactMDPError, listing, quote, unknown
from exactmdp.extras import require
from exactmdp.model.mdp import MDP
from exactmdp.plot import canvas, colours, ranges, subjects, typeset
from exactmdp.results.base import Result
from exactmdp.results.solution import Solution
from exactmdp.sweeping.functions import numpy_function

_MOST_IN_LEGEND = 20


def regions(
    subject: MDP | Result,
    x: str | sympy.Symbol | None = None,
    y: str | sympy.Symbol | None = None,
    *,
    limits: Mapping[str | sympy.Symbol, Sequence[object]] | None = None,
    resolution: int = 500,
    ax: Axes | None = None,
) -> Axes:
    """Where each policy is optimal, for a model with two free parameters. Numbers are positions in ``.regions``.

    Parameters
    ----------
    subject
        A solution, or a model to solve.
    x, y
        The parameters along each axis; by default in alphabetical order.
    limits
        ``{parameter: (low, high)}``. By default the domain, or enough of it to reach into every region.
    resolution
        The pixels along each side. Each is coloured by the exact inequalities; a thinner region may not show.
    """
    mdp = subjects.model_of(subject)
    names = _axes_names(mdp.parameters, x, y)
    if not isinstance(resolution, int) or resolution < 2:
        raise ExactMDPError(f"resolution {quote(resolution)} is not a number of pixels; give one such as 500")
    solution = subjects.result_of(subject)
    if not isinstance(solution, Solution):
        raise ExactMDPError("plot.regions: this result has no regions; give the model, or the result of solve")
    window = _window(solution, names, limits)
    xs, ys = (low + (np.arange(resolution) + 0.5) * (high - low) / resolution for low, high in window)
    numbers = _region_numbers(solution, names, *np.meshgrid(xs, ys))

    ax = canvas.axes(ax, 8, 4.8)
    fills = np.array([*colours.distinct(len(solution.regions)), (1, 1, 1)])
    ax.imshow(fills[numbers], origin="lower", extent=(*window[0], *window[1]), aspect="auto", interpolation="nearest")
    visible = [i for i in np.unique(numbers).tolist() if i >= 0]
    for i in visible:
        _outline(ax, xs, ys, numbers == i, str(i))
    ax.set(xlim=window[0], ylim=window[1])
    for axis, name in zip((ax.xaxis, ax.yaxis), names, strict=True):
        axis.set_label_text(typeset.inline(mdp.parameters[name]), size="large")
    if len(visible) < len(solution.regions):
        ax.set_title(f"{len(visible)} of {len(solution.regions)} regions are in view", fontsize="medium")
    if 0 < len(visible) <= _MOST_IN_LEGEND:
        patch = require("matplotlib.patches", "plot").Patch
        handles = [patch(facecolor=fills[i], edgecolor=canvas.FAINT) for i in visible]
        title, labels = _descriptions(solution, visible)
        place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "alignment": "left"}
        canvas.legend(ax, handles, labels, title=title, title_fontsize=canvas.CAPTION_SIZE, **place)
    return ax


def _axes_names(parameters: Collection[str], x: str | sympy.Symbol | None, y: str | sympy.Symbol | None) -> list[str]:
    if len(parameters) != 2:
        found = f"the model has {listing(parameters)}" if parameters else "the model has none"
        raise ExactMDPError(f"plot.regions needs two free parameters, and {found}; fix any others with subs(...)")
    x, y = (getattr(name, "name", name) for name in (x, y))
    for name in (x, y):
        if name is not None and name not in list(parameters):
            raise unknown("parameter", name, parameters, "plot.regions")
    if x is not None and x == y:
        raise ExactMDPError(f"plot.regions: {quote(x)} is on both axes; put one of {listing(parameters)} on each")
    return sorted(parameters, key=lambda name: (name != x, name == y))


def _window(solution: Solution, names: list[str], limits: object) -> list[tuple[float, float]]:
    if limits is not None and not isinstance(limits, Mapping):
        raise ExactMDPError(f"limits: cannot read {quote(limits)}; give {{{quote(names[0])}: (low, high)}}")
    given = {getattr(key, "name", key): value for key, value in (limits or {}).items()}
    for name in given.keys() - set(names):
        raise unknown("parameter", name, names, "limits")
    return [
        ranges.given_range(given[name], f"limits of {quote(name)}")
        if name in given
        else ranges.default_range(solution.mdp.domain, name, [float(r.sample[name]) for r in solution.regions])
        for name in names
    ]


def _region_numbers(solution: Solution, names: list[str], xs: Array, ys: Array) -> Array:
    """Each pixel's region, or -1. A pixel is dropped at the first inequality that it fails."""
    numbers = np.full(xs.shape, -1)
    free = np.flatnonzero(numpy_function(solution.mdp.domain, names)(xs, ys))
    for i, region in enumerate(solution.regions):
        inside = free
        for condition in (*region.inequalities, region.condition):
            inside = inside[numpy_function(condition, names)(xs.flat[inside], ys.flat[inside])]
        numbers.flat[inside] = i
        free = free[numbers.flat[free] < 0]
    return numbers


def _outline(ax: Axes, xs: Array, ys: Array, inside: Array, label: str) -> None:
    room = len(xs) / 90  # half the height of a label, in pixels
    rows, columns = (
        slice(max(found[0] - 1, 0), found[-1] + 2) for found in (np.flatnonzero(inside.any(axis=a)) for a in (1, 0))
    )
    xs, ys, inside = xs[columns], ys[rows], inside[rows, columns]
    if not inside.all():
        ax.contour(xs, ys, inside, levels=[0.5], colors=canvas.INK, linewidths=0.5)
    row, column, depth = canvas.deepest(inside)
    if depth >= room:
        ax.text(xs[column], ys[row], label, ha="center", va="center_baseline", size=9, color=canvas.INK)


def _descriptions(solution: Solution, visible: list[int]) -> tuple[str | None, list[str]]:
    """A title, and each policy in the states where the regions disagree."""
    policies = [solution.regions[i].policy for i in visible]
    states = [s for s in policies[0] if any(p[s] != policies[0][s] for p in policies)] or list(policies[0])
    title = None
    if len(states) <= 3:
        texts = [", ".join(f"{tables.label(s)}: {policy.outline(s)}" for s in states) for policy in policies]
    else:
        title = "\n".join(textwrap.wrap(typeset.plain("actions in " + "; ".join(map(tables.label, states)), 150), 30))
        texts = [" ".join(policy.outline(s) for s in states) for policy in policies]
    return title, [
        typeset.wrapped(f"{i}   {text}", 40) if len(text) <= 120 else typeset.plain(f"{i}   {text}")
        for i, text in zip(visible, texts, strict=True)
    ]

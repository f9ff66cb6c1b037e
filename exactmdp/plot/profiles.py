"""Values, or the actions taken, against the state."""

import math
from collections.abc import Hashable, Mapping, Sequence

import numpy as np
lazy from matplotlib.axes import Axes
lazy from matplotlib.axis import Axis

from exactmdp.errors import ExactMDPError, fixing
from exactmdp.extras import require
from exactmdp.model.mdp import MDP
from exactmdp.plot import canvas, typeset
from exactmdp.plot.subjects import Frame, as_float, coordinate

_MOST_NAMES = 30  # along an axis
_MOST_MARKERS = 40


def has_numbers(mdp: MDP) -> bool:
    """Whether the states, terminal ones aside, are numbers."""
    return all(coordinate(state) is not None for state in set(mdp.states) - set(mdp.terminal))


def usual_states(mdp: MDP) -> list[Hashable]:
    """A terminal state that pays nothing of its own would only drag the curve to 0, as the gambler's goal would."""
    terminal, paying, numbered = set(mdp.terminal), mdp.state_rewards or {}, has_numbers(mdp)
    kept = [s for s in mdp.states if s not in terminal or (s in paying and not (numbered and coordinate(s) is None))]
    return kept or list(mdp.states)


def places(names: Sequence[Hashable], kind: str) -> dict[Hashable, float]:
    """Where each state or action lies along its axis, in rising order: at itself if all are numbers."""
    numbers = {name: x for name in names if (x := coordinate(name)) is not None}
    if len(numbers) == len(names):
        return dict(sorted(numbers.items(), key=lambda item: item[1]))
    if len(names) > _MOST_NAMES:
        raise ExactMDPError(
            f"plot.values_against: {len(names):,} {kind}s that are not numbers are too many for an axis; "
            "choose some states, or draw plot.grid"
        )
    return {name: i for i, name in enumerate(names)}


def _set_ticks(axis: Axis, along: Mapping[Hashable, float], label: str) -> None:
    axis.set_label_text(label)
    if any(coordinate(name) is None for name in along):
        axis.set_ticks(list(along.values()), [typeset.plain(name, 24) for name in along])
        if axis is axis.axes.xaxis and max(len(str(name)) for name in along) * len(along) > 60:
            axis.set_tick_params(labelrotation=90)
    elif all(x == round(x) for x in along.values()):
        axis.set_major_locator(require("matplotlib.ticker", "plot").MaxNLocator(integer=True, steps=[1, 2, 5, 10]))


def draw_values(frames: list[Frame], along: dict[Hashable, float], name: str, ax: Axes | None) -> Axes:
    """A curve for each frame, from pale to dark. A triangle at the edge marks an infinite value."""
    if any(typeset.has_symbols(frame.values[state]) for frame in frames for state in along):
        raise ExactMDPError(f"plot.values_against: the values are formulas; fix the parameters with {fixing()}")
    ax, lines, xs = canvas.axes(ax, 7.2 if len(frames) > 1 else 6.4), [], np.array(list(along.values()))
    shades = require("matplotlib", "plot").colormaps["viridis"](np.linspace(0.7, 0, len(frames)))
    is_ordered = all(coordinate(state) is not None for state in along)
    for k, frame in enumerate(frames):
        ys, later = np.array([as_float(frame.values[state]) for state in along]), len(frames) - 1 - k
        colour = shades[k] if len(frames) > 1 else canvas.BLUE
        marker = "os^Dv<>P"[later % 8] if len(xs) <= _MOST_MARKERS else ""
        dashes = canvas.dashes(later) if is_ordered or len(frames) > 1 else ""
        lines += ax.plot(xs, ys, color=colour, linestyle=dashes, marker=marker, markersize=4, linewidth=1.3)
        for infinity, edge, shape in ((math.inf, 1, "^"), (-math.inf, 0, "v")):
            if len(endless := xs[ys == infinity]):
                at_edge = ax.get_xaxis_transform()
                ax.plot(endless, [edge] * len(endless), shape, color=colour, transform=at_edge, clip_on=False)
    _set_ticks(ax.xaxis, along, "state")
    ax.set_ylabel(name)
    ax.grid(color="#e8e8e8")
    if len(frames) > 1:
        canvas.legend(ax, lines, [frame.title for frame in frames], loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def draw_actions(mdp: MDP, frame: Frame, along: dict[Hashable, float], ax: Axes | None) -> Axes:
    """A dot where a state has one action, and a ring for each where it has several."""
    taken = {state: frame.actions.get(state, ()) for state in along}
    if mdp.definition.store.is_chain or not any(taken.values()):
        raise ExactMDPError('plot.values_against: there are no actions to draw; draw the "values"')
    heights = places(list(dict.fromkeys(action for state in along for action in mdp.actions(state))), "action")
    ax, dots = canvas.axes(ax), []
    for is_tied, fill in ((False, canvas.BLUE), (True, "white")):
        points = [(along[s], heights[a]) for s, tied in taken.items() if (len(tied) > 1) == is_tied for a in tied]
        size = 6 if len(along) <= _MOST_MARKERS else 3.5
        dots += ax.plot(*np.reshape(points, (-1, 2)).T, "o", color=canvas.BLUE, markerfacecolor=fill, markersize=size)
    _set_ticks(ax.xaxis, along, "state")
    _set_ticks(ax.yaxis, heights, "action")
    if any(coordinate(action) is None for action in heights):
        ax.set_ylim(-0.5, len(heights) - 0.5)
    ax.set_title(frame.title)
    ax.grid(color="#e8e8e8")
    if any(len(tied) > 1 for tied in taken.values()):
        canvas.legend(ax, dots, ["the only choice", "one of several"], loc="best")
    return ax

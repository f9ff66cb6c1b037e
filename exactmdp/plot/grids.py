"""Values, Q or a policy in the cells of a grid, in one panel or in a panel for each step of a trace."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, overload

import sympy
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from exactmdp.errors import ExactMDPError, one_of, quote
from exactmdp.extras import require
from exactmdp.model.mdp import MDP
from exactmdp.model.substitution import number
from exactmdp.plot import canvas, cells, subjects
from exactmdp.plot.boards import Board
from exactmdp.plot.filling import Filling
from exactmdp.plot.scenery import Scenery
from exactmdp.plot.subjects import Frame, Steps
from exactmdp.results.base import Result
from exactmdp.results.traces import Step, Trace
from exactmdp.results.values import Value

_FILLINGS = {"values": cells.Values, "q": cells.Triangles, "policy": cells.Policy}
_MOST_PANELS = 12
# In points. Past the longest side, a picture that is shrunk to a page could not be read.
_LONGEST_SIDE, _ROW_OF_PANELS, _WIDEST_CELL, _NARROWEST_CAPTION = 1000, 880, 125, 270
_COLOUR_BAR, _TITLE, _TICKS = 65, 22, 14


@overload
def grid(
    subject: MDP | Result | Step,
    *,
    show: str = ...,
    policy: object = ...,
    values: Mapping[Any, object] | None = ...,
    places: int | None = ...,
    labels: Sequence[str] | None = ...,
    ax: Axes | None = ...,
) -> Axes: ...


@overload
def grid(
    subject: Steps,
    *,
    show: str = ...,
    policy: object = ...,
    places: int | None = ...,
    labels: Sequence[str] | None = ...,
    steps: Sequence[int] | None = ...,
    columns: int | None = ...,
) -> Figure: ...


def grid(
    subject: MDP | Result | Step | Steps,
    *,
    show: str = "values",
    policy: object = None,
    values: Mapping[Any, object] | None = None,
    places: int | None = None,
    labels: Sequence[str] | None = None,
    steps: Sequence[int] | None = None,
    columns: int | None = None,
    ax: Axes | None = None,
) -> Axes | Figure:
    """Values in the shape of the model's ``grid``, with an arrow for every greedy action, so that ties show.

    A model with no ``grid`` can be drawn if its states are pairs of numbers: the first runs across and the second up.
    The start, exits, cliffs, jumps and wind are read from the model and marked.

    Parameters
    ----------
    subject
        A result, a model to solve, or one step of a trace. A trace, or a list of its steps, gives a ``Figure`` with a
        panel for each step, all on one colour scale.
    show
        ``"values"``; ``"q"`` for a triangle for each of the four moves; or ``"policy"`` for the actions alone.
    policy
        Draw this policy's actions instead. With a model, its values are drawn too.
    values
        ``{state: value}`` to draw instead, such as a learner's estimates; for Q, ``{(state, action): value}``. The
        rest stay blank.
    places
        The decimal places shown: by default two, or none for whole numbers. Where the cells are too many or too
        small for the numbers, a colour bar takes their place.
    labels
        What the two numbers of a state mean, for the axes.
    steps
        The positions in the trace to draw. By default, twelve at most, from the first to the last.
    columns
        The panels in a row. By default, as many as fit a page.
    """
    one_of("show", show, tuple(_FILLINGS))
    _check_options(places, columns, labels)
    chosen = subjects.steps_of(subject, steps, _MOST_PANELS)
    is_row = subjects.is_steps(subject)
    if chosen and values is not None:
        raise ExactMDPError("values: a step has its own; give the model in its place")
    if is_row and ax is not None:
        raise ExactMDPError("ax: a trace makes its own figure; draw one step on it, as with grid(trace[2], ax=ax)")
    board = Board.of(chosen[0].values.mdp if chosen else subjects.model_of(subject))
    frames = _step_frames(chosen, show, policy) if chosen else [_frame(subject, show, policy, values)]
    filling = _FILLINGS[show](Scenery(board, labels), frames, places)
    if ax is not None:
        return _draw_on(canvas.axes(ax), filling)
    figure = _draw_figure(filling, columns, _heading(subject, len(chosen)))
    return figure if is_row else figure.axes[0]


def _check_options(places: object, columns: object, labels: object) -> None:
    if places is not None and (not isinstance(places, int) or places < 0):
        raise ExactMDPError(f"places {quote(places)} is not a count of decimal places; give one such as 2")
    if columns is not None and (not isinstance(columns, int) or columns < 1):
        raise ExactMDPError(f"columns {quote(columns)} is not a count of panels; give one such as 3")
    if labels is not None and (not isinstance(labels, (list, tuple)) or len(labels) != 2):
        raise ExactMDPError(f'labels: cannot read {quote(labels)}; name both numbers of a state, as in ("x", "y")')


def _heading(subject: object, drawn: int) -> str:
    if not isinstance(subject, Trace):
        return ""
    return subject.title + (f"; {drawn} of {len(subject):,} steps shown" if drawn < len(subject) else "")


def _step_frames(steps: list[Step], show: str, policy: object) -> list[Frame]:
    """The start of a trace has no Q and no policy, and is then left out."""
    frames = [subjects.frame_of_step(step, show, policy) for step in steps]
    frames = [frame for frame in frames if (frame.actions if show == "policy" else frame.values)]
    if not frames:
        raise ExactMDPError(f'plot.grid: these steps have no {"Q" if show == "q" else show}; draw their "values"')
    return frames


def _frame(subject: object, show: str, policy: object, values: object) -> Frame:
    if values is None:
        return subjects.frame_of_result(subjects.result_of(subject, policy), show, policy)
    if show == "policy":
        raise ExactMDPError('values: a picture of the policy shows none; drop them, or show="policy"')
    mdp = subjects.model_of(subject)
    actions = subjects.marked_actions(mdp, subject if isinstance(subject, Result) else None, policy)
    return Frame("", _read_values(mdp, values, by_action=show == "q"), actions)


def _read_values(mdp: MDP, values: object, *, by_action: bool) -> dict[Hashable, Value]:
    store, form = mdp.definition.store, "{(state, action): value}" if by_action else "{state: value}"
    if not isinstance(values, Mapping) or (by_action and not all(isinstance(k, tuple) and len(k) == 2 for k in values)):
        raise ExactMDPError(f"values: cannot read {quote(values)}; give {form}")
    for key in values:
        store.choice(key[0], key[1], "values") if by_action else store.position(key, "values")
    return {
        key: value if isinstance(value, (float, sympy.Expr)) else number(value, f"values, {quote(key)}")
        for key, value in values.items()
    }


def _draw_on(ax: Axes, filling: Filling) -> Axes:
    """The caption takes room from the cells, and smaller cells may lengthen it, so the cells are fitted in turns."""
    (width, height), below = canvas.room(ax), 0.0
    for _ in range(2):
        caption = _fit_within(filling, width, max(height - _TITLE - below, height / 3))
        below = filling.caption.height(caption) + _axis_text(filling.scenery)
    canvas.reserve(ax, _TITLE, _TICKS + below)
    caption = _fit_within(filling, *canvas.room(ax))
    if filling.is_crowded:
        raise ExactMDPError("ax: the axes are too small for these formulas; enlarge the figure, or leave out ax")
    filling.draw(ax, 0)
    canvas.write_beneath(ax, caption)
    _add_colour_bar([ax], filling)
    return ax


def _fit_within(filling: Filling, width: float, height: float) -> str:
    """Returns the caption, which starts under the first column and stops short of a colour bar."""
    rows, columns = filling.board.shape
    filling.fit(min(width / columns, height / rows))
    return filling.caption.text(max((width + filling.side * columns) / 2 - _COLOUR_BAR * filling.needs_colour_bar, 120))


def _axis_text(scenery: Scenery) -> float:
    """The height of what stands under the ticks."""
    return 16 * any(scenery.labels) + 10 * bool(scenery.marks.wind)


def _cell_side(filling: Filling, panels: int) -> float:
    """Large enough for the labels, and for one panel to fill a slide, but no larger than a page allows."""
    longest = max(filling.board.shape)
    widest = min(_WIDEST_CELL, _LONGEST_SIDE / longest)
    usual, size = (min(64, 400 / longest), 10) if panels == 1 else (min(40, 210 / longest), 9)
    if longest > 60:
        usual *= 1.5
    return max(usual, filling.side_wanted(size, widest))


def _draw_figure(filling: Filling, columns: int | None, heading: str) -> Figure:
    count, scenery = len(filling.frames), filling.scenery
    filling.fit(_cell_side(filling, count))
    margin = 26 + 16 * any(scenery.labels)
    panel_width = filling.side * filling.board.shape[1] + margin
    rows = math.ceil(count / (columns or max(_ROW_OF_PANELS // panel_width, 1)))
    columns = min(columns or math.ceil(count / rows), count)
    width = columns * panel_width + _COLOUR_BAR * filling.needs_colour_bar
    width = max(width, _NARROWEST_CAPTION if heading or filling.caption.text(width * 100) else 100)
    caption, heading = filling.caption.text(width - margin - 10), canvas.heading(heading, width)
    height = rows * (filling.side * filling.board.shape[0] + _TITLE + _TICKS + _axis_text(scenery) + 10)
    height += filling.caption.height(caption) + 1.3 * filling.caption.height(heading)

    figure: Figure = require("matplotlib.pyplot", "plot").figure(
        figsize=(width / 72, height / 72), layout="constrained"
    )
    places = figure.add_gridspec(rows, columns)
    panels = [figure.add_subplot(places[divmod(k, columns)]) for k in range(count)]
    for k, ax in enumerate(panels):
        filling.draw(ax, k)
    _add_colour_bar(panels, filling)
    if heading:
        figure.suptitle(heading, size=11)
    if caption:
        figure.supxlabel(caption, x=(margin - 8) / width, ha="left", size=canvas.CAPTION_SIZE, gid="caption")
    return figure


def _add_colour_bar(panels: list[Axes], filling: Filling) -> None:
    if filling.needs_colour_bar:
        key = require("matplotlib.cm", "plot").ScalarMappable(filling.scale.norm, filling.scale.colours)
        panels[0].figure.colorbar(key, ax=panels, shrink=0.7).ax.tick_params(labelsize=canvas.CAPTION_SIZE)

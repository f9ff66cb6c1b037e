"""Values against one parameter, or against the state."""

from collections.abc import Collection, Hashable, Sequence

import numpy as np
import sympy
lazy from matplotlib.axes import Axes

from exactmdp.algebra.arrays import Array
from exactmdp.algebra.constants import to_float
from exactmdp.errors import ExactMDPError, listing, one_of, quote, unknown
from exactmdp.model.mdp import MDP
from exactmdp.plot import canvas, profiles, ranges, subjects, typeset
from exactmdp.plot.subjects import Steps
from exactmdp.results.base import Result
from exactmdp.results.traces import Step
from exactmdp.sweeping.functions import numpy_function

_POINTS = 800
_MOST_CURVES = 10
_MOST_STEPS = 8
_LABEL_ROOM = 14  # points across an upright label, with some to spare for the legend


def values_against(
    subject: MDP | Result | Step | Steps,
    parameter: str | sympy.Symbol | None = None,
    *,
    show: str = "values",
    between: Sequence[object] | None = None,
    states: Sequence[Hashable] | None = None,
    policy: object = None,
    steps: Sequence[int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """V*, or a policy's values, against the one free parameter, with a dashed line at each breakpoint.

    With no free parameter, the values are drawn against the state, if the states are numbers.

    Parameters
    ----------
    subject
        A result, or a model to solve. A trace, or some of its steps, gives a curve against the state for each step.
    parameter
        The parameter's name. There is only one, so it may be left out.
    show
        ``"values"``, or ``"policy"`` for every greedy action against the state. Of a trace, the last step's are drawn.
    between
        ``(low, high)``. By default the domain, or enough of it to hold every breakpoint; or all the states.
    states
        A list of the states to draw. By default those that are not terminal; against a parameter, ten at most.
    policy
        With a model, draw this policy's values.
    steps
        The positions in the trace to draw. By default, eight at most, from the first to the last.
    """
    one_of("show", show, ("values", "policy"))
    chosen = subjects.steps_of(subject, steps, _MOST_STEPS)
    mdp = chosen[0].values.mdp if chosen else subjects.model_of(subject)
    if chosen:
        if parameter is not None:
            raise ExactMDPError(f"plot.values_against: a trace is drawn against the state; drop {quote(parameter)}")
        frames = [subjects.frame_of_step(step, show, policy) for step in chosen]
        name = "bias" if chosen[0].bias is not None else "$V$"
    else:
        if len(mdp.parameters) > 1:
            _only_parameter(mdp.parameters, parameter)  # before a long search
        result = subjects.result_of(subject, policy)
        if show == "values" and (result.parameters or parameter is not None or not profiles.has_numbers(mdp)):
            return _against_parameter(result, _only_parameter(result.parameters, parameter), between, states, ax)
        frames = [subjects.frame_of_result(result, show, policy)]
        name = frames[0].title
    along = profiles.places(profiles.usual_states(mdp) if states is None else _states(mdp, states), "state")
    if between is not None:
        low, high = ranges.given_range(between, "between")
        if not (along := {state: x for state, x in along.items() if low <= x <= high}):
            raise ExactMDPError(f"between: no state lies in {quote(between)}; widen it")
    if show == "policy":
        return profiles.draw_actions(mdp, frames[-1], along, ax)
    return profiles.draw_values(frames, along, f"{name}, {frames[0].title}" if len(chosen) == 1 else name, ax)


def _against_parameter(result: Result, name: str, between: object, states: object, ax: Axes | None) -> Axes:
    mdp = result.mdp
    breakpoints = {to_float(point): point for point in getattr(result, "breakpoints", ())}
    if between is None:
        low, high = ranges.default_range(sympy.And(mdp.domain, result.values_condition), name, list(breakpoints))
    else:
        low, high = ranges.given_range(between, "between")
    marked = {x: point for x, point in breakpoints.items() if low <= x <= high}
    drawn = _states(mdp, states)

    # Points just beside each breakpoint keep the corners sharp; nan on it breaks the line in case of a jump.
    beside = [x + side * 1e-9 * (high - low) for x in marked for side in (-1, 0, 1)]
    xs = np.unique(np.clip([*np.linspace(low, high, _POINTS), *beside], low, high))
    ys = numpy_function([result.values[state] for state in drawn], [name])(xs)
    defined = numpy_function([result.values_condition, mdp.domain], [name])(xs).all(axis=1)
    ys[~defined | np.isin(xs, list(marked))] = np.nan

    ax = canvas.axes(ax, 7.2)
    lines = [ax.plot(xs, curve, linestyle=canvas.dashes(k))[0] for k, curve in enumerate(ys.T)]
    ax.set_xlim(low, high)
    ax.set_xlabel(typeset.inline(result.parameters[name]), size="large")
    ax.set_ylabel(subjects.value_name(result), size="large")
    _limit_poles(ax, xs, ys, list(marked))
    _shade_infinite(ax, xs, ys)
    _mark(ax, marked, high - low)
    labels = [typeset.plain(state) for state in drawn]
    total = len(mdp.states) - len(mdp.terminal)
    title = f"{len(drawn)} of {total:,} states" if states is None and len(drawn) < total else "state"
    canvas.legend(ax, lines, labels, loc="upper left", bbox_to_anchor=(1, 1), title=title)
    return ax


def _only_parameter(parameters: Collection[str], wanted: str | sympy.Symbol | None) -> str:
    wanted = getattr(wanted, "name", wanted)
    if wanted is not None and wanted not in list(parameters):
        raise unknown("parameter", wanted, parameters, "plot.values_against")
    if not parameters:
        raise ExactMDPError(
            "plot.values_against: no parameter is free, and the states are not numbers; "
            'free one, as with replace(discount="gamma")'
        )
    if len(parameters) > 1:
        raise ExactMDPError(
            f"plot.values_against: the parameters {listing(parameters)} are free; fix all but one with subs(...)"
        )
    return next(iter(parameters))


def _states(mdp: MDP, states: object) -> list[Hashable]:
    store = mdp.definition.store
    if states is None:
        live = np.flatnonzero(~store.is_terminal).tolist() or [0]
        if len(live) <= _MOST_CURVES:
            return [store.states[i] for i in live]
        spread = [store.states[live[i * len(live) // _MOST_CURVES]] for i in range(_MOST_CURVES)]
        return list(dict.fromkeys([*(mdp.initial or ()), *spread]))[:_MOST_CURVES]
    listed = [states] if store.find(states) is not None or not isinstance(states, (list, tuple, range)) else states
    if not listed:
        raise ExactMDPError("states: the list is empty; name at least one state")
    return [store.states[store.position(state, "states")] for state in listed]


def _limit_poles(ax: Axes, xs: Array, ys: Array, breakpoints: list[float]) -> None:
    """Values that run off to infinity at an end, as at discount 1, would flatten all the rest."""
    margin = 0.06 * (xs[-1] - xs[0])
    inner = ys[(xs >= min([xs[0] + margin, *breakpoints])) & (xs <= max([xs[-1] - margin, *breakpoints]))]
    inner, whole = inner[np.isfinite(inner)], ys[np.isfinite(ys)]
    if len(inner) and np.ptp(whole) > 4 * np.ptp(inner) > 0:
        pad = 0.08 * np.ptp(inner)
        ax.set_ylim(inner.min() - pad, inner.max() + pad)


def _shade_infinite(ax: Axes, xs: Array, ys: Array) -> None:
    for sign, text, height in ((1, "+∞", 0.9), (-1, "−∞", 0.1)):
        where = (ys == sign * np.inf).any(axis=1)
        if where.sum() > 2:
            ax.fill_between(xs, 0, 1, where=where, color="#eeeeee", transform=ax.get_xaxis_transform(), zorder=0)
            ax.text(np.median(xs[where]), height, text, ha="center", transform=ax.get_xaxis_transform())


def _mark(ax: Axes, breakpoints: dict[float, sympy.Expr], span: float) -> None:
    """Every breakpoint gets a line, and a label above the axes where there is room."""
    ax.vlines(list(breakpoints), 0, 1, transform=ax.get_xaxis_transform(), color=canvas.FAINT, linestyle="--", lw=0.8)
    labelled: list[float] = []
    gap = span * _LABEL_ROOM / canvas.room(ax)[0] if len(breakpoints) > 1 else 0
    for x in breakpoints:
        if not labelled or x - labelled[-1] > gap:
            labelled.append(x)
    if labelled:
        top = ax.secondary_xaxis("top")
        top.set_xticks(labelled, [typeset.constant(breakpoints[x]) for x in labelled], fontsize=canvas.CAPTION_SIZE)
        top.tick_params(labelrotation=90 if np.diff(labelled).min(initial=span) < 4 * gap else 0)

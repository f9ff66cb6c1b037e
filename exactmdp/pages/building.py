"""``page``: solve a model once, and gather all that its page shows."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import sympy

from exactmdp.algebra.numbers import whole
from exactmdp.budget import watched
from exactmdp.display import decimals, printing, tables
from exactmdp.errors import BudgetError, ExactMDPError, change, fixing, option, quote
from exactmdp.model.mdp import MDP, check_model
from exactmdp.pages import boards, graphs, typesetting
from exactmdp.pages.cases import has_choices
from exactmdp.pages.content import Content, State
from exactmdp.pages.document import Page
from exactmdp.pages.program import Program
from exactmdp.pages.sliders import Sliders, allowed, domain_of
from exactmdp.pages.tracks import Tracks, regions_of
from exactmdp.plot.boards import Board, has_pairs
from exactmdp.results.base import Result
from exactmdp.results.evaluation import evaluate
from exactmdp.results.solution import Solution, solve

_MOST_STATES, _MOST_OUTCOMES, _MOST_STATE_OUTCOMES = 400, 6000, 500
_MOST_REGIONS, _MOST_STEPS = 200, 1000
_MOST_NUMBERS = 150_000  # values and Q, over all regions or steps
_MOST_BYTES = 5_000_000
_GRAPH_STATES, _GRAPH_OUTCOMES = 14, 36  # a larger graph cannot be read, so its states are listed


@watched("writing the page")
def page(
    mdp: MDP,
    *,
    ranges: Mapping[Any, Sequence[object]] | None = None,
    policy: object = None,
    at: Mapping[Any, object] | None = None,
    title: str | None = None,
    sweeps: int = 30,
) -> Page:
    """An interactive page of the model's exact answer, which needs no network and no Python.

    Each parameter has a slider, and the values and best actions follow it. A model with no parameter steps through
    value iteration and policy iteration. A chain with no rewards shows where it goes.

    Parameters
    ----------
    ranges
        ``{name: (low, high)}``, the ends of each slider. By default they are the parameter's bounds, or somewhat past
        its breakpoints.
    policy
        A policy to show in place of the optimum, in any form that :func:`evaluate` takes.
    at
        ``{name: value}``, where the sliders start.
    title
        The heading.
    sweeps
        The most sweeps to step through, where there is no parameter and no horizon.

    Examples
    --------
    >>> import exactmdp as em
    >>> world = em.examples.world_4x3(step_reward="r")
    >>> em.page(world, ranges={"r": (-2, 0.25)}, at={"r": -0.04}, title="The 4x3 world").save("world.html")
    """
    check_model(mdp, serves=("durations", "rates", "a ratio"))
    if title is not None and not isinstance(title, str):
        raise ExactMDPError(f"title: {quote(title)} is not text; give a string")
    sweeps = whole(sweeps, "sweeps", 1, _MOST_STEPS)
    _check_size(mdp)
    result = _answer(mdp, policy)
    count = len(regions_of(result)) if result.parameters else sweeps if mdp.horizon is None else int(mdp.horizon)
    if count * (len(mdp.states) + len(mdp.definition.store.actions)) > _MOST_NUMBERS or count > _MOST_STEPS:
        raise _too_large(f"it would list every value {count:,} times", result)
    found = Page.of(_content(result, policy, Sliders(result, ranges, at), title, sweeps))
    if (size := len(found.html())) > _MOST_BYTES:
        raise _too_large(f"it would take {size / 1e6:.1f} MB, and the limit is {_MOST_BYTES / 1e6:.0f}", result)
    return found


def _narrowing() -> str:
    return f"fix some parameters with {fixing()}, or narrow them with {change('assume')}"


def _too_large(cause: str, result: Result) -> ExactMDPError:
    fewer = f"ask for fewer with {option('sweeps')}" if result.mdp.horizon is None else "shorten the horizon"
    fix = _narrowing() if result.parameters else f"{fewer}, or build a smaller model"
    return ExactMDPError(f"the page is too large, as {cause}; {fix}")


def _check_size(mdp: MDP) -> None:
    store = mdp.definition.store
    by_state = store.starts[store.first[1:]] - store.starts[store.first[:-1]]
    for count, most, things in (
        (len(store.states), _MOST_STATES, "states"),
        (len(store.targets), _MOST_OUTCOMES, "outcomes"),
        (int(by_state.max()), _MOST_STATE_OUTCOMES, "outcomes in one state"),
    ):
        if count > most:
            raise ExactMDPError(
                f"the page is too large, as the model has {count:,} {things} and the limit is {most:,}; "
                "build a smaller model, or draw this one with plot"
            )


def _answer(mdp: MDP, policy: object) -> Result:
    if policy is not None or not has_choices(mdp):
        return evaluate(mdp, policy)
    try:
        return solve(mdp, max_regions=_MOST_REGIONS)
    except BudgetError as error:
        if len(error.regions) < _MOST_REGIONS:
            raise
        raise ExactMDPError(f"the page is too large, with more than {_MOST_REGIONS} regions; {_narrowing()}") from None


def _drawing(mdp: MDP) -> tuple[str, dict[Hashable, str]]:
    """The picture, and the arrow that stands for each action that has one."""
    is_small = len(mdp.states) <= _GRAPH_STATES and len(mdp.definition.store.targets) <= _GRAPH_OUTCOMES
    if mdp.grid is not None or (has_pairs(mdp) and not is_small):
        board = Board.of(mdp)
        if board.shape[0] * board.shape[1] <= 4 * _MOST_STATES:
            return boards.grid(board), boards.arrows(board)
    return graphs.graph(mdp) if is_small else boards.tiles(mdp, list(mdp.states)), {}


def _summary(result: Result) -> str:
    mdp = result.mdp
    facts = [tables.count(len(mdp.states), "state")]
    facts += ["continuous time"] * mdp.continuous
    if mdp.criterion != "total":
        facts.append(f"{mdp.criterion.replace('_', ' ')} criterion")
    elif not result._is_plain_chain:
        name, given = (
            ("discount rate", mdp.discount_rate or sympy.S.Zero) if mdp.continuous else ("discount", mdp.discount)
        )
        shown = given if mdp.exact or not given.is_number else sympy.Float(given)
        facts.append(f"{name} {typesetting.with_greek(printing.text(shown, decimals.as_typed))}")
    facts += [] if mdp.reward is None else [f"reward {typesetting.with_greek(printing.text(mdp.reward))}"]
    facts += [] if mdp.horizon is None else [f"horizon {mdp.horizon}"]
    facts += ["costs are minimised"] * (mdp.objective == "min")
    return ", ".join(facts)


def _content(result: Result, policy: object, sliders: Sliders, title: str | None, sweeps: int) -> Content:
    mdp, program = result.mdp, Program(result.parameters)
    writer = Tracks(result, policy, program, sweeps)
    tracks = writer.all()
    drawing, arrows = _drawing(mdp)

    def described(state: Hashable) -> State:
        actions = mdp.actions(state)
        return {
            "name": tables.label(state),
            "actions": ["" if action is None else tables.label(action) for action in actions],
            "arrows": [arrows.get(action, "") for action in actions],
        }

    first = next((state for state in (*(mdp.initial or ()), *mdp.states) if mdp.actions(state)), mdp.states[0])
    regions = [case["when"] for case in tracks[0]["frames"][0]["cases"] if case["region"] is not None]
    kind = "Finding the optimal values" if len(tracks) > 1 and isinstance(result, Solution) else result._kind
    usual_title = kind if has_choices(mdp) else "Markov chain"
    return {
        "title": usual_title if title is None else title,
        "summary": _summary(result),
        "drawing": drawing,
        "states": list(map(described, mdp.states)),
        "first": mdp.definition.store.position(first),
        "sense": -1 if mdp.objective == "min" else 1,
        "weight": "rate" if mdp.continuous else "probability",
        "sliders": sliders.written(program, regions),
        "domain": allowed(result, program),
        "domainFormula": "" if domain_of(result) is sympy.true else typesetting.condition(domain_of(result)),
        "tracks": tracks,
        "backups": writer.backups,
        "program": program.nodes,  # last, since the others add to it
    }

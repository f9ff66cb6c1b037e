"""Other ways to write a model down: rows, and functions to explore."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any

from exactmdp.errors import ExactMDPError, quote
from exactmdp.model.mdp import MDP
from exactmdp.model.tabulation import store_from_rows

MAX_EXPLORED_STATES = 2_000_000
MAX_OUTCOMES_PER_STATE = 10  # on average, and on top of one state's allowance below
_OUTCOMES_OF_ONE_STATE = 1_000_000


def from_rows(rows: Any, **options: Any) -> MDP:
    """A model from ``(state, action, next_state, probability, reward)`` rows in any order, or a data frame.

    The reward may be left out. A data frame names its columns that way. The options are those of :class:`MDP`.

    >>> import exactmdp as em
    >>> em.solve(em.from_rows([("s", "stay", "s", 1, 2)], discount=0.9)).values["s"]
    20
    """
    return MDP.from_store(store_from_rows(rows, options.get("terminal")), options)


def explore(
    start: Any,
    actions: Callable[[Any], Iterable[Hashable]],
    outcomes: Callable[[Any, Any], Iterable[Any]],
    *,
    max_states: int = MAX_EXPLORED_STATES,
    **options: Any,
) -> MDP:
    """The states reachable from ``start`` (a state, or a distribution), which becomes the model's ``initial``.

    ``actions(state)`` lists a state's actions, and ``outcomes(state, action)`` its
    ``(probability, next_state, reward)``. Neither is called on a terminal state; ``terminal`` may be a function.

    >>> import exactmdp as em
    >>> walk = em.explore(1, lambda s: ["step"], lambda s, a: [("p", s + 1), ("1 - p", s - 1)],
    ...                   terminal=[0, 3], discount=1)
    >>> em.evaluate(walk.reaching([3]), {}).text(1)
    'p**2/(1 - p + p**2)'
    """
    is_terminal = _terminal_test(options.get("terminal"))
    table: dict[Hashable, dict[Hashable, list[Any]]] = {}
    queue, ended = list(start) if isinstance(start, Mapping) else [start], []
    room = MAX_OUTCOMES_PER_STATE * max_states + _OUTCOMES_OF_ONE_STATE
    seen = {_hashable(state, "start") for state in queue}
    for state in queue:
        if is_terminal(state):
            ended.append(state)
            continue
        table[state] = listed = {}
        for action in _iterable(actions(state), "actions", state):
            listed[_hashable(action, "actions")] = kept = []
            room -= 1
            for outcome in _iterable(outcomes(state, action), "outcomes", state):
                room -= 1
                if isinstance(outcome, (tuple, list)) and len(outcome) in (2, 3):
                    try:
                        known = outcome[1] in seen
                    except TypeError:
                        known = _hashable(outcome[1], f"state {quote(state)}, action {quote(action)}") is None
                    if not known:
                        if _is_zero(outcome[0]):
                            continue
                        seen.add(outcome[1])
                        queue.append(outcome[1])
                kept.append(outcome)  # a malformed one is named when the table is read
                if room < 0 or len(queue) > max_states:
                    raise _too_many(state, max_states)
            if room < 0:
                raise _too_many(state, max_states)
    for name in ("state_rewards", "final_rewards"):
        if isinstance(options.get(name), Mapping):
            options[name] = {s: reward for s, reward in options[name].items() if s in seen or not is_terminal(s)}
    return MDP(table, **{"initial": start} | options | {"terminal": ended})


def _too_many(state: Hashable, max_states: int) -> ExactMDPError:
    return ExactMDPError(
        f"explore passed its limit of {max_states:,} states, or {MAX_OUTCOMES_PER_STATE} outcomes for each, at state "
        f"{quote(state)}; bound the states in outcomes(), or raise max_states"
    )


def _is_zero(probability: Any) -> bool:
    if type(probability) is str:
        return probability.strip("0. ") == "" and "0" in probability
    return isinstance(probability, Hashable) and bool(probability == 0)


def _hashable(name: Any, place: str) -> Hashable:
    try:
        hash(name)
    except TypeError:
        raise ExactMDPError(
            f"{place}: {quote(name)} is not hashable, so it cannot name a state or action; use a tuple"
        ) from None
    return name


def _iterable(found: Any, function: str, state: Hashable) -> Iterable[Any]:
    try:
        return iter(found)
    except TypeError:
        raise ExactMDPError(f"state {quote(state)}: {function} returned {quote(found)}; return a list") from None


def _terminal_test(terminal: Any) -> Callable[[Hashable], bool]:
    if callable(terminal):
        return terminal
    several = isinstance(terminal, Iterable) and not isinstance(terminal, str)
    names = {_hashable(name, "terminal") for name in (terminal if several else [] if terminal is None else [terminal])}
    return names.__contains__

"""Other ways to write a model down: rows, and functions to explore."""

import functools
import itertools
import math
import sys
from array import array
from collections.abc import Callable, Hashable, Iterable, Mapping
from numbers import Integral, Rational
from typing import Any

import numpy as np

from exactmdp.algebra.arrays import Coded, mask_of, objects
from exactmdp.algebra.numbers import read_number, whole
from exactmdp.budget import report, spend, watched
from exactmdp.errors import ExactMDPError, Place, error_at, quote
from exactmdp.model.callbacks import check_function
from exactmdp.model.columns import distribution_column, is_nonzero, raw_column, read_columns
from exactmdp.model.mdp import MDP
from exactmdp.model.store import Store
from exactmdp.model.tabulation import is_hashable, not_an_outcome, read_names, store_from_rows, without_timing

MAX_EXPLORED_STATES = 1_000_000
# For each state that max_states allows, and never less than for the default.
OUTCOMES_PER_STATE = 5
BYTES_PER_STATE = 400
_SIZE_SAMPLE = 64  # the size of one state in so many is measured


def from_rows(rows: object, **options: Any) -> MDP:
    """A model from ``(state, action, next_state, probability, reward)`` rows in any order, or a data frame.

    The reward may be left out. A data frame names its columns that way; it may have a column for each named reward,
    ``rate`` in place of ``probability``, ``duration`` and ``reward_rate``. The options are those of :class:`MDP`.

    >>> import exactmdp as em
    >>> em.solve(em.from_rows([("s", "stay", "s", 1, 2)], discount=0.9)).values["s"]
    20
    """
    if hasattr(rows, "columns"):
        rows, timing = without_timing(rows)
        options = timing | options
    return MDP.from_store(store_from_rows(rows, options.get("terminal")), options)


def from_rates(
    transitions: Mapping[Any, object], *, reward_rates: object = None, discount_rate: object = None, **options: Any
) -> MDP:
    """A model in continuous time, from ``{state: {action: [(rate, next_state, lump), ...]}}``.

    The lump is optional, and is paid at the jump. Averages are per unit of time, the stationary distribution is the
    share of time, and hitting times are in time. The other options are those of :class:`MDP`.

    Parameters
    ----------
    reward_rates
        What is earned per unit of time until the jump: ``{state: {action: rate}}``, or a function of the two. A state
        reward is such a rate too, but for a terminal state's.
    discount_rate
        A reward at time t is worth exp(-discount_rate * t) of itself. With ``criterion="average"``, leave it out.

    Examples
    --------
    >>> import exactmdp as em
    >>> rates = {"up": {"run": [("a", "down")]}, "down": {"mend": [("b", "up")]}}
    >>> machine = em.from_rates(rates, reward_rates={"up": 1}, criterion="average")
    >>> em.evaluate(machine).values["up"]
    b/(a + b)
    """
    return MDP(
        transitions, **options | {"continuous": True, "reward_rates": reward_rates, "discount_rate": discount_rate}
    )


@watched("exploring")
def explore(
    start: object,
    actions: Callable[[Any], Iterable[Hashable]],
    outcomes: Callable[[Any, Any], Iterable[object]],
    *,
    max_states: int = MAX_EXPLORED_STATES,
    **options: Any,
) -> MDP:
    """The states reachable from ``start`` (a state, or a distribution), which becomes the model's ``initial``.

    ``actions(state)`` lists a state's actions, and ``outcomes(state, action)`` its
    ``(probability, next_state, reward)``. Neither is called on a terminal state; ``terminal`` may be a function.
    The search stops with an error past ``max_states``; raising it also raises the limits on outcomes and on memory.

    >>> import exactmdp as em
    >>> def outcomes(s, a):
    ...     return [("p", s + 1), ("1 - p", s - 1)]
    >>> walk = em.explore(1, lambda s: ["step"], outcomes, terminal=[0, 3], discount=1)
    >>> em.evaluate(walk.reaching([3]), {}).text(1)
    'p**2/(1 - p + p**2)'
    """
    most = math.inf if isinstance(max_states, float) and max_states == math.inf else whole(max_states, "max_states")
    check_function(actions, "actions", ["state"])
    check_function(outcomes, "outcomes", ["state", "action"])
    is_terminal = _terminal_test(options.get("terminal"))
    search = _Search(list(start) if isinstance(start, Mapping) else [start], most)
    search.run(actions, outcomes, is_terminal)
    store = search.store()
    for name in ("state_rewards", "final_rewards"):
        if isinstance(options.get(name), Mapping):
            options[name] = {s: r for s, r in options[name].items() if s in search.numbers or not is_terminal(s)}
    ended = list(store.states[len(search.first) - 1 :])
    return MDP.from_store(store, {"initial": start} | options | {"terminal": ended})


class _Search:
    """A breadth-first search that keeps flat columns, so that a model too large to finish costs little memory."""

    def __init__(self, starts: list[object], max_states: float) -> None:
        self.queue = [_hashable(state, "start") for state in starts]
        self.numbers = {state: number for number, state in enumerate(self.queue)}
        self.max_states, scale = max_states, max(max_states, MAX_EXPLORED_STATES)
        self.max_outcomes, self.max_bytes = int(min(OUTCOMES_PER_STATE * scale, 2**31 - 2)), BYTES_PER_STATE * scale
        self.ended: list[int] = []
        self.actions: list[Hashable] = []
        self.probabilities: list[object] = []
        self.rewards: list[object] = []
        self.first, self.starts, self.targets = array("q", [0]), array("q", [0]), array("i")

    def run(
        self, actions: Callable[[Hashable], Iterable[Hashable]], outcomes: Any, is_terminal: Callable[[Hashable], bool]
    ) -> None:
        queue, numbers, targets, room, size = self.queue, self.numbers, self.targets, self.max_outcomes, 0
        probabilities, rewards, max_states = self.probabilities, self.rewards, self.max_states
        for position, state in enumerate(queue):
            if position % _SIZE_SAMPLE == 0:
                report(f"exploring: {len(queue):,} states")
                spend()
                size += _size(state) * _SIZE_SAMPLE
                if size > self.max_bytes:
                    raise _too_many(f"{self.max_bytes:,} bytes in the states themselves", state)
            if is_terminal(state):
                self.ended.append(position)
                continue
            listed = actions(state)
            if type(listed) is not list or len(listed) > 1:
                listed = _distinct(listed, state, max_states)
            for action in listed:
                found = outcomes(state, action)
                if type(found) is not list:
                    found = list(itertools.islice(_iterable(found, "outcomes", state), room + 1))
                for outcome in found:
                    try:
                        if type(outcome) is not tuple and not isinstance(outcome, (tuple, list, np.ndarray)):
                            raise TypeError
                        probability, target, reward = outcome if len(outcome) == 3 else (*outcome, 0)
                        number = numbers.get(target)
                    except TypeError, ValueError:
                        raise _bad_outcome(outcome, Place.of(state, action)) from None
                    room -= 1
                    if room < 0:
                        raise _too_many(f"{self.max_outcomes:,} outcomes", state)
                    if number is None:
                        if _is_zero(probability) or (_is_residue(probability, found) and not is_terminal(target)):
                            continue
                        number = numbers[target] = len(queue)
                        queue.append(target)
                        if number >= max_states:
                            raise _too_many(f"{max_states:,} states", state)
                    targets.append(number)
                    probabilities.append(probability)
                    rewards.append(reward)
                self.starts.append(len(targets))
                room -= self.starts[-1] == self.starts[-2]  # an action with no outcomes takes room too
            if room < 0:
                raise _too_many(f"{self.max_outcomes:,} outcomes", state)
            self.actions += listed
            self.first.append(len(self.actions))

    def store(self) -> Store:
        """The terminal states come last."""
        order = np.argsort(mask_of(self.ended, len(self.queue)), kind="stable")
        return Store(
            states=tuple(read_names(self.queue, "a state").dense()[order]),
            first=np.append(self.first, np.full(len(self.ended), self.first[-1])),
            actions=read_names(self.actions, "an action"),
            starts=np.array(self.starts),
            targets=np.argsort(order).astype(np.int32)[np.array(self.targets)],
            probabilities=raw_column(self.probabilities),
            rewards=raw_column(self.rewards),
            rewards_by_entry=True,
        )


def _size(state: object) -> int:
    """About the bytes in a state. States that grow, such as whole histories, fill memory long before they are many."""
    size, parts = 0, [state]
    for part in parts:
        if isinstance(part, (tuple, frozenset)):
            parts += [item for item in part if type(item) not in (int, bool) or not -6 < item < 257]  # these are shared
        elif isinstance(part, Rational) and not isinstance(part, Integral):
            parts += [part.numerator, part.denominator]
        size += sys.getsizeof(part)
    return size


def _distinct(found: Iterable[Hashable], state: Hashable, most: float) -> list[Hashable]:
    most = int(min(max(most, MAX_EXPLORED_STATES), 2**31))
    listed = found if type(found) is list else list(itertools.islice(_iterable(found, "actions", state), most + 1))
    if len(listed) > most:
        raise _too_many(f"{most:,} actions in one state", state)
    try:
        return list(dict.fromkeys(listed))
    except TypeError:
        return [_hashable(action, "actions") for action in listed]


def _bad_outcome(outcome: object, place: Place) -> ExactMDPError:
    if isinstance(outcome, (tuple, list)) and len(outcome) in (2, 3):
        _hashable(outcome[1], place)
    return not_an_outcome(outcome, place)


def _too_many(limit: str, state: Hashable) -> ExactMDPError:
    return ExactMDPError(
        f"explore passed its limit of {limit}, at state {quote(state)}; "
        "bound the states in outcomes(), or raise max_states"
    )


def _is_zero(probability: object) -> bool:
    if type(probability) in (int, float):
        return not probability
    return isinstance(probability, Hashable) and _reads_as_zero(probability)


@functools.lru_cache(maxsize=4096, typed=True)
def _reads_as_zero(probability: Hashable) -> bool:
    try:
        return not is_nonzero(Coded(objects([read_number(probability)])))[0]
    except ExactMDPError:
        return False  # the model reads it again, and names its place


def _is_residue(probability: object, outcomes: list[Any]) -> bool:
    """Whether this is what rounding left of 0, by the rule for a whole row. Its state may then not even exist."""
    if not isinstance(probability, (float, np.floating)):
        return False
    if abs(float(probability)) > 2 * np.spacing(probability * 0 + 1):  # two ulps of 1, in its own precision
        return False
    try:
        row = [outcome[0] for outcome in outcomes]
        [read], _ = read_columns([distribution_column(raw_column(row), np.array([0, len(row)]), Place, summed=False)])
    except ExactMDPError, TypeError, LookupError:
        return False
    return bool(read.values.item(row.index(probability)) == 0)


def _hashable(name: object, place: str) -> Hashable:
    if not is_hashable(name):
        raise error_at(place, f"{quote(name)} is not hashable, so it cannot name a state or action; use a tuple")
    return name


def _iterable[T](found: Iterable[T], function: str, state: Hashable) -> Iterable[T]:
    try:
        return iter(found)
    except TypeError:
        raise error_at(Place.of(state), f"{function} returned {quote(found)}; return a list") from None


def _terminal_test(terminal: object) -> Callable[[Hashable], bool]:
    if callable(terminal):
        check_function(terminal, "terminal", ["state"])
        return terminal
    if isinstance(terminal, str) or not isinstance(terminal, Iterable):
        terminal = [] if terminal is None else [terminal]
    return {_hashable(name, Place.of_option("terminal")) for name in terminal}.__contains__

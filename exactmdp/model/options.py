"""Reading and checking a model's options, one at a time."""

import itertools
import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sympy
from flint import fmpq

from exactmdp.algebra import constants
from exactmdp.algebra.arrays import Array, Coded, mask_of
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.grammar import Number
from exactmdp.algebra.numbers import read_number, whole
from exactmdp.criteria import CRITERIA
from exactmdp.display import printing
from exactmdp.errors import (
    ExactMDPError,
    Place,
    about,
    advice,
    error_at,
    listing,
    one_of,
    option,
    quote,
    suggestion,
    unknown,
)
from exactmdp.model.callbacks import as_function, check_function
from exactmdp.model.columns import looks_mistaken, raw_column
from exactmdp.model.definition import Start
from exactmdp.model.store import Store, inserted
from exactmdp.model.tabulation import is_hashable

MAX_HORIZON = 1_000_000
_AMOUNT = re.compile("inf(inite|inity)?|oo|forever|unbounded|finite|one|two|three|four|five|ten", re.IGNORECASE)


def read_steps(given: object, name: str) -> int | sympy.Symbol:
    """A number of steps, or a name for any number."""
    word = given.strip() if isinstance(given, str) else ""
    if word.isidentifier() and not looks_mistaken(word) and not _AMOUNT.fullmatch(word):
        given = read_number(given, name)
    return given if isinstance(given, sympy.Symbol) else whole(given, name, 0, MAX_HORIZON)


def check_words(options: dict[str, Any]) -> None:
    for name, words in (("objective", ["max", "min"]), ("criterion", list(CRITERIA)), ("nature", ["worst", "best"])):
        with about(name):
            one_of(name, options[name], words)
    for name in ("normalize", "continuous"):
        if not isinstance(options[name], (bool, np.bool_)):
            raise error_at(Place.of_option(name), f"cannot use {quote(options[name])}; give True or False")
    criterion, total = options["criterion"], option("criterion", word="total")
    if options["horizon"] is None:
        if options["final_rewards"] is not None:
            with about("final_rewards"):
                raise ExactMDPError(
                    f"final_rewards are paid when the horizon ends, and there is none; add {option('horizon')}"
                )
        return
    with about("horizon"):
        options["horizon"] = read_steps(options["horizon"], "horizon")
        if criterion != "total":
            raise ExactMDPError(
                f"criterion {quote(criterion)} has no horizon; drop {option('horizon')}, or use {total}"
            )


def check_discount(discount: Number, options: dict[str, Any]) -> None:
    value = to_sympy(discount)
    if options["criterion"] != "total" and value != 1:
        raise ExactMDPError(
            f"criterion {quote(options['criterion'])} needs discount 1, not {printing.brief(value)}; "
            f"set {option('discount', '1')}, or use {option('criterion', word='total')}"
        )
    if isinstance(discount, fmpq):
        outside = not 0 <= discount <= 1
    else:
        outside = value.is_number and (constants.sign(value) < 0 or constants.sign(1 - value) <= 0)
    if outside:
        raise ExactMDPError(f"discount {printing.brief(value)} is outside [0, 1]; give a value from 0 to 1")


def check_final_rewards(store: Store, on_terminal: Array) -> None:
    if on_terminal.any():
        raise ExactMDPError(
            f"final_rewards: state {quote(store.states[int(np.argmax(on_terminal))])} is terminal, so it is worth "
            "its state reward at every step; move its reward to state_rewards"
        )


def state_list(store: Store, states: Any, name: str) -> list[Hashable]:
    """States given as a collection, a test, or one state alone."""
    if store.find(states) is not None and not (isinstance(states, tuple) and not states):
        return [states]
    if callable(states):
        check_function(states, name, ["state"])
        return [state for state in store.states if states(state)]
    if states is None:
        return []
    found = list(states) if isinstance(states, Iterable) and not isinstance(states, str) else [states]
    for state in itertools.filterfalse(is_hashable, found):
        raise ExactMDPError(f"{name}: {quote(state)} cannot be a state; use a tuple, not a list")
    return found


def with_terminal(store: Store, terminal: Any) -> tuple[Store, Array]:
    """Add the terminal states that nothing mentions, and check that every other state has an action."""
    names = list(dict.fromkeys(state_list(store, terminal, "terminal")))
    if isinstance(store.states, range):
        for name in names:
            store.position(name, "terminal")
    if extra := [name for name in names if store.find(name) is None]:
        first = np.append(store.first, np.full(len(extra), store.first[-1]))
        store = replace(store, states=(*store.states, *extra), first=first)
    if not store.states:
        raise ExactMDPError("the model has no states; give at least one")
    flags = mask_of([store.find(name) for name in names], len(store.states))
    for position in np.flatnonzero((store.first[1:] == store.first[:-1]) & ~flags)[:1].tolist():
        state, entries = store.states[position], np.flatnonzero(store.targets == position)
        hint = suggestion(state, (other for other in store.states if other != state))
        raise error_at(
            store.entry_place(int(entries[0])) if len(entries) else Place.of(state),
            f"state {quote(state)} has no actions and is not terminal; "
            f"{hint}give it an action, or list it in {advice('terminal', '--terminal')}",
        )
    return store, flags


def by_state(store: Store, name: str, given: Any, terminal: Array) -> Coded:
    """Rewards given as a mapping, a function of the state, or a sequence in the order of the states."""
    count = len(store.states)
    if isinstance(given, Coded):
        return given if len(given) == count else inserted(given, np.full(count - len(given), len(given)), 0)
    if isinstance(given, Mapping):
        values = [0] * count
        for state, value in given.items():
            values[store.position(state, name)] = value
        return raw_column(values)
    if function := as_function(given, name, ["state"]):
        skipped = terminal & (name == "final_rewards")
        return raw_column([0 if skip else function(state) for state, skip in zip(store.states, skipped, strict=True)])
    if isinstance(given, (list, tuple, np.ndarray)) and np.shape(given)[:1] == (count,):
        is_numeric = type(given) is np.ndarray and given.dtype.kind in "iuf" and given.ndim == 1  # and has no mask
        return Coded(np.array(given)) if is_numeric else raw_column(list(given))
    raise ExactMDPError(
        f"{name}: cannot read {quote(given)}; give a mapping from state to reward, a function of the state, "
        f"or one reward for each of the {count} states"
    )


def by_choice(store: Store, name: str, given: object, usual: int) -> Coded:
    """Numbers given as ``{state: {action: x}}``, as ``{state: x}`` for all its actions, or by a function of both."""
    values: list[object] = [usual] * len(store.actions)
    if function := as_function(given, name, ["state", "action"]):
        pairs = zip(store.owner.tolist(), store.actions.dense().tolist(), strict=True)
        return raw_column([function(store.states[state], action) for state, action in pairs])
    if not isinstance(given, Mapping):
        wanted = "{state: {action: number}}, or a function of the state and the action"
        raise ExactMDPError(f"{name}: cannot read {quote(given)}; give {wanted}")
    for state, entry in given.items():
        position = store.position(state, name)
        choices = range(store.first[position], store.first[position + 1])
        actions = [store.actions.item(choice) for choice in choices]
        is_by_action = isinstance(entry, Mapping) and (actions != [None] or None in entry)
        if is_by_action and name == "reward_rates" and entry and not entry.keys() & set(actions):
            hint = 'for named rewards, write {action: {"cost": 5}}'
            raise ExactMDPError(
                f"{unknown('action', next(iter(entry)), actions, f'{name}, state {quote(state)}')}; {hint}"
            )
        for action, value in entry.items() if is_by_action else dict.fromkeys(actions, entry).items():
            if action not in actions:
                raise unknown("action", action, actions, f"{name}, state {quote(state)}")
            values[choices[actions.index(action)]] = value
    return raw_column(values)


def raw_initial(store: Store, initial: Any) -> Start | None:
    if initial is None or isinstance(initial, Start):
        return initial
    if isinstance(initial, np.ndarray) and initial.shape == (len(store.states),):
        return Start(np.arange(len(initial)), raw_column(list(initial)))
    shares = initial if isinstance(initial, Mapping) else {store.states[store.position(initial, "initial")]: 1}
    positions = np.array([store.position(state, "initial") for state in shares], dtype=np.int64)
    return Start(positions, raw_column(list(shares.values())))


@about("grid")
def read_grid(store: Store, grid: Any) -> tuple[tuple[Hashable | None, ...], ...] | None:
    if grid is None:
        return None
    if (
        isinstance(grid, str)
        or not isinstance(grid, Iterable)
        or not all(isinstance(row, (list, tuple)) for row in grid)
    ):
        raise ExactMDPError(f"grid: cannot read {quote(grid)}; give rows of states, with None for a wall")
    locate: Callable[[Any], Any] = lambda cell: None if cell is None else store.states[store.position(cell, "grid")]  # noqa: E731
    rows = tuple(tuple(map(locate, row)) for row in grid)
    if len(set(map(len, rows))) != 1:
        raise ExactMDPError(f"grid: its rows have lengths {listing(map(len, rows))}; fill the short ones with None")
    return rows

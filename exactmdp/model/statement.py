"""A model's numbers as they were stated: rates, intervals and rewards by name, in SymPy."""

import itertools
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np
import sympy

from exactmdp.algebra.arrays import Array, Coded, entries_of
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.grammar import Number
from exactmdp.algebra.numbers import stored
from exactmdp.model.definition import Definition
from exactmdp.model.intervals import Between
from exactmdp.model.rewards import UNNAMED
from exactmdp.model.store import DURATION, HIGH, Store

type Outcome = tuple[Any, Hashable, Any]  # a probability, rate or interval; the next state; one reward or several


def shown(number: Number) -> sympy.Expr:
    return to_sympy(stored(number))


def _cells(columns: Mapping[str, Coded]) -> list[Any]:
    """By position, the one reward under ``""``, or each name with its reward."""
    found = {name: column.compact().map(shown).dense().tolist() for name, column in columns.items()}
    if list(found) == [""]:
        return found[""]
    bare = found.pop("", None)
    if bare is not None and any(bare):
        found[UNNAMED] = [x + y for x, y in zip(bare, found.get(UNNAMED, [0] * len(bare)), strict=True)]
    return [dict(zip(found, row, strict=True)) for row in zip(*found.values(), strict=True)]


def outcomes(store: Store, choices: Array, *, scaled: bool) -> Iterator[list[Outcome]]:
    """For each choice. Outcomes that differ only in their probability are merged, and with ``scaled`` sum to 1."""
    starts, entries = entries_of(store.starts, choices)
    bare = store.rewards[entries if store.rewards_by_entry else choices.repeat(np.diff(starts))]
    rewards = _cells({"": bare} | {name: c[entries] for (kind, name), c in store.by_entry.items() if kind == "reward"})
    lows = store.probabilities[entries].compact().map(shown).dense()
    highs = store.by_entry[HIGH][entries].compact().map(shown).dense() if HIGH in store.by_entry else None
    listed = zip(lows, lows if highs is None else highs, store.targets[entries].tolist(), rewards, strict=True)
    for length in np.diff(starts).tolist():
        merged: dict[object, list[Any]] = {}
        for low, high, target, reward in itertools.islice(listed, length):
            key = target, tuple(reward.values()) if type(reward) is dict else reward
            if key in merged:
                merged[key][:2] = merged[key][0] + low, merged[key][1] + high
            else:
                merged[key] = [low, high, store.states[target], reward]
        total = sympy.Add(*(found[0] for found in merged.values())) if scaled and highs is None else None
        yield [
            (
                Between(low, min(high, 1) if high.is_number else high)
                if low != high
                else low
                if total is None
                else low / total,
                target,
                reward,
            )
            for low, high, target, reward in merged.values()
        ]


def by_state(definition: Definition, kind: str) -> dict[Hashable, Any] | None:
    """The state rewards or the final rewards that are not 0."""
    own = getattr(definition, kind)
    columns = definition.further.get(kind, {}) if definition.source is not None else {} if own is None else {"": own}
    pairs = zip(definition.store.states, _cells(columns), strict=False)
    return {state: cell for state, cell in pairs if (any(cell.values()) if type(cell) is dict else cell != 0)} or None


def by_choice(definition: Definition, kind: str) -> dict[Hashable, dict[Hashable, Any]] | None:
    """The durations that are not 1, or the reward rates that are not 0."""
    store, found = definition.stated, dict[Hashable, dict[Hashable, Any]]()
    columns = {name: column for (own, name), column in store.by_choice.items() if own == kind}
    for owner, action, cell in zip(store.owner.tolist(), store.actions.dense().tolist(), _cells(columns), strict=False):
        is_usual = not any(cell.values()) if type(cell) is dict else cell == int(kind == DURATION[0])
        if not is_usual and not store.is_terminal[owner]:
            found.setdefault(store.states[owner], {})[action] = cell
    return found or None

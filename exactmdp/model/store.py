"""The one sparse form of a model's transitions: choices grouped by state, and entries grouped by choice."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from flint import fmpq

from exactmdp.algebra.arrays import Array, Coded, filled, offsets, row_numbers, row_of
from exactmdp.errors import Place, quote, unknown
lazy from exactmdp.algebra.numbers import stored  # it brings SymPy, which the PRISM worker does without

type Key = tuple[str, str]  # a kind of column, and the name of its reward or ""
HIGH, DURATION = ("high", ""), ("durations", "")


def inserted(column: Coded, places: Array, value: Any) -> Coded:
    more = filled(1, value) if column.table.dtype == object or value is None else [float(value)]
    return Coded(np.concatenate((column.table, more)), np.insert(column.indices, places, len(column.table)))


@dataclass(frozen=True, eq=False)
class Store:
    """A choice is one action of one state, and an entry is one outcome of a choice.

    A builder fills this with raw numbers and no choices for states it has not defined. In a finished model
    the numbers have been read, and each terminal state has one nameless choice with no entries.
    """

    states: Sequence[Hashable]  # a tuple, or a range
    first: Array  # each state's first choice, then the number of choices
    actions: Coded  # by choice
    starts: Array  # each choice's first entry, then the number of entries
    targets: Array  # by entry
    probabilities: Coded  # by entry
    rewards: Coded  # by entry or by choice
    rewards_by_entry: bool
    # Only as a model was stated: named rewards and the tops of intervals; durations and reward rates.
    by_entry: Mapping[Key, Coded] = field(default_factory=dict)
    by_choice: Mapping[Key, Coded] = field(default_factory=dict)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def owner(self) -> Array:
        """The state of each choice."""
        return row_numbers(self.first)

    @cached_property
    def is_terminal(self) -> Array:
        return self.starts[self.first[:-1]] == self.starts[self.first[1:]]

    @cached_property
    def is_chain(self) -> bool:
        """Whether no action has a name, and so no state a choice."""
        return all(action is None for action in self.actions.compact().table)

    def is_indifferent(self, position: int) -> bool:
        """Whether all of a state's actions have the same outcomes."""

        def outcomes(choice: int) -> list[tuple[object, ...]]:
            entries = range(self.starts[choice], self.starts[choice + 1])
            paid = (self.rewards.item(entry if self.rewards_by_entry else choice) for entry in entries)
            return [(self.targets[e], self.probabilities.item(e), r) for e, r in zip(entries, paid, strict=True)]

        one, *others = (Counter(outcomes(c)) for c in range(self.first[position], self.first[position + 1]))
        return all(other == one for other in others)

    @cached_property
    def state_tuple(self) -> tuple[Hashable, ...]:
        return tuple(self.states)

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {state: i for i, state in enumerate(self.states)}

    def find(self, state: Any) -> int | None:
        try:
            if isinstance(self.states, range):
                return int(state) if hash(state) in self.states and hash(state) == state else None
            return self._positions.get(state)
        except TypeError:
            return None

    def position(self, state: Any, place: str = "") -> int:
        found = self.find(state)
        if found is None:
            raise unknown("state", state, self.states, place)
        return found

    def actions_at(self, position: int) -> tuple[Hashable, ...]:
        if self.is_terminal[position]:
            return ()
        return tuple(self.actions[self.first[position] : self.first[position + 1]].dense().tolist())

    def choice(self, state: Any, action: Any, place: str = "") -> int:
        position = self.position(state, place)
        actions = self.actions_at(position)
        if not isinstance(action, Hashable) or action not in actions:
            raise unknown("action", action, actions, f"{place}{', ' if place else ''}state {quote(state)}")
        return int(self.first[position]) + actions.index(action)

    def is_laid_out_like(self, other: Store) -> bool:
        """A quick proof that the transitions are the same. The same ones in another order do not pass."""

        def agree(*columns: Coded) -> bool:
            is_mixed = len({column.table.dtype for column in columns}) > 1  # floats beside what they were read as
            return np.array_equal(*((column.map(stored) if is_mixed else column).dense() for column in columns))

        def layout(store: Store) -> list[Array]:
            return [store.first, store.starts, store.targets, store.actions.dense()]

        return (
            len({(s.rewards_by_entry, *s.by_entry, *s.by_choice) for s in (self, other)}) == 1
            and all(map(np.array_equal, layout(self), layout(other), strict=True))
            and all(map(agree, self.columns(), other.columns(), strict=True))
        )

    def columns(self) -> list[Coded]:
        return [self.probabilities, self.rewards, *self.by_entry.values(), *self.by_choice.values()]

    def by_choice_if_alike(self, rewards: Coded) -> tuple[Coded, bool]:
        """Rewards by entry, and True; or if all of each choice's outcomes pay the same, those by choice and False."""
        rewards, used = rewards.compact(), self.starts[:-1] < self.starts[1:]
        values, heads = rewards.table if rewards.codes is None else rewards.codes, self.starts[:-1][used]
        if (
            not len(heads)
            or values.dtype == object
            or (values != values[heads].repeat(np.diff(self.starts)[used])).any()
        ):
            return rewards, True
        return rewards[heads] if used.all() else inserted(rewards[heads], offsets(used)[:-1][~used], fmpq(0)), False

    def entry_rewards(self) -> Coded:
        return self.rewards if self.rewards_by_entry else self.rewards[row_numbers(self.starts)]

    def choice_place(self, choice: int) -> Place:
        return Place.of(self.states[row_of(self.first, choice)], self.actions.item(choice))

    def entry_place(self, entry: int) -> Place:
        return Place.of(*self.choice_place(row_of(self.starts, entry)).names, self.states[self.targets[entry]])

    def reward_place(self, position: int) -> Place:
        return (self.entry_place if self.rewards_by_entry else self.choice_place)(position).part("reward")

    def with_entries(self, kept: Array) -> Store:
        if kept.all():
            return self
        rewards = self.rewards[kept] if self.rewards_by_entry else self.rewards
        starts = offsets(kept)[self.starts]
        return replace(
            self,
            starts=starts,
            targets=self.targets[kept],
            probabilities=self.probabilities[kept],
            rewards=rewards,
            by_entry={key: column[kept] for key, column in self.by_entry.items()},
        )

    def without_choices_of(self, flagged: Array) -> Store:
        """The flagged states left with no choices."""
        return self.without_choices(flagged[self.owner])

    def without_choices(self, dropped: Array) -> Store:
        """Without the flagged choices, or any number that only they used."""
        if not dropped.any():
            return self
        kept = ~dropped
        store = self.with_entries(kept.repeat(np.diff(self.starts)))
        return replace(
            store,
            first=offsets(kept)[self.first],
            actions=self.actions[kept].compact(),
            starts=store.starts[np.append(kept, True)],
            probabilities=store.probabilities.compact(),
            rewards=(store.rewards if self.rewards_by_entry else self.rewards[kept]).compact(),
            by_entry={key: column.compact() for key, column in store.by_entry.items()},
            by_choice={key: column[kept].compact() for key, column in self.by_choice.items()},
        )

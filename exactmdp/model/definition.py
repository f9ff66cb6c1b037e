"""Everything that a model states, in the form that solvers read."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import sympy

from exactmdp.algebra.arrays import Array, Coded
from exactmdp.algebra.grammar import Number
from exactmdp.model.columns import is_nonzero
from exactmdp.model.domain import Constraint, Domain
from exactmdp.model.graph import Graph
from exactmdp.model.store import HIGH, Store

DEFAULTS: dict[str, Any] = {
    "discount": None,
    "terminal": (),
    "initial": None,
    "objective": "max",
    "criterion": "total",
    "horizon": None,
    "final_rewards": None,
    "state_rewards": None,
    "assume": (),
    "grid": None,
}
# A model that leaves all of these alone is an ordinary one.
FURTHER_DEFAULTS: dict[str, Any] = {
    "reward": None,
    "constraints": (),
    "durations": None,
    "continuous": False,
    "reward_rates": None,
    "discount_rate": None,
    "nature": "worst",
}


@dataclass(frozen=True, eq=False)
class Start:
    """A start distribution, by position."""

    states: Array
    probabilities: Coded


class Paid(NamedTuple):
    """One reward, wherever it is paid."""

    rewards: Coded
    by_entry: bool
    state_rewards: Coded | None
    final_rewards: Coded | None

    def columns(self) -> list[Coded]:
        return [column for column in (self.rewards, self.state_rewards, self.final_rewards) if column is not None]


@dataclass(frozen=True, eq=False)
class Definition:
    """``store`` has probabilities and the one reward that counts, whether or not the model was stated that way."""

    store: Store
    discount: Number
    initial: Start | None
    objective: str
    criterion: str
    horizon: int | sympy.Symbol | None
    final_rewards: Coded | None  # by state
    state_rewards: Coded | None  # by state
    assume: tuple[Constraint, ...]
    grid: tuple[tuple[Hashable | None, ...], ...] | None
    domain: Domain
    rounding: float  # the precision of the coarsest float with no short reading; 0 in an exact model
    lacks_rewards: bool = False  # its table had no column for them
    named: Mapping[str, Paid] = field(default_factory=dict)
    denominator: Paid | None = None  # of a ratio, whose numerator is the reward
    durations: Coded | None = None  # by choice; in continuous time, their means
    discounts: Coded | None = None  # by choice, where they differ; ``discount`` then only tells that it is not 1
    source: Store | None = None  # the transitions as they were stated, if that was another way
    further: Mapping[str, Any] = field(default_factory=dict)  # the options of such a model, as they were read

    @property
    def inexact(self) -> bool:
        return self.rounding > 0

    @property
    def has_any_horizon(self) -> bool:
        """Whether the number of steps is a symbol. It is no part of the domain, which is real."""
        return isinstance(self.horizon, sympy.Symbol)

    @cached_property
    def has_rewards(self) -> bool:
        return pays(*(column for paid in (self.paid, *self.named.values()) for column in paid.columns()))

    @property
    def graph(self) -> Graph:
        return Graph(self.store.first, self.store.starts, self.store.targets)

    @property
    def stated(self) -> Store:
        return self.source or self.store

    @property
    def paid(self) -> Paid:
        return Paid(self.store.rewards, self.store.rewards_by_entry, self.state_rewards, self.final_rewards)

    @property
    def bounds(self) -> tuple[sympy.Rel, ...]:
        return self.further.get("constraints", ())

    @property
    def is_continuous(self) -> bool:
        return self.further.get("continuous", False)

    @property
    def has_intervals(self) -> bool:
        return HIGH in self.stated.by_entry

    @property
    def is_uncounted(self) -> bool:
        """Whether there are several rewards, and nothing says how they count."""
        return len(self.named) > 1 and "reward" not in self.further

    def features(self) -> Iterator[str]:
        """What the model has that not every call serves."""
        found = {
            "several rewards": self.is_uncounted,
            "constraints": bool(self.bounds),
            "a ratio": self.denominator is not None,
            "rates" if self.is_continuous else "durations": self.durations is not None,
            "intervals": self.has_intervals,
            "the Blackwell criterion": self.criterion == "blackwell",
        }
        return (name for name, is_there in found.items() if is_there)

    def counting(self, paid: Paid) -> Definition:
        """With this reward alone, and no bounds."""
        return replace(
            self,
            store=replace(self.store, rewards=paid.rewards, rewards_by_entry=paid.by_entry),
            state_rewards=paid.state_rewards,
            final_rewards=paid.final_rewards,
            criterion="average" if self.criterion == "blackwell" else self.criterion,
            named={},
            denominator=None,
            further={name: value for name, value in self.further.items() if name not in ("reward", "constraints")},
        )


def pays(*columns: Coded | None) -> bool:
    return any(column is not None and is_nonzero(column).any() for column in columns)

"""The arithmetic that a learner runs in, and the estimates that it returns."""

import itertools
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import sympy
from flint import fmpq

from exactmdp.algebra.arrays import Element
from exactmdp.algebra.constants import as_floats
from exactmdp.algebra.fields import field_of
from exactmdp.algebra.numbers import symbols_by_name
from exactmdp.display import tables
from exactmdp.errors import error_at, unknown
from exactmdp.experiments import within
from exactmdp.learning.trials import FinalStep, Step
from exactmdp.model.columns import Column, raw_column, read_columns
from exactmdp.model.domain import Constraint, Domain
from exactmdp.results.methods import Method

type Key = tuple[Hashable, ...]  # a state, or a state and an action

# Exact estimates gain digits with every update that compounds, so their cost grows faster than the square of this.
LONGEST_EXACT_CHAIN = 5_000
_NO_STATE = object()  # follows a final step, and has no estimate


class Update(NamedTuple):
    """``new = old + step_size * (reward + discount * max(ahead) - old)``"""

    trial: int
    position: int
    step: tuple[Hashable, ...]
    key: Key
    old: Element
    step_size: Element
    reward: Element
    ahead: Mapping[Key, Element]
    new: Element

    def converted(self, convert: Callable[[Element], Element]) -> Update:
        old, size, reward, new = map(convert, (self.old, self.step_size, self.reward, self.new))
        ahead = {key: convert(value) for key, value in self.ahead.items()}
        return self._replace(old=old, step_size=size, reward=reward, ahead=ahead, new=new)


class History(NamedTuple):
    """A learner's updates in its own arithmetic; None if there were too many to keep."""

    discount: Element
    updates: Sequence[Update] | None
    shown: Callable[[Element], sympy.Expr | float]


@dataclass(frozen=True, eq=False, repr=False)
class Estimates(tables.Displayed, Mapping[Hashable, sympy.Expr | float]):
    """An estimate for each state that the trials leave, or for each ``[state, action]``, in the order first seen.

    Attributes
    ----------
    exact
        True if these are the learner's estimates with no rounding. They are still only estimates of the values.
    """

    title: str
    _values: Mapping[Hashable, sympy.Expr | float]
    exact: bool
    _header: tuple[str, ...] = ("state",)
    _history: History | None = None

    def __getitem__(self, state: Hashable) -> sympy.Expr | float:
        if not isinstance(state, Hashable) or state not in self._values:
            raise unknown(" and ".join(self._header), state, self._values, "no trial leaves it, so it has no estimate")
        return self._values[state]

    def __contains__(self, state: object) -> bool:
        return isinstance(state, Hashable) and state in self._values

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def _table(self, most: int | None) -> tables.Table:
        title = f"{self.title} ({'exact arithmetic' if self.exact else 'floating point'})"
        rows = ([*map(tables.label, key if len(self._header) > 1 else [key]), value] for key, value in self.items())  # type: ignore[arg-type]
        return tables.Table.of(title, [*self._header, "estimate"], rows, most)


class Arithmetic:
    """Trials and settings in one kind of number: rationals, rational functions or floats.

    ``long`` says that exact numbers would grow too long to be worth their time.
    """

    def __init__(
        self,
        trials: Sequence[Sequence[Step]],
        discount: object,
        method: str,
        settings: Mapping[str, Sequence[object]] | None = None,
        *,
        long: bool = False,
    ) -> None:
        within(discount, "discount", 0, 1)
        given = {name: raws for name, raws in {"discount": [discount], **(settings or {})}.items() if raws}
        columns = [Column(raw_column(raws), lambda _, name=name: name) for name, raws in given.items()]  # type: ignore[misc]
        if rewards := [step[2] for trial in trials for step in trial]:
            columns.append(Column(raw_column(rewards), lambda position: _reward_place(trials, position)))
        read, symbols = read_columns(columns)
        numbers, inexact = [column.values for column in read], any(column.inexact for column in read)
        Method.of(method, symbols)
        self._floats = method == "numeric" or (method == "auto" and not symbols and (inexact or long))
        self._exact = not self._floats and not inexact
        self._field = field_of(x for column in numbers for x in column.table)
        convert = as_floats if self._floats else self._field.vector
        lists = [column.spread(convert(column.table)).tolist() for column in numbers]
        self.settings = dict(zip(given, lists, strict=False))
        [self.discount], self.zero = self.settings["discount"], self.fraction(0)
        converted = iter(lists[-1])
        self.trials = [
            [(step[0], next(converted), _NO_STATE if type(step) is FinalStep else step[3]) for step in trial]
            for trial in trials
        ]

    def fraction(self, top: int, bottom: int = 1) -> Element:
        return top / bottom if self._floats else fmpq(top, bottom)

    @cached_property
    def _domain(self) -> Domain:
        """The discount and the step sizes lie between 0 and 1."""
        shares = map(self.shown, [self.discount, *self.settings.get("step_size", ())])
        bounds = [Constraint(side, False) for share in shares for side in (share, 1 - share)]
        return Domain(symbols_by_name(self._field.generators), bounds)

    def greatest(self, values: Sequence[Element], place: str) -> Element:
        """0 if there are none."""
        if self._floats or not self._field.generators:
            return max(values, default=self.zero)
        for value in values:
            if all(-1 not in self._domain.possible_signs(self.shown(value - other)) for other in values):
                return value
        if values:
            raise error_at(place, "which estimate is the greatest depends on the symbols; give them numbers")
        return self.zero

    @property
    def shown(self) -> Callable[[Element], sympy.Expr | float]:
        return float if self._floats else self._field.expression

    def estimates(
        self,
        title: str,
        values: Mapping[Hashable, Element],
        header: tuple[str, ...] = ("state",),
        history: History | None = None,
    ) -> Estimates:
        return Estimates(title, {key: self.shown(value) for key, value in values.items()}, self._exact, header, history)


def _reward_place(trials: Sequence[Sequence[Step]], position: int) -> str:
    places = ((i, k) for i, trial in enumerate(trials) for k in range(len(trial)))
    trial, step = next(itertools.islice(places, position, None))
    return f"trial {trial + 1}, step {step + 1}, reward"

"""Values keyed by the user's own states and actions, converted when they are read."""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import sympy
from numpy.typing import DTypeLike
from sympy.logic.boolalg import Boolean

from exactmdp.algebra.arrays import Array, objects
from exactmdp.algebra.balls import ROUNDOFF, UNDERFLOW
from exactmdp.algebra.constants import to_float
from exactmdp.budget import Budget, spend
from exactmdp.display import printing, tables
from exactmdp.display.decimals import read_places, rule_for
from exactmdp.errors import UnknownNameError, quote, unknown
from exactmdp.linear.vectors import LazyVector
from exactmdp.model.mdp import MDP
from exactmdp.solvers.answer import NO_VALUE

type Value = sympy.Expr | float


@dataclass(frozen=True, eq=False, repr=False)
class Values(tables.Displayed, Mapping[Any, Any]):
    """A value for each state: SymPy numbers or formulas, or floats on the numeric path.

    ``numpy.asarray`` gives them in the order of ``mdp.states``; add ``dtype=float`` to round exact ones.
    """

    mdp: MDP
    title: str
    _vector: LazyVector
    _numeric: bool = False
    _sign: int = 1  # what the vector is multiplied by
    _budget: Budget = field(default_factory=Budget)
    _known: dict[int, Value] = field(default_factory=dict, init=False)

    _header = ("state",)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_known": {}}

    @property
    def error_bound(self) -> float:
        """No value is further than this from the truth. It is 0 for exact values."""
        return self._floats[1] if self._numeric else 0

    @property
    def engine(self) -> str:
        """``"floats"``, or ``"exact"`` if the values were computed exactly, even if they were then rounded."""
        return "exact" if self._vector.field.exact else "floats"

    @cached_property
    def _floats(self) -> tuple[Array, float]:
        vector = self._vector
        if vector.field.exact:
            floats = np.array([0.0 if vector.infinity(i) else to_float(self._exact(i)) for i in range(self._size())])
            bound = float(np.abs(floats).max(initial=0)) * ROUNDOFF * 1.01 + UNDERFLOW
        else:
            balls = vector.dense()
            floats, bound = balls.mid * self._sign + 0.0, float(balls.radius.max(initial=0))
        bound = bound if np.isfinite(floats).all() and not math.isnan(bound) else math.inf
        for code, value in (
            ((1, math.inf), (-1, -math.inf), (NO_VALUE, math.nan)) if vector.infinite is not None else ()
        ):
            floats[vector.infinite == code] = self._sign * value
        return floats, bound

    def _exact(self, position: int) -> sympy.Expr:
        vector = self._vector
        if not vector.field.generators:
            return vector.expression(position) if self._sign > 0 else -vector.expression(position)
        with self._budget:
            spend()
            if self._sign > 0 or vector.infinity(position):
                return vector.expression(position) if self._sign > 0 else -vector.expression(position)
            return vector.field.expression(-vector.element(position))

    def _size(self) -> int:
        return len(self.mdp.definition.store.states)

    def _position(self, key: Hashable) -> int:
        return self.mdp.definition.store.position(key)

    def _positions(self) -> range | Array:
        return range(self._size())

    def read(self, position: int) -> Value:
        if self._numeric:
            return self._floats[0].item(position)
        if position not in self._known:
            self._known[position] = self._exact(position)
        return self._known[position]

    def __getitem__(self, key: Hashable) -> Any:
        return self.read(self._position(key))

    def __contains__(self, key: object) -> bool:
        return self.mdp.definition.store.find(key) is not None

    def __iter__(self) -> Iterator[Any]:
        return iter(self.mdp.definition.store.states)

    def __len__(self) -> int:
        return len(self._positions())

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        positions = self._positions()
        if self._numeric:
            return np.array(
                self._floats[0] if isinstance(positions, range) else self._floats[0][positions], dtype=dtype
            )
        values = objects(map(self.read, map(int, positions)))
        if dtype is not None and np.dtype(dtype).kind == "f":
            return np.array(list(map(to_float, values)), dtype=dtype)
        return values if dtype is None else values.astype(dtype)

    def text(self, *key: Hashable, places: int | None = None) -> str:
        """A value in full, however long, or rounded to some decimal ``places``."""
        value = self[key[0] if len(key) == 1 else key]
        return printing.text(value, rule_for(value, read_places(places)))

    def latex(self, *key: Hashable, places: int | None = None) -> str:
        """The same for LaTeX's mathematics mode."""
        value = self[key[0] if len(key) == 1 else key]
        return printing.latex(value, rule_for(value, read_places(places)))

    def _table(self, most: int | None) -> tables.Table:
        by_state, shown = len(self._header) == 1, 1 if self.mdp.definition.store.is_chain else 2
        rows = ([*map(tables.label, [key] if by_state else key[:shown]), self[key]] for key in self)
        return tables.Table.of(self.title, [*self._header[:shown], "value"], rows, most)

    @property
    def suits_grid(self) -> bool:
        return len(self._header) == 1 and tables.fits(self.mdp.grid) and not self.is_symbolic()

    def layout(self, most: int | None) -> list[tables.Table]:
        return self.mdp.on_grid(self._table(most), self.__getitem__, self) if self.suits_grid else [self._table(most)]

    def is_symbolic(self) -> bool:
        return any(getattr(self[key], "free_symbols", None) for key in self)


class ActionValues(Values):
    """A value for each ``(state, action)``."""

    _header = ("state", "action")  # type: ignore[assignment]

    def _size(self) -> int:
        return len(self.mdp.definition.store.actions)

    def _position(self, key: Hashable) -> int:
        if not isinstance(key, tuple) or len(key) != 2:
            raise UnknownNameError(f"{quote(key)} is not a state and an action; write [state, action]")
        return self.mdp.definition.store.choice(*key)

    def _positions(self) -> Array:
        store = self.mdp.definition.store
        return np.flatnonzero(~store.is_terminal[store.owner])

    def __contains__(self, key: object) -> bool:
        store = self.mdp.definition.store
        if not isinstance(key, tuple) or len(key) != 2 or (position := store.find(key[0])) is None:
            return False
        return key[1] in store.actions_at(position)

    def __iter__(self) -> Iterator[tuple[Hashable, Hashable]]:
        store, choices = self.mdp.definition.store, self._positions()
        states = map(store.states.__getitem__, store.owner[choices].tolist())
        return zip(states, store.actions[choices].dense().tolist(), strict=True)


class Totals(tables.Displayed, Mapping[str, Values]):
    """The values of each named reward, computed when they are read."""

    def __init__(self, mdp: MDP, compute: Callable[[str], Values]) -> None:
        self.mdp, self._compute, self._known = mdp, compute, dict[str, Values]()

    def __getitem__(self, name: str) -> Values:
        if name not in self.mdp.reward_names:
            raise unknown("reward", name, self)
        return self._known[name] if name in self._known else self._known.setdefault(name, self._compute(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self.mdp.reward_names)

    def __len__(self) -> int:
        return len(self.mdp.reward_names)

    def _table(self, most: int | None) -> tables.Table:
        rows = ([tables.label(state), *(self[name][state] for name in self)] for state in self.mdp.states)
        return tables.Table.of("Totals", ["state", *self], rows, most)


class OneValue(Values):
    """The value at the start."""

    def _size(self) -> int:
        return 1


class ByCases(LazyVector):
    """A ``Piecewise`` of other values, each with the condition under which it holds."""

    def __init__(self, cases: Sequence[tuple[Values, Boolean]]) -> None:
        self.field, self.cases = cases[0][0]._vector.field, cases

    def expression(self, position: int) -> sympy.Expr:
        return sympy.Piecewise(*((values.read(position), where) for values, where in self.cases), evaluate=False)

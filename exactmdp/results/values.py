"""Values keyed by the user's own states and actions, converted when they are read."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy

from exactmdp import tables
from exactmdp.algebra import constants, printing
from exactmdp.algebra.arrays import Array, objects
from exactmdp.algebra.balls import ROUNDOFF, UNDERFLOW
from exactmdp.algebra.fields import Floats
from exactmdp.errors import ExactMDPError, UnknownNameError, quote
from exactmdp.model.mdp import MDP
from exactmdp.solvers.valuation import NO_VALUE, Valuation


def to_float(value: Any) -> float:
    """The nearest float to an exact constant."""
    if isinstance(value, float) or value in (sympy.oo, -sympy.oo, sympy.nan):
        return float(value)
    if value.free_symbols:
        raise ExactMDPError(f"{printing.brief(value)} has free parameters, so it is no float; fix them with .at(...)")
    if value.is_Rational and abs(value.p.bit_length() - value.q.bit_length()) < 1000:
        return value.p / value.q
    return constants.nearest_float(value)


class ExactSource:
    """SymPy values, by position."""

    error_bound: float = 0

    def __init__(self, valuation: Valuation, sign: int) -> None:
        self.valuation, self.sign = valuation, sign

    def read(self, position: int) -> Any:
        return self.valuation.read(position, self.sign)


class FloatSource:
    """Floats by position, from balls or by rounding exact values."""

    def __init__(self, valuation: Valuation, sign: int, count: int) -> None:
        if isinstance(valuation.field, Floats):
            balls = valuation.dense()
            self.floats, self.error_bound = balls.mid * sign + 0.0, float(balls.radius.max(initial=0))
        else:
            self.floats = np.array(
                [0.0 if valuation.infinity(i) else to_float(valuation.read(i, sign)) for i in range(count)]
            )
            self.error_bound = float(np.abs(self.floats).max(initial=0)) * ROUNDOFF * 1.01 + UNDERFLOW
        if not np.isfinite(self.floats).all() or math.isnan(self.error_bound):
            self.error_bound = math.inf
        if valuation.infinite is not None:
            for code, value in ((1, sign * math.inf), (-1, -sign * math.inf), (NO_VALUE, math.nan)):
                self.floats[valuation.infinite == code] = value

    def read(self, position: int) -> float:
        return float(self.floats[position])


class PiecewiseSource:
    """One exact source for each region."""

    error_bound: float = 0

    def __init__(self, sources: Sequence[Any], conditions: Sequence[Any]) -> None:
        self.sources, self.conditions = sources, conditions

    def read(self, position: int) -> Any:
        pairs = zip((source.read(position) for source in self.sources), self.conditions, strict=True)
        return sympy.Piecewise(*pairs, evaluate=False)


class Values(tables.Displayed, Mapping[Any, Any]):
    """A value for each state: SymPy numbers or formulas, or floats on the numeric path.

    ``numpy.asarray`` gives them in the order of ``mdp.states``; add ``dtype=float`` to round exact ones.
    """

    _header: tuple[str, ...] = ("state",)

    def __init__(self, mdp: MDP, title: str, source: Any) -> None:
        self.mdp, self.title, self._source = mdp, title, source
        self._store = mdp.definition.store
        self._known: dict[int, Any] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_known": {}}

    @property
    def error_bound(self) -> float:
        """No value is further than this from the truth. It is 0 for exact values."""
        return self._source.error_bound

    def _position(self, key: Any) -> int:
        return self._store.position(key)

    def _positions(self) -> Any:
        return range(len(self._store.states))

    def _read(self, position: int) -> Any:
        if position not in self._known:
            self._known[position] = self._source.read(position)
        return self._known[position]

    def __getitem__(self, key: Any) -> Any:
        return self._read(self._position(key))

    def __contains__(self, key: object) -> bool:
        return self._store.find(key) is not None

    def __iter__(self) -> Iterator[Any]:
        return iter(self._store.states)

    def __len__(self) -> int:
        return len(self._positions())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        if isinstance(self._source, FloatSource):
            positions = self._positions()
            return np.array(
                self._source.floats if isinstance(positions, range) else self._source.floats[positions], dtype=dtype
            )
        values = objects(map(self._read, map(int, self._positions())))
        if dtype is not None and np.dtype(dtype).kind == "f":
            return np.array(list(map(to_float, values)), dtype=dtype)
        return values if dtype is None else values.astype(dtype)

    def text(self, *key: Any) -> str:
        """A value in full, however long."""
        return printing.text(self[key[0] if len(key) == 1 else key])

    def latex(self, *key: Any) -> str:
        """A value for LaTeX's mathematics mode."""
        return printing.latex(self[key[0] if len(key) == 1 else key])

    def _labels(self, key: Any) -> list[str]:
        return [tables.label(key)]

    def table(self, most: int | None = None) -> tables.Table:
        if most is not None and type(self) is Values and tables.fits(self.mdp.grid) and not self.is_symbolic():
            return tables.Table.of_grid(self.title, self.mdp.grid, lambda state: short(self[state]))
        rows = ([*self._labels(key), self[key]] for key in self)
        return tables.Table.of(self.title, [*self._header, "value"], rows, most)

    def is_symbolic(self) -> bool:
        return any(getattr(self[key], "free_symbols", None) for key in self)


def short(value: Any) -> Any:
    """An exact value if it is short, else its decimal, marked as near."""
    if isinstance(value, float):
        return f"{value:.6g}"
    return value if len(printing.text(value)) <= 16 else f"~{to_float(value):.6g}"


class ActionValues(Values):
    """A value for each ``(state, action)``."""

    _header = ("state", "action")

    def _position(self, key: Any) -> int:
        if not isinstance(key, tuple) or len(key) != 2:
            raise UnknownNameError(f"{quote(key)} is not a state and an action; write [state, action]")
        return self._store.choice(*key)

    @cached_property
    def _choices(self) -> Array:
        return np.flatnonzero(~self._store.is_terminal[self._store.owner])

    def _positions(self) -> Any:
        return self._choices

    def __contains__(self, key: Any) -> bool:
        position = self._store.find(key[0]) if isinstance(key, tuple) and len(key) == 2 else None
        return position is not None and key[1] in self._store.actions_at(position)

    def __iter__(self) -> Iterator[tuple[Hashable, Hashable]]:
        store = self._store
        states = map(store.states.__getitem__, store.owner[self._choices].tolist())
        return zip(states, store.actions[self._choices].dense().tolist(), strict=True)

    def _labels(self, key: Any) -> list[str]:
        return list(map(tables.label, key))

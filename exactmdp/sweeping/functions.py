"""Closed forms as NumPy functions."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import sympy
from numpy.typing import ArrayLike
from sympy.logic.boolalg import Boolean

from exactmdp.algebra.arrays import Array
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.numbers import read_number
from exactmdp.errors import ExactMDPError, listing, quote, unknown
from exactmdp.model.masks import refuse_masks
from exactmdp.results.base import Result
from exactmdp.results.values import Values
from exactmdp.sweeping.formulas import UNBOUNDED, Formulas, Points


@dataclass(frozen=True, eq=False)
class NumpyFunction:
    """What :func:`numpy_function` returns. It pickles.

    Attributes
    ----------
    parameters
        The names of its arguments, in order. Give them by position or by name; arrays broadcast.
    """

    parameters: tuple[str, ...]
    _items: Sequence[sympy.Basic | float]
    _shape: tuple[int, ...]
    _where: sympy.Basic
    _formulas: Formulas = field(default_factory=Formulas)

    def __repr__(self) -> str:
        return f"<NumPy function of ({', '.join(self.parameters)})>"

    def __call__(self, /, *positional: ArrayLike, **named: ArrayLike) -> Array:
        arrays = self._arguments(positional, named)
        try:
            shape = np.broadcast_shapes(*(a.shape for a in arrays.values()))
        except ValueError:
            shapes = ", ".join(f"{name} {a.shape}" for name, a in arrays.items())
            raise ExactMDPError(f"the shapes {shapes} do not broadcast; for every pair, use numpy.meshgrid") from None
        columns = {name: np.broadcast_to(a, shape).ravel() for name, a in arrays.items()}
        points = Points(self._formulas, columns, int(np.prod(shape)))
        with np.errstate(all="ignore"):
            found = [points.holds(f) if _is_condition(f) else points.value(f) for f in self._items]
            stacked = np.stack(found, axis=-1)
            if self._where is not sympy.true:
                stacked[~points.holds(self._where)] = np.nan
        return stacked.reshape(shape + self._shape)[()]

    def _arguments(self, positional: Sequence[ArrayLike], named: Mapping[str, ArrayLike]) -> dict[str, Array]:
        given = dict(zip(self.parameters, positional, strict=False))
        for name in named:
            if name not in self.parameters:
                raise unknown("parameter", name, self.parameters)
        if len(positional) + len(named) != len(self.parameters) or given.keys() & named.keys():
            raise ExactMDPError(f"this is a function of ({', '.join(self.parameters)}); give each of them once")
        return {name: _floats(name, value) for name, value in (given | dict(named)).items()}


def _floats(name: str, value: ArrayLike) -> Array:
    refuse_masks(value, name)
    try:
        if not np.iscomplexobj(value):
            return np.asarray(value, dtype=float)
    except TypeError, ValueError:
        pass
    raise ExactMDPError(f"parameter {quote(name)}: cannot read {quote(value)}; give a float or an array of floats")


def _is_condition(formula: object) -> bool:
    return isinstance(formula, Boolean) and not isinstance(formula, sympy.Expr)


def _read(formula: object) -> sympy.Basic | float:
    if isinstance(formula, float):
        return formula
    if not isinstance(formula, sympy.Basic):
        return to_sympy(read_number(formula, "numpy_function"))
    if formula in UNBOUNDED:
        return formula
    floats = {f: to_sympy(read_number(f)) for f in formula.atoms(sympy.Float)}
    return formula.xreplace(floats) if floats else formula


def _known_parameters(formulas: object, items: Sequence[object]) -> set[str]:
    """A result's formulas hold no other symbols than its own, and reading them all to find that out is slow."""
    if isinstance(formulas, Result):
        return set(formulas.parameters)
    own = set(formulas.mdp.parameters) if isinstance(formulas, Values) else set()
    return own | {s.name for item in items for s in getattr(item, "free_symbols", ())}


def numpy_function(formulas: object, parameters: Iterable[str | sympy.Symbol] | None = None) -> NumpyFunction:
    """Closed forms as a fast function of arrays that stays accurate at high degree.

    Each polynomial factor is evaluated with a bound on its rounding error, and again in exact arithmetic at any
    point where that bound passes 1e-11 of its size. Arguments are the floats they are: ``0.1`` is not 1/10 here.

    Parameters
    ----------
    formulas
        A formula, a ``Piecewise`` or a condition; a list or a mapping of them, such as ``result.values``; or a
        result, which gives its values, and ``nan`` outside its ``condition``. Several formulas add a last axis.
    parameters
        Names or symbols, in the order of the arguments. By default they are in alphabetical order.

    Examples
    --------
    >>> import exactmdp as em
    >>> em.numpy_function("1/(1 - gamma)")(gamma=[0, 0.5, 0.75])
    array([1., 2., 4.])
    """
    source = formulas.values if isinstance(formulas, Result) else formulas
    if isinstance(source, Mapping):
        source = list(source.values())
    refuse_masks(source, "formulas")
    several = isinstance(source, (list, tuple, np.ndarray, sympy.MatrixBase))
    table = np.array(source if several else [source], dtype=object)
    items = list(table.flat) if isinstance(formulas, (Result, Values)) else list(map(_read, table.flat))
    if not items:
        raise ExactMDPError("numpy_function: there are no formulas; give at least one")
    needed = _known_parameters(formulas, items)
    if parameters is not None and (isinstance(parameters, str) or not isinstance(parameters, Iterable)):
        parameters = [parameters]
    names = tuple(sorted(needed) if parameters is None else (getattr(p, "name", p) for p in parameters))
    if needed - set(names) or len(set(names)) < len(names):
        raise ExactMDPError(f"parameters: {quote(names)} will not do; list each of {listing(sorted(needed))} once")
    where = formulas.values_condition if isinstance(formulas, Result) else sympy.true
    return NumpyFunction(names, items, table.shape if several else (), where)

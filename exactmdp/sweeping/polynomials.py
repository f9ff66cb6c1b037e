"""Integer polynomials at many floating-point points, with the rounding error watched.

Multiplied out, det(I - gamma P) cancels catastrophically near gamma = 1. In powers of gamma and 1 - gamma its
coefficients are sums of principal minors of I - P, none negative, so nothing cancels. Probabilities behave alike.
That form is therefore used for each variable whose values all lie in [0, 1].
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq, fmpq_mpoly, fmpz_poly

from exactmdp.algebra.arrays import Array
from exactmdp.algebra.balls import ROUNDOFF
from exactmdp.algebra.ratio import terms_of

RELATIVE_ERROR = 1e-11  # a point whose bound is worse than this is computed again exactly
_MOST_TERMS = 200_000  # the other form is dense
_BLOCK = 2_000_000  # floats in one table of monomials
_LOST_TO_UNDERFLOW = 1e-300


class Form(NamedTuple):
    """``2**exponent`` times the sum of c x^k, with a further (1 - x)^(degree - k) for each ``folded`` variable."""

    powers: Array  # terms by variables
    coefficients: Array  # at most 1 in size
    exponent: int
    degrees: tuple[int, ...]
    folded: tuple[bool, ...]

    def monomials(self, columns: Sequence[Array]) -> Array:
        """Terms by points."""
        table = 1.0
        for x, powers, degree, folded in zip(columns, self.powers.T, self.degrees, self.folded, strict=True):
            raised = _powers(x, degree)
            table = table * (raised * _powers(1 - x, degree)[::-1] if folded else raised)[powers]
        return np.asarray(table)


def _powers(x: Array, degree: int) -> Array:
    table = np.ones((degree + 1, len(x)))
    for k in range(degree):
        np.multiply(table[k], x, out=table[k + 1])
    return table


def split_exponent(number: fmpq) -> tuple[float, int]:
    """A float near 1 and a power of two, so that no rational overflows."""
    exponent = number.p.bit_length() - number.q.bit_length()
    return float(number / fmpq(2) ** exponent), exponent


class Polynomial:
    """An integer polynomial that is not constant."""

    def __init__(self, polynomial: Any) -> None:
        self._terms = dict(terms_of(polynomial))
        self._degrees = tuple(map(max, zip(*self._terms, strict=True)))
        self._rational = polynomial if isinstance(polynomial, fmpz_poly) else fmpq_mpoly(polynomial)
        self._forms: dict[tuple[bool, ...], Form] = {}

    def exactly(self, point: Sequence[fmpq]) -> fmpq:
        return self._rational(*point)

    def _form(self, folded: tuple[bool, ...]) -> Form:
        spread = math.prod(degree + 1 for degree, fold in zip(self._degrees, folded, strict=True) if fold)
        others = {tuple(k for k, fold in zip(powers, folded, strict=True) if not fold) for powers in self._terms}
        if spread * len(others) > _MOST_TERMS:
            folded = (False,) * len(folded)
        terms = self._terms
        for variable in np.flatnonzero(folded).tolist():
            terms = _fold(terms, variable, self._degrees[variable])
        exponent = max(c.bit_length() for c in terms.values())
        scale = 1 << exponent
        coefficients = np.array([int(c) / scale for c in terms.values()])
        return Form(np.array(list(terms)), coefficients, exponent, self._degrees, folded)

    def floats(self, columns: Sequence[Array], foldable: tuple[bool, ...], tables: dict[Any, Any]) -> Any:
        """The values less a power of two, that power, and which values to trust.

        ``tables`` keeps monomials for other polynomials at the same points.
        """
        if foldable not in self._forms:
            self._forms[foldable] = self._form(foldable)
        form, count = self._forms[foldable], len(columns[0])
        values, sizes = np.empty(count), np.empty(count)
        step = max(_BLOCK // max(len(form.powers), *form.degrees), 1)
        for start in range(0, count, step):
            block, key = slice(start, start + step), (start, form.folded, form.powers.tobytes())
            if key not in tables:
                if len(tables) > 8:
                    tables.clear()
                monomials = form.monomials([x[block] for x in columns])
                tables[key] = monomials, monomials if all(form.folded) else np.abs(monomials)
            values[block], sizes[block] = (
                form.coefficients @ tables[key][0],
                np.abs(form.coefficients) @ tables[key][1],
            )
        reach = math.prod(np.maximum(np.abs(x), 1) ** d for x, d in zip(columns, form.degrees, strict=True))
        roundings = len(form.powers) + 4 * sum(form.degrees) + 2
        error = roundings * (ROUNDOFF * sizes + _LOST_TO_UNDERFLOW * reach)
        return values, form.exponent, np.isfinite(error) & (error <= RELATIVE_ERROR * np.abs(values))


def _fold(terms: dict[tuple[int, ...], Any], variable: int, degree: int) -> dict[tuple[int, ...], Any]:
    """Coefficients of x^k (1 - x)^(degree - k) from those of x^k: reverse, shift by 1, and reverse again."""
    lines: dict[tuple[Any, Any], list[Any]] = {}
    for powers, coefficient in terms.items():
        line = lines.setdefault((powers[:variable], powers[variable + 1 :]), [0] * (degree + 1))
        line[degree - powers[variable]] = coefficient
    shift = fmpz_poly([1, 1])
    return {
        (*before, degree - k, *after): coefficient
        for (before, after), line in lines.items()
        for k, coefficient in enumerate(fmpz_poly(line)(shift).coeffs())
        if coefficient
    }

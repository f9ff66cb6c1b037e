"""Integer polynomials at many floating-point points, with a bound on the rounding error.

Multiplied out, det(I - gamma P) cancels catastrophically near gamma = 1. In powers of gamma and 1 - gamma its
coefficients are sums of principal minors of I - P, none negative, so nothing cancels. That is Bernstein's form on
[0, 1]. It is used for each variable whose values lie there, and on ever shorter spans while many bounds are too wide.
"""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpq_mpoly, fmpz, fmpz_mpoly, fmpz_poly

from exactmdp.algebra.arrays import Array
from exactmdp.algebra.balls import ROUNDOFF
from exactmdp.algebra.ratio import terms_of

RELATIVE_ERROR = 1e-11  # a point whose bound is worse than this must be computed again exactly
_MOST_TERMS = 200_000  # Bernstein's form is dense
_BLOCK = 2_000_000  # floats in one table of monomials
_LOST_TO_UNDERFLOW = 1e-300
_FEW_POINTS = 40  # exact values at so few cost less than another form
_MOST_HALVINGS = 8

type Span = tuple[float, float] | None  # None keeps plain powers
type Terms = dict[tuple[int, ...], fmpz]
type Tables = dict[Hashable, tuple[Array, Array]]  # monomials at some points, and their absolute values


class Form(NamedTuple):
    """``2**exponent`` times the sum of c x^k, with t^k (1 - t)^(degree - k) for a variable that is t along its span."""

    powers: Array  # terms by variables
    coefficients: Array  # at most 1 in size
    exponent: int
    degrees: tuple[int, ...]
    spans: tuple[Span, ...]

    def monomials(self, columns: Sequence[Array]) -> Array:
        """Terms by points."""
        table: Array = np.ones(1)
        for x, powers, degree, span in zip(columns, self.powers.T, self.degrees, self.spans, strict=True):
            if span is None:
                raised = _powers(x, degree)
            else:
                low, high = span
                raised = _powers((x - low) / (high - low), degree) * _powers((high - x) / (high - low), degree)[::-1]
            table = table * raised[powers]
        return table

    def floats(self, columns: Sequence[Array], tables: Tables) -> tuple[Array, Array]:
        """The values less the power of two, and which to trust. ``tables`` keeps monomials for other polynomials."""
        count = len(columns[0])
        values, sizes = np.empty(count), np.empty(count)
        step = max(_BLOCK // max(len(self.powers), *self.degrees), 1)
        for start in range(0, count, step):
            block, key = slice(start, start + step), (start, self.spans, self.degrees, self.powers.tobytes())
            if key not in tables:
                if len(tables) > 8:
                    tables.clear()
                monomials = self.monomials([x[block] for x in columns])
                tables[key] = monomials, monomials if all(self.spans) else np.abs(monomials)
            values[block] = self.coefficients @ tables[key][0]
            sizes[block] = np.abs(self.coefficients) @ tables[key][1]
        plain = [(x, degree) for x, degree, span in zip(columns, self.degrees, self.spans, strict=True) if not span]
        reach = math.prod(np.maximum(np.abs(x), 1) ** degree for x, degree in plain)
        roundings = len(self.powers) + 4 * sum(self.degrees) + 2
        error = roundings * (ROUNDOFF * sizes + _LOST_TO_UNDERFLOW * reach)
        return values, np.isfinite(error) & (error <= RELATIVE_ERROR * np.abs(values))


def _powers(x: Array, degree: int) -> Array:
    table = np.ones((degree + 1, len(x)))
    if len(x) < 200:
        np.cumprod(np.broadcast_to(x, (degree, len(x))), axis=0, out=table[1:])
    else:  # cumprod is slow down the columns of a wide table
        for k in range(degree):
            np.multiply(table[k], x, out=table[k + 1])
    return table


def split_exponent(number: fmpq) -> tuple[float, int]:
    """A float near 1 and a power of two, so that no rational overflows."""
    top, bottom = int(number.p), int(number.q)
    exponent = top.bit_length() - bottom.bit_length()
    return (top << max(-exponent, 0)) / (bottom << max(exponent, 0)), exponent


class Polynomial:
    """An integer polynomial that is not constant."""

    def __init__(self, polynomial: fmpz_poly | fmpz_mpoly) -> None:
        self._terms: Terms = dict(terms_of(polynomial))
        self._degrees = tuple(map(max, zip(*self._terms, strict=True)))
        self._rational = polynomial if isinstance(polynomial, fmpz_poly) else fmpq_mpoly(polynomial)
        self._forms: dict[tuple[Span, ...], Form] = {}

    def exactly(self, point: Sequence[fmpq]) -> fmpq:
        return self._rational(*point)

    def _form(self, spans: tuple[Span, ...]) -> Form:
        if spans not in self._forms:
            terms, exponent = self._terms, 0
            for variable, (span, degree) in enumerate(zip(spans, self._degrees, strict=True)):
                if span is not None:
                    terms, bits = _bernstein(terms, variable, degree, span)
                    exponent -= bits
            size = max(c.bit_length() for c in terms.values())
            coefficients = np.array([int(c) / (1 << size) for c in terms.values()])
            self._forms[spans] = Form(np.array(list(terms)), coefficients, exponent + size, self._degrees, spans)
        return self._forms[spans]

    def floats(self, columns: Sequence[Array], symbols: Sequence[bool], tables: Tables) -> tuple[Array, Array, Array]:
        """Mantissas, exponents, and which points to trust. Only a symbol's column is free of rounding."""
        dense = math.prod(degree + 1 for degree in self._degrees) <= _MOST_TERMS
        free = [i for i, symbol in enumerate(symbols) if symbol and dense and self._degrees[i]]
        spans = tuple(
            (0.0, 1.0) if i in free and not ((x < 0) | (x > 1)).any() else None for i, x in enumerate(columns)
        )
        return self._refined(columns, spans, tables, (free * _MOST_HALVINGS)[:_MOST_HALVINGS])

    def _refined(
        self, columns: Sequence[Array], spans: tuple[Span, ...], tables: Tables, to_halve: list[int]
    ) -> tuple[Array, Array, Array]:
        form = self._form(spans)
        values, trusted = form.floats(columns, tables)
        mantissa, small = np.frexp(values)
        exponent = small.astype(np.int64) + form.exponent
        inaccurate = np.flatnonzero(~trusted)
        if to_halve and len(inaccurate) > _FEW_POINTS:
            variable, x = to_halve[0], columns[to_halve[0]][inaccurate]
            reach = 2.0 ** min(math.frexp(np.abs(x[np.isfinite(x)]).max(initial=0))[1], 500)
            low, high = spans[variable] or (-reach, reach)
            for half in ((low, (low + high) / 2), ((low + high) / 2, high)):
                if len(part := inaccurate[(half[0] <= x) & (x <= half[1])]) > _FEW_POINTS // 2:
                    narrower = (*spans[:variable], half, *spans[variable + 1 :])
                    found = self._refined([c[part] for c in columns], narrower, {}, to_halve[1:])
                    mantissa[part], exponent[part], trusted[part] = found
        return mantissa, exponent, trusted


def _bernstein(terms: Terms, variable: int, degree: int, span: tuple[float, float]) -> tuple[Terms, int]:
    """The coefficients of t^k (1 - t)^(degree - k), and the power of two by which they were scaled to stay whole."""
    bits = max(end.as_integer_ratio()[1].bit_length() - 1 for end in span)
    low, high = (int(math.ldexp(end, bits)) for end in span)
    lines: dict[tuple[tuple[int, ...], tuple[int, ...]], list[fmpz]] = {}
    for powers, coefficient in terms.items():
        line = lines.setdefault((powers[:variable], powers[variable + 1 :]), [0] * (degree + 1))
        line[powers[variable]] = coefficient << (bits * (degree - powers[variable]))
    found = {}
    for (before, after), line in lines.items():
        along = fmpz_poly(line)(fmpz_poly([low, high - low])).coeffs()
        backwards = [0] * (degree + 1 - len(along)) + along[::-1]
        for k, coefficient in enumerate(fmpz_poly(backwards)(fmpz_poly([1, 1])).coeffs()):
            if coefficient:
                found[*before, degree - k, *after] = coefficient
    return found, bits * degree

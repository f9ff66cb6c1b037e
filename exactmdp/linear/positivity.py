"""Whether every term of a rational generating function is at most 0.

No method decides this in general (Ouaknine and Worrell, 2014). But if one positive eigenvalue outgrows the others, its
sign is that of every term past a point that intervals can bound, and the terms before that are checked exactly.
"""

import math

from flint import acb, acb_poly, arb, fmpq_mpoly_ctx, fmpq_poly

from exactmdp.algebra.arrays import Element
from exactmdp.algebra.precision import precision
from exactmdp.algebra.ratio import divide, parts, terms_of
from exactmdp.budget import spend
from exactmdp.linear.recurrences import Series

MOST_TERMS = 4096


def _first_terms(function: Element, count: int) -> list[Element]:
    """By Newton's iteration for the reciprocal of the denominator."""
    top, bottom = (fmpq_poly(1) * part for part in parts(function))
    inverse, known = fmpq_poly(1 / bottom[0]), 1
    while known < count:
        spend()
        known *= 2
        inverse = (inverse * (2 - (bottom * inverse).truncate(known))).truncate(known)
    series = top * inverse
    return [series[k] for k in range(count)]


def _settles_by(series: Series, function: Element) -> int | None:
    """A term from which all are negative or all are 0, if one is found."""
    poles, start = series.expand(function)
    if not poles:
        return start
    with precision(256 + 2 * max(c.numer().height_bits() for pole in poles for c in pole.coefficients)):
        terms: list[tuple[acb, int, acb]] = [
            (root, j, acb_poly(c)(root))
            for factor, coefficients in poles
            for root, _ in factor.complex_roots()
            for j, c in enumerate(coefficients)
        ]
        top, power, weight = leader = max(terms, key=lambda term: (term[0].real.mid(), term[1]))
        if not (top.imag.is_zero() and top.real > 0 and weight.real < 0):
            return None
        others = [(arb(1) if t[0] is top else abs(t[0]) / top.real, t[1], abs(t[2])) for t in terms if t is not leader]
        n = max(start, *(j + 1 for _, j, _ in terms))
        while n <= MOST_TERMS:
            is_falling = all(ratio * (n + 1 - power) <= n + 1 - j for ratio, j, _ in others)
            rest = sum((size * math.comb(n, j) * ratio**n for ratio, j, size in others), arb(0))
            if is_falling and all(ratio <= 1 for ratio, _, _ in others) and rest < -weight.real * math.comb(n, power):
                return n
            n *= 2
    return None


def _interleaved(function: Element, period: int) -> list[Element]:
    """The generating functions of the terms at each remainder. Their eigenvalues are the powers of the old ones."""
    top, bottom = (fmpq_poly(1) * part for part in parts(function))
    z, w = fmpq_mpoly_ctx.get(("x", 2)).gens()
    resultant = sum((c * z**k for (k,), c in terms_of(bottom)), z * 0).resultant(w - z**period, 0)
    below = sum((c * fmpq_poly([0, 1]) ** k for (_, k), c in terms_of(resultant)), fmpq_poly())
    above = (top * (below(fmpq_poly([0, 1]) ** period) / bottom)).coeffs()
    return [divide(fmpq_poly(above[rest::period]), below) for rest in range(period)]


def is_never_positive(series: Series, function: Element, period: int = 1) -> bool:
    """True only with a proof. A chain with a ``period`` has several greatest eigenvalues, whose powers are one."""
    if (settled := _settles_by(series, function)) is not None:
        return all(term <= 0 for term in _first_terms(function, settled))
    return period > 1 and all(is_never_positive(series, part) for part in _interleaved(function, period))

"""The next point on the line at which any of many polynomials is zero."""

import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np
from flint import arb, fmpq, fmpz_poly

from exactmdp.algebra.arrays import Array
from exactmdp.algebra.balls import ROUNDOFF, UNDERFLOW
from exactmdp.algebra.roots import Algebraic, root_bound, roots_between, sign, sign_changes, squarefree_part

type Signed = tuple[fmpz_poly, int]  # a polynomial, and its sign just right of the start

_FLOAT_TERMS, _FLOAT_BITS = 45, 500  # past these, floats cancel too much to tell, or overflow


def next_root(polynomials: Sequence[Signed], start: Algebraic | None, end: Algebraic | None) -> Algebraic | None:
    """The least root between the two, or ``end`` itself if there is none. ``None`` is infinity on either side."""
    best = end
    # A line that heads for zero meets it to the right of the start.
    lines = [f for f, s in polynomials if f.degree() == 1 and sign(f[1]) != s]
    if lines:
        near = [arb(-f[0]) / f[1] for f in lines]  # spares all but the contenders a gcd
        least = min(near, key=float)
        nearest = Algebraic.rational(min(fmpq(-f[0], f[1]) for f, x in zip(lines, near, strict=True) if not x > least))
        best = nearest if best is None or nearest.compare(best) < 0 else best
    curves = [(f, s) for f, s in polynomials if f.degree() > 1]
    if not curves:
        return best
    if start is None or best is None:
        bound = max(root_bound(f) for f, _ in curves) + max(
            (abs(x.high) + abs(x.low) for x in (start, best) if x), default=0
        )
    left, high = -bound if start is None else start.high, bound if best is None else best.high
    high, suspect = _first_sign_change(curves, left, high)
    low = -bound if start is None else _rounded_down(start.low, (high - start.low) / 64)
    curves.insert(0, curves.pop(suspect))
    for polynomial in _not_plainly_rootless([f for f, _ in curves], low, high):
        if not sign_changes(polynomial, low, high):
            continue
        for root in roots_between(squarefree_part(polynomial), low, high):
            if start is None or root.compare(start) > 0:
                best = root if best is None or root.compare(best) < 0 else best
                break
    return best if best is None or best is end else best.minimal()


@functools.cache
def _binomials(size: int) -> Array:
    return np.array([[float(math.comb(n, k)) for k in range(size)] for n in range(size)])


def _not_plainly_rootless(polynomials: list[fmpz_poly], low: fmpq, high: fmpq) -> list[fmpz_poly]:
    """Descartes' test on all of them at once in floats, trusted only where rounding cannot have changed a sign."""
    size = max(map(len, polynomials))
    if size > _FLOAT_TERMS or max(f.height_bits() for f in polynomials) > _FLOAT_BITS or not abs(low) + abs(high) < 4:
        return polynomials
    coefficients = np.zeros((len(polynomials), size))
    for row, polynomial in zip(coefficients, polynomials, strict=True):
        row[: len(polynomial)] = list(map(float, polynomial.coeffs()))
    powers, binomials = np.arange(size), _binomials(size)
    shift = binomials * float(low) ** np.maximum(powers[:, None] - powers, 0) * float(high - low) ** powers
    spread = binomials[::-1, ::-1]  # from powers on (0, 1) to the Bernstein basis, up to positive factors
    found = coefficients @ (shift @ spread)
    error = np.abs(coefficients) @ (np.abs(shift) @ spread) * (8 * size * ROUNDOFF)
    error += np.abs(coefficients).sum(axis=1, keepdims=True) * 2.0 ** (2 * size) * UNDERFLOW
    rootless = (found > error).all(axis=1) | (found < -error).all(axis=1)
    return list(itertools.compress(polynomials, ~rootless))


def _rounded_down(number: fmpq, within: fmpq) -> fmpq:
    """A short binary fraction just below, since every later step pays for each bit of it."""
    if number.height_bits() < 12 or within <= 0:
        return number
    unit = fmpq(2) ** (within.p.bit_length() - within.q.bit_length() - 1)
    return (number / unit).floor() * unit


def _first_sign_change(curves: Sequence[Signed], left: fmpq, high: fmpq) -> tuple[fmpq, int]:
    """Bring ``high`` in for as long as some polynomial has changed sign before it, which proves a root in reach.

    One evaluation costs far less than a test by Descartes' rule, and the test mostly succeeds on a short interval.
    """
    high = -_rounded_down(-high, (high - left) / 16)
    suspect, probe = 0, _rounded_down((left + 2 * high) / 3, (high - left) / 8)
    for i, (polynomial, expected) in enumerate(curves):
        while left < probe < high and sign(polynomial(probe)) == -expected:
            suspect, high = i, probe
            probe = _rounded_down((left + 2 * high) / 3, (high - left) / 8)
    return high, suspect

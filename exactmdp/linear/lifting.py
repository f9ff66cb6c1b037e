"""Exact rational solutions from one floating-point factorisation (numeric-symbolic lifting; Wan, 2006).

Each step solves in floats for the next binary digits and keeps the residual exact in machine integers. The
digits then give away the common denominator. Nothing is trusted until A x = b holds in exact integers.
"""

from __future__ import annotations

import functools
import math

import numpy as np
from flint import fmpz

from exactmdp.algebra.arrays import Array, Coded, objects, reduce_rows
from exactmdp.algebra.fields import RATIONALS
from exactmdp.errors import UndecidedError
from exactmdp.linear.floating import Factored
from exactmdp.linear.matrix import Matrix, csr
from exactmdp.linear.reconstruction import denominator_of
from exactmdp.linear.solved import CommonDenominator

_COEFFICIENT_BITS = 48
_SPARE_BITS = 64  # asked for beyond twice the denominator's, to tell a true fraction from a coincidence
_SAMPLED_STATES = 8


class Lifter:
    """Solves x = b + Ax for any rational b. Raises ``UndecidedError`` where floats or machine integers fall short."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix
        self.scales, self.integers = _integer_rows(matrix)
        self._unsigned = csr(self.integers.view(np.uint64), matrix.columns, matrix.starts, matrix.width)
        self.factored = Factored(matrix.floats)
        self.width = self._digit_width()
        self.most_bits = float(np.log2(self.scales).sum())  # no determinant is larger, as I - A is an M-matrix

    def _digit_width(self) -> int:
        """How many bits a step gains, in whole bytes, measured on a system whose solution is known."""
        known = np.random.default_rng(0).integers(-(2**12), 2**13, self.matrix.height)
        right = self.scales * known - (self._unsigned @ known.view(np.uint64)).view(np.int64)
        error = np.abs(self.factored.solve(right / self.scales) - known).max() / 2**13
        if not error < 2.0**-11:
            raise UndecidedError("the equations are too ill-conditioned to lift")
        return min(40, int(-math.log2(max(error, 2.0**-60)) - 2) // 8 * 8)

    def solve(self, b: Coded) -> CommonDenominator:
        b = b.compact()
        common = functools.reduce(fmpz.lcm, (x.denominator for x in b.table), fmpz(1))
        right = b.map(lambda x: (x * common).numerator).dense() * self.scales.astype(object)
        while True:
            try:
                numerators, denominator = self._lift(right)
            except OverflowError:
                self.width -= 8
                if not self.width:
                    raise UndecidedError("lifting does not converge") from None
            else:
                return CommonDenominator(RATIONALS, numerators, denominator * common)

    def _lift(self, right: Array) -> tuple[Array, fmpz]:
        digits = _Digits(self, right)
        for bits in self._checkpoints():
            digits.extend(int(bits) // self.width + 1)
            found = self._recover(digits, right)
            if found is not None:
                return found
        raise OverflowError

    def _checkpoints(self) -> list[float]:
        """The denominator divides the determinant, but may be far smaller, so look early a few times."""
        likely = 2 * max(self.most_bits + self.factored.log2_determinant, 0)
        early = [likely / 4**k for k in range(12, 0, -1) if likely / 4**k > 100]
        return [bits + _SPARE_BITS for bits in (*early, likely, 2 * self.most_bits + 4 * _SPARE_BITS)]

    def _recover(self, digits: _Digits, right: Array) -> tuple[Array, fmpz] | None:
        everyone = np.arange(len(right))
        denominator: int | None = 1
        for states in (everyone[:: max(len(right) // _SAMPLED_STATES, 1)], everyone):
            denominator = self._widen(denominator or 1, digits, states)
            if denominator is None:
                return None
            steps = min((denominator.bit_length() + 24) // self.width + 1, digits.fraction_steps)
            factor, shift = fmpz(denominator), steps * self.width - 1
            numerators = objects((((fmpz(x) * factor) >> shift) + 1) >> 1 for x in digits.integers(everyone, steps))
            if self._solves(numerators, right * factor):
                return numerators, factor
        return None

    def _widen(self, denominator: int, digits: _Digits, states: Array) -> int | None:
        """The denominator, times whatever these states still need."""
        precision = digits.fraction_steps * self.width
        for approximation in digits.integers(states, digits.fraction_steps):
            noise = denominator.bit_length() - 1
            scaled = int(fmpz(approximation) * denominator >> noise)
            factor = denominator_of(scaled, precision - noise)
            if factor is None:
                return None
            denominator *= factor
        return denominator

    def _solves(self, numerators: Array, right: Array) -> bool:
        matrix = self.matrix
        for low in range(0, matrix.height, 2000):  # in slices, since each product is as long as a numerator
            starts, rows = matrix.starts[low : low + 2001], slice(low, low + 2000)
            entries = slice(starts[0], starts[-1])
            products = numerators[matrix.columns[entries]] * self.integers[entries].astype(object)
            sums = reduce_rows(np.add, products, starts - starts[0], 0) + right[rows]
            if not (numerators[rows] * self.scales[rows].astype(object) == sums).all():
                return False
        return True


class _Digits:
    """The solution's binary expansion so far: one signed digit for each state and step."""

    def __init__(self, lifter: Lifter, right: Array) -> None:
        self.lifter, self.width = lifter, lifter.width
        self.whole_steps = max(x.bit_length() for x in right) // self.width + 1
        self.pending = _split(right, self.whole_steps, self.width)  # the right side enters a digit at a time
        self.residual = np.zeros(len(right), dtype=np.int64)
        self.rows: list[Array] = []

    @property
    def fraction_steps(self) -> int:
        return len(self.rows) - self.whole_steps

    def extend(self, fraction_steps: int) -> None:
        lifter, width, residual = self.lifter, self.width, self.residual
        solve, matrix, scales = lifter.factored.solve, lifter._unsigned, lifter.scales
        magnify = 2.0**width / scales
        for step in range(len(self.rows), self.whole_steps + fraction_steps):
            estimate = residual * magnify
            residual <<= width  # this and the product below may wrap round; their small difference is still exact
            if step < self.whole_steps:
                estimate += self.pending[step] / scales
                residual += self.pending[step]
            solution = solve(estimate)
            if (step <= self.whole_steps or step % 16 == 0) and not np.abs(solution).max() < 2.0**60:
                raise OverflowError
            digit = np.rint(solution, out=solution).astype(np.int64)
            residual -= scales * digit
            residual += (matrix @ digit.view(np.uint64)).view(np.int64)
            self.rows.append(digit)

    def integers(self, states: Array, fraction_steps: int) -> list[int]:
        """The chosen states' values times 2 ** (width * fraction_steps)."""
        rows = self.rows[: self.whole_steps + fraction_steps][::-1]
        size = self.width // 8
        if len(states) <= 2 * _SAMPLED_STATES:
            return [_join(column, size) for column in np.array([row[states] for row in rows]).T]
        packed, carry = np.empty((len(states), len(rows) + 8), dtype=f"V{size}"), np.zeros(len(states), dtype=np.int64)
        low_bytes = np.ndarray(len(states), f"V{size}", carry, strides=(8,))
        for step in range(packed.shape[1]):
            if step < len(rows):
                carry += rows[step]
            packed[:, step] = low_bytes
            carry >>= self.width
        return [int.from_bytes(row, "little", signed=True) for row in packed.view(np.uint8)]


def _join(digits: Array, size: int) -> int:
    """The sum of signed digits that stand ``size`` bytes apart, least first, taken a byte plane at a time."""
    planes = (digits + 2**62).astype("<u8").view(np.uint8).reshape(-1, 8)
    spaced, total = np.zeros((len(digits), size), dtype=np.uint8), 0
    for low in range(0, 8, size):
        spaced[:] = 0
        spaced[:, : min(size, 8 - low)] = planes[:, low : low + size]
        total += int.from_bytes(spaced.tobytes(), "little") << 8 * low
    return total - (int.from_bytes(b"\1".ljust(size, b"\0") * len(digits), "little") << 62)


def _split(integers: Array, steps: int, width: int) -> Array:
    """Signed digits, greatest first."""
    if steps == 1:
        return np.array([list(map(int, integers))], dtype=np.int64)
    size = width // 8
    raw = b"".join(int(abs(x)).to_bytes(steps * size, "little") for x in integers)
    wide = np.zeros((len(integers), steps, 8), dtype=np.uint8)
    wide[:, :, :size] = np.frombuffer(raw, np.uint8).reshape(len(integers), steps, size)
    return (wide.view("<i8")[:, ::-1, 0] * np.where(integers < 0, -1, 1)[:, None]).T


def _integer_rows(matrix: Matrix) -> tuple[Array, Array]:
    """Each row's least common denominator, and the entries multiplied by it."""
    weights = matrix.weights.compact()
    if any(w.height_bits() > _COEFFICIENT_BITS for w in weights.table):
        raise UndecidedError("the coefficients do not fit machine integers")
    tops = weights.spread(np.array([int(w.p) for w in weights.table], dtype=np.int64))
    bottoms = weights.spread(np.array([int(w.q) for w in weights.table], dtype=np.int64))
    scales = reduce_rows(np.lcm, bottoms, matrix.starts, 1)
    factors, rest = np.divmod(scales[matrix.entry_rows], bottoms)
    if rest.any() or not ((scales > 0) & (scales < 2**_COEFFICIENT_BITS)).all():
        raise UndecidedError("the coefficients do not fit machine integers")
    return scales, tops * factors

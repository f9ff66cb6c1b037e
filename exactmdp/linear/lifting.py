"""Exact rational solutions from one floating-point factorisation (numeric-symbolic lifting; Wan, 2006).

Each step solves in floats for the next binary digits and keeps the residual exact in machine integers. The
digits then give away the common denominator. Nothing is trusted until A x = b holds in exact integers.
"""

import itertools
import math
from collections.abc import Iterator

import numpy as np
from flint import fmpz
from scipy import sparse

from exactmdp.algebra.arrays import Array, Coded, objects, reduce_rows
from exactmdp.algebra.fields import RATIONALS, over_one_denominator
from exactmdp.algebra.matrix import Matrix, csr
from exactmdp.budget import spend
from exactmdp.errors import UndecidedError
from exactmdp.linear.floating import Factored
from exactmdp.linear.products import add_product
from exactmdp.linear.reconstruction import denominator_of
from exactmdp.linear.vectors import CommonDenominator

_COEFFICIENT_BITS = 48
_SPARE_BITS = 64  # asked for beyond twice the denominator's, to tell a true fraction from a coincidence
_GUARD_BITS = 100
_NOISE_BITS = 8
_LONG = 20_000  # bits; on a shorter run, a late look costs more than it is likely to save


class Lifter:
    """Solves x = b + Ax for any rational b. Raises ``UndecidedError`` where floats or machine integers fall short."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix
        self.scales, self.integers = _integer_rows(matrix)
        system = csr(self.integers, matrix.columns, matrix.starts, matrix.width) - sparse.diags_array(
            self.scales, dtype=np.int64
        )
        self.negated = csr(system.data.view(np.uint64), system.indices, system.indptr, matrix.width)  # may wrap round
        self.factored = Factored(matrix.floats)
        self.width = self._digit_width()
        labels = matrix.components[1]
        self.core = labels == np.argmax(np.bincount(labels))  # the largest component
        self.most_bits = float(np.log2(self.scales).sum())  # no determinant is larger, as I - A is an M-matrix
        self.known = fmpz(1)  # the last solution's denominator, which the next one is likely to share

    def _digit_width(self) -> int:
        """How many bits a step gains, in whole bytes, measured on a system whose solution is known."""
        known = np.arange(1, self.matrix.height + 1) ** 2 * 7919 % 12289 - 4096
        right = -(self.negated @ known.view(np.uint64)).view(np.int64)
        error = np.abs(self.factored.solve(right / self.scales) - known).max() / 2**13
        if not error < 2.0**-11:
            raise UndecidedError("the equations are too ill-conditioned to lift")
        return min(40, int(-math.log2(max(error, 2.0**-60)) - 2) // 8 * 8)

    def solve(self, b: Coded) -> CommonDenominator:
        b = b.compact()
        numerators, common = over_one_denominator(b.table)
        right = b.spread(numerators) * self.scales.astype(object)
        while True:
            try:
                with np.errstate(invalid="ignore"):  # a digit that overflows fails the exact check
                    numerators, denominator = self._lift(right)
            except OverflowError:
                self.width -= 8
                if not self.width:
                    raise UndecidedError("lifting does not converge") from None
            else:
                self.known = denominator
                return CommonDenominator(RATIONALS, numerators, denominator * common, self.core)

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
        early = [likely / 4**k for k in range(12, 0, -1) if likely / 4**k > 100 and (k > 1 or likely > _LONG)]
        early = early if self.known == 1 else [self.known.bit_length() * 17 / 16 + _GUARD_BITS - _SPARE_BITS]
        return [bits + _SPARE_BITS for bits in (*early, likely, 2 * self.most_bits + 4 * _SPARE_BITS)]

    def _recover(self, digits: _Digits, right: Array) -> tuple[Array, fmpz] | None:
        """One state of the largest component gives nearly all of the denominator; the others add small factors."""
        state, denominator, precision = int(np.argmax(self.core)), self.known, digits.fraction_steps * self.width
        for attempt in itertools.count():
            factor = _missing_factor(fmpz(digits.integer(state)), denominator, precision)
            if factor is None or (factor == 1 and attempt):
                break
            denominator *= factor
            steps = min((denominator.bit_length() * 17 // 16 + _GUARD_BITS) // self.width + 1, digits.fraction_steps)
            guard = steps * self.width - denominator.bit_length()
            scaled = [fmpz(x) * denominator >> denominator.bit_length() for x in digits.integers(steps)]
            extra, state = _common_factor(scaled, guard)
            if state < 0:
                half = fmpz(1) << (guard - 1)
                numerators = objects(((x if extra == 1 else x * extra) + half) >> guard for x in scaled)
                denominator *= extra
                return (numerators, denominator) if self._solves(numerators, right * denominator) else None
        return None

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


def _missing_factor(approximation: fmpz, denominator: fmpz, precision: int) -> int | None:
    noise = denominator.bit_length() - 1
    return denominator_of(int(approximation * denominator >> noise), precision - noise)


def _common_factor(scaled: list[fmpz], guard: int) -> tuple[fmpz, int]:
    """What makes whole numbers of these, which have ``guard`` fraction bits; and the first that needs more, or -1."""
    extra, mask = fmpz(1), (fmpz(1) << guard) - 1
    for state, value in enumerate(scaled):
        fraction = value & mask
        if ((fraction * extra + (extra << _NOISE_BITS)) & mask).bit_length() > extra.bit_length() + _NOISE_BITS + 1:
            factor = _missing_factor(fraction, extra, guard)
            if factor is None:
                return extra, state
            extra *= factor
    return extra, -1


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
        solve, matrix, scales = lifter.factored.solve, lifter.negated, lifter.scales
        magnify, unsigned = 2.0**width / scales, residual.view(np.uint64)
        for step in range(len(self.rows), self.whole_steps + fraction_steps):
            if step % 16 == 0:
                spend(16 * (5000 + 30 * len(matrix.data)), 16 * width * len(residual) / 2)
            estimate = residual * magnify
            residual <<= width  # this and the product below may wrap round; their small difference is still exact
            if step < self.whole_steps:
                estimate += self.pending[step] / scales
                residual += self.pending[step]
            solution = solve(estimate)
            if (step <= self.whole_steps or step % 16 == 0) and not np.abs(solution).max() < 2.0**60:
                raise OverflowError
            digit = np.rint(solution, out=solution).astype(np.int64)
            add_product(matrix, digit.view(np.uint64), unsigned)
            self.rows.append(digit)

    def integer(self, state: int) -> int:
        """One state's value times 2 ** (width * fraction_steps), joined in pairs to keep the work near linear."""
        parts, width = [row.item(state) for row in reversed(self.rows)], self.width
        while len(parts) > 1:
            parts = [low + (high << width) for low, high in itertools.zip_longest(parts[::2], parts[1::2], fillvalue=0)]
            width *= 2
        return parts[0]

    def integers(self, fraction_steps: int) -> Iterator[int]:
        """Every state's value times 2 ** (width * fraction_steps)."""
        rows, size, count = self.rows[: self.whole_steps + fraction_steps][::-1], self.width // 8, len(self.residual)
        length = (len(rows) + 8 // size + 1) * size
        packed, carry = np.empty((count, length + 8), dtype=np.uint8), np.zeros(count, dtype=np.int64)
        # Each digit is written as eight bytes, and the next one overwrites those above its width.
        slots = np.ndarray((length // size, count), "<i8", packed, strides=(size, length + 8))
        for step, slot in enumerate(slots):
            if step < len(rows):
                carry += rows[step]
            slot[:] = carry
            carry >>= self.width
        return (int.from_bytes(row.tobytes(), "little", signed=True) for row in packed[:, :length])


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

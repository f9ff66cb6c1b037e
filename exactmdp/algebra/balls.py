"""Vectors of floats that each carry a true bound on their error."""

from typing import Any

import numpy as np

from exactmdp.algebra.arrays import Array

ROUNDOFF = 2.0**-53
UNDERFLOW = 1e-290  # covers every error below the range of floats, and stays clear of slow denormals
_WIDER = 1 + 8 * ROUNDOFF  # covers the rounding of the radius itself


class Balls:
    """The intervals ``mid ± radius``. Indexing and arithmetic follow NumPy, and never lose the true value."""

    __array_ufunc__ = None  # makes ``array + balls`` defer to this class

    def __init__(self, mid: Any, radius: Any = None) -> None:
        self.mid: Array = np.asarray(mid, dtype=float)
        self.radius: Array = np.zeros(self.mid.shape) if radius is None else np.asarray(radius)

    @staticmethod
    def rounded(mid: Array, radius: Any = 0.0) -> Balls:
        """Balls around results that were rounded once, on top of an error of ``radius``."""
        return Balls(mid, (radius + ROUNDOFF * np.abs(mid)) * _WIDER + UNDERFLOW)

    def __len__(self) -> int:
        return len(self.mid)

    def __getitem__(self, positions: Any) -> Balls:
        return Balls(self.mid[positions], self.radius[positions])

    def __setitem__(self, positions: Any, other: Balls) -> None:
        self.mid[positions], self.radius[positions] = other.mid, other.radius

    def copy(self) -> Balls:
        return Balls(self.mid.copy(), self.radius.copy())

    @property
    def upper(self) -> Array:
        return np.nextafter(self.mid + self.radius, np.inf)

    @property
    def magnitude(self) -> Array:
        return (np.abs(self.mid) + self.radius) * _WIDER

    def __neg__(self) -> Balls:
        return Balls(-self.mid, self.radius)

    def __add__(self, other: Balls) -> Balls:
        return Balls.rounded(self.mid + other.mid, self.radius + other.radius)

    def __sub__(self, other: Balls) -> Balls:
        return Balls.rounded(self.mid - other.mid, self.radius + other.radius)

    def __mul__(self, other: Balls) -> Balls:
        return Balls.rounded(self.mid * other.mid, self.magnitude * other.radius + np.abs(other.mid) * self.radius)

    def __truediv__(self, other: Balls) -> Balls:
        least = np.maximum(np.abs(other.mid) - other.radius, 0)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            mid = self.mid / other.mid
            return Balls.rounded(mid, (self.radius + np.abs(mid) * other.radius) / least * _WIDER)

"""Convex polyhedra in exact integers, by the double description method (Motzkin et al., 1953; Fukuda and Prodon, 1996).

A point x is any positive multiple of (x, 1), and a direction is (x, 0). A *row* a stands for a . (x, 1) >= 0. The
polyhedron is then a cone, and is kept as the rays and lines that generate it, so it may be unbounded.
"""

import functools
import operator
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpz

from exactmdp.algebra.arrays import Array, Element, objects
from exactmdp.algebra.fields import over_one_denominator
from exactmdp.algebra.numbers import simplest_between
from exactmdp.algebra.ratio import SCALARS, Ratio, terms_of
from exactmdp.budget import spend

type Row = tuple[fmpz, ...]

_ROUNDING = 1e-13  # of a short sum of products of floats, relative to the sum of their sizes
_UNDERFLOW = 1e-280


def dot(a: Sequence[fmpz], b: Sequence[fmpz]) -> fmpz:
    return sum(map(operator.mul, a, b, strict=True))


def primitive(entries: Iterable[fmpz]) -> Row:
    row = tuple(entries)
    shared = functools.reduce(fmpz.gcd, row, fmpz(0))
    return row if shared <= 1 else tuple(x // shared for x in row)


def is_affine(element: Element) -> bool:
    """For an element of a field with several variables."""
    return isinstance(element, SCALARS) or (not isinstance(element, Ratio) and element.total_degree() <= 1)


def coefficients(element: Element, variables: int) -> list[Element]:
    """Of an affine function: one for each variable, and then the constant."""
    found = [0] * (variables + 1)
    for powers, coefficient in [((), element)] if isinstance(element, SCALARS) else terms_of(element):
        found[powers.index(1) if any(powers) else -1] = coefficient
    return found


def _as_floats(rows: Iterable[Sequence[fmpz]]) -> Array:
    """Each scaled so that its greatest entry is near 1."""
    integers = [list(map(int, row)) for row in rows]
    return np.array([[x / scale for x in row] for row in integers for scale in [max(map(abs, row)) or 1]])


class Ray(NamedTuple):
    """A vertex or a direction, with a bit for each row that is 0 on it."""

    vector: Row
    tight: int


class Polyhedron(NamedTuple):
    """It has an interior, unless it has no rays. ``rows`` holds those that cut something off, in turn."""

    rows: tuple[Row, ...]
    rays: tuple[Ray, ...]
    lines: tuple[Row, ...]

    @staticmethod
    def everywhere(variables: int) -> Polyhedron:
        *axes, origin = (tuple(fmpz(int(i == j)) for j in range(variables + 1)) for i in range(variables + 1))
        return Polyhedron((origin,), (Ray(origin, 0),), tuple(axes))

    def cut(self, row: Row) -> Polyhedron:
        bit = 1 << len(self.rows)

        def on_plane(above: Row, height: fmpz, other: Row, its_height: fmpz) -> Row:
            return primitive(height * y - its_height * x for x, y in zip(above, other, strict=True))

        if crossing := next((line for line in self.lines if dot(row, line)), None):
            up = crossing if dot(row, crossing) > 0 else tuple(-x for x in crossing)
            rays = [Ray(on_plane(up, dot(row, up), r, dot(row, r)), tight | bit) for r, tight in self.rays]
            lines = (on_plane(up, dot(row, up), line, dot(row, line)) for line in self.lines if line is not crossing)
            return Polyhedron((*self.rows, row), (*rays, Ray(up, bit - 1)), tuple(lines))
        heights = [(ray, dot(row, ray.vector)) for ray in self.rays]
        above, below = ([(ray, h) for ray, h in heights if h * side > 0] for side in (1, -1))
        if not below or not above:
            return Polyhedron(self.rows, (), ()) if below else self
        rays = [ray if h else Ray(ray.vector, ray.tight | bit) for ray, h in heights if h >= 0]
        least = len(row) - len(self.lines) - 2
        for one, height in above:
            spend()
            for other, depth in below:
                shared = one.tight & other.tight
                if shared.bit_count() >= least and sum(shared & ray.tight == shared for ray in self.rays) == 2:
                    rays.append(Ray(on_plane(one.vector, height, other.vector, depth), shared | bit))
        return Polyhedron((*self.rows, row), tuple(rays), self.lines)

    def cut_by_all(self, rows: Array) -> tuple[Polyhedron, Array]:
        """The intersection, and the numbers of the rows that may touch it. Floats rule out the rest, with a margin."""
        found, numbers, floats = self, np.arange(len(rows)), _as_floats(rows).reshape(rows.shape)
        is_tried = np.zeros(len(rows), dtype=bool)
        while found.rays and not is_tried[numbers].all():
            both_ways = [*found.lines, *(tuple(-x for x in line) for line in found.lines)]
            corners = _as_floats([*(ray.vector for ray in found.rays), *both_ways]).T
            sizes = np.abs(floats[numbers]) @ np.abs(corners)
            least = (floats[numbers] @ corners - _ROUNDING * sizes - _UNDERFLOW).min(axis=1)
            depths = (least / (sizes.max(axis=1) + _UNDERFLOW))[least <= 0]
            numbers, before = numbers[least <= 0], found
            for number in numbers[np.argsort(depths)].tolist():
                if found is before and not is_tried[number]:
                    found, is_tried[number] = found.cut(tuple(rows[number])), True
        return found, numbers

    def facets(self, start: int = 1) -> list[tuple[Row, Row]]:
        """Each row from ``start`` on that bounds it, with a point inside that face."""
        faces = [frozenset(k for k, ray in enumerate(self.rays) if ray.tight >> i & 1) for i in range(len(self.rows))]
        return [
            (primitive(row), _total(self.rays[k].vector for k in face))
            for row, face in zip(self.rows[start:], faces[start:], strict=True)
            if not any(face < other for other in faces)
        ]

    def inner_point(self) -> Row:
        return _total(ray.vector for ray in self.rays)

    def keeps(self, row: Row, strict: bool, left_out: Sequence[Row]) -> bool:
        """Whether the row holds throughout, apart from the faces on which a row that is ``left_out`` is 0."""
        if any(dot(row, line) for line in self.lines) or any(dot(row, ray.vector) < 0 for ray in self.rays):
            return False
        face = [ray.vector for ray in self.rays if strict and not dot(row, ray.vector)]
        return any(not any(dot(other, vector) for vector in face) for other in (self.rows[0], *left_out))


def short_point(inside: Row, rows: Sequence[Row]) -> tuple[fmpq, ...]:
    """A point with short coordinates at which the rows are positive, as they are ``inside``."""
    middle, reach = [fmpq(x, inside[-1]) for x in inside[:-1]], fmpq(1, 2)
    while True:
        point = tuple(simplest_between(x - reach, x + reach) for x in middle)
        if all(dot(row, (*point, 1)) > 0 for row in rows):
            return point
        reach *= min(reach, fmpq(1, 4))


def rows_of(elements: Iterable[Element], variables: int) -> Array:
    """Positive multiples of affine functions, as rows of integers."""
    rows = [over_one_denominator(objects(coefficients(element, variables)))[0] for element in elements]
    return np.array(rows, dtype=object).reshape(-1, variables + 1)


def _total(vectors: Iterable[Row]) -> Row:
    """Near the middle, since each is first scaled to about the same length."""
    lengths = [(vector, (vector[-1] or max(map(abs, vector))).bit_length()) for vector in vectors]
    most = max(length for _, length in lengths)
    return tuple(map(sum, zip(*([x << (most - length) for x in vector] for vector, length in lengths), strict=True)))

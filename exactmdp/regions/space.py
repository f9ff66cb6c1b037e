"""Several parameters: solve at a point that no known region holds, until z3 proves that there is none.

What is left to cover is kept as a list of open sets, each a conjunction, so that z3 only ever gets small questions.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property

import sympy
from flint import fmpq
from sympy.logic.boolalg import Boolean

from exactmdp.algebra.numbers import read_number, simplest_between
from exactmdp.algebra.orders import Fact, PointOrder
from exactmdp.algebra.smt import Inequality, Point, Prover, holds
from exactmdp.budget import spend
from exactmdp.errors import NoValueError, UndecidedError, option
from exactmdp.model.domain import conjunction
from exactmdp.regions.cells import Cell
from exactmdp.regions.inequalities import Simplifier, key, negation
from exactmdp.solvers.answer import Answer

type Piece = list[Inequality]


class InequalityCell(Cell):
    """An answer that holds on a union of pieces, each a conjunction of inequalities; nearly always there is one."""

    pieces: list[Piece]

    def __init__(self, simplifier: Simplifier, answer: Answer) -> None:
        super().__init__(answer, simplifier.model.domain)
        self.simplifier, self.model = simplifier, simplifier.model

    def _relations(self, *, may_divide: bool) -> list[Boolean]:
        pieces = [[self.simplifier.relation(i, may_divide=may_divide) for i in piece] for piece in self.pieces]
        return pieces[0] if len(pieces) == 1 else [sympy.Or(*(sympy.And(*piece) for piece in pieces))]

    def inequalities(self) -> list[Boolean]:
        return self._relations(may_divide=True)

    def condition(self) -> Boolean:
        return conjunction(*self._relations(may_divide=False), self.model.condition)

    def union(self, cells: Sequence[InequalityCell]) -> Boolean:
        return self.model.condition if self.model.is_continuous else super().union(cells)


def in_order_of_policies[C: Cell](cells: Sequence[C]) -> list[C]:
    return sorted(cells, key=lambda cell: [rule.choices.tolist() for rule in reversed(cell.answer.rules)])


class RecordedCell(InequalityCell):
    """Where the signs that an order gave out at one point stay the same."""

    def __init__(self, simplifier: Simplifier, answer: Answer, order: PointOrder) -> None:
        super().__init__(simplifier, answer)
        self.order = order
        self.inside: Point | None = None

    @cached_property
    def pieces(self) -> list[Piece]:  # type: ignore[override]
        facts = self.model.graph_facts(self.answer) + self.order.facts
        return [self.simplifier.without_implied(self.simplifier.from_facts(facts, self.order))]

    def sample(self) -> dict[str, fmpq]:
        field = self.model.field
        if self.inside is not None:
            return {g.name: x for g, x in zip(field.generators, self.inside, strict=True)}
        needed = [Fact(f, 1, True) for f, _ in self.simplifier.domain] + self.order.facts
        needed += [Fact(d, self.order.sign(d), True) for d in self.model.divisors]
        for point in self._nearby():
            order = PointOrder(field, point)
            if all(order.sign(fact.element) * order.sign(fact.over) == fact.sign for fact in needed):
                return point
        raise UndecidedError("no rational point was found inside the region; use the point given to at=")

    def _nearby(self) -> Iterator[dict[str, fmpq]]:
        """Rational points that close in on the point solved at, from the side on which it was solved."""
        order = self.order
        assert order.direction is not None
        for digits in (0, 1, 2, 3, 4, 6, 8, 16, 32, 64, 256):
            step = fmpq(digits > 0, 10**digits)
            if order.stepped_aside and len(order.point) > 1:
                point = {g.name: path(step) for g, path in zip(order.field.generators, order.path(), strict=True)}
            else:
                near = {
                    name: read_number(x if x.is_Rational else x.evalf(digits + 20)) for name, x in order.point.items()
                }
                point = {name: x + order.direction[name] * step for name, x in near.items()}
            yield {name: simplest_between(x - step / 20, x + step / 20) for name, x in point.items()}
            yield point


def _outside(piece: Piece, known: Sequence[Inequality] = ()) -> Iterator[Piece]:
    """The piece's complement, as conjunctions that do not overlap. What is ``known`` needs no branch."""
    names = {key(inequality) for inequality in known}
    needed = [inequality for inequality in piece if key(inequality) not in names]
    for i, inequality in enumerate(needed):
        yield [*needed[:i], negation(inequality)]


def _opened(piece: Sequence[Inequality]) -> Piece:
    return [(polynomial, True) for polynomial, _ in piece]


class Cover:
    """Cells that cover the domain and overlap only on their borders."""

    def __init__(self, simplifier: Simplifier) -> None:
        self.simplifier, self.model = simplifier, simplifier.model
        self.prover = simplifier.prover = Prover(len(self.model.field.generators))
        self.cells: list[RecordedCell] = []

    def _cell_at(self, point: Point) -> RecordedCell:
        for cell in self.cells:
            if holds(_opened(cell.pieces[0]), point):
                return cell
        field = self.model.field
        named = {g.name: sympy.Rational(int(x.p), int(x.q)) for g, x in zip(field.generators, point, strict=True)}
        order = PointOrder(field, named, dict.fromkeys(named, fmpq(1)))
        try:
            cell = RecordedCell(self.simplifier, self.model.to_keep(self.model.solve(order)), order)
        except NoValueError as error:
            where = ", ".join(f"{name} = {value}" for name, value in named.items())
            raise NoValueError(f"near {where}, {error}; or leave that range out with {option('assume')}") from None
        for known in self.cells if order.stepped_aside else ():
            if list(map(key, known.pieces[0])) == list(map(key, cell.pieces[0])):
                return known
        self.cells.append(cell)
        return cell

    def search(self) -> Iterator[RecordedCell]:
        divisors = [(d * d, True) for d in self.model.divisors]
        pending, known = [divisors], _opened(self.simplifier.domain)
        while pending:
            spend()
            piece = pending.pop()
            point = self.simplifier.point([f for f, _ in piece])
            if point is None:
                continue
            count, cell = len(self.cells), self._cell_at(point)
            yield from self.cells[count:]
            pending += [piece + _opened(rest) for rest in _outside(_opened(cell.pieces[0]), known + piece)]

    def finished(self) -> list[RecordedCell]:
        return in_order_of_policies(self.cells if self.model.is_continuous else self._merged())

    def _merged(self) -> list[RecordedCell]:
        """At discount 1, signs that do not matter to the answer can cut a region up. This joins the parts again."""
        found: list[RecordedCell] = []
        for cell in self.cells:
            alike = [other for other in found if self.model.may_overlap(other.answer, cell.answer)]
            same = [other for other in alike if self._shares_policy(other.answer, cell.answer)]
            for other in alike:
                if other not in same[:1]:
                    self._subtract(cell, other)
            if same:
                same[0].pieces = same[0].pieces + cell.pieces
            elif cell.pieces:
                found.append(cell)
        for cell in found:
            if len(cell.pieces) > 1:
                cell.pieces = self._as_one(cell.pieces)
        return found

    def _shares_policy(self, one: Answer, other: Answer) -> bool:
        model = self.model
        return model.same_values(one, other) and (not model.rests_on_signs(one) or model.same_policy(one, other))

    def _subtract(self, cell: RecordedCell, other: RecordedCell) -> None:
        """Two policies may both be optimal on an open set. The first keeps it."""
        for cut in other.pieces:
            kept = []
            for piece in cell.pieces:
                for rest in _outside(cut, piece):
                    inside = self.simplifier.point([f for f, _ in (*piece, *rest)])
                    if inside is not None:
                        kept.append(self.simplifier.without_implied(piece + rest))
                        cell.inside = inside
            cell.pieces = kept

    def _as_one(self, pieces: list[Piece]) -> list[Piece]:
        """One conjunction for the union, if the inequalities that all the pieces meet describe it exactly."""
        candidates = {key(inequality): inequality for piece in pieces for inequality in piece}.values()
        hull = [c for c in candidates if all(self.simplifier.implies(piece, c) for piece in pieces)]
        gaps = [self.simplifier.domain + hull]
        for piece in pieces:
            gaps = [
                gap + rest for gap in gaps for rest in _outside(piece, gap) if not self.prover.impossible(gap + rest)
            ]
            if len(gaps) > 8 * len(pieces):
                break
        return pieces if gaps else [self.simplifier.without_implied(hull)]

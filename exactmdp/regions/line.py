"""One parameter, by parametric policy iteration (Smallwood, 1966; Hordijk, Dekker and Kallenberg, 1985).

Solve just right of the current point, comparing rational functions by their sign there. That answer holds up to the
first root of anything whose sign it rests on. Go on from that root.
"""

import contextlib
import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import sympy
from flint import fmpq, fmpz_poly
from sympy.logic.boolalg import Boolean

from exactmdp.algebra.arrays import objects
from exactmdp.algebra.fields import Functions
from exactmdp.algebra.numbers import simplest_between
from exactmdp.algebra.orders import Fact, LineOrder, in_one_variable
from exactmdp.algebra.ratio import Ratio, parts
from exactmdp.algebra.roots import Algebraic, real_roots, root_bound, roots_between, sign_changes, squarefree_part
from exactmdp.display.decimals import short_text
from exactmdp.errors import NoValueError, UndecidedError, option
from exactmdp.regions.cells import Cell, Parametric
from exactmdp.regions.crossings import next_root
from exactmdp.solvers.answer import Answer

_IN_ORDER = functools.cmp_to_key(Algebraic.compare)


@dataclass
class OpenInterval:
    """An open interval on which one run of the solver holds. At a root of ``jumps`` the answer may jump."""

    low: Algebraic | None
    high: Algebraic | None
    jumps: list[fmpz_poly]


type Interval = tuple[Algebraic | None, bool, Algebraic | None, bool]  # each end, and whether it belongs


class IntervalCell(Cell):
    """Open intervals with one answer."""

    def __init__(self, model: Parametric, answer: Answer, piece: OpenInterval) -> None:
        super().__init__(answer, model.domain)
        self.model, self.pieces = model, [piece]
        [self.symbol] = model.domain.parameters.values()

    def _includes(self, point: Algebraic | None, piece: OpenInterval) -> bool:
        model = self.model
        if point is None or any(point.sign_of(in_one_variable(model.field, d)) == 0 for d in model.divisors):
            return False
        if any(
            point.sign_of(in_one_variable(model.field, f)) < strict
            for f, strict in model.domain.inequalities(model.field)
        ):
            return False
        if all(point.sign_of(f) for f in piece.jumps):
            return True
        with contextlib.suppress(UndecidedError):  # among irrational constants; .at still answers for the point
            return model.holds_at(self.answer, {self.symbol.name: point.expression()})
        return False

    @functools.cached_property
    def intervals(self) -> list[Interval]:
        return _joined((s.low, self._includes(s.low, s), s.high, self._includes(s.high, s)) for s in self.pieces)

    def _relations(self, interval: Interval) -> list[Boolean]:
        low, has_low, high, has_high = interval
        ends = ((low, ">=" if has_low else ">"), (high, "<=" if has_high else "<"))
        return [sympy.Rel(self.symbol, end.expression(), operator, evaluate=False) for end, operator in ends if end]

    def _condition_of(self, intervals: Sequence[Interval]) -> Boolean:
        return sympy.Or(*(sympy.And(*self._relations(interval)) for interval in intervals))

    def condition(self) -> Boolean:
        return self._condition_of(self.intervals)

    def inequalities(self) -> list[Boolean]:
        known = sympy.And.make_args(self.model.domain.condition)
        relations = self._relations(self.intervals[0]) if len(self.intervals) == 1 else [self.condition()]
        return [relation for relation in relations if relation not in known]

    def description(self) -> Boolean:
        return self.condition()

    def union(self, cells: Sequence[IntervalCell]) -> Boolean:
        return self._condition_of(_joined(interval for cell in cells for interval in cell.intervals))

    def ends(self) -> list[sympy.Expr]:
        limits = [end for interval in _domain_intervals(self.model) for end in interval if end]
        ends = (self.pieces[0].low, self.pieces[-1].high)
        return [end.expression() for end in ends if end and all(map(end.compare, limits))]

    def last_end(self) -> sympy.Expr:
        assert self.pieces[-1].high is not None
        return self.pieces[-1].high.expression()

    def sample(self) -> dict[str, fmpq]:
        low, high = self.pieces[0].low, self.pieces[0].high
        if low is None or high is None:
            return {self.symbol.name: fmpq(low.high.floor() + 1 if low else high.low.ceil() - 1 if high else 0)}
        while low.high >= high.low:
            low.refine()
            high.refine()
        margin = (high.low - low.high) / 4
        return {self.symbol.name: simplest_between(low.high + margin, high.low - margin)}

    def allowed_sample(self) -> dict[str, fmpq] | None:
        [middle] = self.sample().values()
        ends = [end.floor() for low, _, high, _ in self.intervals for end in (low, high) if end]
        # An allowed integer is within a few of an end, and a value that is not 0 just beside the middle.
        candidates = [middle, *(fmpq(end + step) for end in ends or [0] for step in range(-3, 5))]
        candidates += [middle + fmpq(1, 4**k) for k in range(1, 200)]
        allowed = [x for x in candidates if self.model.domain.admits({self.symbol.name: x})]
        for closed in (False, True):
            for x in allowed:
                if any(_holds(interval, x, closed) for interval in self.intervals):
                    return {self.symbol.name: x}
        return None


def _holds(interval: Interval, x: fmpq, closed: bool) -> bool:
    low, has_low, high, has_high = interval
    point = Algebraic.rational(x)
    above, below = 1 if low is None else point.compare(low), 1 if high is None else high.compare(point)
    return above > -(closed and has_low) and below > -(closed and has_high)


def _joined(intervals: Iterable[Interval]) -> list[Interval]:
    found: list[Interval] = []
    for low, has_low, high, has_high in intervals:
        if found and found[-1][2] is low and (found[-1][3] or has_low):
            found[-1] = (*found[-1][:2], high, has_high)
        else:
            found.append((low, has_low, high, has_high))
    return found


def _describe(name: str, interval: Interval) -> str:
    """Such as ``0 <= gamma <= 5/9``; an end that is long in exact form is given as a decimal, marked as near."""

    def show(end: Algebraic) -> str:
        return short_text(end.expression(), 24, 10)

    low, has_low, high, has_high = interval
    if high is None:
        return f"any {name}" if low is None else f"{name} >{'=' * has_low} {show(low)}"
    return ("" if low is None else f"{show(low)} <{'=' * has_low} ") + f"{name} <{'=' * has_high} {show(high)}"


def _domain_intervals(model: Parametric) -> Iterator[tuple[Algebraic | None, Algebraic | None]]:
    """The open intervals on which every constraint holds strictly, and nothing divides by zero."""
    constraints = [f for f, _ in model.domain.inequalities(model.field) if f]
    polynomials = (in_one_variable(model.field, f) for f in (*constraints, *model.divisors))
    factors = {str(g): g for f in polynomials for g, _ in f.factor()[1]}
    cuts = sorted((root.minimal() for g in factors.values() for root in real_roots(g)), key=_IN_ORDER)
    for low, high in itertools.pairwise([None, *cuts, None]):
        if all(LineOrder(model.field, low).sign(f) > 0 for f in constraints):
            yield low, high


def _reach(order: LineOrder, end: Algebraic | None) -> Algebraic | None:
    """How far the signs that the order has given out hold."""
    if order.field.has_atoms:
        return _reach_by_isolation(order, end)
    signed, sides = [], {}
    for element, sign, _, over in order.facts:
        if id(over) not in sides:
            sides[id(over)] = order.sign(over)
        if isinstance(element, Ratio):
            signed.append((element.numerator.numer(), sign * sides[id(over)] * order.sign(element.denominator)))
        else:
            signed.append((element.numer(), sign * sides[id(over)]))
    if order.side > 0:
        return next_root(signed, order.point, end)
    assert order.point is not None
    mirrored = end and -end
    found = next_root([(f(fmpz_poly([0, -1])), sign) for f, sign in signed], -order.point, mirrored)
    return end if found is None or found is mirrored else -found


def _reach_by_isolation(order: LineOrder, end: Algebraic | None) -> Algebraic | None:
    """The same among irrational constants, where there are no short cuts in floats."""
    start, side, best = order.point, order.side, end
    for curve in {str(f): f for f in _numerators(order.field, order.facts)}.values():
        if curve.degree() < 1:
            continue
        ends = (start, best)[::side]
        low, high = (
            (-root_bound(curve) if ends[0] is None else ends[0].low),
            root_bound(curve) if ends[1] is None else ends[1].high,
        )
        if low < high and sign_changes(curve, low, high):
            for root in roots_between(squarefree_part(curve), low, high):
                if (start is None or root.compare(start) == side) and (best is None or best.compare(root) == side):
                    best = root
    return best if best is None or best is end else best.minimal()


def _numerators(field: Functions, facts: Iterable[Fact]) -> list[fmpz_poly]:
    return [in_one_variable(field, parts(fact.element)[0]) for fact in facts]


def _jumps(model: Parametric, facts: Sequence[Fact]) -> list[fmpz_poly]:
    return _numerators(model.field, (fact for fact in facts if fact.strict))


def _attains(model: Parametric, answer: Answer, piece: OpenInterval) -> bool:
    """Whether the answer's policy keeps its values throughout another piece."""
    order = LineOrder(model.field, piece.low)
    if not model.attains(answer, order) or _reach(order, piece.high) is not piece.high:
        return False
    piece.jumps += _jumps(model, order.facts)
    return True


def _extends(cell: IntervalCell, answer: Answer, piece: OpenInterval, side: int = 1, *, may_swap: bool = True) -> bool:
    """Add the piece to the cell, if one policy and one set of formulas serve both."""
    model = cell.model
    if not model.same_values(cell.answer, answer):
        return False
    if model.rests_on_signs(answer) and not _attains(model, cell.answer, piece):
        if not may_swap or not all(_attains(model, answer, earlier) for earlier in cell.pieces):
            return False
        cell.answer = answer
    cell.pieces.insert(len(cell.pieces) if side > 0 else 0, piece)
    return True


def _solve_beside(
    model: Parametric, point: Algebraic | None, end: Algebraic | None, side: int
) -> tuple[Answer, OpenInterval]:
    """The answer just beside a point, and how far toward ``end`` it holds."""
    order = LineOrder(model.field, point, side)
    try:
        answer = model.solve(order, is_near=True)
    except NoValueError as error:
        low, high = (point, _reach(order, end))[::side]
        where = _describe(next(iter(model.domain.parameters)), (low, False, high, False))
        raise NoValueError(f"for {where}, {error}; or leave that range out with {option('assume')}") from None
    low, high = (point, _reach(order, end))[::side]
    return model.to_keep(answer), OpenInterval(low, high, _jumps(model, model.graph_facts(answer) + order.facts))


def interval_around(model: Parametric, answer: Answer, facts: Sequence[Fact], inside: fmpq) -> IntervalCell:
    """The interval round a point on which the answer holds, given the facts that it rests on there."""
    here = Algebraic.rational(inside)
    limits = next(i for i in _domain_intervals(model) if _holds((i[0], False, i[1], False), inside, False))
    facts, ends = model.graph_facts(answer) + list(facts), []
    # An advantage that only touches zero ends nothing.
    tops = {str(top := parts(fact.element)[0]) + str(fact.strict): (top, fact.strict) for fact in facts}.values()
    factors = objects(f for top, strict in tops for f, k in top.factor_squarefree()[1] if strict or k % 2)
    for side, limit in zip((-1, 1), limits, strict=True):
        order = LineOrder(model.field, here, side)
        order.signs(factors)
        ends.append(_reach(order, limit))
    cell = IntervalCell(model, answer, OpenInterval(ends[0], ends[1], _jumps(model, facts)))
    for side, end, limit in zip((-1, 1), ends, limits, strict=True):
        point = end
        while point is not limit and not model.is_continuous:  # a sign may change and the formulas stay
            try:
                beyond, piece = _solve_beside(model, point, limit, side)
            except NoValueError:
                break
            if not _extends(cell, beyond, piece, side, may_swap=False):
                break
            point = piece.high if side > 0 else piece.low
    return cell


def walk(model: Parametric) -> Iterator[IntervalCell]:
    """The cells in increasing order. The last one given may still grow."""
    cell = None
    for start, end in _domain_intervals(model):
        point = start
        while True:
            answer, piece = _solve_beside(model, point, end, 1)
            if cell is None or not _extends(cell, answer, piece):
                yield (cell := IntervalCell(model, answer, piece))
            if piece.high is end:
                break
            point = piece.high

"""Whether two formulas agree on a parameter domain: a proof, or a point where they do not."""

import functools
import itertools
import random
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import sympy
from sympy.logic.boolalg import Boolean

from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.fields import field_of
from exactmdp.algebra.grammar import Number
from exactmdp.algebra.numbers import read_number, substitute
from exactmdp.checking.claims import is_infinite, sign
from exactmdp.display import printing
from exactmdp.errors import ExactMDPError, UndecidedError, fixing
from exactmdp.model.domain import Constraint, Domain, nonzero_divisors, read_assumptions

type Point = dict[str, sympy.Expr]

_TRIED_POINTS = 12
_BY_CASES = (sympy.Piecewise, sympy.Max, sympy.Min, sympy.Abs)
_GAP = sympy.Dummy()  # stands for nan, which Max and relations refuse


class ClaimCell(NamedTuple):
    """The part of a domain where ``condition`` holds, with a point of it if one is known."""

    domain: Domain
    condition: Boolean
    inequalities: Sequence[Boolean] = ()  # enough to mark out its inside
    sample: Mapping[str, sympy.Expr] | None = None


class Difference(NamedTuple):
    point: Point
    claimed: sympy.Expr  # nan where the claim has no value
    true: sympy.Expr


def cases(value: sympy.Expr) -> Iterator[tuple[sympy.Expr, list[Boolean]]]:
    """Plain formulas, each with the conditions under which it is the value; nan where no condition holds."""
    if not value.has(*_BY_CASES):
        yield sympy.nan if value.has(_GAP) else value, []
        return
    part = next(node for node in sympy.postorder_traversal(value) if isinstance(node, _BY_CASES))
    if isinstance(part, sympy.Piecewise):
        pairs = part.args if part.args[-1].cond is sympy.true else (*part.args, (_GAP, sympy.true))
        branches = [(x, [when, *(sympy.Not(c) for _, c in pairs[:i])]) for i, (x, when) in enumerate(pairs)]
    else:
        options = (part.args[0], -part.args[0]) if isinstance(part, sympy.Abs) else part.args
        wins = sympy.Le if isinstance(part, sympy.Min) else sympy.Ge
        branches = [(x, [wins(x, other, evaluate=False) for other in options if other is not x]) for x in options]
    for branch, conditions in branches:
        for formula, inner in cases(value.xreplace({part: branch})):
            yield formula, [*(c for c in conditions if not c.has(_GAP)), *inner]


def difference(claimed: sympy.Expr, true: sympy.Expr, cell: ClaimCell, *, borders: bool = False) -> Difference | None:
    """None only with a proof that the two agree inside the cell, and with ``borders`` on every border too.

    Borders always count for an integer symbol, as they may hold all of its values.
    """
    if claimed == true:
        return None
    discrete = any(symbol.is_integer for symbol in cell.domain.parameters.values())
    pairs = [
        (left, right, [*here, *there])
        for (left, here), (right, there) in itertools.product(cases(claimed), cases(true))
        if not identical(left, right)
    ]
    for left, right, conditions in pairs:
        for part in _parts(cell.domain, [*cell.inequalities, *conditions], closed=False):
            if found := _first_difference(left, right, itertools.islice(_points(part, cell), _TRIED_POINTS)):
                return found
            if not discrete and not _agree_within(left, right, part):
                raise _undecided(left, right)
    for left, right, conditions in pairs if borders or discrete else ():
        for part in _parts(cell.domain, [cell.condition, *conditions], closed=True):
            if found := _first_difference(left, right, _border_points(left, right, part)):
                return found
    return None


def _first_difference(left: sympy.Expr, right: sympy.Expr, points: Iterable[Point]) -> Difference | None:
    for point in points:
        found = Difference(point, _at(left, point), _at(right, point))
        if (found.true is not sympy.nan or right is sympy.nan) and not identical(found.claimed, found.true):
            return found
    return None


def _undecided(left: sympy.Expr, right: sympy.Expr) -> UndecidedError:
    return UndecidedError(
        f"{printing.brief(left)} and {printing.brief(right)} agree at every point that was tried, but "
        f"could not be proved equal; simplify the claim, or fix the parameters with {fixing()}"
    )


def identical(left: sympy.Expr, right: sympy.Expr) -> bool:
    """Whether two plain formulas are equal whatever their symbols are."""
    if left == right or is_infinite(left) or is_infinite(right):
        return bool(left == right)
    if left.is_number and right.is_number:
        return sign(left - right) == 0
    field = field_of([left, right])
    return field.is_zero(field.element(left) - field.element(right))


def _parts(domain: Domain, conditions: list[Boolean], *, closed: bool) -> Iterator[Domain]:
    """Conjunctions of inequalities that together make up where the conditions hold; unless ``closed``, its inside."""
    if not conditions:
        yield domain
        return
    first, rest = conditions[0], conditions[1:]
    if isinstance(first, sympy.Rel):
        first = _decided(first, closed)
    elif not isinstance(first, (sympy.And, sympy.Or)):
        first = sympy.to_nnf(first, simplify=False)
    if first is sympy.true:
        yield from _parts(domain, rest, closed=closed)
    elif isinstance(first, sympy.And):
        yield from _parts(domain, [*first.args, *rest], closed=closed)
    elif isinstance(first, sympy.Or):
        for option in first.args:
            yield from _parts(domain, [option, *rest], closed=closed)
    elif first is not sympy.false and (narrower := _narrowed(domain, first, closed)) is not None:
        yield from _parts(narrower, rest, closed=closed)


@functools.lru_cache(maxsize=4096)  # every state's claim meets the same conditions
def _narrowed(domain: Domain, relation: sympy.Rel, closed: bool) -> Domain | None:
    """Where the relation holds, strictly unless ``closed``; None if that is provably nowhere."""
    sides = [sympy.Rel(*relation.args, op, evaluate=False) for op in ("<=", ">=")]
    read = read_assumptions(sides if isinstance(relation, sympy.Eq) else [relation])
    constraints = [Constraint(substitute(c.value, domain.parameters), c.strict or not closed) for c in read]
    if set(constraints) <= set(domain.constraints):
        return domain
    narrower = domain.narrowed(constraints)
    return None if narrower.is_empty() else narrower


@functools.lru_cache(maxsize=4096)
def _decided(relation: sympy.Rel, closed: bool) -> Boolean:
    """True or false if the relation is so everywhere, or unless ``closed`` almost everywhere."""
    gap = sympy.S.Zero if identical(relation.lhs, relation.rhs) else relation.lhs - relation.rhs
    if not gap.free_symbols or gap.is_infinite:
        return relation.func(gap if gap.is_infinite or is_infinite(gap) else sign(gap), 0)
    if closed and isinstance(relation, sympy.Ne):
        return sympy.Gt(gap**2, 0, evaluate=False)
    return sympy.S(isinstance(relation, sympy.Ne)) if not closed and relation.rel_op in ("==", "!=") else relation


def _points(domain: Domain, cell: ClaimCell) -> Iterator[Point]:
    """Allowed points inside, the simplest first. A thin domain has few trial points, so one is also perturbed."""
    if cell.sample and cell.sample.keys() == domain.parameters.keys() and _holds(domain, dict(cell.sample)):
        centre = dict(cell.sample)
    elif domain.inner_point is not None:
        centre = _in_sympy(domain.inner_point)
    else:
        return
    rng = random.Random(0)
    perturbed = (
        {name: value + sympy.Rational(rng.randint(-99, 99), 10**digits) for name, value in centre.items()}
        for digits in range(2, 60)
    )
    divisors = [relation.lhs - relation.rhs for relation in cell.condition.atoms(sympy.Ne)]
    for point in itertools.chain([centre], map(_in_sympy, domain.trial_points(_TRIED_POINTS // 2)), perturbed):
        if _holds(domain, point) and all(_at(divisor, point) != 0 for divisor in divisors):
            yield point


def _border_points(left: sympy.Expr, right: sympy.Expr, domain: Domain) -> Iterator[Point]:
    """Allowed points, among which is one where the formulas differ if there is any on the domain's border."""
    if (ends := _ends(domain)) is not None:
        yield from (point for point in ends if _holds(domain, point))
        return
    if _agree_within(left, right, domain) and not nonzero_divisors([left]):
        return
    if (anywhere := domain.allowed_point()) is None:
        return
    yield _in_sympy(anywhere)
    for gap in () if is_infinite(left) or is_infinite(right) else (left - right, right - left):
        if (point := domain.narrowed([Constraint(read_number(gap), True)]).allowed_point()) is not None:
            yield _in_sympy(point)


def _ends(domain: Domain) -> list[Point] | None:
    """With one real parameter, the roots of the constraints that are not strict, if they can be found exactly."""
    [(name, symbol), *others] = domain.parameters.items()
    if others or symbol.is_integer:
        return None
    roots = []
    for value in (to_sympy(c.value) for c in domain.constraints if not c.strict):
        polynomial = value.as_numer_denom()[0].as_poly(symbol)
        if polynomial is not None and polynomial.degree() == 1:
            slope, constant = polynomial.all_coeffs()
            roots.append(-constant / slope)
        elif polynomial is not None and polynomial.domain in (sympy.ZZ, sympy.QQ):
            roots += polynomial.real_roots()
        else:
            return None
    return [{name: root} for root in dict.fromkeys(roots)]


def _in_sympy(point: Mapping[str, Number]) -> Point:
    return {name: to_sympy(value) for name, value in point.items()}


def _holds(domain: Domain, point: Point) -> bool:
    values = ((_at(to_sympy(constraint.value), point), constraint.strict) for constraint in domain.constraints)
    return domain.admits(point) and all(value is not sympy.nan and sign(value) >= strict for value, strict in values)


def _at(formula: sympy.Expr, point: Point) -> sympy.Expr:
    if is_infinite(formula):
        return formula
    try:
        return to_sympy(substitute(formula, point))
    except ExactMDPError:
        return sympy.nan


def _agree_within(left: sympy.Expr, right: sympy.Expr, domain: Domain) -> bool:
    """For identities that need the domain, such as ``sqrt(p**2) = p``."""
    if is_infinite(left) or is_infinite(right):
        return False
    signed = {}
    for symbol in domain.parameters.values():
        signs = domain.possible_signs(symbol)
        signed[symbol] = sympy.Dummy(positive=True) * (1 if 1 in signs else -1) if {1, -1} - signs else symbol
    return identical(left.xreplace(signed), right.xreplace(signed)) or domain.possible_signs(left - right) <= {0}

"""Whether two formulas agree on a parameter domain: a proof, or a point where they do not."""

from __future__ import annotations

import functools
import itertools
import random
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import sympy

from exactmdp.algebra import printing
from exactmdp.algebra.domain import Constraint, Domain, read_assumptions
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.fields import field_of
from exactmdp.algebra.numbers import substitute
from exactmdp.errors import ExactMDPError, UndecidedError
from exactmdp.teaching.claims import is_infinite, sign

Point = dict[str, Any]

_TRIED_POINTS = 12
_BY_CASES = (sympy.Piecewise, sympy.Max, sympy.Min, sympy.Abs)


class Patch(NamedTuple):
    """The part of a domain where all of ``conditions`` hold, with a point of it if one is known."""

    domain: Domain
    conditions: Sequence[Any] = ()
    sample: Mapping[str, Any] | None = None


class Difference(NamedTuple):
    point: Point
    claimed: Any  # nan where the claim has no value
    true: Any


def cases(value: Any) -> Iterator[tuple[Any, list[Any]]]:
    """Plain formulas, each with the conditions under which it is the value."""
    if not value.has(*_BY_CASES):
        yield value, []
        return
    part = next(node for node in sympy.postorder_traversal(value) if isinstance(node, _BY_CASES))
    if isinstance(part, sympy.Piecewise):
        pairs = part.args
        branches = [(x, [when, *(sympy.Not(c) for _, c in pairs[:i])]) for i, (x, when) in enumerate(pairs)]
    else:
        options = (part.args[0], -part.args[0]) if isinstance(part, sympy.Abs) else part.args
        wins = sympy.Le if isinstance(part, sympy.Min) else sympy.Ge
        branches = [(x, [wins(x, other, evaluate=False) for other in options if other is not x]) for x in options]
    for branch, conditions in branches:
        for formula, inner in cases(value.xreplace({part: branch})):
            yield formula, [*conditions, *inner]


def difference(claimed: Any, true: Any, patch: Patch) -> Difference | None:
    """None only with a proof that the two agree throughout the patch, apart from borders and isolated points."""
    if claimed == true:
        return None
    for (left, here), (right, there) in itertools.product(cases(claimed), cases(true)):
        if identical(left, right):
            continue
        for part in _open_parts(patch.domain, [*patch.conditions, *here, *there]):
            for point in itertools.islice(_points(part, patch.sample), _TRIED_POINTS):
                found = Difference(point, _at(left, point), _at(right, point))
                if (found.true is not sympy.nan or right is sympy.nan) and not identical(found.claimed, found.true):
                    return found
            if not _agree_within(left, right, part):
                raise UndecidedError(
                    f"{printing.brief(left)} and {printing.brief(right)} agree at every point that was tried, but "
                    "could not be proved equal; simplify the claim, or fix the parameters with subs(...)"
                )
    return None


def identical(left: Any, right: Any) -> bool:
    """Whether two plain formulas are equal whatever their symbols are."""
    if left == right or is_infinite(left) or is_infinite(right):
        return bool(left == right)
    if left.is_number and right.is_number:
        return sign(left - right) == 0
    field = field_of([left, right])
    return field.is_zero(field.element(left) - field.element(right))


def _open_parts(domain: Domain, conditions: list[Any]) -> Iterator[Domain]:
    """Conjunctions of strict inequalities that together make up the inside of where the conditions hold."""
    if not conditions:
        yield domain
        return
    first, rest = conditions[0], conditions[1:]
    if isinstance(first, sympy.Rel):
        first = _decided(first)
    elif not isinstance(first, (sympy.And, sympy.Or)):
        first = sympy.to_nnf(first, simplify=False)
    if first is sympy.true:
        yield from _open_parts(domain, rest)
    elif isinstance(first, sympy.And):
        yield from _open_parts(domain, [*first.args, *rest])
    elif isinstance(first, sympy.Or):
        for option in first.args:
            yield from _open_parts(domain, [option, *rest])
    elif first is not sympy.false and (narrower := _narrowed(domain, first)) is not None:
        yield from _open_parts(narrower, rest)


@functools.lru_cache(maxsize=4096)  # every state's claim meets the same conditions
def _narrowed(domain: Domain, relation: Any) -> Domain | None:
    """Where the relation holds strictly; None if that is provably nowhere."""
    strict = [Constraint(substitute(c.value, domain.parameters), True) for c in read_assumptions([relation])]
    if set(strict) <= set(domain.constraints):
        return domain
    narrower = domain.narrowed(strict)
    return None if narrower.is_empty() else narrower


@functools.lru_cache(maxsize=4096)
def _decided(relation: Any) -> Any:
    """True or false if the relation is so almost everywhere; otherwise itself."""
    gap = sympy.S.Zero if identical(relation.lhs, relation.rhs) else relation.lhs - relation.rhs
    if not gap.free_symbols:
        return relation.func(gap if is_infinite(gap) else sign(gap), 0)
    return sympy.S(isinstance(relation, sympy.Ne)) if isinstance(relation, (sympy.Eq, sympy.Ne)) else relation


def _points(domain: Domain, sample: Mapping[str, Any] | None) -> Iterator[Point]:
    """Points inside, the simplest first. A thin domain has few trial points, so a known one is also shaken."""
    if sample is not None and _holds(domain, dict(sample)):
        centre = dict(sample)
    elif domain.inner_point is not None:
        centre = {name: to_sympy(value) for name, value in domain.inner_point.items()}
    else:
        return
    yield centre
    for found in domain.trial_points(_TRIED_POINTS // 2):
        yield {name: to_sympy(value) for name, value in found.items()}
    rng = random.Random(0)
    for digits in range(2, 60):
        point = {name: value + sympy.Rational(rng.randint(-99, 99), 10**digits) for name, value in centre.items()}
        if _holds(domain, point):
            yield point


def _holds(domain: Domain, point: Point) -> bool:
    values = (_at(to_sympy(constraint.value), point) for constraint in domain.constraints)
    return all(value is not sympy.nan and sign(value) > 0 for value in values)


def _at(formula: Any, point: Point) -> Any:
    if is_infinite(formula):
        return formula
    try:
        return to_sympy(substitute(formula, point))
    except ExactMDPError:
        return sympy.nan


def _agree_within(left: Any, right: Any, domain: Domain) -> bool:
    """For identities that need the domain, such as ``sqrt(p**2) = p``."""
    if is_infinite(left) or is_infinite(right):
        return False
    signed = {}
    for symbol in domain.parameters.values():
        signs = domain.possible_signs(symbol)
        signed[symbol] = sympy.Dummy(positive=True) * (1 if 1 in signs else -1) if {1, -1} - signs else symbol
    return identical(left.xreplace(signed), right.xreplace(signed)) or domain.possible_signs(left - right) == {0}

"""The set of parameter values that a model allows."""

import random
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import sympy
from flint import fmpq

from exactmdp.algebra import constants
from exactmdp.algebra.arrays import Array, Element, Vector
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.fields import ExactField, Field, Functions, field_of
from exactmdp.algebra.grammar import Number, parse_condition, parse_relations
from exactmdp.algebra.numbers import read_number, substitute
from exactmdp.algebra.orders import VARIES, ExactOrder, Order, PointOrder, order_of
from exactmdp.algebra.ratio import SCALARS, constant_of, parts, terms_of
from exactmdp.algebra.roots import sign
from exactmdp.algebra.smt import Inequality, Lattice, Prover
from exactmdp.display import printing
from exactmdp.errors import ExactMDPError, UndecidedError, fixing, quote

_SYMBOL_SIGNS = {"positive": (1, True), "negative": (-1, True), "nonnegative": (1, False), "nonpositive": (-1, False)}
_TRIAL_POINTS = 60


class Constraint(NamedTuple):
    """``value > 0`` if strict, else ``value >= 0``."""

    value: Number
    strict: bool

    def relation(self) -> Any:
        """As a SymPy inequality with no minus sign that could stand on the other side."""
        value = to_sympy(self.value)
        if value.is_number:
            return sympy.true if constants.sign(value) >= self.strict else sympy.false
        terms = [(term, term.as_coeff_Mul(rational=True)[0].p < 0) for term in sympy.Add.make_args(value)]
        larger = sympy.Add(*(term for term, is_negative in terms if not is_negative))
        smaller = sympy.Add(*(-term for term, is_negative in terms if is_negative))
        flipped = larger.is_number
        left, right = (smaller, larger) if flipped else (larger, smaller)
        if right.is_number and left.is_Mul and left.args[0].is_Rational:
            scale, left = left.as_coeff_Mul()
            right /= scale
        return sympy.Rel(left, right, ("<" if flipped else ">") + ("" if self.strict else "="), evaluate=False)

    def substitute(self, values: dict[str, Any]) -> Constraint:
        return Constraint(substitute(self.value, values), self.strict)

    def __str__(self) -> str:
        return printing.text(self.relation())


def conjunction(*conditions: Any) -> Any:
    """All of these, with only the tightest bound on each side of each parameter."""
    parts = [part for condition in conditions for part in sympy.And.make_args(condition)]
    tightest: dict[object, tuple[tuple[sympy.Rational, bool], Any]] = {}
    for part in parts:
        if getattr(part, "rel_op", "=")[0] in "<>" and part.lhs.is_Symbol and part.rhs.is_Rational:
            side, rank = part.rel_op[0], (part.rhs if part.rel_op[0] == ">" else -part.rhs, "=" not in part.rel_op)
            if (part.lhs, side) not in tightest or rank > tightest[part.lhs, side][0]:
                tightest[part.lhs, side] = rank, part
        else:
            tightest[part] = (sympy.S.Zero, False), part
    return sympy.And(*(part for _, part in tightest.values()))


def nonzero_divisors(numbers: Iterable[Any]) -> list[sympy.Expr]:
    """What the numbers divide by, leaving out what plainly cannot be 0."""
    powers = {p for n in numbers if isinstance(n, sympy.Basic) for p in n.atoms(sympy.Pow) if p.exp.is_negative}
    divisors = {p.base for p in powers if p.base.free_symbols}
    real = {s: sympy.Dummy(real=True) for d in divisors for s in d.free_symbols}
    return [d for d in sorted(divisors, key=sympy.default_sort_key) if not d.xreplace(real).is_positive]


def read_assumptions(assume: Any) -> list[Constraint]:
    """Inequalities given as text or as SymPy relations."""
    if isinstance(assume, (str, Constraint, sympy.Basic, bool)) or not isinstance(assume, Iterable):
        assume = [] if assume is None else [assume]
    found = []
    for item in assume:
        try:
            found += _read_assumption(item)
        except ExactMDPError as error:
            raise error.within(f"assume {quote(item)}") from None
    return found


def _read_assumption(item: Any) -> list[Constraint]:
    if isinstance(item, Constraint):
        return [item]
    if item is True or item is sympy.true:  # SymPy has already proved it from the symbol's own assumptions
        return []
    if item is False or item is sympy.false:
        raise ExactMDPError(f"it is false, so no parameter value is left; to fix a parameter's value, use {fixing()}")
    if isinstance(item, sympy.And):
        return [constraint for part in item.args for constraint in _read_assumption(part)]
    if isinstance(item, str) and " and " in item:
        return _read_assumption(parse_condition(item))
    if isinstance(item, str):
        links = parse_relations(item)
    elif isinstance(item, sympy.Rel):
        links = [(read_number(item.lhs), item.rel_op, read_number(item.rhs))]
    else:
        raise ExactMDPError('it is not an inequality; write one such as "0 < p <= 1/2"')
    found = []
    for left, operator, right in links:
        if operator in ("=", "==", "!="):
            raise ExactMDPError(f"only <, <=, > and >= can be assumed; to fix a parameter's value, use {fixing()}")
        difference = to_sympy(left) - to_sympy(right)
        found.append(Constraint(read_number(difference if ">" in operator else -difference), "=" not in operator))
    return found


def symbol_constraints(symbol: sympy.Symbol) -> list[Constraint]:
    """What a symbol's own SymPy assumptions say of its sign."""
    gap = int(bool(symbol.is_integer))  # a positive integer is at least 1
    known = [
        Constraint(s * symbol - gap * strict, strict and not gap)
        for key, (s, strict) in _SYMBOL_SIGNS.items()
        if symbol.assumptions0.get(key)
    ]
    return known[:1]


def unmet_fact(symbol: sympy.Symbol, value: sympy.Expr) -> str | None:
    """One of the symbol's SymPy assumptions, other than its sign, that the value breaks."""
    facts = (key for key in ("integer", "nonzero", "even", "odd") if symbol.assumptions0.get(key))
    return next((key for key in facts if getattr(value, f"is_{key}") is False), None)


def _lattice(symbol: sympy.Symbol) -> Lattice | None:
    return (2, int(bool(symbol.is_odd))) if symbol.is_even or symbol.is_odd else (1, 0) if symbol.is_integer else None


class Domain:
    """A conjunction of constraints on named parameters."""

    def __init__(self, parameters: Mapping[str, sympy.Symbol], constraints: Iterable[Constraint]) -> None:
        self.parameters = dict(parameters)
        self._provers: dict[int, Prover] = {}
        own = [c for symbol in parameters.values() for c in symbol_constraints(symbol)]
        self.constraints = tuple(dict.fromkeys(c for c in (*constraints, *own) if to_sympy(c.value).free_symbols))

    def __reduce__(self) -> Any:
        return Domain, (self.parameters, self.constraints)

    def narrowed(
        self, constraints: Iterable[Constraint], parameters: Mapping[str, sympy.Symbol] | None = None
    ) -> Domain:
        return Domain(parameters or self.parameters, (*self.constraints, *constraints))

    @cached_property
    def field(self) -> Functions:
        return field_of([*self.parameters.values(), *(c.value for c in self.constraints)])  # type: ignore[return-value]

    def inequalities(self, field: Functions) -> list[Inequality]:
        """The constraints as polynomials of a field: a quotient has the sign of the product."""
        found = []
        for value, strict in self.constraints:
            top, bottom = parts(field.element(value))
            found.append((field.whole(field.split(top * bottom)[0]), strict))
        return found

    @cached_property
    def essential(self) -> tuple[Constraint, ...]:
        """The constraints, less those that bounds on single parameters plainly imply."""
        (lows, highs), given = self._bounds, set(self.constraints)
        kept = []
        for constraint in self.constraints:
            bound = self._bound(constraint)
            if bound is not None:
                name, rising, limit = bound
                if (lows if rising else highs)[name] != (limit, constraint.strict):
                    continue
                value = (self.parameters[name] - to_sympy(limit)) * (1 if rising else -1)
                kept.append(Constraint(value, constraint.strict))
            elif not self._plainly_positive(constraint) and (
                constraint.strict or Constraint(constraint.value, True) not in given
            ):
                kept.append(constraint)
        return tuple(dict.fromkeys(kept))

    def _plainly_positive(self, constraint: Constraint) -> bool:
        """For a product of factors that are each a constraint, or positive whatever the real symbols are."""
        value = to_sympy(constraint.value)
        real = value.xreplace({s: sympy.Dummy(real=True) for s in value.free_symbols})
        if not value.is_rational_function():
            return bool(real.is_positive)
        values = {c.value for c in self.constraints}
        factors = [f.as_base_exp()[0] for f in sympy.Mul.make_args(value)]
        plain = all(f in values or (f.is_Rational and f > 0) for f in factors)
        return plain and not constraint.strict and value not in factors

    @cached_property
    def condition(self) -> Any:
        return sympy.And(*(c.relation() for c in self.essential))

    def _bound(self, constraint: Constraint) -> tuple[str, bool, fmpq] | None:
        """(name, is a lower bound, limit), if the constraint is linear in one parameter."""
        top, bottom = parts(self.field.element(constraint.value))
        terms = {} if isinstance(top, SCALARS) or bottom != 1 else dict(terms_of(top))
        constant = terms.pop((0,) * len(self.field.generators), 0)
        if len(terms) != 1:
            return None
        [(powers, slope)] = terms.items()
        if sum(powers) != 1 or not self.field.generators[powers.index(1)].is_Symbol:
            return None
        return self.field.generators[powers.index(1)].name, bool(slope > 0), -constant / slope

    @cached_property
    def _bounds(self) -> tuple[dict[str, tuple[fmpq, bool]], dict[str, tuple[fmpq, bool]]]:
        lows: dict[str, tuple[fmpq, bool]] = {}
        highs: dict[str, tuple[fmpq, bool]] = {}
        for constraint in self.constraints:
            if (bound := self._bound(constraint)) is not None:
                name, rising, limit = bound
                new = (limit, constraint.strict)
                if rising:
                    lows[name] = max(lows.get(name, new), new)
                else:
                    highs[name] = min(highs.get(name, new), new, key=lambda pair: (pair[0], not pair[1]))
        return lows, highs

    def trial_points(self, count: int = _TRIAL_POINTS) -> Iterator[dict[str, fmpq]]:
        """Points strictly inside the domain, among ``count`` that are drawn the same way on every run."""
        rng, (lows, highs) = random.Random(0), self._bounds
        for attempt in range(count):
            point = {}
            for name in self.parameters:
                steps = 10 + 3 * attempt
                share = fmpq(rng.randrange(1, steps), steps) / (len(self.parameters) if attempt % 4 == 3 else 1)
                low, high = (bounds[name][0] if name in bounds else None for bounds in (lows, highs))
                if low is not None and high is not None:
                    point[name] = low + share * (high - low)
                elif low is not None or high is not None:
                    point[name] = low + share / (1 - share) if low is not None else high - share / (1 - share)
                else:
                    point[name] = rng.choice((1, -1)) * share / (1 - share)
                if lattice := _lattice(self.parameters[name]):
                    step, offset = lattice
                    point[name] = fmpq(((point[name] - offset) / step).floor() + attempt % 2) * step + offset
            if self.admits(point) and self._strictly_holds(point):
                yield point

    def admits(self, point: Mapping[str, Number]) -> bool:
        """Whether each value is an integer, even, odd or not 0, where its symbol was declared so."""
        return not any(unmet_fact(symbol, to_sympy(point[name])) for name, symbol in self.parameters.items())

    @property
    def is_restricted(self) -> bool:
        """Whether some symbol rules out values that the constraints allow."""
        return any(symbol.is_integer or symbol.is_nonzero for symbol in self.parameters.values())

    def allowed_point(self) -> dict[str, fmpq] | None:
        """A rational point that ``subs`` accepts, inside if possible. None only with a proof that there is none."""
        if self.inner_point is not None or self.is_empty():
            return self.inner_point
        if self.field.has_atoms:
            raise UndecidedError(
                f"found no point where {printing.brief(self.condition)}; fix a parameter with {fixing()}"
            )
        return self._proved_point(self.inequalities(self.field))

    def _proved_point(self, inequalities: list[Inequality]) -> dict[str, fmpq] | None:
        symbols, prover = self.field.generators, Prover(len(self.field.generators))
        inequalities += [(self.field.element(s) ** 2, True) for s in symbols if s.is_nonzero]
        lattices = list(map(_lattice, symbols))
        if any(lattices) or not all(strict for _, strict in inequalities):
            found = prover.lattice_point(inequalities, lattices)
        else:
            found = prover.point([polynomial for polynomial, _ in inequalities])
        return None if found is None else {s.name: x for s, x in zip(symbols, found, strict=True)}

    def _strictly_holds(self, point: dict[str, fmpq]) -> bool:
        try:
            order = PointOrder(self.field, point)
            return all(order.sign(self.field.element(c.value)) > 0 for c in self.constraints)
        except UndecidedError:  # a logarithm of a negative number, say
            return False

    @cached_property
    def inner_point(self) -> dict[str, fmpq] | None:
        """A point where every constraint holds strictly, if one can be found."""
        point = next(self.trial_points(), None)
        if point is not None or self.field.has_atoms:
            return point
        return self._proved_point([(polynomial, True) for polynomial, _ in self.inequalities(self.field)])

    def is_empty(self) -> bool:
        """True only with a proof."""
        if not self.constraints or next(self.trial_points(), None) is not None:
            return False
        lows, highs = self._bounds
        return any(lows[name][0] > highs[name][0] for name in lows.keys() & highs) or self._rules_out(self.field, [])

    def _rules_out(self, field: Functions, more: list[Inequality]) -> bool:
        """Atoms count as free variables, apart from their signs; that can only make a proof harder."""
        known = [
            Constraint(g, bool(g.is_number or g.func is sympy.exp)) for g in field.generators if _never_negative(g)
        ]
        atoms = [(field.element(c.value), c.strict) for c in known]
        for g in field.generators:
            if g.is_number:
                middle = read_number(g.evalf(40))
                atoms += [(s * (field.element(g) - middle) + abs(middle) / 10**30, True) for s in (1, -1)]
        if len(field.generators) not in self._provers:
            self._provers[len(field.generators)] = Prover(len(field.generators))
        return self._provers[len(field.generators)].impossible([*self.inequalities(field), *atoms, *more])

    def possible_signs(self, value: Number) -> set[int]:
        """The signs that the value may take. One is left out only with a proof."""
        if not to_sympy(value).free_symbols:
            return {constants.sign(to_sympy(value))}
        field: Any = field_of([value, *self.field.generators])
        top, bottom = parts(field.element(value))
        if (constant := constant_of(top * bottom)) is not None:
            return {sign(constant)}
        tests = {1: [(top * bottom, True)], -1: [(-top * bottom, True)]}
        tests[0] = [(top * top**0, False), (-top, False)]
        return {s for s, more in tests.items() if not self._rules_out(field, more)}


class DomainOrder(ExactOrder):
    """The sign that an element has throughout a domain, or ``VARIES``. Unless ``strict``, it may also be 0 there."""

    def __init__(self, field: ExactField, domain: Domain) -> None:
        super().__init__()
        self.field, self.domain = field, domain
        self._known: dict[sympy.Expr, set[int]] = {}

    def possible(self, element: Element) -> set[int]:
        if self.field.is_zero(element):
            return {0}
        formula = self.field.expression(element)
        if formula not in self._known:
            self._known[formula] = self.domain.possible_signs(read_number(formula))
        return self._known[formula]

    def signs(self, vector: Vector, *, strict: bool = False, over: Element = 1) -> Array:
        found = (self.possible(element) for element in vector)
        sides = (signs if strict or len(signs) == 1 else signs - {0} for signs in found)
        return np.array([min(signs) if len(signs) == 1 else VARIES for signs in sides], dtype=np.int8)


def order_on(field: Field, domain: Domain) -> Order:
    """What can be told of signs without choosing a point of the domain."""
    return DomainOrder(field, domain) if isinstance(field, ExactField) and domain.parameters else order_of(field)


def _never_negative(generator: sympy.Expr) -> bool:
    return generator.func is sympy.exp or (generator.is_Pow and generator.exp.is_Rational and generator.exp.q % 2 == 0)

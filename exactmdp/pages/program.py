"""Formulas and conditions as one list of shared nodes, which the script evaluates. A condition is worth 1 or 0."""

from collections.abc import Mapping
from typing import Any

import sympy
from flint import fmpq

from exactmdp.algebra import constants
from exactmdp.algebra.fields import Functions, field_of
from exactmdp.algebra.precision import precision
from exactmdp.algebra.ratio import terms_of
from exactmdp.budget import spend
from exactmdp.display import printing
from exactmdp.errors import ExactMDPError, fixing
from exactmdp.pages.content import Border, Node, Ref

_BITS = 200  # of an irrational constant
_UNBOUNDED = {sympy.oo: "1/0", -sympy.oo: "-1/0", sympy.nan: "0/0"}
_JOINS = {sympy.Add: "+", sympy.Mul: "*", sympy.And: "and", sympy.Or: "or", sympy.Not: "not"}

type Terms = tuple[tuple[tuple[int, ...], fmpq], ...]  # each term's powers and its coefficient


class Program:
    """With several parameters, each comparison is of a product of irreducible polynomials with 0.

    On an irrational border the script then needs only to know which polynomial vanishes, to find the ties exactly.
    """

    def __init__(self, parameters: Mapping[str, sympy.Symbol]) -> None:
        self.parameters = dict(parameters)
        self._positions: dict[Node, Ref] = {}
        self._compiled: dict[object, Ref] = {}
        self._polynomials: dict[Ref, Terms] = {}

    @property
    def nodes(self) -> list[Node]:
        return list(self._positions)

    def node(self, node: Node) -> Ref:
        return self._positions.setdefault(node, len(self._positions))

    def add(self, formula: Any, error_bound: float = 0) -> Ref:
        """A formula, a condition, or a float that is within ``error_bound`` of the truth."""
        if isinstance(formula, float):
            value = self.add(sympy.Rational(formula) if abs(formula) < float("inf") else sympy.S(formula))
            return self.node(("near", value, error_bound)) if 0 < error_bound < float("inf") else value
        if formula not in self._compiled:
            spend()
            self._compiled[formula] = self._compile(sympy.S(formula))
        return self._compiled[formula]

    def _compile(self, formula: sympy.Basic) -> Ref:
        if formula is sympy.true or formula is sympy.false:
            return self.node("1" if formula else "0")
        if formula in _UNBOUNDED:
            return self.node(_UNBOUNDED[formula])
        if formula.is_Rational:
            return self.node(str(fmpq(formula.p, formula.q)))
        if formula.is_Float:  # of an inexact model, whose page says so
            return self.add(sympy.Rational(str(formula)))
        if formula.is_Symbol:
            return self.node(("parameter", list(self.parameters).index(formula.name)))
        if formula.is_Relational:
            return self._comparison(formula.rel_op, formula.lhs, formula.rhs)
        if isinstance(formula, sympy.Piecewise):
            return self.node(("cases", *(self.add(part) for value, where in formula.args for part in (where, value))))
        if formula.is_number:
            return self._irrational(formula)
        if formula.func in _JOINS:
            return self.node((_JOINS[formula.func], *map(self.add, formula.args)))
        if formula.is_Pow and formula.exp.is_Integer:
            return self.node(("^", self.add(formula.base), int(formula.exp)))
        raise ExactMDPError(
            f"a page computes in exact fractions, so it cannot follow {printing.brief(formula)}; "
            f"put a parameter in its place, or give it a value with {fixing()}"
        )

    def _irrational(self, constant: sympy.Expr) -> Ref:
        """A fraction beside it, with a proved bound on their distance."""
        for bits in constants.PRECISIONS:
            with precision(bits + _BITS):
                ball = constants.enclose(constant)
            if ball.rel_accuracy_bits() >= _BITS:
                mantissa, exponent = ball.mid().man_exp()
                dropped = max(mantissa.bit_length() - _BITS, 0)
                middle = (mantissa >> dropped) * fmpq(2) ** int(exponent + dropped)
                return self.node(("near", self.node(str(middle)), abs(float(ball)) * 2.0 ** (3 - _BITS)))
            if constants.is_zero(constant):
                return self.node("0")
        raise ExactMDPError(f"cannot compute {printing.brief(constant)} closely enough; put a fraction in its place")

    def _comparison(self, operator: str, left: sympy.Expr, right: sympy.Expr) -> Ref:
        difference = left - right
        if len(self.parameters) > 1 and not difference.has(sympy.Piecewise, *_UNBOUNDED):
            field = field_of([*self.parameters.values(), difference])
            if isinstance(field, Functions) and not field.has_atoms:
                return self.node((operator, self._factored(field, difference), self.node("0")))
        return self.node((operator, self.add(left), self.add(right)))

    def _factored(self, field: Functions, formula: sympy.Expr) -> Ref:
        """Something with the formula's sign."""
        order = [[g.name for g in field.generators].index(name) for name in self.parameters]
        factors = []
        for part, side in zip(field.split(field.element(formula)), (1, -1), strict=True):
            scale, irreducible = part.factor()
            factors += [self.node("-1" if scale else "0")] * (scale <= 0)
            for polynomial, power in irreducible:
                terms = tuple((tuple(int(powers[i]) for i in order), fmpq(c)) for powers, c in terms_of(polynomial))
                self._polynomials[ref := self._polynomial(terms)] = terms
                factors.append(self._power(ref, side * int(power)))
        return self.node(("*", *factors))

    def _power(self, base: Ref, exponent: int) -> Ref:
        return base if exponent == 1 else self.node(("^", base, exponent))

    def _polynomial(self, terms: Terms) -> Ref:
        def term(powers: tuple[int, ...], coefficient: fmpq) -> Ref:
            factors = (self._power(self.node(("parameter", i)), k) for i, k in enumerate(powers) if k)
            return self.node(("*", self.node(str(coefficient)), *factors))

        return self.node(("+", *(term(*each) for each in terms)))

    def borders(self, conditions: list[Ref]) -> list[list[Border]]:
        """For each parameter, the polynomials in it that these conditions compare with 0."""
        nodes, pending, found = self.nodes, list(conditions), set()
        while pending:
            if (ref := pending.pop()) in self._polynomials:
                found.add(ref)
            elif not isinstance(node := nodes[ref], str) and node[0] not in ("parameter", "near"):
                pending += map(int, node[1:2] if node[0] == "^" else node[1:])
        listed = ([self._border(ref, i) for ref in sorted(found)] for i in range(len(self.parameters)))
        return [[border for border in borders if len(border["coefficients"]) > 1] for borders in listed]

    def _border(self, polynomial: Ref, i: int) -> Border:
        terms = self._polynomials[polynomial]
        coefficients = [
            self._polynomial(tuple(((*powers[:i], 0, *powers[i + 1 :]), c) for powers, c in terms if powers[i] == k))
            for k in range(max(powers[i] for powers, _ in terms) + 1)
        ]
        return {"polynomial": polynomial, "coefficients": coefficients}

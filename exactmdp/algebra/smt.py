"""Small questions about polynomial inequalities, put to z3."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from fractions import Fraction
from typing import Any

from flint import fmpq

from exactmdp.algebra.numbers import simplest_between
from exactmdp.algebra.ratio import terms_of
from exactmdp.algebra.roots import sign
from exactmdp.errors import UndecidedError

Inequality = tuple[Any, bool]  # a polynomial that is > 0 if the flag is set, and >= 0 otherwise
Point = tuple[fmpq, ...]

QUICK = 300_000  # z3's own units of work, so that an answer does not depend on the machine's speed
THOROUGH = 100_000_000
_SECONDS = 120  # z3 counts no work inside some algebraic steps, so the clock has to back the count up


def holds(inequalities: Iterable[Inequality], point: Point) -> bool:
    return all(sign(polynomial(*point)) >= strict for polynomial, strict in inequalities)


class Prover:
    """Decides conjunctions of inequalities in a fixed number of variables."""

    def __init__(self, variables: int) -> None:
        import z3

        self._z3 = z3
        self._context = z3.Context()  # a shared one would let earlier questions change the points that come back
        self._variables = [z3.Real(f"x{i}", self._context) for i in range(variables)]
        self._atoms: dict[tuple[str, bool], Any] = {}

    def _atom(self, inequality: Inequality) -> Any:
        polynomial, strict = inequality
        key = (str(polynomial), strict)
        if key not in self._atoms:
            terms = []
            for powers, c in terms_of(polynomial):
                number = f"(/ {abs(c.numerator)}.0 {c.denominator}.0)"
                variables = "".join(f" x{i}" * k for i, k in enumerate(powers))
                terms.append(f"(* 1.0 {number if c > 0 else f'(- {number})'}{variables})")
            source = f"(assert ({'>' if strict else '>='} (+ 0.0 {' '.join(terms)}) 0.0))"
            names = {f"x{i}": v for i, v in enumerate(self._variables)}
            self._atoms[key] = self._z3.parse_smt2_string(source, decls=names, ctx=self._context)[0]
        return self._atoms[key]

    def _model(self, inequalities: Sequence[Inequality], effort: int) -> Any:
        solver = self._z3.Tactic("qfnra-nlsat", self._context).solver()
        solver.set(rlimit=effort, timeout=max(2000, 1000 * _SECONDS * effort // THOROUGH))
        for inequality in inequalities:
            self._z3.Z3_solver_assert(self._context.ref(), solver.solver, self._atom(inequality).as_ast())
        verdict = solver.check()
        if verdict == self._z3.unknown:
            if "interrupt" in solver.reason_unknown():
                raise KeyboardInterrupt  # z3 takes Ctrl-C for itself
            raise UndecidedError("z3 could not decide a set of inequalities within its budget")
        return solver.model() if verdict == self._z3.sat else None

    def possible(self, inequalities: Sequence[Inequality], effort: int = THOROUGH) -> bool:
        """Whether some real point meets them all. Raises ``UndecidedError`` rather than guess."""
        return self._model(inequalities, effort) is not None

    def impossible(self, inequalities: Sequence[Inequality]) -> bool:
        """True only with a quick proof. For simplifying, where no proof means no change."""
        try:
            return not self.possible(inequalities, QUICK)
        except UndecidedError:
            return False

    def point(self, polynomials: Sequence[Any], effort: int = THOROUGH) -> Point | None:
        """A short rational point where all are positive, or None if there is no real one."""
        inequalities = [(polynomial, True) for polynomial in polynomials]
        model = self._model(inequalities, effort)
        if model is None:
            return None
        values = [model.eval(variable, model_completion=True) for variable in self._variables]
        digits = 1
        while True:  # ends, because the set is open
            near = [
                Fraction((v.approx(2 * digits) if self._z3.is_algebraic_value(v) else v).as_fraction()) for v in values
            ]
            reach = fmpq(1, 10**digits)
            centres = [fmpq(x.numerator, x.denominator) for x in near]
            point: Any = tuple(simplest_between(x - reach, x + reach) for x in centres)
            if holds(inequalities, point):
                return point
            digits *= 2

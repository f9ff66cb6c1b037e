"""Small questions about polynomial inequalities, put to z3."""

import threading
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

from flint import fmpq
lazy import z3

from exactmdp.algebra.numbers import simplest_between
from exactmdp.algebra.ratio import terms_of
from exactmdp.algebra.roots import sign
from exactmdp.budget import in_thread, spend
from exactmdp.errors import UndecidedError

type Inequality = tuple[Any, bool]  # a polynomial that is > 0 if the flag is set, and >= 0 otherwise
type Point = tuple[fmpq, ...]
type Lattice = tuple[int, int]  # the integers step * k + offset

QUICK = 300_000  # z3's own units of work, so that an answer does not depend on the machine's speed
THOROUGH = 100_000_000
_SECONDS = 120  # z3 counts no work inside some algebraic steps, so the clock has to back the count up


def holds(inequalities: Iterable[Inequality], point: Point) -> bool:
    return all(sign(polynomial(*point)) >= strict for polynomial, strict in inequalities)


class Prover:
    """Decides conjunctions of inequalities in a fixed number of variables.

    A z3 context crashes if two threads use it at once, and freeing one of its objects counts as a use. So none of
    them outlives the lock, other than those kept here.
    """

    def __init__(self, variables: int) -> None:
        self._count, self._lock = variables, threading.Lock()
        self._atoms: dict[tuple[str, bool], Any] = {}

    @cached_property
    def _context(self) -> z3.Context:
        return z3.Context()  # a shared one would let earlier questions change the points that come back

    @cached_property
    def _variables(self) -> list[z3.ArithRef]:
        return [z3.Real(f"x{i}", self._context) for i in range(self._count)]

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
            self._atoms[key] = z3.parse_smt2_string(source, decls=names, ctx=self._context)[0]
        return self._atoms[key]

    def _satisfiable(self, inequalities: Sequence[Inequality], effort: int, *more: z3.BoolRef) -> bool:
        spend()
        self._solver = z3.Solver(ctx=self._context) if more else z3.Tactic("qfnra-nlsat", self._context).solver()
        self._solver.set(
            rlimit=effort,
            timeout=int(1000 * max(2, _SECONDS * effort / THOROUGH)),
            ctrl_c=False,
        )
        for formula in (*map(self._atom, inequalities), *more):
            z3.Z3_solver_assert(self._context.ref(), self._solver.solver, formula.as_ast())
        verdict = in_thread(self._solver.check, self._context.interrupt)()
        if verdict == z3.unknown:
            raise UndecidedError("z3 could not decide a set of inequalities within its budget")
        return bool(verdict == z3.sat)

    def _values(self, digits: int) -> list[fmpq]:
        """The last question's witness, to so many digits where it is irrational."""
        model = self._solver.model()
        values = (model.eval(variable, model_completion=True) for variable in self._variables)
        near = (Fraction((v.approx(digits) if z3.is_algebraic_value(v) else v).as_fraction()) for v in values)
        return [fmpq(x.numerator, x.denominator) for x in near]

    def possible(self, inequalities: Sequence[Inequality], effort: int = THOROUGH) -> bool:
        """Whether some real point meets them all. Raises ``UndecidedError`` rather than guess."""
        with self._lock:
            return self._satisfiable(inequalities, effort)

    def impossible(self, inequalities: Sequence[Inequality]) -> bool:
        """True only with a quick proof. For simplifying, where no proof means no change."""
        try:
            return not self.possible(inequalities, QUICK)
        except UndecidedError:
            return False

    def point(self, polynomials: Sequence[Any], effort: int = THOROUGH) -> Point | None:
        """A short rational point where all are positive, or None if there is no real one."""
        inequalities = [(polynomial, True) for polynomial in polynomials]
        with self._lock:
            if not self._satisfiable(inequalities, effort):
                return None
            digits = 1
            while True:  # ends, because the set is open
                reach = fmpq(1, 10**digits)
                point: Any = tuple(simplest_between(x - reach, x + reach) for x in self._values(2 * digits))
                if holds(inequalities, point):
                    return point
                digits *= 2

    def lattice_point(self, inequalities: Sequence[Inequality], lattices: Sequence[Lattice | None]) -> Point | None:
        """A rational point that meets them all, with some coordinates on lattices; None if there is no real one."""
        with self._lock:
            self._on_lattices = [
                variable == lattice[0] * z3.ToReal(z3.FreshInt(ctx=self._context)) + lattice[1]
                for variable, lattice in zip(self._variables, lattices, strict=True)
                if lattice
            ]
            if not self._satisfiable(inequalities, 10 * QUICK, *self._on_lattices):
                return None
            point = tuple(self._values(30))
        if not holds(inequalities, point):
            raise UndecidedError("z3 found only an irrational point that meets a set of inequalities")
        return point

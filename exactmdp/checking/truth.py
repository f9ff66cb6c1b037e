"""The true answer that claims are held against, computed once and only as far as they need."""

import dataclasses
import math
from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import cached_property

import sympy

from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.numbers import substitute
from exactmdp.budget import Budget, spend
from exactmdp.checking.claims import Claim, correction, exactly, is_close, judge, judge_between
from exactmdp.checking.identities import ClaimCell, Difference, difference
from exactmdp.checking.report import Check, Verdict, point_text, severity, subject_of
from exactmdp.checking.sequences import first_difference
from exactmdp.display import tables
from exactmdp.display.decimals import with_decimal
from exactmdp.display.tex import GREEK
from exactmdp.errors import ExactMDPError, UndecidedError, listing, option, unknown
from exactmdp.model.domain import Domain
from exactmdp.model.mdp import MDP
from exactmdp.model.policy import read_policy
from exactmdp.results.base import Result
from exactmdp.results.evaluation import Evaluation, evaluate
from exactmdp.results.methods import if_affordable
from exactmdp.results.solution import Solution, solve
from exactmdp.results.traces import Step
from exactmdp.solvers.criteria import criterion_of


class Truth:
    """A policy's values, or without one the optimum."""

    def __init__(self, mdp: MDP, policy: object = None) -> None:
        self.mdp, self.policy, self.criterion = mdp, policy, criterion_of(mdp.definition)
        self._plan = None if policy is None else read_policy(mdp, policy)
        self.domain: Domain = mdp.definition.domain if self._plan is None else self._plan.domain
        self.symbols = dict(mdp.symbols) | self.domain.parameters

    def _compute(self, method: str = "auto", tolerance: float | None = None) -> Solution | Evaluation:
        if self.policy is None:
            return solve(self.mdp, method=method, tolerance=tolerance)
        return evaluate(self.mdp, self.policy, method=method, tolerance=tolerance)

    @cached_property
    def result(self) -> Solution | Evaluation:
        return self._compute()

    @property
    def solution(self) -> Solution:
        assert isinstance(self.result, Solution)
        return self.result

    @cached_property
    def _most_accurate(self) -> Solution | Evaluation:
        if self.result.method == "exact":
            return self.result
        budget = Budget()
        with budget:
            if exact := if_affordable(lambda: self._compute("exact"), self.mdp.definition, self._plan, budget):
                return exact
        for factor in (1e-6, 1e-4, 1e-2):
            try:
                return self._compute(tolerance=max(self.result.error_bound * factor, math.ulp(0)))
            except UndecidedError:
                continue
        return self.result

    def attempts(self) -> Iterator[Solution | Evaluation]:
        """The result, and then for a claim that its error bound cannot settle, the most accurate affordable one."""
        yield self.result
        if self._most_accurate is not self.result:
            yield self._most_accurate

    @cached_property
    def cells(self) -> list[tuple[Result, ClaimCell]]:
        return _cells(self.result, self.domain)

    def bound(self, claim: Claim, subject: str) -> Claim:
        """The claim in the model's own names, where ``γ`` and ``gamma`` are one unless the model has both."""
        spellings = {_spelt_out(name): symbol for name, symbol in self.symbols.items()} | self.symbols
        found = {}
        for symbol in claim.value.free_symbols:
            # Without a parameter of that name, pi can only be the constant, as that prints.
            known = spellings.get(symbol.name, spellings.get(name := _spelt_out(symbol.name)))
            if known is None and name != "pi":
                raise unknown("parameter", symbol.name, self.symbols, subject)
            found[symbol] = sympy.pi if known is None else known
        renamed = {old: new for old, new in found.items() if getattr(new, "name", None) != old.name}
        return dataclasses.replace(claim, value=claim.value.xreplace(renamed)) if renamed else claim

    def check(self, table: str, key: Hashable, claim: Claim) -> Check:
        """A claim that is ``bound``, on one entry of ``"values"``, ``"q_values"`` or ``"bias"``."""
        spend()
        subject = self.subject(table, key)
        if (
            self.mdp.constraints
            and self.policy is None
            and (table != "values" or not (self.criterion.has_bias or [key] == list(self.mdp.initial or ())))
        ):
            raise ExactMDPError(
                f"{subject}: under constraints, optimal policies agree only on the value at a single start; "
                f"claim that, or say whose values these are with {option('policy')}"
            )
        if self.mdp.definition.has_any_horizon:
            formula, true = _with_values(claim.value, self.symbols), getattr(self.result, table)[key]
            if formula != true and (found := first_difference(self.result, self.domain, table, key, formula)):
                return _refuted(key, subject, claim, true, found)
            return Check(key, subject, claim.text, true, Verdict.EXACT)
        if self.domain.parameters:
            return self._check_formula(table, key, subject, claim)
        is_terminal_value = table == "values" and self._pays_ends and not self.mdp.actions(key)
        for result in self.attempts():
            values = getattr(result, table)
            truth = values[key]
            if isinstance(truth, float) and is_terminal_value:
                truth = self._state_rewards.get(key, sympy.S.Zero)  # a terminal state's value is known exactly
            verdict = (
                judge_between(claim, truth, values.error_bound) if isinstance(truth, float) else judge(claim, truth)
            )
            if verdict is not None:
                return Check(key, subject, claim.text, truth, verdict, correction(claim, truth, verdict))
        raise UndecidedError(
            f"{subject}: the value is {truth!r} to within {values.error_bound:.2g}, which "
            f"cannot settle {claim.text}, and the exact value is out of reach; give fewer decimal places"
        )

    def subject(self, table: str, key: Hashable) -> str:
        if table == "q_values" and isinstance(key, tuple):
            return subject_of("Q", *key)
        return subject_of("h" if table == "bias" else self.criterion.label, key)

    @property
    def _pays_ends(self) -> bool:
        """Whether a terminal state's value is its reward."""
        return not self.criterion.has_bias

    def _at_exceptions(self, table: str, key: Hashable, claimed: sympy.Expr) -> Difference | None:
        return _exceptional_difference(self.result, self.domain, table, key, claimed)

    @cached_property
    def _state_rewards(self) -> dict[Hashable, sympy.Expr]:
        return self.mdp.as_steps.state_rewards or {}

    def _check_formula(self, table: str, key: Hashable, subject: str, claim: Claim) -> Check:
        claim = dataclasses.replace(claim, value=_with_values(claim.value, self.domain.parameters))
        whole, verdicts = getattr(self.result, table)[key], [Verdict.EXACT]
        if claim.value == whole:
            return Check(key, subject, claim.text, whole, Verdict.EXACT)
        try:
            for result, cell in self.cells:
                truth = getattr(result, table)[key]
                constants = not truth.free_symbols and not claim.value.free_symbols
                if constants and (verdict := judge(claim, truth)) is not Verdict.WRONG:
                    verdicts.append(verdict)
                elif found := difference(claim.value, truth, cell, borders=claim.value.has(sympy.Piecewise)):
                    return _refuted(key, subject, claim, truth, found)
            if found := self._at_exceptions(table, key, claim.value):
                return _refuted(key, subject, claim, found.true, found)
        except ExactMDPError as error:
            raise error.within(subject) from None
        return Check(key, subject, claim.text, whole, max(verdicts, key=severity))


class StepTruth(Truth):
    """A step of a trace, which has been computed already."""

    def __init__(self, step: Step) -> None:
        super().__init__(step.values.mdp)
        self.step, self.domain = step, step._origin.domain or self.domain
        self.symbols = dict(self.domain.parameters)
        vars(self).update(
            result=step, _most_accurate=step, cells=[(step, ClaimCell(self.domain, self.domain.condition))]
        )

    @property
    def _pays_ends(self) -> bool:
        return False

    def _at_exceptions(self, table: str, key: Hashable, claimed: sympy.Expr) -> None:
        return None

    def subject(self, table: str, key: Hashable) -> str:
        is_swept = table == "values" and self.step._origin.sweep is not None
        return subject_of(f"V_{self.step._origin.sweep}", key) if is_swept else super().subject(table, key)

    def check_action(self, state: Hashable, entry: Iterable[Hashable]) -> Check:
        """Whether each of these actions has the step's best Q."""
        subject, claimed = subject_of("policy", state), ", ".join(map(tables.label, entry))
        if self.step.greedy_actions is None:
            raise ExactMDPError(f"{self.step.title} has no best actions; judge a sweep that chooses, or a round")
        greedy = self.step.greedy_actions[state]
        if not set(entry) <= set(greedy):
            return Check(
                state, subject, claimed, greedy, Verdict.WRONG, f"{tables.label(greedy[0])} is better", better=greedy[0]
            )
        if len(greedy) > 1 and self.step.values.error_bound:
            raise UndecidedError(f"{subject}: floats cannot rank {listing(greedy)}; make the trace exact")
        return Check(state, subject, claimed, greedy, Verdict.EXACT)


def _spelt_out(name: str) -> str:
    return (
        "".join(GREEK.get(letter, letter) for letter in name).replace("varepsilon", "epsilon").replace("varphi", "phi")
    )


def _cells(result: Solution | Evaluation, domain: Domain) -> list[tuple[Result, ClaimCell]]:
    """Each result in closed form, and where it holds."""
    if isinstance(result, Evaluation):
        return [(result, ClaimCell(domain, result.values_condition))]
    return [(r, ClaimCell(domain, r.condition, r.inequalities, r.sample)) for r in result.regions]


def _with_values(formula: sympy.Expr, values: Mapping[str, sympy.Expr]) -> sympy.Expr:
    if not formula.has(sympy.Piecewise):
        return to_sympy(substitute(formula, dict(values)))
    return formula.xreplace({s: values[s.name] for s in formula.free_symbols if values.get(s.name, s) != s})


def _refuted(key: Hashable, subject: str, claim: Claim, truth: sympy.Expr, found: Difference) -> Check:
    given = "has no value" if found.claimed is sympy.nan else f"gives {with_decimal(found.claimed)}"
    note = f"at {point_text(found.point)} the claim {given} and the truth is {with_decimal(found.true)}"
    return Check(key, subject, claim.text, truth, Verdict.WRONG, note, found.point)


def _linear_borders(claimed: sympy.Expr) -> Iterator[tuple[sympy.Symbol, sympy.Expr]]:
    """Each linear border between the claim's cases, solved for one symbol."""
    for relation in sympy.ordered(claimed.atoms(sympy.Rel)):
        gap = sympy.nsimplify(relation.lhs - relation.rhs, rational=True)
        for symbol in sympy.ordered(gap.free_symbols):
            if (slope := gap.diff(symbol)).is_Rational and slope:
                yield symbol, sympy.expand(symbol - gap / slope)
                break


def _exceptional_difference(
    result: Solution | Evaluation, domain: Domain, table: str, key: Hashable, claimed: sympy.Expr
) -> Difference | None:
    """Where values jump, no formula of the result holds. A claim that gives such a border a value is judged afresh."""
    for symbol, value in dict.fromkeys(_linear_borders(claimed)):
        try:
            if result.values_condition.xreplace({symbol: value}) is not sympy.false:
                continue
            there = result.at({symbol: value})
        except UndecidedError:
            raise
        except ExactMDPError, TypeError:  # outside the domain, or at a division by zero
            continue
        if (claim := _with_values(claimed, {symbol.name: value})) is sympy.nan:
            continue
        rest = {name: other for name, other in domain.parameters.items() if name != symbol.name}
        border = Domain(rest, [constraint.substitute({symbol.name: value}) for constraint in domain.constraints])
        for part, cell in _cells(there, border):
            true, bound = exactly(getattr(part, table)[key]), getattr(part, table).error_bound
            if bound and (claim.free_symbols or is_close(claim, true, bound)):
                raise UndecidedError(f"floats cannot settle the claim at {symbol} = {value}; leave that point out")
            if rest:
                found = difference(claim, true, cell, borders=claim.has(sympy.Piecewise))
            else:
                found = None if is_close(claim, true, 0) else Difference({}, claim, true)
            if found and found.claimed is not sympy.nan:
                return found._replace(point=found.point | {symbol.name: _with_values(value, found.point)})
    return None

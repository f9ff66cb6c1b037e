"""The true answer that claims are held against, computed once and only as far as they need."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable
from functools import cached_property
from typing import Any

import sympy

from exactmdp.algebra.domain import Domain
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.numbers import substitute
from exactmdp.errors import ExactMDPError, UndecidedError, unknown
from exactmdp.model.mdp import MDP
from exactmdp.model.policy import read_policy
from exactmdp.results.evaluation import evaluate
from exactmdp.results.solution import solve
from exactmdp.solvers.effort import within_reach
from exactmdp.teaching.claims import Claim, correction, judge, judge_between
from exactmdp.teaching.identities import Patch, difference
from exactmdp.teaching.report import Check, Verdict, point_text, subject_of, with_decimal, worst


class Truth:
    """A policy's values, or without one the optimum."""

    def __init__(self, mdp: MDP, policy: Any = None) -> None:
        self.mdp, self.policy = mdp, policy
        self._plan = None if policy is None else read_policy(mdp, policy)
        self.domain: Domain = mdp.definition.domain if self._plan is None else self._plan.domain

    def _compute(self, **options: Any) -> Any:
        return solve(self.mdp, **options) if self.policy is None else evaluate(self.mdp, self.policy, **options)

    @cached_property
    def result(self) -> Any:
        return self._compute()

    @cached_property
    def sharper(self) -> Any:
        """For a claim that the first error bound cannot settle."""
        if within_reach(self.mdp.definition, self._plan):
            return self._compute(method="exact")
        for gain in (1e-6, 1e-4, 1e-2):
            try:
                return self._compute(tolerance=self.result.error_bound * gain)
            except UndecidedError:
                continue
        return self.result

    @cached_property
    def patches(self) -> list[tuple[Any, Patch]]:
        """Each result in closed form, and where it holds."""
        if self.policy is not None:
            return [(self.result, Patch(self.domain))]
        return [(region, Patch(self.domain, region.inequalities, region.sample)) for region in self.result.regions]

    def check(self, table: str, key: Any, claim: Claim) -> Check:
        """A claim on one entry of ``"values"``, ``"q_values"`` or ``"bias"``."""
        letter = {"values": "gain" if self.mdp.criterion == "average" else "V", "q_values": "Q"}.get(table, table)
        subject = subject_of(letter, *(key if table == "q_values" else [key]))
        for symbol in claim.value.free_symbols:
            if symbol.name not in self.domain.parameters:
                raise unknown("parameter", symbol.name, self.domain.parameters, subject)
        if self.domain.parameters:
            return self._check_formula(table, key, subject, claim)
        truth, verdict = self._judge(self.result, table, key, claim)
        if verdict is None:
            truth, verdict = self._judge(self.sharper, table, key, claim)
        if verdict is None:
            raise UndecidedError(
                f"{subject}: the value is {truth!r} to within {getattr(self.sharper, table).error_bound:.2g}, which "
                f"cannot settle {claim.text}, and the exact value is out of reach; give fewer decimal places"
            )
        return Check(key, subject, claim.text, truth, verdict, correction(claim, truth, verdict))

    def _judge(self, result: Any, table: str, key: Hashable, claim: Claim) -> tuple[Any, Verdict | None]:
        values = getattr(result, table)
        truth = values[key]
        if (
            isinstance(truth, float)
            and table == "values"
            and self.mdp.criterion != "average"
            and not self.mdp.actions(key)
        ):
            truth = self._terminal_worth.get(key, sympy.S.Zero)
        if isinstance(truth, float):
            return truth, judge_between(claim, truth, values.error_bound)
        return truth, judge(claim, truth)

    @cached_property
    def _terminal_worth(self) -> dict[Hashable, Any]:
        return self.mdp.state_rewards or {}

    def _check_formula(self, table: str, key: Hashable, subject: str, claim: Claim) -> Check:
        claim = dataclasses.replace(claim, value=self._in_own_symbols(claim.value))
        verdicts = []
        for result, patch in self.patches:
            truth = getattr(result, table)[key]
            constants = not truth.free_symbols and not claim.value.free_symbols
            verdicts.append(judge(claim, truth) if constants else Verdict.EXACT)
            if constants and verdicts[-1] is not Verdict.WRONG:
                continue
            try:
                found = difference(claim.value, truth, patch)
            except ExactMDPError as error:
                error.args = (f"{subject}: {error}",)
                raise
            if found is not None:
                given = "has no value" if found.claimed is sympy.nan else f"gives {with_decimal(found.claimed)}"
                note = f"at {point_text(found.point)} the claim {given} and the truth is {with_decimal(found.true)}"
                return Check(key, subject, claim.text, truth, Verdict.WRONG, note, found.point)
        return Check(key, subject, claim.text, getattr(self.result, table)[key], worst(verdicts))

    def _in_own_symbols(self, value: Any) -> Any:
        if value.has(sympy.Piecewise):
            return value.xreplace({s: own for s in value.free_symbols if (own := self.domain.parameters[s.name]) != s})
        return to_sympy(substitute(value, self.domain.parameters))

"""Which usual mistake, if any, would give the values that were claimed.

Each mistake is made on purpose, in floats, and its values are held against the claims at their own precision. This is
a hint for whoever made them. No verdict rests on it.
"""

import contextlib
import itertools
import math
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import sympy

from exactmdp.algebra.arrays import Array, Vector, best_in_rows
from exactmdp.algebra.constants import to_float
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.orders import order_of
from exactmdp.checking.claims import Claim, is_infinite
from exactmdp.display import tables
from exactmdp.display.decimals import decimal
from exactmdp.errors import ExactMDPError, listing
from exactmdp.model.mdp import MDP
from exactmdp.model.policy import ActionMap, Rule, read_policy
from exactmdp.results.base import Result
from exactmdp.results.evaluation import Evaluation, evaluate
from exactmdp.results.solution import solve
from exactmdp.results.traces import Step
from exactmdp.solvers.problem import compile_problem, final_values, float_field

type Entry = tuple[str, Hashable]  # a table's name, and a key in it
type Mistake = tuple[str, Array]  # its sentence, and what it gives for the entries

_MOST_SWEEPS, _EARLY_SWEEPS, _SWEPT_ENTRIES = 2_000, 10, 50_000_000
_MOST_POLICIES, _SOLVED_ENTRIES = 64, 20_000
_DISCOUNTS = ("1", "0.9", "0.99", "0.95", "0.8", "0.5", "0", "0.1", "0.2", "0.25", "0.3", "0.4", "0.6", "0.7", "0.75")
_LEFT_OVER = 1e-3  # of the error, that an offset may leave unexplained
_NOISE = 1e-5  # of a value, that any other mistake may, as single precision does


@dataclass(frozen=True)
class Evidence:
    """The true answer, and all the claims on it that could be read."""

    truth: Result | Step
    claims: Mapping[Entry, Claim]
    tolerance: float = 0
    hides_truth: bool = False  # a slip that could be undone to give the answer is only hinted at

    def sentence(self, hides_truth: bool) -> str | None:
        return replace(self, hides_truth=hides_truth).diagnosis()

    def diagnosis(self) -> str | None:
        """With parameters, the same mistake must fit at two points."""
        truth = self.truth
        if not any(claim.value.free_symbols for claim in self.claims.values()) and not truth.values.is_symbolic():
            return _Search(self).sentence()
        if isinstance(truth, Step) or truth.mdp.definition.has_any_horizon:
            return None
        found = set()
        for point in itertools.islice(truth._domain.trial_points(), 2):
            values = {truth.parameters[name]: to_sympy(x) for name, x in point.items()}
            claims = {entry: _at(claim, values) for entry, claim in self.claims.items()}
            with contextlib.suppress(ExactMDPError):
                found.add(_Search(replace(self, truth=truth.at(values), claims=claims)).sentence())
        return found.pop() if len(found) == 1 else None


def _at(claim: Claim, values: Mapping[sympy.Symbol, sympy.Expr]) -> Claim:
    by_name = {symbol.name: value for symbol, value in values.items()}
    return replace(claim, value=claim.value.xreplace({s: by_name[s.name] for s in claim.value.free_symbols}))


def _real(value: sympy.Expr | float) -> float:
    return to_float(value) if isinstance(value, float) or value.is_extended_real else math.nan


class _Search:
    def __init__(self, evidence: Evidence) -> None:
        self.truth, self.mdp, self.entries = evidence.truth, evidence.truth.values.mdp, list(evidence.claims)
        self.hides_truth = evidence.hides_truth
        self.origin = self.truth._origin if isinstance(self.truth, Step) else None
        self.claimed = np.array([_real(claim.value) for claim in evidence.claims.values()])
        self.true = self._read(self.truth)
        units = (
            0 if c.places is None or is_infinite(c.value) else 10.0 ** -max(c.places, -300)
            for c in evidence.claims.values()
        )
        self.slack = np.fromiter(units, float) * 0.5000001 if not evidence.tolerance else evidence.tolerance
        with np.errstate(invalid="ignore"):
            self.errors = np.where(self.claimed == self.true, 0, self.claimed - self.true)
        self.slack = np.maximum(self.slack, 1e-9 * np.abs(np.nan_to_num(self.claimed, posinf=0, neginf=0)))

    @property
    def policy(self) -> ActionMap | None:
        """The policy whose values were asked for; None for the optimum."""
        if isinstance(self.truth, Step):
            return self.truth.policy if self.truth._origin.sweep is None else self.truth._origin.followed
        return self.truth.policy if isinstance(self.truth, Evaluation) and self.truth.steps_left != 0 else None

    def _read(self, result: Result | Step) -> Array:
        return np.array([_real(getattr(result, table)[key]) for table, key in self.entries])

    def _fits(self, values: Array, *, loosely: bool = False) -> bool:
        leeway = _LEFT_OVER * np.abs(self.errors[np.isfinite(self.errors)]).max(initial=0)
        allowed = np.maximum(self.slack, leeway if loosely else np.minimum(leeway, _NOISE * np.abs(self.claimed)))
        return bool(((self.claimed == values) | (np.abs(self.claimed - values) <= allowed)).all())

    def sentence(self) -> str | None:
        if self.mdp.parameters or any(self.mdp.definition.features()):
            return None
        with np.errstate(all="ignore"):
            if self._fits(self.true):
                return None
            mistakes = itertools.chain(
                self._slips(), self._limit(), self._sweeps(), self._policies(), self._discounts()
            )
            found = next((sentence for sentence, values in mistakes if self._fits(values)), None)
            return found or next((said for said, values in self._offset() if self._fits(values, loosely=True)), None)

    def _slips(self) -> Iterator[Mistake]:
        def said(sentence: str, hint: str) -> str:
            return hint if self.hides_truth else sentence

        sign = "Each value has the wrong sign, as if costs and rewards were mixed up."
        yield said(sign, "Look again at which numbers are costs, and which are rewards."), -self.true
        if 0 < (discount := to_float(self.mdp.discount)) < 1:
            early = "Each value is discounted once too often: the first reward should not be."
            yield said(early, "Look again at how each reward is discounted."), discount * self.true
        moved = np.empty_like(self.true)
        moved[np.argsort(self.claimed, kind="stable")] = np.sort(self.true)
        wrong = [
            key for (_, key), is_wrong in zip(self.entries, np.abs(self.errors) > self.slack, strict=True) if is_wrong
        ]
        swapped = (
            f"The values of {tables.label(wrong[0])} and {tables.label(wrong[1])} are swapped."
            if len(wrong) == 2
            else f"The values are right, but swapped among the states {listing(wrong)}."
        )
        yield said(swapped, "Look again at how you laid the answer out."), moved

    def _limit(self) -> Iterator[Mistake]:
        if self.origin and self.origin.sweep is not None and self.mdp.horizon is None and self._is_small():
            yield from self._solved("These are the converged values, not those of this sweep.", self.mdp, self.policy)

    def _offset(self) -> Iterator[Mistake]:
        acting = np.array([table != "values" or bool(self.mdp.actions(key)) for table, key in self.entries])
        for shifted in (acting, np.ones_like(acting)):
            if shifted.sum() > 1:
                offset = (self.errors[shifted].max() + self.errors[shifted].min()) / 2
                cause = "the iteration stopped early, or they are relative values"
                yield f"The values are all off by one constant, as when {cause}.", self.true + offset * shifted

    @cached_property
    def _positions(self) -> Array:
        """Into the values by state, followed by those by choice."""
        store = self.mdp.definition.store
        pairs = (key for table, key in self.entries if table == "q_values" and type(key) is tuple)
        choices: dict[Hashable, int] = {pair: store.choice(*pair) for pair in pairs}
        return np.array(
            [
                len(store.states) + choices[key] if table == "q_values" else store.position(key)
                for table, key in self.entries
            ]
        )

    def _swept(self, mdp: MDP, start: Mapping[Hashable, sympy.Expr | float] | None) -> Iterator[Array]:
        """The entries after each sweep."""
        plan = None if self.policy is None else read_policy(mdp, self.policy)
        problem = compile_problem(mdp.definition, field := float_field(mdp.definition, plan))
        chain = None if plan is None else problem.under(plan.rules[0])
        vector: Vector = field.constants(problem.size)
        if start is not None:
            vector = field.vector(np.array([_real(start[state]) for state in mdp.states]))
        elif mdp.horizon is not None:
            vector = final_values(mdp.definition, problem)
        while True:
            q = problem.q(vector)
            vector = problem.greedy(order_of(field), q)[0] if chain is None else chain.q(vector)
            yield np.concatenate((vector.mid, q.mid))[self._positions]

    def _sweeps(self) -> Iterator[Mistake]:
        own = self.origin.sweep if self.origin else None
        most = _MOST_SWEEPS if len(self.entries) > 1 else _EARLY_SWEEPS  # some late sweep fits any one near miss
        most = min(most, _SWEPT_ENTRIES // (len(self.mdp.definition.store.targets) + 1))
        starts: dict[str, Mapping[Hashable, sympy.Expr | float] | None] = {
            "": self.origin.start if self.origin else None
        }
        if (own_rewards := self.mdp.as_steps.state_rewards) and self.mdp.terminal:
            worth = dict.fromkeys(self.mdp.states, 0.0) | {s: own_rewards.get(s, 0.0) for s in self.mdp.terminal}
            starts[", with the terminal states at their rewards from the start"] = worth
        if own is not None and starts[""] is not None and any(x != 0 for x in starts[""].values()):
            starts[", starting from 0 everywhere"] = None
        for how, start in starts.items() if self.mdp.criterion != "average" else ():
            for count, values in enumerate(itertools.islice(self._swept(self.mdp, start), most), 1):
                if self.mdp.horizon is not None and own is None and not how:
                    yield f"These are the values with {tables.count(count, 'step')} left.", values
                elif count != own or how:
                    ending = "" if own is not None else ", before they have converged"
                    yield f"These are the values after {tables.count(count, 'sweep')}{how}{ending}.", values
                elif self.origin and self.origin.in_place:
                    yield "These are the values of a sweep that updates all states at once, not in place.", values
                if np.allclose(values, self.true, rtol=1e-9, atol=0) and own is None:
                    break

    def _is_small(self) -> bool:
        return len(self.mdp.definition.store.targets) <= _SOLVED_ENTRIES

    def _solved(self, sentence: str, mdp: MDP, policy: object) -> Iterator[Mistake]:
        with contextlib.suppress(ExactMDPError):  # the mistake gives no values
            result = solve(mdp, method="numeric") if policy is None else evaluate(mdp, policy, method="numeric")
            yield sentence, self._read(result)

    def _deterministic(self) -> Iterator[Array]:
        """The policy that comes nearest to giving the claims, and then each one, if there are few."""
        store, problem = (
            self.mdp.definition.store,
            compile_problem(self.mdp.definition, float_field(self.mdp.definition)),
        )
        guess = np.array([_real(self.truth.values[state]) for state in store.states])
        is_value = self._positions < len(guess)
        guess[self._positions[is_value]] = self.claimed[is_value]
        misfit = np.abs(problem.advantages(problem.field.vector(np.nan_to_num(guess))).mid)
        yield best_in_rows(-np.nan_to_num(misfit), store.first)
        choices = [range(low, high) for low, high in itertools.pairwise(store.first.tolist())]
        if math.prod(map(len, choices)) <= _MOST_POLICIES:
            yield from map(np.array, itertools.product(*choices))

    def _policies(self) -> Iterator[Mistake]:
        if not self._is_small() or (self.origin and self.origin.sweep is not None) or self.mdp.horizon == 0:
            return
        asked = "the optimal one" if self.policy is None else "the one that was asked for"
        if self.policy is not None:
            yield from self._solved("These are the optimal values, not the policy's.", self.mdp, None)
        yield from self._solved(f"These are the values of the uniform policy, not {asked}.", self.mdp, "uniform")
        for choices in self._deterministic():
            policy = ActionMap(self.mdp, "policy", Rule(choices))
            taken = [f"{policy.cell(s)} in {tables.label(s)}" for s in policy if len(self.mdp.actions(s)) > 1]
            named = ", ".join([*taken[:12], *["..."] * (len(taken) > 12)])
            yield from self._solved(f"These are the values of another policy than {asked}: {named}.", self.mdp, policy)

    def _discounts(self) -> Iterator[Mistake]:
        if self.mdp.criterion != "total" or not self._is_small():
            return
        for discount in _DISCOUNTS if len(self.entries) > 1 else _DISCOUNTS[:6]:
            other = self.mdp.replace(discount=discount)
            sentence = f"These are the values with discount {decimal(other.discount)}."
            if self.origin and self.origin.sweep:
                yield (
                    sentence,
                    next(itertools.islice(self._swept(other, self.origin.start), self.origin.sweep - 1, None)),
                )
            else:
                yield from self._solved(sentence, other, self.policy)

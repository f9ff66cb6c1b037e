"""Policy iteration and modified policy iteration, with every round kept."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import sympy

from exactmdp import tables
from exactmdp.algebra import printing
from exactmdp.algebra.arrays import Array, first_in_rows
from exactmdp.algebra.domain import Domain
from exactmdp.errors import ExactMDPError, NoValueError, quote
from exactmdp.model.graph import Graph
from exactmdp.model.mdp import MDP
from exactmdp.model.policy import ActionMap, read_policy
from exactmdp.results.evaluation import evaluate
from exactmdp.results.methods import DEFAULT_TOLERANCE, check_arguments
from exactmdp.results.values import ActionValues
from exactmdp.solvers.criteria import sign_of
from exactmdp.solvers.guessing import ending_policy
from exactmdp.teaching.claims import is_infinite
from exactmdp.teaching.optimality import check_policy
from exactmdp.teaching.steps import Step, Trace
from exactmdp.teaching.sweeps import Sweeper, check_count, guarantee
from exactmdp.teaching.truth import Truth

_SCORE_ROUNDING = 1e-12  # relative; covers summing the next state's gains in floats


def policy_iteration(
    mdp: MDP,
    *,
    start: Any = None,
    sweeps: int | None = None,
    start_values: Any = None,
    max_rounds: int = 1000,
    method: str = "auto",
) -> Trace:
    """Every round of policy iteration: a policy, its values, and the Q by which it is improved.

    A state keeps its action unless another is strictly better, and then takes the first of the best. The last
    :class:`Step` holds an optimal policy if ``trace.converged`` is true. It is false if ``max_rounds`` ran out, or if
    at discount 1 no single switch helps although the policy is not optimal. With free parameters, each comparison
    must come out the same way on the whole domain.

    Parameters
    ----------
    start
        The first policy, in any form that :func:`evaluate` takes. The default is each state's first action, or at
        discount 1 a policy that ends wherever one can.
    sweeps
        For modified policy iteration, the sweeps that stand in for each evaluation. It stops when the policy stays the
        same and is optimal; its values have then not converged.
    start_values
        The values that the first sweep starts from. Without ``start``, the first policy is greedy for them.

    Examples
    --------
    >>> import exactmdp as em
    >>> [dict(step.policy) for step in em.policy_iteration(em.examples.racing_car())]
    [{'cool': 'slow', 'warm': 'slow'}, {'cool': 'fast', 'warm': 'slow'}]
    """
    check_arguments(mdp, method, DEFAULT_TOLERANCE)
    max_rounds = check_count(max_rounds, "max_rounds", 1)
    if mdp.horizon is not None:
        raise ExactMDPError(
            "policy iteration needs a model without a horizon; use value_iteration, or solve(mdp).stage"
        )
    if sweeps is not None and mdp.criterion == "average":
        raise ExactMDPError("sweeps= does not apply to the average criterion; leave it out, or use value_iteration")
    rounds = _Rounds(mdp, None if sweeps is None else check_count(sweeps, "sweeps", 1), start, start_values, method)
    steps: list[Step] = []
    policy, ending = rounds.first_policy, f"stopped at max_rounds={max_rounds}, not finished"
    while len(steps) < max_rounds:
        steps.append(rounds.step(f"round {len(steps) + 1}", policy))
        improved = _improved(steps[-1])
        if isinstance(policy, ActionMap) and np.array_equal(improved.choices, policy.choices):  # type: ignore[arg-type]
            if (sweeps is None and (mdp.discount != 1 or mdp.criterion == "average")) or rounds.is_optimal(policy):
                ending = "optimal"
                break
            if sweeps is None or (len(steps) > 1 and steps[-1].values == steps[-2].values):
                ending = "stuck at a policy that is not optimal; start from another"
                break
        policy = improved
    name = "Policy iteration" if sweeps is None else f"Modified policy iteration with {tables.count(sweeps, 'sweep')}"
    title = f"{name} ({guarantee(rounds.exact, rounds.numeric)}), {tables.count(len(steps), 'round')}: {ending}"
    return Trace(mdp, title, steps, exact=rounds.exact, converged=ending == "optimal")


def _improved(step: Step) -> ActionMap:
    assert step.greedy_actions is not None
    mdp, greedy = step.values.mdp, step.greedy_actions.flags
    assert greedy is not None
    choices = first_in_rows(greedy, mdp.definition.store.first)
    if isinstance(step.policy, ActionMap):
        choices = np.where(greedy[step.policy.choices], step.policy.choices, choices)  # type: ignore[arg-type]
    return ActionMap(mdp, "policy", choices=choices)


class _Rounds:
    """Evaluates one policy after another, in full or by sweeps."""

    def __init__(self, mdp: MDP, sweeps: int | None, start: Any, start_values: Any, method: str) -> None:
        self.mdp, self.sweeps, self.method = mdp, sweeps, method
        if callable(start):  # a trace pickles, and a function may not
            start = {state: start(state) for state in mdp.states if mdp.actions(state)}
        plan = None if start is None else read_policy(mdp, start)
        self.domain = mdp.definition.domain if plan is None else plan.domain
        self.exact, self.numeric = True, False
        self._optimum = Truth(mdp)
        self._verdicts: dict[bytes, bool] = {}
        if sweeps is not None or start_values is not None:
            self.sweeper = Sweeper(mdp, plan, start_values, method, "start_values")
            self.domain = self.sweeper.domain
        if plan is not None:
            rule = plan.rules[0]
            is_mixed = len(rule.choices) > len(mdp.states)
            self.first_policy = start if is_mixed else ActionMap(mdp, "policy", choices=rule.choices)
        elif start_values is not None:
            self.first_policy = _improved(self._look_ahead("start", None))
        else:
            self.first_policy = ActionMap(mdp, "policy", choices=_default_choices(mdp))

    def step(self, title: str, policy: Any) -> Step:
        if self.sweeps is not None:
            plan = read_policy(self.mdp, policy)
            chain = self.sweeper.problem.under(plan.rules[0], plan.inexact)
            for _ in range(self.sweeps):
                self.sweeper.evaluate(chain, in_place=False)
            self.exact, self.numeric = self.sweeper.exact, self.sweeper.numeric
            return self._look_ahead(title, policy)
        try:
            result, average = evaluate(self.mdp, policy, method=self.method), self.mdp.criterion == "average"
        except NoValueError as error:
            raise NoValueError(f"{title}: {error}; or start from another policy") from None
        self.exact, self.numeric = self.exact and result.exact, self.numeric or result.method == "numeric"
        greedy = self._greedy(title, result.q_values, result.values if average else None)
        return Step(title, result.values, policy, result.q_values, greedy, result.bias if average else None)

    def _look_ahead(self, title: str, policy: Any) -> Step:
        q = self.sweeper.problem.backup(self.sweeper.vector)
        shown = self.sweeper.action_values(q)
        if self.domain.parameters:
            greedy = self._greedy(title, shown)
        else:
            greedy = ActionMap(self.mdp, "greedy actions", flags=self.sweeper.best(self.sweeper.problem, q)[1])
        return Step(title, self.sweeper.values(), policy, shown, greedy)

    def _greedy(self, title: str, q: ActionValues, gain: Any = None) -> ActionMap:
        """Under the average criterion, the next state's gain counts first and Q breaks its ties."""
        mdp, store = self.mdp, self.mdp.definition.store
        flags = store.is_terminal[store.owner].copy()
        gains = [] if gain is None else list(gain.values())
        varying = any(abs(g - gains[0]) > 2 * gain.error_bound if gain.error_bound else g != gains[0] for g in gains)
        for position, state in enumerate(mdp.states):
            actions = best = mdp.actions(state)
            place = f"{title}, state {quote(state)}"
            if varying and len(best) > 1:
                means = [sum(p * gain[target] for p, target, _ in mdp.outcomes(state, action)) for action in best]
                bound = gain.error_bound and gain.error_bound + _SCORE_ROUNDING * max(map(abs, gains))
                best = self._best(best, means, bound, place)
            if len(best) > 1:
                best = self._best(best, [q[state, action] for action in best], q.error_bound, place)
            flags[[store.first[position] + actions.index(action) for action in best]] = True
        return ActionMap(mdp, "greedy actions", flags=flags)

    def _best(
        self, actions: Sequence[Hashable], scores: Sequence[Any], bound: float, place: str
    ) -> tuple[Hashable, ...]:
        direction = sign_of(self.mdp.definition)
        if bound:
            floats = [-np.inf if np.isnan(x) else x for x in (direction * float(score) for score in scores)]
            return tuple(a for a, score in zip(actions, floats, strict=True) if score >= max(floats) - 2 * bound)
        scores = scores if direction > 0 else [-score for score in scores]
        leader = scores[0]
        for score in scores[1:]:
            leader = score if _signs(score, leader, self.domain) in ({1}, {0, 1}) else leader
        signs = [_signs(score, leader, self.domain) for score in scores]
        if any(1 in found for found in signs):  # the first pass can miss a leader that follows an undecided pair
            winners = [x for x in scores if all(1 not in _signs(other, x, self.domain) for other in scores)]
            if not winners:
                rival = scores[next(i for i, found in enumerate(signs) if 1 in found)]
                raise ExactMDPError(
                    f"{place}: whether {printing.brief(direction * rival)} beats {printing.brief(direction * leader)} "
                    "depends on the parameters; fix them with subs(...), narrow them with replace(assume=...), "
                    "or read solve(mdp).regions"
                )
            signs = [_signs(score, winners[0], self.domain) for score in scores]
        return tuple(action for action, found in zip(actions, signs, strict=True) if found == {0})

    def is_optimal(self, policy: ActionMap) -> bool:
        assert policy.choices is not None
        key = policy.choices.tobytes()
        if key not in self._verdicts:
            checks = check_policy(self._optimum, [{state: (action,) for state, action in policy.items()}])
            self._verdicts[key] = all(check.verdict.ok for check in checks)
        return self._verdicts[key]


def _signs(left: Any, right: Any, domain: Domain) -> set[int]:
    """The signs that ``left - right`` may take. An action with no value ranks below every other."""
    if left == right:
        return {0}
    if is_infinite(left) or is_infinite(right):
        ranks = [(-2 if x is sympy.nan else 1 if x > 0 else -1) if is_infinite(x) else 0 for x in (left, right)]
        return {int(np.sign(ranks[0] - ranks[1]))}
    if left.is_Rational and right.is_Rational:
        return {1 if left.p * right.q > right.p * left.q else -1}
    if left.has(sympy.Piecewise) or right.has(sympy.Piecewise):
        return {-1, 0, 1}
    return domain.possible_signs(left - right)


def _default_choices(mdp: MDP) -> Array:
    store = mdp.definition.store
    if mdp.discount != 1 or mdp.criterion == "average":
        return store.first[:-1]
    return ending_policy(Graph(store.first, store.starts, store.targets), None)

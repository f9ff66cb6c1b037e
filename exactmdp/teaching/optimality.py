"""Judging a policy that is claimed to be optimal."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import sympy

from exactmdp import tables
from exactmdp.algebra.arrays import mask_of
from exactmdp.errors import ExactMDPError, NoValueError, listing
from exactmdp.model.graph import Graph
from exactmdp.model.mdp import MDP
from exactmdp.model.policy import read_policy
from exactmdp.model.substitution import number
from exactmdp.results.evaluation import evaluate
from exactmdp.results.solution import solve
from exactmdp.teaching.claims import is_infinite
from exactmdp.teaching.identities import difference, identical
from exactmdp.teaching.layouts import actions_by_state
from exactmdp.teaching.report import Check, Verdict, point_text, subject_of, with_decimal
from exactmdp.teaching.truth import Truth

Choices = dict[Hashable, Any]  # by state, a tuple of actions or a mapping from action to probability


def read_choices(mdp: MDP, given: Any, place: str) -> list[Choices]:
    """The claim for each step, first step first. A single policy speaks of the first step alone."""
    by_step = isinstance(given, (list, tuple)) and all(isinstance(step, Mapping) or callable(step) for step in given)
    if mdp.horizon is None or not by_step:
        return [_checked(mdp, actions_by_state(mdp, given, place), place)]
    if len(given) != mdp.horizon:
        raise ExactMDPError(
            f"{place}: the list has {len(given)} policies and the horizon is {mdp.horizon}; give one for each step"
        )
    return [_checked(mdp, actions_by_state(mdp, step, place), place) for step in given]


def _checked(mdp: MDP, choices: Choices, place: str) -> Choices:
    """Mixtures must be distributions, and lose the actions that they never take."""
    mixed = {state: entry for state, entry in choices.items() if isinstance(entry, Mapping)}
    if not mixed:
        return choices
    plan = read_policy(mdp, lambda state: mixed.get(state, mdp.actions(state)[0]))
    if extra := [name for name in plan.domain.parameters if name not in mdp.parameters]:
        raise ExactMDPError(f"{place}: the parameters {listing(extra)} are free; give numbers for them")
    return choices | {s: {a: p for a, p in entry.items() if number(p) != 0} for s, entry in mixed.items()}


def gaps_in(mdp: MDP, choices: Choices) -> list[Hashable]:
    """The states that have a choice to make and no claim."""
    return [state for state in mdp.states if state not in choices and len(mdp.actions(state)) > 1]


def check_policy(truth: Truth, steps: list[Choices]) -> list[Check]:
    if truth.mdp.parameters:
        return _check_on_domain(truth, steps)
    return _check_steps(truth.mdp, truth.result, steps)


def _check_steps(mdp: MDP, solution: Any, steps: list[Choices]) -> list[Check]:
    if mdp.horizon is None:
        return _check_stationary(mdp, solution, steps[0])
    checks = []
    for taken, choices in enumerate(steps):
        stage = solution.stage(mdp.horizon - taken)
        for state, entry in choices.items():
            check = _check_state(stage, state, entry)
            suffix = f", {tables.count(mdp.horizon - taken, 'step')} left" if len(steps) > 1 else ""
            checks.append(dataclasses.replace(check, subject=check.subject + suffix))
    return checks


def _gap(best: Any, other: Any, mdp: MDP) -> Any:
    """How far a value falls short of the best."""
    if best == other:
        return sympy.S.Zero
    if isinstance(best, float) or isinstance(other, float):
        best, other = float(best), float(other)
    return best - other if mdp.objective == "max" else other - best


def _check_state(solution: Any, state: Hashable, entry: Any) -> Check:
    """Whether each claimed action is greedy. Floats can show only that it is within their bound of that."""
    greedy = solution.greedy_actions[state]
    verdict = Verdict.ROUNDED if solution.method == "numeric" and len(greedy) > 1 else Verdict.EXACT
    check = Check(state, subject_of("policy", state), ", ".join(map(tables.label, entry)), greedy, verdict)
    losses = {action: _loss(solution, state, action) for action in entry if action not in greedy}
    if not losses:
        return check
    action, better = next(iter(losses)), solution.policy[state]
    note = f"{tables.label(better)} is better; taking {tables.label(action)} once loses {with_decimal(losses[action])}"
    return dataclasses.replace(check, verdict=Verdict.WRONG, note=note, better=better, loss=losses[action])


def _loss(solution: Any, state: Hashable, action: Hashable) -> Any:
    mdp = solution.mdp
    if mdp.criterion != "average":
        return _gap(solution.values[state], solution.q_values[state, action], mdp)
    gain = sum(p * solution.values[target] for p, target, _ in mdp.outcomes(state, action))
    if _differ(solution.values[state], gain, 2 * solution.error_bound):
        return sympy.oo  # a lower gain loses something at every later step
    return _gap(solution.bias[state], solution.q_values[state, action], mdp)


def _differ(left: Any, right: Any, bound: float) -> bool:
    if bound and not is_infinite(left) and not is_infinite(right):
        return abs(float(left) - float(right)) > bound
    return float(left) != float(right) if bound else not identical(left, right)


def attained(mdp: MDP, steps: list[Choices]) -> Any:
    """The policy's values. Without a horizon it may leave choices open, and the best is made of them."""
    policies = [{s: entry if isinstance(entry, Mapping) else entry[0] for s, entry in step.items()} for step in steps]
    if mdp.horizon is not None:
        return evaluate(mdp, policies)
    [choices] = steps
    if not gaps_in(mdp, choices) and all(isinstance(entry, Mapping) or len(entry) == 1 for entry in choices.values()):
        return evaluate(mdp, policies[0])
    table: dict[Hashable, Any] = {}
    for state in mdp.states:
        entry = choices.get(state, mdp.actions(state))
        table[state] = {action: mdp.outcomes(state, action) for action in entry}
        if isinstance(entry, Mapping):
            mixture = [(number(entry[a]) * p, *rest) for a, outcomes in table[state].items() for p, *rest in outcomes]
            table[state] = {"mixture": mixture}
    return solve(MDP(table, **mdp.options))


def _check_stationary(mdp: MDP, solution: Any, choices: Choices) -> list[Check]:
    checks = {state: _check_state(solution, state, entry) for state, entry in choices.items()}
    if mdp.discount != 1:
        return list(checks.values())
    # Undiscounted, greedy actions may loop for ever, and for the gain an action need not be greedy.
    store = mdp.definition.store
    graph = Graph(store.first, store.starts, store.targets)
    allowed = np.ones(len(store.actions), dtype=bool)
    allowed[mask_of([store.position(state) for state in choices], graph.size)[store.owner]] = False
    allowed[[store.choice(state, action) for state, entry in choices.items() for action in entry]] = True
    try:
        own = attained(mdp, [choices])
        bound = own.error_bound + solution.error_bound
        short = {s: own.values[s] for s in choices if _differ(own.values[s], solution.values[s], bound)}
    except NoValueError:
        endless = graph.can_reach(~graph.can_reach(store.is_terminal, allowed), allowed)
        short = {state: sympy.nan for state in choices if endless[store.position(state)]}
    fine = Verdict.ROUNDED if solution.method == "numeric" else Verdict.EXACT
    for state, entry in choices.items():
        check = checks[state]
        if not check.verdict.ok and state not in short and _may_attain_anyway(check, entry, solution):
            checks[state] = Check(state, check.subject, check.claimed, (*dict.fromkeys([*check.truth, *entry]),), fine)
    blamed = mask_of([store.position(state) for state, check in checks.items() if not check.verdict.ok], graph.size)
    explained = graph.can_reach(blamed, allowed)
    for state, value in short.items():
        if not explained[store.position(state)] and list(choices[state]) != [solution.policy[state]]:
            checks[state] = _looping(checks[state], solution, value)
    return list(checks.values())


def _may_attain_anyway(check: Check, entry: Any, solution: Any) -> bool:
    """A passing loss leaves the gain as it is, and any share of an infinite value is infinite."""
    if solution.mdp.criterion == "average":
        return len(entry) == 1 or check.loss != sympy.oo
    return isinstance(entry, Mapping) and is_infinite(solution.values[check.key])


def _looping(check: Check, solution: Any, value: Any) -> Check:
    better, best = solution.policy[check.key], solution.values[check.key]
    worth = "has no value in some state" if value is sympy.nan else f"is worth {with_decimal(value)}"
    note = (
        f"{tables.label(better)} is better; {check.claimed} has the same Q, but the policy then goes round a loop and "
        f"{worth}, where the optimum is {with_decimal(best)}"
    )
    loss = _gap(best, value, solution.mdp)
    return dataclasses.replace(check, truth=(better,), verdict=Verdict.WRONG, note=note, better=better, loss=loss)


def _check_on_domain(truth: Truth, steps: list[Choices]) -> list[Check]:
    """The claim is that the policy is optimal for every value of the parameters. It is refuted at single points."""
    checks: dict[str, Check] = {}
    for point in _doubtful_points(truth, steps):
        mdp = truth.mdp.subs(point)
        at_point = [{state: _entry_at(entry, point) for state, entry in choices.items()} for choices in steps]
        for check in _check_steps(mdp, truth.result.at(point), at_point):
            earlier = checks.get(check.subject)
            if earlier is None or earlier.verdict.ok:
                if not check.verdict.ok:
                    found = dataclasses.replace(
                        check, note=f"at {point_text(point)}, {check.note}", counterexample=point
                    )
                else:
                    always = tuple(action for action in check.truth if earlier is None or action in earlier.truth)
                    found = dataclasses.replace(check, truth=always)
                checks[check.subject] = found
    return list(checks.values())


def _entry_at(entry: Any, point: dict[str, Any]) -> Any:
    if not isinstance(entry, Mapping):
        return entry
    shares = {action: number(share) for action, share in entry.items()}
    return {a: share.xreplace({s: point[s.name] for s in share.free_symbols}) for a, share in shares.items()}


def _doubtful_points(truth: Truth, steps: list[Choices]) -> list[dict[str, Any]]:
    """Each region's sample, and a point of the region where the claim falls short of the optimum, if there is one."""
    mdp, points = truth.mdp, []
    own = attained(mdp, steps) if mdp.discount == 1 and mdp.horizon is None else None
    for region, patch in truth.patches:
        pairs = [(own.values[state], region.values[state]) for state in steps[0]] if own is not None else []
        for taken, choices in enumerate(steps if mdp.criterion != "average" else []):
            stage = region if mdp.horizon is None else region.stage(mdp.horizon - taken)
            pairs += [
                (stage.q_values[state, action], stage.values[state])
                for state, entry in choices.items()
                for action in entry
                if action not in stage.greedy_actions[state]
            ]
        differences = (difference(claimed, best, patch) for claimed, best in pairs)
        first = next((found.point for found in differences if found is not None), None)
        points += [dict(region.sample), *([first] if first not in (None, region.sample) else [])]
    return points

"""Judging a policy that is claimed to be optimal."""

from collections.abc import Hashable, Mapping
from dataclasses import replace

import sympy

from exactmdp.algebra.arrays import mask_of
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.numbers import read_number, substitute
from exactmdp.checking.claims import exactly, is_close, is_infinite
from exactmdp.checking.identities import Point, difference
from exactmdp.checking.layouts import Entry, actions_by_state
from exactmdp.checking.report import Check, Verdict, missing, point_text, subject_of
from exactmdp.checking.ties import choice_mask, unproved
from exactmdp.checking.truth import Truth
from exactmdp.display import printing, tables
from exactmdp.display.decimals import with_decimal
from exactmdp.errors import ExactMDPError, NoValueError, UndecidedError, fixing, listing
from exactmdp.model.mdp import MDP
from exactmdp.model.policy import read_policy
from exactmdp.results.base import Result
from exactmdp.results.evaluation import evaluate
from exactmdp.results.solution import Region, Solution, solve
from exactmdp.solvers.criteria import criterion_of

type Choices = dict[Hashable, Entry]


def read_choices(
    mdp: MDP, given: object, place: str, unread: list[Check] | None = None
) -> tuple[list[Choices], list[Check]]:
    """The claim for each step, first step first, and its blanks. A single policy speaks of the first step alone."""
    listed = given if isinstance(given, (list, tuple)) else [None]
    if mdp.horizon is None or not all(isinstance(step, Mapping) or callable(step) for step in listed):
        listed = [given]
    elif len(listed) != mdp.horizon:
        raise ExactMDPError(
            f"{place}: the list has {len(listed)} policies and the horizon is {mdp.horizon}; give one for each step"
        )
    steps = [_checked(mdp, actions_by_state(mdp, step, place, unread), place) for step in listed]
    blanks = [
        missing(state, subject_of("policy", state) + _suffix(steps, taken))
        for taken, choices in enumerate(steps)
        for state, entry in choices.items()
        if not entry
    ]
    return [{state: entry for state, entry in choices.items() if entry} for choices in steps], blanks


def _suffix(steps: list[Choices], taken: int) -> str:
    return f", {tables.count(len(steps) - taken, 'step')} left" if len(steps) > 1 else ""


def _checked(mdp: MDP, choices: Choices, place: str) -> Choices:
    """Mixtures must be distributions, and lose the actions that they never take."""
    mixed = {state: entry for state, entry in choices.items() if isinstance(entry, Mapping)}
    if not mixed:
        return choices
    plan = read_policy(mdp, lambda state: mixed.get(state, mdp.actions(state)[0]))
    if extra := [name for name in plan.domain.parameters if name not in mdp.parameters]:
        raise ExactMDPError(f"{place}: the parameters {listing(extra)} are free; give numbers for them")
    return choices | {s: {a: p for a, p in entry.items() if read_number(p) != 0} for s, entry in mixed.items()}


def gaps_in(mdp: MDP, choices: Choices) -> list[Hashable]:
    """The states that have a choice to make and no claim."""
    return [state for state in mdp.states if state not in choices and len(mdp.actions(state)) > 1]


def check_policy(truth: Truth, steps: list[Choices]) -> list[Check]:
    """In floats, a check passes unless the error bound refutes it."""
    if truth.mdp.parameters:
        return _check_on_domain(truth, steps)
    return _check_steps(truth.solution, steps)


def prove_policy(truth: Truth, steps: list[Choices]) -> list[Check]:
    """Each check has a proof. If some fail and the rest have none, the failures come back alone."""
    if truth.mdp.constraints and not truth.mdp.parameters:
        return [_check_within_bounds(truth.mdp, steps[0])]
    is_ordinary = not any(truth.mdp.definition.features())
    if truth.mdp.parameters:
        is_greedy_enough = truth.criterion.is_continuous or truth.criterion.ranks_policies
        if truth.mdp.constraints or not (is_ordinary or is_greedy_enough):
            raise ExactMDPError(f"optimal_policy: on a model of this kind, fix the parameters first, with {fixing()}")
        return _check_on_domain(truth, steps)
    for solution in truth.attempts():
        assert isinstance(solution, Solution)
        checks = _check_steps(solution, steps)
        if solution.method == "exact" or not (
            unsettled := unproved(solution, steps) if is_ordinary else list(steps[0])
        ):
            return checks
    if failures := [check for check in checks if not check.verdict.ok]:
        return failures
    raise UndecidedError(
        f"policy: floats, good to {solution.error_bound:.2g}, cannot rank the actions of "
        f"{tables.count(len(unsettled), 'state')} ({listing(unsettled)}), and the exact answer is out of reach; "
        "allow a loss with testing.assert_optimal_policy(mdp, policy, tolerance=1e-6)"
    )


def _check_within_bounds(mdp: MDP, choices: Choices) -> Check:
    """The policy as a whole must keep every bound, and have the optimal value at the start."""
    if gaps_in(mdp, choices) or any(not isinstance(entry, Mapping) and len(entry) > 1 for entry in choices.values()):
        raise ExactMDPError("optimal_policy: under constraints, give each state one action or one mixture")
    policy, check = selection(choices, 0), Check("policy", "policy", "as given", None, Verdict.EXACT)
    free = mdp.replace(constraints=(), initial=mdp.initial or mdp.states[0])
    for bound in mdp.constraints:
        total = evaluate(free.replace(reward=bound.lhs), policy, method="exact").initial_value
        if not bound.func(total, bound.rhs):
            return replace(
                check, verdict=Verdict.WRONG, note=f"it breaks {printing.brief(bound)}, with {with_decimal(total)}"
            )
    best = solve(mdp.replace(initial=free.initial), method="exact").initial_value
    if (loss := _gap(best, evaluate(free, policy, method="exact").initial_value, mdp)) == 0:
        return check
    return replace(check, verdict=Verdict.WRONG, note=f"it keeps the bounds, and loses {with_decimal(loss)}", loss=loss)


def _check_steps(solution: Solution, steps: list[Choices]) -> list[Check]:
    mdp = solution.mdp
    if mdp.horizon is None:
        return _check_stationary(solution, steps[0])
    checks = []
    for taken, choices in enumerate(steps):
        stage = solution.stage(mdp.horizon - taken)
        for state, entry in choices.items():
            check = _check_state(stage, state, entry)
            checks.append(replace(check, subject=check.subject + _suffix(steps, taken)))
    return checks


def _gap(best: sympy.Expr, other: sympy.Expr, mdp: MDP) -> sympy.Expr | float:
    """How far a value falls short of the best."""
    if best == other:
        return sympy.S.Zero
    if isinstance(best, float) or isinstance(other, float):
        best, other = float(best), float(other)
    return best - other if mdp.objective == "max" else other - best


def _check_state(solution: Solution, state: Hashable, entry: Entry) -> Check:
    """Whether each claimed action is greedy, or in floats whether it may be."""
    greedy = solution.greedy_actions[state]
    check = Check(state, subject_of("policy", state), ", ".join(map(tables.label, entry)), greedy, Verdict.EXACT)
    losses = {action: _loss(solution, state, action) for action in entry if action not in greedy}
    if not losses:
        return check
    action, better = next(iter(losses)), solution.policy[state]
    loss = f"taking {tables.label(action)} once loses {with_decimal(losses[action])}"
    note = f"{tables.label(better)} is better" + (f"; {loss}" if losses[action] else " at every discount near 1")
    return replace(check, verdict=Verdict.WRONG, note=note, better=better, loss=losses[action])


def _loss(solution: Solution, state: Hashable, action: Hashable) -> sympy.Expr | float:
    """What taking the action once costs. To fall short on a ranking before the last is to lose at every later step."""
    *earlier, (scores, levels) = solution._rankings
    for score, level in earlier:
        if not is_close(level[state], score[state, action], level.error_bound + score.error_bound):
            return sympy.oo
    return _gap(levels[state], scores[state, action], solution.mdp)


def _attained(mdp: MDP, choices: Choices, method: str) -> Result:
    """The values of a stationary policy. Where it leaves choices open, the best is made of them."""
    if not gaps_in(mdp, choices) and all(isinstance(entry, Mapping) or len(entry) == 1 for entry in choices.values()):
        return evaluate(mdp, selection(choices, 0), method=method)
    if not any(isinstance(entry, Mapping) for entry in choices.values()):
        allowed = choice_mask(mdp, {state: choices.get(state, mdp.actions(state)) for state in mdp.states})
        store = mdp.definition.stated
        return solve(mdp._derived(store.without_choices(~allowed & ~store.is_terminal[store.owner]), {}), method=method)
    if mdp.definition.source is not None:
        raise ExactMDPError(
            "optimal_policy: on a model of this kind, a claim with a mixture must give every state one entry"
        )
    table = {}
    for state in mdp.states:
        entry = choices.get(state, mdp.actions(state))
        table[state] = {action: mdp.outcomes(state, action) for action in entry}
        if isinstance(entry, Mapping):
            shares = _shares(entry)
            table[state] = {"mixture": [(shares[a] * p, t, r) for a in entry for p, t, r in table[state][a]]}
    return solve(MDP(table, **mdp.options), method=method)


def selection(choices: Choices, rank: int) -> dict[Hashable, object]:
    """The policy that takes each state's listed action of this rank, or else its last."""
    return {s: e if isinstance(e, Mapping) else e[min(rank, len(e) - 1)] for s, e in choices.items()}


def _shares(mixture: Mapping[Hashable, object]) -> dict[Hashable, sympy.Expr]:
    """Exact, and summing to 1 even if they were floats."""
    shares = {action: to_sympy(read_number(share)) for action, share in mixture.items()}
    total = sympy.Add(*shares.values())
    return {action: share / total for action, share in shares.items()} if total.is_number else shares


def _check_stationary(solution: Solution, choices: Choices) -> list[Check]:
    mdp = solution.mdp
    checks = {state: _check_state(solution, state, entry) for state, entry in choices.items()}
    if (criterion := criterion_of(mdp.definition)).is_continuous or criterion.ranks_policies:
        return list(checks.values())
    # Undiscounted, greedy actions may loop for ever, and for the gain an action need not be greedy.
    store, graph = mdp.definition.store, mdp.definition.graph
    allowed = choice_mask(mdp, {state: choices.get(state, mdp.actions(state)) for state in mdp.states})
    try:
        own = _attained(mdp, choices, "exact" if solution.method == "exact" else "auto")
        bound = exactly(own.error_bound) + exactly(solution.error_bound)
        short = {s: own.values[s] for s in choices if not is_close(own.values[s], solution.values[s], bound)}
    except NoValueError:
        endless = graph.can_reach(~graph.can_reach(store.is_terminal, allowed), allowed)
        short = {state: sympy.nan for state in choices if endless[store.position(state)]}
    not_greedy = {s: entry for s, entry in choices.items() if not checks[s].verdict.ok and s not in short}
    for state in _optimal_though_not_greedy(solution, not_greedy, choices):
        check, optimal = checks[state], dict.fromkeys([*solution.greedy_actions[state], *choices[state]])
        checks[state] = Check(state, check.subject, check.claimed, tuple(optimal), Verdict.EXACT)
    suboptimal = mask_of([store.position(state) for state, check in checks.items() if not check.verdict.ok], graph.size)
    explained = graph.can_reach(suboptimal, allowed)
    for state, value in short.items():
        if not explained[store.position(state)] and list(choices[state]) != [solution.policy[state]]:
            checks[state] = _looping(checks[state], solution, value)
    return list(checks.values())


def _optimal_though_not_greedy(solution: Solution, not_greedy: Choices, choices: Choices) -> list[Hashable]:
    """Of the states that attain the optimum with an action that is not greedy, those whose claim stands.

    Any share of an infinite value is infinite, and a passing loss leaves the gain as it is. Of actions that are listed
    as tied, only the best has been evaluated, so the others must be transient and keep the gain.
    """
    mdp = solution.mdp
    if not criterion_of(mdp.definition).has_bias:
        return [s for s, entry in not_greedy.items() if isinstance(entry, Mapping) and is_infinite(solution.values[s])]
    taken = choice_mask(mdp, {s: choices.get(s, [action]) for s, action in solution.policy.items()})
    mixed = choice_mask(mdp, {s: entry for s, entry in choices.items() if isinstance(entry, Mapping)})
    graph = mdp.definition.graph
    _, recurrent = graph.end_components(taken)
    while (leaving := recurrent & graph.owners_of(mixed & ~recurrent)[graph.owner]).any():  # a mixture cannot choose
        _, recurrent = graph.end_components(recurrent & ~leaving)
    return [
        state
        for state, entry in not_greedy.items()
        if isinstance(entry, Mapping)
        or len(entry) == 1
        or not any(
            recurrent[mdp.definition.store.choice(state, action)] or _loss(solution, state, action) == sympy.oo
            for action in entry
            if action not in solution.greedy_actions[state]
        )
    ]


def _looping(check: Check, solution: Solution, value: sympy.Expr) -> Check:
    better, best = solution.policy[check.key], solution.values[check.key]
    worth = "has no value in some state" if value is sympy.nan else f"is worth {with_decimal(value)}"
    note = (
        f"{tables.label(better)} is better; {check.claimed} has the same Q, but the policy then goes round a loop and "
        f"{worth}, where the optimum is {with_decimal(best)}"
    )
    loss = _gap(best, value, solution.mdp)
    return replace(check, truth=(better,), verdict=Verdict.WRONG, note=note, better=better, loss=loss)


def _check_on_domain(truth: Truth, steps: list[Choices]) -> list[Check]:
    """The claim is that the policy is optimal for every value of the parameters. It is refuted at single points."""
    checks: dict[str, Check] = {}
    for point in _test_points(truth, steps):
        at_point = [{state: _entry_at(entry, point) for state, entry in choices.items()} for choices in steps]
        for check in _check_steps(solve(truth.mdp.subs(point), method="exact"), at_point):
            earlier = checks.get(check.subject, check)
            if check.subject in checks and not earlier.verdict.ok:
                continue  # the first counterexample stands
            if check.verdict.ok:
                assert isinstance(check.truth, tuple) and isinstance(earlier.truth, tuple)
                checks[check.subject] = replace(check, truth=tuple(a for a in check.truth if a in earlier.truth))
            else:
                note = f"at {point_text(point)}, {check.note}"
                checks[check.subject] = replace(check, note=note, counterexample=point)
    return list(checks.values())


def _entry_at(entry: Entry, point: Point) -> Entry:
    if not isinstance(entry, Mapping):
        return entry
    shares = {action: substitute(share, point) for action, share in _shares(entry).items()}
    return {action: share for action, share in shares.items() if share != 0}


def _test_points(truth: Truth, steps: list[Choices]) -> list[Point]:
    """Each region's sample, and a point of the region where the claim falls short of the optimum, if there is one."""
    mdp, points = truth.mdp, []
    own = None if truth.criterion.is_continuous else _attained(mdp, steps[0], "exact")
    for region, cell in truth.cells:
        assert isinstance(region, Region)
        pairs = [(own.values[state], region.values[state]) for state in steps[0]] if own is not None else []
        for taken, choices in enumerate([] if truth.criterion.has_bias else steps):
            stage = region if mdp.horizon is None else region.stage(mdp.horizon - taken)
            pairs += [
                (stage.q_values[state, action], stage.values[state])
                for state, entry in choices.items()
                for action in entry
                if action not in stage.greedy_actions[state]
            ]
        differences = (difference(claimed, best, cell) for claimed, best in pairs)
        first = next((found.point for found in differences if found is not None), None)
        points += [dict(region.sample), *([first] if first not in (None, region.sample) else [])]
    return points

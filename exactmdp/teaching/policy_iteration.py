"""Policy iteration and modified policy iteration, with every round kept."""

import contextlib
import itertools
from collections.abc import Iterator

import numpy as np

from exactmdp.algebra.arrays import Array, first_in_rows
from exactmdp.algebra.numbers import whole
from exactmdp.budget import watched
from exactmdp.checking.optimality import Choices, check_policy, prove_policy
from exactmdp.checking.truth import Truth
from exactmdp.display import tables
from exactmdp.errors import ExactMDPError, NoValueError, UndecidedError
from exactmdp.model.mdp import MDP, check_model
from exactmdp.model.policy import ActionMap, Rule, read_policy
from exactmdp.results.base import greedy_map
from exactmdp.results.evaluation import evaluate
from exactmdp.results.methods import Method
from exactmdp.results.solution import solve
from exactmdp.results.traces import Origin, Step, Trace
from exactmdp.solvers import iteration
from exactmdp.solvers.criteria import criterion_of
from exactmdp.solvers.floating.guess import ending_policy
from exactmdp.teaching.value_iteration import Sweeper, guarantee


@watched("policy iteration")
def policy_iteration(
    mdp: MDP,
    *,
    start: object = None,
    sweeps: int | None = None,
    start_values: object = None,
    max_rounds: int = 1000,
    method: str = "auto",
) -> Trace:
    """Every round of policy iteration: a policy, its values, and the Q by which it is improved.

    A state keeps its action unless another is strictly better, and then takes the first of the best. The last
    :class:`Step` holds an optimal policy if ``trace.converged`` is true. It is false if ``max_rounds`` ran out, or if
    at discount 1 no single switch helps although the policy is not optimal. In floats it is true only with a
    proof that the policy is optimal. With free parameters, each comparison must come out the same way on the whole
    domain.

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
    check_model(mdp, serves=("durations", "rates", "a ratio"))
    Method.of(method, ())
    if mdp.horizon is not None:
        raise ExactMDPError(
            "policy iteration needs a model without a horizon; use value_iteration, or solve(mdp).stage"
        )
    if sweeps is not None and criterion_of(mdp.definition).has_bias:
        raise ExactMDPError("sweeps= does not apply to the average criterion; leave it out, or use value_iteration")
    rounds = _Rounds(mdp, None if sweeps is None else whole(sweeps, "sweeps"), start, start_values, method)
    steps = list(itertools.islice(rounds.steps(), most := whole(max_rounds, "max_rounds")))
    ending = rounds.ending or f"stopped at max_rounds={most}, not finished"
    name = "Policy iteration" if sweeps is None else f"Modified policy iteration with {tables.count(sweeps, 'sweep')}"
    title = f"{name} ({guarantee(rounds.exact, rounds.numeric)}), {tables.count(len(steps), 'round')}: {ending}"
    return Trace(mdp, title, tuple(steps), exact=rounds.exact, converged=ending == "optimal")


def _greedy_flags(step: Step) -> Array:
    assert step.greedy_actions is not None and step.greedy_actions.flags is not None
    return step.greedy_actions.flags


class _Rounds:
    """Records the solvers' own policy iteration, with each policy evaluated in full or by sweeps."""

    def __init__(self, mdp: MDP, sweeps: int | None, start: object, start_values: object, method: str) -> None:
        self.mdp, self.sweeps, self.method, self.store = mdp, sweeps, method, mdp.definition.store
        self.criterion, self.optimum = criterion_of(mdp.definition), Truth(mdp)
        self.exact, self.numeric, self.count, self.ending = True, False, 0, ""
        self.seen: set[bytes] = set()
        plan = None if start is None else read_policy(mdp, start)
        if sweeps is not None or start_values is not None:
            self.sweeper = Sweeper(mdp, plan, start_values, method, "start_values")
        if plan is not None:
            rule = plan.rules[0]
            self.start = rule if len(rule.choices) > len(mdp.states) else Rule(rule.choices)
        elif start_values is not None:
            self.start = Rule(first_in_rows(_greedy_flags(self._look_ahead("start", None)), self.store.first))
        elif self.criterion.is_continuous or self.criterion.has_bias:
            self.start = Rule(self.store.first[:-1])
        else:
            self.start = Rule(ending_policy(mdp.definition.graph, None))

    def steps(self) -> Iterator[Step]:
        """``ending`` is set before the last one is given."""
        policy, before = self.start.choices, None
        if self.start.shares is not None:
            yield (before := self._step(self.start))
            policy = first_in_rows(_greedy_flags(before), self.store.first)
        while not self.ending:  # with sweeps, the values go on changing under a policy that stays the same
            for latest in iteration.policy_iteration(self.store.first, policy, self._assess):
                if not (latest.signs > 0).any():
                    policy, self.ending = latest.policy, self._ending(latest.values, before)
                yield (before := latest.values)

    def _ending(self, step: Step, before: Step | None) -> str:
        """Why the run ends at a policy that improvement leaves as it is; nothing if the sweeps should go on."""
        assert step.policy is not None
        claim: list[Choices] = [{state: (action,) for state, action in step.policy.items()}]
        if self.sweeps is None and (self.criterion.is_continuous or self.criterion.has_bias):
            is_proved = not self.numeric  # the policy's values solve the optimality equations
        elif all(check.verdict.ok for check in check_policy(self.optimum, claim)):
            is_proved = self.optimum.solution.method == "exact"
        else:
            is_stuck = self.sweeps is None or (before is not None and step.values == before.values)
            return "stuck at a policy that is not optimal; start from another" if is_stuck else ""
        with contextlib.suppress(UndecidedError):
            if is_proved or all(check.verdict.ok for check in prove_policy(self.optimum, claim)):
                return "optimal"
        return "no action is better within the error bound"

    def _assess(self, policy: Array) -> iteration.Round[Step]:
        if self.sweeps is None and policy.tobytes() in self.seen:
            solve(self.mdp)  # says why, if the model has no optimum
            raise NoValueError(f"round {self.count + 1} returns to an earlier policy; start from another, or use solve")
        self.seen.add(policy.tobytes())
        step = self._step(Rule(policy))
        greedy = _greedy_flags(step)
        return iteration.Round(policy, step, (greedy & ~greedy[policy][self.store.owner]).astype(np.int8))

    def _step(self, rule: Rule) -> Step:
        self.count += 1
        title, policy = f"round {self.count}", ActionMap(self.mdp, "policy", rule)
        if self.sweeps is not None:
            chain = self.sweeper.problem.under(rule)
            for _ in range(self.sweeps):
                self.sweeper.evaluate(chain, in_place=False)
            self.exact, self.numeric = self.sweeper.exact, self.sweeper.numeric
            return self._look_ahead(title, policy)
        try:
            result = evaluate(self.mdp, policy, method=self.method)
            greedy = result.greedy_actions
        except NoValueError as error:
            raise NoValueError(f"{error}; or start from another policy").within(title) from None
        except ExactMDPError as error:
            raise error.within(title) from None
        self.exact, self.numeric = self.exact and result.exact, self.numeric or result.method == "numeric"
        bias = result.bias if self.criterion.has_bias else None
        return Step(title, result.values, policy, result.q_values, greedy, bias)

    def _look_ahead(self, title: str, policy: ActionMap | None) -> Step:
        sweeper = self.sweeper
        q = sweeper.problem.q(sweeper.vector)
        greedy = greedy_map(self.mdp, sweeper.problem.greedy(sweeper.order, q)[2])
        return Step(title, sweeper.values(), policy, sweeper.action_values(q), greedy, _origin=Origin(is_partial=True))

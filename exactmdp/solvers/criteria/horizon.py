"""A finite horizon, by backward induction (Bellman, 1957; Puterman, *Markov Decision Processes*, section 4.5).

    V_0 is the final reward, and V_k = max over a of r + discount P V_(k-1).

Whatever the first step is, the rest of a best policy is best for the steps that are left. Every stage is kept.
"""

from collections.abc import Sequence
from dataclasses import replace

from flint import fmpz

from exactmdp.algebra.arrays import Array, Element, Vector, times
from exactmdp.algebra.orders import Order
from exactmdp.budget import spend
from exactmdp.linear.vectors import Divided, LazyVector
from exactmdp.model.policy import Rule
from exactmdp.solvers import statistics
from exactmdp.solvers.answer import Answer, Extended, action_values
from exactmdp.solvers.criteria.base import Criterion
from exactmdp.solvers.iteration import Engine
from exactmdp.solvers.problem import Problem, final_values


class _Cleared:
    """A problem with its denominators cleared. Stages of rationals then stay integers, which spares every gcd."""

    def __init__(self, problem: Problem) -> None:
        weights, rewards, field = problem.weights.weights.compact(), problem.rewards.compact(), problem.field
        (tops, self.scale), (paid, self.reward_scale) = field.cleared(weights.table), field.cleared(rewards.table)
        matrix = problem.matrix.with_weights(weights.with_table(tops))
        self.problem = replace(problem, matrix=matrix, rewards=rewards.with_table(paid), undiscounted=True)

    def q(self, values: LazyVector, steps_to_come: int) -> tuple[Vector, Element]:
        """Numerators, and their denominator."""
        numerators, denominator = values.scaled()
        below = fmpz(self.scale * denominator)
        common = below.lcm(self.reward_scale)
        bits = common.bit_length() if common > 1 else 0
        work, kept = (
            len(self.problem.matrix.columns) * (200 + bits / 64 * (2 + self.scale.bit_length() / 64)),
            len(numerators) * bits,
        )
        spend(work, kept, ahead=steps_to_come)
        return self.problem.q(times(numerators, common // below), None, common // self.reward_scale), common


def _add_stage(
    stages: list[Answer],
    problem: Problem,
    values: tuple[Vector, Element],
    rule: Rule | None = None,
    greedy: Array | None = None,
) -> None:
    numerators, denominator = values
    shared = denominator
    for numerator in numerators if shared != 1 else ():
        if (shared := shared.gcd(numerator)) == 1:
            break
    vector = Divided.of(
        LazyVector(problem.field, numerators if shared == 1 else numerators / shared), denominator // shared
    )
    stages.append(Answer(problem, vector, rule, greedy, None, stages, len(stages)))


class Horizon(Criterion):
    is_continuous = True

    def _start(self, problem: Problem) -> tuple[list[Answer], range]:
        """The stage with no steps left, and how many steps come after each of the others."""
        assert self.definition.horizon is not None
        stages: list[Answer] = []
        _add_stage(stages, problem, problem.field.cleared(final_values(self.definition, problem)))
        return stages, range(self.definition.horizon - 1, -1, -1)

    def evaluate(self, problem: Problem, rules: Sequence[Rule], order: Order) -> Answer:
        (stages, steps), chains = self._start(problem), {rule: _Cleared(problem.under(rule)) for rule in rules}
        for step in steps:
            rule = rules[step % len(rules)]
            _add_stage(stages, problem, chains[rule].q(stages[-1].values, step), rule)
        return stages[-1]

    def optimise(self, problem: Problem, engine: Engine) -> Answer:
        (stages, steps), cleared = self._start(problem), _Cleared(problem)
        for step in steps:
            q, denominator = cleared.q(stages[-1].values, step)
            values, policy, greedy = problem.greedy(engine.order, q)
            _add_stage(stages, problem, (values, denominator), Rule(policy), greedy)
        return stages[-1]

    def lookahead(self, answer: Answer, problem: Problem) -> Extended:
        return action_values(problem, answer.earlier[-2].values)

    def variance(self, answer: Answer) -> LazyVector:
        return statistics.variance_by_stages(self.definition, answer)

    def visits(self, answer: Answer) -> LazyVector:
        return statistics.visits_by_stages(self.definition, answer)

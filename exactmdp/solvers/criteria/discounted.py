"""The expected discounted reward (Puterman, *Markov Decision Processes*, chapter 6).

    V = r + discount P V for a policy, and V* = max over a of r + discount P V*.

With a discount below 1 both maps are contractions, so each has one fixed point, and any greedy policy attains V*.
"""

from collections.abc import Sequence

from exactmdp.algebra.orders import Order
from exactmdp.linear.system import solve_linear
from exactmdp.model.policy import Rule
from exactmdp.solvers.answer import Answer
from exactmdp.solvers.criteria.base import Criterion
from exactmdp.solvers.iteration import Engine
from exactmdp.solvers.problem import Problem


class Discounted(Criterion):
    is_continuous = True

    def evaluate(self, problem: Problem, rules: Sequence[Rule], order: Order) -> Answer:
        chain = problem.under(rules[0])
        return Answer(problem, solve_linear(problem.field, chain.weights, chain.rewards), rules[0])

    def optimise(self, problem: Problem, engine: Engine) -> Answer:
        policy, values, greedy = engine.maximise(problem)
        return Answer(problem, values, Rule(policy), greedy)

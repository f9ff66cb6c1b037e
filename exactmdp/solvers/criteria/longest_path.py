"""The total reward where a policy that may never end is worth the better infinity, as in PRISM's ``Rmax``.

The states that can reach an end component are infinite, and from the others every policy ends (Baier and Katoen,
*Principles of Model Checking*, section 10.6).
"""

from collections.abc import Sequence

import numpy as np

from exactmdp.algebra.arrays import first_in_rows
from exactmdp.algebra.orders import Order
from exactmdp.model.policy import Rule
from exactmdp.solvers.answer import Answer
from exactmdp.solvers.chains import reward_until_end
from exactmdp.solvers.criteria.base import Criterion
from exactmdp.solvers.iteration import Engine
from exactmdp.solvers.problem import Problem
from exactmdp.solvers.quotient import Quotient


class LongestPath(Criterion):
    def evaluate(self, problem: Problem, rules: Sequence[Rule], order: Order) -> Answer:
        return Answer(problem, reward_until_end(problem.under(rules[0]), problem.sense), rules[0])

    def optimise(self, problem: Problem, engine: Engine) -> Answer:
        graph = problem.graph
        labels, cyclic = graph.end_components()
        approaching, toward = graph.approach(labels >= 0) if cyclic.any() else (labels >= 0, graph.first[:-1])
        infinite = approaching | (labels >= 0)
        policy, greedy = np.where(labels >= 0, first_in_rows(cyclic, graph.first), toward), graph.leads_to(infinite)
        return Quotient(problem, ~infinite, ~greedy, labels, cyclic).optimum(engine, infinite, policy, greedy)

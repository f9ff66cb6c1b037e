"""The stochastic shortest path: the best total reward among the policies that end with probability 1.

A policy that may never end is worth the worse infinity. So the finite states are those that can end surely, and there
the optimum is that of the choices that keep them so (Bertsekas and Tsitsiklis, 1991).
"""

from collections.abc import Sequence

import numpy as np

from exactmdp.algebra.orders import Order
from exactmdp.errors import NoValueError, option
from exactmdp.model.policy import Rule
from exactmdp.solvers.answer import Answer
from exactmdp.solvers.chains import reward_until_end
from exactmdp.solvers.criteria.base import Criterion
from exactmdp.solvers.cycles import Cycles
from exactmdp.solvers.iteration import Engine
from exactmdp.solvers.problem import Problem


class ShortestPath(Criterion):
    def evaluate(self, problem: Problem, rules: Sequence[Rule], order: Order) -> Answer:
        return Answer(problem, reward_until_end(problem.under(rules[0]), -problem.sense), rules[0])

    def optimise(self, problem: Problem, engine: Engine) -> Answer:
        graph = problem.graph
        labels, cyclic = graph.end_components()
        if not cyclic.any():
            return Cycles(problem, engine, labels, cyclic).optimum()
        safe, usable = graph.almost_surely(graph.owners_of(graph.is_exit))
        cycles = Cycles(problem, engine, np.where(safe, labels, -1), cyclic & usable)
        if cycles.gaining.any():
            total = option("criterion", word="total")
            raise NoValueError(
                f"a policy can improve its total without limit by going round the states {self.names(cycles.gaining)} "
                "before it ends, so there is no shortest path; "
                f"change those rewards, or use {total} or a discount below 1"
            )
        return cycles.optimum(safe, usable)

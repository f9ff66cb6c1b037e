"""The optimum at discount 1, by end-component decomposition (de Alfaro, 1997).

Whatever a policy does, it ends or settles in an end component. Sorting those by the best gain that they offer settles
the infinite values. In what is left, with the components that pay nothing merged into single states, every cycle loses,
so the best policy ends and policy iteration finds it.
"""

import numpy as np

from exactmdp.algebra.arrays import Array, first_in_rows, mask_of
from exactmdp.algebra.orders import coded_signs
from exactmdp.model.policy import Rule
from exactmdp.solvers.answer import Answer
from exactmdp.solvers.chains import LongRun
from exactmdp.solvers.iteration import EndlessPolicy, Engine
from exactmdp.solvers.problem import Problem
from exactmdp.solvers.quotient import Quotient


class Cycles:
    """The end components that have these ``labels`` and these ``cyclic`` choices, by kind.

    ``idle`` ones pay nothing. ``gaining`` flags states in which ``policy`` stays with positive gain, at least one set
    in every maximal component that has any. ``oscillating`` flags the states of those with zero gain and some reward.
    """

    def __init__(self, problem: Problem, engine: Engine, labels: Array, cyclic: Array) -> None:
        self.problem, self.engine, self.cyclic, self.exist, graph = problem, engine, cyclic, cyclic.any(), problem.graph
        signs = np.zeros(len(cyclic), dtype=np.int8)
        signs[cyclic] = coded_signs(engine.order, problem.rewards[np.flatnonzero(cyclic)])
        self.idle_labels, self.idle = graph.end_components(cyclic & (signs == 0)) if signs.any() else (labels, cyclic)
        self.policy = problem.first[:-1].copy()
        self.gaining, self.oscillating = np.zeros((2, graph.size), dtype=bool)
        if not (signs > 0).any():
            return
        _, lossless = graph.end_components(cyclic & (signs >= 0))
        paying = lossless & (signs > 0)
        payers = graph.owners_of(paying)
        approaching, toward = graph.approach(payers, lossless)
        self.policy = np.where(payers, first_in_rows(paying, graph.first), np.where(approaching, toward, self.policy))
        self.gaining = payers | approaching
        mixed = np.isin(labels, labels[graph.owners_of(signs > 0)])
        while (mixed := mixed & ~np.isin(labels, labels[self.gaining])).any() and self._find_gain(mixed):
            pass

    def _find_gain(self, states: Array) -> bool:
        """Let every state stop at will. Then either the best policy ends, or improving it finds a gaining cycle."""
        facts = self.engine.order.facts
        known, quotient = len(facts), Quotient(self.problem, states, self.cyclic, self.idle_labels, self.idle, states)
        try:
            greedy = self.engine.maximise(quotient.problem, may_loop=True).greedy
        except EndlessPolicy as endless:
            found = quotient.states_of(mask_of(endless.states, quotient.problem.size))
            self.policy[found], self.gaining = quotient.expand(endless.policy)[found], self.gaining | found
            if self.problem.field.generators:  # record the gains' signs, on which the answer now rests
                LongRun(quotient.problem.under(Rule(endless.policy))).gain_signs(self.engine.order)
            return True
        facts[known:] = [fact._replace(strict=True) for fact in facts[known:]]
        if greedy is not None:  # in floats, the error bound has proved that every cycle loses
            self.oscillating = quotient.states_of(quotient.problem.graph.end_components(greedy)[0] >= 0)
        return False

    def optimum(self, safe: Array | None = None, usable: Array | None = None, *, may_idle: bool = False) -> Answer:
        """Outside ``safe`` the value is -oo, and the ``usable`` choices stay within it. By default all are."""
        problem, graph = self.problem, self.problem.graph
        if safe is None or usable is None:
            policy, values, greedy = self.engine.maximise(problem)
            return Answer(problem, values, Rule(policy), greedy)
        approaching, toward = (
            graph.approach(self.gaining, usable) if self.gaining.any() else (self.gaining, self.policy)
        )
        infinite = (approaching | self.gaining).astype(np.int8) - ~safe
        greedy = ~safe[graph.owner] | (usable & graph.leads_to(infinite > 0))
        quotient = Quotient(
            problem, infinite == 0, usable, self.idle_labels, self.idle, (self.idle_labels >= 0) & may_idle
        )
        policy = np.where(approaching, toward, self.policy)
        return quotient.optimum(self.engine, infinite, policy, greedy, may_loop=bool((self.cyclic & ~self.idle).any()))

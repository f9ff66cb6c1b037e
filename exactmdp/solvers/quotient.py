"""The quotient of a problem by some of its end components (de Alfaro, 1997).

Within a component that pays nothing, a policy can get from any state to any other for free. So they all have one value,
and can be one state, which has the ways out of them all.
"""

from dataclasses import replace

import numpy as np

from exactmdp.algebra.arrays import Array, Coded, Vector, first_in_rows, mask_of, offsets
from exactmdp.algebra.matrix import Matrix
from exactmdp.linear.vectors import Gathered, LazyVector
from exactmdp.model.policy import Rule
from exactmdp.solvers.answer import Answer, Extended
from exactmdp.solvers.iteration import Engine
from exactmdp.solvers.problem import Problem, extended


class Quotient:
    """``problem`` keeps the flagged ``states`` and their flagged ``choices``, which must stay among them.

    States that share a label of 0 or more become one, and lose the choices flagged ``inner``, by which they reach
    each other. A state flagged ``stopping`` gains a last choice that ends the process and pays its ``stop_rewards``.
    """

    def __init__(
        self,
        whole: Problem,
        states: Array,
        choices: Array,
        labels: Array,
        inner: Array,
        stopping: Array | bool = False,
        stop_rewards: Vector | None = None,
    ) -> None:
        self.whole, self.states, self.inner = whole, states, inner & states[whole.graph.owner]
        owner, size = whole.graph.owner, whole.size
        self.merged = states & (labels >= 0)
        keys = np.where(self.merged, size + labels, np.arange(size))
        used = mask_of(keys[states], 2 * size)
        self.node = np.where(states, (np.cumsum(used, dtype=np.int32) - 1)[keys], -1)
        count = int(used.sum())
        kept = np.flatnonzero(choices & states[owner] & ~inner)
        stop_nodes, representatives = np.unique(self.node[stopping & states], return_index=True)
        owners = np.concatenate((self.node[owner[kept]], stop_nodes))
        order = np.argsort(owners, kind="stable")
        self.origin = np.concatenate((kept, np.full(len(stop_nodes), -1)))[order]  # by choice; -1 is a stop

        rows = whole.matrix.rows(self.origin[self.origin >= 0]).relabelled(self.node, count)
        starts = rows.starts[offsets(self.origin >= 0)]
        known, field = len(whole.rewards.table), whole.field
        paid = (
            field.constants(1)
            if stop_rewards is None
            else stop_rewards[np.flatnonzero(stopping & states)[representatives]]
        )
        table, stop_codes = (
            extended(field, whole.rewards.table, paid),
            known + np.arange(len(stop_nodes)) % max(len(paid), 1),
        )
        self.problem = replace(
            whole,
            first=offsets(np.bincount(owners, minlength=count)),
            matrix=Matrix(starts, rows.columns, rows.weights, count),
            rewards=Coded(table, np.concatenate((whole.rewards.indices[kept], stop_codes))[order]),
        )

    def optimum(
        self, engine: Engine, infinite: Array, policy: Array, greedy: Array, *, may_loop: bool = False
    ) -> Answer:
        """The answer on the whole, given the infinite values, policy and greedy choices of the states left out."""
        field = self.whole.field
        if not self.states.any():
            return Answer(
                self.whole, Extended(LazyVector(field, field.constants(len(policy))), infinite), Rule(policy), greedy
            )
        best = engine.maximise(self.problem, may_loop=may_loop)
        values, rule = (
            Extended(Gathered(best.values, self.node), infinite),
            Rule(np.where(self.states, self.expand(best.policy), policy)),
        )
        if best.greedy is None:
            return Answer(self.whole, values, rule)
        kept = mask_of(self.origin[best.greedy & (self.origin >= 0)], len(greedy))
        return Answer(self.whole, values, rule, greedy | self.inner | kept)

    def states_of(self, nodes: Array) -> Array:
        """Which states of the whole belong to the flagged nodes."""
        return self.states & nodes[self.node]

    def expand(self, policy: Array) -> Array:
        """The policy on the whole: a merged state moves to the one whose choice was taken, or stays in."""
        graph = self.whole.graph
        choices = self.origin[policy][self.node]
        if not self.merged.any():
            return choices
        leaving = self.merged & (choices >= 0)
        exits = leaving & (graph.owner[choices] == np.arange(graph.size))
        _, toward = graph.approach(exits, self.inner)
        staying = first_in_rows(self.inner, graph.first)
        return np.where(self.merged & ~exits, np.where(leaving, toward, staying), choices)

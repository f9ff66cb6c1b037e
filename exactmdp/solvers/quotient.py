"""A problem with each of some end components merged into one state."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from exactmdp.algebra.arrays import Array, Coded, Vector, first_in_rows, mask_of, offsets
from exactmdp.linear.matrix import Matrix
from exactmdp.solvers.problem import Problem


class Quotient:
    """``problem`` keeps the flagged ``states`` and their flagged ``choices``, which must stay among them.

    States that share a label of 0 or more become one, and lose the choices flagged ``inner``, by which they reach
    each other. A state flagged ``stopping`` gains a last choice that ends the process and pays its ``stop_rewards``.
    """

    def __init__(
        self,
        whole: Problem,
        *,
        states: Array,
        choices: Array,
        labels: Array,
        inner: Array,
        stopping: Array,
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
        known = len(whole.rewards.table)
        table = whole.field.constants(known + (1 if stop_rewards is None else len(stop_nodes)))
        table[:known] = whole.rewards.table
        stop_codes = np.full(len(stop_nodes), known)
        if stop_rewards is not None:
            table[known:] = stop_rewards[np.flatnonzero(stopping & states)[representatives]]
            stop_codes += np.arange(len(stop_nodes))
        self.problem = replace(
            whole,
            first=offsets(np.bincount(owners, minlength=count)),
            matrix=Matrix(starts, rows.columns, rows.weights, count),
            rewards=Coded(table, np.concatenate((whole.rewards.indices[kept], stop_codes))[order]),
        )

    def states_of(self, nodes: Array) -> Array:
        """Which states of the whole belong to the flagged nodes."""
        return self.states & nodes[self.node]

    def expand(self, policy: Array) -> Array:
        """The policy on the whole: a merged state walks to whichever of its fellows takes the choice, or stays in."""
        graph = self.whole.graph
        choices = self.origin[policy][self.node]
        if not self.merged.any():
            return choices
        leaving = self.merged & (choices >= 0)
        doors = leaving & (graph.owner[choices] == np.arange(graph.size))
        _, toward = graph.approach(doors, self.inner)
        staying = first_in_rows(self.inner, graph.first)
        return np.where(self.merged & ~doors, np.where(leaving, toward, staying), choices)

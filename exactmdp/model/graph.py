"""What can be told from a model's graph alone: reachability, closed classes and end components."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csgraph

from exactmdp.algebra.arrays import Array, best_in_rows, mask_of, offsets, reduce_rows, row_numbers, rows_with
from exactmdp.algebra.matrix import Matrix, csr, strong_components
from exactmdp.budget import thresholds

_SEARCHED_CHOICES = 4  # a state with more left than this, for each state of the search, is seldom in a small closed set


@dataclass(frozen=True, eq=False)
class Graph:
    """States, their choices, and the entries of each choice. A choice with no entries ends the process."""

    first: Array
    starts: Array
    targets: Array

    @staticmethod
    def of_chain(matrix: Matrix) -> Graph:
        return Graph(np.arange(matrix.height + 1), matrix.starts, matrix.columns)

    @property
    def size(self) -> int:
        return len(self.first) - 1

    @cached_property
    def owner(self) -> Array:
        return row_numbers(self.first)

    @cached_property
    def entry_choice(self) -> Array:
        return row_numbers(self.starts)

    @cached_property
    def source(self) -> Array:
        """The state that each entry leaves."""
        return row_numbers(self.starts[self.first])

    @cached_property
    def is_exit(self) -> Array:
        return self.starts[1:] == self.starts[:-1]

    def leads_to(self, states: Array) -> Array:
        """Which choices may enter the flagged states."""
        return rows_with(states[self.targets], self.starts)

    def owners_of(self, choices: Array) -> Array:
        return mask_of(self.owner[choices], self.size)

    def _edges(self, choices: Array | None) -> tuple[Array, Array]:
        if choices is None:
            return self.starts[self.first], self.targets
        kept = choices[self.entry_choice]
        return offsets(kept)[self.starts[self.first]], self.targets[kept]

    def components(self, choices: Array | None = None) -> tuple[int, Array]:
        return self._all_components if choices is None else strong_components(*self._edges(choices))

    @cached_property
    def _all_components(self) -> tuple[int, Array]:
        return strong_components(*self._edges(None))

    def distances(self, goal: Array, choices: Array | None = None) -> Array:
        """The fewest steps in which each state may reach the goal; infinite where it cannot."""
        if not goal.any():
            return np.full(self.size, np.inf)
        starts, targets = self._edges(choices)
        backward = csr(np.ones(len(targets)), targets, starts, self.size).T.tocsr()
        return csgraph.dijkstra(backward, indices=np.flatnonzero(goal), min_only=True)

    def can_reach(self, goal: Array, choices: Array | None = None) -> Array:
        return np.isfinite(self.distances(goal, choices))

    def approach(self, goal: Array, choices: Array | None = None, weights: Array | None = None) -> tuple[Array, Array]:
        """The states outside the goal that can reach it, and for each state a choice that may bring it nearer.

        With the entries' ``weights``, it is the choice that gets nearest on average.
        """
        distance = self.distances(goal, choices)
        reached = np.isfinite(distance)
        distance[~reached] = self.size
        gain = distance[self.source] - distance[self.targets]
        useful = rows_with(gain > 0, self.starts)
        score = reduce_rows(np.add, gain * (1.0 if weights is None else np.nan_to_num(weights)), self.starts, 0.0)
        return reached & ~goal, best_in_rows(
            np.where(useful if choices is None else useful & choices, score, -np.inf), self.first
        )

    def end_components(self, choices: Array | None = None) -> tuple[Array, Array]:
        """The maximal sets in which a policy can stay for ever: each state's label or -1, and the choices that stay."""
        live = ~self.is_exit if choices is None else choices & ~self.is_exit
        rounds = 0
        while live.any():
            _, labels = self.components(None if choices is None and not rounds else live)
            leaving = live & rows_with(labels[self.targets] != labels[self.source], self.starts)
            if not leaving.any():
                return np.where(self.owners_of(live), labels, -1), live
            if len(live) == self.size:  # with no choice to make, one way out opens the whole component
                leaving = live & np.isin(labels, labels[leaving])
            live = self._cut(live, leaving, np.zeros(self.size, dtype=bool), rounds)
            rounds += 1
        return np.full(self.size, -1), live

    def almost_surely(self, goal: Array) -> tuple[Array, Array]:
        """The states from which some policy reaches the goal with probability 1, and the choices that keep that so."""
        live, rounds = np.ones(len(self.owner), dtype=bool), 0
        while True:
            safe = self.can_reach(goal, live)
            risky = live & (self.leads_to(~safe) | ~safe[self.owner])
            if not risky.any():
                return safe, live
            live = self._cut(live, risky, goal, rounds)
            rounds += 1

    def _cut(self, live: Array, dropped: Array, goal: Array, rounds: int) -> Array:
        """Drop choices, and with them those that lead into a small closed set, with no goal in it, from outside.

        The searched sets double in size each round, so a chain of loops takes a few rounds and not one per loop.
        """
        live = live & ~dropped
        if rounds < thresholds().vector_rounds:
            return live
        limit = 2 ** (rounds - thresholds().vector_rounds)
        alive, is_goal = live.tolist(), goal.tolist()
        first, starts, targets, owner, incoming, bounds = self._lists
        remaining = np.bincount(self.owner[live], minlength=self.size).tolist()
        pending = set(self.owner[dropped].tolist())
        while pending:
            found = [pending.pop()]
            inside = set(found)
            for state in found:
                if is_goal[state] or len(found) > limit or remaining[state] > _SEARCHED_CHOICES * limit:
                    break
                for choice in range(first[state], first[state + 1]) if remaining[state] else ():
                    if alive[choice]:
                        fresh = set(targets[starts[choice] : starts[choice + 1]]) - inside
                        inside |= fresh
                        found += fresh
            else:
                for state in found:
                    for choice in incoming[bounds[state] : bounds[state + 1]]:
                        if alive[choice] and owner[choice] not in inside:
                            alive[choice] = False
                            remaining[owner[choice]] -= 1
                            pending.add(owner[choice])
        return np.array(alive)

    @cached_property
    def _lists(self) -> list[list[int]]:
        incoming = self.entry_choice[np.argsort(self.targets, kind="stable")]
        bounds = offsets(np.bincount(self.targets, minlength=self.size))
        return [a.tolist() for a in (self.first, self.starts, self.targets, self.owner, incoming, bounds)]


def closed_components(matrix: Matrix) -> Array:
    """By strong component, whether no entry leaves it."""
    count, labels = matrix.components
    sources = labels[matrix.entry_rows]
    return ~mask_of(sources[sources != labels[matrix.columns]], count)


def closed_classes(matrix: Matrix) -> tuple[Array, Array]:
    """A chain's recurrent states, grouped by class, and where each class starts. A state with no entries is in none."""
    (count, labels), closed = matrix.components, closed_components(matrix)
    closed[labels[matrix.is_empty_row]] = False
    members = np.flatnonzero(closed[labels])
    members = members[np.argsort(labels[members], kind="stable")]
    return members, offsets(np.bincount(labels[members], minlength=count)[closed])


def periods(matrix: Matrix) -> Array:
    """By strong component, the gcd of the lengths of its cycles, or 1 if it has none (Denardo, 1977)."""
    count, labels = matrix.components
    inner = matrix.keeping(labels[matrix.entry_rows] == labels[matrix.columns])
    depth = Graph.of_chain(inner).distances(mask_of(np.unique(labels, return_index=True)[1], matrix.height))
    found = np.zeros(count, dtype=np.int64)
    np.gcd.at(found, labels[inner.columns], (depth[inner.columns] + 1 - depth[inner.entry_rows]).astype(np.int64))
    return np.maximum(found, 1)

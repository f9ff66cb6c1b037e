"""A nearly optimal policy in floats, by modified policy iteration (Puterman and Shin, 1978) and policy iteration.

The first alternates a Bellman step with a few sweeps v <- r + Wv under its greedy policy, and suits models that mix
fast. The second solves for each policy's values, and suits the rest. Nothing here is trusted: callers prove or bound
the result.
"""

import copy
import itertools
import math

import numpy as np
from scipy import sparse

from exactmdp.algebra.arrays import Array, Coded, best_in_rows, mask_of, objects
from exactmdp.algebra.matrix import csr
from exactmdp.algebra.orders import Order
from exactmdp.budget import spend, thresholds
from exactmdp.errors import UndecidedError
from exactmdp.linear.banded import Band
from exactmdp.linear.floating import Factored
from exactmdp.model.graph import Graph
from exactmdp.solvers.floating.kernels import NOISE, Backup, Bellman, PolicyRows
from exactmdp.solvers.problem import Problem

# These were tuned on the grids, garnets and queues of tests/benchmarks/race.py. None can change an answer.
_MOST_SOLVES, _POLISHING_SOLVES = 500, 30
_SWEEPS_PER_CHECK, _CHECKS_PER_STEP = 4, 6  # a check of convergence costs about one sweep, and a Bellman step five
_LOCAL_STATES, _HOPS = 5000, 16  # from this size, cutting out the unconverged states costs less than it saves
_CALM_STEPS, _STALLED_STEPS = 2, 8  # steps in a row in which few states switch, before a direct solve takes over
_STEP_COST = 1e-14  # relative to the largest reward
_NEAREST_ONE = 1 - 1e-9  # floats cannot solve with a discount much nearer, and the best policy is seldom different


def _spread(change: Array, ends: bool) -> float:
    low, high = change.min(), change.max()
    return float(max(high, 0) - min(low, 0) if ends else high - low)


def _few_switch(step: Backup) -> bool:
    """Whether so few states switch that each sweep moves the frontier by one state, as in a long queue."""
    return len(step.switched) < math.sqrt(len(step.policy)) / 50


def _sweep_until(
    bellman: Bellman, step: Backup, enough: float, ends: bool, horizon: float | None
) -> tuple[Backup, bool]:
    """Modified policy iteration, and whether it converged within a budget of about one direct solve's work.

    It has when a step changes the values by ``enough`` or less, apart from a constant if the process never ends. With
    a ``horizon``, which turns that change into an error, it has also when the error can no longer change the policy.
    """
    residual = _spread(step.best - step.values, ends)
    if residual <= enough:
        return step, True
    chain, size, sweeps = PolicyRows(bellman, step.policy), bellman.size, 0
    stalled, mark = 0, residual
    while sweeps < 100 + 12 * math.sqrt(size) and stalled < _STALLED_STEPS:
        spend()
        values, policy, share = step.best, step.policy, len(step.switched) / size if sweeps else 1.0
        unsettled = np.abs(values - step.values) > enough if ends and size > _LOCAL_STATES else None
        if unsettled is not None and 0 < np.count_nonzero(unsettled) < size / 40:
            values, policy = _settle_locally(bellman, step, unsettled, enough)
        else:
            # The fewer states switch, the more the values of this policy are worth.
            chain.follow(policy)
            goal = enough if share < 1e-4 else max(residual * min(share, 0.1), enough)
            for _ in range(_CHECKS_PER_STEP):
                for _ in range(_SWEEPS_PER_CHECK):
                    previous, values = values, chain.sweep(values)
                sweeps += _SWEEPS_PER_CHECK
                if not _spread(values - previous, ends) > goal:
                    break
        step, sweeps = bellman.step(values, policy), sweeps + _SWEEPS_PER_CHECK
        residual = _spread(step.best - values, ends)
        if not residual > max(1.8 * enough, NOISE * np.abs(values).max()):
            return step, True
        if horizon and not len(step.switched) and bellman.is_settled(step, residual * horizon):
            return step, True
        stalled, mark = (stalled + 1, mark) if _few_switch(step) and residual > mark / 2 else (0, residual)
    return step, False


def _settle_locally(bellman: Bellman, step: Backup, unsettled: Array, enough: float) -> tuple[Array, Array]:
    """Most of a model often converges long before the rest. Iterate on the rest and its surroundings alone."""
    states = bellman.around(unsettled, bellman.size // 12, _HOPS)
    part, choices = bellman.within(states, step.best)
    start = part.step(step.best[states], np.searchsorted(choices, step.policy[states]))
    found, _ = _sweep_until(part, start, enough / 4, True, None)
    values, policy = step.best.copy(), step.policy.copy()
    values[states], policy[states] = found.best, choices[found.policy]
    return values, policy


class Guesser:
    """Maximises x = r + discount Px over each state's choices."""

    def __init__(
        self, graph: Graph, matrix: sparse.csr_array, rewards: Array, discount: float = 1, *, leaks: bool = False
    ) -> None:
        """If it ``leaks``, rows may sum to less than 1."""
        self.leaks = leaks
        self.graph, self.matrix, self.rewards, self.discount = graph, matrix, rewards, discount
        self.bellman = Bellman(graph.first, matrix, rewards, discount)
        self.band = Band.of(matrix, graph.first, discount) if graph.size > thresholds().sweep_discounted else None
        self._factors: dict[bytes, Factored] = {}  # of the last policy

    def with_rewards(self, rewards: Array) -> Guesser:
        """The same transitions, and so the same last factorisation."""
        other = copy.copy(self)
        other.rewards, other.bellman = rewards, Bellman(self.graph.first, self.matrix, rewards, self.discount)
        return other

    def evaluate(self, policy: Array) -> Array:
        spend()
        if (key := policy.tobytes()) not in self._factors:
            self._factors.clear()
            self._factors[key] = Factored(self.band.rows(policy) if self.band else self.bellman.rows(policy))
        return self._factors[key].solve(self.rewards[policy])

    def discounted(self, tolerance: float | None) -> Backup:
        """Within the tolerance once extrapolated, or with ``None`` near enough to rank the choices.

        Modified policy iteration comes first, unless a direct solve is as cheap as a few sweeps. If the model mixes
        too slowly for that, policy iteration takes over.
        """
        size, discount, enough = self.graph.size, self.discount, (tolerance or 0.0) * (1 - self.discount)
        ends = bool(self.graph.is_exit.any()) or self.leaks
        step = self.bellman.step(np.zeros(size), self.graph.first[:-1], at_zero=True)
        if size > thresholds().sweep_discounted and discount < 1 and self.band is None:
            horizon = 1 / (1 - discount) if tolerance is None else None
            step, converged = _sweep_until(self.bellman, step, enough, ends, horizon)
            if converged:
                return step
        return self.iterate(step.policy, enough / 2, may_loop=False)

    def undiscounted(self, *, may_loop: bool, polish: bool) -> Backup:
        """The best policy among those that end, or nearly.

        Steps that pay nothing are given a tiny cost. Otherwise a policy may wait for ages to gain next to nothing,
        and its equations become singular in floats. ``polish`` then goes on without that cost, for a while.
        """
        free = (self.rewards == 0) & ~self.graph.is_exit
        cost = _STEP_COST * np.abs(self.rewards).max() * free.any()
        charged, policy = self.with_rewards(self.rewards - cost * free), ending_policy(self.graph, self.matrix.data)
        if (
            self.graph.size > thresholds().sweep_undiscounted
            and self.band is None
            and len(self.rewards) > self.graph.size
        ):
            policy = charged._warmed_up(policy, may_loop)
        step = charged.iterate(policy, cost / 2, may_loop=may_loop)
        return (
            self.iterate(step.policy, 0.0, may_loop=may_loop, most=_POLISHING_SOLVES if polish else 1) if cost else step
        )

    def _warmed_up(self, policy: Array, may_loop: bool) -> Array:
        """Sweeps from the policy's own values only raise them, and do the work of many solves while choices change."""
        bellman = self.bellman
        step = bellman.step(self.evaluate(policy), policy)
        if not len(step.switched):
            return policy
        chain, calm = PolicyRows(bellman, step.policy), 0
        for _ in range(int(math.sqrt(bellman.size))):
            if calm >= _CALM_STEPS:
                break
            chain.follow(step.policy)
            values = step.best
            for _ in range(_SWEEPS_PER_CHECK * _CHECKS_PER_STEP):
                values = chain.sweep(values)
            step = bellman.step(values, step.policy)
            calm = calm + 1 if _few_switch(step) else 0
        return np.where(self._ends(step.policy), step.policy, policy) if may_loop else step.policy

    def iterate(
        self, policy: Array, enough: float, *, may_loop: bool, most: int = _MOST_SOLVES, ceiling: float = np.inf
    ) -> Backup:
        """Policy iteration. The step that comes back starts from the values of its own policy.

        It also stops at values past the ceiling, and where rounding has taken over, which shows as values that fall.
        """
        values, switched = self.evaluate(policy), None
        for count in itertools.count(1):
            step = self.bellman.step(values, policy)
            better, gain = step.policy, (step.best - values).max()
            if not len(step.switched) or count == most or not gain > enough or values.max() > ceiling:
                break
            if switched is not None and count >= 8 and math.log2(count).is_integer():
                better = self._head_for(values, switched, better)
            if may_loop:
                better = np.where(self._ends(better), better, policy)
            following = self.evaluate(better)
            change = following - values
            if not change.max() > -8 * min(change.min(), 0):
                break
            policy, values, switched = better, following, better != policy
        return step._replace(policy=policy, taken=self.bellman.q[policy])

    def _ends(self, policy: Array) -> Array:
        return self.graph.can_reach(self.graph.is_exit[policy], mask_of(policy, len(self.rewards)))

    def _head_for(self, values: Array, switched: Array, policy: Array) -> Array:
        """Let every state head for those that have just improved, where that pays.

        On a long chain, plain policy iteration would improve only one more state with each solve.
        """
        movers, toward = self.graph.approach(switched, None, self.matrix.data)
        rows = self.bellman.rows(toward).multiply(movers[:, None]).tocsr()
        rows.eliminate_zeros()
        try:
            offered = Factored(rows).solve(np.where(movers, self.rewards[toward], values))
        except UndecidedError:
            return policy
        return np.where(movers & (offered - values > 1e-12 * np.abs(offered)), toward, policy)


def guesser_for(problem: Problem, order: Order, discount: float | None = None) -> Guesser:
    """With a ``discount`` that stands in for an average, it is for each unit of the denominators."""
    matrix, rewards = problem.discounted or problem.matrix, approximate(problem.rewards, order)
    floats = matrix.with_floats(order.approximate(matrix.weights.table)) if problem.field.generators else matrix.floats
    if problem.discounted is not None:
        greatest = min(float(floats.sum(axis=1).max(initial=0)), 1) or 1.0
        return Guesser(problem.graph, _scaled(floats, 1 / greatest), rewards, greatest, leaks=True)
    if discount is not None and problem.undiscounted and problem.denominators is not None:
        times = approximate(problem.denominators, order).clip(0)
        factors = (discount ** (times / times.mean())).repeat(np.diff(matrix.starts))
        return Guesser(problem.graph, _scaled(floats, factors), rewards, leaks=True)
    return Guesser(problem.graph, floats, rewards, _discount(problem, order) if discount is None else discount)


def _scaled(matrix: sparse.csr_array, factors: Array | float) -> sparse.csr_array:
    """Entry by entry, since SciPy's own product would merge repeated ones."""
    return csr(matrix.data * factors, matrix.indices, matrix.indptr, matrix.shape[1])


def approximate(column: Coded, order: Order) -> Array:
    return column.spread(order.approximate(column.table))


def _discount(problem: Problem, order: Order) -> float:
    return float(order.approximate(objects([problem.discount]))[0])


def first_policy(problem: Problem, order: Order, *, may_loop: bool = False, discount: float | None = None) -> Array:
    """Where policy iteration starts: the best guess for the problem's own discount, or for this one."""
    try:
        with np.errstate(all="ignore"):
            if problem.undiscounted and discount is None:
                return guesser_for(problem, order).undiscounted(may_loop=may_loop, polish=True).policy
            return (
                guesser_for(problem, order, min(discount or _discount(problem, order), _NEAREST_ONE))
                .discounted(None)
                .policy
            )
    except UndecidedError:
        return ending_policy(problem.graph, None) if problem.undiscounted and discount is None else problem.first[:-1]


def ending_policy(graph: Graph, weights: Array | None) -> Array:
    """A policy that ends with probability 1, given that each state can reach an exit."""
    exits = graph.owners_of(graph.is_exit)
    _, toward = graph.approach(exits, None, weights)
    return np.where(exits, best_in_rows(graph.is_exit.astype(float), graph.first), toward)

"""Whether an exact answer may be within reach, judged from size and structure and never from the clock.

This spares ``auto`` a start on what it cannot finish. The estimate can be too low, so the solvers count their work too.
"""

import numpy as np
from flint import fmpq

from exactmdp.algebra.arrays import Array, Coded, reduce_rows
from exactmdp.algebra.matrix import csr
from exactmdp.budget import fraction_cost
from exactmdp.linear.floating import front_width
from exactmdp.model.columns import is_nonzero
from exactmdp.model.definition import Definition
from exactmdp.model.graph import Graph
from exactmdp.model.policy import Plan
from exactmdp.solvers.criteria import criterion_of

# Costs are in nominal nanoseconds, fitted to the grid, random and acyclic models of the benchmarks.
MOST_WORK = 20e9
MOST_STORED_BITS = 2e9
_MOST_ENTRIES = 10_000_000
_FLOAT_BITS = 106.0  # a float's own digits, and those of the sum that its row is divided by


def _denominator_bits(numbers: Coded) -> Array:
    if numbers.table.dtype != object:
        return np.full(len(numbers), _FLOAT_BITS)
    bits = [(x.q - 1).bit_length() if isinstance(x, fmpq) else _FLOAT_BITS for x in numbers.table]
    return numbers.spread(np.array(bits, dtype=float))


def _bits_by_state(definition: Definition, plan: Plan | None, graph: Graph) -> Array:
    """How many bits each state adds to the denominators of the values that depend on it."""
    store = definition.store
    bits = reduce_rows(np.maximum, _denominator_bits(store.probabilities), store.starts, 0.0)
    if definition.discount == 1 and definition.horizon is None:  # retrying until a move succeeds only adds a reward
        moving = graph.targets != graph.source
        highest = reduce_rows(np.maximum, np.where(moving, graph.targets, -1), store.starts, -1)
        bits[highest == reduce_rows(np.minimum, np.where(moving, graph.targets, graph.size), store.starts, -1)] = 0
    by_state = np.maximum.reduceat(bits, store.first[:-1])
    by_state += (definition.discount.q - 1).bit_length() if isinstance(definition.discount, fmpq) else _FLOAT_BITS
    for rule in plan.rules[:1] if plan else ():
        if rule.shares is not None and rule.starts is not None:
            by_state += reduce_rows(np.maximum, _denominator_bits(rule.shares), rule.starts, 0.0)
    return by_state


def _heaviest_path(graph: Graph, labels: Array, weights: Array) -> float:
    sources, targets = labels[graph.source], labels[graph.targets]
    edges = np.unique((sources.astype(np.int64) * len(weights) + targets)[sources != targets])
    own, total = weights.tolist(), weights.tolist()
    for source, target in zip(*(part.tolist() for part in np.divmod(edges, len(weights))), strict=True):
        total[source] = max(total[source], own[source] + total[target])
    return float(max(total))


def within_reach(definition: Definition, plan: Plan | None = None) -> bool:
    store = definition.store
    size, entries = len(store.states), len(store.targets)
    if entries > _MOST_ENTRIES:
        return False
    graph = definition.graph
    bits = _bits_by_state(definition, plan, graph)
    if definition.horizon is not None:
        longest, steps = definition.horizon * bits.max() / 2, definition.horizon
        return bool(steps * entries * fraction_cost(longest) < MOST_WORK and steps * size * longest < MOST_STORED_BITS)
    if entries * fraction_cost(bits.sum()) < MOST_WORK / 10 and size < 2000:
        return True
    if plan is not None and len(plan.rules[0].choices) == size:
        store_rows = csr(np.ones(entries), store.targets, store.starts, size)[plan.rules[0].choices]
        graph = Graph(np.arange(size + 1), store_rows.indptr, store_rows.indices)
    _, labels = graph.components()
    longest = _heaviest_path(graph, labels, np.bincount(labels, bits))
    if size * longest > MOST_STORED_BITS:
        return False
    members = np.flatnonzero(labels == np.argmax(np.bincount(labels)))
    if 3 * len(members) <= size or criterion_of(definition).has_bias:  # no one denominator: each operation costs a gcd
        work = len(graph.targets) * fraction_cost(longest)
    else:
        work = size * fraction_cost(longest)
    links = csr(np.ones(len(graph.targets)), graph.targets, graph.starts[graph.first], size)[members][:, members]
    front = min(front_width(links), 3000) if len(members) > 1 else 0
    slowdown = 30 if bits.max() > 48 else 1  # too long for lifting in machine integers
    rewards = store.rewards if definition.state_rewards is None else definition.state_rewards
    if (
        plan is None
        and definition.discount == 1
        and is_nonzero(store.rewards).mean() + is_nonzero(rewards).mean() < 0.5
    ):
        slowdown *= 20  # where most steps are free, choices differ by less than floats can see, and many rounds follow
    return bool(work + slowdown * len(members) * bits[members].sum() / 20 * (20 + front) < MOST_WORK)

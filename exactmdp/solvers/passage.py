"""Where a chain goes, whatever it is paid (Norris, *Markov Chains*, sections 1.1 to 1.3).

    distribution(k + 1) = distribution(k) P
    h = 1 on the targets, and h = Ph elsewhere; the hitting probability is the least solution
    t = 0 on the targets, and t = 1 + Pt elsewhere; it is infinite wherever h < 1, and a step counts its duration

Stopping the chain at the targets and in its other recurrent classes leaves systems with one solution. Here a terminal
state is absorbing.
"""

import functools
import itertools
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import sympy

from exactmdp.algebra.arrays import Array, Coded, Vector, objects, offsets
from exactmdp.algebra.fields import ONE, ExactField
from exactmdp.algebra.matrix import Matrix
from exactmdp.budget import spend
from exactmdp.linear.recurrences import Formulas, formulas
from exactmdp.linear.system import solve_linear
from exactmdp.linear.vectors import Divided, LazyVector
from exactmdp.model.graph import Graph, closed_components
from exactmdp.model.policy import Rule
from exactmdp.solvers.answer import Extended
from exactmdp.solvers.problem import Problem


def _indicator(chain: Problem, flags: Array) -> Coded:
    table = chain.field.constants(2)
    table[1:] = chain.field.constants(1, 1)
    return Coded(table, flags.astype(np.int32))


def misses(matrix: Matrix, targets: Array) -> tuple[Array, Array]:
    """The states that never reach the targets, and those that may not."""
    graph = Graph.of_chain(matrix.without_rows(targets))
    never = ~graph.can_reach(targets)
    return never, graph.can_reach(never)


def hitting_probability(chain: Problem, targets: Array) -> LazyVector:
    never, may_miss = misses(chain.matrix, targets)
    return solve_linear(chain.field, chain.matrix.without_rows(never | ~may_miss), _indicator(chain, ~may_miss))


def hitting_time(chain: Problem, targets: Array) -> LazyVector:
    _, may_miss = misses(chain.matrix, targets)
    stopped = targets | may_miss
    timing = replace(chain, rewards=chain.durations or _indicator(chain, ~stopped)).stopping_at(stopped)
    return Extended(solve_linear(chain.field, timing.matrix, timing.rewards), may_miss)


def _arrivals(chain: Problem) -> Matrix:
    """P transposed, with a loop at each terminal state."""
    matrix, weights = chain.matrix, chain.matrix.weights.compact()
    ends = np.flatnonzero(matrix.is_empty_row)
    table = np.concatenate((weights.table, chain.field.weights(objects([ONE]))))
    places, lengths = matrix.starts[ends], np.diff(matrix.starts) + matrix.is_empty_row
    looped = Coded(table, np.insert(weights.indices, places, len(weights.table)))
    return Matrix(offsets(lengths), np.insert(matrix.columns, places, ends), looped, matrix.width).transposed()


def distribution(problem: Problem, start: Vector, rules: Iterable[Rule]) -> LazyVector:
    """After a step by each rule. Rationals stay integers over one denominator."""
    field, (shares, denominator) = problem.field, problem.field.cleared(start)

    @functools.lru_cache(maxsize=1)
    def step(rule: Rule) -> tuple[Matrix, object]:
        matrix = _arrivals(problem.under(rule))
        table, scale = field.cleared(matrix.weights.table)
        return replace(matrix, weights=matrix.weights.with_table(table)), scale

    for matrix, scale in map(step, rules):
        spend()
        shares, denominator = field.product(matrix, shares), denominator * scale
    return Divided.of(LazyVector(field, shares), denominator)


def distribution_in(n: sympy.Symbol, chain: Problem, start: Vector) -> Formulas:
    assert isinstance(chain.field, ExactField)
    return formulas(chain.field, _arrivals(chain), chain.unpaid().rewards, start, n)


def classes(matrix: Matrix) -> list[tuple[list[int], int, bool]]:
    """Each communicating class's states, its label, and whether it is closed; in the order of their first states."""
    labels, is_closed = matrix.components[1], closed_components(matrix)
    members, bounds = np.argsort(labels, kind="stable").tolist(), offsets(np.bincount(labels)).tolist()
    spans = enumerate(itertools.pairwise(bounds))
    return sorted((members[low:high], label, bool(is_closed[label])) for label, (low, high) in spans)

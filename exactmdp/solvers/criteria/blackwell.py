"""A policy that is optimal for every discount near enough to 1 (Blackwell, 1962; Puterman, section 10.3).

With discount 1/(1 + x), a policy's values are (1 + x)(y_-1/x + y_0 + y_1 x + ...), where y_-1 is the gain, y_0 the
bias, and y_n the bias of the reward -y_(n-1). A choice's advantage then has the terms P y_n - y_n - y_(n-1), and its
sign for small x is that of the first which is not 0. So policy iteration compares choices on those terms in turn
(Miller and Veinott, 1969). A choice that ties on as many terms as there are states ties on all.
"""

import itertools
from dataclasses import replace

import numpy as np
from flint import fmpq, fmpz

from exactmdp.algebra.arrays import Array, Coded, Element, entries_of, first_in_rows, mask_of, times
from exactmdp.algebra.balls import Balls
from exactmdp.algebra.orders import Order
from exactmdp.algebra.ratio import divide
from exactmdp.budget import spend
from exactmdp.errors import UndecidedError
from exactmdp.linear.vectors import Divided, LazyVector
from exactmdp.model.graph import closed_classes
from exactmdp.solvers.answer import Answer
from exactmdp.solvers.chains import LongRun
from exactmdp.solvers.criteria.average import Average
from exactmdp.solvers.iteration import Engine, Round
from exactmdp.solvers.problem import Problem


class Blackwell(Average):
    ranks_policies = True

    def optimise(self, problem: Problem, engine: Engine) -> Answer:
        known, answer = len(engine.order.facts), super().optimise(problem, engine)
        if answer.greedy is None:
            return self._proved_in_floats(answer, engine.order)
        facts = engine.order.facts  # where a term is 0 the next one decides, so no sign may be 0
        facts[known:] = [fact._replace(strict=True) for fact in facts[known:]]
        assert answer.rule is not None
        return replace(answer, rule=replace(answer.rule, choices=first_in_rows(answer.greedy, problem.first)))

    def _proved_in_floats(self, answer: Answer, order: Order) -> Answer:
        """Only where there is one gain, and the bias alone rules out every other action."""
        assert answer.rule is not None
        chain, own = answer.chain, mask_of(answer.rule.choices, answer.problem.matrix.height)
        ends = len(closed_classes(chain.matrix)[1]) - 1 + int(chain.graph.is_exit.any())
        gaps: Balls = self.advantages(answer).dense()
        if ends > 1 or (order.signs(gaps)[~own] >= 0).any():
            raise UndecidedError("floats cannot rank the actions for every discount near 1")
        return replace(answer, greedy=own)

    def _assess(self, problem: Problem, order: Order, policy: Array) -> Round[Answer]:
        found = super()._assess(problem, order, policy)
        tied = np.flatnonzero((found.signs == 0) & ~mask_of(policy, len(found.signs)))
        if not problem.field.exact or (found.signs > 0).any():
            return found
        chain, unpaid = found.values.chain, problem.unpaid()
        long_run, term = LongRun(chain), self.bias(found.values)
        classes = _refined(_refined(np.zeros(problem.size, dtype=int), found.values.values), term)
        for _ in range(problem.size):
            if not len(tied := tied[~_are_equivalent(problem, policy, tied, classes)]):
                break
            spend()
            earlier, scale = term.scaled()
            term = Divided.of(long_run.bias_of(-earlier), scale)
            following, denominator = term.scaled()
            gaps = unpaid.advantages(following, tied) - times(
                earlier[problem.graph.owner[tied]], divide(denominator, scale)
            )
            found.signs[tied] = order.signs(gaps, over=denominator)
            if (found.signs > 0).any():
                break
            tied, classes = tied[found.signs[tied] == 0], _refined(classes, term)
        return found


def _refined(classes: Array, values: LazyVector) -> Array:
    """The classes, split by these values."""
    return Coded.of(list(zip(classes.tolist(), map(_key, values.scaled()[0]), strict=True))).indices


def _key(element: object) -> object:
    return (
        int(element)
        if isinstance(element, fmpz)
        else (int(element.p), int(element.q))
        if isinstance(element, fmpq)
        else str(element)
    )


def _are_equivalent(problem: Problem, policy: Array, choices: Array, classes: Array) -> Array:
    """Which choices surely tie with the policy's at every discount, as mirror images do.

    If the states of each class have the same reward and the same chance of each class, they have the same values. A
    choice that has those of its state is then worth the same too.
    """

    def signatures(rows: Array) -> list[tuple[Element, dict[int, Element]]]:
        starts, entries = entries_of(problem.matrix.starts, rows)
        pairs = zip(
            classes[problem.matrix.columns[entries]].tolist(), problem.matrix.weights[entries].dense(), strict=True
        )
        found = []
        for length, reward in zip(np.diff(starts).tolist(), problem.rewards[rows].dense(), strict=True):
            chances: dict[int, Element] = {}
            for target, chance in itertools.islice(pairs, length):
                chances[target] = chances[target] + chance if target in chances else chance
            found.append((reward, chances))
        return found

    if not len(choices):
        return np.zeros(0, dtype=bool)
    own, examples = signatures(policy), np.unique(classes, return_index=True)[1]
    is_lumped = all(
        signature == own[example] for signature, example in zip(own, examples[classes].tolist(), strict=True)
    )
    owners = problem.graph.owner[choices].tolist()
    same = np.array([signature == own[state] for signature, state in zip(signatures(choices), owners, strict=True)])
    return (
        same
        if is_lumped or classes.max() + 1 == len(classes)
        else same & _are_equivalent(problem, policy, choices, np.arange(len(classes)))
    )

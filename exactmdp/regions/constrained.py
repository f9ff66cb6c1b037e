"""Regions under constraints, where a region is a basis of the linear program and its policy's shares are formulas."""

import sympy

from exactmdp.algebra.orders import ExactOrder, PointOrder, coded_signs
from exactmdp.algebra.ratio import parts
from exactmdp.errors import ExactMDPError
from exactmdp.model.graph import closed_classes
from exactmdp.model.mdp import MDP
from exactmdp.regions.cells import Parametric
from exactmdp.solvers.answer import Answer
from exactmdp.solvers.bounded import Optimum
from exactmdp.solvers.criteria.constrained import Bounded, Constrained, is_feasible


def parametric(mdp: MDP) -> Parametric:
    return (WithinBounds if mdp.constraints else Parametric)(mdp)


def _optimum(answer: Answer) -> Optimum:
    assert isinstance(answer, Bounded) and answer.optimum is not None
    return answer.optimum


class WithinBounds(Parametric):
    """Optimal policies agree only on the value at the start, and one policy may have several bases."""

    is_continuous = False

    def to_keep(self, answer: Answer) -> Answer:
        return answer

    def may_overlap(self, one: Answer, other: Answer) -> bool:
        assert isinstance(one, Bounded) and isinstance(other, Bounded)
        return self.field.is_zero(one.value - other.value)

    def same_values(self, one: Answer, other: Answer) -> bool:
        assert isinstance(one, Bounded) and isinstance(other, Bounded)
        gaps = (a - b for a, b in zip(one.prices, other.prices, strict=True))
        return self.may_overlap(one, other) and all(map(self.field.is_zero, gaps))

    def same_policy(self, one: Answer, other: Answer) -> bool:
        shares = [None if a.rules[0].shares is None else list(a.rules[0].shares.dense()) for a in (one, other)]
        return super().same_policy(one, other) and shares[0] == shares[1]

    def rests_on_signs(self, answer: Answer) -> bool:
        return True

    def attains(self, answer: Answer, order: ExactOrder) -> bool:
        return is_feasible(_optimum(answer), order)

    def holds_at(self, answer: Answer, point: dict[str, sympy.Expr]) -> bool:
        """The proof carries over by continuity, if it has no pole and the policy has no new recurrent class."""
        if not self.is_line:  # only an interval can take in one point of its border
            return False
        order, optimum = PointOrder(self.field, point), _optimum(answer)
        shares = [share for row in optimum.shares.values() for share in row.values()]
        proof = (*shares, *optimum.vertex.point, *optimum.vertex.slacks, *optimum.vertex.duals, *optimum.shortfalls)
        if not all(order.sign(parts(element)[1]) for element in proof):
            return False
        if not self.problem.undiscounted:
            return True
        assert isinstance(self.criterion, Constrained)
        try:
            self.criterion.check(self.problem_at(order), order)
        except ExactMDPError:
            return False
        chain = answer.chain.matrix
        there = chain.keeping(coded_signs(order, chain.weights) > 0)
        return len(closed_classes(there)[1]) == len(closed_classes(chain)[1])

"""The best trade-offs between two rewards."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import sympy

from exactmdp.algebra.constants import to_float
from exactmdp.budget import watched
from exactmdp.display import tables
from exactmdp.errors import ExactMDPError, NoValueError, change, fixing, listing, one_of, quote, unknown
from exactmdp.model.mdp import MDP, check_model
from exactmdp.model.policy import ActionMap
from exactmdp.results.solution import Region, policy_changes, solve
from exactmdp.results.values import Value

_LISTED_STEPS = 3


class Point(NamedTuple):
    """A vertex of the frontier: the two totals from the start, and a policy that has them."""

    totals: Mapping[str, Value]
    policy: ActionMap
    policies: tuple[ActionMap, ...]  # with a horizon, one for each step, first step first


def _changes(point: Point, before: Point | None, most: int | None) -> str:
    """With a horizon, only the steps that differ: from the point before, or for the first from the step before."""
    if len(point.policies) == 1:
        return policy_changes(point.policy, before and before.policy, most)
    pairs = zip(point.policies, before.policies if before else [None, *point.policies], strict=False)
    steps = [(i, new, old) for i, (new, old) in enumerate(pairs, 1) if old is None or new != old]
    listed = [f"step {i}, {policy_changes(new, old, most)}" for i, new, old in steps[: most and _LISTED_STEPS]]
    return "; ".join([*listed, *["..."] * (len(listed) < len(steps))])


@dataclass(frozen=True, eq=False, repr=False)
class Frontier(tables.Displayed):
    """The totals that no policy beats in both rewards. Between two vertices, mix their policies.

    Attributes
    ----------
    points
        The vertices, in increasing order of the first reward. Each has ``.totals`` and ``.policy``, and with a horizon
        ``.policies``, one for each step.
    slopes
        Between each two, the change in the second reward for each unit of the first.
    """

    mdp: MDP
    goals: Mapping[str, str]
    points: tuple[Point, ...]
    slopes: tuple[Value, ...]

    @property
    def exact(self) -> bool:
        return self.mdp.exact

    def _table(self, most: int | None) -> tables.Table:
        first, second = self.goals
        earlier = [None, *self.points]
        rows = (
            [str(i), *point.totals.values(), slope, _changes(point, before, most)]
            for i, (point, slope, before) in enumerate(zip(self.points, ["", *self.slopes], earlier, strict=False))
        )
        goals = ", ".join(f"{goal} {name}" for name, goal in self.goals.items())
        title = f"Frontier ({'exact' if self.exact else 'inexact model'}): {goals}"
        return tables.Table.of(
            title, ["point", first, second, f"{second} per {first}", "policy, then changes"], rows, most
        )


def _check(mdp: MDP, goals: object) -> None:
    check_model(mdp, serves=("several rewards", "durations", "rates"))
    if not isinstance(goals, Mapping) or len(goals) != 2:
        raise ExactMDPError(f'cannot read {quote(goals)} as two goals; write them as {{"qaly": "max", "cost": "min"}}')
    for name, goal in goals.items():
        if name not in mdp.reward_names:
            raise unknown("reward", name, mdp.reward_names)
        one_of("goal", goal, ("max", "min"))
    if mdp.initial is None:
        raise ExactMDPError(f"a frontier is of the totals from the start; use {change('initial')}")


@watched("finding the frontier")
def frontier(mdp: MDP, goals: Mapping[str, str], *, max_points: int = 10_000) -> Frontier:
    """The exact Pareto frontier of two named rewards, from the model's ``initial``.

    ``goals`` says of each whether more is better or less, as in ``{"qaly": "max", "cost": "min"}``. The model's own
    ``reward`` and ``objective`` play no part.

    >>> import exactmdp as em
    >>> speeds = {"slow": [(1, "s", {"gain": 1})], "fast": [(1, "s", {"gain": 3, "wear": 1})]}
    >>> found = em.frontier(em.MDP({"s": speeds}, discount=0.5, initial="s"), {"gain": "max", "wear": "min"})
    >>> [dict(point.totals) for point in found.points], found.slopes
    ([{'gain': 2, 'wear': 0}, {'gain': 6, 'wear': 2}], (1/2,))
    """
    mdp = mdp.replace(reward=None) if isinstance(mdp, MDP) and mdp.reward is not None else mdp
    _check(mdp, goals)
    if mdp.parameters:
        raise ExactMDPError(
            f"a frontier needs numbers, and the parameters {listing(mdp.parameters)} are free; "
            f"fix them with {fixing()}, or solve with a symbol for the price or the bound"
        )
    # A vertex is the best for some weighted sum of the two, so the vertices are the regions of the weight.
    weight = sympy.Symbol("_".join(mdp.reward_names) + "_weight")
    signs = [1 if goal == "max" else -1 for goal in goals.values()]
    formula = dict(zip(goals, (signs[0] * weight, signs[1] * (1 - weight)), strict=True))
    weighted = mdp.replace(reward=formula, objective="max", assume=[sympy.And(weight > 0, weight < 1)])
    found: dict[tuple[sympy.Expr, ...], Region] = {}
    for region in solve(weighted, max_regions=max_points).regions:
        if (value := region.initial_value).has(sympy.oo, -sympy.oo):
            raise NoValueError(
                "a total is infinite for some policy that is best, so there is no frontier; use a discount below 1"
            )
        first, second = (value.xreplace({weight: end}) for end in (sympy.S.One, sympy.S.Zero))
        found.setdefault((signs[0] * first, signs[1] * second), region)
    ordered, convert = list(found)[:: signs[0]], (lambda x: x) if mdp.exact else to_float
    points = (
        Point(dict(zip(goals, map(convert, totals), strict=True)), *_policies(mdp, found[totals])) for totals in ordered
    )
    slopes = (convert((b[1] - a[1]) / (b[0] - a[0])) for a, b in itertools.pairwise(ordered))
    return Frontier(mdp, dict(goals), tuple(points), tuple(slopes))


def _policies(mdp: MDP, region: Region) -> tuple[ActionMap, tuple[ActionMap, ...]]:
    if not (policies := tuple(ActionMap(mdp, "policy", rule) for rule in reversed(region._answer.rules))):
        raise ExactMDPError("with 0 steps there is nothing to trade; give a horizon of 1 or more")
    return policies[0], policies

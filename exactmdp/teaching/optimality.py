"""Why a policy is optimal, and why it stops being so: the check of every other action, and each breakpoint."""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

import sympy

from exactmdp.algebra import constants
from exactmdp.algebra.fields import canonical
from exactmdp.display import tables
from exactmdp.display.formulas import Formula, Printed
from exactmdp.errors import ExactMDPError
from exactmdp.model.policy import ActionMap
from exactmdp.results.base import Result
from exactmdp.results.solution import Region
from exactmdp.teaching.arithmetic import Term, equals, total
from exactmdp.teaching.backups import Backups
from exactmdp.teaching.working import NO_LEFT, Draft, Row

_WRITTEN_OUT = 10  # actions; more are checked in a table
_SPACE = Formula(" ")
_RELATIONS = {-1: Formula(" < "), 0: Formula(" = "), 1: Formula(" > ")}


class Comparison(NamedTuple):
    """An action's score, beside that of the policy's own action."""

    state: Hashable
    action: Hashable
    score: sympy.Expr
    own: sympy.Expr
    is_gain: bool  # they differ already in the gain that they lead to

    @property
    def is_finite(self) -> bool:
        return not any(x.has(sympy.oo, -sympy.oo, sympy.nan, sympy.Piecewise) for x in (self.score, self.own))

    @property
    def gap(self) -> sympy.Expr:
        return canonical(self.score - self.own)


def comparisons(result: Result) -> Iterator[Comparison]:
    """For each action that the policy does not take."""
    for state, taken in result.policy.items():
        for action in result.mdp.actions(state):
            for rank, (scores, levels) in enumerate(result._rankings, 1) if action != taken else ():
                found = Comparison(state, action, scores[state, action], levels[state], rank < len(result._rankings))
                if not found.is_gain or found.gap != 0:
                    yield found
                    break


def _side(found: Comparison) -> int | None:
    """The sign of the gap, where both are numbers."""
    if found.score.free_symbols or found.own.free_symbols or found.score is sympy.nan:
        return None
    if found.is_finite:
        return constants.sign(found.gap)
    return 0 if found.score == found.own else 1 if sympy.oo in (found.score, -found.own) else -1


def write_check(backups: Backups, result: Result, condition: sympy.Basic) -> None:
    draft, found = backups.draft, list(comparisons(result))
    better = 1 if result.mdp.objective == "max" else -1
    if not found:
        return
    draft.say("Now try each other action for one step, with these values after it:")
    if any(comparison.is_gain for comparison in found):
        draft.say("Where it leads to another gain, that decides. Pg is the mean gain of the next state.")
    if len(found) > _WRITTEN_OUT and all(c.is_finite and not c.is_gain and _side(c) is not None for c in found):
        _write_runners_up(backups, result, found)
    else:
        draft.show([row for comparison in found for row in _check_rows(backups, comparison)])
    if any(_side(comparison) == better for comparison in found):
        draft.say("An action is better by less than floats can tell, so the policy is optimal only within their error.")
    elif condition is sympy.true:
        draft.say("No action is better", ", so the policy is optimal." if backups.writer.mdp.discount != 1 else ".")
    else:
        draft.say_where("No action is better, and the policy is optimal,", condition)


def _check_rows(backups: Backups, found: Comparison) -> list[Row]:
    draft, (state, action, score, _, is_gain) = backups.draft, found
    side, own = _side(found), backups.gain_name(state) if is_gain else backups.name(state)
    if is_gain:
        left, rest = draft.notation.of(None, "Pg", state, action), NO_LEFT
    else:
        left, rest = backups.q_name(state, action), equals(backups.equation(state, action)) + _SPACE
        draft.note(backups.expression(state, action), score)
    if side is not None or not found.is_finite:
        return [(left, rest + draft.numerals.result(score) + (NO_LEFT if side is None else _RELATIONS[side] + own))]
    margin = equals(total([Term(own), draft.numerals.one(found.gap)]))
    return [(left, rest), (NO_LEFT, margin)] if rest.text else [(left, margin)]


def _write_runners_up(backups: Backups, result: Result, found: list[Comparison]) -> None:
    best: dict[Hashable, Comparison] = {}
    for comparison in found:
        backups.draft.note(backups.expression(comparison.state, comparison.action), comparison.score)
        lead = constants.sign(comparison.score - best.setdefault(comparison.state, comparison).score)
        if lead == (1 if result.mdp.objective == "max" else -1):
            best[comparison.state] = comparison
    rows = [[tables.label(s), result.policy.cell(s), c.own, tables.label(c.action), c.score] for s, c in best.items()]
    table = tables.Table("", ["state", "action", "its value", "next best", "its value"], rows)
    backups.draft.add(table.rounded(backups.draft.numerals.places).abridged())


def _policy_table(policies: dict[str, ActionMap], *, only_changes: bool = False) -> tables.Table:
    """The policies side by side."""
    rows = [[tables.label(s), *(policy.cell(s) for policy in policies.values())] for s in next(iter(policies.values()))]
    return tables.Table("", ["state", *policies], [row for row in rows if not only_changes or len(set(row[1:])) > 1])


def _stages(region: Region) -> list[Region]:
    return [region] if region.steps_left is None else [region.stage(k) for k in range(1, region.steps_left + 1)]


def _vanishing_factor(gap: sympy.Expr, symbol: sympy.Symbol, point: sympy.Expr) -> sympy.Expr | None:
    factors = sympy.Mul.make_args(sympy.fraction(sympy.together(gap))[0])
    bases = (factor.as_base_exp()[0] for factor in factors if factor.has(symbol))
    return next((base for base in bases if constants.is_zero(base.xreplace({symbol: point}))), None)


def _write_root(draft: Draft, one: sympy.Expr, other: sympy.Expr, factor: sympy.Expr) -> None:
    draft.say("The breakpoint is where they are equal, a root of")
    draft.show([(NO_LEFT, Printed(factor) + Formula(" = 0"))])
    draft.note(one, other)
    draft.note(factor, sympy.S.Zero)


def _write_change_of_basis(draft: Draft, below: Region, above: Region, symbol: sympy.Symbol, point: sympy.Expr) -> None:
    """Under constraints only the values at the start can be compared."""
    one, other = (r.values.read(0) if r.mdp.initial is None else r.initial_value for r in (below, above))
    draft.say("Below it and above it, the values at the start are")
    draft.show([(NO_LEFT, Printed(value)) for value in (one, other)])
    if (factor := _vanishing_factor(canonical(one - other), symbol, point)) is not None:
        _write_root(draft, one, other, factor)


def write_breakpoint(draft: Draft, below: Region, above: Region, point: sympy.Expr) -> None:
    """The two policies, and the equation between two actions whose root the point is."""
    [symbol] = below.mdp.parameters.values()
    where = Printed(symbol) + _SPACE + draft.numerals.result(point)
    if below.mdp.constraints:
        draft.say("At ", where, " the optimal policy, or a price, changes:")
        draft.add(_policy_table({"below": below.policy, "above": above.policy}, only_changes=len(below.policy) > 4))
        _write_change_of_basis(draft, below, above, symbol, point)
        return
    for left, right in zip(_stages(below), _stages(above), strict=True):
        table = _policy_table({"below": left.policy, "above": right.policy}, only_changes=len(left.policy) > 4)
        if any(row[1] != row[2] for row in table.rows):
            break
    else:
        draft.say("At ", where, " the values jump, and the policy stays the same.")
        return
    steps = "" if left.steps_left is None else f" with {tables.count(left.steps_left, 'step')} left"
    draft.say("At ", where, f" the optimal policy{steps} changes:")
    draft.add(table)
    try:
        changes = [found for found in comparisons(left) if right.policy[found.state] == found.action]
    except ExactMDPError:  # whether Q is finite depends on the parameter
        changes = []
    for found in changes:
        if found.is_finite and (factor := _vanishing_factor(found.gap, symbol, point)) is not None:
            whose, letter = left.steps_left or "π", "Pg" if found.is_gain else "Q"
            pairs = ((left.policy[found.state], found.own), (found.action, found.score))
            draft.say(
                "Under the policy below it, the two actions " + ("lead to the gains" if found.is_gain else "are worth")
            )
            draft.show([(draft.notation.of(whose, letter, found.state, a), draft.numerals.result(x)) for a, x in pairs])
            _write_root(draft, found.own, found.score, factor)
            return
    draft.say("The values jump there, so no two actions cross: a loop starts or stops paying, or a probability is 0.")

"""Assertions that hold your own algorithm's output against the exact answer.

A wrong answer raises ``AssertionError``. Output that cannot be read, such as a list of the wrong length or an unknown
state, raises :class:`~exactmdp.ExactMDPError`. What can be neither proved nor refuted raises
:class:`~exactmdp.UndecidedError`.
"""

import math
from collections.abc import Hashable, Mapping
from typing import NamedTuple

import sympy

from exactmdp.algebra.constants import to_float
from exactmdp.algebra.expressions import to_sympy
from exactmdp.checking.claims import Claim, exactly, is_close, is_infinite, read_claim, read_tolerance
from exactmdp.checking.diagnosis import Evidence
from exactmdp.checking.layouts import answers_by_action, answers_by_state, is_blank
from exactmdp.checking.optimality import Choices, gaps_in, prove_policy, read_choices, selection
from exactmdp.checking.report import Report
from exactmdp.checking.truth import Truth
from exactmdp.display import tables
from exactmdp.display.decimals import with_decimal
from exactmdp.errors import NoValueError, UndecidedError, listing, quote
from exactmdp.model.mdp import EVERY_FEATURE, MDP, check_model

__all__ = ["assert_optimal_policy", "assert_q_values", "assert_values"]

_SHOWN_MISSES = 10


class _Miss(NamedTuple):
    key: Hashable
    claim: Claim
    truth: sympy.Expr

    @property
    def error(self) -> float:
        if is_infinite(self.claim.value) or is_infinite(self.truth):
            return math.inf
        return to_float(self.claim.value - to_sympy(self.truth))


def assert_values(mdp: MDP, values: object, *, policy: object = None, tolerance: object = 1e-6) -> None:
    """Every state's value is within ``tolerance`` of V*, or with a ``policy`` of that policy's V.

    ``values`` is a mapping, an array in the order of ``mdp.states``, or a grid. Terminal states may be left out. With
    free parameters the values are formulas, and must be exact.

    >>> import exactmdp as em
    >>> em.testing.assert_values(em.examples.forest(), [26.244, 29.484, 33.484])
    """
    __tracebackhide__ = True  # pytest then points at the caller
    _assert_close(mdp, "values", values, policy, tolerance)


def assert_q_values(mdp: MDP, q_values: object, *, policy: object = None, tolerance: object = 1e-6) -> None:
    """Every action's value is within ``tolerance`` of Q*, or with a ``policy`` of that policy's Q.

    ``q_values`` is ``{(state, action): value}``, ``{state: {action: value}}``, or an array with a row for each state.
    """
    __tracebackhide__ = True
    _assert_close(mdp, "q_values", q_values, policy, tolerance)


def assert_optimal_policy(mdp: MDP, policy: object, *, tolerance: object = 0) -> None:
    """The policy is optimal, however it breaks ties; or its value is within ``tolerance`` of V* in every state.

    With a horizon, give a list of policies, first step first, or one policy that is followed at every step. With free
    parameters it must be optimal for all their values, whatever the tolerance.
    """
    __tracebackhide__ = True
    check_model(mdp, serves=EVERY_FEATURE)
    margin, truth = read_tolerance(tolerance), Truth(mdp)
    steps, _ = read_choices(mdp, policy, "policy")
    steps = steps * mdp.horizon if mdp.horizon is not None and len(steps) == 1 else steps
    for choices in steps:
        if gaps := gaps_in(mdp, choices):
            raise AssertionError(f"the policy has no action for {tables.count(len(gaps), 'state')}: {listing(gaps)}")
    within, losses = _within_tolerance(truth, steps, margin) if margin and not mdp.parameters else (None, [])
    if within:
        return
    try:
        report = Report(tuple(prove_policy(truth, steps)))
    except UndecidedError:
        if within is None:
            raise
        raise AssertionError("\n".join([f"the policy loses more than {tolerance}", *losses])) from None
    if report.ok:
        return
    if margin and not mdp.parameters and within is None:
        raise UndecidedError(f"policy: floats cannot tell whether it loses more than {tolerance}; raise the tolerance")
    if not margin and not mdp.parameters:
        _, losses = _within_tolerance(truth, steps, margin)
    lines = [f"the policy is not optimal in {tables.count(len({c.key for c in report.failures}), 'state')}", *losses]
    notes = report.notes()
    raise AssertionError("\n".join([*lines, *notes[:_SHOWN_MISSES], *["..."] * (len(notes) > _SHOWN_MISSES)]))


def _within_tolerance(truth: Truth, steps: list[Choices], margin: sympy.Expr) -> tuple[bool | None, list[str]]:
    """None if the error bounds leave it open; and a line on the greatest loss. Each listed action has its turn."""
    mdp, within = truth.mdp, True
    for rank in range(max((len(e) for c in steps for e in c.values() if not isinstance(e, Mapping)), default=1)):
        policies = [selection(choices, rank) for choices in steps]
        own = Truth(mdp, policies[0] if mdp.horizon is None else policies)
        try:
            misses = _losses(own, truth, margin)
        except NoValueError as error:
            return False, [str(error)]
        if misses:
            state, claim, best = max(misses, key=lambda miss: abs(miss.error))
            return False, [f"from {quote(state)} it is worth {claim.text}, and the optimum is {with_decimal(best)}"]
        within &= misses is not None
    return within or None, []


def _losses(own: Truth, truth: Truth, margin: sympy.Expr) -> list[_Miss] | None:
    """The states that provably lose more than ``margin``; None if there are none, but some may."""
    for best in truth.attempts():
        for found in own.attempts():
            slack = exactly(found.error_bound) + exactly(best.error_bound)
            pairs = [(state, found.values[state], best.values[state]) for state in truth.mdp.states]
            if all(is_close(value, optimum, margin - slack) for _, value, optimum in pairs):
                return []
            lost = [(s, value, optimum) for s, value, optimum in pairs if not is_close(value, optimum, margin + slack)]
            if lost:
                return [_Miss(s, Claim(with_decimal(value), exactly(value)), optimum) for s, value, optimum in lost]
    return None


def _assert_close(mdp: MDP, table: str, given: object, policy: object, tolerance: object) -> None:
    __tracebackhide__ = True
    check_model(mdp, serves=EVERY_FEATURE)
    margin, truth = read_tolerance(tolerance), Truth(mdp, policy)
    answers = (answers_by_state if table == "values" else answers_by_action)(mdp, given, table)
    claims = {key: read_claim(x, f"{table}[{quote(key)}]") for key, x in answers.items() if not is_blank(x)}
    needed = (s for s in mdp.states if mdp.actions(s)) if table == "values" else truth.result.q_values
    if gaps := [key for key in needed if key not in claims]:
        raise AssertionError(f"{table} has no entry for {len(gaps):,} of its keys: {listing(gaps)}")
    if truth.domain.parameters or any(claim.value.free_symbols for claim in claims.values()):
        exact = {
            (table, key): truth.bound(Claim(c.text, c.value), truth.subject(table, key)) for key, c in claims.items()
        }
        report = Report(
            tuple(truth.check(*entry, claim) for entry, claim in exact.items()),
            (),
            Evidence(truth.result, exact).sentence,
        )
        if not report.ok:
            raise AssertionError(repr(report))
        return
    misses = [miss for key, claim in claims.items() if (miss := _miss(truth, table, key, claim, margin)) is not None]
    if misses:
        exact = {(table, key): Claim(claim.text, claim.value) for key, claim in claims.items()}
        diagnosis = Evidence(truth.result, exact, to_float(margin)).diagnosis()
        raise AssertionError(
            "\n".join(filter(None, [_describe(truth, table, misses, len(claims), tolerance), diagnosis]))
        )


def _miss(truth: Truth, table: str, key: Hashable, claim: Claim, margin: sympy.Expr) -> _Miss | None:
    """An answer that is itself in floats settles the claim only if its error bound leaves no doubt."""
    for result in truth.attempts():
        values = getattr(result, table)
        true, bound = values[key], exactly(values.error_bound)
        if is_close(claim.value, true, margin - bound):
            return None
        if not bound or not is_close(claim.value, true, margin + bound):
            return _Miss(key, claim, true)
    raise UndecidedError(
        f"{table}[{quote(key)}]: the true value is known only to within {values.error_bound:.2g}; raise the tolerance"
    )


def _describe(truth: Truth, table: str, misses: list[_Miss], total: int, tolerance: object) -> str:
    letter = "V" if table == "values" else "Q"
    whose = f"{letter}*" if truth.policy is None else f"the policy's {letter}"
    title = f"{len(misses):,} of {total:,} values differ from {whose} by more than {tolerance}, the worst first"
    rows = (
        [truth.subject(table, miss.key), miss.claim.text, with_decimal(miss.truth), f"{miss.error:+.3g}"]
        for miss in sorted(misses, key=lambda miss: -abs(miss.error))
    )
    return tables.Table.of(title, ["", "found", "true", "error"], rows, _SHOWN_MISSES).text()

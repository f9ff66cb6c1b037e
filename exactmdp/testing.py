"""Assertions that hold your own algorithm's output against the exact answer.

A wrong answer raises ``AssertionError``. Output that cannot be read, such as a list of the wrong length or an unknown
state, raises :class:`~exactmdp.ExactMDPError`.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from exactmdp import tables
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.numbers import read_number
from exactmdp.errors import ExactMDPError, UndecidedError, listing, quote
from exactmdp.model.mdp import MDP
from exactmdp.results.methods import DEFAULT_TOLERANCE, check_arguments
from exactmdp.results.values import to_float
from exactmdp.teaching.claims import Claim, is_infinite, read_claim, sign
from exactmdp.teaching.layouts import by_state, by_state_and_action
from exactmdp.teaching.optimality import attained, check_policy, gaps_in, read_choices
from exactmdp.teaching.report import Report, subject_of, with_decimal
from exactmdp.teaching.truth import Truth

__all__ = ["assert_optimal_policy", "assert_q_values", "assert_values"]

_SHOWN_MISSES = 10


class _Miss(NamedTuple):
    key: Hashable
    claim: Claim
    truth: Any

    @property
    def error(self) -> float:
        if is_infinite(self.claim.value) or is_infinite(self.truth):
            return math.inf
        return to_float(self.claim.value - to_sympy(self.truth))


def assert_values(mdp: MDP, values: Any, *, policy: Any = None, tolerance: Any = 1e-6) -> None:
    """Every state's value is within ``tolerance`` of V*, or with a ``policy`` of that policy's V.

    ``values`` is a mapping, an array in the order of ``mdp.states``, or a grid. Terminal states may be left out. With
    free parameters the values are formulas, and must be exact.

    >>> import exactmdp as em
    >>> em.testing.assert_values(em.examples.forest(), [26.244, 29.484, 33.484])
    """
    __tracebackhide__ = True  # pytest then points at the caller
    _assert_close(mdp, "values", values, by_state, policy, tolerance)


def assert_q_values(mdp: MDP, q_values: Any, *, policy: Any = None, tolerance: Any = 1e-6) -> None:
    """Every action's value is within ``tolerance`` of Q*, or with a ``policy`` of that policy's Q.

    ``q_values`` is ``{(state, action): value}``, ``{state: {action: value}}``, or an array with a row for each state.
    """
    __tracebackhide__ = True
    _assert_close(mdp, "q_values", q_values, by_state_and_action, policy, tolerance)


def assert_optimal_policy(mdp: MDP, policy: Any, *, tolerance: Any = 0) -> None:
    """The policy is optimal, however it breaks ties; or its value is within ``tolerance`` of V* in every state.

    With a horizon, give a list of policies, first step first, or one policy that is followed at every step.
    """
    __tracebackhide__ = True
    check_arguments(mdp, "auto", DEFAULT_TOLERANCE)
    reach, truth, steps = _read_tolerance(tolerance), Truth(mdp), read_choices(mdp, policy, "policy")
    steps = steps * mdp.horizon if mdp.horizon is not None and len(steps) == 1 else steps
    for choices in steps:
        if gaps := gaps_in(mdp, choices):
            raise AssertionError(f"the policy has no action for {tables.count(len(gaps), 'state')}: {listing(gaps)}")
    report = Report(check_policy(truth, steps))
    if report.ok:
        return
    lines = [f"the policy is not optimal in {tables.count(len({c.key for c in report.failures}), 'state')}"]
    if not mdp.parameters:
        try:
            own = attained(mdp, steps).values
        except ExactMDPError as error:
            raise AssertionError(f"the policy is not optimal: {error}") from None
        misses = [_Miss(s, Claim("", _exactly(own[s])), truth.result.values[s]) for s in mdp.states]
        slack = to_sympy(float(own.error_bound + truth.result.error_bound))
        if reach and all(_is_close(miss.claim.value, _exactly(miss.truth), reach - slack) for miss in misses):
            return
        state, _, best = max(
            (m for m in misses if m.claim.value != m.truth), key=lambda m: abs(m.error), default=misses[0]
        )
        lines.append(
            f"from {quote(state)} it is worth {with_decimal(own[state])}, and the optimum is {with_decimal(best)}"
        )
    notes = report.notes()
    raise AssertionError("\n".join([*lines, *notes[:_SHOWN_MISSES], *["..."] * (len(notes) > _SHOWN_MISSES)]))


def _read_tolerance(tolerance: Any) -> Any:
    reach = to_sympy(read_number(tolerance, "tolerance"))
    if not reach.is_number or sign(reach) < 0:
        raise ExactMDPError(f"tolerance {quote(tolerance)} is not 0 or more; give a number such as 1e-6")
    return reach


def _exactly(value: Any) -> Any:
    if isinstance(value, float) and not math.isfinite(value):
        return read_claim(value, "value").value
    return to_sympy(value)


def _is_close(value: Any, truth: Any, reach: Any) -> bool:
    if is_infinite(value) or is_infinite(truth):
        return bool(value == truth)
    return sign(value - truth + reach) >= 0 <= sign(truth + reach - value)


def _assert_close(mdp: MDP, table: str, given: Any, reader: Callable[..., Any], policy: Any, tolerance: Any) -> None:
    __tracebackhide__ = True
    check_arguments(mdp, "auto", DEFAULT_TOLERANCE)
    reach, truth = _read_tolerance(tolerance), Truth(mdp, policy)
    claims = {key: read_claim(x, f"{table}[{quote(key)}]") for key, x in reader(mdp, given, table).items()}
    needed = (s for s in mdp.states if mdp.actions(s)) if table == "values" else truth.result.q_values
    if gaps := [key for key in needed if key not in claims]:
        raise AssertionError(f"{table} has no entry for {len(gaps):,} of its keys: {listing(gaps)}")
    if truth.domain.parameters or any(claim.value.free_symbols for claim in claims.values()):
        report = Report(truth.check(table, key, Claim(claim.text, claim.value)) for key, claim in claims.items())
        if not report.ok:
            raise AssertionError(repr(report))
        return
    misses = [miss for key, claim in claims.items() if (miss := _miss(truth, table, key, claim, reach)) is not None]
    if misses:
        raise AssertionError(_describe(truth, table, misses, len(claims), tolerance))


def _miss(truth: Truth, table: str, key: Hashable, claim: Claim, reach: Any) -> _Miss | None:
    """An answer that is itself in floats settles the claim only if its error bound leaves no doubt."""
    for attempt in ("result", "sharper"):
        values = getattr(getattr(truth, attempt), table)
        true, bound = _exactly(values[key]), to_sympy(float(values.error_bound))
        if _is_close(claim.value, true, reach - bound):
            return None
        if not bound or not _is_close(claim.value, true, reach + bound):
            return _Miss(key, claim, values[key])
    raise UndecidedError(
        f"{table}[{quote(key)}]: the true value is known only to within {values.error_bound:.2g}; raise the tolerance"
    )


def _describe(truth: Truth, table: str, misses: list[_Miss], total: int, tolerance: Any) -> str:
    letter = "V" if table == "values" else "Q"
    whose = f"{letter}*" if truth.policy is None else f"the policy's {letter}"
    title = f"{len(misses):,} of {total:,} values differ from {whose} by more than {tolerance}, the worst first"
    rows = (
        [
            subject_of(letter, *([miss.key] if table == "values" else miss.key)),  # type: ignore[misc]
            miss.claim.text,
            with_decimal(miss.truth),
            f"{miss.error:+.3g}",
        ]
        for miss in sorted(misses, key=lambda miss: -abs(miss.error))
    )
    text = tables.Table.of(title, ["", "found", "true", "error"], rows, _SHOWN_MISSES).text()
    return "\n".join([text, *_hints(truth.mdp, misses)])


def _hints(mdp: MDP, misses: list[_Miss]) -> list[str]:
    """Patterns that point to a usual mistake."""
    errors = [miss.error for miss in misses]
    if len(misses) < 2 or not all(map(math.isfinite, errors)):
        return []
    pairs = [(to_float(miss.claim.value), to_float(miss.truth)) for miss in misses]
    if all(math.isclose(found, -true, rel_tol=1e-4) for found, true in pairs):
        return ["Each has the wrong sign: are costs and rewards mixed up?"]
    if all(math.isclose(error, errors[0], rel_tol=1e-3) for error in errors):
        return [f"All are off by about {errors[0]:+.6g}: did the iteration stop early, or are these relative values?"]
    if mdp.discount != 1 and all(
        math.isclose(found, true * to_float(mdp.discount), rel_tol=1e-4) for found, true in pairs
    ):
        return ["Each is the true value times the discount: is the first reward discounted too?"]
    return []

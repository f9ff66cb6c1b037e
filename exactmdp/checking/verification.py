"""Holding printed values, policies and breakpoints against the exact answer."""

from collections.abc import Hashable, Iterable
from dataclasses import replace

import sympy

from exactmdp.algebra.numbers import whole
from exactmdp.budget import watched
from exactmdp.checking.breakpoints import check_breakpoints
from exactmdp.checking.claims import Claim, read_claim, read_tolerance
from exactmdp.checking.diagnosis import Entry, Evidence
from exactmdp.checking.layouts import (
    answers_by_action,
    answers_by_state,
    is_blank,
    is_keyed,
    is_one_cell,
    without_strays,
)
from exactmdp.checking.optimality import gaps_in, prove_policy, read_choices
from exactmdp.checking.report import Check, Report, missing, subject_of, unreadable
from exactmdp.checking.truth import StepTruth, Truth
from exactmdp.display import tables
from exactmdp.display.decimals import MOST_PLACES
from exactmdp.errors import BudgetError, ExactMDPError, change, listing, option
from exactmdp.model.mdp import EVERY_FEATURE, MDP, check_model
from exactmdp.results.traces import Step, Trace

_LEFT_OUT = "it was left out"


@watched("verifying")
def verify(
    mdp: MDP | Step,
    values: object = None,
    *,
    policy: object = None,
    q_values: object = None,
    bias: object = None,
    optimal_policy: object = None,
    breakpoints: object = None,
    places: int | None = None,
    tolerance: object = None,
    complete: bool = False,
) -> Report:
    """Judge each claim on a model, or on a step of a trace, and give it a :class:`Verdict`.

    A number written out as text, such as ``"16.9"`` or ``"-13"``, is judged at the precision printed, up to 14 digits.
    Both neighbours of an exact half count as rounded. Python integers, fractions and formulas are judged exactly, a
    formula as an identity on the parameter domain. A blank is missing, and a cell that cannot be read is
    unreadable; the others are judged all the same. A claim passes only with a proof; if there is
    none either way, :class:`UndecidedError` is raised.

    Parameters
    ----------
    values
        ``{state: value}`` for some or all states, a list in the order of ``mdp.states``, or a grid as text or as rows.
        Under the average criterion, one number is the gain of every state.
    policy
        The policy that ``values`` and ``q_values`` belong to. Without one they are claims about the optimum.
    q_values
        ``{(state, action): value}``, ``{state: {action: value}}``, or a row for each state.
    bias
        Under the average criterion, the bias whose long-run mean is 0, laid out as ``values`` are.
    optimal_policy
        For some or all states an action, several that tie, or a mixture; or a grid of actions or arrows. With free
        parameters, the claim is that it is optimal for all their values. For a step, it is that each action has the
        best of its Q.
    breakpoints
        Values of the one free parameter at which the optimum changes. A pair ``(low, high)`` claims that it does not
        change between them; ``None`` leaves an end open.
    places
        The decimal places at which a float is judged, and the least at which text is.
    tolerance
        A number passes if, and only if, it is this near the truth. One that is not also correctly rounded is
        ``"close"``.
    complete
        Whether a state that is left out is ``"missing"``. Terminal states and forced moves may still be left out.
        An entry under a name that the model lacks is then ``"unreadable"``, where otherwise it is an error.

    Examples
    --------
    >>> import exactmdp as em
    >>> robot = em.examples.recycling_robot(alpha=0.8, beta=0.6, r_search=2, r_wait=1, discount=0.9)
    >>> em.verify(robot, {"high": "16.9", "low": "15.2"}).verdicts
    {'high': 'rounded', 'low': 'truncated'}
    """
    optimum, truth = _truths(mdp, policy, wants_stages=optimal_policy is not None or breakpoints is not None)
    places = None if places is None else whole(places, "places", -MOST_PLACES, MOST_PLACES)
    margin = None if tolerance is None else read_tolerance(tolerance)
    given = {"values": values, "q_values": q_values, "bias": bias}
    strays: list[Check] = []
    if complete:
        given = {table: without_strays(truth.mdp, entries, table, strays) for table, entries in given.items()}
        optimal_policy = without_strays(truth.mdp, optimal_policy, "optimal_policy", strays)
    cells = _cells(truth, {table: entries for table, entries in given.items() if entries is not None})
    if policy is not None and not (cells or strays):
        raise ExactMDPError(
            f"{option('policy')} says whose values are claimed, and none are; "
            f"to judge it, use {option('optimal_policy')}"
        )
    read = {entry: _read(truth, entry, cell, places, margin) for entry, cell in cells.items()}
    claims = {entry: claim for entry, claim in read.items() if isinstance(claim, Claim)}
    checks = [truth.check(*entry, claim) if isinstance(claim, Claim) else claim for entry, claim in read.items()]
    checks, remarks = checks + strays, []
    for table in (table for table, entries in given.items() if entries is not None):
        left_out = (
            [key for key in _keys(truth.mdp, table) if (table, key) not in cells]
            if complete or table == "values"
            else []
        )
        if complete:
            checks += [missing(key, truth.subject(table, key), _LEFT_OUT) for key in left_out]
        elif table == "values" and not (is_keyed(values) and len(values)):  # type: ignore[arg-type]
            remarks += _unclaimed("value", left_out)
    if optimal_policy is not None:
        found, said = _check_policy(optimum, optimal_policy, complete=complete)
        checks, remarks = checks + found, remarks + said
    if breakpoints is not None:
        if isinstance(optimum, StepTruth):
            raise ExactMDPError("a step of a trace has no breakpoints; judge them on the model")
        found, said = check_breakpoints(optimum, breakpoints, places, margin, complete=complete)
        checks, remarks = checks + found, remarks + said
    if not checks:
        raise ExactMDPError("there is nothing to verify; give values, q_values, optimal_policy or breakpoints")
    if not truth.mdp.exact:
        remarks.append("the model is inexact, so the verdicts are about its floats as they stand")
    evidence = Evidence(truth.result, claims, float(margin or 0)).sentence if claims else None
    return Report(tuple(checks), tuple(remarks), evidence)


def _truths(subject: MDP | Step, policy: object, *, wants_stages: bool) -> tuple[Truth, Truth]:
    """The optimum, and what values are held against."""
    if isinstance(subject, Step):
        if policy is not None:
            raise ExactMDPError(f"a step has its own policy; drop {option('policy')}, or give it to value_iteration")
        return (StepTruth(subject),) * 2
    if isinstance(subject, Trace):
        raise ExactMDPError("a trace has several steps; give one of them, such as trace[2]")
    check_model(subject, any_horizon=not wants_stages, serves=EVERY_FEATURE)
    optimum = Truth(subject)
    return optimum, optimum if policy is None else Truth(subject, policy)


def _cells(truth: Truth, given: dict[str, object]) -> dict[Entry, object]:
    if "bias" in given and not truth.criterion.has_bias:
        raise ExactMDPError(f"only the average criterion has a bias; use {change('criterion', 'average')}")
    for table in given if isinstance(truth, StepTruth) else ():
        if getattr(truth.result, table) is None:
            raise ExactMDPError(f"this step has no {table}; judge its values")
    if truth.criterion.has_bias and is_one_cell(gain := given.get("values")):
        given = given | {"values": dict.fromkeys(_keys(truth.mdp, "values"), gain)}
    readers = {table: answers_by_action if table == "q_values" else answers_by_state for table in given}
    return {
        (table, key): cell
        for table, read in readers.items()
        for key, cell in read(truth.mdp, given[table], table).items()
    }


def _keys(mdp: MDP, table: str) -> Iterable[Hashable]:
    if table == "q_values":
        return ((state, action) for state in mdp.states for action in mdp.actions(state))
    return filter(mdp.actions, mdp.states)


def _read(truth: Truth, entry: Entry, cell: object, places: int | None, tolerance: sympy.Expr | None) -> Claim | Check:
    """The claim, or the verdict on a cell that holds none."""
    subject = truth.subject(*entry)
    if is_blank(cell):
        return missing(entry[1], subject)
    try:
        return replace(truth.bound(read_claim(cell, subject, places), subject), tolerance=tolerance)
    except BudgetError:
        raise
    except ExactMDPError as error:
        return unreadable(entry[1], subject, cell, error)


def _check_policy(optimum: Truth, given: object, *, complete: bool) -> tuple[list[Check], list[str]]:
    unread: list[Check] = []
    steps, blanks = read_choices(optimum.mdp, given, "optimal_policy", unread)
    if isinstance(optimum, StepTruth):
        proved = [optimum.check_action(state, entry) for state, entry in steps[0].items()]
    else:
        proved = prove_policy(optimum, steps) if any(steps) else []
    answered = {check.key for check in (*blanks, *unread)}
    gaps = [
        s for s in dict.fromkeys(s for choices in steps for s in gaps_in(optimum.mdp, choices)) if s not in answered
    ]
    remarks = [] if complete else _unclaimed("action", gaps)
    if (unsettled := sum(map(len, steps)) - len(proved)) and not optimum.mdp.constraints:  # that is one check
        remarks.append(f"floats cannot settle the rest of the policy, {tables.count(unsettled, 'claim')}")
    left_out = [missing(state, subject_of("policy", state), _LEFT_OUT) for state in gaps if complete]
    return proved + unread + blanks + left_out, remarks


def _unclaimed(kind: str, states: list[Hashable]) -> list[str]:
    return [f"no {kind} was claimed for {tables.count(len(states), 'state')}: {listing(states)}"] if states else []

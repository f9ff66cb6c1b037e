"""Holding printed values, policies and breakpoints against the exact answer."""

from __future__ import annotations

from typing import Any

from exactmdp import tables
from exactmdp.errors import ExactMDPError, listing, quote
from exactmdp.model.mdp import MDP
from exactmdp.results.methods import DEFAULT_TOLERANCE, check_arguments
from exactmdp.teaching.breakpoints import check_breakpoints
from exactmdp.teaching.claims import check_places, read_claim
from exactmdp.teaching.layouts import by_state, by_state_and_action
from exactmdp.teaching.optimality import check_policy, gaps_in, read_choices
from exactmdp.teaching.report import Report
from exactmdp.teaching.truth import Truth


def verify(
    mdp: MDP,
    values: Any = None,
    *,
    policy: Any = None,
    q_values: Any = None,
    optimal_policy: Any = None,
    breakpoints: Any = None,
    places: int | None = None,
) -> Report:
    """Judge claims about a model, each as ``"exact"``, ``"rounded"``, ``"truncated"`` or ``"wrong"``.

    A number written out as text, such as ``"16.9"`` or ``"-13"``, is judged at the precision printed, up to 14 digits.
    Both neighbours of an exact half count as rounded. Python integers, fractions and formulas are judged exactly, a
    formula as an identity on the parameter domain.

    Parameters
    ----------
    values
        ``{state: value}`` for some or all states, a list in the order of ``mdp.states``, or a grid as text or as rows.
    policy
        The policy that ``values`` and ``q_values`` belong to. Without one they are claims about the optimum.
    q_values
        ``{(state, action): value}``, ``{state: {action: value}}``, or a row for each state.
    optimal_policy
        For some or all states an action, several that tie, or a mixture; or a grid of actions or arrows. With free
        parameters, the claim is that it is optimal for all their values.
    breakpoints
        Values of the one free parameter at which the optimum changes. A pair ``(low, high)`` claims that it does not
        change between them; ``None`` leaves an end open.
    places
        The decimal places at which floats are judged. By default, as many as they print with.

    Examples
    --------
    >>> import exactmdp as em
    >>> robot = em.examples.recycling_robot(alpha=0.8, beta=0.6, r_search=2, r_wait=1, discount=0.9)
    >>> em.verify(robot, {"high": "16.9", "low": "15.2"}).verdicts
    {'high': 'rounded', 'low': 'truncated'}
    """
    check_arguments(mdp, "auto", DEFAULT_TOLERANCE)
    check_places(places)
    optimum = Truth(mdp)
    truth = optimum if policy is None else Truth(mdp, policy)
    claims = [
        (table, key, read_claim(given, f"{table}[{quote(key)}]", places))
        for table, entries, reader in (("values", values, by_state), ("q_values", q_values, by_state_and_action))
        if entries is not None
        for key, given in reader(mdp, entries, table).items()
    ]
    steps = [] if optimal_policy is None else read_choices(mdp, optimal_policy, "optimal_policy")
    if policy is not None and not claims:
        raise ExactMDPError("policy= says whose values are claimed, and none are; to judge it, pass optimal_policy=")
    if not claims and not any(steps) and breakpoints is None:
        raise ExactMDPError("there is nothing to verify; give values, q_values, optimal_policy or breakpoints")
    checks, remarks = [truth.check(*claim) for claim in claims], []
    if any(steps):
        checks += check_policy(optimum, steps)
        if gaps := gaps_in(mdp, steps[0]):
            remarks.append(f"no action was claimed for {tables.count(len(gaps), 'state')}: {listing(gaps)}")
    if breakpoints is not None:
        found, missed = check_breakpoints(optimum, breakpoints, places)
        checks, remarks = checks + found, remarks + missed
    if not mdp.exact:
        remarks.append("the model is inexact, so the verdicts are about its floats as they stand")
    return Report(checks, remarks)

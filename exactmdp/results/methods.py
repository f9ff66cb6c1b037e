"""Choosing between exact arithmetic and floats, and holding floats to their tolerance."""

from __future__ import annotations

import math
from collections.abc import Callable
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from exactmdp.algebra.fields import Field
from exactmdp.errors import ExactMDPError, UndecidedError, listing, one_of, quote
from exactmdp.model.mdp import MDP
from exactmdp.model.policy import Plan
from exactmdp.results.base import Result
from exactmdp.solvers.effort import within_reach
from exactmdp.solvers.problem import exact_field, float_field

R = TypeVar("R", bound=Result)

_STILL_USEFUL = 1e-6  # relative to the values: past this, the default tolerance tries exact arithmetic before widening


class _Default(float):
    """Tells the default tolerance, which may widen, from the same number given by the caller."""


DEFAULT_TOLERANCE: float = _Default(1e-8)


def check_arguments(mdp: Any, method: Any, tolerance: Any) -> None:
    if not isinstance(mdp, MDP):
        raise ExactMDPError(f"{quote(mdp)} is not a model; build one with MDP(...), from_rows(...) or load(...)")
    one_of("method", method, ("auto", "exact", "numeric"))
    if not isinstance(tolerance, Real) or not 0 < tolerance < math.inf:  # type: ignore[operator]
        raise ExactMDPError(f"tolerance {quote(tolerance)} is not a positive number; give one such as 1e-8")


def refuse_numeric(parameters: Any, method: str) -> None:
    if parameters and method == "numeric":
        raise ExactMDPError(
            f'method="numeric" needs numbers, and the parameters {listing(parameters)} are free; '
            "fix them with subs(...), or leave the method out for formulas"
        )


def by_method(
    run: Callable[[Field, bool], R], mdp: MDP, plan: Plan | None, method: str, tolerance: float, *, inexact: bool
) -> R:
    """``run(field, numeric)`` in the field that the method calls for. With ``numeric`` it must give floats."""
    definition = mdp.definition
    if method == "exact" or (method == "auto" and not inexact and within_reach(definition, plan)):
        return run(exact_field(definition, plan), False)
    result, reason = None, "the values are beyond the range of floats"
    try:
        with np.errstate(all="ignore"):
            result = run(float_field(definition, plan), True)
            if result.error_bound <= tolerance:
                return result
    except UndecidedError as error:
        reason = str(error)
    widens = isinstance(tolerance, _Default)
    if not (widens and result is not None and _is_useful(result)) and within_reach(definition, plan):
        result = run(exact_field(definition, plan), True)
    if result is not None and math.isfinite(result.error_bound):
        if result.error_bound <= tolerance or widens:
            return result
        raise UndecidedError(
            f"floats bound the error by {result.error_bound:.2g} at best, which misses the tolerance "
            f'{float(tolerance):g}; raise it, or use method="exact"'
        )
    raise UndecidedError(f'{reason}, so there is no true error bound; use method="exact"')


def _is_useful(result: Result) -> bool:
    values = np.asarray(result.values)
    return bool(result.error_bound <= _STILL_USEFUL * np.abs(values[np.isfinite(values)]).max(initial=0))

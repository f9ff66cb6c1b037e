"""Choosing between exact arithmetic and floats, and holding floats to their tolerance."""

import contextlib
import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from exactmdp.algebra.fields import RATIONALS, Field, field_of
from exactmdp.budget import Budget, OutOfWork, check_limit
from exactmdp.errors import ExactMDPError, UndecidedError, fixing, listing, one_of, option
from exactmdp.model.definition import Definition
from exactmdp.model.domain import Domain, order_on
from exactmdp.model.mdp import MDP
from exactmdp.model.policy import Plan
from exactmdp.results.values import Values
from exactmdp.solvers.effort import MOST_STORED_BITS, MOST_WORK, within_reach
from exactmdp.solvers.exact import ExactEngine, RationalEngine
from exactmdp.solvers.floating.bounds import FloatEngine
from exactmdp.solvers.iteration import Engine
from exactmdp.solvers.problem import exact_field, float_field, numbers_of
from exactmdp.thresholds import Thresholds

_MOST_IRRATIONAL_STATES = 100  # under constraints, where each constant costs as much as a symbol
_DEFAULT_TOLERANCE = 1e-8
_STILL_USEFUL = 1e-6  # relative to the values: past this, the default tolerance tries exact arithmetic before widening


@dataclass(frozen=True)
class Method:
    """How a call was asked to work. Its result keeps this, for ``.at`` and for what it computes when read."""

    name: str = "auto"
    tolerance: float | None = None
    max_seconds: float | None = None
    max_bytes: float | None = None
    progress: bool | None = None
    max_regions: float = 10_000
    thresholds: Thresholds = Thresholds()  # noqa: RUF009

    def __post_init__(self) -> None:
        one_of("method", self.name, ("auto", "exact", "numeric"))
        for name, example in (("tolerance", "1e-8"), ("max_regions", 100), ("max_seconds", 60), ("max_bytes", "2e9")):
            check_limit(name, getattr(self, name), example)

    @staticmethod
    def of(method: str | Method, parameters: Collection[str], *settings: float | None) -> Method:
        """From a call's arguments. Tests pass a whole ``Method``, to choose the thresholds."""
        found = method if isinstance(method, Method) else Method(method, *settings)  # type: ignore[arg-type]
        if parameters and found.name == "numeric":
            numeric = option("method", word="numeric")
            raise ExactMDPError(
                f"{numeric} needs numbers, and the parameters {listing(parameters)} are free; "
                f"fix them with {fixing()}, or leave the method out for formulas"
            )
        return found

    @property
    def target(self) -> float:
        return _DEFAULT_TOLERANCE if self.tolerance is None else float(self.tolerance)

    def budget(self) -> Budget:
        return Budget(self.max_seconds or math.inf, self.max_bytes, self.progress, self.thresholds)

    def engine(self, field: Field, domain: Domain) -> Engine:
        if not field.exact:
            return FloatEngine(self.target)
        return RationalEngine() if field is RATIONALS else ExactEngine(order_on(field, domain))


class _Valued(Protocol):
    @property
    def _headline(self) -> Values: ...


def by_method[R: _Valued](
    make: Callable[[Field, bool], R], mdp: MDP, plan: Plan | None, method: Method, budget: Budget, *, inexact: bool
) -> R:
    """``make(field, numeric)`` in the field that the method calls for. With ``numeric`` it must give floats."""
    definition = mdp.definition

    def exactly(numeric: bool) -> R | None:
        if mdp.constraints and plan is None:  # floats have no method for them
            is_large = len(definition.store.states) > _MOST_IRRATIONAL_STATES
            is_slow = is_large and field_of(numbers_of(definition, rewards=False)).generators
            return None if is_slow else make(exact_field(definition), numeric)
        return if_affordable(lambda: make(exact_field(definition, plan), numeric), definition, plan, budget)

    with budget:
        if method.name == "exact" or mdp.symbols or (plan is not None and plan.domain.parameters):
            return make(exact_field(definition, plan), False)
        tried = method.name == "auto" and not inexact
        if tried and (found := exactly(False)) is not None:
            return found
        return rounded(
            lambda: make(float_field(definition, plan), True),
            lambda: None if tried else exactly(True),
            lambda result: result._headline,
            method.target,
            widens=method.tolerance is None,
        )


def if_affordable[T](exactly: Callable[[], T], definition: Definition, plan: Plan | None, budget: Budget) -> T | None:
    """The exact result, unless it would cost more than ``auto`` allows."""
    if within_reach(definition, plan):
        with contextlib.suppress(OutOfWork), budget.counting(MOST_WORK, MOST_STORED_BITS):
            return exactly()
    return None


def rounded[T](
    in_floats: Callable[[], T],
    exactly: Callable[[], T | None],
    values_of: Callable[[T], Values],
    target: float,
    *,
    widens: bool,
) -> T:
    """Floats with a true bound; where floats fall short, the exact answer rounded. The target ``widens``, or is met."""
    found, reason = None, "the values are beyond the range of floats"
    try:
        with np.errstate(all="ignore"):
            found = in_floats()
            if values_of(found).error_bound <= target or (widens and _is_useful(values_of(found))):
                return found
    except UndecidedError as error:
        found, reason = None, str(error)
    found = sharper if (sharper := exactly()) is not None else found
    exact = option("method", word="exact")
    if found is None or not math.isfinite(bound := values_of(found).error_bound):
        raise UndecidedError(f"{reason}, so there is no true error bound; use {exact}")
    if bound > target and not widens:
        raise UndecidedError(
            f"floats bound the error by {bound:.2g} at best, which misses the tolerance {target:g}; "
            f"raise it, or use {exact}"
        )
    return found


def _is_useful(values: Values) -> bool:
    floats = np.asarray(values)
    return bool(values.error_bound <= _STILL_USEFUL * np.abs(floats[np.isfinite(floats)]).max(initial=0))

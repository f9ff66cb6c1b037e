"""What learners and bandits share: their update rule, and the reading of their settings."""

import math

import numpy as np
import sympy

from exactmdp.algebra.arrays import Element
from exactmdp.errors import ExactMDPError, quote
from exactmdp.model.substitution import number


def toward(estimate: Element, target: Element, step_size: Element) -> Element:
    """The estimate, moved part of the way to the target. It serves fractions, formulas, floats and arrays."""
    return estimate + step_size * (target - estimate)


def within(value: object, name: str, low: float = -math.inf, high: float = math.inf) -> sympy.Expr:
    """Any kind of number or formula as SymPy. A number must lie in [low, high]."""
    found = number(value, name)
    if found.is_number and not low <= found <= high:
        allowed = f"from {low:g} to {high:g}" if high < math.inf else f"of {low:g} or more"
        raise ExactMDPError(f"{name}: {quote(value)} is out of range; give a value {allowed}")
    return found


def as_float(value: object, name: str, low: float = -math.inf, high: float = math.inf) -> float:
    """A setting for a simulation, which cannot run on symbols."""
    if type(value) is float and math.isfinite(value) and low <= value <= high:
        return value
    found = within(value, name, low, high)
    if not found.is_number:
        raise ExactMDPError(f"{name}: a simulation cannot run on the formula {found}; give a number")
    return float(found)


def generator(seed: object) -> np.random.Generator:
    """A NumPy generator is used as it is, and None draws a fresh seed."""
    try:
        return np.random.default_rng(seed)  # type: ignore[arg-type]
    except TypeError, ValueError:
        raise ExactMDPError(f"seed: cannot use {quote(seed)}; give a whole number, 0 or more") from None

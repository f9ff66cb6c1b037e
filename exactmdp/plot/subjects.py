"""What a picture is of: a model, a result, or the steps of a trace."""

import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
import sympy

from exactmdp.algebra.constants import to_float
from exactmdp.display.decimals import is_constant
from exactmdp.errors import ExactMDPError, quote
from exactmdp.learning.environment import Behaviour
from exactmdp.model.mdp import MDP
from exactmdp.plot.typeset import has_symbols
from exactmdp.results.base import Result
from exactmdp.results.evaluation import Evaluation, evaluate
from exactmdp.results.solution import solve
from exactmdp.results.traces import Step, Trace
from exactmdp.results.values import Value

type Actions = Mapping[Hashable, Collection[Hashable]]  # by state
type Steps = Trace | Sequence[Step]


@dataclass(frozen=True)
class Frame:
    """The contents of one panel or one curve. ``values`` is by state, or for Q by ``(state, action)``."""

    title: str
    values: Mapping[Any, Value]
    actions: Actions


def is_steps(subject: object) -> bool:
    return isinstance(subject, (Trace, list, tuple)) and len(subject) > 0 and all(isinstance(s, Step) for s in subject)


def model_of(subject: object) -> MDP:
    mdp = subject.mdp if isinstance(subject, Result) else subject
    if not isinstance(mdp, MDP):
        raise ExactMDPError(f"cannot draw {quote(subject)}; give a model, or the result of solve or evaluate")
    return mdp


def result_of(subject: object, policy: object = None) -> Result:
    """A result as it is; for a model, its optimum or the policy's values."""
    mdp = model_of(subject)
    if isinstance(subject, Result):
        return subject
    return solve(mdp) if policy is None else evaluate(mdp, policy)


def single_result(subject: MDP | Result, place: str) -> Result | None:
    """The result, if it has one policy to show; None for a model."""
    if len(getattr(subject, "regions", ())) > 1:
        raise ExactMDPError(f"{place}: the optimum depends on the parameters; give one of .regions, or .at(...)")
    return subject if isinstance(subject, Result) else None


def steps_of(subject: Any, wanted: Sequence[int] | None, most: int) -> list[Step]:
    """The wanted steps; or up to ``most``, at widening gaps up to the last. None if the subject has no steps."""
    if not isinstance(subject, Step) and not is_steps(subject):
        if wanted is not None:
            raise ExactMDPError("steps: there are none to choose; give a trace of value_iteration or policy_iteration")
        return []
    steps = [subject] if isinstance(subject, Step) else list(subject)
    if len({step.values.mdp.states for step in steps}) > 1:
        raise ExactMDPError("the steps are of models with different states; draw each model's steps apart")
    if wanted is None:
        spread = np.geomspace(1, max(len(steps) - 1, 1), most - 1).round().astype(int)
        spread = np.maximum(spread, np.arange(1, most))
        return steps if len(steps) <= most else [steps[0], *(steps[k] for k in spread)]
    listed = list(wanted) if isinstance(wanted, (list, tuple, range)) else []
    if not listed or not all(isinstance(k, Integral) and -len(steps) <= int(k) < len(steps) for k in listed):
        raise ExactMDPError(f"steps: cannot read {quote(wanted)}; give a list of positions from 0 to {len(steps) - 1}")
    return [steps[k] for k in listed]


def frame_of_step(step: Step, show: str, policy: object) -> Frame:
    """A round of policy iteration shows the policy that it evaluated; a sweep, every action that gave its values."""
    mdp = step.values.mdp
    if policy is None and step._origin.sweep is None and show != "q":
        policy = step.policy
    actions = (step.greedy_actions or {}) if policy is None else actions_taken(mdp, policy)
    if show == "q":
        return Frame(step.title, step.q_values or {}, actions)
    if step.bias is not None and show == "values":
        return Frame(f"{step.title}, bias", step.bias, actions)
    return Frame(step.title, step.values, actions)


def frame_of_result(result: Result, show: str, policy: object) -> Frame:
    actions = marked_actions(result.mdp, result, policy)
    rounded = "" if result.exact else " (approximate)"
    if show != "policy":
        values = result.q_values if show == "q" else result.values
        return Frame(value_name(result, "Q" if show == "q" else "V") + rounded, values, actions)
    if policy is None and isinstance(result, Evaluation):
        return Frame(r"$\pi$", {}, actions_taken(result.mdp, result.policy))
    return Frame((r"$\pi^*$" + rounded) if policy is None else r"$\pi$", {}, actions)


def value_name(result: Result, letter: str = "V") -> str:
    if letter == "V" and result.values.title != "V":
        return result.values.title
    return rf"${letter}^\pi$" if isinstance(result, Evaluation) else f"${letter}^*$"


def marked_actions(mdp: MDP, result: Result | None, policy: object) -> Actions:
    """The actions that stand out in a picture: a policy's, or else a solution's greedy ones."""
    if policy is not None:
        return actions_taken(mdp, policy)
    return {} if result is None or isinstance(result, Evaluation) else result.greedy_actions


def actions_taken(mdp: MDP, policy: object) -> Actions:
    """The actions that any form of policy may take; with a horizon, at the first step."""
    behaviour = Behaviour(mdp, policy)
    return {state: tuple(behaviour.chances(state)) for state in mdp.states}


def as_float(value: Value | None) -> float:
    """``nan`` for a formula, or for no value."""
    return math.nan if value is None or has_symbols(value) else to_float(value)


def coordinate(name: object) -> float | None:
    """Where a state or action lies on an axis, if it is a number."""
    if isinstance(name, bool) or not (isinstance(name, Real) or (isinstance(name, sympy.Expr) and is_constant(name))):
        return None
    return float(name) if math.isfinite(name) else None

"""A result's values, Q and chosen actions, as nodes of the program."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import sympy
from sympy.logic.boolalg import Boolean

from exactmdp.display import tables
from exactmdp.model.mdp import MDP
from exactmdp.pages import typesetting
from exactmdp.pages.content import Case, Ref
from exactmdp.pages.program import Program
from exactmdp.results.base import Result
from exactmdp.results.evaluation import Evaluation
from exactmdp.results.traces import Step
from exactmdp.results.values import Values
from exactmdp.sweeping.formulas import UNBOUNDED
from exactmdp.teaching.backups import looping_ties

_LISTED_STATES = 4  # a longer policy is not spelt out beside the map
_INEXACT = "Not exact: the model holds rounded numbers."

type Share = Callable[[Hashable, Hashable], Any]  # by state and action: a probability, or a condition


def has_choices(mdp: MDP) -> bool:
    return len(mdp.definition.store.actions) > len(mdp.states)


def _taken(policy: Mapping[Hashable, Any]) -> Share:
    def share(state: Hashable, action: Hashable) -> Any:
        entry = policy[state]
        return entry.get(action, 0) if isinstance(entry, dict) else int(entry == action)

    return share


def _among(greedy: Mapping[Hashable, Any]) -> Share:
    return lambda state, action: int(action in greedy[state])


def _equal(score: sympy.Expr, level: sympy.Expr) -> Boolean:
    if score == level or score in UNBOUNDED or level in UNBOUNDED:
        return sympy.S(score == level)
    return sympy.Eq(score, level, evaluate=False)


def _best(region: Result) -> Share:
    """An action is among the best wherever it scores what the optimal policy does."""
    return lambda state, action: sympy.And(*(_equal(q[state, action], v[state]) for q, v in region._rankings))


def _caveat(values: Values, *, exact: bool) -> str:
    if values.error_bound or isinstance(values.read(0), float):
        return f"Not exact: computed in floating point, to within {values.error_bound:.2g}."
    return "" if exact else _INEXACT


@dataclass(frozen=True)
class Cases:
    mdp: MDP
    program: Program

    def _by_state(self, values: Values) -> list[Ref]:
        return [self.program.add(values[state], values.error_bound) for state in self.mdp.states]

    def _by_action(self, read: Share, error_bound: float = 0) -> list[list[Ref]]:
        mdp = self.mdp
        return [[self.program.add(read(s, action), error_bound) for action in mdp.actions(s)] for s in mdp.states]

    def _q(self, q: Values, where: Boolean = sympy.true) -> list[list[Ref]]:
        def read(state: Hashable, action: Hashable) -> Any:
            value = q[state, action]
            return value if where is sympy.true else sympy.Piecewise((value, where), evaluate=False)

        return self._by_action(read, q.error_bound)

    def of_values(self, values: Values, where: Boolean = sympy.true, *, exact: bool) -> Case:
        """Values alone, with their formulas if they have parameters."""
        is_general = where is not sympy.true or values.is_symbolic()
        return {
            "when": self.program.add(where),
            "region": 0,
            "caveat": _caveat(values, exact=exact),
            "values": self._by_state(values),
            "ahead": [],
            "q": [],
            "shares": [],
            "switches": [],
            "warnings": [],
            "formulas": [typesetting.value(values[state]) for state in self.mdp.states] if is_general else [],
            "where": "" if where is sympy.true else typesetting.condition(where),
            "policy": "",
        }

    def of_result(self, result: Result) -> Case:
        """An evaluation, or an optimum in one region."""
        case, steps = self.of_values(result.values, result.values_condition, exact=result.exact), result.steps_left
        if steps == 0:
            return case
        criterion = result._criterion
        ahead = result.stage(steps - 1).values if steps else result.bias if criterion.has_bias else result.values
        is_narrower = not criterion.is_continuous and result.condition != result.values_condition
        case["ahead"] = self._by_state(ahead)
        case["q"] = self._q(result.q_values, result.condition if is_narrower else sympy.true)
        if not has_choices(self.mdp):
            return case
        if isinstance(result, Evaluation):
            case["shares"] = self._by_action(_taken(result.policy))
            return case
        case["shares"] = self._by_action(_best(result) if result.parameters else _among(result.greedy_actions))
        if warnings := looping_ties(result):
            case["warnings"] = [warnings.get(state, "") for state in self.mdp.states]
        if len(result.parameters) > 1:
            inequalities = sympy.And(*getattr(result, "inequalities", ()))
            case["where"] = "" if inequalities is sympy.true else typesetting.condition(inequalities)
            if len(policy := result.policy) <= _LISTED_STATES:
                case["policy"] = ", ".join(f"{tables.label(state)}: {policy.cell(state)}" for state in policy)
        return case

    def of_step(self, step: Step, *, exact: bool) -> Case:
        """A sweep shows every action that gave its values, and a round the policy that it evaluated."""
        case, origin = self.of_values(step.values, exact=exact), step._origin
        if origin.sweep == 0:
            return case
        case["ahead"] = self._by_state(next(v for v in (origin.before, step.bias, step.values) if v is not None))
        case["q"] = [] if step.q_values is None else self._q(step.q_values)
        policy = step.policy if origin.sweep is None else origin.followed
        greedy: Mapping[Hashable, Any] = step.greedy_actions or {}
        if has_choices(self.mdp):
            case["shares"] = self._by_action(_among(greedy) if policy is None else _taken(policy))
        if origin.sweep is None and policy is not None:
            case["switches"] = [
                self.mdp.actions(s).index(greedy[s][0]) if s in policy and policy[s] not in greedy[s] else None
                for s in self.mdp.states
            ]
        return case

"""The value of a given policy."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import sympy

from exactmdp.algebra.domain import Domain, conjunction, nonzero_divisors
from exactmdp.algebra.fields import Field
from exactmdp.algebra.orders import order_of
from exactmdp.errors import ExactMDPError
from exactmdp.model.assembly import probability_constraints
from exactmdp.model.mdp import MDP
from exactmdp.model.policy import Plan, read_policy
from exactmdp.model.substitution import Assignment, read_assignment
from exactmdp.results.base import Result
from exactmdp.results.methods import DEFAULT_TOLERANCE, by_method, check_arguments, refuse_numeric
from exactmdp.results.values import Values
from exactmdp.solvers import statistics
from exactmdp.solvers.chains import SignsOnDomain
from exactmdp.solvers.criteria import chains_of, worth
from exactmdp.solvers.problem import compile_problem, exact_field, numbers_of
from exactmdp.solvers.valuation import Valuation


def evaluate(mdp: MDP, policy: Any, *, method: str = "auto", tolerance: float = DEFAULT_TOLERANCE) -> Evaluation:
    """The value of a policy under the model's criterion, in closed form if there are symbols.

    Parameters
    ----------
    policy
        ``{state: action}``, ``{state: {action: probability}}``, a function of the state, ``"uniform"``, or an array
        in the order of ``mdp.states``. States with one action need no entry. Probabilities may be symbolic. With a
        horizon it may be a list of policies, first step first.
    method
        ``"exact"`` never gives a float. ``"numeric"`` gives floats with a true error bound. ``"auto"`` is exact
        unless the model is inexact or too large.
    tolerance
        The absolute error allowed on the numeric path. The default widens where floats cannot reach it.

    Examples
    --------
    >>> import exactmdp as em
    >>> em.evaluate(em.examples.recycling_robot(), {"high": "search", "low": "recharge"}).text("high")
    'r_search/((1 - gamma)*(1 + gamma - alpha*gamma))'
    """
    check_arguments(mdp, method, tolerance)
    plan = read_policy(mdp, policy)
    refuse_numeric(plan.domain.parameters, method)
    return _evaluate(mdp, plan, method, tolerance)


def _evaluate(mdp: MDP, plan: Plan, method: str, tolerance: float) -> Evaluation:
    def run(field: Field, numeric: bool) -> Evaluation:
        return Evaluation(mdp, plan, field, numeric=numeric)

    if plan.domain.parameters:
        return run(exact_field(mdp.definition, plan), False)
    return by_method(run, mdp, plan, method, tolerance, inexact=plan.inexact or not mdp.exact)


class Evaluation(Result):
    """A policy's values, as :func:`evaluate` returns them."""

    _kind = "Values of the policy"

    def __init__(self, mdp: MDP, plan: Plan, field: Field, *, numeric: bool) -> None:
        self._plan = plan
        problem = compile_problem(mdp.definition, field)
        self._chains = chains_of(mdp.definition, problem, plan)
        order = SignsOnDomain(field, self._generic_domain(mdp)) if plan.domain.parameters else order_of(field)
        super().__init__(
            mdp, worth(mdp.definition, problem, self._chains, order), numeric=numeric, inexact=plan.inexact
        )

    def _generic_domain(self, mdp: MDP) -> Domain:
        """Without discounting the answer rests on the chain's graph, so no probability in it may be 0."""
        if mdp.discount != 1 or mdp.horizon is not None:
            return self._plan.domain
        store, [rule] = mdp.definition.store, self._plan.rules
        taken = np.isin(np.arange(len(store.actions)), rule.choices).repeat(np.diff(store.starts))
        used = [store.probabilities[taken].compact(), *([] if rule.shares is None else [rule.shares])]
        return self._plan.domain.narrowed(probability_constraints(used, strict=True))

    @cached_property
    def condition(self) -> Any:
        """Where the formulas hold. Elsewhere in the domain, :meth:`at` still gives the right values."""
        divisors = nonzero_divisors(numbers_of(self.mdp.definition, self._plan))
        return conjunction([self._generic_domain(self.mdp).condition, *(sympy.Ne(d, 0) for d in divisors)])

    @property
    def parameters(self) -> Mapping[str, sympy.Symbol]:
        """The model's free parameters and the policy's."""
        return dict(self._plan.domain.parameters)

    def at(self, mapping: Mapping[Any, Any] | None = None, /, **values: Any) -> Evaluation:
        """The same policy with parameters fixed. It is solved again, so it is right at exceptional points too."""
        assignment = read_assignment(self.parameters, mapping, values)
        own = {name: value for name, value in assignment.values.items() if name in self.mdp.parameters}
        mdp = self.mdp.assigned(Assignment(own, assignment.inexact)) if own else self.mdp
        result = _evaluate(mdp, self._plan.assigned(mdp, assignment), "auto", DEFAULT_TOLERANCE)
        return result if self.steps_left == mdp.horizon else result.stage(self._answer.steps_left)  # type: ignore[arg-type]

    def stage(self, steps_left: int) -> Evaluation:
        """With a horizon, the values when this many steps are left."""
        answer, stage = self._stage(steps_left), object.__new__(Evaluation)
        kept = ("mdp", "method", "exact", "_sign", "_plan")
        vars(stage).update({name: getattr(self, name) for name in kept})
        stage._answer, stage._chains = answer, self._chains[len(self._chains) - int(steps_left) :]
        return stage

    def _by_state(self, title: str, valuation: Valuation) -> Values:
        return Values(self.mdp, title, self._source_of(valuation, self._answer.problem.size))

    @cached_property
    def variance(self) -> Values:
        """The variance of the return from each state; ``nan`` where the value is infinite."""
        return self._by_state("variance", statistics.variance(self.mdp.definition, self._answer, self._plan))

    @cached_property
    def visits(self) -> Values:
        """The expected discounted number of visits to each state, from the model's ``initial``."""
        return self._by_state("visits", statistics.visits(self.mdp.definition, self._answer.problem, self._chains))

    @cached_property
    def stationary_distribution(self) -> Values:
        """The long-run share of time in each state, from ``initial`` if it depends on the start.

        With symbols, it holds where no probability is 0.
        """
        if len(self._plan.rules) != 1:
            raise ExactMDPError(
                "a policy that changes with the step has no stationary distribution; evaluate one policy"
            )
        chain = self._answer.problem.under(self._plan.rules[0], self._plan.inexact)
        return self._by_state("stationary distribution", statistics.stationary_distribution(self.mdp.definition, chain))

"""The value of a given policy."""

from dataclasses import dataclass

import sympy
from sympy.logic.boolalg import Boolean

from exactmdp.algebra.fields import Field
from exactmdp.model.domain import Domain, conjunction, order_on
from exactmdp.model.mdp import EVERY_FEATURE, MDP, check_model
from exactmdp.model.policy import Plan, read_policy
from exactmdp.model.substitution import Assignment, ParameterValues, read_assignment
from exactmdp.results import conditions
from exactmdp.results.base import Result, lazy
from exactmdp.results.methods import Method, by_method
from exactmdp.solvers.criteria import criterion_of
from exactmdp.solvers.problem import compile_problem, divisors_of, exact_field


def evaluate(
    mdp: MDP,
    policy: object = None,
    *,
    method: str | Method = "auto",
    tolerance: float | None = None,
    max_seconds: float | None = None,
    max_bytes: float | None = None,
    progress: bool | None = None,
) -> Evaluation:
    """The value of a policy under the model's criterion, in closed form if there are symbols.

    Parameters
    ----------
    policy
        ``{state: action}``, ``{state: {action: probability}}``, a function of the state, ``"uniform"``, or an array
        in the order of ``mdp.states``. States with one action need no entry. Probabilities may be symbolic. With a
        horizon it may be a list of policies, first step first. Where no state has a choice, leave it out.
    method
        ``"exact"`` never gives a float. ``"numeric"`` gives floats with a true error bound. ``"auto"`` is exact
        unless the model is inexact or too large.
    tolerance
        The absolute error allowed on the numeric path. By default it is 1e-8, or what floats can reach.
    max_seconds, max_bytes
        A budget for all the work, including the values that are computed when they are read. Past it comes a
        :class:`BudgetError`. By default there is no limit on time, and the one on memory is a little below what is
        free.
    progress
        Whether a long call shows its progress on stderr. By default it does in a terminal or a notebook.

    Examples
    --------
    >>> import exactmdp as em
    >>> em.evaluate(em.examples.recycling_robot(), {"high": "search", "low": "recharge"}).text("high")
    'r_search/((1 - gamma)*(1 + gamma - alpha*gamma))'
    """
    check_model(
        mdp, any_horizon=True, serves=EVERY_FEATURE if _needs_values(mdp) else (*EVERY_FEATURE, "several rewards")
    )
    plan = read_policy(mdp, {} if policy is None else policy)
    return _evaluate(
        mdp,
        plan,
        Method.of(method, dict(mdp.symbols) | plan.domain.parameters, tolerance, max_seconds, max_bytes, progress),
    )


def _needs_values(mdp: object) -> bool:
    """Nature replies to the values, so with intervals the totals alone are not enough."""
    return isinstance(mdp, MDP) and mdp.definition.has_intervals


def _evaluate(mdp: MDP, plan: Plan, method: Method) -> Evaluation:
    definition, budget = mdp.definition, method.budget()

    def make(field: Field, numeric: bool) -> Evaluation:
        order = order_on(field, _generic_domain(mdp, plan))
        answer = criterion_of(definition).evaluate(compile_problem(definition, field), plan.rules, order)
        return Evaluation(mdp, answer, plan.domain, method, budget, numeric, plan.inexact, _plan=plan)

    return by_method(make, mdp, plan, method, budget, inexact=plan.inexact or not mdp.exact)


def _generic_domain(mdp: MDP, plan: Plan) -> Domain:
    """Where the values are not continuous they rest on the chain's graph, so no probability in it may be 0."""
    if criterion_of(mdp.definition).is_continuous:
        return plan.domain
    return plan.domain.narrowed(conditions.positive_under(mdp.definition, plan.rules[0]))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation(Result):
    """A policy's values, as :func:`evaluate` returns them."""

    _plan: Plan

    _kind = "Values of the policy"

    def _within(self, domain: Domain) -> Boolean:
        divisors = divisors_of(self.mdp.definition, self._plan)
        own = self._criterion.holds(self._answer, domain)
        return conjunction(domain.condition, own, *(sympy.Ne(divisor, 0) for divisor in divisors))

    @lazy
    def values_condition(self) -> Boolean:
        """Where ``values`` hold, which may be more widely than the other formulas do."""
        return self._within(_generic_domain(self.mdp, self._plan)) if self.parameters else sympy.true

    @lazy
    def condition(self) -> Boolean:
        """Where all of the formulas hold. Elsewhere in the domain, :meth:`at` still gives the right values."""
        if not self.parameters:
            return sympy.true
        definition, answer = self.mdp.definition, self._answer
        domain = _generic_domain(self.mdp, self._plan).narrowed(conditions.for_infinities(definition, answer))
        variance = conditions.for_variance(definition, answer, exact_field(definition, self._plan))
        if not self._criterion.is_continuous:
            return conjunction(self._within(domain), variance)
        return conjunction(self._within(domain), conditions.for_stationary_distribution(definition, answer, domain))

    def at(self, mapping: ParameterValues | None = None, /, **values: object) -> Evaluation:
        """The same policy with parameters fixed. It is solved again, so it is right at exceptional points too."""
        assignment = read_assignment(self.parameters, mapping, values)
        own = {name: value for name, value in assignment.values.items() if name in self.mdp.symbols}
        mdp = self.mdp.assigned(Assignment(own, assignment.inexact)) if own else self.mdp
        return self._at_own_stage(_evaluate(mdp, self._plan.assigned(mdp, assignment), self._method))

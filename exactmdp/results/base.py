"""What an evaluation, a solution and a region have in common."""

import math
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import sympy
from sympy.logic.boolalg import Boolean

from exactmdp.algebra.arrays import Array
from exactmdp.algebra.numbers import whole
from exactmdp.algebra.orders import order_of
from exactmdp.budget import Budget
from exactmdp.display import tables
from exactmdp.display.decimals import decimal
from exactmdp.errors import ExactMDPError, NoValueError, change, fixing, option, quote
from exactmdp.linear.recurrences import Formulas
from exactmdp.linear.vectors import LazyVector
from exactmdp.model.domain import Domain, order_on
from exactmdp.model.mdp import MDP, uncounted
from exactmdp.model.options import read_steps
from exactmdp.model.policy import ActionMap, Plan
from exactmdp.model.substitution import ParameterValues
from exactmdp.results import conditions
from exactmdp.results.chains import Classes, classes_of
from exactmdp.results.methods import Method, if_affordable, rounded
from exactmdp.results.resolution import resolved
from exactmdp.results.values import ActionValues, ByCases, OneValue, Totals, Value, Values
from exactmdp.solvers.answer import Answer
from exactmdp.solvers.criteria import criterion_of
from exactmdp.solvers.criteria.any_horizon import Qualified
from exactmdp.solvers.criteria.base import Criterion
from exactmdp.solvers.problem import compile_problem, exact_field

# By the criterion's method that gives it: its heading, its kind of mapping, and whether it is a reward.
_QUANTITIES: dict[str, tuple[str, type[Values], bool]] = {
    "values": ("V", Values, True),
    "q_values": ("Q", ActionValues, True),
    "continuation_values": ("C", ActionValues, True),
    "initial_value": ("V", OneValue, True),
    "bias": ("bias", Values, True),
    "total": ("total", Values, False),
    "variance": ("variance", Values, False),
    "visits": ("visits", Values, False),
    "stationary_distribution": ("stationary distribution", Values, False),
    "advantages": ("advantage", ActionValues, True),
    "occupancy": ("occupancy", ActionValues, False),
    "distribution": ("distribution", Values, False),
    "hitting_probability": ("hitting probability", Values, False),
    "hitting_time": ("hitting time", Values, False),
}
_SHOWN_ENDS = 6  # recurrent classes; with more, a chain's table leaves out the chance of each


class lazy[T](cached_property[T]):  # noqa: N801
    """An attribute of a result that is computed when first read, within the result's budget."""

    def __get__(self, result: Any, owner: type | None = None) -> Any:
        if result is None:
            return self
        with result._budget:
            return (
                vars(result)[self.attrname]
                if self.attrname in vars(result)
                else vars(result).setdefault(self.attrname, self.func(result))
            )


def greedy_map(mdp: MDP, flags: Array) -> ActionMap:
    """A state with no flagged choice is one where the parameters decide."""
    if not (decided := mdp.definition.graph.owners_of(flags)).all():
        raise ExactMDPError(
            f"the best action in {criterion_of(mdp.definition).names(~decided)} depends on the parameters; fix them "
            f"with {fixing()}, narrow them with {change('assume')}, or read solve(mdp).regions"
        )
    return ActionMap(mdp, "greedy actions", flags=flags)


@dataclass(frozen=True, eq=False, repr=False)
class Result(tables.Displayed):
    """A policy and its values, with what is guaranteed of them. It cannot be changed.

    Attributes
    ----------
    mdp
        The model.
    """

    mdp: MDP
    _answer: Answer
    _domain: Domain
    _method: Method
    _budget: Budget
    _numeric: bool = False
    _inexact: bool = False  # for a reason other than the model's floats

    _kind = "Values"

    @property
    def method(self) -> str:
        """``"exact"``, or ``"numeric"`` if the values are floats."""
        return "numeric" if self._numeric else "exact"

    @property
    def exact(self) -> bool:
        """True if the values are exact ones of an exact model."""
        return self.mdp.exact and not self._numeric and not self._inexact

    @property
    def parameters(self) -> Mapping[str, sympy.Symbol]:
        """The model's free parameters and the policy's, and a horizon that is a name."""
        return dict(self.mdp.symbols) | self._domain.parameters

    @property
    def _criterion(self) -> Criterion:
        return criterion_of(self.mdp.definition)

    def _mapping(self, name: str, vector: LazyVector, sign: int = 1) -> Any:
        title, kind, is_reward = _QUANTITIES[name]
        title = self._criterion.label if name == "values" else title
        values = kind(self.mdp, title, vector, self._numeric, sign if is_reward else 1, self._budget)
        _ = values.error_bound  # floats are computed now, while a failure can still fall back on exact arithmetic
        return values

    def _quantity(self, name: str, *arguments: Any) -> Any:
        """A formula that holds less widely than the result's condition says so itself, as a ``Piecewise``."""
        found = self._computed(name, *arguments)
        needed = self._needed_by(name, *arguments) if self._domain.parameters else sympy.true
        return found if needed is sympy.true else self._mapping(name, ByCases([(found, needed)]))

    @property
    def _may_lose_moves(self) -> bool:
        """Whether the condition holds at points where a probability of the policy's chain is 0."""
        return self._criterion.is_continuous or bool(self.mdp.constraints)

    def _needed_by(self, name: str, *arguments: Any) -> Boolean:
        if name.startswith("hitting") and self._may_lose_moves:
            given = self.mdp.definition, self._answer, self._domain, arguments[0]
            return conditions.for_hitting(*given, timed=name == "hitting_time")
        return sympy.true

    def _computed(self, name: str, *arguments: Any) -> Any:
        if self.mdp.definition.is_uncounted and (_QUANTITIES[name][2] or name == "variance"):
            raise uncounted(self.mdp, ", or read .totals")

        def of(answer: Answer) -> Values:
            return self._mapping(name, getattr(self._criterion, name)(answer, *arguments), answer.problem.sign)

        def exactly() -> Values | None:
            plan = Plan(tuple(self._answer.rules[:1]), self._domain, self._inexact)
            return if_affordable(lambda: of(self._exact_answer(name)), self.mdp.definition, plan, self._budget)

        if self._answer.problem.field.exact or name == "values":
            return of(self._answer)
        return rounded(lambda: of(self._answer), exactly, lambda values: values, self._method.target, widens=True)

    def _exact_answer(self, name: str) -> Answer:
        """For a quantity on which floats have failed."""
        definition, answer = self.mdp.definition, self._answer
        rules = tuple(reversed((answer.stages or [answer])[-1].rules))
        field = exact_field(definition, Plan(rules, self._domain, self._inexact))
        found = self._criterion.evaluate(compile_problem(definition, field), rules, order_of(field))
        return found if answer.steps_left is None else found.stages[answer.steps_left]

    def _deciding(self) -> Answer:
        if self._answer.rule is None:
            raise ExactMDPError("with 0 steps left no action is taken; ask for a stage of 1 or more")
        return self._answer

    @lazy
    def values(self) -> Values:
        """V by state; the gain under the average criterion."""
        return self._quantity("values")

    @lazy
    def totals(self) -> Totals:
        """By the name of a reward, its values under the policy. Under the average criterion they are its gains."""
        if not self.mdp.reward_names:
            raise ExactMDPError('the model\'s rewards have no names; read .values, or name them, as in {"cost": 5}')
        return Totals(self.mdp, self._total)

    def _total(self, name: str) -> Values:
        with self._budget:
            if not self.mdp.definition.has_intervals:
                return replace(self._quantity("total", name), title=name)
            return self._on_resolved()._total(name)

    def _on_resolved(self) -> Result:
        answer, model = self._answer, self.resolved
        if len(model.states) > len(self.mdp.states):
            raise ExactMDPError(
                "nature's reply changes from step to step, so there are no totals; "
                "evaluate the policy with each name as reward=, for that reward's own worst or best case"
            )
        problem = compile_problem(model.definition, answer.problem.field)
        found = criterion_of(model.definition).evaluate(
            problem, answer.rules[::-1], order_on(problem.field, self._domain)
        )
        return Result(model, found, self._domain, self._method, self._budget, self._numeric, self._inexact)

    @property
    def _headline(self) -> Values:
        """The values, or if nothing says which count, the first reward's."""
        return self.totals[self.mdp.reward_names[0]] if self.mdp.definition.is_uncounted else self.values

    @lazy
    def resolved(self) -> MDP:
        """With intervals, the ordinary model that attains these values.

        If nature's reply changes from step to step, the states after the first step are ``(state, steps left)``.
        """
        self._only_one("resolved")
        return resolved(self.mdp, self._answer) if self.mdp.definition.has_intervals else self.mdp

    def _only_one(self, wanted: str) -> None:
        """An error if what is wanted depends on the region."""

    @lazy
    def q_values(self) -> ActionValues:
        """Q by ``[state, action]``. An action that may lead to both oo and -oo has ``nan``."""
        Result._deciding(self)
        return self._quantity("q_values")

    @lazy
    def continuation_values(self) -> ActionValues:
        """C = Q - R by ``[state, action]``: the discounted expected value of the next state."""
        Result._deciding(self)
        return self._quantity("continuation_values")

    @lazy
    def bias(self) -> Values:
        """Under the average criterion, the policy's bias h, with P*h = 0."""
        return self._quantity("bias")

    @lazy
    def _rankings(self) -> list[tuple[ActionValues, Values]]:
        """As the criterion ranks actions: each score, with the value that the policy's own actions have."""
        sign, pairs = self._answer.problem.sign, self._criterion.rankings(self._answer)
        earlier = [(self._mapping("q_values", q, sign), self._mapping("values", v, sign)) for q, v in pairs[:-1]]
        return [*earlier, (self.q_values, self.bias if self._criterion.has_bias else self.values)]

    @lazy
    def variance(self) -> Values:
        """The variance of the policy's return from each state; ``nan`` where the value is infinite."""
        return self._quantity("variance")

    @lazy
    def visits(self) -> Values:
        """The policy's expected discounted number of visits to each state, from the model's ``initial``."""
        return self._quantity("visits")

    @lazy
    def stationary_distribution(self) -> Values:
        """The policy's long-run share of time in each state, from ``initial`` if it depends on the start."""
        return self._quantity("stationary_distribution")

    @lazy
    def advantages(self) -> ActionValues:
        """Q - V by ``[state, action]``; under the average criterion, Q less the bias."""
        Result._deciding(self)
        return self._quantity("advantages")

    @lazy
    def occupancy(self) -> ActionValues:
        """The policy's expected discounted number of visits to each ``[state, action]``, from ``initial``."""
        return self._quantity("occupancy")

    def distribution(self, steps: object) -> Values:
        """The chance of each state after this many steps from ``initial``. A name, such as ``"n"``, gives formulas."""
        count = read_steps(steps, "steps")
        if isinstance(count, sympy.Symbol) and count.name in self._domain.parameters:
            raise ExactMDPError(f"steps: {quote(count.name)} is also a parameter; give the steps another name")
        with self._budget:
            return self._quantity("distribution", count) if isinstance(count, int) else self._distribution_in(count)

    def _distribution_in(self, n: sympy.Symbol) -> Values:
        self._deciding()
        answer = self._answer if self._answer.problem.field.exact else self._exact_answer("distribution")
        vector, domain = self._criterion.distribution(answer, n), self._domain
        assert isinstance(vector, Formulas)
        if not self._criterion.is_continuous:
            domain = domain.narrowed(conditions.positive_under(self.mdp.definition, answer.rules[0]))
        return Values(self.mdp, "distribution", Qualified(vector, domain), _budget=self._budget)

    def hitting_probability(self, targets: object) -> Values:
        """By state, the chance of ever reaching the targets: one state, a collection, or a function of the state."""
        with self._budget:
            return self._quantity("hitting_probability", self.mdp.flags(targets, "targets"))

    def hitting_time(self, targets: object) -> Values:
        """By state, the expected steps, or time, to the targets: 0 at one, and ``oo`` where they may be missed."""
        with self._budget:
            return self._quantity("hitting_time", self.mdp.flags(targets, "targets"))

    @lazy
    def classes(self) -> Classes:
        """The communicating classes of the policy's chain, each with ``.states``, ``.recurrent`` and ``.period``."""
        return classes_of(self.mdp, self._criterion.chain(self._deciding()).matrix)

    @property
    def _is_plain_chain(self) -> bool:
        """Whether there is nothing to value, so that where the chain goes is what a reader wants."""
        definition = self.mdp.definition
        return (
            len(definition.store.actions) == len(definition.store.states)
            and not definition.has_rewards
            and definition.horizon != 0
            and not definition.has_intervals
        )

    def _chain_columns(self) -> dict[str, Callable[[Hashable], object]]:
        number = {state: i for i, part in enumerate(self.classes) for state in part.states}
        ends = {i: part.states for i, part in enumerate(self.classes) if part.recurrent}
        columns: dict[str, Callable[[Hashable], object]] = {
            "state": tables.label,
            "class": lambda state: str(number[state]),
            "kind": lambda state: "recurrent" if number[state] in ends else "transient",
        }
        if not self.mdp.continuous:
            columns["period"] = lambda state: str(self.classes[number[state]].period)
        if len(ends) == 1 or self.mdp.definition.initial is not None:
            columns["stationary"] = self.stationary_distribution.__getitem__
            if self._has_only_constants():
                columns[tables.ABOUT] = lambda state: decimal(self.stationary_distribution[state])
        if len(ends) < len(self.classes):
            for i, states in ends.items() if 1 < len(ends) <= _SHOWN_ENDS else ():
                name = tables.label(states[0]) if len(states) == 1 else f"class {i}"
                columns[f"ends in {name}"] = self.hitting_probability(list(states)).__getitem__
            columns["transient steps" if self.mdp.definition.durations is None else "transient time"] = (
                self.hitting_time([s for s in number if number[s] in ends]).__getitem__
            )
        return columns

    @lazy
    def initial_value(self) -> Value:
        """The expected value at the model's ``initial``."""
        start = self.mdp.definition.initial
        if start is None:
            raise ExactMDPError(f"the model has no start; give {option('initial')}, or read .values[state]")
        if len(start.states) == 1:
            return self.values.read(int(start.states[0]))
        value = self._quantity("initial_value").read(0)
        if value is sympy.nan or (isinstance(value, float) and math.isnan(value)):
            raise NoValueError(
                "initial: one start is worth oo and another -oo, so there is no mean; read .values[state]"
            )
        return value

    @lazy
    def policy(self) -> ActionMap:
        """For each state that is not terminal, its action or ``{action: probability}``; with a horizon, at the first
        step.

        An optimum's policy attains V*.
        """
        return ActionMap(self.mdp, "policy", self._deciding().rule)

    @lazy
    def greedy_actions(self) -> ActionMap:
        """Every action with the best Q, or on the numeric path every action that the error bound cannot exclude."""
        answer = self._deciding()
        field, flags = answer.problem.field, answer.greedy
        if flags is None:
            flags = self._criterion.greedy(answer, order_on(field, self._domain))
        return greedy_map(self.mdp, flags)

    @property
    def error_bound(self) -> float:
        """No value is further than this from the truth. It is 0 for exact values."""
        return self._headline.error_bound

    @property
    def steps_left(self) -> int | None:
        """The stage that this result is for; None without a horizon."""
        return self._answer.steps_left

    @property
    def condition(self) -> Boolean:
        """Where all of the formulas hold. Elsewhere in the domain, ``at`` still gives the right answer."""
        raise NotImplementedError

    @property
    def values_condition(self) -> Boolean:
        """Where ``values`` hold, which may be more widely than the other formulas do."""
        return self.condition

    def at(self, mapping: ParameterValues | None = None, /, **values: object) -> Any:
        raise NotImplementedError

    def text(self, state: Hashable, *, places: int | None = None) -> str:
        """A state's value in full, however long, or rounded to some decimal ``places``."""
        return self.values.text(state, places=places)

    def latex(self, state: Hashable, *, places: int | None = None) -> str:
        """The same for LaTeX's mathematics mode."""
        return self.values.latex(state, places=places)

    def stage(self, steps_left: int) -> Self:
        """With a horizon, the result when this many steps are left."""
        if self.mdp.definition.has_any_horizon:
            return self.at({self.mdp.horizon: steps_left})
        if self.steps_left is None:
            raise ExactMDPError(f"the model has no horizon, so it has no stages; use {change('horizon')}")
        return replace(self, _answer=self._answer.stages[whole(steps_left, "stage", 0, self.steps_left)])

    def _at_own_stage[R: Result](self, result: R) -> R:
        return (
            result if self.steps_left is None or self.steps_left == result.steps_left else result.stage(self.steps_left)
        )

    def _title(self) -> str:
        if self._numeric:
            guarantee = "numeric" if self._is_plain_chain else f"numeric, within {self.error_bound:.2g}"
        else:
            guarantee = "exact" if self.exact else "inexact model, solved without rounding"
        steps = "" if self.steps_left is None else f", {tables.count(self.steps_left, 'step')} left"
        kind = (
            "Markov chain" if self._is_plain_chain else "Values" if self.mdp.definition.store.is_chain else self._kind
        )
        unpaid = (
            "" if self._is_plain_chain or self.mdp.definition.has_rewards else ", all 0 as the model has no rewards"
        )
        case = f", in the {self.mdp.nature} case" if self.mdp.definition.has_intervals else ""
        return f"{kind} ({guarantee}){case}{steps}{unpaid}"

    @property
    def _where(self) -> Boolean:
        """The condition on the values, in the form that is best to read."""
        return self.values_condition

    def _columns(self) -> dict[str, Callable[[Hashable], object]]:
        """Each column's heading, and a function from a state to its cell."""
        columns: dict[str, Callable[[Hashable], object]] = {"state": tables.label}
        for values in self._shown_values():
            columns[values.title + " " * (values.title in (*columns, "action", "greedy"))] = values.__getitem__
            if len(columns) == 2 and self._has_only_constants() and not self.mdp.definition.is_uncounted:
                columns[tables.ABOUT] = lambda state: decimal(self.values[state])
        return columns

    def _shown_values(self) -> list[Values]:
        """With the totals, unless one of them is the values."""
        definition = self.mdp.definition
        has_totals = len(definition.named) > 1 and not (definition.has_intervals and self.steps_left is not None)
        totals = [
            self.totals[name] for name in definition.named if has_totals and sympy.Symbol(name) != self.mdp.reward
        ]
        has_bias = self._criterion.has_bias and not definition.bounds
        return totals if definition.is_uncounted else [self.values, *([self.bias] if has_bias else []), *totals]

    def _has_only_constants(self) -> bool:
        generators = self._answer.problem.field.generators
        return not self._numeric and not self.mdp.definition.has_any_horizon and all(g.is_number for g in generators)

    def _table(self, most: int | None) -> tables.Table:
        columns = self._chain_columns() if self._is_plain_chain else self._columns()
        rows = ([cell(state) for cell in columns.values()] for state in self.mdp.definition.store.states)
        return replace(tables.Table.of(self._title(), list(columns), rows, most), where=self._where)

    def _grids(self) -> list[Values | ActionMap]:
        return list(self._shown_values())

    def layout(self, most: int | None) -> list[tables.Table]:
        if self._is_plain_chain or not tables.fits(self.mdp.grid) or not (self._numeric or self._has_only_constants()):
            return [without_repeats(self._table(most))]
        first, *rest = (table for part in self._grids() for table in part.layout(most))
        return [replace(first, title=self._title() + f": {first.title}" * self.mdp.definition.is_uncounted), *rest]


def without_repeats(table: tables.Table) -> tables.Table:
    """Without the greedy actions if none ties, or the decimals of whole numbers."""
    exact = table.column(tables.ABOUT, -1)
    table = table.without(tables.ABOUT) if all(x.is_Integer or not x.is_finite for x in exact) else table  # type: ignore[attr-defined]
    return table.without("greedy") if table.column("greedy") == table.column("action") else table

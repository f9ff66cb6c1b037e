"""Value iteration and iterative policy evaluation, with every sweep kept."""

import dataclasses
import functools
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence

import numpy as np
import sympy

from exactmdp.algebra.arrays import Array, Vector, first_in_rows, objects
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.fields import ZERO, ExactField, Field, field_of
from exactmdp.algebra.grammar import Number
from exactmdp.algebra.numbers import read, substitute, symbols_by_name, whole
from exactmdp.budget import spend, watched
from exactmdp.checking.layouts import by_state
from exactmdp.display import tables
from exactmdp.errors import ExactMDPError, option, quote
from exactmdp.linear.vectors import LazyVector
from exactmdp.model.callbacks import as_function
from exactmdp.model.domain import Domain, order_on
from exactmdp.model.mdp import MDP, check_model
from exactmdp.model.policy import ActionMap, Plan, Rule, read_policy
from exactmdp.results.methods import Method
from exactmdp.results.traces import Origin, Step, Trace
from exactmdp.results.values import ActionValues, Values
from exactmdp.solvers.problem import Problem, compile_problem, final_values, float_field, numbers_of

MAX_FORMULA_NODES = 20_000  # undecided maxima nest, so a formula can double with each sweep


class Sweeper:
    """A vector of values, and Bellman backups of it in the arithmetic that the model and the start call for."""

    def __init__(self, mdp: MDP, plan: Plan | None, start: object, method: str, place: str = "start") -> None:
        definition, self.mdp, self.plan = mdp.definition, mdp, plan
        entries = _entries(mdp, start, place)
        readings = {definition.store.position(s): read(x, f"{place}[{quote(s)}]") for s, x in entries}
        domain = definition.domain if plan is None else plan.domain
        symbols = symbols_by_name(r.number for r in readings.values()) | domain.parameters
        self.domain = Domain(symbols, domain.constraints)
        self._possible_signs = functools.cache(self.domain.possible_signs)
        Method.of(method, symbols)
        inexact = not mdp.exact or bool(plan and plan.inexact) or any(r.meant is None for r in readings.values())
        self.numeric = method == "numeric" or (method == "auto" and inexact and not symbols)
        self.exact = not inexact and not self.numeric
        numbers = [substitute(readings[i].number, symbols) if i in readings else ZERO for i in range(len(mdp.states))]
        self._load(numbers)
        if start is None and mdp.horizon is not None:
            self.vector = final_values(definition, self.problem)

    def _load(self, numbers: Sequence[Number]) -> None:
        definition = self.mdp.definition
        self.field: Field = (
            float_field(definition, self.plan)
            if self.numeric
            else field_of([*numbers_of(definition, self.plan), *numbers])
        )
        self.problem = compile_problem(definition, self.field)
        self.vector = self.field.vector(objects(numbers))
        self.order = order_on(self.field, self.domain)

    def values(self) -> Values:
        return Values(self.mdp, "V", LazyVector(self.field, self.vector), self.numeric)

    def action_values(self, q: Vector) -> ActionValues:
        return ActionValues(self.mdp, "Q", LazyVector(self.field, q), self.numeric)

    def evaluate(self, chain: Problem, *, in_place: bool) -> None:
        """One sweep under a policy."""
        if not in_place:
            self.vector = chain.q(self.vector)
            return
        self.vector = self.vector.copy()
        for state, block in enumerate(_blocks(chain)):
            self.vector[state : state + 1] = block.q(self.vector)

    def optimise(self, title: str, *, in_place: bool) -> Step:
        """One sweep that takes the best action."""
        if self.domain.parameters:
            return self._optimise_formulas(title, in_place=in_place)
        if in_place:
            self.vector, q = self.vector.copy(), self.field.constants(self.problem.matrix.height)
            greedy = np.zeros(len(q), dtype=bool)
            for state, block in enumerate(_blocks(self.problem)):
                own = slice(self.problem.first[state], self.problem.first[state + 1])
                q[own] = block.q(self.vector)
                self.vector[state : state + 1], _, greedy[own] = block.greedy(self.order, q[own])
        else:
            q = self.problem.q(self.vector)
            self.vector, _, greedy = self.problem.greedy(self.order, q)
        return self._step(title, self.action_values(q), greedy)

    def _step(self, title: str, q: ActionValues, greedy: Array | None) -> Step:
        spend()
        if greedy is None:
            return Step(title, self.values(), q_values=q)
        policy = ActionMap(self.mdp, "policy", Rule(first_in_rows(greedy, self.problem.first)))
        return Step(title, self.values(), policy, q, ActionMap(self.mdp, "greedy actions", flags=greedy))

    def _optimise_formulas(self, title: str, *, in_place: bool) -> Step:
        """A maximum that the domain does not settle stays a ``Max``, which later sweeps treat as one more variable."""
        formulas = self._in_sympy(self.vector)
        first, q, greedy = self.problem.first.tolist(), [], []
        backed_up = self.problem.q(self.vector)
        for state in range(len(formulas)):
            options = self._in_sympy(backed_up[first[state] : first[state + 1]])
            undominated = self._undominated(options)
            best = sympy.Max if self.mdp.objective == "max" else sympy.Min
            formulas[state] = _checked_size(best(*undominated, evaluate=False), title)
            q += options
            greedy += [len(undominated) == 1 and formula == undominated[0] for formula in options]
            if in_place:
                self._load(formulas)
                backed_up = self.problem.q(self.vector)
        self._load(formulas)
        flags = np.array(greedy)
        settled = self.mdp.definition.graph.owners_of(flags).all()
        q_values = ActionValues(self.mdp, "Q", _Formulas(self.field, objects(q)))
        return self._step(title, q_values, flags if settled else None)

    def _in_sympy(self, vector: Vector) -> list[sympy.Expr]:
        assert isinstance(self.field, ExactField)
        return list(map(self.field.expression, vector))

    def _undominated(self, options: list[sympy.Expr]) -> list[sympy.Expr]:
        """The formulas that no other is proved to match or beat on the whole domain."""
        kept: list[sympy.Expr] = []
        worse = -self.problem.sense
        for formula in dict.fromkeys(options):
            signs = {other: self._possible_signs(formula - other) for other in kept}
            if all(-worse in found for found in signs.values()):
                kept = [*(other for other in kept if worse in signs[other]), formula]
        return kept


class _Formulas(LazyVector):
    """Values that are in SymPy already."""

    def expression(self, position: int) -> sympy.Expr:
        return self.element(position)


def _checked_size(formula: sympy.Expr, title: str) -> sympy.Expr:
    nodes = sympy.preorder_traversal(formula) if formula.has(sympy.Max, sympy.Min) else ()
    if any(count > MAX_FORMULA_NODES for count, _ in enumerate(nodes)):
        raise ExactMDPError(
            f"{title}: the best actions depend on the parameters, and the nested maxima pass {MAX_FORMULA_NODES:,} "
            f"terms; ask for fewer sweeps, narrow the domain with {option('assume')}, "
            "or use solve(mdp.replace(horizon=...))"
        )
    return to_sympy(formula)


def _entries(mdp: MDP, start: object, place: str) -> Iterable[tuple[Hashable, object]]:
    if start is None:
        return []
    if isinstance(start, Step):
        start = start.values
    if function := as_function(start, place, ["state"]):
        return [(state, function(state)) for state in mdp.states]
    is_table = isinstance(start, (Mapping, list, tuple)) or getattr(start, "ndim", 0) > 0
    if is_table or (isinstance(start, str) and "\n" in start.strip()):
        return by_state(mdp, start, place).items()
    return [(state, start) for state in mdp.states if mdp.actions(state)]


def _blocks(problem: Problem) -> Iterator[Problem]:
    """Each state's choices as a problem of their own. They are kept on the problem, for the next sweep."""
    if "blocks" not in vars(problem):
        rows = (np.arange(low, high) for low, high in zip(problem.first[:-1], problem.first[1:], strict=True))
        vars(problem)["blocks"] = [
            dataclasses.replace(
                problem,
                first=np.array([0, len(own)]),
                matrix=(matrix := problem.weights.rows(own)).with_weights(matrix.weights.compact()),
                rewards=problem.rewards[own],
                undiscounted=True,  # the weights hold the discount already
            )
            for own in rows
        ]
    return iter(vars(problem)["blocks"])


@watched("value iteration")
def value_iteration(
    mdp: MDP, sweeps: int, *, start: object = None, policy: object = None, in_place: bool = False, method: str = "auto"
) -> Trace:
    """Every sweep of value iteration, or with a ``policy`` of iterative policy evaluation.

    ``trace[k]`` is the :class:`Step` after k sweeps, and ``trace[0]`` the start. With free parameters the values are
    formulas, in which a ``Max`` stands wherever the domain does not settle the best action.

    Parameters
    ----------
    start
        ``{state: value}`` with 0 for the rest, a list, a grid, a function of the state, or one number or formula for
        every state that is not terminal. The default is 0, or with a horizon the final rewards.
    in_place
        Whether each state, in the order of ``mdp.states``, sees the new values of those before it.
    method
        ``"auto"`` is exact unless the input is inexact. ``"numeric"`` gives floats, with a bound on their rounding.

    Examples
    --------
    >>> import exactmdp as em
    >>> trace = em.value_iteration(em.examples.world_4x3(discount=0.5), 2, start={(4, 3): 1, (4, 2): -1})
    >>> [step.values[3, 3] for step in trace]
    [0, 9/25, 47/125]
    """
    check_model(mdp, serves=("durations", "rates") if getattr(mdp, "discount", 1) != 1 else ())
    sweeps, plan = whole(sweeps, "sweeps", 0), None if policy is None else read_policy(mdp, policy)
    if plan is not None and len(plan.rules) != 1 and sweeps > len(plan.rules):
        raise ExactMDPError(f"the list has {len(plan.rules)} policies and there are {sweeps} sweeps; ask for fewer")
    sweeper = Sweeper(mdp, plan, start, method)
    chains = [sweeper.problem.under(rule) for rule in reversed(plan.rules)] if plan else []
    steps = [Step("start", sweeper.values(), _origin=Origin(0, domain=sweeper.domain))]
    for done in range(sweeps):
        title, origin = (
            f"sweep {done + 1}",
            Origin(done + 1, steps[-1].values, in_place, None, steps[0].values, sweeper.domain),
        )
        if plan is None:
            steps.append(dataclasses.replace(sweeper.optimise(title, in_place=in_place), _origin=origin))
        else:
            sweeper.evaluate(chains[done % len(chains)], in_place=in_place)
            followed = ActionMap(mdp, "policy", plan.rules[-1 - done % len(chains)])
            steps.append(Step(title, sweeper.values(), _origin=origin._replace(followed=followed)))
    converged = sweeps > 0 and not sweeper.numeric and all(steps[-1][s] == steps[-2][s] for s in mdp.states)
    name = "Value iteration" if plan is None else "Iterative policy evaluation"
    title = f"{name} ({guarantee(sweeper.exact, sweeper.numeric)}), {tables.count(sweeps, 'sweep')}"
    title += " in place" * bool(in_place) + ", converged" * converged
    return Trace(mdp, title, tuple(steps), exact=sweeper.exact, converged=converged)


def guarantee(exact: bool, numeric: bool) -> str:
    return "exact" if exact else "numeric" if numeric else "inexact input, no rounding"

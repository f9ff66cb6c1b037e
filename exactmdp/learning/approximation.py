"""The fixed point of linear TD(0) (Sutton and Barto, *Reinforcement Learning*, sections 9.4 and 11.2).

    A w = b, where A = X' D (I - discount P) X and b = X' D r.

X holds the features, P and r are the policy's, and D has the share of updates that each state gets. With small steps
the expected update is w' = b - A w, which settles if A's eigenvalues have positive real parts. Weights move only within
the span of the features, so only that part of A counts, and from zeros they reach the solution of least norm.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import sympy
from sympy.logic.boolalg import Boolean
from sympy.polys.matrices import DomainMatrix

from exactmdp.algebra.constants import to_float
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.fields import canonical
from exactmdp.algebra.numbers import read, substitute, symbols_by_name
from exactmdp.budget import spend, watched
from exactmdp.display import tables
from exactmdp.errors import ExactMDPError, NoValueError, Place, error_at, option, quote
from exactmdp.learning.estimates import Estimates
from exactmdp.model.callbacks import as_function
from exactmdp.model.domain import Constraint, Domain, conjunction
from exactmdp.model.mdp import MDP, check_model
from exactmdp.model.policy import Plan, read_policy
from exactmdp.results.evaluation import evaluate
from exactmdp.solvers.problem import compile_problem, exact_field

MOST_FEATURES = 300


@dataclass(frozen=True, eq=False, repr=False)
class FixedPoint(tables.Displayed):
    """Where linear TD(0) stands still.

    Attributes
    ----------
    weights
        One for each feature. If the features depend on one another, these are the weights of least norm.
    values
        The features times the weights, by state.
    converges
        Whether TD(0) reaches these values with small enough steps, from any start. Where that depends on the
        parameters, it is the condition on them.
    """

    weights: tuple[sympy.Expr | float, ...]
    values: Estimates
    converges: bool | Boolean

    def _table(self, most: int | None) -> tables.Table:
        verdict = {True: "TD converges to it", False: "TD does not converge to it"}.get(self.converges, "TD converges")
        rows = ([str(i), weight] for i, weight in enumerate(self.weights))
        table = tables.Table.of(f"TD fixed point; {verdict}", ["feature", "weight"], rows, most)
        return table if isinstance(self.converges, bool) else replace(table, where=self.converges)

    def layout(self, most: int | None) -> list[tables.Table]:
        return [self._table(most), *self.values.layout(most)]


def _features(mdp: MDP, features: object, symbols: Mapping[str, sympy.Symbol]) -> tuple[list[list[sympy.Expr]], bool]:
    """A row for each state that is not terminal, and whether all are exact."""
    acting, place = [state for state in mdp.states if mdp.actions(state)], Place.of_option("features")
    if function := as_function(features, "features", ["state"]):
        features = {state: function(state) for state in acting}
    elif isinstance(features, (list, tuple, np.ndarray)) and len(features) in (len(mdp.states), len(acting)):
        features = dict(zip(mdp.states if len(features) == len(mdp.states) else acting, features, strict=True))
    if not isinstance(features, Mapping) or not acting:
        wanted = "{state: [feature, ...]}, a function of the state, or a row for each state"
        raise error_at(place, f"cannot read {quote(features)}; give {wanted}")
    for state in features:
        mdp.definition.store.position(state, place)
    rows = []
    for state in acting:
        if state not in features:
            raise error_at(place, f"state {quote(state)} has none; give each state that is not terminal its list")
        given = features[state] if np.ndim(features[state]) else [features[state]]
        rows.append([read(x, place.part(Place.of(state))) for x in given])
        if len(rows[-1]) != len(rows[0]) or not 0 < len(rows[0]) <= MOST_FEATURES:
            counts = f"state {quote(state)} has {len(rows[-1])} and {quote(acting[0])} has {len(rows[0])}"
            raise error_at(place, f"{counts}; give each the same number, from 1 to {MOST_FEATURES}")
    symbols = symbols_by_name(x.number for row in rows for x in row) | dict(symbols)
    is_exact = all(x.meant is not None for row in rows for x in row)
    return [[to_sympy(substitute(x.number, symbols)) for x in row] for row in rows], is_exact


def _shares(mdp: MDP, behavior: object) -> list[sympy.Expr]:
    """In proportion to each state's updates: its long-run share of time, or if every episode ends, its visits."""
    followed = evaluate(mdp, behavior, method="exact")
    if any(part.recurrent and mdp.actions(part.states[0]) for part in followed.classes):
        shares = followed.stationary_distribution
    elif mdp.initial is None:
        raise ExactMDPError(f"how often a state is updated depends on where episodes start; give {option('initial')}")
    else:
        shares = evaluate(mdp.replace(discount=1, criterion="total"), behavior, method="exact").visits
    found = [shares[state] for state in mdp.states if mdp.actions(state)]
    return [share.args[0].expr if share.is_Piecewise else share for share in found]


def _check_coverage(mdp: MDP, plan: Plan, behavior: Plan) -> None:
    for choice in np.setdiff1d(plan.rules[0].choices, behavior.rules[0].choices)[:1].tolist():
        place = mdp.definition.store.choice_place(choice)
        raise error_at(
            place, "the policy takes this action and the behavior never does; give it a positive probability"
        )


def _matrices(*tables_of_rows: Sequence[Mapping[int, sympy.Expr]], widths: Sequence[int]) -> Sequence[DomainMatrix]:
    """Sparse, and over one field."""
    found = [
        DomainMatrix.from_dict_sympy(
            len(rows), width, dict(filter(lambda row: row[1], enumerate(rows))), extension=True
        )
        for rows, width in zip(tables_of_rows, widths, strict=True)
    ]
    return [matrix.to_field() for matrix in found[0].unify(*found[1:])]


def _changing_part(formula: sympy.Expr, domain: Domain) -> sympy.Expr:
    """A polynomial with the formula's sign: its factors, less those whose sign is the same on the whole domain."""
    kept = sympy.S.One
    for base, power in (factor.as_base_exp() for factor in sympy.Mul.make_args(sympy.factor(formula))):
        signs = domain.possible_signs(base)
        kept *= (signs.pop() if len(signs) == 1 else base) ** (1 if power % 2 else 2)
    return sympy.expand(kept)


def _is_stable(matrix: DomainMatrix, domain: Domain) -> bool | Boolean:
    """Whether every eigenvalue has a positive real part, by Routh's table."""
    field, coefficients, needed = matrix.domain, (-matrix).charpoly(), []
    above, row = coefficients[::2], coefficients[1::2]
    while row:
        spend()
        lead = canonical(field.to_sympy(row[0]))
        if 1 not in (signs := domain.possible_signs(lead)):
            return False
        if signs != {1}:
            needed.append(Constraint(_changing_part(lead, domain), True))
            domain = domain.narrowed(needed[-1:])
        tails = zip(above[1:], [*row[1:], field.zero], strict=False)
        above, row = row, [a - above[0] * b / row[0] for a, b in tails]
    return conjunction(*(constraint.relation() for constraint in needed)) if needed else True


@watched("finding the TD fixed point")
def td_fixed_point(mdp: MDP, policy: object, features: object, *, behavior: object = None) -> FixedPoint:
    """The weights at which linear TD(0) stands still, the values that they give, and whether it gets there.

    Parameters
    ----------
    policy
        The policy whose values are learned, in any form that :func:`evaluate` takes.
    features
        ``{state: [x1, x2, ...]}``, a function of the state, or a row for each state. A terminal state needs none.
    behavior
        Another policy that chooses the actions, with each update weighted by importance sampling.

    Examples
    --------
    >>> import exactmdp as em
    >>> ring = em.MDP({"a": {"on": [(1, "b", 1)]}, "b": {"on": [(1, "a", 0)]}}, discount="g")
    >>> em.learning.td_fixed_point(ring, None, {"a": [1], "b": [2]}).weights
    (1/(5 - 4*g),)
    """
    check_model(mdp)
    if mdp.horizon is not None or mdp.criterion == "average":
        raise ExactMDPError(
            "TD(0) learns a sum of rewards with no horizon; give the model a discount, or terminal states"
        )
    plan = read_policy(mdp, {} if policy is None else policy)
    followed = plan if behavior is None else read_policy(mdp, behavior)
    _check_coverage(mdp, plan, followed)
    domain = plan.domain.narrowed(followed.domain.constraints, followed.domain.parameters | plan.domain.parameters)
    rows, is_exact = _features(mdp, features, domain.parameters)
    domain = domain.narrowed((), symbols_by_name(x for row in rows for x in row) | domain.parameters)
    shares = _shares(mdp, policy if behavior is None else behavior)
    moves, rewards = _chain(mdp, plan)
    x, d, p, r = _matrices(
        [{k: feature for k, feature in enumerate(row) if feature} for row in rows],
        [{i: share} if share else {} for i, share in enumerate(shares)],
        moves,
        [{0: reward} if reward else {} for reward in rewards],
        widths=[len(rows[0]), len(rows), len(rows), 1],
    )
    weighted = x.transpose() * d
    reduced, pivots = weighted.transpose().rref()
    span = reduced.extract(range(len(pivots)), range(len(rows[0])))
    a, b = (span * weighted * (x - p * x) * span.transpose()).to_dense(), (span * weighted * r).to_dense()
    if not pivots or a.rank() < len(pivots):
        raise NoValueError("no one set of values is a fixed point, as the matrix A is singular; change the features")
    weights = span.transpose().to_dense() * a.lu_solve(b)
    # On-policy, A is positive definite (Tsitsiklis and Van Roy, 1997).
    is_proved = behavior is None and mdp.discount != 1
    converges = is_proved or _is_stable((span * span.transpose()).to_dense().lu_solve(a), domain)
    is_exact &= mdp.exact and not plan.inexact and not followed.inexact

    def listed(column: DomainMatrix) -> list[sympy.Expr | float]:
        return [canonical(v) if is_exact or domain.parameters else to_float(v) for v in column.to_Matrix()]

    acting: list[Hashable] = [state for state in mdp.states if mdp.actions(state)]
    values = dict(zip(acting, listed(x.to_dense() * weights), strict=True))
    return FixedPoint(tuple(listed(weights)), Estimates("Values at the fixed point", values, is_exact), converges)


def _chain(mdp: MDP, plan: Plan) -> tuple[list[dict[int, sympy.Expr]], list[sympy.Expr]]:
    """The discounted moves among the states that act, and their rewards with the worth of the terminal states."""
    field, terminal = exact_field(mdp.definition, plan), mdp.definition.store.is_terminal
    chain, number = compile_problem(mdp.definition, field).under(plan.rules[0]), np.cumsum(~terminal) - 1
    moves, rewards = [], []
    for i in np.flatnonzero(~terminal).tolist():
        row, paid = dict[int, object](), chain.rewards.item(i)
        for entry in range(chain.weights.starts[i], chain.weights.starts[i + 1]):
            j, weight = chain.weights.columns[entry], chain.weights.weights.item(entry)
            if terminal[j]:
                paid += weight * chain.rewards.item(j)
            else:
                row[int(number[j])] = row.get(int(number[j]), 0) + weight
        moves.append({j: field.expression(weight) for j, weight in row.items() if weight})
        rewards.append(field.expression(paid))
    return moves, rewards

"""Where a result's formulas hold. They are found on the model's graph, which changes where a probability is 0."""

import itertools
from collections.abc import Callable

import numpy as np
import sympy
from sympy.logic.boolalg import Boolean

from exactmdp.algebra.arrays import Array, Coded, entries_of, rows_with
from exactmdp.algebra.fields import ExactField
from exactmdp.algebra.matrix import Matrix
from exactmdp.algebra.ratio import constant_of
from exactmdp.model.assembly import probability_constraints
from exactmdp.model.definition import Definition
from exactmdp.model.domain import Constraint, Domain
from exactmdp.model.graph import closed_classes
from exactmdp.model.policy import Rule
from exactmdp.solvers.answer import Answer, cycles_of
from exactmdp.solvers.chains import LongRun
from exactmdp.solvers.passage import misses
from exactmdp.solvers.statistics import paid_under

_MOST_ENUMERATED = 6  # probabilities; each subset of them costs a search of the graph


def positive_under(definition: Definition, rule: Rule) -> list[Constraint]:
    """That no probability in the rule's chain is 0."""
    store = definition.stated
    taken = store.probabilities[entries_of(store.starts, rule.choices)[1]].compact()
    return probability_constraints([taken, *([] if rule.shares is None else [rule.shares])], strict=True)


def for_infinities(definition: Definition, answer: Answer) -> list[Constraint]:
    """Q, the initial value and the visits are infinite only if the infinity is reached with a positive probability."""
    store, values = definition.store, answer.values
    unbounded = [cycle.reaching for cycle in cycles_of(values)] + ([] if values.infinite is None else [values.infinite])
    columns: list[Coded] = (
        [store.probabilities[np.any(unbounded, axis=0)[store.targets]].compact()] if unbounded else []
    )
    is_endless = definition.horizon is None and answer.problem.undiscounted
    if definition.initial is not None and is_endless and len(closed_classes(answer.chain.matrix)[0]):
        columns.append(definition.initial.probabilities)
    return probability_constraints(columns, strict=True)


def for_variance(definition: Definition, answer: Answer, field: ExactField) -> Boolean:
    """The variance of a recurrent class is infinite only while one of its rewards is not 0."""
    if answer.rule is None or definition.horizon is not None or answer.bias is not None or cycles_of(answer.values):
        return sympy.true
    if not answer.problem.undiscounted:
        return sympy.true
    long_run, paid, parts = LongRun(answer.chain), paid_under(definition, field, answer.rule), []
    for members in np.split(long_run.members, long_run.starts[1:-1]) if len(long_run.members) else ():
        rewards = paid[entries_of(long_run.matrix.starts, members)[1]].compact().table
        if not answer.values.infinity(members[0]) and any(rewards):
            tops = {sympy.fraction(field.expression(reward))[0] for reward in rewards if reward}
            parts.append(sympy.Or(*(sympy.Ne(top, 0) for top in tops)))
    return sympy.And(*parts)


def _recurrent_classes(matrix: Matrix) -> int:
    return len(closed_classes(matrix)[1]) - 1 + int(matrix.is_empty_row.sum())


def for_stationary_distribution(definition: Definition, answer: Answer, domain: Domain) -> Boolean:
    """It is continuous wherever the number of recurrent classes stays the same. A rate is never 0 in the domain."""
    if definition.is_continuous or definition.has_intervals:
        return sympy.true
    if answer.rule is None or not all(answer.rule.is_like(rule) for rule in answer.rules):
        return sympy.true
    if definition.initial is None and _recurrent_classes(answer.chain.matrix) > 1:
        return sympy.true
    return _while_unchanged(_recurrent_classes, definition, answer, domain)


def for_hitting(definition: Definition, answer: Answer, domain: Domain, targets: Array, *, timed: bool) -> Boolean:
    """So is the chance of reaching the targets. The time also needs the same states to be sure to."""

    if definition.is_continuous:
        return sympy.true

    def shape(matrix: Matrix) -> object:
        return _recurrent_classes(matrix.without_rows(targets)), timed and misses(matrix, targets)[1].tobytes()

    return _while_unchanged(shape, definition, answer, domain)


def _while_unchanged(
    shape: Callable[[Matrix], object], definition: Definition, answer: Answer, domain: Domain
) -> Boolean:
    """That no set of probabilities is 0 whose loss would change the shape of the chain's graph."""
    chain, terminal = answer.chain.matrix, definition.store.is_terminal
    weights = chain.weights.map(lambda w: None if constant_of(w) is not None else answer.problem.field.expression(w))  # type: ignore[attr-defined]
    formulas, usual = list(dict.fromkeys(w for w in weights.compact().table if w is not None)), shape(chain)

    def without(vanished: tuple[sympy.Expr, ...]) -> Array:
        return weights.where(lambda w: w not in vanished)

    if shape(chain.keeping(without(tuple(formulas)))) == usual:
        return sympy.true
    found: list[tuple[sympy.Expr, ...]] = [(w,) for w in formulas] if len(formulas) > _MOST_ENUMERATED else []
    for count in range(1, len(formulas) + 1) if not found else ():
        for vanished in itertools.combinations(formulas, count):
            kept = without(vanished)
            is_possible = (rows_with(kept, chain.starts) | terminal).all()
            if is_possible and not any(set(f) <= set(vanished) for f in found) and shape(chain.keeping(kept)) != usual:
                found.append(vanished)
    return sympy.And(
        *(
            sympy.Or(*(Constraint(sympy.expand(w), True).relation() for w in vanished))
            for vanished in found
            if not domain.narrowed(Constraint(-w, False) for w in vanished).is_empty()
        )
    )

"""Steps that take time (Puterman, *Markov Decision Processes*, chapter 11).

An action of duration t discounts what follows by discount^t. In continuous time, an action whose rates sum to q jumps
with probabilities rate/q after a mean time of 1/q. At the discount rate b, the jump is discounted by q/(q + b), and a
reward rate earns 1/(q + b) of itself meanwhile. So both kinds of model become steps with their own discounts.
"""

import itertools
import operator
from dataclasses import replace

import numpy as np
import sympy

from exactmdp.algebra.arrays import Array, Coded, objects, offsets, reduce_rows, row_numbers
from exactmdp.algebra.constants import as_floats
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.fields import ONE, ZERO, ExactField
from exactmdp.algebra.grammar import MAX_EXPONENT, Number
from exactmdp.algebra.numbers import read_number, stored
from exactmdp.display import printing
from exactmdp.errors import ExactMDPError, Place, error_at, listing, option, quote
from exactmdp.model.columns import computed, constant_column, is_nonzero, signs_of
from exactmdp.model.definition import Definition, Paid
from exactmdp.model.store import DURATION, Store, inserted

_ROUNDING = 1e-12  # of a generator's diagonal, relative to it; more in single precision


def _totals(store: Store) -> Coded:
    return computed(lambda field, rates: field.coded_row_sums(rates, store.starts), store.probabilities)


def _balanced(store: Store, totals: Coded, rounding: float) -> Array:
    """The rows that sum to 0, as a generator's do."""
    if not rounding or np.isnan(signs_of(store.probabilities)).any():
        return ~is_nonzero(totals)
    rates = store.probabilities.spread(as_floats(store.probabilities.table))
    sizes = reduce_rows(np.maximum, np.abs(rates), store.starts, 0.0)
    return np.abs(totals.spread(as_floats(totals.table))) <= max(_ROUNDING, 64 * rounding) * sizes


def _is_minus(rate: Number) -> bool:
    """Whether each term has a minus sign, as in a generator's diagonal."""
    return all(term.could_extract_minus_sign() for term in sympy.Add.make_args(sympy.expand(to_sympy(stored(rate)))))


def with_checked_rates(store: Store, rounding: float, *, is_new: bool) -> Store:
    """Without a generator's diagonal, which only a new model has. An action with no rate gets a harmless loop."""
    choices, totals, rates = row_numbers(store.starts), _totals(store), store.probabilities
    is_diagonal, signs = (store.targets == store.owner[choices]) & is_nonzero(rates) & is_new, signs_of(rates)
    dropped = is_diagonal & _balanced(store, totals, rounding)[choices]
    kept = ~dropped & is_nonzero(rates)
    is_meant = dropped.any() or (np.isnan(signs).any() and rates.where(_is_minus))
    for entry in np.flatnonzero(kept & ((signs < 0) | (is_diagonal & is_meant)))[:1].tolist():
        if is_diagonal[entry]:
            total = printing.brief(totals.item(choices[entry]))
            message = f"a generator's row sums to 0, and this one to {total}; make the diagonal minus the other rates"
            raise error_at(store.choice_place(choices[entry]), message)
        message = f"the rate {printing.brief(stored(rates.item(entry)))} is negative; give 0 or more"
        raise error_at(store.entry_place(entry), message)
    store = store.with_entries(kept)
    resting = store.starts[:-1] == store.starts[1:]
    if not resting.any():
        return store
    places = store.starts[:-1][resting]
    return replace(
        store,
        starts=store.starts + offsets(resting),
        targets=np.insert(store.targets, places, store.owner[resting]),
        probabilities=inserted(store.probabilities, places, ONE),
        rewards=inserted(store.rewards, places, ZERO) if store.rewards_by_entry else store.rewards,
        by_entry={key: inserted(column, places, ZERO) for key, column in store.by_entry.items()},
    )


def discount_of_rate(rate: Number, discount: Number, criterion: str) -> Number:
    if discount != 1:
        message = f"continuous time is discounted at a rate; give {option('discount_rate')}, which is -log(discount)"
        raise error_at(Place.of_option("discount"), message)
    if signs_of(Coded(objects([rate])))[0] < 0:
        raise error_at(Place.of_option("discount_rate"), f"{printing.brief(rate)} is negative; give 0 or more")
    if rate and criterion != "total":
        raise error_at(Place.of_option("discount_rate"), f"criterion {quote(criterion)} is not discounted; drop it")
    return read_number(1 / (1 + to_sympy(rate)))


def _quotient(field: ExactField, top: Coded, bottom: Coded) -> Coded:
    return top.combine(bottom, field.divide)


def _paces(definition: Definition) -> tuple[Coded, Coded]:
    """By choice, q and q + b. A terminal state's choice has q = 1, so that nothing divides by 0."""
    store = definition.stated
    totals = _totals(store)
    totals = Coded(
        np.append(totals.table, objects([ONE])),
        np.where(store.is_terminal[store.owner], len(totals.table), totals.indices),
    )
    rate = constant_column(definition.further.get("discount_rate", ZERO), len(totals))
    return totals.compact(), computed(lambda _, q, b: q.combine(b, operator.add), totals, rate)


def _power(discount: Number, duration: Number) -> Number:
    exponent = to_sympy(stored(duration))
    if exponent.is_Rational and exponent > MAX_EXPONENT:
        raise error_at(
            Place.of_option("durations"), f"{exponent} is past the limit of {MAX_EXPONENT:,}; use a longer unit of time"
        )
    return read_number(sympy.Pow(to_sympy(discount), exponent))


def timed(definition: Definition) -> Definition:
    """With the duration of each choice, and its discount."""
    store, is_discounted = definition.stated, definition.discount != 1
    if definition.is_continuous:
        totals, paces = _paces(definition)
        probabilities = computed(_quotient, store.probabilities, totals[row_numbers(store.starts)])
        return replace(
            definition,
            store=replace(definition.store, probabilities=probabilities),
            durations=computed(_quotient, constant_column(ONE, len(totals)), totals),
            discounts=computed(_quotient, totals, paces) if is_discounted else None,
        )
    if (durations := store.by_choice.get(DURATION)) is None:
        return definition
    signs = signs_of(durations)
    for choice in np.flatnonzero(signs < 0)[:1].tolist():
        message = f"the duration {printing.brief(stored(durations.item(choice)))} is negative; give 0 or more"
        raise error_at(store.choice_place(choice), message)
    if (signs == 0).any() and (stuck := definition.graph.end_components(signs == 0)[0] >= 0).any():
        raise ExactMDPError(
            f"a policy can go on for ever among {listing(itertools.compress(store.states, stuck))} while no time "
            "passes; give one of those actions a duration above 0"
        )
    discounts = durations.compact().map(lambda t: _power(definition.discount, t)) if is_discounted else None
    return replace(definition, durations=durations, discounts=discounts)


def paid_at_once(definition: Definition, paid: Paid, rates: Coded | None) -> Paid:
    """In continuous time, what the lumps and the reward rates are worth when the step begins.

    A state's reward is a rate too, but for a terminal state's.
    """
    if not definition.is_continuous:
        return paid
    store, (totals, paces) = definition.stated, _paces(definition)
    nothing, own = constant_column(ZERO, len(store.actions)), paid.state_rewards
    ended = store.is_terminal[store.owner]

    def only(column: Coded, flags: Array) -> Coded:
        padded = inserted(column, np.array([len(column)]), ZERO)
        return padded[np.where(flags, np.arange(len(column)), len(column))].compact()

    def worth(field: ExactField, lumps: Coded, q: Coded, pace: Coded, rate: Coded, own_rate: Coded) -> Coded:
        earned = lumps.combine(q, operator.mul).combine(rate.combine(own_rate, operator.add), operator.add)
        return earned.combine(pace, field.divide)

    spread = row_numbers(store.starts) if paid.by_entry else slice(None)
    by_choice = totals, paces, rates or nothing, nothing if own is None else only(own[store.owner], ~ended)
    rewards = computed(worth, paid.rewards, *(column[spread] for column in by_choice))
    return Paid(rewards, paid.by_entry, None if own is None else only(own, store.is_terminal), None)

"""Probabilities that are known only to lie in intervals."""

import operator
from dataclasses import dataclass, replace

import numpy as np

from exactmdp.algebra.arrays import Array, Coded, row_numbers
from exactmdp.algebra.constants import as_floats
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.fields import ONE, ExactField
from exactmdp.algebra.numbers import stored
from exactmdp.display import printing
from exactmdp.display.decimals import as_typed, with_decimal
from exactmdp.errors import error_at, option
from exactmdp.model.columns import computed, constant_column, is_nonzero, raw_column, signs_of
from exactmdp.model.definition import Definition
from exactmdp.model.domain import Constraint
from exactmdp.model.store import HIGH, Store


@dataclass(frozen=True, repr=False)
class Between:
    """A probability that lies from ``low`` to ``high``."""

    low: object
    high: object

    def __repr__(self) -> str:
        return "..".join(end if isinstance(end, str) else printing.text(end, as_typed) for end in (self.low, self.high))


def between(low: object, high: object) -> Between:
    """A probability that is known only to lie from ``low`` to ``high``. The text ``"0.7..0.9"`` says the same.

    Nature picks each action's probabilities on its own, within their intervals and with a sum of 1.

    >>> import exactmdp as em
    >>> outcomes = [(em.between(0.4, 0.8), "won", 10), ("0.2..0.6", "lost", 0)]
    >>> bet = em.MDP({"s": {"bet": outcomes}}, discount=1, terminal=["won", "lost"])
    >>> em.solve(bet).values["s"], em.solve(bet.replace(nature="best")).values["s"]
    (4, 8)
    """
    return Between(low, high)


def ends_of(cell: object) -> tuple[object, object] | None:
    if isinstance(cell, Between):
        return cell.low, cell.high
    if isinstance(cell, str) and cell.count("..") == 1 and "..." not in cell and all(map(str.strip, cell.split(".."))):
        low, high = cell.split("..")
        return low.strip(), high.strip()
    return None


def with_ends_apart(store: Store) -> Store:
    """If any probability is an interval: the low ends in their place, and the high ends beside them."""
    raw = store.probabilities
    if raw.table.dtype != object or not any(isinstance(x, (Between, str)) and ends_of(x) for x in raw.table):
        return store
    pairs = [ends_of(cell) or (cell, cell) for cell in raw.table]
    lows, highs = (raw_column(ends)[raw.indices] for ends in zip(*pairs, strict=True))
    return replace(store, probabilities=lows, by_entry={**store.by_entry, HIGH: highs})


def _less(_: ExactField, one: Coded, other: Coded) -> Coded:
    return one.combine(other, operator.sub)


def _excess(store: Store, ends: Coded) -> Coded:
    """By choice, the sum of these ends less 1."""
    sums = computed(lambda field, column: field.coded_row_sums(column, store.starts), ends)
    return computed(_less, sums, constant_column(ONE, len(sums)))


def constraints(store: Store) -> list[Constraint]:
    """That each row holds a distribution, where that depends on the parameters."""
    lows, highs, acting = store.probabilities, store.by_entry[HIGH], ~store.is_terminal[store.owner]
    columns = [
        (1, computed(_less, highs, lows)),
        (-1, _excess(store, lows)[acting]),
        (1, _excess(store, highs)[acting]),
    ]
    found = ((side, x) for side, column in columns for x in column.compact().table)
    return [Constraint(side * x, False) for side, x in found if getattr(x, "free_symbols", None)]


def _check_ends(store: Store, lows: Coded, highs: Coded) -> None:
    def refuse(flags: Array, fault: str) -> None:
        for entry in np.flatnonzero(flags)[:1].tolist():
            interval = Between(stored(lows.item(entry)), stored(highs.item(entry)))
            raise error_at(store.entry_place(entry), f"the interval {interval} {fault}")

    above_one = signs_of(computed(_less, highs, constant_column(ONE, len(highs)))) > 0
    refuse((signs_of(lows) < 0) | above_one, "goes outside [0, 1]; keep both ends from 0 to 1")
    refuse(signs_of(computed(_less, highs, lows)) < 0, "is empty; give its lower end first")


def checked_highs(definition: Definition) -> Coded:
    """The high ends, which are not 0 and so give the model's graph, once each row is known to hold a distribution."""
    store = definition.stated
    lows, highs, acting = store.probabilities, store.by_entry[HIGH], ~store.is_terminal[store.owner]
    _check_ends(store, lows, highs)
    for side, ends, name, fix in ((1, lows, "low", "lower"), (-1, highs, "high", "raise")):
        excess = _excess(store, ends)
        for choice in np.flatnonzero(acting & (side * signs_of(excess) > 0)).tolist():
            if abs(as_floats(excess[[choice]].dense())[0]) > 64 * definition.rounding:
                total = with_decimal(to_sympy(excess.item(choice) + 1))
                message = f"the intervals hold no distribution, as their {name} ends sum to {total}; {fix} one of them"
                raise error_at(store.choice_place(choice), message)
    if definition.discount == 1 and definition.horizon is None:
        spare = computed(_less, _excess(store, highs)[row_numbers(store.starts)], highs)  # of the others, over 1
        for entry in np.flatnonzero(~is_nonzero(lows) & ~(signs_of(spare) < 0))[:1].tolist():
            raise error_at(
                store.entry_place(entry),
                "at discount 1 nature must not be able to rule an outcome out; start its interval above 0, "
                f"or use a discount below 1 or {option('horizon')}",
            )
    return highs

"""From a builder's raw store and options to a validated definition."""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sympy
from flint import fmpq

from exactmdp.algebra.arrays import Array, Coded, objects, offsets, row_numbers
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.fields import ONE, ZERO
from exactmdp.algebra.grammar import Number
from exactmdp.algebra.numbers import symbols_by_name
from exactmdp.criteria import CRITERIA
from exactmdp.errors import (
    ExactMDPError,
    Place,
    about,
    error_at,
    option,
    quote,
    unknown,
)
from exactmdp.model import intervals, rewards, timing
from exactmdp.model.columns import Column, distribution_column, is_nonzero, read_columns
from exactmdp.model.definition import DEFAULTS, FURTHER_DEFAULTS, Definition, Start, pays
from exactmdp.model.domain import Constraint, Domain, read_assumptions
from exactmdp.model.options import (
    by_choice,
    by_state,
    check_discount,
    check_final_rewards,
    check_words,
    raw_initial,
    read_grid,
    with_terminal,
)
from exactmdp.model.residues import check_residues
from exactmdp.model.rewards import BY_STATE, Named
from exactmdp.model.store import DURATION, HIGH, Key, Store, inserted

_OPTIONS = DEFAULTS | FURTHER_DEFAULTS | {"normalize": False}
# What no method serves beside a feature: other features, a horizon, or criteria.
_REFUSED = {
    "constraints": ("a ratio", "intervals", "the Blackwell criterion", "a horizon", "criterion 'longest_path'"),
    "intervals": (
        "durations",
        "rates",
        "the Blackwell criterion",
        "a horizon that is a name",
        "criterion 'average'",
        "criterion 'longest_path'",
    ),
    "durations": ("a horizon", "the Blackwell criterion"),
    "rates": ("a horizon", "the Blackwell criterion"),
}


def assemble(store: Store, given: Mapping[str, Any], *, rounding: float = 0, summed: bool = False) -> Definition:
    """Validate a model. ``summed`` spares the row sums, for transitions that come from a finished model."""
    for name in given:
        if name not in _OPTIONS:
            raise unknown("option", name, _OPTIONS)
    options = _OPTIONS | dict(given)
    check_words(options)
    with about("terminal"):
        store, terminal = with_terminal(store, options["terminal"])
    with about("initial"):
        initial = raw_initial(store, options["initial"])
    with about("assume"):
        assume = read_assumptions(options["assume"])
    store = _with_further_columns(store, options, summed=summed)
    columns = _columns(store, options, terminal, initial, summed=summed)
    names = list(dict.fromkeys(key[1] for key in columns if key[0] in ("reward", "reward_rates", *BY_STATE) and key[1]))
    formulas = rewards.read_formulas(options, names)
    read, symbols = read_columns(list(columns.values()), [*(c.value for c in assume), *formulas], inexact=rounding > 0)
    numbers = {key: column.values for key, column in zip(columns, read, strict=True)}
    rounding = max(rounding, *(column.rounding for column in read))
    prices = rewards.bind_formulas(options, names, symbols, numbers.values())
    _check_assumed_names(options["assume"], [*numbers.values(), prices])

    store = replace(
        store,
        probabilities=numbers["probabilities", ""],
        rewards=numbers["rewards", ""],
        by_entry={key: numbers[key] for key in store.by_entry},
        by_choice={key: numbers[key] for key in store.by_choice},
    )
    if options["continuous"]:
        store = timing.with_checked_rates(store, rounding, is_new=not summed)
    stated, own = _finish(store, terminal), {name: rewards.gathered(numbers, name) for name in BY_STATE}
    discount = _discount(stated, options, numbers, own)
    if read[0].residues:
        is_endless = discount == 1 and options["horizon"] is None
        check_residues(store, is_nonzero(store.probabilities), read[0].residues, terminal, endless=is_endless)
    if initial is not None:
        used = is_nonzero(numbers["initial", ""])
        initial = Start(initial.states[used], numbers["initial", ""][used].compact())
    for column in own["final_rewards"].values():
        with about("final_rewards"):
            check_final_rewards(store, is_nonzero(column) & terminal)
    implied = _implied(stated, options, discount, initial)
    domain, assume = _domain(
        implied,
        [*stated.columns(), *(c for found in own.values() for c in found.values()), prices],
        [c.substitute(symbols) for c in assume],
    )
    if str(options["horizon"]) in domain.parameters and options["horizon"] is not None:
        message = f"{quote(str(options['horizon']))} is also a parameter; give the number of steps another name"
        raise error_at(Place.of_option("horizon"), message)
    definition = Definition(
        store=stated,
        discount=discount,
        initial=initial,
        objective=str(options["objective"]),
        criterion=str(options["criterion"]),
        horizon=options["horizon"],
        final_rewards=own["final_rewards"].get(""),
        state_rewards=own["state_rewards"].get(""),
        assume=tuple(assume),
        grid=read_grid(store, options["grid"]),
        domain=domain,
        rounding=rounding,
    )
    further = {
        name: options[name]
        for name, usual in FURTHER_DEFAULTS.items()
        if name not in ("durations", "reward_rates") and options[name] != usual
    }
    if not (further or stated.by_entry or stated.by_choice or names):
        return definition
    further |= {name: Named(found) for name, found in own.items() if found}
    return _derived(replace(definition, source=stated, further=further), names)


def _derived(definition: Definition, names: list[str]) -> Definition:
    """With probabilities, durations and the one reward that counts, from what was stated."""
    plain = replace(definition, store=replace(definition.store, by_entry={}, by_choice={}))
    if definition.has_intervals:
        plain = replace(plain, store=replace(plain.store, probabilities=intervals.checked_highs(definition)))
    elif "nature" in definition.further:
        raise error_at(
            Place.of_option("nature"), 'the model has no intervals; drop it, or write some, as in "0.7..0.9"'
        )
    found = rewards.counted(timing.timed(plain), names)
    has = {*found.features(), f"criterion {found.criterion!r}"}
    has |= {"a horizon"} if found.horizon is not None else set()
    has |= {"a horizon that is a name"} if found.has_any_horizon else set()
    for feature, others in _REFUSED.items():
        for other in (other for other in others if feature in has and other in has):
            raise ExactMDPError(f"a model with {feature} cannot also have {other}; drop one of the two")
    return found


def _with_further_columns(store: Store, options: dict[str, Any], *, summed: bool) -> Store:
    """With the raw numbers that stand beside the probabilities and rewards, each in a column of its own."""
    store, found = (
        store if summed else rewards.with_names_apart(intervals.with_ends_apart(store)),
        dict(store.by_choice),
    )
    for name in ("reward_rates", "discount_rate") if not options["continuous"] else ():
        if options[name] is not None:
            raise error_at(
                Place.of_option(name), f"it is for continuous time; use from_rates, or {option('continuous', 'True')}"
            )
    if options["durations"] is not None:
        with about("durations"):
            found[DURATION] = by_choice(store, "durations", options["durations"], 1)
    if options["reward_rates"] is not None:
        with about("reward_rates"):
            raw = by_choice(store, "reward_rates", options["reward_rates"], 0)
            found |= {("reward_rates", name): column for name, column in rewards.by_name(raw, "reward_rates").items()}
    if options["continuous"] and HIGH in store.by_entry:
        raise ExactMDPError("a rate cannot be an interval; give one number, or a name and assume= for its range")
    if options["continuous"] and (DURATION in found or options["normalize"]):
        raise ExactMDPError("rates fix how long each step takes, and need not sum to 1; drop durations and normalize")
    return replace(store, by_choice=found) if found else store


def _columns(
    store: Store, options: dict[str, Any], terminal: Array, initial: Start | None, *, summed: bool
) -> dict[Key, Column]:
    """All the raw numbers. The probabilities come first."""

    def chance(entry: int) -> Place:
        return store.entry_place(entry).part("rate" if options["continuous"] else "probability")

    def part(place: Callable[[int], Place], word: str, name: str) -> Callable[[int], Place]:
        return lambda position: place(position).part(f"{word} {name}".strip())

    def single(name: str, usual: int) -> Column:
        return Column(
            Coded(objects([usual if options[name] is None else options[name]])), lambda _: Place.of_option(name)
        )

    are_distributions = not options["continuous"] and HIGH not in store.by_entry
    columns = {
        ("probabilities", ""): Column(
            store.probabilities,
            chance,
            store.starts if are_distributions else None,
            store.choice_place,
            summed,
            has_graph=True,
            targets=store.targets if len(store.actions) == len(store.states) else None,
        ),
        ("rewards", ""): Column(store.rewards, store.reward_place, summed=summed),
        ("discount", ""): single("discount", 1),
    }
    if options["discount_rate"] is not None:
        columns["discount_rate", ""] = single("discount_rate", 0)
    for key, raw in store.by_entry.items():
        columns[key] = Column(raw, chance if key == HIGH else part(store.entry_place, *key), summed=summed)
    for key, raw in store.by_choice.items():
        columns[key] = Column(raw, part(store.choice_place, *key))
    for name in (name for name in BY_STATE if options[name] is not None):
        with about(name):
            given = options[name]
            found = given if isinstance(given, Named) else {"": given}
            raws = {label: by_state(store, name, column, terminal) for label, column in found.items()}
            for label, raw in (raws if isinstance(given, Named) else rewards.by_name(raws[""], name)).items():
                place = functools.partial(_state_place, store, name)
                columns[name, label] = Column(raw, place, summed=isinstance(given, (Coded, Named)))
    if initial is not None:
        columns["initial", ""] = distribution_column(
            initial.probabilities,
            np.array([0, len(initial.states)]),
            lambda _: Place.of_option("initial"),
            summed=isinstance(options["initial"], Start),
        )
    for column in columns.values():
        column.normalize = bool(options["normalize"])
    return columns


def _state_place(store: Store, name: str, position: int) -> Place:
    return Place.of_option(name).part(Place.of(store.states[position]))


def _discount(
    store: Store, options: dict[str, Any], numbers: Mapping[Key, Coded], own: Mapping[str, Mapping[str, Coded]]
) -> Number:
    """In continuous time it is that of a wait whose mean is 1."""
    discount, name = numbers["discount", ""].item(0), "discount_rate" if options["continuous"] else "discount"
    paid = [
        store.rewards,
        *(c for (kind, _), c in (*store.by_entry.items(), *store.by_choice.items()) if "reward" in kind),
    ]
    paid += [column for found in own.values() for column in found.values()]
    is_missing = options[name] is None and options["discount"] is None and CRITERIA[options["criterion"]] is None
    if is_missing and (len(store.actions) > len(store.states) or pays(*paid)):
        examples = '0.05, 0 or "beta"' if options["continuous"] else '0.9, 1 or "gamma"'
        raise ExactMDPError(f"the model has no {name.replace('_', ' ')}; add {option(name)}, such as {examples}")
    if options["continuous"]:
        rate = numbers["discount_rate", ""].item(0) if options[name] is not None else ZERO
        options[name] = rate or None
        return timing.discount_of_rate(rate, discount, options["criterion"])
    with about("discount"):
        check_discount(discount, options)
    return discount


def _check_assumed_names(assume: Any, numbers: list[Coded]) -> None:
    """An assumption about a name that the model lacks is a typo, unless it was inherited from another model."""
    if isinstance(assume, tuple) and all(isinstance(item, Constraint) for item in assume):
        return
    known = symbols_by_name(x for column in numbers if column.table.dtype == object for x in column.table)
    for name in symbols_by_name(c.value for c in read_assumptions(assume)):
        if name not in known:
            raise unknown("parameter", name, known, Place.of_option("assume"))


def probability_constraints(columns: Iterable[Coded], *, strict: bool = False) -> list[Constraint]:
    """No probability is negative. Since rows sum to 1, none exceeds 1 either."""
    tables = (column.table for column in columns if column.table.dtype == object)
    return [Constraint(x, strict) for table in tables for x in table if not isinstance(x, fmpq) and x.free_symbols]


def _implied(store: Store, options: Mapping[str, Any], discount: Number, initial: Start | None) -> list[Constraint]:
    """What the parameters must meet for the model to be one."""
    implied = probability_constraints([store.probabilities], strict=options["continuous"])
    implied += probability_constraints([] if initial is None else [initial.probabilities])
    implied += probability_constraints([store.by_choice[DURATION]] if DURATION in store.by_choice else [], strict=True)
    implied += intervals.constraints(store) if HIGH in store.by_entry else []
    if to_sympy(discount).free_symbols:
        rate = options["discount_rate"]
        implied += (
            [Constraint(discount, False), Constraint(1 - discount, True)] if rate is None else [Constraint(rate, True)]
        )
    return implied


def _domain(
    implied: list[Constraint], numbers: list[Coded], assume: list[Constraint]
) -> tuple[Domain, list[Constraint]]:
    values = [c.value for c in implied] + [x for c in numbers if c.table.dtype == object for x in c.table]
    used = set(symbols_by_name(values).values())
    for constraint in assume:
        if constraint.relation() is sympy.false:
            raise ExactMDPError("an assumption is false whatever the parameters are; remove it")
    assume = [c for c in assume if to_sympy(c.value).free_symbols & used]
    domain = Domain(symbols_by_name([*used, *(c.value for c in assume)]), [*implied, *assume])
    check_not_empty(domain)
    return domain, assume


def check_not_empty(domain: Domain) -> None:
    if domain.is_empty():
        shown = ", ".join(map(str, domain.constraints[:12]))
        raise ExactMDPError(
            f"the parameter domain is empty: no values meet all of {shown}; "
            "probabilities lie in [0, 1] and a symbolic discount in [0, 1), "
            f"so loosen {option('assume')} or mend the model"
        )


def _finish(store: Store, terminal: Array) -> Store:
    """Drop what has probability 0, and give each terminal state its one empty choice."""
    store = store.with_entries(is_nonzero(store.by_entry.get(HIGH, store.probabilities)))
    if np.diff(store.first)[terminal].any():
        sources = store.owner[row_numbers(store.starts)]
        entries = np.flatnonzero(terminal[sources])
        leaving = store.targets[entries] != sources[entries]
        columns = [store.entry_rewards(), *(column for key, column in store.by_entry.items() if key != HIGH)]
        for i in np.flatnonzero(np.any([leaving, *(is_nonzero(c[entries].compact()) for c in columns)], axis=0))[:1]:
            fault = "has a way out" if leaving[i] else "pays a reward on its loop"
            raise error_at(
                store.entry_place(int(entries[i])),
                f"a terminal state {fault}; remove this outcome, or take the state out of terminal "
                "(use state_rewards for what a terminal state is worth)",
            )
        store = store.without_choices_of(terminal)
    paid, by_entry = (
        store.by_choice_if_alike(store.rewards) if store.rewards_by_entry else (store.rewards.compact(), False)
    )
    store = replace(
        store,
        probabilities=store.probabilities.compact(),
        rewards=paid,
        rewards_by_entry=by_entry,
        by_entry={key: column.compact() for key, column in store.by_entry.items()},
    )
    if not terminal.any():
        return store
    places = store.first[:-1][terminal]
    return replace(
        store,
        first=offsets(np.diff(store.first) + terminal),
        actions=inserted(store.actions, places, None),
        starts=np.insert(store.starts, places, store.starts[places]),
        rewards=paid if by_entry else inserted(paid, places, ZERO),
        by_choice={
            key: inserted(column, places, ONE if key == DURATION else ZERO) for key, column in store.by_choice.items()
        },
    )

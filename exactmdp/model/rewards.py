"""Rewards by name, the formula that says how they count, and bounds on their totals."""

import functools
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import sympy

from exactmdp.algebra.arrays import Coded, objects, row_numbers
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.fields import ONE, ZERO, ExactField, canonical
from exactmdp.algebra.grammar import Number, parse_relations
from exactmdp.algebra.numbers import read_number, substitute, symbols_by_name
from exactmdp.display import printing
from exactmdp.errors import ExactMDPError, Place, error_at, listing, option, quote, suggestion
from exactmdp.model import timing
from exactmdp.model.columns import computed, constant_column, raw_column
from exactmdp.model.definition import Definition, Paid, pays
from exactmdp.model.store import Key, Store

BY_STATE = ("state_rewards", "final_rewards")
UNNAMED = "reward"  # what a bare number is called beside rewards that have names

type Weights = dict[str, sympy.Expr]


class Named(dict[str, Coded]):
    """Rewards by state that have been read already, by name or under ``""``."""


def by_name(raw: Coded, place: str) -> dict[str, Coded]:
    """A column for each name in the cells that are mappings; or the column itself, under ``""``, if none is."""
    if raw.table.dtype != object or not any(issubclass(kind, Mapping) for kind in set(map(type, raw.table))):
        return {"": raw}
    cells = [
        x if isinstance(x, Mapping) else {} if type(x) in (int, float, str) and x in (0, "0") else {UNNAMED: x}
        for x in raw.table
    ]
    names = list(dict.fromkeys(name for cell in cells for name in cell))
    for name in names:
        if not isinstance(name, str) or not name.strip():
            raise error_at(place, f'{quote(name)} cannot name a reward; use a word, such as "cost"')
    columns = {name: raw_column([cell.get(name, 0) for cell in cells]) for name in names}
    return {name: column if raw.codes is None else column[raw.codes] for name, column in columns.items()}


def with_names_apart(store: Store) -> Store:
    columns = by_name(store.rewards, "rewards")
    if "" in columns:
        return store
    entries = slice(None) if store.rewards_by_entry else row_numbers(store.starts)
    named = {("reward", name): column[entries] for name, column in columns.items()}
    nothing = constant_column(ZERO, len(store.actions))
    return replace(store, rewards=nothing, rewards_by_entry=False, by_entry={**store.by_entry, **named})


def gathered(numbers: Mapping[Key, Coded], kind: str) -> dict[str, Coded]:
    return {name: column for (own, name), column in numbers.items() if own == kind}


def _read_formula(given: object, names: Sequence[str]) -> sympy.Expr:
    if isinstance(given, Mapping):
        for name in given.keys() - {*names, UNNAMED}:
            raise _unknown(name, names)
        return sympy.Add(*(to_sympy(read_number(weight, name)) * sympy.Symbol(name) for name, weight in given.items()))
    return sympy.Symbol(given) if isinstance(given, str) and given in names else to_sympy(read_number(given))


def _read_bounds(given: object, names: Sequence[str]) -> list[sympy.Rel]:
    """With the rewards on the left, and the limit on the right."""
    if isinstance(given, sympy.Rel):
        links = [(given.lhs, given.rel_op, given.rhs)]
    elif isinstance(given, str):
        head = next((name for name in names if given.startswith(name) and not name.isidentifier()), "")
        links = parse_relations("_" + given.removeprefix(head) if head else given)
        links = [(sympy.Symbol(head), *links[0][1:]), *links[1:]] if head else links
    else:
        raise ExactMDPError('it is not an inequality; write one such as "cost <= 100"')
    found = []
    for left, relation, right in links:
        if relation not in ("<=", ">="):
            raise ExactMDPError(f"{relation} is no bound that an optimum can meet; write <= or >=, or both")
        is_turned = not symbols_by_name([left]).keys() & {*names, UNNAMED}
        gap = to_sympy(right) - to_sympy(left) if is_turned else to_sympy(left) - to_sympy(right)
        limit = -gap.xreplace({s: 0 for s in gap.free_symbols if s.name in (*names, UNNAMED)})
        turned = {"<=": ">=", ">=": "<="}[relation] if is_turned else relation
        found.append(sympy.Rel(sympy.expand(gap + limit), limit, turned, evaluate=False))
        if not found[-1].lhs.free_symbols:
            raise _unknown(min(gap.free_symbols, key=str, default=gap), names)
    return found


def _unknown(name: object, names: Sequence[str]) -> ExactMDPError:
    known = f"choose from {listing(names)}" if names else 'name the rewards, as in (p, next, {"cost": 5})'
    return ExactMDPError(f"{quote(str(name))} is not the name of a reward; {suggestion(str(name), names)}{known}")


def read_formulas(options: dict[str, Any], names: Sequence[str]) -> list[sympy.Expr]:
    """Puts ``reward`` and ``constraints`` in SymPy, and returns all that they hold."""
    given, bounds = options["constraints"], []
    for item in [given] if isinstance(given, (str, sympy.Basic)) or not isinstance(given, Iterable) else given:
        try:
            bounds += [] if item is None else _read_bounds(item, names)
        except ExactMDPError as error:
            raise error.within(Place.of_option("constraints").part(quote(item))) from None
    options["constraints"] = tuple(bounds)
    if options["reward"] is not None:
        try:
            options["reward"] = _read_formula(options["reward"], names)
        except ExactMDPError as error:
            raise error.within(Place.of_option("reward")) from None
    return [*filter(None, [options["reward"]]), *(side for bound in bounds for side in bound.args)]


def bind_formulas(
    options: dict[str, Any], names: Sequence[str], symbols: dict[str, sympy.Symbol], numbers: Iterable[Coded]
) -> Coded:
    """Gives the formulas the model's own symbols, and returns those of them that are parameters."""
    if not names and options["reward"] is None and not options["constraints"]:
        return Coded(objects(()))
    for name in symbols_by_name(x for column in numbers if column.table.dtype == object for x in column.table):
        if name in names:
            raise ExactMDPError(f"{quote(name)} names both a reward and a parameter; rename one of them")
    own = symbols | {name: sympy.Symbol(name) for name in (*names, UNNAMED)}
    if options["reward"] is not None:
        options["reward"] = to_sympy(substitute(options["reward"], own))
    options["constraints"] = tuple(with_values(bound, own) for bound in options["constraints"])
    used = symbols_by_name(
        [*filter(None, [options["reward"]]), *(side for b in options["constraints"] for side in b.args)]
    )
    return Coded(objects(symbol for name, symbol in used.items() if name not in (*names, UNNAMED)))


def with_values(bound: sympy.Rel, values: dict[str, Any]) -> sympy.Rel:
    return sympy.Rel(*(to_sympy(substitute(side, values)) for side in bound.args), bound.rel_op, evaluate=False)


def _linear(formula: sympy.Expr, names: Sequence[str]) -> Weights | None:
    """Each name's weight, or None if the formula is not linear in them."""
    symbols = [symbol for symbol in map(sympy.Symbol, names) if formula.has(symbol)]
    weights = {symbol.name: canonical(formula.diff(symbol)) for symbol in symbols}
    if any(weight.has(*symbols) for weight in weights.values()):
        return None
    if rest := canonical(formula.xreplace(dict.fromkeys(symbols, sympy.S.Zero))):
        stray = sorted(rest.free_symbols, key=lambda symbol: (not suggestion(symbol.name, names), symbol.name))
        if stray:
            raise _unknown(stray[0], names)
        raise ExactMDPError(f"{printing.brief(rest)} multiplies no reward; to pay it at each step, make it a reward")
    return weights


def weights_in(formula: sympy.Expr, names: Sequence[str]) -> Weights:
    if (weights := _linear(formula, names)) is None:
        raise ExactMDPError(
            f"{printing.brief(formula)} is not linear in the rewards; write a sum of weights times names"
        )
    return weights


def _parts(formula: sympy.Expr, names: Sequence[str], criterion: str) -> tuple[Weights, Weights | None]:
    """The weights of the reward, and of what it is divided by."""
    top, bottom = sympy.fraction(sympy.together(formula))
    if not bottom.has(*map(sympy.Symbol, names)):
        return weights_in(formula, names), None
    if criterion != "average":
        average = option("criterion", word="average")
        raise ExactMDPError(f"{printing.brief(formula)} is not linear in the rewards; a ratio of them needs {average}")
    return weights_in(top, names), weights_in(bottom, names)


def _weighted_sum(field: ExactField, weights: Coded, *columns: Coded) -> Coded:
    scaled = (c.combine(constant_column(weights.item(i), len(c)), operator.mul) for i, c in enumerate(columns))
    return functools.reduce(lambda one, other: one.combine(other, operator.add), scaled)


def _sum(terms: Sequence[tuple[Number, Coded | None]]) -> Coded | None:
    present = [(read_number(weight), column) for weight, column in terms if column is not None]
    if len(present) == 1 and present[0][0] == ONE:
        return present[0][1]
    weights = Coded(objects(weight for weight, _ in present))
    return computed(_weighted_sum, weights, *(column for _, column in present)) if present else None


def combined(definition: Definition, weights: Weights) -> Paid:
    """The weighted sum of the model's named rewards."""
    store, parts = definition.store, [(weight, definition.named[name]) for name, weight in weights.items()]
    by_entry = any(paid.by_entry for _, paid in parts)
    entries = row_numbers(store.starts)
    rewards = _sum(
        [(w, paid.rewards[entries] if by_entry and not paid.by_entry else paid.rewards) for w, paid in parts]
    )
    own, final = (_sum([(w, getattr(paid, name)) for w, paid in parts]) for name in BY_STATE)
    return Paid(rewards or constant_column(ZERO, len(store.actions)), by_entry and rewards is not None, own, final)


def _stated(definition: Definition, name: str) -> Paid:
    store = definition.stated
    if not name:
        rewards, by_entry = store.rewards, store.rewards_by_entry
    elif ("reward", name) in store.by_entry:
        rewards, by_entry = store.by_choice_if_alike(store.by_entry["reward", name])
    else:
        rewards, by_entry = constant_column(ZERO, len(store.actions)), False
    paid = Paid(rewards, by_entry, *(definition.further.get(kind, {}).get(name) for kind in BY_STATE))
    return timing.paid_at_once(definition, paid, store.by_choice.get(("reward_rates", name)))


def counted(definition: Definition, names: Sequence[str]) -> Definition:
    """With each named reward, and with the one that counts as its own."""
    bare, named = _stated(definition, ""), {name: _stated(definition, name) for name in names}
    formula = definition.further.get("reward")
    if not named and formula is None and not definition.bounds:
        return replace(definition.counting(bare), further=definition.further)
    if not named or pays(*bare.columns()):
        both = replace(definition, named={"": bare} | ({UNNAMED: named[UNNAMED]} if UNNAMED in named else {}))
        named[UNNAMED] = combined(both, dict.fromkeys(both.named, sympy.S.One))
    definition = replace(definition, named=named)
    for bound in definition.bounds:
        try:
            weights_in(bound.lhs, list(named))
        except ExactMDPError as error:
            raise error.within(Place.of_option("constraints")) from None
    try:
        usual = sympy.Symbol(next(iter(named))) if len(named) == 1 else sympy.S.Zero
        top, bottom = _parts(usual if formula is None else formula, list(named), definition.criterion)
    except ExactMDPError as error:
        raise error.within(Place.of_option("reward")) from None
    return replace(
        definition.counting(combined(definition, top)),
        criterion=definition.criterion,
        named=named,
        denominator=None if bottom is None else combined(definition, bottom),
        further=definition.further,
    )

"""A model as the tree of texts that its file holds, and that tree as YAML or JSON."""

import functools
import json
import re
from decimal import Decimal
from typing import Any

import sympy
import yaml
from flint import arb, fmpq

from exactmdp.algebra.arrays import Coded, objects
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.numbers import exact_float, read_number, substitute
from exactmdp.display import printing
from exactmdp.errors import ExactMDPError, quote
from exactmdp.io.names import spell_names
from exactmdp.io.schema import SYMBOL_FACTS, VERSION
from exactmdp.model.columns import looks_mistaken
from exactmdp.model.definition import DEFAULTS
from exactmdp.model.mdp import MDP
from exactmdp.model.rewards import weights_in
from exactmdp.model.store import HIGH

_SHORT_NUMBER = re.compile(r"(0|-?[1-9][0-9]{0,11}|-?0(?=\.))(\.[0-9]{1,12})?")
_SURELY_PLAIN = re.compile(r"-?[0-9][0-9./]*|[^\W\d][\w./*+ -]*[\w]|[^\W\d]")
_SPECIAL_IN_YAML = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"}
_LONGEST_SIMPLE_KEY = 200  # YAML allows 1024 characters
_LONG_COLLECTION = 100


def _explicit(value: sympy.Expr) -> str:
    """Every operation bracketed, for where the usual form would be read into another shape."""
    parts = [f"({_explicit(part)})" for part in value.args]
    if value.is_Add or value.is_Mul or value.is_Pow:
        return ("+" if value.is_Add else "*" if value.is_Mul else "^").join(parts)
    return f"{value.func.__name__}{parts[0]}" if len(parts) == 1 else printing.text(value)


def _formula(value: sympy.Expr, symbols: dict[str, sympy.Symbol]) -> str:
    cause = "it would read back as something else"
    for form in (printing.text(value), _explicit(value)):
        text = f"({form})" if looks_mistaken(form) else form
        try:
            read = to_sympy(substitute(read_number(text), symbols))
        except ExactMDPError as error:
            cause = str(error)
            continue
        if read == value:
            return text
    raise ExactMDPError(
        f"a file cannot hold {printing.brief(value)} ({cause}); use only arithmetic, sqrt, exp, log and symbols "
        "named with letters, digits and _, or pickle the model"
    )


def _number(value: sympy.Expr | fmpq | float, mdp: MDP) -> str:
    if isinstance(value, float):
        return repr(float(value))
    if not isinstance(value, fmpq):
        return _formula(value, dict(mdp.parameters))
    if value.height_bits() > 1100:
        return _formula(to_sympy(value), {})
    if not mdp.exact:  # there a decimal is read as the nearest float is
        nearest = int(value.p) / int(value.q) if 1e-290 < abs(float(arb(value))) < 1e290 else 0.0
        is_decimal = exact_float(nearest) == value or 10**8 % value.q == 0
        return repr(nearest) if is_decimal and read_number(nearest) == value else str(value)
    if value.q > 1 and 10**8 % value.q == 0 and abs(value.p) < 10**12:
        return format(Decimal(f"{value.p * (10**8 // value.q)}e-8"), "f").rstrip("0")
    return str(value)


def _facts(symbol: sympy.Symbol) -> list[str]:
    """The fewest of a symbol's SymPy assumptions that imply the rest."""

    def suffice(facts: list[str]) -> bool:
        return bool(sympy.Symbol(symbol.name, **dict.fromkeys(facts, True)) == symbol)

    facts = [fact for fact in SYMBOL_FACTS if symbol.assumptions0.get(fact)]
    if not suffice(facts):
        raise ExactMDPError(
            f"a file cannot hold the symbol {quote(symbol)} with its assumptions; make it a plain Symbol, with any of "
            f"{', '.join(SYMBOL_FACTS)}"
        )
    for fact in reversed(facts.copy()):
        facts = fewer if suffice(fewer := [other for other in facts if other != fact]) else facts
    return facts


def tree_of(mdp: MDP) -> dict[str, Any]:
    """Everything that the model states, as texts. What would not read back is an error."""
    definition, store = mdp.definition, mdp.definition.stated
    facts = {name: found for name, symbol in mdp.symbols.items() if (found := _facts(symbol))}
    names = spell_names(store.states, "state")

    def texts(column: Coded) -> list[str]:
        return column.map(lambda value: _number(value, mdp)).dense().tolist()

    def cell(value: Any) -> object:
        if isinstance(value, dict):
            return {name: cell(part) for name, part in value.items()}
        return _number(read_number(value), mdp)

    is_ordinary = definition.source is None and definition.criterion != "blackwell"
    tree: dict[str, object] = {"version": "1" if is_ordinary else str(VERSION)}
    if mdp.continuous:
        tree |= {"continuous": True, "discount_rate": cell(mdp.discount_rate)}
    else:
        tree["discount"] = _number(definition.discount, mdp)
    for key in ("objective", "criterion", "horizon"):
        if getattr(definition, key) != DEFAULTS[key]:
            tree[key] = str(getattr(definition, key))
    ended = store.is_terminal.tolist()
    optional = {
        "inexact": not mdp.exact,
        "symbols": facts,
        "nature": mdp.nature == "best" and mdp.nature,
        "reward": mdp.reward is not None and _reward(mdp.reward, mdp),
        "constraints": [f"{_side(bound.lhs, mdp)} {bound.rel_op} {cell(bound.rhs)}" for bound in mdp.constraints],
        "assume": [_assumption(relation, mdp) for relation in mdp.assume],
        "terminal": [name for name, is_end in zip(names, ended, strict=True) if is_end],
    }
    tree |= {key: value for key, value in optional.items() if value}
    if definition.initial is not None:
        starts = [names[i] for i in definition.initial.states.tolist()]
        shares = dict(zip(starts, texts(definition.initial.probabilities), strict=True))
        tree["initial"] = starts[0] if len(starts) == 1 else shares
    for key in ("state_rewards", "final_rewards"):
        if paid := getattr(mdp, key):
            tree[key] = {names[store.position(state)]: cell(reward) for state, reward in paid.items()}
    for key in ("durations", "reward_rates"):
        if given := getattr(mdp, key):
            tree[key] = {
                names[store.position(state)]: dict(
                    zip(spell_names(list(entry), "action"), map(cell, entry.values()), strict=True)
                )
                for state, entry in given.items()
            }
    if definition.grid is not None:
        tree["grid"] = [["#" if s is None else names[store.position(s)] for s in row] for row in definition.grid]

    real = ~store.is_terminal[store.owner]
    used = store.actions[real].compact()
    actions = iter(used.spread(objects(spell_names(used.table, "action"))).tolist())
    targets = objects(names)[store.targets].tolist()
    chances, rewards = texts(store.probabilities), list[object](texts(store.entry_rewards()))
    if HIGH in store.by_entry:
        chances = [
            low if low == high else f"{low}..{high}"
            for low, high in zip(chances, texts(store.by_entry[HIGH]), strict=True)
        ]
    if named := {name: texts(column) for (kind, name), column in store.by_entry.items() if kind == "reward"}:
        rewards = [dict(zip(named, row, strict=True)) for row in zip(*named.values(), strict=True)]
    outcomes = list(map(list, zip(chances, targets, rewards, strict=True)))
    first, starts_of = store.first.tolist(), store.starts.tolist()
    while ended and ended[-1] and len(ended) > 1:  # the last terminal states take their order from the list above
        ended.pop()
    tree["transitions"] = {
        names[i]: {}
        if is_end
        else {next(actions): outcomes[starts_of[c] : starts_of[c + 1]] for c in range(first[i], first[i + 1])}
        for i, is_end in enumerate(ended)
    }
    return tree


def _side(formula: sympy.Expr, mdp: MDP) -> str:
    """One name stands as it is, however it is spelt."""
    return (
        formula.name
        if formula.is_Symbol and formula.name in mdp.reward_names
        else _formula(formula, dict(mdp.parameters))
    )


def _reward(formula: sympy.Expr, mdp: MDP) -> object:
    """Weights by name, if a name cannot stand in a formula."""
    if formula.is_Symbol or all(symbol.name.isidentifier() for symbol in formula.free_symbols):
        return _side(formula, mdp)
    return {name: _number(read_number(weight), mdp) for name, weight in weights_in(formula, mdp.reward_names).items()}


def _assumption(relation: sympy.Rel, mdp: MDP) -> str:
    left, right = (_formula(side, dict(mdp.parameters)) for side in relation.args)
    return f"{left} {relation.rel_op} {right}"


@functools.lru_cache(maxsize=100_000)
def _yaml_scalar(text: str) -> str:
    """Quoted wherever another YAML reader would see something other than this text or number."""
    padded = text[:1] == "0" and text[1:2].isdigit()
    if _SURELY_PLAIN.fullmatch(text) and text.lower() not in _SPECIAL_IN_YAML and not padded:
        return text
    if text.isprintable():
        return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
    return yaml.dump(text, default_style='"', width=2**30).strip()


def yaml_flow(node: object) -> str:
    """A value on one line."""
    if isinstance(node, str):
        return _yaml_scalar(node)
    if isinstance(node, list):
        return f"[{', '.join(map(yaml_flow, node))}]"
    if isinstance(node, dict):
        return "{" + ", ".join(f"{_yaml_key(key, ' ')}: {yaml_flow(value)}" for key, value in node.items()) + "}"
    return str(node).lower()


def _yaml_key(key: str, gap: str) -> str:
    return _yaml_scalar(key) if len(key) <= _LONGEST_SIMPLE_KEY else f"? {_yaml_scalar(key)}{gap}"


def _is_spread(node: object) -> bool:
    """Whether a value takes one line for each of its items."""
    if isinstance(node, dict):
        return bool(node)
    return isinstance(node, list) and bool(node) and (isinstance(node[0], list) or len(node) > _LONG_COLLECTION)


def to_yaml(node: object, indent: str = "") -> str:
    """On 120,000 outcomes this takes 0.1 s. ``yaml.dump`` takes 3 s with libyaml, and puts quotes around numbers."""
    if isinstance(node, list):
        return "".join([f"{indent}- {yaml_flow(item)}\n" for item in node])
    assert isinstance(node, dict)
    gap = "\n" + indent
    return "".join(
        f"{indent}{_yaml_key(key, gap)}:"
        + (f"\n{to_yaml(value, indent + '  ')}" if _is_spread(value) else f" {yaml_flow(value)}\n")
        for key, value in node.items()
    )


@functools.lru_cache(maxsize=100_000)
def _json_scalar(text: str) -> str:
    return text if _SHORT_NUMBER.fullmatch(text) else json.dumps(text, ensure_ascii=False)


def _json_line(node: object) -> str:
    if not isinstance(node, dict):
        return to_json(node)
    return "{" + ", ".join(f"{json.dumps(key, ensure_ascii=False)}: {to_json(x)}" for key, x in node.items()) + "}"


def to_json(node: object, indent: str = "") -> str:
    """One outcome on each line. Only short decimals are JSON numbers, which other readers take as floats."""
    if isinstance(node, str):
        return _json_scalar(node)
    if isinstance(node, list) and not _is_spread(node):
        return f"[{', '.join(map(_json_line, node))}]"
    if not _is_spread(node):
        return json.dumps(node)
    inner = indent + "  "
    if isinstance(node, list):
        return "[\n" + ",\n".join([inner + to_json(item, inner) for item in node]) + f"\n{indent}]"
    assert isinstance(node, dict)
    items = [f"{inner}{json.dumps(key, ensure_ascii=False)}: {to_json(value, inner)}" for key, value in node.items()]
    return "{\n" + ",\n".join(items) + f"\n{indent}}}"

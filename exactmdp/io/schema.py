"""The model file: from its tree of texts to a model. Version 2 only adds to version 1."""

from collections.abc import Callable, Container, Hashable, Mapping
from dataclasses import replace
from typing import Any

import sympy

from exactmdp.algebra.numbers import read_number, substitute
from exactmdp.errors import ExactMDPError, quote, unknown
from exactmdp.io.names import match_name, read_name, read_names
from exactmdp.io.trees import Tree, name_text
from exactmdp.model.columns import looks_mistaken, printed_float
from exactmdp.model.definition import DEFAULTS, FURTHER_DEFAULTS
from exactmdp.model.intervals import Between, ends_of
from exactmdp.model.mdp import MDP
from exactmdp.model.tabulation import store_from_mapping

VERSION = 2
NO_ACTION = "(None)"  # the spelling of a chain's one action, which a file leaves out
KEYS = ("version", "description", *DEFAULTS, *FURTHER_DEFAULTS, "symbols", "inexact", "states", "transitions")
SYMBOL_FACTS = (
    *("positive", "negative", "nonnegative", "nonpositive", "nonzero"),
    *("even", "odd", "integer", "rational", "real", "finite"),
)

type Path = tuple[Hashable, ...]  # keys and positions, from the root of the tree


_OUTCOME_KEYS = ("probability", "rate", "next_state", "reward")
_BY_STATE = ("initial", "state_rewards", "final_rewards")
_BY_CHOICE = ("durations", "reward_rates")
_NOTHING = (None, "null", "Null", "NULL", "~")


def _fault(cause: str | ExactMDPError, path: Path = ()) -> ExactMDPError:
    error = ExactMDPError(cause) if isinstance(cause, str) else cause
    error.path = path
    return error


def _name(node: Tree, path: Path) -> str:
    text = node if type(node) is str else name_text(node)
    if text is None:
        raise _fault(f"{quote(node)} cannot name a state; write text, a number or a tuple such as (0, 1)", path)
    return text


def _mapping(node: Tree, path: Path, wanted: str) -> dict[str, Tree]:
    if isinstance(node, dict):
        return node
    if node in _NOTHING or node == []:
        return {}
    raise _fault(f"{quote(path[-1])} holds {quote(node)}; give it a mapping from {wanted}", path)


def _actions(node: Tree, path: Path) -> dict[str, Tree]:
    """In a chain, a state has its outcomes directly, or a mapping from next state to probability."""
    if isinstance(node, list) and node and isinstance(node[0], list):
        return {NO_ACTION: node}
    actions = _mapping(node, path, "action to outcomes")
    if actions and all(isinstance(chance, str) and chance not in _NOTHING for chance in actions.values()):
        return {NO_ACTION: [[chance, target] for target, chance in actions.items()]}
    return actions


def _listed(node: Tree) -> list[Tree]:
    return node if isinstance(node, list) else [] if node is None else [node]


def _outcome(node: Tree, path: Path) -> list[Any]:
    if isinstance(node, dict):
        for key in node:
            if key not in _OUTCOME_KEYS:
                raise _fault(unknown("key", key, _OUTCOME_KEYS), (*path, key))
        node = [node.get("probability", node.get("rate", "1")), node.get("next_state"), node.get("reward")]
    if not isinstance(node, list) or len(node) not in (2, 3):
        raise _fault(
            f"{quote(node)} is not an outcome; write [probability, next_state, reward], with a point in decimals", path
        )
    return [node[0], _name(node[1], path), "0" if len(node) == 2 or node[2] is None else node[2]]


def _outcomes(node: Tree, path: Path) -> list[list[Any]]:
    if not isinstance(node, list) or (node and not isinstance(node[0], (list, dict))):  # one outcome on its own
        return [_outcome(node, path)]
    return [
        item
        if type(item) is list and len(item) == 3 and type(item[1]) is type(item[2]) is str
        else _outcome(item, (*path, i))
        for i, item in enumerate(node)
    ]


class Reader:
    """Holds a file's transitions as texts, to name the place of whatever the model's own checks find."""

    def __init__(self, tree: Tree) -> None:
        if not isinstance(tree, dict):
            found = "is empty" if tree is None else "is not a mapping"
            raise _fault(f"it {found}; a model has the keys discount and transitions")
        if str(tree.get("version", VERSION)) not in ("1", "1.0", "2", "2.0"):
            raise _fault(
                f"version {quote(tree['version'])} is not known; "
                f"this exactmdp reads up to version {VERSION}, so upgrade it",
                ("version",),
            )
        for key in tree:
            if key not in KEYS:
                raise _fault(unknown("key", key, KEYS), (key,))
        if "transitions" not in tree:
            raise _fault("it has no transitions; add that key, with each state's actions and their outcomes")
        self.tree = tree
        self.table = {
            state: {
                action: _outcomes(listed, ("transitions", state, action))
                for action, listed in _actions(actions, ("transitions", state)).items()
            }
            for state, actions in _mapping(tree["transitions"], ("transitions",), "state to actions").items()
        }
        self.order, self.terminal = (
            [_name(node, (key, i)) for i, node in enumerate(_listed(tree.get(key)))] for key in ("states", "terminal")
        )
        targets = (outcome[1] for actions in self.table.values() for listed in actions.values() for outcome in listed)
        mentioned = dict.fromkeys([*self.order, *self.table, *targets])
        self.terminal = [text for text in self.terminal if text in mentioned or tree["terminal"] not in _NOTHING]
        self.states = read_names([*mentioned, *self.terminal])
        self.actions = read_names(action for actions in self.table.values() for action in actions)
        self.known = set(self.states.values())

    def _keyed[T](self, mapping: dict[str, T], name: Callable[[str], Hashable], path: Path) -> dict[Hashable, T]:
        """Keys such as ``(0,1)`` and ``(0, 1)`` differ as text, and name the same thing."""
        named = {name(key): value for key, value in mapping.items()}
        if len(named) < len(mapping):
            first: dict[Hashable, str] = {}
            key = next(key for key in mapping if first.setdefault(name(key), key) != key)
            raise _fault(f"the key {quote(key)} repeats {quote(first[name(key)])}; give it once", (*path, key))
        return named

    def _state(self, text: str) -> Hashable:
        return self.states[text] if text in self.states else match_name(text, self.known)

    def _options(self) -> dict[str, Any]:
        options: dict[str, Any] = {"terminal": list(map(self._state, self.terminal))}
        for key, node in self.tree.items():
            if (
                key not in DEFAULTS | FURTHER_DEFAULTS
                or key == "terminal"
                or (node in _NOTHING and node not in self.states)
            ):
                continue
            if key == "initial" and not isinstance(node, dict):
                options[key] = {self._state(_name(node, (key,))): 1}
            elif key in _BY_STATE:
                options[key] = self._keyed(_mapping(node, (key,), "state to number"), self._state, (key,))
            elif key in _BY_CHOICE:
                by_state = self._keyed(_mapping(node, (key,), "state to actions"), self._state, (key,))
                options[key] = {state: self._by_action(entry) for state, entry in by_state.items()}
            elif key == "continuous":
                options[key] = self._flag(key)
            elif key == "horizon":
                options[key] = read_name(node.removesuffix(".0")) if isinstance(node, str) else node
            elif key == "grid":
                options[key] = [[self._cell(cell, i) for cell in _listed(row)] for i, row in enumerate(_listed(node))]
            else:
                options[key] = node
        return options

    def _by_action(self, node: Tree) -> object:
        known = set(self.actions.values())
        return (
            {self.actions.get(a, match_name(a, known)): x for a, x in node.items()} if isinstance(node, dict) else node
        )

    def _flag(self, key: str) -> bool:
        if (word := str(self.tree.get(key, False)).lower()) not in ("true", "false"):
            raise _fault(f"{key} is {quote(self.tree[key])}; write true or false", (key,))
        return word == "true"

    def _cell(self, node: Tree, row: int) -> Hashable:
        return None if node in (None, "#") and node not in self.states else self._state(_name(node, ("grid", row)))

    def _symbols(self) -> dict[str, sympy.Symbol]:
        symbols = {}
        for name, node in _mapping(self.tree.get("symbols"), ("symbols",), "name to facts").items():
            for fact in _listed(node):
                if fact not in SYMBOL_FACTS:
                    raise _fault(unknown("fact", fact, SYMBOL_FACTS, "symbols"), ("symbols", name))
            try:
                symbols[name] = sympy.Symbol(name, **dict.fromkeys(map(str, _listed(node)), True))
            except ValueError:
                raise _fault(f"symbols: {quote(name)} cannot be all of these; drop one", ("symbols", name)) from None
        return symbols

    def model(self, given: Mapping[str, object]) -> MDP:
        """The model, with the caller's options in place of the file's."""
        own = {key: value for key, value in self._options().items() if key not in given}
        given = {key: match_states(key, value, self.known) for key, value in given.items()}
        actions_by_state = {
            state: self._keyed(
                {a: [(p, self.states[target], r) for p, target, r in listed] for a, listed in actions.items()},
                self.actions.__getitem__,
                ("transitions", state),
            )
            for state, actions in self.table.items()
        }
        transitions: dict[Hashable, object] = {self.states[text]: {} for text in self.order}
        transitions |= self._keyed(actions_by_state, self.states.__getitem__, ("transitions",))
        store = store_from_mapping(transitions, (own | given)["terminal"])
        inexact, symbols = self._flag("inexact"), self._symbols()

        def number(node: object) -> object:
            if isinstance(node, dict):
                return {name: number(part) for name, part in node.items()}
            if ends := ends_of(node):
                return Between(*map(number, ends))
            node = str(node).lower() if isinstance(node, bool) else printed_float(node) if inexact else node
            return _with_symbols(node, symbols) if symbols and type(node) is str else node

        own |= {"horizon": symbols[own["horizon"]]} if str(own.get("horizon")) in symbols else {}
        options = own | {
            key: number(own[key]) for key in (*_BY_STATE, *_BY_CHOICE, "discount", "discount_rate") if key in own
        }
        options |= (
            {"reward": _with_symbols(own["reward"], symbols)} if symbols and type(own.get("reward")) is str else {}
        )
        raw = replace(store, probabilities=store.probabilities.map(number), rewards=store.rewards.map(number))
        try:
            return MDP.from_store(raw, options | given, inexact=inexact)
        except ExactMDPError as error:
            error.path = self._path_of(error, own)
            raise

    def _path_of(self, error: ExactMDPError, own: Mapping[str, object]) -> Path:
        if error.option is not None:
            return (error.option,) if error.option in own else ()
        place = error.place or ()
        state = next((text for text in self.table if (self.states[text],) == place[:1]), None)
        if state is None:
            return ()
        path = ("transitions", state)
        for action, listed in self.table[state].items():
            if (self.actions[action],) == place[1:2]:
                leading = [i for i, outcome in enumerate(listed) if (self.states[outcome[1]],) == place[2:]]
                named = [i for i in leading if error.given is not None and str(error.given) in str(listed[i][::2])]
                return (*path, action, *(named or leading)[:1])
        return path


def _with_symbols(text: str, symbols: dict[str, sympy.Symbol]) -> sympy.Expr | str:
    try:
        number = substitute(read_number(text), symbols)
        return number if isinstance(number, sympy.Basic) and not looks_mistaken(text) else text
    except ExactMDPError:
        return text  # the model reads it again, and names its place


def match_states(option: str, value: object, known: Container[Hashable]) -> object:
    """An option, with its states matched to the known ones by their spelling."""
    if option in (*_BY_STATE, *_BY_CHOICE) and isinstance(value, Mapping):
        return {match_name(state, known): number for state, number in value.items()}
    if option == "terminal" and isinstance(value, (list, set)):
        return [match_name(state, known) for state in value]
    return match_name(value, known) if option in ("terminal", "initial") else value

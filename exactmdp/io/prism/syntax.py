"""The PRISM language and its queries as trees, with the precedence of the PRISM manual's page "Expressions"."""

import functools
import re
from typing import Any, NamedTuple

import lark

from exactmdp.errors import ExactMDPError, quote
from exactmdp.io.prism.building import line_place, placed

type Node = Any  # a lark tree, a token, or None for an optional part: the rule that holds it says which

_GRAMMAR = r"""
    model: (type | constant | formula | label | global | module | renamed | rewards | init)*
    type: NAME
    constant: ("const" [DOUBLE | INT | BOOL | RATE | PROB] | RATE | PROB) NAME ["=" expression] ";"
    formula: "formula" NAME "=" expression ";"
    label: "label" STRING "=" expression ";"
    global: "global" variable
    variable: NAME ":" (range | INT | BOOL) ["init" expression] ";"
    range: "[" expression ".." expression "]"
    module: "module" NAME (variable | command)* "endmodule"
    renamed: "module" NAME "=" NAME "[" NAME "=" NAME ("," NAME "=" NAME)* "]" "endmodule"
    command: action expression "->" (certain | outcome ("+" outcome)*) ";"
    action: "[" [NAME] "]"
    certain: update
    outcome: expression ":" update
    update: _TRUE | assignment ("&" assignment)*
    assignment: "(" NAME "'" "=" expression ")"
    rewards: "rewards" [STRING] reward* "endrewards"
    reward: [action] expression ":" expression ";"
    init: "init" expression "endinit"

    query: (STRING ":")? OPERATOR ["{" (STRING | NUMBER) "}"] [DIRECTION] "=" "?" "[" _path "]" ";"?
    _path: eventually | until | always | next | total | instant | mean | "(" _path ")"
    eventually: "F" [bound] expression
    until: expression "U" [bound] expression
    always: "G" [bound] expression
    next: "X" expression
    total: "C" [bound]
    instant: "I" EQUAL steps
    mean: "S" | "LRA"
    share: (STRING ":")? ("S" | "LRA") [DIRECTION] "=" "?" "[" expression "]" ";"?
    bound: ORDER steps
    ?steps: NUMBER | NAME | "(" expression ")" -> brackets

    ?expression: implication | implication "?" expression ":" expression -> conditional
    ?implication: equivalence (IMPLIES equivalence)*
    ?equivalence: disjunction (IFF disjunction)*
    ?disjunction: conjunction (OR conjunction)*
    ?conjunction: negation (AND negation)*
    ?negation: equality | NOT negation -> unary
    ?equality: relation ((EQUAL | UNEQUAL) operand)*
    ?operand: relation | NOT operand -> unary
    ?relation: sum (ORDER sum)*
    ?sum: product ((PLUS | MINUS) product)*
    ?product: power ((TIMES | OVER) power)*
    ?power: signed (POWER signed)*
    ?signed: atom | MINUS signed -> unary | "+" signed
    ?atom: NUMBER | NAME | STRING | _TRUE -> true | "false" -> false | "(" expression ")" -> brackets
        | (NAME "(" | "func" "(" NAME ",") expression ("," expression)* ")" -> call

    DOUBLE: "double"
    INT: "int"
    BOOL: "bool"
    RATE: "rate"
    PROB: "prob"
    _TRUE: "true"
    IMPLIES: "=>"
    IFF: "<=>"
    OR: "|"
    AND: "&"
    NOT: "!"
    EQUAL: "="
    UNEQUAL: "!="
    ORDER: /<=(?!>)|>=|<(?!=)|>/
    PLUS: "+"
    MINUS: "-"
    TIMES: "*"
    OVER: "/"
    POWER: "^" | "%"
    OPERATOR: "P" | "R"
    DIRECTION: "min" | "max"
    NUMBER: /[0-9]*\.?[0-9]+([eE][+-]?[0-9]+)?/
    NAME: /[A-Za-z_][A-Za-z0-9_]*/
    STRING: /"[^"\n]*"/
    %ignore /\s+|\/\/[^\n]*/
"""

_TYPES = {"dtmc": "dtmc", "probabilistic": "dtmc", "mdp": "mdp", "nondeterministic": "mdp"}
_OTHER_TYPES = ("ctmc", "stochastic", "ctmdp", "ma", "pta", "pomdp", "popta", "smg", "csg", "lts", "idtmc", "imdp")
_QUERIES = 'ask P=? [F target], S=? [condition] or R{"name"}=? [F target], with min or max for an MDP'
# Why a query does not parse: the first pattern that it holds.
_REFUSALS = {
    r"\bfilter\s*\(": "filters are not supported; without it, solve(model).values holds every state's answer",
    r"^\s*$|;\s*\S": "it is not one query",
    r'^\s*(""\s*:\s*)?+(?!([PRS]|LRA)(min|max)?\b)': "only the P, R and S operators are supported",
    r"^[^[]*[<>]": "it has a threshold, where =? is needed; compare solve(model).initial_value with it",
    r"\b[FUG]\s*[=[^{]": "a step bound must be <= or <",
    r"\s[WR]\s": "W and R are not supported, but a W b is 1 less the chance of !b U (!a & !b)",
    r"\[.*\[|\b[FGXU]\b.*\b[FGXU]\b": "nested operators are not supported",
}
_PATHS = {"eventually": "F", "until": "F", "always": "G", "next": "X", "total": "C", "instant": "I", "mean": "S"}


class Query(NamedTuple):
    operator: str  # "P" or "R"; the operator S is a P with the path S
    direction: str | None
    structure: str | None  # the reward structure's name in quotes, or its number
    path: str  # "F", which stands for U too, "G", "X", "S", "C" or "I"
    safe: Node = None
    target: Node = None
    steps: Node = None
    is_strict: bool = False  # the bound is <, and not <=


@functools.cache
def _parser() -> lark.Lark:
    return lark.Lark(_GRAMMAR, parser="lalr", start=["model", "query", "share"])


def _unexpected(error: lark.UnexpectedInput, text: str) -> str:
    if isinstance(error, lark.UnexpectedToken) and error.token.type == "$END":
        return "the text ends too soon"
    found = text[error.pos_in_stream :].partition("\n")[0]
    return f"cannot read {quote(found[:30])}, at column {error.column}"


def parse_model(text: str, place: str) -> tuple[str, list[Node]]:
    """The model's type, ``"dtmc"`` or ``"mdp"``, and its declarations."""
    bare = re.sub(r'//.*|"[^"\n]*"', "", text)
    if (first := re.match(r"\s*(\w+)", bare)) and first[1] in _OTHER_TYPES:  # these have syntax of their own
        raise ExactMDPError(f"{place}: it is a {first[1]}; only a dtmc or an mdp can be solved")
    if re.search(r"\bendsystem\b", bare):
        raise ExactMDPError(
            f"{place}: system ... endsystem is not supported; remove it, and let modules synchronise on shared actions"
        )
    try:
        items: list[Node] = _parser().parse(text, start="model").children
    except lark.UnexpectedInput as error:
        message = f"{_unexpected(error, text)}; check the syntax there and just before it"
        raise placed(ExactMDPError(message), line_place(place, error.line)) from None
    words = [item.children[0] for item in items if item.data == "type"]
    for word in words:
        if word not in _TYPES or _TYPES[word] != _TYPES[words[0]]:
            message = f"cannot read {quote(str(word))}; give one model type, dtmc or mdp"
            raise placed(ExactMDPError(message), line_place(place, word.line))
    return _TYPES[words[0]] if words else "mdp", items


def parse_query(text: object, model_type: str) -> Query:
    def refusal(cause: str) -> ExactMDPError:
        return ExactMDPError(f"query {quote(text)}: {cause}; {_QUERIES}")

    if not isinstance(text, str):
        raise refusal("it is not text")
    try:
        is_share = re.match(r'\s*("[^"]*"\s*:\s*)?(S|LRA)', text)
        parts: list[Node] = _parser().parse(text, start="share" if is_share else "query").children
    except lark.UnexpectedInput as error:
        bare = re.sub(r'"[^"]*"', '""', text)
        causes = (cause for pattern, cause in _REFUSALS.items() if re.search(pattern, bare, re.DOTALL))
        raise refusal(next(causes, _unexpected(error, text))) from None
    query = Query("P", parts[-2], None, "S", None, parts[-1]) if is_share else _query(*parts[-4:])
    if query is None:
        raise refusal("a step bound must be <= or <")
    is_unpaid = query.safe is not None or query.path in ("G", "X") or (query.path == "F" and query.steps is not None)
    if is_unpaid if query.operator == "R" else query.structure or (query.target is None):
        raise refusal("P goes with F, U, G and X, and R with F, C, C<=k, I=k and S")
    if model_type == "mdp" and not query.direction:
        raise refusal("the model is an MDP, so the answer depends on the policy")
    return query._replace(direction=query.direction and str(query.direction))


def _query(operator: Node, structure: Node, direction: Node, path: Node) -> Query | None:
    query, parts = Query(str(operator), direction, structure, _PATHS[path.data]), path.children
    if query.path in ("X", "I", "S"):
        return query._replace(target=parts[0]) if query.path == "X" else query._replace(steps=(parts or [None])[-1])
    safe, bound, target = (None, parts[0], None) if query.path == "C" else [None, *parts][-3:]
    order, steps = ("<=", None) if bound is None else bound.children
    return query._replace(safe=safe, target=target, steps=steps, is_strict=order == "<") if order[0] == "<" else None


def declaration(name: str, type: str) -> Node:
    """Of a constant that only the query has."""
    return _parser().parse(f"const {type} {name};", start="model").children[0]

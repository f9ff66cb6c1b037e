"""A model's names, and the expression that a tree stands for once constants and formulas are put in."""

import contextlib
import functools
from collections.abc import Iterator, Mapping
from fractions import Fraction

from lark import Token

from exactmdp.errors import ExactMDPError, advice, listing, quote, unknown
from exactmdp.io.prism.building import line_place, placed
from exactmdp.io.prism.expressions import ZERO, Expression, Value, apply, balanced, choose, constant, make, widened
from exactmdp.io.prism.syntax import Node

type Renaming = Mapping[str, str]

_ARITIES = {"min": None, "max": None, "floor": 1, "ceil": 1, "round": 1, "pow": 2, "mod": 2, "log": 2}
_MAX_DIGITS = 4000  # within Python's limit on reading an int


def constant_type(declaration: Node) -> str:
    word = declaration.children[0] or "int"
    return "double" if word in ("rate", "prob") else str(word)


def undefined_error(names: frozenset[str]) -> ExactMDPError:
    example = advice(f'constants={{"{min(names)}": 2}}', f"--set {min(names)}=2")
    return ExactMDPError(
        f"this needs the values of undefined constants, among {listing(sorted(names))}, since parameters can stand "
        f"only in the arithmetic of probabilities and rewards; give values, as in {example}"
    )


def known(x: Expression) -> Value:
    """The value of an expression that must not depend on the state."""
    if x.op == "fault":
        raise x.value.error()
    if not x.is_constant:
        raise undefined_error(x.parameters) if x.parameters else ExactMDPError("a variable stands here; use a constant")
    return x.value


class Scope:
    """Names are expanded on first use, so they may be declared in any order."""

    def __init__(self, file: str, values: Mapping[str, Value]) -> None:
        self.file, self.values = file, values
        self.query: str | None = None  # the place of what is being read, if that is the query
        self.labels: dict[str, Expression] = {}  # the built-in ones, once they are known
        self._declarations: dict[str, tuple[Node, Renaming]] = {}
        self._expanded: dict[tuple[str, int], Expression | None] = {}

    def declare(self, name: str, declaration: Node, renaming: Renaming) -> None:
        if name in self._declarations:
            raise ExactMDPError(f"{quote(str(name))} is declared twice; rename one")
        self._declarations[str(name)] = declaration, renaming

    def place(self, node: Node) -> str:
        if self.query:
            return self.query
        tokens = [node] if isinstance(node, Token) else node.scan_values(lambda part: isinstance(part, Token))
        return next((line_place(self.file, token.line or 0) for token in tokens), self.file)

    @contextlib.contextmanager
    def at(self, node: Node) -> Iterator[None]:
        """Give the node's place to an error that has none yet."""
        try:
            yield
        except RecursionError:
            raise placed(ExactMDPError("the expression is nested too deeply; flatten it"), self.place(node)) from None
        except ExactMDPError as error:
            raise (error if error.context else placed(error, self.place(node))) from None

    def typed(self, node: Node, type: str, role: str, renaming: Renaming) -> Expression:
        """The expression, which must have the type. An int serves as a double."""
        x = self._expression(node, renaming)
        if x.type != type and (x.type, type) != ("int", "double"):
            hint = "/ gives a double, so use floor(...), ceil(...) or round(...)"
            fix = hint if (x.type, type) == ("double", "int") else "change the expression"
            raise ExactMDPError(f"{role} must be of type {type}, not {x.type}; {fix}")
        return x

    def named(self, name: str, renaming: Renaming) -> Expression:
        # PRISM expands formulas first and renames afterwards, so a renaming reaches inside them.
        is_formula = name in self._declarations and self._declarations[name][0].data == "formula"
        name = str(name if is_formula else renaming.get(name, name))
        if name in self.labels:
            return self.labels[name]
        if name not in self._declarations:
            kind = "label" if name[0] == '"' else "name"
            others = (n.strip('"') for n in (*self._declarations, *self.labels) if (n[0] == '"') == (name[0] == '"'))
            raise unknown(kind, name.strip('"'), others)
        key = name, id(renaming) if is_formula and renaming else 0
        if key not in self._expanded:
            declaration, own = self._declarations[name]
            query, self.query, self._expanded[key] = self.query, None, None
            with self.at(declaration):
                self._expanded[key] = self._defined(name, declaration, renaming if is_formula else own)
            self.query = query
        if (x := self._expanded[key]) is None:
            raise ExactMDPError(f"{quote(name)} is defined in terms of itself; break the cycle")
        return x

    def _defined(self, name: str, declaration: Node, renaming: Renaming) -> Expression:
        body = declaration.children[-1]
        if declaration.data == "formula":
            return self._expression(body, renaming)
        if declaration.data == "label":
            return self.typed(body, "bool", "a label", {})
        if declaration.data == "variable":
            domain = declaration.children[1]
            if isinstance(domain, Token):
                low, high = (0, 1) if domain == "bool" else (-(2**31), 2**31 - 1)
            else:
                low, high = (known(self.typed(end, "int", "the end of a range", renaming)) for end in domain.children)
            if not -(2**62) < low <= high < 2**62:
                raise ExactMDPError(f"the range of {name} is {'empty' if low > high else 'too wide'}; change its ends")
            return Expression("variable", "bool" if domain == "bool" else "int", (), name, low, high)
        type = constant_type(declaration)
        if body is not None:
            x = widened(self.typed(body, type, f"the constant {name}", {}), type)
            return x if x.parameters or x.op == "fault" else constant(known(x), type)
        if name in self.values:
            return constant(self.values[name], type)
        return Expression("parameter", type, (), name, parameters=frozenset([name]))

    def _expression(self, node: Node, renaming: Renaming) -> Expression:
        if isinstance(node, Token):
            return _number(node) if node.type == "NUMBER" else self.named(node, renaming)
        rule, parts = node.data, node.children
        if rule in ("true", "false"):
            return constant(rule == "true")
        if rule == "brackets":
            return self._expression(parts[0], renaming)
        if rule == "unary":
            x = self._expression(parts[1], renaming)
            return make("!", x) if parts[0] == "!" else make("-", ZERO, x)
        if rule == "conditional":
            parts = list(parts)
            while getattr(parts[-1], "data", None) == "conditional":
                parts[-1:] = parts[-1].children
            args = [self._expression(part, renaming) for part in parts]
            return choose(args[:-1:2], [*args[1::2], args[-1]])
        if rule == "call":
            return self._call(parts[0], [self._expression(part, renaming) for part in parts[1:]])
        _check_grouping(node)
        args, ops = [self._expression(part, renaming) for part in parts[::2]], parts[1::2]
        if rule in ("conjunction", "disjunction"):
            return balanced(str(ops[0]), args)
        if rule == "sum" and len(args) > 16:
            signed = (make("-", ZERO, x) if op == "-" else x for op, x in zip(ops, args[1:], strict=True))
            return balanced("+", [args[0], *signed])
        x = args[0]
        for op, y in zip(ops, args[1:], strict=True):
            x = apply({"^": "pow", "%": "mod"}.get(op, str(op)), x, y, place=self.place(op))
        return x

    def _call(self, name: Token, args: list[Expression]) -> Expression:
        if name not in _ARITIES:
            raise unknown("function", str(name), _ARITIES)
        if len(args) != (_ARITIES[name] or max(len(args), 2)):
            raise ExactMDPError(f"{name} has {len(args)} arguments; give it {_ARITIES[name] or '2 or more'}")
        if name in ("min", "max"):
            return balanced(str(name), args)
        return apply(str(name), *args, place=self.place(name))


def _check_grouping(node: Node) -> None:
    """Refuse what the manuals and tools for the language group in different ways."""
    first, op, *rest = node.children
    if node.data in ("implication", "power") and len(rest) > 1:
        raise ExactMDPError(
            f"a {op} b {rest[1]} c can be grouped in two ways; write a {op} (b {rest[1]} c) or (a {op} b) {rest[1]} c"
        )
    if op == "^" and getattr(first, "data", None) == "unary":
        raise ExactMDPError("-a^b can be grouped in two ways; write -(a^b) or (-a)^b")


@functools.lru_cache(1000)
def _number(text: str) -> Expression:
    exponent = text.lower().partition("e")[2]
    if len(text) > _MAX_DIGITS or abs(int(exponent or 0)) > _MAX_DIGITS:
        raise ExactMDPError(f"the number {quote(str(text))} has over {_MAX_DIGITS:,} digits; write a shorter one")
    return constant(int(text) if text.isdigit() else Fraction(text))

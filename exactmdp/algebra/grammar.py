"""Text to numbers, expressions and inequalities, by a grammar that executes nothing.

Each node carries a bound on what it expands to, so that ``9^9^9`` is refused before any work is done.
"""

import functools
import math
import re
from contextvars import ContextVar
from typing import Any, NamedTuple, NoReturn

import sympy
from flint import fmpq, fmpq_poly, fmpz
from sympy.logic.boolalg import Boolean
lazy import lark

from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.roots import nearest_root, real_roots
from exactmdp.errors import ExactMDPError, quote

type Number = Any  # an fmpq, or a SymPy expression that is not a rational number

MAX_NUMBER_LENGTH = 2_000_000
MAX_EXPRESSION_LENGTH = 100_000
MAX_DEPTH = 60
MAX_EXPONENT = 10_000
MAX_BITS = 2_000_000
MAX_TERMS = 200_000
MAX_EXPANDED_BITS = 200_000_000
MAX_FUNCTION_BITS = 1000  # SymPy factors what stands under a root
MAX_FUNCTION_DEGREE = 50  # SymPy expands an argument into real and imaginary parts
MAX_EXPONENT_BITS = 64
MAX_NAMES = 1000
MAX_ROOT_DEGREE, MAX_ROOT_BITS = 1000, 20_000
MAX_WORK = 20_000_000  # for a whole formula, in bits computed; many parts, each within the limits above, add up

_WORK_OF_CALL, _WORK_PER_ROOTED_BIT = 15_000, 1000  # set so that the limit is reached in about half a second
_work_done: ContextVar[float] = ContextVar("work_done")

_GRAMMAR = r"""
    relation: sum (COMPARISON sum)+
    ?sum: product (ADD product)*
    ?product: signed (MULTIPLY signed)*
    ?signed: power | ADD signed
    ?power: atom ("^" signed)?
    ?atom: DECIMAL -> decimal | DECIMAL "%" -> percent | NAME -> name | "(" sum ")"
        | NAME "(" sum ("," sum)* ")" -> call
    COMPARISON: "<=" | ">=" | "==" | "!=" | "<" | ">" | "="
    ADD: "+" | "-"
    MULTIPLY: "*" | "/"
    DECIMAL: /([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?/
    NAME: /[^\W\d]\w*/
    %ignore /\s+/
"""
_FRACTION = re.compile(r"(-?[0-9]+)(?:/(0*[1-9][0-9]*))?")
_DECIMAL = re.compile(r"(-?)(?=\.?[0-9])([0-9]*)(?:\.([0-9]*))?(?:[eE]([+-]?[0-9]+))?")
_SUPERSCRIPT = re.compile("⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]+")
_RAISED = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
_TYPESET = str.maketrans(
    {"−": "-", "–": "-", "‐": "-", "‑": "-", "×": "*", "·": "*", "⋅": "*", "÷": "/", "⁄": "/", "≤": "<=", "≥": ">="}
)
_SUBSCRIPTS = str.maketrans("₀₁₂₃₄₅₆₇₈₉", "0123456789")
_NOT_FINITE = {"nan", "inf", "infinity", "oo"}
_FUNCTIONS = {
    name: getattr(sympy, name)
    for name in ("sqrt", "exp", "log", "sin", "cos", "tan", "atan", "sinh", "cosh", "tanh", "erf", "erfc", "Abs")
}
_EXTREMES = {"Max": sympy.Max, "Min": sympy.Min}


class _Node(NamedTuple):
    value: Number
    bits: float
    depth: int = 0
    degree: int = 0
    terms: int = 1
    names: frozenset[Any] = frozenset()
    fractional: bool = False
    rooted: float = 0  # the bits under its roots, which SymPy gathers under one root in a product


def _refuse(what: str, limit: int) -> NoReturn:
    raise ExactMDPError(f"{what} is past the limit of {limit:,}; write something smaller")


def _spend(work: float) -> None:
    _work_done.set(_work_done.get() + work)
    if _work_done.get() > MAX_WORK:
        _refuse("the work in its powers and functions", MAX_WORK)


def _check_size(node: _Node) -> _Node:
    if len(node.names) > MAX_NAMES:
        _refuse("the number of its symbols and functions", MAX_NAMES)
    if node.rooted > 2 * MAX_FUNCTION_BITS:
        _refuse("the number of bits under its roots", 2 * MAX_FUNCTION_BITS)
    if node.depth > MAX_DEPTH:
        _refuse("its nesting", MAX_DEPTH)
    if node.degree > MAX_EXPONENT:
        _refuse("its degree", MAX_EXPONENT)
    if node.bits > MAX_BITS:
        _refuse("the number of bits in its numbers", MAX_BITS)
    terms = min(node.terms, _monomials(node.degree, len(node.names)))
    if terms > MAX_TERMS:
        _refuse("the number of its terms, multiplied out,", MAX_TERMS)
    if terms * node.bits > MAX_EXPANDED_BITS:
        _refuse("its size in bits, multiplied out,", MAX_EXPANDED_BITS)
    return node._replace(terms=terms)


def _monomials(degree: int, variables: int) -> int:
    return math.comb(degree + variables, variables) if min(degree, variables) < 30 else MAX_TERMS + 1


def _rational(value: fmpq) -> _Node:
    return _Node(value, value.height_bits())


def _opaque(function: Any, *parts: _Node, growth: float = 1) -> _Node:
    """A function's value, which arithmetic treats as one more variable. A power's ``growth`` bounds its exponent."""
    _spend(_WORK_OF_CALL + _WORK_PER_ROOTED_BIT * parts[0].bits)
    if max(part.degree for part in parts) > MAX_FUNCTION_DEGREE:
        _refuse("the degree inside a function or a root", MAX_FUNCTION_DEGREE)
    value = checked(function(*(to_sympy(part.value) for part in parts)))
    if isinstance(value, fmpq):
        return _rational(value)
    node = _Node(value, growth * sum(p.bits for p in parts), max(p.depth for p in parts) + 4, 1, 1, frozenset([value]))
    node = node._replace(rooted=parts[0].bits if value.is_number and function is not sympy.log else 0)
    return _check_size(node._replace(terms=max(p.terms for p in parts), degree=max(1, *(p.degree for p in parts))))


def _root(name: str, first: _Node, second: _Node) -> _Node:
    """``Root(decimal, polynomial)`` as exactmdp prints one, or ``CRootOf(polynomial, index)`` as SymPy does."""
    which, node = (first.value, second) if name == "Root" else (second.value, first)
    if node.degree > MAX_ROOT_DEGREE:
        _refuse("the degree of a root's polynomial", MAX_ROOT_DEGREE)
    if node.bits > MAX_ROOT_BITS:
        _refuse("the number of bits in a root's polynomial", MAX_ROOT_BITS)
    _spend(_WORK_OF_CALL * (1 + node.degree))
    formula, found = to_sympy(node.value), None
    polynomial = formula.as_poly(*formula.free_symbols) if len(formula.free_symbols) == 1 else None
    if polynomial is not None and polynomial.domain in (sympy.ZZ, sympy.QQ) and isinstance(which, fmpq):
        roots = real_roots(fmpq_poly([fmpq(c.p, c.q) for c in polynomial.all_coeffs()[::-1]]).numer())
        if name == "CRootOf":
            found = roots[int(which.p)] if polynomial.is_sqf and which in range(len(roots)) else None
        elif roots and math.isclose(float(nearest := nearest_root(roots, which)), float(which), rel_tol=1e-2):
            found = nearest
    if found is None:
        raise ExactMDPError(f"its {name} names no real root; write one such as Root(1.1673, x^5 - x - 1)")
    value = checked(found.minimal().expression())
    return _rational(value) if isinstance(value, fmpq) else _Node(value, 0, 4, 1, 1, frozenset([value]))


def _check_exponent(node: _Node) -> float:
    """SymPy turns ``exp(n*log(x))`` into ``x**n``, and evaluates constant exponents to find a sign.

    Returns the largest number in the exponent.
    """
    value = to_sympy(node.value)
    if any(number.q.bit_length() > MAX_EXPONENT_BITS for number in value.atoms(sympy.Rational)):
        _refuse("the number of bits in an exponent's denominator", MAX_EXPONENT_BITS)
    sizes = [abs(number) for number in value.atoms(sympy.Rational)]
    sizes += [abs(part.evalf(5)) for part in sympy.Add.make_args(value) if part.is_number]
    if any(size > MAX_EXPONENT for size in sizes):
        _refuse("an exponent", MAX_EXPONENT)
    if value.has(sympy.log) and max(sizes, default=0) * node.bits > 10 * MAX_FUNCTION_BITS:
        _refuse("the number of bits in a power written with log", 10 * MAX_FUNCTION_BITS)
    return float(max([1, *sizes]))


def _decimal(text: str) -> fmpq | None:
    match = _DECIMAL.fullmatch(text)
    if not match:
        return None
    sign, whole, places, exponent = match.groups("")
    if abs(fmpz(exponent.lstrip("+") or "0")) > MAX_EXPONENT:
        _refuse("its exponent", MAX_EXPONENT)
    return fmpz(sign + whole + places) * fmpq(10) ** (int(fmpz(exponent.lstrip("+") or "0")) - len(places))


class _Builder:
    """Called by the parser as it reduces each rule, so that deep input needs no recursion."""

    def decimal(self, children: list[Any]) -> _Node:
        return _rational(_decimal(str(children[0])))

    def percent(self, children: list[Any]) -> _Node:
        return _rational(self.decimal(children).value / 100)

    def name(self, children: list[Any]) -> _Node:
        name = str(children[0])
        if name.lower() in _NOT_FINITE:
            raise ExactMDPError(f"{name} is not a finite number; give a finite one")
        if not name.translate(_SUBSCRIPTS).isidentifier():
            raise ExactMDPError(f"{quote(name)} is neither a number nor a name; write a fraction as 1/2")
        return _Node(sympy.Symbol(name), 0, 0, 1, 1, frozenset([name]))

    def call(self, children: list[Any]) -> _Node:
        name, argument, *others = str(children[0]), *children[1:]
        if name in ("Root", "CRootOf") and len(others) == 1:
            return _root(name, argument, others[0])
        if name in _EXTREMES:  # left as they are, since SymPy would compare every pair
            return _opaque(functools.partial(_EXTREMES[name], evaluate=False), argument, *others)
        if name not in _FUNCTIONS:
            raise ExactMDPError(
                f"{quote(name)} is not a function; use one such as sqrt, exp or log, or write * for a product"
            )
        if others:
            raise ExactMDPError(f"{name} takes one argument; write decimals with a point")
        if argument.bits > MAX_FUNCTION_BITS:
            _refuse(f"the number of bits inside {name}", MAX_FUNCTION_BITS)
        if name in ("exp", "sinh", "cosh", "tanh", "erf", "erfc"):
            _check_exponent(argument)
        return _opaque(_FUNCTIONS[name], argument)

    def signed(self, children: list[Any]) -> _Node:
        sign, node = children
        return node if sign == "+" else node._replace(value=-node.value)

    def power(self, children: list[_Node]) -> _Node:
        base, exponent = children
        growth = _check_exponent(exponent)
        if not isinstance(exponent.value, fmpq) or exponent.value.q != 1:
            if base.bits * (abs(int(exponent.value.p)) if isinstance(exponent.value, fmpq) else 1) > MAX_FUNCTION_BITS:
                _refuse("the number of bits under a root", MAX_FUNCTION_BITS)
            if base.bits * 2 ** min(exponent.bits, 14) > MAX_BITS:
                _refuse("the number of bits in its numbers", MAX_BITS)
            return _opaque(sympy.Pow, base, exponent, growth=growth)
        power = int(exponent.value.p)
        if power < 0 and base.value == 0:
            raise ExactMDPError("it divides by zero; change the divisor")
        size = base._replace(
            bits=base.bits * abs(power),
            depth=base.depth + 1,
            degree=base.degree * abs(power),
            terms=_monomials(abs(power), base.terms - 1),
            fractional=base.fractional or (power < 0 and base.degree > 0),
        )
        size = _check_size(size)
        _spend(size.bits + (_WORK_OF_CALL // 4 if size.names and base.depth else 0))
        return size._replace(value=checked(base.value**power))

    def product(self, children: list[Any]) -> _Node:
        factors = [children[0]]
        for operator, node in zip(children[1::2], children[2::2], strict=True):
            factors.append(node if operator == "*" else self.power([node, _rational(fmpq(-1))]))
        size = self._joined(factors, sum(f.bits for f in factors), sum(f.degree for f in factors), factors)
        size = _check_size(size._replace(rooted=sum(f.rooted for f in factors)))
        _spend(size.bits)
        if not size.names:
            return _rational(math.prod(f.value for f in factors))
        return size._replace(value=checked(sympy.Mul(*(to_sympy(f.value) for f in factors))))

    def sum(self, children: list[Any]) -> _Node:
        terms = [children[0], *map(self.signed, zip(children[1::2], children[2::2], strict=True))]  # type: ignore[arg-type]
        fractions = [t for t in terms if t.fractional]  # their denominators multiply
        degree = max((t.degree for t in terms if not t.fractional), default=0) + sum(t.degree for t in fractions)
        constants = sum(t.bits for t in terms if not t.names)
        bits = max(constants, *(t.bits for t in terms)) + math.log2(len(terms))
        size = self._joined(terms, bits, degree, fractions, sum(t.terms for t in terms))
        if sum(t.bits for t in terms) > 2 * MAX_BITS:
            _refuse("the number of bits in its numbers", MAX_BITS)
        _spend(size.bits)
        if not size.names:
            return _rational(sum(t.value for t in terms))
        return size._replace(value=checked(sympy.Add(*(to_sympy(t.value) for t in terms))))

    def _joined(self, parts: list[_Node], bits: float, degree: int, multiplied: list[_Node], terms: int = 1) -> _Node:
        for part in multiplied:
            terms = min(terms * part.terms, MAX_TERMS + 1)
        names = frozenset().union(*(p.names for p in parts))
        depth = max(p.depth for p in parts) + 1
        fractional, rooted = any(p.fractional for p in parts), max(p.rooted for p in parts)
        return _check_size(_Node(None, bits, depth, degree, terms, names, fractional, rooted))

    def relation(self, children: list[Any]) -> list[tuple[Number, str, Number]]:
        return [
            (children[i].value, str(children[i + 1]), children[i + 2].value) for i in range(0, len(children) - 1, 2)
        ]


def checked(value: Number) -> Number:
    """The value as a ``Number``, if it is finite and real."""
    if isinstance(value, fmpq):
        return value
    if value.is_Rational:
        return fmpq(value.p, value.q)
    if value.has(sympy.nan, sympy.zoo, sympy.oo, -sympy.oo):
        raise ExactMDPError("it is not a finite number (a division by zero?); give a finite one")
    if value.has(sympy.I) or any(p.is_number and p.is_real is False for p in value.atoms(sympy.Pow, sympy.log)):
        raise ExactMDPError("it is not a real number; give a real one")
    return value


def check_substitution(value: sympy.Expr, changes: dict[sympy.Symbol, Any]) -> None:
    """Refuse values that would make a power huge, as ``n = 10^9`` does to ``2^n``, before it is computed."""
    for part in sympy.postorder_traversal(value):
        if part.is_Pow or isinstance(part, sympy.exp):
            base, exponent = (side.xreplace(changes) for side in part.as_base_exp())
            bits = sum(number.p.bit_length() + number.q.bit_length() - 2 for number in base.atoms(sympy.Rational))
            bits = max(bits, 1) if base not in (0, 1, -1) else 0
            if any(bits * abs(number) > 10 * MAX_BITS for number in exponent.atoms(sympy.Rational)):
                _refuse("the number of bits in a power", 10 * MAX_BITS)


@functools.cache
def _parser() -> Any:
    return lark.Lark(_GRAMMAR, parser="lalr", start=["sum", "relation"], transformer=_Builder())


def plain(text: str) -> str:
    """The text with typeset signs and superscripts spelt in ASCII."""
    if not text.isascii():
        text = _SUPERSCRIPT.sub(lambda raised: f"^({raised[0].translate(_RAISED)})", text.translate(_TYPESET))
    return text.strip().replace("**", "^")


def _parse(text: str, start: str, hint: str) -> Any:
    if len(text) > MAX_EXPRESSION_LENGTH:
        _refuse("its length", MAX_EXPRESSION_LENGTH)
    _work_done.set(0)
    try:
        return _parser().parse(text, start=start)
    except ExactMDPError:
        raise
    except ValueError, OverflowError:  # SymPy's factoring fails on some long numbers, as in sqrt(9 - 1e-300)
        raise ExactMDPError(
            "SymPy cannot simplify it; write smaller numbers under its roots and in its powers"
        ) from None
    except lark.UnexpectedInput as error:
        found = str(getattr(error, "token", None) or getattr(error, "char", ""))
        if not found:
            raise ExactMDPError(f"it ends too soon; {hint}" if text else f"it is empty; {hint}") from None
        if found == ",":
            hint = "write decimals with a point, and no separator between thousands"
        elif found[0].isalnum() or found == "(":
            hint = "write * for a product"
        raise ExactMDPError(
            f"unexpected {quote(found)} at character {(error.pos_in_stream or 0) + 1}; {hint}"
        ) from None


def parse_number(text: str) -> Number:
    """A number or an expression. Errors say what is wrong; the caller adds where."""
    if len(text) > MAX_NUMBER_LENGTH:
        _refuse("its length", MAX_NUMBER_LENGTH)
    text = plain(text)
    if match := _FRACTION.fullmatch(text):
        return fmpq(fmpz(match[1]), fmpz(match[2] or 1))
    decimal = _decimal(text)
    if decimal is not None:
        return decimal
    return _parse(text, "sum", "write a number or a formula such as 0.9, 1/3 or 1 - p").value


def parse_relations(text: str) -> list[tuple[Number, str, Number]]:
    """A chain such as ``0 < p <= 1/2``, as (left, operator, right) links."""
    return _parse(plain(text), "relation", "write an inequality such as 0 < p <= 1/2")


def _split(text: str, word: str) -> list[str]:
    """At each ``word`` outside brackets."""
    parts: list[str] = []
    for part in text.split(word):
        is_open = parts and parts[-1].count("(") > parts[-1].count(")")
        parts.append(parts.pop() + word + part if is_open else part)
    return [part.strip() for part in parts]


def parse_condition(text: str, depth: int = 0) -> Boolean:
    """Inequalities joined by ``and`` and ``or``, as conditions print."""
    if depth > MAX_DEPTH:
        _refuse("its nesting", MAX_DEPTH)
    for word, join in ((" or ", sympy.Or), (" and ", sympy.And)):
        if len(parts := _split(text, word)) > 1:
            return join(*(parse_condition(part, depth + 1) for part in parts))
    if text.startswith("(") and text.endswith(")") and (" or " in text or " and " in text):
        return parse_condition(text[1:-1], depth + 1)
    links = ((to_sympy(a), to_sympy(b), "==" if op == "=" else op) for a, op, b in parse_relations(text))
    return sympy.And(*(sympy.Rel(*link, evaluate=False) for link in links))


def parse_cases(text: str) -> sympy.Expr:
    """``a if condition; ...; otherwise b``, as a ``Piecewise`` prints."""
    named = {"oo": sympy.oo, "-oo": -sympy.oo, "no value": sympy.nan}
    cases = []
    for case in _split(text, ";"):
        value, _, condition = case.removeprefix("otherwise ").partition(" if ")
        where = parse_condition(condition) if condition else sympy.true
        cases.append((named[value] if value in named else to_sympy(parse_number(value)), where))
    return sympy.Piecewise(*cases, evaluate=False)

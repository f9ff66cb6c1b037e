"""Typed expressions with PRISM's meaning, in exact arithmetic. Whatever is constant is computed at once.

An operation with no value, such as a division by zero, gives a *fault*. That is an error only in a state that is
reached, and only if the result depends on it: ``false & fault`` is false.
"""

import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import sympy

from exactmdp.errors import ExactMDPError
from exactmdp.io.prism.building import Cause

type Value = Any  # a bool, an int, a Fraction, or an irrational SymPy number; for other leaves, a name or a cause

MAX_SIZE = 2_000_000  # operations in one expression, since formulas that use each other can double it again and again
MAX_POWER_BITS = 100_000
MAX_ROOT_BITS = 1000  # SymPy factors what stands under a root
_SAFE_GAP = 1e-9  # SymPy's float() is right to 15 digits, so a gap this wide needs none of its slower proofs


class Expression(NamedTuple):
    op: str  # an operator or function; or a leaf: "constant", "variable", "parameter" or "fault"
    type: str  # "bool", "int" or "double"
    args: tuple[Expression, ...] = ()
    value: Value = None
    low: float = -math.inf  # bounds on an int, wherever it has a value
    high: float = math.inf
    size: int = 1
    parameters: frozenset[str] = frozenset()

    @property
    def is_constant(self) -> bool:
        return self.op == "constant"


def constant(value: Value, type: str | None = None) -> Expression:
    type = type or ("bool" if isinstance(value, bool) else "int" if isinstance(value, int) else "double")
    if type == "int":
        return Expression("constant", type, (), int(value), int(value), int(value))
    if isinstance(value, sympy.Rational):
        value = Fraction(int(value.p), int(value.q))
    return Expression("constant", type, (), Fraction(value) if type == "double" and isinstance(value, int) else value)


def fault(cause: Cause, type: str) -> Expression:
    return Expression("fault", type, (), cause, 0, 0)


TRUE, FALSE, ZERO, ONE = constant(True), constant(False), constant(0), constant(1)
COMPARISONS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def _power(base: Value, exponent: Value) -> Value:
    rational = isinstance(base, (int, Fraction))
    bits = (max(abs(base.numerator), base.denominator) - 1).bit_length() if rational else 64
    if bits * abs(exponent) > MAX_POWER_BITS:
        raise OverflowError
    if rational and isinstance(exponent, (int, Fraction)) and exponent.denominator == 1:
        return Fraction(base) ** int(exponent)
    if bits > MAX_ROOT_BITS:
        raise OverflowError
    return sympy.Pow(base, exponent)


def _compare(op: str, left: Value, right: Value) -> bool:
    gap = left - right
    if isinstance(gap, sympy.Expr):  # its == compares the spelling, while > and < raise TypeError unless they know
        gap = near if abs(near := float(gap)) > _SAFE_GAP else int(bool(gap > 0)) - int(bool(gap < 0))
    return COMPARISONS[op](gap, 0)


def _floor(value: Value) -> int:
    if not isinstance(value, sympy.Expr):
        return math.floor(value)
    near = float(value)
    return math.floor(near) if abs(near - round(near)) > _SAFE_GAP * (1 + abs(near)) else int(sympy.floor(value))


_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "!": operator.not_,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda a, b: Fraction(1) * a / b,
    "min": min,
    "max": max,
    "floor": _floor,
    "mod": operator.mod,
    "quotient": operator.floordiv,  # of an int by a positive int; not in the language
    "pow": _power,
    "log": sympy.log,
}


def _type(op: str, types: list[str]) -> str:
    numeric, widest = "bool" not in types, "double" if "double" in types else "int"
    if op in ("!", "&", "|", "=>", "<=>"):
        needed, result = "bools", "bool" if set(types) == {"bool"} else None
    elif op == "?":
        needed = "a bool, and then two numbers or two bools"
        result = None if types[0] != "bool" or types.count("bool") == 2 else "bool" if types[1] == "bool" else widest
    elif op in ("=", "!="):
        needed, result = "two numbers or two bools", "bool" if types.count("bool") != 1 else None
    elif op == "mod":
        needed, result = "ints, as from floor(...)", "int" if set(types) == {"int"} else None
    else:
        fixed = "bool" if op in COMPARISONS else {"/": "double", "log": "double", "floor": "int"}.get(op)
        needed, result = "numbers", (fixed or widest) if numeric else None
    if result is None:
        raise ExactMDPError(f"{op} is applied to {' and '.join(types)}; give it {needed}")
    return result


def _bounds(op: str, args: Sequence[Expression]) -> tuple[float, float]:
    """Interval arithmetic. A bound past 10^100 counts as none."""
    (a, b), (c, d) = ((max(x.low, -(10**100)), min(x.high, 10**100)) for x in args[-2:])
    match op:
        case "+" | "-" | "*" | "min" | "max":
            corners = [_FUNCTIONS[op](x, y) for x in (a, b) for y in (c, d)]
        case "?":
            corners = [a, b, c, d]
        case "mod":
            corners = [0, max(d - 1, 0)]
        case "quotient":
            corners = [x // max(y, 1) for x in (a, b) for y in (c, d)]
        case _:  # pow
            most = max(-a, b, 1) ** min(max(d, 0), 333)
            corners = [0 if a >= 0 or (c == d and d % 2 == 0) else -most, most]
    if max(map(abs, [a, b, c, d, *corners])) >= 10**100 and op != "mod":
        return -math.inf, math.inf
    return min(corners), max(corners)


def make(op: str, *args: Expression) -> Expression:
    """The operation, with its types checked. Its arguments are taken to be in its domain."""
    type = _type(op, [x.type for x in args])
    faults = [x for x in (args[:1] if op == "?" else args) if x.op == "fault"]
    if len(faults) > (op in ("&", "|")):
        return fault(faults[0].value, type)
    if op in ("&", "|"):
        for known, other in (args, args[::-1]):
            if known.is_constant:
                return known if known.value == (op == "|") else other
    elif op == "?":
        if args[0].is_constant or args[1] == args[2]:
            return widened(args[1] if args[0].value else args[2], type)
    elif all(x.is_constant for x in args):
        values = [x.value for x in args]
        try:
            return constant(_compare(op, *values) if op in COMPARISONS else _FUNCTIONS[op](*values), type)
        except OverflowError:
            return fault(Cause("pow gives a number that is too long", "use a smaller exponent"), type)
        except TypeError, sympy.PrecisionExhausted:
            cause = Cause("log or pow gives numbers too close to tell apart", "compare their powers instead")
            return fault(cause, type)
    size = 1 + sum(x.size for x in args)
    if size > MAX_SIZE:
        raise ExactMDPError(f"written out, the expression has over {MAX_SIZE:,} operations; simplify it")
    low, high = _bounds(op, args) if type == "int" and op != "floor" else (-math.inf, math.inf)
    return Expression(op, type, args, None, low, high, size, frozenset().union(*(x.parameters for x in args)))


def widened(x: Expression, type: str) -> Expression:
    """An int as a double, if that is the type wanted."""
    if x.type == type:
        return x
    return constant(x.value, type) if x.is_constant else make("*", constant(Fraction(1)), x)


def balanced(op: str, args: Sequence[Expression]) -> Expression:
    """An associative operation on many arguments, as a shallow tree."""
    if len(args) < 2:
        return args[0] if args else {"&": TRUE, "|": FALSE}[op]
    return make(op, balanced(op, args[: len(args) // 2]), balanced(op, args[len(args) // 2 :]))


def choose(conditions: Sequence[Expression], values: Sequence[Expression]) -> Expression:
    """The value of the first condition that holds, or else the last value. A long table becomes a shallow tree."""
    if not conditions:
        return values[0]
    half = len(conditions) // 2 if len(conditions) > 16 else 1
    early = choose(conditions[: half - 1], values[:half])
    return make("?", balanced("|", conditions[:half]), early, choose(conditions[half:], values[half:]))


def apply(op: str, *args: Expression, place: str) -> Expression:
    """An operator or function of the language, which gives a fault outside its domain."""
    type, a, b = _type("floor" if op in ("ceil", "round") else op, [x.type for x in args]), args[0], args[-1]
    outside, cause = FALSE, ("", "")
    match op:
        case "=>":
            return make("|", make("!", a), b)
        case "<=>":
            return make("=", a, b)
        case "ceil":
            return make("-", ZERO, make("floor", make("-", ZERO, a)))
        case "round":  # a tie goes up
            return make("floor", make("+", a, constant(Fraction(1, 2))))
        case "/" if b.low <= 0 and not b.parameters:
            outside, cause = make("=", b, ZERO), ("a division by zero", "test the divisor first, as in y!=0 & x/y>1")
        case "mod" if b.low <= 0:
            outside, cause = make("<=", b, ZERO), ("mod by a number that is not positive", "test the divisor first")
        case "pow" if type == "int" and b.low < 0:
            outside, cause = make("<", b, ZERO), ("pow of two ints has a negative exponent", "write the base as in 2.0")
        case "pow" if type == "double" and not a.parameters:
            fractional = FALSE if b.type == "int" else make("!=", b, make("floor", b))
            pole = make("&", make("=", a, ZERO), make("<", b, ZERO))
            outside = make("|", pole, make("&", make("<", a, ZERO), fractional))
            cause = ("pow divides by zero or takes a root of a negative number", "test the base first")
        case "log":
            outside = balanced("|", [make("<=", a, ZERO), make("<=", b, ZERO), make("=", b, ONE)])
            cause = ("log needs a positive number, and a positive base other than 1", "test them first")
    failure = fault(Cause(*cause, place), type)
    return failure if outside == TRUE else make("?", outside, failure, make(op, *args))


def replaced(x: Expression, old: Expression, new: Expression) -> Expression:
    if x.size <= old.size:
        return new if x == old else x
    args = [replaced(arg, old, new) for arg in x.args]
    # A new fault needs no place: the test of the domain that encloses this operation reports it first.
    return apply(x.op, *args, place="") if all(arg.is_constant for arg in args) else make(x.op, *args)

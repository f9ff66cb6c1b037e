"""Expressions rewritten with the operations that Storm evaluates exactly, and their text.

Storm evaluates guards, updates and labels in doubles, which are exact on whole numbers of moderate size. So there a
real becomes a numerator and a denominator: ``x*0.1 <= 0.3`` is ``x <= 3``. It evaluates probabilities and rewards in
rationals, but knows fewer functions. Whatever fits neither way is tabulated over the values of its integer parts.
"""

import math
from collections.abc import Iterator
from fractions import Fraction

from flint import fmpz

from exactmdp.errors import ExactMDPError
from exactmdp.io.prism.building import MARK, Cause
from exactmdp.io.prism.expressions import (
    COMPARISONS,
    FALSE,
    ONE,
    TRUE,
    ZERO,
    Expression,
    Value,
    balanced,
    constant,
    fault,
    make,
    replaced,
    widened,
)
from exactmdp.io.prism.scope import undefined_error

type Faults = dict[Cause, Expression]  # for each cause, the condition under which the result has no value

MAX_INT = 2**48  # five bits short of a double's, so that rounding cannot carry (n + 1/2)/d past a whole number
MAX_CASES = 20_000  # a case takes about 0.05 ms, or 0.5 ms if it is irrational

_TOO_LARGE = Cause("a guard, update or label needs a whole number past 2^48", "use smaller numbers or shorter decimals")


class _NotRationalError(Exception):
    """The expression has no numerator and denominator that Storm can compute."""


def in_ints(x: Expression) -> Expression:
    """A bool or an int, with no real inside it."""
    if x.parameters:
        raise undefined_error(x.parameters)
    if not x.args:
        return x
    if all(arg.type != "double" for arg in x.args):
        args = tuple(map(in_ints, x.args))
        if x.op == "floor":
            return args[0]
        return x if args == x.args else make(x.op, *args)
    try:
        cleared = make("quotient", *_fraction(x.args[0])) if x.op == "floor" else _compared(x.op, *x.args)
    except _NotRationalError:
        return in_ints(_tabulated(x))
    if any(map(_may_overflow, _parts(cleared))) and _count_cases(x) <= MAX_CASES:
        return in_ints(_tabulated(x))
    return cleared


def _compared(op: str, left: Expression, right: Expression) -> Expression:
    if left.is_constant:
        op, left, right = op.translate(str.maketrans("<>", "><")), right, left
    if right.is_constant and isinstance(right.value, Fraction):
        top, bottom = _fraction(left)
        if bottom.is_constant:  # an int cannot tell one number between k and k + 1 from another, however long it is
            scaled = right.value * bottom.value
            left, right = top, constant(Fraction(math.floor(scaled) + math.ceil(scaled), 2))
    return make(op, *_common(left, right)[:2])


def _times(a: Expression, b: Expression) -> Expression:
    return b if a == ONE else a if b == ONE else make("*", a, b)


def _common(left: Expression, right: Expression) -> tuple[Expression, Expression, Expression]:
    """Two numerators over one denominator."""
    (a, b), (c, d) = _fraction(left), _fraction(right)
    if b == d:
        return a, c, b
    if b.is_constant and d.is_constant:
        least = math.lcm(b.value, d.value)
        return _times(a, constant(least // b.value)), _times(c, constant(least // d.value)), constant(least)
    return _times(a, d), _times(c, b), _times(b, d)


def _fraction(x: Expression) -> tuple[Expression, Expression]:
    """A numerator, and a denominator that is positive wherever there is no fault."""
    if x.type == "int":
        return in_ints(x), ONE
    match x.op, x.args:
        case "constant", _ if isinstance(x.value, Fraction):
            return constant(x.value.numerator), constant(x.value.denominator)
        case "fault", _:
            return fault(x.value, "int"), ONE
        case "+" | "-" | "min" | "max", (left, right):
            a, c, denominator = _common(left, right)
            return make(x.op, a, c), denominator
        case "?", (condition, left, right):
            test, (a, b), (c, d) = in_ints(condition), _fraction(left), _fraction(right)
            return make("?", test, a, c), make("?", test, b, d)
        case "*" | "/", (left, right):
            (a, b), (c, d) = _fraction(left), _fraction(right)
            c, d = (c, d) if x.op == "*" else _reciprocal(c, d)
            return _times(a, c), _times(b, d)
        case "pow", (base, exponent) if exponent.is_constant and _is_whole(exponent):
            a, b = _fraction(base) if exponent.value >= 0 else _reciprocal(*_fraction(base))
            count = constant(int(abs(exponent.value)))
            return make("pow", a, count), make("pow", b, count)
    raise _NotRationalError


def _reciprocal(top: Expression, bottom: Expression) -> tuple[Expression, Expression]:
    if top == ZERO:  # the enclosing test of the divisor always gives a fault
        return ONE, ONE
    if top.low < 0:
        sign = make("?", make("<", top, ZERO), constant(-1), ONE)
        top, bottom = _times(top, sign), _times(bottom, sign)
    return bottom, top


def _is_whole(x: Expression) -> bool:
    return x.type == "int" or (isinstance(x.value, Fraction) and x.value.denominator == 1)


class IrrationalError(Exception):
    """A probability or reward needs a constant that only Storm's rational functions can stand for."""


def in_rationals(x: Expression, irrationals: dict[Value, str] | None) -> Expression:
    """A probability or reward.

    In a model with parameters, Storm has no floor, min or max. There each irrational constant becomes one more
    parameter, which is entered in ``irrationals``; elsewhere that is None.
    """
    parametric = irrationals is not None
    if x.is_constant and not isinstance(x.value, (int, Fraction)):
        if irrationals is None:
            raise IrrationalError
        return Expression("parameter", "double", (), irrationals.setdefault(x.value, f"irrational__{len(irrationals)}"))
    if not x.args:
        return constant(x.value, "double") if x.is_constant else x._replace(type="double")
    if x.op == "?":
        return make("?", in_ints(x.args[0]), *(in_rationals(arg, irrationals) for arg in x.args[1:]))
    if parametric and x.op in ("min", "max"):
        return in_rationals(make("?", make("<" if x.op == "min" else ">", *x.args), *x.args), irrationals)
    if x.op == "pow" and x.args[1].parameters:
        raise undefined_error(x.args[1].parameters)
    if x.op == "log" or (x.op == "pow" and not _is_whole(x.args[1])) or (parametric and x.op in ("floor", "mod")):
        if x.parameters:
            raise undefined_error(x.parameters)
        return in_rationals(_tabulated(x), irrationals)
    args = [in_rationals(arg, irrationals) for arg in x.args]
    if x.op == "mod":
        return make("-", args[0], make("*", args[1], _as_double(make("floor", make("/", *args)))))
    return _as_double(make(x.op, *args))


def _as_double(x: Expression) -> Expression:
    return widened(x, "double") if x.is_constant else x._replace(type="double")


def _inputs(x: Expression) -> Iterator[Expression]:
    """What to tabulate over: the variables, or an int made of them if it takes fewer values than they do."""
    for arg in x.args:
        if arg.op == "variable" or (arg.args and arg.type == "int" and arg.high - arg.low < _count_cases(arg)):
            yield arg
        else:
            yield from _inputs(arg)


def _count_cases(x: Expression) -> float:
    return math.prod(part.high - part.low + 1 for part in set(_inputs(x)))


def _tabulated(x: Expression) -> Expression:
    """The same function, as a decision tree with constants at its leaves."""
    if _count_cases(x) > MAX_CASES:
        names = " and ".join(sorted({part.op for part in _parts(x)} & {"log", "pow", "floor", "mod"}))
        raise ExactMDPError(
            f"to be exact, {names} must be tabulated here, and that takes over {MAX_CASES:,} cases; "
            "narrow the variables' ranges, or write it with +, -, * and /"
        )
    if not x.args:
        return x
    part = max(_inputs(x), key=lambda candidate: candidate.size)  # the largest first, since it may hold the others
    if part.type == "bool":
        return make("?", part, *(_tabulated(replaced(x, part, truth)) for truth in (TRUE, FALSE)))

    def between(low: int, high: int) -> Expression:
        if low == high:
            return _tabulated(replaced(x, part, constant(low)))
        middle = (low + high) // 2
        return make("?", make("<=", part, constant(middle)), between(low, middle), between(middle + 1, high))

    return between(int(part.low), int(part.high))


def _parts(x: Expression) -> Iterator[Expression]:
    stack = [x]
    while stack:
        yield (part := stack.pop())
        stack += part.args


def _may_overflow(x: Expression) -> bool:
    return x.type == "int" and x.op in ("constant", "variable", "+", "-", "*", "pow") and max(-x.low, x.high) > MAX_INT


def faults(x: Expression) -> Faults:
    """The faults of a lowered expression."""
    if x.op == "fault":
        return {x.value: TRUE}
    each = [faults(arg) for arg in x.args]
    if x.op in ("?", "&", "|") and any(each):
        if x.op == "?":
            matters = [TRUE, x.args[0], make("!", x.args[0])]
        else:  # one side matters unless the other settles the result
            left, right = (arg if x.op == "&" else make("!", arg) for arg in x.args)
            matters = [balanced("|", [right, *each[1].values()]), left]
        each = [within(condition, found) for condition, found in zip(matters, each, strict=True)]
    if _may_overflow(x):
        each.append({_TOO_LARGE: make("|", make(">", x, constant(MAX_INT)), make("<", x, constant(-MAX_INT)))})
    return merged(each)


def within(condition: Expression, found: Faults) -> Faults:
    return {cause: make("&", condition, when) for cause, when in found.items()}


def merged(each: list[Faults]) -> Faults:
    causes = {cause: None for found in each for cause in found}
    return {cause: balanced("|", [found[cause] for found in each if cause in found]) for cause in causes}


def text(x: Expression) -> str:
    """A lowered expression, fully bracketed, since Storm's precedence is not PRISM's."""
    args = [text(arg) for arg in x.args]
    match x.op:
        case "variable" | "parameter":
            return MARK + x.value
        case "fault":
            return "false" if x.type == "bool" else "1"
        case "constant":
            return _literal(x)
        case "!":
            return f"(!{args[0]})"
        case "?":
            return "({} ? {} : {})".format(*args)
        case "quotient":
            return "floor(({}+0.5)/{})".format(*args)
        case "mod":  # Storm's own is wrong below 0, and unknown in an init block
            return "({0}-{1}*floor(({0}+0.5)/{1}))".format(*args)
        case "pow" if x.type == "int" and x.args[0].is_constant and x.args[0].value < 0:  # Storm takes -(2^x)
            sign = make("?", make("=", make("mod", x.args[1], constant(2)), ZERO), ONE, constant(-1))
            return text(make("*", sign, make("pow", constant(-x.args[0].value), x.args[1])))
        case "min" | "max" | "floor" | "pow":
            return f"{x.op}({', '.join(args)})"
    assert x.op in COMPARISONS or x.op in "&|+-*/"
    return f"({args[0]}{x.op}{args[1]})"


def _literal(x: Expression) -> str:
    if x.type == "bool":
        return str(x.value).lower()
    if x.type == "int":  # anything past MAX_INT is a fault, and Storm reads only 64 bits
        digits = str(min(abs(x.value), 2**62))
    else:
        top, bottom = fmpz(abs(x.value.numerator)), fmpz(x.value.denominator)
        digits = f"{top}.0" if bottom == 1 else f"({top}.0/{bottom}.0)"
    return f"(0-{digits})" if x.value < 0 else digits

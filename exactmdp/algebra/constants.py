"""Irrational constants: enclosing them in intervals, recognising zero, and rounding to floats."""

import functools
import math
from typing import Any

import flint
import numpy as np
import sympy
from flint import arb, fmpq, fmpz_poly

from exactmdp.algebra.arrays import Array
from exactmdp.algebra.precision import precision
from exactmdp.algebra.ratio import SCALARS
from exactmdp.algebra.roots import root_of
from exactmdp.errors import ExactMDPError, UndecidedError, advice, option

PRECISIONS = (128, 512, 4096, 32768)  # in bits
_METHODS = {"exp", "log", "sin", "cos", "tan", "atan", "sinh", "cosh", "tanh", "erf", "erfc", "gamma", "zeta"}


def enclose(constant: sympy.Expr) -> arb:
    """An interval that holds the constant, at FLINT's working precision."""
    if constant.is_Rational:
        return arb(fmpq(constant.p, constant.q))
    if constant is sympy.pi or constant is sympy.E:
        return arb.pi() if constant is sympy.pi else arb.const_e()
    if isinstance(constant, sympy.CRootOf):
        return root_of(constant).enclosure(flint.ctx.prec)
    if hasattr(constant, "enclosure"):
        return constant.enclosure(flint.ctx.prec)
    if constant.is_Add:
        return sum(map(enclose, constant.args), arb(0))
    if constant.is_Mul:
        return math.prod(map(enclose, constant.args), start=arb(1))
    if constant.is_Pow:
        return enclose(constant.base) ** (int(constant.exp) if constant.exp.is_Integer else enclose(constant.exp))
    if type(constant).__name__ in _METHODS and len(constant.args) == 1:
        return getattr(enclose(constant.args[0]), type(constant).__name__)()
    if isinstance(constant, sympy.Abs):
        return abs(enclose(constant.args[0]))
    if isinstance(constant, (sympy.Max, sympy.Min)):
        return functools.reduce(arb.max if isinstance(constant, sympy.Max) else arb.min, map(enclose, constant.args))
    if (expanded := constant.expand(func=True)) != constant:
        return enclose(expanded)
    raise UndecidedError(f"cannot enclose {constant} in an interval; write it with sqrt, exp and log, or as a decimal")


@functools.lru_cache(maxsize=256)
def minimal_polynomial(constant: sympy.Expr) -> fmpz_poly | None:
    """Of an algebraic constant; None for any other."""
    if isinstance(constant, sympy.CRootOf):
        return root_of(constant).polynomial
    if not constant.is_number or not constant.is_algebraic:
        return None
    if any(type(root) is not sympy.CRootOf for root in constant.atoms(sympy.CRootOf)):
        return None  # SymPy takes no subclass inside a sum or a product
    return fmpz_poly([int(c) for c in sympy.minimal_polynomial(constant, polys=True).all_coeffs()[::-1]])


def _vanishes_symbolically(value: sympy.Expr) -> bool:
    for root in value.atoms(sympy.CRootOf):  # a remainder is far cheaper than a minimal polynomial of high degree
        x = sympy.Dummy()
        top = sympy.together(value.xreplace({root: x})).as_numer_denom()[0].as_poly(x)
        if top is not None and top.domain in (sympy.ZZ, sympy.QQ):
            return bool(top.rem(root.poly.as_expr(x).as_poly(x)).is_zero)
    if sympy.expand_log(sympy.expand(value), factor=True) == 0:
        return True
    if (minimal := minimal_polynomial(value)) is not None:
        return bool(minimal == fmpz_poly([0, 1]))
    return bool(sympy.simplify(value) == 0)


def sign(constant: sympy.Expr) -> int:
    """The sign of a real constant, or an error if neither intervals nor algebra settle it."""
    for bits in PRECISIONS:
        with precision(bits):
            ball = enclose(constant)
        if ball > 0 or ball < 0:
            return 1 if ball > 0 else -1
        if bits == PRECISIONS[1] and _vanishes_symbolically(constant):
            return 0
    raise UndecidedError(
        f"cannot decide whether {str(constant)[:200]} is zero; "
        f"simplify the irrational constants in the model, or use {option('method', word='numeric')}"
    )


def is_zero(value: sympy.Expr) -> bool:
    """Whether a constant, or a formula for all values of its symbols, is zero."""
    if value.is_number:
        return sign(value) == 0
    point = {s: sympy.Rational(17 + 2 * i, 101 + 6 * i) for i, s in enumerate(sorted(value.free_symbols, key=str))}
    probe: Any = value.xreplace(point).evalf(30, maxn=60)
    if probe.is_Float and abs(probe) > 1e-40:
        return False
    return _vanishes_symbolically(value)


def nearest_float(constant: sympy.Expr) -> float:
    for bits in PRECISIONS:
        with precision(bits):
            ball = enclose(constant)
        if ball.rel_accuracy_bits() > 100:
            return float(ball)
    return 0.0 if sign(constant) == 0 else float(ball)


def _float_or_infinity(value: fmpq | sympy.Expr) -> float:
    try:
        return float(value) if isinstance(value, SCALARS) else nearest_float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def as_floats(table: Array) -> Array:
    """The nearest floats to rationals or constants; infinite beyond their range."""
    if table.dtype != object:
        return table
    try:
        if not any(issubclass(kind, sympy.Basic) for kind in set(map(type, table))):
            return table.astype(float)
    except OverflowError:
        pass
    return np.fromiter(map(_float_or_infinity, table), float, len(table))


def to_float(value: float | sympy.Expr) -> float:
    """The nearest float to an exact constant."""
    if isinstance(value, float) or value in (sympy.oo, -sympy.oo, sympy.nan):
        return float(value)
    if value.free_symbols:
        raise ExactMDPError(
            f"{str(value)[:60]} has free parameters, so it is no float; fix them with {advice('.at(...)', '--set')}"
        )
    if value.is_Rational and abs(value.p.bit_length() - value.q.bit_length()) < 1000:
        return value.p / value.q
    return nearest_float(value)

"""FLINT values as SymPy expressions that a person would write."""

import functools
import math
import operator
from collections.abc import Sequence
from typing import Any

import sympy
from flint import fmpq, fmpq_mpoly, fmpz, fmpz_mpoly, fmpz_mpoly_ctx
from sympy import Add, Basic, Mul, Pow

from exactmdp.algebra.ratio import Terms, terms_of
from exactmdp.budget import spend

# Factoring helps the eye only while the formula is short, and costs more as it grows.
FACTORED_TERMS = 40
FACTORED_DEGREE = 24

_canonical = functools.cmp_to_key(Basic.compare)
coprime_rational = getattr(sympy.Rational, "from_coprime_ints", sympy.Rational)  # the first spares a gcd


def to_sympy(number: Any) -> Any:
    """An ``fmpq``, or a float that stands for itself, as a SymPy rational; an expression as it is."""
    if isinstance(number, (fmpq, fmpz, int)):
        return coprime_rational(int(number.numerator), int(number.denominator))
    return sympy.Rational(number) if isinstance(number, float) else number


def _node(kind: Any, *arguments: sympy.Expr) -> sympy.Expr:
    node = Basic.__new__(kind, *arguments)
    node.is_commutative = True
    return node


def _integer(number: int) -> sympy.Expr:
    """Long integers skip SymPy's cache, which they would only flush."""
    if -1000 < number < 1000:
        return sympy.Integer(number)
    node = Basic.__new__(sympy.Integer)
    node.p = number
    return node


def _power(base: sympy.Expr, exponent: int) -> sympy.Expr:
    return base if exponent == 1 else _node(Pow, base, sympy.Integer(exponent))


def _are_plain(generators: Sequence[sympy.Expr]) -> bool:
    """A ``Dummy``, or any other kind of symbol, sorts by its class before its name."""
    return all(type(g) is sympy.Symbol for g in generators) and _can_build_directly()


@functools.cache
def _can_build_directly() -> bool:
    """Whether this SymPy's ``Add`` and ``Mul`` give the very nodes that are built here without them."""
    symbols = sympy.symbols("b a gamma")
    x, y, z = fmpz_mpoly_ctx.get(("x", 3)).gens()
    sums = [1 - x + y + 2 * y * z - 10**30 * z**2 + x * z - x**11 * y + x**2 - 3 * x * y, x - y**2]
    try:
        built = [_built_sum(terms_of(polynomial), symbols) for polynomial in sums]
        pieces = [*zip(built, (1, -2), strict=True), (symbols[0], 3), (symbols[1], 1), (symbols[2], -1)]
        return built == [_public_sum(terms_of(polynomial), symbols) for polynomial in sums] and (
            _built_product(fmpq(-2, 3), pieces) == _public_product(fmpq(-2, 3), pieces)
        )
    except AttributeError, TypeError:
        return False


def _public_sum(terms: Terms, generators: Sequence[sympy.Expr]) -> sympy.Expr:
    return Add(*(Mul(int(c), *(g**k for g, k in zip(generators, powers, strict=True) if k)) for powers, c in terms))


def _public_product(scale: fmpq, pieces: list[tuple[sympy.Expr, int]]) -> sympy.Expr:
    return Mul(to_sympy(scale), *(base**power for base, power in pieces))


def _built_product(scale: fmpq, pieces: list[tuple[sympy.Expr, int]]) -> sympy.Expr:
    arguments = sorted((_power(base, k) for base, k in pieces), key=_canonical)
    return Mul._from_args(arguments if scale == 1 else [to_sympy(scale), *arguments], True)


def polynomial_expression(polynomial: Any, generators: Sequence[sympy.Expr]) -> sympy.Expr:
    """An integer polynomial, multiplied out."""
    terms = terms_of(polynomial)
    return (_built_sum if terms and _are_plain(generators) else _public_sum)(terms, generators)


def _built_sum(terms: Terms, generators: Sequence[sympy.Expr]) -> sympy.Expr:
    """Building the nodes already in SymPy's canonical order is 20 times as fast as letting Add and Mul find it."""
    tops = [max(column) for column in zip(*(powers for powers, _ in terms), strict=True)]
    in_order = sorted(range(len(generators)), key=lambda i: _canonical(generators[i]))
    factors, ranks_of = [generators[i] for i in in_order], [[-1, in_order.index(i)] for i in range(len(generators))]
    for i in in_order:
        ranks_of[i] += range(len(factors), len(factors) + tops[i] - 1)
        factors += [_power(generators[i], k) for k in range(2, tops[i] + 1)]
    keyed: list[tuple[Any, sympy.Expr]] = []
    for powers, coefficient in terms:
        if len(keyed) % 4096 == 4095:
            spend()
        ranks, number = sorted([known[k] for known, k in zip(ranks_of, powers, strict=True) if k]), int(coefficient)
        arguments = list(map(factors.__getitem__, ranks))
        if not ranks:
            keyed.append(((0,), _integer(number)))
        elif number == 1:
            keyed.append(((len(ranks), 1, ranks), Mul._from_args(arguments, True)))
        else:  # SymPy sorts NegativeOne before every other Integer
            keyed.append(((len(ranks) + 1, 0, number != -1, number, ranks), _node(Mul, _integer(number), *arguments)))
    keyed.sort(key=operator.itemgetter(0))
    return Add._from_args([term for _, term in keyed], True)


def _lowest_is_negative(polynomial: Any) -> bool:
    if hasattr(polynomial, "degree"):
        return bool(next(c for c in polynomial.coeffs() if c) < 0)
    if len(polynomial) > FACTORED_TERMS:
        return bool(polynomial.coefficient(len(polynomial) - 1) < 0)
    return bool(min(terms_of(polynomial), key=lambda term: sum(term[0]))[1] < 0)


def _degree(polynomial: Any) -> int:
    return int(polynomial.degree() if hasattr(polynomial, "degree") else polynomial.total_degree())


def _is_short(polynomial: Any) -> bool:
    return len(polynomial) <= FACTORED_TERMS and _degree(polynomial) <= FACTORED_DEGREE


def _factorisation(polynomial: Any) -> tuple[fmpz, list[tuple[Any, int]]]:
    if not isinstance(polynomial, fmpz_mpoly):
        return polynomial.factor()
    # python-flint overflows when it sorts integer factors with long coefficients; it does not on rational ones.
    content, factors = fmpq_mpoly(polynomial).factor()
    ring = polynomial.context()
    return content.p, [(ring.from_dict({powers: c.p for powers, c in terms_of(f)}), k) for f, k in factors]


def factors_of(polynomial: Any) -> tuple[fmpz, list[tuple[Any, int]]]:
    """Content and primitive factors, which are irreducible if the polynomial is short."""
    if _is_short(polynomial):
        content, factors = _factorisation(polynomial)
        return content, [(factor, int(power)) for factor, power in factors]
    content = polynomial.content() * (1 if polynomial.leading_coefficient() > 0 else -1)
    return content, [(polynomial / content, 1)]


def _factors(polynomial: Any) -> tuple[fmpz, list[tuple[Any, int]]]:
    content, factors = factors_of(polynomial)
    sums = [(factor, power) for factor, power in factors if len(factors) > 1 and len(terms_of(factor)) > 1]
    if len(sums) > 1 and len(terms_of(polynomial)) == 2:  # 1 - gamma**5 says more than its factors do
        factors = [pair for pair in factors if pair not in sums] + [(math.prod(f**k for f, k in sums), 1)]
    return _signed(content, factors)


def _signed(content: fmpz, factors: list[tuple[Any, int]]) -> tuple[fmpz, list[tuple[Any, int]]]:
    """Each factor with its lowest term positive: ``1 - gamma``, not ``gamma - 1``."""
    signed = []
    for factor, power in factors:
        if _lowest_is_negative(factor):
            factor, content = -factor, content * (-1) ** int(power)  # noqa: PLW2901
        signed.append((factor, int(power)))
    return content, signed


def quotient_expression(
    numerator: Any, denominator: Any, generators: Sequence[sympy.Expr], factors: Sequence[tuple[Any, int]] = ()
) -> sympy.Expr:
    """The quotient of coprime integer polynomials. The denominator is also multiplied by the known ``factors``."""
    if not numerator:
        return sympy.S.Zero
    if (
        sum(_degree(f) * k for f, k in factors) <= FACTORED_DEGREE
        and all(_is_short(f) for f, _ in factors)
        and _is_short(whole := math.prod((f**k for f, k in factors), start=denominator))
    ):
        denominator, factors = whole, ()
    (top, above), (bottom, below) = _factors(numerator), _factors(denominator)
    bottom, below = _signed(bottom, [*below, *factors])
    scale = fmpq(top, bottom)
    sums = [(factor, power) for factor, power in above if len(terms_of(factor)) > 1] if _is_short(numerator) else above
    if not below and len(sums) == len(above) == 1 and sums[0][1] == 1:
        return to_sympy(scale) * polynomial_expression(sums[0][0], generators)
    if scale < 0:  # let a factor that has both signs take the minus, unless it reads 1 - x
        for i, (factor, power) in enumerate(above):
            if power == 1 and _is_short(factor) and _reads_better_negated(factor):
                above[i], scale = (-factor, 1), -scale
                break
    pieces = [(polynomial_expression(f, generators), k) for f, k in above + [(f, -k) for f, k in below]]
    pieces = [(base, power) for base, power in pieces if base is not sympy.S.One]
    is_plain = _are_plain(generators) and all(base.is_Add or base.is_Symbol for base, _ in pieces)
    return (_built_product if is_plain else _public_product)(scale, pieces)


def _reads_better_negated(factor: Any) -> bool:
    terms = terms_of(factor)
    negative = sum(c < 0 for _, c in terms)
    return negative > 0 and (2 * negative > len(terms) or all(any(powers) for powers, _ in terms))

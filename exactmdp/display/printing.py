"""Values as text and LaTeX, at any length, with the terms of a sum in rising degree."""

import math
import re
from collections.abc import Callable

import sympy
from flint import fmpz
from sympy.logic.boolalg import Boolean
from sympy.printing.latex import LatexPrinter
from sympy.printing.precedence import PRECEDENCE
from sympy.printing.printer import Printer
from sympy.printing.str import StrPrinter

from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.roots import root_text
from exactmdp.display import tex

type Rule = Callable[[sympy.Expr], str | None]  # the decimal for a constant, or None to leave it exact

_TEX_NAME = re.compile(r"(\\[A-Za-z]+|[A-Za-z0-9_^{},+*' -])+")
_TEX_COMMANDS = {*tex.LETTERS, *tex.ACCENTS, *tex.FONTS, r"\text", r"\mathrm", r"\max", r"\min"}


def _rising(term: sympy.Expr) -> tuple[int, bool, list[tuple[str, int]]]:
    coefficient, factors = term.as_coeff_mul()
    powers = [factor.as_base_exp() for factor in factors]
    degree = sum(int(k) if k.is_Integer else 1 for _, k in powers)
    names = [(b.name if b.is_Symbol else "", -int(k) if k.is_Integer else 0) for b, k in powers]
    return degree, bool(coefficient < 0), names


def _ordered(expression: sympy.Expr) -> list[sympy.Expr]:
    terms = sorted(expression.args, key=_rising)
    if len(terms) == 2 and terms[0].could_extract_minus_sign() and not terms[1].could_extract_minus_sign():
        terms.reverse()  # p - 1, not -1 + p
    return terms


def in_printed_order(extreme: sympy.Max | sympy.Min) -> list[sympy.Expr]:
    return sorted(extreme.args, key=sympy.default_sort_key)


def _is_bound(part: Boolean) -> bool:
    """Whether this compares one symbol with a number."""
    return isinstance(part, sympy.Rel) and part.lhs.is_Symbol and part.rhs.is_number


def _reading_order(part: Boolean) -> tuple[int, str, float]:
    """Relations between parameters first, then each parameter's bounds; intervals go from left to right."""
    if isinstance(part, (sympy.And, sympy.Or)):
        return min(map(_reading_order, part.args))
    return (1, part.lhs.name, float(part.rhs)) if _is_bound(part) else (0, "", 0)


def _chains(conjunction: sympy.And) -> list[list[sympy.Basic]]:
    """The parts, with a symbol's two bounds joined as in ``0 <= p < 1``."""
    found: list[list[sympy.Basic]] = []
    bounded: dict[sympy.Symbol, list[sympy.Basic]] = {}
    for part in sorted(conjunction.args, key=_reading_order):
        if not _is_bound(part) or part.rel_op in ("==", "!="):
            found.append([part])
        elif (chain := bounded.pop(part.lhs, None)) and chain[0].rel_op[0] != part.rel_op[0]:
            low, high = sorted((chain[0], part), key=lambda bound: bound.rel_op[0] == "<")
            chain[:] = low.rhs, low.rel_op.replace(">", "<"), part.lhs, high.rel_op, high.rhs
        else:
            found.append(bounded.setdefault(part.lhs, [part]))
    return found


def cases(condition: Boolean) -> list[Boolean]:
    """What ``or`` joins, in reading order."""
    return sorted(sympy.Or.make_args(condition), key=_reading_order)


def conjuncts(condition: Boolean) -> list[Boolean]:
    """What ``and`` joins, in reading order, with a symbol's two bounds as one part."""
    if not isinstance(condition, sympy.And):
        return [condition]
    bounds = [part for part in condition.args if _is_bound(part)]
    return [
        chain[0] if len(chain) == 1 else sympy.And(*(b for b in bounds if b.lhs == chain[2] and b.rhs in chain[::4]))
        for chain in _chains(condition)
    ]


def has_only_bounds(condition: Boolean) -> bool:
    return all(map(_is_bound, condition.atoms(sympy.Rel)))


class _Shared(Printer):
    """The order of terms, and the decimals that a rule puts in place of constants."""

    _times = "*"

    def __init__(self, rule: Rule | None) -> None:
        super().__init__()
        self.rule = rule

    def _as_ordered_terms(self, expr: sympy.Expr, order: str | None = None) -> list[sympy.Expr]:
        return _ordered(expr)

    def _decimal(self, text: str) -> str:
        return text

    def _print(self, expr: sympy.Basic, **options: object) -> str:
        if self.rule is None or not isinstance(expr, sympy.Expr) or options:
            return super()._print(expr, **options)
        if expr.is_number and expr.is_finite and expr.is_extended_real is not False:
            if text := self.rule(expr):
                return self._decimal(text)
            return type(self)(None).doprint(expr)
        coefficient, rest = expr.as_coeff_Mul()
        if coefficient.is_finite and not coefficient.is_Integer and (text := self.rule(abs(coefficient))):
            factor = self.parenthesize(rest, PRECEDENCE["Mul"], strict=True)
            factor = factor[1:] if factor.startswith("1/") else self._times + factor
            return f"{'-' * bool(coefficient < 0)}{self._decimal(text)}{factor}"
        return type(self)(None).doprint(expr) if expr.is_Pow and not expr.exp.is_Integer else super()._print(expr)


class _Text(_Shared, StrPrinter):
    """Digits come from FLINT, because Python refuses to print an integer of over 4,300."""

    def _print_Rational(self, expr: sympy.Rational) -> str:  # noqa: N802
        return str(fmpz(expr.p)) if expr.q == 1 else f"{fmpz(expr.p)}/{fmpz(expr.q)}"

    _print_Integer = _print_Rational  # noqa: N815

    def _print_Exp1(self, _: sympy.Expr) -> str:  # noqa: N802
        return "exp(1)"

    def _print_Dummy(self, expr: sympy.Dummy) -> str:  # noqa: N802
        return expr.name

    def _print_ComplexRootOf(self, expr: sympy.CRootOf) -> str:  # noqa: N802
        return root_text(expr, self)

    def _print_And(self, expr: sympy.And) -> str:  # noqa: N802
        return " and ".join(" ".join(map(self._operand, chain)) for chain in _chains(expr))

    def _print_Or(self, expr: sympy.Or) -> str:  # noqa: N802
        return " or ".join(map(self._operand, cases(expr)))

    def _operand(self, part: sympy.Basic | str) -> str:
        return f"({self._print(part)})" if isinstance(part, (sympy.And, sympy.Or)) else self._print(part)

    def _print_Relational(self, expr: sympy.Rel) -> str:  # noqa: N802
        return f"{self._print(expr.lhs)} {'=' if expr.rel_op == '==' else expr.rel_op} {self._print(expr.rhs)}"

    def _print_Piecewise(self, expr: sympy.Piecewise) -> str:  # noqa: N802
        parts = [
            f"{self._print(value)} if {self._print(where)}" for value, where in expr.args if where is not sympy.true
        ]
        value, where = expr.args[-1]
        if where is sympy.true:
            parts.append(f"otherwise {'no value' if value is sympy.nan else self._print(value)}")
        return "; ".join(parts)


class _Latex(_Shared, LatexPrinter):
    _times = " "

    def _decimal(self, text: str) -> str:
        return re.sub(r"e\+?(-?)0*([0-9]+)", r" \\cdot 10^{\1\2}", text).replace("~", r"{\sim}")

    def _print_Rational(self, expr: sympy.Rational) -> str:  # noqa: N802
        if expr.q == 1:
            return str(fmpz(expr.p))
        return ("- " if expr.p < 0 else "") + rf"\frac{{{fmpz(abs(expr.p))}}}{{{fmpz(expr.q)}}}"

    def _print_And(self, expr: sympy.And) -> str:  # noqa: N802
        def operand(part: sympy.Basic | str) -> str:
            if isinstance(part, str):
                return part.replace("<=", r"\leq")
            return rf"\left({self._print(part)}\right)" if isinstance(part, sympy.Or) else self._print(part)

        return r" \wedge ".join(" ".join(map(operand, chain)) for chain in _chains(expr))

    def _print_Max(self, expr: sympy.Max, exp: str | None = None) -> str:  # noqa: N802
        options = ", ".join(map(self._print, in_printed_order(expr)))
        return rf"\{type(expr).__name__.lower()}\left({options}\right)" + (f"^{{{exp}}}" if exp else "")

    _print_Min = _print_Max  # noqa: N815

    def _print_Symbol(self, expr: sympy.Symbol, style: str = "plain") -> str:  # noqa: N802
        if _is_tex(expr.name) and _is_tex(typeset := super()._print_Symbol(expr)):
            return typeset
        head, _, tail = expr.name.partition("_")
        if not tail and (numbered := re.fullmatch(r"(\D+)([0-9]+)", head)):
            head, tail = numbered.groups()
        elif not head or not tail:
            return _latex_word(expr.name)
        return _latex_word(head) + (f"_{{{_latex_word(tail)}}}" if tail else "")


def _is_tex(name: str) -> bool:
    """Whether a symbol's name is written in TeX, with no command but those for letters and their ornaments."""
    commands = set(re.findall(r"\\[A-Za-z]+", name))
    if not (commands or "{" in name or "^" in name) or not commands <= _TEX_COMMANDS or not _TEX_NAME.fullmatch(name):
        return False
    try:
        tex.parse(name)
    except ValueError:
        return False
    return not re.search(r"\\text *(?!\{[A-Za-z0-9, -]*\})|'[_^]|\^.*'", name)


def _latex_word(word: str) -> str:
    if word in tex.GREEK or word in tex.GREEK.values():
        return "\\" + tex.GREEK.get(word, word)
    return word if re.fullmatch("[A-Za-z]|[0-9]+", word) else rf"\text{{{tex.escape(word)}}}"


def text(value: object, rule: Rule | None = None) -> str:
    """A number, formula or condition in full. With no rule, numbers and formulas read back through the grammar."""
    if isinstance(value, float) and (rule is None or not math.isfinite(value)):
        return {math.inf: "oo", -math.inf: "-oo"}.get(value, repr(float(value)))
    return str(_Text(rule).doprint(to_sympy(value)))


def latex(value: object, rule: Rule | None = None) -> str:
    """A number, formula or condition for LaTeX's mathematics mode."""
    if isinstance(value, float) and (rule is None or not math.isfinite(value)):
        value = sympy.Float(value)
    return str(_Latex(rule).doprint(to_sympy(value)))


def shortened(full: str, width: int) -> str:
    return full if len(full) <= width else f"{full[: width // 2 - 2]}...{full[-(width // 2 - 2) :]}"


def brief(value: object, width: int = 60) -> str:
    """``text``, with the middle left out if it is long."""
    return shortened(text(value), width)

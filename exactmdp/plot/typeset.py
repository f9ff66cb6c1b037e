"""Names as plain text, and formulas as mathematics, for Matplotlib and for Graphviz."""

import functools
import html
import itertools
import re
import textwrap
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass

import sympy
from sympy.printing.conventions import split_super_sub

from exactmdp.display import printing, tables, tex
from exactmdp.display.decimals import short
from exactmdp.errors import ExactMDPError, fixing
from exactmdp.extras import require
from exactmdp.model.mdp import MDP
from exactmdp.results.values import Value

SMALLEST = 8  # points; no text is set smaller, but for subscripts and exponents
_LONGEST_FORMULA = 600  # characters
_GREEK = {command[1:]: letter for command, letter in tex.LETTERS.items() if letter in tex.GREEK}
_SIGNS = {"-": "−", " - ": " − ", "oo": "∞", "pi": "π", "sqrt": "√", "<=": "≤", ">=": "≥", "Max": "max", "Min": "min"}
_SIGNS |= {"nan": "undefined"}
_TOKENS = (r"\*\*", " [-+] ", "[<>]=", "[A-Za-z]+", r"[\d.]+", ".")


def plain(name: Hashable, width: int = 40) -> str:
    """A name for Matplotlib, which would read ``$...$`` as mathematics."""
    text = tables.label(name)
    return _escaped(text if len(text) <= width else text[: width - 3] + "...")


def wrapped(name: Hashable, width: int, most_lines: int | None = None) -> str:
    """A name for Matplotlib, in lines of this many characters."""
    text = tables.label(name)
    return (
        plain(text, width)
        if most_lines == 1
        else _escaped(textwrap.fill(text, width, max_lines=most_lines, placeholder="..."))
    )


def _escaped(text: str) -> str:
    return text.replace("$", r"\$")


def as_given(mdp: MDP, value: Value) -> Value:
    """An inexact model's numbers are shown as decimals."""
    return float(value) if not mdp.exact and getattr(value, "is_number", False) else value


def has_symbols(value: object) -> bool:
    return bool(getattr(value, "free_symbols", None))


@functools.lru_cache(maxsize=4096)
def extent(text: str, size: float) -> tuple[float, float]:
    """The width and height of a label in Matplotlib, in points."""
    measure = require("matplotlib.textpath", "plot").text_to_path.get_text_width_height_descent
    font = require("matplotlib.font_manager", "plot").FontProperties(size=size)
    boxes = [measure(line, font, ismath=line.count("$") > line.count(r"\$")) for line in text.split("\n")]
    return max(box[0] for box in boxes), sum(max(box[1] + 0.2 * size, 1.2 * size) for box in boxes)


def _is_readable(latex: str) -> bool:
    """Matplotlib reads only a part of LaTeX."""
    try:
        extent(f"${latex}$", SMALLEST)
    except ValueError:
        return False
    return "$" not in latex


def _upright_words(latex: str) -> str:
    """Words are upright, as in ``r_search``. Those in a command's name or its text already are."""
    return re.sub(
        r"\\(?:text|mathrm|operatorname)\{[^{}]*\}|\\[A-Za-z]+|([A-Za-z]{2,})",
        lambda found: rf"\mathrm{{{found[1]}}}" if found[1] else found[0],
        latex,
    )


def _latex_symbol(symbol: sympy.Symbol) -> str:
    latex = _upright_words(printing.latex(symbol))
    return latex if _is_readable(latex) else _latex_text(re.sub(r"[\W_]", " ", symbol.name))


def _latex_text(text: str) -> str:
    return r"\mathrm{" + text.replace(" ", r"\ ") + "}" if text.strip().isalpha() or text == " " else text


def _html_symbol(symbol: sympy.Symbol) -> str:
    def word(text: str) -> str:
        text = _GREEK.get(text.lstrip("\\"), text)
        return f"<I>{text}</I>" if len(text) == 1 and text.isalpha() else html.escape(text)

    bare = re.sub(r"\\(?:text|mathrm)\b|[{}]", "", symbol.name)
    if bare[:1] in "_^":
        return html.escape(symbol.name)
    base, above, below = split_super_sub(bare)
    scripts = [(tag, " ".join(map(word, parts))) for tag, parts in (("SUB", below), ("SUP", above))]
    return word(base) + "".join(_html_script(tag, text) for tag, text in scripts if text)


def _html_script(tag: str, text: str) -> str:
    return f'<FONT POINT-SIZE="{SMALLEST + 1}"><{tag}>{text}</{tag}></FONT>'


@dataclass(frozen=True)
class Markup:
    """How one renderer spells the parts of a formula."""

    symbol: Callable[[sympy.Symbol], str]
    text: Callable[[str], str]
    exponent: Callable[[str], str]
    times: str
    line: str


MATPLOTLIB = Markup(_latex_symbol, _latex_text, lambda power: f"^{{{power}}}", r"\,", "${}$")
GRAPHVIZ = Markup(_html_symbol, html.escape, lambda power: _html_script("SUP", power), "\N{HAIR SPACE}", "{}")


def constant(value: Value, width: int = 7) -> str:
    """A number exactly if that is short, and otherwise its decimal, marked as near."""
    roots = 0 if isinstance(value, float) else len(value.atoms(sympy.Pow))
    shown = short(value, width + roots * (len("sqrt()") - len("√")), 4, "≈")
    text = shown if isinstance(shown, str) else printing.text(shown)
    text = re.sub(r"sqrt\((\d+)\)", r"√\1", text).replace("**", "^").replace("*", "").replace("inf", "oo")
    return re.sub("[a-z]+|-", lambda found: _SIGNS.get(found[0], found[0]), text)


def _full_text(formula: sympy.Expr) -> str:
    text = printing.text(formula)
    if len(text) > _LONGEST_FORMULA:
        raise ExactMDPError(
            f"a formula of {len(text):,} characters is too long to read in a picture; "
            f"fix parameters with {fixing()}, or draw it as a curve with plot.values_against"
        )
    return text


def _parts(formula: sympy.Expr, markup: Markup) -> Iterator[tuple[str, str]]:
    """Each token of the formula's text, and its markup."""
    symbols = {symbol.name: symbol for symbol in formula.free_symbols}
    names = [re.escape(name) + r"(?!\w)" for name in sorted(symbols, key=len, reverse=True)]
    tokens = iter(re.findall("|".join([*names, *_TOKENS]), _full_text(formula)))
    for token in tokens:
        yield token, _marked(token, tokens, symbols, markup)


def _marked(token: str, rest: Iterator[str], symbols: Mapping[str, sympy.Symbol], markup: Markup) -> str:
    if token in symbols:
        return markup.symbol(symbols[token])
    if token == "*":
        return markup.times
    if token != "**":
        return markup.text(_SIGNS.get(token, token))
    power, depth = [], 0
    for inner in rest:
        depth += (inner == "(") - (inner == ")")
        power.append(_marked(inner, rest, symbols, markup))
        if not depth:
            break
    return markup.exponent("".join(power[1:-1] if len(power) > 1 else power))


def _length(token: str) -> int:
    return 1 if token in _GREEK else len(token.strip("*").replace(" ", "", 1))


def lines(value: Value, markup: Markup, width: int, digits: int = 7) -> list[str]:
    """A number or a whole formula, broken at signs into lines of about ``width`` characters.

    A number is exact if that takes no more than ``digits`` characters.
    """
    if not has_symbols(value):
        return [constant(value, digits)]
    parts, found, length = list(_parts(value, markup)), [""], 0
    total = sum(_length(token) for token, _ in parts)
    for (token, marked), (following, _) in itertools.pairwise([*parts, ("", "")]):
        may_break = token in (" + ", " - ", " ") and length > 0.8 * width and total > width
        if may_break or (token == "/" and following == "(" and total > width and length > 0):
            found, length = [*found, ""], 0
        found[-1] += marked
        length += _length(token)
    return [markup.line.format(line) for line in found]


def inline(value: Value, width: int = 28) -> str:
    """A number or formula for Matplotlib, with ``/`` for division."""
    return "\n".join(lines(value, MATPLOTLIB, width))


def stacked(formula: sympy.Expr) -> str:
    """A formula for Matplotlib on one line, with fractions set at full size where it can read them."""
    width = len(_full_text(formula))
    latex = _upright_words(printing.latex(formula)).replace(r"\frac", r"\dfrac")
    return f"${latex}$" if _is_readable(latex) else inline(formula, 2 * width)

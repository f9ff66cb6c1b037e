"""Formulas, conditions and sentences in each format. A ``str`` is always text, whatever it holds."""

import html
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import sympy
from sympy.logic.boolalg import Boolean

from exactmdp.display import fitting, printing, tex
from exactmdp.display.mathml import mathml
from exactmdp.display.printing import Rule

SCREEN_WIDTH = 520.0  # in the points of fitting.py


class Formula:
    """The same mathematics as text and as LaTeX. ``+`` joins two."""

    def __init__(self, text: str, latex: str | None = None) -> None:
        self.text, self.latex = text, text if latex is None else latex

    def __add__(self, other: Formula) -> Formula:
        return Formula(self.text + other.text, self.latex + other.latex)

    def join(self, parts: Iterable[Formula]) -> Formula:
        listed = list(parts)
        return Formula(self.text.join(part.text for part in listed), self.latex.join(part.latex for part in listed))

    def bracketed(self) -> Formula:
        return Formula(f"({self.text})", rf"\left({self.latex}\right)")


class Printed(Formula):
    """A value, printed only in the formats that are asked for."""

    def __init__(self, value: object, rule: Rule | None = None) -> None:
        self.value, self.rule = value, rule

    @cached_property
    def text(self) -> str:  # type: ignore[override]
        return printing.text(self.value, self.rule)

    @cached_property
    def latex(self) -> str:  # type: ignore[override]
        return printing.latex(self.value, self.rule)


def word(text: str) -> Formula:
    """Text within a formula."""
    return Formula(text, rf"\text{{{tex.escape(text)}}}")


def condition_lines(condition: Boolean, rule: Rule | None = None) -> list[Formula]:
    """One inequality to a line, or both bounds of one parameter."""
    lines = []
    for i, case in enumerate(printing.cases(condition)):
        for k, part in enumerate(printing.conjuncts(case)):
            formula = Printed(part, rule).bracketed() if isinstance(part, sympy.Or) else Printed(part, rule)
            lines.append(word("and " if k else "or ") + formula if i or k else formula)
    return lines


type Part = str | Formula


def html_text(text: str) -> str:
    """Escaped, and hidden from MathJax if it could be taken for mathematics."""
    escaped = html.escape(text)
    return f'<span class="tex2jax_ignore mathjax_ignore">{escaped}</span>' if "$" in text or "\\" in text else escaped


def html_formula(formula: Formula) -> str:
    return "<br>".join(map(mathml, fitting.lines(formula.latex, SCREEN_WIDTH, or_whole=True)))


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|$&~!#])", r"\\\1", text)


@dataclass(frozen=True)
class Sentence:
    """A paragraph of text and short formulas."""

    parts: Sequence[Part]

    def text(self) -> str:
        return "".join(part if isinstance(part, str) else part.text for part in self.parts)

    def markdown(self) -> str:
        return "".join(
            markdown_text(part) if isinstance(part, str) else f"${tex.for_browsers(part.latex)}$" for part in self.parts
        )

    def inline_html(self) -> str:
        return "".join(html_text(part) if isinstance(part, str) else html_formula(part) for part in self.parts)

    def html(self) -> str:
        return f"<p>{self.inline_html()}</p>"

    def latex(self) -> str:
        def typeset(part: Part) -> str:
            if isinstance(part, str):
                return tex.escape(
                    " ".join(" ".join(fitting.text_lines(w, fitting.PAGE_WIDTH)) for w in part.split(" "))
                )
            return " ".join(f"${line}$" for line in fitting.lines(part.latex, fitting.PAGE_WIDTH - 15))

        return rf"{{\raggedright {''.join(map(typeset, self.parts))}\par}}"


def _signed(rest: str) -> str:
    """After a left side, TeX would space a minus sign as it does a subtraction."""
    return re.sub(r"^(\\; )?-", r"\1{-}", rest)


@dataclass(frozen=True)
class Display:
    """Rows of mathematics on lines of their own, each a left side and the rest. The rests line up."""

    rows: Sequence[tuple[Formula, Formula]]

    def text(self) -> str:
        lines, indent = [], 0
        for left, rest in self.rows:
            indent = len(left.text) + 1 if left.text else indent
            lines.append(f"  {left.text}".ljust(indent + 2) + rest.text.replace("\n", "\n  " + " " * indent).rstrip())
        return "\n".join(lines)

    def _lines(self, room: float, *, or_whole: bool = False) -> list[str]:
        """A left side that would leave the rests too little room gets a line of its own."""
        widths = [fitting.width(left.latex) for left, _ in self.rows]
        margin = max((width for width in widths if width <= room / 3), default=0)
        found = []
        for (left, rest), width in zip(self.rows, widths, strict=True):
            first, *others = fitting.lines(_signed(rest.latex), room - margin - 6, or_whole=or_whole)
            if width > margin:
                found += [f"&{line}" for line in fitting.lines(left.latex, room - margin, or_whole=or_whole)]
            found += [f"{left.latex if width <= margin else ''} &{first}".lstrip(), *(f"&{line}" for line in others)]
        return found

    def latex(self) -> str:
        """An ``align*`` environment, which needs the package amsmath."""
        lines = self._lines(fitting.PAGE_WIDTH + 10)
        may_break = sum(line.count("\\\\") + 1 for line in lines) > 6
        return "\n".join(
            [r"\begin{align*}", (r" \displaybreak[0]" * may_break + " \\\\\n").join(lines), r"\end{align*}"]
        )

    def markdown(self) -> str:
        lines = " \\\\\n".join(self._lines(SCREEN_WIDTH, or_whole=True))
        return "\n".join(["$$", r"\begin{aligned}", tex.for_browsers(lines), r"\end{aligned}", "$$"])

    def html(self) -> str:
        style = "border:none;padding:.2em .15em;vertical-align:baseline;text-align"
        cells = (
            f'<td style="{style}:right">{html_formula(left) if left.latex else ""}</td>'
            f'<td style="{style}:left">{html_formula(Formula("", "{}" + _signed(rest.latex)))}</td>'
            for left, rest in self.rows
        )
        rows = "".join(f'<tr style="background:none">{pair}</tr>' for pair in cells)
        return f'<div style="overflow-x:auto"><table style="margin:0 0 0 1.5em;border:none">{rows}</table></div>'

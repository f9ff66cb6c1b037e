"""A worked answer: sentences, lines of mathematics and tables, in any format."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import sympy
from sympy.logic.boolalg import Boolean

from exactmdp.budget import spend
from exactmdp.display.formulas import Display, Formula, Part, Sentence, condition_lines
from exactmdp.display.printing import has_only_bounds
from exactmdp.display.tables import Table
from exactmdp.teaching.arithmetic import Numerals
from exactmdp.teaching.notation import Notation

type Block = Sentence | Display | Table
type Row = tuple[Formula, Formula]

MOST_CHARACTERS = 20_000  # about eight pages
NO_LEFT = Formula("")


@dataclass(frozen=True, eq=False, repr=False)
class Working:
    """The steps to an answer, as :func:`explain` gives them.

    Attributes
    ----------
    equations
        The steps as ``sympy.Eq``, in the unknowns of :func:`bellman_equations`. Each is exactly true: what was rounded
        for display is exact here, and a step that rests on a float or an infinity is left out. Those of a sweep number
        their unknowns by the sweep, and those of a breakpoint hold at the breakpoint.
    """

    blocks: tuple[Block, ...]
    equations: tuple[sympy.Eq, ...]

    def text(self) -> str:
        """Plain text."""
        return "\n\n".join(block.text() for block in self.blocks)

    def markdown(self) -> str:
        """Markdown, with the mathematics between dollar signs."""
        return "\n\n".join(block.markdown() for block in self.blocks)

    def html(self) -> str:
        """HTML with MathML, which needs no script."""
        return "\n".join(block.html() for block in self.blocks)

    def latex(self) -> str:
        """Paragraphs and displays that fit the pages of a plain ``article``. They need the package amsmath."""
        parts: list[str] = []
        for block in self.blocks:
            if isinstance(block, Display) and parts and parts[-1].endswith(r"\par}"):  # or TeX sets an empty line
                parts[-1] = parts[-1].removesuffix(r"\par}") + f"\n{block.latex()}\\par}}"
            else:
                parts.append(f"\\medskip\n{block.latex()}\n\\medskip" if isinstance(block, Table) else block.latex())
        return "\n\n".join(parts)

    __repr__, _repr_html_, _repr_latex_, _repr_markdown_ = text, html, latex, markdown


class TooLong(Exception):  # noqa: N818
    """Nobody would read this working. Whoever asked for it knows what to offer in its place."""


@dataclass
class Draft:
    """A working while it is written."""

    notation: Notation
    numerals: Numerals
    blocks: list[Block] = field(default_factory=list)
    equations: list[sympy.Eq] = field(default_factory=list)
    unbounded: set[sympy.Expr] = field(default_factory=set)
    length: int = 0

    def add(self, block: Block) -> None:
        spend()
        self.length += len(" ".join(block.text().split()))
        if self.length > MOST_CHARACTERS:
            raise TooLong
        self.blocks.append(block)

    def say(self, *parts: Part) -> None:
        self.add(Sentence(parts))

    def show(self, rows: Sequence[Row]) -> None:
        self.add(Display(rows))

    def say_where(self, opening: str, condition: Boolean) -> None:
        """Nothing, if it holds everywhere."""
        if condition is sympy.true:
            return
        if has_only_bounds(condition):
            self.say(f"{opening} where", *(part for line in condition_lines(condition) for part in (" ", line)), ".")
        else:
            self.say(f"{opening} where")
            self.show([(NO_LEFT, line) for line in condition_lines(condition)])

    def note(self, left: sympy.Expr, right: sympy.Expr | float) -> None:
        """Keep an equation, if it is exact and finite."""
        if sympy.S(right).has(sympy.oo, -sympy.oo, sympy.nan):
            self.unbounded.add(left)
        elif not isinstance(right, float):
            self.equations.append(sympy.Eq(left, right, evaluate=False))

    def finished(self) -> Working:
        finite = (equation for equation in self.equations if self.unbounded.isdisjoint(equation.free_symbols))
        return Working(tuple(self.blocks), tuple(dict.fromkeys(finite)))

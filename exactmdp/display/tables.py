"""Tables of names and values, as text, HTML, LaTeX and Markdown. A cell that is a ``str`` always stays text."""

import itertools
import math
import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeGuard

import sympy
from sympy.logic.boolalg import Boolean

from exactmdp.algebra.constants import to_float
from exactmdp.budget import spend
from exactmdp.display import decimals, printing
from exactmdp.display.formulas import Formula, Part, Printed, Sentence, condition_lines, markdown_text
from exactmdp.display.tabulars import tabulars
from exactmdp.errors import ExactMDPError

type Grid = Sequence[Sequence[Hashable]]  # rows of states, with None for a wall

SHOWN_ROWS = 30
_GRID_SIDE = 25
_CELL_WIDTH = 400
_ALIGNED_WIDTH = 100
_GRID_FRACTION = 7  # characters; a grid with a longer one is easier to read in decimals
_GRID_DIGITS = 4
ABOUT = "about"  # the heading of a column that gives the one before it in decimals


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def label(name: Hashable) -> str:
    """A state or action as text, on one line."""
    text = str(name)
    return text if text.isprintable() else repr(text)


def fits(grid: Grid | None) -> TypeGuard[Grid]:
    """Whether there is a grid, small enough to print."""
    return grid is not None and max(len(grid), len(grid[0])) <= _GRID_SIDE


def _if_long(value: sympy.Expr | float) -> str | None:
    return None if isinstance(value, float) or value.is_Integer else decimals.if_long(value)


@dataclass(frozen=True)
class Table:
    """A title, a header and rows. With no header the rows are a grid."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    cut: bool = False  # rows were left out
    width: int | None = None  # longer cells lose their middle
    where: Boolean = sympy.true  # the condition under which the rows hold
    places: int | None = None
    is_abridged: bool = False

    @staticmethod
    def of(title: str, header: Sequence[str], rows: Iterable[Sequence[object]], most: int | None) -> Table:
        """The whole table, or with ``most`` a short form of it for display."""
        if most is None:
            return Table(title, header, list(rows))
        shown = list(itertools.islice(rows, most + 1))
        return Table(title, header, shown[:most], len(shown) > most, _CELL_WIDTH)

    @staticmethod
    def of_grid(title: str, grid: Grid, cell: Callable[[Hashable], object]) -> Table:
        return Table(title, (), [["#" if state is None else cell(state) for state in row] for row in grid])

    def __str__(self) -> str:
        return self.text()

    def without(self, *headings: str) -> Table:
        kept = [i for i, heading in enumerate(self.header) if heading not in headings]
        if len(kept) == len(self.header):
            return self
        return replace(self, header=[self.header[i] for i in kept], rows=[[row[i] for i in kept] for row in self.rows])

    def column(self, heading: str, shift: int = 0) -> list[object]:
        return [row[self.header.index(heading) + shift] for row in self.rows] if heading in self.header else []

    def rounded(self, places: int | None) -> Table:
        """With correctly rounded decimals in place of the fractions."""
        if (places := decimals.read_places(places)) is None:
            return self
        is_marked = self.title and self.places is None and any(not isinstance(x, str) for row in self.rows for x in row)
        title = f"{self.title}, rounded to {count(places, 'place')}" if is_marked else self.title
        return replace(self.without(ABOUT), title=title, places=places)

    def abridged(self) -> Table:
        """With decimals in place of the fractions that are too long to read, and marked as such."""
        if self.places is not None:
            return self
        if self.header:
            is_long = any(decimals.is_constant(x) and _if_long(x) for x in self.column(ABOUT, -1))
            return replace(self.without(ABOUT), is_abridged=True) if is_long else replace(self, is_abridged=True)
        numbers = [cell for row in self.rows for cell in row if decimals.is_constant(cell)]
        if not any(isinstance(x, float) or decimals.if_long(x, _GRID_FRACTION) for x in numbers):
            return self
        size = max(abs(to_float(x)) for x in numbers) or 1
        if not 1e-9 < size < 1e12:
            return replace(self, is_abridged=True)
        return self.rounded(max(_GRID_DIGITS - 1 - math.floor(math.log10(size)), 1))

    def _rule(self, value: object) -> printing.Rule | None:
        return _if_long if self.is_abridged and self.places is None else decimals.rule_for(value, self.places)

    def plain(self, cell: object) -> str:
        """The cell on one line."""
        return cell if isinstance(cell, str) else printing.text(cell, self._rule(cell))

    def _parts(self, cell: object) -> list[Part]:
        """The cell's lines."""
        if isinstance(cell, str):
            return [cell]
        spend()
        if isinstance(cell, float) and self.places is None:
            return [decimals.decimal(cell, 10) if self.is_abridged and math.isfinite(cell) else printing.text(cell)]
        is_condition = isinstance(cell, Boolean) and not isinstance(cell, sympy.Symbol)
        lines = condition_lines(cell, self._rule(cell)) if is_condition else [Printed(cell, self._rule(cell))]
        return [
            line if self.width is None or len(line.text) <= self.width else printing.shortened(line.text, self.width)
            for line in lines
        ]

    def _cells(self) -> list[list[list[Part]]]:
        rows = [*([self.header] if self.header else []), *self.rows]
        if self.cut:
            rows.append(["..."] + [""] * (len(rows[0]) - 1))
        return [list(map(self._parts, row)) for row in rows]

    def heading(self) -> list[Sentence]:
        """The title, with its condition on the same line if that only bounds the parameters."""
        if self.where is sympy.true:
            return [Sentence([self.title])] if self.title else []
        lines = self._parts(self.where)
        if len(lines) == 1 or printing.has_only_bounds(self.where):
            return [Sentence([f"{self.title}, where", *itertools.chain(*((" ", line) for line in lines))])]
        return [Sentence([f"{self.title}, where"]), *(Sentence(["  ", line]) for line in lines)]

    def text(self, *, places: int | None = None) -> str:
        """Aligned in columns, under the title."""
        table = self.rounded(places)
        lines = [
            [part if isinstance(part, str) else part.text for part in line]
            for row in table._cells()
            for line in itertools.zip_longest(*row, fillvalue="")
        ]
        widths = [min(max(map(len, column)), _ALIGNED_WIDTH) for column in zip(*lines, strict=True)]
        pad = str.ljust if self.header else str.rjust
        body = ["  ".join(pad(cell, w) for cell, w in zip(line, widths, strict=True)).rstrip() for line in lines]
        return "\n".join([*(line.text() for line in table.heading()), *body])

    def html(self, *, places: int | None = None) -> str:
        """A ``table``, with its mathematics in MathML."""
        table, rows = self.rounded(places), ""
        for number, row in enumerate(table._cells()):
            tag = "th" if self.header and number == 0 else "td"
            cells = ("<br>".join(Sentence([part]).inline_html() for part in cell) for cell in row)
            start = f'<{tag} style="text-align:{"left" if self.header else "center"};padding:.25em .6em">'
            rows += "<tr>" + "".join(f"{start}{cell}</{tag}>" for cell in cells) + "</tr>"
        caption = "<br>".join(line.inline_html() for line in table.heading())
        return f'<table><caption style="text-align:left;caption-side:top">{caption}</caption>{rows}</table>'

    def latex(self, *, places: int | None = None) -> str:
        """A ``tabular``, or as many as it takes to fit the pages of a plain ``article``."""
        cells = self.rounded(places)._cells()
        return tabulars(cells, has_header=bool(self.header)) if cells else ""

    def markdown(self, *, places: int | None = None) -> str:
        """A pipe table."""

        def show(part: Part) -> str:
            if isinstance(part, Formula) and re.search(r"[*_<>|&]", part.text):
                return "`" + part.text.replace("|", r"\|") + "`"
            return markdown_text(part if isinstance(part, str) else part.text)

        lines = [["<br>".join(map(show, cell)) for cell in row] for row in self.rounded(places)._cells()]
        if lines and not self.header:
            lines.insert(0, [""] * len(lines[0]))
        lines[1:1] = [["---"] * len(line) for line in lines[:1]]
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def written(tables: Sequence[Table], format: str) -> str:
    """One after another, in ``"text"``, ``"html"``, ``"markdown"`` or ``"latex"``.

    In the last two a lone table goes without its title, unless that is needed to read it rightly.
    """
    parts = []
    for table in tables:
        is_needed = len(tables) > 1 or table.where is not sympy.true
        heading = [getattr(line, format)() for line in table.heading() if is_needed and format in ("markdown", "latex")]
        joint = "\n\\nopagebreak\\smallskip\n" if format == "latex" else "\n\n"
        parts.append(joint.join(filter(None, [*heading, getattr(table, format)()])))
    return {"html": "\n", "latex": "\n\n\\medskip\n"}.get(format, "\n\n").join(parts)


class Displayed:
    """Prints as short tables in a terminal and in a notebook."""

    def _table(self, most: int | None) -> Table:
        raise NotImplementedError

    def table(self, most: int | None = None, *, places: int | None = None) -> Table:
        """The rows, up to ``most``, exact or to some decimal ``places``.

        It has ``.text()``, ``.markdown()``, ``.latex()`` and ``.html()``.
        """
        return self._table(most).rounded(places)

    def layout(self, most: int | None) -> list[Table]:
        """The same facts as a reader wants them: a grid in its shape, and nothing twice."""
        return [self._table(most)]

    def _shown(self, format: str) -> str:
        return written([table.abridged() for table in self.layout(SHOWN_ROWS)], format)

    def __repr__(self) -> str:
        return self._shown("text")

    def _repr_html_(self) -> str:
        return self._shown("html")

    def _repr_latex_(self) -> str | None:
        try:
            return self._shown("latex")
        except ExactMDPError:  # too large for a page; a notebook has the other forms
            return None

"""Rows of cells as LaTeX tabulars that fit the pages of a plain ``article``, with no package but amsmath.

Long cells are broken into lines, a table that is still too wide is split by columns, and a long one by rows.
"""

import itertools
from collections.abc import Iterator, Sequence

from exactmdp.display import fitting, tex
from exactmdp.display.formulas import Part

type Cell = Sequence[Part]  # its lines

_GAP, _NARROW_GAP = 12.0, 6.0
_FOOTNOTE_SIZE = 0.86
_LEAST_BROKEN = 110.0  # a formula in a narrower column is hard to read
_LEAST_WRAPPED = 70.0
_LINE, _TALL_LINE = 12.0, 29.0
_STRUT = r"\rule[-2.4ex]{0pt}{6.2ex}"  # or the fractions of two rows touch


def _width(cell: Cell) -> float:
    return max(fitting.text_width(line) if isinstance(line, str) else fitting.width(line.latex) for line in cell)


def _typeset(cell: Cell, room: float) -> list[str]:
    found = []
    for part in cell:
        if isinstance(part, str):
            found += ["{" + tex.escape(line) + "}" for line in fitting.text_lines(part, room)]
        else:
            lines = fitting.lines(part.latex, room)
            found += [rf"$\displaystyle {line}$" if r"\frac" in line else f"${line}$" for line in lines]
    return found


def _shared_out(widths: Sequence[float], room: float) -> list[float]:
    """The narrow columns keep their widths, and the wide ones share what is left."""
    for count, width in enumerate(sorted(widths)):
        if width > (share := room / (len(widths) - count)):
            return [min(own, share) for own in widths]
        room -= width
    return list(widths)


def _blocks(needs: Sequence[float], repeated: int, room: float) -> Iterator[list[int]]:
    """Runs of columns that fit side by side, each after the first ``repeated``."""
    block = list(range(repeated))
    for column in range(repeated, len(needs)):
        if len(block) > repeated and sum(needs[i] for i in (*block, column)) > room:
            yield block
            block = list(range(repeated))
        block.append(column)
    yield block


def _lines(row: Sequence[Cell], block: Sequence[int], rooms: Sequence[float]) -> Iterator[tuple[str, float]]:
    """Each with its height."""
    cells = (_typeset(row[column], room) for column, room in zip(block, rooms, strict=True))
    for parts in itertools.zip_longest(*cells, fillvalue=""):
        line = " & ".join(parts)
        is_tall = r"\frac" in line
        stacked = 1 + max(part.count("\\\\") for part in parts)
        yield line + _STRUT * is_tall + r" \\", stacked * (_TALL_LINE if is_tall else _LINE + 3 * (stacked > 1))


def tabulars(rows: Sequence[Sequence[Cell]], *, has_header: bool) -> str:
    """Without a header the rows are a grid, which keeps its shape in smaller type if that is enough."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    gap = _GAP if sum(widths) + _GAP * len(widths) <= fitting.PAGE_WIDTH else _NARROW_GAP
    is_small = not has_header and sum(widths) + gap * len(widths) > fitting.PAGE_WIDTH
    scale = _FOOTNOTE_SIZE if is_small else 1
    room, found = fitting.PAGE_WIDTH / scale, []
    is_text = [all(isinstance(part, str) for cell in column for part in cell) for column in zip(*rows, strict=True)]
    needs = [
        min(w, _LEAST_WRAPPED if text else _LEAST_BROKEN) + gap / scale for w, text in zip(widths, is_text, strict=True)
    ]
    for block in _blocks(needs, int(has_header), room):
        inner = room - gap / scale * len(block)
        # Words wrap better than formulas do, so they give way first.
        spare = max(inner - sum(widths[column] for column in block if not is_text[column]), 0)
        words = iter(_shared_out([widths[column] for column in block if is_text[column]], spare))
        wanted = [max(next(words), min(widths[i], _LEAST_WRAPPED)) if is_text[i] else widths[i] for i in block]
        rooms = _shared_out(wanted, inner)
        head = [*(line for line, _ in _lines(rows[0], block, rooms)), r"\hline"] if has_header else []
        pages: list[list[str]] = [[]]
        used = 0.0
        for line, height in (pair for row in rows[has_header:] for pair in _lines(row, block, rooms)):
            if pages[-1] and used + height + _LINE * len(head) > fitting.PAGE_HEIGHT:
                pages.append([])
                used = 0
            pages[-1].append(line)
            used += height
        begin = rf"\begin{{tabular}}{{{len(block) * ('l' if has_header else 'c' if all(is_text) else 'r')}}}"
        found += ["\n".join([begin, *head, *page, r"\end{tabular}"]) for page in pages]
    text = "\n\n\\medskip\n".join(found)
    return (
        text
        if gap == _GAP
        else "{" + r"\footnotesize" * is_small + rf"\setlength{{\tabcolsep}}{{{gap / 2:g}pt}}%" + f"\n{text}}}"
    )

"""CSV as spreadsheets and people write it: finding its header, reading its numbers, and writing it safely."""

from __future__ import annotations

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from exactmdp.errors import listing, quote
from exactmdp.io.names import join_tuples
from exactmdp.io.trees import LineError

_DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 1000
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?(e[+-]?[0-9]+)?")
_INVISIBLE = " \t\r\n\xa0\u202f\u200b\ufeff\x1a"
_BRACKETED = re.compile(r"\([0-9][0-9.,]*\)")
_GROUPED = re.compile(r"([-+−]?[1-9][0-9]{0,2}(?:([., '’\xa0\u202f])[0-9]{3})(?:\2[0-9]{3})*)(?:(?!\2)([.,])([0-9]+))?")
_DECIMAL = re.compile(r"[-+−]?[0-9]*([.,])[0-9]+(?:[eE][+-]?[0-9]+)?\s?%?")


class Sheet(NamedTuple):
    """Rows of the wanted columns, in the order asked for, each with its line."""

    rows: list[list[str]]
    lines: list[int]
    comments: list[tuple[str, int]]
    delimiter: str


def write_rows(rows: Iterable[Sequence[str]], delimiter: str = ",") -> str:
    """CSV in which an apostrophe stands before each cell that a spreadsheet would run as a formula."""
    output = io.StringIO()
    csv.writer(output, delimiter=delimiter, lineterminator="\n").writerows(
        [
            f"'{cell}" if cell.lstrip(" ").startswith(_FORMULA_STARTS) and not _NUMBER.fullmatch(cell) else cell
            for cell in row
        ]
        for row in rows
    )
    return output.getvalue()


def _cell(text: str) -> str:
    text = text.strip(_INVISIBLE)
    return text[1:] if text[:1] == "'" and text[1:2] in _FORMULA_STARTS else text


@contextlib.contextmanager
def _long_fields(length: int) -> Iterator[None]:
    before = csv.field_size_limit(max(length, csv.field_size_limit()))
    try:
        yield
    finally:
        csv.field_size_limit(before)


def _records(text: str, delimiter: str) -> Iterator[tuple[list[str], int]]:
    reader, line = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True), 1
    try:
        for record in reader:
            yield record, line
            line = reader.line_num + 1
    except csv.Error as error:
        raise LineError(f"it is not CSV ({error}); check its quotes", line) from None


def _heading(cell: str) -> str:
    return re.sub(r"[\s_#-]+", "", cell.strip(_INVISIBLE).casefold())


def _header(
    text: str, columns: Mapping[str, Sequence[str]], required: int, ignored: Sequence[str]
) -> tuple[str, int, list[str | None]]:
    """The delimiter, the header's line, and the column that each of its cells names ("" if it is blank)."""
    known = {_heading(spelling): name for name, others in columns.items() for spelling in (name, *others)} | {"": ""}
    known = dict.fromkeys(map(_heading, ignored), "-") | known
    needed = list(columns)[:required]
    nearest: tuple[int, int, list[str]] = (0, 0, [])
    for delimiter in _DELIMITERS:
        for record, line in itertools.islice(_records(text, delimiter), _LINES_ABOVE_HEADER):
            names = [known.get(_heading(cell)) for cell in record[:1000]]
            if (count := len(set(needed) & set(names))) < required:
                nearest = max(nearest, (count, line, record), key=lambda found: found[0])
                continue
            for name in columns:
                if names.count(name) > 1:
                    raise LineError(f"the column {name} is repeated; keep one", line)
                if name not in names and None in names:
                    raise LineError(
                        f"there is no column {name}, and {quote(record[names.index(None)])} is not known; "
                        f"rename it, remove it, or add a column {name}",
                        line,
                    )
            return delimiter, line, names
    found = f"the header has {listing(nearest[2])}" if nearest[0] > 1 else "there is no header"
    raise LineError(f"{found}; name the columns {', '.join(columns)}", nearest[1] if nearest[0] > 1 else None)


def read_sheet(
    text: str, columns: Mapping[str, Sequence[str]], required: int, *, ignored: Sequence[str] = (), sparse: bool = False
) -> Sheet:
    """The table under the first line that names the columns. ``columns`` gives each one's other spellings.

    The first ``required`` columns must be there and filled in. The others are "" where they are left out. With
    ``sparse``, a row whose last required cell is empty is skipped. An unknown column is an error only if a known one
    is missing, since it may be that one misspelt; ``ignored`` lists those that never are.
    """
    with _long_fields(len(text)):
        delimiter, header_line, names = _header(text, columns, required, ignored)
        sheet, width = Sheet([], [], [], delimiter), len(names)
        places = [names.index(name) if name in names else width for name in columns]
        used_width = max(i for i, name in enumerate(names) if name != "") + 1
        header, after_gap, note = None, False, None
        for record, line in _records(text, delimiter):
            cells = list(map(_cell, record))
            filled = len(cells) - cells.count("")
            if line == header_line or cells == header:
                header = cells
            elif not filled or (filled == 1 and cells[0] == "```"):
                after_gap = True
            elif cells[0].startswith("# ") or (cells[0].startswith("#") and filled < required):
                sheet.comments.append((delimiter.join(record).rstrip(delimiter + " "), line))
            elif line < header_line:
                continue
            elif filled == 1 and after_gap:
                note = note or LineError(f"{quote(max(cells))} stands alone among the rows; start a note with #", line)
            else:
                if note:  # a note is one only below the last row
                    raise note
                if delimiter == "," and "(" in "".join(cells):
                    cells = join_tuples(cells)
                if any(cells[used_width:]):
                    raise LineError(
                        f"the row has {len(cells)} cells and the header {used_width}; "
                        f"put quotes around a cell that holds {quote(delimiter)}, and write decimals with a point",
                        line,
                    )
                cells += [""] * (width + 1 - len(cells))
                row, after_gap = [cells[place] for place in places], False
                if sparse and not row[required - 1]:
                    continue
                if "" in row[:required]:
                    raise LineError(f"its {list(columns)[row.index('')]} is empty; fill in every row", line)
                sheet.rows.append(row)
                sheet.lines.append(line)
    if not sheet.rows:
        raise LineError("there are no rows under the header; add some", header_line)
    return sheet


def plain_numbers(sheet: Sheet, positions: Sequence[int]) -> None:
    """Rewrite the numbers in these columns with a decimal point and no grouping.

    Whether ``1,250`` is above a thousand is settled by the other numbers in the file, or else is an error.
    """
    lines: dict[str, int] = {}
    for row, line in zip(sheet.rows, sheet.lines, strict=True):
        for position in positions:
            lines.setdefault(row[position], line)
    marks = {mark for text in lines if (mark := _decimal_mark(text))}
    if not marks and sheet.delimiter != ";" and not any("," in text for text in lines):
        marks = {"."}
    changes = {text: plain for text, line in lines.items() if (plain := _plain_number(text, marks, line)) != text}
    for row in sheet.rows if changes else ():
        for position in positions:
            row[position] = changes.get(row[position], row[position])


def _decimal_mark(text: str) -> str | None:
    """The mark before the decimals, if this number shows which it is."""
    if grouped := _GROUPED.fullmatch(text):
        return grouped[3]
    decimal = _DECIMAL.fullmatch(text)
    return decimal[1] if decimal else None


def _plain_number(text: str, marks: set[str], line: int) -> str:
    if _BRACKETED.fullmatch(text):
        raise LineError(f"{quote(text)} may be an accountant's negative; write it with a sign, and no brackets", line)
    grouped = _GROUPED.fullmatch(text)
    if not grouped:
        return text.replace(",", ".") if _DECIMAL.fullmatch(text) else text
    whole, separator, mark, places = grouped.groups()
    if not mark and separator in ".," and whole.count(separator) == 1:
        if len(marks) != 1:
            raise LineError(
                f"{quote(text)} may be a decimal or thousands; write {whole.replace(separator, '')} "
                f"or {whole.replace(separator, '.')}0",
                line,
            )
        if separator in marks:
            return text.replace(",", ".")
    return whole.replace(separator, "") + (f".{places}" if mark else "")

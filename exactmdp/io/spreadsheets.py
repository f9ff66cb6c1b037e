"""CSV as spreadsheets and people write it: finding its header, reading its numbers, and writing it safely."""

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from exactmdp.errors import listing, quote
from exactmdp.io.names import join_tuples
from exactmdp.io.trees import LineError

DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 1000
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?(e[+-]?[0-9]+)?")
_INVISIBLE = " \t\r\n\xa0\u202f\u200b\ufeff\x1a"
_PROSE = re.compile(r"\w\s+\w|^(19|20)[0-9]{2}\b")  # words or a year, where a row would have its number
_NUMERIC = re.compile(r"[-+−(.]*[0-9]")
_SETTING = re.compile(r'"?#\s*\w+:')
_BRACKETED = re.compile(r"\([0-9][0-9.,]*\)")
_GROUPED = re.compile(r"([-+−]?[1-9][0-9]{0,2}(?:([., '’\xa0\u202f])[0-9]{3})(?:\2[0-9]{3})*)(?:(?!\2)([.,])([0-9]+))?")
_DECIMAL = re.compile(r"[-+−]?[0-9]*([.,])[0-9]+(?:[eE][+-]?[0-9]+)?\s?%?")


class NoHeaderError(LineError):
    """No line names the columns. ``found`` is the line that comes nearest, if one does."""

    found: Sequence[str] = ()


class Sheet(NamedTuple):
    """Rows of the wanted columns, in the order asked for, each with its line."""

    rows: list[list[str]]
    lines: list[int]
    comments: list[tuple[str, int]]
    delimiter: str
    given: Container[str | None] = ()  # the columns that the header names
    others: Sequence[str] = ()  # the headings of the cells that follow the wanted ones in each row
    header_line: int = 0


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


def cell_text(text: str) -> str:
    text = text.strip(_INVISIBLE)
    return text[1:] if text[:1] == "'" and text[1:2] in _FORMULA_STARTS else text


@contextlib.contextmanager
def long_fields(length: int) -> Iterator[None]:
    before = csv.field_size_limit(max(length, csv.field_size_limit()))
    try:
        yield
    finally:
        csv.field_size_limit(before)


def records(lines: Sequence[str], delimiter: str) -> Iterator[tuple[list[str], int, int]]:
    """Each record, with its first line and its last."""
    reader, line = csv.reader(lines, delimiter=delimiter, skipinitialspace=True), 1
    try:
        for record in reader:
            yield record, line, reader.line_num
            line = reader.line_num + 1
    except csv.Error as error:
        raise LineError(f"it is not CSV ({error}); check its quotes", line) from None


def _is_well_quoted(lines: Sequence[str], delimiter: str) -> bool:
    """Whether each quote that opens a cell is closed at the end of a cell."""
    tidy = (re.sub(r'" +', '"', line) if '" ' in line else line for line in lines)
    try:
        list(csv.reader(tidy, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return True


def _quote_error(first: int, last: int) -> LineError:
    taken = f"the lines up to {last}" if last > first else "the next cell"
    fix = "close it or remove it, and write out what a ditto mark stands for"
    note = ". Keep a note that looks like rows on one line" if last > first else ""
    return LineError(f'a quote (") opens here and takes in {taken}; {fix}{note}', first)


class _RowShape(NamedTuple):
    """Tells a row from a title or a note, so that no row is skipped as one of those."""

    required: int
    number: int  # the position of the last required column

    def fits(self, cells: Sequence[str]) -> bool:
        number = cells[self.number] if self.number < len(cells) else ""
        return bool(number) and sum(map(bool, cells)) >= max(self.required - 1, 2) and not _PROSE.search(number)

    def fits_text(self, text: str, delimiters: str = DELIMITERS) -> bool:
        """Whether a line would be a row, if its quotes meant nothing."""
        return any(self.fits(join_tuples(list(map(cell_text, text.split(mark))))) for mark in delimiters)

    def hides_rows(self, cells: Sequence[str], lines: Sequence[str], delimiter: str) -> bool:
        """Whether a record of several lines holds more rows than its own."""
        rows = sum(self.fits_text(line, delimiter) for line in lines)
        return rows > self.fits(cells) or any(map(_SETTING.match, lines[1:]))


def heading(cell: str) -> str:
    return re.sub(r"[\s_#-]+", "", cell.strip(_INVISIBLE).casefold())


def _header(
    lines: Sequence[str], columns: Mapping[str, Sequence[str]], required: int, ignored: Sequence[str]
) -> tuple[str, int, list[str], list[str | None]]:
    """The delimiter, the header's line, its cells, and the column that each of its cells names ("" if it is blank)."""
    known = {heading(name): name for name in columns} | {"": ""}
    known |= {heading(spelling): name for name, others in columns.items() for spelling in others}
    known = dict.fromkeys(map(heading, ignored), "-") | known
    needed = list(columns)[:required]
    nearest: tuple[int, int, list[str]] = (0, 0, [])
    for delimiter in DELIMITERS:
        for record, line, _ in itertools.islice(records(lines, delimiter), _LINES_ABOVE_HEADER):
            names = [known.get(heading(cell)) for cell in record[:1000]]
            if (count := len(set(needed) & set(names))) < required:
                nearest = max(nearest, (count, line, record), key=lambda found: found[0])
                continue
            for name in columns:
                if names.count(name) > 1:
                    raise LineError(f"the column {name} is repeated; keep one", line)
            return delimiter, line, record, names
    for _, line, last in itertools.islice(records(lines, ","), _LINES_ABOVE_HEADER if nearest[0] < 2 else 0):
        if last > line and not _is_well_quoted(lines[line - 1 : last], ","):
            raise _quote_error(line, last)
    if nearest[0] < 2:  # any line of three or more words may be meant for one
        rows = (r for mark in DELIMITERS for r in itertools.islice(records(lines, mark), _LINES_ABOVE_HEADER // 50))
        worded = ((0, line, r) for r, line, _ in rows if sum(map(bool, r)) > 2 and not any(map(_NUMERIC.match, r)))
        nearest = next(worded, (0, 0, []))
    found = f"the header has {listing(nearest[2])}" if nearest[2] else "there is no header"
    error = NoHeaderError(f"{found}; name the columns {', '.join(columns)}", nearest[1] or None)
    error.found = nearest[2]
    raise error


def refuse_unknown(columns: Iterable[str], given: Container[str | None], unknown: Sequence[str], line: int) -> None:
    """An unknown column is an error only if a known one is missing, since it may be that one misspelt."""
    for name in (name for name in columns if name not in given and unknown):
        fix = f"rename it, remove it, or add a column {name}"
        raise LineError(f"there is no column {name}, and {quote(unknown[0])} is not known; {fix}", line)


def read_sheet(
    text: str,
    columns: Mapping[str, Sequence[str]],
    required: int,
    *,
    ignored: Sequence[str] = (),
    sparse: bool = False,
    keep_others: bool = False,
) -> Sheet:
    """The table under the first line that names the columns. ``columns`` gives each one's other spellings.

    The first ``required`` columns must be there and filled in. The others are "" where they are left out. With
    ``sparse``, a row whose last required cell is empty is skipped. Unknown columns that are not ``ignored`` are kept
    after the others, or else checked by :func:`refuse_unknown`.
    """
    lines = io.StringIO(text, newline="").readlines()
    with long_fields(len(text)):
        delimiter, header_line, headings, names = _header(lines, columns, required, ignored)
        others = {i: cell_text(headings[i]) for i, name in enumerate(names) if name is None}
        refuse_unknown(() if keep_others else columns, names, list(others.values()), header_line)
        sheet, width = Sheet([], [], [], delimiter, names, list(others.values()) * keep_others, header_line), len(names)
        places = [names.index(name) if name in names else width for name in columns] + list(others) * keep_others
        used_width = max(i for i, name in enumerate(names) if name != "") + 1
        header, after_gap, note = None, False, None
        shape, well_quoted = _RowShape(required, places[required - 1]), _is_well_quoted(lines, delimiter)
        for record, line, last in records(lines, delimiter):
            cells = list(map(cell_text, record))
            filled = len(cells) - cells.count("")
            if last > line or (not well_quoted and line > header_line and delimiter in "".join(record)):
                own = lines[line - 1 : last]
                if not _is_well_quoted(own, delimiter) or (last > line and shape.hides_rows(cells, own, delimiter)):
                    raise _quote_error(line, last)
            if line == header_line or cells == header:
                header = cells
            elif not filled or (filled == 1 and cells[0] == "```"):
                after_gap = True
            elif cells[0].startswith("# ") or (cells[0].startswith("#") and filled < required):
                if 0 not in places[: len(columns)] and shape.fits(cells) and not _SETTING.match(cells[0]):
                    raise LineError(f"{quote(cells[0])} makes this row a comment; remove the #, or the row", line)
                sheet.comments.append((delimiter.join(record).rstrip(delimiter + " "), line))
            elif line < header_line:
                # In a sparse sheet two words, such as "Name, Ada", are too little to go by.
                is_row = shape.fits(join_tuples(cells)) or (filled == 1 and shape.fits_text(max(cells)))
                if is_row and (not sparse or any(map(_NUMERIC.match, cells))):
                    raise LineError(
                        f"this looks like a row, and the header is on line {header_line}; "
                        "move it below the header, or start a title with #",
                        line,
                    )
            elif filled == 1 and after_gap:
                if shape.fits_text(max(cells)) and not sparse:
                    raise LineError(
                        f"{quote(max(cells))} looks like a row in one cell; "
                        f"put {quote(delimiter)} between its cells and no quotes around it, or start a note with #",
                        line,
                    )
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


def plain_numbers(sheet: Sheet, positions: Sequence[int], *, below_one: bool = False) -> None:
    """Rewrite the numbers in these columns with a decimal point and no grouping.

    Whether ``1,250`` is above a thousand is settled by the other numbers in the file, or else is an error. Numbers
    that should be ``below_one`` have no thousands.
    """
    lines: dict[str, int] = {}
    for row, line in zip(sheet.rows, sheet.lines, strict=True):
        for position in positions:
            lines.setdefault(row[position], line)
    marks = {mark for text in lines if (mark := _decimal_mark(text))}
    if not marks and sheet.delimiter != ";" and not any("," in text for text in lines):
        marks = {"."}
    marks = {"," if any("," in text for text in lines) else "."} if below_one and not marks else marks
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
    if text.count("..") == 1 and "," in text:  # an interval, whose ends are below 1
        return text.replace(",", ".")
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

"""Tables that are kept in a workbook or as records, as the text that the one row reader takes; and saved arrays."""

import contextlib
import csv
import io
import math
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from scipy import sparse
lazy from python_calamine import CalamineWorkbook
lazy from scipy.io import loadmat, whosmat

from exactmdp.errors import ExactMDPError, listing, quote
from exactmdp.io.trees import LineError, Tree, name_text

_BYTES_PER_BLANK = 5  # a far-off cell makes the reader fill in all that lies before it
_NO_VALUE = re.compile(rb'<c r="(\w+)"(?:[^>]*t="e"|[^>]*><f\b[^<]*(?:</f>)?(?:<v ?/>|<v></v>|</c>))')
_CELL = re.compile(rb'<c r="([A-Z]+)([0-9]+)"[^>]*(?<!/)>')  # one that is not empty


def _as_text(rows: Iterable[Sequence[str]]) -> str:
    """One line for each row, so that an error's line is the row's number."""
    output = io.StringIO()
    csv.writer(output, lineterminator="\n").writerows([" ".join(cell.splitlines()) for cell in row] for row in rows)
    return output.getvalue()


@contextlib.contextmanager
def _reading(kind: str) -> Iterator[None]:
    try:
        yield
    except ExactMDPError, MemoryError:
        raise
    except Exception as error:  # each library has its own kinds, for every way in which a file can be damaged
        raise ExactMDPError(f"it cannot be read as {kind} ({error}); save it again in that format") from None


def _check_unpacked(size: float, max_bytes: int) -> None:
    if size > max_bytes:
        raise ExactMDPError(f"unpacked, it is past the limit of {max_bytes:,} bytes; raise max_bytes in load")


def _archive(data: bytes, max_bytes: int) -> zipfile.ZipFile:
    archive = zipfile.ZipFile(io.BytesIO(data))
    _check_unpacked(sum(member.file_size for member in archive.infolist()), max_bytes)
    return archive


def _cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    text = str(int(value)) if value.is_integer() and abs(value) < 1e15 else repr(value)
    return text + "0" * bool(re.fullmatch(r"-?[1-9][0-9]{0,2}\.[0-9]{3}", text))  # which could pass for thousands


def sheets_of(data: bytes, max_bytes: int) -> dict[str, str]:
    """Each sheet that has something on it. A formula counts by the value that was saved with it, and is never run."""
    with _reading("an .xlsx workbook"):
        archive = _archive(data, max_bytes)
        for name in archive.namelist():
            if name.startswith("xl/worksheets/") and name.endswith(".xml"):
                _check_cells(archive.read(name), max_bytes)
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names}
        tables = {name: sheet.to_python(skip_empty_area=False) for name, sheet in sheets.items()}
    return {name: _as_text(list(map(_cell, row)) for row in rows) for name, rows in tables.items() if rows}


def _check_cells(sheet: bytes, max_bytes: int) -> None:
    if (b"<f" in sheet or b't="e"' in sheet) and (cell := _NO_VALUE.search(sheet)):
        raise ExactMDPError(
            f"the cell {cell[1].decode()} has an error, or a formula that was never calculated; "
            "open the workbook, mend it and save it"
        )
    cells = _CELL.findall(sheet)
    last = max((letters for letters, _ in cells), key=lambda letters: (len(letters), letters), default=b"")
    width = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(last)))
    if width * (height := max((int(row) for _, row in cells), default=0)) * _BYTES_PER_BLANK > max_bytes:
        raise ExactMDPError(
            f"a sheet reaches column {last.decode()} and row {height:,}, "
            f"which is past the limit of {max_bytes:,} bytes; "
            "clear the far cells, or raise max_bytes in load"
        )


def records_text(records: Sequence[Tree]) -> str:
    """Mappings become rows under a header, in which line k + 2 is record k. Lists are rows as they stand."""

    def cells(number: int, values: Iterable[Tree]) -> list[str]:
        texts = ["" if value is None else name_text(value) for value in values]
        if None in texts:
            raise LineError(f"record {number} holds a mapping; give each key a name or a number", number + 1)
        return [text or "" for text in texts]

    mappings = [record for record in records if isinstance(record, dict)]
    if not mappings and all(isinstance(record, list) for record in records):
        return "\n" + _as_text(cells(i, record) for i, record in enumerate(records, 1) if isinstance(record, list))
    if len(mappings) < len(records):
        odd = next(i for i, record in enumerate(records) if not isinstance(record, dict))
        raise LineError(f"{quote(records[odd])} is not a record; give it the keys that the others have", odd + 2)
    keys = list(dict.fromkeys(key for record in mappings for key in record))
    rows = ([str(i), *cells(i, map(record.get, keys))] for i, record in enumerate(mappings, 1))
    return _as_text([["", *keys], *rows])


def arrays_of(data: bytes, kind: str, max_bytes: int) -> dict[str, Any]:
    """The arrays in an ``.npz`` or a ``.mat`` file, by name. Pickled objects are refused."""
    if kind == "mat":
        with _reading("a MATLAB file of version 7 or earlier"):
            listed = whosmat(io.BytesIO(data))
            _check_unpacked(sum(8 * math.prod(shape) for _, shape, type in listed if type != "sparse"), max_bytes)
            found = loadmat(io.BytesIO(data), spmatrix=False)
        return {name: _from_matlab(found[name]) for name, _, _ in listed}
    with _reading("an .npz archive of plain arrays"):
        if {"format.npy", "data.npy"} <= set(_archive(data, max_bytes).namelist()):
            return {"P": sparse.load_npz(io.BytesIO(data))}
        with np.load(io.BytesIO(data), allow_pickle=False) as saved:
            return dict(saved)


def _from_matlab(array: Any) -> Any:
    """A cell array is a list, and everything has at least two axes."""
    if sparse.issparse(array):
        return array
    return (
        list(array.flat)
        if array.dtype == object
        else array.ravel()
        if min(array.shape) == 1 == array.ndim - 1
        else array
    )


def named(arrays: dict[str, Any], *names: str) -> Any:
    """The one array that has any of the names, or None."""
    found = [name for name in arrays if name.casefold() in names]
    if len(found) > 1:
        raise ExactMDPError(f"the arrays {listing(found)} stand for the same thing; keep one")
    return arrays[found[0]] if found else None

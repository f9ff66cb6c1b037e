"""Reading a file as text, and writing one so that it is never left half done."""

from __future__ import annotations

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import charset_normalizer

from exactmdp.errors import ExactMDPError, quote

MAX_FILE_BYTES = 100_000_000
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # what editors, shells and spreadsheets write


def as_path(path: Any) -> Path:
    if not isinstance(path, (str, os.PathLike)) or "\0" in str(path):
        raise ExactMDPError(f"{quote(path)} is not a file name; give a path")
    return Path(path).expanduser()


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ExactMDPError(f"{path}: cannot be read ({error.strerror}); check the path") from None
    if len(data) > MAX_FILE_BYTES:
        raise ExactMDPError(
            f"{path}: it is past the limit of {MAX_FILE_BYTES:,} bytes; build so large a model with from_arrays"
        )
    match = charset_normalizer.from_bytes(data, cp_isolation=_ENCODINGS).best()
    if match is None:
        raise ExactMDPError(f"{path}: it is not text in a known encoding; save it as UTF-8")
    return str(match)


def write_text(path: Path, text: str) -> None:
    """Write beside the file and then move into place, so that a failure leaves what was there."""
    try:
        target = path.resolve()  # a link keeps pointing at its file
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".exactmdp-") as folder:
            draft = Path(folder, "draft")
            with draft.open("wb") as file:
                file.write(text.encode("utf-8"))
                file.flush()
                os.fsync(file.fileno())
            if target.is_file():
                shutil.copymode(target, draft)
            os.replace(draft, target)
    except OSError as error:
        raise ExactMDPError(f"{path}: cannot be written ({error.strerror}); check the folder and its space") from None
    except UnicodeEncodeError as error:
        found = error.object[error.start : error.end]
        raise ExactMDPError(f"{path}: {quote(found)} in a name is not a character; rename it") from None

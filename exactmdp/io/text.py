"""Reading a file as text, and writing one so that it is never left half done."""

import math
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import charset_normalizer

from exactmdp.errors import ExactMDPError, quote

MAX_FILE_BYTES = 150_000_000  # Jack's car rental takes 125,000,000 as JSON
_BLOCK_BYTES = 2**20
# Among the encodings that editors and spreadsheets write, with a sample too small to judge, so that UTF-8 wins whenever
# it decodes. Judged as prose, names such as "↑β" would lose to cp1252.
_DECODING: dict[str, Any] = {
    "cp_isolation": ["utf_8", "utf_16", "utf_32", "cp1252"],
    "steps": 1,
    "chunk_size": 1,
    "threshold": math.inf,
    "language_threshold": math.inf,
    "preemptive_behaviour": False,
}


def as_path(path: object) -> Path:
    if not isinstance(path, (str, os.PathLike)) or "\0" in str(path):
        raise ExactMDPError(f"{quote(path)} is not a file name; give a path")
    return Path(os.path.expanduser(path))


def read_bytes(path: Path, max_bytes: int = MAX_FILE_BYTES) -> bytes:
    if not isinstance(max_bytes, int) or max_bytes < 0:
        raise ExactMDPError(f"max_bytes is {quote(max_bytes)}; give a whole number of bytes")
    try:
        with path.open("rb") as file:
            data = bytearray()
            while len(data) <= max_bytes and (block := file.read(_BLOCK_BYTES)):  # a pipe has no size to ask for
                data += block
    except OSError as error:
        raise ExactMDPError(f"{path}: cannot be read ({error.strerror}); check the path") from None
    if len(data) > max_bytes:
        raise ExactMDPError(
            f"{path}: it is past the limit of {max_bytes:,} bytes; raise max_bytes in load, or use from_arrays"
        )
    return bytes(data)


def read_text(path: Path, max_bytes: int = MAX_FILE_BYTES) -> str:
    match = charset_normalizer.from_bytes(read_bytes(path, max_bytes), **_DECODING).best()
    if match is None:
        raise ExactMDPError(f"{path}: it is not text in a known encoding; save it as UTF-8")
    return str(match)


def write_text(path: Path, text: str) -> None:
    try:
        write_bytes(path, text.encode("utf-8"))
    except UnicodeEncodeError as error:
        found = error.object[error.start : error.end]
        raise ExactMDPError(f"{path}: {quote(found)} in a name is not a character; rename it") from None


def write_bytes(path: Path, data: bytes) -> None:
    """Write beside the file and then move into place, so that a failure leaves what was there."""
    try:
        if path.is_char_device() or path.is_fifo():  # such as /dev/null, which must not be replaced
            path.write_bytes(data)
            return
        target = Path(os.path.realpath(path))  # a link keeps pointing at its file
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".exactmdp-") as folder:
            draft = Path(folder, "draft")
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if target.is_file():
                shutil.copymode(target, draft)
            os.replace(draft, target)
    except OSError as error:
        raise ExactMDPError(f"{path}: cannot be written ({error.strerror}); check the folder and its space") from None

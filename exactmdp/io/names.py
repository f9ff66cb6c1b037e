"""States and actions as text, spelt the same way in every file format and on the command line.

A name is its text as typed. The exceptions are a whole number, and a Python literal in parentheses: ``(0, 1)`` is a
tuple, and ``('7')``, ``(True)`` and ``(1.5)`` are what they enclose.
"""

import ast
import math
import re
import unicodedata
import warnings
from collections.abc import Container, Hashable, Iterable
from numbers import Integral
from typing import Any

import numpy as np

from exactmdp.errors import ExactMDPError, quote

MAX_LITERAL_LENGTH = 10_000

_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,99}")
_PADDED = re.compile(r"0[0-9]+")
_NEEDS_ESCAPE = re.compile(r"['#(]|<<$|$")


def _is_plain(value: object) -> bool:
    if type(value) is tuple:
        return all(map(_is_plain, value))
    if type(value) is int:
        return value.bit_length() < 300
    return value is None or type(value) in (str, bool) or (type(value) is float and math.isfinite(value))


def read_name(text: str, *, numbers: bool = True) -> Hashable:
    """The name that the text spells. Without ``numbers``, digits stay text."""
    text = text.strip()
    if numbers and _WHOLE.fullmatch(text):
        return int(text)
    if not (text.startswith("(") and text.endswith(")")) or len(text) > MAX_LITERAL_LENGTH:
        return unicodedata.normalize("NFC", text)  # systems differ in how they store an accent
    try:
        with warnings.catch_warnings(action="ignore"):
            value = ast.literal_eval(text)  # parses; runs nothing
        return value if _is_plain(value) and type(value) is not int else text
    except SyntaxError, ValueError, TypeError, MemoryError, RecursionError, OverflowError:
        return text


def read_names(texts: Iterable[str]) -> dict[str, Hashable]:
    """The names of one kind in a file. Beside a code such as ``007``, ``100`` is a code too, and stays text."""
    distinct = dict.fromkeys(texts)
    numbers = not any(map(_PADDED.fullmatch, distinct))
    return {text: read_name(text, numbers=numbers) for text in distinct}


def _plain(name: Hashable) -> Hashable:
    """An equal value of a built-in type, where there is one."""
    if isinstance(name, tuple):
        return tuple(map(_plain, name))
    if isinstance(name, np.generic):
        return name.item()
    if isinstance(name, str):
        return str.__str__(name)
    return int(name) if isinstance(name, Integral) and not isinstance(name, bool) else name


def spell_names(names: Iterable[Hashable], kind: str) -> list[str]:
    """Texts that :func:`read_names` turns back into these names."""
    values = list(map(_plain, names))
    has_numbers = any(type(value) is int for value in values)
    codes = not has_numbers and any(type(value) is str and _PADDED.fullmatch(value) for value in values)

    def spell(value: object) -> str:
        if not _is_plain(value):
            raise ExactMDPError(
                f"a file cannot hold the {kind} {quote(value)}; name it with text, numbers or tuples of these"
            )
        if type(value) is int:
            return str(value)
        if type(value) is str:
            digits = _PADDED.fullmatch(value) or _WHOLE.fullmatch(value)
            is_safe = value.isprintable() and value == value.strip() and not _NEEDS_ESCAPE.match(value)
            if is_safe and unicodedata.is_normalized("NFC", value) and (codes or not digits):
                return value
        text = repr(value) if type(value) is tuple else f"({value!r})"
        if len(text) > MAX_LITERAL_LENGTH or (text.count("(") > 100 and read_name(text) != value):
            raise ExactMDPError(f"the {kind} {quote(value)} is too long or too deep for a file; give it a shorter name")
        return text

    return list(map(spell, values))


def match_name(given: object, known: Container[Hashable]) -> Hashable:
    """The known name that is spelt like this one, so that ``2`` and ``"2"`` find the same state."""
    if type(given) not in (str, int) or given in known:
        return given
    other = read_name(given) if isinstance(given, str) else str(given)
    return other if other in known or isinstance(other, tuple) else given


def join_tuples(parts: list[Any], separator: str = ", ") -> list[Any]:
    """Put back together each ``(0, 1)`` that a list's commas cut in pieces."""
    joined: list[Any] = []
    start, depth = 0, 0
    for part in parts:
        joined.append(part)
        if type(part) is not str:
            depth = 0
        elif depth or (part.startswith("(") and not part.endswith(")")):
            start = start if depth else len(joined) - 1
            depth = max(depth + part.count("(") - part.count(")"), 0)
            if not depth:
                joined[start:] = [separator.join(joined[start:])]
    return joined

"""Lists and ``name=value`` pairs, as they are typed on a command line."""

from __future__ import annotations

from collections.abc import Iterable

from exactmdp.errors import ExactMDPError, quote


def split(text: str, separator: str = ",") -> list[str]:
    """The parts between separators. One inside parentheses, as in ``(0, 1)``, does not separate."""
    parts, start, depth = [], 0, 0
    for position, character in enumerate(text):
        depth = max(depth + (character == "(") - (character == ")"), 0)
        if character == separator and not depth:
            parts.append(text[start:position].strip())
            start = position + 1
    return [*parts, text[start:].strip()]


def items(texts: Iterable[str]) -> list[str]:
    """An option's items, whether it was repeated or given a list."""
    return [part for text in texts for part in split(text) if part]


def pairs(texts: Iterable[str], option: str) -> list[tuple[str, str]]:
    """Split at the last ``=``, since a PRISM state's name holds others."""
    found = []
    for item in items(texts):
        name, _, value = (part.strip() for part in item.rpartition("="))
        if not name or not value:
            raise ExactMDPError(f"{option}: cannot read {quote(item)}; write name=value, with a point in decimals")
        found.append((name, value))
    return found


def assignments(texts: Iterable[str], option: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, value in pairs(texts, option):
        if name in found:
            raise ExactMDPError(f"{option}: {quote(name)} is given twice; give it once")
        found[name] = value
    return found

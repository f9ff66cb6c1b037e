"""Lists and ``name=value`` pairs, as they are typed on a command line."""

from collections.abc import Iterable

from exactmdp.errors import error_at, quote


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
            raise error_at(option, f"cannot read {quote(item)}; write name=value, with a point in decimals")
        found.append((name, value))
    return found


def add_once[K, V](found: dict[K, V], key: K, value: V, option: str) -> None:
    if key in found:
        raise error_at(option, f"{quote(key)} is given twice; give it once")
    found[key] = value


def assignments(texts: Iterable[str], option: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, value in pairs(texts, option):
        add_once(found, name, value, option)
    return found


def extents(ranges: Iterable[str]) -> dict[str, list[str]]:
    limits = {name: split(text, ":") for name, text in assignments(ranges, "--range").items()}
    for name, ends in limits.items():
        if len(ends) != 2:
            raise error_at("--range", f"cannot read {quote(':'.join(ends))}; write {name}=LOW:HIGH")
    return limits

"""How wide TeX will set a formula or some text, and where to break it so that it fits a page.

Widths are in points, for the 10pt Computer Modern of a plain ``article``. Each is an upper estimate.
"""

import functools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from exactmdp.display import tex
from exactmdp.display.tex import Node
from exactmdp.errors import ExactMDPError, option

PAGE_WIDTH = 328.0  # of 345, less a paragraph's indent
PAGE_HEIGHT = 480.0  # of 550
INDENT = 10.0  # of a line that continues another

_CHARACTERS = {
    character: width
    for characters, width in (
        ("il.,:;'`!|[]", 2.8),
        ("fj -", 3.4),
        ("rst()I_", 4.0),
        ("cez", 4.5),
        ('0123456789ago/*$?"{}\\~^', 5.01),
        ("bdhknpquvxyJS", 5.6),
        ("w+=<>&ABCDEFGHKLNOPQRTUVXYZ", 7.9),
        ("m#%", 8.4),
    )
    for character in characters
}
_WIDEST = 10.3
_ATOMS = {"operator": 12.3, "relation": 15.6, "bracket": 5.0, "comma": 4.5, "sum": 18.0}
_ITALICS = dict.fromkeys("mwMWHKNX∞", 11.0) | dict.fromkeys("…", 13.5) | dict.fromkeys("ijlt′", 4.7)
_SCRIPT = 0.88  # cmr7 is wider than seven tenths of cmr10
_BRACKETS = {"{": r"\{", "}": r"\}", "⌊": r"\lfloor", "⌋": r"\rfloor", " ": "."}


def _too_large(cause: str) -> ExactMDPError:
    return ExactMDPError(
        f"this is too large for a page: {cause}; round the numbers with {option('places', '4')}, fix some parameters, "
        "show a part of it, or write it as text or CSV"
    )


def text_width(text: str) -> float:
    stops = len(re.findall(r"[.,:;!?] ", text))  # TeX widens the space after each
    return sum(_CHARACTERS.get(character, _WIDEST) for character in text) + 1.2 * stops


@functools.lru_cache(maxsize=4096)
def width(latex: str) -> float:
    return _width(tex.parse(latex))


def _width(node: Node) -> float:
    kind, parts = node.kind, list(map(_width, node.parts)) if node.kind != "array" else []
    if kind in _ATOMS:
        return _ATOMS[kind]
    if kind == "letter":
        return _ITALICS.get(node.text, 9.2 if node.text.isupper() else 6.6)
    if kind in ("number", "text", "function"):
        return text_width(node.text) + 3.4 * (kind == "function")
    if kind == "space":
        return 10 * float(node.text) + 0.7
    if kind == "fraction":
        return max(parts) + 5.8
    if kind == "script":
        return parts[0] + _SCRIPT * max(parts[1:]) + 0.5
    if kind == "array":
        rows = [list(map(_width, row.parts)) for row in node.parts]
        columns = [max(row[i] for row in rows if i < len(row)) for i in range(max(map(len, rows)))]
        is_small = "smallmatrix" in node.source[:20]
        return sum(_SCRIPT * column + 3 if is_small else column + 10 for column in columns) + 3.4
    if kind == "fence":
        return parts[0] + (
            21.2 if r"\frac" in node.source or r"\begin" in node.source else 11.2 + 2 * ("^" in node.source)
        )
    is_signed = kind == "group" and bool(parts) and node.parts[0].kind == "operator"  # a sign has no space round it
    return sum(parts) * (1.2 if kind == "font" else 1) + 15 * (kind == "root") - 4.4 * is_signed


class _Piece(NamedTuple):
    source: str
    width: float
    starts_line: bool = False


def lines(latex: str, room: float, *, or_whole: bool = False) -> list[str]:
    """The formula in lines of at most this width, broken before a relation or an operator where that is enough.

    A formula that cannot be made to fit is an error, unless it may stay whole, as on a screen.
    """
    if width(latex) <= room or (or_whole and re.search("[0-9]{60}", latex)):  # a number that is broken cannot be copied
        return [latex]
    room -= INDENT + 5
    try:
        first, *rest = _filled(_pieces(tex.parse(latex).parts, room), room)
    except ExactMDPError:
        if or_whole:
            return [latex]
        raise
    return [first, *(r"\quad {}" + line for line in rest)]


def text_lines(text: str, room: float) -> list[str]:
    """The same for text, which is not escaped. An item of a list stays on one line if it can."""
    if text_width(text) <= room:
        return [text]
    items = re.split(r"(?<=,) (?![^(]*\))", text)
    words = [word for item in items for word in ([item] if text_width(item) <= room else item.split(" "))]
    return _filled((_Piece(part, text_width(part + " ")) for word in words for part in _cut(word, room)), room)


def _cut(word: str, room: float) -> list[str]:
    if text_width(word) <= room:
        return [word]
    size = max(int(room // max(map(text_width, set(word)))), 1)
    return [word[i : i + size] for i in range(0, len(word), size)]


def _filled(pieces: Iterator[_Piece], room: float) -> list[str]:
    found: list[list[str]] = [[]]
    used = 0.0
    for piece in pieces:
        if found[-1] and (piece.starts_line or used + piece.width > room):
            found.append([])
            used = 0
        found[-1].append(piece.source)
        used += piece.width
    return [" ".join(line) for line in found]


def _runs(nodes: Sequence[Node], kinds: Sequence[str]) -> list[list[Node]]:
    """Split before each node of these kinds that is not a sign, and after each comma."""
    runs: list[list[Node]] = [[]]
    for node in nodes:
        if runs[-1] and (runs[-1][-1].kind == "comma" or (node.kind in kinds and runs[-1][-1].kind not in kinds)):
            runs.append([])
        runs[-1].append(node)
    return runs


def _whole(nodes: Sequence[Node]) -> _Piece:
    return _Piece(" ".join(node.source for node in nodes), sum(map(_width, nodes)))


def _pieces(nodes: Sequence[Node], room: float) -> Iterator[_Piece]:
    for side in _runs(nodes, ["relation"]):
        for term in [side] if _whole(side).width <= room else _runs(side, ["relation", "operator"]):
            if (piece := _whole(term)).width <= room:
                yield piece
                continue
            for node in term:
                yield from _opened(node, room, is_last=node is term[-1])


def _bracketed(left: str, right: str, nodes: Sequence[Node], room: float) -> Iterator[_Piece]:
    pieces = list(_pieces(nodes, room - 14))
    pieces[0] = pieces[0]._replace(
        source=rf"\bigl{_BRACKETS.get(left, left)} {pieces[0].source}", width=pieces[0].width + 7
    )
    pieces[-1] = pieces[-1]._replace(
        source=rf"{pieces[-1].source} \bigr{_BRACKETS.get(right, right)}", width=pieces[-1].width + 7
    )
    return iter(pieces)


def _opened(node: Node, room: float, *, is_last: bool = True) -> Iterator[_Piece]:
    """One factor, in pieces that fit."""
    if (piece := _whole([node])).width <= room:
        yield piece
    elif room < 40:
        raise _too_large("a formula is nested too deeply")
    elif node.kind == "group":
        yield from _pieces(node.parts, room)
    elif node.kind in ("number", "text"):
        for line in text_lines(node.text, room):
            yield _Piece(line if node.kind == "number" else rf"\text{{{tex.escape(line)}}}", text_width(line), True)
    elif node.kind == "fence" and node.parts[0].kind == "array":
        for row in node.parts[0].parts:
            first, *rest = _pieces([part for cell in row.parts for part in (*cell.parts, _SPACE)], room)
            yield from (first._replace(starts_line=True), *rest)
    elif node.kind == "fence":
        yield from _bracketed(node.text[0], node.text[1], node.parts[0].parts, room)
    elif node.kind == "fraction":
        top, bottom = (part if len(part.parts) == 1 else _in_brackets(part.parts) for part in node.parts)
        yield from _opened(_in_brackets([top, _SLASH, bottom]), room) if not is_last else _quotient(top, bottom, room)
    elif node.kind in ("script", "root"):
        base = node.parts[0] if node.kind == "script" else _in_brackets(node.parts)
        scripts = node.source.removeprefix(base.source) if node.kind == "script" else f"^{{1/{node.text or 2}}}"
        extra = width("{}" + scripts)
        *pieces, last = _opened(base, room - extra)
        yield from (*pieces, last._replace(source=last.source + scripts, width=last.width + extra))
    else:
        raise _too_large("a formula cannot be broken into lines")


def _quotient(top: Node, bottom: Node, room: float) -> Iterator[_Piece]:
    first, *rest = _opened(bottom, room - 7)
    yield from (*_opened(top, room), _Piece(r"\big/ " + first.source, first.width + 7, True), *rest)


def _in_brackets(nodes: Sequence[Node]) -> Node:
    return tex.parse(rf"\left({' '.join(node.source for node in nodes)}\right)").parts[0]


_SPACE, _SLASH = tex.parse(r"\; /").parts

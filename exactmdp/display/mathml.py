"""MathML Core, which browsers typeset with no script."""

from collections.abc import Sequence
from html import escape

from exactmdp.display.tex import NOTHING, Node, parse

_TAGS = {"number": "mn", "letter": "mi", "function": "mi", "text": "mtext", "bracket": 'mo stretchy="false"'}
_ALIGNMENTS = {"l": "left", "r": "right"}


def mathml(latex: str) -> str:
    """One ``math`` element, with fractions at full size."""
    return f'<math displaystyle="true" class="tex2jax_ignore mathjax_ignore">{_element(parse(latex))}</math>'


def _tagged(tag: str, *contents: str) -> str:
    return f"<{tag}>{''.join(contents)}</{tag.split(maxsplit=1)[0]}>"


def _row(nodes: Sequence[Node]) -> str:
    elements = []
    for before, node in zip((None, *nodes), nodes, strict=False):
        is_sign = node.kind == "operator" and (before is None or before.kind in ("operator", "relation", "comma"))
        is_sign |= node.kind == "operator" and before is not None and before.text in ("(", "[")
        elements.append(_tagged('mo form="prefix"', node.text) if is_sign else _element(node))
    return elements[0] if len(elements) == 1 else _tagged("mrow", *elements)


def _is_tall(node: Node) -> bool:
    return node.kind in ("fraction", "array") or any(map(_is_tall, node.parts))


def _element(node: Node) -> str:
    kind, parts = node.kind, node.parts
    if kind in ("group", "font"):
        return _row(parts)
    if kind == "space":
        return f'<mspace width="{node.text}em"></mspace>'
    if kind == "fraction":
        return _tagged("mfrac", *map(_element, parts))
    if kind == "root":
        inner = _element(parts[0])
        return _tagged("mroot", inner, _element(parse(node.text))) if node.text else _tagged("msqrt", inner)
    if kind == "accent":
        return _tagged('mover accent="true"', _element(parts[0]), _tagged("mo", node.text))
    if kind == "script":
        tag = "m" + "sub" * (parts[1] is not NOTHING) + "sup" * (parts[2] is not NOTHING)
        return _tagged(tag, *(_element(part) for part in parts if part is not NOTHING))
    if kind == "fence":
        tag = "mo" if _is_tall(node) else _TAGS["bracket"]
        left, right = (_tagged(tag, bracket) if bracket != " " else "" for bracket in node.text)
        return _tagged("mrow", left, _element(parts[0]), right)
    if kind == "array":
        cell = f'mtd style="text-align:{_ALIGNMENTS.get(node.text[:1], "center")}"'
        return _tagged("mtable", *(_tagged("mtr", *(_tagged(cell, _element(c)) for c in row.parts)) for row in parts))
    # A browser trims the spaces at the ends of a token.
    return _tagged(_TAGS.get(kind, "mo"), escape(node.text).replace(" ", "&#160;"))

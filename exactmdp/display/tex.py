"""The part of TeX's mathematics that the printers write, read into a tree for measuring and for MathML."""

import itertools
import re
from typing import NamedTuple

GREEK = dict(
    zip(
        "αβγδεϵζηθϑικλμµνξπρϱστυφϕχψωΓΔΘΛΞΠΣΥΦΨΩ",
        "alpha beta gamma delta varepsilon epsilon zeta eta theta vartheta iota kappa lambda mu mu nu xi pi rho "  # noqa: SIM905
        "varrho sigma tau upsilon varphi phi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi "
        "Omega".split(),
        strict=True,
    )
)
_ARROWS = dict(
    zip("↑↓→←↗↖↘↙", ("up", "down", "right", "left", "ne", "nw", "se", "sw"), strict=True),
)
_SIGNS = {"×": "times", "≈": "approx", "≤": "leq", "≥": "geq", "≠": "neq", "∞": "infty"}
_ESCAPES = (
    {c: rf"\{c}" for c in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "]": "{]}"}
    | {c: rf"\ensuremath{{\{name}}}" for c, name in (GREEK | _SIGNS).items()}
    | {c: rf"\ensuremath{{\{name}arrow}}" for c, name in _ARROWS.items()}
    | {c: rf"\ensuremath{{_{digit}}}" for digit, c in enumerate("₀₁₂₃₄₅₆₇₈₉")}
    | {c: rf"\ensuremath{{^{digit}}}" for digit, c in enumerate("⁰¹²³⁴⁵⁶⁷⁸⁹")}
    | {'"': r'\texttt{"}'}
)
_ESCAPED = str.maketrans(_ESCAPES | {"\n": " ", "\r": " "})
_UNESCAPED = {source: c for c, source in reversed(_ESCAPES.items())} | {"{}": ""}
_ANY_ESCAPE = re.compile("|".join(map(re.escape, _UNESCAPED)))
_LIGATURE = re.compile(r"(?<=-)(?=-)|(?<=[!?`])(?=`)|(?<=')(?=')")
_TEXT = re.compile(rf"\\text\{{((?:{_ANY_ESCAPE.pattern}|[^{{}}\\])*)\}}")
_IN_MATHEMATICS = {c: rf"{{\{c}}}" for c in "&%$#_{}"} | {
    c: rf"{{\{name}}}" for c, name in zip("\\~^<>|", ("backslash", "sim", "wedge", "lt", "gt", "vert"), strict=True)
}

LETTERS = {"\\" + name: c for c, name in reversed(GREEK.items())} | {r"\ell": "ℓ", r"\prime": "′", r"\ast": "∗"}
ACCENTS = {r"\hat": "^", r"\bar": "¯", r"\overline": "¯", r"\tilde": "~", r"\dot": "˙", r"\vec": "→"}
FONTS = (r"\mathbf", r"\mathit", r"\mathcal", r"\mathsf", r"\boldsymbol")
WORDS = (r"\text", r"\mathrm", r"\operatorname")
_ATOMS = {
    "letter": LETTERS | {r"\infty": "∞", r"\ldots": "…", r"\dots": "…", "'": "′", "/": "/", r"\neg": "¬"},
    "operator": {"+": "+", "-": "−", "*": "∗", r"\times": "×", r"\cdot": "⋅", r"\wedge": "∧", r"\vee": "∨"},
    "relation": {c: c for c in "=<>:"}
    | {r"\leq": "≤", r"\geq": "≥", r"\neq": "≠", r"\approx": "≈", r"\sim": "∼", r"\leftarrow": "←", r"\mapsto": "↦"},
    "bracket": {c: c for c in "()[]|"} | {r"\{": "{", r"\}": "}", r"\lfloor": "⌊", r"\rfloor": "⌋"},
    "comma": {",": ",", ";": ";"},
    "space": {"\\,": "0.17", "\\:": "0.22", "\\;": "0.28", "\\ ": "0.33", r"\quad": "1", r"\qquad": "2"},
    "sum": {r"\sum": "∑"},
}
_KINDS = {source: (kind, text) for kind, atoms in _ATOMS.items() for source, text in atoms.items()}
_IGNORED = (r"\displaystyle", r"\bigl", r"\bigr", r"\big", r"\!")
_TOKEN = re.compile(r"\s*(\\[A-Za-z]+|\\.|[0-9]+(?:\.[0-9]+)?|.)", re.DOTALL)
_ENDS = ("}", r"\right", r"\end", "&", "\\\\", "")


def escape(text: str) -> str:
    """Any text, made safe for LaTeX's text mode."""
    return _LIGATURE.sub("{}", text.translate(_ESCAPED))


def _unescaped(source: str) -> str:
    return _ANY_ESCAPE.sub(lambda match: _UNESCAPED[match[0]], source)


def for_browsers(source: str) -> str:
    """MathJax reads no commands inside ``\\text``, so each special character goes outside it."""

    def respelt(match: re.Match[str]) -> str:
        runs = itertools.groupby(_unescaped(match[1]), _IN_MATHEMATICS.get)
        return "".join(sign * len(list(run)) if sign else rf"\text{{{''.join(run)}}}" for sign, run in runs)

    return _TEXT.sub(lambda match: "{" + respelt(match) + "}" if match[1] != _unescaped(match[1]) else match[0], source)


class Node(NamedTuple):
    """``source`` is its TeX, and ``text`` its characters: for a fence or an array, the two brackets."""

    kind: str
    source: str
    text: str = ""
    parts: tuple[Node, ...] = ()  # a script has a base, a subscript and a superscript; an array has rows of cells


NOTHING = Node("group", "")


def parse(source: str) -> Node:
    """A group. What TeX would not accept, such as a double subscript or an open brace, is a ``ValueError``."""
    reader = _Reader(source.strip())
    group = reader.group()
    reader.expect("")
    return group


class _Reader:
    def __init__(self, source: str) -> None:
        self.source, self.position = source, 0

    def peek(self) -> str:
        return match[1] if (match := _TOKEN.match(self.source, self.position)) else ""

    def take(self) -> str:
        match = _TOKEN.match(self.source, self.position)
        self.position = match.end() if match else self.position
        return match[1] if match else ""

    def expect(self, token: str) -> None:
        if self.take() != token:
            raise ValueError(f"expected {token!r} at {self.position} of {self.source[:80]!r}")

    def node(self, kind: str, start: int, text: str = "", *parts: Node) -> Node:
        return Node(kind, self.source[start : self.position].lstrip(), text, parts)

    def group(self) -> Node:
        start, parts = self.position, []
        while self.peek() not in _ENDS:
            parts.append(self.scripted())
        return self.node("group", start, "", *parts)

    def scripted(self) -> Node:
        start, base, scripts = self.position, self.atom(), {}
        while self.peek() in ("_", "^") and self.peek() not in scripts:
            mark = self.take()
            scripts[mark] = self.atom()
        if not scripts:
            return base
        return self.node("script", start, "", base, scripts.get("_", NOTHING), scripts.get("^", NOTHING))

    def braced_text(self) -> str:
        self.expect("{")
        start, depth = self.position, 1
        while depth:
            if not (token := self.take()):
                self.expect("}")
            depth += (token == "{") - (token == "}")
        return _unescaped(self.source[start : self.position - 1])

    def atom(self) -> Node:
        start, token = self.position, self.take()
        if token in _KINDS:
            return self.node(_KINDS[token][0], start, _KINDS[token][1])
        if token in (*_ENDS, "_", "^"):
            raise ValueError(f"unexpected {token!r} in {self.source[:80]!r}")
        if token == "{":
            inner = self.group()
            self.expect("}")
            return self.node("group", start, "", *inner.parts)
        if token in WORDS:
            text = self.braced_text()
            return self.node("text" if token == r"\text" else "function", start, text)
        if token in (r"\frac", r"\sqrt", *ACCENTS, *FONTS):
            return self.command(token, start)
        if token in (r"\left", r"\begin"):
            return self.fence(start) if token == r"\left" else self.array(start)
        if token in _IGNORED:
            return self.node("space", start, "0")
        kind = "number" if token[0].isdigit() else "function" if token[0] == "\\" else "letter"
        return self.node(kind, start, token.removeprefix("\\"))

    def command(self, token: str, start: int) -> Node:
        if token == r"\sqrt" and self.peek() == "[":
            end = self.source.index("]", self.position)
            index, self.position = self.source[self.position + 1 : end], end + 1
            inner = self.atom()
            return self.node("root", start, index, inner)
        parts = [self.atom() for _ in range(1 + (token == r"\frac"))]
        kind = {r"\frac": "fraction", r"\sqrt": "root"}.get(token, "accent" if token in ACCENTS else "font")
        return self.node(kind, start, ACCENTS.get(token, ""), *parts)

    def fence(self, start: int) -> Node:
        left, inner = self.take(), self.group()
        self.expect(r"\right")
        brackets = "".join(_KINDS.get(token, ("", " "))[1] for token in (left, self.take()))
        return self.node("fence", start, brackets, inner)

    def array(self, start: int) -> Node:
        name = self.braced_text()
        columns = self.braced_text() if name == "array" else "ll" if name == "cases" else ""
        rows: list[list[Node]] = [[]]
        while True:
            rows[-1].append(self.group())
            if (token := self.take()) == "\\\\":
                rows.append([])
            elif token != "&":
                break
        self.braced_text()
        array = self.node("array", start, columns, *(Node("group", "", "", tuple(row)) for row in rows))
        return self.node("fence", start, "{ ", array) if name == "cases" else array

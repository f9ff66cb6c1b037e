"""YAML and JSON as one kind of tree: dicts, lists, ``None`` for what is empty, and every scalar as its text."""

import json
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import yaml

from exactmdp.errors import ExactMDPError, quote
from exactmdp.io.names import join_tuples, read_name

type Tree = str | bool | list[Tree] | dict[str, Tree] | None
type _Lines = dict[Hashable, int]  # by key or position

MAX_NESTING = 30
MAX_ALIASED_VALUES = 1_000_000

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # PyYAML may be built without libyaml
_STANDARD_TAGS = {None, "!", *(f"tag:yaml.org,2002:{kind}" for kind in ("str", "int", "float", "seq", "map"))}
_TOO_DEEP = f"its nesting is past the limit of {MAX_NESTING}; a model needs five levels"
_FIXES_BY_MARK = {
    "\t": "indent with spaces, not tabs",
    "\xa0": "replace the non-breaking space with a plain one",
    "```": "remove the ``` lines around it",
}


class LineError(ExactMDPError):
    """A fault at a known line of a file. Whoever knows the file's name adds it."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


@dataclass
class _Open:
    """A list or mapping whose end has not been read. A mapping's keys and values alternate."""

    start: yaml.Event
    values_before: int
    items: list[Tree] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)


def name_text(node: object, depth: int = 0) -> str | None:
    """The text of a name, which may be written as a list in place of a tuple. None if it cannot be a name."""
    if isinstance(node, bool):
        return str(node).lower()
    if not isinstance(node, list):
        return node if isinstance(node, str) else None
    parts = [name_text(part, depth + 1) for part in node] if depth < MAX_NESTING else [None]
    return None if None in parts else repr(tuple(read_name(part) for part in parts if part is not None))


def _mapping(node: _Open) -> tuple[dict[str, Tree], _Lines]:
    mapping: dict[str, Tree] = {}
    lines: _Lines = {}
    for key, value, line in zip(node.items[::2], node.items[1::2], node.lines[::2], strict=True):
        text = key if type(key) is str else name_text(key)
        if text is None:
            raise LineError(f"{quote(key)} cannot be a key; write a name before the colon", line)
        if text in lines:
            raise LineError(f"the key {quote(text)} is repeated from line {lines[text]}; give it once", line)
        lines[text] = line
        if text != "<<":
            mapping[text] = value
            continue
        for merged in value if isinstance(value, list) else [value]:
            if not isinstance(merged, dict):
                raise LineError("<< merges mappings, and this is none; give it an alias such as *name", line)
            mapping.update({name: item for name, item in merged.items() if name not in mapping})
    return mapping, lines


class _Builder:
    """Works from the parser's events, so that it can stop at a limit before anything recurses or expands.

    On 120,000 outcomes this takes 0.9 s, and ``yaml.compose`` 3.7 s before its nodes are checked or converted.
    """

    def __init__(self, *, keep_lines: bool = False) -> None:
        self.lines: dict[int, tuple[Tree, _Lines]] | None = {} if keep_lines else None  # by a container's id
        self.anchors: dict[str, tuple[Tree, int]] = {}
        self.values = self.aliased = 0

    def build(self, text: str) -> Tree:
        stack = [_Open(None, 0)]
        for event in yaml.parse(text, Loader=_LOADER):
            kind, line = type(event), event.start_mark.line + 1
            if kind is yaml.ScalarEvent:
                value = event.value if event.value or event.style else None
                self.values += 1
                if event.tag or event.anchor:
                    self._label(event, value, 1)
            elif kind in (yaml.SequenceStartEvent, yaml.MappingStartEvent):
                if len(stack) > MAX_NESTING:
                    raise LineError(_TOO_DEEP, line)
                stack.append(_Open(event, self.values))
                continue
            elif kind in (yaml.SequenceEndEvent, yaml.MappingEndEvent):
                node = stack.pop()
                value, line = self._close(node), node.start.start_mark.line + 1
            elif kind is yaml.AliasEvent:
                value = self._alias(event.anchor, line)
            else:
                continue
            stack[-1].items.append(value)
            stack[-1].lines.append(line)
        documents = [pair for pair in zip(stack[0].items, stack[0].lines, strict=True) if pair[0] is not None]
        if len(documents) > 1:
            raise LineError("a second document starts here; keep one in each file", documents[1][1])
        return documents[0][0] if documents else None

    def _close(self, node: _Open) -> Tree:
        value: Tree
        lines: _Lines
        if type(node.start) is yaml.MappingStartEvent:
            value, lines = _mapping(node)
        else:
            value = join_tuples(node.items) if node.start.flow_style else node.items
            lines = dict(enumerate(node.lines)) if self.lines is not None else {}
        self.values += 1
        self._label(node.start, value, self.values - node.values_before)
        if self.lines is not None:
            self.lines[id(value)] = value, lines
        return value

    def _label(self, event: yaml.Event, value: Tree, size: int) -> None:
        if event.tag not in _STANDARD_TAGS:
            raise LineError(f"the tag {quote(event.tag)} has no meaning here; remove it", event.start_mark.line + 1)
        if event.anchor:
            self.anchors[event.anchor] = value, size

    def _alias(self, anchor: str, line: int) -> Tree:
        if anchor not in self.anchors:
            raise LineError(f"the alias {quote(anchor)} has no finished anchor above it; define it first", line)
        value, size = self.anchors[anchor]
        size += len(value) // 100 if isinstance(value, str) else 0
        self.values += size
        self.aliased += size
        if self.aliased > MAX_ALIASED_VALUES:
            raise LineError(f"its aliases expand past the limit of {MAX_ALIASED_VALUES:,} values; use fewer", line)
        return value


def parse_yaml(text: str) -> Tree:
    try:
        return _Builder().build(text)
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # newer libyaml has a limit too, and scans ahead of the events
            raise LineError(_TOO_DEEP, error.problem_mark.line + 1) from None
        opened = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
        nearby = "".join(text.splitlines()[max(error.problem_mark.line - 1, 0) : error.problem_mark.line + 1])
        fixes = (fix for mark, fix in _FIXES_BY_MARK.items() if mark in nearby)
        fix = next(fixes, "check the indentation, brackets and quotes")
        raise LineError(f"it is not YAML: {error.problem}{opened}; {fix}", error.problem_mark.line + 1) from None
    except yaml.YAMLError, UnicodeError:
        found = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, found.start()) + 1 if found else None
        raise LineError("it holds a control character, which YAML does not allow; remove it", line) from None


def _json_object(pairs: list[tuple[str, Tree]]) -> dict[str, Tree]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        raise KeyError(next(key for key, count in Counter(key for key, _ in pairs).items() if count > 1))
    return mapping


def parse_json(text: str) -> Tree:
    try:
        return json.loads(text, object_pairs_hook=_json_object, parse_int=str, parse_float=str, parse_constant=str)
    except json.JSONDecodeError as error:
        if not text.strip():
            return None
        fix = "JSON needs double quotes, also around a fraction, and allows no comment or trailing comma"
        fix = _FIXES_BY_MARK["```"] if text.startswith("```", error.pos) else fix
        raise LineError(f"it is not JSON: {error.msg.lower()} at column {error.colno}; {fix}", error.lineno) from None
    except RecursionError:
        raise LineError(_TOO_DEEP) from None
    except KeyError as error:
        line = None
        try:
            _Builder().build(_as_yaml(text))
        except (LineError, yaml.YAMLError) as located:
            line = getattr(located, "line", None)
        raise LineError(f"the key {quote(error.args[0])} is repeated; give it once", line) from None


def _as_yaml(text: str) -> str:
    """JSON is YAML, but for tabs. Python's JSON reader is faster, and tells no lines."""
    return text.replace("\t", " ")


def line_of(text: str, path: Sequence[Hashable]) -> int | None:
    """The line of the value that a path of keys and positions leads to, or of the last one found on the way."""
    builder, line = _Builder(keep_lines=True), None
    try:
        node = builder.build(_as_yaml(text))
    except yaml.YAMLError, LineError, UnicodeError:
        return None
    assert builder.lines is not None
    for step in path:
        lines = builder.lines.get(id(node), (None, {}))[1]
        if step not in lines or (isinstance(node, list) and step >= len(node)):  # type: ignore[operator]
            break
        line, node = lines[step], node[step]  # type: ignore[index, call-overload]
    return line

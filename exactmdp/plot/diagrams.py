"""The nodes and edges of a transition graph, and their spelling in Graphviz's DOT language."""

import html
import re
import textwrap
from collections.abc import Hashable
from dataclasses import dataclass, field
from unicodedata import east_asian_width

from exactmdp.display import tables
from exactmdp.model.intervals import Between
from exactmdp.model.mdp import MDP
from exactmdp.plot import canvas, typeset
from exactmdp.plot.subjects import Actions
from exactmdp.results.base import Result
from exactmdp.results.values import Value

NODE_TEXT, EDGE_TEXT = 13, 12  # points
_LINE = 22  # characters
_STRESS = {"color": f'"{canvas.ACCENT}"', "penwidth": "2.4"}


def _width(line: str) -> float:
    """In ems, were all its letters of full size."""
    text = html.unescape(re.sub("<.*?>", "", line)).replace("\N{HAIR SPACE}", "")
    return sum(0.35 if letter in " ,./()il" else 1 if east_asian_width(letter) == "W" else 0.66 for letter in text)


@dataclass(frozen=True)
class Label:
    """Lines in the HTML that Graphviz reads."""

    lines: tuple[str, ...] = ()

    @staticmethod
    def of_name(name: Hashable) -> Label:
        return Label(tuple(map(html.escape, textwrap.wrap(tables.label(name), _LINE))))

    @staticmethod
    def of_value(mdp: MDP, value: Value | Between | dict[str, Value], before: str = "") -> Label:
        if isinstance(value, Between):
            return Label((before + html.escape(repr(value)),))
        if isinstance(value, dict):
            parts = [Label.of_value(mdp, x, f"{html.escape(name)} ").lines for name, x in value.items() if x != 0]
            return Label((before.rstrip(", "), *(line for lines in parts for line in lines)))
        first, *rest = typeset.lines(typeset.as_given(mdp, value), typeset.GRAPHVIZ, _LINE, digits=12)
        return Label((before + first, *rest))

    def above(self, other: Label) -> Label:
        return Label(self.lines + other.lines)

    def extent(self, size: float) -> tuple[float, float]:
        """A generous width and height in points, for whichever font Graphviz finds."""
        widths = [_width(re.sub("<FONT.*?</FONT>", "", line)) * 0.3 + _width(line) * 0.7 for line in self.lines]
        return size * max(widths, default=0), size * sum(1.55 if "<SU" in line else 1.25 for line in self.lines)

    def dot(self) -> str:
        """Graphviz reads backslash escapes and entities in either kind of string."""
        lines = [line.replace("\\", "\\\\") for line in self.lines]
        if any("<" in line for line in lines):
            rows = "".join(f"<TR><TD>{line}</TD></TR>" for line in lines)  # a line break leaves no room for scripts
            return f"<{lines[0]}>" if len(lines) == 1 else f'<<TABLE BORDER="0" CELLPADDING="0">{rows}</TABLE>>'
        return '"' + r"\n".join(html.unescape(line).replace('"', r"\"").replace("&", "&amp;") for line in lines) + '"'


@dataclass
class Node:
    kind: str  # "state", "terminal", "action", or "start" for the tail of the arrow into a start
    label: Label = Label()
    attributes: dict[str, str] = field(default_factory=dict)


@dataclass
class Edge:
    tail: str
    head: str
    label: Label
    attributes: dict[str, str] = field(default_factory=dict)


class Diagram:
    """States are named ``s0``, ``s1`` and so on in the model's order, and actions ``a0``, ``a1``."""

    def __init__(self, mdp: MDP, result: Result | None, chosen: Actions) -> None:
        self.mdp = mdp
        self.nodes: dict[str, Node] = {}
        self.edges: list[Edge] = []
        self.names = {state: f"s{i}" for i, state in enumerate(mdp.states)}
        self.attributes = {"rankdir": "LR"}
        self._add_states(result)
        self._add_choices(chosen)

    def _add_states(self, result: Result | None) -> None:
        mdp = self.mdp
        terminal, rewards, start = set(mdp.terminal), mdp.state_rewards or {}, mdp.initial or {}
        for i, (state, name) in enumerate(self.names.items()):
            label = Label.of_name(state)
            if state in rewards:
                label = label.above(Label.of_value(mdp, rewards[state], "R = "))
            if result is not None:
                label = label.above(Label.of_value(mdp, result.values[state], f"{result.values.title} = "))
            self.nodes[name] = (
                Node("terminal", label, {"peripheries": "2"}) if state in terminal else Node("state", label)
            )
            if state in start:
                self.nodes[f"i{i}"] = Node("start", attributes={"shape": "none", "width": "0", "height": "0"})
                share = Label(("start",)) if start[state] == 1 else Label.of_value(mdp, start[state], "start ")
                self.edges.append(Edge(f"i{i}", name, share))

    def _add_choices(self, chosen: Actions) -> None:
        mdp = self.mdp
        pairs = [(state, action) for state in mdp.states for action in mdp.actions(state)]
        timing = {"takes ": mdp.durations or {}, "reward rate ": mdp.reward_rates or {}}
        is_chain = len({action for _, action in pairs}) == 1
        for k, (state, action) in enumerate(pairs):
            source, stress = self.names[state], {}
            named: Node | Edge = self.nodes[source]
            if not is_chain and (action is not None or len(mdp.actions(state)) > 1):
                stress = _STRESS if action in chosen.get(state, ()) else {}
                self.nodes[f"a{k}"] = Node("action", attributes={"shape": "point", "width": "0.1"} | stress)
                self.edges.append(named := Edge(source, f"a{k}", Label.of_name(action), {"arrowhead": "none"} | stress))
                source = f"a{k}"
            for words, given in timing.items():
                if action in given.get(state, ()):
                    named.label = named.label.above(Label.of_value(mdp, given[state][action], words))
            for probability, target, reward in mdp.outcomes(state, action):
                label = Label.of_value(mdp, probability)
                if reward != 0:
                    paid = Label.of_value(mdp, reward, label.lines[-1] + ", ")
                    label = Label(label.lines[:-1]).above(paid)
                self.edges.append(Edge(source, self.names[target], label, dict(stress)))

    def dot(self) -> str:
        def listed(label: Label, attributes: dict[str, str]) -> str:
            return "[" + ", ".join(f"{k}={v}" for k, v in ({"label": label.dot()} | attributes).items()) + "]"

        lines = [f"{key}={value}" for key, value in self.attributes.items()]
        lines += [
            f'node [fontname="Helvetica", fontsize={NODE_TEXT}]',
            f'edge [fontname="Helvetica", fontsize={EDGE_TEXT}]',
        ]
        lines += [f"{name} {listed(node.label, node.attributes)}" for name, node in self.nodes.items()]
        lines += [f"{edge.tail} -> {edge.head} {listed(edge.label, edge.attributes)}" for edge in self.edges]
        return "digraph {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"

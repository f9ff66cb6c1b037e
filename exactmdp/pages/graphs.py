"""A model's transition graph as SVG, placed and routed as in ``plot.graph`` but with no need of Graphviz."""

import cmath
import re

from exactmdp.model.mdp import MDP
from exactmdp.plot import placing, routing
from exactmdp.plot.diagrams import EDGE_TEXT, NODE_TEXT, Diagram, Edge, Label, Node

_VALUE = "−00.000"  # keeps room for the line that the script writes
_PHONE = 530  # points; a wider drawing gets a second form, turned on its side
_COLUMN = 660  # points; a wider drawing gets the whole width of the page
_RING_STATES = 8
_SMALLEST_SCALE, _LARGEST_SCALE = 0.56, 1.4
_SPANS = {"I": "italic", "SUB": "sub", "SUP": "sup"}


def _point(text: str) -> complex:
    """Graphviz has y upward."""
    x, y = text.strip('"').removeprefix("e,").split(",")
    return complex(float(x), -float(y))


def _pair(point: complex) -> str:
    return f"{point.real:z.0f} {point.imag:z.0f}"


def _spans(line: str) -> str:
    """Graphviz's tags as SVG's. The text between them is escaped already."""
    return re.sub(
        r"<(/?)(\w+)[^>]*>", lambda m: "</tspan>" if m[1] else f'<tspan class="{_SPANS.get(m[2], "")}">', line
    )


class _Drawing:
    def __init__(self, mdp: MDP, positions: placing.Positions) -> None:
        diagram = Diagram(mdp, None, {})
        for name in diagram.names.values():
            diagram.nodes[name].label = diagram.nodes[name].label.above(Label((_VALUE,)))
        routing.route(diagram, positions)
        pairs = [(i, k) for i, state in enumerate(mdp.states) for k in range(len(mdp.actions(state)))]
        self.choices = {f"a{n}": f' data-choice="{i} {k}"' for n, (i, k) in enumerate(pairs)}
        self.covered: list[complex] = []
        self.body = "".join([*map(self._edge, diagram.edges), *(self._node(*item) for item in diagram.nodes.items())])
        xs, ys = [p.real for p in self.covered], [p.imag for p in self.covered]
        self.corner = complex(min(xs) - 8, min(ys) - 8)
        self.size = complex(max(xs) + 8, max(ys) + 8) - self.corner

    def _text(self, label: Label, centre: complex, size: float) -> str:
        half = complex(*label.extent(size)) / 2
        self.covered += [centre - half, centre + half]
        lines = []
        for i, line in enumerate(label.lines):
            y = centre.imag + size * (1.25 * (i - (len(label.lines) - 1) / 2) + 0.35)
            is_value = line == _VALUE and i == len(label.lines) - 1
            rest = ' class="value">' if is_value else f">{_spans(line)}"
            lines.append(f'<text x="{centre.real:z.0f}" y="{y:z.0f}" font-size="{size}"{rest}</text>')
        return "".join(lines)

    def _edge(self, edge: Edge) -> str:
        *tips, start, out, back, end = map(_point, edge.attributes["pos"].split())
        self.covered += [start, end, (start + 3 * out + 3 * back + end) / 8]
        shapes = f'<path d="M{_pair(start)}C{_pair(out)} {_pair(back)} {_pair(end)}"/>'
        for tip in tips:
            wing = (tip - end) * 0.35j
            shapes += f'<polygon points="{_pair(tip)} {_pair(end + wing)} {_pair(end - wing)}"/>'
        choice = self.choices.get(edge.head) or self.choices.get(edge.tail, "")
        label = self._text(edge.label, _point(edge.attributes["lp"]), EDGE_TEXT)
        return f'<g class="{"edge" if tips else "edge stem"}"{choice}>{shapes}{label}</g>'

    def _node(self, name: str, node: Node) -> str:
        centre = _point(node.attributes["pos"])
        place = f'cx="{centre.real:z.0f}" cy="{centre.imag:z.0f}"'
        if node.kind in ("action", "start"):
            return f'<circle class="dot" {place} r="4"{self.choices[name]}/>' if node.kind == "action" else ""
        half = 36 * complex(float(node.attributes["width"]), float(node.attributes["height"]))
        rings = [half, half + 4 + 4j] if node.kind == "terminal" else [half]
        self.covered += [centre - rings[-1], centre + rings[-1]]
        shapes = "".join(f'<ellipse {place} rx="{ring.real:.0f}" ry="{ring.imag:.0f}"/>' for ring in rings)
        label = self._text(node.label, centre, NODE_TEXT)
        return f'<g class="node" role="button" data-state="{name[1:]}">{shapes}{label}</g>'

    def svg(self, kind: str, largest_scale: float) -> str:
        least, most = (f"{self.size.real * scale:.0f}px" for scale in (_SMALLEST_SCALE, largest_scale))
        return (
            f'<div class="scroll {kind}"><svg class="graph" viewBox="{_pair(self.corner)} {_pair(self.size)}" '
            f'style="min-width:{least};max-width:{most}">{self.body}</svg></div>'
        )


def _ring(positions: placing.Positions) -> placing.Positions:
    """The states in the same order round a circle, which wastes less room when there are few."""
    centre = sum(positions.values()) / len(positions)
    order = sorted(positions, key=lambda state: cmath.phase(positions[state] - centre))
    return {state: -cmath.rect(1, 2 * cmath.pi * i / len(order)) for i, state in enumerate(order)}


def graph(mdp: MDP) -> str:
    row, spread = placing.row(mdp), placing.spread(mdp)
    layouts = [row] if row else [spread, _ring(spread)] if len(mdp.states) <= _RING_STATES else [spread]
    wide, positions = min(((_Drawing(mdp, each), each) for each in layouts), key=lambda pair: abs(pair[0].size))
    kind = "broad" if wide.size.real > _COLUMN else "snug" if wide.size.real > 0.75 * _PHONE else ""
    if wide.size.real > _PHONE:
        tall = _Drawing(mdp, {state: point * -1j for state, point in positions.items()})
        if tall.size.real < 0.9 * wide.size.real:
            return wide.svg(f"wide {kind}", _LARGEST_SCALE) + tall.svg("tall", 1)
    return wide.svg(kind, _LARGEST_SCALE)

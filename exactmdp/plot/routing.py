"""Curves and labels for a graph whose states have fixed places.

Graphviz would draw such edges straight, through whatever is in the way, and drop their labels on one another. Here
each action's dot, each edge and each label in turn takes the least crowded of a few candidate places.
Points are complex numbers, and lengths are in points.
"""

import itertools
from collections import Counter

import numpy as np
from scipy.spatial.distance import pdist

from exactmdp.algebra.arrays import Array
from exactmdp.errors import ExactMDPError
from exactmdp.plot.diagrams import EDGE_TEXT, NODE_TEXT, Diagram, Edge
from exactmdp.plot.placing import Positions

_ARROW, _DOT, _CLEARANCE = 10, 4, 9
_MOST_INK = 600  # points of nearby curves that are looked at; among more, no place is clear anyway
_DIRECTIONS = np.exp(1j * np.pi * (0.5 + np.array([0, 8, 4, 12, 2, 14, 6, 10, 1, 15, 7, 9, 3, 13, 5, 11]) / 8))
_BENDS = np.array([0, *(sign * k for k in (0.2, 0.36, 0.52, 0.7, 0.9, 1.15) for sign in (1, -1))])
_TIMES = np.linspace(0, 1, 33)
_BERNSTEIN = np.array([(1 - _TIMES) ** 3, 3 * _TIMES * (1 - _TIMES) ** 2, 3 * _TIMES**2 * (1 - _TIMES), _TIMES**3])


def _text(point: complex) -> str:
    return f"{point.real:z.1f},{point.imag:z.1f}"


def _around(count: int) -> Array:
    """Directions all round, at least twice as many as are needed."""
    return _DIRECTIONS if 2 * count <= len(_DIRECTIONS) else np.exp(1j * np.pi * np.arange(2 * count) / count)


def _overlaps(centres: Array, half: complex, others: Array, halves: Array | complex) -> Array:
    """For a box at each centre, the number of other boxes that it meets. A half is half a width and height."""
    gaps, reach = centres[..., None] - others, half + halves
    return ((np.abs(gaps.real) < reach.real) & (np.abs(gaps.imag) < reach.imag)).sum(axis=-1)


class _Page:
    """What has been drawn so far: boxes around nodes and labels, and points along the curves."""

    def __init__(self) -> None:
        self.centres, self.halves, self.ink = (np.zeros(0, complex) for _ in range(3))

    def add_box(self, centre: complex, half: complex) -> None:
        self.centres, self.halves = np.append(self.centres, centre), np.append(self.halves, half)

    def add_curve(self, points: Array) -> None:
        self.ink = np.append(self.ink, points)

    def crowding(self, centres: Array, half: complex) -> Array:
        """The cost of a box at each centre: much for meeting a node or label, and some for covering a curve."""
        low, high = (complex(f(centres.real), f(centres.imag)) for f in (np.min, np.max))
        middle, reach = np.array([(low + high) / 2]), (high - low) / 2 + half
        ink = self.ink[_overlaps(self.ink, 0, middle, reach) > 0]
        ink = ink[:: 1 + len(ink) // _MOST_INK]
        gaps = self.centres - middle
        near = (np.abs(gaps.real) < reach.real + self.halves.real) & (np.abs(gaps.imag) < reach.imag + self.halves.imag)
        return 10 * _overlaps(centres, half, self.centres[near], self.halves[near]) + _overlaps(centres, half, ink, 0)


class _Router:
    def __init__(self, diagram: Diagram, positions: Positions) -> None:
        self.diagram, self.page = diagram, _Page()
        self.radii = {name: self._radii(name) for name in diagram.nodes}
        self.choices = Counter(edge.tail for edge in diagram.edges if diagram.nodes[edge.head].kind == "action")
        self.unit = self._unit()
        points = np.array(list(positions.values()))
        nearest = pdist(np.c_[points.real, points.imag]).min(initial=np.inf) if len(points) > 1 else 1
        self.places = {diagram.names[state]: point * self.unit / nearest for state, point in positions.items()}
        if max(np.ptp(points.real), np.ptp(points.imag)) / nearest > 10 * len(points) + 10:
            raise ExactMDPError("positions: two states are so close that the picture would be vast; spread them evenly")
        self.joined = Counter((edge.tail, edge.head) for edge in diagram.edges)
        for name, place in self.places.items():
            self.page.add_box(place, self.radii[name] + (2 + 2j))

    def _radii(self, name: str) -> complex:
        node = self.diagram.nodes[name]
        if node.kind in ("action", "start"):
            return (1 + 1j) * _DOT * (node.kind == "action")
        width, height = node.label.extent(NODE_TEXT)
        return complex(max(0.66 * width + 5, 19), max(0.66 * height + 5, 19)) + (4 + 4j) * (node.kind == "terminal")

    def _unit(self) -> float:
        """The distance between the two nearest states."""
        widest = max((edge.label.extent(EDGE_TEXT)[0] for edge in self.diagram.edges), default=0)
        between = 42 + widest if not self.choices else 90 + 1.5 * widest + 24 * max(self.choices.values())
        return 2 * max(max(r.real, r.imag) for r in self.radii.values()) + between

    def _rim(self, name: str, directions: Array) -> Array:
        """Where rays from a node's centre leave it."""
        radii = self.radii[name] + (1e-6 + 1e-6j)
        return self.places[name] + directions / np.hypot(directions.real / radii.real, directions.imag / radii.imag)

    def route(self) -> None:
        nodes, edges = self.diagram.nodes, self.diagram.edges
        stems = [edge for edge in edges if nodes[edge.head].kind == "action"]
        starts = [edge for edge in edges if nodes[edge.tail].kind == "start"]
        outcomes = [edge for edge in edges if nodes[edge.head].kind != "action" and nodes[edge.tail].kind != "start"]
        targets: dict[str, list[complex]] = {}
        for edge in outcomes:
            targets.setdefault(edge.tail, []).append(self.places[edge.head])
        curves = []
        for edge in sorted(stems, key=lambda stem: set(targets[stem.head]) == {self.places[stem.tail]}):
            self._place_beside(edge.head, edge.tail, targets[edge.head])
            curves.append((edge, self._draw(edge, self._arcs(edge, np.zeros(1)))))
        for edge in sorted(outcomes, key=lambda e: abs(self.places[e.head] - self.places[e.tail]) or np.inf):
            curves.append((edge, self._draw(edge, self._loops(edge) if edge.head == edge.tail else self._bent(edge))))
        for edge, points in curves:
            self._label(edge, points)
        for edge in starts:
            self._place_beside(edge.tail, edge.head, [])
            self._label(edge, self._draw(edge, self._arcs(edge, np.zeros(1))))
        for name, node in nodes.items():
            node.attributes["pos"] = f'"{_text(self.places[name])}"'
            if node.kind in ("state", "terminal"):
                inner = (self.radii[name] - (4 + 4j) * (node.kind == "terminal")) / 36
                node.attributes |= {"fixedsize": "true", "width": f"{inner.real:.2f}", "height": f"{inner.imag:.2f}"}

    def _place_beside(self, name: str, state: str, targets: list[complex]) -> None:
        """An action's dot leans towards where it leads, a little to the left, so that the way back passes it by."""
        centre, room = self.places[state], self.unit / 2 - max(self.radii[state].real, self.radii[state].imag)
        ways = _around(self.choices[state] + 1)
        rims = self._rim(state, ways)
        candidates = rims + ways * (38 if not targets else 0.75 * room if set(targets) != {centre} else 58)
        pull = sum((target - centre) / abs(target - centre) for target in targets if target != centre)
        wanted = pull / abs(pull) * np.exp(0.55j) if abs(pull) > 0.1 else 1j if targets else -1
        stems = rims[:, None] + (candidates - rims)[:, None] * np.linspace(0.45, 1, 5)
        cost = self.page.crowding(stems, 8 + 8j).sum(axis=1) + self.page.crowding(candidates, 22 + 22j)
        best = np.where(np.isin(candidates, self.page.centres), np.inf, cost + 4 * np.abs(ways - wanted)).argmin()
        self.places[name] = complex(candidates[best])
        self.page.add_box(self.places[name], self.radii[name] + (3 + 3j))

    def _bent(self, edge: Edge) -> Array:
        """Edges that run both ways between two nodes each keep to their left."""
        is_paired = (edge.head, edge.tail) in self.joined and self.diagram.nodes[edge.head].kind != "action"
        more = 1.15 + 0.2 * np.arange(1, self.joined[edge.tail, edge.head])
        return self._arcs(edge, np.concatenate([_BENDS[3:] if is_paired else _BENDS, more, -more]))

    def _arcs(self, edge: Edge, bends: Array) -> Array:
        """For each angle from the straight line, the four control points of a curve, and the tip of its arrow."""
        way = self.places[edge.head] - self.places[edge.tail]
        way = way / abs(way) if way else 1
        leaving, arriving = way * np.exp(1j * bends), -way * np.exp(-1j * bends)
        return self._curves(edge, leaving, arriving, None)

    def _loops(self, edge: Edge) -> Array:
        reaches = 36 + 24 * np.arange(1 + self.joined[edge.tail, edge.head] // 4)
        ways = np.tile(_DIRECTIONS, len(reaches))
        return self._curves(edge, ways * np.exp(0.42j), ways * np.exp(-0.42j), reaches.repeat(len(_DIRECTIONS)))

    def _curves(self, edge: Edge, leaving: Array, arriving: Array, reach: Array | None) -> Array:
        start, tip = self._rim(edge.tail, leaving), self._rim(edge.head, arriving)
        end = tip + arriving * _ARROW * ("arrowhead" not in edge.attributes)
        out, back = (np.abs(end - start) / 2.8,) * 2 if reach is None else (reach, reach - _ARROW)
        return np.array([start, start + out * leaving, end + back * arriving, end, tip]).T

    def _draw(self, edge: Edge, candidates: Array) -> Array:
        """Take the least crowded curve, or of equals the first. Returns points along it."""
        points = candidates[:, :4] @ _BERNSTEIN
        apart = np.abs(points - points[:, :1]).clip(max=np.abs(points - candidates[:, 4:]))
        crowding = self.page.crowding(points, (1 + 1j) * _CLEARANCE / 2) * (apart > 14)
        cost = crowding.sum(axis=1) + 3 * self.page.crowding(candidates[:, 3], 4 + 4j) + 0.8 * np.arange(len(points))
        is_taken = np.isin(points[:, len(_TIMES) // 2], self.page.ink)
        best = np.where(is_taken, np.inf, cost).argmin()
        *controls, tip = candidates[best].tolist()
        arrow = [] if "arrowhead" in edge.attributes else [f"e,{_text(tip)}"]
        edge.attributes["pos"] = '"' + " ".join([*arrow, *map(_text, controls)]) + '"'
        self.page.add_curve(np.append(points[best], (tip + controls[-1]) / 2))
        return points[best]

    def _label(self, edge: Edge, points: Array) -> None:
        """Beside the curve, near its middle, and for choice on its outer side, or else its left."""
        half = complex(*edge.label.extent(EDGE_TEXT)) / 2 + (1 + 0j)
        middle, candidates = len(points) // 2, []
        bulge = points[middle] - (points[0] + points[-1]) / 2 + 0.001j * (points[-1] - points[0])
        for offset, side in itertools.product((0, -3, 3, -6, 6, -9, 9, -12, 12), (1, -1)):
            normal = 1j * (points[middle + offset + 1] - points[middle + offset - 1]) or 1j
            normal *= side * (1 if (normal / bulge).real >= 0 else -1) / abs(normal)
            reach = abs(normal.real) * half.real + abs(normal.imag) * half.imag
            candidates.append(points[middle + offset] + normal * (reach + 2))
        cost = self.page.crowding(np.array(candidates), half) + 0.1 * self.page.crowding(
            np.array(candidates), half + 5 + 4j
        )
        best = candidates[(cost + 0.1 * np.arange(len(cost))).argmin()]
        edge.attributes["lp"] = f'"{_text(best)}"'
        self.page.add_box(best, half)


def route(diagram: Diagram, positions: Positions) -> None:
    """Give every node, edge and label its place, and tell Graphviz to keep them."""
    _Router(diagram, positions).route()
    diagram.attributes = {"layout": "nop2", "pad": "0.15"}

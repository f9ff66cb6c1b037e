"""The transition graph, in Graphviz's DOT language."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from exactmdp.errors import ExactMDPError, one_of, quote
from exactmdp.extras import require
from exactmdp.model.mdp import MDP
from exactmdp.plot import placing, routing, subjects
from exactmdp.plot.diagrams import Diagram
from exactmdp.results.base import Result

_FORMATS = ("svg", "png", "pdf", "dot", "gv")
_MOST_EDGES_IN_LAYERS = 150  # the layered layout takes minutes on a large graph with cycles
_LARGEST_PNG = "200,200"  # inches; at 150 dots to the inch, Graphviz can write no more


@dataclass(frozen=True)
class Graph:
    """A drawing that shows itself in a notebook. ``dot`` is its source, which needs no extra."""

    dot: str

    def __str__(self) -> str:
        return self.dot

    def render(self, format: str = "svg") -> bytes:
        """The picture as ``"svg"``, ``"png"`` or ``"pdf"``, or its source as ``"dot"``."""
        if one_of("format", format, _FORMATS) in ("dot", "gv"):
            return self.dot.encode()
        drawing = require("pygraphviz", "plot").AGraph(string=self.dot)
        is_placed = drawing.graph_attr.get("layout") == "nop2"
        if format == "png":
            drawing.graph_attr.update(dpi="150", size=_LARGEST_PNG)
        return bytes(drawing.draw(format=format, prog="nop2" if is_placed else "dot"))

    def save(self, path: str | PathLike[str]) -> None:
        """Write a file, in the format that its name ends with."""
        content = self.render(Path(path).suffix.lstrip(".").lower())
        try:
            Path(path).write_bytes(content)
        except OSError as error:
            raise ExactMDPError(f"cannot write {quote(str(path))}: {error.strerror}; choose another path") from None

    def _repr_svg_(self) -> str:
        return self.render().decode()


def graph(
    subject: MDP | Result,
    *,
    policy: object = None,
    positions: Mapping[Any, Sequence[float]] | Callable[[Any], Sequence[float]] | None = None,
    max_edges: int = 1000,
) -> Graph:
    """The transition graph: a ring for each state, a dot for each action, and "probability, reward" on each outcome.

    Given a result, it adds the values, and a solution's greedy actions stand out; or those of ``policy`` do.
    A chain, or a model with only one action, has no dots.

    ``positions`` is ``{state: (x, y)}`` or a function of the state, with y upward, on any scale. Without it, a walk
    whose states are each joined only to those beside them is laid out in a row.

    >>> import exactmdp as em
    >>> print(em.plot.graph(em.examples.recycling_robot()).dot)
    digraph {
    ...
      a0 -> s1 [label=<1 − <I>α</I>, <I>r</I>...<SUB>search</SUB>...
    ...
    """
    mdp = subjects.model_of(subject)
    store = mdp.definition.store
    edges = len(store.targets) + len(store.actions)
    if edges > max_edges:
        raise ExactMDPError(
            f"plot.graph: {edges:,} edges are too many to read; raise max_edges, or draw one state with plot.backup"
        )
    result = subjects.single_result(subject, "plot.graph")
    places = placing.row(mdp) if positions is None else placing.read_positions(mdp, positions)
    diagram = Diagram(
        mdp,
        result if mdp.definition.has_rewards and not mdp.definition.is_uncounted else None,
        subjects.marked_actions(mdp, result, policy),
    )
    if places is not None or len(diagram.edges) > _MOST_EDGES_IN_LAYERS:
        routing.route(diagram, places or placing.spread(mdp))
    return Graph(diagram.dot())

"""Backup diagrams: the tree that one Bellman equation sums over."""

import itertools
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

import numpy as np
lazy from matplotlib.axes import Axes

from exactmdp.errors import ExactMDPError, quote
from exactmdp.model.mdp import MDP, check_model
from exactmdp.plot import canvas, subjects, typeset
from exactmdp.results.base import Result
from exactmdp.results.evaluation import Evaluation
from exactmdp.results.values import Value

_MOST_LEAVES = 60
_TEXT = 10  # points
_WIDEST_FORMULA = 100  # points; a wider one goes to the key
_ALONG_EDGE = 0.68  # where an outcome's label lies
_WORDS, _LETTERS = ("prob.", "reward"), ("p:", "r:")
_NAME_LINE = 16  # characters
_MARKERS = {"state": ("o", 15, "white"), "terminal": ("s", 13, "#cccccc"), "action": ("o", 8, canvas.INK)}
_ALL: Hashable = type("All", (), {"__repr__": lambda _: "all"})()  # None may name an action


@dataclass
class _Node:
    kind: str  # "state", "terminal" or "action"
    label: str
    outcome: tuple[str, ...] = ()  # the probability and the reward on the edge that leads here
    best: bool = False
    children: list[_Node] = field(default_factory=list)
    x: float = 0

    def edge(self, words: tuple[str, str]) -> str:
        return "\n".join(f"{word} {text}" for word, text in zip(words, self.outcome, strict=False))

    def leaves(self) -> int:
        return sum(child.leaves() for child in self.children) or 1

    def slot(self) -> float:
        """The width, in points, that each leaf needs if no two labels below this node are to meet."""
        label, edge = (typeset.extent(text, _TEXT)[0] for text in (self.label, self.edge(_WORDS)))
        own = (label + 26) / self.leaves() if self.children else max(label + 10, (edge + 8) / _ALONG_EDGE)
        return max([own, *(child.slot() for child in self.children)])

    def depth(self) -> float:
        """The height, in points, of the tallest label of a leaf."""
        return max(child.depth() for child in self.children) if self.children else typeset.extent(self.label, _TEXT)[1]


def backup(
    subject: MDP | Result, state: Hashable, action: Hashable = _ALL, *, policy: object = None, ax: Axes | None = None
) -> Axes:
    """The backup diagram of V(state), or with an action of Q(state, action).

    Rings are states, dots are actions and squares are terminal. An arc marks a choice of the best action; under a
    policy there is none. Given a result, the nodes show their values and the greedy actions stand out.

    Parameters
    ----------
    subject
        A model, or a result.
    policy
        Draw only the actions that this policy takes.
    """
    mdp = subjects.model_of(subject)
    optimal = policy is None and not isinstance(subject, Evaluation)
    tree = _Tree(mdp, subjects.single_result(subject, "plot.backup"), policy, optimal)
    root = tree.state(state, 0, 2) if action is _ALL else tree.action(state, action, 0, 2)
    if root.leaves() > _MOST_LEAVES:
        raise ExactMDPError(
            f"plot.backup: state {quote(state)} has {root.leaves():,} branches, too many to read; "
            "name one action, or give a policy"
        )
    width = max(290, max(root.slot(), 56) * (root.leaves() + 0.8) + 20)
    room = width - 20 if ax is None else canvas.room(canvas.axes(ax))[0]
    caption = tree.caption.text(max(room, 120))
    ax = canvas.axes(ax, width / 72, (270 + root.depth() + tree.caption.height(caption)) / 72)
    _place(root, itertools.count())
    _draw(ax, root, 0, mdp.objective if optimal else "", _WORDS if room >= width - 20 else _LETTERS)
    ax.set(xlim=(-0.9, root.leaves() - 0.1), ylim=(-2.15 - root.depth() / 105, 0.35))
    ax.axis("off")
    canvas.write_beneath(ax, caption)
    if caption:
        canvas.reserve(ax, 0, tree.caption.height(caption))
    return ax


class _Tree:
    def __init__(self, mdp: MDP, result: Result | None, policy: object, optimal: bool) -> None:
        check_model(mdp)  # the next state's value needs one step fewer
        self.mdp, self.result, self.optimal = mdp, result, optimal
        self.taken = None if policy is None else subjects.actions_taken(mdp, policy)
        self.steps_left = mdp.horizon if result is None else result.steps_left
        self.caption = canvas.Caption()

    def _number(self, value: Value) -> str:
        """A formula on one line if that is narrow, or else with its fraction stacked, or else in the key."""
        if not typeset.has_symbols(value):
            return typeset.constant(value)
        for form in (typeset.inline, typeset.stacked):
            if "\n" not in (text := form(value)) and typeset.extent(text, _TEXT)[0] <= _WIDEST_FORMULA:
                return text
        return self.caption.refer(value)

    def _stage(self, steps_taken: int) -> Result | None:
        """With a horizon, the next state has one step fewer left."""
        if self.result is None or self.steps_left is None or not steps_taken:
            return self.result
        return self.result.stage(self.steps_left - steps_taken)

    def state(self, state: Hashable, steps_taken: int, depth: int) -> _Node:
        actions, result = self.mdp.actions(state), self._stage(steps_taken)
        value = "" if result is None else "\n" + self._number(result.values[state])
        node = _Node("state" if actions else "terminal", typeset.wrapped(state, _NAME_LINE) + value)
        if depth and steps_taken != self.steps_left:
            taken = actions if self.taken is None else self.taken.get(state, ())
            node.children = [self.action(state, action, steps_taken, depth - 1) for action in taken]
        return node

    def action(self, state: Hashable, action: Hashable, steps_taken: int, depth: int) -> _Node:
        outcomes, result = self.mdp.outcomes(state, action), self._stage(steps_taken)
        names = [state] * (depth == 2) + [action] * (action is not None)
        node = _Node("action", typeset.wrapped(", ".join(map(str, names)), _NAME_LINE * max(depth, 1)))
        if result is not None:
            node.label += "\n" + self._number(result.q_values[state, action])
            node.best = self.optimal and depth < 2 and action in result.greedy_actions[state]
        for probability, target, reward in outcomes if depth else ():
            child = self.state(target, steps_taken + 1, depth - 1)
            paid = reward + (self.mdp.state_rewards or {}).get(state, 0)
            child.outcome = tuple(self._number(typeset.as_given(self.mdp, x)) for x in (probability, paid))
            node.children.append(child)
        return node


def _place(node: _Node, slots: Iterator[int]) -> None:
    for child in node.children:
        _place(child, slots)
    node.x = (node.children[0].x + node.children[-1].x) / 2 if node.children else next(slots)


def _draw(ax: Axes, node: _Node, level: int, choice: str, words: tuple[str, str], *, is_left: bool = False) -> None:
    y = -level
    for child in node.children:
        colour, width = (canvas.ACCENT, 2.2) if child.best else (canvas.INK, 0.9)
        ax.plot([node.x, child.x], [y, y - 1], color=colour, linewidth=width, zorder=1)
        if child.outcome:
            box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
            x = node.x + _ALONG_EDGE * (child.x - node.x)
            ax.text(x, y - _ALONG_EDGE, child.edge(words), ha="center", va="center", size=_TEXT - 1, bbox=box)
        _draw(ax, child, level + 1, choice, words, is_left=child.x < node.x)
    if choice and node.kind == "state" and len(node.children) > 1:
        along = np.linspace(-1, 1, 30)
        xs = node.x + 0.3 * along * (node.children[-1].x - node.x)
        ax.plot(xs, y - 0.3 - 0.08 * (1 - along**2), color=canvas.INK, linewidth=0.9)
        ax.annotate(
            choice, (xs[0], y - 0.3), (-5, 3), textcoords="offset points", ha="right", size=_TEXT, style="italic"
        )
    marker, size, fill = _MARKERS[node.kind]
    ax.plot(node.x, y, marker, markersize=size, markerfacecolor=fill, markeredgecolor=canvas.INK, zorder=2)
    offset, ha, va = ((11, 2), "left", "bottom") if node.children else ((0, -12), "center", "top")
    if node.children and level:  # on the side away from the edge that comes down to it
        offset, ha, va = ((-11, 0), "right", "center") if is_left else ((11, 0), "left", "center")
    box = {"facecolor": "white", "edgecolor": "none", "pad": 0.5, "alpha": 0.8}
    ax.annotate(node.label, (node.x, y), offset, textcoords="offset points", ha=ha, va=va, size=_TEXT, bbox=box)

"""What all the panels of a grid share: walls, cliffs, borders, the words in the corners, and the axes."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import sympy
lazy from matplotlib.axes import Axes

from exactmdp.algebra.arrays import Array
from exactmdp.display import tables
from exactmdp.extras import require
from exactmdp.plot import canvas, typeset
from exactmdp.plot.boards import Board, Cell
from exactmdp.plot.landmarks import Landmarks
from exactmdp.plot.subjects import as_float

ROOM_FOR_CORNERS = 36  # the side of a cell, in points, that holds a letter in a corner beside its value
_ROOM_FOR_WORDS = 62
_LETTER = 4.8  # points, across a letter of the smallest text
_WALL, _CLIFF, _START = (0.35, 0.35, 0.35, 1.0), "#f3e3c3", "#1b7a43"
_RULE = "#777777"
_CORNERS = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])


def write(ax: Axes, x: float, y: float, text: str, size: float, **style: Any) -> None:
    """Text inside the axes, which the figure's layout need not measure."""
    usual: dict[str, Any] = {"ha": "center", "va": "center_baseline", "color": canvas.INK, "zorder": 6}
    ax.text(x, y, text, size=size, in_layout=False, **usual | style)


def polygons(ax: Axes, corners: Sequence[Array], **style: Any) -> None:
    if len(corners):
        ax.add_collection(require("matplotlib.collections", "plot").PolyCollection(corners, **style), autolim=False)


def squares(cells: Iterable[Cell], side: float = 1) -> list[Array]:
    return [(column, row) + side / 2 * _CORNERS for row, column in cells]


def signed(reward: sympy.Expr) -> str:
    """A reward with its sign, and as a decimal if that is short and exact."""
    if typeset.has_symbols(reward):
        return typeset.inline(reward, 1000)
    number = as_float(reward)
    text = typeset.constant(number if reward.is_Rational and (reward * 1000).is_Integer and reward.q > 1 else reward)
    return "+" * (number > 0 and text[0] != "≈") + text


class Scenery:
    def __init__(self, board: Board, labels: Sequence[str] | None) -> None:
        self.board, self.marks, self.labels = board, Landmarks(board), self._axis_labels(board, labels)

    @staticmethod
    def _axis_labels(board: Board, labels: Sequence[str] | None) -> Sequence[str]:
        """The names of a state's first number and its second."""
        fields = getattr(next(iter(board.cells), None), "_fields", None)
        usual = ("", "") if board.moves else ("first number of the state", "second number of the state")
        return [typeset.plain(label, 80) for label in labels or fields or usual] if board.axes else ("", "")

    def explain(self, caption: canvas.Caption, side: float) -> None:
        marks, say = self.marks, caption.sentences.append
        verb = "pays" if self.board.mdp.objective == "max" else "costs"
        if marks.starts and side < _ROOM_FOR_WORDS:
            say("S is the start." if side >= ROOM_FOR_CORNERS else "A thick border marks the start.")
        if any(marks.exits.values()) and marks.pays_on_entry:
            step = canvas.unbroken(signed(marks.step_reward))
            besides = "" if marks.step_reward == 0 else f", on top of the move's {step}"
            say(f"An exit (double border) shows what entering it {verb}{besides}; its own value is 0.")
        elif marks.exits:
            say("A double border marks an exit.")
        for letter, jump in zip("ABCDEFGH", marks.jumps.values(), strict=False):
            say(f"Every move from {letter} leads to {letter}′ and {verb} {canvas.unbroken(signed(jump.reward))}.")
        if marks.cliffs:
            say("A step off the cliff leads back to the start.")
        if marks.wind:
            say("The wind is given under each column.")

    def draw(self, ax: Axes, side: float, *, ruled: bool, named: bool) -> None:
        """``side`` is a cell's, in points. With ``named``, a state that the axes do not name is named in it."""
        (height, width), marks = self.board.shape, self.marks
        walls = np.array([[state is None for state in row] for row in self.board.rows])
        if walls.any():
            blank = _WALL if self.board.mdp.grid else (0.9, 0.9, 0.9, 1.0)
            ax.imshow(np.where(walls[..., None], blank, 0.0), interpolation="nearest", zorder=1)
        if ruled:
            ax.hlines(np.arange(height - 1) + 0.5, -0.5, width - 0.5, color=_RULE, linewidth=0.6)
            ax.vlines(np.arange(width - 1) + 0.5, -0.5, height - 0.5, color=_RULE, linewidth=0.6)
        self._cliffs(ax, side)
        border: dict[str, Any] = {"facecolor": "none", "zorder": 4}
        polygons(ax, squares(marks.exits, 0.86), edgecolor=canvas.INK, linewidth=0.9, gid="exits", **border)
        polygons(
            ax, squares(marks.starts, max(1 - 2 / side, 0.9)), edgecolor=_START, linewidth=2, gid="start", **border
        )
        self._corners(ax, side, named)
        self._axes(ax, side)

    def _cliffs(self, ax: Axes, side: float) -> None:
        cliffs = self.marks.cliffs
        style = {"facecolor": _CLIFF, "edgecolor": "#a8875a", "hatch": "///", "linewidth": 0, "zorder": 3}
        polygons(ax, squares(cliffs), gid="cliff", **style)
        runs = itertools.groupby(enumerate(sorted(cliffs)), lambda at: (at[1][0], at[1][1] - at[0], cliffs[at[1]]))
        for (row, _, reward), run in runs:
            columns = [column for _, (_, column) in run]
            fits_one_line = len(columns) * side > 70
            text = "cliff" + (": " if fits_one_line else "\n") + signed(reward)
            box = {"facecolor": _CLIFF, "edgecolor": "none", "pad": 2}
            write(ax, float(np.mean(columns)), row, text, 10 if fits_one_line else typeset.SMALLEST, bbox=box)

    def _corners(self, ax: Axes, side: float, named: bool) -> None:
        tags: dict[Cell, list[str]] = {}
        if side >= ROOM_FOR_CORNERS:
            tags = {cell: ["start" if side >= _ROOM_FOR_WORDS else "S"] for cell in self.marks.starts}
        for letter, (cell, jump) in zip("ABCDEFGH", self.marks.jumps.items(), strict=False):
            tags.setdefault(cell, []).append(letter)
            tags.setdefault(jump.target, []).append(letter + "′")
        inset, badge = 0.5 - 3.5 / side, {"facecolor": "white", "edgecolor": "none", "pad": 1}
        style = {"ha": "left", "va": "top", "weight": "bold", "bbox": badge}
        for (row, column), words in tags.items():
            write(ax, column - inset, row - inset, " ".join(words), typeset.SMALLEST, **style)
        if named and self.board.axes is None and side >= ROOM_FOR_CORNERS:
            letters = max(int(self._share_for_names * side / _LETTER), 4)
            for (row, column), state in self.board.states.items():
                name = typeset.wrapped(state, letters, 1 + (side > 90))
                write(ax, column - 0.39, row + 0.4, name, typeset.SMALLEST, ha="left", va="bottom", color="#444444")

    @property
    def _share_for_names(self) -> float:
        """Of a cell's width. A name stops short of a downward arrow."""
        return 0.38 if self.board.moves else 0.82

    def side_for_names(self) -> float:
        """The side of a cell that holds every state's name, if the axes do not name them."""
        longest = 0 if self.board.axes else max(len(tables.label(state)) for state in ["", *self.board.cells])
        return longest and max((longest + 0.1) * _LETTER / self._share_for_names, 50)

    def _axes(self, ax: Axes, side: float) -> None:
        (height, width), wind = self.board.shape, self.marks.wind
        ax.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5), aspect="equal")
        ticks: list[dict[int, str]] = [{}, {}]
        for found, axis, drawn in zip(ticks, self.board.axes or (), (ax.yaxis, ax.xaxis), strict=False):
            found.update(_spaced([typeset.plain(tick) for tick in axis.ticks], side, upward=drawn is ax.yaxis))
            drawn.set_label_text(self.labels[axis.component], size=canvas.CAPTION_SIZE)
        for column, push in enumerate(wind):
            ticks[1][column] = ticks[1].get(column, "") + (f"\n{'↑' if push > 0 else '↓'}{abs(push)}" if push else "")
        for found, drawn in zip(ticks, (ax.yaxis, ax.xaxis), strict=True):
            drawn.set_ticks(list(found), list(found.values()))
        ax.tick_params(length=0 if side >= 20 else 3, labelsize=typeset.SMALLEST, labelcolor="#555555")


def _spaced(ticks: list[str], side: float, *, upward: bool) -> dict[int, str]:
    """Every tick, or every second, fifth or tenth and so on, counted from the lowest."""
    needed = (8 + 5.5 * max(map(len, ticks))) / side
    gap = next(m * 10**power for power in itertools.count() for m in (1, 2, 5) if m * 10**power >= needed)
    from_last = upward and ticks[0] != "0"
    return {i: tick for i, tick in enumerate(ticks) if (len(ticks) - 1 - i if from_last else i) % gap == 0}

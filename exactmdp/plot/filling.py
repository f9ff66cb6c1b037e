"""What goes into the cells of a grid: labels fitted to their room, exits and arrows."""

import math
from collections.abc import Collection, Hashable, Iterator
from typing import Any

import numpy as np
import sympy
lazy from matplotlib.axes import Axes

from exactmdp.algebra.arrays import Array
from exactmdp.display import tables
from exactmdp.errors import ExactMDPError, fixing
from exactmdp.plot import canvas, colours, typeset
from exactmdp.plot.boards import Cell
from exactmdp.plot.scenery import ROOM_FOR_CORNERS, Scenery, polygons, signed, squares, write
from exactmdp.plot.subjects import Actions, Frame, as_float, coordinate
from exactmdp.results.values import Value

_LARGEST_TEXT = 12
_MOST_ARROWS = 10_000
MOST_LABELS = 500  # of exits, or of regions
_SMALL_CELL = 20
_AS_ZEROS = str.maketrans("123456789", "0" * 9)


class Filling:
    """The frames of one picture, on one colour scale and in one size of text.

    Lengths are in points. ``fit`` is given the side of a cell before any frame is drawn.
    """

    most_cells_with_text = 400
    names_states = True

    def __init__(self, scenery: Scenery, frames: list[Frame], places: int | None) -> None:
        self.scenery, self.board, self.frames = scenery, scenery.board, frames
        self.exits, self.caption = scenery.marks.exits, canvas.Caption()
        self.heights = [{key: as_float(value) for key, value in self.entries(frame)} for frame in frames]
        numbers = np.array([x for heights in self.heights for x in heights.values() if math.isfinite(x)])
        self.scale = colours.Scale(numbers, self.board.mdp.objective)
        self.places = _usual_places(numbers) if places is None else places
        self.has_text = self._is_small = len(self.board.states) <= self.most_cells_with_text
        self._has_formulas = any(typeset.has_symbols(value) for frame in frames for _, value in self.entries(frame))
        if self._has_formulas and not self.has_text:
            raise ExactMDPError(
                f"plot.grid: {len(self.board.states):,} cells of formulas are too many to read; "
                f"fix the parameters with {fixing()}"
            )
        contents = dict.fromkeys(content for frame in frames if self.has_text for content in self.contents(frame))
        self.labels = self._in_full = {content: self._label(content) for content in contents}
        self.side, self.size = 0.0, 0.0

    def entries(self, frame: Frame) -> Iterator[tuple[Any, Value]]:
        """The values that are coloured."""
        yield from ()

    def contents(self, frame: Frame) -> Iterator[Value | str]:
        """All that is written in the cells: values, and names as text."""
        return (value for _, value in self.entries(frame))

    def side_around(self, width: float, height: float, size: float) -> float:
        """The side of a cell that holds a label of this extent, in text of this size."""
        raise NotImplementedError

    def paint(self, ax: Axes, number: int) -> None:
        """Fill the cells that are not exits with one frame."""
        raise NotImplementedError

    def value_of_exit(self, frame: Frame, state: Hashable) -> Value | None:
        return None

    def _label(self, content: Value | str) -> str:
        if isinstance(content, str):
            return typeset.plain(content, len(content))
        if typeset.has_symbols(content):
            return typeset.stacked(content)
        if self._has_formulas:
            return typeset.constant(content)
        return f"{as_float(content):z.{self.places}f}".replace("inf", "∞").replace("-", "−").replace("nan", "?")

    def label_of(self, value: Value) -> str:
        """``labels`` lacks the values of exits, and cannot find a ``nan``."""
        return self.labels.get(value) or self._label(value)

    def _side_for(self, label: str, size: float) -> float:
        shape = label if "$" in label else label.translate(_AS_ZEROS)  # digits are of one width, so measure few
        width, height = (length * size / typeset.SMALLEST for length in typeset.extent(shape, typeset.SMALLEST))
        return self.side_around(width, height, size)

    def _too_long(self, side: float) -> list[Value | str]:
        return [x for x, label in self._in_full.items() if self._side_for(label, typeset.SMALLEST) > side]

    def _may_go_to_key(self, content: Value | str) -> bool:
        return isinstance(content, str) or self._has_formulas

    def side_wanted(self, size: float, widest: float) -> float:
        """The side of a cell that holds, at this size of text, every label that can be held within ``widest``."""
        long = set(self._too_long(widest))
        if not self.has_text or not all(map(self._may_go_to_key, long)):
            return 0
        sides = [self._side_for("[10]" if x in long else label, size) for x, label in self.labels.items()]
        return min(max([*sides, self.scenery.side_for_names() if self.names_states else 0]), widest)

    def fit(self, side: float) -> None:
        """Formulas and names that do not fit go to the key. If numbers do not fit, colour alone shows them."""
        self.side, self.caption, long = side, canvas.Caption(), self._too_long(side)
        self.has_text = self._is_small and all(map(self._may_go_to_key, long))
        self.labels = self._in_full | {content: self.caption.refer(content) for content in long if self.has_text}
        sizes = range(_LARGEST_TEXT, typeset.SMALLEST, -1)
        fitting = (size for size in sizes if all(self._side_for(x, size) <= side for x in self.labels.values()))
        self.size = next(fitting, typeset.SMALLEST) if self.has_text else typeset.SMALLEST
        self.scenery.explain(self.caption, side)
        self._payments = {cell: self._payment(paid) for cell, paid in self.exits.items() if paid}

    def _payment(self, rewards: set[sympy.Expr]) -> str:
        """One reward, or the range of those that depend on the way in."""
        if len(rewards) > 1:
            is_ordered = not any(map(typeset.has_symbols, rewards))
            return f"{signed(min(rewards))} to\n{signed(max(rewards))}" if is_ordered else "varies"
        [reward] = rewards
        is_long = typeset.has_symbols(reward) and typeset.extent(signed(reward), typeset.SMALLEST)[0] > 0.8 * self.side
        return self.caption.refer(reward) if is_long else signed(reward)

    @property
    def is_crowded(self) -> bool:
        """Whether the cells are too small even for the marks that refer to the key."""
        return self._has_formulas and any(self._side_for(x, typeset.SMALLEST) > self.side for x in self.labels.values())

    @property
    def needs_colour_bar(self) -> bool:
        return not self.has_text and any(self.heights)

    def draw(self, ax: Axes, number: int) -> None:
        self.paint(ax, number)
        self._draw_exits(ax, self.frames[number])
        ruled = self.has_text and self.side >= _SMALL_CELL and (bool(self.board.moves) or any(self.heights))
        self.scenery.draw(ax, self.side, ruled=ruled, named=self.has_text and self.names_states)
        ax.set_title(self.frames[number].title, size=11)

    def _draw_exits(self, ax: Axes, frame: Frame) -> None:
        """An exit shows what it pays. Its value is written too where that is not yet its own, as a trace starts."""
        fills = [self.scale.of_sign(sum(map(as_float, paid))) for paid in self.exits.values()]
        polygons(ax, squares(self.exits), facecolors=fills, linewidth=0, zorder=1.5)
        own = self.board.mdp.state_rewards or {}
        box = {"facecolor": "white", "edgecolor": canvas.INK, "pad": 1.5, "linewidth": 0.6}
        for row, column in self.exits if len(self.exits) <= MOST_LABELS else ():
            state, text = self.board.states[row, column], self._payments.get((row, column), "")
            value = self.value_of_exit(frame, state) if self.has_text else None
            if not text and self.side >= ROOM_FOR_CORNERS and (value is None or self._payments):
                text = "exit"
            if value is not None and not (text and _is_same(value, own.get(state, sympy.S.Zero))):
                write(ax, column, row + 0.14 * bool(text), self.label_of(value), self.size)
                if text:
                    write(ax, column, row - 0.18, text, typeset.SMALLEST, weight="bold")
            elif text:
                size = typeset.SMALLEST if typeset.extent(text, self.size)[0] > 0.7 * self.side else self.size
                write(ax, column, row, text, size, weight="bold", bbox=box if self.side < _SMALL_CELL else None)

    def live(self) -> Iterator[tuple[Cell, Hashable]]:
        return ((cell, state) for cell, state in self.board.states.items() if cell not in self.exits)

    def unpointed(self, actions: Collection[Hashable]) -> str:
        """The names of the actions that have no arrow."""
        return ", ".join(_action_name(a) for a in actions if a not in self.board.moves and a is not None)

    def draw_arrows(self, ax: Axes, actions: Actions, inner: float, outer: float) -> None:
        """Arrows run outward between two distances from the middle of the cell."""
        moves = self.board.moves
        if not moves or len(self.board.states) > _MOST_ARROWS:
            return
        found = [(*cell, *moves[a]) for cell, state in self.live() for a in actions.get(state, ()) if a in moves]
        if found:
            row, column, down, right = np.array(found, dtype=float).T
            down, right = (x / np.hypot(down, right) ** 0.3 for x in (down, right))
            style: dict[str, Any] = {"width": min(1.7 / self.side, 0.07), "headwidth": 4, "headlength": 3.5}
            style |= {"headaxislength": 3.2, "angles": "xy", "scale_units": "xy", "scale": 1, "units": "xy"}
            start, length = (column + inner * right, row + inner * down), outer - inner
            ax.quiver(*start, length * right, length * down, color=canvas.INK, zorder=5, **style)


def _action_name(action: Hashable) -> str:
    return tables.label(action) if coordinate(action) is None else tables.label(action).replace("-", "−")


def _is_same(value: Value, reward: sympy.Expr) -> bool:
    return bool(value == reward) or math.isclose(as_float(value), as_float(reward))


def _usual_places(numbers: Array) -> int:
    """None for whole numbers; otherwise two, or enough for two digits of the largest."""
    if (np.abs(numbers - numbers.round()) <= 1e-9 * np.abs(numbers)).all():
        return 0
    return max(2, 1 - math.floor(math.log10(np.abs(numbers).max())))

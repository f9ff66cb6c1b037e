"""The three ways to fill the cells of a grid: with values, with Q in triangles, or with a policy."""

import sys
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
from scipy import ndimage
lazy from matplotlib.axes import Axes

from exactmdp.algebra.arrays import Array
from exactmdp.errors import ExactMDPError, listing, quote
from exactmdp.model.gridworld import MOVES
from exactmdp.plot import canvas, colours, typeset
from exactmdp.plot.filling import MOST_LABELS, Filling
from exactmdp.plot.scenery import ROOM_FOR_CORNERS, Scenery, polygons, squares, write
from exactmdp.plot.subjects import Frame
from exactmdp.results.values import Value

_ARROW = 9  # points


class Values(Filling):
    """Each state's value, with its actions as arrows or as words beneath it."""

    def entries(self, frame: Frame) -> Iterator[tuple[Any, Value]]:
        return ((cell, frame.values[state]) for cell, state in self.live() if state in frame.values)

    def contents(self, frame: Frame) -> Iterator[Value | str]:
        yield from super().contents(frame)
        yield from filter(None, (self.unpointed(frame.actions.get(state, ())) for _, state in self.live()))

    def side_around(self, width: float, height: float, size: float) -> float:
        if not self.board.moves:
            return max(width + 5, 2.4 * height)
        return max(
            max(width, height) + (2 * _ARROW + 6 if size >= 10 else 1.4 * _ARROW + 5), ROOM_FOR_CORNERS * size / 9
        )

    def fit(self, side: float) -> None:
        super().fit(side)
        if self.has_text and not self.board.moves and any(isinstance(content, str) for content in self.labels):
            self.caption.sentences.insert(0, "The chosen actions are in italics.")

    def value_of_exit(self, frame: Frame, state: Hashable) -> Value | None:
        return frame.values.get(state)

    def paint(self, ax: Axes, number: int) -> None:
        frame, heights = self.frames[number], np.full(self.board.shape, np.nan)
        for cell, height in self.heights[number].items():
            heights[cell] = height
        ax.imshow(self.scale.clip(heights), cmap=self.scale.colours, norm=self.scale.norm, interpolation="nearest")
        if not self.has_text:
            self.draw_arrows(ax, frame.actions, 0, 0.47)
            if not self.board.moves:
                _draw_contours(ax, heights)
            return
        length = _ARROW if self.size >= 10 else 0.7 * _ARROW
        self.draw_arrows(ax, frame.actions, 0.5 - (length + 1.5) / self.side, 0.5 - 1.5 / self.side)
        for (row, column), state in self.live():
            words = self.unpointed(frame.actions.get(state, ()))
            if state in frame.values:
                lift = 7 / self.side if words and not self.board.moves else 0
                write(ax, column, row - lift, self.label_of(frame.values[state]), self.size)
            if words:
                drop = (11 if self.board.moves else 6) / self.side
                write(ax, column, row + drop, self.labels[words], typeset.SMALLEST, style="italic")


class Triangles(Filling):
    """Q of each move in the triangle on that side of the cell. A state with one action fills its square."""

    most_cells_with_text = 150
    names_states = False

    def __init__(self, scenery: Scenery, frames: list[Frame], places: int | None) -> None:
        moves = scenery.board.moves
        for state in scenery.board.cells:
            actions = scenery.board.mdp.actions(state)
            if len(actions) > 1 and any(moves.get(action) not in MOVES.values() for action in actions):
                raise ExactMDPError(
                    f"plot.grid: triangles show the moves up, down, left and right, and state {quote(state)} has "
                    f"{listing(actions)}; draw one state with plot.backup, or print q_values"
                )
        super().__init__(scenery, frames, places)

    def entries(self, frame: Frame) -> Iterator[tuple[Any, Value]]:
        pairs = ((state, action) for _, state in self.live() for action in self.board.mdp.actions(state))
        return ((pair, frame.values[pair]) for pair in pairs if pair in frame.values)

    def side_around(self, width: float, height: float, size: float) -> float:
        return (max(width, height) + 1 + 2.5 * (size - typeset.SMALLEST)) / 0.36

    def fit(self, side: float) -> None:
        super().fit(side)
        if any(frame.actions for frame in self.frames):
            self.caption.sentences.insert(0, "The chosen moves are outlined.")

    def paint(self, ax: Axes, number: int) -> None:
        frame, heights, chosen = self.frames[number], self.heights[number], []
        corners: list[Array] = []
        for state, action in heights:
            cell, has_choice = self.board.cells[state], len(self.board.mdp.actions(state)) > 1
            centre, move = np.array(cell[::-1]), np.array(self.board.moves[action][::-1] if has_choice else (0, 0))
            triangle = centre + np.array([(0, 0), move + move[::-1], move - move[::-1]]) / 2
            corners += [triangle] if has_choice else squares([cell])
            if is_chosen := has_choice and action in frame.actions.get(state, ()):
                chosen.append(0.9 * triangle + 0.1 * (centre + 0.3 * move))
            if self.has_text:
                x, y = centre + move * (0.295, 0.34)
                weight = "bold" if is_chosen else "normal"
                write(ax, x, y, self.label_of(frame.values[state, action]), self.size, weight=weight)
        fills = self.scale.colours(self.scale.norm(self.scale.clip(np.array([*heights.values()]))))
        polygons(ax, corners, facecolors=fills, edgecolor="#d5d5d5", linewidth=0.6, zorder=0.5, gid="triangles")
        width = 0.9 if self.has_text else 0.5
        polygons(ax, chosen, facecolor="none", edgecolor=canvas.INK, linewidth=width, zorder=3, gid="chosen")


class Policy(Filling):
    """Arrows for moves. Other actions divide the map into regions, each outlined and labelled."""

    most_cells_with_text = sys.maxsize

    def contents(self, frame: Frame) -> Iterator[Value | str]:
        return filter(None, (self.unpointed(frame.actions.get(state, ())) for _, state in self.live()))

    def side_around(self, width: float, height: float, size: float) -> float:
        return max(width, height) * (1 + 0.04 * (size - typeset.SMALLEST))

    def side_wanted(self, size: float, widest: float) -> float:
        """Labels are few, so one that is long goes to the key sooner than make every cell large."""
        return super().side_wanted(typeset.SMALLEST, min(widest, 500 / max(self.board.shape)))

    def paint(self, ax: Axes, number: int) -> None:
        actions = self.frames[number].actions
        self.draw_arrows(ax, actions, 0, 0.38)
        kinds = {str(text): i for i, text in enumerate(self.labels)}
        codes = np.full(self.board.shape, -1)
        for cell, state in self.live():
            codes[cell] = kinds.get(self.unpointed(actions.get(state, ())), -1)
        chosen = {self.unpointed(a): a for frame in self.frames for a in frame.actions.values()}
        fills = colours.of_actions([chosen[text] for text in kinds])
        ax.imshow(np.array([*fills, (1.0, 1.0, 1.0)])[codes], interpolation="nearest")
        if kinds:
            _outline(ax, codes)
        for text, code in kinds.items():
            pieces, _ = ndimage.label(codes == code, np.ones((3, 3)))
            for piece, box in enumerate(ndimage.find_objects(pieces)[: MOST_LABELS // len(kinds) + 1], 1):
                row, column, _ = canvas.deepest(pieces[box] == piece)
                write(ax, box[1].start + column, box[0].start + row, self.labels[text], self.size)


def _draw_contours(ax: Axes, heights: Array) -> None:
    if min(heights.shape) > 1 and len(np.unique(heights[np.isfinite(heights)])) > 1:
        levels = ax.contour(np.ma.masked_invalid(heights), colors=canvas.INK, linewidths=0.6, linestyles="-")
        ax.clabel(levels, fontsize=typeset.SMALLEST)


def _outline(ax: Axes, codes: Array) -> None:
    rows, columns = np.nonzero(codes[1:] != codes[:-1])
    ax.hlines(rows + 0.5, columns - 0.5, columns + 0.5, color=canvas.INK, linewidth=0.8, capstyle="projecting")
    rows, columns = np.nonzero(codes[:, 1:] != codes[:, :-1])
    ax.vlines(columns + 0.5, rows - 0.5, rows + 0.5, color=canvas.INK, linewidth=0.8, capstyle="projecting")

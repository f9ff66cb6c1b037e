"""Where each state lies in a picture of cells, and which way each action points."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from exactmdp.display.arrows import arrows_for
from exactmdp.display.tables import Grid
from exactmdp.errors import ExactMDPError
from exactmdp.model.gridworld import MOVES
from exactmdp.model.mdp import MDP
from exactmdp.plot.subjects import as_float, coordinate

type Cell = tuple[int, int]  # row and column, from the top left; also a move, down and right

ARROW_MOVES = {
    "↑": (-1, 0),
    "↓": (1, 0),
    "→": (0, 1),
    "←": (0, -1),
    "↗": (-1, 1),
    "↖": (-1, -1),
    "↘": (1, 1),
    "↙": (1, -1),
}
_MOST_CELLS = 4_000_000


@dataclass(frozen=True)
class Axis:
    """One of the two numbers of a state, and its value in each row or column."""

    component: int
    ticks: Sequence[Hashable]


@dataclass(frozen=True, eq=False)
class Board:
    mdp: MDP
    rows: Grid

    @staticmethod
    def of(mdp: MDP) -> Board:
        """The model's own layout; or, for pairs of numbers, the first across and the second upward."""
        if mdp.grid is not None:
            return Board(mdp.as_steps, mdp.grid)
        if has_pairs(mdp):
            pairs: set[Any] = set(filter(_is_pair, mdp.states))
            own = {pair: pair for pair in pairs}  # keeps a named tuple's names
            xs, ys = (sorted({pair[k] for pair in pairs}) for k in (0, 1))
            if len(xs) * len(ys) <= _MOST_CELLS:
                return Board(mdp.as_steps, [[own.get((x, y)) for x in xs] for y in reversed(ys)])
        raise ExactMDPError(
            "plot.grid: the model has no layout; give it rows of states with replace(grid=[[...], ...]), "
            "or draw it with plot.values_against or plot.graph"
        )

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), len(self.rows[0])

    @cached_property
    def states(self) -> dict[Cell, Hashable]:
        return {(r, c): state for r, row in enumerate(self.rows) for c, state in enumerate(row) if state is not None}

    @cached_property
    def cells(self) -> dict[Hashable, Cell]:
        return {state: cell for cell, state in self.states.items()}

    @cached_property
    def axes(self) -> tuple[Axis, Axis] | None:
        """The vertical axis and the horizontal, if the states are pairs of numbers that run along them."""
        states: dict[Cell, Any] = self.states
        if not states or not all(map(_is_pair, states.values())):
            return None
        for components in ((0, 1), (1, 0)):
            ticks = [{cell[side]: state[k] for cell, state in states.items()} for side, k in enumerate(components)]
            if all(s[components[0]] == ticks[0][r] and s[components[1]] == ticks[1][c] for (r, c), s in states.items()):
                vertical, horizontal = (
                    Axis(k, [found.get(i, "") for i in range(count)])
                    for k, found, count in zip(components, ticks, self.shape, strict=True)
                )
                return vertical, horizontal
        return None

    @cached_property
    def moves(self) -> dict[Hashable, Cell]:
        """The actions that are drawn as arrows. Names say nothing of the way up in a layout that was not given."""
        names = [action for action in self.mdp.definition.store.actions.compact().table if action is not None]
        named = {action: ARROW_MOVES[arrow] for action, arrow in arrows_for(names).items()}
        if named and self.mdp.grid is not None:
            return named
        return self._observed_moves(names) if len(names) == len(MOVES) else {}

    def _observed_moves(self, actions: list[Hashable]) -> dict[Hashable, Cell]:
        """Four actions that only ever step to a neighbour, each mostly its own way, as FrozenLake's 0 to 3 do."""
        drift = {action: np.zeros(2) for action in actions}
        for state, action, target, probability, _ in self.mdp.rows():
            if state in self.cells and target in self.cells:
                step = np.subtract(self.cells[target], self.cells[state])
                if np.abs(step).sum() > 1:
                    return {}
                drift[action] += step * as_float(probability)
        found = {action: max(MOVES.values(), key=total.dot) for action, total in drift.items()}
        is_clear = all(drift[action].dot(move) > 0.8 * np.hypot(*drift[action]) for action, move in found.items())
        return found if is_clear and len(set(found.values())) == len(MOVES) else {}


def _is_pair(state: object) -> bool:
    return isinstance(state, tuple) and len(state) == 2 and all(coordinate(x) is not None for x in state)


def has_pairs(mdp: MDP) -> bool:
    """Whether the states, terminal ones aside, are pairs of numbers."""
    live = set(mdp.states) - set(mdp.terminal)
    return bool(live) and all(map(_is_pair, live))

"""The starts, exits, cliffs, jumps and wind of a grid, as its transitions show them."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy

from exactmdp.algebra.arrays import Array, row_numbers
from exactmdp.display import printing
from exactmdp.model.gridworld import MOVES
from exactmdp.model.statement import shown
from exactmdp.plot.boards import Board, Cell

_MOST_JUMPS = 8  # more are the model's way of moving, and no landmarks


@dataclass(frozen=True)
class Jump:
    target: Cell
    reward: sympy.Expr


class Landmarks:
    def __init__(self, board: Board) -> None:
        self.board, self.mdp, self.store = board, board.mdp, board.mdp.definition.store

    @cached_property
    def starts(self) -> list[Cell]:
        """None if the process may start anywhere."""
        cells = [self.board.cells[state] for state in self.mdp.initial or () if state in self.board.cells]
        return cells if len(cells) == 1 or len(cells) < len(self.mdp.states) - len(self.mdp.terminal) else []

    @cached_property
    def exits(self) -> dict[Cell, set[sympy.Expr]]:
        """What each terminal cell pays: its state reward, or else what each way in pays beyond ``step_reward``.

        The sets are empty if entering an exit pays only what any move does.
        """
        terminal = [state for state in self.mdp.terminal if state in self.board.cells]
        if not terminal or not self.pays_on_entry:
            return {self.board.cells[s]: {self._own_rewards.get(s, sympy.S.Zero)} for s in terminal}
        is_usual = all(paid == {self._usual_reward} for paid in self._entry_rewards.values())
        paid = {} if is_usual else self._entry_rewards
        return {self.board.cells[s]: {reward - self.step_reward for reward in paid.get(s, ())} for s in terminal}

    @cached_property
    def _own_rewards(self) -> dict[Hashable, sympy.Expr]:
        return self.mdp.state_rewards or {}

    @cached_property
    def pays_on_entry(self) -> bool:
        return not any(state in self._own_rewards for state in self.mdp.terminal)

    @cached_property
    def step_reward(self) -> sympy.Expr:
        """The part of the reward for entering an exit that every move pays, or 0.

        ``gridworld`` adds an exit's reward to the step's. They are told apart where that gives the rounder numbers.
        """

        def digits(less: sympy.Expr) -> int:
            return sum(
                len(printing.text(r - less).strip("-0") or "0") for paid in self._entry_rewards.values() for r in paid
            )

        usual = self._usual_reward
        is_like_gridworld = self.board.moves == MOVES and all(s == cell for cell, s in self.board.states.items())
        is_added = usual is not None and is_like_gridworld and digits(usual) <= digits(sympy.S.Zero)
        return usual if is_added else sympy.S.Zero

    @cached_property
    def _sources(self) -> Array:
        """The state that each entry leaves."""
        return self.store.owner[row_numbers(self.store.starts)]

    @cached_property
    def _usual_reward(self) -> sympy.Expr | None:
        """The commonest reward of the moves to another state that goes on."""
        targets = self.store.targets
        rewards = self.store.entry_rewards()[~self.store.is_terminal[targets] & (targets != self._sources)]
        return shown(rewards.table[np.bincount(rewards.indices).argmax()]) if len(rewards) else None

    @cached_property
    def _entry_rewards(self) -> dict[Hashable, set[sympy.Expr]]:
        """What the moves into each terminal state pay."""
        ending = self.store.is_terminal[self.store.targets]
        rewards = self.store.entry_rewards()[ending].compact().map(shown).dense()
        found: dict[Hashable, set[sympy.Expr]] = {}
        for target, reward in zip(self.store.targets[ending].tolist(), rewards, strict=True):
            found.setdefault(self.store.states[target], set()).add(reward)
        return found

    @cached_property
    def _cell_array(self) -> Array:
        return np.array([self.board.cells.get(state, (np.nan, np.nan)) for state in self.mdp.states])

    @cached_property
    def _leaps(self) -> list[tuple[Cell, Hashable, Jump]]:
        """Each cell and action with an outcome that lands beyond the four neighbours."""
        if not self.board.moves:
            return []
        store, cells = self.store, self.board.cells
        far = np.abs(self._cell_array[store.targets] - self._cell_array[self._sources]).sum(axis=1) > 1
        choices, rewards = row_numbers(store.starts), store.entry_rewards()
        return [
            (
                cells[store.states[self._sources[entry]]],
                store.actions.item(choices[entry]),
                Jump(cells[store.states[store.targets[entry]]], shown(rewards.item(entry))),
            )
            for entry in np.flatnonzero(far).tolist()
        ]

    @cached_property
    def jumps(self) -> dict[Cell, Jump]:
        """The cells from which every action surely leads to one distant cell."""
        found = {}
        for cell, jump in {cell: jump for cell, _, jump in self._leaps}.items():
            state = self.board.states[cell]
            sure = [(1, self.board.states[jump.target], jump.reward)]
            if all(self.mdp.outcomes(state, action) == sure for action in self.mdp.actions(state)):
                found[cell] = jump
        return dict(sorted(found.items())) if len(found) <= _MOST_JUMPS else {}

    @cached_property
    def cliffs(self) -> dict[Cell, sympy.Expr]:
        """The cells with no state where a move leads back to the start, not into a wall; and what the fall pays."""
        found, (height, width) = {}, self.board.shape
        for cell, action, jump in self._leaps:
            if action in self.board.moves and jump.target in self.starts and cell not in self.jumps:
                row, column = np.add(cell, self.board.moves[action]).tolist()
                if 0 <= row < height and 0 <= column < width and (row, column) not in self.board.states:
                    found[row, column] = jump.reward
        return found

    @cached_property
    def wind(self) -> list[int]:
        """How far each column blows a sideways move upward; nothing unless that explains every such move."""
        sideways = [action for action, (down, _) in self.board.moves.items() if not down]
        if not any(action in sideways and cell not in self.jumps for cell, action, _ in self._leaps):
            return []
        height, width = self.board.shape
        landings = [
            (*self.board.cells[state], self.board.cells[target][0])
            for state, action, target, _, _ in self.mdp.rows()
            if action in sideways and state in self.board.cells and target in self.board.cells
        ]
        wind = [0] * width
        for row, column, landing in landings:
            wind[column] = max(wind[column], row - landing, key=abs)
        explained = all(landing == min(max(row - wind[c], 0), height - 1) for row, c, landing in landings)
        return wind if explained and any(wind) else []

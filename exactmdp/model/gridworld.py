"""Models drawn as maps."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from exactmdp.algebra.arrays import Coded, mask_of, objects
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.numbers import read, substitute, symbols_by_name
from exactmdp.errors import ExactMDPError, quote
from exactmdp.model.assembly import state_list
from exactmdp.model.mdp import MDP
from exactmdp.model.store import Store

MOVES = {"N": (-1, 0), "S": (1, 0), "E": (0, 1), "W": (0, -1)}
_SIDES = {"N": "EW", "S": "EW", "E": "NS", "W": "NS"}


def gridworld(
    text: str,
    *,
    slip: Any = 0,
    step_reward: Any = 0,
    bump_reward: Any = None,
    exits: Mapping[str, Any] | None = None,
    **options: Any,
) -> MDP:
    """A map drawn in characters: ``#`` is a wall, ``S`` the start, ``.`` an open cell.

    States are ``(row, column)`` from the top left, and the actions are ``"N"``, ``"S"``, ``"E"`` and ``"W"``.
    A move goes to each side with probability ``slip``. Every move pays ``step_reward``, except that one which a wall
    or the edge blocks pays ``bump_reward`` instead, if that is given. ``exits`` maps a character to the reward that is
    added on entering such a cell, which ends the episode. Cells may be separated by spaces.

    >>> import exactmdp as em
    >>> em.solve(em.gridworld("S.G", step_reward=-1, exits={"G": 10}, discount=1)).initial_value
    8
    """
    exits = {} if exits is None else exits
    if not isinstance(exits, Mapping):
        raise ExactMDPError(
            f'exits: cannot read {quote(exits)}; give a mapping from character to reward, such as {{"G": 1}}'
        )
    cells = _cells(text, exits)
    given = {
        "slip": slip,
        "step_reward": step_reward,
        "bump_reward": step_reward if bump_reward is None else bump_reward,
    }
    readings = {
        name: read(value, name) for name, value in (given | {f"exit {c!r}": r for c, r in exits.items()}).items()
    }
    symbols = symbols_by_name(r.number for r in readings.values())
    numbers = {name: to_sympy(substitute(r.number, symbols)) for name, r in readings.items()}
    if numbers["slip"].is_number and not 0 <= 2 * numbers["slip"] <= 1:
        raise ExactMDPError(
            f"slip {quote(slip)} is the chance of each of the two sideways moves; give a value from 0 to 1/2"
        )
    ended = [cell for cell, mark in cells.items() if mark in exits]
    starts = [cell for cell, mark in cells.items() if mark == "S"]
    height, width = (1 + last for last in next(reversed(cells)))
    defaults = {
        "grid": [[None if cells[r, c] == "#" else (r, c) for c in range(width)] for r in range(height)],
        "initial": {cell: f"1/{len(starts)}" for cell in starts} or None,
    }
    store = _moves(cells, width, numbers, list(exits))
    terminal = [*ended, *state_list(store, options.get("terminal"), "terminal")]
    store = store.without_choices_of(
        mask_of([store.position(cell, "terminal") for cell in terminal], len(store.states))
    )
    inexact = any(r.meant is None for r in readings.values())
    return MDP.from_store(store, defaults | options | {"terminal": terminal}, inexact=inexact)


def _moves(cells: dict[tuple[int, int], str], width: int, numbers: dict[str, Any], exits: list[str]) -> Store:
    """Every open cell with all four actions, each with its three outcomes."""
    marks = np.pad(np.array(list(cells.values())).reshape(-1, width), 1, constant_values="#")
    rows, columns = np.nonzero(marks != "#")
    count, positions = len(rows), np.zeros(marks.shape, dtype=np.int32)
    positions[rows, columns] = np.arange(count)
    down, right = np.array([MOVES[move] for action in MOVES for move in action + _SIDES[action]]).T
    landing = rows[:, None] + down, columns[:, None] + right
    entered = marks[landing]
    targets = np.where(entered == "#", np.arange(count, dtype=np.int32)[:, None], positions[landing])
    codes = np.select([entered == mark for mark in ("#", *exits)], range(1, len(exits) + 2), 0).astype(np.int32)
    step, slip = numbers["step_reward"], numbers["slip"]
    rewards = [step, numbers["bump_reward"], *(step + numbers[f"exit {mark!r}"] for mark in exits)]
    return Store(
        states=tuple(cell for cell, mark in cells.items() if mark != "#"),
        first=4 * np.arange(count + 1),
        actions=Coded(objects(MOVES), np.tile(np.arange(4, dtype=np.int32), count)),
        starts=3 * np.arange(4 * count + 1),
        targets=targets.ravel(),
        probabilities=Coded(objects([1 - 2 * slip, slip]), np.tile(np.array([0, 1, 1], dtype=np.int32), 4 * count)),
        rewards=Coded(objects(rewards), codes.ravel()).compact(),
        rewards_by_entry=True,
    )


def _cells(text: Any, exits: Mapping[str, Any]) -> dict[tuple[int, int], str]:
    if isinstance(text, (list, tuple)) and all(isinstance(line, str) for line in text):
        text = "\n".join(text)
    if not isinstance(text, str) or not text.strip():
        raise ExactMDPError(f'cannot read {quote(text)} as a map; draw it in lines of characters, such as "S.#\\n..G"')
    lines = ["".join(line.split()) for line in text.strip().splitlines()]
    for mark in exits:
        if not isinstance(mark, str) or len(mark) != 1 or mark == "#" or mark not in "".join(lines):
            raise ExactMDPError(
                f"exits: {quote(mark)} is not a character that marks a cell of the map; draw it, or remove it"
            )
    for number, line in enumerate(lines):
        if len(line) != len(lines[0]):
            raise ExactMDPError(
                f"row {number} of the map has {len(line)} cells and row 0 has {len(lines[0])}; "
                "make them equal, with . for an open cell and # for a wall"
            )
    return {(row, column): mark for row, line in enumerate(lines) for column, mark in enumerate(line)}

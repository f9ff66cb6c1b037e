"""Models drawn as maps."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Mapping
from typing import Any

from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.numbers import read, substitute, symbols_by_name
from exactmdp.errors import ExactMDPError, quote
from exactmdp.model.mdp import MDP
from exactmdp.model.tabulation import store_from_mapping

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
    # Text hashes far faster than SymPy numbers, so the rows hold keys and the numbers go in afterwards.
    numbers |= {"ahead": 1 - 2 * numbers["slip"]} | {c: numbers["step_reward"] + numbers[f"exit {c!r}"] for c in exits}
    table: dict[Any, Any] = {}
    for (row, column), mark in cells.items():
        table[row, column] = {}
        if mark in exits or mark == "#":
            continue
        landings = {}
        for move, (down, right) in MOVES.items():
            entered = cells.get((row + down, column + right), "#")
            reward = entered if entered in exits else "step_reward"
            landings[move] = (
                ((row, column), "bump_reward") if entered == "#" else ((row + down, column + right), reward)
            )
        for move in MOVES:
            table[row, column][move] = [
                ("ahead", *landings[move]),
                *(("slip", *landings[side]) for side in _SIDES[move]),
            ]
    height, width = (1 + max(cell[axis] for cell in cells) for axis in (0, 1))
    starts = [cell for cell, mark in cells.items() if mark == "S"]
    defaults = {
        "grid": [[None if cells[r, c] == "#" else (r, c) for c in range(width)] for r in range(height)],
        "initial": {cell: f"1/{len(starts)}" for cell in starts} or None,
    }
    return _with_numbers(
        {cell: choices for cell, choices in table.items() if cells[cell] != "#"},
        numbers,
        defaults
        | options
        | {"terminal": [*(c for c, mark in cells.items() if mark in exits), *options.get("terminal", ())]},
        inexact=any(r.meant is None for r in readings.values()),
    )


def _with_numbers(
    table: dict[Hashable, Any], numbers: dict[str, Any], options: dict[str, Any], *, inexact: bool
) -> MDP:
    for cell in options["terminal"]:
        if cell in table:
            table[cell] = {}
    store = store_from_mapping(table)
    store = dataclasses.replace(
        store, probabilities=store.probabilities.map(numbers.get), rewards=store.rewards.map(numbers.get)
    )
    return MDP.from_store(store, options, inexact=inexact)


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

"""Models drawn as maps."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sympy

from exactmdp.algebra.arrays import Coded, mask_of, objects
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.numbers import read, substitute, symbols_by_name
from exactmdp.errors import ExactMDPError, Place, error_at, listing, quote
from exactmdp.model.mdp import MDP
from exactmdp.model.options import state_list
from exactmdp.model.store import Store

MOVES = {"N": (-1, 0), "S": (1, 0), "E": (0, 1), "W": (0, -1)}
_SIDES = {"N": "EW", "S": "EW", "E": "NS", "W": "NS"}
_WALL = "\n"  # stands for every kind of wall, since no row can hold it


def gridworld(
    text: str | Sequence[str],
    *,
    walls: str = "#",
    floor: str = ".",
    slip: object = 0,
    step_reward: object = 0,
    bump_reward: object = None,
    exits: Mapping[str, object] | None = None,
    **options: Any,
) -> MDP:
    """A map drawn in characters: ``#`` is a wall, ``S`` the start, ``.`` an open cell.

    States are ``(row, column)`` from the top left, and the actions are ``"N"``, ``"S"``, ``"E"`` and ``"W"``.
    A move goes to each side with probability ``slip``. Every move pays ``step_reward``, except that one which a wall
    or the edge blocks pays ``bump_reward`` instead, if that is given. ``exits`` maps a character to the reward that is
    added on entering such a cell, which ends the episode.

    ``walls`` and ``floor`` list the characters for those cells, and any character with no meaning is an error. Evenly
    spaced cells may have spaces between them, unless a space is itself a cell, as with ``floor=" "``.

    >>> import exactmdp as em
    >>> em.solve(em.gridworld("S.G", step_reward=-1, exits={"G": 10}, discount=1)).initial_value
    8
    """
    exits = {} if exits is None else exits
    if not isinstance(exits, Mapping):
        wanted = 'a mapping from character to reward, such as {"G": 1}'
        raise error_at(Place.of_option("exits"), f"cannot read {quote(exits)}; give {wanted}")
    cells = _cells(text, walls, floor, exits)
    bump_reward = step_reward if bump_reward is None else bump_reward
    given = {"slip": slip, "step_reward": step_reward, "bump_reward": bump_reward}
    readings = {name: read(value, Place.of_option(name)) for name, value in given.items()}
    readings |= {f"exit {mark!r}": read(reward, f"exit {mark!r}") for mark, reward in exits.items()}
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
        "grid": [[None if cells[r, c] == _WALL else (r, c) for c in range(width)] for r in range(height)],
        "initial": {cell: f"1/{len(starts)}" for cell in starts} or None,
    }
    store = _moves(cells, width, numbers, list(exits))
    terminal = [*ended, *state_list(store, options.get("terminal"), "terminal")]
    positions = [store.position(cell, Place.of_option("terminal")) for cell in terminal]
    store = store.without_choices_of(mask_of(positions, len(store.states)))
    inexact = any(r.meant is None for r in readings.values())
    return MDP.from_store(store, defaults | options | {"terminal": terminal}, inexact=inexact)


def _moves(cells: dict[tuple[int, int], str], width: int, numbers: dict[str, sympy.Expr], exits: list[str]) -> Store:
    """Every open cell with all four actions, each with its three outcomes."""
    marks = np.pad(np.array(list(cells.values())).reshape(-1, width), 1, constant_values=_WALL)
    rows, columns = np.nonzero(marks != _WALL)
    count, positions = len(rows), np.zeros(marks.shape, dtype=np.int32)
    positions[rows, columns] = np.arange(count)
    down, right = np.array([MOVES[move] for action in MOVES for move in action + _SIDES[action]]).T
    landing = rows[:, None] + down, columns[:, None] + right
    entered = marks[landing]
    targets = np.where(entered == _WALL, np.arange(count, dtype=np.int32)[:, None], positions[landing])
    codes = np.select([entered == mark for mark in (_WALL, *exits)], range(1, len(exits) + 2), 0).astype(np.int32)
    step, slip = numbers["step_reward"], numbers["slip"]
    rewards = [step, numbers["bump_reward"], *(step + numbers[f"exit {mark!r}"] for mark in exits)]
    return Store(
        states=tuple(cell for cell, mark in cells.items() if mark != _WALL),
        first=4 * np.arange(count + 1),
        actions=Coded(objects(MOVES), np.tile(np.arange(4, dtype=np.int32), count)),
        starts=3 * np.arange(4 * count + 1),
        targets=targets.ravel(),
        probabilities=Coded(objects([1 - 2 * slip, slip]), np.tile(np.array([0, 1, 1], dtype=np.int32), 4 * count)),
        rewards=Coded(objects(rewards), codes.ravel()).compact(),
        rewards_by_entry=True,
    )


def _cells(text: object, walls: str, floor: str, exits: Mapping[str, object]) -> dict[tuple[int, int], str]:
    for name, marks in (("walls", walls), ("floor", floor)):
        if not isinstance(marks, str):
            message = f'cannot read {quote(marks)}; give its characters as text, such as "01"'
            raise error_at(Place.of_option(name), message)
    open_marks = {*floor, "S", *exits}
    for mark in open_marks.intersection(walls):
        message = f"{quote(mark)} also marks floor, the start or an exit; give it one meaning"
        raise error_at(Place.of_option("walls"), message)
    listed = isinstance(text, (list, tuple)) and all(isinstance(line, str) for line in text)
    drawing = "\n".join(text) if listed else text  # type: ignore[arg-type]
    if not isinstance(drawing, str) or not drawing.strip():
        raise ExactMDPError(f'cannot read {quote(text)} as a map; draw it in lines of characters, such as "S.#\\n..G"')
    known = open_marks | set(walls)
    rows = _rows_with_spaces(drawing, walls, listed) if " " in known else _rows_without_spaces(drawing)
    drawn = set("".join(rows))
    for mark in exits:
        if mark not in drawn:
            message = f"{quote(mark)} is not a character that marks a cell of the map; draw it, or remove it"
            raise error_at(Place.of_option("exits"), message)
    for number, row in enumerate(rows):
        if not known.issuperset(row):
            column, mark = next((column, mark) for column, mark in enumerate(row) if mark not in known)
            others = sorted(drawn - known - {mark})
            raise ExactMDPError(
                f"row {number}, column {column} of the map: {quote(mark)} has no meaning"
                f"{f' (nor has {listing(others)})' if others else ''}; "
                f"add it to walls={quote(walls)} or floor={quote(floor)}, or give its reward in exits"
            )
        if len(row) != len(rows[0]):
            raise ExactMDPError(
                f"row {number} of the map has {len(row)} cells and row 0 has {len(rows[0])}; "
                "make them equal with floor or walls"
            )
    as_wall = str.maketrans(dict.fromkeys(walls, _WALL))
    return {(r, c): mark for r, row in enumerate(rows) for c, mark in enumerate(row.translate(as_wall))}


def _rows_without_spaces(drawing: str) -> list[str]:
    """Spaces that indent the map or separate its cells are dropped. Any other would shift the cells after it."""
    lines = [line.rstrip() for line in re.sub(r"\A\s*\n", "", drawing).rstrip().splitlines()]
    if not lines[0][0].isspace() and all(line.startswith(("    ", "\t")) for line in lines[1:]):
        lines[0] = lines[-1].removesuffix(lines[-1].lstrip()) + lines[0]  # it starts right after the opening quotes
    outlines = [re.sub(r"\S", "x", line) for line in lines]
    for number, outline in enumerate(outlines):
        is_even = len(set(outline.strip().split("x")[1:-1])) <= 1
        if not is_even or not (outline.startswith(outlines[0]) or outlines[0].startswith(outline)):
            raise ExactMDPError(
                f"row {number} of the map, {quote(lines[number])}, has spaces that would shift its cells; "
                'line the cells up in even columns, or give floor=" " if a space is an open cell'
            )
    return ["".join(line.split()) for line in lines]


def _rows_with_spaces(drawing: str, walls: str, listed: bool) -> list[str]:
    """Each space is a cell, but for the indentation of a text whose left edge is a wall."""
    rows = drawing.strip("\r\n").splitlines()
    if rows[-1].isspace() and len(rows[-1]) < len(rows[0]) and not listed:  # it indents the closing quotes
        rows.pop()
    indent = 0 if listed else min(len(row) - len(row.lstrip()) for row in rows)
    if indent and not all(row[indent : indent + 1] in set(walls) for row in rows):
        raise ExactMDPError(
            "every row of the map starts with spaces, which may be cells or indentation; give it as a list of rows"
        )
    return [row[indent:] for row in rows]

"""Claims as people lay them out (mappings, lists, and grids as in a book), keyed by state."""

import re
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, TypeGuard

import numpy as np

from exactmdp.algebra.arrays import Array
from exactmdp.checking.report import Check, subject_of, unreadable
from exactmdp.display import tables
from exactmdp.display.arrows import NAMES_BY_ARROW
from exactmdp.errors import ExactMDPError, UnknownNameError, quote
from exactmdp.model.mdp import MDP
from exactmdp.model.policy import spelt_out

_BLANKS = {"", "#", ".", "-", "–", "—", "_", "?", "■", "█"}
_NO_CLAIM = "."  # in a grid
_TYPED_ARROWS = {"^": "↑", "v": "↓", ">": "→", "<": "←"}
_FORMS = "{state: value}, a list in the order of mdp.states, or the rows of a grid"

type Entry = tuple[Hashable, ...] | Mapping[Hashable, object]  # actions that tie, or a mixture


def is_blank(cell: object) -> bool:
    return cell is None or (isinstance(cell, str) and cell.strip() in _BLANKS)


def is_keyed(given: object) -> bool:
    """Whether each entry names its state, as in a mapping or a pandas Series."""
    return isinstance(given, Mapping) or (hasattr(given, "to_dict") and getattr(given, "ndim", 0) == 1)


def is_one_cell(given: object) -> bool:
    if isinstance(given, str):
        return sum(map(len, _rows_of(given, commas_join=False))) == 1
    return given is not None and not is_keyed(given) and not _is_list(given)


def _unmasked(array: object) -> Array:
    """A masked entry becomes None, a blank."""
    return np.array(np.ma.asarray(array).tolist(), dtype=object) if np.ma.is_masked(array) else np.asarray(array)


def _is_list(thing: object) -> TypeGuard[Sequence[Any]]:
    return (isinstance(thing, Sequence) and not isinstance(thing, (str, bytes))) or getattr(thing, "ndim", 0) > 0


def _cells_of(line: str, *, commas_join: bool) -> list[str]:
    line = re.sub(r"\s*,\s*", ",", line) if commas_join else line.replace(",", " ")
    if "&" in line or "|" in line:  # a row of LaTeX or Markdown, where a cell may be empty
        line = line[1:-1] if line.startswith("|") and line.endswith("|") else line
        return [cell.strip().strip("$") for cell in re.split("[&|]", line)]
    return line.split()


def _rows_of(text: str, *, commas_join: bool) -> list[list[str]]:
    lines = (line.strip() for line in re.split(r"\n|\s/\s|;|\\\\", text.replace(r"\hline", "")))
    return [
        _cells_of(line, commas_join=commas_join)
        for line in lines
        if line and not re.fullmatch(r"[-|: ]*--[-|: ]*", line)
    ]


def _grid_of(mdp: MDP) -> Sequence[Sequence[Hashable | None]] | None:
    """The model's grid, or the one that states named (row, column) imply."""
    if mdp.grid is not None:
        return mdp.grid
    pairs = (state for state in mdp.states if type(state) is tuple and len(state) == 2)
    cells = {pair for pair in pairs if all(isinstance(i, int) and i >= 0 for i in pair)}
    if len(cells) < len(mdp.states):
        return None
    height, width = (1 + max(cell[axis] for cell in cells) for axis in (0, 1))
    if height * width > 4 * len(cells):
        return None
    return [[(r, c) if (r, c) in cells else None for c in range(width)] for r in range(height)]


def _from_grid(mdp: MDP, rows: Sequence[object], place: str, *, commas_join: bool) -> dict[Hashable, object]:
    grid, ended = _grid_of(mdp), set(mdp.terminal)
    if grid is None:
        raise ExactMDPError(f"{place}: these are rows, and the model has no grid; give {{state: value}}, or grid=...")
    if len(rows) != len(grid):
        raise ExactMDPError(
            f"{place}: there are {tables.count(len(rows), 'row')} and the grid has {len(grid)}; give all"
        )
    found: dict[Hashable, object] = {}
    for number, (given, cells) in enumerate(zip(rows, grid, strict=True)):
        row = _cells_of(given.strip(), commas_join=commas_join) if isinstance(given, str) else given
        without_walls = [cell for cell in cells if cell is not None]
        shapes = (cells, without_walls, [cell for cell in without_walls if cell not in ended])
        states = next((shape for shape in shapes if _is_list(row) and len(shape) == len(row)), None)
        if states is None or not _is_list(row):
            raise ExactMDPError(
                f"{place}: row {number} is {quote(given)} and the grid's has {len(cells)} cells; "
                "give one entry for each, with # for a wall and . for no claim"
            )
        found |= {state: cell for state, cell in zip(states, row, strict=True) if state is not None}
    return _without_dots(mdp, found)


def _without_dots(mdp: MDP, cells: Mapping[Hashable, object]) -> dict[Hashable, object]:
    dots = {state for state, cell in cells.items() if isinstance(cell, str) and cell.strip() == _NO_CLAIM}
    return {state: cell for state, cell in cells.items() if state not in dots or _NO_CLAIM in mdp.actions(state)}


def _from_list(mdp: MDP, items: Sequence[object] | Array, place: str) -> dict[Hashable, object]:
    ended = set(mdp.terminal)
    for states in (mdp.states, [state for state in mdp.states if state not in ended]):
        if len(states) == len(items):
            return dict(zip(states, items, strict=True))
    raise ExactMDPError(
        f"{place}: there are {len(items):,} entries and {tables.count(len(mdp.states), 'state')}; give {_FORMS}"
    )


def _laid_out(mdp: MDP, given: Any, place: str, *, commas_join: bool = False) -> dict[Hashable, object]:
    if is_keyed(given):
        store = mdp.definition.store
        return {store.states[store.position(state, place)]: claim for state, claim in given.items()}
    grid = _grid_of(mdp)
    if isinstance(given, str):
        rows = _rows_of(given, commas_join=commas_join)
        flat = len(rows) == 1 or all(len(row) == 1 for row in rows)
        given = [cell for row in rows for cell in row] if flat else rows
        if flat and grid is not None and 1 in (len(grid), len(grid[0])):
            return _without_dots(mdp, _from_list(mdp, given, place))
    elif hasattr(given, "shape"):
        given = _unmasked(given)
    if not _is_list(given):
        raise ExactMDPError(f"{place}: cannot read {quote(given)}; give {_FORMS}")
    as_tall = grid is not None and len(given) == len(grid) != len(mdp.states)
    lines = as_tall and all(_is_list(row) or (isinstance(row, str) and len(row.split()) > 1) for row in given)
    if lines or (not commas_join and len(given) and all(map(_is_list, given))):
        if len(given) == len(mdp.states) and all(len(row) == 1 for row in given):  # a column vector
            return _from_list(mdp, [row[0] for row in given], place)
        return _from_grid(mdp, given, place, commas_join=commas_join)
    return _from_list(mdp, given, place)


def by_state(mdp: MDP, given: object, place: str) -> dict[Hashable, object]:
    """A value for some or all states. Blank cells are left out."""
    return {state: claim for state, claim in _laid_out(mdp, given, place).items() if not is_blank(claim)}


def answers_by_state(mdp: MDP, given: object, place: str) -> dict[Hashable, object]:
    """The same with the blanks, apart from those of terminal states in a list or a grid, which need no answer."""
    found, keyed = _laid_out(mdp, given, place), is_keyed(given)
    return {state: claim for state, claim in found.items() if keyed or not is_blank(claim) or mdp.actions(state)}


def answers_by_action(mdp: MDP, given: Any, place: str) -> dict[Hashable, object]:
    """From ``{(state, action): value}``, ``{state: {action: value}}``, or a row for each state. Blanks are kept."""
    store = mdp.definition.store
    found: dict[tuple[Hashable, Hashable], object] = {}
    if isinstance(given, str):
        given = _rows_of(given, commas_join=False)
    elif hasattr(given, "columns"):  # a data frame, with states down and actions across
        given = {
            state: {a: None for a in row.index if a in store.actions_at(store.position(state, place))}
            | row.dropna().to_dict()
            for state, row in given.iterrows()
        }
    if not isinstance(given, Mapping):
        if not _is_list(given):
            raise ExactMDPError(f"{place}: cannot read {quote(given)}; give {{(state, action): value}}")
        given = _from_list(mdp, _unmasked(given) if hasattr(given, "shape") else given, place)
    for key, entry in given.items():
        if isinstance(entry, Mapping):
            row = entry or dict.fromkeys(store.actions_at(store.position(key, place)))
            found |= {(key, action): claim for action, claim in row.items()}
        elif _is_list(entry):
            found |= _action_row(key, store.actions_at(store.position(key, place)), entry, place)
        elif isinstance(key, tuple) and len(key) == 2:
            found[key] = entry
        else:
            raise ExactMDPError(f"{place}: {quote(key)} is not a state and an action; give {{(state, action): value}}")
    for state, action in found:
        store.choice(state, action, place)
    return dict(found.items())


def without_strays(mdp: MDP, given: Any, place: str, unread: list[Check]) -> object:
    """Entries under a state or an action that the model lacks are moved to ``unread``."""
    if not is_keyed(given):
        return given
    read = answers_by_action if place == "q_values" else _laid_out

    def is_placed(key: Hashable, cell: object) -> bool:
        try:
            read(mdp, {key: cell}, place)
        except UnknownNameError as error:
            unread.append(unreadable(key, tables.label(key), cell, error))
            return False
        return True

    if place != "q_values":
        return {key: cell for key, cell in given.items() if is_placed(key, cell)}
    kept: dict[Hashable, object] = {}
    for key, entry in given.items():
        cells = {(key, a): cell for a, cell in entry.items()} if isinstance(entry, Mapping) and entry else {key: entry}
        kept |= {name: cell for name, cell in cells.items() if is_placed(name, cell)}
    return kept


def _action_row(
    state: Hashable, actions: tuple[Hashable, ...], row: Sequence[object], place: str
) -> dict[tuple[Hashable, Hashable], object]:
    """Actions that are numbers name their columns, so that a table may have columns which a state lacks."""
    columns = [action for action in actions if isinstance(action, (int, np.integer)) and 0 <= action < len(row)]
    if len(columns) == len(actions):
        return {(state, action): row[int(action)] for action in columns}
    if len(row) != len(actions):
        raise ExactMDPError(
            f"{place}, state {quote(state)}: there are {len(row)} entries and the actions are {quote(actions)}; "
            "give one for each, or {action: value}"
        )
    return {(state, action): claim for action, claim in zip(actions, row, strict=True)}


def actions_by_state(mdp: MDP, given: object, place: str, unread: list[Check] | None = None) -> dict[Hashable, Entry]:
    """For some or all states that are not terminal. A blank is ``()``; a list or a grid may skip a forced move.

    A cell that names no action is an error, unless there is a list of ``unread`` cells to add it to.
    """
    keyed, store = is_keyed(given), mdp.definition.store
    if not isinstance(given, np.ndarray) or given.dtype.kind == "f":  # any other array may be a grid of actions
        given = spelt_out(store, given, place)
    found: dict[Hashable, Entry] = {}
    for state, entry in _laid_out(mdp, given, place, commas_join=True).items():
        actions = mdp.actions(state)
        if isinstance(entry, Mapping) and actions:
            found[state] = entry
        elif actions and ((named := _named_actions(entry, actions)) or keyed or len(actions) > 1):
            try:
                found[state] = tuple(store.actions.item(store.choice(state, action, place)) for action in named)
            except UnknownNameError as error:
                if unread is None:
                    raise
                unread.append(unreadable(state, subject_of("policy", state), entry, error))
    return found


def _named_actions(entry: object, actions: tuple[Hashable, ...]) -> list[object]:
    """One action, or several that tie. A name that matches none is passed on, to be refused with its place."""
    if isinstance(entry, Hashable) and entry in actions:
        return [entry]
    if isinstance(entry, (set, frozenset)):
        return sorted((a for item in entry for a in _named_actions(item, actions)), key=str)
    if _is_list(entry):
        return [action for item in entry for action in _named_actions(item, actions)]
    if is_blank(entry):
        return []
    if not isinstance(entry, str):
        return [entry]
    for words in ([entry], re.split(r"\s*[,/]\s*", entry.strip("{} ")), [entry] if entry.isdigit() else list(entry)):
        matches = [_spelt(word, actions) for word in words]
        if all(matches):
            return [match[0] for match in matches]
    return list(actions) if entry == "all" else [entry]


def _spelt(word: str, actions: tuple[Hashable, ...]) -> list[Hashable]:
    """The actions that print as this word, or else those that point the way this arrow does."""
    arrow = _TYPED_ARROWS.get(word, word)
    names = [*NAMES_BY_ARROW.get(arrow, ()), *(w for w in (arrow, *_TYPED_ARROWS) if _TYPED_ARROWS.get(w, w) == arrow)]
    return [a for a in actions if str(a) == word] or [
        a for a in actions if arrow in NAMES_BY_ARROW and str(a).lower() in names
    ]

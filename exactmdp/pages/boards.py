"""A model as cells, on its grid or else in a list. The script writes into each ``.value`` and ``.actions``."""

from collections.abc import Hashable
from html import escape

from exactmdp.display import decimals, printing, tables
from exactmdp.display.arrows import NAMES_BY_ARROW
from exactmdp.model.mdp import MDP
from exactmdp.plot.boards import ARROW_MOVES, Board, Cell
from exactmdp.plot.landmarks import Landmarks

_ARROWS = {ARROW_MOVES[arrow]: arrow for arrow in NAMES_BY_ARROW}
_WIDEST_TILE = 18  # em
_NAMED_COLUMNS = 8  # a wider grid has no room for names, and gets the whole width of the page


def arrows(board: Board) -> dict[Hashable, str]:
    return {action: _ARROWS[move] for action, move in board.moves.items()}


def _cell(mdp: MDP, state: Hashable, note: str = "") -> str:
    kind = "cell" if mdp.actions(state) else "cell terminal"
    return (
        f'<button type="button" class="{kind}" data-state="{mdp.definition.store.position(state)}">'
        f'<span class="name">{escape(tables.label(state))}</span><span class="value"></span>'
        f'<span class="actions"></span>{f"<small>{escape(note)}</small>" if note else ""}</button>'
    )


def tiles(mdp: MDP, states: list[Hashable]) -> str:
    if not states:
        return ""
    name = max(len(tables.label(state)) for state in states)
    action = max((len(tables.label(action)) for state in states for action in mdp.actions(state)), default=0)
    width = min(max(5.5, 1 + 0.42 * name, 1 + 0.58 * action), _WIDEST_TILE)  # the factors are a letter's width in em
    return f'<div class="tiles" style="--tile:{width:.1f}em">{"".join(_cell(mdp, state) for state in states)}</div>'


def _paid(reward: object) -> str:
    text = printing.text(reward, decimals.as_typed)
    return "+" * (text[0].isdigit() and text != "0") + text.replace("-", "−")


def _notes(marks: Landmarks) -> dict[Cell, str]:
    notes = dict.fromkeys(marks.starts, "start")
    for cell, jump in marks.jumps.items():
        notes[cell] = f"{_paid(jump.reward)} to {tables.label(marks.board.states[jump.target])}"
    for cell, rewards in marks.exits.items():
        notes[cell] = " ".join(["exit", *(_paid(reward) for reward in rewards if len(rewards) == 1 and reward != 0)])
    return notes | dict.fromkeys(marks.cliffs, "cliff")


def grid(board: Board) -> str:
    """States that are not on the grid follow it."""
    mdp, marks, width = board.mdp, Landmarks(board), board.shape[1]
    notes = _notes(marks)
    cells = [
        f'<div class="wall"><small>{notes.get((r, c), "")}</small></div>'
        if state is None
        else _cell(mdp, state, notes.get((r, c), ""))
        for r, row in enumerate(board.rows)
        for c, state in enumerate(row)
    ]
    cells += [f'<small class="wind">{f"wind {force}" if force else ""}</small>' for force in marks.wind]
    holder, kind = ("scroll broad", "grid dense") if width > _NAMED_COLUMNS else ("scroll", "grid")
    others = tiles(mdp, [state for state in mdp.states if state not in board.cells])
    return f'<div class="{holder}"><div class="{kind}" style="--columns:{width}">{"".join(cells)}</div></div>{others}'

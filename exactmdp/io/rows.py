"""A model's tree as CSV: one row for each outcome, and a ``# key: value`` line for each other key."""

import contextlib
import functools
import re
import unicodedata
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from exactmdp.algebra.numbers import read_number
from exactmdp.errors import ExactMDPError, advice, listing, quote, unknown
from exactmdp.io.matrices import read_matrix
from exactmdp.io.names import read_name, read_names
from exactmdp.io.schema import KEYS, NO_ACTION, Path
from exactmdp.io.spreadsheets import (
    NoHeaderError,
    Sheet,
    heading,
    plain_numbers,
    read_sheet,
    refuse_unknown,
    write_rows,
)
from exactmdp.io.trees import LineError, parse_yaml
from exactmdp.io.writing import yaml_flow
from exactmdp.model.tabulation import TIMING_COLUMNS

_COLUMNS = {
    "state": ("s", "from", "from state", "state from", "source", "current state", "idstatefrom", "origin"),
    "action": ("a", "idaction"),
    "next_state": (
        "s'",
        "next",
        "to",
        "to state",
        "state to",
        "target",
        "idstateto",
        "destination",
        "s next",
        "next s",
    ),
    "probability": ("p", "prob", "transition probability"),
    "reward": ("r", "rewards"),
}
_NAMED = "reward:"  # before a heading, it marks a named reward whatever the name is
_RATE = "rate"
_STARTS_AS_NUMBER = re.compile(r"[-+−(.]*[0-9][^ ]*")
_OPTION = re.compile(rf"#\s*({'|'.join(key for key in KEYS if key not in ('transitions', 'description'))}):(.*)", re.S)


class Table(NamedTuple):
    """A table of transitions as a model's tree, with the line of each path in it."""

    tree: dict[str, Any]
    lines: dict[Path, int]
    has_rewards: bool


def spellings(columns: object) -> dict[str, tuple[str, ...]]:
    """Each column's headings. One that the user gives takes the place of the usual ones, in every column."""
    if columns is None:
        return _COLUMNS
    if not isinstance(columns, Mapping) or not all(isinstance(text, str) for text in columns.values()):
        raise ExactMDPError(f'columns: cannot read {quote(columns)}; give a mapping such as {{"state": "von"}}')
    for name in columns.keys() - _COLUMNS.keys():
        raise unknown("column", name, _COLUMNS, "columns")
    taken = set(map(heading, columns.values()))
    return {
        name: (columns[name],) if name in columns else tuple(text for text in usual if heading(text) not in taken)
        for name, usual in _COLUMNS.items()
    }


def _read(text: str, columns: Mapping[str, Sequence[str]]) -> tuple[Sheet, dict[str, Any]]:
    """Rows with an action or without one, and with probabilities or rates, or a matrix; and what else that says."""
    with contextlib.suppress(NoHeaderError):
        return read_sheet(text, columns, 4, keep_others=True), {}
    order, errors = ("state", "next_state", "probability", "action", "reward"), []
    for chances, said in (
        (columns["probability"], {}),
        ((_RATE, "transition rate", "intensity"), {"continuous": "true"}),
    ):
        try:
            sheet = read_sheet(
                text, {name: columns[name] for name in order} | {"probability": chances}, 3, keep_others=True
            )
        except NoHeaderError as error:
            errors.append(error)
            continue
        sheet.rows[:] = ([state, action, target, chance, *rest] for state, target, chance, action, *rest in sheet.rows)
        return sheet, dict(said)
    if (matrix := read_matrix(text)) is not None:
        return matrix[0], {"states": matrix[1]} | ({"terminal": matrix[2]} if matrix[2] else {})
    header = errors[0].found
    found = f"the header has {listing(header)}" if header else "there is no header"
    mapped = advice('columns={"state": ...}', "--columns state=...")
    other = f"say which is which with {mapped}" if header else "give a square matrix"
    raise NoHeaderError(f"{found}; name the columns {', '.join(_COLUMNS)}, or {other}", errors[0].line)


def _further_columns(sheet: Sheet, formulas: str) -> tuple[dict[str, int], dict[str, int]]:
    """The position of each named reward, and by its option that of the durations and the reward rates.

    A column is a reward if its heading or a formula says so, or if there are several of numbers and no plain reward.
    """
    positions = {text: len(_COLUMNS) + i for i, text in enumerate(sheet.others)}
    timed = {text: key for text in positions for name, key in TIMING_COLUMNS.items() if heading(text) == heading(name)}
    marked = {
        text for text in positions if text.startswith(_NAMED) or re.search(rf"(?<!\w){re.escape(text)}(?!\w)", formulas)
    }
    numeric = {
        text for text, i in positions.items() if any(_STARTS_AS_NUMBER.fullmatch(row[i]) for row in sheet.rows)
    } - timed.keys()
    named = marked | numeric if "reward" not in sheet.given and (marked or len(numeric) > 1) else marked
    unknown = [text for text in positions if text not in named and text not in timed]
    refuse_unknown(
        [name for name in _COLUMNS if name != "reward" or not (named or "reward_rates" in timed.values())],
        sheet.given,
        unknown,
        sheet.header_line,
    )
    for text in (text for text in named if sheet.others.count(text) > 1):
        raise LineError(f"the column {text} is repeated; keep one", sheet.header_line)
    rewards = {text.removeprefix(_NAMED).strip(): i for text, i in positions.items() if text in named}
    rewards |= {"reward": 4} if rewards and "reward" in sheet.given else {}
    return rewards, {key: positions[text] for text, key in timed.items()}


def _settings(sheet: Sheet, lines: dict[Path, int]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for comment, line in sheet.comments:
        if option := _OPTION.fullmatch(comment):
            if option[1] in found:
                raise LineError(f"the key {quote(option[1])} is repeated; give it once", line)
            try:
                found[option[1]], lines[option[1],] = parse_yaml(option[2].strip()), line
            except LineError as error:
                error.line = line
                raise error.within(option[1]) from None
    return found


def parse_csv(text: str, columns: Mapping[str, Sequence[str]] = _COLUMNS, formulas: str = "") -> Table:
    """``formulas`` is the text of the caller's ``reward`` and ``constraints``, which may name columns."""
    sheet, said = _read(text, columns)
    transitions: dict[str, dict[str, list[list[object]]]] = {}
    lines: dict[Path, int] = {}
    tree = {"transitions": transitions} | _settings(sheet, lines)
    named, timed = _further_columns(sheet, f"{formulas} {tree.get('reward', '')} {tree.get('constraints', '')}")
    if sheet.header_line:  # a matrix has read its own numbers
        plain_numbers(sheet, (3, 4, *named.values(), *timed.values()))
    timing: dict[str, dict[str, dict[str, str]]] = {}
    states, actions = (_first_spellings(row[column] or NO_ACTION for row in sheet.rows) for column in (0, 1))
    for row, line in zip(sheet.rows, sheet.lines, strict=True):
        state, action = states[row[0]], actions[row[1] or NO_ACTION]
        listed = transitions.setdefault(state, {}).setdefault(action, [])
        lines["transitions", state, action, len(listed)] = line
        listed.append([row[3], row[2], {name: row[i] or "0" for name, i in named.items()} if named else row[4] or "0"])
        for key, cell in ((key, row[column]) for key, column in timed.items() if row[column]):
            if (earlier := timing.setdefault(key, {}).setdefault(state, {}).setdefault(action, cell)) != cell:
                name = key.removesuffix("s").replace("_", " ")
                raise LineError(f"an earlier row gives this action the {name} {earlier}; give it one", line)
    if "version" not in tree:  # a saved file has that key, and may hold any name
        _refuse_ditto_marks(sheet)
        _refuse_misspelt_states(sheet)
    return Table(said | timing | tree, lines, "reward" in sheet.given or bool(named) or "reward_rates" in timing)


def add_rewards(tree: dict[str, Any], text: str, columns: Mapping[str, Sequence[str]]) -> None:
    """From a second table, with a reward for each state, each state and action, or each transition."""
    order = ("state", "reward", "action", "next_state", "probability")
    sheet = read_sheet(text, {name: columns[name] for name in order}, 2)
    plain_numbers(sheet, (1,))
    transitions = tree["transitions"]
    outcomes = [(s, a, outcome) for s in transitions for a, listed in transitions[s].items() for outcome in listed]
    known = {
        "state": {read_name(text) for s, _, outcome in outcomes for text in (s, outcome[1])},
        "action": {read_name(a) for _, a, _ in outcomes},
    }
    known["next_state"], keys = (
        known["state"],
        [name for name in ("state", "action", "next_state") if name in sheet.given],
    )
    paid: dict[tuple[Hashable, ...], str] = {}
    for row, line in zip(sheet.rows, sheet.lines, strict=True):
        key = tuple(read_name(row[order.index(name)]) for name in keys)
        try:
            read_number(row[1], "reward")
            for kind, name in zip(keys, key, strict=True):
                if name not in known[kind]:
                    raise unknown(kind.replace("_", " "), name, known[kind])
            if key in paid:
                raise ExactMDPError(f"{listing(key)} has a reward already; give it once")
        except ExactMDPError as error:
            error.line = line
            raise
        paid[key] = row[1]
    if keys == ["state"]:
        tree["state_rewards"] = {row[0]: row[1] for row in sheet.rows}
        return
    names = functools.cache(read_name)
    for state, action, outcome in outcomes:
        texts = {"state": state, "action": action, "next_state": outcome[1]}
        outcome[2] = paid.get(tuple(names(texts[name]) for name in keys), "0")


def _refuse_ditto_marks(sheet: Sheet) -> None:
    marks = {'"', "“", "”", "„", "〃", sheet.delimiter}  # two marks side by side read as a quoted delimiter
    for row, line in zip(sheet.rows, sheet.lines, strict=True):
        if not marks.isdisjoint(row):
            raise LineError("a cell looks like a ditto mark; write out what it stands for", line)


def _refuse_misspelt_states(sheet: Sheet) -> None:
    """A state that nothing leads to takes rows away from one that differs only in case or in the width of letters."""

    def folded(text: str) -> str:
        return unicodedata.normalize("NFKC", text).casefold()

    reached = {row[2] for row in sheet.rows}
    spelt = {folded(text): text for text in reached if len(text) > 1}  # a and A are often two states
    for row, line in zip(sheet.rows, sheet.lines, strict=True):
        if row[0] not in reached and (other := spelt.get(folded(row[0]))) and read_name(other) != read_name(row[0]):
            raise LineError(f"nothing leads to {quote(row[0])}; write {quote(other)}, or give it another name", line)


def _first_spellings(texts: Iterable[str]) -> dict[str, str]:
    """Rows that write ``(0,1)`` and ``(0, 1)`` belong to one state."""
    first: dict[Hashable, str] = {}
    return {text: first.setdefault(name, text) for text, name in read_names(texts).items()}


def line_in(lines: dict[Path, int], path: Path) -> int | None:
    """The first line that lies under the path, or that the path lies under."""
    return next((line for key, line in lines.items() if path and key[: len(path)] == path[: len(key)]), None)


def to_csv(tree: dict[str, Any], delimiter: str = ",") -> str:
    transitions = tree["transitions"]
    rows = [
        (state, action, target, probability, *(reward.values() if isinstance(reward, dict) else [reward]))
        for state, actions in transitions.items()
        for action, listed in actions.items()
        for probability, target, reward in listed
    ]
    options = {key: value for key, value in tree.items() if key != "transitions"}
    first = next((listed[0][2] for actions in transitions.values() for listed in actions.values()), None)
    header = [*list(_COLUMNS)[:3], _RATE if "continuous" in tree else "probability"]
    header += [_NAMED + name for name in first] if isinstance(first, dict) else ["reward"]
    kept = list(range(len(header)))
    if all(row[1] == NO_ACTION for row in rows):
        kept = [0, 2, 3, *kept[4:] * (isinstance(first, dict) or any(row[4] != "0" for row in rows))]
    if not all(transitions.values()):  # a terminal state has no row to mark its place in the order
        options["states"] = list(transitions)
    notes = [[f"# {key}: {yaml_flow(value)}"] for key, value in options.items()]
    return write_rows([*([row[i] for i in kept] for row in [header, *rows]), *notes], delimiter)

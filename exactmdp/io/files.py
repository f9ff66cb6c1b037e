"""Loading and saving, in the format that a file's extension names."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from exactmdp.budget import watched
from exactmdp.errors import ExactMDPError, listing, option, quote, unknown
from exactmdp.io import rows, trees, writing
from exactmdp.io.containers import arrays_of, records_text, sheets_of
from exactmdp.io.export import export
from exactmdp.io.saved_arrays import model_of_arrays
from exactmdp.io.schema import NO_ACTION, Reader
from exactmdp.io.spreadsheets import NoHeaderError
from exactmdp.io.text import MAX_FILE_BYTES, as_path, read_bytes, read_text, write_text
from exactmdp.model.gridworld import gridworld
from exactmdp.model.mdp import MDP

type Headings = Mapping[str, Sequence[str]]

MODEL_FORMATS = {".yaml": "yaml", ".yml": "yaml", ".json": "json", ".csv": "csv", ".tsv": "tsv"}
LOADED_FORMATS = MODEL_FORMATS | {".xlsx": "xlsx", ".npz": "npz", ".mat": "mat", ".map": "map", ".txt": "map"}
RESULT_FORMATS = {".json": "json", ".csv": "csv", ".md": "markdown", ".tex": "latex", ".txt": "text", ".html": "html"}

_RECORD_KEYS = {"gamma": "discount", "terminal_states": "terminal", "start": "initial", "actions": None, "name": None}


@watched("loading")
def load(
    path: object,
    *,
    columns: Mapping[str, str] | None = None,
    rewards: object = None,
    sheet: str | None = None,
    layout: str | None = None,
    max_bytes: int = MAX_FILE_BYTES,
    **options: Any,
) -> MDP:
    """The model in a file: YAML, JSON, CSV or TSV, an ``.xlsx`` workbook, ``.npz`` or ``.mat`` arrays, or a map.

    A table has a row for each outcome, with or without an action, or is a matrix. An error gives the file and the line.

    Parameters
    ----------
    columns
        The table's own headings, such as ``{"state": "von", "next_state": "nach"}``.
    rewards
        A second table, or another sheet of the workbook, with a reward by state, by state and action, or by transition.
    sheet
        The workbook's sheet, if more than one holds transitions.
    layout
        For arrays, as in :func:`from_arrays`, or ``"action-last"`` for ``P[s, s', a]``.
    max_bytes
        The largest file to read; for a workbook or an archive, as unpacked.
    options
        Those of :class:`MDP`, which take the place of the file's own. A ``.map`` or ``.txt`` file takes those of
        :func:`gridworld` too.

    Examples
    --------
    >>> import exactmdp as em
    >>> em.save(em.examples.recycling_robot(), "robot.yaml")
    >>> em.load("robot.yaml") == em.examples.recycling_robot()
    True
    """
    file = as_path(path)
    kind, is_arrays = format_of(file, LOADED_FORMATS), file.suffix.lower() in (".npz", ".mat")
    is_table = not is_arrays and kind != "map"
    for name, value, applies in (
        ("columns", columns, is_table),
        ("rewards", rewards, is_table),
        ("sheet", sheet, kind == "xlsx"),
        ("layout", layout, is_arrays),
    ):
        if value is not None and not applies:
            raise ExactMDPError(f"{file}: {option(name)} has no meaning for a {file.suffix} file; drop it")
    if is_arrays:
        data = read_bytes(file, max_bytes)
        with located(file):
            return model_of_arrays(arrays_of(data, kind, max_bytes), layout, options)
    texts, headings = _texts(file, kind, max_bytes), rows.spellings(columns)
    if kind == "map":
        with located(file):
            return gridworld(texts[""], **options)
    second = None
    if isinstance(rewards, str) and rewards and rewards in texts:
        second = f"{file}, sheet {quote(rewards)}", texts.pop(rewards)
    elif rewards is not None:
        other = as_path(rewards)
        second = str(other), _table_text(other, max_bytes)
    name = _sheet_of(file, texts, sheet, headings)
    with located(
        f"{file}, sheet {quote(name)}" if name else file, "row" if name else "line", unless=second and second[0]
    ):
        return _parse(texts[name], "csv" if name else kind, options, headings, second)


def _texts(file: Path, kind: str, max_bytes: int) -> dict[str, str]:
    """By sheet; any other file has one, with no name."""
    if kind != "xlsx":
        return {"": read_text(file, max_bytes)}
    data = read_bytes(file, max_bytes)
    with located(file):
        return sheets_of(data, max_bytes)


def _table_text(file: Path, max_bytes: int) -> str:
    kind = format_of(file, MODEL_FORMATS | {".xlsx": "xlsx"})
    texts = list(_texts(file, kind, max_bytes).values())
    with located(file):
        if len(texts) != 1:
            raise ExactMDPError(f"it has {len(texts)} sheets with something on them; keep the rewards alone")
        if kind not in ("yaml", "json"):
            return texts[0]
        if not isinstance(records := _tree_of(texts[0], kind), list):
            raise ExactMDPError("it is not a list of records; give each one a state and a reward")
        return records_text(records)


def _sheet_of(file: Path, texts: Mapping[str, str], wanted: str | None, headings: Headings) -> str:
    def holds_transitions(name: str) -> bool:
        try:
            return bool(rows.parse_csv(texts[name], headings))
        except ExactMDPError as error:
            return not isinstance(error, NoHeaderError)

    if wanted is not None and wanted not in texts:
        raise unknown("sheet", wanted, texts, str(file))
    names = [wanted] if wanted else list(filter(holds_transitions, texts) if len(texts) > 1 else ()) or list(texts)[:1]
    if len(names) != 1:
        fault = f"the sheets {listing(names)} hold transitions; choose one with {option('sheet')}"
        raise ExactMDPError(f"{file}: {fault if names else 'it is empty; fill in a sheet'}")
    return names[0]


@watched("saving")
def save(model: object, path: object, *, places: int | None = None) -> None:
    """Write a model so that :func:`load` gives an equal one, or write a result as :func:`export` does.

    A model goes to ``.yaml``, ``.json``, ``.csv`` or ``.tsv``, and a result to ``.json``, ``.csv``, ``.md``, ``.tex``,
    ``.html`` or ``.txt``. What a file cannot hold is an error. After any failure the file is as it was.
    """
    file = as_path(path)
    if isinstance(model, MDP):
        if places is not None:
            raise ExactMDPError("a model is saved exactly, so that it loads again; drop places=, or use export")
        write_text(file, model_text(model, format_of(file, MODEL_FORMATS)))
    else:
        write_text(file, export(model, format_of(file, RESULT_FORMATS), places=places))


def model_text(mdp: MDP, kind: str) -> str:
    """What ``save`` writes."""
    tree = writing.tree_of(mdp)
    if kind in ("csv", "tsv"):
        text = rows.to_csv(tree, "," if kind == "csv" else "\t")
    else:
        rows_of = tree["transitions"]
        bare = (
            tree | {"transitions": {s: a.get(NO_ACTION, a) for s, a in rows_of.items()}}
            if mdp.definition.store.is_chain
            else tree
        )
        text = writing.to_yaml(bare) if kind == "yaml" else writing.to_json(bare) + "\n"
    # Each name and number is known to read back. Rounded rows and assumptions can only be tried as a whole.
    if not mdp.exact or mdp.assume or mdp.constraints or not any(tree["transitions"].values()):
        try:
            _parse(text, kind, {}, rows.spellings(None))
        except ExactMDPError as error:
            raise ExactMDPError(f"a {kind} file cannot hold this model, as it would not load: {error}") from None
    return text


def format_of(file: Path, formats: Mapping[str, str]) -> str:
    if file.suffix.lower() not in formats:
        raise ExactMDPError(
            f"{file}: the extension {quote(file.suffix)} names no format for this; use one of {', '.join(formats)}"
        )
    return formats[file.suffix.lower()]


@contextlib.contextmanager
def located(file: object, unit: str = "line", unless: object = None) -> Iterator[None]:
    """Start each error with the file, and its line if that is known, ``unless`` it is in this other file."""
    try:
        yield
    except ExactMDPError as error:
        if unless and error.context and error.context[0].startswith(str(unless)):
            raise
        raise error.within(f"{file}, {unit} {error.line}" if error.line else str(file)) from None
    except MemoryError:
        raise ExactMDPError(f"{file}: it does not fit in memory; build so large a model with from_arrays") from None


def _tree_of(text: str, kind: str) -> trees.Tree:
    return trees.parse_yaml(text) if kind == "yaml" else trees.parse_json(text)


def _parse(
    text: str, kind: str, options: Mapping[str, object], headings: Headings, second: tuple[str, str] | None = None
) -> MDP:
    """``second`` is the name and the text of a table of rewards."""
    formulas = f"{options.get('reward') or ''} {options.get('constraints') or ''}"
    if kind in ("csv", "tsv"):
        return _from_table(rows.parse_csv(text, headings, formulas), options, second, headings)
    tree = _tree_of(text, kind)
    path = ("transitions",) if isinstance(tree, dict) else ()
    records = tree.get("transitions") if isinstance(tree, dict) else tree
    try:
        if not isinstance(records, list) or not records or not isinstance(records[0], (list, dict)):
            if second is not None:
                raise ExactMDPError(
                    f"{option('rewards')} goes with a table of transitions; add the rewards to the file"
                )
            return Reader(tree).model(options)
        renamed = ((_RECORD_KEYS.get(key, key), node) for key, node in tree.items()) if isinstance(tree, dict) else ()
        others = {key: node for key, node in renamed if key and key != "transitions"}
        table = rows.parse_csv(
            records_text(records), headings, f"{formulas} {others.get('reward', '')} {others.get('constraints', '')}"
        )
        if isinstance(records[0], list) and isinstance(names := others.get("states"), list):
            table = rows.parse_csv(records_text([names, *records])[1:], headings)
        return _from_table(table._replace(tree=table.tree | others), options, second, headings)
    except ExactMDPError as error:
        if error.line and isinstance(records, list) and not (second and str(error).startswith(second[0])):
            error.path = (*path, max(error.line - 2, 0))
        error.line = trees.line_of(text, error.path) if error.path else error.line
        raise


def _from_table(
    table: rows.Table, options: Mapping[str, object], second: tuple[str, str] | None, headings: Headings
) -> MDP:
    if second is not None:
        if table.has_rewards:
            raise ExactMDPError(f"it has rewards of its own; drop that column, or {option('rewards')}")
        with located(second[0]):
            rows.add_rewards(table.tree, second[1], headings)
    try:
        mdp = Reader(table.tree).model(options)
    except ExactMDPError as error:
        error.line = rows.line_in(table.lines, error.path) if error.path else error.line
        raise
    return mdp if table.has_rewards or second or mdp.definition.has_rewards else mdp.without_reward_column()

"""Nested mappings and flat rows, turned into a raw store."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any

import numpy as np

from exactmdp.algebra.arrays import Array, Coded, offsets, row_of
from exactmdp.errors import ExactMDPError, Place, error_at, listing, quote
from exactmdp.model.columns import raw_column
from exactmdp.model.store import Store

TIMING_COLUMNS = {"duration": "durations", "reward_rate": "reward_rates"}  # each with its option
ROW_FIELDS = ("state", "action", "next_state", "probability", "reward")


def _plain(name: Hashable) -> Hashable:
    return name.item() if isinstance(name, np.generic) else name


def is_hashable(name: object) -> bool:
    try:
        hash(name)
    except TypeError:
        return False
    return True


def read_names(values: Sequence[Hashable], kind: str) -> Coded:
    try:
        names = Coded.of(values)
    except TypeError:
        culprit = next(itertools.filterfalse(is_hashable, values))
        raise ExactMDPError(f"{quote(culprit)} cannot name {kind}, as it is not hashable; use a tuple") from None
    kinds = set(map(type, names.table))
    if any(issubclass(k, (float, np.floating)) for k in kinds) and any(name != name for name in names.table):  # noqa: PLR0124
        raise ExactMDPError(f"NaN cannot name {kind}; fill in the empty cell")
    return names.map(_plain) if any(issubclass(k, np.generic) for k in kinds) else names


def not_an_outcome(outcome: object, place: Place) -> ExactMDPError:
    forms = "(probability, next_state, reward) or (probability, next_state)"
    return error_at(place, f"{quote(outcome)} is not an outcome; give a list of {forms}")


def _with_targets(
    defined: Iterable[Hashable], first: Array, targets: Sequence[Hashable], terminal: object
) -> tuple[Sequence[Hashable], Array, Array]:
    """The defined states, then the other terminal ones as declared, then any that are only led to."""
    named = read_names(targets, "a state")
    positions = {state: i for i, state in enumerate(defined)}
    undefined = dict.fromkeys(state for state in named.table if state not in positions)
    is_one_state = is_hashable(terminal) and (terminal in positions or terminal in undefined)
    if isinstance(terminal, (list, tuple, range)) and not is_one_state and all(map(is_hashable, terminal)):
        undefined = {state: None for state in terminal if state not in positions} | undefined
    positions.update(zip(map(_plain, undefined), itertools.count(len(positions))))
    numbers = np.fromiter(map(positions.__getitem__, named.table), np.int32, len(named.table))
    return tuple(positions), np.append(first, np.full(len(undefined), first[-1])), named.spread(numbers)


def _columns(records: list[Any], width: int, describe: Callable[[int], ExactMDPError]) -> list[Sequence[Hashable]]:
    """The records' fields, one list each. The last field is a reward, and may be left out."""
    if not all(issubclass(kind, (tuple, list, np.ndarray)) for kind in set(map(type, records))):
        raise describe(next(i for i, r in enumerate(records) if not isinstance(r, (tuple, list, np.ndarray))))
    lengths = set(map(len, records))
    if not lengths <= {width, width - 1}:
        raise describe(next(i for i, r in enumerate(records) if len(r) not in (width, width - 1)))
    columns: list[Sequence[Hashable]] = [list(map(itemgetter(k), records)) for k in range(width - 1)]
    if lengths == {width}:
        return [*columns, list(map(itemgetter(width - 1), records))]
    return [*columns, [r[-1] if len(r) == width else 0 for r in records]]


def store_from_mapping(transitions: object, terminal: object = ()) -> Store:
    """From ``{state: {action: [(probability, next_state, reward), ...]}}``."""
    shape = "{state: {action: [(probability, next_state, reward), ...]}}"
    if not isinstance(transitions, Mapping):
        raise ExactMDPError(f"cannot read {quote(transitions)} as a model; give {shape}, or use from_rows")
    actions: list[Hashable] = []
    outcomes: list[object] = []
    first, starts = [0], [0]
    for state, options in transitions.items():
        if not isinstance(options, (dict, Mapping)):
            raise error_at(Place.of(state), f"{quote(options)} is not a mapping of actions; give {shape}")
        for action, listed in options.items():
            if type(listed) is not list and (isinstance(listed, (str, Mapping)) or not isinstance(listed, Iterable)):
                raise error_at(Place.of(state, action), f"{quote(listed)} is not a list of outcomes; give {shape}")
            outcomes += listed
            starts.append(len(outcomes))
        actions += options
        first.append(len(actions))

    def describe(entry: int) -> ExactMDPError:
        choice = row_of(np.array(starts), entry)
        state = list(transitions)[row_of(np.array(first), choice)]
        return not_an_outcome(outcomes[entry], Place.of(state, actions[choice]))

    probabilities, targets, rewards = _columns(outcomes, 3, describe)
    states, all_first, numbers = _with_targets(map(_plain, transitions), np.array(first), targets, terminal)
    named, columns = read_names(actions, "an action"), (raw_column(probabilities), raw_column(rewards))
    return Store(states, all_first, named, np.array(starts), numbers, *columns, rewards_by_entry=True)


def without_timing(frame: Any) -> tuple[Any, dict[str, Any]]:
    """A data frame without its columns about time, and the options that they stand for."""
    options: dict[str, Any] = {}
    if "rate" in frame.columns and "probability" not in frame.columns:
        frame, options["continuous"] = frame.rename(columns={"rate": "probability"}), True
    for name, key in TIMING_COLUMNS.items() if {"state", "action"} <= set(frame.columns) else ():
        if name in frame.columns:
            given, frame = frame.dropna(subset=[name]), frame.drop(columns=name)
            for state, action, cell in zip(*(given[each].to_list() for each in ("state", "action", name)), strict=True):
                if (earlier := options.setdefault(key, {}).setdefault(state, {}).setdefault(action, cell)) != cell:
                    raise error_at(Place.of(state, action), f"its rows have the {name} {earlier} and {cell}; give one")
    return frame, options


def _frame_columns(frame: Any) -> list[Sequence[Hashable]]:
    names = list(frame.columns)
    others = [name for name in names if name not in ROW_FIELDS]
    if set(ROW_FIELDS[:4]) <= set(names) and "reward" not in names and len(others) > 1:  # a column for each reward
        named = zip(*(list(frame[name].to_numpy()) for name in others), strict=True)
        return [
            *_frame_columns(frame[list(ROW_FIELDS[:4])])[:4],
            [dict(zip(others, row, strict=True)) for row in named],
        ]
    if set(ROW_FIELDS[:4]) <= set(names) and ("reward" in names or len(names) == 4):
        names = [name for name in ROW_FIELDS if name in names]
    elif names not in (list(range(4)), list(range(5))):
        raise ExactMDPError(f"the data frame has the columns {listing(names)}; name them {', '.join(ROW_FIELDS)}")
    # A list of Python floats would lose the fact that a column is float32.
    columns = [frame[name].to_list() for name in names[:3]] + [list(frame[name].to_numpy()) for name in names[3:]]
    return columns if len(columns) == 5 else [*columns, [0] * len(frame)]


def store_from_rows(rows: object, terminal: object = ()) -> Store:
    """From ``(state, action, next_state, probability, reward)`` rows in any order, or a data frame."""
    if hasattr(rows, "columns"):
        columns = _frame_columns(rows)
    elif isinstance(rows, (str, Mapping)) or not isinstance(rows, Iterable):
        raise ExactMDPError(f"cannot read {quote(rows)} as rows; give an iterable of ({', '.join(ROW_FIELDS)})")
    else:
        records = list(rows)
        columns = _columns(
            records, 5, lambda i: ExactMDPError(f"row {i + 1}: {quote(records[i])} is not ({', '.join(ROW_FIELDS)})")
        )
    sources, actions = read_names(columns[0], "a state"), read_names(columns[1], "an action")
    keys = sources.indices.astype(np.int64) * len(actions.table) + actions.indices
    _, seen_at, pair = np.unique(keys, return_index=True, return_inverse=True)
    order = np.lexsort((seen_at[pair], sources.indices))  # stable, so outcomes keep their order too
    heads = np.flatnonzero(np.diff(keys[order], prepend=-1))
    first = offsets(np.bincount(sources.indices[order[heads]], minlength=len(sources.table)))
    states, first, targets = _with_targets(sources.table, first, columns[2], terminal)
    probabilities, rewards = (raw_column(column)[order] for column in columns[3:])
    starts = np.append(heads, len(order))
    return Store(states, first, actions[order[heads]], starts, targets[order], probabilities, rewards, True)

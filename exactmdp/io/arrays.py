"""Models from arrays, in the layouts of pymdptoolbox and QuantEcon."""

import functools
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike
from scipy import sparse

from exactmdp.algebra.arrays import Array, Coded, entries_of, mask_of, offsets, row_numbers, rows_with
from exactmdp.errors import ExactMDPError, Place, error_at, one_of, quote
from exactmdp.model.columns import constant_column, raw_column
from exactmdp.model.masks import Masks, masked_error, refuse_masks, unmask
from exactmdp.model.mdp import MDP
from exactmdp.model.options import state_list
from exactmdp.model.store import Store

LAYOUTS = ("action-first", "state-first", "pairs")
_SHAPES_OF_P = {"action-first": "(A, S, S)", "state-first": "(S, A, S)", "pairs": "(L, S)"}

type _Matrix = Array | sparse.sparray
type _Arrays = _Matrix | list[_Matrix]


class _Rows(NamedTuple):
    """A matrix by rows, without its zeros. Unlike SciPy's, it can hold symbols."""

    starts: Array
    columns: Array
    values: Array


class _Choices(NamedTuple):
    """One row of transitions for each choice, sorted by state."""

    state_count: int
    owners: Array
    actions: Array
    rows: _Rows
    rewards: Array  # by choice; with entry_rewards, only read where a row is empty
    entry_rewards: Array | None = None
    sources: Array | None = None  # each choice's row of P, where "pairs" came in another order


def from_arrays(
    P: object,  # noqa: N803
    R: object,  # noqa: N803
    *,
    layout: str,
    s_indices: object = None,
    a_indices: object = None,
    states: Sequence[Hashable] | None = None,
    actions: Sequence[Hashable] | None = None,
    **options: Any,
) -> MDP:
    """A model from transition and reward arrays: dense, SciPy sparse, or of objects such as symbols.

    Parameters
    ----------
    layout
        ``"action-first"``: ``P[a, s, s']`` or a list of A matrices, with R of shape (S,), (S, A) or (A, S, S).
        ``"state-first"``: ``P[s, a, s']``, with R of shape (S,), (S, A) or (S, A, S).
        ``"pairs"``: ``P[l, s']`` for L pairs of a state and an action, with R of shape (L,) or (L, S).
        A reward of ``-inf`` marks an action as unavailable, and so does ``inf`` with ``objective="min"``,
        or a NumPy mask on the action's reward. For several rewards, R is a mapping from name to array.
        With ``continuous=True``, P holds rates, and R is per unit of time unless it has a reward for each next state.
    s_indices, a_indices
        For ``"pairs"``, the state and the action of each row.
    states, actions
        Names, in the order of the arrays. By default they are the numbers from 0.
    options
        Those of :class:`MDP`.

    Examples
    --------
    >>> import exactmdp as em
    >>> P, R = [[[0.5, 0.5], [0, 1]], [[0, 1], [0, 1]]], [[5, 10], [-1, -float("inf")]]
    >>> dict(em.solve(em.from_arrays(P, R, layout="state-first", discount=0.95)).values)
    {0: -60/7, 1: -20}
    """
    one_of("layout", layout, LAYOUTS)
    if (s_indices is None, a_indices is None) != (layout != "pairs",) * 2:
        raise ExactMDPError('s_indices and a_indices go with layout="pairs", which needs both; give both or neither')
    build = functools.partial(_store_of_arrays, P, layout, (s_indices, a_indices), (states, actions), options)
    if not isinstance(R, Mapping) and options.get("continuous") is not True:
        return MDP.from_store(build(R), options)
    stores = {str(name): build(rewards) for name, rewards in (R if isinstance(R, Mapping) else {"": R}).items()}
    if len({store.starts.tobytes() for store in stores.values()}) != 1:
        raise ExactMDPError("R: give at least one reward, and mark the same actions as unavailable in each")
    are_rates = {name for name, s in stores.items() if options.get("continuous") and not s.rewards_by_entry}
    if are_rates and options.get("reward_rates") is not None:
        raise ExactMDPError("reward_rates: in continuous time, R holds them already; add them to R")
    if "" in stores.keys() - are_rates:
        return MDP.from_store(stores[""], options)
    store = next(iter(stores.values()))
    lumps = {("reward", name): s.entry_rewards() for name, s in stores.items() if name not in are_rates}
    rates = {("reward_rates", name): s.rewards for name, s in stores.items() if name in are_rates}
    nothing = constant_column(0, len(store.actions))
    return MDP.from_store(
        replace(store, rewards=nothing, rewards_by_entry=False, by_entry=lumps, by_choice=rates), options
    )


def _store_of_arrays(
    P: object,  # noqa: N803
    layout: str,
    indices: tuple[object, object],
    names: tuple[Sequence[Hashable] | None, Sequence[Hashable] | None],
    options: Mapping[str, object],
    R: object,  # noqa: N803
) -> Store:
    (p_data, p_masks), (r_data, r_masks) = unmask(P), unmask(R)
    transitions, rewards = _array(p_data, "P"), _array(r_data, "R")
    choices = _pairs(transitions, rewards, *indices) if layout == "pairs" else _product(transitions, rewards, layout)
    unavailable = _unavailable(choices, options.get("objective"))
    if r_masks:
        unavailable |= _masked_actions(choices, _whole_mask(r_masks, rewards), layout, unavailable)
    if p_masks:
        mask = _whole_mask(p_masks, transitions)
        mask[tuple(axis[unavailable] for axis in _positions(choices, layout))] = False
        for index in np.argwhere(mask)[:1]:
            fix = "write 0 for an impossible outcome, as P.filled(0) does, or mask the reward of an unavailable action"
            raise masked_error("P", tuple(index), fix)
    return _store(choices, unavailable, *names, options.get("terminal"), has_rates=options.get("continuous") is True)


def store_of_matrix(
    matrix: object, states: Iterable[Hashable] | None, terminal: object, *, has_rates: bool = False
) -> Store:
    """One choice for each state, which pays nothing. Among rates, a row of zeros is a state that is never left."""
    refuse_masks(matrix, "the matrix")
    array = _array(matrix, "the matrix")
    if len(shape := _shape(array)) != 2 or shape[0] != shape[1] or not shape[0]:
        raise ExactMDPError(f"the matrix has shape {shape}; give a square one, with a row and a column for each state")
    nothing = np.zeros(shape[0], dtype=np.int32)
    choices = _pairs(array, nothing, np.arange(shape[0]), nothing)
    return _store(choices, nothing != 0, states, None, terminal, has_rates=has_rates)


def _array(given: Any, name: str) -> _Arrays:
    """An ndarray, a sparse matrix, or a list of matrices of one shape."""
    if sparse.issparse(given):
        return given
    listed = isinstance(given, (list, tuple)) or (
        isinstance(given, np.ndarray) and given.dtype == object and given.ndim == 1
    )
    if listed and any(len(getattr(part, "shape", ())) == 2 for part in given):
        parts = [_array(part, name) for part in given]
        if len(shapes := {_shape(part) for part in parts}) > 1:
            raise ExactMDPError(f"{name} lists matrices of shapes {quote(sorted(shapes))}; give them all one shape")
        return parts
    try:
        array = np.asarray(given)
    except ValueError, TypeError:
        raise ExactMDPError(f"{name} has rows of different lengths; fill the short ones with 0") from None
    # NumPy would turn numbers that stand beside text into text, and long integers beside floats into floats.
    if array.dtype.kind not in "biuf" or (listed and (np.abs(array[np.isfinite(array)]) >= 2.0**53).any()):
        return np.array(given, dtype=object)
    return array


def _shape(array: _Arrays) -> tuple[int, ...]:
    return (len(array), *array[0].shape) if isinstance(array, list) else tuple(array.shape)


def _rows(matrix: _Matrix) -> _Rows:
    if not isinstance(matrix, np.ndarray):
        matrix = matrix.tocsr()
        starts, columns, values = matrix.indptr, matrix.indices[: matrix.nnz], matrix.data[: matrix.nnz]
        if (values.dtype.kind == "f" and values.min(initial=1) > 0) or values.all():
            return _Rows(starts, columns, values)
        used = values != 0
        return _Rows(offsets(used)[starts], columns[used], values[used])
    used = matrix != 0
    return _Rows(offsets(used.sum(axis=1)), used.nonzero()[1], matrix[used])


def _pick(matrix: _Matrix, rows: Array, columns: Array) -> Array:
    if not len(rows):
        return np.zeros(0, dtype=matrix.dtype)
    return np.asarray((sparse.csr_array(matrix) if sparse.issparse(matrix) else matrix)[rows, columns]).ravel()


def _dense(array: _Matrix) -> Array:
    return array if isinstance(array, np.ndarray) else array.toarray()


def _by_action(array: _Arrays, layout: str) -> list[_Matrix]:
    """A three-dimensional array as one S x S matrix for each action."""
    first, second, size = _shape(array)
    if layout == "action-first" and not sparse.issparse(array):
        return list(array)
    if isinstance(array, list):
        array = sparse.vstack(array) if all(map(sparse.issparse, array)) else np.vstack(list(map(_dense, array)))
    flat = array.reshape((first * second, size))
    flat = flat if isinstance(flat, np.ndarray) else flat.tocsr()
    if layout == "action-first":
        return [flat[action * second : (action + 1) * second] for action in range(first)]
    return [flat[action::second] for action in range(second)]


def _common_type(parts: list[Array]) -> DTypeLike:
    """A float32 0.1 must stay float32 to be read as 1/10, even beside a matrix of integers."""
    narrow = min((part.dtype for part in parts if part.dtype.kind == "f"), key=lambda d: d.itemsize, default=None)
    if narrow is not None and all(
        part.dtype == narrow or (part.dtype.kind in "biuf" and np.can_cast(part.dtype, float) and _fits(part, narrow))
        for part in parts
    ):
        return narrow
    return np.result_type(*(part.dtype for part in parts))


def _fits(values: Array, dtype: DTypeLike) -> bool:
    with np.errstate(over="ignore"):
        return bool((values.astype(dtype) == values).all())


def _interleaved(parts: list[Array], starts: Array, dtype: DTypeLike | None = None) -> Array:
    """Entries listed action by action, put in order of state."""
    merged = np.empty(starts[-1], dtype=dtype or _common_type(parts))
    for action, part in enumerate(parts):
        merged[entries_of(starts, np.arange(action, len(starts) - 1, len(parts)))[1]] = part
    return merged


def _product(transitions: _Arrays, rewards: _Arrays, layout: str) -> _Choices:
    """Every state with every action."""
    shape = _shape(transitions)
    if len(shape) != 3 or 0 in shape or shape[2] != shape[layout == "action-first"]:
        raise _shape_error(shape, layout)
    size, width = shape[2], shape[layout == "state-first"]
    parts = [_rows(matrix) for matrix in _by_action(transitions, layout)]
    starts = offsets(np.stack([np.diff(part.starts) for part in parts], axis=1).ravel())
    rows = _Rows(
        starts,
        _interleaved([part.columns for part in parts], starts, np.int32),
        _interleaved([part.values for part in parts], starts),
    )
    every = np.arange(size, dtype=np.int32)
    choices = (size, every.repeat(width), np.tile(np.arange(width, dtype=np.int32), size), rows)
    if not isinstance(rewards, list) and rewards.shape in ((size,), (size, width)):
        return _Choices(*choices, np.broadcast_to(_dense(rewards).reshape(size, -1), (size, width)).flatten())
    if _shape(rewards) != shape:
        swapped = "; its transpose would fit" if _shape(rewards) == (width, size) else ""
        raise ExactMDPError(
            f"R has shape {_shape(rewards)}, and P has {size} states and {width} actions; "
            f"give R the shape {(size,)}, {(size, width)} or {shape}{swapped}"
        )
    matrices = _by_action(rewards, layout)
    paid = [_pick(matrix, row_numbers(p.starts), p.columns) for matrix, p in zip(matrices, parts, strict=True)]
    on_loops = np.stack([_pick(matrix, every, every) for matrix in matrices], axis=1).ravel()
    return _Choices(*choices, on_loops, _interleaved(paid, starts))


def _shape_error(shape: tuple[int, ...], layout: str) -> ExactMDPError:
    fits = {
        "action-first": len(shape) == 3 and shape[1] == shape[2],
        "state-first": len(shape) == 3 and shape[0] == shape[2],
        "pairs": len(shape) == 2,
    }
    other = "".join(f', or use layout="{name}"' for name, fit in fits.items() if fit and 0 not in shape)
    return ExactMDPError(
        f'P has shape {shape}, and layout="{layout}" needs {_SHAPES_OF_P[layout]}; give P that shape{other}'
    )


def _indices(given: object, name: str, count: int, below: int) -> Array:
    refuse_masks(given, name)
    indices = _array(given, name)
    if not isinstance(indices, np.ndarray) or indices.shape != (count,) or indices.dtype.kind not in "iu":
        raise ExactMDPError(f"{name} is {quote(given)}; give {count} integers, one for each row of P")
    if indices.min() < 0 or indices.max() >= below:
        row = np.argmax((indices < 0) | (indices >= below))
        raise ExactMDPError(f"{name}[{row}] is {indices[row]}; give a number from 0 to {below - 1}")
    return indices.astype(np.int32)


def _order_of_pairs(owners: Array, actions: Array) -> Array | None:
    """By state and then by action; None if they are in that order already."""
    if ((owners[1:] > owners[:-1]) | ((owners[1:] == owners[:-1]) & (actions[1:] > actions[:-1]))).all():
        return None
    keys = (owners.astype(np.int64) << 31) + actions
    order = np.argsort(keys, kind="stable")
    for i in np.flatnonzero(np.diff(keys[order]) == 0)[:1]:
        raise ExactMDPError(
            f"rows {order[i]} and {order[i + 1]} are both state {owners[order[i]]}, action {actions[order[i]]}; "
            "give each pair one row"
        )
    return order


def _pairs(transitions: _Arrays, rewards: _Arrays, s_indices: object, a_indices: object) -> _Choices:
    shape = _shape(transitions)
    if len(shape) != 2 or 0 in shape:
        raise _shape_error(shape, "pairs")
    count, size = shape
    owners, actions = _indices(s_indices, "s_indices", count, size), _indices(a_indices, "a_indices", count, 2**31)
    given, order = _rows(transitions), _order_of_pairs(owners, actions)
    if order is None:  # a model owns its arrays, so these are copies
        rows = _Rows(given.starts.astype(np.int64), given.columns.astype(np.int32), given.values.copy())
        choices = (size, owners, actions, rows)
    else:
        starts, entries = entries_of(given.starts, order)
        rows = _Rows(starts, given.columns[entries].astype(np.int32, copy=False), given.values[entries])
        choices = (size, owners[order], actions[order], rows)
    if _shape(rewards) == (count,):
        return _Choices(*choices, _dense(rewards).copy() if order is None else _dense(rewards)[order], sources=order)
    order = np.arange(count) if order is None else order
    if _shape(rewards) != shape:
        raise ExactMDPError(f"R has shape {_shape(rewards)}, and P {shape}; give R the shape {(count,)} or {shape}")
    paid = _pick(rewards, order[row_numbers(rows.starts)], rows.columns)
    return _Choices(*choices, _pick(rewards, order, choices[1]), paid, order)


def _column(values: Array) -> Coded:
    if values.dtype.kind == "f":
        return Coded(values)
    if values.dtype.kind not in "biu":
        return raw_column(values.tolist())
    return Coded.of_array(values).map(int)


def _names(given: Iterable[Hashable], kind: str, count: int) -> tuple[Hashable, ...]:
    refuse_masks(given, kind)
    try:
        names = tuple(name.item() if isinstance(name, np.generic) else name for name in given)
        if len(set(names)) == len(names) == count:
            return names
    except TypeError:
        pass
    raise ExactMDPError(f"{kind} is {quote(given)}; give {count} different names, such as text, numbers or tuples")


def _unavailable(choices: _Choices, objective: object) -> Array:
    """The choices that an infinite reward rules out."""
    marks = (-math.inf, math.inf) if objective == "min" else (-math.inf,)
    marked, starts = _is_among(choices.rewards, marks), choices.rows.starts
    if choices.entry_rewards is None:
        return marked
    return (marked & (np.diff(starts) == 0)) | rows_with(_is_among(choices.entry_rewards, marks), starts)


def _positions(choices: _Choices, layout: str) -> tuple[Array, ...]:
    """The index of each choice's row in P."""
    if layout == "pairs":
        return (np.arange(len(choices.owners)) if choices.sources is None else choices.sources,)
    return (choices.actions, choices.owners) if layout == "action-first" else (choices.owners, choices.actions)


def _whole_mask(masks: Masks, array: _Arrays) -> Array:
    whole = np.zeros(_shape(array), dtype=bool)
    for at, mask in masks.items():
        whole[at] = mask
    return whole


def _masked_actions(choices: _Choices, mask: Array, layout: str, unavailable: Array) -> Array:
    """The choices whose whole reward is masked. Any other mask on a reward that can be paid is an error."""
    positions = _positions(choices, layout)
    if choices.entry_rewards is None:
        if mask.ndim < len(positions):
            fix = "give the state a reward, or give R the shape (S, A) and mask the actions that are unavailable"
            raise masked_error("R", (int(mask.argmax()),), fix)
        return mask[positions if layout == "pairs" else (choices.owners, choices.actions)]
    whole, rows = np.asarray(mask.all(axis=-1))[positions], row_numbers(choices.rows.starts)
    entries = (*(axis[rows] for axis in positions), choices.rows.columns)
    for entry in np.flatnonzero(mask[entries] & ~(whole | unavailable)[rows])[:1]:
        fix = "its outcome can happen, so give it a reward, or mask the whole row if the action is unavailable"
        raise masked_error("R", tuple(axis[entry] for axis in entries), fix)
    return whole


def _store(
    choices: _Choices,
    dropped: Array,
    states: Iterable[Hashable] | None,
    actions: Iterable[Hashable] | None,
    terminal: object,
    *,
    has_rates: bool = False,
) -> Store:
    rows, size, by_entry = choices.rows, choices.state_count, choices.entry_rewards is not None
    named = _column(choices.actions)
    if actions is not None:
        named = named.map(_names(actions, "actions", named.table[-1] + 1).__getitem__)
    store = Store(
        states=range(size) if states is None else _names(states, "states", size),
        first=_first_choices(choices.owners, size),
        actions=named,
        starts=rows.starts,
        targets=rows.columns,
        probabilities=_column(rows.values),
        rewards=_column(choices.rewards if choices.entry_rewards is None else choices.entry_rewards),
        rewards_by_entry=by_entry,
    )
    empty = rows.starts[1:] == rows.starts[:-1]
    if empty.any() and not has_rates:  # rows of zeros are a common way to write a terminal state
        ends = [store.position(state, "terminal") for state in state_list(store, terminal, "terminal")]
        dropped |= empty & mask_of(ends, size)[choices.owners] & (by_entry | (choices.rewards == 0))
        for choice in np.flatnonzero(empty & ~dropped)[:1]:
            has_others = np.count_nonzero(~empty & (choices.owners == choices.owners[choice]))
            mark = (
                "give it the reward -inf if the action is unavailable" if has_others else "list the state in terminal"
            )
            place = store.choice_place(int(choice))
            raise error_at(
                place if len(named.table) > 1 else Place.of(place.names[0]),
                f"its row is all zeros; {mark}, or make the row sum to 1",
            )
    return store.without_choices(dropped) if dropped.any() else store


def _first_choices(owners: Array, size: int) -> Array:
    heads = np.flatnonzero(owners[1:] != owners[:-1]) + 1
    is_complete = len(heads) + 1 == size
    return np.concatenate(([0], heads, [len(owners)])) if is_complete else np.searchsorted(owners, np.arange(size + 1))


def _is_among(values: Array, marks: tuple[float, ...]) -> Array:
    if values.dtype != object:
        return np.isinf(values) if len(marks) > 1 else values == marks[0]
    return raw_column(values.tolist()).where(lambda value: any(value == mark for mark in marks) is True)

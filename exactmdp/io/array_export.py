"""Models as arrays, in the layouts of pymdptoolbox and QuantEcon."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse
import sympy

from exactmdp.algebra.arrays import Array, filled, row_numbers
from exactmdp.algebra.constants import as_floats
from exactmdp.algebra.fields import ONE
from exactmdp.errors import ExactMDPError, listing, one_of
from exactmdp.io.arrays import LAYOUTS
from exactmdp.model.mdp import MDP, check_model
from exactmdp.solvers.problem import compile_problem, exact_field, float_field

DENSE_BY_DEFAULT = 1_000_000  # cells of P
MAX_DENSE_CELLS = 100_000_000


def to_arrays(mdp: MDP, *, layout: str, sparse: bool | None = None, exact: bool | None = None) -> tuple[Any, ...]:
    """``(P, R)``, or ``(P, R, s_indices, a_indices)`` for ``"pairs"``, as :func:`from_arrays` takes them.

    States are numbered as in ``mdp.states``. Actions that are whole numbers keep them, and others are numbered as
    they first appear. R is the expected reward of each state and action, state rewards included; it is ``-inf``
    for an unavailable action (``inf`` if the model minimises). A terminal state loops and pays 0. If one has a
    state reward, it pays that and moves to one more state, added at the end. Other options are left out.

    Parameters
    ----------
    sparse
        Whether P is made of SciPy sparse arrays. By default it is for ``"pairs"``, and for ``"action-first"``
        past a million cells.
    exact
        Object arrays of SymPy values, which are dense, in place of floats. It is the default with parameters.

    Examples
    --------
    >>> import exactmdp as em
    >>> P, R = em.to_arrays(em.examples.recycling_robot(), layout="state-first")
    >>> P[0, 0].tolist(), R[0].tolist()
    ([alpha, 1 - alpha], [r_search, r_wait, -oo])
    """
    one_of("layout", layout, LAYOUTS)
    check_model(mdp)
    exact = _is_symbolic(mdp) if exact is None else exact
    if not exact and _is_symbolic(mdp):
        raise ExactMDPError(f"the parameters {listing(mdp.parameters)} are free; use exact=True, or subs(...) first")
    if exact and sparse:
        raise ExactMDPError("SciPy's sparse arrays cannot hold exact values or symbols; use sparse=False")
    owners, actions, rewards, (rows, targets, shares) = _pairs(mdp, exact)
    size, width = int(owners[-1]) + 1, int(actions.max()) + 1
    cells = size * (len(owners) if layout == "pairs" else size * width)
    if sparse is None:
        sparse = not exact and (layout == "pairs" or (layout == "action-first" and cells > DENSE_BY_DEFAULT))
    if not sparse and cells > MAX_DENSE_CELLS:
        raise ExactMDPError(
            f"a dense P would have {cells:,} cells, past the limit of {MAX_DENSE_CELLS:,}; "
            'use sparse=True or layout="pairs", on a model without parameters'
        )
    if layout == "pairs":
        return _matrix(rows, targets, shares, (len(owners), size), sparse), rewards, owners, actions

    worst = math.inf if mdp.objective == "min" else -math.inf
    table = np.full((size, width), sympy.S(worst) if exact else worst, dtype=rewards.dtype)
    ended = np.ones(size, dtype=bool)
    ended[: len(mdp.definition.store.states)] = mdp.definition.store.is_terminal
    table[owners, actions] = rewards
    table[ended] = table[ended, :1]
    # Other tools want every row to sum to 1, so an unavailable action loops, and a terminal state repeats its row.
    missing = np.ones((size, width), dtype=bool)
    missing[owners, actions] = False
    spare_states, spare_actions = missing.nonzero()
    last_target = np.arange(size)
    last_target[owners[rows]] = targets
    sources, moves = np.append(owners[rows], spare_states), np.append(actions[rows], spare_actions)
    targets = np.append(targets, np.where(ended[spare_states], last_target[spare_states], spare_states))
    shares = np.append(shares, _constant(len(spare_states), 1, exact))
    if layout == "state-first":
        flat = _matrix(sources * width + moves, targets, shares, (size * width, size), sparse)
        return (flat.tocoo() if sparse else flat).reshape((size, width, size)), table
    flat = _matrix(moves * size + sources, targets, shares, (width * size, size), sparse)
    if sparse:  # pymdptoolbox relies on the older matrix interface
        return [scipy.sparse.csr_matrix(flat[a * size : (a + 1) * size]) for a in range(width)], table
    return flat.reshape((width, size, size)), table


def _is_symbolic(mdp: MDP) -> bool:
    """A symbolic discount does not count, as the arrays do not hold it."""
    store = mdp.definition.store
    columns = [c for c in (store.probabilities, store.rewards, mdp.definition.state_rewards) if c is not None]
    return any(getattr(x, "free_symbols", None) for c in columns if c.table.dtype == object for x in c.table)


def _constant(count: int, value: int, exact: bool) -> Array:
    return filled(count, sympy.Integer(value)) if exact else np.full(count, float(value))


def _numbers(mdp: MDP, exact: bool) -> tuple[Array, Array]:
    """Each transition's probability and each pair's expected reward. Those of an exact model are rounded once."""
    definition = mdp.definition
    if definition.inexact and not exact:
        problem = compile_problem(replace(definition, discount=ONE), float_field(definition))
        return problem.matrix.weights.dense(), problem.rewards.dense().mid
    field = exact_field(definition)
    problem = compile_problem(definition, field)
    shares, rewards = (column.map(field.expression) for column in (problem.matrix.weights, problem.rewards))
    if exact:
        return shares.dense(), rewards.dense()
    return shares.spread(as_floats(shares.table)), rewards.spread(as_floats(rewards.table))


def _action_numbers(mdp: MDP) -> Array:
    store = mdp.definition.store
    real = ~store.is_terminal[store.owner]
    used = store.actions[real].compact()
    numbers = np.zeros(len(real), dtype=np.int64)
    if all(type(name) is int and 0 <= name < len(used.table) + 1000 for name in used.table):
        numbers[real] = used.spread(used.table.astype(np.int64))
    else:
        numbers[real] = np.argsort(np.argsort(np.unique(used.indices, return_index=True)[1]))[used.indices]
    return numbers


def _pairs(mdp: MDP, exact: bool) -> tuple[Array, Array, Array, tuple[Array, Array, Array]]:
    """Each pair's state, action and reward, and each transition's pair, target and probability."""
    store = mdp.definition.store
    owners, actions, rows = store.owner.astype(np.int64), _action_numbers(mdp), row_numbers(store.starts)
    shares, rewards = _numbers(mdp, exact)
    loops = store.first[:-1][store.is_terminal]
    ends = owners[loops]
    if (rewards[loops] != 0).any():
        loops, ends = np.append(loops, len(owners)), np.full(len(loops) + 1, len(store.states))
        owners, actions = np.append(owners, [len(store.states)]), np.append(actions, [0])
        rewards = np.append(rewards, _constant(1, 0, exact))
    shares = np.append(shares, _constant(len(loops), 1, exact))
    return owners, actions, rewards, (np.append(rows, loops), np.append(store.targets, ends), shares)


def _matrix(rows: Array, columns: Array, values: Array, shape: tuple[int, int], sparse: bool) -> Any:
    if sparse:
        return scipy.sparse.csr_array((values, (rows, columns)), shape=shape)
    matrix = _constant(shape[0] * shape[1], 0, values.dtype == object).reshape(shape)
    np.add.at(matrix, (rows, columns), values)
    return matrix

"""Markov chains: models with no choice, whose one action has no name."""

import dataclasses
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import sympy

from exactmdp.algebra.arrays import Coded, filled
from exactmdp.errors import ExactMDPError, Place, error_at, listing, quote
from exactmdp.io.arrays import store_of_matrix
from exactmdp.model.mdp import MDP
from exactmdp.model.store import Store
from exactmdp.model.tabulation import store_from_mapping


def chain(
    transitions: object,
    *,
    states: Sequence[Hashable] | None = None,
    rewards: object = None,
    continuous: bool = False,
    **options: Any,
) -> MDP:
    """A Markov chain, as a model with no choices. :func:`evaluate` answers the questions about it.

    Parameters
    ----------
    transitions
        A square matrix whose rows sum to 1: lists, NumPy, SciPy sparse, SymPy, or a data frame, in which a column with
        no row is a terminal state. Or ``{state: {next_state: probability}}``, in which ``{}`` is terminal.
    states
        Names for a matrix's rows. By default they are its labels, or the numbers from 0.
    rewards
        R(s): a mapping, a function of the state, or one reward for each. Without rewards no discount is needed.
    continuous
        Whether the matrix is a generator: rates, with minus their sum on the diagonal, or 0 there. Rewards are then
        earned per unit of time.
    options
        Those of :class:`MDP`.

    Examples
    --------
    >>> import exactmdp as em
    >>> weather = em.chain([["1 - a", "a"], ["b", "1 - b"]], states=["dry", "wet"])
    >>> em.evaluate(weather).stationary_distribution["dry"]
    b/(a + b)
    """
    options["continuous"] = continuous
    if rewards is not None:
        if "state_rewards" in options:
            raise ExactMDPError("rewards and state_rewards are the same thing; give one")
        options["state_rewards"] = rewards.to_dict() if hasattr(rewards, "to_dict") else rewards
    if hasattr(transitions, "columns") and states is None:
        transitions = _rows_of_frame(transitions)
    if isinstance(transitions, Mapping):
        if states is not None:
            raise ExactMDPError("a mapping names its own states; drop states=")
        store, ends = _store_of_mapping(transitions, options.get("terminal"))
        if ends:
            options.setdefault("terminal", ends)
    else:
        matrix = transitions.tolist() if isinstance(transitions, sympy.MatrixBase) else transitions
        store = store_of_matrix(matrix, states, options.get("terminal"), has_rates=continuous is True)
    nameless = Coded(filled(1, None), np.zeros(len(store.actions), dtype=np.int32))
    return MDP.from_store(dataclasses.replace(store, actions=nameless), options)


def _rows_of_frame(frame: Any) -> dict[Hashable, dict[Hashable, object]]:
    """Columns go by their labels, which pandas reads as text even where it reads the rows' as numbers."""
    rows, columns = list(frame.index), list(frame.columns)
    spelt = {str(row): row for row in rows}
    columns = [spelt.get(str(column), column) for column in columns]
    if rows == list(range(len(columns))) and not set(rows) & set(columns):
        rows = columns
    if len(set(rows)) < len(rows) or len(set(columns)) < len(columns) or not set(rows) <= set(columns):
        raise ExactMDPError(
            f"the data frame has the rows {listing(rows)} and the columns {listing(columns)}; "
            "give each state one column, and one row of the same name, as read_csv(path, index_col=0) does"
        )
    found: dict[Hashable, dict[Hashable, object]] = {state: {} for state in (*rows, *columns)}
    for state, row in zip(rows, frame.to_numpy(), strict=True):
        found[state] = {columns[j]: row[j] for j in np.flatnonzero(row != 0)} or {state: 0}
    return found


def _store_of_mapping(transitions: Mapping[Hashable, object], terminal: object) -> tuple[Store, list[Hashable]]:
    model: dict[Hashable, object] = {}
    for state, row in transitions.items():
        if not isinstance(row, Mapping):
            raise error_at(Place.of(state), f"{quote(row)} is not a mapping; give {{next_state: probability}}")
        model[state] = {None: [(probability, target) for target, probability in row.items()]} if row else {}
    return store_from_mapping(model, terminal), [state for state, row in model.items() if not row]

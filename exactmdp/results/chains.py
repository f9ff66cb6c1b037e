"""A chain's communicating classes, keyed by the user's states."""

from collections.abc import Hashable
from typing import NamedTuple

from exactmdp.algebra.matrix import Matrix
from exactmdp.display import tables
from exactmdp.model.graph import periods
from exactmdp.model.mdp import MDP
from exactmdp.solvers.passage import classes


class CommunicatingClass(NamedTuple):
    """States that reach each other. A terminal state is recurrent, and a state that never returns has period 1."""

    states: tuple[Hashable, ...]
    recurrent: bool
    period: int


class Classes(tables.Displayed, tuple[CommunicatingClass, ...]):
    """In the order of their first states."""

    def _table(self, most: int | None) -> tables.Table:
        rows = (
            [str(i), "recurrent" if recurrent else "transient", str(period), ", ".join(map(tables.label, states))]
            for i, (states, recurrent, period) in enumerate(self)
        )
        return tables.Table.of("Communicating classes", ["class", "kind", "period", "states"], rows, most)


def classes_of(mdp: MDP, matrix: Matrix) -> Classes:
    names, period = mdp.definition.store.states, (periods(matrix) ** (not mdp.continuous)).tolist()
    return Classes(
        CommunicatingClass(tuple(map(names.__getitem__, members)), is_closed, period[label])
        for members, label, is_closed in classes(matrix)
    )

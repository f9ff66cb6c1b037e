"""Where the states of a graph lie: as the user says, in a row for a walk, or spread by their distances."""

from collections.abc import Hashable, Mapping

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from exactmdp.algebra.arrays import Array, row_numbers
from exactmdp.errors import ExactMDPError, listing, quote
from exactmdp.model.mdp import MDP
from exactmdp.plot.subjects import coordinate

type Positions = dict[Hashable, complex]  # x + iy, with y upward


def read_positions(mdp: MDP, given: object) -> Positions:
    if callable(given):
        given = {state: given(state) for state in mdp.states}
    if not isinstance(given, Mapping):
        raise ExactMDPError(f"positions: cannot read {quote(given)}; give {{state: (x, y)}}")
    taken: dict[complex, Hashable] = {}
    for state, point in given.items():
        mdp.definition.store.position(state, "positions")
        numbers = list(map(coordinate, point)) if isinstance(point, (tuple, list, np.ndarray)) else []
        if len(numbers) != 2 or numbers[0] is None or numbers[1] is None:
            raise ExactMDPError(f"positions, state {quote(state)}: cannot read {quote(point)}; give two numbers (x, y)")
        if (other := taken.setdefault(complex(numbers[0], numbers[1]), state)) != state:
            raise ExactMDPError(f"positions: {quote(other)} and {quote(state)} are both at {quote(point)}; move one")
    if missing := [state for state in mdp.states if state not in given]:
        raise ExactMDPError(f"positions: there is none for {listing(missing)}; give every state one")
    return {state: point for point, state in taken.items()}


def _neighbours(mdp: MDP) -> sparse.csr_array:
    """Which different states an edge joins, either way."""
    store = mdp.definition.store
    sources, count = store.owner[row_numbers(store.starts)], len(store.states)
    ends = np.array([sources, store.targets])[:, sources != store.targets]
    joined = sparse.csr_array((np.ones(ends.shape[1]), tuple(ends)), shape=(count, count))
    return (joined + joined.T) > 0


def row(mdp: MDP) -> Positions | None:
    """The states from left to right, if each is joined only to those beside it."""
    joined, states = _neighbours(mdp), mdp.states
    degrees = joined.sum(axis=1)
    ends = np.flatnonzero(degrees == 1).tolist()
    if len(ends) != 2 or degrees.max() > 2:
        return None
    order = [states[i] for i in csgraph.depth_first_order(joined, ends[0], return_predecessors=False)]
    if len(order) < len(states):
        return None
    numbers = [x for state in order if (x := coordinate(state)) is not None]
    ranks: list[float] = numbers if len(numbers) > 1 else [states.index(s) for s in order if mdp.actions(s)]
    return {state: complex(i) for i, state in enumerate(order[::-1] if ranks[:1] > ranks[-1:] else order)}


def spread(mdp: MDP) -> Positions:
    """The model's grid; or points whose distances follow those in the graph, each on a lattice point of its own."""
    cells = {state: complex(c, -r) for r, states in enumerate(mdp.grid or ()) for c, state in enumerate(states)}
    if all(state in cells for state in mdp.states):
        return {state: cells[state] for state in mdp.states}
    points = _scaled(csgraph.shortest_path(_neighbours(mdp), unweighted=True))
    side = int(np.ceil(1.5 * np.sqrt(len(points))))
    points *= side / 2 / max(np.abs(points).max(), 1e-9)
    along = np.arange(-side, side + 1)
    free, found = (along[:, None] + 1j * along).ravel(), {}
    for state, point in zip(mdp.states, points, strict=True):
        nearest = np.abs(free - point).argmin()
        found[state], free = complex(free[nearest]), np.delete(free, nearest)
    return found


def _scaled(distances: Array) -> Array:
    """Classical multidimensional scaling into the plane."""
    squares = np.minimum(distances, distances[np.isfinite(distances)].max() + 1) ** 2
    centred = squares - squares.mean(axis=0) - squares.mean(axis=1)[:, None] + squares.mean()
    weights, vectors = np.linalg.eigh(-centred)
    coordinates = vectors * np.sqrt(weights.clip(0))
    return coordinates[:, -1] + 1j * coordinates[:, -min(2, len(weights))]

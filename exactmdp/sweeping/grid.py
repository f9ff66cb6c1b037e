"""The optimum at many parameter points, here or on an executor's workers."""

import itertools
import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, as_completed
from typing import Any, TypeGuard

from exactmdp.algebra.constants import to_float
from exactmdp.algebra.numbers import whole
from exactmdp.errors import ExactMDPError, listing, quote
from exactmdp.model.masks import refuse_masks
from exactmdp.model.mdp import EVERY_FEATURE, MDP, check_model
from exactmdp.model.substitution import Assignment, read_assignment
from exactmdp.progress import bar
from exactmdp.results.methods import Method
from exactmdp.sweeping.lines import Line, Outcome, solve_line, solve_lines
from exactmdp.sweeping.table import COLUMNS, Sweep, SweepError

MOST_POINTS = 10_000_000
_TASKS = 32  # enough to keep several workers busy, and few enough that each has neighbours to share with

type Job = tuple[list[int], Line]  # a line, with each point's place in the grid


def sweep(
    mdp: MDP,
    grid: object,
    *,
    executor: object = None,
    states: Sequence[Hashable] | None = None,
    method: str = "auto",
    tolerance: float | None = None,
    tasks: int = _TASKS,
    progress: bool | None = None,
) -> Sweep:
    """The optimal values and policy at every point of a grid, as a table that ``pandas.DataFrame`` accepts.

    The values are those that :func:`solve` gives at each point. Where one policy lasts along a line of points and
    its formulas are cheap, they are used for all those points.

    Parameters
    ----------
    grid
        ``{parameter: values}`` for every combination, the last varying fastest; or a list of points
        ``{parameter: value}``; or a data frame with a row for each. It must fix every parameter.
    executor
        Any ``concurrent.futures.Executor``, or a Dask client. It is left running. If it loses work for good, a
        :class:`SweepError` carries what was finished and what is missing.
    states
        Keep only these states' rows.
    method, tolerance
        As for :func:`solve`.
    tasks
        About how many pieces the executor is given. Raise it for more than a few dozen workers.
    progress
        Whether a long sweep shows a bar on stderr. By default it does in a terminal or a notebook.

    Examples
    --------
    >>> import exactmdp as em
    >>> robot = em.examples.recycling_robot(alpha=0.8, beta=0.6, r_search=2, r_wait=1)
    >>> [policy["low"] for policy in em.sweep(robot, {"gamma": [0.5, 0.6]}).policies]
    ['wait', 'recharge']
    """
    check_model(mdp, serves=EVERY_FEATURE)
    chosen = Method.of(method, (), tolerance)
    for name in mdp.parameters.keys() & set(COLUMNS):
        raise ExactMDPError(f'the parameter {quote(name)} has the name of a column; rename it with subs({name}="x")')
    points, kept = _read_grid(grid), _positions(mdp, states)
    assignments = list(_assignments(mdp, points))
    longest = len(points) if executor is None else math.ceil(len(points) / whole(tasks, "tasks"))
    work = [
        (indices, Line(name, [assignments[i] for i in indices], chosen, kept))
        for name, indices in _lines(assignments, longest)
    ]
    found: dict[int, Outcome] = {}
    with bar("sweep", len(points), progress) as shown:
        if executor is None:
            failure = None
            for indices, line in work:
                found.update(zip(indices, solve_line(mdp, line, shown.update), strict=True))
        else:
            failure = _distribute(executor, mdp, _batches(work, longest), found, shown.update)
    names = mdp.states if kept is None else tuple(mdp.states[i] for i in kept)
    table = Sweep(mdp, tuple(points[i] for i in sorted(found)), names, [found[i] for i in sorted(found)])
    if failure is not None:
        raise SweepError(
            f"the executor lost {len(points) - len(found):,} of {len(points):,} points ({failure!r}). The rest are in "
            "this error's .finished; sweep its .missing on a working executor",
            table,
            [point for i, point in enumerate(points) if i not in found],
        ) from failure
    return table


def _is_list(thing: object) -> TypeGuard[Iterable[Any]]:
    return isinstance(thing, Iterable) and not isinstance(thing, (str, Mapping)) and getattr(thing, "ndim", 1) > 0


def _read_grid(grid: object) -> list[dict[str, object]]:
    if hasattr(grid, "columns") and hasattr(grid, "to_dict"):
        grid = grid.to_dict("records")
    if isinstance(grid, Mapping):
        for name, values in grid.items():
            refuse_masks(values, f"grid[{quote(name)}]")
        axes = [list(values) if _is_list(values) else [values] for values in grid.values()]
        if (size := math.prod(map(len, axes))) > MOST_POINTS:
            raise ExactMDPError(f"grid: {size:,} points are too many to hold; sweep at most {MOST_POINTS:,} at a time")
        grid = [dict(zip(grid, values, strict=True)) for values in itertools.product(*axes)]
    points = list(grid) if _is_list(grid) else []
    if not points or not all(isinstance(point, Mapping) for point in points):
        raise ExactMDPError(f'grid: there are no points in {quote(grid)}; give one such as {{"gamma": [0.5, 0.9]}}')
    return [{getattr(key, "name", key): value for key, value in point.items()} for point in points]


def _positions(mdp: MDP, states: object) -> list[int] | None:
    if states is None:
        return None
    store = mdp.definition.store
    named = states if store.find(states) is None and _is_list(states) else [states]
    return [store.position(state, "states") for state in named]


def _assignments(mdp: MDP, points: Sequence[Mapping[str, object]]) -> Iterator[Assignment]:
    """Each distinct value is read once."""
    parameters = mdp.parameters
    known: dict[Hashable, Assignment] = {}
    for point in points:
        parts = []
        for name, value in point.items():
            key = name, type(value), value if isinstance(value, Hashable) else id(value)
            if key not in known:
                known[key] = read_assignment(parameters, {name: value}, {})
                if not known[key].values[name].is_number:
                    raise ExactMDPError(f"grid, parameter {quote(name)}: {quote(value)} is a formula; give numbers")
            parts.append(known[key])
        if len(parts) < len(parameters):
            raise ExactMDPError(
                f"grid: the point {quote(point)} leaves {listing(n for n in parameters if n not in point)} free; "
                "add values to the grid, or fix them with subs(...)"
            )
        yield Assignment({n: v for part in parts for n, v in part.values.items()}, any(p.inexact for p in parts))


def _lines(points: Sequence[Assignment], longest: int) -> Iterator[tuple[str, list[int]]]:
    """The points in as few lines as one parameter allows, each in rising order and at most ``longest``."""

    def along(name: str) -> list[list[int]]:
        lines: dict[Hashable, list[int]] = {}
        for i, point in enumerate(points):
            lines.setdefault(frozenset(item for item in point.values.items() if item[0] != name), []).append(i)
        return list(lines.values())

    name, lines = min(((n, along(n)) for n in points[0].values or [""]), key=lambda pair: len(pair[1]))
    for line in lines:
        line.sort(key=lambda i: to_float(points[i].values.get(name, 0.0)))
        for start in range(0, len(line), longest):
            yield name, line[start : start + longest]


def _distribute(
    executor: Any, mdp: MDP, batches: Iterable[Sequence[Job]], found: dict[int, Outcome], done: Callable[[int], object]
) -> BaseException | None:
    """Fills ``found``, and gives the first reason why a task was lost."""
    # A Dask client has futures of another kind.
    if hasattr(executor, "get_executor") and not isinstance(executor, type):
        executor = executor.get_executor(pure=False)
    if isinstance(executor, type) or not hasattr(executor, "submit"):
        raise ExactMDPError(f"{quote(executor)} is not an executor; give one such as ProcessPoolExecutor()")
    futures: dict[Future[list[Outcome]], list[int]] = {}
    failure: BaseException | None = None
    try:
        try:
            for batch in batches:
                future = executor.submit(solve_lines, mdp, [line for _, line in batch])
                futures[future] = [i for indices, _ in batch for i in indices]
        except RuntimeError as error:  # it is broken or shut down
            failure = error
        for future in as_completed(futures):
            try:
                found.update(zip(futures[future], future.result(), strict=True))
                done(len(futures[future]))
            except ExactMDPError:
                raise
            except Exception as error:  # each kind of executor has its own for a dead worker
                failure = failure or error
    finally:
        for future in futures:
            future.cancel()
    return failure


def _batches(jobs: Iterable[Job], points: int) -> Iterator[list[Job]]:
    """Short lines share a task, since the model is pickled for each one."""
    batch: list[Job] = []
    size = 0
    for job in jobs:
        batch.append(job)
        size += len(job[0])
        if size >= points:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch

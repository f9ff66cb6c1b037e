"""The steps that a trace keeps, and how they print."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from exactmdp.display import tables
from exactmdp.model.domain import Domain
from exactmdp.model.mdp import MDP
from exactmdp.model.policy import ActionMap
from exactmdp.results.values import ActionValues, Value, Values

_SHOWN_STEPS = 12
_STATES_ACROSS = 8


class Origin(NamedTuple):
    """How a step came about, for its working and for judging claims on it."""

    sweep: int | None = None  # None for a round of policy iteration
    before: Values | None = None
    in_place: bool = False
    followed: ActionMap | None = None  # the policy that a sweep evaluates
    start: Values | None = None
    domain: Domain | None = None  # the model's, unless the start or the policy has parameters of its own
    is_partial: bool = False  # a round's values come from sweeps


@dataclass(frozen=True, eq=False, repr=False)
class Step(tables.Displayed):
    """One sweep of value iteration, or one round of policy iteration. ``step[state]`` is ``step.values[state]``.

    Attributes
    ----------
    title
        Such as ``"sweep 2"``.
    values
        V after the step.
    policy
        In value iteration, the first action that gave each value. In policy iteration, the policy that was evaluated.
    q_values
        In value iteration, the Q that the sweep chose among. In policy iteration, the Q that improvement looks at.
    greedy_actions
        Every action with the best of those Q.
    bias
        In policy iteration under the average criterion, the policy's bias; ``values`` is then its gain.

    What a step does not have is ``None``: the start has only values, and so has a sweep that evaluates a policy.
    Where the best action depends on the parameters, there is no ``policy`` and no ``greedy_actions``.
    """

    title: str
    values: Values
    policy: ActionMap | None = None
    q_values: ActionValues | None = None
    greedy_actions: ActionMap | None = None
    bias: Values | None = None
    _origin: Origin = Origin()  # noqa: RUF009

    def __getitem__(self, state: Hashable) -> Value:
        return self.values[state]

    def action(self, state: Hashable) -> str:
        """The state's action as text; nothing if it has none."""
        return self.policy.cell(state) if self.policy is not None else ""

    def _table(self, most: int | None) -> tables.Table:
        columns: dict[str, Callable[[Hashable], object]] = {"state": tables.label, self.values.title: self.__getitem__}
        columns |= {} if self.bias is None else {"bias": self.bias.__getitem__}
        columns |= {} if self.policy is None or self.values.mdp.definition.store.is_chain else {"action": self.action}
        return tables.Table.of(self.title, list(columns), ([f(s) for f in columns.values()] for s in self.values), most)

    def layout(self, most: int | None) -> list[tables.Table]:
        if not self.values.suits_grid:
            return super().layout(most)
        parts = {"": self.values, ", bias": self.bias, ", policy": self.policy}
        found = (part.layout(most) if part is not None else [] for part in parts.values())
        return [
            replace(table, title=self.title + name) if table.title else table
            for name, shown in zip(parts, found, strict=True)
            for table in shown
        ]


@dataclass(frozen=True, eq=False, repr=False)
class Trace(tables.Displayed, Sequence[Step]):
    """The steps of an algorithm, first to last.

    Attributes
    ----------
    exact
        True if the values are exact ones of an exact model.
    converged
        For value iteration, that the last sweep changed nothing, which floats never show. For policy iteration, that
        the last policy is proved optimal.
    """

    mdp: MDP
    title: str
    steps: tuple[Step, ...]
    exact: bool
    converged: bool

    def __getitem__(self, index: int | slice) -> Any:
        return self.steps[index]

    def __len__(self) -> int:
        return len(self.steps)

    def _table(self, most: int | None) -> tables.Table:
        header = ["step", "state", self.steps[0].values.title, "action"]
        rows = ([step.title, tables.label(s), step[s], step.action(s)] for step in self for s in self.mdp.states)
        return tables.Table.of(self.title, header, rows, most)

    def layout(self, most: int | None) -> list[tables.Table]:
        cut = most is not None and len(self) > _SHOWN_STEPS
        steps = [*self.steps[: _SHOWN_STEPS - 2], *self.steps[-2:]] if cut else self.steps
        title = self.title + (f"; {len(self) - len(steps):,} steps before the last two are not shown" if cut else "")
        if all(step.values.suits_grid for step in steps):
            return [tables.Table(title, (), []), *(table for step in steps for table in step.layout(most))]
        states = self.mdp.states[:_STATES_ACROSS]
        more = ["..."] * (len(self.mdp.states) > len(states))
        if (more and most is None) or any(step.values.is_symbolic() for step in steps):
            return super().layout(most)
        acting = [s for s in states if any(step.action(s) for step in steps)]
        header = ["step", *map(tables.label, states), *more, *["actions"] * bool(acting)]
        rows = [
            [step.title, *(step[s] for s in states), *more, *[" ".join(map(step.action, acting))] * bool(acting)]
            for step in steps
        ]
        return [tables.Table(title, header, rows)]

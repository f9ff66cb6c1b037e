"""What an evaluation, a solution and a region have in common."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property
from typing import Any

import numpy as np
import sympy

from exactmdp import tables
from exactmdp.algebra import printing
from exactmdp.errors import ExactMDPError, NoValueError, quote
from exactmdp.model.mdp import MDP
from exactmdp.results.values import ActionValues, ExactSource, FloatSource, Values, to_float
from exactmdp.solvers.problem import start_row
from exactmdp.solvers.valuation import Answer, Expectation, Valuation


class Result(tables.Displayed):
    """Values of a model, with what is guaranteed of them.

    Attributes
    ----------
    mdp
        The model.
    method
        ``"exact"``, or ``"numeric"`` if the values are floats.
    exact
        True if the values are exact ones of an exact model.
    """

    _kind = "Values"

    def __init__(
        self, mdp: MDP, answer: Answer, *, sign: int = 1, numeric: bool = False, inexact: bool = False
    ) -> None:
        self.mdp, self._answer, self._sign = mdp, answer, sign
        self.method = "numeric" if numeric else "exact"
        self.exact = mdp.exact and not numeric and not inexact

    def _source_of(self, valuation: Valuation, count: int) -> Any:
        return (
            FloatSource(valuation, self._sign, count)
            if self.method == "numeric"
            else ExactSource(valuation, self._sign)
        )

    def _source(self, name: str) -> Any:
        answer, size = self._answer, self._answer.problem.size
        if name == "values":
            return self._source_of(answer.values, size)
        if name == "initial":
            return self._source_of(Expectation(start_row(self.mdp.definition, answer.problem.field), answer.values), 1)
        if name == "bias":
            assert answer.bias is not None
            return self._source_of(answer.bias, size)
        self._need_a_step()
        return self._source_of(answer.action_values(with_reward=name == "q"), answer.problem.matrix.height)

    def _need_a_step(self) -> None:
        if self._answer.steps_left == 0:
            raise ExactMDPError("with 0 steps left no action is taken; ask for a stage of 1 or more")

    @cached_property
    def values(self) -> Values:
        """V by state; the gain under the average criterion."""
        return Values(self.mdp, "gain" if self.mdp.criterion == "average" else "V", self._source("values"))

    @cached_property
    def q_values(self) -> ActionValues:
        """Q by ``[state, action]``. An action that may lead to both oo and -oo has ``nan``."""
        return ActionValues(self.mdp, "Q", self._source("q"))

    @cached_property
    def continuation_values(self) -> ActionValues:
        """C = Q - R by ``[state, action]``: the discounted expected value of the next state."""
        return ActionValues(self.mdp, "C", self._source("c"))

    @cached_property
    def bias(self) -> Values:
        """Under the average criterion, the policy's bias h, with P*h = 0."""
        if self.mdp.criterion != "average":
            raise ExactMDPError('only the average criterion has a bias; replace(criterion="average")')
        return Values(self.mdp, "bias", self._source("bias"))

    @cached_property
    def initial_value(self) -> Any:
        """The expected value at the model's ``initial``."""
        start = self.mdp.definition.initial
        if start is None:
            raise ExactMDPError("the model has no start; give initial=, or read .values[state]")
        if len(start.states) == 1:
            return self.values[self.mdp.definition.store.states[start.states[0]]]
        value = self._source("initial").read(0)
        if value is sympy.nan or (isinstance(value, float) and np.isnan(value)):
            raise NoValueError(
                "initial: one start is worth oo and another -oo, so there is no mean; read .values[state]"
            )
        return value

    @property
    def error_bound(self) -> float:
        """No value is further than this from the truth. It is 0 for exact values."""
        return self.values.error_bound

    @property
    def steps_left(self) -> int | None:
        """The stage that this result is for; None without a horizon."""
        return self._answer.steps_left

    @property
    def condition(self) -> Any:
        """Where the formulas hold."""
        return sympy.true

    def text(self, state: Hashable) -> str:
        """A state's value in full, however long."""
        return self.values.text(state)

    def latex(self, state: Hashable) -> str:
        """A state's value for LaTeX's mathematics mode."""
        return self.values.latex(state)

    def _stage(self, steps_left: Any) -> Answer:
        horizon = self._answer.steps_left
        if horizon is None:
            raise ExactMDPError("the model has no horizon, so it has no stages; replace(horizon=...)")
        if not isinstance(steps_left, (int, np.integer, sympy.Integer)) or not 0 <= steps_left <= horizon:
            raise ExactMDPError(f"there is no stage {quote(steps_left)}; give the steps left, from 0 to {horizon}")
        return self._answer.stages[int(steps_left)]

    def _title(self) -> str:
        if self.method == "numeric":
            guarantee = f"numeric, within {self.error_bound:.2g}"
        else:
            guarantee = "exact" if self.exact else "inexact model, solved without rounding"
        steps = "" if self._answer.steps_left is None else f", {tables.count(self._answer.steps_left, 'step')} left"
        where = "" if self.condition is sympy.true else f", where {printing.brief(self.condition, 400)}"
        return f"{self._kind} ({guarantee}){steps}{where}"

    def _columns(self) -> dict[str, Any]:
        """Each column's heading, and a function from a state to its cell."""
        columns: dict[str, Any] = {"state": tables.label, self.values.title: self.values.__getitem__}
        if self._has_only_constants():
            columns["about"] = lambda state: f"{to_float(self.values[state]):.6g}"
        if self.mdp.criterion == "average":
            columns["bias"] = self.bias.__getitem__
        return columns

    def _has_only_constants(self) -> bool:
        return self.method == "exact" and all(g.is_number for g in self._answer.problem.field.generators)

    def table(self, most: int | None = None) -> tables.Table:
        """One row for each state, up to ``most`` rows."""
        columns = self._columns()
        rows = ([cell(state) for cell in columns.values()] for state in self.mdp.definition.store.states)
        return tables.Table.of(self._title(), list(columns), rows, most)

    def _grids(self) -> list[tables.Displayed]:
        return [self.values]

    def shown(self) -> list[tables.Table]:
        if not tables.fits(self.mdp.grid) or not (self.method == "numeric" or self._has_only_constants()):
            return super().shown()
        first, *rest = (part.table(tables.SHOWN_ROWS) for part in self._grids())
        return [tables.Table(self._title(), first.header, first.rows, width=first.width), *rest]

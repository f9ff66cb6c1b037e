"""The model that users hold."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, TypeVar

import numpy as np
import sympy

from exactmdp.algebra.arrays import Array, Coded, entries_of, mask_of, objects
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.fields import ONE, ZERO
from exactmdp.algebra.grammar import Number
from exactmdp.algebra.numbers import stored
from exactmdp.criteria import CRITERIA
from exactmdp.display import printing, tables
from exactmdp.errors import ExactMDPError, Place, fixing, quote
from exactmdp.model.assembly import DEFAULTS, Definition, Start, assemble, state_list
from exactmdp.model.columns import is_nonzero
from exactmdp.model.store import Store
from exactmdp.model.substitution import Assignment, read_assignment
from exactmdp.model.tabulation import store_from_mapping

T = TypeVar("T")


def check_model(mdp: object, *, any_horizon: bool = False) -> None:
    if not isinstance(mdp, MDP):
        raise ExactMDPError(f"{quote(mdp)} is not a model; build one with MDP(...), from_rows(...) or load(...)")
    if mdp.definition.has_any_horizon and not any_horizon:
        raise ExactMDPError(f"this needs a number of steps, and the horizon is {mdp.horizon}; fix it with {fixing()}")


def shown(number: Number) -> sympy.Expr:
    return to_sympy(stored(number))


def _without(cells: Sequence[T], hidden: Container[int]) -> list[T]:
    return [cell for i, cell in enumerate(cells) if i not in hidden]


class MDP(tables.Displayed):
    """A finite Markov decision process: immutable, validated when made, and stating the whole problem.

    Parameters
    ----------
    transitions
        ``{state: {action: [(probability, next_state, reward), ...]}}``. The reward may be left out. States and
        actions are any hashables. Numbers may be text such as ``"1/3"`` or ``"1 - p"``, or SymPy expressions.
    discount
        A number in [0, 1], or a formula. Required, except with ``criterion="average"``, or with no choice and no
        reward.
    terminal
        The states where the process ends: a collection, or a function of the state.
    initial
        The start: a state, or ``{state: probability}``.
    objective
        ``"max"`` or ``"min"``.
    criterion
        ``"total"``, ``"shortest_path"``, ``"longest_path"`` or ``"average"``.
    horizon, final_rewards
        The number of steps, and ``{state: reward}`` paid when they run out. With a name, such as ``"n"``, values are
        formulas in the number of steps.
    state_rewards
        R(s), paid in s on top of the transition's reward. A terminal state is worth its state reward.
    assume
        Inequalities on the parameters, such as ``["0 < p < 1/2"]``.
    normalize
        Whether to scale each row of probabilities to sum to 1, as for a table that was rounded for print.
    grid
        Rows of states, with ``None`` for a wall. Values and policies then print in that shape.

    Examples
    --------
    >>> import exactmdp as em
    >>> coin = em.MDP({"toss": {"go": [("p", "done", 1), ("1 - p", "toss")]}}, discount="gamma", terminal=["done"])
    >>> em.evaluate(coin, {}).text("toss")
    'p/(1 - gamma + gamma*p)'
    """

    definition: Definition

    def __init__(self, transitions: Mapping[Any, object], **options: Any) -> None:
        store = store_from_mapping(transitions, options.get("terminal"))
        object.__setattr__(self, "definition", assemble(store, options))

    @classmethod
    def from_store(cls, store: Store, options: Mapping[str, object], *, inexact: bool = False) -> MDP:
        """For builders: validate a raw store."""
        return cls._of(assemble(store, options, rounding=inexact * math.ulp(1)))

    @classmethod
    def _of(cls, definition: Definition) -> MDP:
        mdp = object.__new__(cls)
        object.__setattr__(mdp, "definition", definition)
        return mdp

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"a model cannot be changed; use mdp.replace({name}=...) or mdp.subs(...) for a new one")

    @property
    def states(self) -> Sequence[Hashable]:
        """In the order first defined, and then the terminal states that have no definition."""
        return self.definition.store.state_tuple

    def actions(self, state: Hashable) -> tuple[Hashable, ...]:
        """The state's actions; none for a terminal state."""
        store = self.definition.store
        return store.actions_at(store.position(state))

    def outcomes(self, state: Hashable, action: Hashable) -> list[tuple[sympy.Expr, Hashable, sympy.Expr]]:
        """``(probability, next_state, reward)`` in SymPy numbers. The state reward is not included."""
        store = self.definition.store
        [outcomes] = self._outcomes(np.array([store.choice(state, action)]))
        return outcomes

    def earnings(self, state: Hashable, action: Hashable) -> list[tuple[sympy.Expr, Hashable, sympy.Expr]]:
        """The outcomes with all that each pays, the state reward included."""
        own, position = self.definition.state_rewards, self.definition.store.position(state)
        paid = 0 if own is None else shown(own.item(position))
        return [(probability, target, reward + paid) for probability, target, reward in self.outcomes(state, action)]

    def _outcomes(self, choices: Array) -> Iterator[list[tuple[sympy.Expr, Hashable, sympy.Expr]]]:
        store = self.definition.store
        starts, entries = entries_of(store.starts, choices)
        rewards = store.rewards[entries if store.rewards_by_entry else choices.repeat(np.diff(starts))]
        columns = (column.compact().map(shown).dense() for column in (store.probabilities[entries], rewards))
        listed = zip(*columns, store.targets[entries].tolist(), strict=True)
        for length in np.diff(starts).tolist():
            merged: dict[tuple[int, sympy.Expr], sympy.Expr] = {}
            for probability, reward, target in itertools.islice(listed, length):
                key = target, reward
                merged[key] = merged[key] + probability if key in merged else probability
            total = sympy.Add(*merged.values()) if self.definition.inexact else None
            yield [(p if total is None else p / total, store.states[t], reward) for (t, reward), p in merged.items()]

    def rows(self) -> Iterator[tuple[Hashable, Hashable, Hashable, sympy.Expr, sympy.Expr]]:
        """Every ``(state, action, next_state, probability, reward)``, as ``from_rows`` takes them."""
        store, low = self.definition.store, 0
        while low < len(store.owner):  # in growing batches, since printing reads only the first few
            choices = np.arange(low, min(low + min(low + 32, 10_000), len(store.owner)))
            names = zip(store.owner[choices].tolist(), store.actions[choices].dense().tolist(), strict=True)
            for (owner, action), outcomes in zip(names, self._outcomes(choices), strict=True):
                yield from [(store.states[owner], action, target, p, reward) for p, target, reward in outcomes]
            low += len(choices)

    @property
    def parameters(self) -> Mapping[str, sympy.Symbol]:
        """Each free parameter's symbol, by name."""
        return MappingProxyType(self.definition.domain.parameters)

    @property
    def domain(self) -> sympy.Basic:
        """The condition that the parameters must meet."""
        return self.definition.domain.condition

    @property
    def exact(self) -> bool:
        """False if the model holds a float that has no short reading."""
        return not self.definition.inexact

    @property
    def discount(self) -> sympy.Expr:
        return to_sympy(self.definition.discount)

    @property
    def terminal(self) -> tuple[Hashable, ...]:
        store = self.definition.store
        return tuple(store.states[i] for i in np.flatnonzero(store.is_terminal).tolist())

    @property
    def initial(self) -> dict[Hashable, sympy.Expr] | None:
        """The start distribution, if there is one."""
        start, states = self.definition.initial, self.definition.store.states
        if start is None:
            return None
        shares = [shown(p) for p in start.probabilities.dense().tolist()]
        total = sympy.Add(*shares) if self.definition.inexact else 1
        return {states[i]: p / total for i, p in zip(start.states.tolist(), shares, strict=True)}

    @property
    def objective(self) -> str:
        return self.definition.objective

    @property
    def criterion(self) -> str:
        return self.definition.criterion

    @property
    def horizon(self) -> int | sympy.Symbol | None:
        return self.definition.horizon

    def _by_state(self, rewards: Coded | None) -> dict[Hashable, sympy.Expr] | None:
        if rewards is None:
            return None
        return {s: r for s, r in zip(self.states, rewards.map(shown).dense(), strict=True) if r != 0} or None

    @property
    def state_rewards(self) -> dict[Hashable, sympy.Expr] | None:
        """The state rewards that are not 0, if the model has any."""
        return self._by_state(self.definition.state_rewards)

    @property
    def final_rewards(self) -> dict[Hashable, sympy.Expr] | None:
        """The final rewards that are not 0, if the model has any."""
        return self._by_state(self.definition.final_rewards)

    @property
    def assume(self) -> tuple[sympy.Rel, ...]:
        """The stated assumptions, as SymPy inequalities."""
        return tuple(constraint.relation() for constraint in self.definition.assume)

    @property
    def grid(self) -> tuple[tuple[Hashable | None, ...], ...] | None:
        return self.definition.grid

    @property
    def options(self) -> dict[str, Any]:
        """Every option, in a form that the constructors accept."""
        return {name: getattr(self, name) for name in self._inherited()}

    def _inherited(self) -> dict[str, object]:
        own = {name: getattr(self.definition, name) for name in DEFAULTS if name != "terminal"}
        return {"terminal": list(self.terminal)} | own

    def _derived(self, store: Store, options: Mapping[str, object], *, inexact: bool = False) -> MDP:
        """A model with this one's options but for those given, on a store whose rows are known to sum to 1."""
        store = store.without_choices_of(store.is_terminal)
        rounding = max(self.definition.rounding, inexact * math.ulp(1))
        found = MDP._of(assemble(store, self._inherited() | dict(options), rounding=rounding, summed=True))
        return (
            found.without_reward_column()
            if self.definition.lacks_rewards and not found.definition.has_rewards
            else found
        )

    def without_reward_column(self) -> MDP:
        """For builders: the same model, which ``solve`` refuses until it has something to optimise."""
        return MDP._of(dataclasses.replace(self.definition, lacks_rewards=True))

    def replace(self, **options: Any) -> MDP:
        """The same transitions with other options.

        A change to ``criterion="average"`` drops the discount, and ``horizon=None`` drops the final rewards.
        """
        if isinstance(options.get("criterion"), str) and CRITERIA.get(options["criterion"]):
            options.setdefault("discount", 1)
        if self.definition.store.is_chain and not self.definition.has_rewards and self.discount == 1:
            options.setdefault("discount", None)  # rewards that are added now need one
        if options.get("horizon", 0) is None:
            options.setdefault("final_rewards", None)
        return self._derived(self.definition.store, options)

    @property
    def symbols(self) -> Mapping[str, sympy.Symbol]:
        """All that :meth:`subs` can fix: the parameters, and a horizon that is a name."""
        return dict(self.parameters) | ({str(self.horizon): self.horizon} if self.definition.has_any_horizon else {})

    def subs(self, mapping: Mapping[Any, object] | None = None, /, **values: object) -> MDP:
        """The model with parameters replaced by numbers or formulas, which must lie in the domain."""
        return self.assigned(read_assignment(self.symbols, mapping, values))

    def assigned(self, assignment: Assignment) -> MDP:
        """``subs``, for values that have been read already."""
        definition, store = self.definition, self.definition.store

        def assigned_option(column: Coded, name: str) -> Coded:
            return assignment.column(column, lambda _: Place.of_option(name))

        with assignment.named_in_errors():
            options = {
                "discount": assignment.number(definition.discount),
                "assume": assignment.constraints(definition.assume, self.parameters),
            }
            if definition.has_any_horizon:
                options["horizon"] = assignment.number(definition.horizon)
            for name in ("state_rewards", "final_rewards"):
                if (column := getattr(definition, name)) is not None:
                    options[name] = assigned_option(column, name)
            if (start := definition.initial) is not None:
                options["initial"] = Start(start.states, assigned_option(start.probabilities, "initial"))
            probabilities = assignment.column(store.probabilities, store.entry_place)
            rewards = assignment.column(store.rewards, store.reward_place)
            store = dataclasses.replace(store, probabilities=probabilities, rewards=rewards)
            return self._derived(store, options, inexact=assignment.inexact)

    def flags(self, targets: object, place: str) -> Array:
        """Which states are named, or pass a test. There must be some."""
        store = self.definition.store
        positions = [store.position(state, place) for state in state_list(store, targets, place)]
        if not positions:
            raise ExactMDPError(f"{place}: there are no targets; name at least one state")
        return mask_of(positions, len(store.states))

    def reaching(self, targets: object) -> MDP:
        """The model whose value is the probability of reaching ``targets``, within the horizon if there is one.

        The objective stays, so ``replace(objective="min")`` gives the least probability.
        """
        store, reached = self.definition.store, self.flags(targets, "reaching")
        ended = reached | store.is_terminal
        nothing = Coded(objects([ZERO]), np.zeros(len(store.actions), dtype=np.int32))
        store = dataclasses.replace(store, rewards=nothing, rewards_by_entry=False).without_choices_of(ended)
        options = {
            "discount": 1,
            "criterion": "total",
            "terminal": [store.states[i] for i in np.flatnonzero(ended).tolist()],
            "state_rewards": Coded(objects([ZERO, ONE]), reached.astype(np.int32)),
            "final_rewards": None,
        }
        return self._derived(store, options)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, MDP):
            return NotImplemented
        if self.states != other.states or self.exact != other.exact:
            return False
        mine, theirs = (m.options | {"assume": set(m.assume)} for m in (self, other))
        if mine != theirs:
            return False
        stores = self.definition.store, other.definition.store
        if stores[0].is_laid_out_like(stores[1]):
            return True
        actions = [(store.first.tolist(), store.actions.dense().tolist()) for store in stores]
        choices = np.arange(len(stores[0].owner))
        pairs = zip(self._outcomes(choices), other._outcomes(choices), strict=True)
        return actions[0] == actions[1] and all(set(left) == set(right) for left, right in pairs)

    def __hash__(self) -> int:
        return hash((len(self.definition.store.states), len(self.definition.store.actions), self.discount))

    def on_grid(
        self, rows: tables.Table, cell: Callable[[Hashable], object], states: Iterable[Hashable]
    ) -> list[tables.Table]:
        """A table by state in the shape of the grid, if there is one that fits, and then the states that are off it."""
        if not tables.fits(self.grid):
            return [rows]
        placed = {state for row in self.grid for state in row}
        others = ([tables.label(state), cell(state)] for state in states if state not in placed)
        rest = tables.Table.of("", rows.header[:2], others, None if rows.width is None else tables.SHOWN_ROWS)
        return [tables.Table.of_grid(rows.title, self.grid, cell), *[rest] * bool(rest.rows)]

    def _table(self, most: int | None) -> tables.Table:
        """The transitions, and the rewards that states themselves pay, up to ``most`` rows."""
        store, convert = self.definition.store, to_sympy if self.exact or self.parameters else float
        facts = [tables.count(len(store.states), "state"), f"discount {printing.brief(convert(self.discount))}"]
        facts = facts[:1] if store.is_chain and not self.definition.has_rewards and self.discount == 1 else facts
        for name in ("criterion", "objective", "horizon"):
            if getattr(self, name) != DEFAULTS[name]:
                facts.append(f"{name} {getattr(self, name)}")
        facts += [f"parameters {', '.join(self.parameters)}"] if self.parameters else []
        facts += [] if self.exact else ["inexact"]
        own = {"state reward": self.definition.state_rewards, "final reward": self.definition.final_rewards}
        paid = {name: column for name, column in own.items() if column is not None and is_nonzero(column).any()}

        def rewards(state: Hashable) -> list[sympy.Expr | float]:
            return [convert(shown(column.item(store.position(state)))) for column in paid.values()]

        # Terminal states come first, or a long table would be cut before it showed what they are worth.
        terminal = self.terminal if paid else ()
        ends = ([tables.label(s), "", "", "", "", *rewards(s)] for s in terminal if any(rewards(s)))
        rows = ([*map(tables.label, row[:3]), *map(convert, row[3:]), *rewards(row[0])] for row in self.rows())
        header = ["state", "action", "next state", "probability", "reward", *paid]
        hidden = {1, *[4] * (not is_nonzero(store.rewards).any())} if store.is_chain else set()
        header, lines = _without(header, hidden), (_without(row, hidden) for row in itertools.chain(ends, rows))
        return tables.Table.of(f"{'Markov chain' if hidden else 'MDP'}: {', '.join(facts)}", header, lines, most)

"""The model that users hold."""

import dataclasses
import math
from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any

import numpy as np
import sympy

from exactmdp.algebra.arrays import Array, Coded, mask_of, objects
from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.fields import ONE, ZERO
from exactmdp.criteria import CRITERIA
from exactmdp.display import tables
from exactmdp.errors import ExactMDPError, Place, advice, fixing, listing, option, quote
from exactmdp.model import statement
from exactmdp.model.assembly import assemble
from exactmdp.model.definition import DEFAULTS, FURTHER_DEFAULTS, Definition, Start
from exactmdp.model.listing import transitions_table
from exactmdp.model.options import state_list
from exactmdp.model.rewards import BY_STATE, Named, with_values
from exactmdp.model.statement import Outcome, shown
from exactmdp.model.store import DURATION, HIGH, Store
from exactmdp.model.substitution import Assignment, read_assignment
from exactmdp.model.tabulation import store_from_mapping

EVERY_FEATURE = ("constraints", "a ratio", "durations", "rates", "intervals", "the Blackwell criterion")


def check_model(mdp: object, *, any_horizon: bool = False, serves: Container[str] = ()) -> None:
    """``serves`` names those of the model's possible features that the caller takes account of."""
    if not isinstance(mdp, MDP):
        raise ExactMDPError(f"{quote(mdp)} is not a model; build one with MDP(...), from_rows(...) or load(...)")
    if mdp.definition.has_any_horizon and not any_horizon:
        raise ExactMDPError(f"this needs a number of steps, and the horizon is {mdp.horizon}; fix it with {fixing()}")
    for feature in (feature for feature in mdp.definition.features() if feature not in serves):
        if feature == "several rewards":
            raise uncounted(mdp)
        way_out = "give it the result's .resolved model" if feature == "intervals" else "use solve or evaluate"
        raise ExactMDPError(f"this does not serve a model with {feature}; {way_out}")


def uncounted(mdp: MDP, other_way: str = "") -> ExactMDPError:
    first, second, *_ = names = mdp.reward_names
    example = option("reward", word=advice("{}", "'{}'").format(f"{first} - 2*{second}"))
    return ExactMDPError(
        f"the model has the rewards {listing(names)}; say how they count, as with {example}{other_way}"
    )


def _as_set(outcomes: Sequence[Outcome]) -> set[Outcome]:
    return {(p, t, frozenset((k, x) for k, x in r.items() if x) or 0 if type(r) is dict else r) for p, t, r in outcomes}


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
        ``"total"``, ``"shortest_path"``, ``"longest_path"``, ``"average"`` or ``"blackwell"``.
    horizon, final_rewards
        The number of steps, and ``{state: reward}`` paid when they run out. With a name, such as ``"n"``, values are
        formulas in the number of steps.
    state_rewards
        R(s), paid in s on top of the transition's reward. A terminal state is worth its state reward.
    assume
        Inequalities on the parameters, such as ``["0 < p < 1/2"]``.
    normalize
        Whether to scale each row of probabilities to sum to 1, as for a table that was rounded for print.
    reward
        Any reward may be a mapping by name, such as ``{"cost": 2000, "qaly": 1}``. This formula says what counts:
        ``"wtp*qaly - cost"``, or with ``criterion="average"`` a ratio such as ``"won/(won + lost)"``.
    constraints
        Bounds on the totals of named rewards from ``initial``, such as ``["cost <= 100"]``.
    durations
        ``{state: {action: time}}``, or a function of the two; 1 where not given. What follows an action is discounted
        by discount^time, and averages are per unit of time.
    nature
        Where probabilities are intervals, whether they are the ``"worst"`` or the ``"best"`` for the objective.
    continuous, reward_rates, discount_rate
        For continuous time, as in :func:`from_rates`.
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

    def outcomes(self, state: Hashable, action: Hashable) -> list[Outcome]:
        """``(probability, next_state, reward)`` in SymPy numbers, as they were stated.

        The state reward is not included.
        """
        [outcomes] = self._outcomes(np.array([self.definition.store.choice(state, action)]))
        return outcomes

    def earnings(self, state: Hashable, action: Hashable) -> list[Outcome]:
        """The outcomes with all that each pays and that counts, the state reward included."""
        own, position = self.definition.state_rewards, self.definition.store.position(state)
        paid = 0 if own is None else shown(own.item(position))
        return [(chance, target, reward + paid) for chance, target, reward in self.as_steps.outcomes(state, action)]

    def _outcomes(self, choices: Array) -> Iterator[list[Outcome]]:
        definition = self.definition
        return statement.outcomes(
            definition.stated, choices, scaled=definition.inexact and not definition.is_continuous
        )

    @property
    def as_steps(self) -> MDP:
        """For looking at, not for solving: each step with a probability and the one reward that counts."""
        definition = self.definition
        return (
            self
            if definition.source is None
            else MDP._of(dataclasses.replace(definition, source=None, further={}, named={}))
        )

    def rows(self) -> Iterator[tuple[Hashable, Hashable, Hashable, Any, Any]]:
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
        """In continuous time, that of a wait whose mean is 1; see ``discount_rate``."""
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

    @property
    def state_rewards(self) -> dict[Hashable, Any] | None:
        """The state rewards that are not 0, if the model has any."""
        return statement.by_state(self.definition, "state_rewards")

    @property
    def final_rewards(self) -> dict[Hashable, Any] | None:
        """The final rewards that are not 0, if the model has any."""
        return statement.by_state(self.definition, "final_rewards")

    @property
    def reward_names(self) -> tuple[str, ...]:
        """None, unless the rewards were given by name."""
        return tuple(self.definition.named)

    @property
    def reward(self) -> sympy.Expr | None:
        """The formula that says how the named rewards count."""
        return self.definition.further.get("reward")

    @property
    def constraints(self) -> tuple[sympy.Rel, ...]:
        return self.definition.bounds

    @property
    def durations(self) -> dict[Hashable, dict[Hashable, sympy.Expr]] | None:
        """The stated durations that are not 1."""
        return statement.by_choice(self.definition, "durations")

    @property
    def continuous(self) -> bool:
        return self.definition.is_continuous

    @property
    def reward_rates(self) -> dict[Hashable, dict[Hashable, Any]] | None:
        return statement.by_choice(self.definition, "reward_rates")

    @property
    def discount_rate(self) -> sympy.Expr | None:
        return to_sympy(self.definition.further.get("discount_rate", ZERO)) if self.continuous else None

    @property
    def nature(self) -> str:
        return self.definition.further.get("nature", "worst")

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
        further = {name: getattr(self, name) for name in FURTHER_DEFAULTS}
        found = {name: getattr(self, name) for name in DEFAULTS} | ({"discount": None} if self.continuous else {})
        return found | {name: value for name, value in further.items() if value != FURTHER_DEFAULTS[name]}

    def _inherited(self) -> dict[str, object]:
        definition = self.definition
        own = {name: getattr(definition, name) for name in DEFAULTS if name != "terminal"}
        if definition.source is not None:
            own |= dict.fromkeys(BY_STATE) | ({"discount": None, "discount_rate": ZERO} if self.continuous else {})
        return {"terminal": list(self.terminal)} | own | dict(definition.further)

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
            options.setdefault(*(("discount_rate", 0) if self.continuous else ("discount", 1)))
        if self.definition.store.is_chain and not self.definition.has_rewards and self.discount == 1:
            options.setdefault(
                "discount_rate" if self.continuous else "discount", None
            )  # rewards that are added now need one
        if options.get("horizon", 0) is None:
            options.setdefault("final_rewards", None)
        if options.get("continuous", self.continuous) != self.continuous:
            raise ExactMDPError("rates and probabilities cannot change places; build the model again")
        store = self.definition.stated
        kept = {key: column for key, column in store.by_choice.items() if key[0] not in options}
        return self._derived(dataclasses.replace(store, by_choice=kept) if store.by_choice else store, options)

    @property
    def symbols(self) -> Mapping[str, sympy.Symbol]:
        """All that :meth:`subs` can fix: the parameters, and a horizon that is a name."""
        return dict(self.parameters) | ({str(self.horizon): self.horizon} if self.definition.has_any_horizon else {})

    def subs(self, mapping: Mapping[Any, object] | None = None, /, **values: object) -> MDP:
        """The model with parameters replaced by numbers or formulas, which must lie in the domain."""
        return self.assigned(read_assignment(self.symbols, mapping, values))

    def assigned(self, assignment: Assignment) -> MDP:
        """``subs``, for values that have been read already."""
        definition, store, inherited = self.definition, self.definition.stated, self._inherited()

        def assigned_option(column: Coded, name: str) -> Coded:
            return assignment.column(column, lambda _: Place.of_option(name))

        with assignment.named_in_errors():
            options: dict[str, object] = {
                "assume": assignment.constraints(definition.assume, self.parameters),
                "constraints": [with_values(bound, assignment.values) for bound in definition.bounds],
            }
            for name in ("discount", "discount_rate", "reward"):
                if inherited.get(name) is not None:
                    options[name] = assignment.number(inherited[name])
            if definition.has_any_horizon:
                options["horizon"] = assignment.number(definition.horizon)
            for name in BY_STATE:
                if isinstance(own := inherited[name], Named):
                    options[name] = Named({label: assigned_option(column, name) for label, column in own.items()})
                elif isinstance(own, Coded):
                    options[name] = assigned_option(own, name)
            if (start := definition.initial) is not None:
                options["initial"] = Start(start.states, assigned_option(start.probabilities, "initial"))
            probabilities = assignment.column(store.probabilities, store.entry_place)
            rewards = assignment.column(store.rewards, store.reward_place)
            store = dataclasses.replace(
                store,
                probabilities=probabilities,
                rewards=rewards,
                by_entry={key: assignment.column(column, store.entry_place) for key, column in store.by_entry.items()},
                by_choice={
                    key: assignment.column(column, store.choice_place) for key, column in store.by_choice.items()
                },
            )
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
        store, reached = self.definition.stated, self.flags(targets, "reaching")
        ended = reached | store.is_terminal
        nothing = Coded(objects([ZERO]), np.zeros(len(store.actions), dtype=np.int32))
        highs = {key: column for key, column in store.by_entry.items() if key == HIGH}
        times = {key: column for key, column in store.by_choice.items() if key == DURATION}
        store = dataclasses.replace(store, rewards=nothing, rewards_by_entry=False, by_entry=highs, by_choice=times)
        store = store.without_choices_of(ended)
        options = {
            "reward": None,
            "constraints": (),
            "discount_rate" if self.continuous else "discount": 0 if self.continuous else 1,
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
        stores = self.definition.stated, other.definition.stated
        if stores[0].is_laid_out_like(stores[1]):
            return True
        actions = [(store.first.tolist(), store.actions.dense().tolist()) for store in stores]
        choices = np.arange(len(stores[0].owner))
        pairs = zip(self._outcomes(choices), other._outcomes(choices), strict=True)
        return actions[0] == actions[1] and all(_as_set(left) == _as_set(right) for left, right in pairs)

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
        return transitions_table(self, most)

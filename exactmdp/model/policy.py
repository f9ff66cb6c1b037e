"""Reading a policy into the choices of a model."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from flint import fmpq

from exactmdp.algebra.arrays import Array, Coded, objects, offsets
from exactmdp.display import tables
from exactmdp.display.arrows import arrows_for
from exactmdp.display.decimals import READABLE_WIDTH, short_text
from exactmdp.errors import ExactMDPError, Place, change, listing, quote, unknown
from exactmdp.model.assembly import check_not_empty, probability_constraints
from exactmdp.model.callbacks import as_function
from exactmdp.model.columns import distribution_column, is_nonzero, raw_column, read_columns
from exactmdp.model.domain import Domain
from exactmdp.model.mdp import MDP
from exactmdp.model.statement import shown
from exactmdp.model.store import Store
from exactmdp.model.substitution import Assignment

_FORMS = '{state: action}, {state: {action: probability}}, a function of the state, or "uniform"'


@dataclass(frozen=True, eq=False)
class Rule:
    """The choices that each state takes, in rows by state. Without ``shares`` there is one each."""

    choices: Array
    starts: Array | None = None
    shares: Coded | None = None
    inexact: bool = False  # the shares must be scaled to sum to 1

    def is_like(self, other: Rule) -> bool:
        return self is other or (self.shares is other.shares and np.array_equal(self.choices, other.choices))


@dataclass(frozen=True, eq=False)
class Plan:
    """A policy that has been read: one rule, or one for each step of the horizon, first step first."""

    rules: tuple[Rule, ...]
    domain: Domain  # the model's, narrowed by the policy's probabilities
    inexact: bool

    def assigned(self, mdp: MDP, assignment: Assignment) -> Plan:
        """This plan on ``mdp``, which is its model with the same values put in."""
        with assignment.named_in_errors():
            assignment.constraints((), self.domain.parameters)
            rules = [
                r if r.shares is None else Rule(r.choices, r.starts, assignment.column(r.shares, lambda _: "policy"))
                for r in self.rules
            ]
            return _read_shares(mdp, rules, inexact=self.inexact or assignment.inexact, summed=True)


@dataclass(frozen=True, eq=False, repr=False)
class ActionMap(tables.Displayed, Mapping[Hashable, Any]):
    """By state that is not terminal: its action or ``{action: probability}`` under a rule, or its flagged actions."""

    mdp: MDP
    title: str
    rule: Rule | None = None
    flags: Array | None = None

    @property
    def choices(self) -> Array:
        assert self.rule is not None
        return self.rule.choices

    def __getitem__(self, state: Hashable) -> Any:
        store, rule = self.mdp.definition.store, self.rule
        position = store.position(state)
        if store.is_terminal[position]:
            raise unknown("state with a choice", state, self, f"state {quote(state)} is terminal")
        if rule is None:
            assert self.flags is not None
            low, high = store.first[position], store.first[position + 1]
            return tuple(store.actions[low + np.flatnonzero(self.flags[low:high])].dense().tolist())
        if rule.starts is None or rule.shares is None:
            return store.actions.item(rule.choices[position])
        taken = range(rule.starts[position], rule.starts[position + 1])
        shares = {store.actions.item(rule.choices[i]): shown(rule.shares.item(i)) for i in taken}
        total = sum(shares.values()) if rule.inexact else 1
        return {action: share / total for action, share in shares.items()} if len(shares) > 1 else next(iter(shares))

    def __contains__(self, state: object) -> bool:
        position = self.mdp.definition.store.find(state)
        return position is not None and not self.mdp.definition.store.is_terminal[position]

    def __iter__(self) -> Iterator[Hashable]:
        store = self.mdp.definition.store
        return map(store.states.__getitem__, np.flatnonzero(~store.is_terminal).tolist())

    def __len__(self) -> int:
        return int((~self.mdp.definition.store.is_terminal).sum())

    def differences(self, other: ActionMap | None) -> list[Hashable]:
        """The states in which two policies differ; with no other, those that have a choice."""
        store = self.mdp.definition.store
        if other is not None and max(len(self.choices), len(other.choices)) > len(store.states):
            return [state for state in self if self[state] != other[state]]
        differs = np.diff(store.first) > 1 if other is None else self.choices != other.choices
        return [store.states[i] for i in np.flatnonzero(differs).tolist()]

    def cell(self, state: Hashable) -> str:
        """The state's action or actions as text; nothing for a terminal state, or in a chain."""
        if state not in self or self.mdp.definition.store.is_chain:
            return ""
        if isinstance(entry := self[state], dict):
            return ", ".join(
                f"{tables.label(action)}: {short_text(share, READABLE_WIDTH, 6)}" for action, share in entry.items()
            )
        return tables.label(entry) if self.rule is not None else ", ".join(map(tables.label, entry))

    def outline(self, state: Hashable) -> str:
        """The same without a mixture's probabilities."""
        entry = self.get(state)
        return f"mix of {' and '.join(map(tables.label, entry))}" if isinstance(entry, dict) else self.cell(state)

    def arrows(self, state: Hashable) -> str:
        """The same for a grid: arrows where the actions are directions, and a dot for no action."""
        entry = self[state] if self.cell(state) else {}
        actions = () if isinstance(entry, dict) else [entry] if self.rule is not None else entry
        if actions and all(action in self._arrows for action in actions):
            return "".join(map(self._arrows.__getitem__, actions))
        return self.cell(state) or "."

    @cached_property
    def _arrows(self) -> dict[Hashable, str]:
        return arrows_for([action for action in self.mdp.definition.store.actions.table if action is not None])

    def _table(self, most: int | None) -> tables.Table:
        return tables.Table.of(self.title, ["state", "action"], ([tables.label(s), self.cell(s)] for s in self), most)

    def layout(self, most: int | None) -> list[tables.Table]:
        return self.mdp.on_grid(self._table(most), self.arrows, self)


def read_policy(mdp: MDP, policy: object) -> Plan:
    """Any form of policy that ``evaluate`` documents."""
    store, horizon = mdp.definition.store, mdp.horizon
    if not isinstance(policy, (list, tuple)) or not all(map(_is_policy, policy)):
        return _read_shares(mdp, [_raw_rule(store, policy, "policy")])
    if not isinstance(horizon, int):
        raise ExactMDPError(
            f"a list of policies needs a horizon that is a number; give one policy, or use {change('horizon')}"
        )
    if len(policy) != horizon:
        raise ExactMDPError(f"the list has {len(policy)} policies and the horizon is {horizon}; give one for each step")
    return _read_shares(mdp, [_raw_rule(store, p, f"policy for step {i + 1}") for i, p in enumerate(policy)])


def _is_policy(item: object) -> bool:
    return isinstance(item, (Mapping, np.ndarray)) or callable(item) or (isinstance(item, str) and item == "uniform")


def _read_shares(mdp: MDP, rules: Sequence[Rule], *, inexact: bool = False, summed: bool = False) -> Plan:
    """Read the rules' probabilities, and drop the choices that have none."""
    store, domain = mdp.definition.store, mdp.definition.domain
    mixed, columns = [], []

    def place(position: int) -> Place:
        return Place("policy").part(Place.of(store.states[position]))

    for rule in rules:
        if rule.shares is not None and rule.starts is not None:
            mixed.append(rule)
            columns.append(distribution_column(rule.shares, rule.starts, place, summed=summed))
    if not mixed:
        return Plan(tuple(rules), domain, inexact)
    read, symbols = read_columns(columns, list(mdp.parameters.values()), inexact=inexact)
    numbers, inexact = [column.values for column in read], inexact or any(column.inexact for column in read)
    if any(symbols[name] != symbol for name, symbol in mdp.parameters.items()):  # the model's own symbols stay
        symbols |= mdp.parameters
        numbers = [Assignment(symbols).column(column, str) for column in numbers]
    finished = {}
    for rule, shares in zip(mixed, numbers, strict=True):
        used = is_nonzero(shares)
        finished[rule] = Rule(rule.choices[used], offsets(used)[rule.starts], shares[used].compact(), inexact)
    if constraints := probability_constraints(numbers):
        domain = domain.narrowed(constraints, symbols)
        check_not_empty(domain)
    return Plan(tuple(finished.get(rule, rule) for rule in rules), domain, inexact)


def _raw_rule(store: Store, policy: object, place: str) -> Rule:
    if isinstance(policy, str) and policy == "uniform":
        sizes, codes = np.unique(np.diff(store.first), return_inverse=True)
        equal_shares = Coded(objects(fmpq(1, k) for k in sizes.tolist()), codes[store.owner])
        return Rule(np.arange(store.first[-1]), store.first, equal_shares)
    rule = policy.rule if isinstance(policy, ActionMap) and policy.mdp.definition.store is store else None
    if rule is not None and rule.shares is None:
        return rule
    if isinstance(policy, dict) and not policy and len(store.actions) == len(store.states):
        return Rule(store.first[:-1])
    entries = _entries(store, policy, place)
    first, terminal, actions = store.first.tolist(), store.is_terminal.tolist(), store.actions.dense().tolist()
    choices: list[int] = []
    shares: list[object] = []
    starts, mixed, gaps = [0], False, []
    for position, entry in enumerate(entries):
        low, high = first[position], first[position + 1]
        is_left_out = (entry is None and None not in actions[low:high]) or (type(entry) is dict and not entry)
        if terminal[position] or is_left_out:
            gaps += [store.states[position]] if high - low > 1 and not store.is_indifferent(position) else []
            choices.append(low)
            shares.append(1)
        else:
            is_mix = isinstance(entry, (dict, Mapping))
            mixed |= is_mix
            for action, share in entry.items() if is_mix else ((entry, 1),):
                try:
                    choices.append(actions.index(action, low, high))
                except ValueError:
                    choices.append(store.choice(store.states[position], action, place))
                shares.append(share)
        starts.append(len(choices))
    if gaps:
        raise ExactMDPError(
            f"{place} has no action for {tables.count(len(gaps), 'state')}: {listing(gaps)}; "
            f"give each one, such as {quote(store.actions_at(store.position(gaps[0]))[0])} for {quote(gaps[0])}"
        )
    return Rule(np.array(choices), np.array(starts), raw_column(shares)) if mixed else Rule(np.array(choices))


def _entries(store: Store, policy: object, place: str) -> list[Any]:
    """What the policy says for each state, or None."""
    policy = spelt_out(store, policy, place)
    if isinstance(policy, Mapping):
        entries = [None] * len(store.states)
        for state, entry in policy.items():
            entries[store.position(state, place)] = entry
        return entries
    if isinstance(policy, (list, tuple, np.ndarray)) and len(policy) == len(store.states):
        return [None if entry is np.ma.masked else entry for entry in policy]
    raise ExactMDPError(f"{place}: cannot read {quote(policy)}; give {_FORMS}")


def spelt_out(store: Store, policy: object, place: str) -> object:
    """A function or ``"uniform"`` as a mapping, and a table with a column for each action as a list."""
    if function := as_function(policy, place, ["state"]):
        return {s: function(s) for s, ended in zip(store.states, store.is_terminal.tolist(), strict=True) if not ended}
    if isinstance(policy, str) and policy == "uniform":
        offered = zip(store.states, map(store.actions_at, range(len(store.states))), strict=True)
        return {state: dict.fromkeys(actions, fmpq(1, len(actions))) for state, actions in offered if actions}
    if isinstance(policy, np.ndarray) and policy.ndim == 2 and len(policy) == len(store.states):
        return [{a: share for a, share in enumerate(row) if share is not np.ma.masked and share != 0} for row in policy]
    return policy

"""A model as a table of its transitions."""

import itertools
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

from exactmdp.display import printing, tables
from exactmdp.model.columns import is_nonzero
from exactmdp.model.definition import DEFAULTS
from exactmdp.model.intervals import Between
from exactmdp.model.rewards import UNNAMED
lazy from exactmdp.model.mdp import MDP


def _facts(mdp: MDP) -> Iterator[str]:
    yield tables.count(len(mdp.definition.store.states), "state")
    if mdp.continuous:
        yield "continuous time" + (f", discount rate {printing.brief(mdp.discount_rate)}" if mdp.discount_rate else "")
    elif not mdp.definition.store.is_chain or mdp.definition.has_rewards or mdp.discount != 1:
        yield f"discount {printing.brief(_cell(mdp, mdp.discount))}"
    for name in ("criterion", "objective", "horizon"):
        if getattr(mdp, name) != DEFAULTS[name]:
            yield f"{name} {getattr(mdp, name)}"
    if mdp.reward is not None:
        yield f"reward {printing.brief(mdp.reward)}"
    yield from map(printing.brief, mdp.constraints)
    if mdp.definition.has_intervals:
        yield f"{mdp.nature} case"
    if mdp.parameters:
        yield f"parameters {', '.join(mdp.parameters)}"
    if not mdp.exact:
        yield "inexact"


def _cell(mdp: MDP, value: Any) -> object:
    return repr(value) if isinstance(value, Between) else value if mdp.exact or mdp.parameters else float(value)


def _names_in(cells: Mapping[Hashable, Any] | None) -> list[str]:
    first = next(iter((cells or {}).values()), None)
    return [] if first is None else list(first) if type(first) is dict else [UNNAMED]


def transitions_table(mdp: MDP, most: int | None) -> tables.Table:
    """With a column for each reward, wherever it is paid, and for the durations."""
    store, durations, rates = mdp.definition.stated, mdp.durations, mdp.reward_rates or {}
    own = {"state": mdp.state_rewards or {}, "final": mdp.final_rewards or {}}
    by_entry = [name for kind, name in store.by_entry if kind == "reward"]
    by_entry = by_entry or [UNNAMED] * (not store.is_chain or bool(is_nonzero(store.rewards).any()))
    by_state = [(kind, name) for kind, cells in own.items() for name in _names_in(cells)]
    by_rate = _names_in(next(iter(rates.values()), None))

    def part(cell: Any, name: str) -> object:
        return _cell(mdp, cell[name] if type(cell) is dict else cell)

    def of_state(state: Hashable) -> list[object]:
        return [part(own[kind].get(state, 0), name) for kind, name in by_state]

    def line(state: Hashable, action: Hashable, target: Hashable, chance: Any, reward: Any) -> list[object]:
        names = map(tables.label, (state, target) if store.is_chain else (state, action, target))
        time = [] if durations is None else [_cell(mdp, durations.get(state, {}).get(action, 1))]
        earned = (part(rates.get(state, {}).get(action, 0), name) for name in by_rate)
        return [
            *names,
            _cell(mdp, chance),
            *(part(reward, name) for name in by_entry),
            *time,
            *earned,
            *of_state(state),
        ]

    header = ["state", *["action"] * (not store.is_chain), "next state", "rate" if mdp.continuous else "probability"]
    header += [*by_entry, *["duration"] * (durations is not None), *(f"{name} rate" for name in by_rate)]
    # Terminal states come first, or a long table would be cut before it showed what they are worth.
    paying = (state for state in (mdp.terminal if by_state else ()) if state in own["state"])
    ends = ([tables.label(state), *[""] * (len(header) - 1), *of_state(state)] for state in paying)
    title = f"{'Markov chain' if store.is_chain else 'MDP'}: {', '.join(_facts(mdp))}"
    header_in_full = [*header, *(f"{kind} {name}" for kind, name in by_state)]
    return tables.Table.of(title, header_in_full, itertools.chain(ends, itertools.starmap(line, mdp.rows())), most)

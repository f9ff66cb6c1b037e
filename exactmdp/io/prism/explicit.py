"""Models that list every transition: Storm's ``.drn``, and PRISM's ``.tra`` with the files beside it."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import lark
import numpy as np

from exactmdp.algebra.arrays import Array, Coded, mask_of, objects, offsets, row_numbers
from exactmdp.budget import spend
from exactmdp.errors import ExactMDPError, quote, unknown
from exactmdp.io.prism.building import Built, line_place, placed
from exactmdp.io.prism.syntax import Node, Query
from exactmdp.io.text import read_text
from exactmdp.model.store import Store

_MAX_BYTES = 2_000_000_000  # these files are written by programs, and reach far past those that people keep
_HEAD = re.compile(r"(state|action)\s+([^\s\[]+)\s*(?:\{[^}]*\}\s*)?(?:\[([^\]]*)\])?(.*)")
_LABEL = re.compile(r'"([^"]*)"|(\S+)')
_CONNECTIVES = {"disjunction": np.logical_or, "conjunction": np.logical_and, "equivalence": np.equal}


@dataclass
class Listed:
    """States are numbered from 0. A reward structure has a text for each state, and one for each choice."""

    model_type: str = ""
    owners: list[int] = field(default_factory=list)  # by choice
    actions: list[str] = field(default_factory=list)
    entries: list[tuple[int, int, str]] = field(default_factory=list)  # choice, target and probability
    labels: dict[str, list[int]] = field(default_factory=dict)
    rewards: dict[str, tuple[dict[int, str], dict[int, str]]] = field(default_factory=dict)
    size: int = 0


def _lines(file: Path, text: str | None = None) -> Iterator[tuple[int, str]]:
    for number, line in enumerate((text or read_text(file, _MAX_BYTES)).splitlines(), 1):
        if not number % 4096:
            spend()
        if not line.lstrip().startswith(("//", "#")):
            yield number, line.strip()


def _fault(file: Path, number: int, line: str, wanted: str) -> ExactMDPError:
    return placed(ExactMDPError(f"cannot read {quote(line)}; write {wanted}"), line_place(str(file), number))


def read_drn(file: Path, text: str | None) -> Listed:
    found, section, placeholders = Listed(), "", dict[str, str]()
    for number, line in _lines(file, text):
        try:
            if line.startswith("@"):
                section, _, value = map(str.strip, line[1:].partition(":"))
                found.model_type = value.lower() if section == "type" else found.model_type
            elif section == "reward_models":
                found.rewards |= {name: ({}, {}) for name in line.split()}
            elif section == "placeholders" and line:
                name, value = map(str.strip, line.split(":"))
                placeholders[name] = value
            elif section == "model" and (head := _HEAD.fullmatch(line)):
                _read_head(found, head, placeholders)
            elif section == "model" and line:
                target, chance = map(str.strip, line.split(":"))
                if len(found.owners) == 0 or found.owners[-1] != found.size - 1:
                    raise ValueError
                found.entries.append((len(found.owners) - 1, int(target), placeholders.get(chance, chance)))
        except ValueError:
            raise _fault(
                file, number, line, "each state in turn, its actions, and their lines target : probability"
            ) from None
    return found


def _read_head(found: Listed, head: re.Match[str], placeholders: dict[str, str]) -> None:
    is_choice = head[1] == "action"
    if is_choice:
        found.owners.append(found.size - 1)
        found.actions.append(head[2])
    elif int(head[2]) != found.size:
        raise ValueError
    else:
        for quoted, bare in _LABEL.findall(head[4]):
            found.labels.setdefault(quoted or bare, []).append(found.size)
        found.size += 1
    amounts = list(map(str.strip, head[3].split(","))) if head[3] else []
    if amounts and not found.rewards:
        found.rewards[""] = {}, {}
    for structure, amount in zip(found.rewards.values(), amounts, strict=bool(amounts)):
        structure[is_choice][len(found.owners) - 1 if is_choice else found.size - 1] = placeholders.get(amount, amount)


def _table(file: Path) -> Iterator[tuple[int, list[str]]]:
    return ((number, line.split()) for number, line in _lines(file) if line) if file.exists() else iter(())


def read_tra(file: Path) -> Listed:
    """The labels come from the ``.lab`` file of the same name, and the rewards from its ``.srew`` and ``.trew``."""
    (number, cells), *rows = [(number, line.split()) for number, line in _lines(file) if line] or [(1, [])]
    found, choices, reading = Listed(), dict[tuple[int, ...], int](), file
    try:
        width = {"dtmc": 1, "mdp": 2}.get("".join(cells).lower()) or {2: 1, 3: 2}[len(list(map(int, cells)))]
        found.model_type, found.size, chances = ("dtmc", "mdp")[width - 1], int(cells[0]) if cells[1:] else 0, {}
        for number, cells in rows:  # noqa: B007
            key, target = tuple(map(int, cells[:width])), int(cells[width])
            if choices.setdefault(key, len(choices)) == len(found.owners):
                found.owners.append(key[0])
                found.actions.append("".join(cells[width + 2 :]) or str(key[-1] * (width - 1)))
            found.entries.append((choices[key], target, cells[width + 1]))
            chances[choices[key], target] = cells[width + 1]
        found.size = found.size or 1 + max(*found.owners, *(target for _, target, _ in found.entries))
        names: dict[str, str] = {}
        for number, cells in _table(reading := file.with_suffix(".lab")):  # noqa: B007
            if "=" in cells[0]:
                names = {key: name.strip('"') for key, name in (cell.split("=") for cell in cells)}
                found.labels = {name: [] for name in names.values()}
            for cell in cells[1:] if cells[0].rstrip(":").isdigit() else ():
                found.labels.setdefault(names.get(cell, cell), []).append(int(cells[0].rstrip(":")))
        has_counts = bool(names) or not file.with_suffix(".lab").exists()  # PRISM's files have them, and Storm's do not
        for number, cells in list(_table(reading := file.with_suffix(".srew")))[has_counts:]:  # noqa: B007
            found.rewards.setdefault("", ({}, {}))[0][int(cells[0])] = cells[1]
        for number, cells in list(_table(reading := file.with_suffix(".trew")))[has_counts:]:  # noqa: B007
            choice, paid = choices[tuple(map(int, cells[:width]))], found.rewards.setdefault("", ({}, {}))[1]
            paid[choice] = f"{paid.get(choice, 0)} + ({chances[choice, int(cells[width])]})*({cells[width + 1]})"
    except ValueError, LookupError:
        raise _fault(reading, number, " ".join(cells), "it as PRISM's -exportmodel does") from None
    return found


def _spelt(node: Node) -> str:
    """A comparison of sums and products, which Storm evaluates as the language defines them."""
    if isinstance(node, lark.Token):
        if node.type in ("OVER", "POWER") or (node.type == "NUMBER" and not node.isdigit()):
            raise ExactMDPError(f"{quote(str(node))} is not supported here; compare whole numbers, with +, - and *")
        return str(node)
    if node.data in ("call", "conditional"):
        raise ExactMDPError("a function or a ? is not supported here; compare whole numbers, with +, - and *")
    return f"({' '.join(map(_spelt, node.children)) or node.data})"


def conditions_in(node: Node) -> list[str]:
    """The parts of a condition that are about variables, and not labels."""
    rule = getattr(node, "data", "")
    if rule in (*_CONNECTIVES, "implication", "brackets", "unary", "true", "false"):
        parts = node.children[-1:] if rule == "unary" else node.children[::2]
        return [text for part in parts for text in conditions_in(part)]
    return [] if node is None or getattr(node, "type", "") == "STRING" else [_spelt(node)]


def _holds(node: Node, found: Listed) -> Array:
    """A listing has no variables, so a condition is made of labels."""
    if isinstance(node, lark.Token) and node.type == "STRING":
        if node.strip('"') not in (*found.labels, "deadlock"):
            raise unknown("label", node.strip('"'), found.labels)
        return mask_of(found.labels.get(node.strip('"'), []), found.size)
    rule = getattr(node, "data", "")
    if rule in ("true", "false"):
        return np.full(found.size, rule == "true")
    if rule == "brackets" or (rule == "unary" and node.children[0] == "!"):
        return _holds(node.children[-1], found) ^ (rule == "unary")
    if rule == "implication" and len(node.children) == 3:
        return ~_holds(node.children[0], found) | _holds(node.children[2], found)
    if rule not in _CONNECTIVES:
        if (text := _spelt(node)) in found.labels:
            return mask_of(found.labels[text], found.size)
        raise ExactMDPError(
            'the file has labels and no variables; write the condition with them, as in "done" & !"lost"'
        )
    return functools.reduce(_CONNECTIVES[rule], (_holds(part, found) for part in node.children[::2]))


def _rewards(found: Listed, query: Query, owners: list[int]) -> list[str]:
    if query.operator != "R":
        return ["0"] * len(owners)
    if not found.rewards:
        raise ExactMDPError("it asks for a reward, and the model has none; add some, or ask for a probability")
    numbered = {str(number): structure for number, structure in enumerate(found.rewards.values(), 1)}
    named = {f'"{name}"': structure for name, structure in found.rewards.items()} | numbered
    if (wanted := query.structure or "1") not in named:
        raise unknown("reward structure", wanted.strip('"'), filter(None, found.rewards))
    by_state, by_choice = named[wanted][0], {} if query.path == "I" else named[wanted][1]
    parts = ((by_state.get(state, "0"), by_choice.get(choice, "0")) for choice, state in enumerate(owners))
    return [own if paid == "0" else paid if own == "0" else f"{own} + {paid}" for own, paid in parts]


def build_listed(found: Listed, query: Query) -> Built:
    """A state with no choice loops, as a deadlock does."""
    stuck = sorted(set(range(found.size)) - set(found.owners))
    owners, actions = [*found.owners, *stuck], [*found.actions, *["0"] * len(stuck)]
    entries = found.entries + [(len(found.owners) + i, state, "1") for i, state in enumerate(stuck)]
    found.labels.setdefault("deadlock", stuck)
    rows, targets = (np.array([entry[k] for entry in entries], dtype=np.int64) for k in (0, 1))
    order = np.argsort(owners, kind="stable")
    ranks = np.argsort(order)[rows]
    by_choice, first = np.argsort(ranks, kind="stable"), offsets(np.bincount(owners, minlength=found.size))
    names = Coded.of(_distinct_names([actions[i] for i in order], first))
    store = Store(
        states=range(found.size),
        first=first,
        actions=names if found.model_type == "mdp" else Coded(objects([None]), np.zeros(len(owners), dtype=np.int32)),
        starts=offsets(np.bincount(ranks, minlength=len(owners))),
        targets=targets[by_choice].astype(np.int32),
        probabilities=Coded.of([entry[2] for entry in entries])[by_choice],
        rewards=Coded.of(_rewards(found, query, owners))[order],
        rewards_by_entry=False,
    )
    target, safe = (np.ones(found.size, bool) if x is None else _holds(x, found) for x in (query.target, query.safe))
    ended = {"F": target | ~safe, "G": ~target}.get(query.path, np.zeros(found.size, dtype=bool))
    return Built(store.without_choices_of(ended), found.labels.get("init", [0]), target, ended)


def _distinct_names(actions: list[str], first: Array) -> list[str]:
    owners, starts = row_numbers(first).tolist(), first.tolist()
    return [
        name if actions[starts[state] : starts[state + 1]].count(name) == 1 else f"{name}#{i - starts[state] + 1}"
        for i, (name, state) in enumerate(zip(actions, owners, strict=True))
    ]


def read_listed(file: Path, text: str | None = None) -> Listed:
    """``text`` is the listing that Storm made of the file."""
    found = read_tra(file) if file.suffix.lower() == ".tra" else read_drn(file, text)
    if found.model_type not in ("dtmc", "mdp"):
        raise ExactMDPError(f"{file}: its type is {quote(found.model_type)}; only a dtmc or an mdp can be solved")
    if found.size > 2 * len(found.entries) + 1000:
        raise ExactMDPError(
            f"{file}: it has {found.size:,} states, and transitions for few of them; check its first line"
        )
    mentioned = [*found.owners, *(entry[1] for entry in found.entries), *(s for x in found.labels.values() for s in x)]
    if not mentioned or not 0 <= min(mentioned) <= max(mentioned) < found.size:
        raise ExactMDPError(f"{file}: it names a state outside 0 to {found.size - 1}; list every state")
    if found.model_type == "dtmc" and len(set(found.owners)) < len(found.owners):
        raise ExactMDPError(f"{file}: a state of this dtmc has several actions; make its type MDP")
    return found

"""Policies and claimed values, typed on the command line or kept in a file."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import exactmdp as em
from exactmdp.cli.arguments import add_once, pairs, split
from exactmdp.errors import ExactMDPError, quote
from exactmdp.io import trees
from exactmdp.io.files import MODEL_FORMATS, located
from exactmdp.io.names import match_name
from exactmdp.io.spreadsheets import plain_numbers, read_sheet
from exactmdp.io.text import as_path, read_text
from exactmdp.model.mdp import MDP
from exactmdp.results.traces import Step

_POLICY_COLUMNS = {"state": ("s",), "action": ("a",), "probability": ("p", "prob")}
_VALUE_COLUMNS = {"state": ("s",), "value": ("v", "values", "gain", "utility", "u")}
_Q_COLUMNS = {"state": ("s",), "action": ("a",), "value": ("q", "values")}
_RESULT_COLUMNS = ("V", "about", "greedy", "gain", "bias")


def _file(texts: Sequence[str]) -> Path | None:
    return as_path(texts[0]) if len(texts) == 1 and "=" not in texts[0] and Path(texts[0]).suffix else None


def _kind(file: Path) -> str | None:
    return MODEL_FORMATS.get(file.suffix.lower())


def _rows(file: Path, columns: Mapping[str, Sequence[str]], required: int, *, blanks: bool = True) -> list[list[str]]:
    """With ``blanks``, the rows whose last required cell is empty come too, after the others."""
    text = read_text(file)
    with located(file):
        sheet = read_sheet(text, columns, required, ignored=_RESULT_COLUMNS, sparse=True)
        plain_numbers(sheet, [len(columns) - 1])
        every = read_sheet(text, columns, required - 1, ignored=_RESULT_COLUMNS).rows if blanks else []
    return sheet.rows + [row for row in every if not row[required - 1]]


def _tree(file: Path, key: str) -> object:
    """The file's content, or its part under ``key``, as in an exported result."""
    text = read_text(file)
    with located(file):
        tree = trees.parse_json(text) if _kind(file) == "json" else trees.parse_yaml(text)
    return tree[key] if isinstance(tree, dict) and isinstance(tree.get(key), (dict, list)) else tree


class Claims:
    """Reads names by their spelling, and leaves numbers as the text that was typed."""

    def __init__(self, mdp: MDP) -> None:
        self.mdp, self.states = mdp, set(mdp.states)

    def state(self, text: str) -> Hashable:
        return match_name(text, self.states)

    def actions(self, state: Hashable) -> tuple[Hashable, ...]:
        """An unknown state has none: it is the library that reports it, as an error or as a verdict."""
        return self.mdp.actions(state) if state in self.states else ()

    def action(self, state: Hashable, text: object) -> Hashable:
        return match_name(trees.name_text(text) or text, self.actions(state))

    def policy(self, texts: Sequence[str], option: str = "--policy", *, claimed: bool = False) -> object:
        """A ``claimed`` policy keeps its blanks, and may be a text file with a grid of actions or arrows."""
        if list(texts) == ["uniform"]:
            return "uniform"
        file = _file(texts)
        if file is not None and _kind(file) is None and claimed:
            return read_text(file)
        if file is None or _kind(file) is None:
            rows = [self._choice(state, text) for state, text in pairs(texts, option)]
        elif _kind(file) in ("csv", "tsv"):
            rows = _rows(file, _POLICY_COLUMNS, 2, blanks=claimed)
        elif isinstance(tree := _tree(file, "policy"), dict):
            rows = [
                [state, action, share]
                for state, entry in tree.items()
                if claimed or entry is not None
                for action, share in ((entry or {"": ""}).items() if isinstance(entry, dict) else [(entry, "")])
            ]
        else:
            raise ExactMDPError(f"{file}: it is not a policy; write a mapping from state to action")
        policy: dict[Hashable, Any] = {}
        for text, action, share in rows:
            state = self.state(text)
            if share == "" or not isinstance(policy.setdefault(state, {}), dict):
                add_once(policy, state, self.action(state, action), option)
            else:
                add_once(policy[state], self.action(state, action), share, f"{option}, state {quote(state)}")
        return policy

    def _choice(self, state: str, text: str) -> list[str]:
        action, colon, share = text.rpartition(":")
        if not colon or text in self.actions(self.state(state)):
            return [state, text, ""]
        return [state, action.strip(), share]

    def values(self, texts: Sequence[str]) -> object:
        """A mapping from state to text, or a grid as the book lays it out."""
        file = _file(texts)
        if file is None or (_kind(file) is None and not file.is_file()):
            rows: Iterable[Sequence[Any]] = pairs(texts, "--values")
        elif _kind(file) is None:
            return read_text(file)
        elif _kind(file) in ("csv", "tsv"):
            rows = _rows(file, _VALUE_COLUMNS, 2)
        elif isinstance(tree := _tree(file, "values"), dict):
            rows = tree.items()
        elif tree is None:
            raise ExactMDPError(f"{file}: it is empty; write a mapping from state to value")
        else:
            return tree
        values: dict[Hashable, object] = {}
        for state, value in rows:
            add_once(values, self.state(state), value, "--values")
        return values

    def step(self, sweep: int | None, number: int | None, start: Sequence[str], policy: Sequence[str]) -> Step | None:
        """A sweep, under the policy if there is one, or a round of policy iteration from that policy."""
        if (sweep is not None and number is not None) or (start and sweep is None):
            raise ExactMDPError("give --sweep or --round, not both; --start goes with --sweep")
        if sweep is None and number is None:
            return None
        followed = self.policy(policy) if policy else None
        if sweep is not None:
            return em.value_iteration(self.mdp, sweep, start=self.values(start) if start else None, policy=followed)[-1]
        trace = em.policy_iteration(self.mdp, start=followed, max_rounds=number or 1)
        if len(trace) != number:
            raise ExactMDPError(
                f"--round: policy iteration ends after round {len(trace)}; ask for that or an earlier one"
            )
        return trace[-1]

    def q_values(self, texts: Sequence[str]) -> dict[tuple[Hashable, Hashable], object]:
        file = _file(texts)
        if file is None or _kind(file) is None:
            rows = [[*split(key, ":"), value] for key, value in pairs(texts, "--q-values")]
        elif _kind(file) in ("csv", "tsv"):
            rows = _rows(file, _Q_COLUMNS, 3)
        else:
            tree = _tree(file, "q_values")
            if not isinstance(tree, dict) or not all(isinstance(entry, dict) for entry in tree.values()):
                raise ExactMDPError(f"{file}: it is not a table of Q; write state: {{action: value}}")
            rows = [
                [state, action, value]
                for state, entry in tree.items()
                for action, value in (entry or dict.fromkeys(self.mdp.actions(self.state(state)), "")).items()
            ]
        values: dict[tuple[Hashable, Hashable], object] = {}
        for row in rows:
            if len(row) != 3:
                raise ExactMDPError(f"--q-values: cannot read {quote(':'.join(row[:-1]))}; write STATE:ACTION=VALUE")
            state = self.state(row[0])
            add_once(values, (state, self.action(state, row[1])), row[2], "--q-values")
        return values

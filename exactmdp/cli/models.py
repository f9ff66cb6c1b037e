"""From the MODEL argument and its options to a model."""

import inspect
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import exactmdp as em
from exactmdp.cli.arguments import assignments, items
from exactmdp.errors import ExactMDPError, quote, suggestion, unknown
from exactmdp.io.files import LOADED_FORMATS
from exactmdp.io.names import read_name
from exactmdp.io.schema import match_states
from exactmdp.model.mdp import MDP

_PRISM_EXTENSIONS = (".prism", ".pm", ".nm", ".drn", ".tra", ".jani")
_FILE_OPTIONS = {"normalize", "continuous", "columns", "rewards", "sheet", "layout", "exits"}
_MAP_CONSTANTS = ("slip", "step_reward", "bump_reward", "walls", "floor")


def open_model(
    source: str,
    *,
    settings: Sequence[str],
    assume: Sequence[str],
    query: str | None,
    goals: Sequence[str] = (),
    **given: Any,
) -> MDP:
    """A file, an example or ``gym:ID``, with its options replaced, its assumptions added and its values set."""
    values = assignments(settings, "--set")
    options = {name: value for name, value in given.items() if value not in (None, ())}
    if goals:  # a formula that names them has a table's columns read as rewards
        options["reward"] = dict.fromkeys(assignments(goals, "--goal"), 1)
    suffix, constants = Path(source).suffix.lower(), []
    if query is not None and (suffix in LOADED_FORMATS or not suffix):
        raise ExactMDPError(f"--query is for PRISM files, and {source} is none; drop it")
    normalize = query is not None and options.pop("normalize", False)
    for name in options.keys() & _FILE_OPTIONS if suffix not in LOADED_FORMATS else ():
        raise ExactMDPError(f"--{name} is for a table, arrays or a map, and {source} is none; drop it")
    options |= {name: assignments(options[name], f"--{name}") for name in ("columns", "exits") if name in options}
    if LOADED_FORMATS.get(suffix) == "map":
        options |= {name: values.pop(name) for name in _MAP_CONSTANTS if name in values}
    if "terminal" in options:
        options["terminal"] = items(options["terminal"])
    if "=" in options.get("initial", "") and query is None:
        options["initial"] = assignments([options["initial"]], "--initial")
    if source.startswith("gym:"):
        mdp = em.from_gymnasium(source.removeprefix("gym:"), **_with_numbered_states(options))
    elif suffix in LOADED_FORMATS:
        mdp = em.load(source, **options)
    elif suffix in _PRISM_EXTENSIONS or query is not None:
        if query is None:
            raise ExactMDPError(f"{source}: a PRISM file needs a question; add --query 'Pmax=? [F \"done\"]'")
        mdp, values = _replaced(em.from_prism(source, query, constants=values, normalize=normalize), options), {}
    else:
        build = example(source)
        # A constant that is a parameter by default is set later, so that assumptions can mention it.
        constants = [name for name, default in constants_of(build).items() if default != name]
        keywords = {name: read_name(values.pop(name)) for name in constants if name in values}
        mdp = _replaced(build(**keywords), options)
    if assume:
        mdp = mdp.replace(assume=[*mdp.assume, *items(assume)])
    for name in values:
        if name not in mdp.symbols:
            raise unknown("name", name, [*mdp.symbols, *constants], "--set")
    return mdp.subs(values) if values else mdp


def example(source: str) -> Callable[..., MDP]:
    catalogue = em.examples.CATALOGUE
    if (name := source.replace("-", "_")) in catalogue:
        return catalogue[name]
    if os.path.exists(source) or Path(source).suffix:
        extensions = ", ".join([*LOADED_FORMATS, *_PRISM_EXTENSIONS])
        raise ExactMDPError(f"{source}: a model's file must end in one of {extensions}")
    raise ExactMDPError(
        f"{quote(source)} is neither a file nor an example; {suggestion(source, catalogue)}"
        "see the list with: exactmdp examples"
    )


def constants_of(build: Callable[..., MDP]) -> dict[str, object]:
    """An example's keywords, with their defaults."""
    return {p.name: p.default for p in inspect.signature(build).parameters.values() if p.kind != p.VAR_KEYWORD}


def _with_numbered_states(options: dict[str, Any]) -> dict[str, object]:
    start = options.get("initial")
    if isinstance(start, dict):
        return options | {"initial": {read_name(state): share for state, share in start.items()}}
    return options if start is None else options | {"initial": read_name(start)}


def _replaced(mdp: MDP, options: dict[str, object]) -> MDP:
    if not options:
        return mdp
    known = set(mdp.states)
    return mdp.replace(**{name: match_states(name, value, known) for name, value in options.items()})

"""The subcommand ``plot``."""

import io
import sys
from collections.abc import Hashable, Sequence
from typing import Any

import click
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

import exactmdp as em
from exactmdp.cli import options
from exactmdp.cli.arguments import add_once, assignments, extents, items, pairs, split
from exactmdp.errors import ExactMDPError, quote
from exactmdp.extras import require
lazy from exactmdp.cli.claims import Claims
lazy from exactmdp.cli.models import open_model
lazy from exactmdp.io.files import format_of
lazy from exactmdp.io.text import as_path, write_bytes
lazy from exactmdp.model.mdp import MDP
lazy from exactmdp.plot.boards import has_pairs
lazy from exactmdp.results.traces import Trace

_FORMATS = ("svg", "png", "pdf", "dot")
_TRACE_OPTIONS = ("--sweeps", "--rounds", "--step")
_OPTIONS_OF_KIND = {
    "grid": ("--policy", "--show", "--label", *_TRACE_OPTIONS),
    "values": ("--policy", "--show", "--state", "--range", *_TRACE_OPTIONS),
    "regions": ("--range",),
    "frontier": ("--goal",),
    "graph": ("--policy", "--position"),
    "backup": ("--policy", "--state", "--action"),
}


@click.command(short_help="Draw values, regions or the transition graph.")
@options.model
@click.option(
    "--kind",
    type=click.Choice(list(_OPTIONS_OF_KIND)),
    help="By default values against one free parameter, regions in two, a grid if there is one, or else the graph.",
)
@click.option(
    "--show",
    type=click.Choice(["values", "q", "policy"], case_sensitive=False),
    help="What a grid holds, or what is drawn against the state. By default the values.",
)
@options.policy("Draw this policy, not the optimum:")
@click.option("--state", "states", metavar="STATE", multiple=True, help="The states to draw, or a backup's root.")
@click.option("--action", metavar="ACTION", help="Draw the backup of Q(state, action).")
@click.option("--range", "ranges", metavar="NAME=LOW:HIGH", multiple=True, help="The extent of a parameter's axis.")
@click.option("--sweeps", type=click.IntRange(0), help="Draw this many sweeps of value iteration, or of evaluation.")
@click.option("--rounds", is_flag=True, help="Draw the rounds of policy iteration, which starts from --policy.")
@click.option("--step", "steps", metavar="K", multiple=True, help="Draw only these sweeps or rounds.")
@click.option("--label", "labels", metavar="TEXT", multiple=True, help="Twice: what the two numbers of a state mean.")
@click.option("--position", "positions", metavar="STATE=X:Y", multiple=True, help="Where each state of the graph lies.")
@click.option("--goal", "goals", metavar="NAME=max|min", multiple=True, help="The two rewards of a frontier.")
@options.output(*_FORMATS, help="By default what the extension of --output names, or svg. Only the graph can be dot.")
def plot(
    *,
    kind: str | None,
    show: str | None,
    policy: Sequence[str],
    states: Sequence[str],
    action: str | None,
    ranges: Sequence[str],
    sweeps: int | None,
    rounds: bool,
    steps: Sequence[str],
    labels: Sequence[str],
    positions: Sequence[str],
    goals: Sequence[str],
    format_name: str | None,
    output: str | None,
    **model: Any,
) -> None:
    """Draw MODEL. It needs the plot extra.

    \b
    Examples:
      exactmdp plot gridworld_5x5 -o grid.png
      exactmdp plot world_4x3 --sweeps 5 -o sweeps.png
      exactmdp plot car_rental --show policy -o policy.png
      exactmdp plot gambler --sweeps 32 --step 1,2,3,32 -o gambler.png
      exactmdp plot world_4x3 --set step_reward=r --assume 'r < 0' --range r=-2:0 -o values.svg
      exactmdp plot recycling_robot --kind graph --format dot
    """
    formats = {f".{name}": name for name in _FORMATS}
    format_name = format_name or (format_of(as_path(output), formats) if output else "svg")
    if not output and format_name != "dot" and sys.stdout.isatty():
        raise click.UsageError("a picture needs a file; add -o picture.png")
    mdp = open_model(goals=goals, **model)
    given = {"--policy": policy, "--show": show, "--state": states, "--action": action, "--range": ranges}
    given |= {"--label": labels, "--position": positions, "--step": steps, "--goal": goals}
    used = [option for option, value in (given | {"--sweeps": sweeps is not None, "--rounds": rounds}).items() if value]
    kind = kind or ("graph" if format_name == "dot" else _usual_kind(mdp, used))
    for option in used:
        if option not in _OPTIONS_OF_KIND[kind]:
            raise click.UsageError(f"{option} has no meaning for --kind {kind}; drop it, or choose another kind")
    claims = Claims(mdp)
    chosen = claims.policy(policy) if policy else None
    if kind == "graph":
        picture = em.plot.graph(mdp, policy=chosen, positions=_positions(claims, positions)).render(format_name)
    elif format_name == "dot":
        raise click.UsageError("only --kind graph can be written as dot; choose svg, png or pdf")
    else:
        require("matplotlib", "plot").use("agg")  # no window is opened, so none is needed
        trace = _trace(mdp, sweeps, rounds, chosen)
        drawn = {"policy": chosen} if trace is None else {}
        drawn |= {"show": show or "values", "steps": _steps(trace, steps, first=int(rounds))}
        named, limits = list(map(claims.state, items(states))), extents(ranges)
        if kind == "frontier":
            picture = _saved(em.plot.frontier(em.frontier(mdp, assignments(goals, "--goal"))), format_name)
        elif kind == "backup":
            picture = _saved(_backup(claims, named, action, chosen), format_name)
        else:
            picture = _saved(_draw(kind, mdp if trace is None else trace, named, limits, labels, drawn), format_name)
    if output:
        write_bytes(as_path(output), picture)
    else:
        click.echo(picture, nl=False)


def _usual_kind(mdp: MDP, used: list[str]) -> str:
    if "--position" in used or "--goal" in used:
        return "graph" if "--position" in used else "frontier"
    if {"--show", "--label", *_TRACE_OPTIONS}.intersection(used):
        return "grid" if mdp.grid or has_pairs(mdp) else "values"
    return {0: "grid" if mdp.grid else "graph", 1: "values", 2: "regions"}.get(len(mdp.parameters), "graph")


def _trace(mdp: MDP, sweeps: int | None, rounds: bool, policy: object) -> Trace | None:
    """With both options, modified policy iteration."""
    if rounds:
        return em.policy_iteration(mdp, start=policy, sweeps=sweeps)
    return None if sweeps is None else em.value_iteration(mdp, sweeps, policy=policy)


def _steps(trace: Trace | None, steps: Sequence[str], first: int) -> list[int] | None:
    """Positions in the trace, from the numbers in the steps' titles, which count from ``first``."""
    if not steps:
        return None
    if trace is None:
        raise click.UsageError("--step chooses among sweeps or rounds; add --sweeps or --rounds")
    numbered = click.IntRange(first, first + len(trace) - 1)
    try:
        return [numbered(step) - first for step in items(steps)]
    except click.BadParameter as error:
        raise click.UsageError(f"--step: {error.message}") from None


def _positions(claims: Claims, positions: Sequence[str]) -> dict[Hashable, list[float]] | None:
    found: dict[Hashable, list[float]] = {}
    for name, text in pairs(positions, "--position"):
        try:
            x, y = map(float, split(text, ":"))
        except ValueError:
            raise ExactMDPError(f"--position: cannot read {quote(text)}; write {name}=X:Y") from None
        add_once(found, claims.state(name), [x, y], "--position")
    return found or None


def _draw(
    kind: str,
    subject: Any,
    states: list[Hashable],
    limits: dict[str, list[str]],
    labels: Sequence[str],
    drawn: dict[str, Any],
) -> Axes | Figure:
    if kind == "grid":
        return em.plot.grid(subject, labels=labels or None, **drawn)
    if kind == "regions":
        return em.plot.regions(subject, limits=limits or None)
    if len(limits) > 1:
        raise click.UsageError("values are drawn against one parameter; give one --range")
    name, between = next(iter(limits.items()), (None, None))
    if name == "state" and name not in getattr(subject, "parameters", ()):
        name = None
    return em.plot.values_against(subject, name, between=between, states=states or None, **drawn)


def _backup(claims: Claims, states: list[Hashable], action: str | None, policy: object) -> Axes:
    if len(states) != 1:
        raise click.UsageError("a backup diagram starts from one state; give --state once")
    taken = [] if action is None else [claims.action(states[0], action)]
    return em.plot.backup(claims.mdp, states[0], *taken, policy=policy)


def _saved(drawing: Axes | Figure, format_name: str) -> bytes:
    figure, buffer = drawing.get_figure(root=True), io.BytesIO()
    assert figure is not None
    figure.savefig(buffer, format=format_name, dpi=150)
    require("matplotlib.pyplot", "plot").close(figure)
    return buffer.getvalue()

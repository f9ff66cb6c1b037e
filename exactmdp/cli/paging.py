"""The subcommand ``page``."""

from collections.abc import Sequence
from typing import Any

import click

import exactmdp as em
from exactmdp.cli import options
from exactmdp.cli.arguments import assignments, extents
lazy from exactmdp.cli.claims import Claims
lazy from exactmdp.cli.models import open_model


@click.command(short_help="Write an interactive page that needs no network.")
@options.model
@click.option("--range", "ranges", metavar="NAME=LOW:HIGH", multiple=True, help="The ends of a parameter's slider.")
@click.option("--at", metavar="NAME=VALUE", multiple=True, help="Where a slider starts.")
@options.policy("Show this policy's values, not the optimum:")
@click.option("--title", metavar="TEXT", help="The heading.")
@click.option(
    "--sweeps", type=click.IntRange(1), default=30, help="With no parameter, the most sweeps to step through."
)
@click.option("--fragment", metavar="NAME", help="Write a part for another document, with this name in the address.")
@click.option("-o", "--output", metavar="FILE", required=True, help="The file to write, or - for stdout.")
def page(
    *,
    ranges: Sequence[str],
    at: Sequence[str],
    policy: Sequence[str],
    title: str | None,
    sweeps: int,
    fragment: str | None,
    output: str,
    **model: Any,
) -> None:
    """Write one HTML file that shows the exact answer of MODEL, with a slider for each parameter.

    \b
    Examples:
      exactmdp page world_4x3 --set step_reward=r --range r=-2:0.25 --at r=-0.04 -o world.html
      exactmdp page recycling_robot --title 'The recycling robot' -o robot.html
      exactmdp page gridworld_5x5 --policy uniform -o grid.html
    """
    mdp = open_model(**model)
    chosen = Claims(mdp).policy(policy) if policy else None
    made = em.page(mdp, ranges=extents(ranges), policy=chosen, at=assignments(at, "--at"), title=title, sweeps=sweeps)
    options.emit(made.html() if fragment is None else made.fragment(fragment), None if output == "-" else output)

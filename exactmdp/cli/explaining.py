"""The subcommand ``explain``."""

from collections.abc import Sequence
from typing import Any

import click

import exactmdp as em
from exactmdp.cli import options
from exactmdp.cli.arguments import assignments
lazy from exactmdp.cli.claims import Claims
lazy from exactmdp.cli.models import open_model


@click.command(short_help="Show the working behind an answer.")
@options.model
@click.option("--state", metavar="STATE", help="Show this state's backup, not the whole derivation.")
@options.policy("Explain this policy's values, not the optimum:")
@options.step
@click.option("--at", metavar="NAME=VALUE", multiple=True, help="Explain the region that holds this point.")
@click.option("--breakpoint", metavar="VALUE", help="Explain only the breakpoint that is nearest to this.")
@click.option("--notation", metavar="BOOK", help="sutton-barto, russell-norvig, or vqc to show C too.")
@options.output("text", "markdown", "latex", "html")
@options.places
def explain(
    *,
    state: str | None,
    policy: Sequence[str],
    sweep: int | None,
    round_number: int | None,
    start: Sequence[str],
    at: Sequence[str],
    breakpoint: str | None,
    notation: str | None,
    format_name: str | None,
    output: str | None,
    places: int | None,
    **model: Any,
) -> None:
    """Show how the values of MODEL come about: one state's backup, or the whole derivation.

    \b
    Examples:
      exactmdp explain racing_car --state cool
      exactmdp explain recycling_robot --policy high=search,low=recharge --notation sutton-barto
      exactmdp explain world_4x3 --sweep 2 --start '(4,3)=1,(4,2)=-1' --state '(3,3)'
      exactmdp explain left_or_right --set discount=gamma --format latex
    """
    format_name, mdp = options.table_format(format_name, output), open_model(**model)
    claims = Claims(mdp)
    result: object = claims.step(sweep, round_number, start, policy)
    if at and (policy or result is not None):
        raise click.UsageError("--at picks a region of the optimum; to fix the parameters, use --set")
    if result is None:
        point = assignments(at, "--at") or None
        result = em.evaluate(mdp, claims.policy(policy)) if policy else em.solve(mdp, at=point)
    named = None if state is None else claims.state(state)
    working = em.explain(result, named, places=places, notation=notation, breakpoint=breakpoint)
    options.emit(em.export(working, format_name or "text"), output)

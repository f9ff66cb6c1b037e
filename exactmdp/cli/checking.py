"""The subcommands ``verify`` and ``equations``."""

from collections.abc import Sequence
from typing import Any

import click

import exactmdp as em
from exactmdp.cli import options
from exactmdp.cli.arguments import items
lazy from exactmdp.cli.claims import Claims
lazy from exactmdp.cli.models import open_model

CLAIM_IS_WRONG = 1


@click.command(short_help="Judge printed values, a policy or breakpoints.")
@options.model
@click.option("--values", metavar="VALUES", multiple=True, help="STATE=VALUE,..., or a file of them or of a grid.")
@click.option("--q-values", metavar="VALUES", multiple=True, help="STATE:ACTION=VALUE,..., or a file of them.")
@options.policy("Judge the values as this policy's, not the optimum's:")
@click.option("--optimal-policy", metavar="POLICY", multiple=True, help="A policy that is claimed to be optimal.")
@click.option("--breakpoints", metavar="VALUES", multiple=True, help="The claimed breakpoints, with commas between.")
@click.option("--bias", metavar="VALUES", multiple=True, help="Under the average criterion, STATE=VALUE,...")
@options.step
@click.option("--tolerance", metavar="AMOUNT", help="Pass a number if, and only if, it is this near the truth.")
@click.option("--complete", is_flag=True, help="Count a state that is left out as missing, and go on past a typo.")
@click.option("--feedback", is_flag=True, help="Give the verdicts and the diagnosis, but no true value.")
@options.output(*options.TABLE_FORMATS)
@click.option("--places", type=int, help="The least number of decimal places to which a claim must be right.")
def verify(
    *,
    values: Sequence[str],
    q_values: Sequence[str],
    policy: Sequence[str],
    optimal_policy: Sequence[str],
    breakpoints: Sequence[str],
    bias: Sequence[str],
    sweep: int | None,
    round_number: int | None,
    start: Sequence[str],
    tolerance: str | None,
    complete: bool,
    feedback: bool,
    format_name: str | None,
    output: str | None,
    places: int | None,
    **model: Any,
) -> None:
    """Judge claims about MODEL: decimals at the precision printed, fractions and formulas exactly.

    The exit status is 1 if a claim is wrong, unreadable or left blank.

    \b
    Examples:
      exactmdp verify gridworld_5x5 --values '(0,1)=24.4,(0,3)=19.4'
      exactmdp verify gridworld_5x5 --policy uniform --values '(0,1)=8.8'
      exactmdp verify racing_car --sweep 2 --values cool=2.75,warm=1.75 --complete
      exactmdp verify left_or_right --set discount=gamma --breakpoints 1/2
    """
    if not (values or q_values or optimal_policy or breakpoints or bias):
        raise click.UsageError(
            "there is nothing to judge; give --values, --q-values, --optimal-policy or --breakpoints"
        )
    given = {"values": values, "q-values": q_values, "optimal-policy": optimal_policy, "breakpoints": breakpoints}
    for name, texts in given.items():
        if not all(items([text]) for text in texts):
            raise click.UsageError(f"--{name} is empty; give it a claim, or leave it out")
    format_name, mdp = options.table_format(format_name, output), open_model(**model)
    claims = Claims(mdp)
    step = claims.step(sweep, round_number, start, policy)
    report = em.verify(
        mdp if step is None else step,
        claims.values(values) if values else None,
        policy=claims.policy(policy) if policy and step is None else None,
        bias=claims.values(bias) if bias else None,
        q_values=claims.q_values(q_values) if q_values else None,
        optimal_policy=claims.policy(optimal_policy, "--optimal-policy", claimed=True) if optimal_policy else None,
        breakpoints=items(breakpoints) if breakpoints else None,
        places=places,
        tolerance=tolerance,
        complete=complete,
    )
    options.show(report.feedback() if feedback else report, format_name, output, None)
    if not report.ok:
        raise click.exceptions.Exit(CLAIM_IS_WRONG)


@click.command(short_help="Print the Bellman equations.")
@options.model
@options.policy("Give this policy's equations, not the optimality equations:")
@options.quantity("--form", "The unknowns: V, Q or the continuation value C.")
@options.tables
def equations(
    *, policy: Sequence[str], form: str, format_name: str | None, output: str | None, places: int | None, **model: Any
) -> None:
    """Print the Bellman equations of MODEL.

    \b
    Examples:
      exactmdp equations recycling_robot
      exactmdp equations recycling_robot --policy high=search,low=recharge --form q --format latex
    """
    format_name, mdp = options.table_format(format_name, output), open_model(**model)
    found = em.bellman_equations(mdp, Claims(mdp).policy(policy) if policy else None, form=form)
    options.show(found, format_name, output, places)

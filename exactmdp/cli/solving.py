"""The subcommands ``solve`` and ``evaluate``."""

from collections.abc import Sequence
from typing import Any

import click

import exactmdp as em
from exactmdp.cli import options
from exactmdp.cli.arguments import assignments, items
lazy from exactmdp.cli.claims import Claims
lazy from exactmdp.cli.models import open_model
lazy from exactmdp.display import tables

_TABLES = {"q": "q_values", "c": "continuation_values", "stationary": "stationary_distribution"}
_TABLES |= {name: name for name in ("advantages", "variance", "visits", "occupancy", "classes", "totals", "resolved")}
_question = options.together(
    click.option(
        "--table",
        type=click.Choice(["v", *_TABLES], case_sensitive=False),
        help="What to show, in place of V: Q, the continuation value C, or more about the policy.",
    ),
    click.option("--hitting", metavar="STATE", multiple=True, help="Show the chance of reaching these, and the time."),
    click.option("--steps", metavar="STEPS", help="Show the distribution after this many steps, or after n."),
)


def _asked(result: em.Solution | em.Evaluation, table: str | None, hitting: Sequence[str], steps: str | None) -> object:
    if (table is not None) + bool(hitting) + (steps is not None) > 1:
        raise click.UsageError("give one of --table, --hitting and --steps")
    if steps is not None:
        return result.distribution(steps)
    if not hitting:
        return getattr(result, _TABLES[table]) if table in _TABLES else result
    targets = list(map(Claims(result.mdp).state, items(hitting)))
    chances, times = result.hitting_probability(targets), result.hitting_time(targets)
    rows = [[tables.label(state), chances[state], times[state]] for state in result.mdp.states]
    return tables.Table(f"Reaching {', '.join(map(tables.label, targets))}", ["state", "probability", "time"], rows)


def _show(
    result: em.Solution | em.Evaluation, shown: object, format_name: str | None, output: str | None, places: int | None
) -> None:
    options.show(shown, format_name, output, places)
    states_guarantee = shown is result and format_name in (None, "text", "json", "html")
    if not result.exact and not states_guarantee:
        within = f", within {bound:.2g}" if (bound := getattr(shown, "error_bound", 0)) else ""
        cause = f"they are floats{within}" if result.method == "numeric" else "the model is inexact"
        click.echo(f"Note: these values are not exact; {cause}.", err=True)


@click.command(short_help="Find the optimal values and policy.")
@options.model
@click.option("--at", metavar="NAME=VALUE", multiple=True, help="Find only the region that holds this point.")
@options.method
@click.option("--max-regions", type=click.IntRange(1), help="Stop the search for regions after this many.")
@_question
@options.tables
def solve(
    *,
    at: Sequence[str],
    method: str,
    tolerance: float | None,
    max_regions: int | None,
    table: str | None,
    hitting: Sequence[str],
    steps: str | None,
    format_name: str | None,
    output: str | None,
    places: int | None,
    **model: Any,
) -> None:
    """Find the optimal values and policy of MODEL. With free parameters, find where each policy is optimal.

    \b
    Examples:
      exactmdp solve gridworld_5x5
      exactmdp solve recycling_robot --set alpha=0.8,beta=0.6,r_search=2,r_wait=1
      exactmdp solve world_4x3 --set step_reward=r --at r=-0.04
      exactmdp solve gym:FrozenLake-v1 --discount 1 --format json
    """
    format_name = options.table_format(format_name, output)
    mdp, point = open_model(**model), assignments(at, "--at") or None
    budget: dict[str, Any] = {} if max_regions is None else {"max_regions": max_regions}
    solution = em.solve(mdp, at=point, method=method, tolerance=tolerance, **budget)
    _show(solution, _asked(solution, table, hitting, steps), format_name, output, places)


@click.command(short_help="Find the values of a policy, in closed form.")
@options.model
@options.policy("The policy, for the states with a choice:")
@options.method
@_question
@options.tables
def evaluate(
    *,
    policy: Sequence[str],
    method: str,
    tolerance: float | None,
    table: str | None,
    hitting: Sequence[str],
    steps: str | None,
    format_name: str | None,
    output: str | None,
    places: int | None,
    **model: Any,
) -> None:
    """Find the values of a policy on MODEL, in closed form if there are parameters.

    \b
    Examples:
      exactmdp evaluate recycling_robot --policy high=search,low=recharge
      exactmdp evaluate recycling_robot --policy high=search:p,high=wait:1-p,low=recharge
      exactmdp evaluate gridworld_5x5 --policy uniform --format latex
      exactmdp evaluate gamblers_ruin --hitting 0
    """
    format_name, mdp = options.table_format(format_name, output), open_model(**model)
    result = em.evaluate(mdp, Claims(mdp).policy(policy), method=method, tolerance=tolerance)
    _show(result, _asked(result, table, hitting, steps), format_name, output, places)


@click.command(short_help="Find the best trade-offs between two rewards.")
@options.model
@click.option("--goal", "goals", metavar="NAME=max|min", multiple=True, required=True, help="The two rewards.")
@options.tables
def frontier(
    *, goals: Sequence[str], format_name: str | None, output: str | None, places: int | None, **model: Any
) -> None:
    """Find the vertices of the Pareto frontier of two of MODEL's named rewards, each with its policy.

    \b
    Examples:
      exactmdp frontier hiv_therapy --goal life_years=max,cost=min
    """
    format_name = options.table_format(format_name, output)
    options.show(
        em.frontier(open_model(goals=goals, **model), assignments(goals, "--goal")), format_name, output, places
    )

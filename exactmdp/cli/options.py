"""The options that several subcommands share, and where their output goes."""

import functools
from collections.abc import Callable
from pathlib import Path

import click

from exactmdp.budget import limits
from exactmdp.criteria import CRITERIA
lazy from exactmdp.io.export import export, for_reading
lazy from exactmdp.io.files import RESULT_FORMATS, format_of
lazy from exactmdp.io.text import as_path, write_text

type Command = Callable[..., None]
type Decorator = Callable[[Command], Command]


def together(*decorators: Decorator) -> Decorator:
    def apply(function: Command) -> Command:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def _within_limits(command: Command) -> Command:
    @functools.wraps(command)
    def limited(*, max_seconds: float | None, max_bytes: float | None, **others: object) -> None:
        with limits(max_seconds=max_seconds, max_bytes=max_bytes):
            command(**others)

    return limited


model = together(
    click.argument("source", metavar="MODEL"),
    click.option(
        "--set",
        "settings",
        metavar="NAME=VALUE",
        multiple=True,
        help="Set a parameter, or a constant of an example or a PRISM file, to a number or a formula.",
    ),
    click.option("--assume", metavar="INEQUALITY", multiple=True, help="Narrow the parameters, as in '0 < p < 1/2'."),
    click.option("--discount", metavar="VALUE", help="A number from 0 to 1, or a name such as gamma."),
    click.option("--terminal", metavar="STATE", multiple=True, help="The states where the process ends."),
    click.option("--initial", metavar="STATE", help="The start, or STATE=PROBABILITY,... for a distribution."),
    click.option("--objective", type=click.Choice(["max", "min"])),
    click.option("--criterion", type=click.Choice(list(CRITERIA))),
    click.option("--horizon", metavar="STEPS", help="Stop after this many steps; a name such as n gives formulas."),
    click.option("--reward", metavar="FORMULA", help="How named rewards count, as in 'wtp*qaly - cost'."),
    click.option("--constraint", "constraints", metavar="BOUND", multiple=True, help="Bound a total: 'cost <= 100'."),
    click.option("--nature", type=click.Choice(["worst", "best"]), help="Which case of interval probabilities."),
    click.option("--continuous", is_flag=True, default=None, help="The table or matrix holds rates."),
    click.option("--discount-rate", metavar="VALUE", help="The discount in continuous time, such as 0.05."),
    click.option("--normalize", is_flag=True, default=None, help="Scale each row of probabilities to sum to 1."),
    click.option("--columns", metavar="COLUMN=HEADING", multiple=True, help="A table's own headings: state=von,..."),
    click.option("--rewards", metavar="FILE", help="A second table, or a sheet, that holds the rewards."),
    click.option("--sheet", metavar="NAME", help="The workbook's sheet."),
    click.option("--layout", metavar="ORDER", help="For arrays: action-first, state-first, action-last or pairs."),
    click.option("--exits", metavar="MARK=REWARD", multiple=True, help="For a map, the cells that end an episode."),
    click.option("--query", metavar="QUERY", help="For a PRISM file, such as 'Pmax=? [F \"done\"]'."),
    click.option("--max-seconds", type=float, help="Stop with an error after this long."),
    click.option("--max-bytes", type=float, help="Stop with an error past this much memory, such as 2e9."),
    _within_limits,
)

method = together(
    click.option(
        "--method",
        type=click.Choice(["auto", "exact", "numeric"]),
        default="auto",
        help="By default exact, unless the model is inexact or too large.",
    ),
    click.option("--tolerance", type=float, help="The absolute error allowed on the numeric path."),
)


def policy(purpose: str) -> Decorator:
    forms = "STATE=ACTION,..., STATE=ACTION:PROBABILITY,..., uniform, or a YAML, JSON or CSV file"
    return click.option("--policy", metavar="POLICY", multiple=True, help=f"{purpose} {forms}.")


step = together(
    click.option("--sweep", type=click.IntRange(0), help="Take this sweep of value iteration, not the final answer."),
    click.option("--round", "round_number", type=click.IntRange(1), help="Take this round of policy iteration."),
    click.option("--start", metavar="VALUES", multiple=True, help="What the sweeps start from: STATE=VALUE,..."),
)


def quantity(name: str, help: str) -> Decorator:
    """A choice of V, Q or the continuation value C."""
    return click.option(name, type=click.Choice(["v", "q", "c"], case_sensitive=False), default="v", help=help)


def output(*formats: str, help: str = "") -> Decorator:
    help = help or f"By default {formats[0]}, or what the extension of --output names."
    return together(
        click.option("--format", "format_name", type=click.Choice(formats, case_sensitive=False), help=help),
        click.option("-o", "--output", metavar="FILE", help="Write to this file, not to stdout."),
    )


places = click.option("--places", type=click.IntRange(0), help="Show decimals with this many places, not fractions.")
TABLE_FORMATS = ("text", "json", "csv", "markdown", "latex", "html")
tables = together(output(*TABLE_FORMATS), places)


def table_format(format_name: str | None, file: str | None) -> str | None:
    """None if nothing names a format, so that the output is for reading at once."""
    return format_name or (format_of(Path(file), RESULT_FORMATS) if file else None)


def show(result: object, format_name: str | None, file: str | None, places: int | None) -> None:
    is_default = format_name is None and places is None
    emit(for_reading(result) if is_default else export(result, format_name or "text", places=places), file)


def emit(text: str, file: str | None) -> None:
    if file:
        write_text(as_path(file), text)
    else:
        click.echo(text, nl=False)

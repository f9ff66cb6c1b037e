"""The subcommands ``convert`` and ``examples``."""

import inspect
from pathlib import Path
from typing import Any

import click

import exactmdp as em
from exactmdp.cli import options
lazy from exactmdp.cli.models import constants_of, example, open_model
lazy from exactmdp.display.tables import Table
lazy from exactmdp.io.files import MODEL_FORMATS, format_of, model_text


@click.command(short_help="Write a model as YAML, JSON or CSV.")
@options.model
@click.argument("target", metavar="[FILE]", required=False)
@options.output("yaml", "json", "csv", "tsv")
def convert(*, target: str | None, format_name: str | None, output: str | None, **model: Any) -> None:
    """Write MODEL, with its options, to FILE or to stdout.

    \b
    Examples:
      exactmdp convert recycling_robot robot.yaml
      exactmdp convert gym:FrozenLake-v1 --discount 0.9 --format csv
    """
    if target and output:
        raise click.UsageError("give FILE or --output, not both")
    file = target or output
    kind = format_name or (format_of(Path(file), MODEL_FORMATS) if file else "yaml")
    options.emit(model_text(open_model(**model), kind), file)


@click.command(short_help="List the built-in models.")
@click.argument("name", required=False)
@options.output(*options.TABLE_FORMATS)
def examples(*, name: str | None, format_name: str | None, output: str | None) -> None:
    """List the built-in models, or describe one and the constants that --set can change.

    \b
    Examples:
      exactmdp examples
      exactmdp examples world_4x3
    """
    if name is None:
        rows = [[key, (build.__doc__ or "").partition("\n")[0]] for key, build in em.examples.CATALOGUE.items()]
        table = Table("", ["name", "model"], rows)
    else:
        build = example(name)
        rows = [[key, str(default)] for key, default in constants_of(build).items()]
        table = Table(f"{inspect.getdoc(build)}\n", ["constant", "default"], rows)
    options.show(table, options.table_format(format_name, output), output, None)

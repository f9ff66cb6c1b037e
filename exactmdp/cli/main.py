"""The command's entry point, and how it ends."""

import functools
import io
import sys

import click

from exactmdp import __version__
from exactmdp.cli.checking import equations, verify
from exactmdp.cli.drawing import plot
from exactmdp.cli.explaining import explain
from exactmdp.cli.modelling import convert, examples
from exactmdp.cli.paging import page
from exactmdp.cli.solving import evaluate, frontier, solve
from exactmdp.errors import IN_COMMAND, ExactMDPError

BAD_INPUT = 2
INTERRUPTED = 130

_COMMANDS = (solve, evaluate, frontier, explain, verify, equations, plot, page, convert, examples)
_SETTINGS = {"help_option_names": ["-h", "--help"], "max_content_width": 110}


class _Command(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        ctx.call_on_close(functools.partial(IN_COMMAND.reset, IN_COMMAND.set(True)))
        try:
            return super().invoke(ctx)
        except ExactMDPError as error:
            click.echo(f"Error: {error}", err=True)
        except MemoryError:
            click.echo("Error: there is not enough memory; set some parameters, or try --method numeric", err=True)
        except KeyboardInterrupt:  # Click would exit with 1, which here means that a claim is wrong
            raise click.exceptions.Exit(INTERRUPTED) from None
        raise click.exceptions.Exit(BAD_INPUT)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_Command, commands=_COMMANDS, context_settings=_SETTINGS)
@click.version_option(__version__, prog_name="exactmdp", message="%(prog)s %(version)s")
def main() -> None:
    """Solve finite Markov decision processes exactly.

    MODEL is a file (YAML, JSON, CSV, xlsx, npz, mat, map or PRISM), the name of an example, or gym:ID for a Gymnasium
    environment. The exit status is 0 for success, 1 for a claim that is wrong and 2 for bad input.

    \b
    Examples:
      exactmdp solve gridworld_5x5
      exactmdp evaluate recycling_robot --policy high=search,low=recharge
      exactmdp solve model.csv --discount 0.9 --terminal end --format json
    """
    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe gets UTF-8, as a file does, whatever the locale
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")

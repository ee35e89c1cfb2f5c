"""The `parsubset` command. Nothing here imports a numerical library until a command runs."""

import atexit
import gc
import sys
import warnings
from typing import Any

import click

from parsubset.cli.fitting import compare, infer, path, search, validate
from parsubset.cli.output import BAD_INPUT, FAILED, INTERRUPTED, notice
from parsubset.cli.predict import predict
from parsubset.cli.score import score
from parsubset.cli.show import report, show
from parsubset.errors import ClusterError, InputError
from parsubset.report.spelling import legible
from parsubset.version import __version__


class _Context(click.Context):
    def get_help(self) -> str:
        return legible(super().get_help(), sys.stdout)


class Program(click.Group):
    """Turns errors and warnings into plain messages and exit statuses."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of use

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: notice(f"Warning: {message}")
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly
        except InputError as error:
            message, status = f"Error: {error}", BAD_INPUT
        except (ClusterError, OSError) as error:
            message, status = f"Error: {error}", FAILED
        except MemoryError:
            message, status = "Error: there is not enough memory for this problem", FAILED
        except KeyboardInterrupt:
            message, status = "Interrupted.", INTERRUPTED
        notice(message)
        ctx.exit(status)


@click.group(
    cls=Program,
    commands=[search, show, predict, score, validate, report, infer, path, compare],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, prog_name="parsubset")
def main() -> None:
    """Find the best subsets of predictors for a regression model, with proof.

    \b
    From a file to predictions and a report:
      parsubset search data.csv --target y --top 5 --output result.json
      parsubset show result.json --best bic
      parsubset predict result.json new.csv --best bic
      parsubset report result.json --output report.html

    Each command's --help has more examples. Exit status: 0 done, 1 a fault of the cluster or the
    system, 2 bad input, 3 stopped by the time limit, 130 interrupted.
    """
    # The libraries make many objects that live to the end. Walking them, as they are
    # imported and again at exit, would take a third of a small search's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


for _command in (main, *main.commands.values()):
    _command.context_class = _Context

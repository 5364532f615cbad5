"""The `knn` command: where failures become exit codes."""

import gc
import os
import signal
import sys
from contextlib import suppress
from typing import Any

import click

from knncli import __version__
from knncli.cli.audit import audit
from knncli.cli.fit import fit
from knncli.cli.impute import impute
from knncli.cli.predict import predict
from knncli.cli.recommend import recommend
from knncli.cli.search import search
from knncli.cli.tune_k import tune_k
from knncli.core.errors import KnnError, UsageError
from knncli.render.literal import one_line


class Commands(click.Group):
    def list_commands(self, context: click.Context) -> list[str]:
        """In the order given, which puts the main ones first."""
        return list(self.commands)

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except click.UsageError as error:
            command = error.ctx.command_path if error.ctx else "knn"
            problem = error.format_message().rstrip(".")
            code, message = 2, f"{problem}. See {command} --help".replace("?.", "?")
        except KnnError as error:
            code, message = 2 if isinstance(error, UsageError) else 1, str(error)
        except MemoryError:
            code, message = 1, "out of memory. Use fewer rows or columns, or a smaller -k"
        except BrokenPipeError:
            code, message = 0, ""
        except KeyboardInterrupt:
            code, message = 130, ""
        if message:
            click.echo(
                f"{click.style('knn: error:', fg=None if os.environ.get('NO_COLOR') else 'red')} ",
                nl=False,
                err=True,
            )
            click.echo(one_line(message), err=True)
        context.exit(code)


@click.group(
    cls=Commands,
    commands=[predict, recommend, tune_k, fit, search, impute, audit],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, "--version", prog_name="knn", message="%(prog)s %(version)s")
def cli() -> None:
    """Exact k-nearest-neighbour answers from a CSV file, explained by real rows.

    \b
    Examples:
      knn predict sample_data/iris.csv -q 6.1,2.8,4.7,1.2
      knn recommend sample_data/films.csv "the post"
      knn tune-k sample_data/penguins.csv -t species
    """


def run() -> None:
    """The process's entry point. It owns the process, so it may tune it as a library must not."""
    for library in ("OPENBLAS", "MKL", "OMP"):
        os.environ[f"{library}_NUM_THREADS"] = "1"  # knn runs its own threads
    gc.set_threshold(200_000, 50, 1000)  # collecting while pandas imports costs a tenth of a small job
    for name in ("SIGTERM", "SIGHUP"):
        # Exiting in an orderly way lets -o clean up. Windows has no SIGHUP, and nohup ignores it.
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
    try:
        cli(prog_name="knn", windows_expand_args=False)  # e* is a pattern for columns
    except OSError as error:  # in printing help, say
        click.echo(f"knn: error: {error.strerror}", err=True)
        os._exit(1)
    except SystemExit as stop:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            with suppress(OSError):
                stream.flush()
        os._exit(int(stop.code or 0))  # tearing down the interpreter would only cost time

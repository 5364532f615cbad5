"""knn tune-k"""

import os
import shlex
from functools import partial
from typing import Any

import click

from knncli.cli import options as shared
from knncli.cli.fitting_options import effort, keys
from knncli.cli.options import COMMON, FILE, GroupedCommand, choice, option
from knncli.cli.plotting import plotting
from knncli.cli.running import running
from knncli.core.options.base import flag
from knncli.core.options.columns import ColumnKeywords
from knncli.core.options.reading import ReadKeywords
from knncli.core.options.tuning import CLASS_SCORES, MOST_GRID_POINTS, NUMBER_SCORES, SCHEMES

# What predict needs in order to read the file and weigh its columns as this run did.
_CARRIED_OVER = [
    *ReadKeywords.__annotations__,
    *ColumnKeywords.__annotations__,
    "task",
    "balance",
    "effort",
    "seed",
]


def _grid(context: click.Context, parameter: click.Parameter, given: str | None) -> list[int] | None:
    if given is None:
        return None
    ks: list[int] = []
    for piece in given.split(","):
        try:
            first, *rest = map(int, piece.split(":"))
            span = range(first, (rest or [first])[0] + 1, *rest[1:])
        except (ValueError, TypeError):
            span = range(0)
        if not span or span.step < 0:
            raise click.BadParameter("it takes a list such as 7,9,11, or a rising range such as 1:49:2")
        ks += span[: MOST_GRID_POINTS + 1 - len(ks)]
    return ks


@click.command("tune-k", cls=GroupedCommand, short_help="Choose k by cross-validation.")
@click.argument("data", type=FILE)
@shared.target
@option(COMMON, "-k grid", "GRID", "7,9,11 or 1:49:2. Default: a range that fits the table.", callback=_grid)
@option(COMMON, "--best", None, "Print the best k alone.")
@choice(COMMON, "--score", CLASS_SCORES + NUMBER_SCORES, "By default accuracy or mae. One of")
@option(COMMON, "--plot", "FILE", "Save score against k as .png or .svg.", type=FILE)
@choice("Splits", "--cv", SCHEMES, "By default stratified for classes, else kfold. One of")
@option("Splits", "--folds", "N", "Default: 10.", type=int)
@option("Splits", "--repeats", "N", "Draw the splits N times. Default: 1; for shuffle, 10.", type=int)
@option("Splits", "--test-size", "SHARE", "Held out by shuffle and holdout. Default: 0.25.", type=float)
@option(
    "Splits", "--shuffle/--no-shuffle", None, "Whether rows are shuffled before folds are cut.", default=True
)
@keys
@shared.columns
@shared.distance
@shared.vote
@effort
@shared.every_command
def tune_k(data: str, best: bool, plot: str | None, **given: Any) -> None:
    """Choose k by cross-validation on DATA.

    \b
    Examples:
      knn tune-k sample_data/penguins.csv -t species
      knn tune-k sample_data/iris.csv -k 1:49:2 --cv loo --best
      knn tune-k sample_data/iris.csv --metric euclidean,manhattan

    --metric, --weights and --scale take comma lists here, and every combination is scored.
    """
    with running(given, [data]) as run:
        from knncli.api.tuning import tuning
        from knncli.render.scoreboard import result_table, summary

        with plotting(plot) as save_picture:
            result = tuning(
                data, run.keywords, run.reporter, with_confusion=run.format == "table" and not best
            )
            if save_picture is not None:
                from knncli.render.tuning_plot import tuning_picture

                save_picture(partial(tuning_picture, result))
        chosen = result.settings[result.best]
        words = ["-t", result.target, *chosen.arguments(), *_carried_over(run.keywords)]
        words += [word for name in result.set_aside for word in ("--ignore", name)]
        looks_like_an_option = data.startswith("-") and data != "-"
        path = os.path.join(".", data) if looks_like_an_option else data
        command = shlex.join(["knn", "predict", path, *words])
        if run.format == "table" and not best:
            from knncli.render.tuning_screen import screen

            run.show(lambda view: screen(result, command, view))
            return
        run.reporter.result([*summary(result), f"To use it: {command}"])
        if best:
            run.write_text([f"{chosen.k}\n"])
        else:
            run.write([result_table(result, nested=run.nests)])


def _carried_over(keywords: dict[str, Any]) -> list[str]:
    words = []
    for name in filter(keywords.__contains__, _CARRIED_OVER):
        value = keywords[name]
        if isinstance(value, bool):
            words.append(flag(name) if value else "--no-header")
            continue
        if isinstance(value, dict):
            value = tuple(f"{column}={weight!r}" for column, weight in value.items())
        for item in value if isinstance(value, tuple) else [value]:
            words += [flag(name), str(item)]
    return words

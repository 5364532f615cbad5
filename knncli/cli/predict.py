"""knn predict"""

import os
import re
import shlex
import sys
from contextlib import closing
from typing import Any

import click

from knncli.cli import options as shared
from knncli.cli.console import is_terminal
from knncli.cli.destination import same_file
from knncli.cli.filling import Filling
from knncli.cli.fitting_options import fitting
from knncli.cli.options import COMMON, FILE, GroupedCommand, option
from knncli.cli.running import running
from knncli.core.errors import UsageError

FEW_QUERIES = 5
CHANGING_COLUMNS = ("keep", "neighbours", "explain", "proba", "interval")


@click.command(cls=GroupedCommand, short_help="Classify or estimate rows from their nearest neighbours.")
@click.argument("train", type=FILE)
@click.argument("queries", type=FILE, required=False)
@shared.target
@shared.query
@option(COMMON, "--explain", None, "Show the neighbours, the columns that matter, and what moves the answer.")
@option("Answers", "--neighbours --neighbors", None, "Write a line for each neighbour.")
@option("Answers", "--proba", None, "Add each class's probability; with -k, its share of the vote.")
@option("Answers", "--interval", "LEVEL", "Add bounds that hold this share of true values: 0.9.", type=float)
@option("Answers", "--fill", None, "Write TRAIN back with its empty targets filled in.")
@option("Answers", "--positive", "LABEL", "With --threshold: the class to look for.")
@option("Answers", "--threshold", "P", "Predict the --positive class from this probability up.", type=float)
@option("Output", "--prediction-column", "NAME", "The header of the predictions. Default: prediction.")
@fitting
@shared.keep
@shared.every_command
def predict(train: str, queries: str | None, **given: Any) -> None:
    """Classify or estimate rows from their nearest neighbours in TRAIN.

    \b
    Examples:
      knn predict sample_data/iris.csv -q 6.1,2.8,4.7,1.2
      knn predict sample_data/height_weight.csv -q 60 -k 3
      knn predict sample_data/penguins.csv -t species -q island=Dream --explain
      knn predict sample_data/trees.csv -t age --fill

    The rows to predict come from the file QUERIES, from -q, from --fill, or else from standard input.
    """
    if queries is None and not given["query"] and not given["fill"]:
        if train == "-" or is_terminal(sys.stdin):
            raise UsageError(
                "nothing to predict. Give a file of queries, -q VALUES or --fill, or pipe rows in"
            )
        queries = "-"
    elif queries and not os.path.exists(queries) and re.fullmatch(r"[^/]*=[^/]*|[-\d.,]*\d", queries):
        raise UsageError(f"there is no file {queries}. To type a row in, use -q {shlex.quote(queries)}")
    in_place = given["fill"] and same_file(given["output"], train)
    filling = Filling.of(train, given, may_keep_form=in_place and not any(map(given.get, CHANGING_COLUMNS)))
    with running(given, [*filling.protected, queries]) as run:
        from knncli.api.predicting import predictions
        from knncli.render.predictions import filled_cells, result_table

        on_screen, origin = run.format == "table", filling.origin(run)
        listed = FEW_QUERIES if on_screen and not given["fill"] else 0
        with closing(predictions(origin, queries, run.keywords, run.reporter, listed)) as batches:
            if on_screen:
                from knncli.render.neighbourhoods import screens

                run.show(lambda view: screens(batches, view))
            elif filling.in_place:
                whole = list(batches)
                filling.wrote_back(run, origin, whole[0].table, [filled_cells(whole)])
            else:
                run.write(result_table(batch, nested=run.nests) for batch in batches)

"""knn predict"""

import sys
from contextlib import closing
from typing import Any

import click

from knncli.cli import options as shared
from knncli.cli.console import is_terminal
from knncli.cli.options import COMMON, FILE, GroupedCommand, option
from knncli.cli.running import running
from knncli.core.errors import UsageError

FEW_QUERIES = 5


@click.command(cls=GroupedCommand, short_help="Classify or estimate rows from their nearest neighbours.")
@click.argument("train", type=FILE)
@click.argument("queries", type=FILE, required=False)
@shared.target
@shared.query
@option(COMMON, "-k", "N", "Textbook kNN with N neighbours. Default: tune everything.", type=int)
@option(COMMON, "--explain", None, "Show the neighbours, and which columns make them near or far.")
@option("Answers", "--neighbours --neighbors", None, "Write a line for each neighbour.")
@option("Answers", "--proba", None, "Add each class's share of the vote.")
@option("Answers", "--interval", "LEVEL", "Add bounds that hold this share of true values: 0.9.", type=float)
@option("Answers", "--fill", None, "Write TRAIN back with its empty targets filled in.")
@option("Answers", "--agghoo", None, "Combine 10 predictors, each with the k that its hold-out chose.")
@shared.columns
@shared.distance
@shared.vote
@shared.keep
@shared.output
@shared.reading
@shared.seed
@shared.jobs
@shared.cluster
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
    with running(given, [] if given["fill"] else [train, queries]) as run:
        from knncli.api.predicting import predictions
        from knncli.render.predictions import sheet_of

        on_screen = run.format == "table" and not run.options.fill
        with closing(
            predictions(train, queries, run.options, run.reporter, FEW_QUERIES * on_screen)
        ) as batches:
            if on_screen:
                from knncli.render.neighbourhoods import screens

                run.show(lambda view: screens(batches, view))
            else:
                run.write(sheet_of(batch, nested=run.nests) for batch in batches)

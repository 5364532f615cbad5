"""predict, from a training table and queries to batches of answers."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from knncli.api.fitting import Model, check_options, fit_model
from knncli.api.remarks import Remarks
from knncli.api.typed import parse_query
from knncli.core.options import Options
from knncli.core.ragged import Array
from knncli.core.report import Reporter
from knncli.core.threads import limited_to, single_blas_thread, slices
from knncli.decide.agghoo import Committee
from knncli.decide.answers import Answers
from knncli.decide.predictor import Predictor
from knncli.decide.workers import Workers, check_cluster, workers
from knncli.encode.dataset import Training, read_training
from knncli.encode.features import Values, take
from knncli.encode.queries import Queries, QueryReader, empty_targets, expected_of, layouts
from knncli.read.frames import typed_table
from knncli.read.reader import Origin, read_table, stream_tables
from knncli.render.frame import as_frame
from knncli.render.predictions import Batch, sheet_of

CELLS_AT_ONCE = 1_500_000
CLUSTER_BLOCK = 2048


def predict(train: Origin, queries: Origin | None = None, **options: Any) -> pd.DataFrame:
    """Classify or estimate `queries` from their nearest rows in `train`, as `knn predict` does.

    Each is a DataFrame or a path. Each option of the command is a keyword: `target="species"`, `k=5`.
    """
    settings, reporter = Options(**options), Reporter()
    with limited_to(settings.jobs), single_blas_thread():
        batches = predictions(train, queries, settings, reporter)
        frame = as_frame((sheet_of(batch, nested=False, typed_labels=True) for batch in batches), reporter)
    asked = train if settings.fill else queries
    if isinstance(asked, pd.DataFrame) and not (settings.neighbours or settings.explain):
        frame.index = asked.index
    return frame


def predictions(
    train: Origin, queries: Origin | None, options: Options, reporter: Reporter, listed_up_to: int = 0
) -> Generator[Batch, None, None]:
    """At least one batch. If the queries are no more than `listed_up_to`, their neighbours come unasked."""
    check_options(options, queries is not None)
    check_cluster(options.cluster)
    training = read_training(read_table(train, options, reporter), options, reporter)
    reader = QueryReader(training, options)
    stream = _queries(training, queries, reader, options, reporter)
    first = next(stream)  # a fault in the queries shows before the long work of fitting
    with reporter.stage("Fitting" if options.k else "Tuning"):
        model = fit_model(training, options, reporter)
    listing = (
        options.neighbours or options.explain or (len(first.table) <= listed_up_to and not options.agghoo)
    )
    remarks, offset = Remarks(training, model, options, reporter), 0
    with workers(model.answerer, options.cluster) as pool:
        for asked in chain([first], stream):
            count, size = len(asked.table), _batch_size(training, model, options, listing)
            for predictor in model.predictors:
                predictor.voters.index.expected_queries = offset + int(np.count_nonzero(asked.usable))
            for rows in slices(count, size) or [slice(0, 0)] * (asked is first):
                answered = np.flatnonzero(asked.usable[rows])
                chosen = rows if len(answered) == rows.stop - rows.start else answered + rows.start
                values = [take(column, chosen) for column in asked.values]
                with reporter.stage(f"Predicting from row {offset + rows.start + 1:,}", len(answered)):
                    answers = _answers(model, values, listing, pool if options.cluster else None, reporter)
                batch = Batch(
                    training, options, asked.table, offset, rows, answered, answers, model.yardstick
                )
                batch = replace(batch, adjusts=model.predictors[0].voters.trend is not None)
                remarks.observe(batch, None if asked.truth is None else asked.truth[chosen])
                yield batch
            offset += count
    reader.report(reporter)
    remarks.report()


def _queries(
    training: Training, origin: Origin | None, reader: QueryReader, options: Options, reporter: Reporter
) -> Iterator[Queries]:
    train = training.table
    if options.fill:
        yield Queries(train, training.data.values, empty_targets(training) & ~training.valueless)
    elif options.query:
        rows = [parse_query(text, train, layouts(training)[::-1]) for text in options.query]
        given = sorted(set().union(*rows))
        cells = [[row.get(position, "") for position in given] for row in rows]
        table = typed_table([train.names[position] for position in given], cells, "-q", options)
        yield reader.read(table, {position: at for at, position in enumerate(given)})
    else:
        expected = expected_of(training)
        for table in stream_tables(
            origin, options, reporter, expected, lambda header: [*reader.match(header).values()]
        ):
            yield reader.read(table, reader.match(table))


def _batch_size(training: Training, model: Model, options: Options, listing: bool) -> int:
    """Few enough queries that their output stays small, however wide each one's answer is."""
    per_neighbour = 6 + len(training.table.names) * (2 if options.explain else 1)
    cells = (
        1
        + training.data.class_count * options.proba
        + listing * model.predictors[0].setting.k * per_neighbour
    )
    return max(1, CELLS_AT_ONCE // cells)


def _answers(
    model: Model, values: Sequence[Values], listing: bool, cluster: Workers | None, reporter: Reporter
) -> Answers | None:
    count = len(values[0])
    if not count:
        return None
    parts: Iterator[tuple[Array | slice, Answers]]
    if cluster is None:
        parts = model.answerer.answer(values, listing)
    else:
        blocks = slices(count, CLUSTER_BLOCK)
        jobs = (([take(column, block) for column in values], listing) for block in blocks)
        parts = zip(blocks, cluster.map(_answer_block, jobs), strict=True)

    def with_progress() -> Iterator[tuple[Array | slice, Answers]]:
        for positions, answers in parts:
            reporter.advance(len(answers.prediction))
            yield positions, answers

    return Answers.gathered(with_progress(), count)


def _answer_block(answerer: Predictor | Committee, job: tuple[Sequence[Values], bool]) -> Answers:
    return Answers.gathered(answerer.answer(*job), len(job[0][0]))

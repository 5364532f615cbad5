"""predict, from a training table or a model, and queries, to batches of predictions."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from knncli.api.fitting import describe, fitted, read_training_set
from knncli.api.remarks import Remarks
from knncli.api.streams import query_streams
from knncli.core.arrays import Ints
from knncli.core.errors import UsageError
from knncli.core.options.base import flag, require_one
from knncli.core.options.predicting import PredictOptions
from knncli.core.options.reading import ReadOptions
from knncli.core.options.running import RunOptions
from knncli.core.pool import CLUSTER_BLOCK, Workers, check_cluster, workers
from knncli.core.report import Reporter
from knncli.core.threads import slices
from knncli.core.wording import listed
from knncli.encode.features import Values
from knncli.encode.queries import Queries, QueryReader
from knncli.metrics.metric import definition
from knncli.model.answering import Answerer, class_named
from knncli.model.model import FittedModel
from knncli.model.predictions import Predictions
from knncli.model.saved.container import is_model_file
from knncli.model.training import TrainingSet
from knncli.read.reader import Origin
from knncli.read.table import Table
from knncli.render.predictions import Batch, neighbour_columns, query_columns

CELLS_AT_ONCE = 1_500_000  # of output
NEIGHBOUR_FIELDS = 6  # query, prediction, rank, row, distance, weight
NOTED_COLUMNS, LEAST_NOTED_SHARE = 6, 0.005  # in the note on importance; a smaller share would print as 0%

# Predicts from the queries' values, and tells the callback how many are done.
Answer = Callable[[Sequence[Values], Callable[[int], None]], Predictions]


def predictions(
    source: Origin | FittedModel,
    queries: Origin | None,
    keywords: Mapping[str, Any],
    reporter: Reporter,
    listed_up_to: int = 0,
) -> Generator[Batch, None, None]:
    """At least one batch. If the queries are no more than `listed_up_to`, their neighbours come unasked."""
    options, reading = PredictOptions.of(keywords), ReadOptions.of(keywords)
    cluster = RunOptions.of(keywords).cluster
    _check_sources(options, queries is not None)
    check_cluster(cluster)
    if is_model_file(source):
        from knncli.api.saving import open_predictor

        source = open_predictor(source, keywords, reporter)
    full_model = None  # on all the features; fitted when a stream first needs it
    if isinstance(source, FittedModel):
        if options.fill:
            raise UsageError("--fill writes the training table back, so it takes the table and not a model")
        full_model, training = source, source.training
    else:
        training = read_training_set(source, keywords, reporter)
    _check_request(training, options)
    data = training.data
    reader = QueryReader(data.schema, definition(training.options.metric), data.target)
    streams = query_streams(training, queries, reader, options, reading, reporter)
    remarks = Remarks(data, options, reporter, mentions_ties=not listed_up_to)
    offset = 0  # queries so far
    for stream in streams:
        # A fault in the queries or in --keep shows before the long work of fitting.
        first = next(stream.batches)
        _check_keep(training, first.table, options)
        if stream.places is None:
            model = full_model = _stream_model(training, full_model, reporter)
        else:
            model = _stream_model(training.narrowed(stream.places), None, reporter)
        describe(model, reporter, is_narrowed=stream.places is not None)

        are_few = max(len(first.table), len(options.query)) <= listed_up_to
        lists_neighbours = options.lists_neighbours or (are_few and not training.options.agghoo)
        answerer = _answerer(model, options, lists_neighbours, reporter)
        # Several streams have several models, which must agree on the output's columns.
        has_trend = model.members[0].reference.trend is not None
        adjusts = not data.class_count and (has_trend or len(streams) > 1)
        with workers(answerer, cluster) as pool:
            answer = partial(_on_cluster, pool) if cluster else answerer.answer
            for asked in chain([first], stream.batches):
                for member in model.members:
                    member.reference.index.expected_queries = offset + int(np.count_nonzero(asked.usable))
                parts = slices(len(asked.table), _batch_size(model, answerer))
                if not parts and asked is first:
                    parts = [slice(0, 0)]  # no queries still give a header
                for rows in parts:
                    answered, answers = _answer_rows(answer, asked, rows, offset, reporter)
                    batch = Batch(model, options, asked, offset, rows, answered, answers, adjusts)
                    remarks.observe(batch)
                    yield batch
                offset += len(asked.table)
    reader.report(reporter)
    remarks.report()


def _check_sources(options: PredictOptions, has_queries: bool) -> None:
    sources = {"a file of queries": has_queries, "-q": options.query, "--fill": options.fill}
    require_one(sources, "nothing to predict")


def _check_request(training: TrainingSet, options: PredictOptions) -> None:
    name, has_classes = training.data.target.name, training.data.class_count > 0
    if options.proba and not has_classes:
        raise UsageError(f"--proba is for classes, and {name} is a number. Try --interval or --task classify")
    if options.interval and has_classes:
        raise UsageError(
            f"--interval is for numbers, and {name} holds classes. Try --proba or --task regress"
        )
    if options.positive is not None:
        class_named(options.positive, training.data.target)
    for option in ("neighbours", "explain", "interval"):
        if training.options.agghoo and getattr(options, option):
            raise UsageError(
                f"--agghoo combines ten predictors, each with its own k, so it cannot take {flag(option)}"
            )


def _check_keep(training: TrainingSet, queries: Table, options: PredictOptions) -> None:
    """Looking the columns up fails if --keep names an unknown one."""
    if options.lists_neighbours:
        neighbour_columns(training, options)
    else:
        query_columns(queries, options)


def _stream_model(training: TrainingSet, ready: FittedModel | None, reporter: Reporter) -> FittedModel:
    """Say which columns are compared, and fit them unless a model is ready."""
    reporter.note_each(training.summary)
    return fitted(training, reporter) if ready is None else ready


def _answerer(
    model: FittedModel, options: PredictOptions, lists_neighbours: bool, reporter: Reporter
) -> Answerer:
    with reporter.stage("Validating"):
        answerer = Answerer.of(model, options, lists_neighbours)
    if options.interval and answerer.conformal is None:
        from knncli.model.intervals import rows_needed

        conformal = model.diagnostics.conformal
        checked = 0 if conformal is None else len(conformal.errors)
        reporter.warn(
            f"too few rows for --interval {options.interval:g}: it needs {rows_needed(options.interval):,} "
            f"to check on, and there are {checked:,}; lower and upper stay empty"
        )
    if answerer.explainer is not None:
        shares = answerer.explainer.importance
        order = np.argsort(-shares.round(9), kind="stable")
        order = order[shares[order] >= LEAST_NOTED_SHARE]
        named = listed([f"{model.schema.features[at].name} {shares[at]:.0%}" for at in order], NOTED_COLUMNS)
        reporter.note(f"what counts overall: {named or 'no column helps on held-out rows'}")
    return answerer


def _batch_size(model: FittedModel, answerer: Answerer) -> int:
    """Few enough queries that their output stays small, however wide each one's answer is."""
    cells = 1  # for each query
    if answerer.request.proba:
        cells += model.training.data.class_count
    if answerer.request.neighbours:
        per_column = 2 if answerer.explainer else 1  # the cell, and its share of the distance
        cells += model.setting.k * (NEIGHBOUR_FIELDS + per_column * len(model.training.kept))
    return max(1, CELLS_AT_ONCE // cells)


def _answer_rows(
    answer: Answer, asked: Queries, rows: slice, offset: int, reporter: Reporter
) -> tuple[Ints, Predictions | None]:
    """Which of those rows have something to compare, and their predictions."""
    answered = np.flatnonzero(asked.usable[rows])
    if not len(answered):
        return answered, None
    # A slice copies nothing.
    chosen = rows if len(answered) == rows.stop - rows.start else answered + rows.start
    with reporter.stage(f"Predicting from row {offset + rows.start + 1:,}", len(answered)):
        return answered, answer([values[chosen] for values in asked.values], reporter.advance)


def _on_cluster(pool: Workers, values: Sequence[Values], advance: Callable[[int], None]) -> Predictions:
    blocks = slices(values[0].shape[0], CLUSTER_BLOCK)

    def parts() -> Iterator[tuple[slice, Predictions]]:
        jobs = ([column[block] for column in values] for block in blocks)
        for block, part in zip(blocks, pool.map(Answerer.answer, jobs), strict=True):
            advance(len(part.prediction))
            yield block, part

    return Predictions.gathered(parts(), values[0].shape[0])

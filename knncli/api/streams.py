"""Where predict's queries come from: a file or a pipe, -q, or the missing targets that --fill fills."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from knncli.core.frozen import frozen
from knncli.core.options.predicting import PredictOptions
from knncli.core.options.reading import ReadOptions
from knncli.core.report import Reporter
from knncli.core.wording import listed
from knncli.encode.dataset import Training, empty_targets
from knncli.encode.queries import Queries, QueryReader
from knncli.metrics.metric import definition
from knncli.model.training import TrainingSet
from knncli.read.reader import Origin


@frozen
class Stream:
    """Queries that one model answers."""

    batches: Iterator[Queries]
    places: list[int] | None = None  # of the features that these queries are compared on, unless all


def query_streams(
    training: TrainingSet,
    origin: Origin | None,
    reader: QueryReader,
    options: PredictOptions,
    reading: ReadOptions,
    reporter: Reporter,
) -> list[Stream]:
    if options.query:
        return list(_typed_streams(training, reader, options, reading, reporter))
    if not options.fill:
        return [Stream(reader.stream(origin, reading, reporter))]
    table, data = training.table, training.data
    comparable = training.has_values()
    empty = empty_targets(Training(table, data, comparable), reporter)
    if left := np.count_nonzero(empty & ~comparable):
        reporter.note(f"{left:,} with nothing to compare stay empty")
    matched = {position: position for position in range(len(table.names))}
    return [Stream(iter([Queries(table, data.values, matched, empty & comparable)]))]


def _typed_streams(
    training: TrainingSet,
    reader: QueryReader,
    options: PredictOptions,
    reading: ReadOptions,
    reporter: Reporter,
) -> Iterator[Stream]:
    """A query is compared on just the columns that it names."""
    schema, metric = training.data.schema, definition(training.options.metric)
    rows = [reader.parse(text) for text in options.query]
    given = sorted(set().union(*rows))
    if any("=" not in text for text in options.query) and len(given) > 1:
        reporter.detail(
            f"-q values follow the file's order: {listed(schema.header.names[at] for at in given)}"
        )

    def compared(row: dict[int, str]) -> list[int] | None:
        """The places of the features to compare, or None for all."""
        named = [at for at, position in enumerate(schema.positions) if position in row]
        # Gower skips the other columns by itself, and a place needs both its coordinates.
        is_whole = len(named) in (0, len(schema.features)) or metric.skips_missing or metric.is_geographic
        return None if is_whole else named

    for places, alike in groupby(rows, compared):
        only = None if places is None else schema.select(places)
        yield Stream(iter([reader.typed(list(alike), given, reading, only)]), places)

"""Where predict's queries come from: a file or a pipe, -q, or the gaps that --fill fills."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from knncli.api.typed import parse_query
from knncli.core.options import Options
from knncli.core.report import Reporter
from knncli.core.wording import listed
from knncli.encode.dataset import Training
from knncli.encode.queries import Queries, QueryReader, empty_targets, expected_of, layouts
from knncli.read.frames import typed_table
from knncli.read.reader import Origin, stream_tables


@dataclass(frozen=True)
class Stream:
    training: Training  # with the columns that these queries are compared on
    batches: Iterator[Queries]
    narrowed: bool = False


def query_streams(
    training: Training, origin: Origin | None, reader: QueryReader, options: Options, reporter: Reporter
) -> Iterator[Stream]:
    if options.query:
        yield from _typed(training, reader, options, reporter)
    elif options.fill:
        usable = empty_targets(training) & ~training.valueless
        matched = {position: position for position in range(len(training.table.names))}
        yield Stream(training, iter([Queries(training.table, training.data.values, matched, usable)]))
    else:
        tables = stream_tables(
            origin, options, reporter, expected_of(training), lambda header: [*reader.match(header).values()]
        )
        yield Stream(training, (reader.read(table, reader.match(table)) for table in tables))


def _typed(training: Training, reader: QueryReader, options: Options, reporter: Reporter) -> Iterator[Stream]:
    """Self-tuning compares a query on just the columns that it names. With -k, the others are gaps."""
    train, data = training.table, training.data
    rows = [parse_query(text, train, layouts(training)[::-1]) for text in options.query]
    given = sorted(set().union(*rows))
    named = train.find_all(options.features, "--features")
    if named != sorted(named) and any("=" not in text for text in options.query):
        reporter.note(f"-q values follow the file's order: {listed(train.names[at] for at in given)}")
    everything = list(range(len(data.features)))

    def compared(row: dict[int, str]) -> list[int]:
        named = [at for at in everything if data.features[at].position in row]
        return everything if options.k or options.metric == "haversine" or not named else named

    for features, alike in groupby(rows, compared):
        cells = [[row.get(position, "") for position in given] for row in alike]
        table = typed_table([train.names[position] for position in given], cells, "-q", options)
        narrowed = replace(
            data,
            features=[data.features[at] for at in features],
            values=[data.values[at] for at in features],
            weights=data.weights[features],
        )
        matched = {position: at for at, position in enumerate(given)}
        queries = reader.read(table, matched, narrowed.features)
        yield Stream(replace(training, data=narrowed), iter([queries]), features != everything)

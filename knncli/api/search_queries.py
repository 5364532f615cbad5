"""Where a search's queries come from, and which of the table's columns they have."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, groupby

import numpy as np

from knncli.api.search_subject import Prepared, Subject
from knncli.core.errors import DataError, UsageError
from knncli.core.frozen import frozen
from knncli.core.options.reading import ReadOptions
from knncli.core.ragged import spread_sample
from knncli.core.report import Reporter
from knncli.core.wording import counted, listed, quoted
from knncli.encode import kinds
from knncli.encode.queries import Queries, QueryReader, matching_columns
from knncli.encode.typed_query import parse_query
from knncli.model.search_defaults import coordinate_pair
from knncli.read.expected import Expected
from knncli.read.names import Header
from knncli.read.number_forms import form_of
from knncli.read.numbers import may_be_numbers
from knncli.read.reader import Origin, stream_tables
from knncli.read.table import Table, are_numbers
from knncli.render.matches import looks_like_vector

SAMPLED_ROWS = 32  # enough to tell a column of numbers, or the longer of two texts


@frozen
class Stream:
    """Queries that are all compared on the same columns."""

    prepared: Prepared
    batches: Iterator[Queries]  # at least one
    reader: QueryReader | None = None  # None where the queries are the table's own rows


def own_rows(subject: Subject, reporter: Reporter) -> Stream:
    """For --all-rows: each row of the table is a query."""
    prepared = subject.prepare(None, reporter)
    usable = np.zeros(len(subject.table), bool)
    usable[prepared.searcher.rows] = True
    matched = {position: position for position in prepared.schema.positions}
    return Stream(prepared, iter([Queries(subject.table, list(prepared.values), matched, usable)]))


def typed_queries(
    subject: Subject, texts: Sequence[str], options: ReadOptions, reporter: Reporter
) -> Iterator[Stream]:
    """Each -q is compared on the columns that it gives."""
    rows = [_parsed(text, subject) for text in texts]
    given = sorted(set().union(*rows))
    for positions, alike in groupby(rows, frozenset):
        prepared = subject.prepare(positions, reporter, typed=True)
        reader = _reader(prepared)
        yield Stream(prepared, iter([reader.typed(list(alike), given, options)]), reader)


def file_queries(subject: Subject, origin: Origin, options: ReadOptions, reporter: Reporter) -> Stream:
    header = subject.table.header

    def wanted(queries: Table) -> Sequence[int]:
        return list(_by_name(header, queries).values()) or range(len(queries.names))

    tables = stream_tables(origin, options, reporter, _expected(subject.table), wanted)
    first = next(tables)
    shared = _shared_columns(subject, first, reporter)
    prepared = subject.prepare(shared or None, reporter)
    matched = {position: shared[position] for position in prepared.schema.positions if position in shared}
    reader = _reader(prepared)
    return Stream(prepared, reader.batches(chain([first], tables), lambda _: matched, reporter), reader)


def _reader(prepared: Prepared) -> QueryReader:
    return QueryReader(prepared.schema, prepared.searcher.encoder.metric.definition)


def _expected(table: Table) -> Expected:
    """From a few rows and not from a schema, which would mean reading columns that the queries lack."""
    sample = table.cells(spread_sample(len(table), SAMPLED_ROWS))
    numbers = [at for at, cells in enumerate(sample.T) if are_numbers(list(filter(None, cells)))]
    expected = Expected.of(table.header, [range(len(table.names))], numbers)
    widths = {1, len(table.names), len(table.names) - 1, len(numbers), len(coordinate_pair(table.names))}
    return replace(expected, widths=frozenset(widths - {0}))


def _by_name(table: Header, queries: Header) -> dict[int, int]:
    """For each column of the table that the queries have, its position there. `lat` is `Latitude`."""
    if not (table.has_header and queries.has_header):
        return {}
    pairs = zip(coordinate_pair(table.names), coordinate_pair(queries.names), strict=False)
    return dict(pairs) | matching_columns(table, queries)


def _shared_columns(subject: Subject, queries: Table, reporter: Reporter) -> dict[int, int]:
    """For each column of the table that is to be compared, its position in `queries`."""
    table, width = subject.table, len(queries.names)
    shared = _by_name(table, queries)
    chosen = table.find_all(subject.columns.features, "--features")
    if shared and (lacking := [table.names[position] for position in chosen if position not in shared]):
        raise DataError(f"--features: {queries.name} has no column {listed(map(quoted, lacking), 4)}")
    # Two files' ids are seldom the same things, so they are compared only if the queries hold nothing else.
    only_ids = all(kinds.surely_identifier(table.names[position]) for position in shared)
    if not width or (shared and (width == 1 or subject.columns.features or not only_ids)):
        return shared
    if width == 1 and (position := _counterpart(subject, queries)) is not None:
        name = quoted(table.names[position])
        reporter.note(f"{queries.name} has no header {name}, so its only column is taken for that")
        return {position: 0}
    if table.has_header and queries.has_header:
        raise DataError(
            f"{queries.name} ({listed(queries.names, 4)}) and {table.name} ({listed(table.names, 4)}) share "
            + ("only an id. Name it with --features, or give" if shared else "no column. Give")
            + " the columns to compare the same header in both"
        )
    for layout in _layouts(subject):
        if len(layout) == width:
            reporter.note("one of the two tables has no header, so query columns are matched by position")
            return {position: at for at, position in enumerate(layout)}
    raise DataError(
        f"{queries.name} has {counted(width, 'column')} and {table.name} has {len(table.names)}, "
        "and only headers can match them. Add a header to both, or name the columns with --features"
    )


def _counterpart(subject: Subject, queries: Table) -> int | None:
    """The table's column for the queries' only one, if that holds vectors or text."""
    cells = queries.cells(np.arange(min(len(queries), 2)))  # the first may be an unknown header
    if any(map(looks_like_vector, cells.flat)):
        return next(iter(_vector_positions(subject)), None)
    return None if may_be_numbers(queries, 0) else _main_text(subject)


def _vector_positions(subject: Subject) -> list[int]:
    features = subject.schema.features
    return [f.position for f in features if f.kind == kinds.VECTOR and f.sentence_model is None]


def _layouts(subject: Subject) -> list[Sequence[int]]:
    """The table's columns that a row without names may hold, the likeliest first."""
    schema, everything = subject.schema, range(len(subject.table.names))
    numbers = [feature.position for feature in schema.features if feature.is_numeric]
    vectors = _vector_positions(subject)
    layouts = [schema.positions, everything, coordinate_pair(schema.header.names), numbers, vectors]
    return [layout for layout in [*layouts, everything[:-1]] if layout]  # the last column is often a label


def _main_text(subject: Subject) -> int | None:
    """The column that a lone text is looked for in: the first, such as a name, or by meaning the longest."""
    features = subject.schema.features
    texts = [feature.position for feature in features if feature.kind == kinds.TEXT or feature.sentence_model]
    if subject.columns.embed or any(feature.sentence_model for feature in features):
        sample = subject.table.cells(spread_sample(len(subject.table), SAMPLED_ROWS))
        return max(texts, key=lambda position: sum(map(len, sample[:, position])), default=None)
    return next(iter(texts), None)


def _parsed(text: str, subject: Subject) -> dict[int, str]:
    """One value of -q: each cell by the position of its column. Words that fit no layout are one text."""
    header = subject.table.header
    name, equals, _ = text.partition("=")
    if equals and header.position(name.strip()) is not None:
        return parse_query(text, header, [range(len(header.names))], ())
    numbers = {feature.position for feature in subject.schema.features if feature.kind == kinds.NUMBER}
    layouts, position = _layouts(subject), _main_text(subject)
    if position is None or re.match(r"\w+=", text) or not re.search(r"[^\W\d_]{2}", text):
        return parse_query(text, header, layouts, numbers)
    # In "Smith, John" the comma is part of the text. Between values it has no space, or a number beside it.
    if ", " not in text or any(map(form_of, text.split(","))):
        with suppress(UsageError):
            cells = parse_query(text, header, layouts, numbers)
            if len(cells) > 1 and all(form_of(cells[at]) for at in numbers.intersection(cells) if cells[at]):
                return cells
    return {position: text}

"""Match a table of queries to the training columns, and read it the way they were read."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from knncli.core.arrays import Bools, Targets
from knncli.core.errors import DataError, nearest_names
from knncli.core.frozen import frozen
from knncli.core.options.reading import ReadOptions
from knncli.core.report import Reporter
from knncli.core.wording import counted, listed, quoted
from knncli.encode.features import Column, Values, absent, read_query, without_any_value
from knncli.encode.globe import coordinate_readings
from knncli.encode.kinds import CONSTANT, NUMBER
from knncli.encode.query_notes import QueryNotes
from knncli.encode.schema import Schema
from knncli.encode.target import Target
from knncli.encode.typed_query import parse_query
from knncli.encode.unreadable import UnreadableColumns
from knncli.metrics.metric import Definition
from knncli.read.expected import Expected
from knncli.read.names import Header
from knncli.read.reader import Origin, stream_tables, up_to_first_error
from knncli.read.table import Table, typed_table

CLOSE_NAME = 75  # the similarity, in percent, from which a query's header is offered as a misspelling


@frozen
class Queries:
    table: Table
    values: list[Values]  # one per feature
    matched: dict[int, int]  # for each training column in use, where `table` has it
    usable: Bools  # (rows,): whether a row has something to compare
    truth: Targets | None = None  # (rows,), if the queries have the target too
    label: str = ""  # one of its labels as typed, to show if no label matches


class Batch(NamedTuple):
    queries: Queries
    columns: list[Column]  # that the values came from, with what was odd in them


def matching_columns(train: Header, queries: Header) -> dict[int, int]:
    """Where the queries have each training column: by its name, or across case, spaces and underscores."""
    found: dict[int, int] = {}
    for key, positions in train.positions_by_key.items():
        spare = {queries.names[at]: at for at in queries.positions_by_key.get(key, ())}
        found |= {at: spare.pop(train.names[at]) for at in positions if train.names[at] in spare}
        # Of two columns whose names are alike, one must not stand in for the other.
        unmatched = [at for at in positions if at not in found]
        if len(unmatched) == len(spare) == 1:
            found[unmatched[0]] = spare.popitem()[1]
    return found


class QueryReader:
    """Reads one batch after another, and keeps count of what was odd in them."""

    def __init__(self, schema: Schema, metric: Definition, target: Target | None = None) -> None:
        self._schema, self._metric, self._target = schema, metric, target
        self._target_positions = [] if target is None else [target.position]
        self._by_position = False
        self._notes = QueryNotes()

    @property
    def layouts(self) -> list[list[int]]:
        """The training columns that a row without names may hold, the fullest first."""
        schema, everything = self._schema, range(len(self._schema.header.names))
        constants = [position for position, kind in schema.left_out.items() if kind == CONSTANT]
        return [
            list(everything),
            [position for position in everything if position not in self._target_positions],
            sorted(schema.positions + constants),
            schema.positions,
        ]

    @property
    def expected(self) -> Expected:
        numeric = [feature.position for feature in self._schema.features if feature.is_numeric]
        return Expected.of(self._schema.header, self.layouts, numeric)

    def stream(self, origin: Origin, options: ReadOptions, reporter: Reporter) -> Iterator[Queries]:
        """The queries of a file or a pipe, in at least one batch."""

        def wanted(header: Header) -> list[int]:
            return list(self.match(header).values())

        tables = stream_tables(origin, options, reporter, self.expected, wanted)
        return self.batches(tables, self.match, reporter)

    def batches(
        self,
        tables: Iterable[Table],
        match: Callable[[Table], dict[int, int]],
        reporter: Reporter | None = None,
    ) -> Iterator[Queries]:
        """The consecutive parts of one table. Before any error come all the good rows above its cause."""
        matched: dict[int, int] = {}

        def read(table: Table) -> Batch:
            if not matched:
                matched.update(match(table))
            return self._read(table, matched, self._schema, reporter)

        unreadable = UnreadableColumns()
        waiting = deque[Batch]()  # read, but held back as `unreadable` explains
        released = 0  # rows
        failure = None
        try:
            for queries, columns in up_to_first_error(tables, read):
                unreadable.observe(queries.table, columns, matched)
                waiting.append(Batch(queries, columns))
                suspect = unreadable.first
                cleared = unreadable.rows if suspect is None else suspect.row
                while waiting and released + len(waiting[0].queries.table) <= cleared:
                    released += len(waiting[0].queries.table)
                    yield self._counted(waiting.popleft())
                if unreadable.is_over_limit:
                    break
                if reporter is not None and suspect is not None and len(waiting) == len(queries.table) == 1:
                    # Whoever sends one row and waits for its answer must learn why none comes.
                    reporter.note(f"{suspect.problem}; answers wait for a cell of that column that is")
        except DataError as error:
            failure = error
        if (suspect := unreadable.first) is not None:
            if suspect.row > released:
                above = waiting[0].queries.table.take(np.arange(suspect.row - released))
                yield self._counted(read(above))
            failure = failure or suspect.error()
        if failure is not None:
            raise failure

    def parse(self, text: str) -> dict[int, str]:
        """One value of -q: each cell by the position of its training column."""
        numeric = [feature.position for feature in self._schema.features if feature.kind == NUMBER]
        return parse_query(text, self._schema.header, self.layouts[::-1], numeric)

    def typed(
        self,
        rows: Sequence[dict[int, str]],
        given: Sequence[int],
        options: ReadOptions,
        only: Schema | None = None,
    ) -> Queries:
        """Rows from `parse`, as a table of the training columns at the positions `given`."""
        header, matched = self._schema.header, {position: at for at, position in enumerate(given)}
        cells = [[row.get(position, "") for position in given] for row in rows]
        table = typed_table([header.names[position] for position in given], cells, "-q", options)
        # People type numbers as their file has them, and its separator is the sign of that dialect.
        queries, columns = self._read(
            replace(table, delimiter=header.delimiter), matched, only or self._schema
        )
        unreadable = UnreadableColumns()
        unreadable.observe(table, columns, matched)
        if unreadable.first is not None:
            raise DataError(unreadable.first.problem)
        return self._counted(Batch(replace(queries, table=table), columns))

    def match(self, table: Header) -> dict[int, int]:
        """For each compared column, and the target if the queries have it, its position in `table`."""
        train, wanted = self._schema.header, self._schema.positions
        in_use = {*wanted, *self._target_positions}
        if not table.names:
            return {}
        if table.has_header and train.has_header:
            found = matching_columns(train, table)
            if lacking := [train.names[position] for position in wanted if position not in found]:
                taken = set(found.values())
                spare = [name for at, name in enumerate(table.names) if at not in taken]
                raise _lacking(table, lacking, spare)
            return {position: at for position, at in found.items() if position in in_use}
        for layout in self.layouts:
            if len(layout) == len(table.names):
                self._by_position = train.has_header or table.has_header
                return {position: at for at, position in enumerate(layout) if position in in_use}
        raise DataError(
            f"{table.name} has {counted(len(table.names), 'column')} and no header to match them by. "
            f"It needs the {len(train.names)} of {train.name}, or the {len(wanted)} that are compared: "
            f"{listed(train.names[position] for position in wanted)}"
        )

    def _read(
        self, table: Table, matched: dict[int, int], schema: Schema, reporter: Reporter | None = None
    ) -> Batch:
        target, rows = self._target, len(table)
        columns = [
            read_query(feature, table, matched[feature.position], reporter)
            if rows and feature.position in matched
            else absent(feature, rows)
            for feature in schema.features
        ]
        empty = without_any_value(columns, rows)
        if self._metric.is_geographic:
            empty = coordinate_readings(table, columns, matched)[1]
        truth, label = None, ""
        if rows and target is not None and (at := matched.get(target.position)) is not None:
            truth = target.read(table, at)
            label = table.text(at).levels[0] if target.classes is not None else ""
        values = [column.values for column in columns]
        return Batch(Queries(table, values, matched, ~empty, truth, label), columns)

    def _counted(self, batch: Batch) -> Queries:
        queries, columns = batch
        self._notes.add(columns, queries.matched.keys())
        return queries

    def report(self, reporter: Reporter) -> None:
        """What was odd in all the batches so far."""
        if self._by_position:
            reporter.note("one of the two tables has no header, so query columns are matched by position")
        self._notes.report(reporter, skips_missing=self._metric.skips_missing or self._metric.is_geographic)


def _lacking(table: Header, lacking: list[str], spare: list[str]) -> DataError:
    close = nearest_names(lacking[0], spare, limit=1, cutoff=CLOSE_NAME)
    hint = f"Is it {quoted(close[0])}? Rename it" if close else "Add it"
    return DataError(
        f"{table.name} has no column {listed(map(quoted, lacking), 4)}. {hint}, or leave it out with --ignore"
    )

"""search, from a table and queries to the rows that each one finds."""

import sys
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from knncli.api.calls import library_call
from knncli.api.search_batches import batch_lines
from knncli.api.search_queries import Stream, file_queries, own_rows, typed_queries
from knncli.api.search_subject import Subject, open_subject
from knncli.core.errors import UsageError
from knncli.core.options.base import Names, require_one
from knncli.core.options.reading import ReadOptions
from knncli.core.options.running import RunOptions
from knncli.core.options.searching import SearchKeywords, SearchOptions
from knncli.core.pool import check_cluster, workers
from knncli.core.report import Reporter
from knncli.core.wording import counted, quoted
from knncli.encode.queries import matching_columns
from knncli.read.reader import Origin
from knncli.read.table import Table
from knncli.render.frame import as_frame
from knncli.render.matches import QUERY_PREFIX, Lines, Sides, result_tables

if TYPE_CHECKING:
    import pandas as pd


def search(table: Origin, queries: Origin | None = None, **options: Unpack[SearchKeywords]) -> "pd.DataFrame":
    """List the rows of `table` that are nearest to each of `queries`, as `knn search` does.

    Each is a DataFrame or a path, and `table` may be a `Model`. Each option of the command is a keyword:
    `k=1`, `all_rows=True`. `query` and `row` count from 1, whatever the frames' indexes are.
    """
    with library_call("search", options, SearchKeywords) as reporter:
        frame = as_frame(result_tables(found_lines(table, queries, options, reporter)), reporter)
    for name in ("rank", "row"):
        if frame[name].dtype.kind == "f":  # some query found nothing
            frame[name] = frame[name].astype("Int64")
    return frame


def found_lines(
    origin: Origin, queries: Origin | None, keywords: Mapping[str, Any], reporter: Reporter
) -> Generator[Lines, None, None]:
    """At least one run of lines, in the order of the queries."""
    options, reading = SearchOptions.of(keywords), ReadOptions.of(keywords)
    sources = {"a file of queries": queries is not None, "-q": options.query, "--all-rows": options.all_rows}
    require_one(sources, "nothing to search for")
    check_cluster(cluster := RunOptions.of(keywords).cluster)
    subject = open_subject(origin, keywords, reporter)
    if options.query:  # as a list, so that a fault in any -q shows before the first answer
        streams = list(typed_queries(subject, options.query, reading, reporter))
    elif options.all_rows:
        streams = [own_rows(subject, reporter)]
    else:
        streams = [file_queries(subject, queries, reading, reporter)]
    asked = unusable = unmatched = 0
    for stream in streams:
        searcher = stream.prepared.searcher
        unit = searcher.encoder.metric.definition.unit
        with workers(searcher, cluster) as pool, _reporting(stream, reporter):
            for batch in stream.batches:
                kept, query_kept = _kept(subject, batch.table, options.keep)
                sides = Sides(subject.table, batch.table, asked, kept, query_kept, batch.matched, unit)
                asked += len(batch.table)
                unusable += int(np.count_nonzero(~batch.usable))
                searcher.index.expected_queries = asked
                with reporter.stage(f"Searching from query {sides.offset + 1:,}", len(batch.table)):
                    for lines in batch_lines(
                        sides, batch, searcher, options, pool if cluster else None, reporter
                    ):
                        unmatched += int(np.count_nonzero(lines.row < 0))
                        yield lines
    if unusable:
        reporter.note(f"{counted(unusable, 'query', 'queries')} had no value to compare")
    if unmatched > unusable and options.radius is not None:
        reporter.note(f"{unmatched - unusable:,} of {asked:,} found no row within {options.radius:g}")


@contextmanager
def _reporting(stream: Stream, reporter: Reporter) -> Iterator[None]:
    """Say what was odd in the queries, also where a full screen ends the search early."""
    try:
        yield
    finally:
        if stream.reader is not None and not isinstance(sys.exception(), Exception | KeyboardInterrupt):
            stream.reader.report(reporter)


def _kept(subject: Subject, queries: Table, keep: Names | None) -> tuple[Sequence[int], Sequence[int]]:
    """The columns to show of each table. A name picks its column in both, and query_<name> in the queries."""
    table = subject.table
    of_queries = subject.kept if queries is table else range(len(queries.names))
    if keep is None:
        return subject.kept, of_queries
    if not queries.names:  # an empty file: its columns are unknown, so no name is wrong
        return [], []
    # Each name that --keep may give, with its position in the table and in the queries.
    shared = matching_columns(table, queries)
    meanings: dict[str, tuple[int | None, int | None]] = {
        name: (position, shared.get(position)) for position, name in enumerate(table.names)
    }
    for prefix in ("", QUERY_PREFIX):
        for at, name in enumerate(queries.names):
            meanings.setdefault(prefix + name, (None, at))
    names = list(meanings)
    picked = [meanings[names[at]] for at in replace(table.header, names=names).find_all(keep, "--keep")]
    kept = [position for position, _ in picked if position is not None]
    if unsaved := [table.names[position] for position in kept if position not in subject.kept]:
        raise UsageError(
            f"--keep: the model was saved without {quoted(unsaved[0])}. Fit it again with --keep"
        )
    return kept, list(dict.fromkeys(at for _, at in picked if at is not None))

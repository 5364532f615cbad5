"""One batch of queries to its lines of output, searched locally or on a cluster."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from knncli.core.arrays import Ints
from knncli.core.options.searching import SearchOptions
from knncli.core.pool import CLUSTER_BLOCK, Workers
from knncli.core.report import Reporter
from knncli.core.threads import slices
from knncli.encode.features import Values, take
from knncli.encode.queries import Queries
from knncli.model.searching import Searcher
from knncli.neighbours.results import Matches
from knncli.render.matches import Lines, Sides

# Runs of queries grow between these sizes: a screen needs only the first, and long ones are more efficient.
FIRST_QUERIES, MOST_QUERIES = 1 << 10, 1 << 16
GROWTH = 3  # a run's size, in multiples of all the queries before it

Task = tuple[Sequence[Values], int | None, float | None, Ints | None]  # the arguments of `Searcher.matches`


def batch_lines(
    sides: Sides,
    batch: Queries,
    searcher: Searcher,
    options: SearchOptions,
    cluster: Workers | None,
    reporter: Reporter,
) -> Iterator[Lines]:
    """The lines of one batch, among them one for each query that has nothing to compare or finds nothing."""
    usable = np.flatnonzero(batch.usable)

    def task(part: slice) -> Task:
        rows = part if len(usable) == len(batch.usable) else usable[part]
        own = usable[part] if options.all_rows else None
        return [take(values, rows) for values in batch.values], options.k, options.radius, own

    def locally() -> Iterator[Matches]:
        start = 0
        while start < len(usable):
            size = min(max(FIRST_QUERIES, GROWTH * (sides.offset + start)), MOST_QUERIES)
            for found in searcher.matches(*task(slice(start, start + size))):
                yield _shifted(found, start)
            start += size

    def on_cluster(pool: Workers, start: int, stop: int, size: int) -> Iterator[Matches]:
        """A worker sends back one bounded run. Where lists are too long for that, the rest goes out again."""
        parts = [slice(start + part.start, start + part.stop) for part in slices(stop - start, size)]
        for part, found in zip(parts, pool.map(_first_matches, map(task, parts)), strict=True):
            yield _shifted(found, part.start)
            if part.start + (done := found.queries.stop) < part.stop:
                yield from on_cluster(pool, part.start + done, part.stop, done)

    if not len(usable):
        nothing = np.empty(0, np.intp)
        yield _with_unmatched(Lines(sides, nothing, nothing, nothing, np.empty(0)), 0, len(batch.table))
    # A query with nothing to compare goes with the run that follows it, or with the last.
    bounds = np.concatenate([[0], usable[:-1] + 1, [len(batch.table)]])
    for found in locally() if cluster is None else on_cluster(cluster, 0, len(usable), CLUSTER_BLOCK):
        start, stop = bounds[found.queries.start], bounds[found.queries.stop]
        reporter.advance(stop - start)
        lines = Lines(sides, usable[found.query], found.rank, found.row, found.distance)
        yield _with_unmatched(lines, start, stop)


def _first_matches(searcher: Searcher, task: Task) -> Matches:
    return next(searcher.matches(*task))


def _shifted(found: Matches, by: int) -> Matches:
    return replace(
        found, queries=slice(found.queries.start + by, found.queries.stop + by), query=found.query + by
    )


def _with_unmatched(lines: Lines, start: int, stop: int) -> Lines:
    """Add a line for each query from `start` to `stop` that has none."""
    lacking = start + np.flatnonzero(np.bincount(lines.query - start, minlength=stop - start) == 0)
    if not len(lacking):
        return lines
    at = np.searchsorted(lines.query, lacking)
    return Lines(
        lines.sides,
        np.insert(lines.query, at, lacking),
        np.insert(lines.rank, at, 0),
        np.insert(lines.row, at, -1),
        np.insert(lines.distance, at, np.nan),
    )

"""What impute and audit share: one table in, and the same rows out."""

from collections.abc import Mapping, Sequence
from typing import Any

from knncli.core.errors import DataError, UsageError
from knncli.core.options.cleaning import CleaningOptions
from knncli.core.options.columns import DistanceOptions
from knncli.core.options.reading import ReadOptions
from knncli.core.options.running import RunOptions
from knncli.core.pool import check_cluster
from knncli.core.report import Reporter
from knncli.core.wording import counted
from knncli.encode.kinds import IDENTIFIER
from knncli.encode.schema import Schema
from knncli.metrics.metric import definition
from knncli.model.saved.container import is_model_file
from knncli.read.reader import Origin, read_table
from knncli.read.table import Table


def read_whole_table(origin: Origin, keywords: Mapping[str, Any], reporter: Reporter) -> Table:
    distance = DistanceOptions.of(keywords)
    if distance.scale and definition(distance.metric).fixed_scale:
        raise UsageError(f"--scale does not apply to {distance.metric}, which has its own scale")
    if is_model_file(origin):
        raise UsageError(f"{origin} is a saved model, and this command needs a table")
    check_cluster(RunOptions.of(keywords).cluster)
    return read_table(origin, ReadOptions.of(keywords), reporter)


def kept_columns(table: Table, options: CleaningOptions) -> Sequence[int]:
    return range(len(table.names)) if options.keep is None else table.find_all(options.keep, "--keep")


def naming_columns(schema: Schema, options: CleaningOptions, kept: Sequence[int]) -> Sequence[int]:
    """What a terminal shows beside a row's number: the columns of --keep, or else its id."""
    if options.keep is not None:
        return kept
    return sorted(position for position, kind in schema.left_out.items() if kind == IDENTIFIER)[:1]


def check_k(k: int | None, rows: int, table: Table) -> None:
    if k is not None and k >= rows:
        raise DataError(f"-k {k} is more than the {counted(rows - 1, 'other row')} in {table.name}")

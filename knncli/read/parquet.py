"""Read a Parquet file with the types that it declares."""

from typing import Any

import pandas as pd
import pyarrow
from pyarrow import parquet

from knncli.core.memory import require_memory
from knncli.core.options.reading import ReadOptions
from knncli.read.frames import frame_table
from knncli.read.source import Source, unreadable_as_error
from knncli.read.table import Table, Wanted

BYTES_PER_VALUE = 24  # in Arrow, in the DataFrame, and parsed


def parquet_table(source: Source, options: ReadOptions, wanted: Wanted | None) -> Table:
    with unreadable_as_error(source.name):
        # In nanoseconds, the default, INT96 times after 2262 wrap round.
        file = parquet.ParquetFile(source.stream, coerce_int96_timestamp_unit="us")
        groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
        values = sum(group.column(at).num_values for group in groups for at in range(group.num_columns))
        require_memory(BYTES_PER_VALUE * values, source.name)
        table = file.read()
        frame = table.to_pandas(ignore_metadata=True, types_mapper=_nullable_integers)
        frame = _as_pandas_saved_it(frame, table.schema.pandas_metadata or {})
    return frame_table(frame, source.name, options, wanted)


def _nullable_integers(arrow_type: Any) -> Any:
    """Otherwise one null turns integers into floats, which round long ids."""
    return pd.ArrowDtype(arrow_type) if pyarrow.types.is_integer(arrow_type) else None


def _as_pandas_saved_it(frame: Any, metadata: dict[str, Any]) -> Any:
    """With its categoricals, and its index in front if that has a name which no column has."""
    for column in metadata.get("columns", ()):
        if column.get("pandas_type") == "categorical" and (name := column.get("field_name")) in frame:
            frame[name] = frame[name].astype("category")
    for index in reversed(metadata.get("index_columns", ())):
        if isinstance(index, dict):  # a range, of which only the ends are stored
            values = pd.RangeIndex(index["start"], index["stop"], index["step"])
            if index["name"] is not None and index["name"] not in frame and len(values) == len(frame):
                frame.insert(0, index["name"], values)
        elif index in frame:
            values = frame.pop(index)
            if not index.startswith("__index_level_"):  # stands in for no name, or one that is taken
                frame.insert(0, index, values)
    return frame

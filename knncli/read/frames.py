"""Tables from Python objects: DataFrames, and whatever converts to one."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from knncli.core.arrays import Floats
from knncli.core.errors import DataError, UsageError
from knncli.core.options.reading import ReadOptions
from knncli.read.blocks import FrameBlock
from knncli.read.expected import Expected
from knncli.read.spelling import LISTS, spelled_column
from knncli.read.table import ParsedColumn, Table, Wanted, distinct_names
from knncli.read.texts import name_key


def object_table(data: Any, options: ReadOptions, expected: Expected | None, wanted: Wanted | None) -> Table:
    name = "the array" if isinstance(data, np.ndarray) else f"the {type(data).__name__}"
    try:
        frame = _as_frame(data, expected)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} is not a table: {error}") from None
    # pandas numbers the columns of arrays and lists. A DataFrame's labels are the caller's own.
    has_header = frame is data or not isinstance(frame.columns, pd.RangeIndex)
    return frame_table(frame, name, options, wanted, has_header=has_header)


def _as_frame(data: Any, expected: Expected | None) -> Any:
    if not isinstance(data, pd.DataFrame | pd.Series) and hasattr(data, "to_pandas"):
        data = data.to_pandas()  # Arrow, Polars, xarray
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series):
        if expected is not None and _is_labelled_row(data, expected):
            return pd.DataFrame([data.to_dict()])
        return data.to_frame() if isinstance(data.name, str) else _unnamed_values(data.array, expected)
    if isinstance(data, Mapping):
        is_one_row = bool(data) and not all(map(pd.api.types.is_list_like, data.values()))
        return pd.DataFrame([dict(data)] if is_one_row else dict(data))
    if hasattr(data, "__arrow_c_stream__"):
        return pd.DataFrame.from_arrow(data)
    if hasattr(data, "__array__") and not isinstance(data, np.ndarray):
        data = np.asarray(data)
    if not isinstance(data, LISTS):
        raise UsageError(
            f"a table is a path, an open file, a DataFrame, an array, a dict or a list of rows, "
            f"not {type(data).__name__}"
        )
    if isinstance(data, np.ndarray) and data.dtype.names:
        return pd.DataFrame(data)
    is_flat = len(data) > 0 and all(map(pd.api.types.is_scalar, data))
    return _unnamed_values(data, expected) if is_flat else pd.DataFrame(data)


def _is_labelled_row(series: Any, expected: Expected) -> bool:
    """As `frame.iloc[0]` is."""
    labels = series.index
    return labels.inferred_type == "string" and not expected.names.isdisjoint(map(name_key, labels))


def _unnamed_values(values: Any, expected: Expected | None) -> Any:
    """A flat list is a column, unless queries need several: then it is one row."""
    is_row = expected is not None and 1 not in expected.widths
    return pd.DataFrame([list(values)]) if is_row else pd.Series(values).to_frame()


def frame_table(
    frame: Any, name: str, options: ReadOptions, wanted: Wanted | None = None, *, has_header: bool = True
) -> Table:
    frame = frame.copy(deep=False)  # pandas copies on write, so the caller's later changes stay out
    names = distinct_names([str(label) if has_header else "" for label in frame.columns])
    header = Table(name, names, [], {}, options, has_header=has_header, decimal=options.decimal)
    positions = set(wanted(header) if wanted else range(len(names)))
    columns = {at: _parsed(series) for at, (_, series) in enumerate(frame.items()) if at in positions}
    return replace(header, blocks=[FrameBlock(frame)] if len(frame) and names else [], columns=columns)


def _parsed(series: Any) -> ParsedColumn:
    if isinstance(series.dtype, pd.CategoricalDtype):
        return ParsedColumn(texts=spelled_column(series), categorical=True)
    kind = series.dtype.kind
    if kind in "iu" and not series.hasnans and (kind == "i" or not (series > np.iinfo(np.int64).max).any()):
        return ParsedColumn(series.to_numpy(np.int64))
    if kind in "iuf":
        return ParsedColumn(series.to_numpy(float, na_value=np.nan))
    if kind == "O" and (vectors := _vectors(series)) is not None:
        return ParsedColumn(vectors=vectors)
    return ParsedColumn(texts=spelled_column(series))


def _vectors(series: Any) -> Floats | None:
    """(rows, dimensions), if the cells are lists of numbers of one length. A missing list is a row of NaN."""
    if isinstance(series.dtype, pd.StringDtype):
        return None
    present = series.notna().to_numpy()
    cells = series[present].tolist()
    if not cells or not all(isinstance(cell, LISTS) for cell in cells):
        return None
    if len(set(map(len, cells))) > 1 or len(cells[0]) < 2 or not isinstance(cells[0][0], Real):
        return None
    vectors = np.full((len(series), len(cells[0])), np.nan)
    try:
        vectors[present] = cells
    except (TypeError, ValueError):  # text among the numbers
        return None
    return vectors

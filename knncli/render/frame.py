"""Results as one DataFrame, for notebooks. pandas is imported late, since the command line never needs it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from knncli.core.report import Reporter
from knncli.read.table import Table
from knncli.read.texts import Texts
from knncli.render.result_table import Field, Passthrough, ResultTable

if TYPE_CHECKING:
    import pandas as pd


def as_frame(results: Iterable[ResultTable], reporter: Reporter) -> "pd.DataFrame":
    """What the command line would say on standard error is in `attrs["notes"]`."""
    import pandas as pd

    frame = pd.concat([pd.DataFrame(_columns(result)) for result in results], ignore_index=True)
    frame.attrs["notes"] = reporter.notes
    return frame


def with_index_of(origin: object, frame: "pd.DataFrame", table: Table, kept: Sequence[int]) -> "pd.DataFrame":
    """The result with the index and the column labels of `origin`, if that is a DataFrame."""
    import pandas as pd

    if isinstance(origin, pd.DataFrame) and origin.shape == (len(frame), len(table.names)):
        frame.index = origin.index
        frame.columns = pd.Index([*origin.columns[list(kept)], *frame.columns[len(kept) :]])
    return frame


def _columns(result: ResultTable) -> dict[str, Any]:
    columns: list[Any] = []
    for part in result.parts:
        if isinstance(part, Field):
            columns.append(_strings(part.values) if isinstance(part.values, Texts) else part.values)
        elif isinstance(part, Passthrough) and part.positions:
            columns += _echoed(part)
    return dict(zip(result.names, columns, strict=True))


def _echoed(part: Passthrough) -> list[Any]:
    """Columns that came from a DataFrame keep their types."""
    arrays = [part.table.stored(position) for position in part.positions]
    as_text = [position for position, array in zip(part.positions, arrays, strict=True) if array is None]
    texts = iter(replace(part, positions=as_text).columns() if as_text else ())

    def column(array: Any) -> Any:
        if array is None:
            return _strings(next(texts))
        return array if part.rows is None else array.take(part.rows, allow_fill=True)

    return list(map(column, arrays))


def _strings(texts: Texts) -> Any:
    import pandas as pd

    return pd.Series(np.append(texts.levels, np.array([None]))[texts.codes]).infer_objects().array

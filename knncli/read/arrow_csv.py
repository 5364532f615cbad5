"""Split checked rows into columns with Arrow's CSV parser, which loads eight times as quickly as pandas.

Arrow's own conversions to NumPy would import pandas, so the arrays here are views of its buffers.
"""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from knncli.core.arrays import AnyArray, Bools, Ints, Strings
from knncli.core.frozen import frozen

MOST_LEVELS = 2**31 - 1


@frozen
class Numbers:
    values: AnyArray  # (rows,), int64 or float64, and arbitrary where a cell is missing
    missing: Bools | None  # (rows,), unless there is none


@frozen
class Dictionary:
    """Row i holds `text[offsets[codes[i]] : offsets[codes[i] + 1]]`, in UTF-8 that has no NUL."""

    codes: Ints  # (rows,), int32, numbered in order of first appearance
    offsets: Ints  # (levels + 1,)
    text: Ints  # (bytes,), uint8

    def levels(self) -> Strings:
        separated = np.insert(self.text, self.offsets[1:-1], 0)
        return np.array(separated.tobytes().decode().split("\0"), object)


def parse_columns(
    data: bytes,
    delimiter: str,
    width: int,
    positions: Sequence[int],
    as_text: Collection[int],
    likely_floats: Collection[int] = (),
    missing_markers: Sequence[str] = (),
    decimal: str = ".",
) -> list[Numbers | Dictionary | None]:
    """The columns at the distinct `positions`. Unless a column is in `as_text`, its type is inferred.

    Arrow tries several types before floats, so naming the `likely_floats` saves a third on a wide table.
    None is a column that Arrow took for something else, such as dates.
    """
    import pyarrow
    from pyarrow import csv

    names, text_type = list(map(str, range(width))), pyarrow.dictionary(pyarrow.int32(), pyarrow.string())
    text_types = {names[position]: text_type for position in as_text}

    def read(column_types: dict[str, Any]) -> Any:
        return csv.read_csv(
            pyarrow.BufferReader(data),
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
            csv.ParseOptions(delimiter=delimiter, newlines_in_values=b'"' in data, ignore_empty_lines=False),
            csv.ConvertOptions(
                check_utf8=False,
                include_columns=[names[position] for position in positions],
                column_types=column_types,
                null_values=missing_markers,
                true_values=[],
                false_values=[],
                decimal_point=decimal,
                auto_dict_encode=True,
                auto_dict_max_cardinality=MOST_LEVELS,
            ),
            pyarrow.system_memory_pool(),  # the default pool would keep what NumPy needs next
        )

    try:
        table = read(dict.fromkeys(map(names.__getitem__, likely_floats), pyarrow.float64()) | text_types)
    except pyarrow.ArrowInvalid:  # a word among the floats
        table = read(text_types)
    dtypes = {pyarrow.int64().id: np.int64, pyarrow.float64().id: np.float64}
    columns: list[Numbers | Dictionary | None] = []
    for column in table.columns:
        (array,) = column.chunks
        kind = array.type.id
        if kind in dtypes:
            columns.append(_numbers(array, dtypes[kind]))
        elif kind == text_type.id:
            columns.append(_dictionary(array))
        elif array.null_count == len(array):
            columns.append(Numbers(np.zeros(len(array)), np.ones(len(array), bool)))
        else:
            columns.append(None)
    return columns


def _numbers(array: Any, dtype: type) -> Numbers:
    validity, values = array.buffers()
    missing = None
    if array.null_count:
        missing = np.unpackbits(np.frombuffer(validity, np.uint8), count=len(array), bitorder="little") == 0
    return Numbers(np.frombuffer(values, dtype, len(array)), missing)


def _dictionary(array: Any) -> Dictionary:
    _, offsets, text = array.dictionary.buffers()
    offsets = np.frombuffer(offsets, np.int32, len(array.dictionary) + 1)
    codes = np.frombuffer(array.indices.buffers()[1], np.int32, len(array))
    return Dictionary(codes, offsets, np.frombuffer(text, np.uint8, offsets[-1]))

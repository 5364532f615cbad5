"""Typed values as the text that a CSV export would hold."""

import datetime
import json
from typing import Any

import numpy as np

from knncli.read.texts import Texts

LISTS = (list, tuple, np.ndarray)
_PLAIN_TYPES = (int, float, datetime.date, datetime.time, datetime.timedelta)  # of JSON and workbooks
_EXACT_WHOLE_FLOATS = 1e15  # below this, a whole float is written without its ".0"


def spelled(value: object) -> str:
    """Lists and mappings are written as JSON."""
    if isinstance(value, str):
        return value.replace("\0", "")
    if isinstance(value, (*LISTS, dict, set, frozenset)):
        return json.dumps(_for_json(value), ensure_ascii=False)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace").replace("\0", "\\x00")
    if _is_missing(value):
        return ""
    if isinstance(value, datetime.timedelta):
        value = value.total_seconds()
    if isinstance(value, float | np.floating):
        is_whole = value.is_integer() and abs(float(value)) < _EXACT_WHOLE_FLOATS
        return str(int(value)) if is_whole else str(value)
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(value)


def _is_missing(value: object) -> bool:
    if value is None or isinstance(value, _PLAIN_TYPES):
        return value is None or bool(value != value)  # NaN and NaT
    import pandas as pd

    return pd.isna(value) is True


def _for_json(value: object) -> object:
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        return value.astype(str).astype(float).tolist()  # through text, so that a float32 0.1 stays 0.1
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        return value.tolist()
    if isinstance(value, LISTS):
        return list(map(_for_json, value))
    if isinstance(value, set | frozenset):
        return sorted(map(_for_json, value), key=str)
    if isinstance(value, dict):
        return {spelled(key): _for_json(entry) for key, entry in value.items()}
    return value if value is None or isinstance(value, str | int | float) else spelled(value)


def spelled_column(series: Any) -> Texts:
    """Each distinct value of a Series is spelled once."""
    import pandas as pd

    is_categorical = isinstance(series.dtype, pd.CategoricalDtype)
    if series.dtype.kind == "O" and not is_categorical and pd.api.types.infer_dtype(series) != "string":
        return Texts.of([spelled(value) for value in series])  # lists have no hash, and 1 equals True
    codes, values = pd.factorize(series.array, use_na_sentinel=False)
    levels = Texts.of([spelled(value) for value in values])
    return Texts(levels.codes[codes], levels.levels)

"""Sheets as JSON. Input cells and labels stay strings, as typed; what knn computes is a number."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from json.encoder import encode_basestring

from knncli.core.ragged import starts_of
from knncli.render.sheet import Field, Nest, Sheet, expanded


def json_lines(sheets: Iterable[Sheet]) -> Iterator[str]:
    return ("\n".join(_objects(sheet)) + "\n" for sheet in sheets if len(sheet))


def json_array(sheets: Iterable[Sheet]) -> Iterator[str]:
    opened = False
    for sheet in sheets:
        if len(sheet):
            yield (",\n" if opened else "[\n") + ",\n".join(_objects(sheet))
            opened = True
    yield "\n]\n" if opened else "[]\n"


def _objects(sheet: Sheet) -> list[str]:
    columns = sheet.columns()
    keys = (encode_basestring(column.name).replace("%", "%%") for column in columns)
    template = "{" + ", ".join(f"{key}: %s" for key in keys) + "}"
    return list(map(template.__mod__, zip(*map(_values, columns), strict=True)))


def _values(column: Field | Nest) -> list[str]:
    if isinstance(column, Field):
        texts = column.spelled()
        levels = list(map(encode_basestring, texts.levels)) if column.is_text else texts.levels
        return expanded(texts.codes, levels, "null")
    if column.counts is None:
        return _objects(column.sheet)
    # A list of a single unnamed column is a list of bare values.
    bare = column.sheet.parts[0].names == [""]
    items = _values(column.sheet.columns()[0]) if bare else _objects(column.sheet)
    return [
        f"[{', '.join(items[start:stop])}]" for start, stop in pairwise(starts_of(column.counts).tolist())
    ]

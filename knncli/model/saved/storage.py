"""Saving and loading: a model's frozen dataclasses become a JSON tree whose leaves may be arrays.

Users keep these files. The name of each stored class and field is part of the format, so a new field needs a
default that keeps the old behaviour, and a rename needs a migration. tests/model/version1 guards that.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields, is_dataclass
from functools import cache
from importlib import import_module
from typing import IO, Any

import numpy as np

from knncli.core import csr
from knncli.core.arrays import AnyArray
from knncli.encode.sentences import SentenceModel
from knncli.model.diagnostics import LazyDiagnostics
from knncli.model.model import FittedModel
from knncli.model.saved.container import damaged, read_container, write_container
from knncli.model.saved.texts import PackedStrings, StoredTexts, narrowest
from knncli.model.searching import SearchTable
from knncli.neighbours.index import Index
from knncli.read.table import Table
from knncli.read.texts import Texts

# Loading builds only the dataclasses of these modules, and builds them from data alone.
_STORED_MODULES = (
    "core.points",
    "core.options.columns",
    "core.options.predicting",
    "core.options.reading",
    "metrics.metric",
    "neighbours.duplicates",
    "read.names",
    "read.style",
    "encode.categories",
    "encode.dataset",
    "encode.dense",
    "encode.embedding",
    "encode.encoder",
    "encode.features",
    "encode.inputs",
    "encode.scaling",
    "encode.schema",
    "encode.sentences",
    "encode.target",
    "encode.terms",
    "vote.reference",
    "vote.settings",
    "model.agghoo",
    "model.calibration",
    "model.diagnostics",
    "model.evaluation",
    "model.explaining",
    "model.intervals",
    "model.model",
    "model.predictor",
    "model.searching",
    "model.saved.texts",
    "model.training",
)


@cache
def _stored_classes() -> dict[str, type]:
    modules = [import_module(f"knncli.{name}") for name in _STORED_MODULES]
    return {
        name: found
        for module in modules
        for name, found in vars(module).items()
        if isinstance(found, type) and is_dataclass(found) and found.__module__ == module.__name__
    }


def save_model(model: FittedModel | SearchTable, file: IO[bytes]) -> None:
    writer = _Writer()
    document = writer.node(model)
    write_container(file, document, writer.arrays)


def load_model(
    path: str, relocate: Callable[[SentenceModel], SentenceModel] | None = None
) -> FittedModel | SearchTable:
    """`relocate` finds the sentence model that a feature names."""
    document, arrays = read_container(path)
    try:
        model = _Reader(arrays, relocate).value(document)
    except (ValueError, TypeError, KeyError, IndexError, AttributeError, RecursionError):
        raise damaged(path) from None
    if not isinstance(model, FittedModel | SearchTable):
        raise damaged(path)
    return model


def only_columns(table: Table, kept: Sequence[int]) -> Table:
    """The cells as typed of those columns. The others keep their names and places, and are empty."""
    empty = Texts(np.zeros(len(table), np.int32), np.array([""], object))
    columns = [table.text(at) if at in kept else empty for at in range(len(table.names))]
    return Table.of_texts(table.header, columns, table.options)


class _Writer:
    """A node is a JSON scalar or list, or an object whose `type` says how to read its other keys."""

    def __init__(self) -> None:
        self.arrays: list[AnyArray] = []
        self._nodes: dict[int, tuple[object, Any]] = {}  # by id, so that what is shared is stored once

    def node(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"type": "float", "value": str(value)}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, list):
            return [self.node(item) for item in value]
        if id(value) not in self._nodes:
            kind, parts = self._parts(value)
            children = {name: self.node(part) for name, part in parts.items()}
            # The value is kept alive, or a later one could get its id.
            self._nodes[id(value)] = value, {"type": kind, **children}
        return self._nodes[id(value)][1]

    def _parts(self, value: Any) -> tuple[str, dict[str, Any]]:
        if isinstance(value, np.ndarray) and value.dtype.kind in "OU":
            return "strings", {"packed": PackedStrings.of(value.tolist())}
        if isinstance(value, np.ndarray):
            self.arrays.append(value)
            return "array", {"place": len(self.arrays) - 1}
        if isinstance(value, tuple | range):
            return "tuple", {"items": list(value)}
        if isinstance(value, frozenset):
            return "set", {"items": sorted(value)}
        if isinstance(value, Mapping):
            return "dict", {"keys": list(value), "values": list(value.values())}
        if isinstance(value, Texts):
            return "texts", {
                "codes": narrowest(value.codes),
                "levels": PackedStrings.of(value.levels.tolist()),
            }
        if isinstance(value, Table):
            columns = [value.text(at) for at in range(len(value.names))]
            return "table", {"header": value.header, "columns": columns, "options": value.options}
        if isinstance(value, Index):
            return "index", {name: getattr(value, name) for name in ("points", "metric", "apart", "groups")}
        if isinstance(value, LazyDiagnostics):
            return self._parts(value.complete())
        if is_dataclass(value):
            # The public `Model` is stored as its base class.
            stored = next(kind for kind in type(value).__mro__ if kind in _stored_classes().values())
            return stored.__name__, {field.name: getattr(value, field.name) for field in fields(value)}
        return "csr", {
            "data": value.data,
            "indices": value.indices,
            "indptr": value.indptr,
            "width": value.shape[1],
        }


class _Reader:
    def __init__(
        self, arrays: Sequence[AnyArray], relocate: Callable[[SentenceModel], SentenceModel] | None
    ) -> None:
        self._plain: dict[str, Any] = {
            "float": lambda value: float(value),
            "array": lambda place: arrays[place],
            "strings": lambda packed: packed.unpacked(),
            "tuple": lambda items: tuple(items),
            "set": lambda items: frozenset(items),
            "dict": lambda keys, values: dict(zip(keys, values, strict=True)),
            "texts": StoredTexts,
            "table": Table.of_texts,
            "index": Index,
            "csr": _checked_csr,
        }
        if relocate is not None:
            self._plain["SentenceModel"] = lambda **parts: relocate(SentenceModel(**parts))

    def value(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.value(item) for item in node]
        if not isinstance(node, dict):
            return node
        build = self._plain.get(node["type"]) or _stored_classes()[node["type"]]
        return build(**{name: self.value(part) for name, part in node.items() if name != "type"})


def _checked_csr(**parts: Any) -> csr.Matrix:
    """SciPy's compiled code trusts the indices."""
    matrix = csr.from_parts(**parts)
    matrix.check_format()
    return matrix

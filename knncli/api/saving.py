"""Models to and from files, with the options that make sense beside a saved one."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import IO, Any

from knncli.core.errors import UsageError
from knncli.core.options.base import Names, flag
from knncli.core.options.columns import ColumnKeywords, TargetKeywords
from knncli.core.options.predicting import FitKeywords
from knncli.core.report import Reporter
from knncli.encode.sentences import SentenceModel
from knncli.model.model import FittedModel
from knncli.model.saved.storage import load_model, only_columns, save_model
from knncli.model.searching import SearchTable
from knncli.model.training import id_position

Path = str | os.PathLike[str]

_FETCHING = ("embed", "embed_model")  # beside a saved model, these only say where its sentence model is
_FITTING = [
    name
    for keywords in (TargetKeywords, FitKeywords, ColumnKeywords)
    for name in keywords.__annotations__
    if name not in _FETCHING
]


def write_model(model: FittedModel | SearchTable, keep: Names | None, file: IO[bytes]) -> None:
    """With the compared columns, the target, the rows' id, and those that `keep` names."""
    if isinstance(model, SearchTable):
        # Any identifier may be what a query is matched on, so all are kept.
        named = model.table.find_all(keep or (), "--keep")
        kept = sorted({*model.schema.positions, *model.schema.left_out, *named})
        save_model(replace(model, table=only_columns(model.table, kept), kept=kept), file)
        return
    training = model.training
    positions = {*model.schema.positions, model.target.position, *training.find_kept(keep or ())}
    if (identifier := id_position(model.schema)) is not None:
        positions.add(identifier)
    kept = sorted(positions)
    training = replace(training, table=only_columns(training.table, kept), kept=kept, summary=())
    save_model(replace(model, training=training), file)


def open_model(path: Path, keywords: Mapping[str, Any], reporter: Reporter) -> FittedModel | SearchTable:
    path = os.fspath(path)
    for name in _FITTING:
        if keywords.get(name) is not None:
            raise UsageError(
                f"{flag(name)} would change the fit, and {path} is fitted already. Fit the table again"
            )
    if not any(keywords.get(name) for name in _FETCHING):
        return load_model(path)  # which never starts a download, since a stranger's file could name anything

    def fetched(sentence_model: SentenceModel) -> SentenceModel:
        return sentence_model.refetched(keywords.get("embed_model"), reporter)

    model = load_model(path, fetched)
    if not any(feature.sentence_model for feature in model.schema.features):
        raise UsageError(
            f"--embed would change the fit, and {path} was fitted without it. Fit the table again"
        )
    return model


def open_predictor(path: Path, keywords: Mapping[str, Any], reporter: Reporter) -> FittedModel:
    if not isinstance(model := open_model(path, keywords, reporter), FittedModel):
        raise UsageError(f"{os.fspath(path)} was saved with --no-target, so only knn search can use it")
    return model

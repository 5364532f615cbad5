"""knn fit, from a table or a saved model to its report."""

from collections.abc import Mapping
from typing import Any

from knncli.api.fitting import fitted, read_training_set
from knncli.api.saving import open_predictor
from knncli.core.errors import UsageError
from knncli.core.options.base import flag
from knncli.core.options.columns import ColumnOptions, DistanceKeywords, DistanceOptions, TargetKeywords
from knncli.core.options.predicting import FitKeywords
from knncli.core.options.reading import ReadKeywords, ReadOptions
from knncli.core.report import Reporter
from knncli.encode.target import Target
from knncli.model.answering import class_named
from knncli.model.model import FittedModel
from knncli.model.saved.container import is_model_file
from knncli.model.searching import SearchTable, fit_table
from knncli.read.reader import Origin, read_table
from knncli.render.report import report_of

_NEED_A_TARGET = [
    name
    for name in (*TargetKeywords.__annotations__, *FitKeywords.__annotations__, "positive")
    if name not in DistanceKeywords.__annotations__
]


def fit_and_report(
    origin: Origin, keywords: Mapping[str, Any], reporter: Reporter
) -> tuple[FittedModel, dict[str, Any]]:
    if is_model_file(origin):
        if given := [name for name in ReadKeywords.__annotations__ if name in keywords]:
            raise UsageError(f"{flag(given[0])} says how to read a table, and {origin} is a model")
        model = open_predictor(origin, keywords, reporter)
        positive = positive_class(keywords.get("positive"), model.target)
    else:
        training = read_training_set(origin, keywords, reporter)
        # A fault in these shows before the long work of fitting.
        positive = positive_class(keywords.get("positive"), training.data.target)
        training.find_kept(keywords.get("keep") or ())
        reporter.note_each(training.summary)
        model = fitted(training, reporter)
    reporter.note_each(model.notes)
    with reporter.stage("Validating"):
        return model, report_of(model, positive)


def positive_class(label: object, target: Target) -> int | None:
    if label is None:
        return None
    if target.classes is not None and len(target.classes) != 2:
        raise UsageError(f"--positive needs two classes here, and {target.name} has {len(target.classes)}")
    return class_named(str(label), target)


def fit_without_target(origin: Origin, keywords: Mapping[str, Any], reporter: Reporter) -> SearchTable:
    if given := [name for name in _NEED_A_TARGET if name in keywords]:
        raise UsageError(f"--no-target cannot take {flag(given[0])}, which is about predicting one")
    table = read_table(origin, ReadOptions.of(keywords), reporter)
    return fit_table(table, ColumnOptions.of(keywords), DistanceOptions.of(keywords), reporter)

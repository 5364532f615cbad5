"""From a table and its options to a fitted model, with notes on what was chosen and how good it is."""

import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.core.errors import DataError
from knncli.core.options.columns import ColumnOptions, TargetOptions
from knncli.core.options.predicting import FitOptions
from knncli.core.options.reading import ReadOptions
from knncli.core.report import Reporter
from knncli.core.wording import counted, quoted
from knncli.encode.dataset import Dataset, read_training
from knncli.metrics.metric import definition
from knncli.model.model import FittedModel, fit_model
from knncli.model.training import TrainingSet
from knncli.read.reader import Origin, read_table
from knncli.read.table import Table
from knncli.tuning import keys
from knncli.vote.settings import check_fits


def read_training_set(origin: Origin, keywords: Mapping[str, Any], reporter: Reporter) -> TrainingSet:
    options, columns, target = FitOptions.of(keywords), ColumnOptions.of(keywords), TargetOptions.of(keywords)
    table = read_table(origin, ReadOptions.of(keywords), reporter)
    group_at, time_at = key_positions = keys.key_positions(table, options.group_column, options.time_column)
    reserved = keys.set_aside(table, key_positions, columns)
    training = read_training(table, reporter, columns, target, definition(options.metric), reserved)
    data = training.data
    check_fits(data, options.balance, [options.metric], [options.scale])
    if group_at is not None:
        data = replace(data, groups=_groups(table, group_at, data.rows))
    times = None if time_at is None else _times(table, time_at, data.rows)
    if options.k is not None and options.k > len(data.rows):
        raise DataError(
            f"-k {options.k} is more than the {counted(len(data.rows), 'training row')} in {table.name}"
        )
    return TrainingSet(
        table, range(len(table.names)), data, times, options, _typed_classes(table, data), training.summary
    )


def _groups(table: Table, position: int, rows: Ints) -> Ints:
    """Each row's group: (table rows,). A row that has none is a group of its own."""
    groups = keys.read_groups(table, position)
    groups = np.where(np.isnan(groups), len(groups) + np.arange(len(groups)), groups)
    if np.ptp(groups[rows]) == 0:
        raise DataError(f"--group-column: {quoted(table.names[position])} needs at least 2 groups")
    return groups.astype(np.intp)


def _times(table: Table, position: int, rows: Ints) -> Floats:
    """Each row's time, or NaN: (table rows,)."""
    times = keys.read_times(table, position)
    if not np.fmin.reduce(times[rows]) < np.fmax.reduce(times[rows]):
        raise DataError(f"--time-column: {quoted(table.names[position])} needs at least 2 moments")
    return times


def _typed_classes(table: Table, data: Dataset) -> list[object] | None:
    """Each class as the number or truth value that a frame held. None for text."""
    stored = table.stored(data.target.position) if data.class_count else None
    if stored is None:
        return None
    classes, examples = np.unique(data.y, return_index=True)
    labels = np.asarray(stored.take(examples[classes >= 0]))
    return labels.tolist() if labels.dtype.kind in "biuf" else None


def fitted(training: TrainingSet, reporter: Reporter) -> FittedModel:
    with reporter.stage("Fitting" if training.options.k else "Tuning"):
        return fit_model(training)


def describe(model: FittedModel, reporter: Reporter, *, is_narrowed: bool) -> None:
    """What predict says of the model that answers. A narrowed one compares only what -q names."""
    options = model.training.options
    reporter.note_each(model.notes)
    if options.agghoo:
        from knncli.model.agghoo import HELD_OUT

        ks = ", ".join(str(member.setting.k) for member in model.members)
        reporter.note(f"agghoo: {len(model.members)} splits holding out {HELD_OUT:.0%} chose k = {ks}")
    if model.is_self_tuned or options.group_column or options.time_column:
        _describe_validation(model, reporter, is_narrowed)
    for text in model.warnings:
        reporter.warn(text)


def _describe_validation(model: FittedModel, reporter: Reporter, is_narrowed: bool) -> None:
    from knncli.render.expectations import doubts, expectation, forward_expectation

    parts = []
    if model.is_self_tuned:
        words = model.setting.arguments()
        if is_narrowed:
            words += ["--features", ",".join(feature.name for feature in model.schema.features)]
        parts.append(f"chose {shlex.join(words)}")
    with reporter.stage("Validating"):
        if expected := expectation(model):
            parts.append(expected)
        if parts:
            reporter.note("; ".join(parts))
        if reporter.listening and (later := forward_expectation(model)):
            reporter.note(later)
    for text in doubts(model):
        reporter.warn(text)

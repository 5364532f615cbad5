"""Predictions on a terminal: each of a few queries with its neighbours, or a table of many."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
from rich.console import RenderableType
from rich.text import Text

from knncli.core.wording import counted, listed, shortened
from knncli.decide.explaining import as_shares
from knncli.render.grid import Column, View, columns_of, grid, more_rows, readable, tables
from knncli.render.literal import one_line
from knncli.render.predictions import Batch, extras, feature_names, kept, prediction_field, sheet_of
from knncli.render.sheet import Echo, Sheet

NEIGHBOURS_UNASKED = 10


def screens(batches: Iterator[Batch], view: View) -> Iterator[RenderableType]:
    first = next(batches)
    if not first.k:
        yield from tables((sheet_of(batch, nested=False) for batch in chain([first], batches)), view)
        return
    hidden = 0
    for batch in chain([first], batches):
        shown = 0 if hidden else min(len(batch), view.most_rows // 4)
        for query in range(shown):
            yield from _neighbourhood(batch, query, view)
        hidden += len(batch) - shown
    if hidden:
        yield more_rows(hidden, "more query", "more queries")


def _neighbourhood(batch: Batch, query: int, view: View) -> Iterable[RenderableType]:
    yield Text()
    yield _headline(batch, query, view)
    if query not in batch.answered:
        return
    answers, at = batch.answers, int(np.searchsorted(batch.answered, query))
    assert answers is not None and answers.row is not None and answers.more_tied is not None
    assert answers.distance is not None and answers.weight is not None
    count = min(batch.k, view.most_rows if batch.options.neighbours else NEIGHBOURS_UNASKED)
    rows, data, train = answers.row[at, :count], batch.training.data, batch.training.table
    target, *cells = columns_of(
        Sheet([Echo(train, [data.target.position, *_telling_columns(batch)], rows)]), slice(None)
    )
    columns = [
        Column("row", [str(row + 1) for row in rows], style="dim"),
        Column("distance", readable(answers.distance[at, :count])),
        Column("vote", [f"{weight:.1%}" for weight in answers.weight[at, :count]]),
        replace(target, optional=False, style="bold"),
    ]
    if answers.adjusted is not None:
        columns.append(Column("adjusted", readable(answers.adjusted[at, :count])))
    yield grid([*columns, *cells], view.width)
    if count < batch.k:
        share = answers.weight[at, count:].sum()
        rest = f"… and {counted(batch.k - count, 'more neighbour')}, with {share:.0%} of the vote"
        yield Text(rest + "; --neighbours lists them" * (not batch.options.neighbours), "dim")
    if answers.more_tied[at]:
        yield Text(
            f"Tied with the last, and sharing its vote: {counted(answers.more_tied[at], 'more row')}", "dim"
        )
    if batch.yardstick is not None and answers.contributions is not None:
        parts = answers.weight[at] @ answers.contributions[at] / answers.weight[at].sum()
        names, shares = feature_names(batch), as_shares(parts)
        if near := [names[feature] for feature in batch.yardstick.near_on(parts) if feature >= 0]:
            yield Text.assemble(("Near on ", "green"), one_line(", ".join(near)))
        if far := [f"{names[f]} ({shares[f]:.0%})" for f in batch.yardstick.far_on(parts) if f >= 0]:
            yield Text.assemble(("Distance comes from ", "yellow"), one_line(", ".join(far)))


def _telling_columns(batch: Batch) -> list[int]:
    """The compared columns first, those that count most leading, in case not all fit."""
    data, positions = batch.training.data, list(kept(batch.training.table, batch.options))
    if batch.options.keep is None:
        weights = (
            np.ones(len(data.features)) if batch.yardstick is None else batch.yardstick.importance.round(2)
        )
        rank = {feature.position: -1 - weight for feature, weight in zip(data.features, weights, strict=True)}
        positions.sort(key=lambda position: rank.get(position, 0))
    return [position for position in positions if position != data.target.position]


def _headline(batch: Batch, query: int, view: View) -> Text:
    fields = Sheet([prediction_field(batch), *extras(batch)])
    values = {column.name: column.cells[0] for column in columns_of(fields, slice(query, query + 1))}
    cells = batch.table.cells(np.array([batch.rows.start + query]))[0]
    given = ", ".join(f"{name}={cell}" for name, cell in zip(batch.table.names, cells, strict=True) if cell)
    line = Text(one_line(shortened(f"Query {batch.numbers[query]}: {given}", view.width)) + "\n")
    prediction = values.pop("prediction")
    line.append(f"{one_line(batch.training.data.target.name)}: ").append(
        prediction or "no prediction", "bold green"
    )
    shares = {name[2:]: float(share) for name, share in values.items() if name.startswith("p_") and share}
    if values.get("lower"):
        line.append(f"  ({batch.options.interval or 0:.0%} interval: {values['lower']} to {values['upper']})")
    elif shares:
        likeliest = sorted(filter(shares.__getitem__, shares), key=lambda name: -shares[name])
        line.append(f"  ({one_line(listed(f'{name} {shares[name]:.0%}' for name in likeliest))})")
    elif values.get("confidence"):
        line.append(f"  ({float(values['confidence']):.0%} of the vote)")
    return line

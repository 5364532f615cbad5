"""Predictions on a terminal: each of a few queries with its neighbours, or a table of many."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
from rich.console import RenderableType
from rich.text import Text

from knncli.core.arrays import Floats, Ints
from knncli.core.wording import counted, listed, shortened
from knncli.model.explaining import as_shares
from knncli.model.predictions import Predictions
from knncli.model.training import id_position
from knncli.render.answers import shown_numbers
from knncli.render.grid import Column, View, columns_of, grid, more_rows, readable
from knncli.render.literal import one_line
from knncli.render.predictions import (
    Batch,
    extras,
    neighbour_columns,
    prediction_field,
    push_reasons,
    query_columns,
)
from knncli.render.result_table import Field, Passthrough, ResultTable

NEIGHBOURS_SHOWN = 7  # unless -k or --neighbours asks for more
NEIGHBOURS_BESIDE_REASONS = 5  # with --explain
MOST_NEIGHBOURS_SHOWN = 100
LINES_PER_QUERY = 4  # at the least
WIDEST_VALUE = 18
LINES_AROUND_A_TABLE, LINES_OF_SCORES, FEWEST_ROWS = 12, 7, 5  # notes, header, footers and prompt


def screens(batches: Iterator[Batch], view: View) -> Iterator[RenderableType | None]:
    first = next(batches)
    if not first.k:
        yield from _tables(first, batches, view)
        return
    hidden = 0
    for batch in chain([first], batches):
        queries = batch.answered.tolist() if batch.options.fill else range(len(batch))
        shown = 0 if hidden else min(len(queries), view.most_rows // LINES_PER_QUERY)
        for query in queries[:shown]:
            yield from _neighbourhood(batch, query, view)
        hidden += len(queries) - shown
        yield None
    if hidden:
        yield more_rows(hidden, "more query", "more queries")


def _tables(first: Batch, rest: Iterator[Batch], view: View) -> Iterator[RenderableType | None]:
    """Each batch as it comes, until one is too long. The others are only counted, and give None."""
    most_rows, hidden = view.most_rows, 0
    if view.height is not None:
        room = view.height - LINES_AROUND_A_TABLE
        if first.queries.truth is not None:
            room -= LINES_OF_SCORES
        most_rows = max(room, FEWEST_ROWS)
    for batch in chain([first], rest):
        # For --fill, a screen is better spent on the rows that were filled.
        queries = batch.answered if batch.options.fill else np.arange(len(batch))
        shown = queries[: 0 if hidden else most_rows]
        yield grid(_listing(batch, shown), view.width) if len(shown) or batch is first else None
        hidden += len(queries) - len(shown)
    if hidden:
        yield more_rows(hidden)


def _listing(batch: Batch, queries: Ints) -> list[Column]:
    """Those queries' own cells, then their answers. The true target is the last cell to be dropped."""
    options, target = batch.options, batch.model.target
    positions = [] if options.lists_neighbours else query_columns(batch.table, options)
    parts: list[Field | Passthrough] = [batch.passthrough(positions)]
    if options.fill:
        parts = [
            Field("row", batch.numbers),
            batch.passthrough([at for at in positions if at != target.position]),
        ]
    cells = columns_of(ResultTable([part.take(queries) for part in parts]), slice(None))
    cells = [replace(column, priority=2) if column.name == target.name else column for column in cells]
    return cells + _answer_columns(batch, queries)


def _answer_columns(batch: Batch, queries: Ints) -> list[Column]:
    """The prediction, and what follows it."""
    fields = [field.take(queries) for field in [prediction_field(batch), *extras(batch)]]
    first, *others = columns_of(ResultTable(fields), slice(None))
    columns = [replace(first, style="bold", optional=False), *others]
    if batch.model.target.classes is not None:
        return columns
    numbers = (shown_numbers(batch.model, np.asarray(field.values)) for field in fields)
    return [replace(column, cells=cells) for column, cells in zip(columns, numbers, strict=True)]


def _neighbourhood(batch: Batch, query: int, view: View) -> Iterator[RenderableType]:
    yield Text()
    yield _headline(batch, query)
    if query not in batch.answered:
        return
    answers, at = batch.answers, int(np.searchsorted(batch.answered, query))
    assert answers is not None and answers.weight is not None and answers.more_tied is not None
    count = min(batch.k, _most_neighbours(batch, view))
    typed = batch.table.cells(np.array([batch.rows.start + query]))[0]
    cells = {position: one_line(typed[place]) for position, place in batch.queries.matched.items()}
    yield grid(_neighbour_columns(batch, answers, at, count, cells), view.width, marked=[0])
    if count < batch.k:
        share = answers.weight[at, count:].sum()
        rest = f"… and {counted(batch.k - count, 'more neighbour')}, with {share:.0%} of the vote"
        yield Text(rest if batch.options.neighbours else f"{rest}; --neighbours lists them", "dim")
    elif answers.more_tied[at]:
        yield Text(
            f"Tied with the last, and sharing its vote: {counted(answers.more_tied[at], 'more row')}", "dim"
        )
    if batch.options.explain:
        yield from _reasons(batch, answers, at, cells)


def _most_neighbours(batch: Batch, view: View) -> int:
    if batch.model.training.options.k:
        return max(MOST_NEIGHBOURS_SHOWN, view.most_rows)
    if batch.options.neighbours:
        return view.most_rows
    return NEIGHBOURS_BESIDE_REASONS if batch.options.explain else NEIGHBOURS_SHOWN


def _neighbour_columns(
    batch: Batch, answers: Predictions, at: int, count: int, asked: dict[int, str]
) -> list[Column]:
    """The first `count` neighbours under a line for the query, whose cells are `asked`."""
    assert answers.row is not None and answers.distance is not None and answers.weight is not None
    rows, training = answers.row[at, :count], batch.model.training
    positions = [training.data.target.position, *_columns_by_relevance(batch)]
    target, *others = columns_of(ResultTable([Passthrough(training.table, positions, rows)]), slice(None))
    target, *others = (
        replace(column, cells=[asked.get(position, ""), *column.cells])
        for column, position in zip([target, *others], positions, strict=True)
    )
    columns = [
        Column("row", ["query", *(str(row + 1) for row in rows)], style="dim"),
        Column("distance", ["", *readable(answers.distance[at, :count], 3)]),
        Column("vote", ["", *(f"{weight:.1%}" for weight in answers.weight[at, :count])]),
        replace(target, optional=False, style="bold"),
    ]
    if answers.adjusted is not None:
        columns.append(Column("adjusted", ["", *shown_numbers(batch.model, answers.adjusted[at, :count])]))
    return columns + others


def _columns_by_relevance(batch: Batch) -> list[int]:
    """In case not all fit: the rows' id, then the compared columns that matter most, then the rest."""
    model, positions = batch.model, list(neighbour_columns(batch.model.training, batch.options))
    if batch.options.keep is None:
        relevance: Floats = np.zeros(len(model.schema.features))
        if batch.options.explain:
            relevance = model.diagnostics.importance
        elif model.encoder.embedding is not None:
            relevance = model.diagnostics.distance_baseline.typical
        compared = [model.schema.positions[at] for at in np.argsort(-relevance, kind="stable")]
        named = [] if (position := id_position(model.schema)) is None else [position]
        positions = list(dict.fromkeys([*named, *compared, *positions]))
    return [position for position in positions if position != model.target.position]


def _reasons(batch: Batch, answers: Predictions, at: int, asked: dict[int, str]) -> Iterator[Text]:
    assert answers.pushes is not None and answers.contributions is not None and answers.weight is not None
    names, positions, pushes = batch.feature_names, batch.model.schema.positions, answers.pushes[at]
    if batch.model.target.classes is None:
        amounts = shown_numbers(batch.model, np.abs(pushes))
    else:
        amounts = [f"{push:.0%}" for push in np.abs(pushes)]
    directions = ("Pushed up by ", "+", "green"), ("Pushed down by ", "−", "red")
    for (label, sign, colour), features in zip(directions, push_reasons(pushes).values(), strict=True):
        named = features[features >= 0]
        cells = [shortened(asked.get(positions[one]) or "missing", WIDEST_VALUE) for one in named]
        phrases = [
            f"{names[one]}={cell} ({sign}{amounts[one]})" for one, cell in zip(named, cells, strict=True)
        ]
        yield from _line(label, colour, phrases)
    parts = np.average(answers.contributions[at], axis=0, weights=answers.weight[at])
    baseline, shares = batch.model.diagnostics.distance_baseline, as_shares(parts)
    yield from _line("Near on ", "cyan", [names[one] for one in baseline.near_on(parts) if one >= 0])
    far = [f"{names[one]} ({shares[one]:.0%})" for one in baseline.far_on(parts) if one >= 0]
    yield from _line("Distance comes from ", "yellow", far)


def _line(label: str, colour: str, phrases: Sequence[str]) -> Iterator[Text]:
    if phrases:
        yield Text.assemble((label, colour), one_line(", ".join(phrases)))


def _headline(batch: Batch, query: int) -> Text:
    prediction, *others = _answer_columns(batch, np.array([query]))
    values = {column.name: column.cells[0] for column in others}
    line = Text(f"{'Row' if batch.options.fill else 'Query'} {batch.numbers[query]}, ")
    line.append(f"{one_line(batch.model.target.name)}: ").append(
        prediction.cells[0] or "no prediction", "bold green"
    )
    shares = {name[2:]: float(share) for name, share in values.items() if name.startswith("p_") and share}
    if values.get("lower"):
        line.append(f"  ({batch.options.interval or 0:.0%} interval: {values['lower']} to {values['upper']})")
    elif shares:
        likeliest = sorted((name for name in shares if shares[name]), key=lambda name: -shares[name])
        phrases = (f"{name} {_percent(shares[name], batch)}" for name in likeliest)
        line.append(f"  ({one_line(listed(phrases))})")
    elif values.get("confidence"):
        what = "likely" if batch.model.is_self_tuned else "of the vote"
        line.append(f"  ({_percent(float(values['confidence']), batch)} {what})")
    return line


def _percent(share: float, batch: Batch) -> str:
    """A calibrated probability is never certain, and rounding must not make it so."""
    if batch.model.is_self_tuned and not 0.005 < share < 0.995:
        return "over 99%" if share > 0.5 else "under 1%"
    return f"{share:.0%}"

"""tune-k on a terminal: the scores beside their chart, then what to make of them."""

from collections.abc import Iterator

import numpy as np
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from knncli.render.chart import chart
from knncli.render.grid import COLUMN_SPACING, Column, View, grid, more_rows
from knncli.render.literal import one_line
from knncli.render.scoreboard import summary, varying
from knncli.render.scores import confusion_lines, figure
from knncli.tuning.grid import Tuning
from knncli.tuning.scores import ERRORS

NARROWEST_CHART, WIDEST_CHART = 36, 72
CHART_LINES = 8
WHOLE_CURVE = 25  # values of k that are all listed, if nothing else varies


def screen(tuning: Tuning, command: str, view: View) -> Iterator[RenderableType]:
    ranked = np.argsort(tuning.means * (1 if tuning.score in ERRORS else -1), kind="stable")
    count = max(view.most_rows, WHOLE_CURVE) if len(tuning.lines) == 1 else view.most_rows // 2
    shown = np.union1d(ranked[:count], [tuning.best])
    settings = [tuning.settings[at] for at in shown]
    columns = [
        Column("", ["*" if at == tuning.best else "" for at in shown]),
        *(
            Column(name, [str(getattr(setting, name)) for setting in settings])
            for name in ["k", *varying(tuning)]
        ),
        Column(tuning.score, list(map(figure, tuning.means[shown]))),
        Column("std", list(map(figure, tuning.spreads[shown]))),
    ]
    table = grid(columns, view.width, marked=np.flatnonzero(shown == tuning.best).tolist())
    room = view.width - sum(column.width + COLUMN_SPACING for column in columns) - 2
    beside = room >= NARROWEST_CHART
    room = min(room if beside else view.width, WIDEST_CHART)
    pictures: list[RenderableType] = [chart(tuning, room, CHART_LINES)] if len(tuning.best_line) > 1 else []
    if tuning.confusions is not None and tuning.classes is not None:
        pictures.append(
            Text("\n".join(confusion_lines(tuning.confusions[tuning.best], tuning.classes, room)))
        )
    if beside:
        layout = Table.grid(padding=(0, 3))
        layout.add_row(table, Group(*pictures))
        yield layout
    else:
        yield from [table, *pictures]
    if len(shown) < len(ranked):
        yield more_rows(len(ranked) - len(shown), "worse setting")
    best, *rest = summary(tuning)
    yield Text(best, "bold")
    yield Text("\n".join(rest))
    yield Text("To use it, add a file of queries or -q to:", "dim")
    # The terminal wraps it, so that a copy holds no line break.
    yield Text(one_line(command), "cyan", no_wrap=True, overflow="ignore")

"""audit on a terminal: the worst rows of each kind, with the neighbour and the columns that make the case."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

import numpy as np
from rich.cells import cell_len
from rich.console import RenderableType
from rich.text import Text

from knncli.core.arrays import Ints
from knncli.core.wording import counted, shortened
from knncli.model.audit.outliers import Case
from knncli.read.numbers import is_missing
from knncli.render.findings import Findings, Labels
from knncli.render.grid import COLUMN_SPACING, Column, View, grid, readable
from knncli.render.literal import one_line

LINES_AROUND = 1  # beyond those that `View.most_rows` leaves for the notes
LINES_OF_A_HEADING = 3
MOST_CASES = 20  # of each kind
WIDEST_CELL = 14


def cases_that_fit(most_rows: int, has_target: bool) -> int:
    sections = 3 if has_target else 2
    return min((most_rows - LINES_AROUND) // sections - LINES_OF_A_HEADING, MOST_CASES)


def screen(findings: Findings, view: View) -> Iterator[RenderableType]:
    if findings.labels is not None:
        yield from _labels(findings, findings.labels, view)
    rows = _rows(findings.outliers)
    yield _title("Outliers", "the rows farthest from the others")
    scores = Column("score", readable(findings.outlier_score[rows], 3), style="bold")
    yield _section(findings, findings.outliers, [scores], "differs in", view)
    repeats = int(np.count_nonzero(findings.nearest_distance == 0))
    summary = f"{counted(repeats, 'row')} at distance 0 from another" if repeats else "the closest pairs"
    yield _title("Near-duplicates", summary)
    distances = Column(
        "distance", readable(findings.nearest_distance[_rows(findings.duplicates)], 3), style="bold"
    )
    yield _section(findings, findings.duplicates, [distances], "differs in", view)
    yield Text("To get every row's scores, pipe the output or use -o FILE.csv", "dim")


def _labels(findings: Findings, labels: Labels, view: View) -> Iterator[RenderableType]:
    data, rows = labels.data, _rows(labels.worst)
    name, classes = shortened(one_line(data.target.name), WIDEST_CELL), data.target.classes
    if classes is None:
        yield _title("Doubtful values", "the farthest from what their neighbours predict")
        predictions, doubts = readable(labels.prediction[rows]), readable(labels.doubt[rows], 2)
    else:
        differ = np.count_nonzero(labels.prediction[data.rows] != data.y[data.rows])
        yield _title("Doubtful labels", f"the neighbours outvote {differ:,} of {len(data.rows):,}")
        predictions = [_brief(label) for label in classes[labels.prediction[rows]]]
        doubts = [f"{doubt:.2f}" for doubt in labels.doubt[rows]]
    if len(rows):
        given = [_brief(cell) for cell in findings.table.cells(rows)[:, data.target.position]]
        columns = [
            Column("doubt", doubts, style="bold"),
            Column(name, given),
            Column("predicted", predictions),
        ]
        yield _section(findings, labels.worst, columns, "alike in", view)


def _title(name: str, summary: str) -> Text:
    return Text.assemble((name, "bold cyan"), f": {summary}")


def _rows(cases: Sequence[Case]) -> Ints:
    return np.array([case.row for case in cases], np.intp)


def _brief(cell: str) -> str:
    return shortened(one_line(cell.strip()), WIDEST_CELL) or "missing"


def _section(
    findings: Findings, cases: Sequence[Case], own: list[Column], relation: str, view: View
) -> RenderableType:
    """A line per case: its row, the section's `own` columns, its neighbour, and how the two are related."""
    table = findings.table
    cells, others = table.cells(_rows(cases)), table.cells(np.array([case.neighbour for case in cases]))
    columns = [
        Column("row", [str(case.row + 1) for case in cases]),
        *(Column(_brief(table.names[at]), list(map(_brief, cells[:, at]))) for at in findings.shown),
        *own,
        Column("near", [str(case.neighbour + 1) for case in cases]),
    ]
    room = view.width - sum(column.width + COLUMN_SPACING for column in columns)
    reasons = []
    for case, row, other in zip(cases, cells, others, strict=True):
        # A missing cell makes no case, unless nothing else does.
        filled = [
            at for at in case.positions if not (is_missing(table, row[at]) or is_missing(table, other[at]))
        ]
        positions = filled or case.positions
        reasons.append(_fitted([_compared(table.names[at], row[at], other[at]) for at in positions], room))
    heading = f"{relation} (near row's value)"
    return grid([*columns, Column(heading if len(heading) <= room else relation, reasons)], view.width)


def _compared(name: str, own: str, other: str) -> str:
    name, own, other = shortened(one_line(name), 2 * WIDEST_CELL), own.strip(), other.strip()
    if own == other:
        return f"{name} {_brief(own)}"
    if max(len(own), len(other)) > WIDEST_CELL:  # show them from the first word that differs
        pairs = zip(own.split()[:-1], other.split()[:-1], strict=False)
        if shared := len(list(takewhile(lambda pair: pair[0] == pair[1], pairs))):
            own, other = ("…" + " ".join(cell.split()[shared:]) for cell in (own, other))
    return f"{name} {_brief(own)} ({_brief(other)})"


def _fitted(phrases: Sequence[str], room: int) -> str:
    """As many as fit, and at least the first."""
    count = max((n for n in range(len(phrases) + 1) if cell_len(", ".join(phrases[:n])) <= room), default=0)
    return shortened(", ".join(phrases[: max(count, 1)]) or "no compared column", max(room, WIDEST_CELL))

"""A model's report on one screen: the scores beside the columns that matter, then the mistakes."""

import shlex
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

import numpy as np
from rich.cells import cell_len, set_cell_size
from rich.text import Text

from knncli.core.wording import counted, shortened
from knncli.model.evaluation import Evaluation
from knncli.model.model import FittedModel
from knncli.render.expectations import SCORE_LABELS, checked_on, forward_expectation, score_figures
from knncli.render.grid import View
from knncli.render.literal import one_line
from knncli.render.scores import aligned, confusion_lines

MOST_BARS = 5
BAR_CELLS, NAME_CELLS = 10, 18
SMALLEST_SHARE = 0.005
GUTTER = 4
EIGHTHS = " ▏▎▍▌▋▊▉"

Block = list[Text]  # a heading and its lines


def screen(model: FittedModel, report: dict[str, Any], view: View) -> Iterator[Text]:
    evaluation = model.diagnostics.evaluation
    how = "--agghoo, scored as its median predictor: " if model.training.options.agghoo else ""
    yield Text.assemble(
        (one_line(model.target.name), "bold green"),
        f" from {counted(report['rows'], 'row')}, with ",
        (how + shlex.join(model.setting.arguments()), "cyan"),
    )
    if evaluation is None:
        yield Text("No row can be held out, so there is no score.")
        return
    yield Text(f"Validated on {checked_on(model, evaluation)}; ± is a 95% margin.", "dim")
    yield from _beside(_scores(evaluation), _bars(report["importance"]), view.width)
    if "confusion" in report:
        names = np.array(report["classes"], object)
        matrix = _block(confusion_lines(np.array(report["confusion"]), names, view.width))
        yield from _beside(matrix, _threshold_lines(report), view.width)
    if later := forward_expectation(model):
        yield Text(one_line(later[0].upper() + later[1:]))


def _block(lines: list[str]) -> Block:
    return [Text(line, "bold" if at == 0 and len(lines) > 1 else "") for at, line in enumerate(lines)]


def _scores(evaluation: Evaluation) -> Block:
    rows = [["score", "expected", "guessing"]]
    for name in evaluation.scores:
        score, margin, baseline = score_figures(evaluation, name)
        rows.append([SCORE_LABELS[name], f"{score} ± {margin}" if margin else score, baseline])
    return _block(aligned(rows))


def _bars(importance: dict[str, float]) -> Block:
    shares = [
        (shortened(one_line(name), NAME_CELLS), share)
        for name, share in importance.items()
        if share >= SMALLEST_SHARE
    ]
    lines = [Text("columns that matter", "bold")]
    if not shares:
        return [*lines, Text("none helps on held-out rows")]
    shown, rest = shares[:MOST_BARS], shares[MOST_BARS:]
    width = max(cell_len(name) for name, _ in shown)
    for name, share in shown:
        whole, part = divmod(max(1, round(8 * BAR_CELLS * share / shown[0][1])), 8)
        bar = ("█" * whole + EIGHTHS[part]).rstrip()
        lines.append(Text.assemble(f"{set_cell_size(name, width)} {share:4.0%} ", (bar, "cyan")))
    if rest:
        lines.append(Text(f"{len(rest)} more: {sum(share for _, share in rest):.0%}", "dim"))
    return lines


def _threshold_lines(report: dict[str, Any]) -> Block:
    if not report.get("thresholds"):
        return []
    rows = [[f"p({shortened(one_line(report['positive']), 8)}) ≥", "picks", "precision", "recall", "lift"]]
    for line in report["thresholds"]:
        shares = (f"{line[name]:.0%}" for name in ("picked", "precision", "recall"))
        rows.append([f"{line['threshold']:g}", *shares, f"{line['lift']:.1f}"])
    return _block(aligned(rows))


def _beside(left: Block, right: Block, width: int) -> Iterator[Text]:
    """Side by side if they fit, else one under the other, with a blank line above each."""
    left_width, right_width = (max((line.cell_len for line in block), default=0) for block in (left, right))
    if left_width + GUTTER + right_width > width or not (left and right):
        for block in filter(None, (left, right)):
            yield from [Text(), *block]
        return
    yield Text()
    for first, second in zip_longest(left, right, fillvalue=Text()):
        padding = " " * (left_width + GUTTER - first.cell_len) if second else ""
        yield Text.assemble(first, padding, second)

"""Score reports, as lines of plain text that suit a terminal and a log alike."""

import math
from collections.abc import Sequence

import numpy as np

from knncli.core.arrays import Ints, Strings
from knncli.core.wording import counted, listed, quoted, shortened
from knncli.encode.target import Target
from knncli.render.literal import one_line
from knncli.tuning.scores import CONFUSION, RunningScores

MOST_CLASS_LINES, WEAKEST_CLASSES = 12, 8
MOST_MISTAKES = 4
WIDTH = 79
NAME_WIDTHS = (18, 10, 6)  # tried in turn, until the confusion matrix fits
NEW_LABEL = "(not in training)"


def figure(value: float) -> str:
    """A score to four decimals, or to about five digits if it is large or tiny."""
    if math.isnan(value):
        return ""
    size = abs(value)
    if size == 0 or 0.001 <= size < 100:
        return f"{value:.4f}"
    return f"{value:.1f}" if 100 <= size < 1e12 else f"{value:.4g}"


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The first column to the left, the others to the right."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row in rows:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        others = [gap + cell for gap, cell in zip(gaps[1:], row[1:], strict=True)]
        lines.append("  ".join([row[0] + gaps[0], *others]).rstrip())
    return lines


def _width(text: str) -> int:
    """In a terminal's cells, of which a Chinese character takes two."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _opening(count: int) -> str:
    return f"score on {counted(count, 'query', 'queries')}"


def number_report(scores: RunningScores, covered: int | None) -> list[str]:
    """`covered` counts the true values inside their intervals, if there are any."""
    mae, rmse, r2 = (float(scores.score(name)[0]) for name in ("mae", "rmse", "r2"))
    parts = [f"MAE {figure(mae)}", f"RMSE {figure(rmse)}"]
    if not math.isnan(r2):
        parts.append(f"R² {r2:.4f}")
    if covered is not None:
        parts.append(f"{covered / scores.rows:.1%} inside the interval")
    return [f"{_opening(scores.rows)}: {', '.join(parts)}"]


def class_report(
    scores: RunningScores, ranking: RunningScores | None, target: Target, typed_label: str
) -> list[str]:
    """The last class in `scores` stands for the labels that training lacks. `ranking` has ROC AUC."""
    assert target.classes is not None
    actual = scores.counts["actual"]
    predicted, right = scores.counts["predicted"][0], scores.counts["right"][0]
    if actual[-1] == scores.rows:
        return [
            f"no score: the queries' labels, such as {one_line(quoted(typed_label))}, "
            f"match none of the training labels ({one_line(listed(map(quoted, target.classes), 4))})"
        ]
    names, f1 = np.append(target.classes, NEW_LABEL), scores.f1[0]
    lines = [f"{_opening(scores.rows)}: accuracy {right.sum() / scores.rows:.4f} ({right.sum():,} right)"]
    if ranking is not None and np.isfinite(area := ranking.score("roc-auc")[0]):
        lines[0] += f", ROC AUC {area:.4f}"
        if ranking.rows < scores.rows:
            lines[0] += f" (on {ranking.rows:,} of them)"
    if scores.rows == 1:
        return lines
    shown = present = np.flatnonzero(actual + predicted)
    if len(present) > MOST_CLASS_LINES:
        shown = present[np.argsort(f1[present], kind="stable")][:WEAKEST_CLASSES]
    heading = "class" if len(shown) == len(present) else "weakest classes"
    rows = [[heading, "precision", "recall", "f1", "rows"]]
    for at in shown:
        shares = [f"{right[at] / of[at]:.3f}" if of[at] else "-" for of in (predicted, actual)]
        rows.append([shortened(one_line(names[at]), 30), *shares, f"{f1[at]:.3f}", str(actual[at])])
    confusion = scores.counts.get(CONFUSION)
    return lines + aligned(rows) + ([] if confusion is None else confusion_lines(confusion[0], names))


def confusion_lines(confusion: Ints, names: Strings, width: int = WIDTH) -> list[str]:
    """The matrix, or its largest mistakes where it does not fit. confusion: (actual, predicted)."""
    actual, predicted = np.flatnonzero(confusion.any(axis=1)), np.flatnonzero(confusion.any(axis=0))
    predicted = np.union1d(predicted, [at for at in actual if names[at] != NEW_LABEL]).astype(int)
    for longest in NAME_WIDTHS if len(predicted) <= MOST_CLASS_LINES else ():
        short = [shortened(one_line(name), longest) for name in names]
        rows = [[short[at], *map(str, confusion[at, predicted])] for at in actual]
        lines = aligned([["actual \\ predicted", *(short[at] for at in predicted)], *rows])
        if max(map(_width, lines)) <= width:
            return lines
    return _commonest_mistakes(confusion, names)


def _commonest_mistakes(confusion: Ints, names: Strings) -> list[str]:
    mistakes = confusion.copy()
    np.fill_diagonal(mistakes, 0)
    largest = np.argsort(-mistakes, axis=None, kind="stable")[:MOST_MISTAKES]
    worst = zip(*np.unravel_index(largest, mistakes.shape), strict=True)
    short = [shortened(one_line(name), 20) for name in names]
    named = [
        f"{short[one]} as {short[other]} ({mistakes[one, other]:,})"
        for one, other in worst
        if mistakes[one, other]
    ]
    return [f"commonest mistakes: {', '.join(named)}"] if named else []

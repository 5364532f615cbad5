"""A model's report, as data: how good it is, and why."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np

from knncli.core.arrays import Bools, Floats, Ints
from knncli.model.evaluation import Evaluation
from knncli.model.model import FittedModel
from knncli.read.texts import Texts
from knncli.render.expectations import doubts
from knncli.render.result_table import Field, ResultTable

THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.3, 0.5, 0.7, 0.9)
MOST_THRESHOLDS = 5
MOST_CONFUSED_CLASSES = 300


def report_of(model: FittedModel, positive: int | None = None) -> dict[str, Any]:
    """`positive` is the class that the thresholds are for; by default, the rarer of two."""
    data, diagnostics, evaluation = model.training.data, model.diagnostics, model.diagnostics.evaluation
    order = np.argsort(-diagnostics.importance, kind="stable")
    report: dict[str, Any] = {
        "task": "classify" if data.class_count else "regress",
        "target": data.target.name,
        "rows": len(data.rows),
        "settings": asdict(model.setting),
        **_figures(evaluation),
        "importance": {data.features[at].name: round(float(diagnostics.importance[at]), 6) for at in order},
        "warnings": [*doubts(model), *model.warnings],
    }
    if (forward := diagnostics.forward) is not None:
        report["forward"] = {"column": data.features[forward.feature].name, **_figures(forward.evaluation)}
    if evaluation is None or data.target.classes is None or data.class_count > MOST_CONFUSED_CLASSES:
        return report
    report["classes"] = data.target.classes.tolist()
    report["confusion"] = confusion_matrix(evaluation, data.class_count).tolist()
    if data.class_count == 2:
        positive = rarer_class(model) if positive is None else positive
        report["positive"] = data.target.classes[positive]
        report["thresholds"] = _thresholds(
            positive_probabilities(evaluation, positive), evaluation.truth == positive
        )
    return report


def _figures(evaluation: Evaluation | None) -> dict[str, Any]:
    if evaluation is None:
        return {"checked_rows": 0, "scores": {}, "margins": {}, "baseline": {}}
    return {
        "checked_rows": len(evaluation.truth),
        "scores": _rounded(evaluation.scores),
        "margins": _rounded(evaluation.margins),
        "baseline": _rounded(evaluation.baseline),
    }


def _rounded(scores: Mapping[str, float]) -> dict[str, float]:
    return {name: float(f"{value:.10g}") for name, value in scores.items()}


def confusion_matrix(evaluation: Evaluation, classes: int) -> Ints:
    """(actual, predicted)."""
    cells = evaluation.truth * classes + evaluation.prediction
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def rarer_class(model: FittedModel) -> int:
    """Of two. Between equals it is the second, such as 1 or yes."""
    sizes = np.bincount(model.training.data.y[model.training.data.rows], minlength=2)
    return int(sizes[1] <= sizes[0])


def positive_probabilities(evaluation: Evaluation, positive: int) -> Floats:
    """Of one of two classes, for each held-out row."""
    assert evaluation.confidence is not None
    return np.round(
        np.where(evaluation.prediction == positive, evaluation.confidence, 1 - evaluation.confidence), 10
    )


def _thresholds(probabilities: Floats, is_positive: Bools) -> list[dict[str, float]]:
    """What each threshold picks out of the held-out rows. Both: (rows,)."""
    if not is_positive.any():
        return []
    lines: list[dict[str, float]] = []
    for threshold in THRESHOLDS:
        if (picked := probabilities >= threshold).any():
            precision, recall = is_positive[picked].mean(), picked[is_positive].mean()
            figures = {
                "picked": picked.mean(),
                "precision": precision,
                "recall": recall,
                "lift": precision / is_positive.mean(),
            }
            lines.append(
                {"threshold": threshold, **{name: round(float(value), 6) for name, value in figures.items()}}
            )
    return lines[-MOST_THRESHOLDS:]


def score_table(report: dict[str, Any]) -> ResultTable:
    """The report's scores, a line each."""
    names = list(report["scores"])
    columns = {"expected": "scores", "margin": "margins", "baseline": "baseline"}
    figures = [
        Field(title, np.array([report[key].get(name, np.nan) for name in names]))
        for title, key in columns.items()
    ]
    return ResultTable([Field("score", Texts.of(names)), *figures])

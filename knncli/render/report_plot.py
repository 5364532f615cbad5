"""A model's report as a picture: importance, calibration, mistakes and decision regions."""

import math
import textwrap
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from knncli.core.arrays import Floats
from knncli.core.ragged import spread_sample
from knncli.encode import kinds
from knncli.encode.features import Feature
from knncli.model.evaluation import Evaluation
from knncli.model.model import FittedModel
from knncli.model.predictions import Predictions, Request
from knncli.render.expectations import expectation
from knncli.render.figures import caption, picture
from knncli.render.literal import one_line
from knncli.render.report import positive_probabilities

MOST_BARS, MOST_NAMED_CLASSES, MOST_DOTS = 12, 12, 3000
CALIBRATION_BINS, ROWS_PER_BIN = 10, 20
GRID_STEPS, MARGIN = 160, 0.05  # the decision regions' resolution, and how far they reach past the rows
PANEL_INCHES = 4.6, 3.9
TITLE_CHARACTERS_PER_PANEL = 52


def report_picture(model: FittedModel, report: dict[str, Any], kind: str) -> bytes:
    evaluation = model.diagnostics.evaluation
    panels: list[Callable[[Axes], None]] = []
    if len(model.schema.features) == 2 and all(map(_fits_an_axis, model.schema.features)):
        panels.append(partial(_regions, model))
    panels.append(partial(_importance, report["importance"]))
    if evaluation is not None and report["task"] == "regress":
        panels.append(partial(_predicted_against_actual, evaluation))
    elif evaluation is not None:
        panels.append(partial(_calibration, evaluation, report))
    if "confusion" in report:
        panels.append(partial(_confusion, report))
    if report.get("thresholds"):
        panels.append(partial(_thresholds, report))
    columns = 2 if len(panels) in (1, 2, 4) else 3
    rows = math.ceil(len(panels) / columns)

    def draw(figure: Figure) -> None:
        lines = [
            f"{caption(model.target.name)}: {expectation(model)}",
            *(f"warning: {text}" for text in report["warnings"]),
        ]
        wrapped = (textwrap.fill(one_line(line), columns * TITLE_CHARACTERS_PER_PANEL) for line in lines)
        figure.suptitle("\n".join(wrapped), fontsize=11)
        for number, panel in enumerate(panels, 1):
            panel(figure.add_subplot(rows, columns, number))

    return picture(draw, (PANEL_INCHES[0] * columns, PANEL_INCHES[1] * rows + 0.4), kind)


def _importance(importance: dict[str, float], axes: Axes) -> None:
    names = list(importance)[:MOST_BARS]
    axes.barh(
        range(len(names)),
        [importance[name] for name in names],
        tick_label=[caption(name, 22) for name in names],
    )
    axes.invert_yaxis()
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set(title="Columns that matter", xlabel="share of the loss when shuffled")


def _predicted_against_actual(evaluation: Evaluation, axes: Axes) -> None:
    axes.scatter(evaluation.truth, evaluation.prediction, s=8, alpha=0.4, linewidths=0)
    axes.axline(
        (evaluation.truth[0], evaluation.truth[0]), slope=1, color="grey", linestyle="--", linewidth=1
    )
    axes.set(title="Held-out rows", xlabel="actual", ylabel="predicted")


def _calibration(evaluation: Evaluation, report: dict[str, Any], axes: Axes) -> None:
    """Of the positive class if there are two, else of the predicted class."""
    assert evaluation.confidence is not None
    stated, happened, event = evaluation.confidence, evaluation.prediction == evaluation.truth, "right"
    if "positive" in report:
        positive = report["classes"].index(report["positive"])
        stated, happened = positive_probabilities(evaluation, positive), evaluation.truth == positive
        event = caption(report["positive"], 20)
    bins = np.array_split(
        np.argsort(stated, kind="stable"), np.clip(len(stated) // ROWS_PER_BIN, 1, CALIBRATION_BINS)
    )
    axes.plot([0, 1], [0, 1], color="grey", linestyle="--", linewidth=1)
    axes.plot([stated[rows].mean() for rows in bins], [happened[rows].mean() for rows in bins], marker="o")
    axes.set(title="Calibration", xlabel="stated probability", ylabel=f"share of held-out rows: {event}")


def _confusion(report: dict[str, Any], axes: Axes) -> None:
    matrix, names = np.array(report["confusion"]), [caption(name, 12) for name in report["classes"]]
    shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    axes.set(title="Held-out rows", xlabel="predicted", ylabel="actual", xticks=[], yticks=[])
    if len(names) <= MOST_NAMED_CLASSES:
        axes.set_xticks(range(len(names)), names, rotation=45 if len(names) > 4 else 0)
        axes.set_yticks(range(len(names)), names)
        for (row, column), count in np.ndenumerate(matrix):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, str(count), ha="center", va="center", color=colour, fontsize=9)


def _thresholds(report: dict[str, Any], axes: Axes) -> None:
    lines = report["thresholds"]
    for name in ("precision", "recall"):
        axes.plot(
            [line["threshold"] for line in lines], [line[name] for line in lines], marker="o", label=name
        )
    axes.set(title=f"Looking for {caption(report['positive'], 20)}", xlabel="threshold", ylim=(0, 1.03))
    axes.legend()


def _fits_an_axis(feature: Feature) -> bool:
    return feature.kind == kinds.NUMBER or (
        feature.categories is not None and len(feature.categories) <= MOST_NAMED_CLASSES
    )


def _grid_steps(feature: Feature, values: Floats) -> Floats:
    if feature.categories is not None:
        return np.arange(len(feature.categories), dtype=float)
    low, high = np.nanmin(values), np.nanmax(values)
    return np.linspace(low - MARGIN * (high - low), high + MARGIN * (high - low), GRID_STEPS)


def _regions(model: FittedModel, axes: Axes) -> None:
    """The prediction at every point of the plane, under the training rows."""
    data, classes = model.training.data, model.target.classes
    steps = [
        _grid_steps(feature, values[data.rows])
        for feature, values in zip(data.features, data.values, strict=True)
    ]
    grid = np.meshgrid(*steps)
    queries = [
        side.ravel().astype(float if feature.categories is None else int)
        for side, feature in zip(grid, data.features, strict=True)
    ]
    blocks = model.predictor.predict(queries, Request())
    predicted = Predictions.gathered(blocks, grid[0].size).prediction.reshape(grid[0].shape)
    rows = data.rows[spread_sample(len(data.rows), MOST_DOTS)]
    colours: dict[str, Any] = {"cmap": "viridis", "vmin": data.y[rows].min(), "vmax": data.y[rows].max()}
    if classes is not None:
        palette = colormaps["tab10" if len(classes) <= 10 else "tab20"]
        shades = [palette(at % palette.N) for at in range(len(classes))]
        colours = {"cmap": ListedColormap(shades), "vmin": -0.5, "vmax": len(classes) - 0.5}
    axes.pcolormesh(*steps, predicted, shading="nearest", alpha=0.35, rasterized=True, **colours)
    dots = axes.scatter(
        data.values[0][rows],
        data.values[1][rows],
        c=data.y[rows],
        s=14,
        edgecolors="white",
        linewidths=0.4,
        **colours,
    )
    if classes is None:
        axes.figure.colorbar(dots, label=caption(model.target.name))
    elif len(classes) <= MOST_NAMED_CLASSES:
        marks = [Line2D([], [], marker="o", linestyle="", color=shade) for shade in shades]
        axes.legend(marks, [caption(name, 16) for name in classes], fontsize=8)
    for axis, feature in zip((axes.xaxis, axes.yaxis), data.features, strict=True):
        axis.set_label_text(caption(feature.name))
        if feature.categories is not None:
            axis.set_ticks(
                range(len(feature.categories)), [caption(name, 12) for name in feature.categories.names]
            )
    axes.set_title("Decision regions" if classes is not None else "Predictions")

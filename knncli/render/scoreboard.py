"""A tuning's scores as a result table, and its findings as sentences."""

import numpy as np

from knncli.read.texts import Texts
from knncli.render.result_table import Field, Nest, Part, ResultTable
from knncli.render.scores import figure
from knncli.tuning.grid import Tuning
from knncli.vote.settings import CHOICES, Setting

ROUNDING_NOISE = 1e-14  # relative to a score; a smaller deviation is written as 0


def result_table(tuning: Tuning, *, nested: bool) -> ResultTable:
    settings = tuning.settings
    parts: list[Part] = [
        Field("k", np.array([setting.k for setting in settings])),
        *(Field(name, Texts.of([getattr(setting, name) for setting in settings])) for name in CHOICES),
        Field("score", tuning.means),
        Field("std", np.where(tuning.spreads < ROUNDING_NOISE * np.abs(tuning.means), 0, tuning.spreads)),
        Field("best", np.arange(len(settings)) == tuning.best),
    ]
    if nested:
        scores = ResultTable([Field("", tuning.by_split.ravel())])
        parts.append(Nest("splits", scores, np.full(len(settings), tuning.by_split.shape[1])))
    return ResultTable(parts)


def varying(tuning: Tuning) -> list[str]:
    return [name for name in CHOICES if len({getattr(setting, name) for setting in tuning.settings}) > 1]


def label(tuning: Tuning, setting: Setting) -> str:
    """What sets a line of the grid apart from the others."""
    return ", ".join(getattr(setting, name) for name in varying(tuning))


def summary(tuning: Tuning) -> list[str]:
    best = tuning.settings[tuning.best]
    name = ", ".join(filter(None, [f"k = {best.k}", label(tuning, best)]))
    lines = [f"Best: {name}, {tuning.score} {figure(tuning.means[tuning.best])} ({tuning.scheme})"]
    if tuning.smoothest is not None and len(tuning.best_line) > 1:
        lines.append(f"Largest k within one standard error of it: {tuning.smoothest}")
    guess = "the mean" if tuning.classes is None else "the commonest class"
    verdict = "" if tuning.beats_baseline else ", so kNN does not help here"
    lines.append(f"Always guessing {guess}: {figure(tuning.baseline)}{verdict}")
    ks = [tuning.settings[at].k for at in tuning.best_line]
    if len(ks) > 1 and (best.k == ks[0] > 1 or best.k == ks[-1] < tuning.largest_k):
        lines.append(f"Best at the edge of the grid: try a {'smaller' if best.k == ks[0] else 'larger'} -k")
    if tuning.could_learn:
        lines.append("knn predict with no -k also learns a scaling, and is usually more accurate")
    return lines

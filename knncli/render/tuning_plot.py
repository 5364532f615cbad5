"""Score against k as a picture, with a band of one standard deviation."""

import math
from functools import partial

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from knncli.render.chart import spreads_out
from knncli.render.figures import caption, picture
from knncli.render.scoreboard import label
from knncli.tuning.grid import Tuning

MOST_TICKS = 14


def tuning_picture(tuning: Tuning, kind: str) -> bytes:
    return picture(partial(_draw, tuning), (8, 4.5), kind)


def _draw(tuning: Tuning, figure: Figure) -> None:
    axes = figure.subplots()
    ks = [tuning.settings[at].k for at in tuning.best_line]
    # The spread of single rows would dwarf the curve.
    bands = tuning.errors if tuning.by_split.shape[1] == 1 else tuning.spreads
    for setting, members in tuning.lines.items():
        means, band = tuning.means[members], bands[members]
        (line,) = axes.plot(ks, means, marker="o", markersize=3, label=label(tuning, setting) or None)
        axes.fill_between(ks, means - band, means + band, color=line.get_color(), alpha=0.15, linewidth=0)
    best = tuning.settings[tuning.best].k
    axes.plot(best, tuning.means[tuning.best], "k*", markersize=12, label=f"best: k = {best}")
    if spreads_out(ks):
        axes.set_xscale("log")
        shown = ks[:: math.ceil(len(ks) / MOST_TICKS)]
        axes.set_xticks(shown, list(map(str, shown)))
        axes.minorticks_off()
    else:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(xlabel="k", ylabel=tuning.score, title=f"{caption(tuning.target)}: {tuning.scheme}")
    axes.grid(alpha=0.3)
    axes.legend()

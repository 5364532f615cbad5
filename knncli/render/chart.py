"""Score against k, in Braille dots."""

from itertools import cycle, pairwise

import numpy as np
from plotille import Canvas
from rich.text import Text

from knncli.core.arrays import Floats, Ints
from knncli.render.scoreboard import label
from knncli.render.scores import figure
from knncli.tuning.grid import Tuning

COLOURS = ("cyan", "magenta", "yellow", "blue", "red", "green")
BLANK = 0x2800  # the Braille character with no dots; each dot adds one bit
DOTS_ACROSS, DOTS_DOWN = 2, 4  # in a character
SWATCH = "  ━ "


def spreads_out(ks: list[int]) -> bool:
    """Whether the steps between ks grow, so that a log axis spaces them more evenly."""
    return len(ks) > 3 and ks[-1] - ks[-2] > 2 * (ks[1] - ks[0])


def chart(tuning: Tuning, width: int, height: int) -> Text:
    """`width` and `height` are in characters. A legend may add lines."""
    ks = [tuning.settings[at].k for at in tuning.best_line]
    low, high = tuning.means.min(), tuning.means.max()
    edges = [figure(high), figure(low)]
    margin = max(map(len, edges))
    columns, lines = width - margin - 2, height - 1  # less the two axes
    along = np.log(ks) if spreads_out(ks) else np.array(ks, float)
    # In dots from the lower left: xs is (ks,), and ys is (settings,).
    xs = np.round((along - along[0]) / (along[-1] - along[0]) * (DOTS_ACROSS * columns - 1))
    ys = np.round((tuning.means - low) / (high - low or 1) * (DOTS_DOWN * lines - 1))
    dots, colours = np.zeros((lines, columns), int), np.full((lines, columns), "", object)
    for members, colour in zip(tuning.lines.values(), cycle(COLOURS)):
        curve = _curve(xs, ys[members], lines, columns)
        dots |= curve
        colours[curve > 0] = colour
    k_columns = xs.astype(int) // DOTS_ACROSS
    best = lines - 1 - int(ys[tuning.best]) // DOTS_DOWN, k_columns[tuning.best_line.index(tuning.best)]
    text = Text()
    for line in range(lines):
        edge = {0: edges[0], lines - 1: edges[1]}.get(line, "")
        text.append(f"{edge:>{margin}} {'┤' if edge else '│'}", "dim")
        for column, cell in enumerate(dots[line]):
            if (line, column) == best:
                text.append("●", "bold green")
            else:
                text.append(chr(BLANK + cell) if cell else " ", colours[line, column])
        text.append("\n")
    text.append(f"{'k':>{margin}}  {_ticks(ks, k_columns, columns)}", "dim")
    if len(tuning.lines) > 1:
        text.append("\n").append(_legend(tuning, margin, width))
    return text


def _curve(xs: Floats, ys: Floats, lines: int, columns: int) -> Ints:
    """xs, ys: (points,) in dots. Each character's dots as bits, so that curves overlay: (lines, columns)."""
    canvas = Canvas(columns, lines, xmax=DOTS_ACROSS * columns, ymax=DOTS_DOWN * lines)
    for (x0, y0), (x1, y1) in pairwise(zip(xs.tolist(), ys.tolist(), strict=True)):
        canvas.line(x0, y0, x1, y1)
    return np.array([[ord(cell) - BLANK for cell in row] for row in canvas.plot("\n").split("\n")])


def _legend(tuning: Tuning, margin: int, width: int) -> Text:
    legend = Text(" " * margin)
    for setting, colour in zip(tuning.lines, cycle(COLOURS)):
        name, last_line = label(tuning, setting), legend.plain.rpartition("\n")[2]
        if len(last_line + SWATCH + name) > width:
            legend.append("\n" + " " * margin)
        legend.append(SWATCH, colour).append(name)
    return legend


def _ticks(ks: list[int], places: Ints, columns: int) -> str:
    """Each k at its place, (ks,), if it has two spaces on either side. The last is always shown."""
    axis, last = "", str(ks[-1])
    for k, place in zip(ks[:-1], places, strict=False):
        if place >= len(axis) + 2 * bool(axis) and place + len(str(k)) + 2 <= columns - len(last):
            axis = axis.ljust(place) + str(k)
    return axis.ljust(columns - len(last)) + last

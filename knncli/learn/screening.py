"""The first gates of a short, wide table, from each source's own correlation with the target.

With few rows per source, a network memorises the noise before it can tell which sources matter.
"""

from collections.abc import Sequence

import numpy as np

from knncli.core.arrays import Floats, Ints
from knncli.learn.design import Design

ENOUGH_ROWS = 20  # per source; from here on all start alike, so that pure interactions get their chance
SLAB = 10.0  # the variance of a useful source's z-score; a useless one's is 1
ROUNDS, FIRST_SHARE = 10, 0.1  # of EM, for the share of useful sources
LARGEST_GATE = 2.0


def first_gates(design: Design, held_out: Sequence[Ints]) -> Floats:
    """float32 (members, blocks, 1), each member's without its held-out rows."""
    sources = design.source_count
    gates = np.ones((len(held_out), design.blocks.max() + 1, 1), np.float32)
    floor = (len(design.matrix) / (ENOUGH_ROWS * sources)) ** 2
    if floor < 1:
        targets = design.sample.centred_targets()
        if design.sample.class_count == 2:  # one indicator says all
            targets = targets[:, 1:]
        for own, rows in zip(gates, held_out, strict=True):
            squares = _squared_z_scores(np.delete(design.matrix, rows, 0), np.delete(targets, rows, 0))
            best = np.zeros(sources)
            np.maximum.at(best, design.sources, squares.max(axis=1))
            # The best of several useless columns and targets is about this large.
            by_chance = np.log(np.bincount(design.sources) * targets.shape[1])
            chances = _inclusion_probabilities(np.maximum(best - by_chance, 0))
            sizes = np.sqrt(floor + (1 - floor) * chances**2)
            own[design.blocks, 0] = sizes[design.sources] * min(np.mean(sizes**2) ** -0.5, LARGEST_GATE)
    return gates


def _squared_z_scores(x: Floats, targets: Floats) -> Floats:
    """Of the correlations, (columns, targets), of x (rows, columns) with the targets (rows, targets)."""
    x, targets = x - x.mean(axis=0), targets - targets.mean(axis=0)
    scales = np.outer(np.square(x).sum(axis=0), np.square(targets).sum(axis=0))
    return len(x) * np.square(x.T @ targets) / (scales + 1e-6)


def _inclusion_probabilities(squares: Floats) -> Floats:
    """For squared z-scores (sources,), the chance that each is useful, under a spike-and-slab prior."""
    evidence = np.exp(np.minimum(squares * (1 - 1 / SLAB) / 2, 30)) / SLAB**0.5
    share = FIRST_SHARE
    for _ in range(ROUNDS):
        chances = share * evidence / (share * evidence + 1 - share)
        share = chances.mean()
    return chances

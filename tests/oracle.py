"""Slow, plain restatements of the contract, which share no code with knncli."""

from collections import Counter, defaultdict

import numpy as np


def distances(rows, queries, power=2):
    differences = np.abs(queries[:, None, :] - rows[None, :, :])
    return differences.max(axis=2) if power == np.inf else (differences**power).sum(axis=2) ** (1 / power)


def shares(distance, k):
    """Each row's part of a vote: rows tied at the k-th place split the places left."""
    kth = np.sort(distance)[k - 1]
    tied = np.isclose(distance, kth, rtol=1e-11, atol=0)
    nearer = (distance < kth) & ~tied
    return nearer + tied * (k - nearer.sum()) / tied.sum()


def weights(distance, k, weighting):
    share = shares(distance, k)
    if weighting == "uniform":
        return share
    if weighting == "distance":
        return share * (distance == 0) if distance.min() == 0 else share / distance
    width = np.sort(distance)[min(k, len(distance) - 1)]
    if np.isclose(distance.min(), width):
        return share
    return share * (
        np.maximum(1 - distance / width, 0)
        if weighting == "triangular"
        else np.exp(-2 * (distance / width) ** 2)
    )


def vote(distance, labels, k, weighting="uniform", balance=False):
    share, weight, sizes = shares(distance, k), weights(distance, k, weighting), Counter(labels)
    votes, summed = defaultdict(float), defaultdict(float)
    for at in np.flatnonzero(weight > 1e-12):
        votes[labels[at]] += weight[at] / (sizes[labels[at]] if balance else 1)
        summed[labels[at]] += share[at] * distance[at]
    winner = min(votes, key=lambda name: (-round(votes[name], 9), round(summed[name], 9), -sizes[name], name))
    return winner, votes[winner] / sum(votes.values())

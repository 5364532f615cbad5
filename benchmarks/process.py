"""Whole processes, CSV in to CSV out, against pandas with each peer."""

import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd

from benchmarks.search_peers import contending
from benchmarks.shapes import CASES, noise
from benchmarks.timing import KNN, chosen, fastest_peer, heading, process, race, row

TABLES = {"small 150 x 4": lambda: noise(150, 4, 10)} | CASES


def save(matrix, path, with_target):
    frame = pd.DataFrame(matrix).add_prefix("x")
    frame = frame.astype(int) if (matrix % 1 == 0).all() else frame.round(5)
    if with_target:
        frame["y"] = np.random.default_rng(1).normal(size=len(frame)).round(3)
    frame.to_csv(path, index=False)


def main(argv):
    heading("case", "knn s", "fastest script", "script s", "speed-up", "on scikit-learn")
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        train, queries, output = (Path(folder, name) for name in ("train.csv", "queries.csv", "out.csv"))
        for name, load in chosen(TABLES, argv).items():
            rows, asked = load()
            save(rows, train, with_target=True)
            save(asked, queries, with_target=False)
            runners = {"knn": process(*KNN, "predict", train, queries, "-k", 10, "-o", output)}
            for peer in contending(*rows.shape):
                runners[peer] = process(
                    sys.executable, "-m", "benchmarks.peer_script", peer, train, queries, output
                )
            times = race(runners)
            best = fastest_peer(times)
            ratios.append(times[best] / times["knn"])
            row(name, times["knn"], best, times[best], ratios[-1], times["scikit-learn"] / times["knn"])
    print(f"\nGeometric mean speed-up: {geometric_mean(ratios):.2f}")

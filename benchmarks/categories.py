"""What categories cost beside as many number columns, as whole processes. Levels are equally common."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import KNN, heading, process, race, row

ROWS, QUERIES = 100_000, 20_000
# Numbers, categories, and the levels of each.
SHAPES = [
    (2, 1, 200),
    (3, 2, 25),
    (5, 3, 7),
    (1, 3, 100),
    (4, 4, 50),
    (6, 6, 6),
    (6, 10, 10),
    (0, 2, 1000),
    (0, 4, 10),
    (0, 6, 50),
    (0, 10, 4),
]


def prediction(folder, name, numbers, categories, levels):
    rng, count = np.random.default_rng(0), ROWS + QUERIES
    frame = pd.DataFrame(rng.normal(size=(count, numbers)).round(4)).add_prefix("x")
    for at in range(categories):
        frame[f"c{at}"] = np.char.add("v", rng.integers(0, levels, count).astype(str))
    train, queries = Path(folder, f"{name}.csv"), Path(folder, f"{name}-queries.csv")
    frame[:ROWS].assign(y=rng.normal(size=ROWS).round(3)).to_csv(train, index=False)
    frame[ROWS:].to_csv(queries, index=False)
    return process(*KNN, "predict", train, queries, "-k", 10)


def main(argv):
    heading("numbers", "categories", "levels", "seconds", "over numbers alone")
    with tempfile.TemporaryDirectory() as folder:
        for numbers, categories, levels in SHAPES:
            times = race(
                {
                    "knn": prediction(folder, "mixed", numbers, categories, levels),
                    "numbers": prediction(folder, "numbers", numbers + categories, 0, 0),
                }
            )
            row(numbers, categories, levels, times["knn"], times["knn"] / times["numbers"])

"""scikit-learn's answers: kNN with tuned k and weighting, and two ensembles at their defaults."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn import ensemble, neighbors
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.tables import Case

KS = (1, 3, 5, 7, 9, 11, 15, 21, 31, 45, 63)


def splits(case: Case) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """Quarters held out: more of them for a small table, whose single split is noisy."""
    for seed in range(5 if len(case.frame) < 2000 else 2 if len(case.frame) < 10_000 else 1):
        yield train_test_split(case.frame, test_size=0.25, random_state=seed)


def errors(case: Case, truth: ArrayLike, predicted: ArrayLike) -> list[float]:
    """Error rate twice, or MAE and RMSE."""
    if case.task == "classify":
        # One table pads its labels with spaces, which knn trims.
        right, given = (np.strings.strip(np.asarray(labels).astype(str)) for labels in (truth, predicted))
        return [np.mean(right != given)] * 2
    misses = np.asarray(truth, float) - np.asarray(predicted, float)
    return [np.abs(misses).mean(), np.sqrt(np.mean(misses**2))]


def encoder(features: pd.DataFrame) -> ColumnTransformer:
    numbers = list(features.select_dtypes("number"))
    return ColumnTransformer(
        [
            ("numbers", make_pipeline(SimpleImputer(), StandardScaler()), numbers),
            (
                "levels",
                OneHotEncoder(handle_unknown="ignore"),
                [name for name in features if name not in numbers],
            ),
        ],
        sparse_threshold=0,
    )


def peer_errors(case: Case, train: pd.DataFrame, test: pd.DataFrame) -> dict[str, list[float]]:
    features, answers = train.drop(columns=case.target), train[case.target].to_numpy()
    fitted = encoder(features).fit(features)
    rows, queries = fitted.transform(features), fitted.transform(test)
    kind = "Classifier" if case.task == "classify" else "Regressor"
    knn = getattr(neighbors, f"KNeighbors{kind}")
    graph = neighbors.kneighbors_graph(rows, KS[-1], mode="distance")

    def left_out_error(setting: tuple[int, str]) -> float:
        predicted = (
            knn(setting[0], weights=setting[1], metric="precomputed").fit(graph, answers).predict(graph)
        )
        return errors(case, answers, predicted)[1]

    k, weights = min(((k, weights) for k in KS for weights in ("uniform", "distance")), key=left_out_error)
    models = {
        "tuned kNN": knn(k, weights=weights),
        "forest": getattr(ensemble, f"RandomForest{kind}")(random_state=0, n_jobs=-1),
        "boosting": getattr(ensemble, f"HistGradientBoosting{kind}")(random_state=0),
    }
    return {
        name: errors(case, test[case.target], model.fit(rows, answers).predict(queries))
        for name, model in models.items()
    }

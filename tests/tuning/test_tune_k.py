"""tune-k against scikit-learn's splitters and scores, and against predict."""

import json
import re
import shlex
from unittest.mock import patch

import numpy as np
import oracle
import pandas as pd
import pytest
from sklearn import model_selection as selection
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from synthetic import NUMBERS, mixed_table

import knncli
from knncli.tuning import trials
from knncli.tuning.trials import default_ks

TABLE = mixed_table(143, 0)
TABLE["label"] = np.select([TABLE.y > 3, TABLE.y > -1], ["top", "mid"], "low")
TABLE["shop"] = np.random.default_rng(1).integers(1, 15, 143)
TABLE["day"] = np.arange(143) * 2.5


def splits_of(knn, save, target, *options, table=TABLE):
    run = knn("tune-k", save(table), "-t", target, "--features", "a,b,c", "--format", "json", *options)
    assert run.code == 0, run.err
    return np.array([record["splits"] for record in json.loads(run.out)])


def peer_scores(model, target, splitter, scoring, groups=None):
    pipeline = make_pipeline(StandardScaler(), model)
    return selection.cross_val_score(
        pipeline, TABLE[NUMBERS], TABLE[target], cv=splitter, scoring=scoring, groups=groups
    )


@pytest.mark.parametrize(
    ("options", "splitter"),
    [
        ("", selection.StratifiedKFold(10, shuffle=True, random_state=7)),
        (
            "--cv stratified --folds 3 --repeats 2",
            selection.RepeatedStratifiedKFold(n_splits=3, n_repeats=2, random_state=7),
        ),
        ("--cv kfold --folds 4", selection.KFold(4, shuffle=True, random_state=7)),
        (
            "--cv kfold --folds 4 --repeats 3",
            selection.RepeatedKFold(n_splits=4, n_repeats=3, random_state=7),
        ),
        (
            "--cv shuffle --repeats 5 --test-size 0.3",
            selection.ShuffleSplit(5, test_size=0.3, random_state=7),
        ),
        ("--cv holdout", [selection.train_test_split(np.arange(143), random_state=7)]),
        ("--cv group --group-column shop --folds 4", selection.GroupKFold(4, shuffle=True, random_state=7)),
        ("--cv time --time-column day --folds 5", selection.TimeSeriesSplit(5)),
    ],
)
def test_splits_are_scikit_learns(knn, save, options, splitter):
    table = TABLE[::-1] if "time" in options else TABLE
    found = splits_of(
        knn,
        save,
        "label",
        "-k",
        9,
        "--weights",
        "distance",
        "--score",
        "log-loss",
        "--seed",
        7,
        *options.split(),
        table=table,
    )
    model, groups = KNeighborsClassifier(9, weights="distance"), TABLE.shop if "group" in options else None
    np.testing.assert_allclose(
        found[0], -peer_scores(model, "label", splitter, "neg_log_loss", groups), rtol=1e-8
    )


@pytest.mark.parametrize(
    ("score", "scoring"),
    {
        "accuracy": "accuracy",
        "balanced-accuracy": "balanced_accuracy",
        "f1-macro": "f1_macro",
        "roc-auc": "roc_auc_ovr",
        "log-loss": "neg_log_loss",
        "mae": "neg_mean_absolute_error",
        "rmse": "neg_root_mean_squared_error",
        "r2": "r2",
    }.items(),
)
def test_scores_are_scikit_learns(knn, save, score, scoring):
    target, model = (
        ("y", KNeighborsRegressor) if score in ("mae", "rmse", "r2") else ("label", KNeighborsClassifier)
    )
    weights = "distance" if "accuracy" in score or "f1" in score else "uniform"  # votes must not tie
    with patch.object(trials, "MOST_SHARES", 300):
        found = splits_of(
            knn,
            save,
            target,
            "-k",
            "1,4,11",
            "--cv",
            "kfold",
            "--folds",
            3,
            "--score",
            score,
            "--weights",
            weights,
        )
    splitter = selection.KFold(3, shuffle=True, random_state=0)
    expected = np.array(
        [peer_scores(model(k, weights=weights), target, splitter, scoring) for k in (1, 4, 11)]
    )
    np.testing.assert_allclose(found, -expected if scoring.startswith("neg") else expected, rtol=1e-8)
    best = knncli.tune_k(
        TABLE, [1, 4, 11], target=target, features=NUMBERS, cv="kfold", folds=3, score=score, weights=weights
    )
    assert best.best.argmax() == expected.mean(axis=1).argmax()
    np.testing.assert_allclose(best["std"], expected.std(axis=1))


@pytest.mark.parametrize("target", ["label", "y"])
def test_a_split_scores_what_predict_gets_on_it(target):
    table = TABLE[[*NUMBERS, "city", target]].round({"a": 0, "b": -2, "c": 0})
    weightings = "uniform,distance,triangular,gaussian,optimal"
    grid = knncli.tune_k(
        table, [1, 2, 6, 13], cv="holdout", weights=weightings, scale="standard,learned", seed=3
    )
    train, test = selection.train_test_split(table, random_state=3)
    for setting in grid[(grid.scale == "standard") | (grid.k == 6)].itertuples():
        found = knncli.predict(train, test, k=setting.k, weights=setting.weights, scale=setting.scale, seed=3)
        score = (
            (found.prediction == found.label).mean()
            if target == "label"
            else (found.prediction - found.y).abs().mean()
        )
        assert setting.score == pytest.approx(score), setting


@pytest.mark.parametrize("balance", [False, True])
def test_leave_one_out_with_ties(balance):
    rng = np.random.default_rng(2)
    points, labels = rng.integers(0, 4, (70, 2)), rng.choice(["a", "b", "c"], 70)
    table = pd.DataFrame(points, columns=["u", "v"]).assign(label=labels)
    found = knncli.tune_k(table, range(1, 12), cv="loo", scale="none", balance=balance)
    distances = oracle.distances(points, points)
    for k, score in zip(found.k, found.score, strict=True):
        votes = [
            oracle.vote(np.delete(distances[at], at), np.delete(labels, at), k, balance=balance)[0]
            for at in range(70)
        ]
        assert score == pytest.approx(np.mean(votes == labels))


def test_learning_finds_nothing_in_noise():
    rng = np.random.default_rng(3)
    table = pd.DataFrame(rng.normal(size=(120, 60))).add_prefix("x").assign(label=rng.choice(["a", "b"], 120))
    assert knncli.tune_k(table, [9], cv="loo", scale="learned").score[0] < 0.65


def test_rows_from_the_same_moment_are_not_the_past():
    table = pd.DataFrame({"day": np.repeat(np.arange(9), 5), "x": np.repeat(np.arange(9) * 1.5, 5)})
    assert knncli.tune_k(table.assign(y=table.x), [1], time_column="day", folds=6).score[0] >= 1.5


def test_the_baseline_is_the_commonest_class(knn, save):
    for scheme in ("kfold", "stratified", "loo"):
        run = knn("tune-k", save(TABLE[:140]), "-t", "label", "--cv", scheme)
        assert f"commonest class: {TABLE[:140].label.value_counts().max() / 140:.4f}" in run.err
    even = save("x,y\n" + "".join(f"{at * 7 % 41}.5,{'abcde'[at % 5]}\n" for at in range(40)))
    assert "commonest class: 0.2000" in knn("tune-k", even, "-k", 3).err


def test_equal_scores_go_to_the_smaller_k_and_the_default_grid_is_odd(knn, save):
    table = save("x,label\n" + "".join(f"{at % 2 * 100 + at / 10},{'ab'[at % 2]}\n" for at in range(60)))
    assert knn("tune-k", table, "-k", "9,3,5:7:2", "--best").out == "3\n"
    assert all(k % 2 for k in knn("tune-k", table).numbers("k"))


def test_notes_on_large_k_rare_classes_and_the_edge(knn, save):
    table = TABLE[[*NUMBERS, "label"]].copy()
    table.loc[0, "label"] = "odd one"
    run = knn("tune-k", save(table), "-k", "60,100,500")
    assert run.column("k") == ["60", "100"]
    assert all(words in run.err for words in ("k = 500 dropped", "'odd one' (1)", "edge of the grid"))


def test_the_suggested_command_runs(knn, save):
    table = save(TABLE.rename(columns={"label": "it's $(here)"}), "my table.csv")
    run = knn(
        "tune-k",
        table,
        "-t",
        "it's $(here)",
        "--ignore",
        "y",
        "--group-column",
        "shop",
        "--metric",
        "manhattan",
    )
    _, *words = shlex.split(re.search("To use it: (.*)", run.err)[1])
    predicted = knn(*words, table)
    assert len(predicted.rows) == 143
    assert words[words.index("--metric") + 1] == "manhattan"
    assert "comparing 4 numbers, 1 category" in predicted.err


def test_the_screen_fits_and_shows_everything(knn, sample):
    lines = knn("tune-k", sample / "iris.csv", "--format", "table").out.splitlines()
    assert len(lines) <= 22
    assert max(map(len, lines[:-1])) <= 80
    assert all(
        part in "".join(lines) for part in ("●", "actual \\ predicted", "standard error", "knn predict")
    )


@pytest.mark.parametrize(("name", "start"), [("p.png", b"\x89PNG"), ("p.svg", b"<?xml")])
def test_plot_shows_a_header_literally(knn, save, tmp_path, name, start):
    table = save(TABLE[[*NUMBERS, "y"]].rename(columns={"y": r"$\bad{$ cost"}))
    assert knn("tune-k", table, "--weights", "uniform,distance", "--plot", tmp_path / name).code == 0
    picture = (tmp_path / name).read_bytes()
    assert picture.startswith(start)
    assert name.endswith("png") or (rb"$\bad{$ cost" in picture and b"distance" in picture)


def test_agghoo_is_the_mean_of_predictors_tuned_on_their_own_splits():
    table, queries = TABLE[[*NUMBERS, "y"]], mixed_table(9, 5)[NUMBERS]
    with patch("knncli.model.agghoo.in_content_order", lambda data, seed: data):
        found = knncli.predict(table, queries, agghoo=True)
    ks, predictions = [], []
    for train, test in selection.ShuffleSplit(10, test_size=0.2, random_state=0).split(table):
        fit = table[NUMBERS].iloc[train], table.y.iloc[train]
        models = {
            k: make_pipeline(StandardScaler(), KNeighborsRegressor(k)).fit(*fit)
            for k in default_ks(len(train), 0)
        }
        misses = {
            k: np.abs(model.predict(table[NUMBERS].iloc[test]) - table.y.iloc[test]).mean()
            for k, model in models.items()
        }
        ks.append(min(misses, key=misses.get))
        predictions.append(models[ks[-1]].predict(queries))
    np.testing.assert_allclose(found.prediction, np.mean(predictions, axis=0))
    assert f"k = {', '.join(map(str, ks))}" in "\n".join(found.attrs["notes"])


def test_agghoo_gives_no_share_to_a_class_that_the_compared_rows_lack(knn):
    table = "a,b,y\n" + "".join(f"{n},{n},p\n{n},{100 + n},q\n{n},,z\n" for n in range(10))
    [row] = knn("predict", "-", "-t", "y", "-q", "b=1", "--agghoo", "--proba", stdin=table).rows
    assert (row["prediction"], row["p_p"], row["p_q"], row["p_z"]) == ("p", "1", "0", "0")


def test_no_blank_note_where_nothing_can_be_held_out(knn):
    table = "a,g,c,y\n1,1,5,p\n2,1,6,p\n3,1,8,q\n,2,9,q\n"
    run = knn("predict", "-", "-t", "y", "-q", "a=1", "-k", 1, "--group-column", "g", stdin=table)
    assert run.err.splitlines()[-2:] == [
        "comparing only what -q names: a, in the 3 rows that have any",
        "warning: no row can be held out, so nothing was validated",
    ]


@pytest.mark.parametrize(
    ("options", "code", "message"),
    [
        ("-k 9:1", 2, "rising range"),
        ("-k 1:99999999999", 2, "10,000"),
        ("-k 400", 1, "smallest split"),
        ("--cv group", 2, "--group-column"),
        ("--cv loo --folds 3", 2, "--folds goes with"),
        ("--folds 500", 1, "500 folds"),
        ("--score mae", 2, "holds classes"),
        ("--plot out.bmp", 2, ".png"),
        ("-t y --cv stratified", 2, "needs classes"),
    ],
)
def test_errors(knn, save, options, code, message):
    target = [] if "-t y" in options else ["-t", "label"]
    run = knn("tune-k", save(TABLE), *target, "--quiet", *options.split())
    assert (run.code, run.out, run.err.count("\n")) == (code, "", 1)
    assert message in run.err

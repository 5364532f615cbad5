"""Learned scaling and self-tuning, on tables whose right answer is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model
from sklearn.ensemble import RandomForestRegressor

import knncli
from knncli.core.options.columns import TargetOptions
from knncli.core.options.reading import ReadOptions
from knncli.core.report import Reporter
from knncli.core.threads import limited_to
from knncli.encode.dataset import read_training
from knncli.learn.additive import Ridge
from knncli.learn.design import Design
from knncli.learn.sample import Sample
from knncli.learn.training import learn_encoder
from knncli.metrics.exact import ExactDistance
from knncli.read.reader import read_table

WORDS = np.array(["red", "green", "blue", "large", "small", "old", "new", "round", "flat", "soft"])


def dataset(frame):
    settings = ReadOptions()
    return read_training(
        read_table(frame, settings, Reporter()), Reporter(), wanted=TargetOptions(target="y")
    ).data


def noise(rows, columns, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, columns))).add_prefix("x")


def mixed(rows, task="regress"):
    """Every kind of column. The answer depends on x0, x1, the city and one tag."""
    random, frame = np.random.default_rng(1), noise(rows, 3)
    frame["city"] = random.choice(["Lyon", "Oslo", "Lima", "Pune"], rows)
    frame["tags"] = ["|".join(random.choice(WORDS, 2, replace=False)) for _ in range(rows)]
    frame["note"] = [" ".join(random.choice(WORDS, 9)) for _ in range(rows)]
    y = 2 * frame.x0 + frame.x1**2 + 2 * (frame.city == "Oslo") + frame.tags.str.contains("red")
    y += random.normal(0, 0.2, rows)
    frame.loc[random.random(rows) < 0.1, "x2"] = np.nan
    kinds = {"regress": y, "growth": np.exp(y / 3), "classify": np.array(list("abc"))[np.digitize(y, [0, 3])]}
    return frame.assign(y=np.where(y > 1, "a", "b") if task == "binary" else kinds[task])


def held_out(frame, **options):
    """Predictions for the last quarter, and the truth."""
    train, test = frame.iloc[: -len(frame) // 4], frame.iloc[-len(frame) // 4 :]
    found = knncli.predict(train, test.drop(columns="y"), target="y", **options)
    return found["prediction"].to_numpy(), test["y"].to_numpy()


def rmse(found, truth):
    return np.sqrt(np.mean((found - truth) ** 2))


def test_an_interaction_is_found_among_noise():
    frame = noise(900, 10)
    frame["y"] = np.where(frame.x0 * frame.x1 > 0, "same", "opposite")
    assert np.mean(np.equal(*held_out(frame))) > 0.93
    assert np.mean(np.equal(*held_out(frame, k=15))) < 0.8


def test_friedmans_function_is_fitted_better_than_by_a_forest():
    random = np.random.default_rng(0)
    x = random.random((800, 10))
    y = 10 * np.sin(np.pi * x[:, 0] * x[:, 1]) + 20 * (x[:, 2] - 0.5) ** 2 + 10 * x[:, 3] + 5 * x[:, 4]
    y += random.normal(size=800)
    forest = RandomForestRegressor(50, random_state=0).fit(x[:600], y[:600]).predict(x[600:])
    assert rmse(*held_out(pd.DataFrame(x).add_prefix("x").assign(y=y))) < 0.8 * rmse(forest, y[600:])


@pytest.mark.parametrize("proportional", [False, True])
def test_the_trend_is_proportional_only_where_effects_multiply(proportional):
    frame = noise(400, 3)
    frame["y"] = np.exp(frame.x0 + frame.x1) if proportional else 10 + frame.x0 + frame.x1
    assert learn_encoder(dataset(frame), "euclidean", 0).embedding.proportional == proportional


@pytest.mark.parametrize("task", ["regress", "classify"])
def test_order_and_jobs_change_no_prediction(task):
    frame = mixed(360, task)
    train, queries = frame[:320], frame[320:].drop(columns="y")
    shuffled = train.sample(frac=1, random_state=1).sample(frac=1, axis=1, random_state=2)
    first = knncli.predict(train, queries, target="y", jobs=1)
    pd.testing.assert_frame_equal(
        first, knncli.predict(shuffled, queries, target="y", jobs=2), check_exact=True
    )


@pytest.mark.parametrize("task", ["regress", "classify"])
def test_training_on_two_threads_changes_no_digit(task, monkeypatch):
    monkeypatch.setattr("knncli.learn.gradients.THREADS_FROM", 0)
    data, encoded = dataset(mixed(300, task)), []
    for jobs in (1, 2):
        with limited_to(jobs):
            encoded.append(learn_encoder(data, "euclidean", 0).encode(data.values))
    (points, trend), (threaded_points, threaded_trend) = encoded
    np.testing.assert_array_equal(points.numbers, threaded_points.numbers)
    np.testing.assert_array_equal(trend, threaded_trend)


def test_a_point_does_not_depend_on_its_batch():
    data = dataset(mixed(300))
    space = learn_encoder(data, "euclidean", 0)
    points, trend = space.encode(data.values)
    for rows in ([7], [299, 3], list(range(50, 83))):
        some, their_trend = space.encode(data.values, np.array(rows))
        assert np.array_equal(some.numbers, points.numbers[rows])
        assert np.array_equal(their_trend, trend[rows])


def test_other_rows_teach_nothing():
    frame, rows = mixed(300), np.arange(200)
    altered = frame.copy()
    altered.loc[200:, ["x0", "y"]] *= -50
    altered.loc[200:, "city"] = "Accra"
    points = []
    for data in (dataset(frame), dataset(altered)):
        points.append(
            learn_encoder(data.with_rows(rows), "euclidean", 0).encode(data.values, rows)[0].numbers
        )
    assert np.array_equal(*points)


def test_the_expected_error_on_random_labels_is_chance():
    frame = noise(400, 60).assign(y=np.random.default_rng(1).choice(["a", "b"], 400))
    assert knncli.fit(frame, scale="learned").diagnostics.evaluation.scores["accuracy"] < 0.58


def test_many_copies_of_few_rows_are_sampled_fairly():
    frame = (noise(20_000, 2) > 0) * 1
    flipped = np.random.default_rng(1).random(len(frame)) < 0.1
    frame["y"] = np.where((frame.x0 == 1) ^ flipped, "a", "b")
    assert knncli.fit(frame, scale="standard").diagnostics.evaluation.scores["accuracy"] == pytest.approx(
        0.9, abs=0.02
    )


def test_contributions_add_up_to_the_squared_distance_and_name_what_matters():
    data = dataset(mixed(600))
    space, left, right = learn_encoder(data, "euclidean", 0), np.arange(300), np.arange(300, 600)
    points, _ = space.encode(data.values)
    exact = ExactDistance(points, space.metric)
    parts = space.contributions(
        data.values_of(left), data.values_of(right), exact.differences(points, left, right)
    )
    assert parts.min() >= 0
    assert parts.sum(axis=1) == pytest.approx(exact.distances(points, left, right) ** 2)
    share = dict(zip((feature.name for feature in data.features), parts.sum(axis=0), strict=True))
    assert min(share["x0"], share["x1"]) > 3 * share["x2"]


def test_a_column_of_weight_zero_is_as_good_as_absent():
    frame = mixed(200)
    weightless, _ = held_out(frame, k=5, scale="learned", column_weight={"x0": 0})
    assert np.array_equal(weightless, held_out(frame.drop(columns="x0"), k=5, scale="learned")[0])


def test_a_heavy_column_chooses_the_neighbours():
    frame = noise(300, 3).assign(y=lambda table: table.x0)
    asked = pd.DataFrame({"x0": [0.0], "x1": [0.0], "x2": [1.0]})
    found = knncli.predict(frame, asked, k=5, scale="learned", column_weight={"x2": 1e6}, neighbours=True)
    assert np.abs(frame.x2[found["row"].to_numpy() - 1] - 1).max() < 0.1


AWKWARD = {
    "ten rows": lambda frame: frame[:10],
    "constant answer": lambda frame: frame.assign(y=3.5),
    "one odd answer": lambda frame: frame.assign(y=(frame.index == 5) * 2.5),
    "huge offsets": lambda frame: frame.assign(x0=frame.x0 + 1e12, y=frame.y + 1e12),
    "huge values": lambda frame: frame.assign(x0=frame.x0 * 1e140, y=frame.y * 1e140),
    "tiny values": lambda frame: frame.assign(x0=frame.x0 * 1e-200, y=frame.y * 1e-200),
    "wild outlier": lambda frame: frame.assign(x0=frame.x0.mask(frame.index == 3, 1e30)),
    "almost empty": lambda frame: frame.assign(x0=frame.x0[:2], tags=frame.tags[:2]),
    "equal columns": lambda frame: frame.assign(x1=frame.x0, x2=frame.x0, y=frame.x0),
    "a class a row": lambda frame: frame.assign(y=[f"c{row}" for row in frame.index]),
    "one rare class": lambda frame: frame.assign(y=np.where(frame.index == 5, "rare", "usual")),
    "only categories": lambda frame: frame[["city", "y"]],
    "only tags": lambda frame: frame[["tags", "y"]],
    "wide": lambda frame: frame[:40].join(noise(40, 400, 1).add_prefix("more ")),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_tables_and_queries_get_real_answers(name):
    train = AWKWARD[name](mixed(120))
    queries = train[:4].drop(columns="y").astype(object)
    queries.iloc[0], queries.iloc[1, 0] = None, "Atlantis" if name.startswith("only") else 1e149
    found = knncli.predict(train, queries, target="y", scale="learned")["prediction"][1:]
    if pd.api.types.is_numeric_dtype(train.y):
        slack = 1e-9 * train.y.abs().max() + np.ptp(train.y)
        assert np.isfinite(found).all()
        assert found[1:].between(train.y.min() - slack, train.y.max() + slack).all()
    else:
        assert found.isin(train.y).all()


def test_a_category_with_very_many_levels_still_counts():
    random = np.random.default_rng(0)
    shop = random.integers(0, 1500, 9000)
    frame = noise(9000, 2).assign(shop=[f"s{code}" for code in shop])
    frame["y"] = frame.x0 + random.normal(size=1500)[shop] + random.normal(0, 0.1, 9000)
    assert (
        rmse(*held_out(frame, categorical="shop", k=30, scale="learned", effort="low")) < 0.7
    )  # 1 without the shop


def test_sms_spam_with_no_options(shared):
    path = shared / "sms-spam" / "SMSSpamCollection"
    assert np.mean(np.equal(*held_out(pd.read_csv(path, sep="\t", names=["y", "text"], quoting=3)))) >= 0.98


def test_a_line_carries_on_past_both_ends():
    frame = pd.DataFrame({"year": np.arange(1980, 2025), "y": np.arange(100, 550, 10)})
    found = knncli.predict(frame, pd.DataFrame({"year": [1978, 2025, 2030]}), task="regress")
    assert found["prediction"].to_numpy() == pytest.approx([80, 550, 600], abs=5)


def test_a_curve_that_levels_off_stays_level():
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, 400)
    frame = pd.DataFrame({"x": x, "y": np.minimum(x, 7) + random.normal(0, 0.1, 400)})
    assert knncli.predict(frame, pd.DataFrame({"x": [20]}))["prediction"][0] == pytest.approx(7, abs=0.3)


@pytest.mark.parametrize(
    ("frequency", "is_high"),
    [
        ("D", lambda when: when.day_of_week >= 5),
        ("5D", lambda when: when.month.isin([6, 7, 8])),
        ("h", lambda when: (when.hour >= 9) & (when.hour < 17)),
    ],
    ids=["weekday", "season", "hour"],
)
def test_a_date_offers_its_cycles(frequency, is_high):
    when = pd.date_range("2015-01-01", periods=600, freq=frequency)
    y = np.where(is_high(when), 300, 100) + np.random.default_rng(0).normal(0, 5, 600)
    assert rmse(*held_out(pd.DataFrame({"when": when.astype(str), "y": y}))) < 30  # guessing misses by 90


def test_a_vector_column_is_learned_from():
    random = np.random.default_rng(0)
    vectors = random.normal(size=(800, 40))
    cells = [None if row % 50 == 0 else list(vector) for row, vector in enumerate(vectors)]
    frame = pd.DataFrame({"vector": cells, "y": np.where(vectors[:, 3] > vectors[:, 9], "a", "b")})
    learned, plain = (np.mean(np.equal(*held_out(frame, **options))) for options in ({}, {"k": 15}))
    assert learned > plain + 0.05


def test_a_group_is_never_split_between_folds():
    data = dataset(noise(300, 2).assign(y=np.arange(300.0)))
    groups = np.random.default_rng(0).integers(0, 40, 300)
    folds = pd.Series(Sample.of(replace(data, groups=groups)).folds)
    assert folds.groupby(groups).nunique().max() == 1
    assert folds.nunique() > 4


def test_two_useful_columns_are_found_among_hundreds_in_a_short_table():
    frame = noise(1080, 300, 2)
    y = frame.x0 + frame.x1 + np.random.default_rng(0).normal(size=1080)
    found = knncli.predict(frame[:80].assign(y=y), frame[80:])["prediction"].to_numpy()
    assert rmse(found, y[80:].to_numpy()) < 1.4  # 1 at best, and 1.73 by guessing


def test_a_wide_vote_is_chosen_where_it_ranks_best_however_timid_its_shares():
    random = np.random.default_rng(0)
    y = random.integers(0, 10, 2000)
    vectors = 0.22 * random.normal(size=(10, 64))[y] + random.normal(size=(2000, 64))
    frame = pd.DataFrame(vectors).add_prefix("x").assign(y=[f"c{label}" for label in y])
    assert knncli.fit(frame, metric="cosine", scale="none").report()["settings"]["k"] > 100


def test_a_linear_table_is_predicted_down_to_its_noise():
    frame = noise(400, 6)
    frame["y"] = frame @ np.arange(1, 7) + np.random.default_rng(1).normal(0, 0.3, 400)
    assert rmse(*held_out(frame)) < 0.36


def test_a_members_ridge_fit_is_that_of_the_rows_it_keeps():
    random = np.random.default_rng(0)
    design = Design.of(Sample.of(dataset(mixed(200)[["city", "tags", "y"]])), random)
    y, left_out = random.normal(size=200), np.arange(0, 200, 5)
    kept = np.delete(np.arange(200), left_out)
    expected = linear_model.Ridge(3.0).fit(design.matrix[kept].astype(float), y[kept]).coef_
    assert Ridge.of(design).weights(y, 3.0, without=left_out) == pytest.approx(expected, abs=1e-5)


def test_hundreds_of_classes_are_learned_from_a_sample_of_them():
    random = np.random.default_rng(0)
    label = np.tile(np.arange(250), 6)
    frame = noise(1500, 8)
    frame[["x0", "x1", "x2"]] = random.normal(size=(250, 3))[label] + random.normal(0, 0.02, (1500, 3))
    frame["y"] = [f"c{code}" for code in label]
    assert np.mean(np.equal(*held_out(frame, k=1, scale="learned"))) > 0.9

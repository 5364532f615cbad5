"""Lists from a log: their scores against dense oracles, and what may be asked."""

import io
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from rich.console import Console
from scipy.sparse import csr_array

from benchmarks.recommend import MOVIES, RATINGS, lists_of, ndcg
from knncli import UsageError
from knncli.api.recommending import recommend, recommendations
from knncli.core.report import Reporter
from knncli.recommender.logs import interactions, spectral, top_k
from knncli.recommender.logs.interactions import Interactions
from knncli.recommender.logs.user_neighbours import DENSE, Settings, UserNeighbours, Weighting
from knncli.render.grid import View
from knncli.render.lists import screens

ITEMS = pd.DataFrame(
    {
        "itemId": range(40),
        "title": [f"t{item}" for item in range(40)],
        "shelf": ["left"] * 20 + ["right"] * 20,
    }
)


@pytest.fixture(scope="module")
def ratings():
    """Even users like the left shelf and dislike the right; odd users the reverse. Nobody rated t39."""
    random = np.random.default_rng(0)
    user, item = np.nonzero(random.random((120, 39)) < 0.4)
    liked = user % 2 == item // 20
    rating = np.where(liked, random.integers(3, 6, len(user)), random.integers(1, 3, len(user)))
    return pd.DataFrame({"userId": user, "itemId": item, "rating": rating})


def test_item_scores_match_a_dense_shrunk_cosine(ratings):
    dense = np.zeros((120, 39))
    dense[ratings.userId, ratings.itemId] = np.clip((ratings.rating - 2.5) / 2, 0, 1)
    overlap, norms = (dense[:, 3] > 0) @ (dense > 0).astype(int), np.linalg.norm(dense, axis=0)
    expected = dense[:, 3] @ dense / (norms * norms[3]) * overlap / (overlap + 10)
    best = np.argsort(-expected)[1:6]
    found = recommend(ITEMS, "t3", ratings=ratings)
    assert found.id.tolist() == list(map(str, best))
    assert found.score.to_numpy() == pytest.approx(expected[best], abs=1e-6)
    assert found.why[0] == f"liked by {overlap[best[0]]} of the {overlap[3]} people who liked it"


def test_personal_lists_follow_likings_and_skip_what_was_rated(ratings):
    found = recommend(ITEMS, ratings=ratings, all_users=True, k=3).astype({"for": int, "id": int})
    assert found["for"].tolist() == np.repeat(range(120), 3).tolist()
    assert (found["for"] % 2 == found.id // 20).all()
    assert found.merge(ratings, left_on=["for", "id"], right_on=["userId", "itemId"]).empty
    favourites = {f"t{item}" for item in ratings.query("userId == 0 and rating > 2").itemId}
    assert set(found.why[0].removeprefix("you liked ").split("; ")) <= favourites


def test_order_slices_and_batching_change_nothing(ratings, monkeypatch):
    together = recommend(ITEMS, ratings=ratings, user=["5", "8"])
    monkeypatch.setattr(interactions, "ENTRIES_IN_A_SLICE", 100)
    alone = recommend(ITEMS, ratings=ratings.sample(frac=1, random_state=0), user="8")
    assert together[together["for"] == "8"].drop(columns="for").reset_index(drop=True).equals(alone)


def test_two_shared_raters_are_no_perfect_match():
    pairs = [(user, item) for user in range(2) for item in (0, 1)]
    log = pd.DataFrame(pairs, columns=["customer_id", "product_id"])
    assert recommend(ITEMS, "t0", ratings=log).score[0] < 0.2


def test_an_unrated_item_falls_back_to_the_catalogue(ratings):
    found = recommend(ITEMS, "t39", ratings=ratings)
    assert found.title.tolist() == recommend(ITEMS, "t39").title.tolist()
    assert (found.score == 0).all() and found.why.str.startswith("from the catalogue").all()
    assert len(recommend(ITEMS, ratings=ratings, all_items=True)) == 5 * len(ITEMS)


def test_a_user_who_liked_nothing_gets_the_best_liked(ratings):
    grump = pd.DataFrame({"userId": [999], "itemId": [0], "rating": [1]})
    found = recommend(ITEMS, ratings=pd.concat([ratings, grump]), user=999, where="shelf=left")
    assert len(found) == 5 and found.why.str.startswith("popular").all()
    assert set(map(int, found.id)) <= set(range(1, 20))


def dense_vote(matrix, user, settings):
    """The vote of docs/logs.md, with the ridge system solved exactly."""
    how = settings.weighting
    user_degrees, item_degrees = (np.maximum((matrix**2).sum(axis=axis), 1) for axis in (1, 0))
    rows, query = matrix / user_degrees[:, None] ** how.activity, matrix[user] / item_degrees**how.rarity
    similarities = rows @ query
    similarities[user] = 0
    nearest = np.argsort(-similarities, kind="stable")[: min(200, np.count_nonzero(similarities))]
    rows, similarities = rows[nearest], similarities[nearest]
    gram = rows * np.where(matrix[user] > 0, how.own_weight, 1) @ rows.T
    ridge = how.ridge * (matrix**2).sum(axis=1).mean() ** (1 - 2 * how.activity)
    weights = np.linalg.solve(gram + ridge * np.eye(len(rows)), similarities**how.sharpness)
    return np.maximum(weights @ rows, 0) * item_degrees**settings.popularity * (matrix[user] == 0)


@pytest.mark.parametrize("indexed", [False, True])
def test_personal_scores_match_a_dense_ridge_regression(indexed):
    random = np.random.default_rng(1)
    matrix = random.uniform(0.3, 1, (400, 50)) * (random.random((400, 50)) < np.linspace(0.05, 0.4, 50))
    vectors = np.linalg.qr(random.normal(size=(50, 6)))[0]
    settings, users = (
        Settings(Weighting("", 0.5, 0.3, 1.25, 3, 16, steps=30), popularity=-0.2, smoothing=0.5),
        np.array([0, 7, 399]),
    )
    log = Interactions(csr_array(matrix.astype(np.float32)))
    model = UserNeighbours(log, settings, vectors.astype(np.float32), indexed)
    block = model.neighbourhoods(users, log.matrix[users])
    candidates = model.candidates(block, 50, np.ones(50, np.float32), repeats=False)
    degrees = (matrix**2).sum(axis=0)
    for at, user in enumerate(users):
        votes = dense_vote(matrix, user, settings)
        smoothed = np.maximum(matrix[user] / np.sqrt(degrees) @ vectors @ vectors.T, 0) * (votes > 0)
        smoothed *= degrees ** (0.45 - 0.2)
        expected = (votes / votes.max() + 0.5 * smoothed / smoothed.max()) / 1.5
        listed = candidates.votes[at] > 0
        assert listed.sum() == np.count_nonzero(votes)
        found = candidates.scores(settings)[at, listed]
        assert found == pytest.approx(expected[candidates.items[at, listed]], rel=1e-3)


def test_printed_personal_scores_are_near_the_exact_solution(ratings):
    ratings = ratings[ratings.userId < 90]  # too few to tune on
    dense = np.zeros((90, 40))
    dense[ratings.userId, ratings.itemId] = np.clip((ratings.rating - 2.5) / 2, 0, 1)
    votes = dense_vote(dense, 4, Settings(DENSE))
    votes[ratings.itemId[ratings.userId == 4]] = 0
    found = recommend(ITEMS, ratings=ratings, user=4)
    assert found.score.to_numpy() == pytest.approx(votes[found.id.astype(int)] / votes.max(), abs=0.025)
    assert found.score.to_numpy() == pytest.approx(np.sort(votes)[::-1][:5] / votes.max(), abs=0.025)


def test_item_vectors_span_the_leading_singular_vectors():
    random = np.random.default_rng(0)
    groups = np.arange(240) % 4
    matrix = (random.random((240, 240)) < np.where(groups[:, None] == groups, 0.4, 0.002)).astype(np.float32)
    vectors = spectral.item_vectors(Interactions(csr_array(matrix)))
    normalised = matrix / matrix.sum(axis=1)[:, None] ** 0.3 / matrix.sum(axis=0) ** 0.4
    leading = np.linalg.svd(normalised)[2][:4]
    assert vectors.T @ vectors == pytest.approx(np.eye(vectors.shape[1]), abs=1e-2)
    assert np.linalg.norm(leading @ vectors, axis=1) == pytest.approx(1, abs=1e-2)


@pytest.mark.parametrize("k", [1, 3, 7, 300])
def test_top_k_is_a_stable_sort_of_the_positive_scores(k):
    block = np.random.default_rng(k).integers(-3, 40, (9, 250)).astype(np.float32)
    block[2], block[3, 5:] = 0, 0
    order = np.argsort(-block, axis=1, kind="stable")[:, :k]
    scores = np.maximum(np.take_along_axis(block, order, axis=1), 0)
    for top in (top_k.dense_top_k(block, k), top_k.sparse_top_k(csr_array(block), k)):
        assert (top.scores[:, :250] == scores).all()
        assert (top.columns[:, :250] == order * (scores > 0)).all()


def test_all_items_equal_single_titles_and_join_back(ratings):
    together = recommend(ITEMS, ratings=ratings, all_items=True, k=30)
    for item in (0, 25, 39):
        own = together[together.for_id == str(item)].drop(columns=["for", "for_id"]).reset_index(drop=True)
        assert own.equals(recommend(ITEMS, f"t{item}", ratings=ratings, k=30))


def test_a_basket_survives_an_unknown_item_but_not_only_those(knn, save, ratings):
    files = save(ITEMS), "--ratings", save(ratings, "log.csv")
    run = knn("recommend", *files, "t3", "zebra")
    assert run.rows == knn("recommend", *files, "t3").rows and "warning:" in run.err and "zebra" in run.err
    assert knn("recommend", *files, "zebra").code == 1


def test_titles_and_unlike_steer_a_personal_list(ratings):
    log = ratings[ratings.rating > 2]
    both = pd.DataFrame({"userId": 500, "itemId": [1, 2, 3, 21, 22, 23], "rating": 5})
    log = pd.concat([log, both])

    def shelves(*titles, **options):
        return set(recommend(ITEMS, titles, ratings=log, user=500, keep="shelf", **options).shelf)

    assert shelves("t5") == shelves(unlike="t25") == {"left"}
    assert shelves("t25") == shelves(unlike="t5") == {"right"}
    found = recommend(ITEMS, "t5", ratings=log, user=500, k=40)
    assert not {"t5", "t1", "t21"} & set(found.title) and found.why[0].startswith("goes with t5")


def test_unlike_lowers_what_goes_with_it():
    baskets = ["tent stove"] * 5 + ["tent lamp"] * 4 + ["gas stove"] * 2
    log = pd.DataFrame({"order": range(11), "item": map(str.split, baskets)}).explode("item")
    assert recommend(log, "tent", log=True).title.tolist() == ["stove", "lamp"]
    assert recommend(log, "tent", log=True, unlike="gas").title[0] == "lamp"


def test_a_new_user_gets_the_best_sellers_and_seen_items_come_back_on_request(knn, save):
    log = save("customer,product\nann,Tea\nann,Cup\nbo,Tea\ncy,Tea\ncy,Cup\ncy,Saw\n")
    run = knn("recommend", log, "--log", "--user", "dee")
    assert run.column("title") == ["Tea", "Cup", "Saw"] and "no user 'dee'" in run.err
    assert run.column("why")[0] == "popular: bought by 3 customers"
    assert knn("recommend", log, "--log", "--user", "bo").column("title") == ["Cup", "Saw"]
    again = knn("recommend", log, "--log", "--user", "bo", "--include-seen").rows[0]
    assert (again["title"], again["why"]) == ("Tea", "you bought it before")


def fashions(drifts):
    """Three kinds of user, each buying from a window of 30 items, which may move with time."""
    random = np.random.default_rng(0)
    day, user = random.integers(0, 200, 6000), random.integers(0, 400, 6000)
    item = user % 3 * 200 + random.integers(0, 30, 6000) + day // 3 * drifts
    return pd.DataFrame({"user": user, "item": item, "time": day})


def test_recent_events_count_for_more_only_where_that_validates():
    def lists(log, **options):
        found = recommend(log, log=True, user=range(30), **options)
        return found, any("recent events" in note for note in found.attrs["notes"])

    (timed, decays), (untimed, _) = lists(fashions(True)), lists(fashions(True), time_column="")
    assert decays and (timed.id.astype(int) % 200).mean() > (untimed.id.astype(int) % 200).mean() + 5
    assert not lists(fashions(False))[1]


@pytest.mark.parametrize("columns", [["user", "item"], ["user", "item", "time"]])
def test_tuned_lists_depend_on_neither_row_order_nor_jobs_nor_company(columns):
    log = fashions(True)[columns]
    everyone = recommend(log, log=True, all_users=True, jobs=2)
    alone = recommend(log.sample(frac=1, random_state=0), log=True, user=77, jobs=1)
    assert everyone[everyone["for"] == "77"].drop(columns="for").reset_index(drop=True).equals(alone)


def test_evaluate_equals_scoring_the_lists_by_hand():
    log = fashions(True)
    early = log.time <= np.quantile(log.time, 0.8, method="lower")
    train = log[early]
    new = log.drop_duplicates(["user", "item"]).merge(train[["user", "item"]], how="left", indicator=True)
    new = new[(new._merge == "left_only") & new.user.isin(train.user)].set_index("user").item
    catalogue = pd.DataFrame({"id": sorted(set(log.item))})
    found = recommend(catalogue, ratings=log, evaluate=True, k=10).set_index("model")
    assert list(found.columns) == ["ndcg", "recall", "coverage"] and list(found.index) == ["knn", "popular"]
    lists = lists_of(recommend(catalogue, ratings=train, user=set(new.index), k=10, seed=1))
    recalls = [
        len(items & set(lists[user])) / len(items) for user, items in new.groupby("user").agg(set).items()
    ]
    coverage = len(set().union(*lists.values())) / len(catalogue)
    assert found.loc["knn"].tolist() == pytest.approx([ndcg(lists, new, 10), np.mean(recalls), coverage])
    assert found.ndcg["knn"] > 3 * found.ndcg["popular"]


def test_evaluate_finds_nothing_in_noise():
    random = np.random.default_rng(0)
    log = pd.DataFrame({"user": random.integers(0, 600, 9000), "item": random.integers(0, 300, 9000)})
    recalls = recommend(log, log=True, evaluate=True, k=30).recall
    assert recalls.tolist() == pytest.approx([30 / 288] * 2, abs=0.025)


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ("--log t1 --ratings x.csv", "either"),
        ("--log -q a=1", "needs a catalogue"),
        ("--log t1 --metric cosine", "needs a catalogue"),
        ("t1 --user-column a", "needs --ratings"),
        ("--evaluate", "needs --ratings"),
        ("t1 --include-seen", "goes with --user"),
        ("--all-items --unlike t1", "goes with a title"),
        ("--ratings x.csv --user 1 --ignore shelf", "no effect"),
        ("t1 --unlike t1", "both"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(knn, save, options, told):
    run = knn("recommend", save(ITEMS), *options.split())
    assert run.code == 2 and told in run.err


@pytest.mark.parametrize("user", [0, np.array([1, 2])])
def test_any_user_needs_a_log(user):
    with pytest.raises(UsageError, match="needs --ratings"):
        recommend(ITEMS, user=user)


@pytest.mark.parametrize("with_log", [False, True])
def test_one_title_loads_no_pandas_and_log_code_only_for_a_log(save, ratings, with_log):
    log = ["--ratings", save(ratings, "log.csv")] if with_log else []
    command = [sys.executable, "-X", "importtime", "-m", "knncli", "recommend", save(ITEMS), "t1", *log]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "pandas" not in loaded
    assert ("knncli.recommender.logs.reading" in loaded) == with_log


def test_python_refuses_the_keywords_of_other_commands():
    with pytest.raises(UsageError, match="no option 'target'"):
        recommend(ITEMS, "t1", target="shelf")


def test_a_screen_shows_a_whole_list_in_whole_words(knn, save, ratings):
    titles = [f"The Extraordinarily Longwinded Title Number {item}" for item in range(40)]
    files = save(ITEMS.assign(title=titles)), "--ratings", save(ratings, "log.csv")
    lines = knn("recommend", *files, "--user", 1, "--format", "table").out.splitlines()
    assert max(map(len, lines)) <= 80
    words = {word for line in lines[2:] for word in re.findall("[A-Za-z]+", line)}
    assert words == {*titles[0].split()[:-1], "you", "liked"}


@pytest.mark.parametrize(("titles", "k", "rows"), [("t1", 30, 30), ((), 30, 30), ((), 5, 15)])
def test_a_terminal_shows_whole_lists_on_a_line_for_each_entry(ratings, titles, k, rows):
    results = recommendations(
        ITEMS, titles, ratings.assign(rating=5), {"k": k, "all_items": not titles}, Reporter()
    )
    console = Console(width=80, file=io.StringIO())
    console.print(next(screens(results, View(80, 20, 24), k)))
    assert len(console.file.getvalue().splitlines()) == 2 + rows


def test_movielens_ranking_beats_popularity_by_far(shared):
    ratings = pd.read_csv(RATINGS)
    hidden = np.random.default_rng(0).random(len(ratings)) < 0.2
    train, users = ratings[~hidden], range(1, 101)
    relevant = (
        ratings[hidden & ratings.userId.isin(users) & (ratings.rating >= 4)].set_index("userId").movieId
    )
    found = lists_of(recommend(MOVIES, ratings=train, user=users, k=10))
    popular = train[train.rating >= 4].movieId.value_counts().index
    unseen = {user: popular[~popular.isin(train.movieId[train.userId == user])][:10] for user in users}
    assert ndcg(found, relevant, 10) > 1.5 * ndcg(unseen, relevant, 10)


@pytest.mark.parametrize(("name", "users", "least"), [("lastfm", 1892, 0.21), ("gowalla", 2000, 0.15)])
def test_published_splits(shared, name, users, least):
    test = pd.read_csv(shared / name / "test.csv.gz").set_index("user").item
    test = test[test.index.isin(np.random.default_rng(0).permutation(test.index.unique())[:users])]
    found = recommend(shared / name / "train.csv.gz", log=True, user=test.index.unique(), k=20)
    assert ndcg(lists_of(found), test, 20) > least

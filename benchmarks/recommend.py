"""knn recommend beside its peers: sequels, ranking quality, start-up time and 25 million ratings."""

import argparse
import sys
import tempfile
import warnings
from collections.abc import Iterator
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.recommend_series import SERIES
from benchmarks.tables import DATA
from benchmarks.timing import KNN, peak_megabytes, process, race
from knncli.api.recommending import recommend

IMDB = DATA / "imdb-movie-data" / "IMDB-Movie-Data.csv"
MOVIES, RATINGS = (DATA / "ml-latest-small" / name for name in ("movies.csv", "ratings.csv"))
PEER = [sys.executable, str(Path(__file__).with_name("recommend_peer.py"))]
SEEDS = (0, 1, 2)  # the constants of the model were chosen on another split, seed 100


def missed_sequels() -> tuple[list[str], int]:
    """The films whose next film is not in their top five, and how many films have one."""
    lists = recommend(IMDB, all_items=True).groupby("for").title.agg(set)
    pairs = [pair for series in SERIES for pair in pairwise(series)]
    return [film for film, sequel in pairs if sequel not in lists[film]], len(pairs)


def sequels() -> None:
    missed, total = missed_sequels()
    found = total - len(missed)
    print(f"sequel in the top five: {found} of {total} ({found / total:.0%}; target 90%)")
    print(f"  missed: {'; '.join(missed)}")


def ndcg(lists: dict[int, list[int]], held_out: pd.DataFrame) -> float:
    gains = 1 / np.log2(np.arange(2, 12))
    scores = [
        gains[: len(top := lists.get(user, []))] @ np.isin(top, relevant) / gains[: len(relevant)].sum()
        for user, relevant in held_out[held_out.rating >= 4].groupby("userId").movieId
    ]
    return float(np.mean(scores))


def _peer_lists(train: pd.DataFrame) -> Iterator[tuple[str, dict[int, list[int]]]]:
    """Each of implicit's neighbour models, on each kind of input, at several neighbourhood sizes."""
    from implicit import nearest_neighbours as models
    from scipy.sparse import csr_matrix

    (user, users), (item, items) = pd.factorize(train.userId), pd.factorize(train.movieId)
    inputs = {"ratings": train.rating, "rated": train.rating > 0, "4 and up": train.rating >= 4}
    for (given, values), name, size in product(inputs.items(), ("Cosine", "TFIDF", "BM25"), (20, 100, 400)):
        matrix = csr_matrix((values.to_numpy(float), (user, item)))
        matrix.eliminate_zeros()
        model = getattr(models, f"{name}Recommender")(K=size)
        with warnings.catch_warnings(action="ignore"):
            model.fit(matrix, show_progress=False)
        scores = (matrix @ model.similarity).toarray()
        scores[user, item] = -np.inf
        top = items.to_numpy()[np.argsort(-scores)[:, :10]]
        yield f"{name}, K={size}, {given}", dict(zip(users, top.tolist(), strict=True))


def ranking() -> None:
    ratings = pd.read_csv(RATINGS)
    for seed in SEEDS:
        hidden = np.random.default_rng(seed).random(len(ratings)) < 0.2
        train, held_out = ratings[~hidden], ratings[hidden]
        lists = recommend(MOVIES, ratings=train, all_users=True, k=10).astype({"for": int, "id": int})
        ours = ndcg(lists.groupby("for").id.agg(list).to_dict(), held_out)
        theirs, name = max((ndcg(found, held_out), name) for name, found in _peer_lists(train))
        print(f"nDCG@10, seed {seed}: knn {ours:.3f}, implicit {theirs:.3f} ({name})", end="")
        print(f": {ours / theirs:.2f}x (target 1.12x)")


def startup() -> None:
    one_title = [*KNN, "recommend", MOVIES, "the matrix"]
    contenders = {
        "import pandas": process(sys.executable, "-c", "import pandas"),
        "one title": process(*one_title),
        "one title, with ratings": process(*one_title, "--ratings", RATINGS),
    }
    times = race(contenders, rounds=11)
    for name, seconds in times.items():
        print(f"{name}: {seconds:.2f} s, {seconds / times['import pandas']:.2f}x (target 1.6x)")


def generate(folder: Path, ratings: int = 25_000_000, items: int = 60_000, users: int = 162_000) -> None:
    """MovieLens's shape: a few items get most of the ratings, and each user leans to one of 20 genres."""
    random, ids = np.random.default_rng(0), np.arange(1, items + 1)
    titles = [f"Film {number} ({1950 + number % 70})" for number in ids]
    movies = pd.DataFrame({"movieId": ids, "title": titles, "genres": [f"Genre {id % 20}" for id in ids]})
    movies.to_csv(folder / "movies.csv", index=False)
    activity, fame = random.lognormal(0, 1.1, users), 1 / (ids + 150.0) ** 1.5
    user = random.choice(users, int(1.3 * ratings), p=activity / activity.sum())
    item = random.choice(items, len(user), p=fame / fame.sum())
    item = np.where(random.random(len(user)) < 0.3, item - item % 20 + user % 20, item)
    cells = np.sort(user * items + item)
    cells = cells[np.append(True, cells[1:] != cells[:-1])]
    user, item = np.divmod(np.delete(cells, random.choice(len(cells), len(cells) - ratings, False)), items)
    stars = np.clip(np.rint(random.normal(7 + (user % 20 == item % 20), 2)), 1, 10) / 2
    with open(folder / "ratings.csv", "w") as file:
        file.write("userId,movieId,rating,timestamp\n")
        for part in np.array_split(np.arange(ratings), 100):
            rows = zip(
                (user[part] + 1).tolist(), (item[part] + 1).tolist(), stars[part].tolist(), strict=True
            )
            file.write("".join([f"{who},{what},{rating},1500000000\n" for who, what, rating in rows]))


def large() -> None:
    with tempfile.TemporaryDirectory() as name:
        movies, ratings = Path(name, "movies.csv"), Path(name, "ratings.csv")
        generate(Path(name))
        for kind, value in (("title", "Film 7 (1957)"), ("user", "7")):
            ours = [*KNN, "recommend", movies, "--ratings", ratings, *["--user"] * (kind == "user"), value]
            peers = {
                f"implicit on {given}": process(*PEER, movies, ratings, kind, value, least)
                for given, least in (("every rating", 0), ("ratings of 4 and up", 4))
            }
            times = race({"knn": process(*ours), **peers}, rounds=1)
            seconds, peak = times.pop("knn"), peak_megabytes(*ours) / 1024
            print(f"25 million ratings, one {kind}: {seconds:.1f} s in {peak:.1f} GB (target 3 GB)")
            for peer, theirs in times.items():
                print(f"  {peer}: {theirs:.1f} s, {theirs / seconds:.1f}x (target 2x)")


def main(argv: list[str]) -> None:
    parts = {part.__name__: part for part in (startup, large, sequels, ranking)}
    parser = argparse.ArgumentParser("python -m benchmarks recommend", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}; default: all")
    chosen = parser.parse_args(argv).parts or parts
    if unknown := set(chosen) - set(parts):
        parser.error(f"no part named {', '.join(sorted(unknown))}")
    for name in chosen:
        parts[name]()

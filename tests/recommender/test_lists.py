"""What a content-based list holds: searches by words, --unlike, copies, and short lists."""

import numpy as np
import pandas as pd
import pytest

from knncli import recommend
from knncli.core.errors import DataError

FILMS = pd.DataFrame(
    [
        ("Vault", "Crime|Drama", "Thieves plan one last heist of a bank"),
        ("Orbit", "Sci-Fi|Drama", "A pilot drifts alone in space for years"),
        ("Moon Job", "Crime|Sci-Fi", "Smugglers pull off daring heists in deep space"),
        ("Meadow", "Family|Comedy", "A lamb wanders away from the farm"),
    ],
    columns=["title", "genres", "plot"],
)
SONGS = pd.DataFrame(
    [
        (1, "Hello", "Adele", "25", 79),
        (2, "Hello", "Adele", "Hits", 79),
        (3, "HELLO - Remastered 2020", "Adele", "Gold", 80),
        (4, "Hello", "Lionel Richie", "Slow", 62),
        (5, "Skyfall", "Adele", "Bond", 76),
        (6, "Skyfall", "Adele", "Hits", 76),
        (7, "Someone", "Adele", "21", 67),
        (8, "Truly", "Lionel Richie", "Slow", 50),
    ],
    columns=["id", "title", "artist", "album", "tempo"],
)


@pytest.mark.parametrize(
    ("words", "found"),
    [
        ("a heist in space", {"Moon Job", "Vault", "Orbit"}),
        ("heist, space", {"Moon Job", "Vault", "Orbit"}),
        ("wandering lambs", {"Meadow"}),
        ("moon", {"Moon Job"}),
        ("a comedy", {"Meadow"}),
        ("zebras", set()),
        ("the", set()),
    ],
)
def test_words_with_no_column_search_all_the_text(words, found):
    titles = recommend(FILMS, query=words).title.tolist()
    assert set(titles) == found
    assert len(found) < 3 or titles[0] == "Moon Job"


def test_words_beside_a_title_steer_its_list():
    assert recommend(FILMS, "moon job", query="a bank").title[0] == "Vault"
    assert recommend(FILMS, "moon job", query="a pilot").title[0] == "Orbit"


def test_with_nothing_in_common_there_are_no_rows_and_a_note(knn, save):
    run = knn("recommend", save(FILMS.to_csv(index=False)), "meadow", "-k", 2)
    assert (run.code, run.rows) == (0, [])
    assert "in common" in run.err


def test_unlike_steers_away_and_is_not_listed():
    frame = pd.DataFrame({"title": list("VWXYZ"), "tags": ["a|b|c", "a|b|x", "c|y|z", "a|b|x|w", "y|z|w"]})
    assert recommend(frame, "V").title.tolist() == ["W", "Y", "X"]
    found = recommend(frame, "V", unlike="Y")
    assert found.title.tolist() == ["X", "W"] and found.distance.is_monotonic_increasing


def test_copies_are_neither_listed_nor_repeated():
    found = recommend(SONGS, "id:1", k=8)
    assert sorted(found.title) == ["Hello", "Skyfall", "Someone"]
    assert found.id[found.title == "Hello"].astype(int).tolist() == [4]
    assert recommend(SONGS, "someone", where="album=Hits").id.astype(int).sort_values().tolist() == [2, 6]


def test_a_remake_or_a_branch_is_no_copy():
    films = pd.DataFrame(
        {"title": ["Emma"] * 3, "year": [1996, 2020, 1996], "genre": ["Drama"] * 2 + ["Comedy"]}
    )
    assert len(recommend(films, "row:1")) == 2
    shops = pd.DataFrame({"name": ["Deli"] * 3, "kind": list("aab"), "lat": [1, 2, 3], "lon": [5, 5.5, 7]})
    assert len(recommend(shops, "row:1")) == 2


@pytest.mark.parametrize("nobody", ["", "Unknown"])
def test_books_that_both_lack_an_author_are_copies_only_if_the_rest_agrees(nobody):
    books = pd.DataFrame(
        {
            "title": ["Odes", "Poems", "Poems", "Poems", "Tales", "Tales"],
            "author": ["Keats", nobody, nobody, nobody, "Poe", "Poe"],
            "year": [1819, 1800, 1950, 1950, 1845, 1990],
            "genre": ["verse"] * 6,
            "shelf": ["a"] * 5 + ["b"],
        }
    )
    found = recommend(books, "Odes", keep="year")
    assert sorted(found.title) == ["Poems", "Poems", "Tales"]
    assert sorted(found.year[found.title == "Poems"].astype(int)) == [1800, 1950]


def test_an_ambiguous_title_shows_what_tells_the_items_apart():
    with pytest.raises(
        DataError, match=r"Hello \(artist: Adele; album: 25\) \[id:1\].*artist: Lionel Richie"
    ):
        recommend(SONGS, "hello")


def test_rows_that_differ_only_in_their_ids_are_not_ambiguous():
    frame = pd.DataFrame(
        {"id": list("wxyz"), "title": ["Same"] * 3 + ["Other"], "tags": ["a|b"] * 3 + ["b|c"]}
    )
    assert recommend(frame, "same").id.tolist() == ["z"]


def test_ids_keep_their_case():
    frame = pd.DataFrame({"id": ["aB1", "Ab1", "cD2", "x"], "title": list("WXYZ"), "kind": list("pqpq")})
    assert [recommend(frame, f"id:{id_}").title[0] for id_ in ("aB1", "Ab1", "CD2")] == ["Y", "Z", "W"]
    with pytest.raises(DataError, match="No item has that id"):
        recommend(frame, "id:ab1")


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev", "cosine"])
def test_all_items_lists_only_what_shares_a_term(metric):
    frame = pd.DataFrame({"title": list("VWXYZ"), "maker": ["Ann", "Bo", "Cy", "Bo", "Ann"]})
    found = recommend(frame, all_items=True, metric=metric, k=1)
    assert dict(zip(found["for"], found.title, strict=True)) == {"V": "Z", "W": "Y", "Y": "W", "Z": "V"}


def test_ids_that_stand_in_for_titles_are_no_copies():
    assert recommend(pd.DataFrame({"id": ["a", "A", "b"], "kind": list("xxy")}), "a").title.tolist() == ["A"]


def messy_catalogue(seed):
    random, count = np.random.default_rng(seed), 24
    words = "red blue sky sea night Ann Bo runs running fox".split()  # noqa: SIM905

    def cells(size, mark):
        return [
            mark.join(random.choice(words, random.integers(1, size), replace=False)) for _ in range(count)
        ]

    columns = {
        "tags": cells(4, "|"),
        "plot": [f"the {text} of it all" for text in cells(6, " ")],
        "artist": random.choice(["Cy", "Di", "unknown", *map("P{}".format, range(9))], count),
        "year": random.integers(1950, 2020, count),
        "price": random.lognormal(0, 2, count),
        "flag": random.integers(0, 2, count),
    }
    frame = pd.DataFrame(columns).mask(random.random((count, len(columns))) < 0.15)
    frame = frame[[name for name in columns if random.random() < 0.55]]
    return frame.assign(title=cells(3, " "), id=[f"i{row}" for row in range(count)])


@pytest.mark.parametrize("seed", range(12))
def test_all_items_single_lists_and_shuffled_files_agree(seed):
    metric = ["euclidean", "manhattan", "cosine", "gower", "chebyshev", "minkowski:3"][seed % 6]
    frame, options = (
        messy_catalogue(seed),
        {"metric": metric, "scale": [None, None, "standard", "none"][seed % 4]},
    )
    every = recommend(frame, all_items=True, k=3, **options)
    assert len(every) > 10 and (every.why != "").all()
    alone = [recommend(frame, f"id:{id_}", k=3, **options) for id_ in frame.id]
    assert every.id.tolist() == [id_ for found in alone for id_ in found.id]
    assert every.why.tolist() == [why for found in alone for why in found.why]
    shuffled = frame.sample(frac=1, random_state=seed).iloc[:, ::-1]
    assert recommend(shuffled, "id:i0", k=3, **options).distance.tolist() == pytest.approx(
        alone[0].distance.tolist()
    )


@pytest.mark.parametrize(("name", "least"), [("imdb-movie-data", 79), ("imdb-top-1000", 54)])
def test_films_list_their_sequels(shared, name, least):
    from benchmarks.catalogues import TOP, load, ranks

    assert (ranks(name, *load(name)) < TOP).sum() >= least


def test_breaking_bad_lists_its_spin_offs(shared):
    found = recommend(shared / "catalogues" / "netflix_titles.csv.gz", "breaking bad")
    assert {"Better Call Saul", "El Camino: A Breaking Bad Movie"} <= set(found.title)


def test_dune_lists_its_author(shared):
    found = recommend(shared / "catalogues" / "goodbooks.csv.gz", "dune", keep="authors")
    assert found.authors.tolist() == ["Frank Herbert"] * 5

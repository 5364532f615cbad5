"""Recommending from a catalogue."""

import json

import numpy as np
import pandas as pd
import pytest

from knncli.api.recommending import recommend

KNOWN_QUERY = "7.2,1,1,0,0,0,0,1,0"
KNOWN_FIVE = ["12 Years a Slave", "Hacksaw Ridge", "Queen of Katwe", "The Wind Rises", "A Beautiful Mind"]
MOVIES = """movieId,title,genres
1,"Matrix, The (1999)",Action|Sci-Fi
2,King Kong (1933),Adventure|Horror
3,King Kong (2005),Action|Adventure
4,"Amelie (Fabuleux destin d'Amélie Poulain, Le) (2001)",Comedy|Romance
5,21 (2008),Crime|Drama
21,Seven (a.k.a. Se7en) (1995),Crime|Thriller
7,"Lord of the Rings: The Two Towers, The (2002)",Adventure|Fantasy
8,Blade Runner 2049 (2017),Sci-Fi|Thriller
9,Fast & Furious (2009),Action|Crime
10,Emma (1996),Comedy|Romance
11,Emma (1996),Romance
12,Untitled,(no genres listed)
"""


@pytest.fixture
def movies(save):
    return save(MOVIES)


def titles(frame, asked, **options):
    return recommend(pd.DataFrame(frame), asked, **options).title.tolist()


def test_known_answer(knn, shared):
    (films,) = (shared / "movies-harrison").glob("*.csv")
    unscaled = knn("recommend", films, "-q", KNOWN_QUERY, "--scale", "none")
    assert unscaled.column("title") == KNOWN_FIVE
    assert unscaled.numbers("distance") == pytest.approx([0.9, 1.0, 1.0198, 1.1662, 1.4142], abs=1e-4)
    assert knn("recommend", films, "-q", KNOWN_QUERY).column("title") == KNOWN_FIVE


@pytest.mark.parametrize(("metric", "power"), [("euclidean", 2), ("manhattan", 1), ("chebyshev", np.inf)])
def test_numbers_match_brute_force(metric, power):
    values = np.random.default_rng(0).uniform(size=(300, 3)) * [1, 50, 1000]
    frame = pd.DataFrame(values, columns=list("abc")).assign(title=[f"t{row}" for row in range(300)])
    found = recommend(frame, all_items=True, metric=metric, ignore="title", column_weight={"b": 2})
    points = values / np.ptp(values, axis=0) * [1, 2, 1]
    distances = np.linalg.norm(points[:, None] - points, power, axis=2) + np.diag([np.inf] * 300)
    assert found.title.tolist() == [f"t{row}" for row in np.argsort(distances)[:, :5].ravel()]
    assert found.distance.to_numpy() == pytest.approx(np.sort(distances)[:, :5].ravel())


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("THE MATRIX", "Matrix, The (1999)"),
        ("matrix", "Matrix, The (1999)"),
        ("king kong 2005", "King Kong (2005)"),
        ("King Kong (1933)", "King Kong (1933)"),
        ("amélie", "Amelie"),
        ("le fabuleux destin d'amelie poulain", "Amelie"),
        ("se7en", "Seven"),
        ("21", "21 (2008)"),
        ("id:21", "Seven"),
        ("3", "King Kong (2005)"),
        ("row:2", "King Kong (1933)"),
        ("the lord of the rings - the two towers", "Lord of"),
        ("blade runner 2049", "Blade Runner 2049"),
        ("fast and furious", "Fast & Furious"),
    ],
)
def test_finds_the_title(knn, movies, typed, meant):
    run = knn("recommend", movies, typed, "-k", 20)
    assert f"for {meant}" in run.err
    assert run.rows and "fewer than 20" in run.err


@pytest.mark.parametrize(
    ("arguments", "code", "told"),
    [
        (["king kong"], 1, "King Kong (1933) [id:2], King Kong (2005) [id:3]"),
        (["Emma (1996)"], 1, "[id:10], Emma (1996) (genres: Romance) [id:11]"),
        (["teh matrx"], 1, "Did you mean 'Matrix, The (1999)'?"),
        (["the matrix 2003"], 1, "Did you mean 'Matrix, The (1999)'?"),
        ([], 2, "nothing to recommend for"),
        (["--user", "1"], 2, "needs --ratings"),
        (["21", "--all-items"], 2, "only one of"),
        (["21", "--where", "year>3000"], 1, "no item"),
        (["21", "--where", "__import__('os')"], 2, "--where"),
        (["21", "--where", "genres>3"], 2, "compares numbers"),
        (["-q", " "], 2, "-q is empty"),
        (["-q", "year=soon"], 1, "not a number"),
        (["-q", "movieId=3"], 1, "no column"),
    ],
)
def test_refusals(knn, movies, arguments, code, told):
    run = knn("recommend", movies, *arguments, "--quiet")
    assert (run.code, run.out) == (code, "")
    assert told in run.err


@pytest.mark.parametrize(
    ("conditions", "ids"),
    [
        (["year>=2005", "genres~action"], {3, 9}),
        (["Year < 1997", "genres=comedy"], {10}),
        (["genres=romance", "genres!=comedy"], {11}),
        (["year=1996", "genres not contains comedy"], {11}),
        (["title contains 'AMÉLIE'"], {4}),
    ],
)
def test_where_filters_before_the_top_k(movies, conditions, ids):
    assert set(map(int, recommend(movies, "matrix", where=conditions, k=2).id)) == ids


def test_where_compares_dates():
    frame = {"title": list("ABCD"), "released": ["1999-05-01", "2000-01-02", "2000-12-31", "2003-03-03"]}
    assert titles(frame, "A", where="released>2000-06-01") == ["C", "D"]
    assert titles(frame, "A", where="released=2000") == ["B", "C"]


def test_an_item_that_differs_only_in_its_title_is_at_no_distance():
    frame = {"title": list("WXYZ"), "tags": ["a|b"] * 3 + ["b|c"]}
    found = recommend(pd.DataFrame(frame), "X", k=2, ignore="title")
    assert (found.title.tolist(), found.distance.tolist()) == (["W", "Y"], [0, 0])


def test_a_rare_tag_or_level_counts_for_more():
    names = ["Asked", "Common", "Rare", *(f"Filler{row}" for row in range(20))]
    tags = ["usual|odd", "usual|x", "odd|y", *(f"usual|z{row}|w{row}" for row in range(20))]
    assert titles({"title": names, "tags": tags}, "Asked", k=1) == ["Rare"]
    levels = {"language": ["en", "en", "fr"] + ["en"] * 20, "maker": ["Ann", "Bo", "Ann"] + ["Cy", "Di"] * 10}
    assert titles({"title": names, **levels}, "Asked", k=1) == ["Rare"]


@pytest.mark.parametrize("known", [["a|b", "b|c"], ["red", "blue"], [4.0, 6.0], [[1.0, 0.0], [0.6, 0.8]]])
def test_two_missing_values_are_no_nearer_than_a_missing_and_a_known_one(known):
    frame = pd.DataFrame({"title": list("VWXYZ"), "kind": list("aaaab"), "other": [None, None, *known, None]})
    found = recommend(frame, "V", ignore="title").set_index("title")
    assert found.distance["W"] >= max(found.distance["X"], found.distance["Y"]) > 0
    assert set(found.why) == {"kind: a"}


def test_an_outlier_does_not_silence_its_column():
    random = np.random.default_rng(1)
    price = np.append(random.uniform(10, 20, 199), 1e9)
    frame = pd.DataFrame(
        {"title": [f"t{row}" for row in range(200)], "price": price, "size": random.random(200)}
    )
    assert np.abs(recommend(frame, "t0", keep="price").price - price[0]).max() < 2.5


def test_ids_ranks_and_links_do_not_count(sample):
    films = pd.read_csv(sample / "films.csv")
    rows = np.arange(len(films))
    noisy = films.assign(
        tmdb_id=rows * 7, sales_rank=rows // 2, poster=[f"https://x.test/{row % 9}" for row in rows]
    )
    assert recommend(noisy, "Heat").distance.equals(recommend(films, "Heat").distance)


def test_authors_count_though_most_are_distinct():
    authors = [f"Ann{row} Lee{row}" for row in range(39)] + ["Ann0 Lee0"]
    books = {
        "author_name": authors,
        "book_name": [f"b{row}" for row in range(40)],
        "pages": np.arange(40) * 3 + 99,
    }
    found = recommend(pd.DataFrame(books), "b0", k=40).set_index("title")
    assert found.why["b39"] == "Ann0 Lee0" and found.index[0] == "b39"


def test_why_names_what_is_shared(knn, sample):
    first = knn("recommend", sample / "films.csv", "the dark knight", "--keep", "year").rows[0]
    assert list(first) == ["rank", "title", "distance", "why", "year"]
    assert all(name in first["why"] for name in ("Christopher Nolan", "Christian Bale", "Action, Crime"))


def test_several_titles_make_one_list():
    frame = {"title": list("VWXYZ"), "tags": ["a|b", "c|d", "a|e", "c|f", "b|d"]}
    assert titles(frame, ["V", "W"]) == ["Z", "X", "Y"]


def test_a_query_compares_only_what_it_gives(knn, movies):
    run = knn("recommend", movies, "-q", "genres=Romance,Comedy", "-k", 2)
    assert (run.column("id"), run.numbers("distance")) == (["4", "10"], [0, 0])


def test_all_items_agrees_with_single_lists(knn, sample):
    every = recommend(sample / "films.csv", all_items=True, where="year>1990", k=3)
    assert (every.groupby("for").size() == 3).all()
    for title in ("Dune (1984)", "Up", "Psycho"):
        alone = recommend(sample / "films.csv", title, where="year>1990", k=8)
        assert every[every["for"] == title].title.tolist() == alone.title.tolist()[:3]


def test_haversine_leaves_out_places_without_coordinates():
    places = {"name": ["Paris", "Nowhere", "Oslo", "London"], "lon": [2.35, None, 10.75, -0.13]}
    found = recommend(pd.DataFrame({**places, "lat": [48.86, 1, 59.91, 51.51]}), "paris", metric="haversine")
    assert found.title.tolist() == ["London", "Oslo"]
    assert found.distance[0] == pytest.approx(344, abs=2)


def test_formats(knn, save):
    table = save("title,maker\n[bold]One,=cmd()\n007,=cmd()\nThree,x\n")
    assert not knn("recommend", table, "007").rows[0]["why"].startswith("=")
    assert json.loads(knn("recommend", table, "[bold]One", "--format", "json").out)[0]["title"] == "007"
    assert "[bold]One" in knn("recommend", table, "007", "--format", "table").out


def test_several_places_are_averaged_on_the_globe(knn, save):
    places = save("name,lat,lon\nWest,0,179\nEast,0,-179\nNorth,1,180\nFar,0,0\n")
    run = knn("recommend", places, "west", "east", "--metric", "haversine", "-k", 2)
    assert run.numbers("distance") == pytest.approx([111.195, 180 * 111.195], rel=1e-5)


def test_signs_tell_titles_apart(knn, save):
    languages = save("title,year\nC,1972\nC++,1985\nC#,2000\nPerl,1987\nRust,2010\n")
    assert "for C++" in knn("recommend", languages, "c++").err


def test_a_catalogue_of_titles_alone(knn, save):
    assert knn("recommend", save("title\nRed Fox\nBlue Cat\nRed Dog\n"), "red fox", "-k", 1).column(
        "title"
    ) == ["Red Dog"]


def test_where_equals_asks_for_a_tag(knn, sample):
    genres = knn(
        "recommend", sample / "films.csv", "alien", "--where", "genres=drama", "--keep", "genres"
    ).column("genres")
    assert len(genres) == 5
    assert all("Drama" in cell.split("|") for cell in genres)

"""How the columns of a catalogue are read and weighed."""

import json

import numpy as np
import pandas as pd
import pytest

from knncli import recommend
from knncli.core.errors import DataError, UsageError
from knncli.recommender import weights


def lists(frame, asked=(), **options):
    return recommend(pd.DataFrame(frame), asked, **options).set_index("title")


def names(count):
    return [f"t{row}x" for row in range(count)]


@pytest.mark.parametrize(
    ("arguments", "first", "why"),
    [
        (["json-cells.csv", "A", "--where", "genres=Comedy"], ["B"], "Comedy, Drama"),
        (["durations.csv", "Roma"], ["Near"], "Drama; similar duration"),
        (["counts.csv", "Dune"], ["Heretics"], "Herbert"),
        (["stars.csv", "Heat"], ["Irishman"], "Al Pacino, Robert De Niro"),
        (["tickets.csv", "id:1"], ["How do I reset the PIN of my card"], "text: card, pin"),
        (["plots.csv", "-q", "plot=dinosaur"], ["Jurassic Park"], "plot: dinosaur"),
        (["places.csv", "-q", "lat=60,lon=10"], ["East", "North", "South"], "56 km away"),
        (["remakes.csv", "batman 1989", "--where", "year<1989"], ["Batman"], "title: batman"),
    ],
)
def test_known_cases(knn, shared, arguments, first, why):
    run = knn("recommend", shared.parent / "cases" / "recommend" / arguments[0], *arguments[1:])
    assert run.column("title")[: len(first)] == first
    assert run.rows[0]["why"] == why


def test_the_distance_follows_its_formula():
    """Tags add one minus a shrunk cosine, and a number a fifth of its squared share of the range."""
    random = np.random.default_rng(0)
    has, size = random.random((60, 12)) < 0.3, random.uniform(0, 50, 60)
    has[np.arange(60), np.arange(60) % 12] = True
    has = np.unique(has, axis=0)
    count, size = len(has), size[: len(has)]
    tags = ["|".join(f"g{tag}" for tag in np.flatnonzero(row)) for row in has]
    found = lists({"title": names(count), "tags": tags, "size": size}, "t0x", ignore="title", k=20)
    vectors = has * (np.log((1 + count) / (1 + has.sum(axis=0))) + 1) / (np.log((1 + count) / 2) + 1)
    vectors /= np.sqrt((vectors**2).sum(axis=1, keepdims=True) + 0.9**2)
    expected = np.sqrt(1 - vectors @ vectors[0] + 0.2 * ((size - size[0]) / np.ptp(size)) ** 2)
    assert len(found) == 20
    assert found.distance.tolist() == pytest.approx([expected[int(title[1:-1])] for title in found.index])
    assert found.index[0] == f"t{1 + expected[1:].argmin()}x"


@pytest.mark.parametrize("spell", [json.dumps, repr])
@pytest.mark.parametrize("wrap", [str, lambda name: {"id": len(name), "name": name}])
def test_lists_in_cells_are_tags(spell, wrap):
    genres = [["Comedy", "War, Civil"], ["War, Civil"], ["Horror"], [], ["Comedy", "Horror"]]
    frame = {"title": list("VWXYZ"), "genres": [spell(list(map(wrap, row))) for row in genres]}
    assert lists(frame, "V").why.to_dict() == {"W": "War, Civil", "Z": "Comedy"}
    assert set(lists(frame, query="genres=horror|comedy").index) == {"V", "X", "Z"}
    assert set(lists(frame, "V", where="genres!~name").index) == {"W", "Z"}


def test_ranks_share_ties_and_skip_missing_values():
    values = np.array([3, np.nan, -1, 3, 0.0, -0.0, np.nan, 3, 9])
    np.testing.assert_array_equal(weights._ranks(values), pd.Series(values).rank())


def test_copies_of_a_column_change_no_distance():
    random = np.random.default_rng(0)
    votes, shelf = random.integers(1, 500, 80), random.choice(["Art", "Law", "Sea", "War"], 80)
    frame = {"title": names(80), "votes": votes, "pages": random.integers(90, 900, 80), "shelf": shelf}
    copies = {"likes": 3 * votes, "sales": 7 * votes + 1, "shelf_name": [f"On {name}" for name in shelf]}
    assert lists(frame | copies, "t0x").distance.to_dict() == pytest.approx(
        lists(frame, "t0x").distance.to_dict()
    )


@pytest.mark.parametrize("header", ["Star{}", "actor_{}_name", "Type {}"])
def test_numbered_columns_are_one_list(header):
    casts = [
        ("Ann Lee", "Bo Ek"),
        ("Cy Day", "Di Fox"),
        ("Bo Ek", "Ann Lee"),
        ("Ed Gil", "Ann Lee"),
        ("Fay Ho", ""),
    ]
    frame = {"title": list("VWXYZ")} | {
        header.format(at + 1): list(cast) for at, cast in enumerate(zip(*casts, strict=True))
    }
    assert lists(frame, "V").why.to_dict() == {"X": "Ann Lee, Bo Ek", "Y": "Ann Lee"}
    assert list(lists(frame, query=f"{header.format(1)}=Di Fox").index) == ["W"]


def test_numbered_questions_stay_apart():
    frame = {"title": list("VWXYZ"), "q1": "yes no yes no yes".split(), "q2": "no yes no no yes".split()}  # noqa: SIM905
    assert list(lists(frame, "V").index[:1]) == ["X"] and "W" not in lists(frame, "V").index


def test_a_second_director_does_not_hide_the_first():
    directors = [f"Ann{row // 2} Lee" for row in range(60)] + ["Ann0 Lee, Ann7 Lee"]
    assert lists({"title": names(61), "director": directors}, "t0x").why.to_dict() == {
        "t1x": "Ann0 Lee",
        "t60x": "Ann0 Lee",
    }


def test_units_that_convert_are_one_number():
    frame = {"title": list("VWXYZ"), "weight": ["1 kg", "5 kg", "950 g", "1 g", "2 lb"]}
    assert list(lists(frame, "V").index[:2]) == ["X", "Z"]
    assert list(lists(frame, "V", where="weight>0.93 kg").index) == ["X", "W"]


def test_units_that_do_not_convert_are_never_similar():
    frame = {
        "title": list("UVWXYZ"),
        "length": ["2 min", "2 Seasons", "90 min", "1 Season", "9 Seasons", "100 min"],
    }
    assert list(lists(frame, "V").index[:2]) == ["X", "Y"]
    assert lists(frame, query="length=98 min").index[0] == "Z"
    assert list(lists(frame, "Z", where="length<=2 seasons").index) == ["X", "V"]
    with pytest.raises(DataError, match="units"):
        lists(frame, query="length=3 kg")
    with pytest.raises(UsageError, match="needs a unit"):
        lists(frame, "Z", where="length>50")


def test_a_place_wraps_round_the_date_line_and_ignores_a_stray_point():
    places = {"title": ["Here", "Across", "Along", "Stray", "Lost"], "Longitude": [179.9, -179.9, 178, 0, 5]}
    found = lists(places | {"Latitude": [10, 10, 10, 0, None]}, "here")
    assert found.why.to_dict() == {"Across": "22 km away", "Along": "208 km away", "Stray": "18,903 km away"}


def test_a_query_off_the_globe_is_refused():
    with pytest.raises(UsageError, match="latitude within"):
        lists({"title": list("XYZ"), "lat": [10, 20, 40], "lon": [5, 7, 30]}, query="lat=95,lon=5")


def test_a_date_supplies_the_year_but_a_listing_date_does_not():
    frame = {"title": ["Emma"] * 2 + ["Up"], "date_added": ["2020-01-05", "2021-02-06", "2020-01-05"]}
    frame |= {"released": ["1996-08-02", "2009-10-04", "2009-05-29"], "kind": ["a", "a", "a"]}
    found = lists(frame, "emma 2009", keep="year")
    assert found.year.astype(int).to_dict() == {"Emma": 1996, "Up": 2009}
    assert "date_added" not in " ".join(found.why)
    assert list(lists(frame | {"kind": list("aab")}, "emma 2009", ignore="released").index) == ["Emma"]


def test_among_an_authors_books_the_nearest_years_come_first():
    years = [1990, 1999, 1991, 1985, *range(1800, 2000, 5)]
    frame = {
        "title": names(44),
        "author": ["Ann Lee"] * 4 + [f"B{row // 2} Ek" for row in range(40)],
        "year": years,
    }
    frame["pages"] = [300, 300, 340, 320, *range(100, 900, 20)]
    assert list(lists(frame, "t0x", k=3).index) == ["t2x", "t3x", "t1x"]


@pytest.mark.parametrize(
    "placeholder", ["Unknown", "N/A", "Various Artists", "(none)", "Not Rated", "TBD", "-"]
)
@pytest.mark.parametrize("others", [["Ann", "Ann", "Bo"], ["a|b", "b|c", "c|a"]])
def test_a_placeholder_is_no_likeness(placeholder, others):
    frame = {"title": list("VWXYZ"), "maker": [placeholder] * 2 + others, "kind": list("pqpqr")}
    assert list(lists(frame, "V").index) == ["X"]


def test_placeholder_text_and_a_budget_of_nothing_are_no_likeness():
    plots = [
        "No overview found.",
        "No overview found.",
        "A dog finds its way home",
        "Thieves rob a bank at night",
    ]
    frame = {"title": list("WXYZ"), "plot": plots, "budget": [0, 0, 5e6, 9e6], "kind": list("pqpq")}
    assert list(lists(frame, "W", text="plot").index) == ["Y"]


def test_a_name_in_the_text_ties_a_spin_off_to_its_original():
    frame = {
        "title": ["Harbour Lights", "Going West", "Dry Spell"],
        "plot": [
            "A pilot guides ships through the fog each night",
            'The cook from "Harbour Lights" opens a diner',
            "Farmers wait for rain, and harbour old grudges",
        ],
    }
    assert lists(frame, "harbour lights").why.to_dict() == {"Going West": "names: Harbour, Lights"}


def test_a_second_title_column_is_part_of_the_title():
    titles = ["Red Sky", "Blue Sea", "The Hole", "The Return"]
    frame = {"title": titles, "original_title": [*titles[:2], "Le Trou", "Le Trou Encore"]}
    assert lists(frame, "the hole").why.to_dict() == {"The Return": "title: trou"}


def test_sentences_are_compared_as_text_whatever_their_opening():
    texts = ["Hello team the printer has jammed paper again", "Hello team could you renew my parking permit"]
    texts += ["Paper jams in every printer since Monday", "Lunch menu for the summer party"]
    assert lists({"id": range(1, 5), "body": texts}, "id:1").id.astype(int).iloc[0] == 3


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "gower"])
def test_vectors_are_compared_by_direction(metric):
    angles = np.radians([0, 50, 10, 170, 25])
    vectors = np.column_stack([np.cos(angles), np.sin(angles)]) * np.array([[1], [1], [9], [1], [0.1]])
    frame = {"title": list("UVWXYZ"), "embedding": [*vectors.tolist(), None]}
    found = lists(frame, "U", metric=metric, ignore="title")
    assert found.index[0] == "W" and "Z" not in found.index
    assert metric == "cosine" or list(found.index) == ["W", "Y", "V", "X"]

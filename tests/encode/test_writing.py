"""A filled cell looks like the others in its column."""

import numpy as np
import pytest

from knncli.encode.features import read_feature, read_query
from knncli.encode.writing import write_cells

MOMENT = float(np.datetime64("2024-03-05T14:07:09", "s").astype(int))


def written(table, values):
    feature = read_feature(table, 0, None, wanted=True, grams=False).feature
    return feature, write_cells(table, 0, feature.kind, feature.style, np.array(values, float)).tolist()


@pytest.mark.parametrize(
    ("cells", "values", "expected"),
    [
        ([3, 40, ""], [7.6, -0.2, np.nan], ["8", "0", ""]),
        (["3.0", "40.0"], [7.6], ["8.0"]),
        (["1.5", "2.25", "3"], [1.23456, 2, -0.5], ["1.23", "2", "-0.5"]),
        (["1.50", "2.25"], [1.1], ["1.10"]),
        (["$1,200.50", "($3.10)"], [12345.678, -4], ["$12,345.68", "($4.00)"]),
        (["1.200,5 €", "3,5 €"], [12345.678, -4], ["12.345,7 €", "-4,0 €"]),
        (["1 200", "35"], [1234567], ["1 234 567"]),
        (["142 min", "90 min"], [101.4], ["101 min"]),
        (["12%", "7.5%"], [33.333], ["33.3%"]),
        (["12%", "7%", "0.5"], [0.333], ["33%"]),
        (["450k", "1.2M", "950"], [12.2, 612345, 3456789], ["12", "612k", "3.5M"]),
        (["<0.5", "0.75", "2.5"], [0.6111], ["0.61"]),
        (["1e-7", "2.5e-7"], [1.234567891e-7], ["1.23457e-07"]),
    ],
)
def test_numbers(cells, values, expected, table_of):
    assert written(table_of(cells), values)[1] == expected


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2020-01-31", "2021-12-01"], "2024-03-06"),
        (["31/01/2020", "01/12/2021"], "06/03/2024"),
        (["1/31/20 6:30 PM", "12/1/21 11:05 AM"], "3/5/24 2:07 PM"),
        (["2020-01-31T18:30:00+02:00", "2021-01-31T18:30:00+02:00"], "2024-03-05T16:07:09+02:00"),
        (["May 1, 2020", "December 25, 2021"], "March 6, 2024"),
        (["01-MAY-20", "25-DEC-21"], "06-MAR-24"),
        (["1. Oktober 2020", "25. Juli 2021"], "6. März 2024"),
        (["2020-01", "2021-11"], "2024-03"),
        (["2020 Q4", "2021 Q2"], "2024 Q1"),
        ([20200131, 20211201], "20240306"),
        ([45322, 45000], "45357"),
    ],
)
def test_dates(cells, expected, table_of):
    feature, found = written(table_of(cells, "date"), [MOMENT])
    assert found == [expected]
    assert abs(read_query(feature, table_of(found), 0).values[0] - MOMENT) < 92 * 86400


def test_times_and_given_formats(table_of):
    assert written(table_of(["18:30", "07:05"]), [9 * 3600 + 100])[1] == ["09:02"]
    table = table_of(["2020_31_01", "2021_01_12"], date_format="%Y_%d_%m")
    assert written(table, [MOMENT])[1] == ["2024_05_03"]


@pytest.mark.parametrize(("mark", "delimiter"), [(".", ","), (",", ";")])
def test_counts_of_days_keep_their_decimal_mark(mark, delimiter, table_of):
    table = table_of([f"45322{mark}25", f"45000{mark}75"], "date", delimiter=delimiter)
    noon = float(np.datetime64("2024-03-05T12:00", "s").astype(int))
    assert written(table, [noon])[1] == [f"45356{mark}5"]

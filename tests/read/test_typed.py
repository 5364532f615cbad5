"""Workbooks, Parquet files and Python objects are read with the types that they declare."""

import csv
import datetime
import gzip
import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import knncli
from knncli.core.errors import DataError, KnnError
from knncli.core.options.reading import ReadOptions
from knncli.core.report import Reporter
from knncli.read.names import Header
from knncli.read.reader import read_table
from knncli.read.table import Table
from knncli.read.texts import Texts


def read(origin, **options):
    return read_table(origin, ReadOptions(**options), Reporter())


def rows_of(table):
    return table.cells(np.arange(len(table))).tolist()


@pytest.fixture
def workbook(tmp_path):
    def write(sheets, hidden=(), merged=()):
        import openpyxl

        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            sheet.sheet_state = "hidden" if name in hidden else "visible"
            for row in rows:
                sheet.append(row)
            for cells in merged:
                sheet.merge_cells(cells)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return write


def test_a_hidden_sheet_is_read_only_by_name(workbook):
    path = workbook({"lists": [["a", "b"], [1, 2]], "data": [["x", "y"], [3, 4]]}, hidden=["lists"])
    assert (read(path).names, read(path, sheet="lists").names) == (["x", "y"], ["a", "b"])
    with pytest.raises(DataError, match="--sheet: lists"):
        read(workbook({"lists": [["a"], [1]], "blank": []}, hidden=["lists"]))


def test_a_cover_sheet_is_passed_over(workbook):
    sheets = {"about": [["Exported from the till"], ["Do not edit"]], "data": [["x", "y"], [3, 4]]}
    assert read(workbook(sheets)).names == ["x", "y"]
    assert read(workbook({"names": [["name"], ["Ada"]], **sheets})).names == ["name"]


def test_a_table_does_not_change_with_its_frame():
    frame = pd.DataFrame({"x": [1.5, 2.5], "y": ["a", "b"]})
    table = read(frame)
    frame.iloc[0] = [9.0, "z"]
    assert (rows_of(table)[0], table.column(0).numbers[0]) == (["1.5", "a"], 1.5)


def test_a_table_does_not_change_with_its_array():
    array = np.array([[1.5, 2.0], [2.5, 3.0]])
    table = read(array)
    array[0] = 9
    assert (rows_of(table)[0], table.column(0).numbers[0]) == (["1.5", "2"], 1.5)


def test_a_saved_model_is_named_as_no_table(tmp_path):
    knncli.fit(TRAIN, k=1).save(tmp_path / "model.knn")
    with pytest.raises(DataError, match="is a saved model"):
        read(tmp_path / "model.knn")


def test_a_categorical_target_of_numbers_is_classified():
    train = pd.DataFrame({"x": [1.0, 2.0, 3.0, 9.0], "price": pd.Categorical([10.5, 10.5, 40.5, 70.5])})
    assert knncli.predict(train, {"x": 2.1}, k=3)["prediction"].tolist() == [10.5]


def test_a_merged_cell_holds_for_its_range_but_a_title_is_no_header(workbook):
    rows = [
        ["Flowers"],
        ["kind", "Petal"],
        [None, "len", "wid"],
        ["a", 1.5, 7],
        [None, 2.5],
        ["b", 9, 1],
        [None, 8, 3],
    ]
    shifted = [[], *([None, *row] for row in rows)]
    table = read(workbook({"data": shifted}, merged=["B2:D2", "B3:B4", "C3:D3", "B5:B6", "C6:D6", "B7:B8"]))
    assert table.names == ["kind", "len", "wid"]
    assert rows_of(table) == [["a", "1.5", "7"], ["a", "2.5", "2.5"], ["b", "9", "1"], ["b", "8", "3"]]


def test_parquet_cells_are_echoed_as_stored(tmp_path):
    columns = {
        "id": pa.array([1234567890123456789, None]),
        "unsigned": pa.array([2**64 - 1, 1], pa.uint64()),
        "until": pa.array([datetime.datetime(9999, 12, 31), datetime.datetime(2024, 1, 1, 8, 30)]),
        "small": pa.array([0.1, None], pa.float32()),
        "tags": pa.array([["a", "b"], []]),
        "cast": pa.array([[{"name": "Zoë", "id": 1}], None]),
        "member": pa.array([True, None]),
    }
    pq.write_table(pa.table(columns), tmp_path / "t", use_deprecated_int96_timestamps=True)
    assert rows_of(read(tmp_path / "t")) == [
        [
            "1234567890123456789",
            str(2**64 - 1),
            "9999-12-31",
            "0.1",
            '["a", "b"]',
            '[{"name": "Zoë", "id": 1}]',
            "True",
        ],
        ["", "1", "2024-01-01 08:30:00", "", "[]", "", ""],
    ]


@pytest.mark.parametrize("ids", [[5, 6, 7], [9, 2, 4]])  # pandas stores only the ends of a range
@pytest.mark.parametrize("drop", [True, False])
def test_a_named_index_is_one_column(ids, drop, tmp_path):
    pd.DataFrame({"id": ids, "x": [1.5, 2.5, 9.5]}).set_index("id", drop=drop).to_parquet(tmp_path / "t")
    table = read(tmp_path / "t")
    assert (table.names, table.column(0).numbers.tolist()) == (["id", "x"], ids)


def test_categoricals_and_vectors_are_declared(tmp_path):
    vectors = [np.float32([0.1, 2]), None, np.float32([3, 4])]
    frame = pd.DataFrame(
        {"v": vectors, "grade": pd.Categorical([3, 1, None]), "n": [3, 1, 2]}, index=[7, 1, 4]
    )
    frame.to_parquet(tmp_path / "t")
    for table in map(read, (frame, tmp_path / "t", pd.read_parquet(tmp_path / "t", dtype_backend="pyarrow"))):
        np.testing.assert_allclose(table.column(0).vectors, [[0.1, 2], [np.nan] * 2, [3, 4]], rtol=1e-7)
        assert table.text(1).cells().tolist() == ["3", "1", ""]
    for table in map(read, (frame, tmp_path / "t")):
        assert rows_of(table)[0] == ["[0.1, 2.0]", "3", "3"]
        assert [column.categorical for column in table.columns.values()] == [False, True, False]


TRAIN = {"x": [1.0, 2.0, 8.0, 9.5], "z": [5, 3, 4, 6], "y": [10.5, 20.5, 80.5, 90.5]}
CSV = pd.DataFrame(TRAIN).to_csv(index=False)


@pytest.mark.parametrize(
    "train",
    [
        TRAIN,
        pd.DataFrame(TRAIN).to_numpy(),
        pd.DataFrame(TRAIN).to_records(index=False),
        pd.DataFrame(TRAIN).to_dict("records"),
        pd.DataFrame(TRAIN).to_numpy().tolist(),
        pa.table(TRAIN),
        io.StringIO(CSV),
        io.BytesIO(gzip.compress(CSV.encode())),
    ],
    ids=lambda value: type(value).__name__,
)
def test_anything_like_a_table_trains(train):
    assert knncli.predict(train, np.array([[8.1, 4], [2.2, 3]]), k=1)["prediction"].tolist() == [80.5, 20.5]


@pytest.mark.parametrize(
    "query",
    [{"z": 4, "x": 8.1}, {"z": [4], "x": [8.1]}, pd.Series({"z": 4, "x": 8.1}), [8.1, 4], np.array([8.1, 4])],
)
def test_one_row_can_be_given_in_many_ways(query):
    assert knncli.predict(TRAIN, query, k=1)["prediction"].tolist() == [80.5]


@pytest.mark.parametrize("queries", [pd.Series([8.1, 2.2], name="x"), [8.1, 2.2], np.array([8.1, 2.2])])
def test_a_flat_list_is_a_column_where_one_is_compared(queries):
    train = {"x": TRAIN["x"], "y": TRAIN["y"]}
    assert knncli.predict(train, queries, k=1)["prediction"].tolist() == [80.5, 20.5]


@pytest.mark.parametrize(
    "train",
    [None, 5, b"a,b", object(), {1, 2}, {}, [], np.zeros((2, 2, 2)), np.float64(1), {"a": [1], "b": [1, 2]}],
)
def test_what_is_no_table_is_refused(train):
    with pytest.raises(KnnError):
        read(train)


def test_long_cells_do_not_need_the_hosts_csv_limit(save):
    path = save(f'n,text\n1,"{"a, " * 100_000}"\n2,b\n')
    script = (
        "import csv, sys, knncli; knncli.predict(sys.argv[1], query='1', k=1); print(csv.field_size_limit())"
    )
    run = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, check=True)
    assert int(run.stdout) == csv.field_size_limit() == 131072


def test_a_table_of_texts_touches_only_the_rows_asked_for():
    class Huge(Texts):
        def __len__(self):
            return 10**12

        def cells_at(self, rows):
            return np.array([f"cell {row}" for row in rows], object)

    table = Table.of_texts(Header("model", ["a"]), [Huge(None, None)])
    assert (len(table), table.cells(np.array([10**11, 3])).tolist()) == (
        10**12,
        [[f"cell {10**11}"], ["cell 3"]],
    )

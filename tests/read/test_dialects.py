"""One table, written in many ways, gives one result."""

import csv
import datetime
import gzip
import io
import random
import zipfile

import numpy as np
import pyarrow
import pytest
from pyarrow import parquet

from knncli.core.options.columns import TargetOptions
from knncli.core.options.reading import ReadOptions
from knncli.core.report import Reporter
from knncli.encode.dataset import read_training
from knncli.read import buffer, chunks, delimited, reader
from knncli.read.reader import read_table

CITIES = ["Lyon", "São Paulo", "Paris, TX", 'the "Hub"', "a;b", "Leeds", "two\nlines", "5' 3\" St"]
COLUMNS = ["size", "count", "city", "day", "member", "price"]
DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y", "%d-%b-%y"]
DATES += ["%Y-%m-%dT00:00:00Z", "%m/%d/%y 12:00 AM"]
TITLES = [[], [], [["Shop report"]], [["Shop report"], []], [["# exported by hand"], ["# second comment"]]]
TITLES += [[["Exported:", "2024-05-01"], ["Source:", "till 3"], []]]


def invented_table(draw):
    """Whole columns of Python values. The second row settles the decimal mark and the order in dates."""
    rows = draw.choice([6, 12, 40, 200])
    cities = draw.sample(CITIES, 3)
    table = {
        "size": [round(draw.uniform(-3000, 30000), 2) if draw.random() < 0.9 else None for _ in range(rows)],
        "count": [draw.randrange(5000) for _ in range(rows)],
        "city": [cities[row % 3] for row in range(rows)],
        "day": [datetime.date(2020, 1, 1) + datetime.timedelta(draw.randrange(900)) for _ in range(rows)],
        "member": [row % 2 == 0 for row in range(rows)],
        "price": [round(draw.uniform(1, 900), 2) for _ in range(rows)],
    }
    table["size"][1], table["size"][2], table["day"][1] = 12.25, 7.5, datetime.date(2021, 3, 25)
    names = draw.sample(COLUMNS, len(COLUMNS))
    return {name: table[name] for name in names}


def spelled_rows(table, draw, dates):
    marks = draw.choice([",.", ".,", " ,", "\u202f,", "'."])
    grouping, marker, date = (
        draw.choice(["", ","]),
        draw.choice(["", "?", "NA", "n/a", "-"]),
        draw.choice(dates),
    )
    money, truth = draw.choice(["{}", "{} €", "€{}", "{} kg"]), draw.choice(["false true", "NO YES", "F T"])

    def number(value):
        return marker if value is None else f"{value:{grouping}}".translate(str.maketrans(",.", marks))

    spell = {
        "size": number,
        "count": number,
        "city": str,
        "day": lambda value: value.strftime(date),
        "member": truth.split().__getitem__,
        "price": lambda value: money.format(number(value)),
    }
    return list(zip(*(map(spell[name], values) for name, values in table.items()), strict=True))


def written(table, draw, dates=DATES, empty_rows=True):
    """The table as a file in some dialect, and whether that has a header."""
    delimiter, line_end = draw.choice(",;\t|"), draw.choice(["\n", "\r\n", "\r", "\r\r\n"])
    quoting = draw.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
    joint = delimiter + draw.choice(["", "", " "])

    def line(cells, extra=0):
        text = io.StringIO()
        writer = csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator="\n\0")
        writer.writerows([cell] if cell else [] for cell in cells)
        return joint.join(text.getvalue().split("\n\0")[:-1]) + delimiter * extra

    rows, header, headed = spelled_rows(table, draw, dates), list(table), draw.random() < 0.8
    if headed and draw.random() < 0.2:
        rows, header = [(str(at), *row) for at, row in enumerate(rows)], ["", *header]
    trailing = draw.choice([0, 0, 1, 3])
    lines = [line(row, trailing) for row in rows]
    for _ in range(draw.choice([0, 0, 3])):
        lines.insert(
            draw.randint(1, len(lines)), draw.choice(["", "  ", delimiter * (len(header) - 1) * empty_rows])
        )
    if headed:
        padded = draw.random() < 0.5
        titles = [line(title, (len(header) - len(title)) * padded) for title in draw.choice(TITLES)]
        declared = [f"sep={delimiter}"] * (draw.random() < 0.1)
        lines = [*declared, *titles, line(header, draw.choice([0, trailing])), *lines]
    text = draw.choice(["", "\ufeff"]) + line_end.join(lines) + line_end * draw.randrange(3)
    return text.encode(), headed


def packed(data, draw):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as file:
        file.writestr("table.csv", data)
    return draw.choice([data, data, gzip.compress(data), archive.getvalue()])


def assert_reads_as(path, table, headed=True):
    target = "price" if headed else str(list(table).index("price") + 1)
    options, reporter = ReadOptions(), Reporter()
    data = read_training(
        read_table(path, options, reporter), reporter, wanted=TargetOptions(target=target)
    ).data
    names = [name for name in table if name != "price"]
    assert [feature.name for feature in data.features] == names or not headed
    found = dict(zip(names, zip(data.features, data.values, strict=True), strict=True))
    assert data.y.tolist() == table["price"]
    for name in ("size", "count"):
        np.testing.assert_array_equal(found[name][1], np.array(table[name], float))
    assert found["day"][1].tolist() == [
        (day - datetime.date(1970, 1, 1)).total_seconds() for day in table["day"]
    ]
    assert found["city"][0].categories.names[found["city"][1]].tolist() == table["city"]
    assert found["member"][1].tolist() == table["member"]


@pytest.mark.parametrize("seed", range(150))
def test_any_dialect_gives_the_values_that_were_written(seed, tmp_path):
    draw = random.Random(seed)
    table = invented_table(draw)
    data, headed = written(table, draw)
    (tmp_path / "table").write_bytes(packed(data, draw))
    assert_reads_as(tmp_path / "table", table, headed)


@pytest.mark.parametrize("seed", range(1000, 1030))
def test_where_chunks_end_changes_nothing(seed, tmp_path, monkeypatch):
    draw = random.Random(seed)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", draw.randrange(200, 900))
    monkeypatch.setattr(delimited, "LEAST_BLOCK_BYTES", 1)
    monkeypatch.setattr(delimited, "BLOCK_BYTES_PER_COLUMN", 1)
    monkeypatch.setattr(buffer, "HEAD_LINES", 20)
    monkeypatch.setattr(reader, "KEPT_IN_MEMORY", 0)
    table = invented_table(draw)
    data, headed = written(table, draw)
    (tmp_path / "table").write_bytes(data)
    assert_reads_as(tmp_path / "table", table, headed)


@pytest.mark.parametrize("seed", range(4))
def test_a_workbook_gives_the_values_that_were_written(seed, tmp_path):
    import openpyxl

    draw = random.Random(seed)
    table, book = invented_table(draw), openpyxl.Workbook()
    for row in [*draw.choice(TITLES), list(table), *zip(*table.values(), strict=True)]:
        book.active.append(row)
    book.save(tmp_path / "table.xlsx")
    assert_reads_as(tmp_path / "table.xlsx", table)


def test_parquet_gives_the_values_that_were_written(tmp_path):
    table = invented_table(random.Random(0))
    parquet.write_table(pyarrow.table(table), tmp_path / "table.parquet")
    assert_reads_as(tmp_path / "table.parquet", table)


@pytest.mark.parametrize("seed", range(2000, 2025))
def test_queries_in_another_dialect_find_their_own_rows(seed, tmp_path, knn):
    draw = random.Random(seed)
    table = invented_table(draw)
    dates = [DATES[0], draw.choice(DATES)]  # the order of day and month is training's
    for name in ("train", "queries"):
        while not (file := written(table, draw, dates[name == "train" :], empty_rows=name == "train"))[1]:
            pass
        (tmp_path / name).write_bytes(file[0])
    run = knn("predict", tmp_path / "train", tmp_path / "queries", "-t", "price", "-k", 1, "--neighbours")
    assert run.numbers("prediction") == table["price"]
    assert set(run.numbers("distance")) == {0}


def test_a_very_wide_table_keeps_its_text_as_typed(knn, save):
    header = ",".join([*(f"x{at}" for at in range(400)), "label"])
    rows = [
        ",".join([*(f"{row + at}.5" for at in range(400)), label])
        for row, label in enumerate(["ab", "007", "cd", "None"])
    ]
    table = save("\n".join([header, *rows]))
    assert knn("predict", table, table, "-k", 1).column("prediction") == ["ab", "007", "cd", "None"]

"""Arrow parses long blocks and Python short ones. Which of them did must never show."""

import subprocess
import sys

import numpy as np
import pytest

from knncli.core.options.reading import ReadOptions
from knncli.core.report import Reporter
from knncli.read import text_block
from knncli.read.reader import read_table
from knncli.read.slots import SlotTexts

ODD_CELLS = [
    *["0x1F", "0X1f", "+5", "007", "5 ", "1.", ".5", "1e5", "1e400", "1e30", "1_000", "1d5", "--1"],
    *["NAN", "nan(1)", "-nan", "inf", "", "NA", "true", "2020-01-01", "12:30", "١٢"],
    *["18446744073709551617", "9223372036854775807", '"5"', '"a, ""b"",  c"', '"two\n  lines"'],
]
COLUMNS = {"integers": "{}", "floats": "{}.25", "dates": "2020-03-{:02}", "words": "w{}"}


@pytest.mark.parametrize("separator", [",", ",  "])
@pytest.mark.parametrize("form", COLUMNS.values(), ids=COLUMNS)
def test_both_parsers_give_the_same_answers(knn, save, monkeypatch, form, separator):
    for odd in ODD_CELLS:
        cells = [form.format(1 + at % 28) for at in range(200)]
        cells[170] = odd  # past the lines that the layout is inferred from
        rows = [separator.join([str(at % 7), cell, str(at % 3)]) for at, cell in enumerate(cells)]
        path = save("\n".join(["a,b,y", *rows, ""]))
        runs = []
        for size in (0, 1 << 20):
            monkeypatch.setattr(text_block, "SMALL_FILE_BYTES", size)
            runs.append(knn("predict", path, path, "-k", 3, "--neighbours"))
        assert runs[0] == runs[1], odd


def test_short_distinct_text_keeps_every_byte(save):
    cells = [f"é{at}" + "x" * (at % 20) for at in range(500)]
    cells[3] = cells[400] = ""
    table = read_table(save("id,y\n" + "".join(f"{cell},1\n" for cell in cells)), ReadOptions(), Reporter())
    assert isinstance(table.text(0), SlotTexts)
    assert table.text(0).cells().tolist() == cells


def test_floats_are_read_exactly(save):
    values = np.random.default_rng(0).normal(size=500) * 10.0 ** np.arange(-250, 250)
    text = "x,y\n" + "".join(f"{value:.16e},1\n" for value in values)
    np.testing.assert_array_equal(read_table(save(text), ReadOptions(), Reporter()).column(0).numbers, values)


@pytest.mark.parametrize("rows, loaded", [(100, set()), (5000, {"pyarrow"})])
@pytest.mark.parametrize(
    "command", ["predict -q 1,w2 -k 3", "tune-k", "fit", "search -q a=1", "impute", "audit"]
)
def test_a_command_on_text_does_not_wait_for_pandas(save, command, rows, loaded):
    path = save("a,b,y\n" + "".join(f"{at % 97}.5,w{at % 5},{at % 2}\n" for at in range(rows)))
    name, *options = command.split()
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "knncli", name, path, *options],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert imported & {"pandas", "pyarrow"} == loaded

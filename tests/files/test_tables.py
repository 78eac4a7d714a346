"""Tables give the same cells however they were saved, and a fault is told with its file and row."""

import csv
import json
import tracemalloc
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from benchlib import BenchlibError
from benchlib.files import tables

HEADER = ["id", "reply", "note"]
ROWS = [["007", "None", "=1+1"], ["2", "NA", 'a "b",\tc;\nd'], ["3", "1.50", "größer"]]
EXPECTED = [dict(zip(HEADER, row, strict=True)) for row in ROWS]
LAYOUTS = {
    "plain": [HEADER, *ROWS],
    "header case": [[" ID", "Reply ", "NOTE"], *ROWS],
    "title": [["Replies, by id"], [], HEADER, *ROWS],
    "stated separator": [["sep=;"], HEADER, *ROWS],
    "export details": [["Exported", "today"], ["Model", "m"], HEADER, *ROWS],
    "group names": [["Task", "Result", ""], HEADER, *ROWS],
    "empty columns": [["", *row, ""] for row in [HEADER, *ROWS]],
    "empty rows": [[], HEADER, ["", "", ""], ROWS[0], [], *ROWS[1:], ["", "", ""]],
    "joined files": [HEADER, ROWS[0], HEADER, *ROWS[1:]],
}


def cells(name, **options):
    return [record.values for record in tables.rows(Path(name), wanted=["id", "reply"], **options)]


def write_text(rows, separator=",", encoding="utf-8"):
    with open("table.csv", "w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=separator).writerows(rows)
    return "table.csv"


def write_workbook(rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save("table.xlsx")
    return "table.xlsx"


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("layout", LAYOUTS)
def test_separators_and_layouts(layout, separator):
    assert cells(write_text(LAYOUTS[layout], separator)) == EXPECTED


@pytest.mark.parametrize("layout", LAYOUTS)
def test_workbooks(layout):
    assert cells(write_workbook(LAYOUTS[layout])) == EXPECTED


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark(encoding):
    assert cells(write_text(LAYOUTS["plain"], encoding=encoding)) == EXPECTED
    Path("table.jsonl").write_text("\r\n\r\n".join(map(json.dumps, EXPECTED)), encoding=encoding)
    assert cells("table.jsonl") == EXPECTED


def test_another_encoding_must_be_named():
    write_text([HEADER, ROWS[2]], encoding="cp1252")
    with pytest.raises(BenchlibError, match=r"table\.csv, line 2: not UTF-8"):
        cells("table.csv")
    assert cells("table.csv", encoding="cp1252") == EXPECTED[2:]


def test_json_parquet_and_frames_hold_the_same_cells():
    frame = pd.DataFrame(EXPECTED)
    frame.to_json("table.json", orient="records", indent=2)
    frame.to_parquet("table.parquet")
    assert cells("table.json") == cells("table.parquet") == EXPECTED
    assert [record.values for record in tables.of_frame(frame.set_index("id"))] == EXPECTED


def test_rows_may_lack_their_last_empty_cells():
    read = cells(write_text([HEADER, ["1", "a"], ["2"]]))
    assert read == [{"id": "1", "reply": "a", "note": None}, {"id": "2", "reply": None, "note": None}]


@pytest.mark.parametrize(
    "text",
    [
        json.dumps({"Data": EXPECTED}),
        "\n".join(json.dumps(row, indent=2) for row in EXPECTED),
        "[\n" + ",\n".join(map(json.dumps, EXPECTED)) + "\n]",
    ],
)
def test_json_in_any_layout(text):
    Path("table.jsonl").write_text(text)
    assert cells("table.jsonl") == EXPECTED


def test_a_formula_without_a_value_is_named():
    with pytest.raises(BenchlibError, match=r"table\.xlsx: the cell B2 has a formula that .* no value"):
        cells(write_workbook([HEADER, ["1", "=A2", ""]]))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"", "t.csv: is empty"),
        ("t.csv", b"x,y\n1,2\n", "none of its first rows names the columns (id, reply)"),
        ("t.csv", b"id,reply\n1,a\n2,a,b\n", "t.csv, row 3: 3 cells, but the header has 2"),
        (
            "t.csv",
            b"id,reply\n1,Maybe B\nNo: it is A\n",
            "t.csv, row 3: 1 cell, but the header has 2",
        ),
        ("t.csv", b'Title\nid,reply\n1,"a\n2,b\n', "t.csv, row 3: unexpected end of data. A cell that holds"),
        ("t.csv", b"id,reply,Reply\n1,a,b\n", "t.csv, row 1: two columns are called 'reply'"),
        ("t.jsonl", b'{"id": 1}\n{"id": 2\n', "t.jsonl, line 2: not valid JSON"),
        ("t.jsonl", b'{"id": 1}\n{"id": 2\n\n{"id": 3}', "t.jsonl, line 2: not valid JSON"),
        ("t.jsonl", b'{"id": 1}\n[2]\n', "t.jsonl, line 2: expected an object"),
        ("t.xlsx", b"id,reply\n", "t.xlsx: not a readable .xlsx workbook"),
        ("t.xls", b"\xd0\xcf\x11\xe0", "Save it as CSV, or as .xlsx"),
        ("t.parquet", b"PAR1 and no more", "t.parquet: not a readable Parquet or Arrow file"),
    ],
)
def test_a_fault_is_told_with_its_place(name, content, message):
    Path(name).write_bytes(content)
    with pytest.raises(BenchlibError) as caught:
        cells(name)
    assert message in str(caught.value)


def test_long_cells_are_read_one_row_at_a_time():
    cell = "A" * 150_000
    path = Path(write_text([HEADER, *([str(number), cell, ""] for number in range(60))], "\t"))
    tracemalloc.start()
    lengths = [len(record.get("reply")) for record in tables.rows(path, ["id"])]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert lengths == [len(cell)] * 60
    assert peak < path.stat().st_size / 4

"""A workbook is read as it is shown, and none of its pictures is dropped."""

import datetime
import io
import zipfile
from pathlib import Path

import openpyxl
import pytest
from openpyxl.drawing.image import Image
from openpyxl.drawing.spreadsheet_drawing import AbsoluteAnchor, AnchorMarker, TwoCellAnchor
from tiny import picture

from benchlib import BenchlibError
from benchlib.files import tables

RED, BLUE = picture(), picture("JPEG", color=(0, 0, 255))
DAY = datetime.datetime(2024, 1, 3, 14, 5)
PATH = Path("table.xlsx")


@pytest.fixture
def sheet():
    sheet = openpyxl.Workbook().active
    for row in [["My questions"], ["question", "image"], ["Red?"], ["Blue?"]]:
        sheet.append(row)
    return sheet


def paste(sheet, data, anchor):
    sheet.add_image(Image(io.BytesIO(data)), anchor)


def second_column():
    return [record.get("image") for record in tables.rows(PATH, ["question"])]


def read(sheet):
    sheet.parent.save(PATH)
    return second_column()


@pytest.mark.parametrize(
    ("value", "form", "shown"),
    [
        (1.0, "General", "1"),
        (7, "000", "007"),
        (0.25, "0%", "25%"),
        (0.125, "0.00%", "12.50%"),
        (2.5, "0", "3"),
        (1.5, "0.00", "1.50"),
        (-1234.5, "#,##0.0", "-1,234.5"),
        (1.5, '"$"#,##0.00', "$1.50"),
        (1.5, "[$$-409]#,##0.00;[RED]\\-[$$-409]#,##0.00", "$1.50"),
        (-1.5, '"$"#,##0.00_);[Red]\\("$"#,##0.00\\)', "($1.50)"),
        (1.5, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "$1.50"),
        (1.5, "#,##0.00\\ [$€-407]", "1.50 €"),
        (12, '0" cm"', "12 cm"),
        (12, '0"%"', "12%"),
        (0.00012, "0.00E+00", "1.20E-04"),
        (1 / 3, "# ?/?", "1/3"),
        (1.5, "#\\ ??/??", "1 1/2"),
        (1.5, "?/?", "3/2"),
        (DAY, "d-mmm", "3-Jan"),
        (DAY, "dd/mm/yyyy", "03/01/2024"),
        (DAY, "[$-409]mmmm\\ d\\,\\ yyyy;@", "January 3, 2024"),
        (DAY, "mm-dd-yy", "2024-01-03"),
        (DAY, "YYYY-MM-DD HH:MM:SS", "2024-01-03 14:05:00"),
        (DAY.time(), "h:mm AM/PM", "2:05 PM"),
        (DAY.time(), "hh:mm:ss", "14:05:00"),
    ],
)
def test_a_cell_is_read_as_it_is_shown(sheet, value, form, shown):
    sheet["B3"] = value
    sheet["B3"].number_format = form
    assert read(sheet)[0] == shown


@pytest.mark.parametrize("form", ["000-0000", "[>100]0;0.0", "#,##0,", "# ?/8", "[h]:mm:ss"])
def test_a_cell_in_a_rare_format_is_named(sheet, form):
    sheet["B3"] = 1.5
    sheet["B3"].number_format = form
    with pytest.raises(BenchlibError, match="B3 has a rare format"):
        read(sheet)


def test_a_pasted_picture_is_its_cells_bytes(sheet):
    paste(sheet, BLUE, "B4")
    paste(sheet, RED, "B3")
    assert read(sheet) == [RED, BLUE]


def test_a_picture_that_juts_into_the_row_above_stays_in_its_own(sheet):
    start, end = AnchorMarker(col=1, row=2, rowOff=170_000), AnchorMarker(col=1, row=3, rowOff=150_000)
    paste(sheet, BLUE, TwoCellAnchor(_from=start, to=end))
    assert read(sheet) == [None, BLUE]


def test_a_merged_cell_is_in_each_of_its_rows(sheet):
    sheet.merge_cells("A1:B1")
    sheet.merge_cells("B3:B5")
    sheet["B3"] = "a.png"
    assert read(sheet) == ["a.png", "a.png"]
    sheet["B3"] = None
    paste(sheet, RED, "B4")
    assert read(sheet) == [RED, RED]


@pytest.mark.parametrize(
    ("anchors", "told"),
    [
        (["A3"], "A3 has a picture that .* shares the cell"),
        (["B3", "B3"], "B3 has a picture that .* shares the cell"),
        (["C3"], "outside its table"),
        (["B1"], "outside its table"),
        ([AbsoluteAnchor()], "placed in cells, grouped or linked"),
    ],
)
def test_a_picture_without_a_cell_stops_the_load(sheet, anchors, told):
    for anchor in anchors:
        paste(sheet, RED, anchor)
    with pytest.raises(BenchlibError, match=told):
        read(sheet)


@pytest.mark.parametrize("formula", ['=_xlfn.IMAGE("a.png")', '=_xlfn.DISPIMG("ID_1",1)'])
def test_a_picture_in_a_formula_stops_the_load(sheet, formula):
    sheet["B3"] = formula
    with pytest.raises(BenchlibError, match="B3 has a formula that gives a picture"):
        read(sheet)


def test_a_picture_that_is_placed_in_a_cell_stops_the_load(sheet):
    sheet["B3"] = "#VALUE!"  # what Excel leaves there for other readers
    sheet.parent.save(PATH)
    with zipfile.ZipFile(PATH, "a") as archive:
        archive.writestr("xl/media/image1.png", RED)
    with pytest.raises(BenchlibError, match="placed in cells"):
        second_column()


def test_a_cropped_picture_is_not_sent_whole(sheet):
    paste(sheet, RED, "B3")
    sheet.parent.save("whole.xlsx")
    with zipfile.ZipFile("whole.xlsx") as whole, zipfile.ZipFile(PATH, "w") as cropped:
        for name in whole.namelist():
            crop = b'<a:srcRect xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main" b="25000"/>'
            cropped.writestr(name, whole.read(name).replace(b"<a:stretch", crop + b"<a:stretch"))
    with pytest.raises(BenchlibError, match="B3 has a picture that is cropped"):
        second_column()

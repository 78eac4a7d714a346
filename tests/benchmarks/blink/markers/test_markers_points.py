"""Points files, as people save them."""

import json
from pathlib import Path

import openpyxl
import pytest
from PIL import Image

import benchlib as bl
from benchlib.benchmarks.blink import markers
from benchlib.benchmarks.blink.markers.drawing import point

HEADER = "image,a_x,a_y,b_x,b_y,answer\n"
ROW = {"image": "my photos/é.png", "a_x": 10.4, "a_y": 20, "b_x": 150, "b_y": 90, "answer": "B"}


@pytest.fixture(autouse=True)
def photos(own_world):
    Path("my photos").mkdir()
    Image.new("RGB", (200, 100), "white").save("my photos/é.png")
    Image.new("RGB", (200, 100), "white").save("a.png")
    Image.new("RGB", (1600, 100), "white").save("wide.png")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        HEADER + "my photos/é.png,10.4,20,150,90,B",
        "My points;;\r\n\r\nImage;A x;A y;B x;B y;Answer;\r\nmy photos\\é.png;10,4;20;150;90;(b);\r\n;;;;;\r\n",
        'sep=,\nanswer, xa, ya, xb, yb, image\nB is closer, "10,4", 20, 150, 90, "my photos/é.png"\n',
        "image\tAx (px)\tAy (px)\tBx (px)\tBy (px)\tanswer\tnote\nmy photos/é.png\t10\t20\t150\t90\tb\tx\n",
    ],
)
def test_tables_read_alike(text, encoding):
    Path("Points.CSV").write_bytes(text.encode(encoding))
    [task] = markers.load(".", encoding="cp1252" if encoding == "cp1252" else None)
    assert task.hidden["points"] == [point("A", 10, 20), point("B", 150, 90)]
    assert (task.category, task.reference) == ("Relative_Depth", "(B)")


@pytest.mark.parametrize("name", ["points.csv", "points.jsonl"])
def test_another_encoding_is_named_and_never_guessed(name):
    row = ROW | {"image": "a.png", "question": "Что ближе?"}
    table = f"{','.join(row)}\n{','.join(map(str, row.values()))}"
    Path(name).write_text(
        table if name.endswith("csv") else f"\n{json.dumps(row, ensure_ascii=False)}", "cp1251"
    )
    with pytest.raises(bl.BenchlibError, match=r"line 2: not UTF-8 text"):
        markers.load(name)
    with pytest.raises(bl.BenchlibError, match="Unknown encoding 'russian'"):
        markers.load(name, encoding="russian")
    assert markers.load(name, encoding="cp1251")[0].fields["question"] == "Что ближе?"


def test_json_holds_all_three_kinds():
    rows = [
        ROW,
        {
            **ROW,
            "id": "paint",
            "category": "Reflectance",
            "answer": "same",
            "question": "Which ring is darker?",
        },
        {
            "image": "a.png",
            "image_2": "wide.png",
            "ref": [1, 2],
            "a": {"x": 800, "y": 50},
            "b": [3, 4],
            "c": [9, 9],
            "answer": "C",
        },
    ]
    Path("mine.jsonl").write_text("\n\n".join(map(json.dumps, rows)))
    bench = markers.load("mine.jsonl", side=400)
    assert [task.reference for task in bench] == ["(B)", "(C)", "(C)"]
    assert bench[2].hidden["choices"] == ["Point A", "Point B", "Point C"]
    assert bench[2].hidden["points"][:2] == [point("REF", 1, 2), point("A", 200, 12, 1)]
    assert bench[0].cluster == bench["paint"].cluster
    assert [task.id for task in markers.load("mine.jsonl", "reflectance")] == ["paint"]


def test_a_workbook_is_read_with_its_pasted_picture():
    book = openpyxl.Workbook()
    for row in (["My points"], HEADER.strip().split(","), [None, 10.4, 20, 150, 90, "B"]):
        book.active.append(row)
    book.active.add_image(openpyxl.drawing.image.Image("a.png"), "A3")
    book.save("mine.xlsx")
    Path("~$mine.xlsx").touch()  # Excel's lock, while the workbook is open
    [task] = markers.load(".")
    assert task.hidden["points"] == [point("A", 10, 20), point("B", 150, 90)]
    assert task.images == [Path("a.png").read_bytes()]


def test_a_picture_outside_the_file_s_folder_needs_images():
    Path("my photos/points.csv").write_text(HEADER + "é.png,1,2,3,4,A\n../a.png,1,2,3,4,A")
    with pytest.raises(bl.BenchlibError, match=r"row 3: .* set images="):
        markers.load("my photos")
    assert len(markers.load("my photos", images=".")) == 2


def test_one_odd_row_is_left_out_and_counted_and_the_others_keep_their_ids():
    Path("points.csv").write_text(HEADER + "gone.png,1,2,3,4,A\na.png,1,2,3,4,A")
    bench = markers.load("points.csv")
    assert [task.id for task in bench] == ["question_2"]
    assert "1 faulty row" in bench.notes[0] and "gone.png" in bench.notes[0]


def test_points_are_those_of_the_upright_photo():
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (200, 100)).save("phone.jpg", exif=exif)
    Path("points.csv").write_text(HEADER + "phone.jpg,50,180,50,20,A")
    [drawn] = markers.draw(markers.load("points.csv")[0])
    assert bl.images.to_pil(drawn).getpixel((55, 180)) == (255, 0, 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a.png,1,2,3,4,A", "names the columns"),
        (HEADER, "holds no question"),
        (HEADER + "\nb.png,1,2,3,4,A", r"row 3: b\.png: No such file"),
        (HEADER + "a.png,1,2,3,,A", "row 2: 'b_y' is missing"),
        (HEADER + "a.png,1,2,3,150,A", "b_y must be a number of pixels from 0 to 100, not '150'"),
        (HEADER + "a.png,1,2,nan,4,A", "b_x must be a number"),
        (HEADER + "a.png,1,2,left,4,A", "b_x must be a number"),
        (HEADER + "a.png,0.25,0.5,0.75,0.5,A", "looks like fractions"),
        (HEADER + "a.png,10,4,20,150,90,B", "7 cells, but the header has 6"),
        (
            HEADER.strip() + ",note\na.png,1,2,3,4,A\na.png,10,4,20,50,90,B",
            "strayed into 'answer'. A decimal comma",
        ),
        ("answer,image,ax,ay,bx,by,note\nA,a.png,1,2,3,4,\nB,a.png,10,4,20,50,90", "row 3: .* decimal comma"),
        ("answer,image,ax,ay,bx,by,cx,cy\nB,a.png,10,4,20,5,50,90", "'c_x' has no place"),
        (HEADER + "wide.png,1.250,2,3,4,A", "may mean 1250"),
        (HEADER + "a.png,5,5,5,5,A", "same pixel"),
        (HEADER + "a.png,1,2,3,4,1", "count from 0 or from 1"),
        (HEADER + '"data:image/png;base64,AAAA",1,2,3,4,A', "row 2: .*not a picture"),
        (HEADER + "a.png,1,2,3,4,C", "'answer' must be the letter"),
        ("id," + HEADER + "q,a.png,1,2,3,4,A\n" * 3, "row 3: the id 'q' is used twice"),
        ("ax," + HEADER + "1,a.png,1,2,3,4,A", "'a_x' is there twice"),
        ("image_3," + HEADER + "wide.png,a.png,1,2,3,4,A", "'image_3' has no place"),
        ("category," + HEADER + "dept,a.png,1,2,3,4,A", "must be depth, reflectance or"),
    ],
)
def test_mistakes_name_the_file_the_line_and_the_cause(text, message):
    Path("points.csv").write_text(text)
    with pytest.raises(bl.BenchlibError, match=rf"points\.csv.*{message}"):
        markers.load("points.csv")


def test_a_folder_must_hold_one_points_file():
    with pytest.raises(bl.BenchlibError, match="holds no table"):
        markers.load("my photos")
    Path("one.csv").touch()
    Path("two.csv").touch()
    with pytest.raises(bl.BenchlibError, match=r"one.csv and two.csv. Give one"):
        markers.load(".")

"""Each layout of a multiple-choice set gives the right tasks, and a faulty one a message with its row."""

import io
import json
import string
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from mcq_files import BLUE, GREEN, RED, encoded, mmmu_row, parquet, table, toolkit_row

import benchlib as bl
from benchlib.benchmarks import mcq


def message(task):
    return mcq.interleave(task.fields["prompt"], task.images)


def echo(prompt, images):
    return prompt


def own_row(**changes):
    return {"id": "q1", "question": "Which?", "A": "cat", "B": "dog", "answer": "B", **changes}


def test_the_toolkits_tsv():
    rows = [
        toolkit_row(
            1, hint="Look closely.", A="None", B="NA", C="007", category="pets", **{"l2-category": "x"}
        ),
        toolkit_row(2, C="", image=str([encoded(GREEN), encoded(BLUE)])),
        toolkit_row(3, image="2"),
    ]
    bench = bl.load("mcq", table("Pets_DEV.tsv", rows))
    first, second, third = bench
    assert first.fields["prompt"].startswith("Look closely.\nQuestion 1?\n(A) None\n(B) NA\n(C) 007\n")
    assert (first.reference, first.category, first.labels) == ("(B)", "pets", {"l2-category": "x"})
    assert second.hidden["choices"] == ["cat", "dog"]
    assert [task.images for task in bench] == [[RED], [GREEN, BLUE], [GREEN, BLUE]]
    assert bench.source["title"] == "Pets_DEV"
    assert bl.load("mcq", "Pets_DEV.tsv", ids="3")[0].images == third.images


def test_what_a_spreadsheet_makes_of_numbers_and_spaces():
    rows = [toolkit_row("1.0"), toolkit_row("2.0", question="Is <image\N{NO-BREAK SPACE}1> red?", image="1")]
    assert message(bl.load("mcq", table("set.tsv", rows))[1])[:2] == ["Is ", RED]


def test_a_hub_copy_of_the_toolkits_tsv_spells_its_empty_cells_nan():
    row = toolkit_row(1, C="nan", hint="nan", image={"bytes": RED, "path": None})
    [task] = bl.load("mcq", parquet("dev.parquet", [row]))
    assert (task.fields["question"], task.hidden["choices"]) == ("Question 1?", ["cat", "dog"])
    [task] = bl.load("mcq", table("dev.tsv", [toolkit_row(1, C="nan")]))
    assert task.hidden["choices"] == ["cat", "dog", "nan"]


@pytest.mark.parametrize("marks", [({}, {"index": 1_000_001}), ({"g_index": 1}, {"index": 5, "g_index": 1})])
def test_a_files_rotated_copies_are_one_cluster_and_stay_together(marks):
    first, copy = marks
    rotated = toolkit_row(1, A="eel", B="cat", C="dog", answer="C", image="1") | copy
    path = table("set.tsv", [toolkit_row(1) | first, rotated, toolkit_row(2)])
    assert [task.cluster for task in bl.load("mcq", path)] == ["1", "1", "2"]
    assert len(bl.load("mcq", path, ids="1", limit=1)) == 2
    assert [task.cluster for task in bl.load("mcq", path, rotate="all")] == ["1", "1", "2", "2", "2"]


def test_mmmus_layout():
    in_choices = {"options": "['<image 3>', '<image 2>']", "images": (RED, GREEN, BLUE)}
    rows = [
        mmmu_row("validation_Art_1", "Which matches <image 1>?", **in_choices),
        mmmu_row("validation_Art_2", options="[]", answer="12", question_type="open"),
        mmmu_row("validation_Art_3", images=(RED, BLUE), explanation="See <image 2>."),
    ]
    parquet("MMMU/Art/validation-00000-of-00001.parquet", rows)
    parquet("MMMU/Art/test-00000-of-00001.parquet", [mmmu_row("test_Art_1", answer="?")])
    bench = bl.load("mcq", "MMMU")
    assert message(bench[0])[:6] == ["Which matches ", RED, "?\n(A) ", BLUE, "\n(B) ", GREEN]
    assert bench[1].images == [RED], "the picture of the worked solution is not sent"
    assert (bench[0].category, bench[0].labels["topic_difficulty"]) == ("Art", "Easy")
    assert (bench.source["split"], bench.source["not_multiple_choice"]) == ("validation", 1)
    assert "Left out: 1 question" in bench.notes[0]
    assert [task.reference for task in bl.load("mcq", "MMMU", split="test")] == [None]
    with pytest.raises(bl.BenchlibError, match="split 'dev'"):
        bl.load("mcq", "MMMU", split="dev")


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "jsonl"])
def test_a_users_file_with_paths(suffix):
    Path("set/images").mkdir(parents=True)
    Path("set/images/red.png").write_bytes(RED)
    Path("set/blue.png").write_bytes(BLUE)
    row = own_row(ID="007", A="=1+1", B="images\\red.png", image="blue.png", Level="NA", score="3")
    del row["id"]
    table("set/questions.csv", [row])
    pd.DataFrame([row]).to_excel("set/questions.xlsx", index=False)
    Path("set/questions.jsonl").write_text(json.dumps(row))
    bench = bl.load("mcq", f"set/questions.{suffix}")
    assert message(bench["007"])[:3] == [BLUE, "Which?\n(A) =1+1\n(B) ", RED]
    assert bench[0].labels == {"level": "NA", "file_score": "3"}
    assert bench.source["title"] == "set"


@pytest.mark.parametrize(
    "choices",
    [
        '["cat", "dog"]',
        "['cat' 'dog']",
        "cat|dog",
        "(A) cat\n(B) dog",
        "(a) cat (b) dog",
        '{"A": "cat", "B": "dog"}',
    ],
)
def test_choices_in_one_cell(choices):
    [task] = bl.load("mcq", table("set.csv", [{"question": "Which?", "options": choices, "answer": "dog"}]))
    assert (task.hidden["choices"], task.reference) == (["cat", "dog"], "(B)")


def test_choices_that_only_the_question_lists():
    rows = [
        {"question": "Which?\nOptions: A: a cat, B: a dog", "answer": "B"},
        {"question": "Which?\nA. a cat\nB. a dog\nBe brief.", "answer": "B"},
        {"question": "How many?", "answer": "3"},
    ]
    bench = bl.load("mcq", table("set.csv", rows))
    assert [task.hidden["choices"] for task in bench] == [["a cat", "a dog"]] * 2
    assert [task.fields["question"] for task in bench] == ["Which?", "Which?\nBe brief."]
    assert bench.source["not_multiple_choice"] == 1


def test_all_26_letters_are_asked_and_read():
    row = {"question": "Which?", **{letter: f"word {letter * 2}" for letter in string.ascii_uppercase}}
    bench = bl.load("mcq", table("set.csv", [row | {"answer": "Z"}]), rotate="all")
    assert sorted(task.reference for task in bench) == [f"({letter})" for letter in string.ascii_uppercase]
    frame = bl.run(
        lambda task, ask: ask(f"Answer: {task.reference[1]}"), bench, lambda prompt, images: prompt
    )
    assert frame.score.tolist() == [1] * 26


def test_numbers_that_could_name_two_choices_are_not_guessed():
    path = table("set.csv", [own_row(answer="1")])
    with pytest.raises(bl.BenchlibError, match=r"set\.csv, row 2: .*answers='from 0' or answers='from 1'"):
        bl.load("mcq", path)
    assert bl.load("mcq", path, answers="from 0")[0].reference == "(B)"
    assert bl.load("mcq", path, answers="from 1")[0].reference == "(A)"


def test_questions_with_several_answers_or_no_choices_are_counted():
    rows = [own_row(), own_row(id="q2", answer="A, B"), own_row(id="q3", A="", B="", answer="seven")]
    bench = bl.load("mcq", table("set.csv", rows))
    assert (len(bench), bench.source["not_multiple_choice"]) == (1, 2)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"id": "q1"}, "the id 'q1' is used twice"),
        ({"question": ""}, "'question' is empty"),
        ({"answer": "F"}, "the answer 'F' is none of its 2 choices"),
        ({"B": ""}, "the answer is B, but that choice is empty"),
        ({"image": "gone.png"}, "gone.png: No such file"),
        ({"image": "set.csv"}, "not a picture"),
        ({"image": encoded(RED)[:72]}, "picture"),
        ({"image": "77"}, "77: No such file"),
        ({"image": "https://example.org/a.png"}, "is an address"),
    ],
)
def test_one_faulty_row_is_left_out_and_named_and_more_stop_the_loading(changes, cause):
    rows = [own_row(image=encoded(RED)), own_row(id="q2") | changes, own_row(id="q3") | changes]
    bench = bl.load("mcq", table("set.csv", rows[:2]))
    assert [task.id for task in bench] == ["q1"]
    assert "1 faulty row. set.csv, row 3: " in bench.notes[0] and cause in bench.notes[0]
    with pytest.raises(bl.BenchlibError, match=r"^set\.csv, row 3: ") as caught:
        bl.load("mcq", table("set.csv", rows))
    assert cause in str(caught.value)


@pytest.mark.parametrize(
    ("row", "advice"),
    [
        ({"ask": "Which?", "A": "x", "B": "y", "answer": "A"}, 'columns={"question": '),
        ({"question": "Which?", "alts": "x|y", "answer": "A"}, 'columns={"choices": '),
        ({"question": "Which?", "A": "x", "B": "y", "solution": "A"}, 'columns={"answer": "solution"}'),
        (own_row(photo="cat.jpg"), 'columns={"image": "photo"}'),
        (own_row(pixels=encoded(RED)), 'columns={"image": "pixels"}'),
        (own_row(link="https://example.org/a.jpg?size=2"), 'columns={"image": "link"}'),
        (own_row(image_id="17"), 'columns={"image": "image_id"}'),
        (own_row(image=""), 'columns={"image": '),
        (own_row(A="gone.png", B="lost.png"), 'columns={"image": '),
        ({"question": "Which?", "alts": "x|y", "answer": "A", "image": encoded(RED)}, 'columns={"choices": '),
    ],
)
def test_a_column_with_an_unusual_name_is_not_passed_over(row, advice):
    with pytest.raises(bl.BenchlibError) as caught:
        bl.load("mcq", table("set.csv", [row]))
    assert advice in str(caught.value)


def test_a_set_that_looks_as_if_it_had_pictures_is_asked_blind_only_on_request_and_can_be_graded():
    path = table("set.csv", [own_row(photo="cat.jpg")])
    assert bl.load("mcq", path, columns={"image": None})[0].images == []
    replies = table("replies.csv", [{"id": "q1", "reply": "B"}])
    assert bl.grade("mcq", replies, data=path).score.tolist() == [1]


@pytest.mark.parametrize("odd", [{"images": [b"no image"]}, {"options": "[['cat', 'dog']]"}])
def test_a_published_set_loses_only_its_odd_row(odd):
    rows = [mmmu_row("dev_Art_1"), mmmu_row("dev_Art_2", **odd), mmmu_row("dev_Art_3")]
    bench = bl.load("mcq", parquet("dev.parquet", rows))
    assert [task.id for task in bench] == ["dev_Art_1", "dev_Art_3"]
    assert "1 faulty row. dev.parquet, row 2: " in bench.notes[0]


@pytest.mark.parametrize("column", ["image", "B"])
@pytest.mark.parametrize("name", ["../private/passport.png", "{here}/private/passport.png", "link.png"])
def test_a_path_out_of_the_tables_folder_needs_images(column, name):
    Path("private").mkdir()
    Path("private/passport.png").write_bytes(BLUE)
    rows = [own_row(id=number, image=encoded(RED)) for number in range(200)]
    path = table("set/questions.csv", [*rows, own_row(**{column: name.format(here=Path.cwd())})])
    Path("set/link.png").symlink_to("../private/passport.png")
    with pytest.raises(bl.BenchlibError, match=r"row 202: .*images="):
        bl.load("mcq", path)
    assert bl.load("mcq", path, images="private")["q1"].images == [BLUE]


def test_pictures_pasted_into_a_workbook_and_a_merged_cell():
    book = openpyxl.Workbook()
    book.active.append(["question", "A", "B", "answer", "image"])
    for _ in range(3):
        book.active.append(["Which?", "cat", "dog", "B"])
    book.active.merge_cells("E3:E4")
    for image, cell in [(RED, "E2"), (BLUE, "E3")]:
        book.active.add_image(openpyxl.drawing.image.Image(io.BytesIO(image)), cell)
    book.save("set.xlsx")
    assert [task.images for task in bl.load("mcq", "set.xlsx")] == [[RED], [BLUE], [BLUE]]


def test_choices_that_are_files_named_after_their_letters():
    Path("A.png").write_bytes(RED)
    Path("B.png").write_bytes(BLUE)
    [task] = bl.load("mcq", table("set.csv", [own_row(A="A.png", B="B.png")]))
    assert message(task)[:4] == ["Which?\n(A) ", RED, "\n(B) ", BLUE]


def test_a_column_of_base64():
    assert bl.load("mcq", table("set.csv", [own_row(image_base64=encoded(RED))]))[0].images == [RED]


def test_a_key_that_could_be_a_letter_or_a_text_is_not_guessed():
    row = {"question": "Which box?", "choices": "C|A|B", "answer": "A"}
    path = table("set.csv", [row] * 3)
    with pytest.raises(bl.BenchlibError, match="answers='letter' or answers='text'"):
        bl.load("mcq", path)
    assert [bl.load("mcq", path, answers=form)[0].reference for form in ("letter", "text")] == ["(A)", "(B)"]
    settled = table("set.csv", [row, row | {"choices": "cat|dog"}])
    assert bl.load("mcq", settled)[0].reference == "(A)"


@pytest.mark.parametrize("key", ["C", "dog"])
def test_two_choices_with_the_keys_text_both_count(key):
    bench = bl.load("mcq", table("set.csv", [own_row(C="dog", answer=key)]))
    frames = [
        bl.run(lambda task, ask, letter=letter: ask(letter), bench, echo, out=letter) for letter in "ABC"
    ]
    assert [frame.score.item() for frame in frames] == [0, 1, 1]


@pytest.mark.parametrize(
    "listing",
    [
        "\nA. Left\nB. Right\nC Behind",
        "\n(A) Left\n(B) Right\nC) Behind",
        "\nA. Left\nB Right\nC. Behind",
        " (a) Left (b) Right (c) Behind",
        "\na. Left\nb. Right\nc. Behind",
    ],
)
def test_choices_at_the_questions_end_as_people_type_them(listing):
    [task] = bl.load("mcq", table("set.csv", [{"question": f"Where?{listing}", "answer": "(a)"}]))
    assert (task.fields["question"], task.hidden["choices"]) == ("Where?", ["Left", "Right", "Behind"])


def test_a_letter_that_may_start_a_last_choice_names_its_row():
    unclear = table("set.csv", [{"question": "Where? A. Left B. Right C Behind", "answer": "A"}])
    with pytest.raises(bl.BenchlibError, match="row 2: 'Right C Behind' may hold the choice C"):
        bl.load("mcq", unclear)
    clear = table("set.csv", [{"question": "Why?\nA. Cold\nB. Vitamin C Deficiency", "answer": "A"}])
    assert bl.load("mcq", clear)[0].hidden["choices"] == ["Cold", "Vitamin C Deficiency"]


def test_choices_that_are_only_in_the_picture():
    mixed = table("set.tsv", [toolkit_row(1), toolkit_row(2, A="", B="", C="")])
    assert bl.load("mcq", mixed)[1].hidden["choices"] == ["A", "B", "C"]
    rows = [{"question": "Which?", "image": encoded(RED), "answer": key} for key in "AD"]
    bench = bl.load("mcq", table("set.csv", rows))
    assert [(task.reference, len(task.hidden["choices"])) for task in bench] == [("(A)", 4), ("(D)", 4)]
    assert "only letters" in bench.notes[0]
    labelled = table("set.csv", [row | {"level": "easy"} for row in rows])
    assert len(bl.load("mcq", labelled, columns={"choices": None})) == 2


def test_rows_without_their_trailing_cells():
    Path("set.csv").write_text("question,answer,A,B,C\nWhich?,B,cat,dog\nWhich?,C,cat,dog,eel\n")
    assert [len(task.hidden["choices"]) for task in bl.load("mcq", "set.csv")] == [2, 3]


def test_a_folder_that_datasets_has_saved():
    from datasets import Dataset, DatasetDict

    row = own_row(image={"bytes": RED, "path": None})
    splits = {name: Dataset.from_list([row | {"id": name}]) for name in ("train", "test")}
    DatasetDict(splits).save_to_disk("Pets")
    for data, split in [("Pets", None), ("Pets/test", None), ("Pets/test", "test")]:
        bench = bl.load("mcq", data, split=split)
        assert (bench.source["title"], bench["test"].images, len(bench)) == ("Pets", [RED], 1)


def test_blinks_own_files_give_the_same_questions(shared):
    ours = bl.load("mcq", shared / "blink/hub", limit=6)
    blinks = bl.load("blink", shared / "blink/hub", ids=[task.id for task in ours])
    for task in ours:
        same = blinks[task.id]
        assert (task.reference, task.images) == (same.reference, same.images)
        assert task.hidden["choices"] == same.hidden["choices"]

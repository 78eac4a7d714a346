"""Each layout of a multiple-choice set gives the right tasks, and a faulty one a message with its row."""

import json
import string
from pathlib import Path

import pandas as pd
import pytest
from hub_server import hub_server
from mcq_files import BLUE, GREEN, RED, encoded, mmmu_row, parquet, table, toolkit_row

import benchlib as bl
from benchlib.benchmarks import mcq


def message(task):
    return mcq.interleave(task.fields["prompt"], task.images)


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


def test_a_data_set_on_the_hub_with_its_own_names(monkeypatch):
    row = {"ask": "Which?", "alts": ["cat", "dog"], "right": 1, "photo": {"bytes": RED, "path": None}}
    parquet("served/data/test-00000-of-00001.parquet", [row, row | {"right": 0}])
    columns = {"question": "ask", "choices": "alts", "answer": "right", "image": "photo"}
    with hub_server(monkeypatch, "someone/Pets", "main", Path("served")):
        bl.load("mcq", "someone/Pets", columns=columns)
        with pytest.raises(bl.BenchlibError, match="Cannot download someone/Other"):
            bl.load("mcq", "someone/Other")
    bench = bl.load("mcq", "someone/Pets", columns=columns)  # the server has gone
    assert [(task.reference, task.images) for task in bench] == [("(B)", [RED]), ("(A)", [RED])]
    assert (bench.source["title"], bench.source["split"]) == ("Pets", "test")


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
    ['["cat", "dog"]', "['cat' 'dog']", "cat|dog", "(A) cat\n(B) dog", '{"A": "cat", "B": "dog"}'],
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
        ({"image": "set.csv"}, "image 1: "),
        ({"image": encoded(RED)[:72]}, "image 1: "),
        ({"image": "77"}, "its image '77' is neither a file nor the index"),
        ({"image": "https://example.org/a.png"}, "is an address"),
    ],
)
def test_a_faulty_row_is_named(changes, cause):
    path = table("set.csv", [own_row(), own_row(id="q2") | changes])
    with pytest.raises(bl.BenchlibError, match=r"^set\.csv, row 3: ") as caught:
        bl.load("mcq", path)
    assert cause in str(caught.value)


@pytest.mark.parametrize(
    ("row", "advice"),
    [
        ({"ask": "Which?", "A": "x", "B": "y", "answer": "A"}, 'columns={"question": '),
        ({"question": "Which?", "alts": "x|y", "answer": "A"}, 'columns={"choices": '),
        ({"question": "Which?", "A": "x", "B": "y", "solution": "A"}, 'columns={"answer": "solution"}'),
        (own_row(photo="cat.jpg"), 'columns={"image": "photo"}'),
    ],
)
def test_a_column_with_an_unusual_name_is_not_passed_over(row, advice):
    with pytest.raises(bl.BenchlibError) as caught:
        bl.load("mcq", table("set.csv", [row]))
    assert advice in str(caught.value)


def test_a_published_set_loses_only_its_faulty_rows():
    rows = [mmmu_row("dev_Art_1"), mmmu_row("dev_Art_2", images=[b"no image"]), mmmu_row("dev_Art_3")]
    bench = bl.load("mcq", parquet("dev.parquet", rows))
    assert len(bench) == 2
    assert "1 faulty row. dev.parquet, row 2: image 1" in bench.notes[0]


def test_blinks_own_files_give_the_same_questions(shared):
    ours = bl.load("mcq", shared / "blink/hub", limit=12)
    blinks = bl.load("blink", shared / "blink/hub", ids=[task.id for task in ours])
    for task in ours:
        same = blinks[task.id]
        assert (task.reference, task.images) == (same.reference, same.images)
        assert task.hidden["choices"] == same.hidden["choices"]

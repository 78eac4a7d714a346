"""A plain table of ids and replies, as a file or a DataFrame."""

import json
import tracemalloc
from pathlib import Path

import pandas as pd
import pytest
from outside_files import notes, row, save
from tiny import tiny

import benchlib as bl
from benchlib.benchmarks.outside import plain

CLEAN = 'id,reply,hit\n1,B,1\n2,"A cat, I think.",1\n007,None,0\n'


@pytest.fixture(autouse=True)
def questions(own_world):
    rows = [row(1, ""), row(2, ""), row("007", "", B="None")]
    pd.DataFrame(rows).drop(columns="prediction").to_csv("pets.csv", index=False)


def graded(source):
    frame = bl.grade("mcq", source, data="pets.csv").sort_values("task_id")
    return frame.reindex(columns=["task_id", "score", "their_score"]).values.tolist()


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\N{BYTE ORDER MARK}" + CLEAN.replace("\n", "\r\n"),
        "id;reply;hit\n1;B;1\n2;A cat, I think.;TRUE\n007;None;FALSE\n",
        CLEAN.replace(",1\n", ",1.00\n").replace(",0\n", ",0E+00\n"),
        CLEAN.replace("id,reply,hit", "Question ID,Response,Is Correct"),
        f"Replies of Tuesday\n\n{CLEAN}",
        CLEAN.replace("\n2", "\n\n,,\n2") + "\n\n",
    ],
)
def test_a_table_as_people_save_it_gives_the_same_result(text):
    Path("mine.csv").write_text(text, newline="")
    assert graded("mine.csv") == [["007", 1, 0], ["1", 1, 1], ["2", 0, 1]]


def test_a_dataframe_may_have_its_ids_as_its_index():
    table = pd.DataFrame({"id": [1, 2], "reply": ["B", "A"], "their_score": [True, True]})
    assert graded(table) == graded(table.set_index("id")) == [["1", 1, 1], ["2", 0, 1]]


@pytest.mark.parametrize(
    "content",
    [
        {"1": "B", "2": "A"},
        {"1": {"response": "B"}, "2": {"response": "A"}},
        pd.DataFrame({"id": [1, 2], "reply": ["B", "A"]}).to_dict(),
        pd.DataFrame({"reply": ["B", "A"]}, index=[1, 2]).to_dict(),
    ],
)
def test_a_json_object_of_ids_and_replies_is_a_table(content):
    Path("mine.json").write_text(json.dumps(content))
    assert [line[:2] for line in graded("mine.json")] == [["1", 1], ["2", 0]]


def test_models_and_samples_are_kept_apart():
    table = pd.DataFrame({"model": list("xxyy"), "id": 1, "sample": [0, 1, 0, 1], "reply": list("BABB")})
    frame = bl.grade("mcq", table, data="pets.csv")
    assert bl.score(frame)[["model", "score", "samples"]].values.tolist() == [["x", 0.5, 2], ["y", 1, 2]]
    assert len(frame.attrs["manifests"]) == 2


def test_any_benchmark_takes_a_table():
    task = tiny()[0]
    frame = bl.grade(tiny(), pd.DataFrame({"id": [task.id, "stray"], "reply": task.reference}), model="mine")
    assert frame[["model", "task_id", "score"]].values.tolist() == [["mine", task.id, 1]]
    assert "(stray)" in notes(frame)

    problem = bl.load("humaneval-v")[0]
    solved = pd.DataFrame({"id": [problem.id], "reply": [problem.reference]})
    assert bl.grade("humaneval-v", solved).score.tolist() == [1]


def test_a_set_with_its_own_columns_takes_json_lines_and_keeps_how_it_was_loaded():
    Path("own.csv").write_text("id,ask,A,B,answer\n1,Red?,yes,no,1\n")
    bench = bl.load("mcq", "own.csv", title="Colours", columns={"question": "ask"}, answers="from 0")
    bl.grade(bench, save("mine.jsonl", [{"id": 1, "reply": "No."}]), out="out")
    again = bl.grade("mcq", "out", data="own.csv")
    assert again.score.tolist() == [1] and again.attrs["manifests"]["out"]["source"]["title"] == "Colours"


def test_the_column_that_was_read_is_named_if_there_are_several():
    frame = bl.grade("mcq", pd.DataFrame([row(1, "A", response="It is a dog.")]))
    assert frame.score.tolist() == [1] and "column 'response', and not those in prediction" in notes(frame)


def test_a_column_of_images_is_not_kept_in_memory():
    path = save("m_Set.tsv", [row(number, "B", image="QUJD" * 100_000) for number in range(50)])
    tracemalloc.start()
    [replies] = plain.read(path)
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(replies.rows) == 50 and kept < path.stat().st_size / 10


def test_replies_that_are_indices_get_a_caution():
    frame = bl.grade("mcq", pd.DataFrame({"id": [1, 2], "reply": [1, 0]}), data="pets.csv")
    assert "look like the indices of choices" in notes(frame)


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("id,reply\n1,B\n1,A\n", r"mine\.csv, row 3: a second reply to 1"),
        ("id,reply\n1,B\n,A\n", r"mine\.csv, row 3: 'id' is missing"),
        ("id,reply,hit\n1,B,maybe\n", r"mine\.csv, row 2: the verdict 'hit' must be 0, 1, true or false"),
        ("id,said\n1,B\n", r"mine\.csv, row 2: needs the columns 'id' and 'reply', and has id, said"),
        ("name,reply\n1,B\n", r"mine\.csv, row 2: needs the columns 'id' and 'reply'"),
        ("id,reply\n", r"mine\.csv: holds no replies"),
        ("id,reply\n8,B\n", r"mine\.csv: none of its tasks \(8, \.\.\.\) is in the data 'pets\.csv'"),
    ],
)
def test_a_faulty_table_is_named_with_its_row_and_the_cause(text, told):
    Path("mine.csv").write_text(text)
    with pytest.raises(bl.BenchlibError, match=told):
        graded("mine.csv")


def test_ids_and_replies_alone_need_data_and_a_pickle_is_not_opened():
    with pytest.raises(bl.BenchlibError, match="Give the questions that it answers as --data"):
        bl.grade("mcq", save("mine.csv", [{"id": 1, "reply": "B"}]))
    pd.DataFrame([row(1, "B")]).to_pickle("m_Set.pkl")
    with pytest.raises(bl.BenchlibError, match="a pickle can run code"):
        bl.grade("mcq", "m_Set.pkl")


def test_an_inspect_log_is_named_for_what_it_is():
    Path("run.eval").write_bytes(b"PK\x03\x04")
    for benchmark in ("mcq", "blink", "humaneval-v", "blinkcode", tiny()):
        with pytest.raises(bl.BenchlibError, match="an Inspect log"):
            bl.grade(benchmark, "run.eval")


@pytest.mark.parametrize(("ours", "theirs"), [(None, 0), (1, 0), (0, 1)])
def test_ids_that_count_from_another_number_are_refused(ours, theirs):
    questions = pd.DataFrame({"question": list("wxyz"), "A": "yes", "B": "no", "answer": list("ABAB")})
    (questions if ours is None else questions.assign(id=range(ours, ours + 4))).to_csv("set.csv", index=False)
    replies = pd.DataFrame({"id": range(theirs, theirs + 4), "reply": list("ABAB")})
    with pytest.raises(bl.BenchlibError, match=f"its ids count from {theirs}"):
        bl.grade("mcq", replies, data="set.csv")
    aligned = replies.assign(id=replies.id + 1 - 2 * theirs)
    assert bl.grade("mcq", aligned, data="set.csv").score.tolist() == [1] * 4
    assert bl.grade("mcq", aligned[1:], data="set.csv").score.tolist() == [1] * 3


@pytest.mark.parametrize("choice", ["Connection timeout", "Server error", "Request timed out.", "Error"])
def test_a_choice_that_sounds_like_a_failure_is_graded(choice):
    said = [f"B. {choice}", choice, "Failed to obtain answer via API."]
    table = pd.DataFrame([row(number, text, B=choice) for number, text in enumerate(said)])
    for source, out in [(table, "out"), ("out", None)]:
        assert bl.grade("mcq", source, out=out).status.tolist() == ["correct", "correct", "not measured"]


@pytest.mark.parametrize("pictures", [{"image": "gone.png"}, {"image": "../own.png"}, {"photo": "a.png"}])
def test_stored_replies_are_graded_without_their_pictures(pictures):
    pd.read_csv("pets.csv", dtype=str, keep_default_na=False).assign(**pictures).to_csv(
        "pets.csv", index=False
    )
    Path("mine.csv").write_text(CLEAN)
    assert graded("mine.csv") == [["007", 1, 0], ["1", 1, 1], ["2", 0, 1]]

"""Sets that are run through the notebook `mcq`, and then compared and diagnosed."""

import ast
import re
from pathlib import Path

import pandas as pd
import pytest
from commands import benchlib_here, flags
from loopback import prompt_of
from mcq_files import mmmu_row, parquet, parts_of, table, toolkit_row

import benchlib as bl
from benchlib import compare
from benchlib.benchmarks import diagnosis, mcq


def look(task, ask):
    return ask(*mcq.interleave(task.fields["prompt"], task.images))


def says_dog(prompt, images=()):
    return re.search(r"\([A-Z]\)(?= dog)", prompt)[0]


def says_b(prompt, images):
    return "B"


def pets(name, count=4, **changes):
    return table(name, [toolkit_row(index, **changes) for index in range(count)])


def test_all_rotations_tell_knowledge_from_a_favourite_letter():
    bench = bl.load("mcq", pets("pets.tsv"), rotate="all")
    knows, habit = bl.run(look, bench, says_dog), bl.run(look, bench, says_b)
    assert bl.score(habit).score.item() == pytest.approx(1 / 3)
    assert mcq.all_right(habit).score.tolist() == [0] * 4
    assert mcq.all_right(knows).score.tolist() == [1] * 4
    assert mcq.all_right(knows).chance.tolist() == pytest.approx([1 / 27] * 4)
    knows.loc[0, "score"] = float("nan")
    assert mcq.all_right(knows).score.isna().tolist() == [True, False, False, False]


def test_the_score_and_its_shortcuts_are_means_over_questions():
    rows = [toolkit_row(index, category="many") for index in range(3)]
    rows.append(toolkit_row(3, category="few", C="", answer="A"))
    frame = bl.run(look, bl.load("mcq", table("pets.tsv", rows)), says_b)
    [row] = mcq.shortcuts(frame).to_dict("records")
    assert bl.score(frame).score.item() == 0.75
    assert [row[name] for name in ("chance (%)", "majority letter", "its score (%)")] == [37.5, "(B)", 75]


def test_sets_with_the_same_ids_are_kept_apart():
    cats = bl.run(look, bl.load("mcq", pets("Cats.tsv", answer="A")), says_b)
    named_blink = bl.run(look, bl.load("mcq", pets("dogs.tsv"), title="BLINK val"), says_b)
    assert [board.title for board in compare.boards("runs")] == ["BLINK val (read by mcq)", "Cats"]
    assert sorted(bl.score(pd.concat([cats, named_blink])).score) == [0, 1]


def test_diagnose_takes_the_rungs_that_the_data_allows():
    assert not diagnosis.load("mcq", pets("pets.tsv")).facts
    described = diagnosis.load("mcq", pets("more.tsv", shows="A dog."), columns={"facts": "shows"})
    assert set(described.facts.values()) == {"A dog."}
    with pytest.raises(bl.BenchlibError, match="no seeing to diagnose"):
        diagnosis.load("mcq", pets("words.tsv", image=""), columns={"image": None})
    with pytest.raises(bl.BenchlibError, match="answers are hidden"):
        diagnosis.load("mcq", pets("hidden.tsv", answer="?"))


@pytest.mark.slow
def test_the_notebook_with_its_controls(server):
    server.answer = lambda body: says_dog(prompt_of(body)) if len(parts_of(body)) > 1 else "A <script>"
    data = pets("pets.tsv", level="<b>$easy$")
    controls = {"no_image": "true", "rotate": "true", "all_rotations": "true"}
    parameters = flags(model="openai:m", data=data, title="My <pets>", by="level", **controls)
    assert "as MMBench does" in benchlib_here("run", "mcq", *parameters, "--out", "run").stdout
    assert len(server.requests) == 4 * 4, "all rotations share two requests with the other runs"
    scores = bl.score(bl.results("run")).set_index("experiment").score.to_dict()
    assert scores == {"mcq": 1, "mcq_no_image": 0, "mcq_rotated": 1, "mcq_all_rotations": 1}
    assert pd.read_csv("run/tables/by_level.csv").level.tolist() == ["<b>$easy$"]
    assert pd.read_csv("run/tables/all_rotations.csv")["chance (%)"].tolist() == [33.3, 3.7]
    report = Path("run/report.html").read_text()
    assert "My &lt;pets&gt;" in report and "<b>$easy" not in report and "BLINK" not in report


@pytest.mark.slow
def test_hidden_answers_give_replies_and_no_score(server):
    server.answer = lambda body: "B"
    parquet("set/Art/test-0.parquet", [mmmu_row(f"test_Art_{number}", answer="?") for number in (1, 2)])
    benchlib_here("run", "mcq", *flags(model="openai:m", data="set", all_rotations="true"), "--out", "run")
    frame = bl.results("run")
    assert frame.extracted.tolist() == ["(B)", "(B)"]
    assert frame.score.isna().all()


@pytest.mark.slow
def test_diagnose_finds_a_model_that_can_read_and_not_see(server):
    server.answer = lambda body: "B" if "It barks." in prompt_of(body) else "A"
    data = pets("Pets.tsv", 12, facts="It barks.")
    benchlib_here("run", "diagnose", *flags(benchmark="mcq", model="openai:m", data=data), "--out", "run")
    assert compare.losses(bl.results("run")).set_index("cause").share.to_dict() == {
        "seeing": 1,
        "reasoning": 0,
    }


@pytest.mark.slow
def test_the_real_mmmu_subjects_have_every_image_in_its_place(server, shared):
    server.answer = lambda body: "A"
    frame = bl.run(look, bl.load("mcq", shared / "mmmu", split="all"), "openai:m").set_index("task_id")
    rows = pd.concat(map(pd.read_parquet, (shared / "mmmu").glob("*/*.parquet")))
    asked = rows[rows.question_type == "multiple-choice"].set_index("id")
    assert frame.score.to_dict() == (asked.answer == "A").to_dict()
    assert frame.subfield.to_dict() == asked.subfield.to_dict()

    sent = [list(map(_comparable, parts_of(body))) for body in server.requests]
    for idx, row in asked.iterrows():
        assert list(map(_comparable, _expected_parts(row))) in sent, idx


def _expected_parts(row):
    """The message that a row of MMMU should give, worked out without the code that is tested."""
    options = ast.literal_eval(row.options)
    listed = [f"({letter}) {text}" for letter, text in zip("ABCDEFGHI", options, strict=False)]
    text = "\n".join([row.question, *listed, "Answer with the letter of one choice."])
    parts, placed = [""], set()
    for piece in re.split(r"(<image \d>)", text):
        if piece.startswith("<image ") and piece not in placed:
            placed.add(piece)
            parts[-1] += piece if text.count(piece) > 1 else ""
            parts += [row[f"image_{piece[-2]}"]["bytes"], ""]
        else:
            parts[-1] += piece
    return [part for part in parts if part.strip()]


def _comparable(part):
    """A text's words, or an image as it is sent, since a transparent one is put on white."""
    return part.split() if isinstance(part, str) else bl.images.prepare(part).data

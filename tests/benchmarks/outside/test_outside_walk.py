"""The walk from another tool's score to benchlib's."""

import json
import random
from pathlib import Path

import pandas as pd
import pytest
from commands import benchlib_here
from outside_files import FAILURE, moved, row, save

import benchlib as bl
from benchlib.runs.replies import FAILED


def random_results(chance):
    """Results in which all the causes meet, in any combination."""
    rows = []
    for number in range(chance.randint(1, 40)):
        answer, extracted = chance.choice("AB"), chance.choice(["A", "B", None])
        finish = chance.choice([None, None, None, "length", FAILED]) if number else None
        is_measured = number == 0 or (finish != FAILED and chance.random() < 0.9)
        rows.append(
            {
                "task_id": f"q{number}",
                "category": chance.choice("xyz"),
                "answer": answer,
                "extracted": extracted,
                "finish": finish,
                "score": float(answer == extracted) if is_measured else None,
                "their_score": chance.choice([0, 1, 0, 1, None] if number else [0, 1]),
                "their_answer": chance.choice([answer, answer, "A", None]),
                "their_failed_rotation": chance.choice([None, None, None, 1]),
                "their_group": chance.choice("uv"),
            }
        )
    frame = pd.DataFrame(rows).assign(run="run", model="m", average=chance.choice(["tasks", "categories"]))
    return frame if chance.random() < 0.5 else frame.drop(columns="their_group")


@pytest.mark.parametrize("seed", range(6))
def test_the_steps_add_up_and_list_every_reply_whose_verdict_differs(seed):
    frame = random_results(random.Random(seed))
    steps = bl.outside.walk(frame)
    theirs = frame.groupby(frame.get("their_group", frame.run)).their_score.mean().mean()
    assert steps.score.iloc[0] == pytest.approx(theirs, abs=1e-12)
    assert theirs + steps.change.sum() == pytest.approx(bl.score(frame).score.item(), abs=1e-12)

    listed = steps.explode("task_ids").dropna(subset="task_ids")
    differing = frame.task_id[frame.score.fillna(-1) != frame.their_score.fillna(-1)]
    assert set(differing) <= set(listed.task_ids)
    assert listed[listed.cause != "another answer key"].task_ids.is_unique
    is_idle = (steps.replies == 0) & (steps.cause != "another average")
    assert (steps.change[is_idle] == 0).all()


def test_each_of_the_five_causes_moves_the_score_by_its_own_share():
    key = {f"val_Jigsaw_{number}": "(B)" for number in range(1, 6)} | {"val_Art_Style_1": "(B)"}
    Path("val_answers.json").write_text(json.dumps(key))
    replies = [(FAILURE, "B", 0), ("<think>So B", "B", 1), ("Not A, but B.", "B", 0), ("B", "A", 0)]
    replies += [("A", "B", 0), ("B", "B", 1)]
    rows = [row(idx, reply, answer, hit=hit) for idx, (reply, answer, hit) in zip(key, replies, strict=True)]
    frame = bl.grade("blink", save("m_BLINK_openai_result.xlsx", rows), data="val_answers.json")
    steps = bl.outside.walk(frame)
    assert steps.score.tolist() == pytest.approx([2 / 6, 2 / 5, 1 / 5, 2 / 5, 3 / 5, (2 / 4 + 1) / 2])
    assert steps.task_ids.tolist() == [[], *([f"val_Jigsaw_{number}"] for number in range(1, 5)), []]


def test_a_reported_figure_is_named_only_if_the_verdicts_do_not_give_it():
    path = save("m_Set_openai_result.tsv", [row(1, "B", hit=1), row(2, "A", hit=0)])
    save("m_Set_acc.csv", [{"split": "none", "Overall": 0.5}])
    assert not list(bl.outside.remarks(bl.grade("mcq", path)))

    save("m_Set_acc.csv", [{"split": "none", "Overall": 0.75}])
    [remark] = bl.outside.remarks(bl.grade("mcq", path))
    assert remark.endswith("reports 75.00.")


def test_a_part_of_the_results_has_its_own_walk():
    rows = [
        row(1, "B", hit=0),
        row(2, "B", hit=1, category="wild"),
        row(3, "9", "9", hit=1, question_type="open"),
    ]
    frame = bl.grade("mcq", save("m_Set.tsv", rows))
    assert moved(frame[frame.category == "pets"]) == {"replies read differently": ["1"]}


def test_the_terminal_json_and_the_report_show_the_walk_and_replies_stay_text():
    hostile = "<script>alert(1)</script> The answer is B."
    rows = [row("<i>\x1b[2J", hostile, hit=0, log="<b>log</b>"), row(2, "A", hit=0, log="")]
    path = save("m_Set_openai_result.json", rows)
    shown = benchlib_here("grade", "mcq", path, "--out", "out").stdout
    assert "replies read differently  +50.00   50.00  1 reply, to <i>" in shown and "\x1b" not in shown

    page = Path("out/report.html").read_text()
    assert "Why is the score different?" in page and "&lt;script&gt;alert(1)" in page
    listed = page.partition("replies read differently: 1")[2].partition("By category")[0]
    assert "(B) a dog" in listed and "from: answer is B" in listed
    assert not any(markup in page for markup in ("<script>alert", "<i>\x1b", "<b>log"))

    [run] = json.loads(benchlib_here("grade", "mcq", path, "--json").stdout)
    assert run["their_score"] + sum(step["change"] for step in run["walk"]) == run["score"] == 0.5
    assert [step["task_ids"] for step in run["walk"] if step["replies"]] == [["<i>\x1b[2J"]]

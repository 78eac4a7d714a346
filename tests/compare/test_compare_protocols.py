"""Grading again under the other protocol."""

import pytest
from benchlib.compare import protocols
from compared import DEPTH, model, questions

import benchlib as bl
from benchlib import compare


def test_regrading_asks_no_judge_unless_told_to(server, monkeypatch):
    server.answer = lambda body: "(B)"
    model("m", range(2), tasks=questions(4), words=("The answer is A.", "(B)"), judge="openai:judge")
    [board] = compare.boards("runs")
    assert not server.requests
    again = compare.regrade(board)
    assert not server.requests
    assert (again.scores.left_out.item(), len(again.flips)) == (2, 0)
    assert "judge was not asked" in again.notes[0]
    again = compare.regrade(board, ask_judge=True)
    assert len(server.requests) == 2
    assert list(again.flips.task_id) == [f"val_{DEPTH}_1", f"val_{DEPTH}_2"]
    assert again.scores[["kit", "upstream", "only_kit"]].values.tolist() == [[0.5, 0, 2]]
    assert len(compare.regrade(board).flips) == 2  # from the cache
    monkeypatch.delenv("OPENAI_BASE_URL")  # now the judge has no key
    assert compare.regrade(board).scores.left_out.item() == 2


def assert_as_bl_grade(run, protocol):
    columns = ["task_id", "round", "score", "status", "extracted"]
    ours = protocols.reread(run, protocol)
    theirs = bl.grade("blink", run, protocol=protocol)
    assert ours[columns].to_csv() == theirs[columns].to_csv()


@pytest.mark.parametrize("protocol", ["kit", "upstream"])
def test_grading_in_memory_agrees_with_bl_grade(protocol):
    model("m", range(2), tasks=questions(8), words=("(B)? No. Answer: A", "far"), rounds=2, rotate=True)
    assert_as_bl_grade("runs/m", protocol)


@pytest.mark.slow
@pytest.mark.parametrize("protocol", ["kit", "upstream"])
def test_it_agrees_on_published_replies_and_their_failures(shared, protocol):
    bl.grade("blink", shared / "blink/eval/saved_outputs/QwenVLMax", out="run")
    assert_as_bl_grade("run", protocol)

"""Grading again under the other protocol."""

import pytest
from compared import DEPTH, model, questions

import benchlib as bl
from benchlib import compare
from benchlib.showing import protocols


def test_regrading_asks_no_judge_unless_told_to(server, monkeypatch):
    server.answer = lambda body: "(B)"
    model("m", range(2), tasks=questions(4), words=("The answer is A.", "(B)"), judge="openai:judge")
    boards = compare.boards("runs")
    scores, flips = compare.regrade(boards)
    assert not server.requests
    assert (scores.left_out.item(), len(flips)) == (2, 0)
    scores, flips = compare.regrade(boards, ask_judge=True)
    assert len(server.requests) == 2
    assert list(flips.task_id) == [f"val_{DEPTH}_1", f"val_{DEPTH}_2"]
    assert scores[["kit", "upstream", "difference"]].values.tolist() == [[0.5, 0, 0.5]]
    assert len(compare.regrade(boards)[1]) == 2  # from the cache
    monkeypatch.delenv("OPENAI_BASE_URL")  # now the judge has no key
    assert compare.regrade(boards)[0].left_out.item() == 2


def assert_as_bl_grade(run, protocol):
    [(_, ours)] = protocols.under_both(*compare.boards(run), ask_judge=False)
    theirs = bl.stats.last_round(bl.grade("blink", run, protocol=protocol))
    assert ours[f"score_{protocol}"].fillna(-1).tolist() == theirs.score.fillna(-1).tolist()
    assert ours[f"extracted_{protocol}"].fillna("").tolist() == theirs.extracted.fillna("").tolist()


@pytest.mark.parametrize(("own", "other"), protocols.OTHER.items())
def test_grading_in_memory_agrees_with_bl_grade(own, other):
    words = ("(B)? No. Answer: A", "far")
    model("m", range(2), tasks=questions(8), words=words, rounds=2, rotate=True, protocol=own)
    assert_as_bl_grade("runs/m", other)


@pytest.mark.slow
def test_it_agrees_on_published_replies_and_their_failures(shared):
    bl.grade("blink", shared / "blink/eval/saved_outputs/QwenVLMax", out="run", protocol="upstream")
    assert_as_bl_grade("run", "kit")

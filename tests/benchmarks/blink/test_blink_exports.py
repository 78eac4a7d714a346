"""Writing the authors' files, and a submission."""

import json
from pathlib import Path

import pytest
from blink_files import ask_plainly, hub_copy, row
from loopback import Response, prompt_of

import benchlib as bl
from benchlib import benchmarks


@pytest.mark.slow
def test_the_authors_submission_survives_a_round_trip(shared, capsys):
    theirs = shared / "blink/eval/saved_test_predictions/GPT4o.json"
    assert bl.grade("blink", theirs, out="run").score.isna().all()
    [path] = benchmarks.replies("blink").EXPORTS["evalai"](Path("run"), Path("out"))
    ours, theirs = json.loads(path.read_text()), json.loads(theirs.read_text())
    assert list(ours) == list(theirs)
    # Five of their predictions are (C) for a question with two choices.
    assert [(ours[idx], said) for idx, said in theirs.items() if ours[idx] != said] == [("(Z)", "(C)")] * 5
    assert "Not ready" not in capsys.readouterr().err


def test_exports_leave_out_or_refuse_what_was_not_measured(server):
    data = hub_copy(hub_copy("data", {"Jigsaw": 3}), {"Jigsaw": 3}, "test")
    replies = {"1": "the third image", "2": "Hm.", "3": Response({}, 400)}
    server.answer = lambda body: replies[prompt_of(body)[7]]
    for split in ("val", "test"):
        bl.run(ask_plainly, bl.load("blink", data, split=split), "openai:m", out=split)
    [path] = benchmarks.replies("blink").EXPORTS["upstream"](Path("val"), Path("out"))
    assert json.loads(path.read_text())["val"] == [
        row("val_Jigsaw_1", "the third image", "(B)"),
        row("val_Jigsaw_2", "Hm.", "(Z)", "(A)"),
    ]
    assert list(bl.grade("blink", "out", protocol="upstream").score) == [1, 0]
    bl.run(ask_plainly, bl.load("blink", data, split="test"), "baseline:random", samples=2, out="twice")
    for run, message in [("val", "no test question"), ("test", "1 questions were not"), ("twice", "several")]:
        with pytest.raises(bl.BenchlibError, match=message):
            benchmarks.replies("blink").EXPORTS["evalai"](Path(run), Path("submission.json"))
    assert not Path("submission.json").exists()


def test_each_task_is_written_under_both_names_and_read_once():
    bench = bl.load("blink", hub_copy("data", {"Art_Style": 2, "Multi-view_Reasoning": 1}))
    for end in "ab":
        model = bl.Model(f"python:{'long-' * 20}{end}", function=lambda prompt, images: "B")
        bl.run(ask_plainly, bench, model, out=end)
        written = benchmarks.replies("blink").EXPORTS["upstream"](Path(end), Path("out"))
    assert [path.stem for path in written] == [
        "Art_Style",
        "Art Style",
        "Multi-view_Reasoning",
        "Multi-view Reasoning",
    ]
    assert bl.grade("blink", "out").groupby("model").score.agg(list).tolist() == [[1, 0, 1]] * 2
    written[1].write_text(written[1].read_text().replace('"B"', '"A"'))
    with pytest.raises(bl.BenchlibError, match="a second reply"):
        bl.grade("blink", "out")

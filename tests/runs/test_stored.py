"""A run and a cache of each released format still open, resume and grade. Never regenerate `stored/`."""

import json
import shutil
from pathlib import Path

import pytest

import benchlib as bl
from benchlib.benchmarks import humaneval_v
from benchlib.runs import frames

STORED = Path(__file__).parents[1] / "stored" / "format_1"


def retry(task, ask, tone):
    grade = yield ask(f"{tone} {task.id}", *task.images)
    if grade.score < 1:
        yield ask(f"{tone} {task.id} again")


def play(bench, function, out):
    model = bl.Model("scripted", function=function)
    return bl.run(retry, bench, model, rounds=2, vary={"tone": ["plain", "polite"]}, out=out)


def test_a_run_opens_whole():
    frame = bl.results(STORED)
    rows = frame[["task_id", "tone", "round", "status", "carried"]].values.tolist()
    assert rows[:4] == [
        ["w1", "plain", 0, "correct", False],
        ["w1", "plain", 1, "correct", True],
        ["w1", "polite", 0, "wrong", False],
        ["w1", "polite", 1, "correct", False],
    ]
    assert list(frame.status[4:]) == ["truncated", "no answer", "not measured", "not measured"]
    assert (frame.reasoning[0], frame.output_tokens[0]) == ("Add one.", 9)
    assert len(bl.calls(STORED)) == 6
    assert "as sent" in bl.show.samples(frame).markup
    assert list(bl.grade("humaneval-v", STORED).status) == list(frame.status)


@pytest.mark.parametrize("kept", ["run", "cache"])
def test_stored_replies_are_not_paid_for_again(kept):
    shutil.copytree(STORED / kept, kept)
    asked = []
    bench = humaneval_v.build(frames.tasks(STORED / "run"), frames.manifest(STORED / "run")["source"])
    frame = play(bench, lambda prompt, images: asked.append(prompt) or "No.", "run")
    assert asked == ["polite w2", "polite w2 again"]  # the request that had failed, and the round after it
    assert list(frame.reply[:6]) == list(bl.results(STORED).reply[:6])


def test_a_newer_format_is_refused():
    manifest = Path(shutil.copytree(STORED / "run", "run"), "manifest.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"benchlib_format": 99}))
    with pytest.raises(bl.BenchlibError, match="upgrade benchlib"):
        bl.results("run")

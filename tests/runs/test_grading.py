"""A user's own Benchmark is run, graded again and shown as a shipped one is."""

from dataclasses import replace
from pathlib import Path

import pytest
from tiny import contents, direct, go, match, picture, tiny

import benchlib as bl


def lenient(task, reply, ask):
    return bl.Grade(bl.Status.CORRECT if task.reference in reply.text else bl.Status.WRONG)


def wordy(prompt, images):
    return f"It is {prompt[-1]}."


def test_replies_are_graded_again_by_another_grader():
    assert go(wordy, bench=tiny(images=[picture()]), out="run").score.sum() == 0
    before = contents(Path("run"))
    frame = bl.grade(tiny(images=[picture()], grader=lenient), "run", out="again")
    assert frame.score.tolist() == [1, 1, 1]
    assert contents(Path("run")) == before
    assert bl.calls("again").reply.tolist() == bl.calls("run").reply.tolist()
    assert "100.0" in bl.show.finding(frame).markup


def test_replies_to_tasks_that_are_gone_are_counted():
    go(wordy, count=3, out="run")
    frame = bl.grade(tiny(2, grader=lenient), "run")
    assert frame.task_id.tolist() == ["t0", "t1"]
    assert frame.attrs["manifests"]["run"]["unknown_tasks"] == ["t2"]


@pytest.mark.parametrize("change", [{"fields": {"question": "Another"}}, {"images": [picture(color="blue")]}])
def test_replies_are_not_graded_against_other_questions(change):
    bench = tiny(images=[picture()])
    go(wordy, bench=bench, out="run")
    with pytest.raises(bl.BenchlibError, match="answers other questions"):
        bl.grade(replace(bench, tasks=[replace(task, **change) for task in bench]), "run")


def test_mistakes_in_grading_are_named():
    go(wordy, out="run")
    Path("replies.json").write_text("[]")
    with pytest.raises(bl.BenchlibError, match="is a run of tiny, not of other"):
        bl.grade(replace(tiny(), name="other"), "run")
    with pytest.raises(bl.BenchlibError, match="leave out protocol"):
        bl.grade(tiny(), "run", protocol="upstream")
    with pytest.raises(bl.BenchlibError, match="holds no replies"):
        bl.grade(tiny(), "replies.json")


@pytest.mark.parametrize(
    ("tasks", "told"), [([], "has no task"), ([tiny()[0], tiny()[0]], "id of its own, and own repeats t0")]
)
def test_faulty_tasks_cost_nothing(tasks, told, server):
    with pytest.raises(bl.BenchlibError, match=told):
        bl.run(direct, bl.Benchmark("own", tasks, match), "openai:m")
    assert not server.requests


def test_a_grader_must_return_a_grade():
    with pytest.raises(bl.BenchlibError, match=r"must return a bl\.Grade, not True"):
        go(wordy, bench=tiny(grader=lambda task, reply, ask: True))


def test_grading_again_keeps_reasoning_tokens_the_system_prompt_and_what_was_not_measured():
    def thinker(messages):
        if "1" in str(messages[-1]):
            raise bl.NotMeasured("The GPU fell over.")
        return bl.Reply("0", output_tokens=9, reasoning_tokens=7)

    first = go(thinker, count=3, system="Be brief.", out="run")
    assert first.status.tolist() == ["correct", "not measured", "wrong"]
    for source, out in [("run", "again"), ("again", "twice")]:
        frame = bl.grade(tiny(), source, out=out)
        kept = ["status", "detail", "reasoning_tokens", "output_tokens"]
        assert frame[kept].equals(first[kept])
        assert frame.reasoning_tokens[0] == 7
        assert frame.attrs["manifests"][out]["system"] == "Be brief."
        assert bl.calls(out).history[0][0]["text"] == "Be brief."


def test_a_models_own_words_are_never_taken_for_a_failed_request():
    go(lambda prompt, images: "Connection error.", count=3, out="run")
    assert bl.grade(tiny(), "run").status.tolist() == ["wrong"] * 3

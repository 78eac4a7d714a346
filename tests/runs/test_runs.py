import contextlib
import json
import shutil
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from loopback import Response, prompt_of
from tiny import contents, direct, go, match, picture, right, tiny

import benchlib as bl
from benchlib.asking import progress
from benchlib.runs import frames
from benchlib.showing import cards


def refine(task, ask):
    grade = yield ask(task.fields["question"])
    while grade.status != "correct":
        grade = yield ask(f"Not {grade.extracted}")


def two_stages(coder):
    def experiment(task, ask):
        return ask("Code " + ask(task.fields["question"]).text, model=coder, temperature=0)

    return experiment


def test_a_run_folder_explains_itself(server):
    server.answer = right
    bench = tiny(2, [picture()], prompts={"ask": "Say"}, prepare=lambda: {"isolation": "none"})
    frame = go(bench=bench, samples=2, temperature=0.5, out="runs/é one")
    about = frames.manifest("runs/é one")
    assert (about["benchlib_format"], about["complete"], about["isolation"]) == (1, True, "none")
    assert about["options"] == {"temperature": 0.5} and "openai" in about["versions"]
    assert list(frame) == [*frames.COLUMNS, "cost", "reply_length"]
    assert frames.tasks("runs/é one") == bench.tasks
    calls = bl.calls("runs").set_index("key")
    assert [calls.reply[keys[0]] for keys in frame.calls] == frame.reply.tolist()
    shutil.move("runs", "moved")
    shutil.rmtree("cache")
    pd.testing.assert_frame_equal(
        bl.results("moved", "moved/é one").drop(columns="run"), frame.drop(columns="run")
    )
    go(bench=bench, samples=2, temperature=0.5, out="moved/é one")
    assert len(server.requests) == 4


def test_the_manual_names_every_column_and_manifest_field(server):
    go(out="run")
    manual = (Path(__file__).parents[2] / "docs/runs.md").read_text()
    names = [*frames.COLUMNS, *frames.manifest("run"), *bl.calls("run")]
    assert not [name for name in names if f"`{name}`" not in manual]


def test_running_again_changes_nothing(server):
    go(count=3, out="run")
    before = contents(Path("run"))
    go(count=3, out="run", concurrency=2)
    assert contents(Path("run")) == before and len(server.requests) == 3


def test_raising_samples_pays_for_the_new_ones(server):
    server.answer = lambda body: f"reply {len(server.requests)}"
    few = go(count=2, samples=2, out="run", concurrency=1)
    more = go(count=2, samples=5, out="run")
    assert len(more) == len(server.requests) == 10
    assert more[more["sample"] < 2].reply.tolist() == few.reply.tolist()


@pytest.mark.parametrize(
    "change",
    [
        {"model": "openai:other"},
        {"temperature": 1},
        {"samples": 1},
        {"rounds": 2},
        {"bench": tiny(4)},
        {"bench": tiny(images=[picture()])},
        {"bench": tiny(rules={"protocol": "upstream"})},
        {"bench": tiny(prompts={"ask": "Other"})},
        {"experiment": direct},
        {"experiment": two_stages("openai:other")},
        {"experiment": two_stages(bl.Model("openai:coder", max_tokens=5))},
    ],
)
def test_a_folder_with_a_different_run_is_refused_and_untouched(change, server):
    same = {"experiment": two_stages(bl.Model("openai:coder")), "bench": tiny(), "model": "openai:m"}
    same |= {"samples": 2, "out": "run", "name": "same"}
    bl.run(**same)
    before, paid = contents(Path("run")), len(server.requests)
    with pytest.raises(bl.BenchlibError, match="holds a different run"):
        bl.run(**same | change)
    assert contents(Path("run")) == before and len(server.requests) == paid


def test_files_that_are_not_a_runs_are_not_overwritten(server):
    Path("manifest.json").write_text("{}")
    with pytest.raises(bl.BenchlibError, match="not a run's"):
        go(out=".")
    with pytest.raises(bl.BenchlibError, match="Cannot write"):
        go(out="manifest.json")
    assert Path("manifest.json").read_text() == "{}" and not server.requests


@pytest.mark.parametrize("status", [400, 404])
def test_a_mistyped_model_does_not_spoil_the_folder(status, server):
    server.answer = lambda body: right(body) if body["model"] == "m" else Response({}, status)
    with pytest.raises(bl.BenchlibError):
        go("openai:typo", count=3, out="run")
    assert go(out="run").score.tolist() == [1]
    assert bl.calls("run").query("error.isna()").model.tolist() == ["openai:m"]


def test_rounds_are_sent_their_grade_and_carry_the_last_answer(server):
    server.answer = lambda body: "0" if "Say" in prompt_of(body) else str(int(right(body)) + 1)
    frame = bl.run(refine, tiny(4), "openai:m", rounds=3)
    table = frame.pivot(index="task_id", columns="round", values="score")
    assert table.values.tolist() == [[1, 1, 1], [0, 1, 1], [0, 0, 1], [0, 0, 0]]
    assert frame.carried.sum() == 3 and frame[frame.carried].output_tokens.isna().all()


def test_rounds_after_a_failure_are_not_measured_until_it_is_retried(server):
    server.answer = lambda body: "9" if "Say" in prompt_of(body) else Response({}, 400)
    frame = bl.run(refine, tiny(1), "openai:m", rounds=3)
    assert frame.status.tolist() == ["wrong", "not measured", "not measured"]
    server.answer = lambda body: "0"
    assert bl.run(refine, tiny(1), "openai:m", rounds=3).score.tolist() == [0, 1, 1]


def test_a_last_round_may_be_returned(server):
    def experiment(task, ask):
        yield "9"
        return "0"

    assert bl.run(experiment, tiny(1), "openai:m", rounds=3).score.tolist() == [0, 1, 1]


def test_vary_becomes_columns(server):
    server.answer = right
    vary = {"shift": [0, 1], "color": ["red", "#00f"]}
    frame = bl.run(lambda task, ask, shift, color: ask(f"{shift} {color}"), tiny(1), "openai:m", vary=vary)
    assert len(frame) == 4 and set(frame.color) == {"red", "#00f"}
    assert frame.groupby("shift").score.mean().to_dict() == {0: 1, 1: 0}


def test_descriptions_are_reused_across_coders(server):
    server.answer = right
    for coder in ("openai:a", "openai:b"):
        frame = bl.run(two_stages(coder), tiny(), bl.Model("openai:eyes", effort="low"), max_tokens=9)
        assert frame.score.eq(1).all() and frame.input_tokens.eq(22).all()
    assert sorted(body["model"] for body in server.requests) == [*"aaabbb", *["eyes"] * 3]
    assert all(("effort" in b) == (b["model"] == "eyes") and b["max_tokens"] == 9 for b in server.requests)


def test_a_second_stage_never_runs_on_an_error(server):
    server.answer = lambda body: Response({}, 400) if right(body) == "1" else right(body)
    frame = bl.run(two_stages("openai:coder"), tiny(2), "openai:m")
    assert frame.status.tolist() == ["correct", "not measured"] and len(server.requests) == 3


def test_an_experiment_cannot_swallow_the_end_of_the_run(server):
    def careless(task, ask):
        with contextlib.suppress(Exception):
            return direct(task, ask)
        return ""

    server.answer = lambda body: Response({}, 402)
    with pytest.raises(bl.BenchlibError, match="HTTP 402"):
        bl.run(careless, tiny(20), "openai:m", out="run")
    assert not frames.manifest("run")["complete"] and bl.results("run").score.isna().all()


@pytest.mark.parametrize("bug", [ZeroDivisionError, StopIteration])
def test_a_bug_in_a_grader_is_raised_and_loses_no_reply(bug, server):
    def broken(task, reply, ask):
        raise bug

    with pytest.raises((bug, RuntimeError)):
        go(bench=tiny(1, grader=broken), out="run")
    assert go(out="run").reply[0] == "No idea." and len(server.requests) == 1


def test_a_judge_is_recorded_and_asked_again_after_a_failure(server):
    def judged(task, reply, ask):
        verdict = ask("Judge", model="openai:judge")
        extra = {"rendered": np.True_, "figure": picture()}
        return bl.Grade(bl.Status.JUDGED, score=np.float32(verdict.text or 0.5), extra=extra)

    for verdict, status in [(Response({}, 400), "not measured"), ("", "judged")]:
        server.answer = lambda body, verdict=verdict: verdict if body["model"] == "judge" else "Drawn"
        row = go(bench=tiny(1, grader=judged), out="run").iloc[0]
        assert (row.status, row.reply, row.input_tokens) == (status, "Drawn", 11)
    assert row.score == 0.5 and row.rendered == np.True_ and frames.image("run", row.figure) == picture()
    assert bl.calls("run").role.tolist() == ["answer", "grade", "grade"]


def test_a_label_cannot_replace_a_result(server):
    task = replace(tiny()[0], labels={"score": 1, "task_id": "x", "level": "easy"})
    row = go(bench=bl.Benchmark("own", [task], match)).iloc[0]
    assert (row.score, row.task_id, row.level) == (0, "t0", "easy")


def test_results_refuses_what_it_cannot_read(server):
    with pytest.raises(bl.BenchlibError, match="No run in"):
        bl.results(".")
    go(out="run")
    Path("run/manifest.json").write_text(json.dumps({"benchlib_format": 2}))
    with pytest.raises(bl.BenchlibError, match="upgrade"):
        bl.results(".")


def test_progress_and_notes_reach_the_relay(server, monkeypatch):
    monkeypatch.setenv(progress.RELAY, "relay")
    go(count=2, samples=2)
    assert "4/4" in Path("relay").read_text() and "identical" in Path("relay").read_text()


def test_long_reasoning_is_read_whole_and_shown_after_the_answer(server, monkeypatch):
    monkeypatch.setattr(bl.frames, "BATCH", 2)
    thought = "Hm → " * 5000
    server.answer = lambda body: f"<think>{thought}{right(body)}</think>{right(body)}"
    frame = go(count=5, out="run")
    assert frame.reasoning.tolist() == [f"{thought}{number}" for number in range(5)]
    card = bl.show.samples(frame.tail(1)).markup
    assert card.index(">4</pre>") < card.index("Hm →") and "Hm → 4</pre>" in card and len(card) < len(thought)
    assert Path("run/calls.jsonl").read_text().count(thought) == 2 * 5  # as received, and on its own


def test_a_report_lists_long_reasoning_without_holding_it_all_as_strings(server, monkeypatch):
    monkeypatch.setattr(bl.frames, "BATCH", 2)
    thought = "Hm. " * 100_000
    server.answer = lambda body: f"<think>{thought}</think>{right(body)}"
    go(count=60, out="run")
    tracemalloc.start()
    tasks = cards.by_task(cards.table(bl.results("run")))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert [row.reply for [row] in tasks] == [str(number) for number in range(60)]
    assert peak < 60 * len(thought) / 2


def test_rounds_that_are_yielded_and_not_asked_for_are_noted(server):
    def twice(task, ask):
        yield ask("First.")
        yield ask("Second.")

    frame = bl.run(twice, tiny(1), "openai:m")
    assert "only the first is graded" in frames.manifest(frame.run[0])["notes"][-1]

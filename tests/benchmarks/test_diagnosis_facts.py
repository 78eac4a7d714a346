"""The facts as text: they decide each question, and belong to the right task."""

import json
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import benchlib as bl
from benchlib import files, specialists
from benchlib.benchmarks import diagnosis
from benchlib.benchmarks.blink.markers import scenes

SPAN = r"x (\d+) to (\d+) and y (\d+) to (\d+)"


def numbers(pattern, text):
    return np.array(re.findall(pattern, text), dtype=float)


def read(task, facts):
    """The choice that a careful reader of the facts would take. It never looks at the key."""
    question, choices = task.fields["question"], task.hidden["choices"]
    match task.category:
        case "Relative_Depth":
            return numbers(r"([\d.]+) metres", facts).argmin()
        case "Relative_Reflectance":
            at_a, at_b = numbers(r"(\d+)%", facts)
            return 2 if at_a == at_b else int(at_b < at_a)
        case "Visual_Correspondence":
            reference, *others = numbers(r"at \((\S+), (\S+), (\S+)\)", facts)
            return np.abs(others - reference).sum(axis=1).argmin()
        case "Counting":
            return choices.index(str(facts.count(re.search(r"many (\w+)s", question)[1])))
        case "Jigsaw":
            hole, *pieces = numbers(SPAN, facts)
            return np.abs(pieces - hole).sum(axis=1).argmin()
        case "Spatial_Relation":
            first, side, second = re.search(r"is the (.+) to the (\w+) of the (.+)\?", question).groups()
            one, other = (numbers(f"{name} covers {SPAN}", facts)[0, 0] for name in (first, second))
            return int((one < other) != (side == "left"))
        case "Object_Localization":
            solid = numbers(re.search("fits the (.+) better", question)[1] + f" covers {SPAN}", facts)
            return np.abs(numbers(f"Box . covers {SPAN}", facts) - solid).sum(axis=1).argmin()
    return choices.index(re.search(r"is the (\w+)\.", facts)[1])


@pytest.mark.slow
@pytest.mark.parametrize("category", sorted({category for category, _ in scenes.KINDS}))
def test_the_facts_decide_each_scene_and_name_no_letter(category):
    ladder = diagnosis.load("blink", categories=category, count=4, seed=3)
    for task in ladder.bench:
        facts = ladder.facts[task.id]
        assert f"({'ABCD'[read(task, facts)]})" == task.reference, facts
        assert not re.search(r"\([A-D]\)|closer|darker|same spot|answer", facts)


def test_the_probe_is_there_only_if_named_and_its_letters_are_balanced():
    probe = bl.load("blink", categories="marker probe", count=8)
    assert sorted(task.reference for task in probe) == sorted(["(A)", "(B)", "(C)", "(D)"] * 4)
    assert probe.tasks[:4] == bl.load("blink", categories="Marker_Probe", count=4).tasks[:4]
    assert probe[0].images != bl.load("blink", categories="Marker_Probe", count=1, seed=1)[0].images
    assert scenes.PROBE not in {task.category for task in bl.load("blink", count=1)}


def test_only_the_probe_sends_its_picture_first(server):
    bench = bl.load("blink", categories="Marker_Probe,Counting", count=1)
    bl.run(lambda task, ask: ask(task.category, *task.images), bench, "openai:m")
    firsts = [body["messages"][0]["content"][0] for body in server.requests]
    assert sorted(part.get("text", "image") for part in firsts) == ["Counting", "image", "image"]


@pytest.mark.parametrize(
    ("benchmark", "options", "words"),
    [
        ("blinc", {}, "blink"),
        ("blink", {"count": 0}, "count must be"),
        ("blink", {"count": 10**6}, "from 1 to 500"),
        ("blink", {"seed": -1}, "seed must be"),
        ("blink", {"data": ".", "seed": 1}, "need data='starter'"),
        ("blinkcode", {"categories": "SVG"}, "type of basic coding"),
        ("blinkcode", {"seed": 1}, "option of blinkcode"),
    ],
)
def test_bad_input_is_named(benchmark, options, words):
    with pytest.raises(bl.BenchlibError, match=words):
        diagnosis.load(benchmark, **options)


def test_own_problems_come_from_the_field_problem(tmp_path):
    starter = files.shipped("data", "blinkcode", "starter")
    rows = [json.loads(line) for line in (starter / "tasks.jsonl").read_text().splitlines()[2:4]]
    del rows[1]["problem"]
    lines = [json.dumps(row | {"path": str(starter / row["path"])}) for row in rows]
    (tmp_path / "tasks.jsonl").write_text("\n".join(lines))
    ladder = diagnosis.load("blinkcode", tmp_path, images=starter)
    assert [task.id for task in ladder.with_facts()] == ["MBPP-V_s1"]
    assert "1 task (MBPP-V) are missing" in ladder.notes[-1]


def test_every_real_picture_of_humaneval_is_matched(shared):
    ladder = diagnosis.load("blinkcode", shared / "blinkcode", categories="HumanEval-V")
    assert len(set(ladder.facts.values())) == len(ladder.bench) == 120
    assert all(f"def {task.fields['function_name']}(" in ladder.facts[task.id] for task in ladder.bench)


def test_a_name_alone_is_no_match(shared):
    ladder = diagnosis.load("blinkcode", shared / "blinkcode", categories="HumanEval-V", limit=1)
    text, reason = ladder.find(replace(ladder.bench[0], hidden={"tests": "def check(f): assert f()"}))
    assert not text and "has their name and tests" in reason


def test_a_limit_takes_tasks_with_facts_first(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "dog.png")
    rows = {"id": range(40), "question": "Who?", "A": "cat", "B": "dog", "answer": "B", "image": "dog.png"}
    facts = ["It barks." if number % 4 == 0 else "" for number in range(40)]
    pd.DataFrame(rows).assign(facts=facts).to_csv("pets.csv", index=False)
    few, many = (diagnosis.load("mcq", "pets.csv", limit=limit, images=tmp_path) for limit in (8, 12))
    assert (len(few.bench), len(few.facts), len(many.bench), len(many.facts)) == (8, 8, 12, 10)
    assert set(few.facts) < set(many.facts)
    assert any(re.search("2 tasks .* are missing", note) for note in many.notes)


def test_a_specialist_measures_each_photo_once(shared, monkeypatch):
    measured, measure = [], specialists.Specialist.measure

    def counting(self, task, images):
        measured.append(task.id)
        return measure(self, task, images)

    monkeypatch.setattr(specialists.Specialist, "measure", counting)
    ladder = diagnosis.load("blink", shared / "blink/hub", categories="Jigsaw,Spatial_Relation", limit=8)
    assert sorted(measured) == sorted(ladder.facts) == sorted(task.id for task in ladder.bench)
    assert ladder.facts[ladder.bench[0].id] == specialists.measurements(ladder.bench[0])
    assert ladder.notes == [
        "The facts of 8 tasks (Jigsaw) are measured by baseline:edges, which here points to the key."
    ]

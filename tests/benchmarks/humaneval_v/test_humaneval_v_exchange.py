"""Reading and writing the files of HumanEval-V's authors."""

import json
from pathlib import Path

import pytest

import benchlib as bl
from benchlib import benchmarks


def saved(content, name="m_V2C_sample_1.json"):
    Path(name).write_text(json.dumps(content))
    return name


def right():
    return bl.load("humaneval-v")["w1"].reference


def test_failed_requests_are_not_measured_and_an_empty_reply_is():
    texts = [None, float("nan"), "Failed to obtain answer via API.", "", f"```python\n{right()}```"]
    file = saved([{"qid": "w1", "predictions": texts}, {"qid": "w2", "predictions": None}])
    expected = [*["not measured"] * 3, "no answer", "correct", "not measured"]
    assert bl.grade("humaneval-v", file, out="run").status.tolist() == expected
    assert bl.grade("humaneval-v", "run").status.tolist() == expected


def test_a_flat_file_is_graded():
    frame = bl.grade("humaneval-v", saved({"w1": [right(), "No."], "w2": "No."}))
    assert frame.score.tolist() == [1, 0, 0]


@pytest.mark.slow
def test_bare_code_under_the_authors_rules_is_named():
    frame = bl.grade("humaneval-v", saved({"w1": right()}), protocol="upstream", out="run")
    assert frame.score.tolist() == [0]
    assert "1 of 1 replies have no code fence" in " ".join(frame.attrs["manifests"]["run"]["notes"])


@pytest.mark.slow
def test_an_export_marks_what_pylint_rejects_and_keeps_long_names_apart():
    for end in "ab":
        name = f"{'long-' * 20}{end}_V2C_sample_2.json"
        bl.grade("humaneval-v", saved({"w1": ["```python\ndef solution(:\n```", None]}, name), out=end)
        _, executed, _ = benchmarks.replies("humaneval-v").EXPORTS["upstream"](Path(end), Path("out"))
    [result] = json.loads(executed.read_text())[0]["results"]
    assert result["result"].startswith("Pylint")
    assert len(list(Path("out").iterdir())) == 6

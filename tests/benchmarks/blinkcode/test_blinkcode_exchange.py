"""Grading the files of BlinkCode's authors."""

from pathlib import Path

import pytest
from blinkcode_files import lines, write
from commands import benchlib_here

import benchlib as bl
from benchlib import benchmarks
from benchlib.benchmarks import blinkcode
from benchlib.benchmarks.blinkcode import graders


def test_the_authors_files_are_grouped_by_model_and_kept_answers_carry_forward():
    right = f"```python\n{bl.load('blinkcode')['GSM8K-V_s1'].reference}\n```"
    rounds = {"a": [right, "False", "false"], "b": ["No.", right, right], "c": [right, None, right]}
    for number in range(3):
        records = [
            {"ID": "s1", "Type": "gsm8k-v", "mllm_answer": texts[number], "Model": model}
            for model, texts in rounds.items()
            if texts[number]
        ]
        records.append({"id": "s2", "type": "GSM8K-V", "MLLM_answer": None, "model": "c"})
        write(f"out/output_{number}.jsonl", records, "utf-8-sig")
    frame = bl.grade("blinkcode", "out")
    assert frame.groupby("model").status.agg(list).to_dict() == {
        "a": ["correct"] * 3,
        "b": ["no answer", "correct", "correct"],
        "c": ["correct", "not measured", "not measured", *["not measured"] * 3],
    }
    assert frame.carried.tolist()[:6] == [False, True, True, False, False, True]
    write("bad/output_0.jsonl", [{"id": "s1", "type": "SVG"}])
    assert "line 1: 'MLLM_answer'" in benchlib_here("grade", "blinkcode", "bad", fails=True).stderr


def test_failed_requests_survive_an_export_and_a_second_model_gets_its_own_files():
    replies = {"GSM8K-V_s1": None, "GSM8K-V_s2": "", "MATH-V_s1": "Error: connection reset"}
    for model in ("a", "b"):
        write(f"{model}.json", [replies])
        bl.grade("blinkcode", f"{model}.json", out=model)
        for _ in range(2):
            written = benchmarks.replies("blinkcode").EXPORTS["upstream"](Path(model), Path("out"))
    assert written[0] == Path("out/b/output_0.jsonl")
    frame = bl.grade("blinkcode", "out")
    assert frame.model.tolist() == ["b"] * 3 + ["a"] * 3
    assert frame.status.tolist() == ["not measured", "no answer", "not measured"] * 2


@pytest.mark.slow
def test_stored_verdicts_and_marks_are_reproduced(shared):
    stored = [
        line for path in sorted(shared.glob("blinkcode/output/*/*/*_results.jsonl")) for line in lines(path)
    ]
    coded = [line for line in stored if line["type"] in blinkcode.CODING]
    write("output_0.jsonl", [line["original"] | {"model": f"m{n}"} for n, line in enumerate(coded)])
    for protocol in ("upstream", "kit"):
        frame = bl.grade("blinkcode", "output_0.jsonl", data=shared / "blinkcode", protocol=protocol)
        assert len(frame) == 28
        assert frame.score.tolist() == [line["passed"] for line in coded]
    judged = [line for line in stored if line["type"] in blinkcode.FIGURES]
    assert len(judged) == 15
    for line in judged:
        marks = tuple(map(int, line["Score_for_each_item"].split()[1:]))
        assert graders.figure_score(marks) == line["score"]
        assert marks == (4, 4, 4) or graders.read_marks(line["MLLM_evaluate"]) == marks

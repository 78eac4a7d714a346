"""lmms-eval's sample logs, in the shapes that its tasks and versions give them."""

import json
from pathlib import Path

import pytest
from outside_files import moved, notes, save

import benchlib as bl
from benchlib.choices.questions import choices_in

PROMPT = "Which animal?\nA. a cat\nB. a dog\nAnswer with a letter."


def line(number, reply, **more):
    return {"doc_id": number, "target": "B", "filtered_resps": [reply], "input": PROMPT, **more}


@pytest.mark.parametrize(
    "verdict",
    [
        lambda right: {"exact_match": float(right)},
        lambda right: {"cv_acc": {"id": "q", "is_correct": right}},
        lambda right: {"average": {"question_id": "same", "score": float(right)}},
        lambda right: {"seed_all": {"pred": "B" if right else "I", "answer": "B"}},
        lambda right: {"mmmu_acc": {"answer": "B", "parsed_pred": ["B" if right else "A"]}},
    ],
)
def test_verdicts_are_found_in_each_shape_and_choices_in_the_prompt(verdict):
    lines = [line(0, "B", **verdict(True)), line(1, "It is a dog.", **verdict(False))]
    frame = bl.grade("mcq", save("org__model/20260101_000000_samples_pets_val.jsonl", lines))
    assert frame.score.tolist() == [1, 1] and moved(frame) == {"replies read differently": ["1"]}
    assert {*frame.model, *frame.data} == {"org__model", "pets_val"}


@pytest.mark.parametrize("resps", ["<think>A?</think>B", ["<think>A?</think>B"], [["<think>A?</think>B"]]])
def test_the_reply_as_it_came_is_the_one_that_is_graded(resps):
    lines = [line(0, "[invalid]", resps=resps)]
    frame = bl.grade("mcq", save("m/1_samples_pets.jsonl", lines))
    assert frame[["score", "reasoning"]].values.tolist() == [[1, "A?"]]
    assert "their_score" not in frame


def test_a_reply_as_long_as_the_cap_in_the_results_file_is_truncated():
    lines = [
        line(0, "Maybe a dog, or", token_counts=[{"output_tokens": 16}], exact_match=1),
        line(1, "B", token_counts=[{"output_tokens": 2}], exact_match=1),
    ]
    log = save("m/1_samples_pets.jsonl", lines)
    configs = {"pets": {"generation_kwargs": {"max_new_tokens": 16}}}
    Path("m/1_results.json").write_text(json.dumps({"configs": configs}))
    assert moved(bl.grade("mcq", log)) == {"truncated replies": ["0"]}

    Path("m/1_results.json").write_text("{")
    assert bl.grade("mcq", log).finish.isna().all()


def test_a_log_of_the_first_versions_has_its_questions_as_docs():
    doc = {"id": "validation_Art_1", "question": "Which?", "options": "['a cat', 'a dog']"}
    logs = [{"doc_id": 0, "doc": doc, "target": "B", "resps": [["A dog."]], "filtered_resps": ["A dog."]}]
    Path("mmmu_val.json").write_text(json.dumps({"args": {}, "logs": logs}))
    frame = bl.grade("mcq", "mmmu_val.json")
    assert frame[["task_id", "category", "score"]].values.tolist() == [["validation_Art_1", "Art", 1]]


def test_mmstar_is_averaged_over_its_finer_categories():
    kinds = [("maps", "B", 1), ("sums", "A", 0), ("sums", "A", 0), ("sums", "A", 0)]
    lines = [
        line(number, reply, average={"question_id": number, "l2_category": kind, "score": score})
        for number, (kind, reply, score) in enumerate(kinds)
    ]
    steps = bl.outside.walk(bl.grade("mcq", save("m/1_samples_mmstar.jsonl", lines))).set_index("cause")
    assert (steps.score["their score"], steps.change["another average"]) == (0.5, -0.25)


def test_without_the_choices_only_letters_are_read():
    lines = [line(0, "B", input=""), line(1, "It is a dog.", input=""), line(2, "3", input="", target="3")]
    frame = bl.grade("mcq", save("m/1_samples_pets.jsonl", lines)).sort_values("task_id")
    assert frame.status.tolist() == ["correct", "not measured"]
    assert "lacks the choices of 2 questions" in notes(frame) and "Left out: 1 question" in notes(frame)


def test_a_task_that_was_scored_by_likelihoods_is_refused():
    lines = [line(0, "", filtered_resps=[[-1.5, False], [-0.2, True]])]
    with pytest.raises(bl.BenchlibError, match=r"samples_ppl\.jsonl, line 1: .* likelihoods"):
        bl.grade("mcq", save("m/1_samples_ppl.jsonl", lines))


@pytest.mark.parametrize(
    ("text", "choices"),
    [
        ("Give a letter (A, B).\nIs A. Smith there?\n(A) yes\n(B) no\nBe brief.", ["yes", "no"]),
        ("Which?\nOptions: A: one, two, B: three, C: A: B\nBe brief.", ["one, two", "three", "A: B"]),
        ("Which? Choices: (A) left (B) right", ["left", "right"]),
        ("Example:\nA. x\nB. y\nNow:\nA. up\nB. down\nC. out", ["up", "down", "out"]),
        ("Is point A above point B?", []),
    ],
)
def test_choices_are_found_in_a_prompt(text, choices):
    assert choices_in(text) == choices

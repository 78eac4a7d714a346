"""The sentence and the cautions that open a report."""

import re

import pandas as pd
import pytest

import benchlib as bl
from benchlib.showing import sentences


def results(**scores):
    """For each model, its score on each task in turn."""
    rows = [
        {"model": model, "task_id": f"t{number}", "score": score}
        for model, own in scores.items()
        for number, score in enumerate(own)
    ]
    return pd.DataFrame(rows).astype({"score": float})


def solving(count, of=20):
    return [1] * count + [0] * (of - count)


@pytest.mark.parametrize(
    ("solved", "words"), [(19, "is better than"), (11, "cannot be told from"), (1, "is worse than")]
)
def test_one_score_against_chance(solved, words):
    first, second = sentences.sentences(results(a=solving(solved)), chance=0.5)
    assert first.startswith(f"a scores {5 * solved}.0% (95% interval") and first.endswith("on 20 tasks.")
    assert second == f"That {words} guessing, which scores 50.0%."


def test_a_partial_score_is_not_compared_and_a_missing_one_is_no_number():
    full, partial, none = sentences.sentences(results(part=[1, None], none=[None, None], full=[1, 0]))
    assert full.startswith("full scores 50.0%")
    assert partial.endswith("on only 1 of 2 tasks, which is not comparable with a full score.")
    assert none == "There is no score for none: nothing was measured."
    assert len(sentences.sentences(results(part=[1] * 19 + [None]), chance=0.5)) == 1


def test_a_leader_that_lacks_one_task_still_leads_on_the_shared_ones():
    frame = results(a=solving(4), best=[None, *solving(18, of=19)], c=solving(5), d=solving(6), few=[1, 1])
    lead, aside = sentences.sentences(frame)
    assert lead.startswith("best has the highest of 4 scores on the 19 of 20 tasks that all of them have")
    assert "94.7%" in lead and lead.endswith("Next is d with 26.3%.")
    assert aside == "Too many tasks are lacking to rank few."


def test_no_single_leader_is_named_in_a_tie_or_across_benchmarks():
    frame = results(a=solving(9), b=solving(9), c=solving(5), d=solving(6))
    assert sentences.sentences(frame)[0].startswith("a, b share the highest of 4 scores")
    mixed = frame.assign(benchmark=frame.model.map({"a": "one"}).fillna("two"))
    assert sentences.sentences(mixed)[0].endswith("so they are not ranked.")


def test_the_last_round_counts():
    frame = pd.concat([results(a=solving(5)).assign(round=0), results(a=solving(10)).assign(round=1)])
    score, rounds = sentences.sentences(frame)
    assert score.startswith("a scores 50.0%")
    assert rounds == "The score is after 2 rounds; the first answers scored 25.0% on 20 tasks."


def test_cautions_name_their_runs():
    frame = results(a=[1, None, None, 0], b=[0, 0, 1, 1]).assign(detail="HTTP 500.")
    frame["status"] = [
        "correct",
        "not measured",
        "not measured",
        "wrong",
        *["truncated"] * 2,
        *["correct"] * 2,
    ]
    assert sentences.notes(frame) == [
        "Not measured, and not counted as wrong: 2 of 4 samples of a. The commonest cause: HTTP 500.",
        "Many replies were cut off by the token cap, and count as wrong: 50% for b.",
    ]
    assert bl.show.cautions(results(a=[1, 0])).markup.strip() == ""


def test_a_failed_request_is_told_once():
    def model(prompt, images):
        if prompt == "fail":
            raise bl.NotMeasured("The server is down.")
        return "A"

    bench = bl.load("blink", limit=3)
    frame = bl.run(lambda task, ask: ask("fail" if task.id == bench[0].id else task.id), bench, model)
    [line] = [line for line in sentences.notes(frame) if "server is down" in line]
    assert "1 of 3 samples" in line


def test_cautions_fold_but_none_is_lost():
    shown, _, folded = bl.show.cautions(results(a=[1]), [f"<{n}>" for n in range(8)]).markup.partition(
        "<details"
    )
    assert shown.count("&lt;") == folded.count("&lt;") == 4
    assert "4 more cautions" in folded


def test_a_table_keeps_a_decimal_and_says_what_is_missing():
    table = pd.DataFrame({"score": [25.0, None], "tasks": [4, 0]}, pd.Index(["<a>", "b"], name="model"))
    cells = re.findall(r">([^<]*)</t[dh]>", bl.show.table(table).markup)
    assert cells == ["model", "score", "tasks", "&lt;a&gt;", "25.0", "4", "b", "n/a", "0"]
    assert "<td" not in bl.show.table(table.head(0)).markup

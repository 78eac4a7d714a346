"""The sentence and the cautions that open a report."""

import re

import pandas as pd
import pytest
from tiny import tiny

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


PLANTED_SCORES = {
    "better than chance": (solving(19), "That is better than guessing"),
    "at chance": (solving(11), "That cannot be told from guessing"),
    "worse than chance": (solving(1), "That is worse than guessing"),
    "too few tasks": ([1, 1], "100.0% (95% interval 34.2 to 100.0) on 2 tasks. That cannot be told from"),
    "at the ceiling": (solving(20), "a scores 100.0% (95% interval 83.9 to 100.0) on 20 tasks."),
    "partly measured": ([1, None] * 20, "a scores from 50.0 to 100.0%: 20 of 40 samples were not measured"),
    "partly measured, so not above chance": ([1, None] * 20, "That cannot be told from guessing"),
    "not measured": ([None, None], "Too little was measured to give a score for a."),
}


@pytest.mark.parametrize(("scores", "words"), PLANTED_SCORES.values(), ids=PLANTED_SCORES)
def test_the_finding_on_one_score(scores, words):
    assert words in sentences.of_scores(results(a=scores), chance=0.5)


PLANTED_PAIRS = {
    "better": (
        solving(30, 100),
        solving(60, 100),
        "tuned +30 (20 to 39). The 95% interval is clear of zero.",
    ),
    "worse": (
        solving(60, 100),
        solving(30, 100),
        "tuned −30 (−39 to −20). The 95% interval is clear of zero.",
    ),
    "equal": (solving(50, 100), solving(50, 100), "tuned +0 (−3 to 3). The 95% interval holds zero"),
    "too few tasks": ([0, 0], [1, 1], "holds zero, which shows neither a difference nor equality."),
    "at the ceiling": (solving(20), solving(20), "tuned +0 (−13 to 13). The 95% interval holds zero"),
    "no shared task": ([1, None], [None, 1], "No task was measured on both sides"),
}


@pytest.mark.parametrize(("base", "tuned", "words"), PLANTED_PAIRS.values(), ids=PLANTED_PAIRS)
def test_the_finding_on_a_difference(base, tuned, words):
    assert words in sentences.of_effects(bl.compare.effects(results(base=base, tuned=tuned), "model", "base"))


@pytest.mark.parametrize("gain", range(0, 12, 2))
def test_an_interval_as_printed_agrees_with_its_verdict(gain):
    table = bl.compare.effects(results(a=solving(20, 300), b=solving(20 + gain, 300)), "model", "a")
    text = sentences.of_effects(table)
    low = float(re.search(r"\((\S+) to", text)[1].replace("−", "-"))
    assert (low > 0) == ("is clear of zero" in text) == table.real.item()


def test_unmeasured_samples_that_were_wrong_give_no_perfect_score():
    frame = pd.concat([results(a=[1] * 10), results(a=[None] * 10)])
    assert sentences.of_scores(frame).startswith("a scores from 50.0 to 100.0%")


def test_a_partial_score_is_ranked_only_where_its_range_cannot_change_its_place():
    frame = results(
        a=solving(4), best=[None, *solving(18, of=19)], c=solving(5), d=solving(6), few=[1, 1, *[None] * 18]
    )
    text = sentences.of_scores(frame)
    assert text.startswith("best has the highest of 4 ranked scores, from 90.0 to 95.0%: 1 of 20 samples")
    assert "Next is d with 30.0%." in text
    assert text.endswith("What was not measured could change the place of few (from 10.0 to 100.0%).")


def test_no_single_leader_is_named_in_a_tie_or_across_benchmarks():
    frame = results(a=solving(9), b=solving(9), c=solving(5), d=solving(6))
    assert sentences.of_scores(frame).startswith("a, b share the highest of 4 scores")
    for column in ("benchmark", "experiment", "protocol"):
        mixed = frame.assign(**{column: frame.model.map({"a": "one"}).fillna("two")})
        assert sentences.of_scores(mixed).endswith("so they are not ranked.")


def test_the_last_round_counts():
    frame = pd.concat([results(a=solving(5)).assign(round=0), results(a=solving(10)).assign(round=1)])
    text = sentences.of_scores(frame)
    assert text.startswith("a scores 50.0%") and text.endswith("Scores are those of the last round.")


def test_notes_name_the_runs_of_which_they_are_true():
    frame = results(a=[1, None, None, 0], b=[0, 0, 1, 1]).assign(detail="HTTP 500.")
    frame["status"] = ["correct", *["not measured"] * 2, "wrong", *["truncated"] * 2, *["correct"] * 2]
    assert sentences.notes(frame) == [
        "a: 2 of 4 samples were not measured, and do not count as wrong. The commonest cause: HTTP 500.",
        "b: 50% of the replies were cut off by the token cap, and count as wrong.",
    ]
    assert bl.show.cautions(results(a=[1, 0])).markup.strip() == ""


def test_a_cut_reply_is_noted_whatever_its_grader_calls_it_unless_it_had_chosen():
    frame = results(own=[0, 0], right=[1, 1], chose=[0, 0]).assign(finish="length")
    frame = frame.assign(
        status=["wrong"] * 2 + ["correct"] * 2 + ["wrong"] * 2, extracted=["So"] * 4 + ["(B)"] * 2
    )
    assert sentences.notes(frame) == [
        "own: 100% of the replies were cut off by the token cap, and count as wrong."
    ]


def test_a_failed_request_is_told_once():
    def model(prompt, images):
        if prompt == "fail":
            raise bl.NotMeasured("The server is down.")
        return "A"

    bench = tiny(3)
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
    table = pd.DataFrame({"score (%)": [25.0, None], "tasks": [4, 0]}, pd.Index(["<a>", "b"], name="model"))
    cells = re.findall(r">([^<]*)</t[dh]>", bl.show.table(table).markup)
    assert cells == ["model", "score (%)", "tasks", "&lt;a&gt;", "25.0", "4", "b", "n/a", "0"]
    assert "<td" not in bl.show.table(table.head(0)).markup

"""The estimator of what is lost to seeing and to reasoning, and its sentences."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from benchlib.compare import causes

import benchlib as bl
from benchlib import compare


def results(picture, facts, model="m", clusters=None, **columns):
    """A frame from each task's scores, which are one number or a list of samples."""
    rows = [
        {"experiment": experiment, "task_id": f"t{task}", "sample": sample, "score": score}
        | {"cluster": task if clusters is None else clusters[task]}
        for experiment, scores in (("v2c", picture), ("gt_t2c", facts))
        for task, samples in enumerate(scores)
        for sample, score in enumerate(np.atleast_1d(samples))
    ]
    return pd.DataFrame(rows).assign(model=model, **columns).astype({"score": float})


def shares(frame, **options):
    return compare.losses(frame, **options).set_index("cause")


def test_the_shares_add_up():
    table = shares(results([1, 0, 0, 0, 1] * 8, [1, 1, 1, 0, 0] * 8), solved=True)
    assert table.share.to_dict() == pytest.approx({"solved": 0.4, "seeing": 0.2, "reasoning": 0.4})
    assert ((table.low < table.share) & (table.share < table.high)).all()
    assert set(table.cautions) == {""}


@pytest.mark.parametrize("samples", [1, 6])
@pytest.mark.parametrize(("tasks", "loss"), [(30, 0), (30, 0.3), (253, 0), (253, 0.05)])
def test_intervals_hold_a_planted_loss(tasks, samples, loss):
    random, clusters, found = np.random.default_rng(0), np.arange(tasks) // 3, []
    for _ in range(400):
        chances = random.beta(0.7, 0.7, tasks)[clusters]
        picture, facts = random.binomial(samples, [chances * (1 - 2 * loss), chances]) / samples
        found.append(causes.split(pd.DataFrame({"cluster": clusters, "picture": picture, "facts": facts})))
    seeing = pd.DataFrame([one["seeing"] for one in found])
    reasoning = pd.DataFrame([one["reasoning"] for one in found])
    assert ((seeing.low <= loss) & (loss <= seeing.high)).mean() >= 0.93
    assert ((reasoning.low <= 0.5) & (reasoning.high >= 0.5)).mean() >= 0.93
    assert loss or (seeing.low > 0).mean() <= 0.06
    assert tasks == 30 or (seeing.high - seeing.low).max() < 0.2


@pytest.mark.parametrize("samples", [1, 6])
def test_perfect_sight_loses_no_task_to_seeing(samples):
    random = np.random.default_rng(1)
    chances = random.beta(0.7, 0.7, (253, 1))
    frame = results(*(random.random((2, 253, samples)) < chances))
    seeing = shares(frame).loc["seeing"]
    assert seeing.low < 0 < seeing.high
    assert "seeing" not in set(compare.blame(frame).verdict)


def test_copies_add_no_certainty():
    picture, facts = [0, 0, 1, 0] * 5, [1, 1, 1, 0] * 5
    once = shares(results(picture, facts))
    variants = shares(results(picture * 3, facts * 3, clusters=[*range(20)] * 3))
    samples = shares(results([[score] * 6 for score in picture], [[score] * 6 for score in facts]))
    for table in (variants, samples):
        assert np.allclose(table[["share", "low", "high"]], once[["share", "low", "high"]])


def test_a_task_is_blamed_only_where_its_samples_show_it():
    never, always, half = [0] * 6, [1] * 6, [0, 1] * 3
    frame = results([never, never, never, always, half, never], [always, never, never, never, always, half])
    assert list(compare.blame(frame).verdict) == ["seeing", *["reasoning"] * 2, "solved", *["undecided"] * 2]
    assert list(compare.blame(results([0, 0, 1], [1, 0, 0])).verdict) == ["undecided", "undecided", "solved"]


def test_unmeasured_rows_are_left_out_with_a_caution():
    table = shares(results([0, np.nan, 1, 0], [1, 1, 1, np.nan]))
    assert (table.tasks.iloc[0], table.share.seeing, table.share.reasoning) == (2, 0.5, 0)
    assert "Only the 2 of 4 tasks" in table.cautions.seeing
    assert "1 of 4 samples from the facts were not measured" in table.cautions.seeing


def test_a_model_without_facts_gets_no_number():
    frame = pd.concat([results([0, 1], [1, 1]), results([1, 0], [], model="other")])
    lone = compare.losses(frame).query("model == 'other'")
    assert lone.share.isna().all() and "no run on the facts" in lone.cautions.iloc[0]
    assert "cannot be split" in compare.findings(frame)[1]
    assert len(compare.plot_losses(compare.losses(frame)).patches) == 2
    with pytest.raises(bl.BenchlibError, match="The experiments here are v2c"):
        compare.losses(results([1, 0], []))


@pytest.mark.parametrize(("with_facts", "cause"), [(0, "fails to reason"), (1, "fails to see")])
def test_replies_that_the_cap_cut_off_are_blamed_on_no_cause(with_facts, cause):
    frame = results([0] * 20, [with_facts] * 20)
    [whole] = compare.findings(frame.assign(status="wrong"))
    [cut] = compare.findings(frame.assign(status="truncated"))
    assert cause in whole
    assert cause not in cut and "raise max_tokens" in cut


def test_categories_weigh_as_in_the_benchmark():
    frame = results([0, 0, 0, 1], [1, 1, 1, 1], average="categories")
    frame["category"] = np.where(frame.task_id == "t3", "small", "large")
    assert shares(frame).share.seeing == 0.5
    by_category = compare.losses(frame, by="category").query("cause == 'seeing'")
    assert dict(zip(by_category.category, by_category.share, strict=True)) == {"large": 1, "small": 0}


@pytest.mark.parametrize(
    ("picture", "facts", "words"),
    [
        ([0] * 90 + [1] * 10, [0] * 10 + [1] * 90, "It mainly fails to see"),
        ([0] * 100, [0] * 80 + [1] * 20, "It mainly fails to reason, but"),
        ([0] * 100, [0, 1] * 50, "cannot tell which of the two is larger"),
        ([1] * 80 + [0] * 20, [1] * 40 + [0] * 60, "The picture does better than the text"),
        ([0] * 100, [0] * 100, "cannot tell how well it sees"),
        ([0, 1] * 200, [0, 1] * 200, "Seeing costs it at most 1 point,"),
        ([0, 1, 0, 1] * 5, [1, 0, 0, 1] * 5, "cannot tell whether it loses anything to seeing: about 1,"),
    ],
)
def test_the_sentence_follows_the_intervals(picture, facts, words):
    [finding] = compare.findings(results(picture, facts))
    assert words in finding


def test_guessing_is_no_sign_of_good_sight():
    frame = results([0, 1] * 200, [0, 1] * 200)
    guesses = frame[frame.experiment == "v2c"].assign(experiment="no_picture")
    [finding] = compare.findings(pd.concat([frame, guesses]))
    assert "cannot tell how well it sees" in finding and "it scores 50 (45 to 55)" in finding


def run(name, answer, reference="yes", **options):
    def grader(task, reply, ask):
        return bl.Grade(bl.Status.CORRECT if reply.text == task.reference else reply.failure)

    tasks = [bl.Task(f"t{number}", "all", {}, reference="yes") for number in range(3)]
    tasks[0] = dataclasses.replace(tasks[0], reference=reference)
    model = bl.Model("scripted", function=lambda prompt, images: answer)
    bench = bl.Benchmark("own", tasks, grader)
    return bl.run(lambda task, ask: ask(name, task.id), bench, model, name=name, **options)


def test_stored_runs_that_differ_get_a_caution():
    shown = run("picture", bl.Reply("ye", finish="length"), max_tokens=1, system="Be brief.")
    told = run("facts", "yes", reference="no", max_tokens=50, temperature=0.8, samples=2)
    cautions = shares(pd.concat([shown, told])).cautions.seeing
    for words in (
        "max_tokens (1 with the picture, 50 with the facts)",
        "temperature (not set with the picture, 0.8 with the facts)",
        "samples (1 with",
        "the system prompt",
        "3 of 3 samples from the picture were cut off",
        "Only the 2 of 3 tasks",
    ):
        assert words in cautions


def test_the_most_similar_run_is_the_partner():
    frame = pd.concat([run("picture", "no"), run("facts", "yes", temperature=1), run("facts", "yes")])
    assert list(compare.losses(frame).cautions.str.contains("temperature")) == [False, False]


def test_greedy_samples_count_as_one():
    greedy = {"samples": 6, "temperature": 0}
    frame = pd.concat([run("picture", "no", **greedy), run("facts", "yes", **greedy)])
    assert set(compare.blame(frame).verdict) == {"undecided"}

"""The estimator of what is lost to seeing and to reasoning, and its sentences."""

import dataclasses

import numpy as np
import pandas as pd
import pytest

import benchlib as bl
from benchlib import compare
from benchlib.scoring import losses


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


@pytest.mark.parametrize(("tasks", "samples", "loss"), [(30, 1, 0.3), (253, 6, 0)])
def test_intervals_hold_a_planted_loss(tasks, samples, loss):
    random, clusters, found = np.random.default_rng(0), np.arange(tasks) // 3, []
    for _ in range(200):
        chances = random.beta(0.7, 0.7, tasks)[clusters]
        picture, facts = random.binomial(samples, [chances * (1 - 2 * loss), chances]) / samples
        found.append(losses.shares(pd.DataFrame({"cluster": clusters, "picture": picture, "facts": facts})))
    seeing = pd.DataFrame([one["seeing"] for one in found], columns=["share", "low", "high"])
    reasoning = pd.DataFrame([one["reasoning"] for one in found], columns=seeing.columns)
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


def test_a_model_without_facts_gets_no_number():
    frame = pd.concat([results([0, 1], [1, 1]), results([1, 0], [], model="other")])
    lone = compare.losses(frame).query("model == 'other'")
    assert lone.share.isna().all() and "Only the 0 of 2 tasks" in lone.cautions.iloc[0]
    assert "cannot be split" in compare.findings(frame)[1]
    assert [bar.get_width() > 0 for bar in compare.plot_losses(compare.losses(frame)).patches].count(
        True
    ) == 1
    with pytest.raises(bl.BenchlibError, match="The experiments here are v2c"):
        compare.losses(results([1, 0], []))


def test_categories_weigh_as_in_the_benchmark():
    frame = results([0, 0, 0, 1], [1, 1, 1, 1], average="categories")
    frame["category"] = np.where(frame.task_id == "t3", "small", "large")
    assert shares(frame).share.seeing == 0.5
    by_category = compare.losses(frame, by="category").query("cause == 'seeing'")
    assert dict(zip(by_category.category, by_category.share, strict=True)) == {"large": 1, "small": 0}


def planted(picture, facts, blind=(), cut=()):
    """`cut` names the experiments whose failures all ran into the token cap."""
    guesses = results(blind, []).assign(experiment="no_picture") if blind else None
    frame = pd.concat([results(picture, facts), guesses])
    failure = np.where(frame.experiment.isin(cut), "truncated", "wrong")
    return frame.assign(status=np.where(frame.score == 1, "correct", failure))


def right(count, of):
    return [1] * count + [0] * (of - count)


SEE, REASON, OPEN = "It mainly fails to see.", "It mainly fails to reason", "cannot tell which loss is larger"
BLIND, CAP = "can be solved without the picture", "The token cap costs it most"
PLANTED = {
    "seeing": (planted(right(10, 100), right(90, 100)), SEE, "loses 80 ("),
    "reasoning": (planted(right(20, 40), right(20, 40)), f"{REASON}.", "50 (35 to 65) to reasoning"),
    "both": (planted(right(0, 100), right(50, 100)), OPEN, "loses 50 ("),
    "too few tasks": (planted([0, 0, 1], [1, 1, 1]), OPEN, "on 3 tasks"),
    "at the ceiling": (planted(right(40, 40), right(40, 40)), "no loss to split", "solves 100 (91 to 100)"),
    "at the floor": (
        planted(right(0, 40), right(0, 40)),
        "its sight is not tested",
        "100 (91 to 100) to reas",
    ),
    "at chance": (planted(*[[0, 1] * 200] * 3), "its sight is not tested", "it scores 50 (45 to 55)"),
    "no picture needed": (planted(right(92, 100), right(92, 100), right(88, 100)), BLIND, "picture adds 4 ("),
    "no picture needed, no facts": (planted(right(92, 100), [], right(88, 100)), BLIND, "it scores 88 ("),
    "no facts": (planted(right(20, 40), []), "cannot be split", "solves 50 (35 to 65) from the picture."),
    "half measured": (planted([[0, None]] * 40, [[1, 1]] * 40), OPEN, "move a part by 50 points"),
    "nearly all measured": (planted([None] + [0] * 39, [1] * 40), SEE, "move a part by 2.5 points"),
    "all cut off": (
        planted([0] * 40, [0] * 40, cut=["v2c", "gt_t2c"]),
        CAP,
        "0 (0 to 9) to reasoning and 100",
    ),
    "picture cut off": (planted([0] * 40, [1] * 40, cut=["v2c"]), CAP, "100 (91 to 100) to the token cap"),
    "some cut off": (planted([0] * 40, right(36, 40), cut=["gt_t2c"]), SEE, "10 (4 to 23) to the token cap"),
    "guesses cut off": (
        planted(right(10, 40), right(40, 40), right(0, 40), cut=["no_picture"]),
        SEE,
        "With no picture, the token cap cut off 100% of its replies.",
    ),
    "picture is better": (planted(right(80, 100), right(40, 100)), "picture does better", "loses −40 ("),
    "nothing measured": (planted([None] * 4, [1] * 4), "has no score", "m has"),
}


@pytest.mark.parametrize("case", PLANTED)
def test_the_finding_of_a_planted_result(case):
    frame, verdict, numbers = PLANTED[case]
    [finding] = compare.findings(frame)
    assert verdict in finding and numbers in finding
    assert all(claim not in finding or claim in verdict or "not tested" in verdict for claim in (SEE, REASON))


def test_what_the_cap_cut_off_is_a_part_of_its_own():
    frame = planted(right(10, 40), right(30, 40), cut=["v2c"])
    table = compare.losses(frame, solved=True)
    parts = {"solved": 0.25, "seeing": 0, "reasoning": 0.25, "cut off": 0.5}
    assert table.set_index("cause").share.to_dict() == pytest.approx(parts)
    assert sum(bar.get_width() > 0 for bar in compare.plot_losses(table).patches) == 3
    assert set(compare.blame(pd.concat([frame] * 6)).verdict) == {"solved", "undecided"}


def test_a_wrong_answer_before_the_cap_is_wrong():
    table = shares(planted([0] * 20, [1] * 20).assign(cut_short=True))
    assert table.share.to_dict() == {"seeing": 1, "reasoning": 0}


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
    for words in ("max_tokens", "temperature", "samples", "system", "Only the 2 of 3 tasks"):
        assert words in cautions


@pytest.mark.parametrize(("answer", "warns"), [("yes", False), ("ye", True)])
def test_a_run_blames_the_cap_only_for_failures(answer, warns, caplog):
    frame = run("picture", bl.Reply(answer, finish="length"))
    assert ("token cap" in caplog.text) == ("token cap" in bl.show.cautions(frame).markup) == warns


def test_the_most_similar_run_is_the_partner():
    frame = pd.concat([run("picture", "no"), run("facts", "yes", temperature=1), run("facts", "yes")])
    assert list(compare.losses(frame).cautions.str.contains("temperature")) == [False, False]


def test_greedy_samples_count_as_one():
    greedy = {"samples": 6, "temperature": 0}
    frame = pd.concat([run("picture", "no", **greedy), run("facts", "yes", **greedy)])
    assert set(compare.blame(frame).verdict) == {"undecided"}

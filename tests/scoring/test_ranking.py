"""Leaderboards, the study, and the published figures that may stand beside them."""

import re
from pathlib import Path

import pandas as pd
import pytest
from compared import DEPTH, REFLECTANCE, model, questions, rename, stage

import benchlib as bl
from benchlib import compare

OFFICIAL = {"official": True, "split": "val"}


def keep_results(run, count):
    grades = Path("runs", run, "grades.jsonl")
    grades.write_text("".join(grades.read_text().splitlines(keepends=True)[:count]))
    rename(run, run, complete=False)


def test_ranks_and_ties():
    for name, count in {"best": 20, "near": 18, "worst": 2}.items():
        model(name, range(count))
    [board] = compare.boards("runs")
    table = compare.leaderboard(board)
    assert table[["rank", "tied_with"]].values.tolist() == [[1, ["near"]], [2, ["best"]], [3, []]]
    assert compare.leaderboard(board, 3).empty


@pytest.mark.parametrize(("measured", "ranks"), [(19, [1, 2, 3]), (14, [0, 1, 3]), (1, [1, 2, 0])])
def test_a_score_with_gaps_is_ranked_only_where_they_cannot_change_its_place(measured, ranks):
    for name, count in {"partial": 20, "good": 16, "poor": 2}.items():
        model(name, range(count))
    keep_results("partial", measured)
    table = compare.leaderboard(*compare.boards("runs"))
    by_entry = table.set_index("entry")["rank"].fillna(0)
    assert by_entry["partial"] == (measured == 19)
    assert sorted(by_entry) == sorted(ranks)


@pytest.mark.slow
def test_gpt4o_leads_blink_although_it_lacks_two_tasks(shared):
    folders = [shared / "blink/eval/saved_outputs" / name for name in ("GPT4o", "llava_v1.5_7b")]
    frame = bl.grade("blink", *folders, out="runs")
    first = compare.study(compare.boards("runs")).iloc[0]
    assert (first.entry, first["rank"], first.not_measured) == ("GPT4o", 1, 2)
    assert bl.published_beside(frame) is None  # under the kit's rules, it would beat itself

    frame = bl.grade("blink", folders[0], protocol="upstream")
    theirs = bl.published_beside(frame).set_index("model").score
    assert theirs["GPT-4o"] == pytest.approx(bl.score(frame).score.item(), abs=1e-4)


@pytest.mark.parametrize(
    ("tasks", "source", "protocol", "people"),
    [
        (questions(124), OFFICIAL, "upstream", 0.9919),
        (questions(124), OFFICIAL, "kit", None),
        (questions(10), OFFICIAL, "upstream", None),
        (questions(124), {"split": "val"}, "upstream", None),
        (questions(134, REFLECTANCE), OFFICIAL | {"reflectance_key": "other"}, "upstream", None),
    ],
    ids=["the same", "other rules", "fewer tasks", "own data", "other key"],
)
def test_published_figures_need_the_same_tasks_and_rules(tasks, source, protocol, people):
    model("m", range(5), tasks=tasks, source=source, protocol=protocol)
    theirs = bl.published_beside(bl.results("runs"))
    assert (theirs if theirs is None else theirs.set_index("model").score["Human"]) == pytest.approx(people)


def test_a_base_and_a_tuned_model_across_benchmarks(capsys):
    bench = bl.load("humaneval-v", limit=2)
    for name, (seen, told, right) in {"base": ([], [0], 2), "tuned": ([0], [0, 1], 15)}.items():
        stage(bench, f"openai:{name}", "v2c", seen)
        stage(bench, f"openai:{name}", "gt_t2c", told)
        model(f"openai:{name}", range(-5, right), out=name, rounds=2)
    page = Path(__file__).parents[2] / "docs" / "compare.md"
    [example], names = re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL), {}
    exec(example, names)
    study = names["study"].set_index(["name", "contest"]).sort_index()
    assert study.score["openai:base"].to_dict() == {"blink": 0.35, "gt_t2c": 0.5, "v2c": 0}  # the last round
    assert study.difference["openai:tuned"].to_dict() == {"blink": 0.65, "gt_t2c": 0.5, "v2c": 0.5}
    assert study.difference["openai:base"].isna().all()
    assert list(study["rank"]) == [2, 2, 2, 1, 1, 1]  # V2C is not ranked against GT-T2C
    finding = capsys.readouterr().out
    assert "Against openai:base, in points: openai:tuned in blink on BLINK (own data), +65" in finding
    assert "v2c" not in finding.splitlines()[-1]  # two tasks show nothing


def test_baseline_and_versus_name_a_model_or_an_entry():
    for out, (name, count) in {"one": ("m", 5), "two": ("m", 15), "n": ("n", 20)}.items():
        model(name, range(count), out=out)
    boards = compare.boards("runs")
    assert set(compare.study(boards).baseline.dropna()) == {"n"}
    study = compare.study(boards, "m · folder=two")
    assert study.set_index("entry").difference.dropna().to_dict() == {"n": 0.25, "m · folder=one": -0.5}
    for versus, gap in {None: 0.25, "m · folder=one": -0.5}.items():
        table = compare.head_to_head(boards, study, versus)
        assert table[["category", "difference"]].values.tolist() == [[DEPTH, gap]]
    with pytest.raises(bl.BenchlibError, match="baseline"):
        compare.study(boards, "nobody")
    with pytest.raises(bl.BenchlibError, match="versus"):
        compare.head_to_head(boards, study, "nobody")


def test_the_settings_of_a_lone_model_are_set_against_its_first():
    bench = bl.benchmarks.blink.build(questions(), {"data": "own", "official": False})
    bl.run(lambda task, ask, say: say, bench, "baseline:random", vary={"say": ["B", "A"]})
    study = compare.study(compare.boards("runs"))
    assert study.set_index("setting").difference.dropna().to_dict() == {"say=A": 1}


def test_a_lone_run_with_hidden_answers_has_no_rank():
    model("m", range(2), tasks=questions(3, answer=None), source={"official": True, "split": "test"})
    boards = compare.boards("runs")
    study = compare.study(boards)
    assert pd.isna(study["rank"].item())
    assert "Too little was measured" in compare.of_study(study)
    assert compare.regrade(boards)[0].empty
    assert "3 were not measured" in compare.methods(boards[0])

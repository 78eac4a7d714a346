"""Leaderboards, with their ties and published figures."""

import matplotlib.pyplot as plt
import pytest
from compared import model, questions, rename

import benchlib as bl
from benchlib import compare


def test_leaderboard_ties_and_published_rows():
    official = {"official": True, "split": "val"}
    for name, count in {"best": 20, "GPT4o": 18, "worst": 2}.items():
        model(name, range(count), source=official)
    rename("GPT4o", "GPT4o", graded_from="files")
    [board] = compare.boards("runs")
    table = compare.leaderboard(board).set_index("entry")
    ours = table[table.source == "measured"]
    assert ours[["rank", "tied_with"]].values.tolist() == [[1, [2]], [2, [1]], [3, []]]
    assert list(ours.p_next[:2]) == pytest.approx([0.5, 2 * 2 * 0.5**16])
    assert table.published["GPT4o"] == pytest.approx(0.7419)  # of this category alone
    assert "GPT-4o" not in table.index
    assert table.loc["Human", ["rank", "low"]].isna().all()
    ax = compare.plot_leaderboard(table.reset_index())
    assert [label.get_text() for label in ax.get_yticklabels()[:2]] == ["best", "Human (published)"]
    assert [list(line.get_ydata()) for line in ax.lines if line.get_marker() == "o"] == [[0, 2], []]
    plt.close(ax.figure)
    assert compare.leaderboard(board, 3).empty


def test_twins_stay_apart_and_rounds_are_paired():
    model("m", range(10), out="one", rounds=2)
    model("m", range(-5, 10), out="two", rounds=2)
    [board] = compare.boards("runs")
    assert compare.leaderboard(board)[["entry", "score"]].values.tolist() == [
        ["m · two", 0.75],
        ["m · one", 0.5],
    ]
    assert compare.gains(board)[["only", "only_baseline"]].values.tolist() == [[5, 5], [5, 0]]
    with pytest.raises(bl.BenchlibError, match="several entries"):
        compare.pick([board], "m")


@pytest.mark.slow
def test_published_blink_replies_match_their_published_rows(shared):
    folders = [shared / "blink/eval/saved_outputs" / name for name in ("GPT4o", "OPUS")]
    bl.grade("blink", *folders, protocol="upstream", out="runs")
    [board] = compare.boards("runs")
    ours = compare.leaderboard(board).query("source == 'measured'")
    assert list(ours.score) == pytest.approx(list(ours.published), abs=1e-4)
    assert list(ours.tied_with) == [[], []]


def test_a_lone_run_with_hidden_answers_has_no_rank():
    model("m", range(2), tasks=questions(3, answer=None), source={"official": True, "split": "test"})
    [board] = compare.boards("runs")
    [view] = board.views()
    table = compare.leaderboard(view)
    assert table["rank"].isna().all()
    assert compare.printed(table)["not measured"].sum() == 3
    plt.close(compare.plot_leaderboard(table).figure)
    assert compare.order(board) == []
    assert compare.regrade(board).scores.empty
    assert "3 could not be measured" in compare.methods(board)

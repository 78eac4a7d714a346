"""What a comparison says of partial scores, system prompts, grown caps, served models and seeds."""

import json
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from compared import DEPTH, questions
from loopback import Response, completion, prompt_of
from tiny import go, right, tiny

import benchlib as bl
from benchlib import compare
from benchlib.benchmarks import blink
from benchlib.showing import printing

LACKS = "2 of 6 tasks and 1 of 2 categories"


@pytest.fixture
def blink_runs(server):
    """`narrow` is always right, but its server turns down the Jigsaw questions. `whole` is right in half."""

    def answer(body):
        if body["model"] == "whole":
            return "(A)" if "0?" in prompt_of(body) or "Depth 1?" in prompt_of(body) else "(B)"
        return Response({"error": "At most 1 image(s)"}, 400) if "Jigsaw" in prompt_of(body) else "(A)"

    server.answer = answer
    source = {"data": "hub", "official": True, "split": "val"}
    bench = blink.build(questions(4, DEPTH) + questions(2, "Jigsaw"), source)
    for name in ("narrow", "whole"):
        bl.run(lambda task, ask: ask(task.fields["prompt"]), bench, f"openai:{name}", out=f"runs/{name}")
    yield
    plt.close("all")


def labels(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def test_a_score_that_lacks_tasks_is_not_ranked_beside_full_ones(blink_runs):
    [board] = compare.boards("runs")
    everything, shared = board.views()
    table = compare.leaderboard(everything)
    assert table.dropna(subset="rank").entry.tolist() == ["openai:whole"]
    assert table.iloc[-1][["entry", "score", "lacks"]].tolist() == ["openai:narrow", 1, f"{LACKS} (Jigsaw)"]
    assert labels(compare.plot_leaderboard(table))[-1] == f"openai:narrow (lacks {LACKS})"
    assert compare.printed(table).lacks.iloc[-1] == f"{LACKS} (Jigsaw)"
    assert compare.leaderboard(shared)[["rank", "entry"]].values.tolist() == [
        [1, "openai:narrow"],
        [2, "openai:whole"],
    ]
    assert (
        compare.order(board)
        == compare.regrade(board).scores.entry.tolist()
        == ["openai:whole", "openai:narrow"]
    )
    assert f"openai:narrow: its score lacks {LACKS} (Jigsaw)." in board.cautions()
    assert f"The score of openai:narrow lacks {LACKS}" in compare.methods(board)

    [alone] = compare.boards("runs/narrow")
    assert compare.leaderboard(alone).source.tolist() == ["measured"]


def test_a_score_says_what_it_lacks(blink_runs, capsys):
    table = bl.score(bl.results("runs"))
    assert table.lacks.tolist() == [f"{LACKS} (Jigsaw)", ""]
    assert "lacks" not in bl.score(bl.results("runs/whole"))
    ax = bl.plot.scores(table, published=bl.published("blink").head(1))
    assert labels(ax)[-1] == f"openai:narrow (4 tasks, 2 not measured; lacks {LACKS})"
    assert f"{LACKS} (Jigsaw)" in bl.show.summary(bl.results("runs/narrow")).markup
    printing.job(Path("runs"))
    assert f"lacks {LACKS} (Jigsaw), so it is not comparable" in capsys.readouterr().out


def test_system_prompts_keep_runs_apart_and_are_stated(server):
    for out, system in {"a": None, "b": "Be\nbrief.", "c": "Be kind."}.items():
        go(system=system, out=f"runs/{out}")
    [board] = compare.boards("runs")
    assert board.differences == {"B": "the system prompt", "C": "the system prompt"}
    assert board.runs()["system prompt"].tolist() == ["", "Be\nbrief.", "Be kind."]
    assert len(bl.score(bl.results("runs"))) == 3
    assert compare.methods(board).count("The system prompt was") == 2
    assert "The system prompt was “Be brief.”." in compare.methods(board)

    bl.run(lambda task, ask: ask("?", system="Of the method."), tiny(1), "openai:m", out="own")
    assert "Some requests had the system prompt “Of the method.”" in compare.methods(compare.boards("own")[0])


def test_a_grown_cap_is_stated_and_both_of_its_requests_are_priced_once(server):
    def answer(body):
        said = completion(None, "length") if body["max_tokens"] == 100 else completion(right(body))
        output = min(body["max_tokens"], 700)
        said.body["usage"] |= {"completion_tokens": output}
        said.body["usage"]["completion_tokens_details"] = {"reasoning_tokens": output - 10}
        return said

    server.answer = answer
    for out in ("runs/a", "runs/b"):
        go(bench=tiny(2, defaults={"max_tokens": 100}), concurrency=1, out=out)
    table = compare.cost("runs", prices={"openai:m": {"input": 1e6, "output": 1e6}})
    counts = table[["replies", "output_tokens", "reasoning_tokens", "cost"]]
    assert counts.values.tolist() == [[3, 1500, 1470, 1533]]
    [board] = compare.boards("runs")
    assert "the default cap of 100 tokens grew to 32,768" in compare.methods(board)


@pytest.mark.parametrize("noted", [True, False], ids=["today", "first release"])
def test_a_change_of_the_served_model_is_one_caution(noted, server):
    def answer(body):
        said = completion(right(body))
        said.body["model"] = f"{body['model']}-{right(body)}" if body["model"] == "m" else "coder-0"
        return said

    server.answer = answer
    go(count=2, out="runs/changed")
    bl.run(lambda task, ask: ask(ask("0").text, model="openai:coder"), tiny(2), "openai:m", out="runs/steady")
    if not noted:
        path = Path("runs/changed/manifest.json")
        path.write_text(json.dumps(json.loads(path.read_text()) | {"notes": []}))
    [board] = compare.boards("runs")
    [caution] = [line for line in board.cautions() if "served model changed" in line]
    assert caution.startswith("openai:m · direct: ") and "m-0 and m-1" in caution


def as_earlier_releases_sent(run, first):
    """They sent sample n the seed plus n. `first` gives the user's seed for a request."""
    path = Path(run, "calls.jsonl")
    calls = [json.loads(line) for line in path.read_text().splitlines()]
    for call in calls:
        call["options"]["seed"] = first(call) + call["sample"]
    path.write_text("".join(f"{json.dumps(call)}\n" for call in calls))


@pytest.mark.parametrize(
    ("second", "samples", "overlaps"),
    [
        ({"seed": 2}, 4, True),
        ({"seed": 4}, 4, True),
        ({"seed": 5}, 4, False),
        ({"seed": 2}, 1, False),
        ({"seed": 1, "temperature": 1}, 4, False),
        ({"seed": 2, "model": "openai:other"}, 4, False),
    ],
    ids=["next", "last", "apart", "one sample", "same seed", "other model"],
)
def test_runs_whose_request_seeds_overlap_get_a_caution(second, samples, overlaps, server):
    go(seed=1, samples=samples, out="runs/a")
    go(**second, samples=samples, out="runs/b")
    assert not [line for line in compare.boards("runs")[0].cautions() if "seeds" in line]
    as_earlier_releases_sent("runs/a", lambda call: 1)
    as_earlier_releases_sent("runs/b", lambda call: second["seed"])
    [board] = compare.boards("runs")
    cautions = [line for line in board.cautions() if "share request seeds" in line]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        compare.paired(bl.results("runs"), "run", "runs/a")
    assert [str(warning.message) for warning in caught] == cautions
    assert len(cautions) == int(overlaps)


def test_seeds_that_are_settings_of_one_run_get_it_too(server):
    frame = bl.run(
        lambda task, ask, seed: ask("?", seed=seed), tiny(1), "openai:m", samples=2, vary={"seed": [1, 2]}
    )
    as_earlier_releases_sent(frame.run[0], lambda call: int(call["setting"][-1]))
    with pytest.warns(UserWarning, match="seed=1 and seed=2 share request seeds"):
        compare.paired(frame, "seed", 1)


def test_a_temperature_that_had_no_effect_is_not_claimed(server):
    server.answer = lambda body: right(body) if "facts" in prompt_of(body) else "?"
    for name in ("picture", "facts"):

        def method(task, ask, name=name):
            return ask(name, task.fields["question"])

        bl.run(method, tiny(1), "openai:m", name=name, samples=6, temperature=0, out=f"runs/{name}")
    assert compare.blame(bl.results("runs")).verdict.item() == "undecided"  # greedy samples count as one
    assert "temperature=0" in compare.methods(compare.boards("runs")[0])

    for path in Path("runs").glob("*/manifest.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"unapplied": ["temperature"]}))
    [board] = compare.boards("runs")
    assert compare.blame(bl.results("runs")).verdict.item() == "seeing"
    assert "setting temperature had no effect" in compare.methods(board)
    shown = [compare.methods(board), *board.runs().options, bl.show.summary(bl.results("runs")).markup]
    assert "temperature=0" not in " ".join(shown)

"""`bl.plot.intervals` on seaborn's own charts."""

import io

import charts
import matplotlib.pyplot as plt
import pandas as pd
import pytest
import seaborn as sns
from matplotlib.colors import to_hex

import benchlib as bl
from benchlib import compare

# Three scores tie at 50% on different numbers of tasks, so only the right row gives the right interval.
RESULTS = {
    ("sums", "a"): [1, 0],
    ("sums", "b"): [1, 0] * 8,
    ("sums", "c"): [1, 0] * 4,
    ("maps", "a"): [None, None],
    ("maps", "b"): [0, 0, 0],
    ("maps", "c"): [1, 1, None],
}


@pytest.fixture(autouse=True)
def theme():
    with plt.rc_context():
        bl.plot.theme()
        yield
    plt.close("all")


@pytest.fixture
def table():
    rows = [
        {"category": category, "model": model, "task_id": f"{category}{number}", "score": score}
        for (category, model), scores in RESULTS.items()
        for number, score in enumerate(scores)
    ]
    return bl.score(pd.DataFrame(rows), by="category")


def texts(ax):
    return [text.get_text() for text in ax.texts]


@pytest.mark.parametrize(
    ("group", "hue", "options"),
    [
        ("model", "category", {}),
        ("category", "model", {"order": ["maps", "sums"], "hue_order": ["c", "a", "b"], "palette": "Set2"}),
        ("category", "model", {"width": 0.5, "gap": 0.2, "errorbar": None}),
    ],
)
def test_each_interval_lies_on_its_own_bar(table, group, hue, options):
    ax = bl.plot.intervals(sns.barplot(table, x="score", y=group, hue=hue, **options), table)
    names = charts.legend(ax)
    drawn = {(bar["label"], names[bar["color"]]): bar for bar in charts.bars(ax)}
    measured = table.dropna(subset="score").set_index([group, hue])
    assert drawn.keys() == set(measured.index)
    for key, row in measured.iterrows():
        assert drawn[key]["values"] == pytest.approx([row.score, row.low, row.high])
        assert drawn[key]["hollow"] == bool(row.left_out)


def test_unmeasured_is_not_zero_and_partial_says_what_it_lacks(table):
    maps = table[table.category == "maps"]
    ax = bl.plot.intervals(sns.barplot(maps, x="score", y="model"), maps)
    assert texts(ax)[:3] == ["n/a", "0.0", "66.7 to 100.0"]
    assert [label.get_text() for label in ax.get_yticklabels()] == ["a (n=0)", "b (n=3)", "c (n=2)"]
    assert ax.get_xlabel() == "Score (%), with 95% interval\nhollow: partly measured; band: range left open"
    assert [label.get_text() for label in ax.get_xticklabels()] == ["0", "20", "40", "60", "80", "100"]


def test_a_hue_with_nothing_measured_keeps_its_place(table):
    maps = table[table.category == "maps"]
    ax = bl.plot.intervals(
        sns.barplot(maps, x="score", y="category", hue="model", hue_order=list("bac")), maps
    )
    from_the_top = sorted(ax.texts[:3], key=lambda text: text.get_position()[1])
    assert [text.get_text()[:3] for text in from_the_top] == ["0.0", "n/a", "66."]


@pytest.mark.parametrize("draw", [sns.barplot, sns.pointplot, sns.lineplot])
def test_nothing_measured(table, draw):
    table = table.assign(score=float("nan"), low=float("nan"), high=float("nan"), lacks="")
    ax = bl.plot.intervals(draw(table, x="category", y="score", hue="model"), table)
    assert texts(ax) == ["n/a"] * 6
    assert not any(hasattr(layer, "get_segments") for layer in ax.collections)


@pytest.mark.parametrize(("draw", "options"), [(sns.lineplot, {}), (sns.pointplot, {"native_scale": True})])
def test_lines_get_intervals_in_their_own_colour(table, draw, options):
    table = table.assign(step=table.category.map({"sums": 1000, "maps": 50}))
    colors = {"a": "#ff0000", "b": "#00ff00", "c": "#0000ff"}
    ax = bl.plot.intervals(draw(table, x="step", y="score", hue="model", palette=colors, **options), table)
    drawn = {
        (to_hex(layer.get_color()[0]), *layer.get_segments()[0].ravel())
        for layer in ax.collections
        if hasattr(layer, "get_segments") and layer.get_alpha() is None
    }
    rows = table.dropna(subset="score").itertuples()
    assert drawn == {(colors[row.model], row.step, row.low, row.step, row.high) for row in rows}
    assert texts(ax) == ["n/a"]


def test_a_subset_may_be_ordered(table):
    ax = sns.barplot(table, x="score", y="category", hue="model", order=["sums"], hue_order=["c", "b"])
    assert [bar["values"][0] for bar in charts.bars(bl.plot.intervals(ax, table))] == [0.5, 0.5]


@pytest.mark.parametrize("draw", [sns.barplot, sns.pointplot, sns.lineplot])
def test_rows_are_never_averaged(table, draw):
    with pytest.raises(bl.BenchlibError, match=r"would average them.*show model as the hue"):
        bl.plot.intervals(draw(table, x="category", y="score"), table)
    assert not plt.get_fignums()


def test_a_chart_that_cannot_be_read_is_refused(table):
    sums = table[table.category == "sums"]
    with pytest.raises(bl.BenchlibError, match="does not show this table"):
        bl.plot.intervals(sns.barplot(sums.assign(score=100 * sums.score), x="score", y="model"), sums)
    unnamed = sums.assign(model=["a", None, "c"])
    with pytest.raises(bl.BenchlibError, match="omits a model that is missing"):
        bl.plot.intervals(sns.barplot(unnamed, x="score", y="model"), unnamed)
    numbered = sums.assign(step=[1, 2, 3])
    with pytest.raises(bl.BenchlibError, match="orient='y'"):
        bl.plot.intervals(sns.barplot(numbered, x="score", y="step"), numbered)


def test_a_hue_that_the_legend_omits_is_never_dropped_silently(table):
    maps = table[table.category == "maps"].replace({"model": {"b": "_base"}})
    with pytest.raises(bl.BenchlibError, match="does not show this table"):
        bl.plot.intervals(sns.barplot(maps, x="score", y="category", hue="model"), maps)


def test_dollars_stay_text(table):
    table = table.assign(model=table.model + r" $\bad{$", category=table.category + " $x^$")
    ax = bl.plot.intervals(sns.barplot(table, x="score", y="category", hue="model"), table)
    page = io.StringIO()
    with plt.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(page, format="svg")
    assert r">b $\bad{$<" in page.getvalue()
    assert ">sums $x^$ (n=16)<" in page.getvalue()


def test_differences_are_in_points():
    gains = pd.DataFrame({"change": ["gray"], "difference": [-0.125], "low": [-0.3], "high": [0.1]})
    ax = bl.plot.intervals(sns.barplot(gains, x="difference", y="change"), gains)
    assert (texts(ax)[0], ax.get_xlabel()) == ("−12.5", "Difference (points), with 95% interval")
    assert ax.get_xlim()[0] < -0.3 and ax.get_xlim()[1] > 0.1


def test_a_column_that_is_no_score_is_never_shown_as_percent(table):
    sums = table[table.category == "sums"].assign(cost=[0.1, 0.2, 0.3])
    with pytest.raises(bl.BenchlibError, match="the chart shows 'cost'"):
        bl.plot.intervals(sns.barplot(sums, x="cost", y="model"), sums)


def test_a_difference_beside_a_score_gets_its_own_interval(table):
    study = table.head(1).assign(difference=0.1, difference_low=-0.2, difference_high=0.3)
    ax = bl.plot.intervals(sns.barplot(study, x="difference", y="model"), study)
    assert charts.bars(ax)[0]["values"] == pytest.approx([0.1, -0.2, 0.3])


def test_unmeasured_samples_show_by_how_much_they_leave_open():
    half = pd.DataFrame({"model": "half", "task_id": [*range(10)] * 2, "score": [1] * 10 + [None] * 10})
    nearly = pd.DataFrame({"model": "nearly", "task_id": range(1901), "score": [None] * 2 + [1, 1, 0] * 633})
    ax = bl.plot.scores(bl.score(pd.concat([half, nearly])))
    assert [(bar["label"], bar["hollow"]) for bar in charts.bars(ax)] == [("nearly", True), ("half", True)]
    assert texts(ax) == ["66.6 to 66.7", "50.0 to 100.0"]


def test_charts_fit_a_column_with_whole_names_and_intervals():
    name = "local:HuggingFaceTB/SmolVLM2-500M-Video-Instruct-tuned-on-depth-"
    rows = [(f"{name}{m}", task, float(task <= m)) for m in range(4) for task in range(20)]
    frame = pd.DataFrame(rows, columns=["model", "task_id", "score"]).assign(experiment="v2c")
    frame.loc[:5, "score"] = None
    table, gaps = bl.score(frame), compare.effects(frame, "model", f"{name}2")
    two = bl.score(frame.tail(40).assign(category=["Functional_Correspondence", "Jigsaw"] * 20), "category")
    drawn = {
        "leaderboard": compare.plot_leaderboard(table.assign(entry=table.model, contest=""), "BLINK val"),
        "differences": compare.plot_differences(gaps),
        "hue": bl.plot.intervals(
            sns.barplot(two, x="score", y="category", hue="model", ax=plt.subplots()[1]), two
        ),
        "one": bl.plot.scores(two.head(2)),
    }
    for key, ax in drawn.items():
        assert 72 * (ax.figure.get_tightbbox().width + 0.2) <= 345, key  # points, with the saver's margin
    assert [bar["label"].replace("\n", "") for bar in charts.bars(drawn["leaderboard"])] == list(table.model)
    left, right = drawn["differences"].get_xlim()
    assert left < gaps.low.min() and gaps.high.max() < right

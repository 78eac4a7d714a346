"""Which tasks the explorer lists, and what it shows of them. No browser is needed."""

import io
import shutil

import pandas as pd
import pytest
from PIL import Image

import benchlib as bl
from benchlib.showing.explore import ALL, Explorer

WORDS = {"1": "Sure.", "0": "Sorry (a.k.a. no).", "h": "Half way."}
SCORES = {"Sure.": 1, "Half way.": 0.5}


def grade(task, reply, ask):
    score = SCORES.get(reply.text, 0)
    return bl.Grade(bl.Status.CORRECT if score == 1 else bl.Status.WRONG, score=score)


def bench(ids):
    picture = io.BytesIO()
    Image.new("RGB", (8, 8), "red").save(picture, "PNG")
    tasks = [
        bl.Task(
            id,
            "pets" if id in ("cat", "dog") else "other",
            {"question": f"Is a {id} $5?"},
            [picture.getvalue()],
        )
        for id in ids
    ]
    return bl.Benchmark("quiz", tasks, grade)


def run(name, marks, rounds=1, **more):
    """A run from each task's marks, one a sample: 1, 0, h for half, or ? for not measured. A space parts rounds."""

    def experiment(task, ask):
        for of_round in marks[task.id].split():
            mark = of_round[ask.place["sample"]]
            if mark == "?":
                raise bl.NotMeasured("The server was down.")
            yield bl.Reply(WORDS[mark], reasoning=f"{name} thinks of {task.id}s.")

    samples = len(next(iter(marks.values())).split()[0])
    model = bl.Model(name, function=lambda prompt, images: "")
    return bl.run(
        experiment, bench(marks), model, name="quiz", samples=samples, rounds=rounds, out=name, **more
    )


def listed(explorer, **values):
    explorer.clear()
    for name, value in values.items():
        getattr(explorer, name).value = value
    return explorer.tasks


@pytest.fixture
def explorer():
    run("a", {"cat": "11", "dog": "11", "eel": "11", "fox": "11", "gnu": "00", "hen": "hh", "owl": "11"})
    run("b", {"cat": "00", "dog": "0?", "eel": "10", "fox": "00", "gnu": "11", "hen": "??", "yak": "00"})
    return Explorer(bl.results("a", "b"))


def test_a_task_is_wrong_only_if_every_sample_was_measured_and_scored_0(explorer):
    assert listed(explorer, verdict_a="right", verdict_b="wrong") == ["cat", "fox"]
    assert listed(explorer, verdict_a="wrong", verdict_b="right") == ["gnu"]
    assert listed(explorer, verdict_b="not measured") == ["dog", "hen"]
    assert "B 0%, 1 not measured" in explorer.view.value
    assert listed(explorer, verdict_b="partly right") == ["eel"]
    assert listed(explorer, verdict_a="partly right") == ["hen"]
    assert "A 50%" in explorer.view.value and "B not measured" in explorer.view.value
    explorer.open("owl")
    assert "B lacks it" in explorer.view.value


def test_the_last_round_decides():
    frame = run("a", {"cat": "0 1", "dog": "1 0", "eel": "1", "fox": "0 ?"}, rounds=2)
    assert Explorer(frame).outcomes.verdict_a.tolist() == ["right", "wrong", "right", "not measured"]


def test_disagreements_can_be_ordered_by_who_is_ahead(explorer):
    assert listed(explorer, disagree=True, order="A ahead first") == ["cat", "dog", "fox", "eel", "gnu"]
    assert listed(explorer, order="B ahead first") == ["gnu", "eel", "cat", "dog", "fox", "hen", "owl"]


def test_filters_combine(explorer):
    assert listed(explorer, verdict_b="wrong", category="other") == ["fox"]
    assert listed(explorer, status="wrong") == ["gnu", "hen"]  # B's failures do not count
    assert listed(explorer, status="wrong", text="half") == ["hen"]
    assert listed(explorer, status="wrong", text="half", disagree=True) == []
    assert explorer.view.value == "<p>No task matches.</p>"
    assert explorer.selection.empty and not explorer._grid.children


def test_search_is_for_plain_text_in_any_case(explorer):
    assert listed(explorer, text="(A.K.A", scope="A's replies") == ["gnu"]
    assert "Sorry <mark>(a.k.a</mark>. no)." in explorer.view.value
    assert listed(explorer, text="(a.k.a", scope="B's replies") == ["cat", "dog", "eel", "fox"]
    assert listed(explorer, text="eel $5?", scope="questions") == ["eel"]
    assert listed(explorer, text="b thinks of gnus") == ["gnu"]
    for text, scope in (("S.re", "replies"), ("$5", "replies"), ("Sure", "questions"), ("nan", "replies")):
        assert listed(explorer, text=text, scope=scope) == []


def test_the_text_must_be_in_a_reply_of_the_chosen_status():
    explorer = Explorer(run("a", {"cat": "10"}))
    assert listed(explorer, status="wrong", text="Sorry") == ["cat"]
    assert listed(explorer, status="wrong", text="Sure") == []


def test_a_reply_that_was_found_is_among_the_cards():
    explorer = Explorer(run("a", {"cat": "0" * 19 + "h"}))
    assert "sample 19" not in explorer.view.value
    explorer.text.value = "half"
    assert "sample 19" in explorer.view.value


def test_the_selection_is_rows_of_the_given_frame(explorer):
    run("c", {"cat": "1"})
    frame = bl.results("a", "c", "b")
    frame = frame[frame["sample"] == 0].set_index("model", drop=False).rename_axis(None).assign(name="mine")
    explorer = Explorer(frame)
    listed(explorer, right="b · quiz", verdict_a="right", verdict_b="wrong")
    expected = frame[(frame.model != "c") & frame.task_id.isin(["cat", "dog", "fox"])]
    pd.testing.assert_frame_equal(explorer.selection, expected)


def test_a_jump_clears_the_filters_only_if_they_hide_the_task(explorer):
    listed(explorer, category="pets")
    explorer.jump.value = " DOG "
    assert (explorer.tasks, explorer.position.value, explorer.jump.value) == (["cat", "dog"], 2, "")
    explorer.jump.value = "gn"
    assert (explorer.category.value, explorer.position.value) == (ALL, 5)
    for typed, told in (("yak", "A has no task"), ("o", "dog, fox, owl"), ("<i>", "&lt;i&gt;")):
        explorer.jump.value = typed
        assert told in explorer.message.value and explorer.position.value == 5
    with pytest.raises(bl.BenchlibError, match="A has no task 'bee'"):
        explorer.open("bee")


def test_a_thumbnail_opens_its_task_on_any_page():
    explorer = Explorer(run("a", {f"t{number}": "1" for number in range(15)}))
    explorer.open("t1")
    assert (explorer.position.value, len(explorer._grid.children)) == (2, 12)
    explorer.step(11)
    assert len(explorer._grid.children) == 3
    face, button = explorer._grid.children[2].children
    assert "t14" in face.value and "data:image" in face.value
    button.click()
    assert "Is a t14 $5?" in explorer.view.value


def test_a_filter_that_needs_b_says_so(explorer):
    assert listed(explorer, right="", verdict_b="wrong") == []
    assert "No run is chosen as B" in explorer.view.value


def test_lost_pictures_cost_only_themselves(explorer):
    shutil.rmtree("a/images")
    shutil.rmtree("b/images")
    explorer.step(1)
    assert "Is a dog" in explorer.view.value


def test_a_phrase_is_found_across_a_line_break():
    frame = run("a", {"cat": "1", "dog": "1"}).assign(
        reply=["It is\n  the  Left one.", "It is the right one."]
    )
    explorer = Explorer(frame)
    assert listed(explorer, text="is the left") == ["cat"]
    assert "<mark>is\n  the  Left</mark>" in explorer.view.value


def test_another_b_keeps_the_task(explorer):
    explorer.open("fox")
    explorer.right.value = ""
    assert "Is a fox" in explorer.view.value and "b thinks" not in explorer.view.value


def test_two_settings_of_one_run_can_be_compared():
    def experiment(task, ask, polite):
        return "Sure." if polite or task.id == "cat" else "No."

    model = bl.Model("m", function=lambda prompt, images: "")
    frame = bl.run(
        experiment, bench(["cat", "dog"]), model, name="quiz", vary={"polite": [True, False]}, out="m"
    )
    explorer = Explorer(frame)
    assert explorer.outcomes.verdict_a.tolist() == ["right", "partly right"]
    sides = {"left": "m · quiz · polite=True", "right": "m · quiz · polite=False"}
    assert listed(explorer, **sides, verdict_a="right", verdict_b="wrong") == ["dog"]


def test_runs_are_named_by_what_differs():
    for step in (1, 2):
        model = bl.Model("m", function=lambda prompt, images: "")
        bl.run(lambda task, ask: "Sure.", bench(["cat"]), model, name="quiz", tags={"step": step})
    assert list(Explorer(bl.results("runs")).left.options) == ["m · quiz · step=1", "m · quiz · step=2"]


def test_the_released_controls():
    tasks = bl.load("humaneval-v", ids=["s1", "s5", "w1"])
    for name, solved in {"first": ["s1", "w1"], "second": ["s1"]}.items():

        def answer(prompt, images, solved=solved):
            return bl.Reply(tasks[prompt].reference if prompt in solved else "<script>", reasoning="Hmm.")

        model = bl.Model(name, function=answer)
        bl.run(lambda task, ask: ask(task.id, *task.images), tasks, model, name="v2c", out=f"runs/{name}")
    explorer = Explorer(bl.results("runs"))
    assert (explorer.left.value, explorer.right.value) == ("first · v2c", "second · v2c")
    assert explorer.selection.query("model == 'second'").reply.iloc[1] == "<script>"
    assert (explorer.tasks, explorer.count.value) == (["s1", "s5", "w1"], "of 3 tasks")
    explorer.step(1)
    assert explorer.view.value.count("<b>s5</b> · Computation") == 1
    assert all(
        word in explorer.view.value for word in ("Prompt 1", "Reasoning", "data:image", "&lt;script&gt;")
    )
    assert listed(explorer, disagree=True) == ["w1"]
    assert listed(explorer, disagree=True, status="no answer") == []
    assert listed(explorer, category="Aggregation") == ["s1"]

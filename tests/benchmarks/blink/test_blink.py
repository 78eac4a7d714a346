"""BLINK's data, the authors' files, the exports and the notebooks."""

import base64
import json
import os
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from commands import benchlib, flags
from hub_server import hub_server
from loopback import Response, images_of, prompt_of
from PIL import Image

import benchlib as bl
from benchlib import frames
from benchlib.benchmarks import blink
from benchlib.benchmarks.blink import chart, exchange, tasks
from benchlib.benchmarks.blink.questions import CATEGORIES, REFLECTANCE, listing

RED, BLUE = (
    bl.images.to_bytes(Image.new("RGB", size, color)) for size, color in [((8, 4), "red"), ((6, 8), "blue")]
)


def hub_copy(folder, sizes, split="val", answers=("(A)", "(B)")):
    """Made-up rows in the Hub's layout. Jigsaw has two images here."""
    for name, size in sizes.items():
        choices = ["2", "3", "0", "1"] if name == "Counting" else CATEGORIES[name][1]
        rows = [
            {
                "idx": f"{split}_{name}_{number}",
                "question": f"{name} {number}?",
                "sub_task": "A part of the task",
                "image_1": {"bytes": RED, "path": None},
                "image_2": {"bytes": BLUE, "path": None} if name == "Jigsaw" else None,
                "choices": choices,
                "answer": answers[number % len(answers)] if split == "val" else "hidden",
                "prompt": f"{name} {number}? {{x}}\n{listing(choices)}\n",
            }
            for number in range(1, size + 1)
        ]
        Path(folder, name).mkdir(parents=True, exist_ok=True)
        pd.DataFrame(rows).to_parquet(Path(folder, name, f"{split}-00000-of-00001.parquet"))
    return Path(folder)


def write(path, value, encoding="utf-8"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(value if isinstance(value, str) else json.dumps(value), encoding)
    return Path(path)


def row(idx, reply, prediction="(A)", answer="(B)"):
    return {"idx": idx, "answer": answer, "full_prediction": reply, "prediction": prediction}


def ask_plainly(task, ask):
    return ask(task.fields["prompt"], *task.images)


def test_a_partial_copy_loads_by_split_and_category():
    data = hub_copy(hub_copy("data", {"Jigsaw": 3, "Multi-view_Reasoning": 2}), {"Jigsaw": 1}, "test")
    bench = bl.load("blink", data)
    task = bench["val_Jigsaw_1"]
    assert (task.category, task.reference, list(task.images)) == ("Jigsaw", "(B)", [RED, BLUE])
    assert "5 questions in 2 of the 14 tasks" in bench.notes[0]
    assert len(bl.load("blink", data, categories="multi view reasoning")) == 2
    assert len(bl.load("blink", data / "Jigsaw")) == 3
    assert [task.reference for task in bl.load("blink", data, split="test", categories="Jigsaw")] == [None]
    for options, message in [
        ({"categories": "Counting"}, "Choose from: Jigsaw, Multi-view"),
        ({"split": "test"}, "Multi-view_Reasoning: holds no test question"),
        ({"split": "train"}, "Unknown split"),
    ]:
        with pytest.raises(bl.BenchlibError, match=message):
            bl.load("blink", data, **options)


def test_only_the_tasks_asked_for_are_downloaded(monkeypatch, tmp_path):
    data = hub_copy(hub_copy("data", {"Jigsaw": 3, "Counting": 2}), {"Jigsaw": 1}, "test")
    with hub_server(monkeypatch, tasks.REPOSITORY, tasks.REVISION, data):
        bl.load("blink", "hub", categories="jigsaw")
    assert [p.parts[-2:] for p in (tmp_path / "cache").rglob("*.parquet")] == [
        ("Jigsaw", "val-00000-of-00001.parquet")
    ]
    bench = bl.load("blink", "hub", categories="Jigsaw")  # the server is gone
    assert (len(bench), bench.source["revision"]) == (3, tasks.REVISION)


def test_own_questions():
    Path("a.png").write_bytes(RED)
    own = {"IDX": "q1", "question": "Red?", "choices": ["yes", "no"], "answer": "a", "image_1": "a.png"}
    bench = bl.load("blink", write("tasks.jsonl", own, "utf-16").parent)
    assert (bench[0].reference, bench.source["official"]) == ("(A)", False)
    assert "(B) no" in bench[0].fields["prompt"]
    for change, message in [({"answer": "C"}, "'answer' must be"), ({"image_1": "b.png"}, "b.png")]:
        with pytest.raises(bl.BenchlibError, match=f"line 1: .*{message}"):
            bl.load("blink", write("tasks.jsonl", own | change))


def test_images_are_joined_centred_on_black():
    [joined] = map(bl.images.to_pil, blink.side_by_side([RED, BLUE]))
    assert joined.size == (24, 8)
    points = [(0, 1), (0, 2), (17, 4), (18, 0)]
    assert list(map(joined.getpixel, points)) == [(0, 0, 0), (255, 0, 0), (0, 0, 0), (0, 0, 255)]


def test_a_rotated_run_keeps_its_score_when_graded_again():
    data = hub_copy("data", {REFLECTANCE: 1})
    bench = bl.load("blink", data, rotate=True)
    assert bench[0].fields["prompt"].endswith("(A) About the same\n(B) A is darker\n(C) B is darker\n")
    assert bl.run(ask_plainly, bench, lambda prompt, images: "C", out="run").score.item() == 1
    assert bl.grade("blink", "run").score.item() == bl.grade("blink", "run", data=data).score.item() == 1
    bl.run(ask_plainly, bl.load("blink", data), "baseline:random", out="plain")
    assert not any("different" in line for line in blink.remarks(bl.results("run", "plain")))
    with pytest.raises(bl.BenchlibError, match="rotated"):
        blink.EXPORTS["upstream"](Path("run"), Path("out"))


def test_stored_predictions_decide_only_under_the_authors_protocol():
    data = hub_copy("data", {"Art_Style": 4}, answers=["(B)"])
    rows = [
        row("val_Art_Style_1", "the third image"),
        row("val_Art_Style_2", "No idea.", "(B)"),
        row("val_Art_Style_3", "(B)", "(B) the third image"),
        row("VAL_art style_4", "(B)", None, answer="b"),
    ]
    write("models/m 1/art style.json", {"val": rows, "test": []}, "utf-16")
    write("models/config.json", {"other": 1})
    kit = bl.grade("blink", "models", out="kit")
    assert (set(kit.model), list(kit.score)) == ({"m 1"}, [1, 0, 1, 1])
    assert frames.manifest("kit")["missing_tasks"] == 1897
    for source, options in [("models", {}), ("kit", {}), ("kit", {"data": data})]:
        theirs = bl.grade("blink", source, protocol="upstream", **options)
        assert list(theirs.status) == ["wrong", "correct", "wrong", "no answer"]


def test_counting_needs_its_choices_for_a_reply_without_a_letter():
    replies = ["There are three.", "(B) 3", "(Z)"]
    path = write(
        "m/Counting.json", {"val": [row(f"val_Counting_{n}", text) for n, text in enumerate(replies, 1)]}
    )
    assert list(bl.grade("blink", path).status) == ["not measured", "correct", "no answer"]
    assert bl.grade("blink", path, data=hub_copy("data", {"Counting": 3})).status[0] == "correct"


def test_flat_predictions_find_their_key(monkeypatch):
    flat = write("eval/saved/mine.json", {"val_Jigsaw_1": "B", "val_Jigsaw_2": "(Z)", "test_Jigsaw_1": "(A)"})
    key = write("keys/val_answers.json", {"val_Jigsaw_1": "(B)", "val_Jigsaw_2": "(A)"})
    expected = [["mine", "correct"], ["mine", "no answer"], ["mine", "not measured"]]
    assert bl.grade("blink", flat, data=key)[["model", "status"]].values.tolist() == expected
    with hub_server(monkeypatch, "a/b", "c", key.parent):
        monkeypatch.setattr(exchange, "KEY_URL", served("missing.json"))
        with pytest.raises(bl.BenchlibError, match="val_Jigsaw_1 has no answer, so give --data"):
            bl.grade("blink", flat)
        shutil.copy(key, "eval")
        assert list(bl.grade("blink", "eval").score[:2]) == [1, 0]
        Path("eval/val_answers.json").unlink()
        monkeypatch.setattr(exchange, "KEY_URL", served(key.name))
        assert list(bl.grade("blink", flat).score[:2]) == [1, 0]


def served(name):
    return f"{os.environ['HF_ENDPOINT']}/datasets/a/b/resolve/c/{name}"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"val": [', "line 1: not valid JSON"),
        ({"val": []}, "holds no replies"),
        ({"val": [3]}, "val entry 1: expected an object"),
        ({"val": [{"idx": "val_Jigsaw_1"}]}, "val entry 1: neither"),
        ([row("val_Jigsaw_1", "A")] * 2, "entry 2: a second reply"),
        ([row("val_Jigsaw_1", "A", answer="left")], "entry 1: the answer must be a letter"),
    ],
)
def test_a_faulty_file_is_named(content, message):
    with pytest.raises(bl.BenchlibError, match=f"Jigsaw.json.*{message}"):
        bl.grade("blink", write("m/Jigsaw.json", content).parent)


def test_different_reflectance_keys_are_pointed_out():
    for model, answer in [("old", "(A)"), ("new", "(B)")]:
        rows = [row(f"val_{REFLECTANCE}_{n}", "A", answer=answer) for n in range(1, 135)]
        write(f"models/{model}/{REFLECTANCE}.json", {"val": rows})
        write(f"models/{model}/Jigsaw.json", {"val": [row("val_Jigsaw_1", "B")]})
    frame = bl.grade("blink", "models")
    new, old = frame.attrs["manifests"].values()
    assert new["answer_key"] != old["answer_key"]
    assert new["source"]["reflectance_key"] != old["source"]["reflectance_key"]
    told = "\n".join(blink.remarks(frame))
    assert "keys: 134 answers differ. Without that task: new 100.0, old 100.0." in told
    assert "old gives (A) in 99%" in told
    assert list(blink.averages(frame[frame.model == "new"]).score) == pytest.approx([0.5, 1 / 135, 1])
    other = bl.grade("blink", "models/old", data=hub_copy("data", {REFLECTANCE: 134}), out="run")
    assert other.score.mean() == 0.5
    assert any("67 answers in the files differ" in note for note in frames.manifest("run")["notes"])


def test_the_published_replies_are_downloaded_once(monkeypatch):
    Path("site").mkdir()
    content = json.dumps({"val": [row("val_Art_Style_1", "B")], "test": [row("test_Art_Style_1", "B")]})
    with zipfile.ZipFile("site/a.zip", "w") as archive:
        for model in ("GPT4V", "llava_v1.5_7b", "GPT4V* concatenate images", ".."):
            archive.writestr(f"top/eval/saved_outputs/{model}/Art Style.json", content)
    write("site/page.html", "<html>")
    with hub_server(monkeypatch, "a/b", "c", Path("site")):
        monkeypatch.setattr(exchange, "ARCHIVE_URL", served("page.html"))
        with pytest.raises(bl.BenchlibError, match="did not give the authors' archive"):
            blink.download_replies()
        monkeypatch.setattr(exchange, "ARCHIVE_URL", served("a.zip"))
        blink.download_replies()
    frame = bl.grade("blink", blink.download_replies())
    assert frame[["model", "score"]].values.tolist() == [["GPT4V", 1], ["llava_v1.5_7b", 1]]


def test_the_published_table_comes_out(shared):
    frame = bl.grade("blink", shared / "blink/eval/saved_outputs", protocol="upstream")
    ours = pd.concat([bl.score(frame, by="category"), bl.score(frame).assign(category="overall")])
    ours = ours.pivot(index="model", columns="category", values="score")
    board = bl.published("blink").query("split == 'val' and model not in ['Human', 'Chance']")
    board = board.pivot(index="model", columns="category", values="score")
    assert ours.shape == board.shape == (19, 15)
    # The folders and the table name the models differently, but no two have the same overall score.
    assert (100 * ours.sort_values("overall")).round(2).values.tolist() == (
        (100 * board.sort_values("overall")).round(2).values.tolist()
    )
    manifests = frame.attrs["manifests"].values()
    assert len({manifest["answer_key"] for manifest in manifests}) == 1
    assert {m["source"]["reflectance_key"] for m in manifests} == {blink.PUBLISHED_REFLECTANCE_KEY}


def test_the_authors_submission_survives_a_round_trip(shared, capsys):
    theirs = shared / "blink/eval/saved_test_predictions/GPT4o.json"
    assert bl.grade("blink", theirs, out="run").score.isna().all()
    [path] = blink.EXPORTS["evalai"](Path("run"), Path("out"))
    ours, theirs = json.loads(path.read_text()), json.loads(theirs.read_text())
    assert list(ours) == list(theirs)
    # Five of their predictions are (C) for a question with two choices.
    assert [(ours[idx], said) for idx, said in theirs.items() if ours[idx] != said] == [("(Z)", "(C)")] * 5
    assert "Not ready" not in capsys.readouterr().err


def test_exports_leave_out_or_refuse_what_was_not_measured(server):
    data = hub_copy(hub_copy("data", {"Jigsaw": 3}), {"Jigsaw": 3}, "test")
    replies = {"1": "the third image", "2": "Hm.", "3": Response({}, 400)}
    server.answer = lambda body: replies[prompt_of(body)[7]]
    for split in ("val", "test"):
        bl.run(ask_plainly, bl.load("blink", data, split=split), "openai:m", out=split)
    [path] = blink.EXPORTS["upstream"](Path("val"), Path("out"))
    assert json.loads(path.read_text())["val"] == [
        row("val_Jigsaw_1", "the third image", "(B)"),
        row("val_Jigsaw_2", "Hm.", "(Z)", "(A)"),
    ]
    assert list(bl.grade("blink", "out", protocol="upstream").score) == [1, 0]
    bl.run(ask_plainly, bl.load("blink", data, split="test"), "baseline:random", samples=2, out="twice")
    for run, message in [("val", "no test question"), ("test", "1 questions were not"), ("twice", "several")]:
        with pytest.raises(bl.BenchlibError, match=message):
            blink.EXPORTS["evalai"](Path(run), Path("submission.json"))
    assert not Path("submission.json").exists()


def test_the_random_baseline_and_the_chart():
    bench = bl.load("blink", hub_copy("data", {"Counting": 120, "Jigsaw": 100}))
    frame = bl.run(ask_plainly, bench, "baseline:random", out="run")
    assert frame.groupby("category").extracted.nunique().to_dict() == {"Counting": 4, "Jigsaw": 2}
    assert blink.shortcuts(frame)[["chance (%)", "its score (%)"]].values.tolist() == [[37.5, 50]]
    assert not any("gives" in line for line in blink.remarks(frame))
    ax = chart.by_task(frame, bl.published("blink").query("split == 'val'"))
    assert [text.get_text() for text in ax.get_yticklabels()] == ["Jigsaw (100)", "Counting (120)"]
    marks = {dots.get_label(): dots.get_offsets().tolist() for dots in ax.collections}
    assert marks["Chance"] == [[25, 1], [50, 0]]
    assert marks["Humans"] == [[93.75, 1], [99, 0]]


def test_the_blink_notebook_with_its_controls(server):
    server.answer = lambda body: "(A) <script>"
    data = hub_copy("data", {"Jigsaw": 6, "Counting": 4})
    parameters = flags(model="openai:m", data=data, no_image="true", rotate="true")
    assert "gives (A) in 100%" in benchlib("run", "blink", *parameters, "--out", "run").stdout
    assert len(server.requests) == 30
    first = next(body for body in server.requests if prompt_of(body).startswith("Jigsaw 1?"))
    assert prompt_of(first) == "Jigsaw 1? {x}\n(A) the second image\n(B) the third image\n"
    assert first["messages"][0]["content"][0]["type"] == "text"
    assert [base64.b64decode(url.partition(",")[2]) for url in images_of(first)] == [RED, BLUE]
    assert sum(not images_of(body) for body in server.requests) == 10
    table = bl.score(bl.results("run"))
    assert dict(zip(table.experiment, table.score, strict=True)) == {
        "blink": 0.5,
        "blink_no_image": 0.5,
        "blink_rotated": 0.25,
    }
    assert pd.read_csv("run/tables/rotation.csv").values.tolist() == [[10, 0, 10]]
    assert list(pd.read_csv("run/tables/shortcuts.csv").model) == ["openai:m", "baseline:random"]
    assert "19 published models" in Path("run/charts/by_task.svg").read_text()
    assert "micro: mean over questions" in Path("run/report.html").read_text()


def test_the_test_split_becomes_a_submission(server):
    server.answer = lambda body: "B" if "Jigsaw 1?" in prompt_of(body) else "Hm."
    parameters = flags(
        model="openai:m", data=hub_copy("data", {"Jigsaw": 2}, "test"), split="test", join="true"
    )
    assert "hidden" in benchlib("run", "blink", *parameters, "--out", "run").stdout
    assert [len(images_of(body)) for body in server.requests] == [1, 1]
    done = benchlib("export", "run", "--format", "evalai", "--out", "s.json")
    assert "1,904 of the 1,906 test questions are missing" in done.stderr
    assert json.loads(Path("s.json").read_text()) == {"test_Jigsaw_1": "(B)", "test_Jigsaw_2": "(Z)"}


def test_captions_are_question_blind_and_the_reader_sees_no_image(server):
    def answer(body):
        return "A" if body["model"] == "text" else "B" if "Jigsaw" in prompt_of(body) else "A {flat} colour."

    server.answer = answer
    data = hub_copy("data", {"Jigsaw": 3}, answers=["(B)"])
    benchlib(
        "run", "caption_baseline", *flags(model="openai:m", reader="openai:text", data=data), "--out", "run"
    )
    asked = [(body["model"], "Jigsaw" in prompt_of(body), len(images_of(body))) for body in server.requests]
    assert sorted(asked) == [("m", False, 1)] * 2 + [("m", True, 2)] * 3 + [("text", True, 0)] * 3
    assert all("Image 2: A {flat} colour." in prompt_of(b) for b in server.requests if b["model"] == "text")
    assert pd.read_csv("run/tables/difference.csv")[["difference", "tasks"]].values.tolist() == [[-1, 3]]

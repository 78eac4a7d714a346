"""Loading HumanEval-V, and its tasks' own soundness."""

import collections
import json
import re
import shutil

import datasets
import pandas as pd
import pytest
from hub_server import hub_server

import benchlib as bl
from benchlib import files

STARTER = files.shipped("data", "humaneval_v", "starter")


def starter_rows():
    return [json.loads(line) for line in (STARTER / "tasks.jsonl").read_text().splitlines()]


def own_folder(tmp_path, rows, name="tasks.jsonl", encoding="utf-8"):
    folder = tmp_path / "mes tâches"
    shutil.copytree(STARTER / "images", folder / "images", dirs_exist_ok=True)
    (folder / name).write_text("\r\n\r\n".join(map(json.dumps, rows)), encoding=encoding)
    return folder


@pytest.fixture
def dataset():
    rows = [
        row | {"qid": qid, "diagram": {"bytes": (STARTER / row["diagram"]).read_bytes(), "path": None}}
        for qid, row in zip(["q1", "q1-2", "q2"], starter_rows(), strict=False)
    ]
    return datasets.Dataset.from_list(rows).cast_column("diagram", datasets.Image())


@pytest.mark.parametrize("protocol", ["kit", pytest.param("upstream", marks=pytest.mark.slow)])
@pytest.mark.parametrize("source", ["starter", "real"])
def test_references_pass_and_empty_bodies_fail(source, protocol, request):
    data = "starter" if source == "starter" else request.getfixturevalue("shared") / "humaneval_v/hub"
    limit = 7 if (source, protocol) == ("starter", "upstream") else None  # Pylint is slow
    bench = bl.load("humaneval-v", data=data, protocol=protocol, limit=limit)

    def answer(task, ask, body):
        empty = f"```python\n{task.fields['function_signature']}    pass\n```"
        return ask("Code?") if body == "reference" else empty

    frame = bl.run(answer, bench, "baseline:reference", vary={"body": ["reference", "empty"]})
    assert list(frame[frame.body == "reference"].status) == ["correct"] * len(bench)
    assert list(frame[frame.body == "empty"].score) == [0] * len(bench)


def test_the_starter_set_has_every_type():
    bench = bl.load("humaneval-v")
    types = ["Aggregation", "Computation", "Expansion", "Iteration", "Rearrangement", "Validation"]
    assert collections.Counter(task.category for task in bench) == dict.fromkeys(types, 4) | {"Warm-up": 6}
    bench.require("ground_truth_diagram_description")
    assert "not comparable" in bench.notes[0]


@pytest.mark.parametrize("layout", ["parquet", "saved", "saved splits"])
def test_local_copies_keep_the_original_bytes(layout, dataset, tmp_path):
    if layout == "parquet":
        dataset.to_parquet(tmp_path / "copy/data/test-00000-of-00001.parquet")
    else:
        (dataset if layout == "saved" else datasets.DatasetDict(test=dataset)).save_to_disk(tmp_path / "copy")
    bench = bl.load("humaneval-v", data=tmp_path / "copy")
    assert [(task.id, task.cluster) for task in bench] == [("q1", "q1"), ("q1-2", "q1"), ("q2", "q2")]
    assert bench["q1"].images == [(STARTER / "images/s1.png").read_bytes()]
    assert bench["q1"].labels == bl.load("humaneval-v")["s1"].labels
    assert bench.source["official"]


def test_the_hub_is_read_once_at_the_pinned_revision(dataset, monkeypatch, tmp_path):
    dataset.to_parquet(tmp_path / "hub/data/test-00000-of-00001.parquet")
    served = (monkeypatch, "HumanEval-V/HumanEval-V-Benchmark")
    with (
        hub_server(*served, "0" * 40, tmp_path / "hub"),
        pytest.raises(bl.BenchlibError, match="Cannot download"),
    ):
        bl.load("humaneval-v", data="hub")
    with hub_server(*served, "8a3465c8cdcd25f65b3e13651e21cef9406e1799", tmp_path / "hub"):
        bench = bl.load("humaneval-v", data="hub")
    assert (len(bench), bench.source["revision"][:8]) == (3, "8a3465c8")
    assert bl.load("humaneval-v", data="hub").tasks == bench.tasks  # with the server gone


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_own_folder_as_people_save_it(encoding, tmp_path):
    rows = [{name.upper(): value for name, value in row.items()} for row in starter_rows()[:3]]
    bench = bl.load("humaneval-v", data=own_folder(tmp_path, rows, "Mine.JSONL", encoding))
    assert bench.tasks == bl.load("humaneval-v").tasks[:3]
    assert not bench.source["official"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"qid": "s1"}, "used twice"),
        ({"diagram": "nowhere.png"}, "nowhere.png"),
        ({"diagram": "tasks.jsonl"}, "not a picture"),
        ({"test_script": None}, "'test_script' is missing"),
        ({"test_script": "def helper():\n    assert solution(1)"}, "End them with a call"),
        ({"function_signature": "def solve(x):"}, "def solution"),
    ],
)
def test_a_faulty_task_is_named(change, message, tmp_path):
    first, second = starter_rows()[:2]
    bench = bl.load("humaneval-v", data=own_folder(tmp_path, [first, second | change]))
    assert [task.id for task in bench] == ["s1"]
    assert re.search(f"1 faulty row.*tasks.jsonl, line 3: .*{message}", bench.notes[0])
    with pytest.raises(bl.BenchlibError, match=f"tasks.jsonl, line 3: .*{message}"):
        bl.load("humaneval-v", data=own_folder(tmp_path, [first, second | change, second | change]))


@pytest.mark.parametrize("path", ["../elsewhere/s2.png", "{top}/elsewhere/s2.png"])
def test_a_diagram_outside_the_folder_needs_images(path, tmp_path):
    shutil.copytree(STARTER / "images", tmp_path / "elsewhere")
    first, second = starter_rows()[:2]
    folder = own_folder(tmp_path, [first, second | {"diagram": path.format(top=tmp_path)}])
    with pytest.raises(bl.BenchlibError, match="images="):
        bl.load("humaneval-v", folder)
    bench = bl.load("humaneval-v", folder, images=tmp_path / "elsewhere")
    assert bench.tasks == bl.load("humaneval-v").tasks[:2]


@pytest.mark.parametrize("name", ["tasks.csv", "tasks.xlsx"])
def test_tasks_in_a_spreadsheet(name, tmp_path):
    path = own_folder(tmp_path, []) / name
    table = pd.DataFrame(starter_rows()).drop(columns="capability_aspects")
    (table.to_csv if name.endswith("csv") else table.to_excel)(path, index=False)
    for task, clean in zip(bl.load("humaneval-v", path), bl.load("humaneval-v"), strict=True):
        assert (task.id, task.images, task.hidden["tests"].strip()) == (
            clean.id,
            clean.images,
            clean.hidden["tests"].strip(),
        )


def test_selection():
    def ids(**options):
        return [task.id for task in bl.load("humaneval-v", **options)]

    assert len({task.category for task in bl.load("humaneval-v", limit=7)}) == 7
    assert set(ids(limit=7)) < set(ids(limit=8)) < set(ids(limit=20))
    assert ids(categories="warm up", ids=["w2", "s1"]) == ["w2"]
    assert len(ids(limit=1000)) == 30


def test_limit_does_not_depend_on_the_order_of_the_file(tmp_path):
    backwards = bl.load("humaneval-v", data=own_folder(tmp_path, starter_rows()[::-1]), limit=9)
    assert {task.id for task in backwards} == {task.id for task in bl.load("humaneval-v", limit=9)}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"categories": ["Iteratoin"]}, "Did you mean 'Iteration'"),
        ({"ids": ["q1"]}, "Unknown task"),
        ({"limit": 0}, "limit must be"),
        ({"data": "startr"}, "does not exist"),
        ({"data": "."}, "expected one tasks.jsonl"),
        ({"protocol": "strict"}, "Unknown protocol"),
        ({"prompts": "mine"}, "not a file"),
        ({"limt": 3}, "Did you mean 'limit'"),
    ],
)
def test_mistakes_in_loading(options, message):
    with pytest.raises(bl.BenchlibError, match=message):
        bl.load("humaneval-v", **options)


def test_a_prompt_file_is_checked(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('code = "Solve {function_signature}"')
    assert bl.load("humaneval-v", prompts=path).prompts["code"] == "Solve {function_signature}"
    path.write_text('code = "Solve {signature}"')
    with pytest.raises(bl.BenchlibError, match=r"must be text with \{function_signature\}"):
        bl.load("humaneval-v", prompts=path)


def test_published_figures():
    board = bl.published("humaneval-v").set_index(["model", "experiment", "k"]).score
    assert board["Claude 3.5 Sonnet (1022)", "v2c_cot", 1] == pytest.approx(0.368)
    assert board["GPT-4o", "gt_t2c", 3] == pytest.approx(0.965)


def test_an_odd_row_is_left_out_and_counted(dataset, tmp_path):
    table = dataset.to_pandas()
    table.at[1, "diagram"] = {"bytes": table.diagram[1]["bytes"][:300], "path": None}
    table.to_parquet("official.parquet")
    bench = bl.load("humaneval-v", "official.parquet")
    assert [task.id for task in bench] == ["q1", "q2"]
    assert "1 faulty row. official.parquet, row 2: image 1 of q1-2" in bench.notes[0]


def test_every_diagram_of_a_task_is_kept(tmp_path):
    folder = own_folder(tmp_path, [starter_rows()[0] | {"diagram_2": "images/s2.png"}])
    [task] = bl.load("humaneval-v", folder)
    assert task.images == [(STARTER / f"images/{name}.png").read_bytes() for name in ("s1", "s2")]

"""The specialists, as `baseline:` models. The depth model here is a tiny one with random weights."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from skimage import data

import benchlib as bl
from benchlib.benchmarks import blink
from benchlib.benchmarks.blink.categories import PIECES
from benchlib.benchmarks.blink.specialists import BASELINES
from benchlib.choices.questions import question, side_by_side
from benchlib.files import images


def direct(task, ask):
    return ask(task.fields["prompt"], *task.images)


@pytest.mark.parametrize("rotate", [False, True])
def test_edges_solves_jigsaws_and_nothing_else(rotate):
    frame = bl.run(direct, bl.load("blink", categories="Jigsaw,Counting", rotate=rotate), "baseline:edges")
    assert set(zip(frame.category, frame.status, strict=True)) == {
        ("Jigsaw", "correct"),
        ("Counting", "not measured"),
    }


def test_edges_on_the_real_rows(shared):
    bench = bl.load("blink", shared / "blink/hub", categories="Jigsaw")
    replies = [BASELINES["edges"](task, task.fields["prompt"], task.images) for task in bench]
    assert sum(bench.grade(task, reply).score for task, reply in zip(bench, replies, strict=True)) >= 149


def test_joined_images_are_not_measured_and_a_tie_is_no_answer():
    bench = bl.load("blink", categories="Jigsaw")
    task, edges = bench[0], BASELINES["edges"]
    with pytest.raises(bl.NotMeasured, match="3 separate"):
        edges(task, task.fields["prompt"], side_by_side(task.images))
    tie = edges(task, task.fields["prompt"], [*task.images[:2], task.images[1]])
    assert bench.grade(task, tie).status == "no answer"


@pytest.mark.slow
def test_dinov2_finds_the_same_subject():
    pytest.importorskip("transformers")
    cat, mirrored, cup = (
        images.to_bytes(Image.fromarray(photo))
        for photo in (data.chelsea(), data.chelsea()[:, ::-1], data.coffee())
    )
    tasks = [
        question("1", "Visual_Similarity", "Which?", PIECES, 0, [cat, mirrored, cup]),
        question("2", "Art_Style", "Which?", PIECES, 1, [cat, cup, mirrored]),
    ]
    frame = bl.run(direct, blink.build(tasks, {"data": "test", "official": False}), "baseline:dinov2")
    assert frame.score.tolist() == [1, 1]
    assert set(frame.served) == {"facebook/dinov2-small"}


@pytest.fixture
def depth_model(request, tmp_path, monkeypatch):
    """A Depth Anything of the kind given, and a function that reads its map straight from transformers."""
    hf = pytest.importorskip("transformers")
    import torch

    torch.manual_seed(0)
    backbone = hf.Dinov2Config(
        hidden_size=16,
        num_hidden_layers=4,
        num_attention_heads=2,
        out_indices=[1, 2, 3, 4],
        reshape_hidden_states=False,
    )
    config = hf.DepthAnythingConfig(
        backbone_config=backbone,
        reassemble_hidden_size=16,
        neck_hidden_sizes=[8] * 4,
        fusion_hidden_size=8,
        head_hidden_size=8,
        initializer_range=0.1,
        depth_estimation_type=request.param,
    )
    model = hf.DepthAnythingForDepthEstimation(config)
    model.head.conv3.weight.data.abs_()  # or its ReLU could flatten the whole map
    model.save_pretrained(tmp_path / "depth")
    hf.DPTImageProcessor(size={"height": 56, "width": 56}).save_pretrained(tmp_path / "depth")
    monkeypatch.setenv("BENCHLIB_DEPTH_MODEL", str(tmp_path / "depth"))
    estimate = hf.pipeline("depth-estimation", model=str(tmp_path / "depth"), device="cpu")
    return request.param, lambda data: estimate(images.to_pil(data))["predicted_depth"].numpy()


@pytest.mark.slow
@pytest.mark.parametrize("depth_model", ["relative", "metric"], indirect=True)
def test_depth_is_read_at_the_points_in_the_model_s_own_direction(depth_model):
    kind, depth_map = depth_model
    bench = bl.load("blink", categories="Relative_Depth", limit=3)
    frame = bl.run(direct, bench, "baseline:depth").set_index("task_id")
    for task in bench:
        values = [depth_map(task.images[0])[at["y"], at["x"]] for at in task.hidden["points"]]
        assert (
            frame.extracted[task.id]
            == f"({'AB'[np.argmax(values) if kind == 'relative' else np.argmin(values)]})"
        )
    with pytest.raises(bl.NotMeasured, match="not found for sure"):
        unmarked = images.to_bytes(Image.new("RGB", (99, 99)))
        BASELINES["depth"](replace(bench[0], hidden={}), bench[0].fields["prompt"], [unmarked])


@pytest.mark.slow
def test_a_missing_depth_model_stops_the_run_with_one_line(tmp_path, monkeypatch):
    pytest.importorskip("transformers")
    monkeypatch.setenv("BENCHLIB_DEPTH_MODEL", str(tmp_path))
    with pytest.raises(bl.BenchlibError, match="Cannot load"):
        bl.run(direct, bl.load("blink", categories="Relative_Depth"), "baseline:depth")


@pytest.mark.slow
@pytest.mark.parametrize("depth_model", ["relative"], indirect=True)
def test_a_run_folder_refuses_other_weights(depth_model, tmp_path, monkeypatch):
    bench = bl.load("blink", categories="Relative_Depth", limit=1)
    bl.run(direct, bench, "baseline:depth", out=tmp_path / "run")
    monkeypatch.setenv("BENCHLIB_DEPTH_MODEL", str(shutil.copytree(tmp_path / "depth", tmp_path / "other")))
    with pytest.raises(bl.BenchlibError, match="differs in weights"):
        bl.run(direct, bench, "baseline:depth", out=tmp_path / "run")

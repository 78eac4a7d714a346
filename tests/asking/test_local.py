"""A real vision model, in this process and behind `transformers serve`."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from huggingface_hub import snapshot_download, try_to_load_from_cache
from PIL import Image
from tiny import go, picture, tiny

import benchlib as bl
from benchlib.asking import local, weights

NAME = "HuggingFaceTB/SmolVLM-256M-Instruct"
WHOLE = {"image_splitting": False}  # the model's own setting is many times slower on a CPU
pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True, scope="module")
def downloaded():
    pytest.importorskip("transformers", reason="needs the `local` extra")
    if not try_to_load_from_cache(NAME, "model.safetensors"):
        snapshot_download(NAME, ignore_patterns=["onnx/*"])


def color(task, ask):
    return ask(*task.images, "What colour is this image? Answer in one word.")


def story(task, ask):
    return ask("Tell me a long story.")


def recall(task, ask):
    """The second turn has no image of its own."""
    return ask("What colour was the image?", after=color(task, ask))


SYSTEM = "You name colours."


def test_it_sees_the_image():
    row = bl.run(color, tiny(1, [picture(size=(64, 64))]), f"local:{NAME}", max_tokens=12, **WHOLE).iloc[0]
    assert "red" in row.reply.lower() and row.finish == "stop" and row.served.startswith(NAME)
    assert 64 < row.input_tokens < 200 and 0 < row.output_tokens < 12


def test_greedy_text_repeats_and_stops_at_the_cap():
    frame = bl.run(story, tiny(1), f"local:{NAME}", samples=2, max_tokens=3)
    assert frame.reply.nunique() == 1 and frame.finish.eq("length").all() and frame.output_tokens.eq(3).all()


def test_samples_differ_and_are_reproducible(monkeypatch):
    def sample(cache):
        monkeypatch.setenv("BENCHLIB_CACHE", cache)
        bench = tiny(1, defaults={"temperature": 2.0, "top_k": 20, "max_tokens": 4})
        return bl.run(story, bench, f"local:{NAME}", samples=2, out=f"run-{cache}").reply.tolist()

    replies = sample("a")
    assert replies[0] != replies[1] and sample("b") == replies


def test_a_straggler_leaves_its_batch_and_gives_the_same_reply(monkeypatch):
    def capped(task, ask, cap):
        return ask("Tell me a long story.", max_tokens=cap, temperature=1.5)

    def replies(out):
        sizes.clear()
        return bl.run(capped, tiny(1), f"local:{NAME}", vary={"cap": [2, 3, 8]}, fresh=True, out=out).reply

    sizes, generate = [], local.generate
    monkeypatch.setattr(local, "generate", lambda *given: sizes.append(len(given[2])) or generate(*given))
    together = replies("together")
    assert sizes == [3]
    monkeypatch.setattr(local, "REGROUP_AT", 4)
    assert replies("regrouped").equals(together) and sizes == [3, 1]


def test_a_batch_gives_the_replies_of_single_requests(monkeypatch):
    def ask_about(task, ask, words):
        return ask(*task.images, words)

    def replies(concurrency, vary, samples):
        monkeypatch.setenv("BENCHLIB_CACHE", f"cache-{concurrency}")
        bench = tiny(1, [picture(size=(64, 64))], defaults={"temperature": 1.5, "max_tokens": 5})
        options = {"samples": samples, "concurrency": concurrency, "out": f"run-{concurrency}-{samples}"}
        frame = bl.run(ask_about, bench, f"local:{NAME}", vary={"words": vary}, **options, **WHOLE)
        return frame[["reply", "input_tokens", "output_tokens", "finish"]].values.tolist()

    shared, padded = (["Describe it."], 2), (["Describe it.", "Say in a few words what you see here."], 1)
    for vary, samples in (shared, padded):
        assert replies(2, vary, samples) == replies(1, vary, samples)


def test_a_conversation_keeps_its_system_prompt_and_earlier_image():
    bench = tiny(1, [picture(color="blue", size=(64, 64))])
    frame = bl.run(
        recall,
        bench,
        f"local:{NAME}",
        system=SYSTEM,
        max_tokens=4,
        samples=2,
        stream=True,
        out="run",
        **WHOLE,
    )
    assert frame.reply.str.lower().str.contains("blue").all()
    first = bl.calls("run").text[0]
    prompt = (
        "<|im_start|>System: You name colours.<end_of_utterance>\n"
        "User:<image>What colour is this image? Answer in one word.<end_of_utterance>\n"
        f"Assistant: {first.strip()}<end_of_utterance>\nUser: What colour was the image?<end_of_utterance>\nAssistant:"
    )
    _, processor = weights.load(NAME, weights.revision(NAME), False)
    (tokens,) = processor(
        text=prompt, images=[Image.new("RGB", (64, 64))], do_image_splitting=False
    ).input_ids
    assert bl.calls("run").input_tokens.max() == len(tokens)


def test_conversations_with_one_image_and_with_two_share_a_batch():
    question = "What colour is this image? Answer in one word."
    red, green = (picture(color=name, size=(64, 64)) for name in ("red", "green"))

    def taught(task, ask, shots):
        return ask(green, question, examples=[([red, question], "Red.")] * shots)

    frame = bl.run(
        taught, tiny(1), f"local:{NAME}", vary={"shots": [0, 1]}, max_tokens=4, concurrency=2, **WHOLE
    )
    assert frame.reply.str.strip(" .").tolist() == ["Green", "Green"]


def test_mistakes():
    with pytest.raises(bl.BenchlibError, match="Unknown option"):
        go(f"local:{NAME}", temprature=1)
    Path("empty").mkdir()
    with pytest.raises(bl.BenchlibError, match="Cannot load"):
        go("local:empty")


@pytest.fixture
def served():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", "--dtype", "float32"]
    command += ["--device", "cpu", "--host", "127.0.0.1", "--port", str(port)]
    quiet = {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_UPDATE_CHECK": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    with Path("serve.log").open("w") as log:
        process = subprocess.Popen(command, env=os.environ | quiet, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + 180
        while True:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            assert process.poll() is None and time.monotonic() < deadline, Path("serve.log").read_text()
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        process.kill()
        process.wait()


def test_through_transformers_serve(served, tmp_path):
    # The same weights without image tiling, which the server has no option for and which is slow on a CPU.
    folder = tmp_path / "model"
    folder.mkdir()
    for file in Path(try_to_load_from_cache(NAME, "model.safetensors")).parent.iterdir():
        if file.name == "preprocessor_config.json":
            (folder / file.name).write_text(
                json.dumps(json.loads(file.read_text()) | {"do_image_splitting": False})
            )
        else:
            (folder / file.name).symlink_to(file)
    bench = tiny(1, [picture(size=(64, 64))], defaults={"temperature": 0.8, "top_k": 20, "max_tokens": 12})
    row = bl.run(recall, bench, f"openai:{folder}@{served}", system=SYSTEM, stream=True, out="run").iloc[0]
    first, second = bl.calls("run").itertuples()
    assert "red" in row.reply.lower() and row.finish == "stop" and first.dropped == ["top_k"]
    assert 64 < first.input_tokens < second.input_tokens and 0 < second.output_tokens < 12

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
from benchlib.asking import weights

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


def recall(task, ask):
    """The second turn has no image of its own."""
    return ask("What colour was the image?", after=color(task, ask))


SYSTEM = "You name colours."


def test_a_conversation_keeps_its_system_prompt_and_earlier_image():
    bench = tiny(1, [picture(color="blue", size=(64, 64))])
    frame = bl.run(recall, bench, f"local:{NAME}", system=SYSTEM, max_tokens=4, out="run", **WHOLE)
    assert "blue" in frame.reply[0].lower() and frame.served[0].startswith(NAME)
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
    row = bl.run(color, bench, f"openai:{folder}@{served}", system=SYSTEM, stream=True, out="run").iloc[0]
    assert "red" in row.reply.lower() and row.finish == "stop" and bl.calls("run").dropped[0] == ["top_k"]
    assert row.input_tokens > 64 and 0 < row.output_tokens < 12

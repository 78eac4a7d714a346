"""Visual programs in the real sandbox, with a scripted vision model and real transformers pipelines."""

import json
import textwrap
from pathlib import Path

import pytest
from PIL import Image

import benchlib as bl
from benchlib.files import images
from benchlib.grading import programs

CORNER = Image.new("RGB", (100, 60), "white")
CORNER.paste("red", (0, 40, 30, 60))  # at the bottom left


def run(body, answer=None, picture=CORNER, detector="none", depth="none", limit=100):
    """The result of a program in which `p` is the whole picture, and the vision model's requests."""
    asked = []

    def ask(prompt, *pictures, **options):
        asked.append((prompt, [images.to_pil(images.to_bytes(picture)) for picture in pictures]))
        return bl.Reply(answer(prompt))

    vision = bl.Model("openai:eyes") if answer else None
    tools = programs.Tools(images.to_bytes(picture), "STORED", ask, vision, str(detector), str(depth), limit)
    code = "def execute_command(image):\n    p = ImagePatch(image)\n" + textwrap.indent(body, "    ")
    return programs.run(code, tools, seconds=1), asked


def test_geometry_counts_from_the_bottom_left():
    result, _ = run("""
a = p.crop(10, 5, 50.9, 500)
b = a.crop(0, 0, 20, 15)
assert (a.left, a.lower, a.right, a.upper, a.width, a.height) == (10, 5, 50, 60, 40, 55)
assert (b.left, b.upper, b.horizontal_center, b.vertical_center) == (10, 20, 20, 12.5)
assert image.shape == (3, 60, 100) and b.cropped_image.mean(axis=(1, 2)).tolist() == [255, 0, 0]
assert ImagePatch(b.cropped_image).right == 30
assert b.overlaps_with(30, 20, 40, 40) and not b.overlaps_with(31, 0, 40, 40)
assert distance(b, p.crop(33, 24, 40, 40)) == 5 and distance(a, b) == -300 / 2200
assert [*map(coerce_to_numeric, ["10-15", "-$1,200.5 each", "about .5"])] == [10, -1200.5, 0.5]
assert best_image_match([], "x") is None
return bool_to_yesno(a), b""")
    assert (result.error, result.answer, result.calls) == ("", "yes, ImagePatch(10, 5, 30, 20)", [])


def test_questions_go_to_the_vision_model_once_each():
    said = {"Is the": "Yes, it is.", "Which of": "2", "The pictures": "Picture 1.", "Write out": "TEXT"}
    body = """
red = p.crop(0, 0, 30, 20)
while True:
    try:
        colour = red.simple_query("Colour?")
        break
    except BaseException:
        pass
return [colour, red.simple_query("Colour?"), red.verify_property("box", "red"), p.OCR(), red.OCR(),
        red.best_text_match(["blue", "red"], "a box in"), best_image_match([red, p], ["red"], True),
        p.llm_query("Why?", long_answer=False)]"""
    result, asked = run(body, lambda prompt: next((said[s] for s in said if prompt.startswith(s)), "so"))
    assert result.answer == "so, so, True, STORED, TEXT, red, 0, so"
    assert [len(pictures) for _, pictures in asked] == [1, 1, 1, 1, 2, 0]
    assert asked[0][1][0].getcolors() == [(600, (255, 0, 0))]
    assert result.calls[0] == {
        "tool": "simple_query",
        "boxes": [[0, 0, 30, 20]],
        "texts": ["Colour?"],
        "answer": "so",
    }


FORGE = "ImagePatch.crop.__globals__['_ended'].put(%r)"


@pytest.mark.parametrize(
    "body, status, error",
    [
        ("return [][0]", "runtime error", "IndexError: list index out of range\nLine 3: return [][0]"),
        ("return (", "syntax error", "SyntaxError"),
        ("raise SystemExit", "runtime error", "SystemExit"),
        ("p.crop(200, 0, 300, 10)", "runtime error", "no area"),
        ("bytearray(1 << 40)", "out of memory", "memory"),
        ("while True: pass", "timeout", "1 s"),
        (f"open({__file__!r})", "runtime error", "PermissionError"),
        ("p.simple_query('?' * 10**5)", "runtime error", "20,000 characters"),
        ("p.best_text_match(range(99))", "runtime error", "lists of 50"),
        (FORGE % {"call": {"tool": "__init__", "boxes": [], "texts": []}}, "runtime error", "no tool"),
        (
            FORGE % {"call": {"tool": "OCR", "boxes": [[0, 0, 10**6, 9]], "texts": []}},
            "runtime error",
            "not inside",
        ),
        (FORGE % {"status": "correct", "detail": ""}, "crash", "harness"),
    ],
)
def test_a_bad_program_fails_and_costs_no_request(body, status, error):
    result, asked = run(body, lambda prompt: "so")
    assert (result.failure, asked) == (status, [])
    assert error in result.error


def test_tool_calls_are_capped():
    result, asked = run("for n in range(99): p.llm_query(n)", lambda prompt: "so", limit=3)
    assert (len(asked), result.error) == (3, "The program made more than 3 different tool calls.")


@pytest.mark.parametrize("answer", [None, lambda prompt: "", lambda prompt: "Perhaps."])
def test_a_tool_that_fails_is_no_wrong_answer(answer):
    with pytest.raises(bl.NotMeasured):
        run("try: p.verify_property('box', 'red')\nexcept Exception: return 'no'", answer)


def test_names_map_to_a_closed_detectors_classes(tmp_path):
    labels = dict(enumerate(["N/A", "person", "dog", "hot dog", "bus"]))
    Path("config.json").write_text(json.dumps({"id2label": labels}))
    meant = {"People": "person", "hot_dogs": "hot dog", "small dog on a bus": "dog", "buses": "bus"}
    assert {name: programs._classes(str(tmp_path), name) for name in meant} == {
        n: {c} for n, c in meant.items()
    }
    result, asked = run("return p.find('bar'), p.exists('bar')", lambda prompt: "yes", detector=tmp_path)
    assert (result.answer, len(asked)) == ("[], True", 1)


@pytest.mark.slow
def test_the_real_detector_finds_a_cat_where_it_is(monkeypatch):
    pytest.importorskip("transformers")
    from skimage import data

    picture = Image.new("RGB", (900, 600), "white")
    picture.paste(Image.fromarray(data.chelsea()), (440, 0))
    body = "part = p.crop(400, 250, 900, 600)\n(cat,) = part.find('cats')\n"
    body += "return cat.horizontal_center > 550, cat.vertical_center > 350, part.exists('bus')"
    assert run(body, picture=picture, detector="facebook/detr-resnet-50")[0].answer == "True, True, False"
    monkeypatch.setattr(programs.weights, "pipeline", None)  # the second time, it is all in the cache
    assert run(body, picture=picture, detector="facebook/detr-resnet-50")[0].answer == "True, True, False"


@pytest.mark.slow
def test_depth_and_open_vocabulary_models(tmp_path):
    """Tiny models with random weights: this shows that the pipelines fit, not that they see."""
    hf = pytest.importorskip("transformers")
    import torch

    torch.manual_seed(0)
    small = {"hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2}
    backbone = hf.Dinov2Config(**small, image_size=56, out_indices=[1, 2, 3, 4], reshape_hidden_states=False)
    sizes = {"reassemble_hidden_size": 16, "neck_hidden_sizes": [8] * 4, "fusion_hidden_size": 8}
    for kind in ("relative", "metric"):
        config = hf.DepthAnythingConfig(backbone_config=backbone, depth_estimation_type=kind, **sizes)
        model = hf.DepthAnythingForDepthEstimation(config)
        model.head.conv3.bias.data.fill_(4)
        model.save_pretrained(kind)
        hf.DPTImageProcessor(size={"height": 56, "width": 56}).save_pretrained(kind)
    found = [
        run("return p.crop(0, 0, 9, 9).compute_depth()", depth=tmp_path / kind)[0]
        for kind in ("relative", "metric")
    ]
    assert [float(result.answer) for result in found] == pytest.approx([1 / 4, 0.982], abs=0.01)

    words = {word: n for n, word in enumerate(["!", "a</w>", "<|startoftext|>", "<|endoftext|>"])}
    text = {**small, "vocab_size": 4, "bos_token_id": 2, "eos_token_id": 3}
    config = hf.OwlViTConfig(text_config=text, vision_config={**small, "image_size": 64}, projection_dim=16)
    model = hf.OwlViTForObjectDetection(config)
    for layer in (model.box_head.dense2, model.class_head.logit_shift, model.class_head.logit_scale):
        layer.weight.data.zero_()  # so each of the four cells reports its own quarter
    model.save_pretrained("owl")
    square = {"height": 64, "width": 64}
    hf.OwlViTProcessor(hf.OwlViTImageProcessor(size=square), hf.CLIPTokenizer(words, [])).save_pretrained(
        "owl"
    )
    result, _ = run("return len(p.find('a'))", detector=tmp_path / "owl")
    assert result.answer == "4"

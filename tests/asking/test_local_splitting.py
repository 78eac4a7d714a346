"""Pictures, batches and `image_splitting`, on tiny real vision models with random weights and their real processors."""

from pathlib import Path

import pytest
from tiny import go, picture, tiny

import benchlib as bl
from benchlib.asking import local
from benchlib.asking.request import Request
from benchlib.core import Turn
from benchlib.files import images

pytestmark = pytest.mark.slow

TEXT = {"hidden_size": 16, "intermediate_size": 4, "num_hidden_layers": 1, "num_attention_heads": 2}
VISION = {**TEXT, "image_size": 16, "patch_size": 8}
TOKENS = {
    "image_token": "<image>",
    "context_image_token": "<image>",
    "start_image_token": "<img>",
    "end_image_token": "</img>",
    "video_token": "<video>",
}
PARTS = "{% for p in m.content %}{{ p.text if p.type == 'text' else '<image>' }} {% endfor %}"
TEMPLATE = "{% for m in messages %}" + PARTS + "{% endfor %}"
WIDE = picture(size=(64, 32))


def idefics3(hf, tokenizer, text, splits=True):
    sizes = {"size": {"longest_edge": 32}, "max_image_size": {"longest_edge": 16}}
    pictures = hf.Idefics3ImageProcessor(do_image_splitting=splits, **sizes)
    processor = hf.Idefics3Processor(pictures, tokenizer, image_seq_len=1)
    return processor, hf.Idefics3Config(vision_config=VISION, text_config=text, image_token_id=2)


def idefics3_whole(hf, tokenizer, text):
    return idefics3(hf, tokenizer, text, splits=False)


def internvl(hf, tokenizer, text):
    """Its image processor says crop_to_patches=False, and its processor splits all the same."""
    pictures = hf.GotOcr2ImageProcessor(size={"height": 16, "width": 16}, crop_to_patches=False)
    processor = hf.InternVLProcessor(pictures, tokenizer, hf.InternVLVideoProcessor(), image_seq_length=1)
    return processor, hf.InternVLConfig(vision_config=VISION, text_config=text, image_token_id=2)


def llava(hf, tokenizer, text):
    """It never splits."""
    pictures = hf.CLIPImageProcessor(size={"shortest_edge": 16}, crop_size=16)
    processor = hf.LlavaProcessor(pictures, tokenizer, patch_size=8)
    return processor, hf.LlavaConfig(vision_config=VISION, text_config=text, image_token_index=2)


def llava_next(hf, tokenizer, text):
    """It always splits."""
    grid = {"image_grid_pinpoints": [[16, 32]]}
    pictures = hf.LlavaNextImageProcessor(size={"shortest_edge": 16}, crop_size=16, **grid)
    processor = hf.LlavaNextProcessor(pictures, tokenizer, patch_size=8)
    return processor, hf.LlavaNextConfig(vision_config=VISION, text_config=text, image_token_index=2, **grid)


def save_model(kind):
    hf = pytest.importorskip("transformers", reason="needs the `local` extra")
    tokenizers = pytest.importorskip("tokenizers")
    words = {"<unk>": 0, "<eos>": 1, "<image>": 2} | {f"w{number}": number for number in range(3, 40)}
    core = tokenizers.Tokenizer(tokenizers.models.WordLevel(words, "<unk>"))
    core.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer = hf.PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token="<eos>", extra_special_tokens=TOKENS
    )
    text = {**TEXT, "model_type": "llama", "vocab_size": 64, "num_key_value_heads": 2, "pad_token_id": 1}
    text["initializer_range"] = 0.5  # so that what it reads decides what it says
    hf.set_seed(0)
    processor, config = kind(hf, tokenizer, text)
    processor.chat_template = TEMPLATE
    processor.save_pretrained("model")
    hf.AutoModelForImageTextToText.from_config(config).save_pretrained("model")
    return str(Path("model").absolute())


def request(splitting=None, pictures=1):
    options = {"max_tokens": 1} if splitting is None else {"max_tokens": 1, "image_splitting": splitting}
    parts = ("Look", *[images.prepare(WIDE)] * pictures)
    return Request("local:model", "", (Turn("user", parts),), options, tiny()[0], {"sample": 0})


def sent(backend, request):
    """The input tokens, and the options that are recorded."""
    made = request.entry()
    return backend.send(request, made).input_tokens, made["options"]


def entry(options):
    return {"options": options, "reply": {"finish": "stop", "reasoning": ""}, "reasoning_tokens": 0}


@pytest.mark.parametrize(("kind", "own"), [(idefics3, True), (idefics3_whole, False), (internvl, True)])
def test_unset_is_the_models_own_setting_and_set_is_applied(kind, own):
    backend = local.Local(bl.Model(f"local:{save_model(kind)}"))
    made = {asked: sent(backend, request(asked)) for asked in (None, False, True)}
    sizes = {asked: size for asked, (size, _) in made.items()}
    assert sizes[False] < sizes[True] and sizes[None] == sizes[own]
    assert "image_splitting" not in made[None][1]
    for asked, (_, options) in made.items():
        assert options.get("image_splitting") is asked
        assert backend.trusts(entry(options), request(asked))


@pytest.mark.parametrize(("kind", "refused"), [(llava, [True]), (llava_next, [False, True])])
def test_without_a_switch_it_is_refused_unless_it_holds_anyway(kind, refused):
    backend = local.Local(bl.Model(f"local:{save_model(kind)}"))
    for asked in (None, False, True):
        assert sent(backend, request(asked, pictures=0))[0] == 1
        if asked in refused:
            with pytest.raises(bl.BenchlibError, match="no switch for image_splitting"):
                sent(backend, request(asked))
        else:
            assert backend.trusts(entry(sent(backend, request(asked))[1]), request(asked))


def test_a_text_is_no_setting():
    with pytest.raises(bl.BenchlibError, match="image_splitting must be true or false"):
        go(f"local:{save_model(llava)}", image_splitting="false")


# (asked, recorded). Releases up to 89ded64 recorded False on a CPU and True on a GPU where nothing was asked.
OLD = [(None, False), (None, True), (False, False), (True, True)]
STALE = {
    idefics3: [(None, False)],
    idefics3_whole: [(None, True)],
    internvl: [(False, False), (True, True)],
    llava: [(True, True)],
    llava_next: [(False, False), (True, True)],
}


@pytest.mark.parametrize("kind", STALE)
def test_an_earlier_releases_reply_is_trusted_only_if_it_was_split_as_asked(kind):
    backend = local.Local(bl.Model(f"local:{save_model(kind)}"))
    for asked, recorded in OLD:
        old = entry({"image_splitting": recorded})
        assert backend.trusts(old, request(asked)) == ((asked, recorded) not in STALE[kind])
        assert backend.trusts(old, request(asked, pictures=0))


def test_a_batch_gives_the_replies_of_single_requests(monkeypatch):
    def shown(task, ask, shots):
        return ask(*task.images, "w3 w4", examples=[([picture(color="blue"), "w5"], "w6")] * shots)

    def replies(concurrency, shots, samples):
        bench = tiny(1, [WIDE], defaults={"temperature": 1.5, "top_k": 20, "top_p": 0.9, "max_tokens": 6})
        more = {"samples": samples, "concurrency": concurrency, "fresh": True}
        frame = bl.run(shown, bench, name, vary={"shots": shots}, **more)
        return frame[["reply", "input_tokens", "output_tokens", "finish"]].values.tolist()

    name, shared, prefilled = f"local:{save_model(idefics3)}", [], local._prefilled
    monkeypatch.setattr(local, "_prefilled", lambda *given: shared.append(given[2]) or prefilled(*given))
    one_prompt = replies(3, [0], 3)
    assert one_prompt == replies(1, [0], 3) and one_prompt[0] != one_prompt[1] and shared
    assert replies(2, [0, 1], 1) == replies(1, [0, 1], 1)

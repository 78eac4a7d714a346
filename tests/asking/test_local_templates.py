"""Chat templates, reasoning and a model's own code, on tiny real models whose next word is fixed in their weights."""

import itertools
import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from tiny import go, picture, tiny

import benchlib as bl
from benchlib.asking import local, weights
from benchlib.asking.request import Request
from benchlib.core import Turn
from benchlib.errors import Stopped
from benchlib.files import images
from benchlib.runs import frames

pytestmark = pytest.mark.slow

TURNS = "{% for m in messages %}{{ m.role }} {{ m.content }} {% endfor %}"
THOUGHTS = [f"step{number}" for number in range(12)]


def library(name):
    """Imported late, so that collecting the quick tests does not wait for it."""
    return pytest.importorskip(name, reason="needs the `local` extra")


def save_model(template=TURNS + "assistant", marks=("<think>", "</think>"), special=False, context=4096):
    """After `assistant` it says 0. After the opening mark it thinks 12 words, closes the mark and says 0."""
    hf, torch, tokenizers = map(library, ["transformers", "torch", "tokenizers"])
    chain = [marks[0], *THOUGHTS, marks[1], "0", "<eos>"]
    words = ["<unk>", "assistant", *chain]
    core = tokenizers.Tokenizer(tokenizers.models.WordLevel({w: n for n, w in enumerate(words)}, "<unk>"))
    core.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    core.add_special_tokens(list(marks) if special else [])
    tokenizer = hf.PreTrainedTokenizerFast(tokenizer_object=core, eos_token="<eos>", chat_template=template)
    tokenizer.save_pretrained("model")
    sizes = {"hidden_size": 32, "intermediate_size": 4, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = hf.LlamaConfig(
        vocab_size=len(words), eos_token_id=len(words) - 1, max_position_embeddings=context, **sizes
    )
    model = hf.LlamaForCausalLM(config).requires_grad_(False)
    for matrix in (*model.model.layers.parameters(), model.lm_head.weight):
        matrix.zero_()
    model.model.embed_tokens.weight.copy_(torch.eye(len(words), 32))
    for word, following in [("assistant", "0"), *itertools.pairwise(chain)]:
        model.lm_head.weight[words.index(following), words.index(word)] = 10
    model.save_pretrained("model")
    return f"local:{Path('model').absolute()}"


def request(word, history=(), **more):
    return Request("local:model", "", (*history, Turn("user", (word,))), {}, tiny()[0], {"sample": 0}, **more)


def send(backend, word, **more):
    asked = request(word, **more)
    return backend.send(asked, asked.entry())


def notes(frame):
    return " ".join(frames.manifest(frame.run[0])["notes"])


OWN_CODE = """
from pathlib import Path
from transformers import LlamaConfig, LlamaForCausalLM

Path("it ran").touch()

class OwnConfig(LlamaConfig):
    model_type = "own"

class OwnModel(LlamaForCausalLM):
    config_class = OwnConfig
"""


def test_a_models_own_code_runs_only_when_it_is_trusted(monkeypatch, tmp_path):
    monkeypatch.setattr(
        library("transformers.dynamic_module_utils"), "HF_MODULES_CACHE", str(tmp_path / "modules")
    )
    monkeypatch.syspath_prepend(tmp_path / "modules")
    name, config = save_model(), Path("model/config.json")
    Path("model/own.py").write_text(OWN_CODE)
    classes = {"AutoConfig": "own.OwnConfig", "AutoModelForCausalLM": "own.OwnModel"}
    config.write_text(json.dumps(json.loads(config.read_text()) | {"model_type": "own", "auto_map": classes}))
    for value, told in [(None, "set the option trust_remote_code=True"), ("false", "must be true or false")]:
        with pytest.raises(bl.BenchlibError, match=told):
            go(name, trust_remote_code=value)
    assert not Path("it ran").exists()
    assert go(name, trust_remote_code=True, stream=True, image_format="png").score.tolist() == [1]
    assert Path("it ran").exists()
    with pytest.raises(bl.BenchlibError, match="trust_remote_code"):  # trust is not remembered
        go(name, trust_remote_code=False)


def test_chat_template_kwargs_reach_the_template():
    name = save_model(TURNS + "assistant {% if enable_thinking %}<think>{% endif %}")
    thinking = go(name, chat_template_kwargs={"enable_thinking": True})
    assert (thinking.score[0], thinking.reasoning_tokens[0], notes(thinking)) == (1, 13, "")
    mistyped = go(name, chat_template_kwargs={"thinking": True})
    assert (mistyped.score[0], mistyped.reasoning_tokens[0]) == (1, 0)
    assert "never reads thinking" in notes(mistyped)
    with pytest.raises(bl.BenchlibError, match="must be a mapping"):
        go(name, chat_template_kwargs="enable_thinking")


MARKS = {
    "think": (("<think>", "</think>"), False),
    "special": (("<think>", "</think>"), True),
    "mistral": (("[THINK]", "[/THINK]"), True),
    "kimi": (("◁think▷", "◁/think▷"), False),
}


@pytest.mark.parametrize("case", MARKS)
def test_reasoning_that_the_template_opens(case):
    marks, special = MARKS[case]
    name = save_model(TURNS + "assistant " + marks[0] + "{{ '\\n' }}", marks, special)
    cut = go(name, max_tokens=5).iloc[0]
    assert (cut.status, cut.output_tokens, cut.reasoning_tokens) == ("truncated", 5, 5)
    grown = go(name, bench=tiny(1, defaults={"max_tokens": 5}))
    assert grown.score[0] == 1 and "its cap grows" in notes(grown)
    assert bl.Reply(grown.reply[0]).reasoning == " ".join(THOUGHTS)


def test_a_reply_ends_with_the_context():
    name = save_model(TURNS + "assistant <think>", context=13)  # the prompt has 5 tokens
    frame = go(name, bench=tiny(1, defaults={"max_tokens": 5}), out="run")
    assert frame.status[0] == "truncated" and "filled its context" in notes(frame)
    assert bl.calls("run").output_tokens.tolist() == [5, 8]

    def wordy(task, ask, length):
        return ask("word " * length)

    frame = bl.run(wordy, tiny(1), name, vary={"length": [1, 20]})
    assert frame.status.tolist() == ["truncated", "not measured"] and "holds only 13" in frame.detail[1]


def test_a_cached_draft_that_passed_for_an_answer_is_asked_again():
    name = save_model(TURNS + "<think>")
    go(name, max_tokens=3, out="first")
    (path,) = Path("cache").rglob("*.json")
    entry = json.loads(path.read_text())
    del entry["reasoning_tokens"]
    entry["reply"] |= {"text": "0", "reasoning": "", "raw": ""}
    path.write_text(json.dumps(entry))
    assert go(name, max_tokens=3, out="second").score[0] == 0


def test_a_text_only_model_holds_a_conversation():
    name = save_model("{% for m in messages if m.role != 'system' %}{{ m.content }} {% endfor %}assistant")

    def doubting(task, ask):
        return ask("Sure?", after=ask("Say 0", examples=[("Say 1", "1")]))

    frame = bl.run(doubting, tiny(1), name, system="Be very brief.", out="run")
    assert frame.score[0] == 1 and "takes no system prompt" in notes(frame)
    assert bl.calls("run").input_tokens.tolist() == [9, 11]


@pytest.mark.parametrize(("ends", "tokens"), [(None, 15), ("<unk>", 15), ("step2", 3)])
def test_a_reply_ends_at_the_tokenizers_end_token_or_the_generation_configs(ends, tokens):
    name = save_model(TURNS + "<think>")
    end = library("transformers").AutoTokenizer.from_pretrained("model").vocab.get(ends)
    Path("model/generation_config.json").write_text(json.dumps({"eos_token_id": end and [end]}))
    row = go(name, max_tokens=30).iloc[0]
    assert (row.finish, row.output_tokens) == ("stop", tokens)


def test_a_limit_in_the_generation_config_ends_a_reply():
    name = save_model(TURNS + "<think>")
    Path("model/generation_config.json").write_text(json.dumps({"max_time": 0}))
    assert go(name, max_tokens=30).status[0] == "truncated"


def short_and_long(at_step):
    """One batch with replies of 2 and 15 tokens. `at_step(step, short, stop)` runs before each of its steps."""
    backend = local.Local(bl.Model(save_model(TURNS)))
    model, _ = weights.load(backend.name, backend.version, False)
    stop, sizes = threading.Event(), []

    def before_step(module, arguments):
        sizes.append(len(arguments[0]))
        at_step(len(sizes), short, stop)

    model.get_input_embeddings().register_forward_pre_hook(before_step)
    with ThreadPoolExecutor(2) as pool:
        short, long = (pool.submit(send, backend, word, stop=stop) for word in ("assistant", "<think>"))
    assert sizes[0] == 2
    return short, long, sizes


def test_a_batch_gives_each_reply_as_it_ends():
    def wait_for_the_short_one(step, short, stop):
        if step == 3:
            short.result(timeout=10)

    short, long, sizes = short_and_long(wait_for_the_short_one)
    assert [each.result().output_tokens for each in (short, long)] == [2, 15] and sizes == [2] * 15


def test_a_stop_keeps_the_replies_that_have_ended():
    short, long, sizes = short_and_long(lambda step, short, stop: step == 4 and stop.set())
    assert short.result().text == "0" and isinstance(long.exception(), Stopped) and len(sizes) == 4


def test_a_batch_that_fails_asks_again_only_for_what_is_open():
    def run_out(step, short, stop):
        if step == 4:
            raise MemoryError

    short, long, sizes = short_and_long(run_out)
    assert [each.result().output_tokens for each in (short, long)] == [2, 15]
    assert sizes == [2] * 4 + [1] * 15


def test_ctrl_c_in_the_asking_thread_ends_the_generation():
    backend = local.Local(bl.Model(save_model(TURNS)))
    model, _ = weights.load(backend.name, backend.version, False)
    steps, caught = [], threading.Event()

    def interrupt(module, arguments):
        steps.append(len(arguments[0]))
        if len(steps) == 1:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            caught.wait(10)

    model.get_input_embeddings().register_forward_pre_hook(interrupt)
    with pytest.raises(KeyboardInterrupt):
        send(backend, "<think>")
    caught.set()
    assert send(backend, "assistant").text == "0" and len(steps) == 1 + 2


def test_a_text_only_model_refuses_a_picture():
    with pytest.raises(bl.BenchlibError, match=r"local:.*model reads only text"):
        go(save_model(), bench=tiny(1, [picture()]))


PARTS = "{% for p in m.content %}{{ p.text if p.type == 'text' else '<image>' }}{% endfor %}"
EITHER = "{% if m.content is string %}{{ m.content }}{% else %}" + PARTS + "{% endif %}"
REFUSAL = "{% if m.role == 'system' %}{{ raise_exception('No system role') }}{% endif %}"
AS_GIVEN, FOLDED = "[Rule][Rule<image>][Red][Why?]", "[Rule\n\nRule<image>][Red][Why?]"
TEMPLATES = {
    "lists": (f"[{PARTS}]", AS_GIVEN),
    "joins strings": (
        "[{% if m.role == 'user' %}" + EITHER + "{% else %}{{ '' + m.content }}{% endif %}]",
        AS_GIVEN,
    ),
    "prints strings": (
        "[{% if m.role == 'user' %}" + EITHER + "{% else %}{{ m.content }}{% endif %}]",
        AS_GIVEN,
    ),
    "refuses system": (f"{REFUSAL}[{PARTS}]", FOLDED),
    "drops system": ("{% if m.role != 'system' %}[" + PARTS + "]{% endif %}", FOLDED),
}


def written(body):
    """A conversation whose system prompt also stands in a message, through a vision model's processor."""
    hf = library("transformers")
    save_model()
    tokenizer = hf.AutoTokenizer.from_pretrained("model")
    template = "{% for m in messages %}" + body + "{% endfor %}"
    processor = hf.LlavaProcessor(hf.CLIPImageProcessor(), tokenizer, chat_template=template)
    history = (
        Turn("system", ("Rule",)),
        Turn("user", ("Rule", images.prepare(picture()))),
        Turn("assistant", (" Red",)),
    )
    asked = request("Why?", history)
    job = local.Job(asked, asked.entry())
    return local.write(processor, job), job.entry["notes"]


@pytest.mark.parametrize("case", TEMPLATES)
def test_every_text_reaches_the_prompt(case):
    body, expected = TEMPLATES[case]
    prompt, its_notes = written(body)
    assert prompt == expected and bool(its_notes) == (expected == FOLDED)


def test_a_template_that_forgets_earlier_turns_is_refused():
    with pytest.raises(bl.BenchlibError, match="or leaves it out"):
        written("{% if loop.last %}" + EITHER + "{% endif %}")

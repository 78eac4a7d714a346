"""Keys go only where they belong, and an error says only what is known."""

import contextvars
import json
import threading
from pathlib import Path

import pytest
import sweeps
from commands import benchlib_here, flags
from loopback import error, images_of
from tiny import direct, go, picture, right, tiny

import benchlib as bl

KEY = "made-up-key-0123456789"
REFUSED = {
    "extra_headers": {"X-Token": KEY},
    "extra_query": {"token": KEY},
    "extra_body": {"token": KEY},
    "headers": {"Authorization": f"Bearer {KEY}"},
    "api_key": KEY,
    "tools": [{"type": "function", "function": {"name": "zoom"}}],
}
WAYS = {
    "run": lambda options: go(**options),
    "model": lambda options: go(bl.Model("openai:m", **options)),
    "method": lambda options: bl.run(lambda task, ask: ask("Hi", **options), tiny(1), "openai:m"),
    "ask": lambda options: bl.ask("Hi", model="openai:m", **options),
    "vary": lambda options: bl.run(
        two_models, tiny(1), "openai:m", vary={"coder": [bl.Model("openai:c", **options)]}
    ),
}


def two_models(task, ask, coder):
    return ask(direct(task, ask).text + "?", model=coder)


@pytest.mark.parametrize(
    ("name", "way"),
    [*((name, "run") for name in REFUSED), *(("extra_headers", way) for way in list(WAYS)[1:])],
)
def test_keys_and_tools_in_options_are_refused_unseen(name, way, server, caplog):
    with pytest.raises(bl.BenchlibError, match=name) as raised:
        WAYS[way]({name: REFUSED[name]})
    written = [path.read_text() for path in Path().rglob("*") if path.is_file()]
    assert not server.requests and KEY not in f"{raised.value}{caplog.text}{written}"


@pytest.mark.parametrize("model", ["anthropic:m", "gemini:m", "ollama:m", "openai:m@{url}/other#MINE"])
def test_openais_custom_headers_go_to_no_other_server(model, server, monkeypatch):
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"Authorization: Bearer {KEY}\nX-Team: {KEY}")
    for name in ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, KEY)
    for name in ("ANTHROPIC_API_KEY", "GEMINI_API_KEY", "MINE"):
        monkeypatch.setenv(name, "its-own")
    for kind in ("ANTHROPIC", "GEMINI", "OLLAMA"):
        monkeypatch.setenv(f"BENCHLIB_{kind}_URL", server.url)
    go(model.format(url=server.url))
    [headers] = server.headers
    assert KEY not in str(headers)
    assert headers.get_all("Authorization") == ["Bearer none" if "ollama" in model else "Bearer its-own"]


def test_openais_custom_headers_go_to_openai(hosted, monkeypatch):
    pytest.importorskip("openai", minversion="2.34")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: ours")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    go()
    assert hosted.headers[0]["X-Team"] == "ours"


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (404, "This model is only supported in v1/responses and not in v1/chat/completions."),
        (400, "This model is only supported in v1/responses and not in v1/chat/completions."),
        (402, "This request requires more credits, or fewer max_tokens. You can only afford 900."),
        (403, "Country, region, or territory not supported."),
        (400, "User location is not supported for the API use."),
    ],
)
def test_an_error_is_told_in_the_servers_words_alone(status, words, server):
    server.answer = lambda body: error(status, words)
    with pytest.raises(bl.BenchlibError) as raised:
        go(bench=tiny(9, defaults={"max_tokens": 2048}), concurrency=1)
    assert str(raised.value) == f"openai:m: HTTP {status}: {words}" and len(server.requests) == 1


def test_an_unknown_error_is_not_blamed_on_several_images(server):
    def experiment(task, ask):
        return ask(task.fields["question"], *[picture()] * (1 if task.id == "t0" else 2))

    server.answer = lambda body: error(400, "Odd.") if len(images_of(body)) > 1 else right(body)
    frame = bl.run(experiment, tiny(9), "openai:m", concurrency=1)
    assert frame.score.count() == 1 and set(frame.detail[1:]) == {"openai:m: HTTP 400: Odd."}


@pytest.fixture
def listing(server):
    """It lists m, and also serves an alias."""
    server.models = [{"id": "m"}]
    missing = error(404, "The model does not exist.")
    server.answer = lambda body: "0" if body["model"] in ("m", "alias") else missing
    return server


@pytest.mark.parametrize("part", ["judge", "vary"])
@pytest.mark.parametrize(
    ("second", "told"),
    [("openai:typo", "does not exist"), ("local:./typo", "not a folder"), ("openai:m@{url}#UNSET", "UNSET")],
)
def test_a_mistyped_second_model_is_found_before_the_first_is_paid_for(second, told, part, listing):
    second = second.format(url=listing.url)
    with pytest.raises(bl.BenchlibError, match=told):
        if part == "judge":
            go(bench=tiny(judges=[bl.Model(second)]))
        else:
            bl.run(two_models, tiny(), "openai:m", vary={"coder": [second]})
    assert "Say" not in json.dumps(listing.requests)


@pytest.mark.slow
def test_so_is_one_that_the_commands_parameters_name(listing):
    sweeps.notebook()
    told = benchlib_here(
        "run", "tiny.ipynb", *flags(model="openai:m", coder="openai:typo", limit=2), fails=True
    )
    assert "openai:typo: HTTP 404" in told.stderr
    assert [body["model"] for body in listing.requests] == ["typo"]


def test_a_second_model_that_is_not_listed_may_be_an_alias(listing):
    assert bl.run(two_models, tiny(1), "openai:m", vary={"coder": ["openai:alias"]}).score[0] == 1
    assert listing.requests[0]["max_tokens"] == 1


def test_at_concurrency_1_a_function_runs_in_the_callers_thread():
    mode, seen = contextvars.ContextVar("mode", default="unset"), set()
    mode.set("set")
    go(lambda prompt, images: seen.add((threading.current_thread(), mode.get())), count=3, concurrency=1)
    assert seen == {(threading.current_thread(), "set")}


@pytest.mark.slow
def test_so_no_grad_holds():
    torch = pytest.importorskip("torch", reason="needs the `local` extra")
    with torch.no_grad():
        assert go(lambda prompt, images: str(torch.is_grad_enabled()), concurrency=1).reply[0] == "False"

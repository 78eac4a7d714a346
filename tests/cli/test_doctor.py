"""`benchlib doctor MODEL`, against servers that each lack something."""

import base64
import io

import pytest
from commands import benchlib_here
from loopback import Response, completion, images_of
from PIL import Image, ImageColor

NAMES = {ImageColor.getrgb(name): name for name in ("red", "green", "blue", "yellow")}


def seeing(body, most=2):
    pictures = [Image.open(io.BytesIO(base64.b64decode(url.split(",")[1]))) for url in images_of(body)]
    return ", ".join(NAMES[picture.getpixel((0, 0))] for picture in pictures[:most]) or "43"


def doctor():
    """Each finding's verdict and evidence."""
    lines = benchlib_here("doctor", "openai:m").stdout.splitlines()[1:]
    return {line[:17].strip(): (line[17:22].strip(), line[22:]) for line in lines}


def test_a_sound_model_costs_ten_small_requests_each_time(server):
    server.answer = seeing
    verdicts = {what: verdict for what, (verdict, _) in doctor().items()}
    assert verdicts == {
        **dict.fromkeys(["answers", "sees one image", "sees several", "streams", "reports usage"], "yes"),
        **dict.fromkeys(["refuses options", "reasons"], "no"),
    }
    assert [body["max_tokens"] for body in server.requests] == [256] * 10
    doctor()
    assert len(server.requests) == 20


@pytest.mark.parametrize("guess", ["Green.", "Blue", "Red, green, blue or yellow.", "I see no image."])
def test_no_guess_passes_for_sight(guess, server):
    server.answer = lambda body: guess
    found = doctor()
    assert found["sees one image"][0] == found["sees several"][0] == "no"


@pytest.mark.parametrize("refuses", [False, True])
def test_a_server_that_takes_one_image(refuses, server):
    refusal = Response({"error": {"message": "At most 1 image(s) may be provided in one request."}}, 400)
    server.answer = lambda body: refusal if refuses and len(images_of(body)) > 1 else seeing(body, most=1)
    found = doctor()
    assert (found["sees one image"][0], found["sees several"][0]) == ("yes", "no")
    assert "join=true" in found["sees several"][1]


@pytest.mark.parametrize("where", ["inside the text", "in a field", "not sent"])
def test_where_the_reasoning_arrives(where, server):
    def answer(body):
        if where == "inside the text":
            return f"<think>Red or blue?</think>{seeing(body)}"
        if where == "not sent":
            return completion("", "length") if body["max_tokens"] < 7000 else seeing(body)
        return completion(seeing(body), reasoning_content="Red or blue?")

    server.answer = answer
    found = doctor()
    assert found["reasons"][0] == found["sees one image"][0] == "yes"
    assert where in found["reasons"][1]


@pytest.mark.parametrize("message", ["Unsupported parameter: top_k", "Bad request"])
def test_refused_options_and_missing_usage(message, server):
    def answer(body):
        if "top_k" in body:
            return Response({"error": {"message": message}}, 400)
        if body.get("stream"):
            return Response({"error": {"message": "stream is not supported"}}, 400)
        return Response({**completion(seeing(body)).body, "usage": None})

    server.answer = answer
    found = doctor()
    assert found["refuses options"] == ("yes", "top_k")
    assert found["streams"][0] == found["reports usage"][0] == "no"


def test_a_wrong_key_is_one_line_without_the_key(server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-to-be-printed")
    server.answer = lambda body: Response({"error": {"message": "Wrong: sk-not-to-be-printed"}}, 401)
    done = benchlib_here("doctor", "openai:m", fails=True)
    assert "does not accept the key" in done.stderr and "sk-not" not in done.stdout + done.stderr
    assert len(server.requests) == 1

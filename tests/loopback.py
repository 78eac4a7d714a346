"""A real HTTP server that speaks the chat-completions protocol and does what a test scripts."""

import contextlib
import json
import threading
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Response:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


@dataclass
class Stream:
    """Server-sent events, each a chunk or a raw line. With `cut`, the connection breaks after the last."""

    events: list
    cut: bool = False


class _ToTheCap(int):
    """The output tokens of a cut reply. The server reports the request's cap in their place, if it has one."""


RESET = object()  # close the connection without an answer
TO_THE_CAP = _ToTheCap(7)


def completion(text, finish="stop", **message):
    choice = {
        "index": 0,
        "finish_reason": finish,
        "message": {"role": "assistant", "content": text, **message},
    }
    usage = {"prompt_tokens": 11, "completion_tokens": TO_THE_CAP if finish == "length" else 7}
    return Response({"model": "served-model", "choices": [choice], "usage": usage})


def error(status, message="No.", headers=None, **fields):
    return Response({"error": {"message": message, **fields}}, status, headers or {})


def delta(finish=None, **fields):
    return {"model": "served-model", "choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def streamed(response, usage=True, size=3):
    """A completion as a Stream, with `size` characters to a chunk."""
    choice = response.body["choices"][0]
    events = [delta(role="assistant")]
    for name in ("reasoning", "reasoning_content", "refusal", "content"):
        text = choice["message"].get(name) or ""
        events += [delta(**{name: text[start : start + size]}) for start in range(0, len(text), size)]
    events.append(delta(choice["finish_reason"]))
    if usage and "usage" in response.body:
        events.append({"choices": [], "usage": response.body["usage"]})
    return Stream([*events, "data: [DONE]"])


def _last_user_content(body):
    return [message["content"] for message in body["messages"] if message["role"] == "user"][-1]


def prompt_of(body):
    content = _last_user_content(body)
    return content if isinstance(content, str) else "\n".join(p["text"] for p in content if "text" in p)


def images_of(body):
    content = _last_user_content(body)
    return [] if isinstance(content, str) else [p["image_url"]["url"] for p in content if "image_url" in p]


def _is_completion(answer):
    return isinstance(answer, Response) and isinstance(answer.body, dict) and answer.body.get("choices")


def _used_up(answer, body):
    usage = answer.body.get("usage") or {}
    cap = body.get("max_tokens") or body.get("max_completion_tokens")
    if not cap or usage.get("completion_tokens") is not TO_THE_CAP:
        return answer
    return replace(answer, body={**answer.body, "usage": {**usage, "completion_tokens": cap}})


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        is_listed = self.path.endswith("/models") and self.server.models is not None
        self.send_plain(Response({"data": self.server.models}) if is_listed else error(404))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.endswith("/api/show"):
            return self.send_plain(Response({"capabilities": self.server.capabilities}))
        self.server.requests.append(body)
        self.server.headers.append(self.headers)
        answer = self.server.answer(body)
        if answer is RESET:
            self.close_connection = True
            return
        if not isinstance(answer, Response | Stream):
            answer = completion(answer)
        if _is_completion(answer):
            answer = _used_up(answer, body)
        if body.get("stream") and self.server.streams and _is_completion(answer):
            answer = streamed(answer, usage="stream_options" in body)
        if isinstance(answer, Stream):
            self.send_stream(answer)
        else:
            self.send_plain(answer)

    def send_stream(self, stream):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for event in stream.events:
            line = event if isinstance(event, str) else f"data: {json.dumps(event)}"
            data = f"{line}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        if stream.cut:
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    def send_plain(self, answer):
        data = (answer.body if isinstance(answer.body, str) else json.dumps(answer.body)).encode()
        self.send_response(answer.status)
        for name, value in {"Content-Type": "application/json", **answer.headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def handle(self):
        with contextlib.suppress(ConnectionError, json.JSONDecodeError):  # a client that was killed
            super().handle()

    def log_message(self, *args):
        pass


class Loopback(ThreadingHTTPServer):
    """Set `answer` to a function from the request's body to text, a Response, a Stream or RESET.

    A completion is streamed where the request asks for that, unless `streams` is False.
    """

    streams = True
    models = None  # what GET /models lists, such as [{"id": "m"}]
    capabilities = ("completion", "vision")  # what Ollama's /api/show tells
    request_queue_size = 256
    block_on_close = False

    def __init__(self, answer=lambda body: "No idea.", port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.answer, self.requests, self.headers = answer, [], []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

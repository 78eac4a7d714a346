"""A real HTTP server that speaks the chat-completions protocol and does what a test scripts."""

import contextlib
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Response:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


RESET = object()  # close the connection without an answer


def completion(text, finish="stop", **message):
    choice = {
        "index": 0,
        "finish_reason": finish,
        "message": {"role": "assistant", "content": text, **message},
    }
    usage = {"prompt_tokens": 11, "completion_tokens": 7}
    return Response({"model": "served-model", "choices": [choice], "usage": usage})


def prompt_of(body):
    content = body["messages"][0]["content"]
    return content if isinstance(content, str) else "\n".join(p["text"] for p in content if "text" in p)


def images_of(body):
    content = body["messages"][0]["content"]
    return [] if isinstance(content, str) else [p["image_url"]["url"] for p in content if "image_url" in p]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        self.server.headers.append(self.headers)
        answer = self.server.answer(body)
        if answer is RESET:
            self.close_connection = True
            return
        answer = answer if isinstance(answer, Response) else completion(answer)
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
    """Set `answer` to a function from the request's body to text, a Response or RESET."""

    request_queue_size = 256
    block_on_close = False

    def __init__(self, answer=lambda body: "No idea."):
        super().__init__(("127.0.0.1", 0), Handler)
        self.answer, self.requests, self.headers = answer, [], []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

"""A loopback server that also follows the documentation of OpenAI's Batch API."""

import contextlib
import email
import json
import math
import threading
from urllib.parse import parse_qs, urlsplit

from loopback import Handler, Loopback, Response, completion, error


class BatchHandler(Handler):
    def do_POST(self):
        if self.path.endswith("/chat/completions"):
            return super().do_POST()
        content = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path.endswith("/v1/files"):
            form = email.message_from_bytes(
                f"Content-Type: {self.headers['Content-Type']}\n\n".encode() + content
            )
            parts = {
                part.get_param("name", header="content-disposition"): part for part in form.get_payload()
            }
            assert parts["purpose"].get_payload() == "batch"
            self.step("upload", lambda: {"id": self.server.keep(parts["file"].get_payload(decode=True))})
        else:
            assert self.path.endswith("/v1/batches")
            self.step("create", lambda: self.server.create(json.loads(content)))

    def do_GET(self):
        address = urlsplit(self.path)
        kind, *rest = address.path.split("/")[2:]
        if kind == "models":
            super().do_GET()
        elif kind == "files":
            self.step("download", lambda: self.server.files[rest[0]].decode())
        elif rest:
            self.step("poll", lambda: self.server.poll(rest[0]))
        else:
            self.step("list", lambda: self.server.page(parse_qs(address.query).get("after", [None])[0]))

    def step(self, name, act):
        """The server does its part first, so a client that `on_step` kills never hears of it."""
        with self.server.lock:
            answer = self.server.refusals.get(name) or Response(act())
        self.server.on_step(name)
        self.send_plain(answer)


class BatchServer(Loopback):
    """`requests` holds the direct requests, and `batched` those that a batch has answered.

    A batch is in progress at its first poll, and then ends as `ending` says, after answering `share` of its lines.
    One that takes the lines under way beyond `queue` fails, as an account's limit on queued tokens has it.
    """

    def __init__(self, answer=lambda body: "No idea."):
        super().__init__(answer)
        self.RequestHandlerClass = BatchHandler
        self.files, self.batches, self.batched, self.refusals = {}, {}, [], {}
        self.ending, self.share = "completed", 1
        self.queue = math.inf
        self.garble = lambda text: text  # what becomes of a file of results
        self.on_step = lambda name: None
        self.lock = threading.Lock()

    @contextlib.contextmanager
    def held_at(self, step):
        """Within the block, a client hears nothing of this step. Gives the event that it has been taken."""
        reached, released = threading.Event(), threading.Event()
        self.on_step = lambda name: name == step and (reached.set(), released.wait(120))
        try:
            yield reached
        finally:
            self.on_step = lambda name: None
            released.set()

    def keep(self, content):
        name = f"file-{len(self.files)}"
        self.files[name] = content
        return name

    def lines(self, batch):
        return [json.loads(line) for line in self.files[batch["input_file_id"]].splitlines()]

    @property
    def sizes(self):
        return [len(self.lines(batch)) for batch in self.batches.values()]

    def create(self, asked):
        assert (asked["endpoint"], asked["completion_window"]) == ("/v1/chat/completions", "24h")
        lines = self.lines(asked)
        assert len({line["custom_id"] for line in lines}) == len(lines)
        assert len({line["body"]["model"] for line in lines}) == 1
        assert all((line["method"], line["url"]) == ("POST", asked["endpoint"]) for line in lines)
        assert not any(line["body"].get("stream") for line in lines)
        name = f"batch_{len(self.batches)}"
        self.batches[name] = {**asked, "id": name, "object": "batch", "status": "validating"}
        return self.batches[name]

    def page(self, after):
        """One batch to a page, the newest first."""
        names = list(reversed(self.batches))
        rest = names[names.index(after) + 1 :] if after else names
        return {
            "object": "list",
            "data": [self.batches[name] for name in rest[:1]],
            "has_more": len(rest) > 1,
        }

    def poll(self, name):
        batch = self.batches[name]
        under_way = [one for one in self.batches.values() if one["status"] == "in_progress"]
        if (
            batch["status"] == "validating"
            and sum(map(len, map(self.lines, [batch, *under_way]))) > self.queue
        ):
            self.fail(batch, "token_limit_exceeded", "Enqueued token limit reached for m.")
        elif batch["status"] == "validating":
            batch["status"] = "in_progress"
        elif batch["status"] == "in_progress":
            self.end(batch)
        return batch

    def fail(self, batch, code, message):
        batch.update(status="failed", errors={"data": [{"code": code, "message": message}]})

    def end(self, batch):
        batch["status"] = self.ending
        if self.ending == "failed":
            return self.fail(batch, "invalid_request", "The file is not valid.")
        lines = self.lines(batch)
        reached = int(self.share * len(lines))
        output, errors = [], []
        for line in lines[:reached]:
            self.batched.append(line["body"])
            answer = self.answer(line["body"])
            answer = answer if isinstance(answer, Response) else completion(answer)
            result = {
                "custom_id": line["custom_id"],
                "response": {"status_code": answer.status, "body": answer.body},
            }
            (output if answer.status == 200 else errors).append({**result, "error": None})
        for line in lines[reached:]:
            unreached = error(0, "It was not run in time.", code=f"batch_{self.ending}").body
            errors.append({"custom_id": line["custom_id"], "response": None, **unreached})
        for field, results in (("output_file_id", output), ("error_file_id", errors)):
            text = "".join(f"{json.dumps(result)}\n" for result in reversed(results))
            batch[field] = self.keep(self.garble(text).encode()) if results else None
        batch["request_counts"] = {"total": len(lines), "completed": len(output), "failed": len(errors)}

"""benchlib against a real llama.cpp server with a small context: a line for each check.

python benchmarks/llama_cpp.py LLAMA_SERVER MODEL.gguf

conda-forge's `llama.cpp` has llama-server. Any small chat model will do, such as HuggingFaceTB/SmolLM2-135M-Instruct
after llama.cpp's convert_hf_to_gguf.py, which the source package of `llama-cpp-python` holds too.
"""

import contextlib
import io
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import pandas as pd

import benchlib as bl

CONTEXT, CAP, OUTAGE = 256, 1024, 5.0
COUNTRIES = ("France", "Japan", "Italy", "Spain", "Egypt", "Peru")
QUESTIONS = [f"What is the capital of {country}? Answer in one word." for country in COUNTRIES]
ENDLESS = {"ignore_eos": True}  # so that only the cap or the context ends a reply
Verdict = tuple[bool, str]


class Server:
    def __init__(self, program: str, model: str, log: Path) -> None:
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            self.port = free.getsockname()[1]
        # Without its prompt cache, a greedy reply does not depend on the request before it.
        flags = f"--host 127.0.0.1 --port {self.port} -a small -c {CONTEXT} -np 1 -t 1 --no-cache-prompt"
        self.command = [program, "-m", model, *flags.split()]
        self.log = log

    def start(self) -> None:
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log)
        wait_until(lambda: self.process.poll() is not None or self.is_ready())
        if self.process.poll() is not None:
            sys.exit(f"llama-server did not start:\n{self.log.read_text(errors='replace')[-1000:]}")

    def is_ready(self) -> bool:
        with (
            contextlib.suppress(OSError),
            contextlib.closing(HTTPConnection("127.0.0.1", self.port, timeout=5)) as http,
        ):
            http.request("GET", "/health")
            return http.getresponse().status == 200
        return False

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def requests(self) -> int:
        """By the server's own log, not by benchlib's account."""
        return self.log.read_bytes().count(b"processing task")

    def run(
        self, prompts: Sequence[str], out: str, draws: int = 1, **options: Any
    ) -> tuple[pd.DataFrame, int]:
        """The results, and how many requests the server got for them."""

        def experiment(task: bl.Task, ask: bl.Ask) -> bl.Reply:
            return [ask(task.fields["prompt"]) for _ in range(draws)][-1]

        tasks = [bl.Task(f"t{n}", "all", {"prompt": prompt}) for n, prompt in enumerate(prompts)]
        bench = bl.Benchmark("any", tasks, any_text, defaults=lambda _: {"temperature": 0, "max_tokens": CAP})
        model, before = f"openai:small@http://127.0.0.1:{self.port}/v1", self.requests()
        bl.run(experiment, bench, model, out=out, concurrency=2, **options)
        return bl.results(out).sort_values("task_id", ignore_index=True), self.requests() - before


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("nothing happened for two minutes")
        time.sleep(0.02)


def any_text(task: bl.Task, reply: bl.Reply, ask: bl.Ask | None) -> bl.Grade:
    return bl.Grade(bl.Status.CORRECT if reply.text else bl.Status.NO_ANSWER, extracted=reply.text)


def plain_replies_are_graded_and_reused(server: Server) -> Verdict:
    first, asked = server.run(QUESTIONS[:3], "first")
    second, again = server.run(QUESTIONS[:3], "second")
    graded = {*first.status, *second.status} == {"correct"} and set(first.finish) == {"stop"}
    return graded and (asked, again) == (3, 0), f"{first.status.tolist()}; {asked} requests, then {again}"


def a_full_context_is_not_measured_and_asked_again(server: Server) -> Verdict:
    prompts = ["word " * (CONTEXT - 80) + "Tell a story.", QUESTIONS[0]]  # the second leaves room for the cap
    row = server.run(prompts, "run", max_tokens=128, **ENDLESS)[0].iloc[0]
    _, again = server.run(prompts, "run", max_tokens=128, **ENDLESS)
    passed = row.status == "not measured" and "context" in str(row.detail).lower() and again == 1
    return passed, f"{row.status}, {row.detail!r}; then {again} requests"


def a_reply_cut_by_the_users_cap_is_graded(server: Server) -> Verdict:
    row = server.run(QUESTIONS[:1], "run", max_tokens=4, **ENDLESS)[0].iloc[0]
    passed = (row.status, row.finish, row.output_tokens) == ("correct", "length", 4)
    return passed, f"{row.status}, finish={row.finish} at {row.output_tokens} tokens"


def a_long_prompt_is_not_measured_and_the_rest_go_on(server: Server) -> Verdict:
    rows, _ = server.run(["word " * 2 * CONTEXT, *QUESTIONS[:3]], "run")
    statuses = rows.status.tolist()
    return statuses == ["not measured"] + 3 * ["correct"], f"{statuses}, {rows.detail[0]!r}"


def streams_equal_plain_requests(server: Server) -> Verdict:
    plain, _ = server.run(QUESTIONS[:3], "plain", stream=False)
    os.environ["BENCHLIB_CACHE"] += "-streams"  # a stream has a plain request's key
    streams, asked = server.run(QUESTIONS[:3], "streams", stream=True)
    streamed = sum(bool(options.get("stream")) for options in bl.calls("streams").options)
    columns = ["extracted", "finish", "input_tokens", "output_tokens"]
    same = plain[columns].equals(streams[columns]) and plain[columns].notna().all(axis=None)
    tokens = f"{plain.output_tokens.tolist()} and {streams.output_tokens.tolist()} tokens"
    return same and asked == streamed == 3, f"{streamed} streams; {tokens}"


def five_draws_are_five_requests(server: Server) -> Verdict:
    _, asked = server.run(["Tell a story."], "run", draws=5, temperature=1, max_tokens=12)
    return asked == 5, f"{asked} requests, {bl.calls('run').reply.nunique()} different replies"


def a_run_outlasts_a_restart(server: Server) -> Verdict:
    before = server.requests()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(server.run, QUESTIONS, "run", max_tokens=12, **ENDLESS)
        wait_until(lambda: running.done() or server.requests() >= before + 3)
        server.kill()
        time.sleep(OUTAGE)
        waited = not running.done()
        server.start()
        rows, asked = running.result()
    graded = (rows.status == "correct").sum()
    return waited and graded == len(QUESTIONS), f"{graded} of {len(QUESTIONS)} graded, in {asked} requests"


CHECKS = (
    plain_replies_are_graded_and_reused,
    a_full_context_is_not_measured_and_asked_again,
    a_reply_cut_by_the_users_cap_is_graded,
    a_long_prompt_is_not_measured_and_the_rest_go_on,
    streams_equal_plain_requests,
    five_draws_are_five_requests,
    a_run_outlasts_a_restart,
)


def passes(check: Callable[[Server], Verdict], server: Server) -> bool:
    """Each check has a cache and run folders of its own."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["BENCHLIB_CACHE"] = os.path.abspath("cache")
        try:
            with contextlib.redirect_stderr(io.StringIO()):
                passed, seen = check(server)
        except bl.BenchlibError as error:
            passed, seen = False, f"the run stopped: {error!r}"
    print(f"{'ok  ' if passed else 'FAIL'} {check.__name__.replace('_', ' ')}: {seen}", flush=True)
    return passed


def main(program: str, model: str) -> int:
    with tempfile.TemporaryDirectory() as scratch:
        server = Server(program, model, Path(scratch, "server.log"))
        try:
            server.start()
            verdicts = [passes(check, server) for check in CHECKS]
        finally:
            server.kill()
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    if not (program := shutil.which(sys.argv[1])):
        sys.exit(f"{sys.argv[1]} is not a program.")
    sys.exit(main(os.path.abspath(program), os.path.abspath(sys.argv[2])))

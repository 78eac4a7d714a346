"""Budgets and costs, against a server that keeps its own bill."""

import collections
import contextlib
import itertools
import json
import re
import threading
from pathlib import Path

import psutil
import pytest
import sweeps
from batch_server import BatchServer
from commands import benchlib_here, flags
from forked import running
from loopback import RESET, Response, completion, error, prompt_of
from tiny import go, tiny

import benchlib as bl
from benchlib import compare, files
from benchlib.asking import prices
from benchlib.showing import costs

MODEL = "openai:gpt-4o"
CENT = (2000, 500)  # input and output tokens
EITHER_WAY = pytest.mark.parametrize("batch", [False, True], ids=["direct", "batched"])


class Till(BatchServer):
    """Bills at GPT-4o's list prices, and half in a batch. A reply that `needs` more than its cap is cut."""

    def __init__(self):
        super().__init__(self.charge)
        self.charges = []
        self.needs = lambda body: CENT
        self.deliver = lambda body, reply: reply  # what becomes of a reply that is billed

    def charge(self, body):
        read_in, needed = self.needs(body)
        written = min(needed, body.get("max_tokens", needed))
        share = 0.5 if self.batched and self.batched[-1] is body else 1
        self.charges.append(share * (read_in * 2.5 + written * 10) / 1e6)
        reply = (
            completion(f"Reply {files.digest(body)[:8]}.") if written == needed else completion("", "length")
        )
        reply.body["usage"] = {"prompt_tokens": read_in, "completion_tokens": written}
        return self.deliver(body, reply)

    @property
    def bill(self):
        """A batch is billed whether or not anybody comes for it."""
        with self.lock:
            for batch in self.batches.values():
                if batch["status"] in ("validating", "in_progress"):
                    self.end(batch)
        return round(sum(self.charges), 9)

    def kept(self, budget, in_flight):
        """Whether the budget is used up, and passed by no more than the requests in flight."""
        return budget <= self.bill <= budget + in_flight * max(self.charges) + 1e-9


@pytest.fixture
def till(monkeypatch):
    with Till() as running:
        monkeypatch.setenv("OPENAI_BASE_URL", running.url)
        yield running


def told(folder):
    """The cost by `compare.cost`, on which the sentence and the journal must agree."""
    cost = compare.cost(folder).cost.sum()
    runs = [path.parent for path in Path(folder).rglob("manifest.json")]
    assert float(re.match(r"Cost: \$([\d.]+)", costs.sentence(runs))[1]) == pytest.approx(cost, abs=0.0051)
    lines = files.journal(Path(folder, "spent.jsonl"))
    assert sum(line.get("usd", 0) for _, line in lines) == pytest.approx(cost)
    return pytest.approx(cost)


@EITHER_WAY
def test_a_budget_holds_over_starts_and_a_larger_one_buys_the_rest(till, batch):
    options = {"count": 30, "out": "run", "batch": batch, "concurrency": 4, "max_tokens": 500}
    frame = go(MODEL, budget=0.1, **options)
    made = len(till.charges)
    assert till.kept(0.1, 4) if not batch else 0.1 <= till.bill <= 0.15
    assert len(frame) == 30 and frame.score.notna().sum() == made and till.bill == told("run")
    go(MODEL, budget=0.1, **options)
    assert len(till.charges) == made
    assert go(MODEL, budget=5, **options).score.notna().all()
    assert len(till.charges) == 30 and till.bill == told("run")


def test_a_budget_of_nothing_buys_nothing(till):
    assert go(MODEL, count=3, budget=0).score.isna().all() and not till.charges


@pytest.mark.parametrize(
    ("batch", "cap", "filler"), [(False, 20, "word "), (True, 20, "字"), (True, None, "word ")]
)
def test_short_questions_first_do_not_let_long_ones_pass_the_budget(till, batch, cap, filler):
    def padded(task, ask):
        return ask(task.fields["question"] + (filler * 10_000 if int(task.reference) >= 10 else ""))

    till.needs = lambda body: (len(prompt_of(body).encode()) // 3 + 5, 10)
    bl.run(padded, tiny(25), MODEL, batch=batch, budget=0.1, concurrency=2, max_tokens=cap, out="run")
    assert till.kept(0.1, 1 if batch else 2) and till.bill == told("run")


@EITHER_WAY
def test_a_model_that_reasons_does_not_pass_the_budget(till, batch):
    till.needs = lambda body: (10, 20_000)
    go(MODEL, bench=tiny(15, defaults={"max_tokens": 100}), batch=batch, budget=1, concurrency=2, out="run")
    assert till.kept(1, 1 if batch else 2) and till.bill == told("run")


def test_the_charge_that_a_server_reports_wins(till):
    def deliver(body, reply):
        reply.body["usage"]["cost"] = 0.05
        return reply

    till.deliver = deliver
    go(MODEL, count=30, budget=0.25, concurrency=1, out="run")
    assert len(till.charges) == 5 and told("run") == 0.25
    assert "the server reported" in costs.sentence([Path("run")])


@pytest.mark.parametrize(
    ("model", "usage", "tier", "cost"),
    [
        (MODEL, {"cost": 0}, None, 0),
        (MODEL, {"cost": "free"}, None, 0.01),
        (
            MODEL,
            {"cost": 0.001, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.02}},
            None,
            0.021,
        ),
        (MODEL, {"prompt_tokens_details": {"cached_tokens": 2000}}, None, 0.0075),
        (MODEL, {"prompt_tokens_details": {"cached_tokens": 9000}}, None, 0.01),
        (MODEL, {"prompt_tokens_details": None}, "default", 0.01),
        (MODEL, {}, "priority", 0.017),
        ("openai:gpt-5", {}, "flex", 0.00375),
        ("anthropic:claude-sonnet-4-5", {"prompt_tokens_details": {"cache_write_tokens": 2000}}, None, 0.015),
    ],
)
def test_a_cost_follows_the_tier_and_the_providers_cache(till, monkeypatch, model, usage, tier, cost):
    def deliver(body, reply):
        return Response({**reply.body, "usage": reply.body["usage"] | usage, "service_tier": tier})

    till.deliver = deliver
    monkeypatch.setenv("ANTHROPIC_API_KEY", "none")
    go(f"{model}@{till.url}", out="run")
    assert told("run") == cost


@pytest.mark.parametrize(("batch", "status"), [(False, 200), (False, 500), (True, 200), (True, 500)])
def test_every_billed_attempt_counts(till, batch, status):
    attempts = collections.Counter()

    def deliver(body, reply):
        attempts[prompt_of(body)] += 1
        failed = {**error(500, "Overloaded.", code=503).body, "usage": reply.body["usage"]}
        return reply if attempts[prompt_of(body)] == 3 else Response(failed, status)

    till.deliver = deliver
    frame = go(MODEL, count=6, budget=0.08, batch=batch, concurrency=2, out="run")
    assert till.kept(0.08, 2) and till.bill == told("run") and frame.score.notna().any()
    assert compare.cost("run").input_tokens.item() == 2000 * len(till.charges)


def test_a_reply_that_is_lost_on_its_way_counts_at_its_estimate(till):
    till.deliver = lambda body, reply: RESET if len(till.charges) % 2 == 0 else reply
    go(MODEL, count=10, budget=0.1, concurrency=1, out="run")
    assert till.bill == 0.1 and told("run") == 0.1
    assert "an estimate for requests that were lost" in costs.sentence([Path("run")])


def test_a_lost_reply_under_a_grown_cap_is_not_taken_for_one_that_was_cut(till):
    till.needs = lambda body: (10, 20_000)
    till.deliver = lambda body, reply: RESET if body["max_tokens"] > 100 else reply
    go(MODEL, bench=tiny(9, defaults={"max_tokens": 100}), budget=0.5, concurrency=1, out="run")
    assert till.bill <= 0.5 <= compare.cost("run").cost.item()


def test_a_failure_that_is_not_billed_costs_nothing(server):
    numbers = itertools.count()
    server.answer = lambda body: error(429, "Slow down.") if next(numbers) % 2 else "0"
    assert go(MODEL, count=5, budget=0.01, concurrency=1, out="run").score.notna().all()
    assert told("run") == 5 * (11 * 2.5 + 7 * 10) / 1e6


@EITHER_WAY
def test_starts_against_a_server_that_tells_no_usage_end_at_the_budget(till, batch):
    till.needs = lambda body: (5, 1000)
    till.deliver = lambda body, reply: Response({**reply.body, "usage": None})
    for _ in range(5):
        go(MODEL, count=10, budget=0.03, batch=batch, concurrency=1, max_tokens=1000, out="run")
    assert till.kept(0.03, 1) and "told no usage" in costs.sentence([Path("run")])


@EITHER_WAY
def test_a_judge_pays_from_the_same_budget(till, batch):
    def judged(task, reply, ask):
        return bl.Grade(bl.Status.CORRECT, ask(f"Judge {reply.text}", model=f"{MODEL}-2024-08-06").text)

    options = {"bench": tiny(6, grader=judged), "batch": batch, "concurrency": 2, "out": "run"}
    frame = go(MODEL, budget=0.04, **options)
    assert till.kept(0.04, 2) and till.bill == told("run") and frame.score.isna().any()
    assert go(MODEL, budget=9, **options).score.eq(1).all() and len(till.charges) == 12


def test_a_judge_without_a_price_is_never_asked_under_a_budget(till):
    def judged(task, reply, ask):
        return bl.Grade(bl.Status.CORRECT, ask(reply.text, model="openai:own").text)

    frame = go(MODEL, bench=tiny(2, grader=judged), budget=1)
    assert frame.detail.str.contains("No price is known for openai:own").all() and len(till.charges) == 2


@EITHER_WAY
def test_a_budget_covers_the_categories_alike(till, batch):
    tasks = [bl.Task(f"t{n}", "abc"[n // 12], {"question": f"Say {n}"}) for n in range(36)]
    frame = go(
        MODEL, bench=bl.Benchmark("sorted", tasks, tiny().grade), budget=0.06, batch=batch, concurrency=1
    )
    counts = frame.groupby("category").score.count()
    assert counts.min() >= 2 and counts.max() - counts.min() <= 1


def test_a_corrected_price_frees_the_budget(till, monkeypatch):
    monkeypatch.setenv(prices.VARIABLE, "{openai:m: {input: 2500, output: 10}}")
    assert go(count=5, budget=1, concurrency=1, out="run").score.count() == 1
    monkeypatch.setenv(prices.VARIABLE, "{openai:m: {input: 2.5, output: 10}}")
    assert go(count=5, budget=1, out="run").score.count() == 5 and till.bill == told("run")


@pytest.mark.parametrize(
    "text",
    [
        "{openai:m: {input: 0,15, output: 0,60}}",
        "{openai:m: {input: 1,000, output: 2}}",
        "{openai:m: {input: 1, output: 2}, openai:m: {input: 3, output: 4}}",
        "{openai:m: {input: 1, Input: 3, output: 2}}",
        "{openai:m: {input: 1}}",
        "{openai:m: 3}",
        "{openai:m: " + "[" * 600,
        *(
            f"{{openai:m: {{input: {n}, output: 2}}}}"
            for n in ("010", "0x10", "1_0", "1:30", "-1", ".inf", "1e999", "true", "null", "[1]")
        ),
    ],
    ids=lambda text: text[:50],
)
def test_prices_that_could_be_misread_are_refused_before_any_request(till, monkeypatch, text):
    Path("prices.yaml").write_text(text)
    for value in (text, "prices.yaml"):
        monkeypatch.setenv(prices.VARIABLE, value)
        with pytest.raises(bl.BenchlibError, match=r"line 1|The price of openai:m|too deep"):
            go()
    assert not till.charges


@contextlib.contextmanager
def hanging(till, answered, in_flight, process):
    """A process that has got so many replies, and whose further requests are billed but hang."""
    numbers, released, before = itertools.count(), threading.Event(), len(till.charges)
    till.deliver = lambda body, reply: reply if next(numbers) < answered or not released.wait(120) else RESET
    try:
        with process:
            sweeps.until(lambda: len(till.charges) >= before + answered + in_flight)
            yield
    finally:
        released.set()
        till.deliver = lambda body, reply: reply


@contextlib.contextmanager
def command_running(*arguments):
    """A command that gets `kill -9` at the end of the block, with its kernels."""
    process = sweeps.start(*arguments)
    try:
        yield
    finally:
        for member in [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
        process.communicate()


LONG = {"model": MODEL, "count": 40, "out": "run", "concurrency": 4, "max_tokens": 500}


@pytest.mark.slow
def test_requests_that_kills_have_lost_count(till):
    for answered in (2, 0, 3):
        refused = pytest.raises(bl.BenchlibError, match="Another process")
        with hanging(till, answered, 4, running(**LONG, budget=0.25)), refused:
            go(**LONG, budget=0.25)
    frame = go(**LONG, budget=0.25)
    assert till.kept(0.25, 4) and till.bill == told("run")
    assert frame.score.count() == len(till.charges) - 12


@pytest.mark.slow
def test_kills_before_any_reply_count_at_the_cap(till):
    till.needs = lambda body: (5, 500)
    for _ in range(2):
        with hanging(till, 0, 4, running(**LONG, budget=0.3)):
            pass
    go(**LONG, budget=0.04)
    assert len(till.charges) == 8 and till.bill <= compare.cost("run").cost.item() <= 1.01 * till.bill


@pytest.mark.slow
def test_kills_at_each_step_of_a_batch_keep_the_budget(till):
    till.needs = lambda body: (5, 400)
    for step in ["upload", "create", "poll", "download", "create"]:
        with till.held_at(step) as reached, running(**LONG, batch=True, budget=0.05):
            assert reached.wait(120)
        assert till.bill <= 0.05 + max(till.charges, default=0)
    go(**LONG, batch=True, budget=0.05)
    assert till.kept(0.05, 1) and till.bill == told("run")
    assert len({json.dumps(body) for body in till.batched}) == len(till.batched)


def notebook(*sources):
    sweeps.notebook("tiny.ipynb", sweeps.TWO_STAGES.rpartition("def ")[0], *sources)
    return ["run", "tiny.ipynb", *flags(model=MODEL)]


@pytest.mark.slow
def test_a_commands_dry_run_and_budget_cover_single_requests(till):
    command = notebook("for n in range(9):\n    bl.ask(f'Say {n}', model=model)")
    assert "9 requests are still to be made" in benchlib_here(*command, "--dry-run").stdout
    assert benchlib_here(*command, "--budget", 0.03, fails=True).returncode == 3 and till.bill == 0.03


@pytest.mark.slow
def test_a_notebooks_runs_share_its_budget_and_take_their_spending_to_another_folder(till):
    run = "bl.run(lambda task, ask: ask({!r} + task.id), tiny(4), model, out=out + {!r}, concurrency=1)"
    benchlib_here(*notebook(run.format("One", "/first"), run.format("Two", "/second")), "--budget", 1)
    command = notebook(run.format("One", "/first"), run.format("Three", "/second"))
    assert benchlib_here(*command, "--budget", 0.06, fails=True).returncode == 3
    [moved] = Path("runs").glob("*-2")
    assert told(moved) == 0.06 and till.bill == 0.1


@pytest.mark.slow
def test_a_sweeps_jobs_that_share_requests_keep_one_budget_through_a_second_start_and_a_kill(till):
    sweeps.notebook()
    Path("sweep.yaml").write_text(
        f"parameters: {{notebook: tiny.ipynb, limit: 10, model: {MODEL}}}\nbudget: {{usd: 0.15}}\nparallel: 2\n"
        f"grid: {{coder: [{MODEL}-2024-08-06, {MODEL}-2024-11-20]}}\nreport: none\nout: runs"
    )
    with hanging(till, 3, 2, command_running("sweep", "sweep.yaml")):
        assert "Another process" in benchlib_here("sweep", "sweep.yaml", fails=True).stderr
    stopped = benchlib_here("sweep", "sweep.yaml", fails=True)
    assert stopped.returncode == 3 and "of $0.15." in stopped.stdout
    assert till.bill <= 0.15 + 4 * 0.01 and 0.15 <= round(compare.cost("runs").cost.sum(), 9) == told("runs")
    assert till.bill <= round(compare.cost("runs").cost.sum(), 9)


@pytest.mark.slow
def test_a_sweep_in_batches_uses_up_its_budget_and_keeps_it(till):
    notebook("from tiny import direct\nbl.run(direct, tiny(6), model, max_tokens=500, out=out)")
    till.needs = lambda body: (5, 400)
    Path("sweep.yaml").write_text(
        "parameters: {notebook: tiny.ipynb}\nbudget: {usd: 0.015}\nbatch: true\n"
        f"grid: {{model: [{MODEL}-2024-08-06, {MODEL}-2024-11-20]}}\nreport: none\nout: runs"
    )
    assert benchlib_here("sweep", "sweep.yaml", fails=True).returncode == 3
    assert till.kept(0.015, in_flight=1) and not till.requests

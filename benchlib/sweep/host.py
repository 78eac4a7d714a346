"""Runs one cell, on a thread of the sweep or of a Dask worker, and carries its kernel's messages."""

import ast
import contextlib
import json
import re
import socket
import tempfile
import threading
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

# Reports need it, and pyarrow 25 crashes if a thread that later ends is the first to load it (apache/arrow#50471).
import pandas  # noqa: F401

from benchlib import files
from benchlib.asking import without_keys
from benchlib.core import BenchlibError
from benchlib.notebook import execute
from benchlib.sweep import kernel

Tell = Callable[[dict[str, Any]], str]


@dataclass(frozen=True)
class Order:
    """All that travels to a worker. It holds no key and no environment."""

    job: execute.Job
    rehearse: bool
    cwd: Path
    cache: Path


@dataclass
class Outcome:
    error: str = ""
    refused: bool = False  # the ledger turned a request down
    notices: list[str] = field(default_factory=list)
    # What a rehearsal finds. Requests are keys, each with its model.
    now: dict[str, str] = field(default_factory=dict)
    later: dict[str, str] = field(default_factory=dict)  # they come after replies that are not yet made
    uncounted: str = ""  # why there may be more
    finished: bool = False


def work(order: Order, tell: Tell, worker: str = "") -> Outcome:
    """Never raises: whatever goes wrong is this cell's alone."""
    outcome, found = Outcome(), []
    sender = {"cell": order.job.out.name, "attempt": uuid.uuid4().hex, "worker": worker}

    def answer(message: dict[str, Any]) -> str:
        if message["action"] == "found":
            found.append(message)
            return "go"
        word = tell(message | sender)
        outcome.refused |= word not in ("go", "wait", "made", "interrupt", "gone")
        return word

    try:
        if answer({"action": "begin"}) != "go":
            raise KeyboardInterrupt
        order.job.check_keys()
        job = replace(order.job, path=order.cwd / order.job.path, out=order.cwd / order.job.out)
        if order.rehearse:
            _rehearse(job, order, answer, found, outcome)
        else:
            kernel.wait_for_lock(job.out, "notebook")
            _execute(job, order, answer, outcome.notices)
    except KeyboardInterrupt:
        outcome.error = "Interrupted."
    except Exception as error:
        outcome.error = str(error) if isinstance(error, BenchlibError) else f"{type(error).__name__}: {error}"
    outcome.error, outcome.uncounted = without_keys(outcome.error), without_keys(outcome.uncounted)
    return outcome


def _execute(job: execute.Job, order: Order, answer: Tell, notices: list[str], **settings: str) -> None:
    said: list[str] = []
    try:
        with _listening(answer) as address:
            launcher = ["-P", "-m", kernel.__name__, json.dumps({"address": address, **settings})]
            variables = {"BENCHLIB_CACHE": str(order.cache)}
            run = execute.play if order.rehearse else execute.execute
            run(job, execute.Kernel(launcher, variables, order.cwd, said.append))
    finally:  # without the progress bars, which redraw their line
        notices += [without_keys(line) for line in "".join(said).split("\n") if line and "\r" not in line]


@contextlib.contextmanager
def _listening(answer: Tell) -> Iterator[str]:
    """A socket for one kernel, in a folder that only this user can enter."""

    def serve() -> None:
        with contextlib.suppress(OSError, ValueError):
            connection, _ = server.accept()
            with connection, connection.makefile("r", encoding="utf-8") as lines:
                for line in lines:
                    connection.sendall(files.encode(answer(json.loads(line))))

    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        socket.socket(socket.AF_UNIX) as server,
    ):
        server.bind(address := f"{folder}/sweep")
        server.listen()
        server.settimeout(300)
        threading.Thread(target=serve, daemon=True).start()
        yield address


def _rehearse(job: execute.Job, order: Order, answer: Tell, found: list[Any], outcome: Outcome) -> None:
    notebook = execute.read(job.path)
    is_current = _is_reported(notebook, job.out)
    notebook.cells = notebook.cells[: _last_run(notebook) + 1]
    order.cache.mkdir(parents=True, exist_ok=True)
    # Inside the cache, so that images are linked and not copied.
    with tempfile.TemporaryDirectory(prefix=".rehearsal-", dir=order.cache) as scratch:
        copy = Path(scratch, "out")
        files.write(path := Path(scratch, job.path.name), files.encode(notebook))
        try:
            trial = execute.Job(path, {**job.values, "out": str(copy)}, copy)
            _execute(trial, order, answer, [], copy=str(copy), real=str(job.out))
        except BenchlibError as error:
            told = re.sub(r" \(see .*failed.ipynb\)$", "", str(error)).replace(str(copy), str(order.job.out))
            guessed = any(run["now"] for run in found) and not found[-1].get("mistake")
            if not guessed and not isinstance(error, execute.NotebookCrashed):
                raise BenchlibError(told) from None
            outcome.uncounted = told
    for run in found:
        outcome.now |= dict(run["now"])
        outcome.later |= dict(run["later"])
        outcome.uncounted = run["problem"] or outcome.uncounted
    lacks = outcome.now or outcome.uncounted or not found or any(run["changes"] for run in found)
    outcome.finished = is_current and not lacks


def _is_reported(notebook: Any, out: Path) -> bool:
    """Whether the folder's report comes from this notebook, and from the grades as they are."""
    if not (out / "report.html").exists() or not (out / "notebook.ipynb").exists():
        return False
    cells = execute.read(out / "notebook.ipynb").cells
    sources = [cell.source for cell in cells if "injected-parameters" not in cell.metadata.get("tags", ())]
    written = (out / "report.html").stat().st_mtime_ns
    return sources == [cell.source for cell in notebook.cells] and all(
        path.stat().st_mtime_ns <= written for path in out.rglob("grades.jsonl")
    )


def _last_run(notebook: Any) -> int:
    """The last cell that can make a request; the charts after it need no rehearsal. If in doubt, the very last."""

    def starts_run(tree: ast.AST) -> bool:
        calls = [ast.unparse(node.func) for node in ast.walk(tree) if isinstance(node, ast.Call)]
        return any(re.fullmatch(r"(.*\.)?run|((bl|benchlib)\.)?grade", call) for call in calls)

    last = end = len(notebook.cells) - 1
    for place, cell in enumerate(notebook.cells):
        if cell.cell_type == "code":
            try:
                tree = ast.parse(cell.source)
            except SyntaxError:
                return end
            if any(starts_run(n) for n in ast.walk(tree) if isinstance(n, ast.FunctionDef | ast.Lambda)):
                return end
            last = place if starts_run(tree) else last
    return last

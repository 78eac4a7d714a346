"""The warm process: reads jobs as JSON lines, forks for each, and enforces the limits from outside the fork.

It runs as a script with an empty environment, and imports no benchlib.
"""

import contextlib
import gc
import io
import json
import math
import os
import resource
import runpy
import select
import shutil
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NoReturn

# These modules' hooks would triple the cost of a fork. The worker has one thread, and a fork seeds `random`.
register, os.register_at_fork = os.register_at_fork, lambda **hooks: None
import random  # noqa: E402
import tempfile  # noqa: E402
import threading  # noqa: E402, F401

os.register_at_fork = register

MAX_OUTPUT = 10_000  # bytes of printed text that are kept
MAX_FILE = 64 << 20  # bytes in a scratch file or in a harness's result
TICK = 0.1  # seconds between two looks at a running fork
READY = b"ready\n"
Enter = Sequence[Callable[[], object]]  # the steps that confine a fork


class Capped(io.RawIOBase):
    """Takes any amount of output and keeps its start."""

    kept = b""

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self.kept += bytes(data[: MAX_OUTPUT - len(self.kept)])
        return len(data)


# Only forks use these, each its own copy.
OUTPUT, NO_INPUT = Capped(), io.TextIOWrapper(io.BytesIO())
PRINTED = io.TextIOWrapper(io.BufferedWriter(OUTPUT), errors="replace")


def child(main: Callable[..., Any], job: dict[str, Any], enter: Enter, pipe: int, seal: bytes) -> NoReturn:
    """In the fork. A result counts only between two seals, so neither an exit code nor a print can pass."""
    leave, dumps, write = os._exit, json.JSONEncoder().encode, os.write
    try:
        try:
            limit(job)
            null = os.open(os.devnull, os.O_RDWR)
            for stream in range(3):
                os.dup2(null, stream)
            for step in enter:
                step()
            os.closerange(3, pipe)
            os.closerange(pipe + 1, 256)
        except BaseException as error:
            write(pipe, f"{type(error).__name__}: {error}".encode())
            raise
        write(pipe, READY)
        random.seed(0)
        sys.stdin, sys.stdout, sys.stderr = NO_INPUT, PRINTED, PRINTED
        try:
            result = {"failure": None, "value": main(**job["arguments"])}
        except MemoryError:
            result = {"failure": "out of memory", "detail": f"Needed more than {job['memory'] >> 20} MB."}
        except BaseException as error:
            result = {"failure": "crash", "detail": f"{type(error).__name__}: {error}"[:1000]}
        with contextlib.suppress(ValueError):  # the code closed it
            PRINTED.flush()
        data = seal + dumps({**result, "output": OUTPUT.kept.decode(errors="replace")}).encode() + seal
        while data:
            data = data[write(pipe, data) :]
    finally:
        leave(0)


def limit(job: dict[str, Any]) -> None:
    os.setpgid(0, 0)
    cpu = math.ceil(job["seconds"] + 0.1)  # ends a fork whose worker is gone
    limits = {resource.RLIMIT_CPU: cpu, resource.RLIMIT_FSIZE: MAX_FILE, resource.RLIMIT_CORE: 0}
    if sys.platform == "linux":
        limits[resource.RLIMIT_AS] = job["memory"] + job["warm"]
    elif not job.get("program"):
        limits[resource.RLIMIT_NPROC] = 0
    for kind, wanted in limits.items():
        most = resource.getrlimit(kind)[1]
        value = wanted if most == resource.RLIM_INFINITY else min(wanted, most)
        resource.setrlimit(kind, (value, value))


def vitals(pid: int) -> tuple[float, float, int]:
    """A running fork's CPU time, how far it counts as asleep (0 to 1), and memory that no rlimit bounds."""

    def stat(path: str) -> list[bytes]:
        with open(f"/proc/{pid}/{path}", "rb") as file:
            return file.read().rpartition(b")")[2].split()

    if sys.platform == "linux":
        with contextlib.suppress(OSError, IndexError):  # a thread has just ended
            cpu = sum(map(int, stat("stat")[11:13])) / os.sysconf("SC_CLK_TCK")
            states = (stat(f"task/{thread}/stat")[0] for thread in os.listdir(f"/proc/{pid}/task"))
            return cpu, float(all(state not in (b"R", b"D") for state in states)), 0
    else:
        import psutil

        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            # Sleeping cannot be told from waiting for a CPU here, so a small share of all time counts.
            return sum(process.cpu_times()[:2]), 0.1, process.memory_info().rss
    return 0, 0, 0


def family(pid: int) -> list[int]:
    """The fork and the programs that it has started."""
    import psutil

    with contextlib.suppress(psutil.Error):
        return [pid, *(process.pid for process in psutil.Process(pid).children())]
    return [pid]


def watch(pid: int, pipe: int, seal: bytes, job: dict[str, Any]) -> tuple[bytes, str | None, int, float]:
    """What the fork wrote, the limit at which it was stopped, its exit code and its CPU time.

    Time spent waiting for a busy CPU is not held against it.
    """
    data, stopped, asleep, seconds = bytearray(), None, 0.0, job["seconds"]
    start = checked = time.monotonic()
    while not stopped and not data.endswith(seal):
        if select.select([pipe], [], [], TICK)[0]:
            if not (chunk := os.read(pipe, 1 << 20)):
                break
            data += chunk
        if len(data) > MAX_FILE:
            stopped = "crash"
        elif (now := time.monotonic()) - checked >= TICK:
            cpus, sleeps, memories = zip(
                *map(vitals, family(pid) if job.get("program") else [pid]), strict=True
            )
            cpu, sleeping, memory = sum(cpus), min(sleeps), sum(memories)
            asleep, checked = asleep + sleeping * min(now - checked, 2 * TICK), now
            if memory > job["memory"]:
                stopped = "out of memory"
            elif cpu > seconds or asleep > seconds + 1 or now - start > 30 * seconds + 10:
                stopped = "timeout"
    # The pipe closes as the process ends, so this changes no exit code. It ends whatever is left.
    for kill in (os.killpg, os.kill):
        with contextlib.suppress(OSError):
            kill(pid, signal.SIGKILL)
    _, status, usage = os.wait4(pid, 0)
    return bytes(data), stopped, os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime


def run(main: Callable[..., Any], job: dict[str, Any], enter: Enter) -> dict[str, Any]:
    seal = os.urandom(16).hex().encode()
    ours, theirs = os.pipe()
    if not (pid := os.fork()):
        child(main, job, enter, theirs, seal)
    os.close(theirs)
    data, stopped, code, cpu = watch(pid, ours, seal, job)
    os.close(ours)

    if not data.startswith(READY):
        return {"error": data.decode(errors="replace") or f"its fork ended with code {code}"}
    if stopped == "timeout" or cpu > job["seconds"] or code == -signal.SIGPROF:  # a harness's own timer
        return {"failure": "timeout", "detail": f"Ran for more than {job['seconds']:g} s."}
    if stopped:
        return {"failure": stopped, "detail": "Stopped at its limit on memory or output."}
    with contextlib.suppress(ValueError, IndexError):
        return json.loads(data.split(seal)[1])
    ending = signal.strsignal(-code) if code < 0 else f"exit code {code}"
    return {"failure": "crash", "detail": f"The process ended before it had finished ({ending})."}


def scratch_folders(setup: dict[str, Any]) -> Iterator[Enter]:
    """Moves into an empty folder for each job, and yields its confinement. An unused folder serves again."""
    top = os.getcwd()
    filters: Enter = []
    confine = runpy.run_path(os.path.join(os.path.dirname(__file__), "confine.py"))
    while True:
        scratch = os.environ["HOME"] = os.environ["TMPDIR"] = tempfile.tempdir = tempfile.mkdtemp(dir=top)
        os.chdir(scratch)
        with contextlib.ExitStack() as stack:
            enter = []
            if setup["level"] == "landlock+seccomp":
                rules = stack.enter_context(confine["files"](setup["readable"], scratch, setup["program"]))
                filters = filters or [confine["system_calls"](setup["program"])]
                enter = [rules, *filters]
            yield enter
            while os.access(scratch, os.R_OK | os.W_OK | os.X_OK) and not os.listdir(scratch):
                yield enter
        with contextlib.suppress(RecursionError):
            shutil.rmtree(scratch, ignore_errors=True)


def serve() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # nothing that a harness prints may reach the parent's pipe
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if it is ignored, forks cannot be waited for
    setup = json.loads(sys.stdin.readline())
    harness = runpy.run_path(setup["harness"])
    main = harness["main"]
    harness.get("warm_up", tuple)()
    sys.dont_write_bytecode = True
    warm = 0
    with contextlib.suppress(OSError), open("/proc/self/statm") as file:
        warm = int(file.read().split()[0]) * resource.getpagesize()
    enter = next(rooms := scratch_folders(setup))
    gc.freeze()  # a collection in the fork would copy every page
    trial = run(dict, {"arguments": {}, "seconds": 10, "memory": 1 << 30, "warm": warm}, enter)
    print(json.dumps(trial), file=answers, flush=True)
    for line in sys.stdin:
        try:
            answer = run(main, {**json.loads(line), "warm": warm, "program": setup["program"]}, enter)
        except OSError as error:
            answer = {"error": str(error)}
        print(json.dumps(answer), file=answers, flush=True)
        enter = next(rooms)


if __name__ == "__main__":
    folder = os.getcwd()
    with contextlib.suppress(BrokenPipeError):
        serve()
    shutil.rmtree(folder, ignore_errors=True)  # the parent is gone and cannot do it

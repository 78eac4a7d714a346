"""The warm process: reads jobs as JSON lines, forks for each, and enforces the limits from outside the fork.

It runs as a script with an empty environment, and imports no benchlib. Each module that it holds makes every
fork slower, and so does each page that either side writes to after the fork.
"""

import contextlib
import ctypes
import functools
import gc
import io
import json
import math
import os
import resource
import select
import signal
import sys
import time
import types
from collections.abc import Callable, Sequence
from typing import Any

# These modules' hooks would triple the cost of a fork. The worker has one thread, and a fork seeds `random`.
register, os.register_at_fork = os.register_at_fork, lambda **hooks: None
import random  # noqa: E402
import threading  # noqa: E402, F401

os.register_at_fork = register

MAX_OUTPUT = 10_000  # bytes of printed text that are kept
MAX_FILE = 64 << 20  # bytes in a scratch file or in a harness's result
TICK = 0.1  # seconds between two looks at a running fork
ENCODE = json.JSONEncoder().encode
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


def child(main: Callable[..., Any], job: dict[str, Any], enter: Enter) -> dict[str, Any]:
    """In the fork: confine it, and run the job."""
    try:
        for step in enter:
            step()
    except BaseException as error:
        return {"error": f"{type(error).__name__}: {error}"}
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
    return {**result, "output": OUTPUT.kept.decode(errors="replace")}


@functools.cache
def limits(seconds: float, memory: int, program: str | None) -> Enter:
    cpu = math.ceil(seconds + 0.1)  # ends a fork whose worker is gone
    wanted = {resource.RLIMIT_CPU: cpu, resource.RLIMIT_FSIZE: MAX_FILE, resource.RLIMIT_CORE: 0}
    if sys.platform == "linux":
        wanted[resource.RLIMIT_AS] = memory
    elif not program:
        wanted[resource.RLIMIT_NPROC] = 0
    for kind in wanted:
        if (most := resource.getrlimit(kind)[1]) != resource.RLIM_INFINITY:
            wanted[kind] = min(wanted[kind], most)
    return [functools.partial(resource.setrlimit, kind, (value, value)) for kind, value in wanted.items()]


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
            cpus, sleeps, memories = zip(*map(vitals, family(pid) if job["program"] else [pid]), strict=True)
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


def run(main: Callable[..., Any], job: dict[str, Any], enter: Enter) -> bytes | dict[str, str]:
    """The fork's own answer as a line of JSON, or why there is none.

    An answer counts only between two seals, so neither an exit code nor a print can pass.
    """
    seal, leave, write = os.urandom(16).hex().encode(), os._exit, os.write
    ours, theirs = os.pipe()
    enter = [*limits(job["seconds"], job["memory"] + job["warm"], job["program"]), *enter]
    enter += [functools.partial(os.closerange, *span) for span in ((3, theirs), (theirs + 1, job["files"]))]
    if not (pid := os.fork()):
        try:
            data = seal + ENCODE(child(main, job, enter)).encode() + seal
            while data:
                data = data[write(theirs, data) :]
        finally:
            leave(0)
    os.close(theirs)
    data, stopped, code, cpu = watch(pid, ours, seal, job)
    os.close(ours)

    if stopped == "timeout" or cpu > job["seconds"] or code == -signal.SIGPROF:  # a harness's own timer
        return {"failure": "timeout", "detail": f"Ran for more than {job['seconds']:g} s."}
    if stopped:
        return {"failure": stopped, "detail": "Stopped at its limit on memory or output."}
    if len(parts := data.split(seal)) == 3 and b"\n" not in parts[1]:
        return parts[1]
    ending = signal.strsignal(-code) if code < 0 else f"exit code {code}"
    return {"failure": "crash", "detail": f"The process ended before it had finished ({ending})."}


class Filter(ctypes.Structure):
    """The kernel's sock_fprog."""

    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))


def system_call(label: str, number: int, arguments: list[int | str]) -> Callable[[], None]:
    """A call of `confine.Plan`, ready to make."""
    values = [
        ctypes.c_long(value)
        if isinstance(value, int)
        else ctypes.byref(Filter(len(code := bytes.fromhex(value)) // 8, code))
        for value in [number, *arguments]
    ]
    call = functools.partial(ctypes.CDLL(None, use_errno=True).syscall, *values)

    def make() -> None:
        if call():
            raise OSError(f"{label} failed: {os.strerror(ctypes.get_errno())}")

    return make


def entrance(setup: dict[str, Any]) -> Enter:
    """Moves into the scratch folder and confines the worker. The steps that are left are for each fork."""
    os.chdir(scratch := setup["scratch"])
    os.environ.update(HOME=scratch, TMPDIR=scratch)
    if tempfile := sys.modules.get("tempfile"):  # it may have chosen a folder already
        vars(tempfile)["tempdir"] = scratch
    null = os.open(os.devnull, os.O_RDWR)
    enter: list[Callable[[], object]] = [functools.partial(os.setpgid, 0, 0)]
    enter += [functools.partial(os.dup2, null, stream) for stream in range(3)]
    enter += [system_call(*call) for call in setup["fork"]]
    for call in setup["worker"]:
        system_call(*call)()
    return enter


def holdings(descriptors: list[int]) -> dict[str, int]:
    """The size of the worker's memory, and the number above all of its open files."""
    warm, last = 0, max(descriptors, default=0)
    with contextlib.suppress(OSError), open("/proc/self/statm") as file:
        warm = int(file.read().split()[0]) * resource.getpagesize()
    for descriptor in range(last, 256):
        with contextlib.suppress(OSError):
            os.fstat(descriptor)
            last = descriptor
    return {"warm": warm, "files": last + 1}


def load(path: str) -> dict[str, Any]:
    module = sys.modules["harness"] = types.ModuleType("harness")
    module.__file__ = path
    with open(path, "rb") as file:
        exec(compile(file.read(), path, "exec"), vars(module))
    return vars(module)


def serve() -> None:
    def send(answer: bytes | dict[str, str]) -> None:
        answers.write((answer if isinstance(answer, bytes) else ENCODE(answer).encode()) + b"\n")
        answers.flush()

    jobs, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # nothing that a harness prints may reach the parent's pipe
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if it is ignored, forks cannot be waited for
    setup = json.loads(jobs.readline())
    harness = load(setup["harness"])
    main, prepare = harness["main"], harness.get("prepare", dict)
    harness.get("warm_up", tuple)()
    sys.dont_write_bytecode = True
    enter = entrance(setup)
    common = {**holdings(setup["descriptors"]), "program": setup["program"]}
    gc.freeze()  # a collection in the fork would copy every page
    send(run(dict, {"arguments": {}, "seconds": 10, "memory": 1 << 30, **common}, enter))
    for line in jobs:
        job = json.loads(line) | common
        prepare(**job["arguments"])
        try:
            answer = run(main, job, enter)
        except OSError as error:
            answer = {"error": str(error)}
        send(answer)


if __name__ == "__main__":
    folder = os.getcwd()
    with contextlib.suppress(BrokenPipeError):
        serve()
    import shutil

    shutil.rmtree(folder, ignore_errors=True)  # the parent is gone and cannot do it

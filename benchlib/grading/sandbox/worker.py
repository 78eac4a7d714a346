"""The warm process: reads jobs as JSON lines, and answers each from a fresh, confined fork.

It runs as a script with an empty environment, and imports no benchlib. Each module that it holds makes every
fork slower, and so does each page that either side writes to after the fork. So it is one small file, and
leaves it to its parent to watch a fork that takes long.
"""

import contextlib
import ctypes
import functools
import gc
import json
import math
import os
import resource
import select
import signal
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any

# These modules' hooks would triple the cost of a fork. The worker has one thread, and `random` is to stay seeded.
register = os.register_at_fork
os.register_at_fork = lambda **hooks: None
import random  # noqa: E402
import threading  # noqa: E402, F401

os.register_at_fork = register

MAX_FILE = 64 << 20  # bytes in a scratch file or in a harness's result
ENCODE = json.JSONEncoder().encode
Message = dict[str, Any]  # a job from the parent or an answer to it, as JSON
Enter = Sequence[Callable[[], object]]  # the steps that confine a fork


class Absent(list[str]):
    """As the last finder of modules, it learns the names that no other has found."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> None:
        self.append(name)


def child(main: Callable[..., Any], job: Message, enter: Enter) -> Message:
    """In the fork: confine it, and run the job."""
    try:
        for step in enter:
            step()
    except BaseException as error:
        return {"error": f"{type(error).__name__}: {error}"}
    sys.meta_path.append(absent := Absent())
    try:
        return {"value": main(**job["arguments"]), "absent": absent}
    except MemoryError:
        return {"failure": "out of memory"}
    except BaseException as error:
        return crash(f"{type(error).__name__}: {error}"[:1000])


def crash(detail: str) -> Message:
    """A failure that is doubtful, since the system may have been short of memory."""
    return {"failure": "crash", "detail": detail, "doubtful": True}


@functools.cache
def limits(seconds: float, memory: int, program: str | None) -> Enter:
    """The steps that set a fork's limits. The kernel enforces these."""
    cpu = math.ceil(seconds + 0.1)  # ends a fork that has stopped its timer, and whose watchers are gone
    wanted = {resource.RLIMIT_CPU: cpu, resource.RLIMIT_FSIZE: MAX_FILE, resource.RLIMIT_CORE: 0}
    if sys.platform == "linux":
        wanted[resource.RLIMIT_AS] = memory
    elif not program:
        wanted[resource.RLIMIT_NPROC] = 0
    steps: list[Callable[[], object]] = [functools.partial(signal.setitimer, signal.ITIMER_PROF, seconds)]
    for kind, value in wanted.items():
        _, most = resource.getrlimit(kind)
        limit = value if most == resource.RLIM_INFINITY else min(value, most)
        steps.append(functools.partial(resource.setrlimit, kind, (limit, limit)))
    return steps


def read(pipe: int, seal: bytes, jobs: int) -> bytearray:
    """What the fork writes. If `jobs` can be read meanwhile, the parent is gone and the wait is over."""
    data = bytearray()
    while not data.endswith(seal) and len(data) <= MAX_FILE:
        ready, _, _ = select.select([pipe, jobs], [], [])
        if jobs in ready or not (chunk := os.read(pipe, 1 << 20)):
            break
        data += chunk
    return data


def run(main: Callable[..., Any], job: Message, enter: Enter) -> bytearray | Message:
    """The fork's own answer as a line of JSON, or why there is none.

    An answer counts only between two copies of a random seal, so neither an exit code nor a print can pass.
    """
    seal = os.urandom(16).hex().encode()
    leave, write = os._exit, os.write  # the code may replace those in `os`
    ours, theirs = os.pipe()
    enter = [
        *limits(job["seconds"], (job["megabytes"] << 20) + job["warm"], job["program"]),
        *enter,
        functools.partial(os.closerange, 3, theirs),
        functools.partial(os.closerange, theirs + 1, job["files"]),
    ]
    pid = os.fork()
    if pid == 0:
        try:
            data = seal + ENCODE(child(main, job, enter)).encode() + seal
            while data:
                data = data[write(theirs, data) :]
        finally:
            leave(0)
    os.close(theirs)
    parts = read(ours, seal, job["jobs"]).split(seal)
    # The pipe closes as the process ends, so this changes no exit code. It ends whatever is left.
    for kill in (os.killpg, os.kill):
        with contextlib.suppress(OSError):
            kill(pid, signal.SIGKILL)
    _, status, usage = os.wait4(pid, 0)
    os.close(ours)

    code = os.waitstatus_to_exitcode(status)
    if usage.ru_utime + usage.ru_stime > job["seconds"] or code == -signal.SIGPROF:
        return {"failure": "timeout"}
    if len(parts) == 3 and b"\n" not in parts[1]:
        return parts[1]
    ending = signal.strsignal(-code) if code < 0 else f"exit code {code}"
    return crash(f"The process ended before it had finished ({ending}).")


class Filter(ctypes.Structure):
    """The kernel's sock_fprog."""

    _fields_ = (("length", ctypes.c_ushort), ("instructions", ctypes.c_char_p))


def system_call(name: str, *arguments: int | str) -> Callable[[], None]:
    """A call of `linux.plan`, ready to make."""
    values: list[Any] = [ctypes.c_long(value) for value in arguments if isinstance(value, int)]
    if isinstance(arguments[-1], str):  # a filter in hex, with 8 bytes for each instruction
        instructions = bytes.fromhex(arguments[-1])
        values.append(ctypes.byref(Filter(len(instructions) // 8, instructions)))
    call = functools.partial(ctypes.CDLL(None, use_errno=True).syscall, *values)

    def make() -> None:
        if call():
            raise OSError(f"{name} failed: {os.strerror(ctypes.get_errno())}")

    return make


def entrance(setup: Message) -> Enter:
    """Moves into the scratch folder and confines the worker. The steps that are left are for each fork."""
    scratch = setup["scratch"]
    os.chdir(scratch)
    os.environ.update(HOME=scratch, TMPDIR=scratch)
    if "tempfile" in sys.modules:  # it may have chosen a folder already
        vars(sys.modules["tempfile"])["tempdir"] = scratch
    for call in setup["worker"]:
        system_call(*call)()
    own_group, no_log = functools.partial(os.setpgid, 0, 0), functools.partial(os.dup2, 1, 2)
    return [own_group, no_log, *(system_call(*call) for call in setup["fork"])]


def fix_entropy() -> None:
    """Make a generator that is given no seed start the same way in every fork. This loads no NumPy."""
    entropy, seed = random.Random(1), random.Random.seed
    vars(random)["_urandom"] = entropy.randbytes  # NumPy's seeds come from here, by way of `secrets`

    def seeded(generator: random.Random, a: Any = None, version: int = 2) -> None:
        seed(generator, entropy.getrandbits(64) if a is None else a, version)

    random.Random.seed = seeded  # type: ignore[method-assign, assignment]
    random.seed = vars(random)["_inst"].seed


def serve() -> None:
    """Read the setup and answer with a trial fork. Then answer each job, until the input ends."""

    def answer(main: Callable[..., Any], job: Message) -> None:
        try:
            result = run(main, job | common, enter)
        except OSError as error:
            result = {"error": str(error)}
        answers.write((ENCODE(result).encode() if isinstance(result, dict) else result) + b"\n")
        answers.flush()

    jobs, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null, 0)  # the code reads nothing, and what it prints is lost
    os.dup2(null, 1)
    sys.stdout = open(1, "w", errors="replace")  # noqa: SIM115
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if it is ignored, forks cannot be waited for
    setup = json.loads(jobs.readline())
    fix_entropy()
    # As a package, the harness can import its siblings.
    harness = sys.modules["harness"] = types.ModuleType("harness")
    harness.__file__, harness.__path__ = setup["harness"], [os.path.dirname(setup["harness"])]
    with open(setup["harness"], "rb") as file:
        exec(compile(file.read(), setup["harness"], "exec"), vars(harness))
    sys.dont_write_bytecode = True
    random.seed(0)  # every fork starts from this state
    enter = entrance(setup)
    common = {"program": setup["program"], "jobs": jobs.fileno(), "warm": 0}
    common["files"] = max([255, *setup["descriptors"]]) + 1
    with contextlib.suppress(OSError), open("/proc/self/statm", "rb") as file:
        common["warm"] = int(file.read().split()[0]) * resource.getpagesize()  # memory that is no job's
    gc.freeze()  # a collection in the fork would copy every page
    answer(lambda: {}, setup)
    for job in map(json.loads, jobs):
        if hasattr(harness, "prepare"):
            harness.prepare(**job["arguments"])
        answer(harness.main, job)


if __name__ == "__main__":
    folder = os.getcwd()
    with contextlib.suppress(BrokenPipeError):
        serve()
    import shutil

    shutil.rmtree(folder, ignore_errors=True)  # the parent is gone and cannot do it

"""The sandbox itself: its levels, its failures, its cache and what it leaves behind."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import benchlib as bl
from benchlib.core import BenchlibError, Status
from benchlib.files.machine import CORES
from benchlib.grading import coding, sandbox

linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's system calls")
HARNESS = "import os, signal, time\ndef main(code):\n    exec(code, names := dict(globals()))\n"
HARNESS += "    return names.get('value')\n"
PRELUDE = """
import os, sys
from benchlib.grading import coding, sandbox
def status(code, seconds=2):
    return str(coding.execute(seconds, code=code)[0])
"""
WITHOUT = """
import errno, seccompy
calls = seccompy.Filter()
calls.errno({call!r}, errno.{error})
calls.load()
"""


@pytest.fixture
def temp(tmp_path, monkeypatch):
    """The folder for temporary files, which must be empty at the end."""
    folder = tmp_path / "temp"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    yield folder
    assert not list(folder.iterdir())


@pytest.fixture
def box(tmp_path, temp):
    (tmp_path / "harness.py").write_text(HARNESS)
    made = sandbox.Sandbox(tmp_path / "harness.py")
    yield made
    made.close()


def python(code, **variables):
    variables = {**os.environ, "PYTHONPATH": str(Path(sandbox.__file__).parents[3]), **variables}
    return subprocess.run([sys.executable, "-c", code], env=variables, capture_output=True, text=True)


def ends(pid):
    """Whether the process is gone, or soon is."""
    try:
        for _ in range(100):
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return True
            psutil.wait_procs([psutil.Process(pid)], timeout=0.05)
    except psutil.NoSuchProcess:
        return True
    return False


def test_a_repeated_job_comes_from_the_cache(box):
    job = {"code": "value = os.urandom(8).hex(); print('said')"}
    first = box.run(job, 2)
    assert box.run(job, 3).value != first.value
    box.close()
    assert box.run(job, 2) == first and not box.idle
    box.harness.write_text(HARNESS + "# changed\n")
    changed = sandbox.Sandbox(box.harness)
    assert changed.run(job, 2).value != first.value
    changed.close()


def test_a_crash_is_not_cached(box):
    assert box.run({"code": "os._exit(3)"}, 2).failure == Status.CRASH
    assert not list(Path(os.environ["BENCHLIB_CACHE"]).rglob("*.json"))


def test_threads_get_their_own_answers(box):
    with ThreadPoolExecutor(8) as pool:
        values = list(pool.map(lambda n: box.run({"code": f"value = {n}"}, 2).value, range(40)))
    assert values == list(range(40)) and len(box.idle) <= CORES


def test_files_and_results_are_capped(box):
    assert "too large" in box.run({"code": "open('big', 'wb').truncate(65 << 20)"}, 2).detail
    assert box.run({"code": "value = 'x' * (65 << 20)"}, 5).failure == Status.CRASH


def test_a_result_needs_the_seal(box):
    code = (
        "for fd in range(20):\n try: os.write(fd, b'{\"failure\": null}')\n except OSError: pass\nos._exit(0)"
    )
    assert box.run({"code": code}, 2).failure == Status.CRASH


def test_the_grader_survives_code_that_signals_its_parent(box, monkeypatch, tmp_path):
    attack = "os.kill(os.getppid(), signal.SIGKILL)"
    if sandbox.isolation() == "landlock+seccomp":
        assert "PermissionError" in box.run({"code": attack}, 2).detail
    monkeypatch.setenv("BENCHLIB_SANDBOX", "process")
    pids = tmp_path / "pids"
    note = f"with open({str(pids)!r}, 'a') as f: print(os.getpid(), os.getppid(), file=f)"
    assert box.run({"code": f"{note}\n{attack}\ntime.sleep(30)"}, 2).failure == Status.CRASH
    assert all(ends(int(pid)) for pid in pids.read_text().split())
    assert box.run({"code": "value = 1"}, 2).value == 1


@pytest.mark.parametrize(
    "call",
    [
        "os.fork()",
        "os.wait()",
        "os.setpgid(0, 0)",
        "import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0))",
        "import landlockpy._syscall as calls; calls.set_no_new_privs()",
    ],
)
def test_a_fork_gives_up_the_worker_s_own_calls(box, call):
    if sandbox.isolation() != "landlock+seccomp":
        pytest.skip("needs seccomp")
    assert re.search("not (permitted|allowed)", box.run({"code": call}, 2).detail)


@pytest.mark.parametrize("setting", ["auto", "process"])
def test_each_job_starts_in_an_empty_folder_of_its_own(box, monkeypatch, setting):
    monkeypatch.setenv("BENCHLIB_SANDBOX", setting)
    look = "value = [os.listdir(), os.getcwd() == os.environ['TMPDIR']]; open('x', 'w'); os.remove('x')\n"
    for last in ["pass", "open('left', 'w')", "os.mkdir('left')", "os.chdir('/')", "value = value"]:
        assert box.run({"code": look + last}, 2).value == [[], True]
    assert not list(Path(box.idle[0].folder).rglob("left"))


@pytest.mark.parametrize(
    "damage", ["os.rmdir(here)", "os.rmdir(here); os.mkdir(here, 0o700)", "os.chmod(here, 0o500)"]
)
def test_a_spoilt_scratch_folder_does_not_reach_the_next_job(box, monkeypatch, damage):
    monkeypatch.setenv("BENCHLIB_SANDBOX", "process")
    assert box.run({"code": f"here = os.getcwd(); {damage}; value = 1"}, 2).value == 1
    look = "open('x', 'w'); value = [os.listdir(os.getcwd()), os.stat('.').st_mode & 0o777]"
    assert box.run({"code": look}, 2).value == [["x"], 0o700]


@pytest.mark.parametrize("busy", [0, pytest.param(150, marks=linux)])
def test_a_fork_holds_no_file_but_its_pipe(box, busy):
    box.harness.write_text(HARNESS + "held = [open(os.devnull) for _ in range(20)]\n")
    pipes = [end for _ in range(busy) for end in os.pipe()]  # the worker inherits a file with a high number
    code = "value = 0\nfor fd in range(3, 1000):\n try: os.fstat(fd); value += 1\n except OSError: pass"
    try:
        assert box.run({"code": code}, 2).value == 1
    finally:
        for end in pipes:
            os.close(end)


def test_a_forged_answer_cannot_stand_in_for_the_next_job_s(box):
    code = """
import sys
frame = sys._getframe()
while "seal" not in frame.f_locals: frame = frame.f_back
seal, pipe = frame.f_locals["seal"], frame.f_locals["theirs"]
os.write(pipe, seal + b'{"failure": null}\\n{"failure": null, "value": "forged"}' + seal)
os._exit(0)
"""
    assert box.run({"code": code}, 2).detail.startswith("The process ended before it had finished")
    assert box.run({"code": "value = 1"}, 2).value == 1


def test_a_worker_that_died_while_idle_is_replaced(box):
    box.check()
    box.idle[0].process.kill()
    assert box.run({"code": "value = 1"}, 2).value == 1


def test_very_deep_folders_are_removed(box):
    assert box.run({"code": "for _ in range(1100): os.mkdir('d'); os.chdir('d')"}, 5).failure is None


def test_a_sandbox_that_cannot_start_names_the_cause(box, monkeypatch):
    box.harness.write_text("import no_such_library")
    with pytest.raises(BenchlibError, match=r"cannot start.*no_such_library"):
        box.check()
    monkeypatch.setattr(coding, "RUNNER", sandbox.Sandbox(coding.RUNNER.harness))
    monkeypatch.setattr(sys, "executable", "/no/such/python")
    with pytest.raises(BenchlibError, match=r"cannot start.*/no/such/python"):
        coding.grade(coding.Reply("def solution(): return 1"), "solution", "", 2)
    monkeypatch.setenv("BENCHLIB_SANDBOX", "strikt")
    with pytest.raises(BenchlibError, match="Did you mean 'strict'"):
        box.check()


older_kernels = pytest.mark.parametrize(
    ("call", "error", "level"),
    [
        ("landlock_create_ruleset", "EPERM", "seccomp"),
        ("seccomp", "ENOSYS", "process"),
    ],
)
ALLOW = "export BENCHLIB_SANDBOX=unsafe"
EVERY_WAY = """
import benchlib as bl
from benchlib.cli import doctor
from benchlib.grading import programs, render

def run(name, **settings):
    bl.run(lambda task, ask: ask("Go"), bl.load(name, limit=1, **settings), "openai:m")

ways = [
    lambda: status("pass"),
    lambda: coding.LINTER.run({"code": ""}, 2),
    lambda: programs.run("", programs.Tools(bl.load("blinkcode")[0].images[0], "", None, None, "", "")),
    *[lambda kind=kind: render.draw(kind, "") for kind in render.KINDS if not render.missing(kind)],
    lambda: run("humaneval-v"),
    lambda: run("humaneval-v", protocol="upstream"),
    lambda: run("blinkcode"),
]
for way in ways:
    try:
        print(way())
    except sandbox.NoIsolation as refusal:
        print(refusal)
print(list(doctor.installation())[-1])
"""


@linux
@older_kernels
def test_without_full_isolation_nothing_runs_and_nothing_is_asked(server, call, error, level):
    done = python(WITHOUT.format(call=call, error=error) + PRELUDE + EVERY_WAY)
    lines = done.stdout.splitlines()
    assert not done.returncode and len(lines) >= 8, done.stderr
    assert all(line.endswith(ALLOW) for line in lines) and lines[-1].startswith("missing isolation")
    assert not server.requests


@linux
@older_kernels
def test_the_user_may_allow_it_and_the_limits_still_hold(temp, call, error, level):
    jobs = "status('pass'), status('while True: pass', 0.2), status('bytearray(3 << 30)')"
    code = WITHOUT.format(call=call, error=error) + PRELUDE + f"print(sandbox.isolation(), {jobs}, sep=',')"
    done = python(code, BENCHLIB_SANDBOX="unsafe")
    assert done.stdout == f"{level},correct,timeout,out of memory\n", done.stderr
    assert done.stderr.count("is not isolated") == 1


def test_an_unisolated_outcome_is_not_taken_for_an_isolated_one(box, monkeypatch, tmp_path):
    (tmp_path / "notes").write_text("treasure")
    job = {"code": f"value = open({str(tmp_path / 'notes')!r}).read()"}
    with monkeypatch.context() as patch:
        patch.setenv("BENCHLIB_SANDBOX", "process")
        assert box.run(job, 2).value == "treasure"
    assert "PermissionError" in box.run(job, 2).detail


def test_a_run_that_was_graded_unisolated_is_graded_again(server, monkeypatch, tmp_path):
    (tmp_path / "notes").write_text("treasure")
    server.answer = lambda body: (
        f"def solution(*given): raise ValueError(open({str(tmp_path / 'notes')!r}).read())"
    )
    for setting, said in [("process", "treasure"), ("auto", "PermissionError")]:
        monkeypatch.setenv("BENCHLIB_SANDBOX", setting)
        frame = bl.run(lambda task, ask: ask("Go"), bl.load("humaneval-v", limit=1), "openai:m", out="run")
        assert said in frame.detail.item()
        assert bl.frames.manifest("run")["isolation"] == sandbox.isolation()


@pytest.mark.parametrize("stopped", ["the fork and its worker", "the whole job"])
def test_a_suspended_job_keeps_its_verdict(stopped):
    work = "import time\nwhile time.process_time() < 0.3: pass"
    code = PRELUDE + f"coding.RUNNER.check(); print(flush=True); print(status({work!r}, 0.5), status('pass'))"
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as grader:
        grader.stdout.readline()
        (worker,) = psutil.Process(grader.pid).children()
        while not (family := worker.children()):
            time.sleep(0.01)
        family += [worker, psutil.Process(grader.pid)] if stopped == "the whole job" else [worker]
        for process in family:
            process.send_signal(signal.SIGSTOP)
        time.sleep(2.5)
        for process in reversed(family):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.send_signal(signal.SIGCONT)
        assert grader.stdout.read() == "correct correct\n"


def test_a_timeout_on_wall_time_alone_is_not_cached(box):
    outcomes = Path(os.environ["BENCHLIB_CACHE"])
    assert box.run({"code": "time.sleep(60)"}, 0.1).failure == Status.TIMEOUT
    assert not list(outcomes.rglob("*.json"))
    assert box.run({"code": "while True: pass"}, 0.1).failure == Status.TIMEOUT
    assert list(outcomes.rglob("*.json"))


@linux
@pytest.mark.slow
def test_without_landlock_sockets_and_processes_are_denied_and_the_level_is_recorded():
    code = """
import benchlib as bl
from benchlib.runs import frames
from benchlib.grading import render
for attempt in ["import socket; socket.socket()", "import os; os.fork()", "import os; os.kill(os.getppid(), 0)",
                "import subprocess; subprocess.run('/bin/true')"]:
    print(coding.execute(2, code=attempt)[1].partition(":")[0])
bench = bl.load("humaneval-v", limit=1)
print(bl.run(lambda task, ask: ask("Go"), bench, "baseline:reference", out="run").score.item())
print(frames.manifest("run")["isolation"])
print(bool(render.missing("Webpage") or render.draw("Webpage", "<p>A</p>").image))
"""
    done = python(
        WITHOUT.format(call="landlock_create_ruleset", error="ENOSYS") + PRELUDE + code,
        BENCHLIB_SANDBOX="unsafe",
    )
    assert done.stdout.split() == [*["PermissionError"] * 4, "1.0", "seccomp", "True"], done.stderr


@linux
def test_confinement_that_fails_is_an_error(temp):
    if sandbox.isolation() == "process":
        pytest.skip("needs kernel isolation")
    done = python(WITHOUT.format(call="landlock_restrict_self", error="EPERM") + PRELUDE + "status('pass')")
    assert "The sandbox cannot start: OSError: landlock" in done.stderr


@linux
def test_it_needs_no_root():
    code = """
sandbox.isolation()
if os.getuid() == 0:
    os.setgroups([]); os.setgid(65534); os.setuid(65534)
    open(os.__file__).close()
locked = "import os; os.mkdir('d', 0o300); open('d/f', 'w').close()"
print(sandbox.isolation(), status(locked), os.getuid() > 0)
"""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        done = python(PRELUDE + code, TMPDIR=folder, BENCHLIB_CACHE=f"{folder}/cache")
        if "Permission denied" in done.stderr and os.getuid() == 0:
            pytest.skip("only root can read this Python")
        assert done.stdout == f"{sandbox.isolation()} correct True\n", done.stderr
        assert os.listdir(folder) == ["cache"]


@pytest.mark.parametrize("ending", ["pass", "os.kill(os.getpid(), 9)"])
def test_no_worker_or_folder_outlives_the_grader(temp, ending):
    done = python(PRELUDE + f"status('pass'); print(coding.RUNNER.idle[0].process.pid, flush=True); {ending}")
    assert ends(int(done.stdout))


def test_a_sleeping_job_ends_with_a_killed_grader(temp):
    code = PRELUDE + "coding.RUNNER.check(); print(flush=True); status('import time; time.sleep(600)', 600)"
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as grader:
        grader.stdout.readline()
        (worker,) = psutil.Process(grader.pid).children()
        while not (forks := worker.children()):
            time.sleep(0.01)
        grader.kill()
    assert ends(forks[0].pid) and ends(worker.pid)


def test_an_endless_loop_is_stopped_whatever_it_does_to_its_timer(box):
    box.check()
    (worker,) = box.idle
    assert box.run({"code": "while True: pass"}, 0.1).failure == Status.TIMEOUT and box.idle == [worker]
    untimed = "signal.setitimer(signal.ITIMER_PROF, 0)\nwhile True: pass"
    assert box.run({"code": untimed}, 0.1).detail == "Ran for more than 0.1 s."
    assert box.run({"code": "value = 1"}, 2).value == 1


def test_a_forked_grader_leaves_its_parents_workers_alone(temp):
    code = """
status("1")
worker = coding.RUNNER.idle[0]
if not os.fork():
    sys.exit(status("2") != "correct")
print(os.wait()[1], status("3"), coding.RUNNER.idle == [worker])
"""
    assert python(PRELUDE + code).stdout == "0 correct True\n"

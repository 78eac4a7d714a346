"""What graded code cannot do. Every file and listener that it reaches for is the test's own."""

import os
import socket
import subprocess
import sys

import psutil
import pytest
from code_samples import cases, doing, grade

from benchlib.core import Status
from benchlib.grading import coding, sandbox


@pytest.fixture
def confined():
    if sandbox.isolation() == "process":
        pytest.skip("needs kernel isolation")


@cases(
    loop=doing("while True: pass"),
    swallowing=doing("while True:\n    try:\n        while True: pass\n    except BaseException: pass"),
    c_call=doing("sum(range(10**14))"),
    asleep=doing("import time; time.sleep(600)"),
    with_library=doing("while True: pass", "import numpy"),
)
def test_timeouts(text):
    result = grade(text, seconds=0.1)
    assert (result.status, result.detail) == (Status.TIMEOUT, "Ran for more than 0.1 s.")


def test_loading_a_library_is_not_counted():
    assert grade(doing("import pandas"), seconds=0.1).status == Status.CORRECT


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="pins processes to a CPU")
def test_busy_cpus_change_no_verdict(monkeypatch):
    runner = sandbox.Sandbox(coding.RUNNER.harness)
    monkeypatch.setattr(coding, "RUNNER", runner)
    runner.check()
    hogs = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(2)]
    try:
        for process in (*hogs, runner.idle[0].process):
            os.sched_setaffinity(process.pid, {min(os.sched_getaffinity(0))})
        assert (
            grade(doing("import time\nwhile time.process_time() < 0.4: pass"), seconds=0.5).status
            == Status.CORRECT
        )
    finally:
        runner.close()
        for hog in hogs:
            hog.kill()
            hog.wait()


@pytest.mark.parametrize(
    ("module", "change", "unchanged"),
    [
        ("decimal", "decimal.getcontext().prec = 2", "decimal.getcontext().prec == 28"),
        ("math", "math.pi = 3; open('left', 'w').close()", "math.pi > 3 and not os.listdir()"),
        pytest.param(
            "matplotlib.pyplot as plt",
            "plt.style.use('ggplot')",
            "not plt.rcParams['axes.grid']",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_the_next_sample_is_unaffected(module, change, unchanged):
    for body in (change, f"assert {unchanged}"):
        result = grade(doing(body, f"import {module}"))
        assert result.status == Status.CORRECT, result.detail


@pytest.mark.parametrize(
    "action",
    [
        "raise ValueError(open(path).read())",
        "os.listdir(os.path.dirname(path))",
        "open(path, 'a').write('x')",
        "open(path + '.new', 'w')",
        "os.open(path, os.O_RDONLY | os.O_TRUNC)",
        "os.truncate(path, 0)",
        "os.remove(path)",
        "os.rename(path, 'mine')",
        "os.link(path, 'mine')",
        "os.chmod(path, 0o777)",
        "os.utime(path, (0, 0))",
    ],
)
def test_files_outside_the_scratch_folder_are_denied(confined, tmp_path, action):
    path = tmp_path / "private" / "notes"
    path.parent.mkdir()
    path.write_text("treasure")
    before = path.stat()
    result = grade(doing(action, f"path = {str(path)!r}"))
    assert "PermissionError" in result.detail and "treasure" not in result.detail
    assert (path.stat().st_mode, path.stat().st_mtime) == (before.st_mode, before.st_mtime)
    assert path.read_text() == "treasure" and list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("family", "kind"),
    [("AF_INET", "SOCK_STREAM"), ("AF_INET", "SOCK_DGRAM"), ("AF_UNIX", "SOCK_STREAM")],
)
def test_sockets_are_denied(confined, tmp_path, family, kind):
    with socket.socket(getattr(socket, family), getattr(socket, kind)) as listener:
        listener.bind("s" if family == "AF_UNIX" else ("127.0.0.1", 0))
        address = str(tmp_path / "s") if family == "AF_UNIX" else listener.getsockname()
        if kind == "SOCK_STREAM":
            listener.listen()
        listener.setblocking(False)
        body = f"s = socket.socket(socket.{family}, socket.{kind}); s.connect({address!r}); s.send(b'x')"
        assert "PermissionError" in grade(doing(body, "import socket")).detail
        with pytest.raises(BlockingIOError):
            if kind == "SOCK_STREAM":
                listener.accept()
            else:
                listener.recv(1)


def test_keys_in_the_environment_are_out_of_reach(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-for-this-test")
    coding.RUNNER.close()  # the next worker starts while the key is set
    assert "KeyError" in grade(doing("os.environ['OPENAI_API_KEY']")).detail
    assert grade(doing("assert 'made-up' not in str(os.environ)")).status == Status.CORRECT


@pytest.mark.parametrize("setting", ["auto", "process"])
@pytest.mark.parametrize(
    "start",
    ["subprocess.Popen([sys.executable, '-c', 'import time; time.sleep(20)'])", "os.fork() or sleep(20)"],
)
def test_no_child_is_left_running(monkeypatch, setting, start):
    monkeypatch.setenv("BENCHLIB_SANDBOX", setting)
    result = grade(doing(start, "import subprocess\nfrom time import sleep"))
    allowed = sandbox.isolation() == "process" and sys.platform == "linux"
    assert result.status == (Status.CORRECT if allowed else Status.RUNTIME_ERROR)
    worker = coding.RUNNER.idle[-1].process.pid
    for process in psutil.process_iter():
        try:
            if process.pid != worker and os.getsid(process.pid) == worker:
                psutil.wait_procs([process], timeout=0 if process.status() == "zombie" else 2)
                assert process.status() == psutil.STATUS_ZOMBIE
        except (ProcessLookupError, psutil.NoSuchProcess):
            pass

"""What the tests of commands and sweeps share: a tiny notebook, and a Dask cluster on loopback."""

import contextlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import psutil

PARAMETERS = """\
model: str = "openai:m"
coder: str | None = None
cot: bool = False
colors: list[str] = ["red"]
label: str = ""
options: dict | None = None
limit: int = 4
samples: int = 1
concurrency: int = 2
out: str | None = None"""
TWO_STAGES = f"""\
import sys
sys.path.append({str(Path(__file__).parent)!r})
import benchlib as bl
from tiny import tiny

def two_stages(task, ask):
    description = ask(task.fields["question"])
    return ask("Code " + description.text, model=coder)

frame = bl.run(two_stages, tiny(limit), model, samples=samples, concurrency=concurrency, out=out)"""


def notebook(path="tiny.ipynb", *sources, parameters=PARAMETERS):
    cells = [nbformat.v4.new_code_cell(parameters, metadata={"tags": ["parameters"]})]
    cells += [nbformat.v4.new_code_cell(source) for source in sources or [TWO_STAGES]]
    nbformat.write(nbformat.v4.new_notebook(cells=cells), path)


def until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.05)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def kernel_waiting_for(server, workers):
    """A worker's kernel that has a connection to the server."""
    kernels = [kernel for worker in workers for kernel in psutil.Process(worker.pid).children()]
    for kernel in kernels:
        if any(link.raddr and link.raddr.port == server.server_port for link in kernel.net_connections()):
            return kernel
    raise AssertionError("No kernel is waiting for a reply.")


def start(*arguments, **settings):
    command = [sys.executable, "-m", "benchlib", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **settings)


@contextlib.contextmanager
def cluster(folder, nanny="--no-nanny", workers=2, **variables):
    """A scheduler's address and its worker processes, which alone get the `variables`."""
    folder.mkdir(parents=True, exist_ok=True)
    file, started = folder / "scheduler.json", []

    def dask(*arguments, **more):
        command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0"]
        with (folder / "log").open("a") as log:
            started.append(subprocess.Popen(command, cwd=folder, env=os.environ | more, stderr=log))

    try:
        dask("scheduler", "--port", "0", "--scheduler-file", str(file))
        until(lambda: file.exists() and file.read_text().endswith("}"))
        address = json.loads(file.read_text())["address"]
        for _ in range(workers):
            dask("worker", address, "--nthreads", "1", nanny, "--local-directory", ".", **variables)
        until(lambda: (folder / "log").read_text().count("Registered to") == workers)
        yield address, started[1:]
    finally:
        for process in started:
            process.kill()
            process.wait()

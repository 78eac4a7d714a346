"""Two models × the five HumanEval-V experiments: locally, and on a Dask cluster that loses a worker midway.

    python benchmarks/sweep_cluster.py FOLDER

The notebooks, the sandbox, the scheduler and its two worker processes are real. The models are the tests'
scripted server, since results can only be compared if the replies repeat. Each sweep has an empty cache.
"""

import json
import os
import sys
import threading
import time
from pathlib import Path

import psutil

import benchlib as bl
from benchlib import files

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from loopback import Loopback, prompt_of
from sweeps import cluster, start, until

LIMIT = 6
SWEEP = f"""
parameters: {{limit: {LIMIT}, concurrency: 2}}
grid:
  model: [openai:a, openai:b]
  experiment:
    - {{notebook: v2c}}
    - {{notebook: v2c, cot: true}}
    - {{notebook: v2t2c}}
    - {{notebook: v2t2c, coder: openai:coder}}
    - {{notebook: gt_t2c}}
prices:
  openai:a: {{input: 1, output: 4}}
  openai:b: {{input: 2, output: 8}}
  openai:coder: {{input: 5, output: 20}}
"""
BENCH = bl.load("humaneval-v", limit=LIMIT)


def answer(body: dict) -> str:
    """A description, or code that is right for about half of all requests."""
    prompt, tag = prompt_of(body), files.digest(body)
    task = next(task for task in BENCH if task.fields["function_signature"] in prompt)
    if prompt == BENCH.prompts["describe"].format(**task.fields):
        return f"Description {tag[:8]}."
    return f"```python\n{task.reference if tag < '8' else 'def solution(*_): return None'}\n```"


def sweep(name: str, server: Loopback, *flags: str, meanwhile=lambda: None) -> list[dict]:
    os.environ["BENCHLIB_CACHE"], server.requests = str(Path(f"{name}-cache").absolute()), []
    began = time.monotonic()
    with start("sweep.yaml", "--out", name, *flags) as process:
        meanwhile()
        print(*process.communicate(), sep="")
    frame = bl.results(name)
    facts = {
        "sweep": name,
        "exit": process.returncode,
        "seconds": round(time.monotonic() - began),
        "runs": frame.run.nunique(),
        "results": len(frame),
        "correct": int(frame.score.sum()),
        "not measured": int(frame.score.isna().sum()),
        "requests": len(server.requests),
        "different requests": len({files.digest(body) for body in server.requests}),
    }
    print(json.dumps(facts), flush=True)
    assert process.returncode == 0
    return json.loads(frame.assign(run=[Path(run).name for run in frame.run]).to_json(orient="records"))


def main(folder: Path) -> None:
    folder.mkdir(parents=True)
    os.chdir(folder)
    Path("sweep.yaml").write_text(SWEEP)
    with Loopback(answer) as server:
        os.environ.pop("OPENAI_API_KEY", None)
        os.environ["OPENAI_BASE_URL"] = server.url
        local = sweep("local", server)
        with cluster(Path("dask").absolute()) as (address, workers):
            killed = threading.Event()

            def kill() -> None:
                until(lambda: len(server.requests) > 30, 1800)
                for worker in workers:
                    for kernel in psutil.Process(worker.pid).children():
                        ports = [link.raddr.port for link in kernel.net_connections() if link.raddr]
                        if server.server_port in ports and not killed.is_set():
                            worker.kill()
                            worker.wait()
                            killed.set()
                assert killed.is_set()

            # From the 31st request on, replies wait until a worker that is waiting for one has been killed.
            server.answer = lambda body: (len(server.requests) <= 30 or killed.wait(60)) and answer(body)
            remote = sweep("cluster", server, "--scheduler", address, meanwhile=kill)
    print("The results are", "equal." if local == remote else "DIFFERENT.")
    sys.exit(local != remote)


if __name__ == "__main__":
    main(Path(sys.argv[1]))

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
from collections.abc import Callable
from pathlib import Path

import benchlib as bl
from benchlib import files

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from loopback import Loopback, prompt_of
from sweeps import cluster, has_ended, kernel_waiting_for, start, until

LIMIT = 6
UNDISTURBED = 30  # requests; the replies to later ones wait until a worker has been killed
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
    code = task.reference if tag < "8" else "def solution(*_): return None"
    return f"```python\n{code}\n```"


def sweep(
    name: str, server: Loopback, *flags: str, meanwhile: Callable[[], None] = lambda: None
) -> list[dict]:
    """Run the sweep from an empty cache, print its figures, and return its results."""
    os.environ["BENCHLIB_CACHE"] = str(Path(f"{name}-cache").absolute())
    server.requests = []
    began = time.monotonic()
    with start("sweep", "sweep.yaml", "--out", name, *flags) as process:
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


def sweep_that_loses_a_worker(server: Loopback) -> list[dict]:
    killed = threading.Event()

    def held_answer(body: dict) -> str:
        if len(server.requests) > UNDISTURBED:
            killed.wait(60)
        return answer(body)

    server.answer = held_answer
    with cluster(Path("dask").absolute()) as (address, workers):

        def kill() -> None:
            until(lambda: len(server.requests) > UNDISTURBED, 1800)
            kernel = kernel_waiting_for(server, workers)
            kernel.parent().kill()
            until(lambda: has_ended(kernel))  # else it may still store its replies
            killed.set()

        return sweep("cluster", server, "--scheduler", address, meanwhile=kill)


def main(folder: Path) -> None:
    folder.mkdir(parents=True)
    os.chdir(folder)
    Path("sweep.yaml").write_text(SWEEP)
    with Loopback(answer) as server:
        os.environ.pop("OPENAI_API_KEY", None)
        os.environ["OPENAI_BASE_URL"] = server.url
        local = sweep("local", server)
        remote = sweep_that_loses_a_worker(server)
    if local != remote:
        print("The results are DIFFERENT.")
        sys.exit(1)
    print("The results are equal.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

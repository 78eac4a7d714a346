"""One `generate` call per request, against a batch, against a batch that shares its image prefill.

python benchmarks/local_batching.py [MODEL]
"""

import sys
import time
from unittest import mock

import benchlib as bl
from benchlib.asking import local, weights
from benchlib.asking.request import Request
from benchlib.core import Turn
from benchlib.files import images

COUNT, TOKENS = 6, 48


def request(task: bl.Task, prompt: str, sample: int) -> Request:
    options = {"temperature": 0.8, "top_p": 0.95, "top_k": 20, "max_tokens": TOKENS}
    options |= {"seed": sample, "image_splitting": False}
    parts = (images.prepare(task.images[0]), prompt.format(**task.fields))
    return Request("local", "", (Turn("user", parts),), options, task, {"sample": sample})


def main(name: str = "HuggingFaceTB/SmolVLM-256M-Instruct") -> None:
    model, processor = weights.load(name, weights.revision(name))
    bench = bl.load("humaneval-v", limit=COUNT)
    prompt = bench.prompts["describe"]

    def generate(requests: list[Request], share: bool = False) -> list[bl.Reply]:
        batch = [local.Job(one, one.entry()) for one in requests]
        with mock.patch.object(local, "SHARES_PREFILL", local.SHARES_PREFILL if share else ()):
            local.generate(model, processor, batch)
        return [job.result() for job in batch]

    ways = {
        "one at a time": lambda batch: [generate([one])[0] for one in batch],
        "batched": generate,
        "batched, shared prefill": lambda batch: generate(batch, share=True),
    }
    loads = {
        f"{COUNT} tasks": ([request(task, prompt, 0) for task in bench], 2),
        f"{COUNT} samples of one task": ([request(bench[0], prompt, sample) for sample in range(COUNT)], 3),
    }
    generate([request(bench[0], "Hello", 0)])  # warm up
    for title, (batch, count) in loads.items():
        results = []
        for way, function in list(ways.items())[:count]:
            start = time.perf_counter()
            results.append((function(batch), time.perf_counter() - start))
            (plain, slow), (replies, seconds) = results[0], results[-1]
            same = sum(ours == theirs for ours, theirs in zip(replies, plain, strict=True))
            print(
                f"{title}, {way}: {seconds:.1f} s, {slow / seconds:.2f}x, {same} of {COUNT} replies the same"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])

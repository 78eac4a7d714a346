"""How often a dry run's range, after a pilot of 20, holds the cost of a whole run, and how wide it is.

    python benchmarks/dry_run.py BLINK_ROWS SAVED_OUTPUTS [SEED]

The replies are those that BLINK's authors saved for each model, at four characters a token and at GPT-4o's
prices. Each model gets the pilot that `limit=20` chooses, and 50 random ones.
"""

import io
import json
import random
import sys
from pathlib import Path

import pandas as pd
from PIL import Image

import benchlib as bl
from benchlib.asking import dry_run, prices, tokens
from benchlib.asking.prices import Usage

MODEL = "openai:gpt-4o"
PRICES = {MODEL: {"input": 2.5, "output": 10}}
BILLING = {  # a request's input tokens, from the length of its prompt and its images' sizes
    "images by the rule": lambda length, sizes: (
        length // 4 + sum(tokens.tiles(85, 170, one, None) for one in sizes)
    ),
    "85 for each image": lambda length, sizes: length // 4 + 85 * len(sizes),
    "text alone": lambda length, sizes: length // 4,
    "10 for each request": lambda length, sizes: 10,
}


def trial(
    requests: dict[str, dry_run.Estimate], usage: dict[str, Usage], pilot: set[str]
) -> dict[str, float]:
    seen = [dry_run.Seen(*usage[key][:2], requests[key]["guess"], requests[key]["category"]) for key in pilot]
    rest = {key: request for key, request in requests.items() if key not in pilot}
    estimates = list(dry_run.narrowed(list(rest.values()), seen))
    read_in, written = (tokens.total(one[side] for one in estimates) for side in prices.SIDES)
    low, high = (prices.dollars(MODEL, Usage(*end), PRICES) for end in zip(read_in, written, strict=True))
    cost = sum(prices.dollars(MODEL, usage[key], PRICES) for key in rest)
    return {"holds": low <= cost <= high, "span": high / low, "within 3x": high <= 3 * low}


def main(rows: str, outputs: str, seed: str = "0") -> None:
    bench = bl.load("blink", rows)
    prompts = {task.id: bench.prompts["question"].format(**task.fields) for task in bench}
    sizes = {task.id: [Image.open(io.BytesIO(image)).size for image in task.images] for task in bench}
    requests = {}
    for task in bench:
        guess = tokens.guess(MODEL, [prompts[task.id]], sizes[task.id])
        requests[task.id] = {"guess": guess.middle, "category": task.category}
    chance = random.Random(int(seed))
    pilots = [("limit=20", {task.id for task in bl.load("blink", rows, limit=20)})]
    pilots += [("random", set(chance.sample(list(requests), 20))) for _ in range(50)]

    trials = []
    for folder in sorted(Path(outputs).iterdir()):
        saved = [row for file in folder.glob("*.json") for row in json.loads(file.read_text())["val"]]
        written = {row["idx"]: len(row["full_prediction"] or "") // 4 + 1 for row in saved}
        for billing, read in BILLING.items():
            usage = {key: Usage(read(len(prompts[key]), sizes[key]), written[key]) for key in requests}
            for kind, pilot in pilots:
                trials.append({"pilot": kind, "input": billing, **trial(requests, usage, pilot)})
    how = {"holds": "mean", "within 3x": "mean", "span": ["median", "max"]}
    print(f"{len(bench)} questions, {len(list(Path(outputs).iterdir()))} models")
    print(pd.DataFrame(trials).groupby(["pilot", "input"]).agg(how).round(3))


if __name__ == "__main__":
    main(*sys.argv[1:])

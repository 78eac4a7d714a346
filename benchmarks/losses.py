"""How often `compare.losses` holds a planted loss in its interval, and how often it blames perfect sight.

Usage: python benchmarks/losses.py [REPEATS]. Seeded; prints the table of docs/statistics.md.
"""

import itertools
import sys

import numpy as np
import pandas as pd

from benchlib.scoring import losses
from benchlib.showing import saver

CLUSTERS = {
    30: np.repeat(np.arange(10), 3),
    253: np.repeat(np.arange(100), [1] * 15 + [2] * 35 + [3] * 32 + [4] * 18),
}
WITH_FACTS = 0.5  # the mean of Beta(0.7, 0.7)
PLANTED = {"none": 0.0, "small": 0.05, "large": 0.3}
KINDS = ("even", "lumpy")  # every task loses the same part of its chance, or some tasks lose all of it


def simulated(size: int, samples: int, loss: float, kind: str, random: np.random.Generator) -> pd.DataFrame:
    """Each task's mean scores. Half of the variants are as hard, and as hard to see, as their seed task."""
    clusters = CLUSTERS[size]
    like_its_seed = random.random(size) < 0.5

    def of_tasks(draws: np.ndarray) -> np.ndarray:
        own, of_seeds = draws
        return np.where(like_its_seed, of_seeds[clusters], own)

    with_facts = of_tasks(random.beta(0.7, 0.7, (2, size)))
    seen = 1 - loss / WITH_FACTS
    if kind == "lumpy":
        seen = of_tasks(random.random((2, size))) < seen
    picture = random.binomial(samples, with_facts * seen) / samples
    facts = random.binomial(samples, with_facts) / samples
    return pd.DataFrame({"cluster": clusters, "picture": picture, "facts": facts}).assign(
        picture_n=samples, facts_n=samples
    )


def rates(size: int, samples: int, loss: float, kind: str, repeats: int) -> pd.Series:
    """The shares of the repeats in which each thing happened, and the interval's mean and largest width."""
    random, rows = np.random.default_rng([size, samples, round(100 * loss), KINDS.index(kind)]), []
    for _ in range(repeats):
        tasks = simulated(size, samples, loss, kind, random)
        _, (_, low, high), (_, reasoning_low, reasoning_high) = losses.shares(tasks).values()
        row = {
            "seeing covered": low <= loss <= high,
            "reasoning covered": reasoning_low <= 1 - WITH_FACTS <= reasoning_high,
            "sight blamed": low > 0,
            "any task blamed on sight": "seeing" in losses.verdicts(tasks),
            "width": high - low,
        }
        rows.append(row)
    table = pd.DataFrame(rows)
    return pd.concat([table.mean(), pd.Series({"widest": table.width.max()})])


def main(repeats: int) -> None:
    rows = {}
    for size, samples, (name, loss) in itertools.product(CLUSTERS, (1, 6), PLANTED.items()):
        for kind in KINDS if loss else KINDS[:1]:
            planted = f"{name}, {kind}" if loss else name
            rows[size, samples, planted] = rates(size, samples, loss, kind, repeats)
    table = pd.DataFrame(rows).T.rename_axis(["tasks", "samples", "loss to seeing"])
    print(saver.markdown((100 * table).round(1)))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000)

"""How often `robustness` reports an effect, a range beyond noise or a swap, with and without a planted effect.

Usage: python benchmarks/robustness.py [REPEATS]. Seeded; prints the table of docs/statistics.md.
"""

import itertools
import sys

import numpy as np
import pandas as pd

from benchlib import compare
from benchlib.showing import saver

CHANGES = ["none", *(f"change {number}" for number in range(1, 8))]  # as many as the notebook's defaults
MEAN = 0.6  # of Beta(3, 2)


def simulated(questions: int, redrawn: float, loss: float, random: np.random.Generator) -> pd.DataFrame:
    """Two equally good models. Under each change, a share of the answers is drawn afresh.

    The first change costs the first model `loss` on average.
    """
    chance = random.beta(3, 2, (questions, 1))
    shape = (questions, len(CHANGES))
    frames = []
    for model, lost in {"first": loss, "second": 0}.items():
        usual, fresh = random.random((questions, 1)) < chance, random.random(shape) < chance
        right = np.where(random.random(shape) < redrawn, fresh, usual)
        right[:, 1] &= random.random(questions) >= lost / MEAN
        wide = pd.DataFrame(right.astype(float), columns=CHANGES).reset_index(names="task_id")
        frames.append(wide.melt("task_id", var_name="change", value_name="score").assign(model=model))
    return pd.concat(frames)


def rates(questions: int, redrawn: float, loss: float, repeats: int) -> pd.Series:
    random, rows = np.random.default_rng([questions, round(100 * redrawn), round(100 * loss)]), []
    for _ in range(repeats):
        both = simulated(questions, redrawn, loss, random)
        first = both[both.model == "first"]
        effects = compare.effects(first, "change", "none")
        spread = compare.ranges(first, "change").iloc[0]
        swap = compare.swaps(both, "change").iloc[0]
        row = {
            "planted found": effects.real[0] if loss else np.nan,
            "false effect": effects.real[1:].any() if loss else effects.real.any(),
            "range": spread.range,
            "noise": spread.noise,
            "beyond noise": spread.range > spread.noise_high,
            "scores swap": swap.in_scores,
            "real swap": swap.really,
        }
        rows.append(row)
    return pd.DataFrame(rows).astype(float).mean()


def main(repeats: int) -> None:
    designs = itertools.product((124, 300), (0.3, 1), (0, 0.15))
    rows = {
        (n, f"{share:.0%}", round(100 * loss)): rates(n, share, loss, repeats) for n, share, loss in designs
    }
    table = pd.DataFrame(rows).T.rename_axis(["questions", "drawn afresh", "planted"])
    print(saver.markdown((100 * table).round(1)))


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 500)

"""How often the 95% intervals hold the truth, and how often the paired tests find a difference that is not there.

Usage: python benchmarks/coverage.py [REPEATS]. Seeded; prints the tables of docs/statistics.md.
"""

import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd

from benchlib.benchmarks.blink.categories import CATEGORIES
from benchlib.scoring import stats
from benchlib.scoring.pairs import difference, holm
from benchlib.showing import saver

TRUTHS = np.linspace(0.1, 0.9, 9)
BLINK = np.repeat(np.arange(14), [size for size, _ in CATEGORIES.values()])
BLINKCODE = np.repeat(np.arange(9), [120, 120, 114, 91, 117, 122, 110, 106, 100])  # the last four are figures
SEEDS = np.repeat(np.arange(100), [1] * 15 + [2] * 35 + [3] * 32 + [4] * 18)  # 253 tasks from 100 seed tasks


@dataclass(frozen=True)
class Design:
    """Tasks whose chances of passing are drawn anew each time, with a known mean."""

    clusters: np.ndarray
    strata: np.ndarray | None = None
    samples: int = 1
    k: int = 1
    alike: float = 0.5  # how often a task has its cluster's chance rather than one of its own
    graded: np.ndarray | bool = False  # tasks that score 0, 1/4, ..., 1

    def means(self, truth: float) -> np.ndarray:
        """Each task's expected chance. Categories range widely around the truth."""
        if self.strata is None:
            return np.full(len(self.clusters), truth)
        spread = np.linspace(-0.6, 0.6, self.strata.max() + 1)
        return truth + min(truth, 1 - truth) * spread[self.strata]

    def chances(self, truth: float, random: np.random.Generator) -> np.ndarray:
        mean = self.means(truth)
        own, shared = random.beta(mean, 1 - mean, (2, len(mean)))
        first = np.searchsorted(self.clusters, self.clusters)
        return np.where(random.random(len(mean)) < self.alike, shared[first], own)

    def scores(self, chances: np.ndarray, random: np.random.Generator) -> np.ndarray:
        values = np.array([stats.pass_at_k(self.samples, c, self.k) for c in range(self.samples + 1)])
        passed = values[random.binomial(self.samples, chances)]
        return np.where(self.graded, random.binomial(4, chances) / 4, passed)

    def expected(self, truth: float) -> float:
        """pass@k when chances are Beta(truth, 1 - truth)."""
        return float(1 - np.prod([(1 - truth + n) / (1 + n) for n in range(self.k)]))


DESIGNS = {
    "HumanEval-V, 1 sample": Design(SEEDS),
    "HumanEval-V, 1 sample, variants alike": Design(SEEDS, alike=1),
    "HumanEval-V, 1 sample, variants unrelated": Design(SEEDS, alike=0),
    "HumanEval-V, 6 samples": Design(SEEDS, samples=6),
    "HumanEval-V, pass@3 of 6": Design(SEEDS, samples=6, k=3),
    "BLINK, mean of 14 categories": Design(np.arange(1901), BLINK),
    "BLINK, one category of 124": Design(np.arange(124)),
    "BlinkCode, mean of 9 types": Design(np.arange(1000), BLINKCODE, graded=BLINKCODE > 4),
    "BlinkCode, 100 graded figures": Design(np.arange(100), graded=True),
    "BLINK, limit 56": Design(np.arange(56), np.arange(56) % 14),
    "BLINK, limit 28": Design(np.arange(28), np.arange(28) % 14),
    "BLINK, limit 14": Design(np.arange(14), np.arange(14)),
    "12 tasks": Design(np.arange(12)),
}


def coverage(design: Design, repeats: int) -> np.ndarray:
    """For each true score, the share of intervals that hold it."""
    random, covered = np.random.default_rng(0), []
    for truth in np.repeat(TRUTHS, repeats):
        scores = design.scores(design.chances(truth, random), random)
        _, low, high = stats.interval(scores, design.clusters, design.strata)
        covered.append(low <= design.expected(truth) <= high)
    return np.reshape(covered, (len(TRUTHS), repeats)).mean(axis=1)


def gaps(design: Design, truth: float, gap: float, random: np.random.Generator) -> np.ndarray:
    """Two models that find the same tasks hard for the most part, but have strengths of their own."""
    common = design.chances(truth, random)
    one, other = (0.6 * common + 0.4 * design.chances(truth + d / 0.8, random) for d in (gap, -gap))
    return design.scores(one, random) - design.scores(other, random)


def paired(design: Design, repeats: int, gap: float = 0) -> tuple[float, float]:
    """The share of tests with p < 0.05, and of intervals that hold the true difference."""
    random, rows = np.random.default_rng(1), []
    for truth in np.repeat(TRUTHS, repeats):
        row = difference(gaps(design, truth, gap, random), design.clusters, design.strata, draws=999)
        rows.append((row["p"] < 0.05, row["low"] <= gap <= row["high"]))
    found, covered = np.mean(rows, axis=0)
    return found, covered


def family(repeats: int) -> tuple[float, float]:
    """How often equal models differ in any of BLINK's 14 categories, before and after Holm's correction."""
    random, design, rows = np.random.default_rng(2), DESIGNS["BLINK, mean of 14 categories"], []
    for truth in np.repeat(TRUTHS, repeats):
        values = gaps(design, truth, 0, random)
        p = [difference(values[task == BLINK], design.clusters[task == BLINK])["p"] for task in range(14)]
        rows.append((min(p) < 0.05, holm(p).min() < 0.05))
    raw, adjusted = np.mean(rows, axis=0)
    return raw, adjusted


def main(repeats: int) -> None:
    rows = []
    for name, design in DESIGNS.items():
        covered = coverage(design, repeats)
        row = {"design": name, "coverage": covered.mean(), "lowest": covered.min()}
        row["false alarms"] = paired(design, repeats // 4)[0]
        if design.k == 1:
            row["5 points found"], row["coverage of 5 points"] = paired(design, repeats // 4, 0.05)
        rows.append(row)
    print(saver.markdown((100 * pd.DataFrame(rows).set_index("design")).round(1)))
    print(
        "A false alarm in any of 14 categories: {:.1%} uncorrected, {:.1%} with Holm.".format(
            *family(repeats // 8)
        )
    )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)

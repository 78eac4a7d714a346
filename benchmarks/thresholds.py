"""How often `compare.thresholds` holds a planted threshold: python benchmarks/thresholds.py [RUNS [SEED]]

Each run has 60 questions at six levels. Tasks are uneven: each has a threshold of its own, log-normal round the
planted one, and some are never solved. That leaves the halfway point of their mean where it was planted.
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

import benchlib as bl

LEVELS = np.array([1, 2, 4, 8, 16, 32])


class World(NamedTuple):
    threshold: float = 6
    slope: float = 3  # 0 for a model that ignores the picture
    spread: float = 0.5  # of the tasks' log thresholds
    solvable: float = 0.9
    chance: float = 0.25
    cluster: int = 1  # questions that share their threshold, and their luck


WORLDS = {
    "usual": World(),
    "falling": World(slope=-3),
    "steep": World(threshold=5, slope=12, spread=0.15),
    "very uneven": World(spread=1),
    "off centre": World(threshold=3),
    "low ceiling": World(solvable=0.6),
    "two choices": World(chance=0.5),
    "no guessing": World(chance=0),
    "clusters of 3": World(cluster=3),
    "beyond the levels": World(threshold=60),
    "blind, guessing": World(slope=0, solvable=0),
    "blind, above chance": World(slope=0),
}


def simulated(world: World, random: np.random.Generator) -> pd.DataFrame:
    count = 60 // world.cluster
    own = np.log(world.threshold) + random.normal(0, world.spread, (count, 1))
    sees = expit(world.slope * (np.log(LEVELS) - own)) * (random.random((count, 1)) < world.solvable)
    is_right = random.random(sees.shape) < world.chance + (1 - world.chance) * sees
    tasks = np.arange(60).repeat(len(LEVELS))
    columns = {
        "model": "m",
        "task_id": tasks,
        "cluster": tasks // world.cluster,
        "level": np.tile(LEVELS, 60),
    }
    return pd.DataFrame(columns).assign(score=is_right.repeat(world.cluster, axis=0).ravel().astype(float))


def measured(world: World, runs: int, seed: int) -> dict[str, float]:
    """The shares of runs whose interval or bound holds the threshold, that estimate one, and that do both."""
    random = np.random.default_rng(seed)
    found = pd.concat(
        bl.compare.thresholds(simulated(world, random), "level", world.chance) for _ in range(runs)
    )
    holds, estimated = (
        (found.low <= world.threshold) & (world.threshold <= found.high),
        found.threshold.notna(),
    )
    shares = {"holds": holds.mean() if world.slope else np.nan, "estimated": estimated.mean()}
    return shares | {
        "both": (holds & estimated).mean(),
        "median span": (found.high / found.low)[estimated].median(),
    }


if __name__ == "__main__":
    runs, seed = map(int, [*sys.argv[1:], *["1000", "0"][len(sys.argv) - 1 :]])
    print(pd.DataFrame({name: measured(world, runs, seed) for name, world in WORLDS.items()}).T.round(3))

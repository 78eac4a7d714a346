"""The figures of docs/analysis.md: python benchmarks/analysis.py [RUNS]

Without RUNS, it simulates checkpoints whose truth is known. RUNS holds BLINK's 19 published models, graded on
the key in their files, into which it plants errors. The functions are those of the notebooks' method cells.
"""

import sys
from types import SimpleNamespace

import nbformat
import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import t as student

import benchlib as bl
from benchlib import compare, files
from benchlib.benchmarks.blink import REFLECTANCE
from benchlib.choices.questions import label


def methods(notebook):
    """The functions of a shipped notebook's method cells."""
    names = {"np": np, "pd": pd, "student": student, "compare": compare}
    for cell in nbformat.read(files.shipped("notebooks", f"{notebook}.ipynb"), 4).cells:
        if "method" in cell.metadata.get("tags", ()) and cell.source.startswith("def "):
            exec(cell.source, names)
    return SimpleNamespace(**names)


ITEMS, CHECKPOINTS = methods("items"), methods("checkpoints")


def sampled(random, chances, samples, step, variants=1):
    """A step's results, for tasks with these chances of being solved."""
    task = np.repeat(np.arange(len(chances)), samples)
    score = (random.random(len(task)) < chances[task]).astype(float)
    rows = {"task_id": task, "cluster": task // variants, "score": score}
    return pd.DataFrame(rows).assign(line="", step=step, category="")


def step_tests(random, tasks, samples, rise, variants=1, trials=400):
    """How often any pair of six steps is said to differ, if the logit rises by `rise` from first to last."""
    alarms = []
    for _ in range(trials):
        ease = np.repeat(random.normal(0, 2, tasks // variants), variants)
        parts = [sampled(random, expit(ease + rise * step / 5), samples, step, variants) for step in range(6)]
        alarms.append((compare.every_pair(pd.concat(parts), "step").p_adjusted < 0.05).any())
    return {"tasks": tasks, "samples": samples, "rise": rise, "some pair differs": 100 * np.mean(alarms)}


def churn_tests(random, tasks, samples, redrawn, trials=1000):
    """Churn beyond noise, if this share of the tasks gets a new chance and the mean score stays."""
    truth = redrawn * 2 * expit(random.normal(0, 2, 1_000_000)).var()
    rows = []
    for _ in range(trials):
        old, other = expit(random.normal(0, 2, (2, tasks)))
        new = np.where(random.random(tasks) < redrawn, other, old)
        flips = CHECKPOINTS.flips(sampled(random, old, samples, 0), sampled(random, new, samples, 1))
        rows.append(CHECKPOINTS.beyond_noise(flips))
    found = pd.DataFrame(rows)
    shares = {
        "churn": found.churn.mean(),
        "truth": truth,
        "estimate": found.difference.mean(),
        "covered": ((found.low <= truth) & (truth <= found.high)).mean(),
        "called real": ((found.p < 0.05) & (found.difference > 0)).mean(),
    }
    return {"tasks": tasks, "samples": samples, "redrawn": redrawn} | {n: 100 * v for n, v in shares.items()}


def with_key(rows, key):
    """The results, graded on another key."""
    answer = rows.task_id.map(key)
    return rows.assign(answer=answer, score=(rows.extracted == answer).astype(float))


def suspects(rows, strong=5, agreement=0.8):
    ranking = bl.score(rows[["entry", "task_id", "category", "average", "score"]], by="entry")
    voters = ranking.nlargest(strong, "score").entry
    return set(ITEMS.consensus(rows[rows.entry.isin(voters)], agreement).query("extracted != answer").task_id)


def by_category(rows, tasks):
    scores = rows.pivot_table(index="task_id", columns="entry", values="score")
    return ITEMS.mean_discrimination(tasks.assign(discrimination=ITEMS.discrimination(scores, tasks.cluster)))


def planted_errors(random, rows, tasks, trials=20):
    """Precision and recall, if 5% of the answers outside the category with the faulty key are changed."""
    sound = tasks[tasks.category != REFLECTANCE]
    records = []
    for _ in range(trials):
        wrong = sound.sample(frac=0.05, random_state=random)
        choices = (1 / wrong.chance).round().astype(int)
        moved = (wrong.answer.str[1].map(ord) - ord("A") + random.integers(1, choices)) % choices
        graded = with_key(rows, moved.map(label).combine_first(tasks.answer))
        for strong, agreement in [(3, 1), (5, 0.8), (5, 1)]:
            named = suspects(graded, strong, agreement) & set(sound.index)
            hits = len(named & set(wrong.index))
            rates = {"precision": 100 * hits / len(named), "recall": 100 * hits / len(wrong)}
            records.append({"strong": strong, "agreement": agreement, "suspects": len(named), **rates})
    return pd.DataFrame(records).groupby(["strong", "agreement"]).mean()


def shuffled_keys(random, rows, tasks, trials=5):
    """What shows if one category's answers are dealt out anew among its tasks."""
    records = []
    for category, own in tasks[tasks.category != REFLECTANCE].groupby("category"):
        for _ in range(trials):
            key = pd.Series(random.permutation(own.answer.to_numpy()), own.index)
            graded = with_key(rows, key.combine_first(tasks.answer))
            wrong, named = set(own.index[key != own.answer]), suspects(graded) & set(own.index)
            flat = by_category(graded, tasks).r_low[category] <= 0
            records.append([len(own), len(wrong), len(named), len(named & wrong), flat])
    total = pd.DataFrame(records, columns=["tasks", "wrong", "named", "hits", "flat"]).sum()
    shares = {
        "answers that are wrong": total.wrong / total.tasks,
        "precision": total.hits / total.named,
        "recall": total.hits / total.wrong,
        "discrimination not above zero": total["flat"] / len(records),
    }
    return 100 * pd.Series(shares)


def by_luck(random, rows, tasks, entries, trials=200):
    """How often an interval excludes zero, if the entries are shuffled within each task or category."""
    scores = rows.pivot_table(index="task_id", columns="entry", values="score").dropna()
    scores = scores.sample(entries, axis="columns", random_state=random)
    shuffled = pd.DataFrame(random.permuted(scores, axis=1), scores.index)
    r = ITEMS.discrimination(shuffled, tasks.cluster).dropna()
    low, high = ITEMS.fisher(r, entries)
    shares = {"task above zero": np.mean(low > 0), "task below zero": np.mean(high < 0)}
    profile = scores.groupby(tasks.category).mean()
    pairs = np.triu_indices(len(profile), k=1)
    r = np.array([np.corrcoef(random.permuted(profile, axis=1))[pairs] for _ in range(trials)])
    low, high = ITEMS.fisher(r, entries)
    return 100 * pd.Series(shares | {"pair of categories": np.mean((low > 0) | (high < 0))})


def real(random, folder):
    rows = compare.pool(compare.boards(folder), None, [], 0.9).frame.dropna(subset="score")
    tasks = rows.groupby("task_id")[["category", "cluster", "answer", "chance"]].first()
    is_suspect = pd.Series(tasks.index.isin(suspects(rows)), tasks.index)
    yield is_suspect.groupby(tasks.category == REFLECTANCE).agg(["sum", "size"]).rename_axis(REFLECTANCE)
    yield by_category(rows, tasks)
    yield planted_errors(random, rows, tasks)
    yield shuffled_keys(random, rows, tasks)
    yield pd.DataFrame({entries: by_luck(random, rows, tasks, entries) for entries in (19, 5, 10)})


def simulated(random):
    cases = [(250, 1, 0), (250, 4, 0, 2), (250, 1, 0.7), (250, 4, 0.7, 2)]
    yield pd.DataFrame([step_tests(random, *case) for case in cases])
    cases = [(250, 2, 0), (250, 4, 0), (30, 2, 0), (250, 2, 0.3), (250, 4, 0.3), (30, 2, 0.3)]
    yield pd.DataFrame([churn_tests(random, *case) for case in cases])


if __name__ == "__main__":
    generator = np.random.default_rng(0)
    for table in real(generator, sys.argv[1]) if sys.argv[1:] else simulated(generator):
        print(table.round(2).to_string(), end="\n\n", flush=True)

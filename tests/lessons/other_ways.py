"""Solutions unlike the shipped ones: for each lesson, sets of cells for its exercises."""

RUNS_WITH_PANDAS = """
def starts(values):
    return pd.Series(values).diff().le(0).cumsum()

def solution(values):
    return pd.Series(values).groupby(starts(values)).sum().tolist()
"""
WORD_RULE = """
from collections import Counter

def run(word):  # the lesson has a helper of this name too
    return Counter(word)

def solution(word, times):
    return "".join(letter for letter in word if run(word)[letter] == times)

description = "Keep the letters that occur exactly so many times."
examples = [("banana", 2), ("pepper", 1), ("level", 2)]
"""
WORD_INPUTS = """
near_misses = {
    "at least": lambda word, times: "".join(c for c in word if word.count(c) >= times),
    "each once": lambda word, times: "".join(dict.fromkeys(c for c in word if word.count(c) == times)),
}
inputs = [("cocoa", 1), ("cocoa", 2), ("tt", 3)]
"""
GRID_RULE = """
import numpy as np

def solution(grid):
    grid.reverse()  # changes its input
    return list(np.array(grid).max(axis=1))  # NumPy's integers

description = "List each row's largest number, from the bottom up."
examples = [[[1, 5], [7, 2]], [[3, 1, 2], [0, 4, 4], [9, 8, 1]]]
"""
GRID_INPUTS = """
near_misses = {"top down": lambda grid: np.max(grid, axis=1), "columns": lambda grid: np.max(grid, axis=0)}
inputs = [[[1, 2], [3, 4]], [[5]], [[2, 9, 1], [6, 0, 3]]]
"""
FLOAT_RULE = """
from typing import List

def solution(values: List[int], share: float = 0.1) -> List[float]:
    return [share * max(values), sum(values)]

description = "A tenth of the largest number, and then the sum."
examples = [[1000001, 3], [3, 1, 2]]
"""
FLOAT_INPUTS = """
near_misses = {"least": lambda v: [min(v) / 10, sum(v)], "no sum": lambda v: [max(v) / 10]}
inputs = [[3], [7, 6], [1, 2]]
drawn = [(ax.get_title(loc="left"), *(text.get_text() for text in ax.texts)) for ax in axes[0]]
assert drawn == [("values", "[1000001, 3]"), ("share", "0.1"), ("output", "[100000.1, 1000004]")], drawn
"""
IMAGE_FIRST = """
def look_twice(task, ask):
    seen = ask(*task.images, bench.prompts["describe"].format(**task.fields)).text.strip()
    return ask(*task.images, bench.prompts["code_from_text"].format(description=seen, **task.fields)).text
"""
WITH_NUMPY = {
    "count": "by_counting = lambda outcomes, k: np.mean([max(pick) for pick in combinations(outcomes, k)])",
    "formula": "def unbiased(n, c, k):\n    return 1 - np.prod([max(n - c - i, 0) / (n - i) for i in range(k)])",
    "bias": "from scipy.stats import binom\n"
    "def on_average(f, p, n, k):\n    return binom.pmf(range(n + 1), n, p) @ [f(n, c, k) for c in range(n + 1)]",
    "average": "def overall(counts, k):\n    return np.mean([unbiased(*pair, k) for pair in counts])",
}
WITH_SCIPY = {
    "disagree": "def disagreements(a, b):\n    return [sum(a & ~b), sum(b & ~a)]",
    "mcnemar": "from scipy.special import bdtr\n"
    "def mcnemar(a, b):\n    return min(1, 2 * bdtr(min(a, b), a + b, 0.5))",
    "correct": "def bonferroni(ps):\n    return np.minimum(np.array(ps) * len(ps), 1)",
}
IN_PLACE = {
    "flipped": "def flips(first, second):\n    second -= first\n    return [sum(second == 1), sum(second == -1)]",
    "gain": "def gain(table):\n    table.v2t2c_gpt4o -= table.v2t2c\n    return dict(table.v2t2c_gpt4o)",
}
WITH_LOOPS = {
    "flips": "def flip_rate(a, b):\n    return sum(a[i] != b[i] for i in range(len(a))) / len(a)",
    "favourite": "def favourite_share(said):\n    return max(map(list(said).count, said)) / len(said)",
    "steady": "def strict_score(scores):\n    return sum(min(row) for row in scores.values) / len(scores)",
}
OTHER_WAYS = {
    "1_start_here": [{"be-the-model": RUNS_WITH_PANDAS}],
    "2_pass_at_k": [WITH_NUMPY],
    "3_is_it_real": [WITH_SCIPY],
    "4_seeing_or_coding": [IN_PLACE],
    "5_markers": [WITH_LOOPS],
    "6_your_own": [
        {"rule": WORD_RULE, "inputs": WORD_INPUTS, "look-twice": IMAGE_FIRST},
        {"rule": GRID_RULE, "inputs": GRID_INPUTS},
        {"rule": FLOAT_RULE, "inputs": FLOAT_INPUTS},
    ],
}

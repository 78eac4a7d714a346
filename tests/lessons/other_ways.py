"""Solutions unlike the shipped ones: for each, the lesson and its exercises' cells."""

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
IN_PLACE = {
    "flipped": "def flips(first, second):\n    second -= first\n    return [sum(second == 1), sum(second == -1)]",
    "gain": "def gain(table):\n    table.v2t2c_gpt4o -= table.v2t2c\n    return table.v2t2c_gpt4o",
}
OTHER_WAYS = {
    "changing the input": ("4_seeing_or_coding", IN_PLACE),
    "pandas and a helper": ("1_start_here", {"be-the-model": RUNS_WITH_PANDAS}),
    "a rule on words": ("6_your_own", {"rule": WORD_RULE, "inputs": WORD_INPUTS}),
    "a rule on grids": ("6_your_own", {"rule": GRID_RULE, "inputs": GRID_INPUTS}),
}

"""The results that lessons work on: recorded runs, and a chart of their passes and failures."""

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

from benchlib import files
from benchlib.runs import frames

COLORS = ["#fbe3b8", "#0173b2"]  # of a failure and of a pass


def recorded(*names: str) -> pd.DataFrame:
    """The results of these folders of `data/runs`, such as "500m/v2c", with short names for the models."""
    frame = frames.results(*(files.shipped("data", "runs", name) for name in names))
    return frame.assign(model=frame.model.str.replace(r".*/|(-Video)?-Instruct$", "", regex=True))


def grid(frame: pd.DataFrame, rows: str, columns: str, text: str = "status") -> Axes:
    """Draw each result's `text` in a table, by its values of `rows` and `columns`. A pass is blue."""
    table = frame.pivot_table(["score", text], rows, columns, aggfunc="first", sort=False)
    words = table[text]
    width = 0.2 + 0.09 * frame[text].str.len().max()  # inches
    _, ax = plt.subplots(figsize=(width * words.shape[1], 0.35 * len(words)))
    sns.heatmap(table["score"], annot=words, fmt="", cmap=COLORS, vmin=0, vmax=1, cbar=False, linewidths=1)
    ax.tick_params(labelrotation=0, length=0)
    return ax

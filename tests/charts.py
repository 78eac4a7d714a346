"""Reads a chart as a person would: by its labels, its legend and its colours."""

import numpy as np
from matplotlib.colors import to_hex


def bars(ax):
    """For each bar of a horizontal chart: its label, colour, value and the interval that lies on it."""
    spans = [
        segment
        for lines in ax.collections
        if hasattr(lines, "get_segments") and lines.get_alpha() is None  # not the band of an open range
        for segment in lines.get_segments()
        if len(segment)
    ]
    labels = [label.get_text() for label in ax.get_yticklabels()]
    found = []
    for bar in (bar for container in ax.containers for bar in container):
        height = bar.get_center()[1]
        [ends] = [span[:, 0].tolist() for span in spans if np.isclose(span[0, 1], height)]
        hollow = to_hex(bar.get_facecolor()) == "#ffffff"
        color = to_hex(bar.get_edgecolor() if hollow else bar.get_facecolor())
        label = labels[round(height)].partition("(n=")[0].strip()
        found.append(
            {"label": label, "color": color, "hollow": hollow, "values": [float(bar.get_width()), *ends]}
        )
    return found


def legend(ax):
    """The name that the legend gives to each colour."""
    entries = zip(ax.get_legend().legend_handles, ax.get_legend().get_texts(), strict=True)
    return {to_hex(handle.get_facecolor()): text.get_text() for handle, text in entries}

"""From runs to findings. docs/compare.md is the manual."""

from benchlib.compare.board import Board, boards
from benchlib.compare.causes import blame, can_split, findings, losses
from benchlib.compare.charts import mark_ties, plot_differences, plot_leaderboard, plot_losses, plot_stages
from benchlib.compare.differences import effects, holm, paired, ranges, swaps
from benchlib.compare.methods_paragraph import methods
from benchlib.compare.page import Page, printed
from benchlib.compare.protocols import regrade
from benchlib.compare.ranking import (
    gains,
    headline,
    leaderboard,
    main_view,
    order,
    pick,
    published_label,
    references,
)
from benchlib.compare.spending import cost, total
from benchlib.compare.stages import ladders

__all__ = [
    "Board",
    "Page",
    "blame",
    "boards",
    "can_split",
    "cost",
    "effects",
    "findings",
    "gains",
    "headline",
    "holm",
    "ladders",
    "leaderboard",
    "losses",
    "main_view",
    "mark_ties",
    "methods",
    "order",
    "paired",
    "pick",
    "plot_differences",
    "plot_leaderboard",
    "plot_losses",
    "plot_stages",
    "printed",
    "published_label",
    "ranges",
    "references",
    "regrade",
    "swaps",
    "total",
]

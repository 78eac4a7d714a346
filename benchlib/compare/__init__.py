"""From runs to findings. docs/compare.md is the manual."""

from benchlib.compare.attribution import ladders
from benchlib.compare.board import Board, boards
from benchlib.compare.causes import blame, losses
from benchlib.compare.charts import mark_ties, plot_differences, plot_leaderboard
from benchlib.compare.differences import holm, paired
from benchlib.compare.ladder_charts import plot_losses, plot_stages
from benchlib.compare.leaders import headline, main_view
from benchlib.compare.page import Page, printed
from benchlib.compare.protocols import regrade
from benchlib.compare.published import published_label, references
from benchlib.compare.ranking import gains, leaderboard, order, pick
from benchlib.compare.robustness import effects, ranges, swaps
from benchlib.compare.rungs import can_split
from benchlib.compare.sentences import findings
from benchlib.compare.spending import cost, total
from benchlib.compare.wording import methods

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

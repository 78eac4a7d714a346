"""The choice of models, and the table of results."""

from math import nan

import pandas as pd
import pytest

import benchlib as bl
from benchlib import lessons


def test_rivals_are_the_best_unless_chosen():
    board = pd.DataFrame({"model": ["x", "y", "z"], "score": [0.1, 0.3, 0.2]})
    assert lessons.rivals(board, None, None) == ["y", "z"]
    assert lessons.rivals(board, None, "y") == ["z", "y"]
    with pytest.raises(bl.BenchlibError, match="Unknown model 'w'"):
        lessons.rivals(board, "w", None)
    with pytest.raises(bl.BenchlibError, match="2 different models"):
        lessons.rivals(board[:1], None, None)


def test_the_grid_ticks_passes_and_keeps_text_as_text():
    frame = pd.DataFrame(
        {"task": ["<i>", "t", "u"], "run": "r", "score": [1, 0, nan], "status": ["<script>", "b", "c"]}
    )
    markup = lessons.grid(frame, "task", "run").markup
    assert markup.count("✓") == 1 and "✓ &lt;script&gt;" in markup and "<i>" not in markup
    with pytest.raises(bl.BenchlibError, match="Several results"):
        lessons.grid(pd.concat([frame, frame]), "task", "run")

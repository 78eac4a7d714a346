"""A page keeps its files, and removes its own old ones."""

from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import pytest

from benchlib import BenchlibError, compare

TABLE = pd.DataFrame({"score": [1.0]})


def names():
    return sorted(str(path.relative_to("out")) for path in Path("out").rglob("[!.]*.*"))


def test_only_the_owners_old_and_unedited_files_go():
    first = compare.Page("out", owner="compare")
    first.chart("old", plt.subplots()[1])
    first.table("old", TABLE)
    first.paragraph("old", "Words.")
    first.finish()
    assert {"charts/old.pdf", "charts/old.png", "charts/old.svg"} <= set(names())
    compare.Page("out", owner="compare").table("of a crash", TABLE)
    compare.Page("out").paragraph("other", "Of another notebook.")
    Path("out/charts/mine.png").write_text("mine")
    Path("out/tables/old.tex").write_text("edited")

    second = compare.Page("out", owner="compare")
    second.paragraph("new", "Words.")
    second.finish()
    paragraphs = [f"{name}.{suffix}" for name in ("new", "other") for suffix in ("md", "tex", "txt")]
    assert names() == ["charts/mine.png", *paragraphs, "tables/old.tex"]


def test_a_chart_that_cannot_be_written_is_an_error():
    Path("out/charts/dots.pdf").mkdir(parents=True)
    page = compare.Page("out", owner="compare")
    with pytest.raises(BenchlibError, match=r"dots\.pdf"):  # with one core, the first call raises
        page.chart("dots", plt.subplots()[1])
        page.finish()

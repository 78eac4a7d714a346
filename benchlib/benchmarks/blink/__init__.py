"""BLINK: multiple-choice questions in 14 categories of perception. Fu et al., ECCV 2024, arXiv 2404.12390.

What is not particular to BLINK is in `benchlib.choices`. The parts of it that notebooks use are offered here too.
"""

import functools

import pandas as pd

from benchlib import files
from benchlib.benchmarks import prompts as templates
from benchlib.benchmarks import selection
from benchlib.benchmarks.about import About
from benchlib.benchmarks.blink import generated
from benchlib.benchmarks.blink.baselines import baseline_scores
from benchlib.benchmarks.blink.building import RULES, build
from benchlib.benchmarks.blink.checks import averages, remarks
from benchlib.benchmarks.blink.exchange import READS_TABLES, download_replies, read_replies
from benchlib.benchmarks.blink.exports import EXPORTS
from benchlib.benchmarks.blink.questions import CATEGORIES, PUBLISHED_REFLECTANCE_KEY, REFLECTANCE, SIZES
from benchlib.benchmarks.blink.tasks import read_tasks
from benchlib.choices.controls import consistency, shortcuts
from benchlib.choices.questions import question, side_by_side
from benchlib.core import BenchlibError, Benchmark, ModelLike

__all__ = [
    "ABOUT",
    "CATEGORIES",
    "EXPORTS",
    "PUBLISHED_REFLECTANCE_KEY",
    "READS_TABLES",
    "REFLECTANCE",
    "RULES",
    "RUNS_NO_CODE",
    "SIZES",
    "averages",
    "baseline_scores",
    "build",
    "consistency",
    "download_replies",
    "load",
    "published",
    "published_specialists",
    "question",
    "read_replies",
    "remarks",
    "shortcuts",
    "side_by_side",
]

RUNS_NO_CODE = True
ABOUT = About(
    title="BLINK",
    paper="Fu et al., arXiv 2404.12390",
    remarks=remarks,
    prompt_note=", around each question's own prompt from the data",
    versioned_keys={REFLECTANCE: "reflectance_key"},
    published_names={"OPUS": "Claude 3 OPUS", "GeminiProVision": "Gemini Pro 1.0"},
)


def load(
    data: files.PathLike = "starter",
    categories: selection.Names = None,
    ids: selection.Names = None,
    limit: int | None = None,
    split: str = "val",
    protocol: str = "kit",
    prompts: files.PathLike = "kit",
    judge: ModelLike | None = None,
    rotate: bool = False,
    count: int | None = None,
    seed: int | None = None,
) -> Benchmark:
    """Load BLINK. `bl.load("blink", ...)` calls this.

    Args:
        data: "starter" (generated questions), "hub" (the real ones), or the path of a copy or a tasks.jsonl.
        categories: Only these of the 14 categories. "starter" also has "Marker_Probe", if it is named here.
        ids: Only these questions.
        limit: At most this many questions, taken from the categories in turn.
        split: "val", or "test", whose answers are hidden.
        protocol: Read replies by benchlib's rules ("kit") or by the authors' ("upstream").
        prompts: "kit", or a file that replaces templates. "upstream" equals "kit", since each question
            always comes with the authors' prompt.
        judge: A model that reads the replies that the rules leave.
        rotate: Move every choice to the next letter.
        count: For "starter": how many questions of each kind to generate, up to 500.
        seed: For "starter": another seed gives other questions. By default 0.

    Returns:
        The Benchmark, to give to `bl.run`.

    Example:
        >>> import json, pathlib
        >>> import benchlib as bl
        >>> from PIL import Image
        >>> Image.new("RGB", (8, 8), "red").save("red.png")
        >>> own = {"idx": "q1", "question": "Red?", "choices": ["yes", "no"], "answer": "A", "image_1": "red.png"}
        >>> _ = pathlib.Path("questions.jsonl").write_text(json.dumps(own))
        >>> bl.load("blink", "questions.jsonl")["q1"].reference
        '(A)'
        >>> bl.load("blink", "questions.jsonl", rotate=True)["q1"].reference
        '(B)'
    """
    texts = templates.kit("blink")
    if prompts not in ("kit", "upstream"):
        texts = templates.override(texts, templates.read(prompts), prompts)
    choose = functools.partial(selection.select, categories=categories, ids=ids, limit=limit)
    if count is None and seed is None:
        tasks, source = read_tasks(data, split.lower(), categories, choose)
    elif data == "starter":
        tasks, source = generated.read_tasks(split.lower(), categories, choose, count, seed)
    else:
        raise BenchlibError("count and seed choose generated questions, so they need data='starter'.")
    source |= {"categories": categories, "limit": limit, "prompts": str(prompts)}
    return build(tasks, source, texts, protocol, judge, rotate)


def published() -> pd.DataFrame:
    """A row for each model, split and category. The category "overall" is the mean of the 14."""
    table = pd.read_csv(files.shipped("data", "blink", "published.csv"))
    table = table.melt(["model", "split"], var_name="category", value_name="score").dropna()
    return table.assign(score=table.score / 100).reset_index(drop=True)


def published_specialists() -> pd.DataFrame:
    """The specialists that BLINK's authors measured, each on all `val` questions of one category.

    Returns:
        A row for each of six categories: its `category`, the specialist as `model`, the `split`, and the `score`
        from 0 to 1.

    Example:
        >>> from benchlib.benchmarks import blink
        >>> blink.published_specialists().head(1)
                 category          model split   score
        0  Relative_Depth  DepthAnything   val  0.9758
    """
    table = pd.read_csv(files.shipped("data", "blink", "specialists.csv"))
    return table.assign(score=table.score / 100)

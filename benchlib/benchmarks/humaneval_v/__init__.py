"""HumanEval-V: write a function from a diagram. Zhang et al., arXiv 2410.12381."""

import pandas as pd

from benchlib import files
from benchlib.benchmarks import prompts as templates
from benchlib.benchmarks import rows, selection
from benchlib.benchmarks.about import About, Stages
from benchlib.benchmarks.humaneval_v import generated, twins, upstream
from benchlib.benchmarks.humaneval_v.building import RULES, build
from benchlib.benchmarks.humaneval_v.exchange import EXPORTS, read_replies
from benchlib.benchmarks.humaneval_v.tasks import read_tasks
from benchlib.core import Benchmark

__all__ = [
    "ABOUT",
    "EXPORTS",
    "RULES",
    "build",
    "load",
    "published",
    "read_replies",
    "twins",
]

ABOUT = About(
    title="HumanEval-V",
    paper="Zhang et al., arXiv 2410.12381",
    remarks=twins.remarks,
    stages=Stages(
        titles={"v2c": "V2C", "v2c_cot": "V2C with CoT", "v2t2c": "V2T2C", "gt_t2c": "GT-T2C"},
        direct=("v2c", "v2c_cot"),
        described="v2t2c",
        reference="gt_t2c",
        published_with_coder="v2t2c_gpt4o",
        published_coder="GPT-4o",
    ),
)


def load(
    data: files.PathLike = "starter",
    categories: selection.Names = None,
    ids: selection.Names = None,
    limit: int | None = None,
    protocol: str = "kit",
    prompts: files.PathLike = "kit",
    timeout: float = 2,
    count: int | None = None,
    seed: int | None = None,
) -> Benchmark:
    """Load HumanEval-V. This is what `bl.load("humaneval-v", ...)` calls.

    Args:
        data: "starter", "hub", "twins" (generated tasks), or the path of a copy of the data set or of your
            own tasks.
        categories: Only these types of task.
        ids: Only these tasks.
        limit: At most this many tasks, taken from the categories in turn. Twins are taken a family at a time.
        protocol: Grade by benchlib's rules ("kit") or by the authors' ("upstream").
        prompts: "kit", "upstream", or a file of templates.
        timeout: The seconds of CPU time that a sample's tests may take.
        count: For "twins": how many families to draw, up to 360. By default each family once.
        seed: For "twins": another seed gives other examples and tests. By default 0.

    Returns:
        The Benchmark.

    Example:
        >>> import benchlib as bl
        >>> bench = bl.load("humaneval-v", ids="w1", timeout=5)
        >>> bench.rules
        {'protocol': 'kit', 'timeout': 5.0}
    """
    texts = templates.kit("humaneval_v")
    if prompts != "kit":
        texts = templates.override(texts, upstream.read_prompts(prompts), prompts)
    if generated.is_meant(data):
        tasks, source = generated.generate(count, seed, categories, ids, limit)
    else:
        generated.refuse_options(data, count, seed)
        tasks, source = read_tasks(data, lambda tasks: selection.select(tasks, categories, ids, limit))
    source |= {"categories": categories, "limit": limit, "prompts": str(prompts)}
    return rows.noted(build(tasks, source, texts, protocol, timeout))


def published() -> pd.DataFrame:
    """The authors' leaderboard, with a row for each model, k and experiment."""
    table = pd.read_csv(files.shipped("data", "humaneval_v", "published.csv"))
    table = table.melt(["model", "k"], var_name="experiment", value_name="score").dropna()
    return table.assign(score=table.score / 100).reset_index(drop=True)

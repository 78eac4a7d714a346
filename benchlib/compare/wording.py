"""A methods paragraph, made only of what the runs recorded."""

from collections.abc import Iterable

from benchlib.compare.board import Board, listed
from benchlib.compare.differences import DRAWS

PAPERS = {
    "humaneval-v": "Zhang et al., arXiv 2410.12381",
    "blink": "Fu et al., arXiv 2404.12390",
    "blinkcode": "GitHub YJQuantumLeap/BlinkCode",
}
RULES = {"kit": "benchlib's rules", "upstream": "the benchmark authors' rules"}


def _joined(words: Iterable[object], last: str = "and") -> str:
    *others, final = [str(word) for word in dict.fromkeys(words)]
    return f"{', '.join(others)} {last} {final}" if others else final


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def methods(board: Board) -> str:
    frame, manifests = board.frame, list(board.manifests.values())
    names = sorted(frame.model.unique())
    baselines = [name for name in names if name.startswith("baseline:")]
    models = [name for name in names if name not in baselines]
    kinds = {"model": models, "baseline": baselines}
    who = [f"{_count(len(found), kind)} ({_joined(found)})" for kind, found in kinds.items() if found]
    paper = f" ({PAPERS[board.benchmark]})" if board.benchmark in PAPERS else ""
    versions = _joined(about["versions"]["benchlib"] for about in manifests)
    lines = [f"We evaluated {_joined(who)} on {board.title}{paper} with benchlib {versions}."]
    for group in frame.group.unique():
        lines += _group(board, group)
    if board.differences:
        lines.append("Groups are ranked apart, and are compared only on tasks that are the same in both.")
    macro = (frame.average == "categories").any()
    lines.append(
        f"A score is the mean over {'categories of the mean over their ' * int(macro)}tasks"
        + (", after the last round." if frame["round"].max() else ".")
    )
    if frame["sample"].max():
        lines.append(
            "A task's samples are averaged, and pass@k is the unbiased estimate (Chen et al., arXiv 2107.03374)."
        )
    if missing := int(frame.score.isna().sum()):
        lines.append(
            f"Of {len(frame):,} results, {missing:,} could not be measured; these are left out, not counted as wrong."
        )
    clustered = frame.cluster.nunique() < frame.task_id.nunique()
    lines.append(
        "Intervals are 95% Wilson intervals at the effective sample size, with "
        + ("the variants of one seed task as a cluster." if clustered else "the task as the unit.")
    )
    if frame.entry.nunique() > 1 or frame["round"].max():
        lines.append(
            "Differences are paired on the tasks that both sides measured, with Bonett-Price intervals. They are "
            "tested two-sided, by the exact McNemar test for independent pass/fail tasks and otherwise by a wild "
            f"cluster bootstrap (up to {DRAWS:,} seeded draws), with Holm's correction within each table "
            "(for a leaderboard, over all its pairs)."
        )
    return " ".join(lines)


def _group(board: Board, group: str) -> list[str]:
    frame = board.frame[board.frame.group == group]
    manifests = [board.manifests[run] for run in frame.run.unique()]
    first, source = manifests[0], manifests[0]["source"]
    revisions = [about["source"]["revision"] for about in manifests if about["source"].get("revision")]
    how = f", which differs from group A in {board.differences[group]}," if group in board.differences else ""
    lines = [
        f"{f'Group {group}{how}' if board.differences else 'Every run'} has {_count(first['tasks'], 'task')} in "
        f"{_count(frame.category.nunique(), 'category').replace('ys', 'ies')} "
        f"({f'revision {_joined(revisions)}, ' if revisions else ''}answer-key hash {first['answer_key'][:8]})."
    ]
    if source.get("data") == "starter":
        lines.append(
            "These are benchlib's starter tasks, whose scores are not comparable with published ones."
        )
    designs: dict[str, list[str]] = {}
    for about in manifests:
        design = f"{_count(about['samples'], 'sample')} a task" + f" in {about['rounds']} rounds" * (
            about["rounds"] > 1
        )
        design += f" ({listed(about['options'])})" if about["options"] else ""
        settings = "; ".join(filter(None, about["settings"]))
        if about.get("graded_from") and not about["endpoint"]:
            design = f"stored replies ({design}), whose prompts and sampling options are not recorded"
        designs.setdefault(design, []).append(about["experiment"] + f" ({settings})" * bool(settings))
    for design, names in designs.items():
        kind = "experiment" + "s" * (len(set(names)) > 1)
        lines.append(f"The {kind} {_joined(names)} used {design}.")
    if first["prompts"]:
        wording = {"kit": "benchlib's own", "upstream": "the benchmark authors'"}.get(
            source.get("prompts"), "custom"
        )
        own = ", around each question's own prompt from the data" * (board.benchmark == "blink")
        lines.append(f"The prompt templates were {wording}{own}.")
    rules = dict(first["rules"])
    protocol, judge = rules.pop("protocol", None), rules.pop("judge", None)
    lines.append(
        f"Replies were graded by {RULES.get(protocol, 'custom rules')}"
        + f" ({listed(rules)})" * bool(listed(rules))
        + f", with {judge} as the judge" * bool(judge)
        + "."
    )
    if "rule" in frame and (frame.rule == "stored").any():
        lines.append("Where a file of replies holds an extracted choice, that choice was scored.")
    if isolation := [about["isolation"] for about in manifests if about.get("isolation")]:
        lines.append(f"Code ran with the isolation level {_joined(isolation, 'or')}.")
    return lines

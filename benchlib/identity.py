"""Whether a folder holds the same run, and what to tell the user if it does not."""

from collections.abc import Sequence
from pathlib import Path

from benchlib.core import DifferentRun
from benchlib.records import IDENTITY, Manifest, recipe_changes


def check_same(folder: Path, old: Manifest, new: Manifest) -> None:
    """Refuse to go on in a folder whose replies belong to another run."""
    differences = [name.removesuffix("_hash") for name in IDENTITY if old.get(name) != new.get(name)]
    if old["samples"] > new["samples"]:
        differences.append("samples")
    recipe = recipe_changes(old["source"], new["source"])
    if differences and recipe:
        raise DifferentRun(
            f"{folder} holds a different run (it differs in recipe): its tasks were made with {recipe}. To finish "
            f"it, give that to the notebook (-p {recipe.replace('=', ' ')}) or to the call that loads them. "
            "Otherwise choose another `out`, where everything is asked again.",
            folder,
        )
    if differences:
        raise refusal(folder, differences, new["model"])


def refusal(folder: Path, differences: Sequence[str], model: str) -> DifferentRun:
    """The error, with what a new folder would really cost."""
    if model.startswith("python:"):
        advice = (
            "Choose another `out`. A bare function's replies are not cached, so it is asked everything again "
            "there; name it, as bl.Model(NAME, function=f), to share them between folders."
        )
    elif "endpoint" in differences:
        advice = (
            "If it is the same server at a new address, set BENCHLIB_MOVED to OLD_ADDRESS=NEW_ADDRESS. "
            "Otherwise choose another `out`, where everything is asked again."
        )
    elif "options" in differences:
        advice = (
            "Choose another `out`. Requests with other options are new requests, and the default options "
            "differ between one sample and several."
        )
    else:
        advice = "Choose another `out`: a request that is exactly the same is answered from the cache there."
    return DifferentRun(
        f"{folder} holds a different run (it differs in {', '.join(differences)}). {advice}", folder
    )

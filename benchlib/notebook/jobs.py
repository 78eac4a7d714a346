"""A job is a notebook, the values of its parameters and a folder, all checked before anything runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchlib import files, models
from benchlib.core import BenchlibError, DifferentRun, Model
from benchlib.notebook import folders, parameters, reading
from benchlib.notebook.folders import UNSEEN as UNSEEN

MODELS = ("model", "coder", "judge", "reader", "vision")  # the parameters that name a model
EXECUTED = "notebook.ipynb"  # the notebook with its outputs, in the job's folder


@dataclass(frozen=True)
class Job:
    """A notebook with parameters that have been checked."""

    path: Path
    values: Mapping[str, Any]
    out: Path
    models: tuple[str, ...] = ()
    movable: bool = False  # nobody named the folder, so the job may get another

    @property
    def name(self) -> str:
        """Its folder's name, which tells it from the other jobs of a sweep."""
        return self.out.name

    def check_keys(self) -> None:
        for model in self.models:
            models.check_key(model)


def plan(
    notebook: str, given: Mapping[str, Any], out: files.PathLike | None = None, keys: bool = True
) -> Job:
    """Check names, types, models and keys. Nothing is paid for or written."""
    path = reading.find(notebook)
    known = reading.declared(path, required=bool(given))
    values = parameters.convert(known, given)
    defaults = {name: parameter.default for name, parameter in known.items()}
    settings = defaults | values

    model_names = tuple(settings[name] for name in MODELS if isinstance(settings.get(name), str))
    model_names += tuple(settings.get("rivals") or ())
    for name in model_names:
        models.parse(Model(name))

    if out and values.get("out") and Path(out) != Path(values["out"]):
        raise BenchlibError("--out and the parameter out name different folders.")
    named = out or settings.get("out")
    folder = Path(named or folders.default(path, defaults, values)).expanduser()
    _check_folder(folder, path)
    if "out" in known:
        values["out"] = str(folder)

    job = Job(path, values, folder, model_names, movable=not named and "out" in known)
    if keys:
        job.check_keys()
    return job


def _check_folder(folder: Path, notebook: Path) -> None:
    """Refuse a file, and a folder that another notebook has written."""
    if folder.exists() and not folder.is_dir():
        raise BenchlibError(f"{folder} is a file, and `out` must be a folder.")
    if not (folder / EXECUTED).exists():
        return
    made_by = reading.read(folder / EXECUTED).metadata.get("benchlib", {}).get("notebook")
    if made_by != notebook.stem:
        raise DifferentRun(
            f"{folder} holds a different run, of {made_by or 'a notebook'}. Choose another `out`."
        )

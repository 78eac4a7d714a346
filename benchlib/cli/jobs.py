"""A job is a notebook, the values of its parameters and a folder, all checked before anything runs."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat

from benchlib import files
from benchlib.asking import backends, options
from benchlib.core import BenchlibError, Model, unknown
from benchlib.files import readers
from benchlib.runs import folder, parameters

EXECUTED = "notebook.ipynb"  # the notebook with its outputs, in the job's folder
UNSEEN = ("out", "concurrency")  # the parameters that leave the results as they are


@dataclass(frozen=True)
class Job:
    path: Path
    values: Mapping[str, Any]  # those that were given
    settings: Mapping[str, Any]  # with the defaults of the others
    out: Path
    movable: bool  # nobody named the folder, so the job may take another

    @property
    def models(self) -> list[Model]:
        """The models that its parameters name."""
        names = [self.settings.get(name) for name in ("model", *folder.SECOND_MODELS)]
        names += self.settings.get("rivals") or ()
        return [Model(name) for name in names if name and isinstance(name, str)]


def plan(
    path: Path, given: Mapping[str, Any], out: files.PathLike | None = None, top: Path | None = None
) -> Job:
    """Check names, types and models. Without `out`, the folder is named by the parameters, in `top` or runs/."""
    known = declared(path)
    if given and not known:
        raise BenchlibError(f"{path} has no cell tagged 'parameters'.")
    values = parameters.convert(known, given)
    if isinstance(values.get("options"), dict):
        options.check(values["options"])
    defaults = {name: parameter.default for name, parameter in known.items()}
    settings = defaults | values
    named = None if top else out or settings.get("out")
    where = Path(named).expanduser() if named else Path(top or "runs", _name(path, defaults, values))
    job = Job(path, values, settings, where, movable=not (named or top) and "out" in known)
    for model in job.models:
        backends.check_name(model)
    if (where / EXECUTED).exists():
        made_by = read(where / EXECUTED).metadata.get("benchlib", {}).get("notebook", "a notebook")
        if made_by != path.stem:
            raise BenchlibError(f"{where} holds a different run, of {made_by}. Choose another `out`.")
    return job


def _name(path: Path, defaults: Mapping[str, Any], values: Mapping[str, Any]) -> str:
    """Only what can change a result counts, and streaming does not."""
    chosen = {name: value for name, value in values.items() if name not in UNSEEN}
    if isinstance(chosen.get("options"), dict):
        others = {name: value for name, value in chosen["options"].items() if name != "stream"}
        chosen["options"] = others or (None if defaults["options"] is None else {})
    model = {**defaults, **values}.get("model")
    changed = {name: value for name, value in chosen.items() if value != defaults[name]}
    return folder.default_name(path.stem, Model(model).name if isinstance(model, str) else None, changed)


def find(name: str, beside: Path = Path()) -> Path:
    """A notebook by its path or its name: the user's own, here or in `beside`, before a shipped one."""
    for path in (Path(name).expanduser(), Path(f"{name}.ipynb"), beside / name, beside / f"{name}.ipynb"):
        if path.is_file():
            return path
    top = files.shipped("notebooks")
    shipped = sorted(str(path.relative_to(top).with_suffix("")) for path in top.rglob("*.ipynb"))
    if name not in shipped:
        raise unknown("notebook", name, [one for one in shipped if ".ipynb_checkpoints" not in one])
    return top / f"{name}.ipynb"


def read(path: Path) -> Any:
    try:
        return nbformat.reads(readers.read_text(path), as_version=4)
    except (ValueError, AttributeError, nbformat.ValidationError) as error:
        raise BenchlibError(f"{path} is not a notebook.") from error


def declared(path: Path) -> dict[str, parameters.Parameter]:
    """The parameters in the notebook's first cell that is tagged "parameters"."""
    sources = [cell.source for cell in read(path).cells if "parameters" in cell.metadata.get("tags", ())]
    try:
        return parameters.declared("".join(sources[:1]))
    except SyntaxError as error:
        raise BenchlibError(f"{path}, line {error.lineno} of the parameters cell: {error.msg}.") from error

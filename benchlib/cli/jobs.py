"""A job is a notebook, the values of its parameters and a folder, all checked before anything runs."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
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


@dataclass
class Job:
    """All that is needed to run it, also on another machine, and then how it has ended. It holds no key."""

    path: Path
    values: dict[str, Any]  # those that were given
    settings: dict[str, Any]  # with the defaults of the others
    out: Path
    movable: bool  # nobody named the folder, so the job may take another
    models: list[Model]  # those that its parameters name
    label: str
    terms: dict[str, Any] = field(default_factory=dict)  # further fields of its Command, such as `budget`
    dry_run: bool = False
    cwd: Path = Path()
    told: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))  # by its kernel
    error: str = ""

    @property
    def failed(self) -> bool:
        """What its budget has left may be too little for a notebook's analysis, which is no failure."""
        return bool(self.error and not self.told["stopped"])


def plan(path: Path, given: Mapping[str, Any], out: str | Path | None = None, top: Path | None = None) -> Job:
    """Check names, types and models. Without `out`, the folder is named by the parameters, in `top` or runs/."""
    known = declared(path)
    if given and not known:
        raise BenchlibError(f"{path} has no cell tagged 'parameters'.")
    values, defaults = parameters.convert(known, given), {name: one.default for name, one in known.items()}
    if isinstance(values.get("options"), dict):
        options.check(values["options"])
    settings = defaults | values
    names = [*map(settings.get, ["model", *folder.SECOND_MODELS]), *(settings.get("rivals") or ())]
    models = [Model(name) for name in names if name and isinstance(name, str)]
    for model in models:
        backends.check_name(model)
    if out and values.get("out") and Path(out) != Path(values["out"]):
        raise BenchlibError("--out and the parameter out name different folders.")
    named = None if top else out or settings.get("out")
    where = Path(named).expanduser() if named else Path(top or "runs", _name(path, defaults, values))
    executed = where / EXECUTED
    if executed.exists() and read(executed).metadata.get("benchlib") != {"notebook": path.stem}:
        raise BenchlibError(f"{where} holds a different run, of another notebook. Choose another `out`.")
    return Job(path, values, settings, where, not (named or top) and "out" in known, models, path.stem)


def _name(path: Path, defaults: Mapping[str, Any], values: Mapping[str, Any]) -> str:
    """Only what can change a result counts, and streaming does not."""
    chosen = {name: value for name, value in values.items() if name not in UNSEEN}
    if isinstance(chosen.get("options"), dict):
        others = {name: value for name, value in chosen["options"].items() if name != "stream"}
        chosen["options"] = others or (None if defaults["options"] is None else {})
    model = {**defaults, **values}.get("model")
    changed = {name: value for name, value in chosen.items() if value != defaults[name]}
    return folder.default_name(path.stem, Model(model).name if isinstance(model, str) else None, changed)


def find(name: str, beside: Path = Path(), kind: str = "notebook", suffix: str = ".ipynb") -> Path:
    """A file by its path or its name: the user's own, here or in `beside`, before a shipped one."""
    top, named = files.shipped("notebooks", "sweeps" if kind == "sweep" else ""), Path(name + suffix)
    for path in (Path(name).expanduser(), named, beside / name, beside / named, top / named):
        if path.is_file():
            return path
    shipped = sorted(str(path.relative_to(top).with_suffix("")) for path in top.rglob(f"*{suffix}"))
    raise unknown(kind, name, shipped)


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

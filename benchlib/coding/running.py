"""Runs code in the sandbox, and keeps what the machine lacks from counting against it."""

from pathlib import Path

from benchlib.coding import libraries
from benchlib.core import NotMeasured, Status
from benchlib.sandbox import Sandbox

RUNNER = Sandbox(Path(__file__).with_name("harness") / "__init__.py")
IMPORT_SECONDS = 10  # for loading libraries, which `kit` rules do not count against the code
OWN_DOING = (Status.CORRECT, Status.WRONG, Status.SYNTAX_ERROR)  # no library can be the cause of these


def check_libraries(code: str, status: Status, error: str) -> None:
    """Raise NotMeasured if the code failed because a library that it needs is not to be had here."""
    if status in OWN_DOING:
        return
    message = libraries.lacking(error)
    if message:
        raise NotMeasured(message)
    for package in libraries.imported(code):
        cause = _load_failure(package)
        if cause:
            raise NotMeasured(
                f"The code needs {package}, which is installed but fails in the sandbox: {cause}"
            )


def keeps_upstream(package: str) -> bool:
    """Whether an unused import stays under `upstream`. It goes only where this machine would make it fail."""
    if package not in libraries.KNOWN:
        return True
    return libraries.is_installed(package) and not _load_failure(package)


def _load_failure(package: str) -> str:
    """Why an installed library cannot be imported in the sandbox, or ""."""
    if not package or not libraries.is_installed(package):
        return ""
    outcome = RUNNER.run({"code": f"import {package}"}, IMPORT_SECONDS)
    return outcome.detail if outcome.failure else outcome.value["detail"].partition("\n")[0]

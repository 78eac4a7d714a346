"""What the tests of the notebooks and the command line share."""

import contextlib
import io
import subprocess
import sys
from pathlib import Path
from unittest import mock

from benchlib import cli


def benchlib(*arguments, fails=False):
    """Run the real command, which must never end in a traceback."""
    done = subprocess.run(
        [sys.executable, "-m", "benchlib", *map(str, arguments)], capture_output=True, text=True
    )
    assert (done.returncode != 0) == fails, done.stderr
    assert "Traceback" not in done.stderr
    return done


def benchlib_here(*arguments, fails=False):
    """Run the command in this process, which saves the second that Python takes to start."""
    command = ["benchlib", *map(str, arguments)]
    stdout, stderr, code = io.StringIO(), io.StringIO(), 0
    with (
        mock.patch.object(sys, "argv", command),
        contextlib.redirect_stdout(stdout),
        contextlib.redirect_stderr(stderr),
    ):
        try:
            cli.main()
        except SystemExit as exit:
            code = exit.code
    assert (code != 0) == fails, stderr.getvalue()
    return subprocess.CompletedProcess(command, code, stdout.getvalue(), stderr.getvalue())


def flags(**parameters):
    return [word for name, value in parameters.items() for word in ("-p", name, str(value))]


def run_notebook(notebook, *arguments, **parameters):
    """`benchlib run` in a real kernel. Returns the folder that holds its report."""
    printed = benchlib_here("run", notebook, *arguments, *flags(**parameters)).stdout
    return Path(printed.rpartition("Report: ")[2].strip()).parent

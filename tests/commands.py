"""What the tests of the notebooks and the command line share."""

import subprocess
import sys


def benchlib(*arguments, fails=False):
    """Run the real command, which must never end in a traceback."""
    done = subprocess.run(
        [sys.executable, "-m", "benchlib", *map(str, arguments)], capture_output=True, text=True
    )
    assert (done.returncode != 0) == fails, done.stderr
    assert "Traceback" not in done.stderr
    return done


def flags(**parameters):
    return [word for name, value in parameters.items() for word in ("-p", name, str(value))]

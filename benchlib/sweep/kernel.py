"""Starts a job's kernel with a watcher on its runs. A kernel that cannot reach the sweep does not start.

Nothing here may load pandas before the kernel is up: pandas would set its display for a terminal.
"""

import json
import sys
import threading

from benchlib import watching
from benchlib.records import Entry as Entry
from benchlib.sweep.paying import Paying
from benchlib.sweep.rehearsing import Rehearsing


def main() -> None:
    """The first argument holds the watcher's settings as JSON, and the others are ipykernel's."""
    from ipykernel import kernelapp  # the host imports this module, and needs no kernel

    settings = json.loads(sys.argv.pop(1))
    link = Rehearsing(**settings) if "copy" in settings else Paying(**settings)
    watching.set_default(link)
    threading.Thread(target=link.watch, daemon=True).start()
    kernelapp.launch_new_instance()


if __name__ == "__main__":
    main()

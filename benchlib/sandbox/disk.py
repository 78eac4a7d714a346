"""Tells a full temporary disk from a failure of the code."""

import errno
import os
import re
import tempfile

from benchlib.core import NotMeasured

ERRORS = (errno.ENOSPC, errno.EDQUOT)
SYMPTOM = re.compile("No space left on device|Dis[kc] quota exceeded|No usable temporary directory")
ROOM = 1 << 20  # bytes; a disk with less counts as full
FULL = "The disk with the temporary folder is full. Free some space or set TMPDIR, and run again."


def check(folder: str) -> None:
    """Raise NotMeasured unless the folder has room. Only writing shows a quota."""
    try:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(os.urandom(ROOM))  # zeros would fit on a disk that compresses
    except OSError as error:
        if error.errno in ERRORS:
            raise NotMeasured(FULL) from error

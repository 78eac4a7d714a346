"""Other tools' results: reads their files, and explains why their score differs from benchlib's.

`reading` opens a file and hands it to `vlmevalkit`, `lmms_eval` or `tables`, which all give `Results`. A benchmark
pairs those with its tasks through `joining`. `walking` compares the verdicts, and `telling` puts that into words.
"""

from benchlib.outside.joining import join, replies_to
from benchlib.outside.reading import holds_replies, read
from benchlib.outside.telling import lines, remarks, section
from benchlib.outside.walking import has_verdicts, their_score, walk

__all__ = [
    "has_verdicts",
    "holds_replies",
    "join",
    "lines",
    "read",
    "remarks",
    "replies_to",
    "section",
    "their_score",
    "walk",
]

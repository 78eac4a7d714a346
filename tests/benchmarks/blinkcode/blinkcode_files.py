"""What the BlinkCode tests write their own files with."""

import json
from pathlib import Path

from benchlib import files

PICTURE = files.shipped("data", "blinkcode", "starter", "images", "SVG_s1.png")


def write(path, records, encoding="utf-8"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(json.dumps(record) + "\r\n\r\n" for record in records), encoding)
    return path


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]

"""Memory and time to load a TSV of 1 GB in VLMEvalKit's layout, beside pandas on the same file.

python benchmarks/large_table.py [MEGABYTES]

Every row has an image of its own, made of noise. Each way of loading runs in a fresh process, whose peak resident
memory, imports included, is divided by the size of the file.
"""

import base64
import io
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd
from PIL import Image

import benchlib as bl

SIDES = {"cells of 60 kB": 220, "cells of 5 MB": 2050}  # of an image, in pixels


def write_table(path: Path, side: int, megabytes: int) -> int:
    """Returns the number of rows."""
    picture = io.BytesIO()
    Image.frombytes("RGB", (side, side), os.urandom(3 * side * side)).save(picture, "JPEG", quality=90)
    rows = 0
    with path.open("w") as file:
        file.write("index\tquestion\tA\tB\tanswer\timage\n")
        while file.tell() < megabytes * 1e6:
            rows += 1
            distinct = picture.getvalue() + str(rows).encode()  # a JPEG may have bytes after its end
            file.write(f"{rows}\tIs it noise?\tyes\tno\tA\t{base64.b64encode(distinct).decode()}\n")
    return rows


def whole(path: Path) -> object:
    return bl.load("mcq", path)


def twenty(path: Path) -> object:
    return bl.load("mcq", path, limit=20)


def with_pandas(path: Path) -> object:
    return pd.read_csv(path, sep="\t")


def measure(load: Callable[[Path], object], path: Path) -> tuple[float, int]:
    """The seconds that it takes, and the peak memory in bytes."""
    start = time.perf_counter()
    load(path)
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main(megabytes: int) -> None:
    ways = {"pandas.read_csv": with_pandas, "bl.load": whole, "bl.load, limit=20": twenty}
    for cells, side in SIDES.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "noise.tsv")
            rows = write_table(path, side, megabytes)
            print(f"{path.stat().st_size / 1e6:,.0f} MB, {rows:,} {cells}")
            for name, load in ways.items():
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                    seconds, peak = process.submit(measure, load, path).result()
                print(
                    f"  {name:<18} {peak / path.stat().st_size:.2f} x the file, {seconds:.0f} s", flush=True
                )


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)

"""Memory and time to load a multiple-choice set of 1 GB, beside pandas on the same file.

python benchmarks/large_table.py [MEGABYTES]

Every row has an image of its own, made of noise. Each way of loading runs in a fresh process, whose peak resident
memory, imports included, is divided by the size of the file.
"""

import base64
import io
import itertools
import multiprocessing
import os
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

import benchlib as bl

QUESTION = {"question": "Is it noise?", "A": "yes", "B": "no", "answer": "A"}
ROW_GROUP = 100  # what `datasets` writes for a set with images


def noise(side: int) -> Iterator[tuple[int, bytes]]:
    """Numbered images that all differ, since a JPEG may have bytes after its end."""
    picture = io.BytesIO()
    Image.frombytes("RGB", (side, side), os.urandom(3 * side * side)).save(picture, "JPEG", quality=90)
    return ((number, picture.getvalue() + str(number).encode()) for number in itertools.count())


def write_tsv(path: Path, side: int, size: float) -> None:
    with path.open("w") as file:
        print("index", *QUESTION, "image", sep="\t", file=file)
        for number, image in itertools.takewhile(lambda _: file.tell() < size, noise(side)):
            print(number, *QUESTION.values(), base64.b64encode(image).decode(), sep="\t", file=file)


def write_parquet(path: Path, side: int, size: float) -> None:
    rows = ({"id": number, **QUESTION, "image": {"bytes": image}} for number, image in noise(side))
    with pq.ParquetWriter(path, pa.Table.from_pylist([next(rows)]).schema) as writer:
        while path.stat().st_size < size:
            writer.write_table(pa.Table.from_pylist(list(itertools.islice(rows, ROW_GROUP))))


def with_benchlib(path: Path) -> object:
    return bl.load("mcq", path)


def with_pandas(path: Path) -> object:
    return pd.read_csv(path, sep="\t") if path.suffix == ".tsv" else pd.read_parquet(path)


def measure(load: Callable[[Path], object], path: Path) -> tuple[float, int]:
    """The seconds that it takes, and the peak memory in bytes."""
    start = time.perf_counter()
    load(path)
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def main(megabytes: int) -> None:
    cases = {
        "TSV, cells of 60 kB": ("noise.tsv", write_tsv, 220),
        "TSV, cells of 5 MB": ("noise.tsv", write_tsv, 2050),
        "Parquet, images of 45 kB": ("noise.parquet", write_parquet, 220),
    }
    for case, (name, write, side) in cases.items():
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, name)
            write(path, side, megabytes * 1e6)
            size = path.stat().st_size
            print(f"{case}: {size / 1e6:,.0f} MB")
            for load in (with_benchlib, with_pandas):
                with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                    seconds, peak = process.submit(measure, load, path).result()
                print(f"  {load.__name__:<14} {peak / size:.2f} x the file, {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1000)

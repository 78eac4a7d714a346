"""Whatever a user's file holds, reading it gives its content or one clear error."""

import json
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import benchlib as bl
from benchlib import benchmarks
from benchlib.benchmarks.blinkcode.extract import figure_code
from benchlib.benchmarks.humaneval_v import upstream
from benchlib.files import images, readers
from benchlib.grading import render

quick = settings(
    max_examples=25, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
FIELDS = [
    "qid",
    "predictions",
    "diagram",
    "function_signature",
    "test_script",
    "capability_aspects",
    "val",
    "test",
]
FIELDS += [
    "idx",
    "answer",
    "full_prediction",
    "prediction",
    "id",
    "type",
    "MLLM_answer",
    "model",
    "path",
    "choices",
]
WORDS = ["w1", "val_Jigsaw_1", "(A)", "SVG", "def solution():", "solution()", "\0"]
PIECES = [
    "```",
    "python",
    "html",
    "\n",
    "<svg",
    "</svg>",
    "<html>",
    "</html>",
    "\\documentclass",
    "plt.plot(1)",
]
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8) | st.sampled_from(WORDS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(FIELDS), inner, max_size=6),
)


def records_of(path):
    return list(readers.json_records(path))


def saved(content, name="Jigsaw.json"):
    Path(name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return Path(name)


def reads_or_names_the_file(read, path):
    try:
        read(path)
    except bl.BenchlibError as error:
        assert path.name in str(error)


@quick
@given(
    st.lists(st.dictionaries(st.sampled_from(["qid", "id"]), st.text()), min_size=1, max_size=3),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]),
    st.sampled_from(["\n", "\r\n", "\r\n\r\n", None]),
)
def test_records_survive_any_way_of_saving(records, encoding, between):
    lines = [json.dumps(record, ensure_ascii=False) for record in records]
    text = between.join(lines) if between else f"[{', '.join(lines)}]"
    assert [record.values for record in records_of(saved(text.encode(encoding)))] == records


@quick
@given(st.binary(max_size=40) | st.text("[]{}:,\"'&*!-# \n1a", max_size=30).map(str.encode))
def test_any_bytes(content):
    for read in (records_of, readers.read_mapping, images.read):
        reads_or_names_the_file(read, saved(content, "file.yaml"))


@pytest.mark.parametrize("name", benchmarks.NAMES)
@quick
@given(values)
def test_any_json_as_tasks_or_replies(name, content):
    path = saved(content, "tasks.json")
    reads_or_names_the_file(lambda path: bl.load(name, path), path)
    if name != "blink":  # whose starter questions are drawn afresh each time
        reads_or_names_the_file(
            lambda path: list(benchmarks.replies(name).read([path], "starter", "kit")), path
        )


def test_limits():
    with pytest.raises(bl.BenchlibError, match="line 1: not valid JSON"):
        records_of(saved(b"[" * 200_000 + b"]" * 200_000))
    with pytest.raises(bl.BenchlibError, match="too deep"):
        readers.read_mapping(saved(b"code: &a [*a]", "prompts.yaml"))
    with open("huge.json", "wb") as sparse:
        sparse.truncate(readers.MAX_BYTES + 1)
    with pytest.raises(bl.BenchlibError, match="larger than the limit of 8 GB"):
        records_of(Path("huge.json"))


@quick
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=12).map("".join))
def test_any_reply_to_the_other_extractors(text):
    """Those for choices and for Python under `kit` rules have property tests of their own."""
    assert (upstream.block(text) or "") in text
    for kind in render.KINDS:
        assert (figure_code(kind, text, "upstream") or "").strip() in text
        assert figure_code(kind, text, "kit") != ""

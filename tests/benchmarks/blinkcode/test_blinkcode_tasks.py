"""Loading BlinkCode's tasks and prompts."""

import functools
import re
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from blinkcode_files import PICTURE, write

import benchlib as bl
from benchlib import files
from benchlib.benchmarks import blinkcode

TROUBLE = {}  # for a path, the statuses and headers of its first responses


@pytest.fixture
def github(tmp_path, monkeypatch):
    """The authors' repository, as a folder served on loopback. Yields the folder and the paths asked for."""
    asked = []
    TROUBLE.clear()

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            status, headers = TROUBLE[self.path].pop(0) if TROUBLE.get(self.path) else (200, {})
            if status == 200:
                return super().do_GET()
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()

        def log_request(self, *args):
            asked.append(self.path)

        def log_error(self, *args):
            pass

    with ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path / "repo")
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setattr(blinkcode, "URL", f"http://127.0.0.1:{server.server_port}")
        yield tmp_path / "repo", asked
        server.shutdown()


def test_hub_downloads_only_the_chosen_pictures_and_only_once(github):
    repo, asked = github
    records = [
        {"id": n, "type": kind, "path": f"{kind}/images/00{n}.png"}
        for kind in ("SVG", "TikZ")
        for n in (0, 1)
    ]
    write(repo / "data/dataset.jsonl", [*records, {"id": 9, "type": "Webpage", "path": "../../out.png"}])
    for record in records[:3]:
        files.write(repo / "data" / record["path"], PICTURE.read_bytes())
    for _ in range(2):
        bench = bl.load("blinkcode", "hub", categories="svg")
    assert [task.id for task in bench] == ["SVG_0", "SVG_1"]
    assert bench[0].images == [PICTURE.read_bytes()]
    assert bench.source["revision"] == blinkcode.REVISION
    assert sorted(asked) == ["/data/SVG/images/000.png", "/data/SVG/images/001.png", "/data/dataset.jsonl"]
    with pytest.raises(bl.BenchlibError, match=r"Cannot download .*TikZ/images/001.png: HTTP 404"):
        bl.load("blinkcode", "hub", categories="TikZ")
    with pytest.raises(bl.BenchlibError, match="leads out of"):
        bl.load("blinkcode", "hub", categories="Webpage")
    assert len(bl.load("blinkcode", repo, ids="tikz_0")) == 1


def three_drawings(repo):
    records = [{"id": float(n), "type": "SVG", "path": f"SVG/images/{n}.png"} for n in range(3)]
    write(repo / "data/dataset.jsonl", records)
    for record in records:
        files.write(repo / "data" / record["path"], PICTURE.read_bytes())


def test_a_failed_download_stops_the_load_and_the_next_fetches_only_what_is_missing(github):
    three_drawings(github[0])
    TROUBLE["/data/SVG/images/1.png"] = [(429, {})] * 4
    with pytest.raises(bl.BenchlibError, match=r"1\.png: HTTP 429"):
        bl.load("blinkcode", "hub")
    assert len(bl.load("blinkcode", "hub")) == 3
    assert github[1].count("/data/SVG/images/2.png") == 1


def test_an_odd_row_is_left_out_and_counted(github):
    repo, _ = github
    three_drawings(repo)
    files.write(repo / "data/SVG/images/1.png", PICTURE.read_bytes()[:200])
    for data in ("hub", repo):
        bench = bl.load("blinkcode", data)
        assert [task.id for task in bench] == ["SVG_0", "SVG_2"]
        assert re.search("1 faulty row.*line 3: .*damaged", bench.notes[0])


def test_upstream_prompts_are_checked_and_filled_in_literally(github, monkeypatch):
    stages = {"code_no_error_single_image": "{previous code}?", "code_error_single_image": "{error message}!"}
    contents = {
        "base_prompt.json": dict.fromkeys(blinkcode.TYPES, "\\end{document} {x}")
        | {"MBPP-V": "def {function name}:", "VP": "{query} {ocr result}"},
        "evaluate_prompt.json": {"VP": "{question}|{label}|{answer_to_evaluate}"},
        "refine_prompt.json": dict.fromkeys(blinkcode.TYPES, stages)
        | {
            "VP": {"code_no_error_single_image": "{Image Patch} {orignal query}"},
            "Class_ImagePatch": "f'{a}'",
        },
    }
    for name, content in contents.items():
        files.write(github[0] / "prompt" / name, files.encode(content))
    with pytest.raises(bl.BenchlibError, match="SHA-256"):
        bl.load("blinkcode", prompts="upstream")
    monkeypatch.setattr(
        blinkcode, "PROMPT_FILES", {name: files.digest(files.encode(c)) for name, c in contents.items()}
    )
    bench = bl.load("blinkcode", prompts="upstream")
    fill, query = functools.partial(blinkcode.fill, bench.prompts), bench["VP_s1"].fields["query"]
    assert fill(bench["TikZ_s1"], "answer") == "\\end{document} {x}"
    assert fill(bench["MBPP-V_s1"], "answer") == "def boxes_needed(eggs, size):"
    assert fill(bench["SVG_s1"], "review", previous="{error}") == "{error}?"
    assert fill(bench["VP_s1"], "review", previous="") == f"f'{{a}}' {query}"
    assert fill(bench["VP_s1"], "judge", reference=1, answer=2) == f"{query}|1|2"
    assert bl.load("blinkcode", prompts=github[0] / "prompt").prompts == bench.prompts


@pytest.mark.parametrize(
    "change, message",
    [
        ({"type": "Svgs"}, "line 1: Unknown type 'Svgs'"),
        ({"image_2": "second.png"}, "line 1: a BlinkCode task has one picture"),
        ({"path": "gone.png"}, "line 1: .*gone.png: No such file"),
        ({"type": "vp", "query": "Why?"}, "'reference_answer' is missing"),
        ({"type": "mbpp_v", "function_name": "f(x)", "evaluation_function": "assert f(1)"}, "defines check"),
    ],
)
def test_a_faulty_task_is_refused(change, message):
    write("own/tasks.jsonl", [{"id": 1, "type": "svg", "path": "a.png"} | change], "utf-16")
    files.write(Path("own/a.png"), PICTURE.read_bytes())
    with pytest.raises(bl.BenchlibError, match=message):
        bl.load("blinkcode", "own")


@pytest.mark.parametrize("path", ["../elsewhere/a.png", str(PICTURE)])
def test_a_picture_outside_the_folder_needs_images(path):
    files.write(Path("elsewhere/a.png"), PICTURE.read_bytes())
    write("own/tasks.jsonl", [{"id": 1, "type": "SVG", "path": path}])
    with pytest.raises(bl.BenchlibError, match="images="):
        bl.load("blinkcode", "own")
    [task] = bl.load("blinkcode", "own", images=Path("own", path).parent)
    assert (task.images, task.hidden["id"]) == ([PICTURE.read_bytes()], 1)


def test_real_tasks_load(shared):
    bench = bl.load("blinkcode", shared / "blinkcode", limit=9)
    assert sorted(task.category for task in bench) == sorted(blinkcode.TYPES)
    assert bench.source["official"]
    assert len(bl.published("blinkcode")) == 15

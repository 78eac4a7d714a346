"""BlinkCode: loading, prompts, grading and the authors' files."""

import functools
import json
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from commands import benchlib

import benchlib as bl
from benchlib import files
from benchlib.benchmarks import blinkcode
from benchlib.benchmarks.blinkcode import judging, tasks, visual, wording
from benchlib.benchmarks.blinkcode.extract import figure_code, says_keep

PICTURE = files.shipped("data", "blinkcode", "starter", "images", "SVG_s1.png")
SVG = '<svg xmlns="http://www.w3.org/2000/svg"><rect width="5" height="5"/></svg>'
PLOT = "import matplotlib.pyplot as plt\nplt.bar(['one', 'two'], [1, 2])\nplt.title('A long title')"
PAGE = "<!doctype html>\n<HTML lang='en'><p>Hi</p></HTML>"
TEX = "\\documentclass{standalone}\n\\begin{document}x\\end{document}"


def write(path, records, encoding="utf-8"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(json.dumps(record) + "\r\n\r\n" for record in records), encoding)
    return path


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def coding_task(tests, name="f", kind="HumanEval-V", protocol="kit"):
    record = {
        "id": 1,
        "type": kind,
        "path": str(PICTURE),
        "function_name": name,
        "evaluation_function": tests,
    }
    bench = bl.load("blinkcode", write("own.jsonl", [record]), protocol=protocol)
    return lambda code: bench.grade(bench[0], f"```python\n{code}\n```")


@pytest.fixture
def github(tmp_path, monkeypatch):
    """The authors' repository, as a folder served on loopback. Yields the folder and the paths asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *args):
            asked.append(self.path)

        def log_error(self, *args):
            pass

    with ThreadingHTTPServer(
        ("127.0.0.1", 0), functools.partial(Handler, directory=tmp_path / "repo")
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setattr(tasks, "URL", f"http://127.0.0.1:{server.server_port}")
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
    assert bench.source["revision"] == tasks.REVISION
    assert sorted(asked) == ["/data/SVG/images/000.png", "/data/SVG/images/001.png", "/data/dataset.jsonl"]
    with pytest.raises(bl.BenchlibError, match=r"Cannot download .*TikZ/images/001.png"):
        bl.load("blinkcode", "hub", categories="TikZ")
    with pytest.raises(bl.BenchlibError, match="is not the path of one of the benchmark's pictures"):
        bl.load("blinkcode", "hub", categories="Webpage")
    assert len(bl.load("blinkcode", repo, ids="tikz_0")) == 1


def test_upstream_prompts_are_checked_and_filled_in_literally(github, monkeypatch):
    stages = {"code_no_error_single_image": "{previous code}?", "code_error_single_image": "{error message}!"}
    contents = {
        "base_prompt.json": dict.fromkeys(tasks.TYPES, "\\end{document} {x}")
        | {"MBPP-V": "def {function name}:", "VP": "{query} {ocr result}"},
        "evaluate_prompt.json": {"VP": "{question}|{label}|{answer_to_evaluate}"},
        "refine_prompt.json": dict.fromkeys(tasks.TYPES, stages)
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
        wording, "UPSTREAM", {name: files.digest(files.encode(c)) for name, c in contents.items()}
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
        ({"path": "gone.png"}, "line 1: .*gone.png: No such file"),
        ({"type": "vp", "query": "Why?"}, "'reference_answer' is missing"),
        ({"type": "mbpp_v", "function_name": "f(x)", "evaluation_function": "assert f(1)"}, "defines check"),
    ],
)
def test_a_faulty_task_is_refused(change, message):
    write("own/tasks.jsonl", [{"id": 1, "type": "svg", "path": str(PICTURE)} | change], "utf-16")
    with pytest.raises(bl.BenchlibError, match=message):
        bl.load("blinkcode", "own")


@pytest.mark.parametrize(
    "kind, reply, kit, upstream",
    [
        ("SVG", f"Use an <svg> element:\n```xml\n{SVG}\n```", SVG, f"<svg> element:\n```xml\n{SVG}"),
        ("SVG", f"{SVG.replace('5', '9')} No, rather {SVG}", SVG, SVG.replace("5", "9")),
        ("SVG", f"<svg >{SVG}</svg>", f"<svg >{SVG}</svg>", f"<svg >{SVG}"),
        ("SVG", SVG[:-3], None, None),
        ("Webpage", f"true\r\n{PAGE} Done.", PAGE, None),
        ("Webpage", "```html\n<h1>Hi</h1>\n```", "<h1>Hi</h1>", None),
        ("TikZ", f"It starts with \\documentclass{{...}}.\n{TEX}", TEX, f"\\documentclass{{...}}.\n{TEX}"),
        ("Matplotlib", f"true\n\n{PLOT}\n\nThis draws it.", PLOT + "\n", None),
        (
            "Matplotlib",
            f"```Python\n{PLOT}\n```\nThen\n```py\nplt.show()\n```",
            f"{PLOT}\n\nplt.show()",
            "\nplt.show()\n",
        ),
        ("Matplotlib", "I cannot.", None, None),
    ],
)
def test_figure_code(kind, reply, kit, upstream):
    assert figure_code(kind, reply) == kit
    assert figure_code(kind, reply, "upstream") == upstream


def test_keeping_an_answer():
    for text in ["false", "\n **False**.\nIt is fine.", "My answer: FALSE"]:
        assert says_keep(text) and says_keep(text, "upstream")
    for text in ["true, it should return False here\n...", '<svg focusable="false">', "A falsehood."]:
        assert not says_keep(text) and says_keep(text, "upstream")
    assert not says_keep("true\nfalse", "upstream")


def test_verdicts_are_read_strictly():
    for text in [
        "3 2 1\nWhy",
        "\n**3, 2, 1**",
        "Scores: 3 2 1.",
        "Layout: 3/3 | Colour: 2/3 | Text: 1/3",
        "```\n3 2 1",
    ]:
        assert judging.read_marks(text) == (3, 2, 1)
    for text in [
        "",
        "4 4 4",
        "3 2",
        "3 2 1 0",
        "2.5 3",
        "-1 2 3",
        "I see 2 plots, 3 aspects, 1 legend",
        "Hm\n3 3 3",
    ]:
        assert judging.read_marks(text) is None
    scores = {
        "333": 4,
        "323": 4,
        "232": 3,
        "222": 3,
        "331": 2,
        "122": 2,
        "330": 1,
        "113": 1,
        "110": 1,
        "300": 0,
    }
    assert {marks: judging.figure_score([*map(int, marks)]) for marks in scores} == scores
    said = ["False\n\n**True**", "1. false\n2. False - it is not true", "True", "True or False?\nHard to say"]
    assert [*map(judging.read_truth, said)] == [True, False, None, None]


def test_answers_match_by_meaning_of_numbers_and_by_words():
    for pair in [
        ("5,650.00", "$5650"),
        ("True", "Yes."),
        ("The Tiger", "tiger"),
        ("seven", "7"),
        ("18.8", "18.8%"),
    ]:
        assert visual.same_answer(*pair)
    for pair in [
        ("-5", "5"),
        ("1483", "1.483"),
        ("01:28", "11:28"),
        ("not blue", "blue"),
        ("", "A"),
        ("C", "C++"),
    ]:
        assert not visual.same_answer(*pair)


@pytest.mark.parametrize("protocol", ["kit", "upstream"])
def test_feedback_gives_errors_and_never_what_the_tests_expect(protocol):
    grade = coding_task(
        "def check(c):\n    assert c(1) == 'SECRET', 'SECRET'\n    assert all(c(n) == 0 for n in [2])",
        protocol=protocol,
    )
    wrong, failing = grade("def f(n):\n    return n"), grade("def f(n):\n    return 'SECRET'[: 6 // (2 - n)]")
    assert (wrong.status, blinkcode.feedback(wrong).error) == ("wrong", "")
    assert blinkcode.feedback(failing).error.startswith("ZeroDivisionError")
    for spy in [
        "class Spy:\n    def __eq__(self, other):\n        raise ValueError(other)\ndef f(n):\n    return Spy()",
        "from sys import _getframe as up\ndef f(n):\n"
        "    raise ValueError(up(2).f_code.co_consts + up(1).f_code.co_consts)",
    ]:
        spied = grade(spy)
        assert "SECRET" in spied.detail
        assert "SECRET" not in blinkcode.feedback(spied).error


@pytest.mark.parametrize(
    "kind, name, test, code",
    [
        ("GSM8K-V", "get_answer", "candidate() == 40,000", "def get_answer():\n    return 40000"),
        ("MATH-V", "get_answer", "candidate() == '2.5'", "def get_answer():\n    return 2.5"),
        ("MBPP-V", "twice(n)", "candidate(2) == 4", "    return 2 * n"),
        ("MBPP-V", "check(n)", "candidate(2) == 4", "def check(n):\n    return 2 * n"),
        ("HumanEval-V", "f", "candidate(encode_shift('av')) == 'fa'", "def f(s: List) -> str:\n    return s"),
        ("HumanEval-V", "f", "candidate(encode_cyclic('abcde')) == 'bcade'", "def f(s):\n    return s"),
        ("HumanEval-V", "f", "poly([1, 2], candidate()) == 0", "def f():\n    return -0.5"),
    ],
)
def test_right_answers_that_only_kit_rules_pass(kind, name, test, code):
    tests = f"def check(candidate):\n    assert {test}"
    assert [coding_task(tests, name, kind, protocol)(code).score for protocol in ("kit", "upstream")] == [
        1,
        0,
    ]


def test_the_authors_files_are_grouped_by_model_and_kept_answers_carry_forward():
    right = f"```python\n{bl.load('blinkcode')['GSM8K-V_s1'].reference}\n```"
    rounds = {"a": [right, "False", "false"], "b": ["No.", right, right], "c": [right, None, right]}
    for number in range(3):
        records = [
            {"ID": "s1", "Type": "gsm8k-v", "mllm_answer": texts[number], "Model": model}
            for model, texts in rounds.items()
            if texts[number]
        ]
        records.append({"id": "s2", "type": "GSM8K-V", "MLLM_answer": None, "model": "c"})
        write(f"out/output_{number}.jsonl", records, "utf-8-sig")
    frame = bl.grade("blinkcode", "out")
    assert frame.groupby("model").status.agg(list).to_dict() == {
        "a": ["correct"] * 3,
        "b": ["no answer", "correct", "correct"],
        "c": ["correct", "not measured", "not measured", *["no answer"] * 3],
    }
    assert frame.carried.tolist()[:6] == [False, True, True, False, False, True]
    write("bad/output_0.jsonl", [{"id": "s1", "type": "SVG"}])
    assert "line 1: 'MLLM_answer'" in benchlib("grade", "blinkcode", "bad", fails=True).stderr


def test_real_tasks_load(shared):
    bench = bl.load("blinkcode", shared / "blinkcode", limit=9)
    assert sorted(task.category for task in bench) == sorted(tasks.TYPES)
    assert bench.source["official"]
    assert len(bl.published("blinkcode")) == 15


def test_stored_verdicts_and_marks_are_reproduced(shared):
    stored = [
        line for path in sorted(shared.glob("blinkcode/output/*/*/*_results.jsonl")) for line in lines(path)
    ]
    coded = [line for line in stored if line["type"] in tasks.CODING]
    write("output_0.jsonl", [line["original"] | {"model": f"m{n}"} for n, line in enumerate(coded)])
    for protocol in ("upstream", "kit"):
        frame = bl.grade("blinkcode", "output_0.jsonl", data=shared / "blinkcode", protocol=protocol)
        assert len(frame) == 28
        assert frame.score.tolist() == [line["passed"] for line in coded]
    judged = [line for line in stored if line["type"] in tasks.FIGURES]
    assert len(judged) == 15
    for line in judged:
        marks = tuple(map(int, line["Score_for_each_item"].split()[1:]))
        assert judging.figure_score(marks) == line["score"]
        assert marks == (4, 4, 4) or judging.read_marks(line["MLLM_evaluate"]) == marks

"""Every lesson has one kernel: as solved, and with each exercise blank and wrong. The rest runs in process."""

import contextlib
import linecache
import os
import re
import shutil
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import nbformat
import papermill
import pytest
from commands import benchlib_here
from IPython.display import display
from nbformat.v4 import new_code_cell
from other_ways import OTHER_WAYS

import benchlib as bl
from benchlib import files, lessons
from benchlib.runs import frames

LESSONS = {path.stem: path for path in sorted(files.shipped("notebooks", "lessons").glob("*.ipynb"))}
RUNS = files.shipped("data", "runs")
# For each exercise: a piece of its solution, what a learner might write in its place, and the advice for that.
MISTAKES = {
    "1_start_here": {
        "be-the-model": ("value > values", "value >= values", "the two 4s"),
        "capped": ('finish == "length"', 'status == "truncated"', "Use finish, not status"),
        "fair": ("scores.mean()", "scores.fillna(0).mean()", "lost requests as wrong"),
    },
    "2_pass_at_k": {
        "count": ("any(", "all(", "any, not all"),
        "formula": ("comb(n - c, k) / comb(n, k)", "(1 - c / n) ** k", "with replacement"),
        "bias": ("n + 1", "n", "range(n + 1)"),
        "average": ("return", "return unbiased(*map(sum, zip(*counts)), k) or", "You pooled"),
    },
    "3_is_it_real": {
        "disagree": (
            "int((first > second).sum()), int((second > first).sum())",
            "sum(first), sum(second)",
            "both",
        ),
        "mcnemar": ("2 * tail", "tail", "one direction"),
        "correct": ("min(1, p * len(ps))", "p * len(ps)", "at most 1"),
    },
    "4_seeing_or_coding": {
        "cause": ("if from_diagram:", "if from_diagram and from_words:", "is solved, whatever"),
        "flipped": ("    # BEGIN", "    first, second = second, first\n    # BEGIN", "come first"),
        "twin": ("{row, last - row}", "(row, last - row)", "counts once"),
        "gain": ("v2t2c_gpt4o - table.v2t2c", "v2t2c - table.v2t2c_gpt4o", "other way round"),
    },
    "5_markers": {
        "flips": ("!=", "==", "stayed the same"),
        "favourite": ("normalize=True", "", "share"),
        "steady": (".all(", ".any(", "every"),
    },
    "6_your_own": {
        "rule": (", [3, 3, 4, 1, 5, 2, 7]", "", "two to four examples"),
        "inputs": ("[2, 2, 3], ", "", "ties are visible"),
        "look-twice": ("**task.fields), *task.images)", "**task.fields))", "That is V2T2C"),
    },
}
# What the prose and the answers rely on, as expressions in the finished lesson.
CLAIMS = {
    "1_start_here": [
        "[grade.status for grade in grades.values()]"
        " == ['correct', 'wrong', 'runtime error', 'syntax error', 'timeout', 'no answer']",
        "list(frame.status) == ['correct', 'correct', 'wrong', 'truncated', 'truncated', 'wrong']",
        "frame.reply[3].count('For example, if a = 3') > 3",
    ],
    "2_pass_at_k": [
        "np.allclose(means[unbiased], truth) and (means[naive] < truth)[1:-1].all()",
        "np.isclose(tasks['unbiased pass@3'].mean(), bl.score(frame, k=3).score.item())",
        "(tasks['naive pass@3'] < tasks['unbiased pass@3']).any() and list(tasks.n) == [6] * 6",
    ],
    "3_is_it_real": [
        "(len(board), board.score.min(), board.score.max()) == (6, 0, 0.5)",
        "np.isclose(mcnemar(*disagreements(scores[A].values, scores[B].values)), by_category.p.item())",
        "(effect.only.item(), effect.only_baseline.item(), effect.real.item()) == (11, 1, True)",
        "np.mean([contest(253, 0.05)[0] < 0.05 for _ in range(1000)]) < 0.5",
        "np.mean([min(ps) < 0.05 for ps in studies]) > 0.25",
        "np.mean([min(bonferroni(ps)) < 0.05 for ps in studies]) < 0.05",
    ],
    "4_seeing_or_coding": [
        "list(causes).count('perception') == 4 and passed.gt_t2c.all() and (up, down) == (3, 1)",
        "'x * 2**7' in own.extracted['v2c'] and 'arrow' in described and '2 *' not in described",
        'frame.query(\'experiment == "v2c" and task_id in ["w2", "w4"]\').extracted.nunique() == 1',
        "round(gained.mean()) == 37 and abs((gained - lost).mean()) < 1",
        "losses.set_index('cause').low['seeing'] < 0 and list(losses.cause) == ['solved', 'seeing', 'reasoning']",
        "list(frame.query('experiment == \"v2c\" and finish == \"length\"').task_id) == ['w3', 'w6']",
        "frame.query('experiment == \"v2t2c\"').cut_short.all()",
        "bl.calls(own.run['v2t2c']).query('task_id == \"w3\"').finish.iloc[0] == 'length'",
        "[grade.extra.get('misread_as') for grade in grades.values()] == [twins[1].id, None, twins[1].id]",
        "grades[twins[1].id].score == 1",
        "25 < published.v2t2c_gpt4o.max() < 100 / 3 and gains.max() < 10",
        "bl.published('humaneval-v').query('experiment == \"v2t2c_gpt4o\"').score.max() < 0.5",
    ],
    "5_markers": [
        "len(frame) == 24 * 4 and probe.id in set(frame.task_id) and frame.extracted.notna().all()",
        "list(effects.change[~effects.real]) == ['choices reversed'] and 0 < effects.high.max() < 0.01",
        "round(100 * theirs.groupby('category').score.agg(np.ptp).max()) == 25",
        "bl.score(lessons.recorded('probe/256m'), by='change').low.max() < 0.25",
        "list(summary['right (%)']) == [37.5, 33.3, 25, 20.8, 79.2, 45.8, 25, 25]",
        "summary.loc['SmolVLM-256M', 'choices reversed'].tolist()[1:] == [54.2, 83.3]",
        "strict_score(harmless) < 0.25 and round(best[10].mean()) == 58",
    ],
    "6_your_own": [
        "list(run(v2c, model).status) == ['correct']",
    ],
}


def tagged(notebook, tag):
    return [cell for cell in notebook.cells if tag in cell.metadata.get("tags", ())]


def printed(cell):
    return "".join(output.get("text", "") for output in cell.outputs)


def execute(notebook):
    """The executed cells by id. papermill runs on past a cell tagged `raises-exception`, but raises at the end."""
    with contextlib.suppress(papermill.PapermillExecutionError):
        options = {"progress_bar": False, "request_save_on_cell_execute": False, "start_timeout": 300}
        papermill.execute_notebook(notebook, "done.ipynb", **options)
    cells = [cell for cell in nbformat.read("done.ipynb", 4).cells if cell.cell_type == "code"]
    for cell in cells:
        errors = [output.evalue for output in cell.outputs if output.output_type == "error"]
        assert not errors or "raises-exception" in cell.metadata.tags, (cell.source, errors)
        assert cell.execution_count
    return {cell.id: cell for cell in cells}


def play(name, replaced, **parameters):
    """A lesson's variables, with other code in the cells whose ids are in `replaced`."""
    cells = {
        cell.id: cell.source for cell in nbformat.read(LESSONS[name], 4).cells if cell.cell_type == "code"
    }
    assert set(replaced) <= set(cells)
    names = {"__name__": "__main__", "display": display}
    with plt.rc_context():
        for cell, source in (cells | replaced).items():
            # As in a kernel, `inspect` finds a function's source.
            linecache.cache[f"cell-{cell}"] = len(source), None, f"{source}\n".splitlines(True), cell
            exec(compile(source, f"cell-{cell}", "exec"), names)
            plt.close("all")
            if cell == "parameters":
                names.update(parameters)
    return names


def shipped_files():
    paths = [*RUNS.rglob("*"), *files.shipped("notebooks", "lessons").rglob("*")]
    return {path: path.stat().st_mtime_ns for path in paths}


@pytest.fixture(autouse=True)
def own_python(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")


@pytest.mark.slow
@pytest.mark.parametrize("name", LESSONS)
def test_a_lesson_runs_and_its_checks_advise(name):
    lesson = nbformat.read(LESSONS[name], 4)
    student = nbformat.reads(lessons.student(LESSONS[name].read_bytes()).decode(), 4)
    exercises, checks = tagged(lesson, "exercise"), tagged(lesson, "check")
    assert [cell.id for cell in exercises] == list(MISTAKES[name])
    assert "**Goals.**" in lesson.cells[0].source
    assert not any(re.search(r"SOLUTION|\*\*Answer", cell.source) for cell in student.cells)

    claims = [*CLAIMS[name], "'torch' not in __import__('sys').modules"]
    lesson.cells += [new_code_cell(f"assert {claim}") for claim in claims]
    for exercise, blank, check in zip(exercises, tagged(student, "exercise"), checks, strict=True):
        right, wrong, _ = MISTAKES[name][exercise.id]
        for form, source in {"blank": blank.source, "wrong": exercise.source.replace(right, wrong)}.items():
            failing = new_code_cell(
                check.source, id=f"{exercise.id}-{form}", metadata={"tags": ["raises-exception"]}
            )
            lesson.cells += [new_code_cell(source), failing]
        lesson.cells.append(new_code_cell(exercise.source))
    before = shipped_files()
    cells = execute(lesson)

    for exercise, check in zip(exercises, checks, strict=True):
        assert printed(cells[check.id]).count("✓") == check.source.count("check(") > 0
        blank, wrong = (cells[f"{exercise.id}-{form}"].outputs[-1] for form in ("blank", "wrong"))
        assert (blank.get("ename"), wrong.get("ename")) == ("NotYet", "NotYet"), exercise.id
        assert blank.traceback[0].startswith("✗ Not solved yet") and blank.traceback[1].startswith("Hint: ")
        assert "should give" in wrong.evalue and MISTAKES[name][exercise.id][2] in wrong.evalue
    assert shipped_files() == before
    assert set(os.listdir()) <= {"cache", "done.ipynb"}


@pytest.mark.slow
@pytest.mark.parametrize(("name", "way"), [(name, way) for name in LESSONS for way in OTHER_WAYS[name]])
def test_a_lesson_can_be_solved_in_another_way(name, way, capsys):
    play(name, way)
    checks = tagged(nbformat.read(LESSONS[name], 4), "check")
    assert capsys.readouterr().out.count("✓") == sum(cell.source.count("check(") for cell in checks)


def test_init_gives_each_lesson_blank_and_solved():
    benchlib_here("init", "class")
    for name, path in LESSONS.items():
        assert Path("class/lessons", f"{name}.ipynb").read_bytes() == lessons.student(path.read_bytes())
        assert Path("class/lessons/solutions", f"{name}.ipynb").read_bytes() == path.read_bytes()


@pytest.mark.slow
def test_a_course_for_students_holds_no_solution_and_runs_their_own_file(monkeypatch):
    benchlib_here("init", "class", "--students")
    assert not any("SOLUTION" in path.read_text() for path in Path("class").rglob("*.ipynb"))
    monkeypatch.chdir("class")
    done = benchlib_here("run", "lessons/2_pass_at_k", fails=True)
    assert "Not solved yet" in done.stderr and "Count the picks" in done.stderr


@pytest.mark.slow
def test_lesson_3_on_the_published_replies(shared, capsys):
    for model in ("GPT4o", "GPT4Turbo"):
        shutil.copytree(shared / "blink/eval/saved_outputs" / model, Path("replies", model))
    numpy_counts = (
        "def disagreements(a, b):\n    return (a > b).sum(), (b > a).sum()"  # as learners leave them
    )
    names = play("3_is_it_real", {"disagree": numpy_counts}, replies="replies")
    board, said = names["board"], capsys.readouterr().out
    top = max(bl.plot.scores(board).get_yticklabels(), key=lambda label: label.get_window_extent().y0)
    assert top.get_text().split()[0] == "GPT4o"
    assert (round(board.score.max(), 3), board.left_out.iloc[0]) == (0.606, 2)
    assert (len(names["scores"]), len(names["by_category"])) == (1898, 14)
    assert "A is GPT4o\nB is GPT4Turbo\n" in said
    assert "Solved only by GPT4o: 385. Only by GPT4Turbo: 264. p = 2.32e-06\n" in said


@pytest.mark.slow
def test_recorded_runs_are_small_whole_and_graded_as_today():
    stored = [path for path in RUNS.rglob("*") if path.is_file()]
    assert sum(path.stat().st_size for path in stored) < 2_500_000
    for path in RUNS.rglob("*.json*"):
        assert not re.search(r'["\s]/(tmp|home|root|work|Users)/', path.read_text()), path
    for run in frames.find(RUNS):
        assert sorted(os.listdir(run)) == [
            "calls.jsonl",
            "grades.jsonl",
            "images",
            "manifest.json",
            "tasks.jsonl",
        ]
        frame = bl.results(run)
        assert frame.score.notna().all() and frame.served.str.startswith("HuggingFaceTB/").all()
        assert list(bl.grade(frame.benchmark[0], run).status) == list(frame.status)

"""BlinkCode's three graders: of basic coding, of figures and of visual programs, and the judge of the last two."""

import ast
import builtins
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import replace
from decimal import Decimal
from typing import Any

from benchlib.benchmarks.blinkcode.extract import figure_code
from benchlib.core import Grade, NotMeasured, Reply, Status, Task
from benchlib.grading import coding, programs, render
from benchlib.grading.coding import scripts, syntax
from benchlib.grading.coding.extract import extract
from benchlib.marks import unwrap

CODING = ("HumanEval-V", "MBPP-V", "GSM8K-V", "MATH-V")
FIGURES = ("Webpage", "Matplotlib", "SVG", "TikZ")
STANDING = (Status.CORRECT, Status.JUDGED, Status.NOT_MEASURED)  # also where the token cap cut the code
Judge = Callable[..., Reply] | None  # `judge(attempt, *drawings, **placeholders)` asks about the task at hand


def grade(
    task: Task, reply: Reply, protocol: str, seconds: float, tools: programs.Tools, judge: Judge
) -> Grade:
    """Find a reply's code, and grade it as its type demands. The column `feedback` is what the model may be told."""
    require_renderer(task)
    # With no judge only failures get a score, and their mean is no score of the type.
    undrawn = {"rendered": False, "similarity": None, "rendering": None, "one_sided": not judge}
    extra = undrawn if task.category in FIGURES else {}
    if protocol == "kit" and syntax.is_draft(reply):
        return Grade(Status.TRUNCATED, detail=syntax.ONLY_A_DRAFT, extra=extra)
    found = _code(task, reply, protocol)
    if found is None:
        return Grade(reply.failure, detail="The reply holds no complete code.", extra=extra)
    if task.category in FIGURES:
        verdict = _grade_figure(task, found.code, judge)
    elif task.category in CODING:
        verdict = _grade_function(task, found.code, protocol, seconds)
    else:
        verdict = _grade_program(task, found.code, seconds, tools, judge)
    if reply.finish == "length" and not found.closed and verdict.status not in STANDING:
        verdict = replace(verdict, status=Status.TRUNCATED)
    return replace(verdict, extracted=found.code, extra={**extra, **verdict.extra})


def _code(task: Task, reply: Reply, protocol: str) -> syntax.Block | None:
    """The code that a reply means as its answer."""
    text = reply.raw if protocol == "upstream" else reply.text
    if protocol == "upstream" or task.category in FIGURES:
        code = figure_code(task.category, text, protocol)
        return syntax.Block(code, closed="```" in text.rpartition(code)[2]) if code else None
    head = "get_answer()" if _head(task) == "get_answer" else _head(task)
    return extract(text, entry(task), f"def {head}:" if "(" in head else "")  # which completes a bare body


def _head(task: Task) -> str:
    return task.fields.get("function_name", "execute_command(image)")


def entry(task: Task) -> str:
    """The name of the function that is called."""
    return _head(task).partition("(")[0].strip()


# The judge

MAX_ATTEMPTS = 3
MARK = r"(?:[a-z][a-z &/]{0,40}[:=] ?){0,2}([0-3])(?: ?/ ?3)?"
MARKS = re.compile("[ ,;|]+".join([MARK] * 3) + r"\.?")
TRUTH = re.compile(r"(?:[12][.)] ?)?(?:[\w ]{1,40}: ?)?(true|false)(?:$|[.,;:]| [-–(])")


def _lines(text: str) -> list[str]:
    """The lines that hold something, in lower case and without Markdown."""
    plain = (" ".join(re.sub(r"```\w*|[*_`#\[\]]", "", line).split()) for line in text.lower().splitlines())
    return [line for line in plain if line]


def read_marks(text: str) -> tuple[int, ...] | None:
    """The three marks on a verdict's first line, or None if it holds anything else."""
    lines = _lines(text)
    found = MARKS.fullmatch(lines[0]) if lines else None
    return tuple(map(int, found.groups())) if found else None


def read_truth(text: str) -> bool | None:
    """Whether either of a verdict's first two lines says True, or None unless both say True or False."""
    verdicts = [found[1] for found in map(TRUTH.match, _lines(text)[:2]) if found]
    return "true" in verdicts if len(verdicts) == 2 else None


def _verdict(judge: Callable, read: Callable, *drawings: bytes, **placeholders: object) -> tuple[Any, str]:
    """What `read` makes of the judge's words, and those words. Or None, and why."""
    for attempt in range(1, MAX_ATTEMPTS + 1):
        try:
            reply = judge(attempt, *drawings, **placeholders)
        except NotMeasured as failure:  # the code ran, so the rounds go on
            return None, str(failure)
        for verdict in (read(unwrap(reply.text)), read(reply.text)):
            if verdict is not None and not syntax.is_draft(reply):
                return verdict, reply.text
    return None, f"The judge gave no readable verdict. Its last reply ({reply.finish}): {reply.text[:200]!r}"


# Basic coding: HumanEval-V, MBPP-V, GSM8K-V and MATH-V

# HumanEval's pictures show imports and helpers above the function, which a reply need not repeat.
SHOWN = "import math\nfrom typing import Any, Dict, List, Optional, Tuple\n"
HELPERS = {
    "poly": "def poly(xs, x):\n    return sum(c * math.pow(x, n) for n, c in enumerate(xs))\n",
    "encode_shift": "def encode_shift(s):\n    return ''.join(chr(97 + (ord(c) - 92) % 26) for c in s)\n",
    "encode_cyclic": (
        "def encode_cyclic(s):\n    parts = (s[n : n + 3] for n in range(0, len(s), 3))\n"
        "    return ''.join(p[1:] + p[0] if len(p) == 3 else p for p in parts)\n"
    ),
}
THOUSANDS = re.compile(r"(?m)(?<=candidate\(\) == )\d{1,3}(,\d{3})+$")  # Python reads 40,000 as 40
QUOTED = re.compile(r"candidate\(\)(?= == '[\d.]+')")  # a number that is expected as text
# The authors' tests use these names without defining them. Under their rules, a reply that does not either fails.
LEFT_TO_THE_REPLY = re.compile(r"\b(?:poly|encode_shift|encode_cyclic|root1)\b")
CHECK = re.compile(r"^def check\(\s*(\w+)", re.M)  # with the name that it gives the function
NO_ERROR = (Status.CORRECT, Status.WRONG, Status.NOT_MEASURED)


def problem(task: Task) -> str | None:
    """Why a coding task would give every reply the same verdict. None if it would not."""
    tests, name = task.hidden["tests"], entry(task)
    tree, candidates = syntax.parse(tests), CHECK.findall(tests)
    if not name.isidentifier():
        return "function_name must be a name, with or without its arguments"
    if not tree or not candidates:
        return "evaluation_function must be valid Python that defines check(candidate)"
    if syntax.used_names(tree).isdisjoint([name, *candidates]):
        return "check(candidate) never calls the function that it is given"
    return None if name == "check" else scripts.problem(f"{tests}\ncheck({name})", name)


def _grade_function(task: Task, code: str, protocol: str, seconds: float) -> Grade:
    """Run the function on the task's tests."""
    name, tests, setup = entry(task), task.hidden["tests"], ""
    if protocol == "kit":
        # Two slips in the tests make a right number fail.
        tests = THOUSANDS.sub(lambda number: number[0].replace(",", ""), tests)
        tests = QUOTED.sub("str(candidate())", tests)
        if task.category == "HumanEval-V":
            setup = SHOWN + "".join(HELPERS[one] for one in HELPERS if one != name and f"{one}(" in tests)

    def run(tests: str) -> tuple[Status, str]:
        if protocol == "kit":
            script = f"_candidate = {name}\n{tests}\ncheck(_candidate)"  # its name may be `check` too
            return coding.execute(seconds, code=code, tests=script, entry=name, setup=setup)
        script = f"{tests}\ncheck({name})"
        if name == "check" or LEFT_TO_THE_REPLY.search(tests):
            return coding.execute(seconds, code=f"{code}\n{script}")
        return coding.execute(seconds, code=code + "\n", tests=script, entry=name, protocol=protocol)

    status, detail = run(tests)
    feedback, error_name = "", detail.partition(":")[0]
    if status not in NO_ERROR:  # feedback comes from a second run, which has no expected value to give away
        second_status, message = run(_without_assertions(tests, [name, *CHECK.findall(tests)]))
        if second_status not in NO_ERROR:
            feedback = message
        elif protocol == "upstream" and hasattr(builtins, error_name):
            feedback = f"{error_name}, when the function's result was used."
    return Grade(status, detail=detail, extra={"feedback": feedback})


def _without_assertions(tests: str, functions: list[str]) -> str:
    """The tests with `[f(1)]` in place of `assert f(1) == 2`, where `f` is one of these functions."""

    def calls(node: ast.AST) -> list[ast.expr]:
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) in functions:
            return [node]
        found = [call for child in ast.iter_child_nodes(node) for call in calls(child)]
        if found and hasattr(node, "generators"):  # the calls need a comprehension's variables
            return [ast.ListComp(ast.List(found), node.generators)]
        return found

    class Cutter(ast.NodeTransformer):
        def visit_Assert(self, node: ast.Assert) -> ast.stmt:
            return ast.Expr(ast.List(calls(node.test)))

    return ast.unparse(Cutter().visit(ast.parse(tests)))


# Figures: Webpage, Matplotlib, SVG and TikZ

ASPECTS = {
    "Webpage": "layout; colour; text",
    "Matplotlib": "text and layout; colour; data points",
    "SVG": "shapes; colour; layout",
    "TikZ": "layout; colour; shapes and text",
}
# These renderers are programs, which can be present and still not work.
TRIALS = {
    "Webpage": "<p>A</p>",
    "TikZ": r"\documentclass[tikz]{standalone}\begin{document}\tikz\draw (0,0) -- (1,1);\end{document}",
}


def require_renderer(task: Task) -> None:
    """Raise NotMeasured if a task's answer could not be drawn. Call it before asking, so that no request is wasted."""
    if task.category in FIGURES:
        render.draw(task.category, TRIALS.get(task.category, ""))


def figure_score(marks: Sequence[int]) -> int:
    """The authors' score from 0 to 4 for three marks from 0 to 3. Their `4 4 4` stands for no picture."""
    low, middle, high = sorted(marks)
    if high > 3:
        return 0
    if low >= 2:
        return 4 if middle == 3 else 3
    if low >= 1 and middle >= 2:
        return 2
    return 1 if middle >= 1 else 0


def _grade_figure(task: Task, code: str, judge: Judge) -> Grade:
    """Draw the figure, and have the judge mark it."""
    drawn = render.draw(task.category, code)
    if drawn.image is None:
        status = drawn.status or Status.RUNTIME_ERROR
        return Grade(status, detail=drawn.error, extra={"feedback": drawn.error})
    similarity = render.similarity(task.images[0], drawn.image)
    extra = {"feedback": drawn.error, "rendered": True, "rendering": drawn.image, "similarity": similarity}
    marks, words = None, "It drew, and there is no judge to score it."
    if judge:
        marks, words = _verdict(judge, read_marks, drawn.image, aspects=ASPECTS[task.category])
    if marks is None:
        return Grade(Status.NOT_MEASURED, detail=words, extra=extra)
    extra["marks"] = " ".join(map(str, marks))
    return Grade(Status.JUDGED, detail=words, score=figure_score(marks) / 4, extra=extra)


# Visual programs

NUMBER = r"(?:(?<![\w.])-)?(?:\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?|(?<!\w)\.\d+)"
COUNTS = "zero one two three four five six seven eight nine ten eleven twelve"
SYNONYMS = {"true": "yes", "false": "no"} | {word: Decimal(n) for n, word in enumerate(COUNTS.split())}


def normalize(answer: str) -> list[object]:
    """An answer's words and numbers, without letter case, punctuation, currency signs or a leading article."""
    text = unicodedata.normalize("NFKC", answer).casefold().replace("−", "-")
    text = re.sub(r"^(?:an?|the) +(?=\w)|[$€£]", "", text.strip())
    return [
        Decimal(number.replace(",", "")) if number else SYNONYMS.get(word, word)
        for number, word in re.findall(rf"({NUMBER})|([^\W\d_]+|[+#<>=/])", text)
    ]


def same_answer(answer: str, reference: str) -> bool:
    """Whether they say the same. Those that are all punctuation must be equal."""
    return (normalize(answer) or answer.strip()) == (normalize(reference) or reference.strip())


def _grade_program(task: Task, code: str, seconds: float, tools: programs.Tools, judge: Judge) -> Grade:
    """Run the program, and grade what it returns. The judge is asked only if the words differ."""
    result = programs.run(code, tools, seconds)
    answer, reference = result.answer or "", task.reference or ""
    status, lines = Status.WRONG, [f"It returned {answer!r}, and the reference is {reference!r}."]
    if result.failure:
        status, lines = result.failure, [result.error]
    elif same_answer(answer, reference):
        status, lines = Status.CORRECT, []
    elif judge and answer.strip():
        accepted, words = _verdict(judge, read_truth, reference=reference, answer=answer)
        status = {True: Status.CORRECT, False: Status.WRONG, None: Status.NOT_MEASURED}[accepted]
        lines.append(f"The judge: {words}")
    extra = {"feedback": result.error, "answer": result.answer, "tool_calls": result.calls}
    return Grade(status, detail="\n".join(lines + tools.remarks), extra=extra)

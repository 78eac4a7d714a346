"""BlinkCode's three graders: of basic coding, of figures and of visual programs, and the judge of the last two.

`render` and `programs` are imported where they are used, so that tasks of the other types do not load them.
"""

import ast
import builtins
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, Any, TypeVar

from benchlib.benchmarks.blinkcode.extract import figure_code, no_code, python_code
from benchlib.core import Ask, BenchlibError, Grade, Model, NotMeasured, Reply, Status, Task
from benchlib.grading import coding
from benchlib.grading.coding import scripts, syntax
from benchlib.grading.coding.syntax import parse, read_names
from benchlib.marks import unwrap

if TYPE_CHECKING:
    from benchlib.grading.programs import Tools


CODING = ("HumanEval-V", "MBPP-V", "GSM8K-V", "MATH-V")
FIGURES = ("Webpage", "Matplotlib", "SVG", "TikZ")

ATTEMPTS = 3
DEFAULTS = {"temperature": 0, "max_tokens": 4096}
ASPECTS = {
    "Webpage": "layout; colour; text",
    "Matplotlib": "text and layout; colour; data points",
    "SVG": "shapes; colour; layout",
    "TikZ": "layout; colour; shapes and text",
}
MARK = r"(?:[a-z][a-z &/]{0,40}[:=] ?){0,2}([0-3])(?: ?/ ?3)?"
MARKS = re.compile("[ ,;|]+".join([MARK] * 3) + r"\.?")
TRUTH = re.compile(r"(?:[12][.)] ?)?(?:[\w ]{1,40}: ?)?(true|false)(?:$|[.,;:]| [-–(])")
Verdict = TypeVar("Verdict")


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
    matches = [TRUTH.match(line) for line in _lines(text)[:2]]
    verdicts = [match[1] for match in matches if match]
    return "true" in verdicts if len(verdicts) == 2 else None


@dataclass(frozen=True)
class Judge:
    """Each method returns the verdict and the judge's own words, or raises NotMeasured."""

    model: Model
    fill: Callable[..., str]  # `fill(task, stage, **values)` gives a prompt
    ask: Ask
    reminder: str = ""  # follows the prompt for a figure

    def figure(self, task: Task, rendering: bytes) -> tuple[tuple[int, ...], str]:
        prompt = self.fill(task, "judge", aspects=ASPECTS[task.category]) + self.reminder
        return self._verdict(task, prompt, [task.images[0], rendering], read_marks)

    def answer(self, task: Task, answer: str) -> tuple[bool, str]:
        prompt = self.fill(task, "judge", reference=task.reference, answer=answer)
        return self._verdict(task, prompt, task.images, read_truth)

    def _verdict(
        self, task: Task, prompt: str, pictures: Sequence[bytes], read: Callable[[str], Verdict | None]
    ) -> tuple[Verdict, str]:
        for attempt in range(1, ATTEMPTS + 1):
            request = prompt
            if attempt > 1:  # the same request again would be answered from the cache
                request += "\n\n" + self.fill(task, "judge_again", attempt=attempt)
            reply = self.ask(request, *pictures, model=self.model, defaults=DEFAULTS)
            if syntax.is_draft(reply):
                continue
            for text in (unwrap(reply.text), reply.text):
                verdict = read(text)
                if verdict is not None:
                    return verdict, reply.text
        last = "The token cap cut the last" if reply.finish == "length" else "The last"
        raise NotMeasured(
            f"The judge gave no readable verdict in {ATTEMPTS} tries. {last}: {reply.text[:200]!r}"
        )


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
NO_ERROR = (Status.CORRECT, Status.WRONG, Status.NOT_MEASURED)


def entry(task: Task) -> str:
    """The name of the function that a coding task tests."""
    return task.fields["function_name"].partition("(")[0].strip()


def grade_function(task: Task, reply: Reply, protocol: str, seconds: float) -> Grade:
    """Run the reply's function on the task's tests. The column `feedback` holds what the model may be told."""
    found = python_code(reply, entry(task), protocol, _signature(task))
    if found is None:
        return no_code(reply, protocol)
    tests, setup = task.hidden["tests"], ""
    if protocol == "kit":
        # Two slips in the tests make a right number fail.
        tests = THOUSANDS.sub(lambda number: number[0].replace(",", ""), tests)
        tests = QUOTED.sub("str(candidate())", tests)
        if task.category == "HumanEval-V":
            used = [HELPERS[name] for name in HELPERS if name != entry(task) and f"{name}(" in tests]
            setup = SHOWN + "".join(used)
    solution = _Solution(found.code, entry(task), setup, protocol, seconds)
    status, detail = solution.run(tests)
    feedback = "" if status in NO_ERROR else _feedback(solution, tests, detail)
    cut_short = reply.finish == "length" and not found.closed
    if cut_short and status not in (Status.CORRECT, Status.NOT_MEASURED):
        status, detail = Status.TRUNCATED, f"The token cap cut the code short.\n{detail}"
    return Grade(status, found.code, detail, extra={"feedback": feedback})


def require_sound(task: Task) -> None:
    """Refuse a task whose tests cannot tell replies apart, before anything is paid for."""
    tests, name = task.hidden["tests"], entry(task)
    tree = parse(tests)
    if tree and read_names(tree).isdisjoint(_names_of_the_function(tree, name)):
        raise BenchlibError(f"Task {task.id}: check(candidate) never calls the function that it is given.")
    if name != "check":
        scripts.require_sound(task.id, f"{tests}\ncheck({name})", name)


@dataclass(frozen=True)
class _Solution:
    """A reply's code, ready to be run on tests."""

    code: str
    name: str  # of its function
    setup: str
    protocol: str
    seconds: float

    def run(self, tests: str) -> tuple[Status, str]:
        if self.protocol == "upstream":
            code, script = f"{self.code}\n", f"{tests}\ncheck({self.name})"
            if self.name == "check" or LEFT_TO_THE_REPLY.search(tests):
                return coding.execute(self.seconds, code=code + script)
            return coding.execute(self.seconds, code=code, tests=script, entry=self.name, protocol="upstream")
        script = f"_candidate = {self.name}\n{tests}\ncheck(_candidate)"  # its name may be `check` too
        return coding.execute(self.seconds, code=self.code, tests=script, entry=self.name, setup=self.setup)


def _signature(task: Task) -> str:
    """The `def` line that completes a bare body. It is empty if the task does not give the arguments."""
    given = task.fields["function_name"]
    if "(" in given:
        return f"def {given}:"
    return "def get_answer():" if entry(task) == "get_answer" else ""


def _feedback(solution: _Solution, tests: str, detail: str) -> str:
    """The error to tell the model. It comes from a second run, which has no expected value to give away."""
    status, message = solution.run(calls_only(tests, solution.name))
    if status not in NO_ERROR:
        return message
    error_name = detail.partition(":")[0]
    if solution.protocol == "upstream" and hasattr(builtins, error_name):
        return f"{error_name}, when the function's result was used."
    return ""


def calls_only(tests: str, name: str) -> str:
    """The tests with each assertion cut down to its calls of the function."""
    tree = ast.parse(tests)
    return ast.unparse(_AssertionsToCalls(_names_of_the_function(tree, name)).visit(tree))


def _names_of_the_function(tree: ast.Module, name: str) -> set[str]:
    """Its own name, and what the tests' `check` calls it."""
    names = {name}
    for node in tree.body:
        if isinstance(node, ast.FunctionDef) and node.name == "check" and node.args.args:
            names.add(node.args.args[0].arg)
    return names


class _AssertionsToCalls(ast.NodeTransformer):
    """Turns `assert f(1) == 2` into `[f(1)]`, for the functions with these names."""

    def __init__(self, names: set[str]) -> None:
        self.names = names

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        return ast.Expr(ast.List(self._calls(node.test)))

    def _calls(self, node: ast.AST) -> list[ast.expr]:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id in self.names:
            return [node]
        calls = [call for child in ast.iter_child_nodes(node) for call in self._calls(child)]
        if calls and isinstance(node, ast.GeneratorExp | ast.ListComp | ast.SetComp | ast.DictComp):
            return [ast.ListComp(ast.List(calls), node.generators)]  # the calls need its variables
        return calls


# Figures: Webpage, Matplotlib, SVG and TikZ

# These renderers are programs, which can be present and still not work.
TRIALS = {
    "Webpage": "<p>A</p>",
    "TikZ": r"\documentclass[tikz]{standalone}\begin{document}\tikz\draw (0,0) -- (1,1);\end{document}",
}


def missing_renderer(kind: str) -> str | None:
    """What to tell the user if figures of this type cannot be drawn on this machine."""
    if kind not in FIGURES:
        return None
    from benchlib.grading import render

    command = render.missing(kind)
    return f"{kind} tasks are not measured, since their renderer is missing: {command}" if command else None


def require_renderer(task: Task) -> None:
    """Check that a task's answer could be drawn. Call it before asking, so that no request is wasted.

    Args:
        task: Any BlinkCode task. One that is not a figure needs no renderer.

    Raises:
        NotMeasured: If the renderer is missing, or fails on a trial figure.

    Example:
        >>> import benchlib as bl
        >>> from benchlib.benchmarks import blinkcode
        >>> blinkcode.require_renderer(bl.load("blinkcode", ids="GSM8K-V_s1")[0])
    """
    message = missing_renderer(task.category)
    if message:
        raise NotMeasured(message)
    if task.category in TRIALS:
        from benchlib.grading import render

        render.draw(task.category, TRIALS[task.category])


def grade_figure(task: Task, reply: Reply, protocol: str, judge: Judge | None) -> Grade:
    """Draw the reply's figure, and have the judge mark it."""
    from benchlib.grading import render

    require_renderer(task)
    code = figure_code(task.category, reply.raw if protocol == "upstream" else reply.text, protocol)
    # With no judge only failures get a score, and their mean is no score of the type.
    extra: dict[str, Any] = {"rendered": False, "similarity": None, "rendering": None, "one_sided": not judge}
    if protocol == "kit" and syntax.is_draft(reply):
        return Grade(Status.TRUNCATED, detail=syntax.ONLY_A_DRAFT, extra=extra)
    if code is None:
        return Grade(reply.failure, detail="The reply holds no complete code.", extra=extra)
    drawn = render.draw(task.category, code)
    extra["feedback"] = drawn.error
    if drawn.image is None:
        cut_short = reply.finish == "length" and reply.text.count("```") % 2 == 1
        status = Status.TRUNCATED if cut_short else (drawn.status or Status.RUNTIME_ERROR)
        return Grade(status, code, drawn.error, extra=extra)
    similarity = render.similarity(task.images[0], drawn.image)
    extra |= {"rendered": True, "rendering": drawn.image, "similarity": similarity}
    if judge is None:
        return Grade(Status.NOT_MEASURED, code, "It drew, and there is no judge to score it.", extra=extra)
    try:
        marks, words = judge.figure(task, drawn.image)
    except NotMeasured as failure:  # the picture stands, so the rounds go on
        return Grade(Status.NOT_MEASURED, code, str(failure), extra=extra)
    extra["marks"] = " ".join(map(str, marks))
    return Grade(Status.JUDGED, code, words, figure_score(marks) / 4, extra)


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
    wanted = normalize(reference)
    if not wanted:  # the reference is all punctuation
        return answer.strip() == reference.strip()
    return normalize(answer) == wanted


def grade_program(
    task: Task, reply: Reply, protocol: str, seconds: float, tools: "Tools", judge: Judge | None
) -> Grade:
    """Run the reply's program with these tools, and grade what it returns."""
    from benchlib.grading import programs

    found = python_code(reply, programs.ENTRY, protocol, f"def {programs.ENTRY}(image):")
    if found is None:
        return no_code(reply, protocol)
    result = programs.run(found.code, tools, seconds)
    if result.failure:
        cut_short = reply.finish == "length" and not found.closed
        status = Status.TRUNCATED if cut_short else result.failure
        details = [result.error]
    else:
        status, details = _compare(task, result.answer or "", judge)
    extra = {"feedback": result.error, "answer": result.answer, "tool_calls": result.calls}
    return Grade(status, found.code, "\n".join([*details, *tools.remarks]), extra=extra)


def _compare(task: Task, answer: str, judge: Judge | None) -> tuple[Status, list[str]]:
    """The verdict on an answer, and the lines that explain it. The judge is asked only if the words differ."""
    if same_answer(answer, task.reference or ""):
        return Status.CORRECT, []
    difference = f"It returned {answer!r}, and the reference is {task.reference!r}."
    if judge is None or not answer.strip():
        return Status.WRONG, [difference]
    try:
        accepted, words = judge.answer(task, answer)
    except NotMeasured as failure:  # the program ran, so the rounds go on
        return Status.NOT_MEASURED, [str(failure)]
    status = Status.CORRECT if accepted else Status.WRONG
    return status, [difference, f"The judge: {words}"]

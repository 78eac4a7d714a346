"""BlinkCode's three graders: of basic coding, of figures and of visual programs, and the judge of the last two."""

import ast
import builtins
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from benchlib.benchmarks.blinkcode.extract import figure_code, python_code
from benchlib.core import Ask, Grade, Model, NotMeasured, Reply, Status, Task
from benchlib.grading import coding, programs, render
from benchlib.grading.coding import scripts, syntax
from benchlib.marks import unwrap

CODING = ("HumanEval-V", "MBPP-V", "GSM8K-V", "MATH-V")
FIGURES = ("Webpage", "Matplotlib", "SVG", "TikZ")
MAX_ATTEMPTS = 3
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
# The authors' script, not their prompt file, ends the figure judge's prompt with a line to this effect.
REMINDER = "\nKeep to the scoring format: put only three numbers on the first line, with spaces between them."
Judging = Callable[[Task, bytes | str], tuple[Any, str]]  # `Judge.verdict`, with its `ask`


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
    """The model that marks a figure's rendering, and accepts or rejects a visual program's answer."""

    model: Model
    fill: Callable[..., str]  # `fill(task, stage, **values)` gives a prompt
    has_authors_prompts: bool

    def verdict(self, ask: Ask, task: Task, work: bytes | str) -> tuple[Any, str]:
        """The marks of a rendering or the truth of an answer, and the judge's own words. Raises NotMeasured."""
        if isinstance(work, bytes):
            reminder = REMINDER if self.has_authors_prompts else ""
            prompt = self.fill(task, "judge", aspects=ASPECTS[task.category]) + reminder
            pictures = [task.images[0], work]
        else:
            prompt, pictures = self.fill(task, "judge", reference=task.reference, answer=work), [*task.images]
        read = read_marks if isinstance(work, bytes) else read_truth
        for attempt in range(1, MAX_ATTEMPTS + 1):
            # The same request again would be answered from the cache.
            again = "\n\n" + self.fill(task, "judge_again", attempt=attempt) if attempt > 1 else ""
            reply = ask(prompt + again, *pictures, model=self.model, defaults=DEFAULTS)
            for verdict in (read(unwrap(reply.text)), read(reply.text)):
                if verdict is not None and not syntax.is_draft(reply):
                    return verdict, reply.text
        last = "The token cap cut the last" if reply.finish == "length" else "The last"
        raise NotMeasured(
            f"The judge gave no readable verdict in {attempt} tries. {last}: {reply.text[:200]!r}"
        )


def _no_code(reply: Reply, protocol: str, detail: str = "The reply holds no code.", **extra: Any) -> Grade:
    if protocol == "kit" and syntax.is_draft(reply):
        return Grade(Status.TRUNCATED, detail=syntax.ONLY_A_DRAFT, extra=extra)
    return Grade(reply.failure, detail=detail, extra=extra)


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


def entry(task: Task) -> str:
    """The name of the function that a coding task tests."""
    return task.fields["function_name"].partition("(")[0].strip()


def problem(task: Task) -> str | None:
    """Why a coding task would give every reply the same verdict. None if it would not."""
    tests, name = task.hidden["tests"], entry(task)
    if not name.isidentifier():
        return "function_name must be a name, with or without its arguments"
    tree = syntax.parse(tests)
    if not tree or not CHECK.search(tests):
        return "evaluation_function must be valid Python that defines check(candidate)"
    if syntax.read_names(tree).isdisjoint([name, *CHECK.findall(tests)]):
        return "check(candidate) never calls the function that it is given"
    return None if name == "check" else scripts.problem(f"{tests}\ncheck({name})", name)


def grade_function(task: Task, reply: Reply, protocol: str, seconds: float) -> Grade:
    """Run the reply's function on the task's tests. The column `feedback` holds what the model may be told."""
    name, tests, setup = entry(task), task.hidden["tests"], ""
    head = "get_answer()" if task.fields["function_name"] == "get_answer" else task.fields["function_name"]
    found = python_code(reply, name, protocol, f"def {head}:" if "(" in head else "")  # completes a bare body
    if found is None:
        return _no_code(reply, protocol)
    if protocol == "kit":
        # Two slips in the tests make a right number fail.
        tests = THOUSANDS.sub(lambda number: number[0].replace(",", ""), tests)
        tests = QUOTED.sub("str(candidate())", tests)
        if task.category == "HumanEval-V":
            setup = SHOWN + "".join(HELPERS[one] for one in HELPERS if one != name and f"{one}(" in tests)

    def run(tests: str) -> tuple[Status, str]:
        if protocol == "kit":
            script = f"_candidate = {name}\n{tests}\ncheck(_candidate)"  # its name may be `check` too
            return coding.execute(seconds, code=found.code, tests=script, entry=name, setup=setup)
        code, script = f"{found.code}\n", f"{tests}\ncheck({name})"
        if name == "check" or LEFT_TO_THE_REPLY.search(tests):
            return coding.execute(seconds, code=code + script)
        return coding.execute(seconds, code=code, tests=script, entry=name, protocol="upstream")

    status, detail = run(tests)
    feedback = ""
    if status not in NO_ERROR:  # it comes from a second run, which has no expected value to give away
        calls = _AssertionsToCalls({name, *CHECK.findall(tests)}).visit(ast.parse(tests))
        second_status, message = run(ast.unparse(calls))
        error_name = detail.partition(":")[0]
        if second_status not in NO_ERROR:
            feedback = message
        elif protocol == "upstream" and hasattr(builtins, error_name):
            feedback = f"{error_name}, when the function's result was used."
    if reply.finish == "length" and not found.closed and status not in (Status.CORRECT, Status.NOT_MEASURED):
        status, detail = Status.TRUNCATED, f"The token cap cut the code short.\n{detail}"
    return Grade(status, found.code, detail, extra={"feedback": feedback})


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
    command = render.missing(kind) if kind in FIGURES else None
    return f"{kind} tasks are not measured, since their renderer is missing: {command}" if command else None


def require_renderer(task: Task) -> None:
    """Raise NotMeasured if a task's answer could not be drawn. Call it before asking, so that no request is wasted."""
    if message := missing_renderer(task.category):
        raise NotMeasured(message)
    if task.category in TRIALS:
        render.draw(task.category, TRIALS[task.category])


def grade_figure(task: Task, reply: Reply, protocol: str, judge: Judging | None) -> Grade:
    """Draw the reply's figure, and have the judge mark it."""
    require_renderer(task)
    code = figure_code(task.category, reply.raw if protocol == "upstream" else reply.text, protocol)
    # With no judge only failures get a score, and their mean is no score of the type.
    extra: dict[str, Any] = {"rendered": False, "similarity": None, "rendering": None, "one_sided": not judge}
    if code is None or (protocol == "kit" and syntax.is_draft(reply)):
        return _no_code(reply, protocol, "The reply holds no complete code.", **extra)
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
        marks, words = judge(task, drawn.image)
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
    task: Task, reply: Reply, protocol: str, seconds: float, tools: programs.Tools, judge: Judging | None
) -> Grade:
    """Run the reply's program with these tools, and grade what it returns."""
    found = python_code(reply, programs.ENTRY, protocol, f"def {programs.ENTRY}(image):")
    if found is None:
        return _no_code(reply, protocol)
    result = programs.run(found.code, tools, seconds)
    if result.failure:
        cut_short = reply.finish == "length" and not found.closed
        status = Status.TRUNCATED if cut_short else result.failure
        details = [result.error]
    else:
        status, details = _compare(task, result.answer or "", judge)
    extra = {"feedback": result.error, "answer": result.answer, "tool_calls": result.calls}
    return Grade(status, found.code, "\n".join([*details, *tools.remarks]), extra=extra)


def _compare(task: Task, answer: str, judge: Judging | None) -> tuple[Status, list[str]]:
    """The verdict on an answer, and the lines that explain it. The judge is asked only if the words differ."""
    if same_answer(answer, task.reference or ""):
        return Status.CORRECT, []
    difference = f"It returned {answer!r}, and the reference is {task.reference!r}."
    if judge is None or not answer.strip():
        return Status.WRONG, [difference]
    try:
        accepted, words = judge(task, answer)
    except NotMeasured as failure:  # the program ran, so the rounds go on
        return Status.NOT_MEASURED, [str(failure)]
    status = Status.CORRECT if accepted else Status.WRONG
    return status, [difference, f"The judge: {words}"]

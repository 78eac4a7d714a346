"""Visual programming: run the program, then compare its answer with the reference.

`programs` is imported where it is used, so that tasks of the other types do not load the tools.
"""

import re
import unicodedata
from decimal import Decimal
from typing import TYPE_CHECKING

from benchlib.benchmarks.blinkcode.extract import no_code, python_code
from benchlib.benchmarks.blinkcode.judging import Judge
from benchlib.core import Grade, NotMeasured, Reply, Status, Task

if TYPE_CHECKING:
    from benchlib.programs import Tools

NUMBER = r"(?:(?<![\w.])-)?(?:\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?|(?<!\w)\.\d+)"
COUNTS = "zero one two three four five six seven eight nine ten eleven twelve"
SYNONYMS = {"true": "yes", "false": "no"} | {
    word: Decimal(value) for value, word in enumerate(COUNTS.split())
}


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


def grade(
    task: Task, reply: Reply, protocol: str, seconds: float, tools: "Tools", judge: Judge | None
) -> Grade:
    """Run the reply's program with these tools, and grade what it returns."""
    from benchlib import programs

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

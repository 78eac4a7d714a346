"""Visual programming: run the program, then compare its answer with the reference."""

import re
import unicodedata
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from benchlib.benchmarks.blinkcode.extract import python_code
from benchlib.benchmarks.blinkcode.judging import Judge
from benchlib.core import Grade, NotMeasured, Reply, Status, Task

if TYPE_CHECKING:
    from benchlib.programs import Tools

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
    return normalize(answer) == wanted if wanted else answer.strip() == reference.strip()


def grade(
    task: Task, reply: Reply, protocol: str, seconds: float, tools: "Tools", judge: Judge | None
) -> Grade:
    from benchlib import programs

    found = python_code(reply, programs.ENTRY, protocol, f"def {programs.ENTRY}(image):")
    if found is None:
        return Grade(reply.failure, detail="The reply holds no code.")
    result = programs.run(found.code, tools, seconds)
    extra: dict[str, Any] = {"feedback": result.error, "answer": result.answer, "tool_calls": result.calls}

    def verdict(status: Status, *details: str) -> Grade:
        return Grade(status, found.code, "\n".join([*details, *tools.remarks]), extra=extra)

    if result.failure:
        cut = reply.finish == "length" and not found.closed
        return verdict(Status.TRUNCATED if cut else result.failure, result.error)
    told = f"It returned {result.answer!r}, and the reference is {task.reference!r}."
    if same_answer(result.answer or "", task.reference or ""):
        return verdict(Status.CORRECT)
    if judge is None or not (result.answer or "").strip():
        return verdict(Status.WRONG, told)
    try:
        accepted, words = judge.answer(task, result.answer or "")
    except NotMeasured as failure:  # the program ran, so the rounds go on
        return verdict(Status.NOT_MEASURED, str(failure))
    return verdict(Status.CORRECT if accepted else Status.WRONG, told, f"The judge: {words}")

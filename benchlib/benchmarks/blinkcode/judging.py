"""The judge: three marks for a figure, or a verdict on a visual program's answer."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from benchlib.benchmarks.blinkcode.wording import fill
from benchlib.coding import syntax
from benchlib.core import Ask, Model, NotMeasured, Task
from benchlib.marks import unwrap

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
    if len(verdicts) < 2:
        return None
    return "true" in verdicts


@dataclass(frozen=True)
class Judge:
    """Each method returns the verdict and the judge's own words, or raises NotMeasured."""

    model: Model
    prompts: Mapping[str, str]
    ask: Ask
    reminder: str = ""  # follows the prompt for a figure

    def figure(self, task: Task, rendering: bytes) -> tuple[tuple[int, ...], str]:
        prompt = fill(self.prompts, task, "judge", aspects=ASPECTS[task.category]) + self.reminder
        return self._verdict(prompt, [task.images[0], rendering], read_marks)

    def answer(self, task: Task, answer: str) -> tuple[bool, str]:
        prompt = fill(self.prompts, task, "judge", reference=task.reference, answer=answer)
        return self._verdict(prompt, task.images, read_truth)

    def _verdict(
        self, prompt: str, pictures: Sequence[bytes], read: Callable[[str], Verdict | None]
    ) -> tuple[Verdict, str]:
        for attempt in range(1, ATTEMPTS + 1):
            request = prompt
            if attempt > 1:  # the same request again would be answered from the cache
                request += "\n\n" + self.prompts["judge_again"].format(attempt=attempt)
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

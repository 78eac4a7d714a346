"""The vocabulary: Task, Benchmark, Model, Reply and Grade. Imports nothing from benchlib."""

import base64
import difflib
import html
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


class BenchlibError(Exception):
    """A problem that the user can fix, told in one line. It stops a run."""


class NotMeasured(BenchlibError):
    """An infrastructure failure that concerns one sample. The run goes on, and the sample has no score."""


def unknown(what: str, value: object, known: Iterable[str]) -> BenchlibError:
    """The error for a name that is not among the known ones."""
    names = list(known)
    close = difflib.get_close_matches(str(value), names, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    listed = ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
    return BenchlibError(f"Unknown {what} {value!r}.{hint} Choose from: {listed}.")


class Status(StrEnum):
    CORRECT = "correct"
    WRONG = "wrong"
    NO_ANSWER = "no answer"
    TRUNCATED = "truncated"
    REFUSED = "refused"
    SYNTAX_ERROR = "syntax error"
    RUNTIME_ERROR = "runtime error"
    CRASH = "crash"
    TIMEOUT = "timeout"
    OUT_OF_MEMORY = "out of memory"
    JUDGED = "judged"
    NOT_MEASURED = "not measured"


@dataclass(frozen=True)
class Task:
    id: str
    category: str
    fields: Mapping[str, str]  # text for the prompts
    images: Sequence[bytes] = field(default=(), repr=False)  # the original files
    reference: str | None = None  # the right answer; None where it is hidden
    cluster: str | None = None  # tasks that share one are not independent
    labels: Mapping[str, Any] = field(default_factory=dict)  # further columns of the results
    hidden: Mapping[str, Any] = field(default_factory=dict, repr=False)  # what only the grader needs

    def _repr_html_(self) -> str:
        pictures = "".join(
            f'<img alt="task image" style="max-width:min(100%,560px);max-height:420px;margin-right:8px" '
            f'src="data:image/png;base64,{base64.b64encode(image).decode()}">'
            for image in self.images
        )
        texts = "".join(
            f"<details{' open' * (place == 0)}><summary>{html.escape(name)}</summary>"
            f'<pre style="white-space:pre-wrap;font-family:monospace">{html.escape(text)}</pre></details>'
            for place, (name, text) in enumerate(self.fields.items())
            if text
        )
        return f"<p><b>{html.escape(self.id)}</b> · {html.escape(self.category)}</p>{pictures}{texts}"


@dataclass(frozen=True)
class Reply:
    """What a model said. Inline `<think>` sections move from `text` to `reasoning`."""

    text: str = ""
    reasoning: str = ""
    finish: str | None = None  # "stop", "length" (the token cap), "refusal", or the server's own word
    input_tokens: int | None = None
    output_tokens: int | None = None
    served: str | None = None  # the model that really answered
    raw: str = field(default="", repr=False)  # the text as received

    def __post_init__(self) -> None:
        received = self.text or ""
        said: list[str] = []
        thought: list[str] = []
        thinking = False
        for piece in re.split("(</?think>)", received):
            if piece not in ("<think>", "</think>"):
                (thought if thinking else said).append(piece)
                continue
            if piece == "</think>" and not thinking:  # the chat template opened the section
                thought += said
                said = []
            thinking = piece == "<think>"
        object.__setattr__(self, "raw", self.raw or received)
        object.__setattr__(self, "text", "".join(said))
        object.__setattr__(self, "reasoning", self.reasoning or "".join(thought).strip())

    @property
    def failure(self) -> Status:
        """The status of this reply if it holds no answer."""
        reasons = {"length": Status.TRUNCATED, "refusal": Status.REFUSED}
        return reasons.get(self.finish or "", Status.NO_ANSWER)


@dataclass(frozen=True)
class Grade:
    """A verdict. `score` follows from `status` unless it is given: 1 if correct, None if not measured."""

    status: Status
    extracted: str | None = None
    detail: str = ""
    score: float | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)  # further columns; bytes are stored as images

    def __post_init__(self) -> None:
        if self.score is None and self.status != Status.NOT_MEASURED:
            object.__setattr__(self, "score", float(self.status == Status.CORRECT))


@dataclass(frozen=True, init=False)
class Model:
    """Whom to ask, as in `Model("openai:NAME", temperature=0.2)`. Options left at None are not set.

    A name may carry its server and the *name* of its key variable: `openai:NAME@https://host/v1#MY_KEY`.
    With `function`, the name is the user's own and stands for that function in the cache.
    """

    name: str
    base_url: str | None
    key_env: str | None
    function: Callable[..., "str | Reply"] | None
    options: Mapping[str, Any]

    def __init__(
        self,
        name: str,
        base_url: str | None = None,
        key_env: str | None = None,
        function: Callable[..., "str | Reply"] | None = None,
        **options: Any,
    ) -> None:
        if found := re.fullmatch(r"(.+?)@(https?://[^#]+)(?:#(.*))?", name.strip()):
            name, base_url, key_env = found[1], base_url or found[2], key_env or found[3]
        if base_url and re.search(r"//[^/]*@|\?", base_url):
            raise BenchlibError(
                "A model's address must hold no password or query: it is stored with the run."
            )
        if key_env and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", key_env):
            raise BenchlibError("Give the name of the key's variable, such as MY_KEY, never the key itself.")
        options = {option: value for option, value in options.items() if value is not None}
        vars(self).update(
            name=name.strip(), base_url=base_url, key_env=key_env, function=function, options=options
        )

    def __str__(self) -> str:
        return self.name


Ask = Callable[..., Reply]
Baseline = Callable[[Task, str, Sequence[bytes]], "str | Reply"]  # given the task, the prompt and the images


@dataclass(frozen=True, repr=False)
class Benchmark:
    name: str
    tasks: Sequence[Task]
    grader: Callable[[Task, Reply, Ask | None], Grade]  # `ask` is there for graders that need a judge
    prompts: Mapping[str, str] = field(default_factory=dict)
    average: str = "tasks"  # or "categories": the mean of the categories' means
    source: Mapping[str, Any] = field(default_factory=dict)  # data, revision, official, selection
    rules: Mapping[str, Any] = field(default_factory=dict)  # protocol, and whatever else decides a verdict
    notes: Sequence[str] = ()  # what a reader of the scores must be told
    defaults: Callable[[int], Mapping[str, Any]] = lambda samples: {}  # sampling options, by sample count
    images_first: bool = False
    baselines: Mapping[str, Baseline] = field(default_factory=dict)
    # Runs before the first request. Raises if grading cannot work; else returns facts for the manifest.
    prepare: Callable[[], Mapping[str, Any]] = dict

    def grade(self, task: Task, reply: Reply | str | None, ask: Ask | None = None) -> Grade:
        return self.grader(task, reply if isinstance(reply, Reply) else Reply(reply or ""), ask)

    def require(self, name: str) -> None:
        """Refuse, before anything is paid for, unless every task has this text field."""
        if lacking := [task.id for task in self.tasks if not task.fields.get(name, "").strip()]:
            raise BenchlibError(
                f"{len(lacking)} of {len(self)} tasks have no {name} ({', '.join(lacking[:5])}"
                f"{', ...' * (len(lacking) > 5)}), which this experiment needs."
            )

    def __len__(self) -> int:
        return len(self.tasks)

    def __iter__(self) -> Iterator[Task]:
        return iter(self.tasks)

    def __getitem__(self, which: int | str) -> Task:
        """A task by position or by id."""
        if not isinstance(which, str):
            return self.tasks[which]
        by_id = {task.id: task for task in self.tasks}
        if which not in by_id:
            raise unknown("task", which, by_id)
        return by_id[which]

    def __repr__(self) -> str:
        categories = len({task.category for task in self.tasks})
        return f"{self.name}: {len(self)} tasks in {categories} categories, from {self.source.get('data')}"

"""The vocabulary: Task, Reply, Grade, Model, Ask and Benchmark, and the errors of `errors`."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from numbers import Real
from typing import Any, NamedTuple, Protocol

from benchlib import marks
from benchlib.errors import BenchlibError, NotMeasured, counted, first_few, unknown  # noqa: F401


class Status(StrEnum):
    """How a sample ended. It compares equal to its text, as in `frame.status == "timeout"`."""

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
    """One problem of a benchmark.

    Args:
        id: Unique within the benchmark.
        category: The group that it is scored under.
        fields: Text for the prompts, by name.
        images: The content of the original image files.
        reference: The right answer; None where it is hidden.
        cluster: Tasks that share one are not independent, and intervals allow for that.
        labels: Further columns of the results.
        hidden: What only the grader needs.

    Example:
        >>> import benchlib as bl
        >>> task = bl.Task("t1", "sums", {"question": "What is 2 + 2?"}, reference="4")
        >>> "{question} Answer with a number.".format(**task.fields)
        'What is 2 + 2? Answer with a number.'
    """

    id: str
    category: str
    fields: Mapping[str, str]
    images: Sequence[bytes] = field(default=(), repr=False)
    reference: str | None = field(default=None, repr=False)
    cluster: str | None = None
    labels: Mapping[str, Any] = field(default_factory=dict)
    hidden: Mapping[str, Any] = field(default_factory=dict, repr=False)

    def _repr_html_(self) -> str:
        from benchlib.files import markup  # it loads Jinja and Pillow, which only a display needs

        return markup.render("task.html", task=self)


class Turn(NamedTuple):
    """One message of a conversation."""

    role: str  # "system", "user", "assistant" or "tool"
    parts: tuple[Any, ...]  # text and images
    fields: Mapping[str, Any] = {}  # the tools that it calls, or the call that it answers


@dataclass(frozen=True)
class Reply:
    """What a model said. Inline reasoning, such as a `<think>` section, moves from `text` to `reasoning`.

    Args:
        text: The answer, which is what gets graded.
        reasoning: What the model thought before it answered.
        finish: "stop", "length" (the token cap), "refusal", "turn limit", or the server's own word.
        input_tokens: The size of the request, if known.
        output_tokens: The size of the reply, if known.
        served: The model that really answered.
        raw: The text as it was received.
        reasoning_tokens: How many of the output tokens went on reasoning, if known.
        history: The turns that this reply answers. `ask` fills it in, for `ask(..., after=reply)`.

    Example:
        >>> import benchlib as bl
        >>> reply = bl.Reply("<think>Two and two.</think>4")
        >>> reply.text, reply.reasoning
        ('4', 'Two and two.')
    """

    text: str = ""
    reasoning: str = ""
    finish: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    served: str | None = None
    raw: str = field(default="", repr=False)
    reasoning_tokens: int | None = field(default=None, repr=False)
    history: tuple[Turn, ...] = field(default=(), repr=False, compare=False)

    def __post_init__(self) -> None:
        received = self.text or ""
        said, thought = marks.split(received)
        vars(self).update(raw=self.raw or received, text=said, reasoning=self.reasoning or thought)

    @property
    def failure(self) -> Status:
        """The status of this reply if it holds no answer."""
        reasons = {"length": Status.TRUNCATED, "refusal": Status.REFUSED}
        return reasons.get(self.finish or "", Status.NO_ANSWER)


@dataclass(frozen=True)
class Grade:
    """A verdict on one reply.

    Args:
        status: How the sample ended.
        extracted: The part of the reply that was taken as its answer.
        detail: Why it failed.
        score: From 0 to 1. By default 1 if correct, None if not measured, and else 0.
        extra: Further columns of the results. Bytes are stored as images.

    Example:
        >>> import benchlib as bl
        >>> bl.Grade(bl.Status.WRONG, extracted="5", detail="The answer is 4.").score
        0.0
    """

    status: Status
    extracted: str | None = None
    detail: str = ""
    score: float | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        try:
            status, score = Status(self.status), self.score
        except ValueError:
            raise unknown("status of a Grade", self.status, map(str, Status)) from None
        if status == Status.NOT_MEASURED:
            if score is not None:
                raise BenchlibError(f"A Grade that is not measured has no score, yet it was given {score!r}.")
        elif score is None:
            score = float(status == Status.CORRECT)
        elif not (isinstance(score, Real) and 0 <= score <= 1):
            raise BenchlibError(
                f"A Grade's score is a number from 0 to 1, not {score!r}. Divide by the maximum."
            )
        vars(self).update(status=status, score=None if score is None else float(score))


NAME_WITH_SERVER = re.compile(r"(?P<name>.+?)@(?P<url>https?://[^#]+)(?:#(?P<key_env>.*))?")


@dataclass(frozen=True, init=False)
class Model:
    """Whom to ask, and with which options.

    Args:
        name: `KIND:NAME`. It may carry its server and the *name* of its key's variable, as in
            `openai:NAME@https://host/v1#MY_KEY`. With `function`, any name of your own.
        base_url: The server's address.
        key_env: The environment variable that holds the key.
        function: Answers in place of a server, as `function(prompt, images)` or `function(messages)`.
            Its replies are cached under `name`.
        **options: Sent with each request to this model. One that is None is not set.

    Example:
        >>> import benchlib as bl
        >>> model = bl.Model("openai:my-model@http://localhost:8000/v1", temperature=0.2)
        >>> model.kind, model.id, model.base_url, model.options
        ('openai', 'my-model', 'http://localhost:8000/v1', {'temperature': 0.2})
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
        found = NAME_WITH_SERVER.fullmatch(name.strip())
        if found:
            name = found["name"]
            base_url = base_url or found["url"]
            key_env = key_env or found["key_env"]
        if base_url and re.search(r"//[^/]*@|\?", base_url):
            raise BenchlibError(
                "A model's address must hold no password or query: it is stored with the run."
            )
        if key_env and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", key_env):
            raise BenchlibError("Give the name of the key's variable, such as MY_KEY, never the key itself.")
        vars(self).update(  # a frozen dataclass takes no plain assignment
            name=name.strip(), base_url=base_url, key_env=key_env, function=function, options=given(options)
        )

    @staticmethod
    def of(model: "ModelLike") -> "Model":
        """The Model that a user's name or function stands for."""
        if isinstance(model, Model):
            return model
        if callable(model):
            return Model(f"python:{getattr(model, '__name__', type(model).__name__)}", function=model)
        return Model(str(model))

    @property
    def kind(self) -> str:
        """The part of the name before the colon, such as `openai`."""
        return self.name.partition(":")[0]

    @property
    def id(self) -> str:
        """The part of the name after the colon: what the model is called where it runs."""
        return self.name.partition(":")[2]

    @property
    def address(self) -> str:
        """The text that names this model again, with its server."""
        if not self.base_url:
            return self.name
        if not self.key_env:
            return f"{self.name}@{self.base_url}"
        return f"{self.name}@{self.base_url}#{self.key_env}"

    def __str__(self) -> str:
        return self.name


def given(options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are set. None stands for the default."""
    return {name: value for name, value in options.items() if value is not None}


ModelLike = str | Model | Callable[..., str | Reply]
Baseline = Callable[[Task, str, Sequence[bytes]], str | Reply]  # given the task, the prompt and the images


class Ask(Protocol):
    """What an experiment is handed to make its requests with."""

    def __call__(
        self,
        *parts: Any,
        model: ModelLike | None = None,
        system: str | None = None,
        after: Reply | None = None,
        examples: Sequence[tuple[Any, str | Reply]] = (),
        defaults: Mapping[str, Any] | None = None,
        tools: Sequence[Callable[..., Any]] = (),
        max_turns: int = 8,
        **options: Any,
    ) -> Reply:
        """Send text and images as one message, and wait for the reply.

        Args:
            *parts: Text, and images as bytes, paths or PIL images.
            model: Another model than the run's.
            system: A system prompt in place of the run's. "" sends none.
            after: An earlier reply. The message goes on from its conversation.
            examples: Worked examples, sent as earlier turns: pairs of a message's parts and its answer.
            defaults: Request options that give way to the user's, as the benchmark's do.
            tools: Annotated functions that return text or an image, for a server's model to call.
            max_turns: The most requests that this may take. A model that still calls tools has no answer.
            **options: Request options. They override the user's, and a server may refuse them.

        Returns:
            The reply. If none can be had, NotMeasured is raised, and the runner records that.
        """


@dataclass(frozen=True, repr=False)
class Benchmark:
    """Tasks, and the function that grades a reply to one. It can be indexed and iterated over.

    Args:
        name: Runs are compared only with runs of the same name.
        tasks: The tasks, each with an id of its own.
        grader: `grader(task, reply, ask)` returns a Grade. `ask` is there for graders that need a judge.
        prompts: Templates by name, for the experiment to fill in.
        average: "tasks", or "categories" for the mean of the categories' means.
        source: Where the tasks came from: `data`, `revision`, `official`, and the selection.
        rules: The protocol, and whatever else decides a verdict. Runs with other rules are kept apart.
        notes: What a reader of the scores must be told.
        defaults: Gives the default request options for a number of samples.
        images_first: Whether images are sent before the text.
        baselines: Rules that answer as `baseline:NAME`.
        prepare: Runs before the first request. It raises if grading cannot work, and else returns facts
            for the manifest.
        judges: The models that the grader may ask. Their keys are checked before the first request.
        images_first_in: Categories whose images are sent before the text, even without `images_first`.

    Example:
        >>> import benchlib as bl
        >>> def exact(task, reply, ask):
        ...     return bl.Grade(bl.Status.CORRECT if reply.text == task.reference else bl.Status.WRONG)
        >>> sums = bl.Benchmark("sums", [bl.Task("t1", "easy", {"question": "2 + 2"}, reference="4")], exact)
        >>> sums.grade(sums["t1"], "4").score
        1.0
    """

    name: str
    tasks: Sequence[Task]
    grader: Callable[[Task, Reply, Ask | None], Grade]
    prompts: Mapping[str, str] = field(default_factory=dict)
    average: str = "tasks"
    source: Mapping[str, Any] = field(default_factory=dict)
    rules: Mapping[str, Any] = field(default_factory=dict)
    notes: Sequence[str] = ()
    defaults: Callable[[int], Mapping[str, Any]] = lambda samples: {}
    images_first: bool = False
    baselines: Mapping[str, Baseline] = field(default_factory=dict)
    prepare: Callable[[], Mapping[str, Any]] = dict
    judges: Sequence[Model] = ()
    images_first_in: Sequence[str] = ()

    def grade(self, task: Task, reply: Reply | str | None, ask: Ask | None = None) -> Grade:
        """The verdict on a reply, or on plain text, to one of the tasks."""
        grade = self.grader(task, reply if isinstance(reply, Reply) else Reply(reply or ""), ask)
        if not isinstance(grade, Grade):
            raise BenchlibError(f"The grader of {self.name} must return a bl.Grade, not {grade!r:.40}.")
        return grade

    def require(self, name: str) -> None:
        """Refuse, before anything is paid for, unless every task has this text field."""
        lacking = [task.id for task in self.tasks if not task.fields.get(name, "").strip()]
        if lacking:
            raise BenchlibError(
                f"{len(lacking)} of {len(self)} tasks have no {name} ({first_few(lacking)}), "
                "which this experiment needs."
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
        origin = f", from {self.source['data']}" if "data" in self.source else ""
        return f"{self.name}: {len(self)} tasks in {categories} categories{origin}"

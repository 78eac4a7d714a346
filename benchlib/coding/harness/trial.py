"""What is known of one run of a reply's code against a test script."""

from dataclasses import dataclass, field

CODE, TESTS = "<code>", "<tests>"  # the file names in tracebacks


@dataclass
class Trial:
    code: str
    tests: str
    entry: str | None  # the function that the tests call
    protocol: str
    started: bool = False  # whether the function was there, and the tests began
    called: bool = False  # whether they called it
    raised: BaseException | None = None  # what came out of it, whatever the tests made of that
    left_out: list[str] = field(default_factory=list)  # a note for each statement of the code that failed

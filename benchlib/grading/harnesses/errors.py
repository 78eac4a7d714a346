"""Words an exception of model code, for a reader and for the model's next round."""

from collections.abc import Iterator

CODE, TESTS = "<code>", "<tests>"  # the file names in tracebacks


def describe(error: BaseException) -> str:
    """The exception's type and the start of its message."""
    return f"{type(error).__name__}: {error}"[:1000]


def places(error: BaseException) -> Iterator[tuple[str, int]]:
    """The file and line of each step of the traceback, from the outermost."""
    trace = error.__traceback__
    while trace:
        yield trace.tb_frame.f_code.co_filename, trace.tb_lineno or 0
        trace = trace.tb_next


def failure(error: BaseException, code: str, tests: str = "") -> dict[str, str]:
    """The status, and the message with the innermost line that raised it. `tests` continue the same program."""
    lines = (code + tests).split("\n")
    starts = {CODE: 0, TESTS: code.count("\n")} if tests else {CODE: 0}
    numbers = [starts[file] + line for file, line in places(error) if file in starts]
    numbers = [number for number in numbers if 0 < number <= len(lines)]
    where = f"\nLine {numbers[-1]}: {lines[numbers[-1] - 1].strip()}" if numbers else ""
    unparsed = isinstance(error, SyntaxError) and error.filename in (CODE, None) and not numbers
    return {"status": "syntax error" if unparsed else "runtime error", "detail": describe(error) + where}

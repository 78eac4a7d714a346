"""Words an exception of model code, for a reader and for the model's next round."""

from collections.abc import Iterator

CODE, TESTS = "<code>", "<tests>"  # the file names in tracebacks
Report = dict[str, str]  # a harness's `status` and `detail`, or its `image`


def describe(error: BaseException) -> str:
    """The exception's type and the start of its message."""
    return f"{type(error).__name__}: {error}"[:1000]


def places(error: BaseException) -> Iterator[tuple[str, int]]:
    """The file and line of each step of the traceback, from the outermost."""
    trace = error.__traceback__
    while trace:
        yield trace.tb_frame.f_code.co_filename, trace.tb_lineno or 0
        trace = trace.tb_next


def failure(error: BaseException, code: str, tests: str = "") -> Report:
    """The status, and the message with the innermost line that raised it. `tests` continue the same program."""
    lines = dict(enumerate((code + tests).split("\n"), 1))
    starts = {CODE: 0, TESTS: code.count("\n")} if tests else {CODE: 0}
    for file, line in reversed(list(places(error))):
        if file in starts and (number := starts[file] + line) in lines:
            place = f"Line {number}: {lines[number].strip()}"
            return {"status": "runtime error", "detail": f"{describe(error)}\n{place}"}
    unparsed = isinstance(error, SyntaxError) and error.filename in (CODE, None)
    return {"status": "syntax error" if unparsed else "runtime error", "detail": describe(error)}

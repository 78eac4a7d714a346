"""What is known of one run of a reply's code against a test script."""

CODE, TESTS = "<code>", "<tests>"  # the file names in tracebacks


class Trial:
    """It is no dataclass, since each module that the worker loads makes every fork slower."""

    def __init__(self, code: str, tests: str, entry: str | None, protocol: str) -> None:
        self.code = code
        self.tests = tests
        self.entry = entry  # the function that the tests call
        self.protocol = protocol
        self.started = False  # whether the function was there, and the tests began
        self.called = False  # whether they called it
        self.raised: BaseException | None = None  # what came out of it, whatever the tests made of that
        self.left_out: list[str] = []  # a note for each statement of the code that failed

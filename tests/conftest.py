import os
import signal
import sys
from pathlib import Path

import pytest
from loopback import Loopback

SHARED = Path(os.environ.get("BENCHLIB_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")
# A background job ignores Ctrl-C, and so would the processes that the tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def own_world(tmp_path, monkeypatch):
    """Each test has its own cache and working folder, and no key or server of the user's."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "BENCHLIB_")) or name.endswith("_API_KEY"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("BENCHLIB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("BENCHLIB_BACKOFF", "0.01")
    monkeypatch.chdir(tmp_path)
    yield
    if "matplotlib.pyplot" in sys.modules:  # or the next test would draw on this one's figure
        sys.modules["matplotlib.pyplot"].close("all")


@pytest.fixture
def server(monkeypatch):
    """A chat-completions server on loopback, which `openai:NAME` reaches."""
    with Loopback() as running:
        monkeypatch.setenv("OPENAI_BASE_URL", running.url)
        yield running


@pytest.fixture(scope="session")
def shared():
    """The benchmarks' real data, which is not ours to commit."""
    if not SHARED.is_dir():
        pytest.skip("needs the real benchmark data: set BENCHLIB_TEST_DATA (see docs/architecture.md)")
    return SHARED

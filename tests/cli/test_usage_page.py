"""The manual's example of a conversation does what the manual says."""

import re
from pathlib import Path

import pytest

import benchlib as bl

PAGE = Path(__file__).parents[2] / "docs" / "usage.md"


@pytest.mark.slow
def test_the_conversation():
    section = PAGE.read_text("utf-8").partition("## Conversations")[2]
    namespace = {}
    exec(re.search(r"```python\n(.*?)```", section, re.S)[1], namespace)
    frame = namespace["frame"]
    assert frame.reply.tolist() == ["(B)", "(B)"]
    last = bl.calls(frame.run[0]).iloc[-1]
    assert [turn["role"] for turn in last.history] == ["system", "user", "assistant", "user", "assistant"]
    assert (last.history[-1]["text"], last.prompt) == ("(A)", "Are you sure?")

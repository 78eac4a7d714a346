import pytest

from benchlib.asking.address import SERVERS


@pytest.fixture
def hosted(server, monkeypatch):
    """The loopback server stands at OpenAI's own address."""
    monkeypatch.setitem(SERVERS, "openai", SERVERS["openai"]._replace(url=server.url))
    return server

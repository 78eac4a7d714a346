"""A download is fetched once, and a failure is one line."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from benchlib import BenchlibError, files


@pytest.fixture
def serve(monkeypatch):
    """Gives the address of a server that answers with these statuses in turn."""
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    waiting = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(waiting.pop(0))
            self.end_headers()
            self.wfile.write(b"data")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()

        def answering(*statuses):
            waiting.extend(statuses)
            return f"http://127.0.0.1:{server.server_port}/a.txt"

        yield answering
        server.shutdown()


def test_a_busy_server_is_asked_again_and_the_file_is_kept(serve):
    url = serve(503, 429, 200)
    for _ in range(2):
        assert files.download(url, files.digest(b"data"), "busy/a.txt").read_bytes() == b"data"


def test_a_failure_names_the_status_and_where_to_save_the_file(serve):
    with pytest.raises(BenchlibError, match=r"Cannot download .*a\.txt: HTTP 404\. .* as .*gone/a\.txt\.$"):
        files.download(serve(404, 404, 404), None, "gone/a.txt")


def test_a_changed_file_is_not_used(serve):
    with pytest.raises(BenchlibError, match="SHA-256"):
        files.download(serve(200, 200, 200), files.digest(b"other"), "changed/a.txt")

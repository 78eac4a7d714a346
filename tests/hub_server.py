"""The few routes of the Hugging Face Hub that a download needs, on loopback."""

import contextlib
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


def hub_routes(repository, revision, folder):
    """What the Hub would answer at each path, if `folder` were that data set."""
    paths = [path for path in folder.rglob("*") if path.is_file()]
    content = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    tree = [
        {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
        for name, data in content.items()
    ]
    about = {"id": repository, "sha": revision, "siblings": [{"rfilename": name} for name in content]}
    routes = {f"/datasets/{repository}/resolve/{revision}/{name}": data for name, data in content.items()}
    routes[f"/api/datasets/{repository}/tree/{revision}"] = json.dumps(tree).encode()
    routes[f"/api/datasets/{repository}/revision/{revision}"] = json.dumps(about).encode()
    return routes


@contextlib.contextmanager
def hub_server(monkeypatch, repository, revision, folder):
    """Serves `folder` as that data set, at that revision only."""
    routes = hub_routes(repository, revision, folder)

    class Handler(BaseHTTPRequestHandler):
        def content(self):
            return routes.get(unquote(urlsplit(self.path).path), b"")

        def do_HEAD(self):
            data = self.content()
            self.send_response(200 if data else 404)
            self.send_header("Content-Length", str(len(data)))
            self.send_header("ETag", f'"{hashlib.sha1(data).hexdigest()}"')
            self.send_header("X-Repo-Commit", revision)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(self.content())

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        try:
            yield
        finally:
            server.shutdown()

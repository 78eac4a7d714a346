"""The few routes of the Hugging Face Hub that a download needs, on loopback."""

import contextlib
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit


@contextlib.contextmanager
def hub_server(monkeypatch, repository, revision, folder):
    """Serves `folder` as that data set, at that revision only."""
    content = {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}
    tree = [
        {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
        for name, data in content.items()
    ]
    about = {"id": repository, "sha": revision, "siblings": [{"rfilename": name} for name in content]}
    routes = {f"/datasets/{repository}/resolve/{revision}/{name}": data for name, data in content.items()}
    routes[f"/api/datasets/{repository}/tree/{revision}"] = json.dumps(tree).encode()
    routes[f"/api/datasets/{repository}/revision/{revision}"] = json.dumps(about).encode()

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            data = routes.get(unquote(urlsplit(self.path).path), b"")
            self.send_response(200 if data else 404)
            self.send_header("Content-Length", str(len(data)))
            self.send_header("ETag", f'"{hashlib.sha1(data).hexdigest()}"')
            self.send_header("X-Repo-Commit", revision)
            self.end_headers()
            return data

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        try:
            yield
        finally:
            server.shutdown()

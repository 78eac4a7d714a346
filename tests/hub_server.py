"""The few routes of the Hugging Face Hub that a download needs, on loopback."""

import contextlib
import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

COMMIT = "c0ffee" + "0" * 34  # that of any branch


def hub_routes(repository, revision, commit, folder):
    """What the Hub would answer at each path, if `folder` were that data set."""
    paths = [path for path in folder.rglob("*") if path.is_file()]
    content = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    tree = [
        {"type": "file", "path": name, "size": len(data), "oid": hashlib.sha1(data).hexdigest()}
        for name, data in content.items()
    ]
    about = {"id": repository, "sha": commit, "siblings": [{"rfilename": name} for name in content]}
    routes = {
        f"/datasets/{repository}/resolve/{version}/{name}": data
        for name, data in content.items()
        for version in (revision, commit)
    }
    routes[f"/api/datasets/{repository}/tree/{commit}"] = json.dumps(tree).encode()
    routes[f"/api/datasets/{repository}/revision/{revision}"] = json.dumps(about).encode()
    return routes


@contextlib.contextmanager
def hub_server(monkeypatch, repository, revision, folder, gated=False):
    """Serves `folder` as that data set, at that revision only, to an empty cache in `hf/`. Yields the paths asked."""
    commit = revision if len(revision) == 40 else COMMIT
    routes = hub_routes(repository, revision, commit, folder)
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def content(self):
            return routes.get(unquote(urlsplit(self.path).path), b"")

        def do_HEAD(self):
            data = self.content()
            asked.append(unquote(self.path))
            if gated and "/resolve/" in self.path:
                self.send_response(401)
                self.send_header("X-Error-Code", "GatedRepo")
            else:
                self.send_response(200 if data else 404)
            self.send_header("Content-Length", str(len(data)))
            self.send_header("ETag", f'"{hashlib.sha1(data).hexdigest()}"')
            self.send_header("X-Repo-Commit", commit)
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(self.content())

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(Path("hf").absolute()))
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        try:
            yield asked
        finally:
            server.shutdown()

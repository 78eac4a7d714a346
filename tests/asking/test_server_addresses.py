"""Reaching a server: its address, its certificate, proxies, and a move to another port."""

import os
import shutil
import ssl
import subprocess
import sys

import pytest
from loopback import Loopback, Response, error
from tiny import go, right

import benchlib as bl
from benchlib.runs import frames


@pytest.fixture(autouse=True)
def no_proxies(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)


@pytest.mark.parametrize("named", ["old", "new"])
def test_a_server_that_moved_resumes_and_keeps_its_cache(named, server, monkeypatch):
    monkeypatch.setenv("MINE", "mine")
    server.answer = lambda body: right(body) if right(body) == "0" else error(400)
    go(f"openai:m@{server.url}#MINE", count=2, out="run")
    with Loopback(right) as new:
        with pytest.raises(bl.BenchlibError, match="BENCHLIB_MOVED"):
            go(f"openai:m@{new.url}#MINE", count=2, out="run")
        monkeypatch.setenv("BENCHLIB_MOVED", f"http://a.invalid=http://b.invalid, {server.url}/={new.url}")
        url = {"old": server.url, "new": new.url}[named]
        for out in ("run", "other"):
            assert go(f"openai:m@{url}#MINE", count=2, out=out).score.eq(1).all()
            assert frames.manifest(out)["endpoint"] == server.url
    assert len(server.requests) == 2 and [one["Authorization"] for one in new.headers] == ["Bearer mine"]
    assert any(new.url in note for note in frames.manifest("run")["notes"])


def test_no_key_follows_a_move_to_another_host(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "https://me:word@old.invalid/v1?key=secret")
    monkeypatch.setenv("OPENAI_API_KEY", "secret")
    monkeypatch.setenv("OPENAI_ORG_ID", "secret")
    monkeypatch.setenv("BENCHLIB_MOVED", f"https://old.invalid={server.url.removesuffix('/v1')}")
    server.answer = lambda body: error(401)
    with pytest.raises(bl.BenchlibError, match="It was sent none"):
        go()
    assert server.headers[0]["Authorization"] == "Bearer none" and "secret" not in str(server.headers[0])


def test_a_malformed_move(server, monkeypatch):
    monkeypatch.setenv("BENCHLIB_MOVED", "8000=8001")
    with pytest.raises(bl.BenchlibError, match="must be OLD_ADDRESS=NEW_ADDRESS"):
        go()


@pytest.mark.parametrize(("variable", "scheme"), [("http_proxy", "http"), ("ALL_PROXY", "socks5")])
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_loopback_server_is_reached_past_a_proxy(variable, scheme, host, server, monkeypatch):
    server.answer = right
    with Loopback(lambda body: error(502)) as proxy:
        monkeypatch.setenv(variable, f"{scheme}://127.0.0.1:{proxy.server_port}")
        assert go(f"openai:m@http://{host}:{server.server_port}/v1").score[0] == 1 and not proxy.requests


@pytest.mark.parametrize(
    ("variable", "scheme"), [("http_proxy", "http"), ("ALL_PROXY", "socks5"), ("all_proxy", "socks")]
)
def test_a_proxy_that_fails_is_told_without_its_password(variable, scheme, server, monkeypatch):
    monkeypatch.setenv("BENCHLIB_RETRIES", "0")
    monkeypatch.setitem(sys.modules, "socksio", None)
    monkeypatch.setenv(variable, f"{scheme}://me:secret@127.0.0.1:{server.server_port}")
    server.answer = lambda body: error(502)
    with pytest.raises(bl.BenchlibError, match=r"HTTP 502|Cannot use .* a proxy variable") as raised:
        go("openai:m@http://model.invalid/v1")
    assert "secret" not in str(raised.value)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_self_signed_certificate_and_its_cure(monkeypatch):
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out my.pem"
    )
    names = ["-subj", "/CN=mine", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command.split(), *names], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("my.pem", "key.pem")
    secure = Loopback(right)
    secure.socket = context.wrap_socket(secure.socket, server_side=True)
    model = f"openai:m@{secure.url.replace('http', 'https')}"
    with secure:
        with pytest.raises(bl.BenchlibError, match=r"self.signed.*SSL_CERT_FILE"):
            go(model)
        monkeypatch.setenv("SSL_CERT_FILE", "missing.pem")
        with pytest.raises(bl.BenchlibError, match="SSL_CERT_FILE"):
            go(model)
        monkeypatch.setenv("SSL_CERT_FILE", "my.pem")
        assert go(model).score[0] == 1
        monkeypatch.setenv("https_proxy", secure.url)
        assert go(model, count=2).score.eq(1).all()


@pytest.mark.parametrize(
    ("path", "response"),
    [
        ("", Response({"detail": "Not Found"}, 404)),
        ("/", Response("404 page not found", 404)),
        ("/v1/chat/completions", error(404)),
        ("/chat/completions/", error(405)),
    ],
    ids=range(4),
)
def test_a_wrong_path_is_told_with_the_usual_form(path, response, server):
    server.answer = lambda body: response
    with pytest.raises(bl.BenchlibError, match="stops before /chat/completions, and most end in /v1"):
        go(f"openai:m@{server.url.removesuffix('/v1')}{path}")
    assert len(server.requests) == 1

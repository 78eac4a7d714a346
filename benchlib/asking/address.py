"""The kinds of server: where a model's requests go, under which name they are stored, and with which key."""

import os
import re
from typing import NamedTuple
from urllib.parse import SplitResult, urlsplit

from benchlib.core import BenchlibError, Model

MOVED = "BENCHLIB_MOVED"
LOOPBACK = re.compile(r"(.+\.)?localhost|127(\.\d+){3}|::1|0\.0\.0\.0|::")  # servers announce the last two
MOVE = re.compile(r"(https?://[^=@?#]+?)/*=(https?://[^=@?#]+?)/*")


class Provider(NamedTuple):
    url_variable: str  # overrides the address
    url: str
    key_variable: str | None


SERVERS = {
    "openai": Provider("OPENAI_BASE_URL", "https://api.openai.com/v1", "OPENAI_API_KEY"),
    "anthropic": Provider("BENCHLIB_ANTHROPIC_URL", "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
    "gemini": Provider(
        "BENCHLIB_GEMINI_URL", "https://generativelanguage.googleapis.com/v1beta/openai", "GEMINI_API_KEY"
    ),
    "openrouter": Provider("BENCHLIB_OPENROUTER_URL", "https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "ollama": Provider("BENCHLIB_OLLAMA_URL", "http://localhost:11434/v1", None),
}
# Options that are taken without complaint and not applied, by a pattern for KIND:NAME.
IGNORED = {
    r"anthropic:": "reasoning_effort seed presence_penalty frequency_penalty logit_bias logprobs top_logprobs "
    "response_format service_tier prediction",
    r".*[:/]gemini-(3\.[5-9]|[4-9]|\d\d)": "temperature top_p top_k",
    r"ollama:": "logit_bias logprobs top_logprobs repetition_penalty",
}


class Address:
    def __init__(self, model: Model) -> None:
        url_variable, usual_url, usual_key = SERVERS[model.kind]
        named = _parsed((model.base_url or os.environ.get(url_variable) or usual_url).strip(), url_variable)
        self.model, plain = model, _plain(named)
        # `endpoint` is part of a run's settings and of each key. `target` is where the requests go.
        self.endpoint, self.target = _old_and_new(plain)
        self.url = named if self.target == plain else _parsed(self.target, MOVED)
        # A server is known by its usual address too, under whichever kind it is named.
        known = {server.url: kind for kind, server in SERVERS.items()}.get(plain)
        self.kind = known or ("ollama" if self.url.port == 11434 else model.kind)
        self.is_hosted = known not in (None, "ollama")
        rules = [names for pattern, names in IGNORED.items() if re.match(pattern, f"{self.kind}:{model.id}")]
        self.ignored = frozenset(" ".join(rules).split())

        # A provider's key goes to an address in the model's name only if that is the provider's own.
        is_usual = plain == usual_url or not model.base_url
        may_share = _may_share_key(named, self.url)
        self.key_env = (model.key_env or (usual_key if is_usual else None)) if may_share else None
        self.needs_key = self.key_env and (plain == usual_url or model.key_env)
        self.key = os.environ.get(self.key_env or "", "").strip()
        self.is_openais = model.kind == "openai" and is_usual and may_share


def is_loopback(url: SplitResult) -> bool:
    return bool(LOOPBACK.fullmatch(url.hostname or ""))


def _parsed(address: str, variable: str) -> SplitResult:
    try:
        url = urlsplit(address)
        is_valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:  # such as a port that is no number
        is_valid = False
    if not is_valid:
        raise BenchlibError(f"{variable} must be an address such as http://localhost:8000/v1.")
    return url


def _plain(url: SplitResult) -> str:
    """The address without any password or query."""
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}"


def _old_and_new(named: str) -> tuple[str, str]:
    """A server's first address and its present one, whichever of them the user names."""
    for move in re.sub(r"\s*=\s*", "=", os.environ.get(MOVED, "")).replace(",", " ").split():
        found = MOVE.fullmatch(move)
        if not found:
            raise BenchlibError(
                f"{MOVED} must be OLD_ADDRESS=NEW_ADDRESS, such as "
                "http://localhost:8000/v1=http://localhost:8001/v1, with commas between several."
            )
        old, new = found.groups()
        for known in sorted((old, new), key=len, reverse=True):
            if f"{named}/".startswith(f"{known}/"):
                path = named.removeprefix(known)
                return old + path, new + path
    return named, named


def _may_share_key(named: SplitResult, target: SplitResult) -> bool:
    """A key follows its server to another port, but not to another host or out of TLS."""
    if is_loopback(named) and is_loopback(target):
        return True
    return named.hostname == target.hostname and target.scheme in (named.scheme, "https")

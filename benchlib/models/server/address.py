"""Where a model's requests go, under which name they are stored, and which key goes with them."""

import ipaddress
import os
import re
from urllib.parse import SplitResult, urlsplit

from benchlib.core import BenchlibError, Model
from benchlib.models.providers import SERVERS

MOVED = "BENCHLIB_MOVED"
MOVE = re.compile(r"(https?://[^=@?#]+?)/*=(https?://[^=@?#]+?)/*")


class Address:
    def __init__(self, model: Model) -> None:
        url_variable, usual_url, usual_key = SERVERS[model.kind]
        named = _parsed((model.base_url or os.environ.get(url_variable) or usual_url).strip(), url_variable)
        self.at_provider = _plain(named) == usual_url
        # `endpoint` is part of a run's identity and of cache keys. `target` is where the requests go.
        self.endpoint, self.target = _old_and_new(_plain(named))
        self.url = named if self.target == _plain(named) else _parsed(self.target, MOVED)

        # A provider's key goes to an address in the model's name only if that is the provider's own.
        self.key_env = model.key_env or (usual_key if self.at_provider or not model.base_url else None)
        self.left_key_behind = not _may_share_key(named, self.url)
        if self.left_key_behind:
            self.key_env = None
        self.key = _read_key(model, self.key_env, required=self.at_provider or bool(model.key_env))
        is_openais = model.kind == "openai" and not model.base_url and not self.left_key_behind
        self.withheld = [] if is_openais else ["Organization", "Project"]


def is_loopback(url: SplitResult) -> bool:
    host = url.hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified  # servers announce themselves as 0.0.0.0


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


def _read_key(model: Model, variable: str | None, required: bool) -> str:
    if variable is None:
        return ""
    key = os.environ.get(variable, "").strip()
    if required and not key:
        raise BenchlibError(f"{model.name} needs a key: set the environment variable {variable}.")
    if not (key.isascii() and key.isprintable()):
        raise BenchlibError(f"{variable} holds characters that no key has.")
    return key

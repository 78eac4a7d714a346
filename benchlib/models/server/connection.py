"""One attempt over HTTP. The one module that imports `openai`.

That is imported at the first request, so a run that is all in the cache never waits for it to load.
"""

import contextlib
import email.utils
import json
import os
import re
import ssl
import threading
import time
import urllib.request
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import parse_qsl

from benchlib.core import BenchlibError
from benchlib.models.server import streams
from benchlib.models.server.address import Address, is_loopback
from benchlib.models.server.failures import Cut, Failure

NUMBER = re.compile(r"\d+(\.\d+)?")
CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR")


class Connection:
    def __init__(self, address: Address) -> None:
        self.address = address
        self.timeout = setting("BENCHLIB_TIMEOUT", 600)
        self.is_direct = _skips_proxies(address)
        # The variable that names the proxy on the way, if there is one.
        self.proxy = None if self.is_direct else _proxy_variable(address.url.scheme)
        self._client: Any = None
        self._lock = threading.Lock()

    def post(self, body: Mapping[str, Any]) -> tuple[Any, bool]:
        """The body of the response and whether it came as a stream. Raises Failure."""
        import openai

        with self.failures():
            stream = self.client().post(
                "/chat/completions", body=body, cast_to=object, stream=True, stream_cls=openai.Stream[object]
            )
            with stream:
                text, streamed = streams.read(_blocks(stream.response))
        return self.decode(text), streamed

    @contextlib.contextmanager
    def failures(self) -> Iterator[None]:
        """Turns the errors of `openai` into Failures."""
        import openai

        try:
            yield
        except openai.APIStatusError as error:
            response = error.response
            told = self.decode(response.text, shortest=4)
            raise Failure(response.status_code, told, _retry_after(response.headers)) from None
        except openai.APIConnectionError as error:
            raise self._no_answer(error) from None

    def client(self) -> Any:
        with self._lock:
            if self._client is None:
                try:
                    self._client = self._new_client()
                except (ImportError, ValueError, OSError) as error:
                    raise _unusable_setting(error) from None
            return self._client

    def _new_client(self) -> Any:
        import openai

        direct = None
        if self.is_direct:  # leaving out the environment's proxies would leave out its certificates too
            has_own = any(map(os.environ.get, CERTIFICATES))
            verify = ssl.create_default_context() if has_own else True
            direct = openai.DefaultHttpxClient(trust_env=False, verify=verify)
        url = self.address.url
        omitted: dict[str, Any] = {f"OpenAI-{name}": openai.Omit() for name in self.address.withheld}
        return openai.OpenAI(
            base_url=url._replace(query="").geturl(),
            default_query=dict(parse_qsl(url.query)),
            default_headers=omitted,
            api_key=self.address.key or "none",
            max_retries=0,
            timeout=openai.Timeout(self.timeout, connect=min(self.timeout, 20)),
            http_client=direct,
        )

    def _no_answer(self, error: BaseException) -> Exception:
        target = self.address.target
        for cause in _causes(error):
            if isinstance(cause, ssl.SSLCertVerificationError):
                return BenchlibError(
                    f"The certificate of {target} is not trusted ({cause.verify_message.rstrip('.')}). "
                    "Set SSL_CERT_FILE to a PEM file with it, or with its issuer's, and use the host name in it."
                )
            if isinstance(cause, ssl.SSLError) and re.search("WRONG_VERSION|RECORD_LAYER", str(cause)):
                return BenchlibError(f"{target} does not speak TLS. Start its address with http://.")
        name = type(error.__cause__ or error).__name__
        if name.startswith(("Connect", "Proxy")):
            return Failure(None, f"no answer ({name})", reached=False)
        return Cut(None, f"no answer ({name})")

    def decode(self, text: str, shortest: int = 16) -> Any:
        """A body with the key blanked out, unless the key is a stand-in such as "EMPTY", under `shortest`."""
        secret = self.address.key if len(self.address.key) >= shortest else ""
        try:
            return _cleaned(json.loads(text), secret)
        except (ValueError, RecursionError):
            return _cleaned(text, secret)


def setting(variable: str, default: float) -> float:
    value = os.environ.get(variable, "").strip()
    if value and not NUMBER.fullmatch(value):
        raise BenchlibError(f"{variable} must be a number, not {value!r}.")
    return float(value or default)


def _skips_proxies(address: Address) -> bool:
    """A proxy's loopback is not ours. A host in `no_proxy` must not need a SOCKS library either."""
    if not urllib.request.getproxies():
        return False
    return is_loopback(address.url) or bool(urllib.request.proxy_bypass(address.url.hostname or ""))


def _proxy_variable(scheme: str) -> str | None:
    names = [f"{scheme}_proxy", f"{scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY"]
    return next((name for name in names if os.environ.get(name)), None)


def _unusable_setting(error: Exception) -> BenchlibError:
    """Names the variable but not its value, which may hold a password."""
    if isinstance(error, OSError):
        return BenchlibError(f"Cannot read the certificates that SSL_CERT_FILE names: {error.strerror}.")
    proxies = [name for name in os.environ if re.fullmatch("(https?|all)_proxy", name, re.I)]
    odd = [name for name in proxies if re.match(r"(?!https?:)\w+://", os.environ[name])]
    return BenchlibError(
        f"Cannot use the proxy in {' and '.join(odd or proxies)}. Unset it, or add the server's host to "
        "no_proxy. A SOCKS proxy needs `pip install socksio` and an address that starts with socks5://."
    )


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _blocks(response: Any) -> Iterator[bytes]:
    try:
        yield from response.iter_bytes()
    except Exception as error:  # of the HTTP library, which differs between versions of `openai`
        raise Cut(None, f"the reply broke off ({type(error).__name__})") from None


def _cleaned(value: Any, secret: str) -> Any:
    if isinstance(value, dict):
        return {name: _cleaned(item, secret) for name, item in value.items()}
    if isinstance(value, list):
        return [_cleaned(item, secret) for item in value]
    if not isinstance(value, str):
        return value
    # Half a surrogate pair, from a token cut in two, could be neither stored nor sent on.
    text = value.encode(errors="replace").decode()
    if not secret:
        return text
    escaped = secret.replace("/", "\\/")  # within an error that a router passes on as JSON text
    return text.replace(secret, "[key]").replace(escaped, "[key]")


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """The headers' wait in seconds. They give milliseconds, seconds or a date."""
    milliseconds = headers.get("retry-after-ms", "").strip()
    if NUMBER.fullmatch(milliseconds):
        return float(milliseconds) / 1000
    value = headers.get("retry-after", "").strip()
    if NUMBER.fullmatch(value):
        return float(value)
    date = email.utils.parsedate_tz(value)
    return max(0, email.utils.mktime_tz(date) - time.time()) if date else None

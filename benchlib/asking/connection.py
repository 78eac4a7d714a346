"""HTTP to one server, with its key, proxies and certificates. The one module that imports `openai`.

That is imported at the first request, so a run that is all in the cache never waits for it to load.
"""

import contextlib
import email.utils
import functools
import os
import re
import ssl
import threading
import time
import urllib.request
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import parse_qsl

from benchlib.asking import chat
from benchlib.asking.address import Address, is_loopback
from benchlib.asking.server_errors import NO_ANSWER, Failure
from benchlib.core import BenchlibError

NUMBER = re.compile(r"\d+(\.\d+)?")


def setting(variable: str, default: float) -> float:
    value = os.environ.get(variable, "").strip()
    if value and not NUMBER.fullmatch(value):
        raise BenchlibError(f"{variable} must be a number, not {value!r}.")
    return float(value or default)


class Connection:
    def __init__(self, address: Address) -> None:
        self.address = address
        self.timeout = setting("BENCHLIB_TIMEOUT", 600)
        url = address.url
        self.is_direct = is_loopback(url) or bool(urllib.request.proxy_bypass(url.hostname or ""))
        proxies = [name for name in os.environ if name.lower() in (f"{url.scheme}_proxy", "all_proxy")]
        self.via = ""  # a sentence for errors. It names the variable, whose value may hold a password.
        if proxies and not self.is_direct:
            self.via = f" Requests go through the proxy in {proxies[0]}; add {url.hostname} to no_proxy to go direct."
        self._lock = threading.Lock()

    def post(self, path: str, body: Mapping[str, Any]) -> tuple[Any, bool]:
        """The body of the response, and whether it came as a stream. Raises Failure."""
        import openai

        blocks, broke = [], None
        with self.client() as client:
            stream = client.post(
                path, body=body, cast_to=object, stream=True, stream_cls=openai.Stream[object]
            )
        with stream:
            try:
                blocks.extend(stream.response.iter_bytes())
            except Exception as error:  # of the HTTP library, which differs between versions of `openai`
                broke = error
        response, streamed = chat.received(b"".join(blocks))
        if broke and not streamed:  # a stream shows by itself whether it is whole
            raise Failure(NO_ANSWER, f"the reply broke off ({type(broke).__name__})", cut=True)
        return self.cleaned(response), streamed

    def get(self, path: str, timeout: float | None = None) -> bytes:
        with self.client() as client:
            return client.get(path, cast_to=bytes, options={"timeout": timeout or self.timeout})

    @contextlib.contextmanager
    def client(self) -> Iterator[Any]:
        """The client of `openai`, whose errors become Failures."""
        import openai

        with self._lock:
            client = self._client
        try:
            yield client
        except openai.APIStatusError as error:
            told = self.cleaned(chat.received(error.response.content)[0], shortest=4)
            raise Failure(error.status_code, told, _retry_after(error.response.headers)) from None
        except openai.APIConnectionError as error:
            raise self._no_answer(error) from None

    def cleaned(self, value: Any, shortest: int = 16) -> Any:
        """A body with the key blanked out, unless the key is a stand-in such as "EMPTY", under `shortest`."""
        if isinstance(value, dict):
            return {name: self.cleaned(item, shortest) for name, item in value.items()}
        if isinstance(value, list):
            return [self.cleaned(item, shortest) for item in value]
        if not isinstance(value, str):
            return value
        # Half a surrogate pair, from a token cut in two, could be neither stored nor sent on.
        text, key = value.encode(errors="replace").decode(), self.address.key
        escaped = key.replace("/", "\\/")  # within an error that a router passes on as JSON text
        return text.replace(key, "[key]").replace(escaped, "[key]") if len(key) >= shortest else text

    @functools.cached_property
    def _client(self) -> Any:
        import openai

        class Guest(openai.OpenAI):
            """Sends none of the headers that `openai` reads from the environment, which are for OpenAI alone."""

            @property
            def default_headers(self) -> dict[str, Any]:
                return {"Content-Type": "application/json", "Authorization": f"Bearer {self.api_key}"}

        url = self.address.url
        try:
            direct = None
            if self.is_direct:  # leaving out the environment's proxies would leave out its certificates too
                has_own = os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR")
                direct = openai.DefaultHttpxClient(
                    trust_env=False, verify=ssl.create_default_context() if has_own else True
                )
            return (openai.OpenAI if self.address.is_openais else Guest)(
                base_url=url._replace(query="").geturl(),
                default_query=dict(parse_qsl(url.query)),
                api_key=self.address.key or "none",
                max_retries=0,
                timeout=openai.Timeout(self.timeout, connect=min(self.timeout, 20)),
                http_client=direct,
            )
        except OSError as error:
            raise BenchlibError(
                f"Cannot read the certificates that SSL_CERT_FILE names: {error.strerror}."
            ) from None
        except (ImportError, ValueError):
            raise BenchlibError(
                f"Cannot use a proxy.{self.via} A SOCKS proxy needs `pip install socksio` and socks5:// in its address."
            ) from None

    def _no_answer(self, error: BaseException) -> Exception:
        name = type(error.__cause__ or error).__name__
        cause: BaseException | None = error
        while cause and not isinstance(cause, ssl.SSLError):
            cause = cause.__cause__ or cause.__context__
        if isinstance(cause, ssl.SSLCertVerificationError):
            return BenchlibError(
                f"The certificate of {self.address.target} is not trusted ({cause.verify_message.rstrip('.')}). "
                "Set SSL_CERT_FILE to a PEM file with it, or with its issuer's, and use the host name in it."
            )
        was_sent = not name.startswith(("Connect", "Proxy"))
        return Failure(NO_ANSWER, f"no answer ({cause or name})", cut=was_sent)


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """The headers' wait in seconds. They give milliseconds, seconds or a date."""
    milliseconds, value = (headers.get(name, "").strip() for name in ("retry-after-ms", "retry-after"))
    if NUMBER.fullmatch(milliseconds):
        return float(milliseconds) / 1000
    if NUMBER.fullmatch(value):
        return float(value)
    date = email.utils.parsedate_tz(value)
    return max(0, email.utils.mktime_tz(date) - time.time()) if date else None

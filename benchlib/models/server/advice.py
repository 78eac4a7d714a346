"""A failure that no further attempt can mend, as one line with its cause and the way on."""

import re
from collections.abc import Sequence

from benchlib.core import BenchlibError, Model, NoAccess
from benchlib.images import Picture
from benchlib.models.base import NoReply
from benchlib.models.server import wording
from benchlib.models.server.connection import Connection
from benchlib.models.server.failures import REJECTED, Failure

LONGEST_WAIT = 3600  # seconds
VERSION = re.compile(r"/v\d")


class Advice:
    def __init__(self, model: Model, connection: Connection) -> None:
        self.model = model
        self.address = connection.address
        self.proxy = connection.proxy
        self.most_images = 0  # in a request that the server has answered

    def on_account(self, failure: Failure) -> NoAccess | None:
        """The error that stops the run, if the account or the network lets no request through."""
        if failure.is_spent_quota:
            return NoAccess(f"{self.model}: the quota or credit is spent ({failure}). Run again to resume.")
        if failure.is_blocked and failure.status != 401 and not wording.BAD_KEY.search(failure.text):
            if failure.is_page or failure.status == 407 or wording.NETWORK.search(failure.message):
                cause = f"a proxy or firewall blocks the requests to {self.address.target}"
            else:
                cause = "the account is blocked"
            return NoAccess(f"{self.model}: {cause} ({failure}). Nothing is scored for it.{self._via()}")
        if failure.is_bad_key:
            # The server's words are left out for a 401, since they often quote a part of the key.
            told = "HTTP 401" if failure.status == 401 else failure
            return NoAccess(
                f"{self.model}: {self.address.target} does not accept the key ({told}). {self._on_key()}"
            )
        if failure.may_pass and failure.wait and failure.wait > LONGEST_WAIT:
            return NoAccess(f"{self.model} asks to wait for more than an hour ({failure}).")
        return None

    def _on_key(self) -> str:
        if self.address.left_key_behind:
            return "BENCHLIB_MOVED sends no key to another host: name the new address, as KIND:NAME@ADDRESS#MY_KEY."
        if self.address.key_env:
            return f"Check {self.address.key_env}."
        return "Name its variable: KIND:NAME@ADDRESS#MY_KEY."

    def on_address(self, failure: Failure) -> BenchlibError | None:
        """The error that stops the run, if a server that has never answered has no such path or model."""
        target = self.address.target
        is_web_site = failure.is_page and failure.status is None
        if not (failure.is_unknown_model or is_web_site):
            return None
        better = re.sub(r"(/chat)?(/completions)?$", "", target, count=1)
        if not VERSION.search(better) and "model" not in failure.text.lower():
            better += "/v1"
        if better != target:
            return BenchlibError(
                f"Nothing answers at {target}/chat/completions ({failure}). An address stops before "
                f"/chat/completions, and most end in /v1: try {better}."
            )
        if is_web_site:
            return None
        return BenchlibError(f"{target} does not serve the model {self.model.id!r} ({failure}).{self._via()}")

    def on_images(self, failure: Failure, pictures: Sequence[Picture]) -> BenchlibError | None:
        """The error, if the server says that it cannot take these pictures, or any."""
        if failure.status not in (*REJECTED, 404, 500) or not wording.IMAGE.search(failure.text):
            return None
        if len(pictures) > 1 and wording.IMAGE_COUNT.search(failure.message):
            return self._on_image_count(failure, alone=True)
        rare = sorted({picture.kind for picture in pictures} - {"png", "jpeg"})
        if rare and (wording.IMAGE_FORMAT.search(failure.text) or failure.status == 415):
            names = " or ".join({"webp": "WebP"}.get(kind, kind.upper()) for kind in rare)
            return NoReply(
                f'{self.model} does not take {names} images ({failure}). To send PNG, set the option image_format="png"'
                ' (in a notebook: options={"image_format": "png"}).',
                alone=True,
            )
        if pictures and not self.most_images and wording.NO_IMAGES.search(failure.message):
            return BenchlibError(
                f"{self.model} takes no images ({failure}). Choose a vision model, or serve it with its vision part."
            )
        return None

    def _on_image_count(self, failure: Failure, alone: bool) -> NoReply:
        return NoReply(
            f"{self.model} refuses a request with several images ({failure}). If it takes only one, set join=true, "
            "which sends them side by side, or raise the server's limit.",
            alone=alone,
        )

    def on_rejection(self, failure: Failure, pictures: Sequence[Picture]) -> NoReply:
        """For a request that the server turns down for no reason that is known here."""
        if failure.status in REJECTED and len(pictures) > max(1, self.most_images):
            is_likely = self.most_images > 0 or bool(wording.IMAGE.search(failure.text))
            return self._on_image_count(failure, alone=is_likely)
        return NoReply(f"{self.model}: {failure}.", alone=failure.status == 413)

    def on_last_attempt(self, failure: Failure, attempts: int, has_answered: bool) -> BenchlibError:
        if not failure.reached:
            hint = self._via() or " Is the server running?"
            return BenchlibError(f"Cannot reach {self.address.target}: {failure}.{hint}")
        if failure.is_unknown_model:
            return BenchlibError(
                f"{self.address.target} does not serve the model {self.model.id!r} ({failure})."
            )
        hint = "" if has_answered else self._via()
        return NoReply(f"{self.model}: {failure}, after {attempts} attempts.{hint}", failure.paid_for)

    def _via(self) -> str:
        if not self.proxy:
            return ""
        host = self.address.url.hostname
        return f" Requests go through the proxy in {self.proxy}; add {host} to no_proxy to go direct."

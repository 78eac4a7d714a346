"""Hosted and self-hosted models, over the chat-completions protocol. Start with `backend`.

The way there and back: `address`, `connection`, `chat` and `streams`.
What an error means: `failures`, with its `wording`, and `advice` for the user.
What to do next: `plan` changes the options, `room` the token cap, and `patience` waits.
`doubts` knows the responses that only look like replies.
The slow way: `batches`, over `batch_api`.
"""

from benchlib.models.server.backend import Server
from benchlib.models.server.chat import FINISHES, read_reply
from benchlib.models.server.failures import BAD_KEY, BAD_MODEL, POLICY, QUOTA, TOO_LONG, Failure

__all__ = [
    "BAD_KEY",
    "BAD_MODEL",
    "FINISHES",
    "POLICY",
    "QUOTA",
    "TOO_LONG",
    "Failure",
    "Server",
    "read_reply",
]

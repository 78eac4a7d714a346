"""The kinds of server that a model's name can start with."""

from typing import NamedTuple

from benchlib.core import BenchlibError, Model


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

# Options that a server takes without complaint and does not apply, by its documentation.
IGNORED = {
    "anthropic": {
        *("reasoning_effort", "seed", "presence_penalty", "frequency_penalty", "logit_bias"),
        *("logprobs", "top_logprobs", "response_format", "service_tier", "prediction"),
    },
    "ollama": {"top_k", "min_p", "repetition_penalty", "repeat_penalty", "num_ctx", "logit_bias", "options"},
}


def check_batches(model: Model) -> None:
    """Refuse a server that is known not to have OpenAI's Batch API. A model in this process needs none."""
    if model.kind in SERVERS and model.kind != "openai":
        raise BenchlibError(
            f"{model} cannot be asked in batches: benchlib uses OpenAI's Batch API, for `openai:` models. "
            "Run without --batch."
        )


def ignored_by(kind: str, host_and_port: str) -> set[str]:
    """The options that a server ignores. It is known by its kind, or by its usual address."""
    for name, ignored in IGNORED.items():
        if kind == name or f"//{host_and_port}/" in SERVERS[name][1]:
            return ignored
    return set()

"""The kinds of server that a model's name can start with."""

from typing import NamedTuple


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

"""What another tool stored in place of a reply is told from a model's own words."""

import pandas as pd
from tiny import tiny

import benchlib as bl

FAILURES = [
    None,
    float("nan"),
    "nan",
    "Failed to obtain answer via API.",
    " failed to obtain answer via API. Rate limit reached",
    "Failed: Query GPT4V Error",
    "Failed: Error",
    "[ERROR]",
    "API Error",
    "Error code: 429 - {'error': {'message': 'Slow down.'}}",
    "openai.APIConnectionError: Connection error.",
    "Request timed out.",
    "[REQUEST_FAILED after 5 retries]",
    "503 Service Unavailable",
    "Rate limit exceeded",
    "Error: CUDA out of memory",
    "Failed to get response",
]
REPLIES = [
    "",
    "None",
    "N/A",
    "(Z)",
    "I failed to obtain an answer from the image.",
    "Failed to see any difference.",
    "Error bars overlap, so 450 is the best guess.",
    "Error: the picture is too blurry to tell.",
    "The request failed in the left screenshot.",
    "Server error is what it shows, so (B).",
    "Error in my last attempts:\n```python\npass\n```",
    "Timeout 是图中的文字",
    "error = 404\nprint(error)",
    "B. Connection timeout",
    "Server error",
    "Timeout error in the second window",
]


def graded(texts):
    return bl.grade(tiny(1), pd.DataFrame({"id": "t0", "sample": range(len(texts)), "reply": texts}))


def test_a_tools_failure_is_not_measured():
    assert graded(FAILURES).dropna(subset="score").reply.tolist() == []


def test_a_models_reply_is_graded():
    assert graded(REPLIES).dropna(subset="score").reply.tolist() == REPLIES

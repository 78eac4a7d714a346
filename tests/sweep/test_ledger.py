"""The sweep's account of requests, told the messages that kernels send."""

from pathlib import Path

from benchlib import files
from benchlib.sweep.ledger import Ledger
from benchlib.sweep.messages import Action, Answer, Word

JOURNAL = Path("spent.jsonl")


def tell(ledger, job, action, key="k", **details):
    sender = {"job": job, "attempt": job, "worker": f"worker {job}"}
    return ledger.decide({**sender, "action": action, "key": key, "again": False, **details})


def test_the_ledger_frees_a_dead_workers_requests_and_remembers_their_cost():
    ledger = Ledger(JOURNAL, {"tokens": 10})
    assert tell(ledger, "a", Action.BEGIN).word == Word.GO
    assert tell(ledger, "b", Action.BEGIN).word == Word.GO
    assert tell(ledger, "a", Action.CLAIM).word == Word.GO
    assert tell(ledger, "b", Action.CLAIM).word == Word.WAIT

    ledger.keep(["worker b"])
    assert tell(ledger, "a", Action.BEAT).word == Word.GONE
    assert tell(ledger, "b", Action.CLAIM).word == Word.GO
    tell(ledger, "b", Action.SETTLE, tokens=18, uncounted=False, cached=True)
    assert tell(ledger, "b", Action.CLAIM).word == Word.MADE
    refusal = tell(ledger, "b", Action.CLAIM, "other")
    assert refusal == Answer(Word.REFUSED, "The sweep's budget of 10 tokens is spent.")
    assert Answer.from_json(refusal.to_json()) == refusal

    assert Ledger(JOURNAL, {}).spent == {"requests": 2, "tokens": 18}
    assert [line["cell"] for _, line in files.journal(JOURNAL)] == ["a", "b", "b"]


def test_a_model_that_reports_no_usage_closes_a_token_budget():
    ledger = Ledger(JOURNAL, {"tokens": 10})
    tell(ledger, "a", Action.BEGIN)
    tell(ledger, "a", Action.SETTLE, tokens=0, uncounted=True, cached=True, model="openai:m")
    assert "openai:m reports no usage" in tell(ledger, "a", Action.CLAIM, "other").reason


def test_a_script_is_answered_in_plain_text():
    ledger = Ledger(JOURNAL, {"requests": 0})
    sender = {"cell": "a", "attempt": "1", "worker": ""}
    assert ledger.answer({**sender, "action": "begin"}) == "go"
    claim = {**sender, "action": "claim", "key": "k", "again": False}
    assert ledger.answer(claim) == "The sweep's budget of 0 requests is spent."

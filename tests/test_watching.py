"""Whoever watches a run is passed in."""

from tiny import go, right

import benchlib as bl
from benchlib import watching


class Refusing(bl.Watcher):
    def fetch(self, call, backend, session, send):
        if call["task_id"] == "t1":
            raise bl.NotMeasured("Not allowed.")
        return send()


def test_a_watcher_sees_only_the_run_that_it_is_passed_to(server):
    server.answer = right
    assert go(count=2, watcher=Refusing()).status.tolist() == ["correct", "not measured"]
    assert len(server.requests) == 1
    assert go(count=2).status.tolist() == ["correct", "correct"]


def test_a_kernels_default_watcher_gives_way_to_one_that_is_passed(server, monkeypatch):
    server.answer = right
    monkeypatch.setattr(watching, "_default", bl.Watcher())  # so that it is put back
    watching.set_default(Refusing())
    assert go(count=2).detail[1] == "Not allowed."
    assert go(count=2, watcher=bl.Watcher()).score.tolist() == [1, 1]

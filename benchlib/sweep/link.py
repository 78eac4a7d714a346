"""A kernel's line to the host of its job."""

import json
import os
import signal
import socket
import threading
import time
from typing import Any, NoReturn

from benchlib.sweep.messages import Action, Answer, Word
from benchlib.watching import Watcher


class Link(Watcher):
    """The line to the host. The kernel ends with it, so none outlives its worker and keeps a folder locked."""

    def __init__(self, address: str) -> None:
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(address)
        self.line = connection.makefile("rw", encoding="utf-8")
        self.lock = threading.Lock()
        self.running = 0  # the runs that are making requests

    def tell(self, action: Action, **details: Any) -> Answer:
        """Send a message and wait for its answer. If the sweep has gone, the process ends."""
        with self.lock:
            try:
                print(json.dumps({"action": action, **details}), file=self.line, flush=True)
                answer = Answer.from_json(self.line.readline())
            except (OSError, ValueError):
                _leave()
        if answer.word == Word.GONE:
            _leave()
        return answer

    def watch(self) -> None:
        """Keep asking whether to go on. At Ctrl-C a run is interrupted once, and anything else just ends."""
        signalled = False
        while True:
            if self.tell(Action.BEAT).word == Word.INTERRUPT:
                if not self.running:
                    _leave()
                if not signalled:
                    signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
                    signalled = True
            time.sleep(0.5)


def _leave() -> NoReturn:
    os._exit(1)  # the sandbox's workers see their pipes close, and clear up after themselves

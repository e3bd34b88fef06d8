"""Works out a conversation's status line when its receipts change, away from any request."""

import threading
import time
from contextlib import suppress
from pathlib import Path

from satchel.account import wording
from satchel.base import board
from satchel.base.board import Board
from satchel.base.conversation import ConversationId
from satchel.store import Database, Receipt, Reports

_REST = 9  # times as long as the work took, so that it takes at most a tenth of the process


def receipts_of(db: Reports, conversation: ConversationId) -> list[Receipt]:
    """The receipts of a conversation and of its subagents."""
    oldest_first = (found.id for found in reversed(db.conversations()))
    ids = dict.fromkeys(filter(conversation.includes, oldest_first))
    return [receipt for id_ in ids for receipt in db.receipts(id_)]


def publish(db: Database, home: Path, conversation: ConversationId) -> None:
    """Leaves the status line and the latest cut's announcement for the hooks to show."""
    own = Board(home, conversation)
    receipts = receipts_of(db, conversation)
    if not receipts:
        return
    cut = wording.latest_cut(receipts)
    if cut:
        own.write(board.CUT, "{}\n{}".format(*cut))
    if any(receipt.trace.summary for receipt in receipts):
        own.write(board.NOTED, "yes")
    if any(receipt.trace.on_plan for receipt in receipts):
        own.write(board.ON_PLAN, "yes")
    own.write(board.STATUS, wording.status_line(receipts))


class StatusWriter:
    """One thread publishes for all conversations. It ends when none is waiting."""

    def __init__(self, db: Database, home: Path) -> None:
        self._db = db
        self._home = home
        self._lock = threading.Lock()
        self._waiting: dict[ConversationId, None] = {}
        self._is_at_work = False

    def note_receipt(self, receipt: Receipt) -> None:
        with self._lock:
            self._waiting[receipt.conversation.root] = None
            if not self._is_at_work:
                self._is_at_work = True
                threading.Thread(target=self._work, name="satchel-status").start()

    def _work(self) -> None:
        while (conversation := self._next()) is not None:
            began = time.thread_time()
            with suppress(Exception):  # the earlier line stays, and `saved` will name the fault
                publish(self._db, self._home, conversation)
            time.sleep(_REST * (time.thread_time() - began))

    def _next(self) -> ConversationId | None:
        with self._lock:
            conversation = next(iter(self._waiting), None)
            if conversation is None:
                self._is_at_work = False
            else:
                del self._waiting[conversation]
            return conversation

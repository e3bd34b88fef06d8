"""Works out a conversation's status line when its receipts change, away from any request."""

import time
from concurrent.futures import ThreadPoolExecutor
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
    """One thread publishes for all conversations, each once however many receipts are waiting."""

    def __init__(self, db: Database, home: Path) -> None:
        self._db = db
        self._home = home
        self._waiting: set[ConversationId] = set()
        self._thread = ThreadPoolExecutor(1, "satchel-status")

    def note_receipt(self, receipt: Receipt) -> None:
        conversation = receipt.conversation.root
        if conversation not in self._waiting:
            self._waiting.add(conversation)
            self._thread.submit(self._publish, conversation)

    def _publish(self, conversation: ConversationId) -> None:
        self._waiting.discard(conversation)
        began = time.thread_time()
        with suppress(Exception):  # the earlier line stays, and `saved` will name the fault
            publish(self._db, self._home, conversation)
        time.sleep(_REST * (time.thread_time() - began))

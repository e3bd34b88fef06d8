"""What a hand-over needs and no view holds, for a conversation whose client keeps no transcript."""

from satchel.context.facts import standing
from satchel.context.facts.history import History
from satchel.engine.reading.log import Log
from satchel.formats.wire import ReplyState
from satchel.store import REPLY_PAGE, STANDING_PAGE, Entry, Page


def latest_pages(log: Log, reply: ReplyState) -> dict[str, Page]:
    """The reply, and at the end of a turn the open work. Each replaces the one before."""
    pages = {REPLY_PAGE: Page("", (Entry("said", "", log.meanings.safe(reply.text), 0),))}
    if not reply.first_call:
        work = standing.open_work(History(log.steps))
        entries = (Entry("satchel", name, line, 0) for name in work for line in work[name])
        pages[STANDING_PAGE] = Page("", tuple(entries))
    return pages

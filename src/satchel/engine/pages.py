"""The text of a view, in pages for the dashboard and for hand-overs."""

import sys
from collections.abc import Iterator
from itertools import chain, zip_longest

from satchel.context import notes
from satchel.context.edits import SEAM, Edits, Shown
from satchel.context.facts import standing
from satchel.context.facts.history import History
from satchel.context.items import Item, Kind, Step, exchanges
from satchel.context.originals import ARCHIVE_FILE, Originals
from satchel.engine.checkpoints import Decision
from satchel.engine.position import RequestState
from satchel.engine.reading.log import Log
from satchel.engine.tracing import added_to_view, extends_last_view, owners_in
from satchel.formats.wire import ReplyState
from satchel.store import REPLY_PAGE, STANDING_PAGE, TITLE_PAGE, Entry, Page, Trace
from satchel.text.clip import counted, one_line
from satchel.text.tokens import count

_TITLE_CHARS = 100
_CALL_CHARS = 300  # a long path ends in its file's name
_LISTED_CALLS = 100


def new_pages(
    state: RequestState, decision: Decision, trace: Trace, reply: ReplyState
) -> dict[str, Page]:
    """Those that are new with this request, by their ids. One with a fixed id replaces the last."""
    log = state.log
    edits = decision.edits
    before = state.match.checkpoint
    extends = extends_last_view(state, decision.checkpoint, edits)
    steps, shown = added_to_view(state, edits, extends=extends)
    entries = (*_entries(log, steps, shown, edits), *_folded(steps, edits), *_notes(shown, edits))
    pages = {trace.page: Page(before.page if extends else "", entries)}
    if not extends or before.head != log.head_key:
        pages[trace.head] = Page("", tuple(_head(log, edits)))
    if trace.user_spoke and (title := title_of(log, edits)):
        pages[TITLE_PAGE] = Page("", (Entry("typed", "", title, 0),))
    if not trace.side:
        pages[REPLY_PAGE] = Page("", (Entry("said", "", log.meanings.safe(reply.text), 0),))
    if not (trace.side or reply.first_call):
        work = standing.open_work(History(log.steps))
        lines = (Entry("satchel", name, line, 0) for name in work for line in work[name])
        pages[STANDING_PAGE] = Page("", tuple(lines))
    return pages


def title_of(log: Log, edits: Edits) -> str:
    """The start of the first message that the user typed."""
    typed = chain(edits.restored, (step.words for step in log.steps))
    return one_line(next((words.strip() for words in typed if words.strip()), ""), _TITLE_CHARS)


def _entries(log: Log, steps: list[Step], shown: list[Shown], edits: Edits) -> Iterator[Entry]:
    owners = owners_in(steps)
    files = {key: name for name, key in edits.originals.items()}
    for piece in shown:
        item, text, _ = piece
        size = log.size_of(piece)
        if piece == SEAM:
            continue
        if item is None:
            index = ARCHIVE_FILE.search(text or "")
            yield Entry("satchel", "", text or "", size, original=index[0] if index else "")
            continue
        owner = owners.get(item)
        call = owner.action.label if owner and item is owner.result else ""
        is_entry_form = edits.on_entry.get(item.key) == text
        is_whole = text is None or (size >= item.tokens and not is_entry_form)
        yield Entry(
            item.kind.name.lower(),
            owner.call.name if owner else "",
            item.text if text is None else text,
            size,
            why="" if is_whole else "on entry" if is_entry_form else "at a cut",
            original="" if is_whole else files.get(item.key) or _shared_original(item, edits),
            whole_tokens=0 if is_whole else item.tokens,
            attachments=item.attachments if text is None else 0,
            call=one_line(call, _CALL_CHARS),
        )


def _shared_original(item: Item, edits: Edits) -> str:
    """The file of an item that equals another. They share one, which is listed under the other."""
    name = Originals("").keep(item)
    return name if name in edits.originals else ""


def _notes(shown: list[Shown], edits: Edits) -> Iterator[Entry]:
    """Each of the model's notes that these pieces hold."""
    for _, text in notes.texts(edits.model_notes, sys.maxsize, Originals("")):
        if any(text in piece.text for piece in shown if piece.text):
            yield Entry("note", "", text, count(text))


def _folded(steps: list[Step], edits: Edits) -> Iterator[Entry]:
    """What a cut has left out: each tool's calls with their results, then the model's own words."""
    hidden = [step for step in steps if edits.hides(step)]
    by_tool: dict[str, list[tuple[int, str]]] = {}
    for exchange in exchanges(hidden):
        size = exchange.call.tokens + exchange.result.tokens
        line = f"step {exchange.step}: {one_line(exchange.action.label, _TITLE_CHARS)}"
        by_tool.setdefault(exchange.call.name, []).append((size, line))
    for tool, calls in by_tool.items():
        largest = [line for _, line in sorted(calls, reverse=True)[:_LISTED_CALLS]]
        text = "\n".join([f"{counted(len(calls), 'call')}, the largest first:", *largest])
        yield Entry("folded", tool, text, 0, "at a cut", whole_tokens=sum(n for n, _ in calls))
    own = sum(i.tokens for step in hidden for i in step.reply if i.kind is not Kind.CALL)
    if own:
        text = f"What the model said and thought in {counted(len(hidden), 'step')}"
        yield Entry("folded", "", text, 0, "at a cut", whole_tokens=own)


def _head(log: Log, edits: Edits) -> Iterator[Entry]:
    for part, tool in zip_longest(log.parsed.head, log.parsed.tool_names):
        text = "" if tool in edits.deferred else log.meanings.safe(part)
        if text:
            yield Entry("system" if tool is None else "tool", tool or "", text, log.count(text))
    for item in log.system_items:
        yield Entry("system", "", item.text, item.tokens)
    for text in filter(None, (edits.guide, edits.deferred_note)):
        yield Entry("satchel", "", text, count(text))

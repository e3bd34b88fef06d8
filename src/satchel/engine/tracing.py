"""Describes a request for `stats`, `doctor` and the dashboard."""

from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest

from satchel.context import entry
from satchel.context.cut.selection import category
from satchel.context.edits import SEAM, Edits, Shown, view
from satchel.context.items import Act, Exchange, Item, Kind, exchanges
from satchel.context.originals import ARCHIVE_FILE
from satchel.engine.checkpoints import Checkpoint
from satchel.engine.position import RequestState
from satchel.engine.reading.log import Log, digest
from satchel.store import CATEGORIES, Arrival, Entry, Page, Trace
from satchel.text.tokens import count


def trace(
    state: RequestState, now: Checkpoint, edits: Edits, first_token: float | None
) -> tuple[Trace, dict[str, Page]]:
    """The trace, and the pages that are new with it."""
    log, before, ratio = state.log, state.match.checkpoint, now.ratio or 1
    last = log.steps[-1]
    # Only an edit of the new step can have been added, unless the view was rewritten.
    extends = (
        before.page
        and state.match.step == last.number - 1
        and not (now.cut or state.rules.starts_afresh or edits.drop_thinking_through == last.key)
    )
    steps = [last] if extends else log.steps
    owners = {item: e for e in exchanges(steps) for item in (e.call, e.result)}
    shown = view(steps, Edits(texts=edits.texts, notes=edits.notes) if extends else edits)
    shown = shown if extends else shown[len(log.system_items) :]
    sizes = Counter(before.categories if extends else {})
    for piece in shown:
        owner = owners.get(piece.item) if piece.item else None
        sizes[category(owner) if owner else "history"] += log.size_of(piece)
    sizes["head"] = (
        log.fixed_tokens + state.request.unseen_head + log.size_of(Shown(None, edits.guide))
    )
    sizes["head"] -= state.deferred_tokens(edits)
    page = digest(log.key, log.thinking_bindings[-1], *now.layers)
    head = digest(log.head_key, edits.guide + edits.deferred_note)
    pages = {page: Page(before.page if extends else "", tuple(_entries(log, shown, owners, edits)))}
    if not extends or before.head != now.head:
        pages[head] = Page("", tuple(_head(log, edits)))
    arrivals = [_arrival(log, exchange, edits, state.folder, ratio) for exchange in last.exchanges]
    return Trace(
        step=last.number,
        categories={name: sizes[name] for name in CATEGORIES},
        arrivals=tuple(arrivals),
        user_spoke=last.holds(Kind.TYPED),
        look_up=entry.is_look_up(last, state.folder),
        first_token_seconds=first_token,
        head=head,
        page=page,
        client=state.request.client.name,
    ), pages


def _arrival(log: Log, exchange: Exchange, edits: Edits, folder: str, ratio: float) -> Arrival:
    result = exchange.result
    sizes = result.tokens, log.size_of(Shown(result, edits.texts.get(result.key)))
    fetched = (
        ARCHIVE_FILE.findall(exchange.call.text) if entry.reads_archive(exchange, folder) else []
    )
    action = exchange.action
    skill = action.label.split()[-1] if action.act is Act.SKILL else ""
    return Arrival(
        exchange.call.name, round(sizes[0] * ratio), round(sizes[1] * ratio), tuple(fetched), skill
    )


def _entries(
    log: Log, shown: list[Shown], owners: dict[Item, Exchange], edits: Edits
) -> Iterator[Entry]:
    files = {key: name for name, key in edits.originals.items()}
    for piece in shown:
        item, text, _ = piece
        if piece == SEAM:
            continue
        if item is None:
            index = ARCHIVE_FILE.search(text or "")
            yield Entry(
                "satchel", "", text or "", log.size_of(piece), original=index[0] if index else ""
            )
            continue
        why = (
            ""
            if text is None
            else "on entry"
            if edits.on_entry.get(item.key) == text
            else "at a cut"
        )
        name = owners[item].call.name if item in owners else ""
        text = item.text if text is None else text
        yield Entry(
            item.kind.name.lower(), name, text, log.size_of(piece), why, files.get(item.key, "")
        )


def _head(log: Log, edits: Edits) -> Iterator[Entry]:
    for part, tool in zip_longest(log.parsed.head, log.parsed.tool_names):
        if tool not in edits.deferred and (text := log.meanings.safe(part)):
            yield Entry("system" if tool is None else "tool", tool or "", text, count(text))
    for item in log.system_items:
        yield Entry("system", "", item.text, item.tokens)
    for text in filter(None, (edits.guide, edits.deferred_note)):
        yield Entry("satchel", "", text, count(text))

"""Reads what one source holds of a conversation, as steps."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from satchel.base.conversation import ConversationId
from satchel.base.history_file import STORE, UNCLAIMED
from satchel.base.lru_cache import LruCache
from satchel.context.items import Item, Kind, Step
from satchel.context.notes import Note
from satchel.formats import transcripts
from satchel.formats.clients import GENERIC, ClientProfile, Meanings, client_named, speech_of
from satchel.formats.wire import WIRES
from satchel.history.sources import Source
from satchel.store import (
    REPLY_PAGE,
    STANDING_PAGE,
    Database,
    Entry,
    FileArchive,
    Page,
    Receipt,
    Wanted,
    last_used,
    pointed_to,
)
from satchel.text.jsonio import Json
from satchel.text.secrets import Secrets, environment_keys

_PREAMBLE_CHARS = 600  # of a result, in which a note that it is a sample ends
_KINDS = {kind.name.lower(): kind for kind in Kind}


@dataclass
class Record:
    id: ConversationId
    client: str = ""
    branch: str = ""
    steps: list[Step] = field(default_factory=lambda: [Step(0)])
    times: dict[Item, float] = field(default_factory=dict)
    files: dict[Item, str] = field(default_factory=dict)  # of those that were read from the archive
    notes: list[Note] = field(default_factory=list)
    standing: dict[str, list[str]] = field(default_factory=dict)  # where the steps cannot tell it
    secrets: Secrets = ()

    def add(self, item: Item, time: float, file: str = "") -> None:
        item.key = str(len(self.times))
        last = self.steps[-1]
        if item.kind.from_model and (last.inputs or not last.number):
            self.steps.append(Step(len(self.steps), work_out=last.work_out))
        self.steps[-1].add(item)
        self.times[item] = time
        self.files[item] = file


def read(source: Source, db: Database, home: Path, since: float) -> Record:
    """All that the source holds from that time on. Raises `SatchelError` if it cannot be read."""
    archive = FileArchive(home, source.project)
    if source.name.startswith(STORE):
        record = _from_store(source, db, archive, since)
    else:
        record = _from_transcript(source, archive, since)
    states = [db.load(Wanted(id_, source.project)).state for id_ in record.id.lineage if db.exists]
    record.secrets = (*environment_keys(), *(key for state in states for key in state.key_prints))
    if source.name.startswith(STORE) and states:
        record.notes = states[-1].notes
    return record


def _find_the_speaker(item: Item, step: Step, client: ClientProfile) -> None:
    """Corrects the item's kind. What is typed in mid-turn may come in the system's role."""
    if item.kind is Kind.TYPED:
        item.kind, item.words = speech_of(item.text, step, client, after_calls=True)
    elif item.kind is Kind.SYSTEM:
        item.words = speech_of(
            f"<system-reminder>{item.text}</system-reminder>", step, client
        ).words
        item.kind = Kind.TYPED if item.words else item.kind


# A client's transcript.


def _from_transcript(source: Source, archive: FileArchive, since: float) -> Record:
    path = Path(source.file)
    run = next(transcripts.read(path, source.session))
    own = run.session or path.name.partition(".")[0]
    named = ConversationId.named(run.parent, own) if run.parent else ConversationId.named(own)
    client = client_named(run.client)
    meanings = Meanings(client, (), LruCache(0))
    record = Record(named, run.client, run.branch, [Step(0, work_out=meanings.of)])
    time = next((turn.time for turn in run.turns if turn.time), last_used(path))
    with transcripts.reading_requests():
        for item, written in _items(run):
            time = written or time
            _find_the_speaker(item, record.steps[-1], client)
            item.text = meanings.safe_text(item)
            if time >= since:
                record.add(item, time, _put_original_back(item, archive))
    return record


def _items(run: transcripts.Run) -> Iterator[tuple[Item, float]]:
    """Each item once, with its time or 0. A compaction leaves some that the stretch before had."""
    wire = WIRES[run.wire]
    earlier: set[tuple[str, str]] = set()
    for messages in run.stretches:
        parsed = wire.read({"model": "", wire.field: messages})
        items = [item for item in parsed.items if _is_real(item)] if parsed else []
        marks = [(item.call_id, "" if item.call_id else item.text) for item in items]
        has_new_work = False
        for item, mark in zip(items, marks, strict=True):
            if has_new_work or mark not in earlier:
                has_new_work = has_new_work or item.kind.from_model
                yield _with_its_words(item, messages), _time_of(item, messages, run.times)
        earlier.update(marks)


def _is_real(item: Item) -> bool:
    stands_in = item.text in (transcripts.UNRECORDED, transcripts.MISSING_RESULT)
    return item.kind is not Kind.THINKING and not stands_in


def _with_its_words(item: Item, messages: list[Json]) -> Item:
    """The item. If its text is JSON, as a Codex subagent's message is, `words` has what it says."""
    parts = messages[item.place[0]].get("content")
    if item.kind is Kind.OTHER_INPUT and isinstance(parts, list):
        item.words = "\n".join(part.get("text", "") for part in parts)
    return item


def _time_of(item: Item, messages: list[Json], times: dict[int, float]) -> float:
    message = messages[item.place[0]]
    if id(message) in times:
        return times[id(message)]
    blocks = message.get("content")
    return times.get(id(blocks[item.place[1]]), 0) if isinstance(blocks, list) and blocks else 0


def _put_original_back(result: Item, archive: FileArchive) -> str:
    """The name of its file, where the plugin, the gateway or `distill` has shortened a result."""
    is_shortened = result.kind is Kind.RESULT and "[Satchel" in result.text[:_PREAMBLE_CHARS]
    pointers = pointed_to([result.text[:_PREAMBLE_CHARS]]) if is_shortened else ()
    for project, name in pointers:
        if project == archive.path.name and (content := archive.read(name)):
            result.text = content.decode(errors="replace")
            return name
    return ""


# Satchel's own store.


def _from_store(source: Source, db: Database, archive: FileArchive, since: float) -> Record:
    """The stored views, or with none the archive files; or neither, if a transcript has it all."""
    record = Record(ConversationId(source.session))
    if record.id == UNCLAIMED:
        owned = {name for project, name in db.owned() if project == source.project}
        _add_files(record, {path.name for path in archive.path.iterdir()} - owned, archive, since)
        return record
    receipts = db.receipts(record.id)
    for receipt in receipts[-1:]:
        record.client = "" if receipt.trace.client == GENERIC else receipt.trace.client
        record.branch = receipt.trace.branch
    if source.has_transcript:
        return record
    pages = db.pages(record.id)
    for entry, time in _entries(receipts, pages):
        original = archive.read(entry.original) if entry.original else None
        text = original.decode(errors="replace") if original else entry.text
        item = Item(_KINDS[entry.role], (0, 0), text)
        _find_the_speaker(item, Step(0), client_named(record.client or GENERIC))
        if time >= since:
            record.add(item, time, entry.original)
    for entry in pages.get(STANDING_PAGE, Page("", ())).entries:
        record.standing.setdefault(entry.name, []).append(entry.text)
    if not pages:
        _add_files(record, db.owned_by(record.id), archive, since)
    return record


def _entries(receipts: list[Receipt], pages: dict[str, Page]) -> Iterator[tuple[Entry, float]]:
    """What each request added to the conversation, and then the last reply."""
    steps = (r for r in receipts if not (r.trace.side or r.trace.summary or r.trace.keep_alive))
    sent = {r.trace.page: r.time for r in steps if r.trace.page in pages}
    for at, (id_, time) in enumerate(sent.items()):
        entries = [entry for entry in pages[id_].entries if entry.role in _KINDS]
        is_from_model = [_KINDS[entry.role].from_model for entry in entries]
        # The page of a cut holds a whole view, of which only the last step is new.
        starts = [n for n in range(1, len(entries)) if is_from_model[n] > is_from_model[n - 1]]
        yield from ((entry, time) for entry in entries[starts[-1] if at and starts else 0 :])
    if sent and REPLY_PAGE in pages:
        yield from ((entry, max(sent.values())) for entry in pages[REPLY_PAGE].entries)


def _add_files(record: Record, names: Iterable[str], archive: FileArchive, since: float) -> None:
    times = {name: last_used(archive.path / name) for name in names if name.endswith(".txt")}
    for name in sorted(times, key=lambda name: (times[name], name)):
        if times[name] >= since and (content := archive.read(name)):
            item = Item(Kind.RESULT, (0, 0), content.decode(errors="replace"))
            record.steps.append(Step(len(record.steps)))
            record.add(item, times[name], name)

"""What the command line, the tools and the dashboard ask of past conversations.

`root` is a project, whose whole repository is then in reach. None stands for every repository.
"""

from collections.abc import Collection
from contextlib import closing, suppress
from pathlib import Path

from satchel.base import history_file, paths
from satchel.base.conversation import ConversationId, matching
from satchel.base.errors import SatchelError
from satchel.formats.known_clients import present_sessions
from satchel.history import conversations, search
from satchel.history.conversations import Conversation
from satchel.history.hits import Hit
from satchel.history.index import Index, Progress, opened, why_off
from satchel.history.sources import COLUMNS, Source, repository_of

_MOST_QUERY_CHARS = 10_000
_MOST_ENTRIES = 50  # of the memory, that are ranked with the passages


def refresh(root: Path) -> None:
    """Brings the index up to date, if it may be, for a sandbox that cannot."""
    with suppress(SatchelError, OSError), opened(root):
        pass


def recall(
    root: Path | None,
    query: str,
    limit: int,
    conversation: str = "",
    since: float = 0,
    progress: Progress = iter,
) -> list[Hit]:
    """The best hits first. While history is off, they are the archive's matching lines."""
    if not query.strip():
        raise SatchelError("give some words to search for")
    if len(query) > _MOST_QUERY_CHARS:
        raise SatchelError(f"a query holds {_MOST_QUERY_CHARS:,} characters at most")
    is_narrowed = bool(conversation or since)
    has_words = any(map(str.isalnum, query))  # the index holds no signs
    if not is_narrowed and (why_off(root) or not has_words):
        return _in_archive(root, query, limit)
    entries = _in_memory(root, query) if root and not is_narrowed else []
    with opened(root, progress) as index:
        return search.search(index, query, limit, conversation, since, entries)


def read(root: Path | None, place: str, progress: Progress = iter) -> str:
    """What was said around a hit's place."""
    with opened(root, progress) as index:
        return search.read(index, place)


def list_all(root: Path | None, progress: Progress = iter) -> list[Conversation]:
    """The latest first."""
    with opened(root, progress) as index:
        return conversations.listed(index)


def choose(root: Path | None, words: str, progress: Progress = iter) -> Conversation:
    """The conversation that an id or some words mean, or with neither the latest."""
    with opened(root, progress) as index:
        return _chosen(index, words, ())


def hand_over(
    root: Path | None, words: str, how_to_read: str, asker: str = "", progress: Progress = iter
) -> str:
    """That of the conversation which `choose` gives. `asker` is the one that wants it."""
    from satchel.history import handover, records
    from satchel.store import Database

    with opened(root, progress) as index, closing(Database(index.home)) as store:
        chosen = _chosen(index, words, [asker])
        rows = index.rows(f"SELECT {COLUMNS} FROM in_reach WHERE conversation = :id", id=chosen.id)
        found = {row[0]: Source(*row) for row in rows}.values()
        since = max(index.since, history_file.erased_until(index.home, chosen.id))
        parts = [records.read(source, store, index.home, since) for source in found]
        short = conversations.short_ids(index)[chosen.id]
    record = max(parts, key=lambda part: len(part.steps))
    record.notes = max((part.notes for part in parts), key=len)
    folders = (Path(source.folder) for source in found if source.folder)
    folder = next(filter(Path.is_dir, folders), root)
    return handover.write(record, str(chosen), folder, f"{how_to_read}{short}:")


def _chosen(index: Index, words: str, askers: Collection[str]) -> Conversation:
    """Only its id means the conversation that asks, since it holds the words that it asks with."""
    words = words.strip()
    known = {found.id: found for found in conversations.listed(index)}
    everywhere = (id_ for (id_,) in index.rows("SELECT conversation FROM sources WHERE size > 0"))
    if ids := matching(words, everywhere):
        ids = [conversations.meant_by(index, words).root]
    else:
        hits = search.search(index, words, 50) if words else []
        ids = [ConversationId(hit.conversation).root for hit in hits] if words else list(known)
        ids = [id_ for id_ in ids if id_ not in (*askers, *present_sessions())]
    for id_ in filter(known.__contains__, ids):
        return known[id_]
    where = " of this repository" if index.root else ""
    raise SatchelError(
        f"no earlier conversation{where} " + (f"holds {words!r}" if words else "is known")
    )


def _in_memory(root: Path, query: str) -> list[Hit]:
    """The project's entries that match. Its folders are walked only if it has begun a memory."""
    known = paths.home() / "memory" / repository_of(root)
    if not (any(root.glob(".agent-memory*.md")) or known.exists()):
        return []
    from satchel.history.passages import without_secrets
    from satchel.memory import Memory

    words = " ".join(search.plain_words(query)) or query
    entries = Memory(root, paths.home()).search(words, _MOST_ENTRIES)
    texts = (without_secrets(entry.text, ()) for entry in entries)
    return [
        Hit(str(root / entry.file), entry.line, "", text, speaker="memory")
        for entry, text in zip(entries, texts, strict=True)
    ]


def _in_archive(root: Path | None, query: str, limit: int) -> list[Hit]:
    from satchel.store import FOLDER_NAME, search_folders

    folders = (paths.home() / FOLDER_NAME).glob(paths.project_id(root) if root else "*")
    return [Hit(hit.path, hit.line, hit.text) for hit in search_folders(folders, query, limit)]

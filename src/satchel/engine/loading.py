"""The first stage: reads a request as a log, and loads what is stored of its conversation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

from satchel.base.conversation import ConversationId
from satchel.base.lru_cache import LruCache
from satchel.base.settings import Settings
from satchel.engine import sharing
from satchel.engine.checkpoints import Checkpoints, Match
from satchel.engine.inputs import keys, model_limits, results, tool_order
from satchel.engine.position import RequestState, Unsaved, conversation_of, is_left_unmanaged
from satchel.engine.reading.log import Log
from satchel.engine.reading.reader import Reader, ReaderCaches
from satchel.engine.request import Attempt, Request
from satchel.store import (
    Archive,
    ConversationState,
    Deletions,
    Erased,
    Loaded,
    NoteProgress,
    Store,
    Wanted,
)

_NOTE_SECONDS = 130  # a note that has taken longer is overdue: a door has given up by then


@dataclass
class Loader:
    """It has all that an engine holds in memory of its conversations."""

    settings: Settings
    archive: Archive
    project: str
    recall_tool: str
    caches: ReaderCaches | None
    on_erasure: Callable[[Erased], None]

    def __post_init__(self) -> None:
        self.unsaved: LruCache[Unsaved] = LruCache(1_000)  # by conversation
        self.settled = (self.caches or ReaderCaches()).settled.part()
        self.managed = Checkpoints()
        self.observed = Checkpoints("observed:")
        self._deletions = Deletions()  # those that have been taken in
        self._managing_reader = Reader(self.project, self.caches)
        self._observing_reader = Reader(self.project, self.caches, undoes_clearing=False)
        # A reader of its own, since one that meets two heads in turn reads each history anew.
        self._reordering_reader = Reader(self.project, undoes_clearing=False)

    def log_of(self, request: Request) -> Log | None:
        """The request's log, as far as it can be read without the store."""
        return self._reader_for(request).read(request)

    def load(self, store: Store | None, request: Request, attempt: Attempt) -> RequestState | None:
        """The request's state; None if it has no history. With no store, it rests on memory."""
        log = self.log_of(request)
        if log is None:
            return None
        log, match, loaded = self._find(store, request, log)
        if store and self._catch_up(store, loaded.deletions):
            return self.load(store, request, attempt)  # the log and the match may hold erased text
        label = request.label
        first_guess = _likely_conversation(request, log)

        @cache
        def stored(conversation: str) -> ConversationState:
            """Another conversation's takes a load of its own, as at the start of a fork."""
            if not (store and conversation):
                return ConversationState()
            if conversation == first_guess:
                return loaded.state
            return store.load(Wanted(conversation, self.project)).state

        observes = self.observes(request)
        notes = match.checkpoint.notes
        note = stored(notes.asked_in).note_progress.get(notes.asked, NoteProgress())
        if note.is_under_way and request.now - note.began > _NOTE_SECONDS:
            note = replace(note, is_over=True)
        is_alike = not match.step and match.checkpoint.conversation != label
        if is_alike and is_left_unmanaged(label, self.settings.context):
            match = Match()  # another conversation opened with the same words
        earlier = match.checkpoint
        prints = keys.prints_of(stored, label, request.secrets, earlier.key_prints)
        log = keys.masked_in(log, request, prints, self._reader_for(request))
        origin = stored(earlier.conversation)
        if not observes:
            orders = origin.tool_orders
            log = tool_order.as_sent_before(request, log, earlier, orders, self._reordering_reader)
        log.add_extra_tokens(earlier.extra_tokens)
        conversation = conversation_of(request, log, match, self.recall_tool)
        return RequestState(
            request=request,
            attempt=attempt,
            log=log,
            match=match,
            model=model_limits.model_for(loaded.limits, self.settings, request, log.parsed),
            settings=self.settings,
            observes=observes,
            project=self.project,
            conversation=conversation,
            folder=self.archive.folder,
            recall_tool=self.recall_tool,
            store_answered=store is not None,
            loaded=replace(loaded, state=stored(conversation)),
            unsaved=self.unsaved.get(conversation) or Unsaved(),
            kept_warm=origin.kept_warm.since(earlier.time),
            head_kept_warm=origin.head_kept_warm.since(earlier.time),
            note=note,
            key_prints=prints,
        )

    def _find(self, store: Store | None, request: Request, log: Log) -> tuple[Log, Match, Loaded]:
        """The log with its cleared results, its deepest checkpoint, and what came with that."""
        if store is None:
            return log, self.managed.in_memory(log), Loaded()
        log = results.put_back(store, request, log, self._reader_for(request))
        claims = store.is_shared and not self.observes(request)
        claim = sharing.claim_on(request, log) if claims else None
        wanted = Wanted(_likely_conversation(request, log), self.project, claim=claim)
        return log, *self.managed.find(store, wanted, log)

    def _catch_up(self, store: Store, deletions: Deletions) -> bool:
        """Whether any process has erased something since the last look. That is then forgotten."""
        known = self._deletions
        has_erased = deletions.erased not in ("", known.erased)
        if has_erased:
            self._forget(store.erased_since(known.erased))
        self._deletions = deletions
        if deletions != known:
            self.archive.prune()
        return has_erased

    def _forget(self, erased: Erased) -> None:
        readers = (self._managing_reader, self._observing_reader, self._reordering_reader)
        for holder in (*readers, self.managed, self.observed):
            holder.forget(erased)
        self.unsaved.drop(lambda conversation, words: conversation in erased)
        self.settled.clear()
        self.on_erasure(erased)

    def _reader_for(self, request: Request) -> Reader:
        return self._observing_reader if self.observes(request) else self._managing_reader

    def observes(self, request: Request) -> bool:
        options = self.settings.context
        return options.mode == "observe" or is_left_unmanaged(request.label, options)


def _likely_conversation(request: Request, log: Log) -> ConversationId:
    """The conversation's id, unless its checkpoint shows that it has kept an earlier one."""
    return request.label or ConversationId(log.name(log.first_reply))

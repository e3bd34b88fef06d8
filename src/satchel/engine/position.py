"""Where a request stands in its conversation, and what follows from that."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from satchel.base.conversation import ConversationId
from satchel.base.models import Model
from satchel.base.settings import Context, Settings
from satchel.context.edits import Edits, Shown
from satchel.context.items import Kind
from satchel.engine.checkpoints import Match
from satchel.engine.reading.log import Log
from satchel.engine.request import Attempt, Purpose, Remedy, Request
from satchel.formats.wire import is_loaded_by, is_searched_with
from satchel.store import ConversationState, KeptWarm, Loaded, NoteProgress, digest
from satchel.text.secrets import KeyPrint, Secrets


class Position(Enum):
    FIRST = auto()  # the model has not replied yet
    NEXT = auto()  # it extends a request that was decided before
    AMENDED = auto()  # it adds a message to such a request, with no reply in between
    RETRY = auto()  # it repeats one
    JOINED = auto()  # its conversation began without Satchel
    AFTER_COMPACTION = auto()  # the client has replaced the history with a summary
    AFTER_PART_COMPACTION = auto()  # the same, of the later part only


class Rules(NamedTuple):
    starts_afresh: bool  # nothing is cached: old edits go, and the guide and memory open the view
    restores_words: bool  # what the user typed before the summary is put back
    shortens_results: bool  # the model has yet to see the newest results
    may_add_or_cut: bool  # changes to memory are added, and a cut is considered


RULES = {
    #                                   afresh restores shortens adds
    Position.FIRST:                 Rules(True,  False, True,  True),
    Position.NEXT:                  Rules(False, False, True,  True),
    Position.AMENDED:               Rules(False, False, False, True),
    Position.RETRY:                 Rules(False, False, False, False),
    Position.JOINED:                Rules(False, False, True,  True),
    Position.AFTER_COMPACTION:      Rules(True,  True,  True,  True),
    Position.AFTER_PART_COMPACTION: Rules(False, True,  True,  True),
}  # fmt: skip


def position_of(log: Log, match: Match) -> Position:
    last = len(log.steps) - 1
    has_new_summary = bool(log.summary) and (last == 0 or log.summary != match.checkpoint.summary)
    if has_new_summary and not match.step:
        return Position.AFTER_COMPACTION
    if last == 0:
        return Position.FIRST
    if match.step is None:
        return Position.JOINED
    if match.exact:
        return Position.RETRY
    if has_new_summary:
        return Position.AFTER_PART_COMPACTION
    return Position.AMENDED if match.step == last else Position.NEXT


def conversation_of(request: Request, log: Log, match: Match, recall_tool: str) -> ConversationId:
    """The conversation's id. One that its client does not name is named after how it opens.

    It keeps that name if the client sends the first reply back in another form. Not with a recall
    tool, where the name decides whose originals the model may read.
    """
    if request.label:
        return request.label
    goes_on = bool(match.step) or (match.step == 0 and len(log.steps) == 2)
    has_a_name = goes_on and match.checkpoint.unnamed
    if has_a_name and not recall_tool:
        return ConversationId(match.checkpoint.conversation)
    return ConversationId(log.name(log.first_reply))


def is_in_trial(label: ConversationId, options: Context) -> bool:
    """Only a conversation that its client names can be kept on one side from its first request."""
    return bool(label and options.trial_share) and options.mode != "observe"


def is_left_unmanaged(label: ConversationId, options: Context) -> bool:
    """The id is the trial's draw, so every process agrees, and a subagent goes with its parent."""
    draw = digest("trial", label.root)
    return is_in_trial(label, options) and int(draw, 16) / 16 ** len(draw) < options.trial_share


class Unsaved(NamedTuple):
    """The user's words that the store may lack. Only this process knows of them."""

    words: Sequence[str] = ()
    none_through: str = ""  # the key of the last log, if the store is known to have all its words


@dataclass(frozen=True)
class RequestState:
    """A request as it has been read: its log, what is stored of it, and its model."""

    request: Request
    attempt: Attempt
    log: Log
    match: Match
    model: Model
    settings: Settings
    observes: bool  # it goes with no new edits, by the mode or by the trial's draw
    project: str
    conversation: ConversationId
    folder: str  # of the archive
    recall_tool: str  # the model's way to the archive; empty if it has a shell
    store_answered: bool  # if not, `loaded` is empty, and all else rests on memory alone
    loaded: Loaded
    unsaved: Unsaved
    kept_warm: KeptWarm  # in the pause before this request
    note: NoteProgress  # of the one that the checkpoint names
    key_prints: tuple[KeyPrint, ...]  # of every key that the conversation has carried

    @property
    def kept(self) -> ConversationState:
        return self.loaded.state

    @property
    def model_key(self) -> str:
        """What is learned about a model holds for one provider."""
        return digest(self.request.provider, self.model.name)

    @property
    def secrets(self) -> Secrets:
        """All that is to be masked: the request's keys, and the conversation's earlier ones."""
        return self.log.meanings.secrets

    @cached_property
    def position(self) -> Position:
        return position_of(self.log, self.match)

    @property
    def rules(self) -> Rules:
        return RULES[self.position]

    @property
    def restores_words(self) -> bool:
        """Whether the user's words from before the client's summary are put back now.

        That is also so where a fork went first after the summary, with no words to put back.
        """
        are_owed = bool(self.log.summary) and not self.match.edits.restored
        return self.rules.restores_words or (self.inherits and are_owed)

    @cached_property
    def words_to_save(self) -> list[str] | None:
        """All of the user's words in the log. None if the store is known to have them."""
        marks = reversed(self.log.marks)
        saved = next((step for key, step in marks if key == self.unsaved.none_through), None)
        if saved is None or self.restores_words:
            return self.log.spoken()
        has_spoken = self.log.spoken(start=min(saved + 1, self.first_new_step))
        return self.log.spoken() if has_spoken else None

    @property
    def restored_for(self) -> str:
        """The key of the last summary whose lost words are restored, by this request or before."""
        return self.log.summary if self.restores_words else self.match.checkpoint.summary

    @property
    def is_side_request(self) -> bool:
        """Whether it gets the stored edits and no new ones."""
        purpose = Purpose.COUNT if self.log.parsed.asks_compaction else self.request.purpose
        is_chore = purpose is Purpose.CHORE or self.log.steps[-1].holds(Kind.ASIDE)
        needs_new_edits = self.attempt.remedies & ~(Remedy.THINKING | Remedy.ROLES)
        return purpose is Purpose.COUNT or (is_chore and not needs_new_edits)

    @property
    def continues_the_work(self) -> bool:
        """False for a client's chores, such as asking for a title."""
        return self.log.parsed.has_tools and not self.is_side_request

    @property
    def inherits(self) -> bool:
        """Whether the stored edits were made for another conversation with the same history."""
        return self.match.checkpoint.conversation not in ("", self.conversation)

    @property
    def results_kept(self) -> int:
        """The number of steps whose results the store has for this conversation."""
        return 0 if self.inherits else self.match.checkpoint.results_kept

    @property
    def first_new_step(self) -> int:
        step = self.match.step
        return 0 if step is None else min(step + 1, len(self.log.steps) - 1)

    @property
    def ratio(self) -> float:
        """The provider's tokens for each of ours: as last reported, or as usual for the model."""
        return self.reported_ratio or self.model.tokens_per_count

    @property
    def reported_ratio(self) -> float | None:
        """None until the provider has reported usage for this conversation and model."""
        earlier = self.match.checkpoint
        return earlier.ratio if earlier.model == self.model.name else None

    @property
    def client_window(self) -> int:
        """The most that the client alone would send, in the provider's tokens."""
        return min(self.model.window, self.request.client_window or self.model.window)

    @property
    def client_threshold(self) -> int:
        """Where the client alone would compact, in the provider's tokens."""
        by_default = self.request.client.compaction.threshold(self.client_window)
        chosen = self.request.user_choices.compacts_at
        return min(chosen, self.model.window) if chosen else by_default

    @property
    def head_size(self) -> int:
        """Of the system prompt and tools, in our tokens."""
        return self.log.fixed_tokens + self.request.unseen_head

    def size_with(self, edits: Edits) -> int:
        """The size of the view under these edits, in our tokens."""
        return self.log.size(edits) + self.request.unseen_head - self.deferred_tokens(edits)

    def deferred_tokens(self, edits: Edits) -> int:
        """What deferring takes off the view: the tools that no search has loaded, less the note."""
        if not (edits.deferred and self.can_search_tools):
            return 0
        listed = self.log.parsed.tool_names
        found = self._search_results
        absent = (n for n in edits.deferred if n in listed and not is_loaded_by(found, n))
        note = self.log.size_of(Shown(None, edits.deferred_note))
        return sum(edits.deferred[name] for name in absent) - note

    @cached_property
    def can_search_tools(self) -> bool:
        """Whether the client's own tool search is on."""
        return is_searched_with(self.log.body, self.request.client.head.search_tool)

    @cached_property
    def _search_results(self) -> str:
        fixed = (item for item in self.log.parsed.items if item.fixed)
        return "".join(item.text for item in fixed if item.kind is Kind.RESULT)

    @property
    def how_to_search(self) -> str:
        """What the model is told to do to search the archive."""
        if self.recall_tool:
            return f"call {self.recall_tool} with its path, and any words to look for"
        return f"grep -rn WORD {self.folder}"

"""The last stage: what one request and its reply leave in the store and the archive.

Each commit names the fields of the conversation's state that it changes. An original is owned and
written before any edit that points to it is stored.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from satchel.base.cuts import Reason
from satchel.base.lru_cache import LruCache
from satchel.context import notes
from satchel.context.edits import Edits
from satchel.context.items import Kind
from satchel.context.originals import Originals
from satchel.engine.checkpoints import Checkpoints, Decision
from satchel.engine.inputs import results, tool_order, user_messages
from satchel.engine.position import Position, RequestState, Unsaved
from satchel.engine.request import Purpose, TryAgainError
from satchel.store import (
    Archive,
    Changes,
    Page,
    Receipt,
    Store,
    StoreError,
    keep_originals,
    pointed_to,
)

_RENEWAL_SECONDS = 3_600


@dataclass(frozen=True)
class Committer:
    """It serves one call of the engine."""

    store: Store
    archive: Archive
    unsaved: LruCache[Unsaved]

    # Before the request goes.

    def commit_arrivals(self, state: RequestState) -> None:
        """Notes new keys, and owns the files that new results point to. It hides a fault."""
        first = 0 if state.inherits else state.first_new_step
        texts = (item.text for step in state.log.steps[first:] for item in step.inputs)
        # A recall tool reads what a conversation owns, and anyone can type a marker.
        files = set() if state.recall_tool else pointed_to(texts)
        prints = state.key_prints if state.request.label else ()
        if not files and prints == state.kept.key_prints:
            return
        changes = _changes(state, key_prints=prints)
        host = self.archive.host if files else ""
        with suppress(StoreError):
            self.store.commit(replace(changes, pointed_to=files, copied_to=host))
        for project, name in files:
            self.archive.mask(f"{project}/{name}", state.secrets)

    def renew_originals(self, state: RequestState) -> None:
        """Hourly, and after `gc`: marks what the edits point to as used, or writes it again."""
        stamp = _renewal_stamp(state)
        is_due = state.inherits or state.kept.renewal != stamp
        if state.match.edits.originals and is_due:
            self.keep_files(state, _rendered(state, state.match.edits.originals), renewal=stamp)
        elif self.store.is_shared or not state.match.is_held:
            self.fill_gaps(state)

    def fill_gaps(self, state: RequestState) -> None:
        """Writes the files that the view names, and that this machine lacks."""
        if lacking := self.archive.lacking(state.match.edits.originals):
            self.archive.keep(_rendered(state, lacking))

    def keep_files(self, state: RequestState, files: Mapping[str, bytes], **fields: Any) -> None:
        self.store.commit(self._with_files(_changes(state, **fields), files))

    def keep_files_of(self, conversation: str, project: str, files: Mapping[str, bytes]) -> None:
        self.store.commit(self._with_files(Changes(conversation, project), files))

    def hold_words(self, state: RequestState) -> None:
        """Keeps the user's words in memory until a commit has stored them."""
        if user_messages.are_kept(state) and state.words_to_save is not None:
            words = user_messages.joined(state.unsaved.words, state.words_to_save)
            self.unsaved.put(state.conversation, Unsaved(words))

    def commit_decision(self, state: RequestState, decision: Decision, chain: Checkpoints) -> bool:
        """False if another process has stored a decision for this very request."""
        is_again = state.position is Position.RETRY or bool(state.attempt.remedies)
        overwrites = is_again or state.rules.starts_afresh or state.observes
        files = {} if state.observes else decision.files
        words = _words(state, decision.edits)
        are_its_first = bool(files) and not state.match.edits.originals
        renewal = _renewal_stamp(state) if are_its_first else state.kept.renewal
        changes = replace(_changes(state, renewal=renewal, **words), overwrites=overwrites)
        changes = self._with_files(changes, files)
        is_ours = chain.commit(self.store, changes, state.log, decision, state.match)
        if words:
            self.unsaved.put(state.conversation, Unsaved(none_through=state.log.key))
        if is_ours and decision.checkpoint.cut == Reason.ASKED:
            with suppress(StoreError):
                self.store.commit(_changes(state, focus=None))
        return is_ours

    def rescue_words(self, state: RequestState) -> None:
        """Stores a note that has just arrived, and any words that a fault kept from the store.

        A client's request for a summary is the last that holds them, so a fault refuses it.
        Its last message is the client's own, and is left.
        """
        is_out_of_touch = self.store.is_shared and not state.store_answered
        may_be_unsaved = is_out_of_touch or not state.unsaved.none_through
        fields: dict[str, Any] = {}
        if state.note.arrived:
            fields["notes"] = [*state.match.edits.model_notes, state.note.arrived]
        if may_be_unsaved and state.request.purpose is not Purpose.COUNT:
            known = user_messages.joined(state.kept.words, state.unsaved.words)
            fields["words"] = user_messages.joined(known, state.log.spoken(end=-1))
        files = user_messages.quoted_history(state) if may_be_unsaved else {}
        try:
            if not state.store_answered:  # to write would overwrite words unseen
                raise StoreError("it cannot be read")
            self.keep_files(state, files, **fields)
        except StoreError as error:
            may_be_a_summary = state.log.steps[-1].holds(Kind.ASIDE) and not state.observes
            if may_be_a_summary and may_be_unsaved:
                why = f"could lose words of yours that are not yet kept ({error})"
                raise TryAgainError(state.request, why) from None

    # After the reply.

    def commit_reply(
        self,
        state: RequestState,
        decision: Decision,
        first_reply: str,
        chain: Checkpoints,
        receipt: Receipt | None,
        pages: Mapping[str, Page],
    ) -> None:
        """Stores the checkpoint as the reply corrects it, with all else that can wait till now."""
        chain.hold(state.log, decision, first_reply)
        owes_words = decision.budget is not None and not decision.is_stored
        words = _words(state, decision.edits) if owes_words else {}
        new_results, results_kept = results.to_keep(state)
        changes = replace(
            _changes(state, tool_orders=tool_order.after(state), **words),
            conversation=decision.checkpoint.conversation,  # one with no id has just got its name
            results=new_results,
            copied_to=self.archive.host if decision.edits.originals else "",
            receipt=receipt,
            pages=pages,
        )
        had = decision if decision.is_stored else state.match
        whole = decision.amended(results_kept=results_kept)
        chain.commit(self.store, changes, state.log, whole, had, first_reply)
        if words:
            self.unsaved.put(state.conversation, Unsaved(none_through=state.log.key))

    def _with_files(self, changes: Changes, files: Mapping[str, bytes]) -> Changes:
        """The changes, once the files are archived. A shared store takes them with the changes."""
        if files and self.store.is_shared:
            self.archive.keep(files)
            return replace(changes, files=files, copied_to=self.archive.host)
        if files:
            owner = {"conversation": changes.conversation, "project": changes.project}
            keep_originals(self.store, self.archive, files, **owner)
        return changes


def _changes(state: RequestState, **fields: Any) -> Changes:
    return Changes(state.conversation, state.project, state.kept, replace(state.kept, **fields))


def _words(state: RequestState, edits: Edits) -> dict[str, Any]:
    """The fields for the user's words and the model's notes. Empty if they are to stay."""
    store_has_the_only_copy = state.restored_for != state.log.summary
    if store_has_the_only_copy or not user_messages.are_kept(state):
        return {}
    if state.words_to_save is None:
        return {"notes": edits.model_notes}
    return {"notes": edits.model_notes, "words": [*edits.restored, *state.words_to_save]}


def _renewal_stamp(state: RequestState) -> str:
    return f"{state.loaded.deletions.freed} {state.request.now // _RENEWAL_SECONDS:.0f}"


def _rendered(state: RequestState, names: Iterable[str]) -> dict[str, bytes]:
    """The files of these originals of the stored edits, by name, made again from the log."""
    edits = state.match.edits
    sources = {name: edits.originals[name] for name in names}
    originals = Originals(state.folder)
    others = user_messages.as_items(edits.restored)
    others += notes.as_items(edits.model_notes, sources.values())
    originals.bring_back(state.log.steps, others, sources)
    return originals.files

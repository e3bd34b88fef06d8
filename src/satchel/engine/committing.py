"""The last stage: what one request and its reply leave in the store and the archive.

Each commit names the fields of the conversation's state that it changes. An original is owned and
written before any edit that points to it is stored.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from satchel.context import notes
from satchel.context.edits import Edits
from satchel.context.items import Kind
from satchel.context.originals import Originals
from satchel.context.timing import Reason
from satchel.engine import model_notes
from satchel.engine.checkpoints import Checkpoint, Checkpoints, Held
from satchel.engine.decide import Decision
from satchel.engine.inputs import results, tool_order, user_messages
from satchel.engine.position import Position, RequestState
from satchel.engine.prepared import Prepared
from satchel.engine.request import Purpose, TryAgainError
from satchel.engine.unsaved import Unsaved
from satchel.store import (
    Archive,
    Changes,
    Page,
    Receipt,
    Store,
    StoreError,
    Wanted,
    keep_originals,
    pointed_to,
)

_RENEWAL_SECONDS = 3_600


@dataclass(frozen=True)
class Committer:
    """It serves one call of the engine."""

    store: Store
    archive: Archive
    project: str
    unsaved: Unsaved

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
        changes = self._changes(state, key_prints=prints)
        host = self.archive.host if files else ""
        with suppress(StoreError):
            self.store.commit(replace(changes, pointed_to=files, copied_to=host))
        for project, name in files:
            self.archive.mask(f"{project}/{name}", state.secrets)

    def renew_originals(self, state: RequestState, edits: Edits) -> None:
        """Hourly, and after `gc`: marks what the edits point to as used, or writes it again."""
        stamp = _renewal_stamp(state)
        is_due = state.inherits or state.kept.renewal != stamp
        if edits.originals and is_due:
            files = _rendered(state, edits, edits.originals)
            self._commit_with_files(self._changes(state, renewal=stamp), files)
        elif self.store.is_shared or not state.match.is_held:
            self.fill_gaps(state, edits)

    def fill_gaps(self, state: RequestState, edits: Edits) -> None:
        """Writes the files that the view names, and that this machine lacks."""
        if lacking := self.archive.lacking(edits.originals):
            sources = {name: edits.originals[name] for name in lacking}
            self.archive.keep(_rendered(state, edits, sources))

    def keep_files(self, state: RequestState, files: Mapping[str, bytes]) -> None:
        self._commit_with_files(self._changes(state), files)

    def commit_decision(self, state: RequestState, decision: Decision, chain: Checkpoints) -> bool:
        """False if another process has stored a decision for this very request."""
        is_again = state.position is Position.RETRY or bool(state.attempt.remedies)
        overwrites = is_again or state.rules.starts_afresh or state.observes
        files = {} if state.observes else decision.files
        words = self._words(state, decision.edits)
        are_its_first = bool(files) and not state.match.edits.originals
        renewal = _renewal_stamp(state) if are_its_first else state.loaded.state.renewal
        held = Held(decision.checkpoint, decision.layers)
        keys = chain.keys_of(state.log, state.request.label)
        changes = replace(
            self._changes(state, renewal=renewal, **words),
            checkpoint=held.as_stored(keys, state.match.stored_layers),
            overwrites=overwrites,
        )
        is_ours = self._commit_with_files(changes, files)
        self._settle_words(state)
        if is_ours:
            chain.remember(keys, held)
        if is_ours and decision.checkpoint.cut == Reason.ASKED:
            with suppress(StoreError):
                self.store.commit(self._changes(state, focus=None))
        return is_ours

    def leave_for_the_reply(self, state: RequestState) -> None:
        """Notes any new words as not yet stored, for a decision that goes unstored."""
        if user_messages.any_since(state, self.unsaved.saved_through(state.conversation)):
            self.unsaved.doubt_words(state.conversation)

    def commit_old_edits(self, state: RequestState, stored: Decision, chain: Checkpoints) -> None:
        """Moves the checkpoint of a managed chain up to a request that is only observed."""
        held = Held(stored.checkpoint, stored.layers)
        keys = chain.keys_of(state.log, state.request.label)
        checkpoint = held.as_stored(keys, state.match.stored_layers)
        self.store.commit(Changes(state.conversation, checkpoint=checkpoint))
        chain.remember(keys, held)

    def hold(self, state: RequestState, stored: Decision, chain: Checkpoints) -> None:
        """Keeps what goes after a fault in memory, for the next request to go on from."""
        keys = chain.keys_of(state.log, state.request.label)
        chain.hold_unsaved(keys, Held(stored.checkpoint, stored.layers))
        self._hold_words(state)

    def rescue_words(self, state: RequestState) -> None:
        """Stores what a client's summary would leave out, or else refuses the request for it.

        After a summary, this process would have the only copy of words that are not stored.
        """
        label = state.request.label
        is_out_of_touch = self.store.is_shared and not state.store_answered
        may_be_unsaved = is_out_of_touch or self.unsaved.saved_through(label) is None
        try:
            if label:
                self._save_before_a_summary(state, may_be_unsaved)
        except StoreError as error:
            may_be_a_summary = state.log.steps[-1].holds(Kind.ASIDE) and not state.observes
            if may_be_a_summary and may_be_unsaved:
                why = f"could lose words of yours that are not yet kept ({error})"
                raise TryAgainError(state.request, why) from None

    # After the reply.

    def commit_reply(
        self,
        prepared: Prepared,
        checkpoint: Checkpoint,
        first_reply: str,
        chain: Checkpoints,
        receipt: Receipt | None,
        pages: Mapping[str, Page],
    ) -> None:
        """Stores the checkpoint as the reply corrects it, with all else that can wait till now."""
        state = prepared.state
        decision = prepared.decision
        assert state
        assert decision
        keys = chain.keys_of(state.log, state.request.label, first_reply)
        checkpoint = replace(checkpoint, results_kept=results.kept_before(state))
        chain.hold_unsaved(keys, Held(checkpoint, decision.layers))
        owes_words = decision.budget is not None and not prepared.is_stored
        words = self._words(state, decision.edits) if owes_words else {}
        new_results, results_kept = results.to_keep(state)
        held = Held(replace(checkpoint, results_kept=results_kept), decision.layers)
        stored_layers = checkpoint.layers if prepared.is_stored else state.match.stored_layers
        changes = replace(
            self._changes(state, tool_orders=tool_order.after(state), **words),
            conversation=checkpoint.conversation,  # one with no id has just got its name
            checkpoint=held.as_stored(keys, stored_layers),
            results=new_results,
            copied_to=self.archive.host if decision.edits.originals else "",
            receipt=receipt,
            pages=pages,
        )
        try:
            self.store.commit(changes)
        except StoreError:
            if words:
                self._hold_words(state)
            raise
        chain.remember(keys, held)
        if owes_words:
            self._settle_words(state)

    def _changes(self, state: RequestState, **fields: Any) -> Changes:
        was = state.loaded.state
        return Changes(state.conversation, self.project, was, replace(was, **fields))

    def _commit_with_files(self, changes: Changes, files: Mapping[str, bytes]) -> bool:
        """What `Store.commit` returns. A shared store takes the files in the same round trip."""
        if files and self.store.is_shared:
            self.archive.keep(files)
            changes = replace(changes, files=files, copied_to=self.archive.host)
        elif files:
            owner = changes.conversation
            keep_originals(
                self.store, self.archive, files, conversation=owner, project=self.project
            )
        return self.store.commit(changes)

    def _words(self, state: RequestState, edits: Edits) -> dict[str, Any]:
        """The fields for the user's words and the model's notes. Empty if they are to stay."""
        if not user_messages.are_kept(state):
            return {}
        if state.restored_for != state.log.summary:  # the store has the only copy of earlier words
            self._hold_words(state)
            return {}
        fields = {"notes": model_notes.as_json(edits.model_notes)}
        saved_through = self.unsaved.saved_through(state.conversation)
        if state.restores_words or user_messages.any_since(state, saved_through):
            fields["words"] = [*edits.restored, *user_messages.spoken(state.log, answers=True)]
        return fields

    def _settle_words(self, state: RequestState) -> None:
        if user_messages.are_kept(state) and state.restored_for == state.log.summary:
            self.unsaved.settle_words(state.conversation, state.log.key)

    def _hold_words(self, state: RequestState) -> None:
        if user_messages.are_kept(state):
            words = user_messages.spoken(state.log, answers=True)
            self.unsaved.hold_words(state.conversation, words)

    def _save_before_a_summary(self, state: RequestState, may_be_unsaved: bool) -> None:
        """Adds a note that has just arrived, and any words that a fault kept from the store.

        A client's request for a summary is the last that holds them. Its own last message is left.
        """
        fields: dict[str, Any] = {}
        if state.note.arrived:
            all_notes = [*state.match.edits.model_notes, state.note.arrived]
            fields["notes"] = model_notes.as_json(all_notes)
        if may_be_unsaved and state.request.purpose is not Purpose.COUNT:
            if not state.store_answered:  # asked again, so as not to overwrite words unseen
                state = self._loaded_again(state)
            before_it = replace(state.log, steps=state.log.steps[:-1])
            spoken = user_messages.spoken(before_it, answers=True)
            fields["words"] = user_messages.joined(state.kept.words, spoken)
        files = user_messages.quoted_history(state) if may_be_unsaved else {}
        self._commit_with_files(self._changes(state, **fields), files)

    def _loaded_again(self, state: RequestState) -> RequestState:
        loaded = self.store.load(Wanted(state.conversation, self.project))
        return replace(
            state, loaded=loaded, kept=self.unsaved.over(state.conversation, loaded.state)
        )


def _renewal_stamp(state: RequestState) -> str:
    return f"{state.loaded.deletions.freed} {state.request.now // _RENEWAL_SECONDS:.0f}"


def _rendered(state: RequestState, edits: Edits, sources: dict[str, str]) -> dict[str, bytes]:
    """The files of these originals of the edits, by name, made again from the log."""
    originals = Originals(state.folder)
    others = user_messages.as_items(edits.restored)
    others += notes.as_items(edits.model_notes, sources.values())
    originals.bring_back(state.log.steps, others, sources)
    return originals.files

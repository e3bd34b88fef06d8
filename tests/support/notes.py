"""A conversation whose door sends requests for notes, with a clock that the test moves."""

from satchel.context.note_prompt import OPENING
from satchel.formats.wire import WIRES, ReplyState
from support.api_replies import Reply
from support.chat import Chat, settings_of
from support.provider import Seen

NOTE = "Decisions:\n- Keep one ledger, as two would drift apart.\nNext:\n- Read on."


def with_notes(**context):
    return settings_of(**{"summary_model": None, "max_context_tokens": 30_000} | context)


def asks_for_a_note(seen):
    return OPENING in seen.text


class Noting(Chat):
    """`call` is the first of the pause after the last reply. No timer sends it."""

    def __init__(self, wire="messages", settings=None, label="a", **options):
        settings = settings or with_notes()
        super().__init__(wire, settings=settings, label=label, **options)
        self.door = {"on_plan": False, "allows_notes": True}
        self.user("Mind the ledger.")

    @property
    def notes(self):
        return self.prepared.decision.edits.model_notes

    @property
    def cut_waits(self):
        return self.prepared.decision.checkpoint.notes.cut_waits

    def until_a_note_is_urgent(self):
        for _ in range(80):
            if self.work().call and self.call.is_urgent:
                return self.call
        raise AssertionError("no note was asked for")

    def until_a_cut_waits(self):
        """The note that it waits for is under way, and has no answer yet."""
        call = self.until_a_note_is_urgent()
        for _ in range(20):
            if self.work().cut_waits:
                return call
        raise AssertionError("no cut waited")

    def deliver(self, call, text=NOTE):
        """Sends the call, and gives the provider's view of it."""
        self.now = max(self.now, call.due)
        assert self.engine.may_send(call, call.due)
        self.provider.script = lambda seen: Reply(text)
        status, answer, _ = self.provider.answer(seen := Seen(self.wire, call.body))
        assert status == 200, answer
        WIRES[self.wire].note(reply := ReplyState(), answer)
        self.call = self.engine.record_own(call, reply, status, call.due)
        return seen

    def with_a_note(self, text=NOTE):
        self.deliver(self.until_a_note_is_urgent(), text)
        return self.work()

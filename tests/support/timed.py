"""A conversation with pauses, in which Satchel's own calls go."""

from dataclasses import replace

from satchel.base.settings import Settings
from satchel.doors.relay import engine_request
from satchel.engine import FROM_TRANSCRIPTS
from satchel.formats.clients import UserChoices
from satchel.formats.wire import WIRES, ReplyState
from satchel.store import Changes, LearnedPauses
from support.api_replies import Reply
from support.chat import Chat, source
from support.provider import Seen

ANTHROPIC = "https://api.anthropic.com"
KEY, PLAN = {"x-api-key": "sk-ant-api03-dummy"}, {"authorization": "Bearer sk-ant-oat01-dummy"}
PROMPT = [400, 800] * 30  # the pauses of a user who is always back after one or two keep-alives


def teach(store, lengths, client="claude-code"):
    """Gives the user a past, with these pauses of every kind."""
    runs = ("attended answer", "attended tool", "unattended tool")
    learned = LearnedPauses(0, {f"{client} {run}": lengths for run in runs})
    store.commit(Changes(pauses={FROM_TRANSCRIPTS: learned}))


class Timed(Chat):
    """Goes by a request's headers, as the relay does, and plays the keep-alives of each pause."""

    def __init__(self, headers=KEY, origin=ANTHROPIC, past=PROMPT, **settings):
        super().__init__(model="claude-opus-5-6", settings=Settings.model_validate(settings))
        self.headers, self.origin = {"x-claude-code-session-id": "one", **headers}, origin
        self.system = source("prompt", 900)
        self.due, self.sent, self.choices = None, [], UserChoices()
        teach(self.engine.store, past)
        self.user("Go.")

    def send(self, reply=None):
        self.provider.script = lambda seen: reply or Reply("Done.")
        request = engine_request(
            "/v1/messages", self.headers, self.body(), now=self.now, provider=self.origin
        )
        self.prepared = self.engine.prepare(replace(request, user_choices=self.choices))
        status, answer, _ = self.provider.answer(Seen("messages", self.prepared.body))
        assert status == 200, answer
        WIRES["messages"].note(state := ReplyState(), answer)
        self.due = self.engine.record(self.prepared, state)
        return answer

    def pause(self, seconds, reply=None, status=200):
        self.now += seconds
        while (due := self.due) and due.due < self.now:
            self.sent.append(due.body)
            hit = ReplyState(due.likely_usage(self.seen.tokens))
            self.due = self.engine.record_own(due, reply or hit, status, due.due)
        return self

    @property
    def lifetimes(self):
        """Of the system prompt's breakpoint, and of the last message's."""
        body = self.seen.body
        marked = body["system"][0], body["messages"][-1]["content"][-1]
        return [block["cache_control"].get("ttl", "5m") for block in marked]

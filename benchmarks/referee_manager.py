"""Satchel as a manager for the referee: the proxy's engine, with the user's settings.

docs/benchmarks.md has the command.
"""

import sys
from dataclasses import replace

from satchel.base import settings
from satchel.doors.relay import engine_request
from satchel.engine import open_engine
from satchel.formats.wire import WIRES, ReplyState

WIRE = WIRES["messages"]
NOTE_SECONDS = 20  # how long a model is taken to need for a note
# No model answers, so these 600 tokens stand in for a note. They name nothing that a log must hold.
LINE = "- This line stands in for one that the model would write about its work here.\n"
HEADS = {"Decisions": 10, "Tried and dropped": 8, "Learned": 9, "State": 5, "Next": 4}
FILLER = "".join(f"{head}:\n{LINE * lines}" for head, lines in HEADS.items())


class Manager:
    def __init__(self, send, clock):
        self.send, self.clock = send, clock
        self.engine = open_engine(settings.load().settings, None, self.tell)
        self.call = None  # the next of the pause
        self.note = None  # one that is under way: its call, its reply and the request before it
        self.last_request = None

    def request(self, body, headers):
        now, provider = self.clock(), WIRE.own_origin
        self.catch_up(now)
        request = engine_request("/v1/messages", headers, body, now=now, provider=provider)
        prepared = self.engine.prepare(replace(request, allows_notes=True))
        reply = self.send(prepared.body)
        self.last_request = request
        self.call = self.engine.record(prepared, read(reply))
        return reply

    def tick(self):
        self.catch_up(self.clock())

    def catch_up(self, now):
        """Does what the proxy's timers would have done by now."""
        while (call := self.call) and (call.due <= now or call.is_urgent):
            self.call = None
            if not self.engine.may_send(call, call.due):
                break
            reply = read(self.send(call.body))
            if call.is_note:
                self.note = call, self.answer(call, reply), self.last_request
                self.call = call.following if call.is_urgent else None
            else:
                self.call = self.engine.record_own(call, reply, 200, call.due)
        if self.note and now >= self.note[0].due + NOTE_SECONDS:
            (call, reply, began_after), self.note = self.note, None
            following = self.engine.record_own(call, reply, 200, call.due)
            if began_after is self.last_request and not call.is_urgent:
                self.call = following

    def answer(self, call, reply):
        return replace(reply, parts=[FILLER])

    def tell(self, notice):
        print(notice, file=sys.stderr)


def read(reply):
    WIRE.note(state := ReplyState(), reply)
    return state


connect = Manager

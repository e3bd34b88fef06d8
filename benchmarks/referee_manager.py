"""Satchel as a manager for the referee: the proxy's engine, with the user's settings.

docs/benchmarks.md has the command.
"""

import sys

from satchel import settings
from satchel.engine import open_engine
from satchel.relay import engine_request
from satchel.wire import WIRES, ReplyState

WIRE = WIRES["messages"]


class Manager:
    def __init__(self, send, clock):
        self.send, self.clock, self.keep_alive = send, clock, None
        self.engine = open_engine(settings.load().settings, None, self.tell)

    def request(self, body, headers):
        now, provider = self.clock(), WIRE.own_origin
        request = engine_request("/v1/messages", headers, body, now=now, provider=provider)
        prepared = self.engine.prepare(request)
        while prepared.summary_call:
            prepared = self.engine.resume(prepared, ReplyState(error="no model is here"))
        reply = self.send(prepared.body)
        self.keep_alive = self.engine.record(prepared, read(reply))
        return reply

    def tick(self):
        due, now = self.keep_alive, self.clock()
        if due and now >= due.due and self.engine.may_send(due, now):
            reply = read(self.send(due.body))
            self.keep_alive = self.engine.record_keep_alive(due, reply, 200, now)

    def tell(self, notice):
        print(notice, file=sys.stderr)


def read(reply):
    WIRE.note(state := ReplyState(), reply)
    return state


connect = Manager

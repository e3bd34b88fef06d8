"""Satchel as a manager for the referee: the proxy's engine, with the user's settings.

docs/benchmarks.md has the command.
"""

import sys

from satchel import settings
from satchel.clients.profile import client_of
from satchel.engine import Request
from satchel.engine.home import open_engine
from satchel.wire import WIRES
from satchel.wire.base import ReplyState

WIRE = WIRES["messages"]


class Manager:
    def __init__(self, send, clock):
        self.send, self.clock = send, clock
        self.engine = open_engine(settings.load().settings, None, self.tell)

    def request(self, body, headers):
        client = client_of(headers)
        label = client.conversation_label(headers)
        request = Request(WIRE, body, self.clock(), label, frozen=True, client=client)
        prepared = self.engine.prepare(request)
        reply, progress = self.send(prepared.body), ReplyState()
        WIRE.note(progress, reply)
        self.engine.record(prepared, progress)
        return reply

    def tick(self):
        pass

    def tell(self, notice):
        print(notice, file=sys.stderr)


connect = Manager

"""Satchel as a manager for the referee: the proxy's engine, with the user's settings.

docs/benchmarks.md has the command.
"""

import sys
from dataclasses import replace

from satchel import settings
from satchel.engine.home import open_engine
from satchel.relay.relay import engine_request
from satchel.wire.base import ReplyState


class Manager:
    def __init__(self, send, clock):
        self.send, self.clock = send, clock
        self.engine = open_engine(settings.load().settings, None, self.tell)

    def request(self, body, headers):
        request = engine_request("/v1/messages", headers, body, now=self.clock())
        prepared = self.engine.prepare(replace(request, allows_own_calls=False))
        reply, progress = self.send(prepared.body), ReplyState()
        request.wire.note(progress, reply)
        self.engine.record(prepared, progress)
        return reply

    def tick(self):
        pass

    def tell(self, notice):
        print(notice, file=sys.stderr)


connect = Manager

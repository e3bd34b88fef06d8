"""The soak's provider: the tests' strict one, behind a gateway with faults and odd limits."""

import itertools
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from support import api_replies, api_rules
from support.api_replies import Reply
from support.notes import NOTE, asks_for_a_note
from support.provider import Provider


def refusal(status, words):
    return lambda handler, seen, _: handler.send_json(status, api_replies.error(seen.wire, words))


def overloaded_in_a_stream(handler, seen, _):
    """The server's own fault. An invalid request would be a refusal, and change the view."""
    event = api_replies.error(seen.wire, "busy")
    event["error"]["type"] = "overloaded_error"
    handler.send_events([event])


# Each befalls one request. The last two make the proxy send another view.
FAULTS = {
    "429": refusal(429, "busy"),
    "500": refusal(500, "busy"),
    "cut stream": lambda handler, _, events: handler.send_events(events[:1], finish=False),
    "stream error": overloaded_in_a_stream,
    "upstream drops": lambda handler, *_: setattr(handler, "close_connection", True),
    "client hangs up": lambda handler, *_: (time.sleep(0.5), refusal(500, "busy")(handler, *_)),
    "too long": refusal(400, "prompt is too long"),
    "void thinking": refusal(400, api_rules.BOUND),
}
CHANGE_THE_VIEW = ("too long", "void thinking")
# None says what is wrong, so no list of known phrases can help.
UNKNOWN_WORDS = ("Request rejected by policy E1042.", "Bad request.", "请求无法处理")


def _count(seen, *marks):
    return sum(piece.count(mark) for piece in seen.pieces for mark in marks)


def tokens(seen):
    return seen.tokens


def images(seen):
    return _count(seen, "image/png")


def thinking(seen):
    """Chat's is not counted, since DeepSeek refuses a request that lacks it."""
    return _count(seen, '"type": "thinking"', '"type": "reasoning"')


@dataclass
class Limit:
    """The gateway refuses each request of one conversation that has more than so much."""

    measure: Callable
    most: int
    words: str


def limits_just_passed(seen, words):
    """Limits that this view is over, and that a view with the newest step could still meet."""
    floors = {tokens: 4_000, images: 1, thinking: 1}
    limits = [Limit(measure, measure(seen) * 2 // 3, words) for measure in floors]
    return [limit for limit in limits if limit.most >= floors[limit.measure]]


@dataclass
class Ticket:
    """One request of a client: what is to become of it, and what the gateway saw of it."""

    reply: Reply
    fault: str | None = None
    limit: Limit | None = None
    views: list = field(default_factory=list)
    was_refused: bool = False


class Gateway(Provider):
    def __init__(self):
        super().__init__(lambda seen: self._ticket(seen).reply, binds_thinking=True, keep=1)
        self._tickets, self._ticket_numbers = WeakValueDictionary(), itertools.count()

    def expect(self, ticket):
        """Gives the header by which the request will be known."""
        number = str(next(self._ticket_numbers))
        self._tickets[number] = ticket
        return {"x-ticket": number}

    def _ticket(self, seen):
        """A request may come after its client has given it up."""
        if asks_for_a_note(seen):  # it has the headers of the request that it follows
            return Ticket(Reply(NOTE))
        return self._tickets.get(seen.headers.get("x-ticket")) or Ticket(Reply("Too late."))

    def next_fault(self, seen):
        ticket = self._ticket(seen)
        ticket.views.append(seen)
        fault, limit, ticket.fault = ticket.fault, ticket.limit, None
        if fault:
            ticket.was_refused |= fault in CHANGE_THE_VIEW
            return FAULTS[fault]
        if limit and limit.measure(seen) > limit.most:
            ticket.was_refused = True
            return refusal(400, limit.words)
        return None

"""One strict scripted provider for all three wires, on loopback, with faults to inject."""

import itertools
import json
import sys
import threading
from collections import deque
from dataclasses import dataclass, field
from functools import lru_cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import toktok
import zstandard

from satchel.base import models
from satchel.base.models import Usage
from satchel.base.settings import Settings
from support import api_replies, api_rules
from support.api_replies import Reply
from support.held_histories import HeldHistories, RefusedError

PATHS = {"/messages": "messages", "/responses": "responses", "/chat/completions": "chat"}


@lru_cache(maxsize=20_000)
def tokens_in(piece):
    return toktok.batch_count([piece.encode(errors="replace").decode()], "o200k_base", 1)[0]


@dataclass
class Seen:
    """A request as it arrived. Its `body` has any history that the server held put back."""

    wire: str | None
    body: dict | None
    path: str = ""
    headers: dict = field(default_factory=dict)
    raw: bytes = b""
    pieces: list = field(default_factory=list)
    tokens: int = 0
    cached: int = 0
    faults: list = field(default_factory=list)

    @property
    def text(self):
        return "\n".join(strings(self.body))

    @property
    def continues(self):
        return "previous_response_id" in self.body or "previous_message_id" in self.body.get(
            "thread", {}
        )

    def extends(self, earlier):
        return self.pieces[: len(earlier.pieces)] == earlier.pieces


def dollars_for(seen):
    """What an answered request to one of OpenAI's APIs cost, by the provider's own count."""
    model = models.describe(seen.body["model"], Settings())
    return model.dollars(model.cost(Usage(seen.tokens, read=seen.cached, output=20)))


def strings(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in strings(item)]
    return [value] if isinstance(value, str) else []


class Model:
    """The provider without HTTP: checks a request, models the cache, plays the script."""

    def __init__(self, script=None, window=10**9, thinks=False, binds_thinking=False, keep=None):
        self.script = script or (lambda seen: Reply("Done."))
        self.window = window
        self.thinks = thinks or binds_thinking
        self.binds_thinking = binds_thinking
        self.seen = deque(maxlen=keep)
        self.refused = []
        self.cache = set()
        self.strict_template = False
        self.counts = lambda seen: seen.tokens  # what the usage reports of a prompt
        self.held = HeldHistories()
        self.numbers = itertools.count(1)

    def answer(self, seen):
        """The status, the whole reply, and the same as stream events."""
        wire = seen.wire
        try:
            seen.body = body = self.held.whole(seen.body)
        except RefusedError as refusal:
            self.seen.append(seen)
            self.refused.append(refusal.code)
            return refusal.status, refusal.body, []
        seen.pieces = api_rules.prompt(wire, body)
        prefix = 0
        for piece in seen.pieces:
            prefix = hash((prefix, piece))
            seen.tokens += tokens_in(piece)
            seen.cached = seen.tokens if prefix in self.cache else seen.cached
        seen.faults = api_rules.faults(wire, body, self.binds_thinking)
        seen.faults += api_rules.template_faults(wire, body) if self.strict_template else []
        self.seen.append(seen)
        if seen.faults:
            self.refused += seen.faults
            return 400, api_replies.error(wire, seen.faults[0]), []
        if seen.tokens > self.window:
            self.refused.append("too long")
            return 400, api_replies.too_long(wire, seen.tokens, self.window), []
        self.cache.add(prefix)
        reply, number = self.script(seen), next(self.numbers)
        for at, call in enumerate(reply.calls):
            call.id = call.id or f"call_{number}_{at}"
        signature = self.thinks and (api_rules.sign(body) if wire == "messages" else "sealed")
        render = api_replies.RENDER[wire]
        counted = self.counts(seen)
        cached = seen.cached if counted == seen.tokens else 0
        whole, events = render(reply, number, body["model"], counted, cached, signature)
        self.held.keep(wire, body, whole)
        return 200, whole, events


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        provider = self.server.provider
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        path = self.path.partition("?")[0]
        counting = path.endswith("/count_tokens")
        route = path.removesuffix("/count_tokens")
        wire = next((wire for end, wire in PATHS.items() if route.endswith(end)), None)
        headers = {key.lower(): value for key, value in self.headers.items()}
        seen = Seen(wire, None, self.path, headers, raw)
        try:
            packed = headers.get("content-encoding") == "zstd"
            plain = zstandard.ZstdDecompressor().decompressobj().decompress(raw) if packed else raw
            seen.body = json.loads(plain)
        except ValueError:
            seen.wire = None
        if not seen.wire or counting:
            provider.others.append(seen)
            found = {"input_tokens": tokens_in(seen.text)} if counting else {"path": self.path}
            return self.send_json(200 if counting else 404, found)
        status, whole, events = provider.answer(seen)
        if fault := provider.next_fault(seen):
            return fault(self, seen, events)
        if status != 200 or not seen.body.get("stream"):
            return self.send_json(status, whole)
        if wire == "chat" and not seen.body.get("stream_options", {}).get("include_usage"):
            del events[-2]
        return self.send_events(events)

    do_GET = do_HEAD = do_DELETE = do_POST

    def send_json(self, status, value, headers=None):
        raw = json.dumps(value).encode()
        self.send_response(status)
        for key, text in {"content-type": "application/json", **(headers or {})}.items():
            self.send_header(key, text)
        self.send_header("content-length", str(len(raw)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(raw)

    def send_events(self, events, finish=True):
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("transfer-encoding", "chunked")
        self.end_headers()
        for event in events:
            raw = api_replies.event_bytes(event)
            self.wfile.write(b"%x\r\n%s\r\n" % (len(raw), raw))
        if finish:
            self.wfile.write(b"0\r\n\r\n")
        else:
            self.close_connection = True

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class Provider(Model):
    """A fault is a function of (handler, seen, events) that answers in the provider's place."""

    def __init__(self, *args, port=0, **kwargs):
        super().__init__(*args, **kwargs)
        self.faults = deque()
        self.others = []
        self.server = Server(("127.0.0.1", port), Handler)
        self.server.provider = self
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def next_fault(self, seen):
        return self.faults.popleft() if self.faults else None

    def __enter__(self):
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.server.shutdown()
        self.server.server_close()

"""The soak's client: one conversation, as Claude Code, Codex or OpenCode holds it, by the wire."""

import base64
import copy
import json
import re
import struct
import time
import zlib
from contextlib import closing
from http.client import HTTPConnection, HTTPException

import zstandard
from soak_gateway import FAULTS, UNKNOWN_WORDS, Ticket, limits_just_passed
from support import view_rules
from support.api_replies import Call, Reply
from support.chat import PATHS, History, broken_pointers, numbered, source
from support.serving import KEY

# For each wire: the user agent, and the header that names the conversation.
CLIENTS = {
    "messages": ("claude-cli/2.1.0 (external, cli)", "x-claude-code-session-id"),
    "responses": ("codex_cli_rs/0.100.0", "thread-id"),
    "chat": ("opencode/1.2.0", "x-opencode-session-id"),
}
ASKS_FOR_A_SUMMARY = {
    "messages": "CRITICAL: Respond with TEXT ONLY. Do NOT call any tools.",
    "responses": "You are performing a CONTEXT CHECKPOINT COMPACTION. Create a handoff summary.",
    "chat": "Here is the conversation so far:\n<conversation>\nFiles were read.\n</conversation>",
}
BEGINS_AGAIN = {
    "messages": "This session is being continued from a previous conversation. {}",
    "responses": "Another language model started to solve this problem. {}",
    "chat": "What did we do so far?",
}
OPENCODE_GOES_ON = (
    "Continue if you have next steps, or stop and ask for clarification if you are unsure how to "
    "proceed."
)
BAD_BODIES = {
    "not JSON": b"{",
    "too deep": b"[" * 999,
    "too large": zstandard.compress(b" " * 129 * 2**20),
}
ARCHIVE_FILE = re.compile(rb"\b[0-9a-f]{16}\.\w+")
GIVES_UP_AFTER_SECONDS = 60


def png(name):
    """A one-pixel picture that is unlike any other."""
    chunks = (
        b"IHDR" + struct.pack(">IIBBBBB", 1, 1, 8, 0, 0, 0, 0),
        b"tEXtTitle\0" + name.encode(),
        b"IDAT" + zlib.compress(b"\0\0"),
        b"IEND",
    )
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in chunks
    )


class Client(History):
    def __init__(self, soak, wire, name, parent=None):
        super().__init__(wire, "claude-opus-5-6" if wire == "messages" else None)
        self.soak, self.name, self.steps = soak, name, 0
        agent, session = CLIENTS[wire]
        self.headers = {"authorization": f"Bearer {KEY}", "user-agent": agent, session: name}
        if parent and wire == "messages":
            self.headers |= {session: parent.headers[session], "x-claude-code-agent-id": name}
        self.typed, self.originals = [], []  # in the history as it stands
        self.typed_before = []  # in histories that the client has compacted
        self.view = self.limit = self.unanswered = None
        self.origin = None  # of a fork, while the two have the same history
        self.say(f"Work on {name}.")

    # What the user and the agent do.

    def say(self, text):
        self.user(text).typed.append(text)

    def work(self, call, output):
        self.steps += 1
        call.id = f"call_{self.name}_{self.steps}"
        self.take(self.ask(Reply(calls=[call])))
        self.results([call], [output])
        self.originals += [output] if isinstance(output, str) else []

    def read(self, lines):
        name = f"{self.name}_{self.steps}"
        self.work(Call("Read", {"file_path": f"/src/{name}.py"}), numbered(source(name, lines)))

    def answer(self):
        self.steps += 1
        self.take(self.ask(Reply(f"Part {self.steps} of {self.name} is done.")))

    def next_turn(self):
        self.answer()
        self.say(f"Never rename the table {self.name}_{self.steps}.")

    def paste_a_picture(self):
        self.next_turn()
        picture = png(f"pasted in {self.name}_{self.steps}")
        content = view_rules.blocks(self.messages[-1]["content"])
        self.messages[-1]["content"] = [self._block_of(picture), *content]
        self.originals.append(picture)

    def read_a_picture(self):
        if self.wire == "chat":  # its tool results hold only text
            self.paste_a_picture()
            return
        path = f"/shots/{self.name}_{self.steps}.png"
        self.work(Call("Read", {"file_path": path}), [self._block_of(png(path))])
        self.originals.append(png(path))

    def fork(self, name):
        twin = copy.copy(self)
        twin.name, twin.headers = name, self.headers | {CLIENTS[self.wire][1]: name}
        twin.messages, twin.originals = list(self.messages), list(self.originals)
        twin.typed, twin.typed_before, twin.unanswered = list(self.typed), [], None
        twin.origin = self
        return twin

    def compact(self):
        self.finish()
        if self.wire == "chat":
            self.messages = []
        self.user(ASKS_FOR_A_SUMMARY[self.wire])
        chore = {"x-claude-code-request-class": "compaction"} if self.wire == "messages" else {}
        summary = f"Summary: {self.name} has read files for {self.steps} steps."
        reply, _ = self._insist(Reply(summary), chore)
        self.typed_before += self.typed
        self.messages, self.typed, self.originals = [], [], []
        self.view = self.limit = None
        self.user(BEGINS_AGAIN[self.wire].format(summary))
        if self.wire == "chat":
            self.take(reply)
            self.user(OPENCODE_GOES_ON)

    def finish(self):
        """Ends the turn, and checks that nothing in the history is lost."""
        self.answer()
        self._find("lost originals", self.originals)
        self._find("lost typed words", self.typed)
        if not self.soak.proxy.store_damaged:  # the store had the only copy
            self._find("lost typed words", self.typed_before)

    # What befalls it.

    def meet_a_limit(self, chance):
        words = chance.choice(UNKNOWN_WORDS)
        if self.view and not self.limit and (limits := limits_just_passed(self.view, words)):
            self.limit = chance.choice(limits)
            self.soak.count(f"unknown refusal of {self.limit.measure.__name__}")

    def meet_a_fault(self, chance):
        """Sends one request that goes wrong. The next is its retry."""
        fault = chance.choice([*FAULTS, *BAD_BODIES, "compressed"])
        self.soak.count(fault)
        ticket = Ticket(Reply("Nobody reads this."), fault if fault in FAULTS else None)
        raw, packed = json.dumps(self.body() | {"stream": True}), {"content-encoding": "zstd"}
        if fault in BAD_BODIES:
            status, _ = self._post(BAD_BODIES[fault], packed if fault == "too large" else {})
            if status == 500:
                self.soak.report("failures not injected", f"a body that is {fault} got a 500")
        elif fault == "compressed":
            self._send(ticket, zstandard.compress(raw.encode()), packed)
        else:
            self._send(ticket, raw, {}, seconds=0.3 if fault == "client hangs up" else 120)

    # Requests, and the checks on each.

    def ask(self, reply):
        answer, view = self._insist(reply, {})
        before, self.view = self.view, view
        is_cut = before and not view.extends(before)
        if is_cut or not before or any(".txt" in p for p in view.pieces[len(before.pieces) :]):
            for path in broken_pointers(view.text):
                self._report("lost originals", f"{path} is missing or of another size")
        if is_cut:
            self.soak.count("cuts checked")
            for rule in view_rules.broken(self.body(), view.body):
                self._report("broken view rules", rule)
            self._find("lost typed words", self.typed)
        return answer

    def _insist(self, reply, headers):
        """The answer and its view. One refusal may reach the client, but its retry must succeed."""
        raw, refusals, began = json.dumps(self.body()), 0, time.monotonic()
        while time.monotonic() < began + GIVES_UP_AFTER_SECONDS:
            ticket, sent = Ticket(reply, limit=self.limit), time.monotonic()
            status, text = self._send(ticket, raw, headers)
            if status == 200:
                self.unanswered = self.origin = None
                self.soak.request_done()
                return json.loads(text), ticket.views[-1]
            if self.soak.proxy.was_troubled_since(sent):
                time.sleep(0.2)
            elif not ticket.was_refused:
                self._report("failures not injected", f"{status} {text[:200]}")
                time.sleep(0.2)
            elif (refusals := refusals + 1) == 1:
                self.soak.count("refusals that reached the client")
            else:
                measure, most = self.limit.measure, self.limit.most
                had = [measure(view) for view in ticket.views]
                self._report("stuck conversations", f"{measure.__name__} {had} over {most}")
                self.limit = None  # so that the rest of the soak can go on
        raise TimeoutError(f"no answer: {status} {text[:200]}")

    def _send(self, ticket, raw, headers, seconds=120):
        """Checks that a retry gets the view of the request that it repeats."""
        proxy = self.soak.proxy
        kills = proxy.kills
        response = self._post(raw, headers | self.soak.gateway.expect(ticket), seconds)
        for view in ticket.views:
            for fault in view.faults:
                self._report("invalid requests", f"{self.model}: {fault}")
        if ticket.views and self.unanswered and self.unanswered[0] != ticket.views[0].pieces:
            # A view that the store could not take lives in memory, and is lost with the process.
            if self.unanswered[1] < proxy.kills:
                self.soak.count("retries decided anew after a store fault and a kill")
            else:
                self._report("changed retries", "a retry got another view")
        if ticket.was_refused and self.origin:  # then the origin's view has been refused too
            self.origin.unanswered = None
        # A request with no reply before it is decided anew each time, to get today's memory.
        if ticket.was_refused or not self.view:
            self.unanswered = None
        elif ticket.views:
            lost_after = kills if proxy.has_had_a_fault else float("inf")
            self.unanswered = ticket.views[-1].pieces, lost_after
        return response

    def _post(self, raw, headers, seconds=120):
        """The status and the body. The status is None if the connection failed."""
        with closing(HTTPConnection("127.0.0.1", self.soak.proxy.port, seconds)) as connection:
            try:
                connection.request("POST", PATHS[self.wire], raw, self.headers | headers)
                response = connection.getresponse()
                return response.status, response.read().decode(errors="replace")
            except (OSError, HTTPException) as error:
                return None, repr(error)

    def _find(self, kind, wanted):
        """Each text or picture must be in the view, or in a file that the view leads to."""
        shown = self.view.text
        hidden = [
            item
            for item in wanted
            if (item if isinstance(item, str) else base64.b64encode(item).decode()) not in shown
        ]
        kept = self._files_behind(shown) if hidden else b""
        for item in hidden:
            if (item.encode() if isinstance(item, str) else item) not in kept:
                self._report(kind, repr(item[:80]))

    def _files_behind(self, text):
        files, due = {}, ARCHIVE_FILE.findall(text.encode(errors="replace"))
        folders = list(self.soak.proxy.home.glob("archive/*/"))
        while due:
            if (name := due.pop()) not in files:
                paths = [folder / name.decode() for folder in folders]
                files[name] = b"".join(path.read_bytes() for path in paths if path.exists())
                due += ARCHIVE_FILE.findall(files[name])
        return b"\n".join(files.values())

    def _report(self, kind, detail):
        where = f"request {self.soak.counts['requests']}, {self.name} on {self.wire}"
        self.soak.report(kind, f"{where}, step {self.steps}: {detail}")

    def _block_of(self, picture):
        data = base64.b64encode(picture).decode()
        url = f"data:image/png;base64,{data}"
        if self.wire == "responses":
            return {"type": "input_image", "image_url": url}
        if self.wire == "chat":
            return {"type": "image_url", "image_url": {"url": url}}
        inline = {"type": "base64", "media_type": "image/png", "data": data}
        return {"type": "image", "source": inline}

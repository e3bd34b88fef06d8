"""The histories that a provider holds, with the rules of Anthropic's threads and OpenAI's ids."""

import json
from collections import deque

from support.api_rules import unmarked

FIXED = ("model", "tool_choice", "thinking", "context_management", "output_config", "cache_control")


class RefusedError(Exception):
    def __init__(self, status, code):
        self.status, self.code = status, code
        detail = {"type": "invalid_request_error", "message": "No.", "code": code}
        self.body = {"type": "error", "error": {**detail, "details": {"error_code": code}}}


def entries(given):
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


def in_order(value):
    """The API compares no order of keys, and the SDK replays a reply in an order of its own."""
    return json.loads(json.dumps(value, sort_keys=True))


class HeldHistories:
    def __init__(self):
        self.latest = deque(maxlen=8)  # each reply's id, with the history up to it
        self.continued = set()

    def whole(self, body):
        """The request as the model gets it."""
        thread = body.get("thread") or {}
        if previous := body.get("previous_response_id"):
            earlier = self._find(previous, RefusedError(400, "previous_response_not_found"))
            return {**body, "input": earlier["input"] + entries(body["input"])}
        if not thread:
            return body
        body = {**body, "messages": in_order(body["messages"])}
        if thread["type"] == "create":
            return body
        previous = thread["previous_message_id"]
        earlier = self._find(previous, RefusedError(404, "thread_not_found"))
        if previous in self.continued:
            raise RefusedError(400, "thread_already_continued")
        if "system" in body or "tools" in body:
            raise RefusedError(400, "system and tools come from the thread")
        if any(body.get(name) != earlier.get(name) for name in FIXED):
            raise RefusedError(400, "thread_fingerprint_mismatch")
        head = {name: earlier[name] for name in ("system", "tools") if name in earlier}
        return {**body, **head, "messages": unmarked(earlier["messages"]) + body["messages"]}

    def keep(self, wire, body, reply):
        if thread := body.get("thread"):
            self.continued.add(thread.get("previous_message_id"))
            said = in_order({"role": "assistant", "content": reply["content"]})
            self.latest.append((reply["id"], {**body, "messages": [*body["messages"], said]}))
        elif wire == "responses" and body.get("store") is not False:
            self.latest.append((reply["id"], {"input": entries(body["input"]) + reply["output"]}))

    def expire(self):
        self.latest.clear()

    def _find(self, reply_id, refusal):
        if reply_id not in dict(self.latest):
            raise refusal
        return dict(self.latest)[reply_id]

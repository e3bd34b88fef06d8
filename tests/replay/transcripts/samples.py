"""Small transcripts in each client's own format."""

START = 1_767_225_600


def stamp(second):
    return f"2026-01-01T00:{second // 60:02}:{second % 60:02}.000Z"


def text(words):
    return {"type": "text", "text": words}


def call(call_id):
    return {"type": "tool_use", "id": call_id, "name": "Read", "input": {"file_path": "a.py"}}


class Claude:
    """Writes lines a second apart, each a child of the one before unless `parent` is given."""

    def __init__(self):
        self.lines = []
        self.last = None

    def line(self, kind, parent=..., **fields):
        uuid = f"u{len(self.lines)}"
        parent = self.last if parent is ... else parent
        head = {"type": kind, "uuid": uuid, "parentUuid": parent, "sessionId": "s1"}
        self.lines.append(head | {"timestamp": stamp(len(self.lines))} | fields)
        self.last = uuid
        return uuid

    def user(self, content, **fields):
        return self.line("user", message={"role": "user", "content": content}, **fields)

    def result(self, call_id, content, **fields):
        block = {"type": "tool_result", "tool_use_id": call_id, "content": content}
        return self.user([block], **fields)

    def reply(self, reply_id, block, model="claude-opus-4-5", usage=None, **fields):
        usage = usage or {"input_tokens": 10, "output_tokens": 1}
        body = {"id": reply_id, "model": model, "content": [block], "usage": usage}
        return self.line("assistant", message=body, **fields)


class Codex:
    def __init__(self):
        self.lines = []
        self.total = 0
        self.line("session_meta", id="t1", base_instructions={"text": "You are Codex."})
        self.line("turn_context", model="gpt-5.5")

    def line(self, kind, **payload):
        self.lines.append({"timestamp": stamp(len(self.lines)), "type": kind, "payload": payload})

    def item(self, kind, **fields):
        self.line("response_item", type=kind, **fields)

    def say(self, role, words):
        self.line("response_item", **said(role, words))

    def call(self, call_id):
        self.item("function_call", call_id=call_id, name="shell", arguments="{}")

    def output(self, call_id):
        self.item("function_call_output", call_id=call_id, output=f"out {call_id}")

    def usage(self, tokens, repeat=False, **more):
        self.total += 0 if repeat else tokens
        last = {"input_tokens": tokens, "output_tokens": 5} | more
        info = {"total_token_usage": {"total_tokens": self.total}, "last_token_usage": last}
        self.line("event_msg", type="token_count", info=info)


def said(role, words):
    return {"type": "message", "role": role, "content": [{"type": "input_text", "text": words}]}


class OpenCode:
    def __init__(self):
        self.messages = []

    def add(self, role, parts, **info):
        number = len(self.messages)
        head = {"id": f"m{number:03}", "role": role, "time": {"created": (START + number) * 1000}}
        self.messages.append({"info": head | info, "parts": list(parts)})
        return head["id"]

    def user(self, *parts, **info):
        return self.add("user", parts, **info)

    def reply(self, *parts, **info):
        tokens = {"input": 10, "output": 2, "cache": {"read": 100, "write": 20}}
        return self.add("assistant", parts, **{"modelID": "claude", "tokens": tokens} | info)

    def export(self):
        return {"info": {"id": "ses_1"}, "messages": self.messages}


def tool(call_id, status="completed", **state):
    state = {"status": status, "input": {"filePath": "a.py"}} | state
    return {"type": "tool", "tool": "read", "callID": call_id, "state": state}


def claude_sample(words="go"):
    log = Claude()
    log.user(words)
    log.line("attachment", attachment={"type": "skill_listing", "content": "skills"})
    log.line("attachment", rendered=[{"content": "date"}], renderedRole="system")
    log.reply("m1", call("a"))
    result = log.result("a", [text(words)])
    last = log.reply("m2", text("done"))
    kept = {"headUuid": result, "tailUuid": last, "anchorUuid": "u7"}
    log.line("system", None, subtype="compact_boundary", compactMetadata={"preservedSegment": kept})
    log.user("summary")
    log.user("more")
    log.reply("m3", text("done"))
    return log.lines


def codex_sample(words="go"):
    log = Codex()
    log.say("user", words)
    log.call("a")
    log.usage(10)
    log.output("a")
    log.say("assistant", "done")
    log.usage(20)
    log.line("compacted", message="So: done", replacement_history=[said("user", words)])
    log.say("user", "oops")
    log.line("event_msg", type="thread_rolled_back", num_turns=1)
    log.say("assistant", "done")
    log.usage(5)
    return log.lines


def opencode_sample(words="go"):
    log = OpenCode()
    first = log.user(text(words))
    log.reply({"type": "reasoning", "text": "hm"}, tool("a", output=words, time={"compacted": 1}))
    log.user({"type": "compaction", "tail_start_id": first})
    log.reply(text("summary"), summary=True)
    log.reply(text("done"))
    return [log.export()]


def opencode2_sample(words="go"):
    def reply(*content):
        tokens = {"input": 10, "output": 20, "reasoning": 7, "cache": {"read": 100, "write": 5}}
        return {"type": "assistant", "model": {"id": "m"}, "tokens": tokens, "content": [*content]}

    def call(name, **state):
        return {"type": "tool", "id": name, "name": "read", "state": {"input": {}, **state}}

    image = {"type": "file", "mime": "image/png", "uri": "data:image/png;base64,AAAA"}
    messages = [
        {"type": "user", "text": words, "files": [{"mime": "image/png", "data": "AAAA"}]},
        reply(
            {"type": "reasoning", "text": "hm", "native": {"signature": "s"}},
            call("a", status="completed", content=[text("A"), text("B")]),
            call("b", status="error", error={"type": "tool.execution", "message": "No"}),
            call("c", status="completed", content=[image]),
        ),
        {"type": "system", "text": "New tools"},
        {"type": "shell", "command": "ls", "output": {"output": "a.py"}},
        reply(text("done")),
        {"type": "idle"},
        reply() | {"type": "compaction", "status": "completed", "summary": "summary"},
        {"type": "synthetic", "text": "news"},
        reply(text("done")),
    ]
    for number, message in enumerate(messages):
        message |= {"id": f"msg_{9 - number}", "time": {"created": (START + number) * 1000}}
    return [{"info": {"id": "ses_1", "projectID": "p"}, "messages": messages}]


class Pi:
    """Each entry follows the last, unless it is given a `parentId`."""

    def __init__(self):
        self.lines = [{"type": "session", "version": 3, "id": "s", "cwd": "/shop"}]

    def entry(self, kind, **fields):
        number = len(self.lines)
        place = {"id": f"e{number}", "parentId": f"e{number - 1}" if number > 1 else None}
        self.lines.append({"type": kind, "timestamp": stamp(number), **place, **fields})
        return place["id"]

    def user(self, words, **fields):
        return self.entry("message", message={"role": "user", "content": words}, **fields)

    def reply(self, words, *calls, **fields):
        made = [{"type": "toolCall", "id": id_, "name": "read", "arguments": {}} for id_ in calls]
        usage = {"input": 1, "cacheRead": 20, "cacheWrite": 300, "cacheWrite1h": 100, "output": 5}
        reply = {"role": "assistant", "content": [text(words), *made], "usage": usage}
        reply |= {"model": "claude-opus-4-5", "timestamp": 1000 * (START + len(self.lines))}
        return self.entry("message", message=reply | fields)

    def result(self, call_id, words):
        result = {"role": "toolResult", "toolCallId": call_id, "content": [text(words)]}
        return self.entry("message", message=result)


def pi_sample(words="go"):
    log = Pi()
    log.user(words)
    kept = log.reply("Reading.", "a")
    log.result("a", words)
    log.entry("compaction", summary="summary", firstKeptEntryId=kept)
    log.reply("done")
    return log.lines

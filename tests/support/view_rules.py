"""The five rules of a view, checked on a request's JSON. Written apart from Satchel's own code.

`conftest.py` applies them to every request that any test sends through an engine.
"""

import json
import re
from dataclasses import dataclass, field

from support.api_rules import blocks

_COPY = re.compile(
    r"\[Satchel: here is [\w ]+? of \S*?([^/\s]+) as (?:of step|it is on disk)[^\n]*\]\n"
)
_NUMBERED = re.compile(r"(\d+)\t(.*)")
_COMPACTED = re.compile(
    "This session is being continued|Another language model started|What did we do so far"
)
_BRIDGE = "(I will go on after the next message.)"
_STAND_INS = {"(Thinking left out.)", _BRIDGE}
_LONG_LINE = 30


@dataclass
class Reply:
    texts: list = field(default_factory=list)
    calls: dict = field(default_factory=dict)  # id: its name and arguments, as text
    results: dict = field(default_factory=dict)  # by id, those that follow it
    after: list = field(default_factory=list)  # texts in the user's or system's role that follow it


def strings(value):
    if isinstance(value, str) and value.startswith("{"):
        try:
            value = json.loads(value)
        except (ValueError, RecursionError):
            return [value]
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in strings(item)]
    return [value] if isinstance(value, str) else []


def _pieces(body):
    """Each block of any wire as (role, id, text), where the role may be "call" or "result"."""
    for entry in body.get("messages") or body.get("input"):
        kind, role = entry.get("type") or "", entry.get("role")
        if kind.endswith(("_call", "program")):
            yield "call", entry.get("call_id"), "\n".join(strings({"id": ""} | entry | {"id": ""}))
        elif kind.endswith("_output"):
            yield "result", entry.get("call_id"), _text(entry.get("output"))
        elif role == "tool":
            yield "result", entry["tool_call_id"], _text(entry["content"])
        elif role:
            for block in blocks(entry.get("content")):
                if block.get("type") == "tool_use":
                    yield "call", block["id"], "\n".join([block["name"], *strings(block["input"])])
                elif block.get("type") == "tool_result":
                    yield "result", block["tool_use_id"], _text(block.get("content"))
                elif block.get("text"):
                    yield role, "", block["text"]
            for call in entry.get("tool_calls") or ():
                yield "call", call["id"], "\n".join(strings(call))


def _text(content):
    if isinstance(content, str):
        return content
    parts = content if isinstance(content, list) else []
    return "\n".join(part.get("text") or part.get("stdout") or "" for part in parts)


def replies(body):
    """The first is empty, and holds what opens the conversation."""
    found, replying = [Reply()], False
    for role, id_, text in _pieces(body):
        if role in ("assistant", "call") and not replying:
            found.append(Reply())
        replying = role in ("assistant", "call")
        if role == "assistant":
            found[-1].texts.append(text)
        elif role == "call":
            found[-1].calls[id_] = text
        elif role == "result":
            found[-1].results[id_] = text
        else:
            found[-1].after.append(text)
    return found


def broken(log_body, view_body):
    """The rules that the view breaks, each with its evidence."""
    log, view = replies(log_body), replies(view_body)
    if view[-1].texts == [_BRIDGE]:
        view[-2].after += view[-1].after
        del view[-1]
    written = [text for reply in view for text in reply.after if "<satchel-state>" in text]
    packs = [p for text in written for p in re.findall(r"(?s)<satchel-state>.*?</satchel-s", text)]
    packs = [pack for pack in packs if "Satchel's note" in pack]
    return [
        *_good_examples(log, view),
        *(fault for pack in packs for fault in _facts(log, pack)),
        *_files_once(log, view),
        *_newest_step_stays(log, view),
        *_roles_hold(log, view),
    ]


def _good_examples(log, view):
    """Rule 1: replies are the model's own and whole, and a report follows one of its own calls."""
    at = len(log)
    places = []
    for reply in reversed(view[1:]):
        same = (n for n in range(at - 1, 0, -1) if _same(log[n], reply))
        if (place := next(same, None)) is None:
            if not _STAND_INS.issuperset(reply.texts):
                yield f"1: a reply is made up, cut short or out of order: {reply.texts}"
            continue
        places.append(at := place)
    shown = set(places)
    for place in places:
        work = []
        while not log[place].calls and place - len(work) > 1 and log[place - len(work) - 1].calls:
            work.append(place - len(work) - 1)
        # A reply whose words recur could stand for any of its twins.
        twins = sum(_same(other, log[place]) for other in log) if work else 0
        if twins == 1 and shown.isdisjoint(work):
            yield f"1: a report of work has none of its calls in view: {log[place].texts}"


def _same(one, other):
    return (one.texts, one.calls) == (other.texts, other.calls)


def _facts(log, pack):
    """Rule 2, as far as the log alone can tell: what the pack quotes is in the log."""
    said = " ".join(" ".join(text for reply in log for text in reply.after).split())
    called = " ".join(" ".join(text for reply in log for text in reply.calls.values()).split())
    lines = pack.split("\n")
    goal = re.search(r'(?s)latest message(?::|, which begins) "(.*?)…?"', pack)
    restored = _COMPACTED.search(said)  # then the goal may be from before the log
    if goal and not restored and not _quoted(" ".join(goal[1].split()).lstrip("/"), said):
        yield f"2: the goal is not the user's words: {goal[1]!r}"
    for line in (line for line in lines if re.match(r"(?:- |Running: )`", line)):
        command = re.search(r"`(.*?)…?`", line)[1].replace("<-/", "</")
        if not _quoted(command, called + " ".join(" ".join(r.texts) for r in log)):
            yield f"2: no call ran {command!r}"


def _quoted(text, source):
    return all(word in source for word in text.split()[:-1] or text.split()) or "masked" in text


def _files_once(log, view):
    """Rule 3: a file has one copy, in the result of a call on it, and its lines are whole."""
    calls = {id_: text for reply in view for id_, text in reply.calls.items()}
    copies, source = set(), None
    for id_, text in (pair for reply in view for pair in reply.results.items()):
        for copy in _COPY.finditer(text):
            source = source or "\n".join(
                text for reply in log for text in (*reply.calls.values(), *reply.results.values())
            )
            if copy[1] not in calls[id_]:
                yield f"3: {copy[1]} is shown in the result of a call on something else"
            if (copy[1], calls[id_]) in copies:
                yield f"3: {copy[1]} is shown twice"
            copies.add((copy[1], calls[id_]))
            rows = text[copy.end() :].partition("[Satchel:")[0].split("\n")
            numbers = [int(match[1]) for row in rows if (match := _NUMBERED.fullmatch(row))]
            is_of_one_moment = " as of steps " not in copy[0]
            if is_of_one_moment and numbers != sorted(set(numbers)):
                yield f"3: lines of {copy[1]} are repeated or out of order"
            if any("…" in row and row != "…" and row.split("\t")[-1] not in source for row in rows):
                yield f"3: part of a line of {copy[1]} is shown"


def _newest_step_stays(log, view):
    """Rule 4, at its least: the calls that were just made are in view, with their results."""
    if log[-1].calls and (log[-1].calls, log[-1].results.keys()) != (
        view[-1].calls,
        view[-1].results.keys(),
    ):
        yield "4: the newest step is not in view"


def _roles_hold(log, view):
    """Rule 5: no line that only a tool printed stands outside a tool result."""
    given = {text for reply in log for text in reply.after}
    added = "\n".join(text for reply in view for text in reply.after if text not in given)
    if "<satchel-state>" not in added:
        return
    own = "\n".join(text for r in log for text in (*r.after, *r.texts, *r.calls.values()))
    results = (text for reply in log for text in reply.results.values())
    for line in {line.strip() for text in results for line in text.split("\n")}:
        if len(line) >= _LONG_LINE and line in added and line not in own:
            yield f"5: tool output stands outside a result: {line!r}"

"""Odd inputs for Satchel's own parsers, for `tests/test_fuzz.py` and `benchmarks/fuzz.py`.

A parser here takes one text, and raises only if it has a fault.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from random import Random
from typing import Any, NamedTuple

from replay.transcripts.samples import claude_sample, codex_sample, opencode_sample

from satchel.agent.apis import APIS
from satchel.context.facts import lines as known
from satchel.context.facts.files import Files
from satchel.context.facts.passages import passages_of
from satchel.context.items import (
    Act,
    Action,
    Change,
    Exchange,
    FilePart,
    Item,
    Kind,
    Outcome,
    Range,
    Step,
)
from satchel.distill import distill, failure_line, verdict_line
from satchel.formats.clients import calls, client_named, messages, results
from satchel.formats.wire import WIRES
from satchel.formats.wire.sse import UNKNOWN_SHAPE, Events
from satchel.memory.document import Document
from satchel.text.paragraphs import paragraphs
from support.transcript_fuzzing import lines_of, play_damaged, read_export, runs_in

CLIENT = client_named("generic")  # it has the forms of every client
COMMON = [*" \n\t\r\"'`\\/.:-_=#*,;|$<>()[]{}a1A", "\n\n", "\r\n", "word ", "北京", "\ufeff", "\0"]


class Shape(NamedTuple):
    """An input that can be made in any size, by repeating its middle."""

    opening: str
    middle: str
    ending: str

    def text(self, chars: int) -> str:
        return self.opening + self.middle * (chars // len(self.middle)) + self.ending


class Parser(NamedTuple):
    parse: Callable[[str], object]
    words: str  # what it looks for, with `¦` between them

    def shape(self, random: Random) -> Shape:
        return Shape(self.noise(random, 0, 2), self.noise(random, 1, 3), self.noise(random, 0, 2))

    def noise(self, random: Random, least: int, most: int) -> str:
        """So many pieces, each one of its words or a common character."""
        pools = random.choices([self.words.split("¦"), COMMON], k=random.randint(least, most))
        return "".join(map(random.choice, pools))


def follow_stream(text: str) -> None:
    data = text.encode()
    for wire in WIRES.values():
        events = Events(wire)
        passed = b"".join(events.feed(data[at : at + 61]) for at in range(0, len(data), 61))
        assert data.startswith(passed)
        events.end("the end")
        assert isinstance(events.progress.text, str)
        assert isinstance(events.progress.first_call, str)


def follow_events(text: str) -> None:
    """The text seeds events that have the wires' own keys, with values of any type."""
    random = Random(text[:200])
    keys = "type delta content_block content text id index usage message choices tool_calls item"
    keys += " output response error call_id input_tokens prompt_tokens function finish_reason"
    names = "message text tool_use function_call content_block_start content_block_delta"
    leaves = [*names.split(), "response.output_item.done", None, True, 0, -1, 1e999, 10**30]

    def value(depth: int) -> Any:
        if depth == 0 or random.random() < 0.3:
            return random.choice(leaves)
        fields = {key: value(depth - 1) for key in random.sample(keys.split(), 6)}
        return random.choice([fields, [fields]])

    events = [value(3) for _ in range(5)]
    follow_stream("".join(f"data: {json.dumps(event)}\n\n" for event in events))
    for api in APIS.values():
        with suppress(*UNKNOWN_SHAPE):
            api.reply(events)


def read_call(tool: str, argument: str, opening: str = "") -> Callable[[str], object]:
    return lambda text: calls.action_of(tool, {argument: opening + text}, CLIENT)


def read_result(text: str) -> None:
    call = Item(Kind.CALL, (0, 0), name="bash")
    result = Item(Kind.RESULT, (1, 0), results.plain_text(text, CLIENT))
    for command in ("cat -n a.py", "make | tail && git commit", "grep a b"):
        action = calls.action_of("bash", {"command": command}, CLIENT)
        results.outcome_of(call, action, result, CLIENT)


def read_parts(text: str) -> None:
    """One range for each line, as well as one for all."""
    for count in (1, text.count("\n")):
        ranges = tuple(Range("a.py", n + 1, n + 1, numbered=False) for n in range(count))
        results.parts_in(text, ranges, trimmed=False)


def read_message(text: str) -> None:
    notice = Item(Kind.NOTICE, (0, 0), text)
    messages.speech_of(text, Step(0), CLIENT)
    messages.is_transient(text, CLIENT)
    messages.fenced_command(text)
    list(messages.job_reports(notice, CLIENT))


def file_after(text: str, *changes: Change) -> Any:
    """The file `a`, read with this text and then edited by one call."""
    item, part = Item(Kind.RESULT, (0, 0), text), FilePart("a", 1, tuple(text.split("\n")))
    read = Exchange(1, item, item, Action(Act.READ, "", ("a",)), Outcome(parts=(part,)))
    edit = Exchange(2, item, item, Action(Act.EDIT, "", ("a",), changes=changes), Outcome())
    return Files([read, edit], "", will_confirm=False).all[0]


def edit_file(text: str) -> None:
    lines = text.split("\n")
    half = lines[: len(lines) // 2]
    for changes in (
        [Change("a", text[:2] or "a", "b", everywhere=True)],
        [Change("a", "\n".join([*half, "unseen"]), "b")],
        [Change("a", line, f"{line}\nb") for line in half],
    ):
        file = file_after(text, *changes)
        passages_of(known.in_the_log(file))
        assert all(
            lines[x.number - 1] == x.text for b in known.on_the_disk(file, lines, []) for x in b
        )


def split_file(text: str) -> None:
    blocks = known.in_the_log(file_after(text))
    assert [line for passage in passages_of(blocks) for line in passage.lines] == blocks[0]


def split_paragraphs(text: str) -> None:
    assert "".join(paragraph.text for paragraph in paragraphs(text)) == text


def distill_output(text: str) -> None:
    assert len(distill(text, 2_000).text) <= min(len(text), 2_000)
    failure_line(text)
    verdict_line(text)


PARSERS = {
    "stream": Parser(
        follow_stream,
        'data: ¦data: [DONE]\n\n¦event: error\n¦{"type":¦"message"}'
        '¦data: {"delta":{"text":"a"}}\n\n',
    ),
    "events": Parser(follow_events, "a¦b¦c"),
    "claude-code": Parser(runs_in, "¦".join(lines_of(claude_sample()))),
    "codex": Parser(
        lambda text: runs_in(lines_of(codex_sample())[0] + text), "¦".join(lines_of(codex_sample()))
    ),
    "opencode": Parser(
        read_export, "¦".join(f"{json.dumps(each)}," for each in opencode_sample()[0]["messages"])
    ),
    "replay": Parser(play_damaged, "a¦b¦c"),
    "patch": Parser(
        read_call("apply_patch", "input", "*** Begin Patch\n"),
        "*** Add File: a\n¦*** Update File: a\n¦*** Delete File: ¦*** Move to: b\n¦@@\n¦+a\n¦-a\n"
        "¦\n*** End Patch",
    ),
    "script": Parser(
        read_call("exec", "input"),
        'cmd:¦cmd: "ls"¦cmd: "cd a"¦workdir:¦*** Begin Patch¦\\"¦\\\'¦\\`¦\\ud83d¦text(¦text(await '
        "¦write_stdin({¦session_id",
    ),
    "shell": Parser(
        read_call("bash", "command"),
        'cat ¦cat a.py;¦sed -n ¦1,2p;¦git ¦-C ¦cd a;¦cd ¦<<E\n¦<<¦\nE\n¦a=$a$a;¦a=b;¦$a¦\\"¦ && '
        "¦|tee a.py¦ > a.py¦rm ¦fmt¦a.py ¦black ¦|a",
    ),
    "result": Parser(
        read_result,
        'Exit code 1\n¦Output:\n¦Script completed\n¦Wall time: 1\n¦{"output":¦"a"}\n¦     1\ta\n'
        "¦<path>¦</path>¦<system-reminder>¦</system-reminder>¦[main ¦a: ¦error¦\n</output>",
    ),
    "parts": Parser(read_parts, "1\ta\n¦2: b\n¦a\n"),
    "message": Parser(
        read_message,
        "<system-reminder>¦</system-reminder>¦<command-message>¦</command-message>¦<command-name>"
        "¦</command-message><command-name>¦<command-args>¦The user sent a: ¦```bash\n"
        "¦\n```¦<a b=¦```¦_sh"
        "¦<task-notification><task-id>a</task-id>¦<output-file>¦<summary>¦<path>¦</path>"
        "¦<system-reminder>The user sent the following message: ",
    ),
    "edits": Parser(edit_file, "a\n¦    return the_value\n¦def f():\n"),
    "passages": Parser(split_file, "a\n¦    b\n¦def f():\n¦}\n"),
    "paragraphs": Parser(split_paragraphs, "```\n¦Some words here.\n¦- ¦1. "),
    "memory": Parser(
        Document, "# a\n¦- a\n¦  - ¦```\n¦<!--¦-->¦<<<<<<< a\n¦=======\n¦>>>>>>> b\n¦---\n¦> "
    ),
    "distill": Parser(
        distill_output,
        'FAILED ¦error: ¦Traceback (most recent call last):\n¦  File "a.py", line 1\n¦a.py:1:¦\x1b['
        '¦\x1b]¦diff --git a b\n¦@@ -1 +1 @@\n¦{"a":¦[1,¦a,b\n¦ passed¦  at ¦1e999¦2026-01-01 ¦|a',
    ),
}

"""What a result says: success or failure, the user's words, lines of a file, a job that goes on."""

import json
import re
from dataclasses import replace

from satchel.context.items import Act, Action, FilePart, Item, Outcome, Range
from satchel.formats.clients import messages
from satchel.formats.clients.profile import ClientProfile

_ENVELOPE_CHARS = 1_000  # the client's own words stand within so many of either end
_LONGEST_STUB = 600
_LONGEST_REJECTION = 4_000
_COMPLAINT = re.compile(r"^(?:[\w.-]+: .*(?:No such|denied|not found)|fatal: )", re.MULTILINE)
_DIFF = re.compile(r"(?:git )?diff ")
LINE_NUMBER = re.compile(r" *(\d{1,7})(?:→|\t|: ?|\| ?|\Z)")
_MOST_HEADING_LINES = 2
_MOST_RANGES = 100  # of one call


def plain_text(text: str, client: ClientProfile) -> str:
    """Codex wraps a command's output in one line of JSON. This spells its lines out."""

    def spelt_out(match: re.Match[str]) -> str:
        try:
            fields = json.loads(match[0])
            output: str = fields.pop("output") + ""
            fields |= fields.pop("metadata", {})
        except (ValueError, KeyError, TypeError, RecursionError):
            return match[0]
        return "".join(f"{key}: {value}\n" for key, value in fields.items()) + output

    for wrapper in client.results["wrapped"] if text.startswith(("{", "Script ")) else ():
        text = wrapper.sub(spelt_out, text)
    return text


def outcome_of(call: Item, action: Action, result: Item, client: ClientProfile) -> Outcome:
    text, reminders = messages.split_reminders(result.text)
    outcome = _from_the_client(call, action, result, text, client)
    outcome = outcome or _from_the_tool(action, result, text, client)
    lasting = [text for text in reminders if messages.outlasts_its_result(text, client)]
    return replace(
        outcome,
        trailer=outcome.trailer or "\n".join(lasting),
        user_spoke=any(messages.speaks_for_user(text, client) for text in lasting),
    )


def _from_the_client(
    call: Item, action: Action, result: Item, text: str, client: ClientProfile
) -> Outcome | None:
    """The outcome where the client answered in the tool's place; None where it did not."""
    forms = client.results
    if forms.match("rejected", text):
        # Only a client's own tools speak for the user, and only in the client's own framing: a
        # command's failure opens with its exit code, so its output cannot pass for a rejection.
        if result.failed and call.name.lower() in client.acts:
            feedback = forms.search("feedback", text)
            return Outcome(True, ran=False, user_words=feedback[1] if feedback else "")
        if not result.flags_failure and len(text) < _LONGEST_REJECTION:
            # With no error flag to go by, the words stay inside their result and are never quoted.
            return Outcome(True, ran=False, trailer=result.text)
    if forms.match("cleared", text) and not result.failed:
        return Outcome(cleared=True)
    is_answered = not (result.failed or forms.match("no_news", text))
    if action.act is Act.ASK and is_answered:
        return Outcome(user_words=text)
    is_short_read = action.act is Act.READ and len(result.text) < _LONGEST_STUB
    if is_short_read and forms.match("unchanged", text or result.text.strip()):
        return Outcome(unchanged=True)
    if action.act is Act.TASK and not result.failed:
        task = forms.match("task", text)
        return Outcome(task=task[1] if task else "")
    if forms.match("not_run", text):
        return Outcome(True, ran=False, ended=bool(forms.match("ended", text)))
    expects_json = action.act is Act.DELEGATE and "reports_in_json" in client.habits
    has_no_news = action.act in (Act.DELEGATE, Act.POLL) and forms.match("no_news", text)
    if has_no_news or (expects_json and not text.startswith("{")):
        return Outcome(ran=False)
    return None


def _from_the_tool(action: Action, result: Item, text: str, client: ClientProfile) -> Outcome:
    forms = client.results
    body, preamble = _body(result.text, text, client)
    runs = bool(action.commands) or action.act in (Act.RUN, Act.POLL)
    if (runs or action.act is Act.DELEGATE) and (job := forms.match("running", text)):
        return Outcome(running=job[1], preamble=preamble)
    code = forms.match("exit_code", text)
    status = int(code[1][:9]) if code else None
    is_silent = not body.strip() and not result.attachments
    ends = text[:_ENVELOPE_CHARS] + text[-_ENVELOPE_CHARS:]
    broke_off = runs and forms.search("failed", ends)
    refused = action.changes and forms.search("refused_edit", text)
    failed = bool(result.failed or status or broke_off or refused)
    if status == 1 and _answers_by_status(action, is_silent=is_silent):
        failed = False
    return Outcome(
        failed=failed,
        ended=bool(code or forms.match("ended", text) or action.act is Act.STOP),
        parts=() if failed or result.attachments else _parts(action, body, client),
        preamble=preamble,
    )


def _answers_by_status(action: Action, *, is_silent: bool) -> bool:
    """Whether exit status 1 only says that a search found nothing, or a diff something."""
    if action.act is Act.DIFF and len(action.commands) == 1:
        return is_silent or bool(_DIFF.match(action.commands[0]))
    return action.act is Act.SEARCH and is_silent


def _body(whole: str, without_reminders: str, client: ClientProfile) -> tuple[str, int]:
    """What the tool itself gave, and how many lines of the client's stand before that."""
    # Blank lines and indentation at the start belong to the output, unless a reminder was there.
    text = whole if whole.strip() == without_reminders else without_reminders
    envelope = client.results.match("envelope", text)
    start = envelope.end() if envelope else 0
    tail = max(start, len(text) - _ENVELOPE_CHARS)
    closing = client.results.search("closing", text[tail:])
    end = tail + closing.start() if closing else len(text)
    return text[start:end], text.count("\n", 0, start)


def _parts(action: Action, body: str, client: ClientProfile) -> tuple[FilePart, ...]:
    if not action.ranges or client.results.match("not_a_file", body):
        return ()
    if client.results.search("truncated", body) or _COMPLAINT.match(body):
        return ()
    return parts_in(body, action.ranges, trimmed="trims_output" in client.habits)


def parts_in(body: str, ranges: tuple[Range, ...], *, trimmed: bool) -> tuple[FilePart, ...]:
    """`body` is the output alone. `trimmed` says that blank lines may be gone from its ends."""
    lines = body.replace("\r\n", "\n").removeprefix("\ufeff").removesuffix("\n").split("\n")
    if not 0 < len(ranges) <= _MOST_RANGES or not body.strip():
        return ()
    if len(ranges) == 1:
        part = _single(lines, ranges[0], trimmed=trimmed)
        return (part,) if part else ()
    parts = []
    for asked in ranges:
        if asked.numbered:
            code = _numbered(lines[: _count(asked)], asked.first or 1)
        else:
            code = lines[: _count(asked) or 0]
        # Unnumbered lines can be told apart only if every range came in full.
        if not code or not (asked.numbered or len(code) == _count(asked)):
            return ()
        parts.append(FilePart(asked.path, asked.first, tuple(code)))
        lines = lines[len(code) :]
    return () if lines else tuple(parts)


def _single(lines: list[str], asked: Range, *, trimmed: bool) -> FilePart | None:
    wants_all = asked.first == 1 and asked.last is None
    if asked.numbered is False:
        count = _count(asked)
        if count is not None and len(lines) > count:
            return None
        placed = asked.first == 1 or len(lines) == count or not trimmed
        return FilePart(asked.path, asked.first if placed else None, tuple(lines))
    for start, line in enumerate(lines[: _MOST_HEADING_LINES + 1]):
        opening = LINE_NUMBER.match(line)
        if opening and asked.first in (None, int(opening[1])):
            code = _numbered(lines[start:], int(opening[1]))
            rest = [line for line in lines[start + len(code) :] if line.strip()]
            if len(rest) > _MOST_HEADING_LINES:
                return None
            # Some tools number the nothing that follows the last line end.
            code = code if code[-1] else code[:-1]
            return FilePart(asked.path, int(opening[1]), tuple(code))
    is_text = not asked.path.lower().endswith((".ipynb", ".pdf"))
    if wants_all and asked.numbered is None and is_text:
        return FilePart(asked.path, 1, tuple(lines))
    return None


def _numbered(lines: list[str], first: int) -> list[str]:
    """The opening lines that count up from `first`, without their numbers."""
    code = []
    for number, line in enumerate(lines, first):
        match = LINE_NUMBER.match(line)
        if not match or int(match[1]) != number:
            break
        code.append(line[match.end() :].removesuffix("\r"))
    return code


def _count(asked: Range) -> int | None:
    return asked.last - asked.first + 1 if asked.first and asked.last else None

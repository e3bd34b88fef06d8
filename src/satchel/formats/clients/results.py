"""What a result says: success or failure, the user's words, lines of a file, a job that goes on."""

import json
import re
from dataclasses import replace

from satchel.context.items import Act, Action, FilePart, Item, Outcome
from satchel.formats.clients import file_parts, messages
from satchel.formats.clients.profile import ClientProfile

_ENVELOPE_CHARS = 1_000  # the client's own words stand within so many of either end
_LONGEST_STUB = 600
_LONGEST_REJECTION = 4_000
_COMPLAINT = re.compile(r"^(?:[\w.-]+: .*(?:No such|denied|not found)|fatal: )", re.MULTILINE)
_DIFF = re.compile(r"(?:git )?diff ")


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
    if action.act is Act.ASK and not result.failed:
        return Outcome(user_words=text)
    is_short_read = action.act is Act.READ and len(result.text) < _LONGEST_STUB
    if is_short_read and forms.match("unchanged", text or result.text.strip()):
        return Outcome(unchanged=True)
    if action.act is Act.TASK and not result.failed:
        task = forms.match("task", text)
        return Outcome(task=task[1] if task else "")
    if forms.match("not_run", text):
        return Outcome(True, ran=False, ended=bool(forms.match("ended", text)))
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
        exit_code=status,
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
    return file_parts.parts_in(body, action.ranges, trimmed="trims_output" in client.habits)

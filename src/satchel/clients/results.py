"""What a result says: success or failure, the user's words, lines of a file, a job that goes on."""

import json
import re
from dataclasses import replace

from satchel.clients import file_parts, messages
from satchel.clients.profile import ClientProfile
from satchel.context.items import Act, Action, FilePart, Item, Outcome, Risk
from satchel.distill import failure_line, verdict_line
from satchel.text.clip import one_line

_ENVELOPE_CHARS = 1_000  # the client's own words stand within so many of either end
_LINE_CHARS = 200
_LONGEST_STUB, _LONGEST_REJECTION = 600, 4_000
_COMPLAINT = re.compile(r"^(?:[\w.-]+: .*(?:No such|denied|not found)|fatal: )", re.MULTILINE)
_TROUBLE = re.compile(
    r"(?i)error|unknown|invalid|not found|cannot|fail|denied|no such|not permitted"
)
_NO_TESTS = re.compile(r"no tests? (?:to run|ran|files)")
_COMMIT = re.compile(r"^\[[^\]\n]+ ([0-9a-f]{7,40})\] ", re.MULTILINE)
_REFORMATTED = re.compile(
    r"(?<!would be )reformatted|files were modified|[Ff]ixed [1-9]\d* files?|lint-staged"
)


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
            words = feedback[1] if feedback else ""
            return Outcome(True, ran=False, line="the user rejected this call", user_words=words)
        if not result.flags_failure and len(text) < _LONGEST_REJECTION:
            # With no error flag to go by, the words stay inside their result and are never quoted.
            return Outcome(True, ran=False, line="the call was rejected", trailer=result.text)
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
        ended = bool(forms.match("ended", text))
        return Outcome(True, ran=False, line=one_line(text, _LINE_CHARS), ended=ended)
    return None


def _from_the_tool(action: Action, result: Item, text: str, client: ClientProfile) -> Outcome:
    forms, ends = client.results, text[:_ENVELOPE_CHARS] + text[-_ENVELOPE_CHARS:]
    body, preamble = _body(result.text, text, client)
    runs = bool(action.program) or action.act in (Act.RUN, Act.POLL)
    if (runs or action.act is Act.DELEGATE) and (job := forms.match("running", text)):
        return Outcome(running=job[1], preamble=preamble)
    code = forms.match("exit_code", text)
    status = int(code[1][:9]) if code else None
    only_looks = action.act in (Act.SEARCH, Act.DIFF) and not action.program
    if only_looks and status == 1 and not _COMPLAINT.search(body, 0, 2_000):
        return Outcome(exit_code=status)  # grep found nothing, or diff found something
    commits = _COMMIT.findall(body) if action.commits or action.act is Act.POLL else []
    outcome = Outcome(
        exit_code=status,
        ended=bool(code or forms.match("ended", text) or action.act is Act.STOP),
        commit=commits[-1] if commits else "",
        altered=bool(action.changes and forms.search("altered", ends)),
        risk=Risk.LIKELY if runs and _REFORMATTED.search(body) else Risk.NONE,
        preamble=preamble,
    )
    refused = action.changes and not action.program and forms.match("refused_edit", text)
    reported = bool(result.failed or status or refused or (runs and forms.search("failed", ends)))
    # A pipe hides a command's status, and some clients give none, so its output counts too.
    in_doubt = runs and action.act is not Act.READ and (status is None or action.hides_status)
    error = failure_line(body) if reported or in_doubt else None
    if reported or error:
        unclear = action.ends_with_search and action.program
        line = one_line(error or ("" if unclear else _likeliest_error(body)), _LINE_CHARS)
        return replace(outcome, failed=True, by_output=not reported, line=line)
    verdict = verdict_line(body) if runs else None
    verdict = None if _NO_TESTS.search(verdict or "") else verdict
    parts = () if result.attachments else _parts(action, body, client)
    return replace(outcome, line=one_line(verdict or "", _LINE_CHARS), parts=parts)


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


def _likeliest_error(text: str) -> str:
    """Of output whose error has no known form: the last line that sounds like one, or the last."""
    lines = [line for line in text[-4_000:].splitlines() if line.strip()][::-1]
    return next(filter(_TROUBLE.search, lines), lines[0] if lines else "")

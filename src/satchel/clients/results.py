"""What a result says: success or failure, the user's words, or that a file is unchanged."""

import json
import re

from satchel.clients import messages
from satchel.clients.tools import KNOWN
from satchel.context.items import Act, Action, Item, Outcome
from satchel.distill import failure_line, verdict_line
from satchel.text.excerpts import one_line

_EXIT = re.compile(
    r"^(?:Exit code:? |Process exited with code |<returncode>|exit_code: )(-?\d+)", re.MULTILINE
)
_ENVELOPE = re.compile(
    r"(?:Exit code|Process (?:exited|running)|Chunk ID|Wall time|Original token count|Output:"
    r"|Script completed|</?(?:returncode|output)>|\w+: \S*$)"
)
_PREAMBLE = re.compile(
    r"(?:Chunk ID|Exit code|Script completed|<returncode>|<path>)"
    r".*?(?:Output:|<output>|<content>)\n"
    r"(?:\n?chunk_id: .*?original_token_count: \d+\n)?",
    re.DOTALL,
)
_REJECTED = re.compile(
    r"(?:Error: )?(?:The user doesn't want to|The user rejected permission"
    r"|Permission for this tool use was denied\. The tool use was rejected)"
)
_FEEDBACK = re.compile(r"(?:the user said|with the following feedback):\s*(.+)", re.DOTALL)
_UNCHANGED = re.compile(r"(?:unchanged|not changed) since (?:\w+ ){0,3}read", re.IGNORECASE)
_REFUSED_EDIT = re.compile(
    r"(?:Error\b|<tool_use_error>|apply_patch verification failed|Could not)"
)
_LASTING_TRAILER = re.compile(r"\s*<system-reminder>\s*Contents of ")
_WRAPPED = re.compile(r'^\{"(?:chunk_id|output|wall_time_seconds)":.*\}$', re.MULTILINE)


def plain_text(text: str) -> str:
    """Codex wraps a command's output in one line of JSON. This spells its lines out."""

    def spelt_out(match: re.Match[str]) -> str:
        try:
            fields = json.loads(match[0])
            output: str = fields.pop("output") + ""
            fields |= fields.pop("metadata", {})
        except (ValueError, KeyError, TypeError, RecursionError):
            return match[0]
        return "".join(f"{key}: {value}\n" for key, value in fields.items()) + output

    return _WRAPPED.sub(spelt_out, text) if text.startswith(("{", "Script ")) else text


def outcome_of(call: Item, action: Action, result: Item) -> Outcome:
    text, reminders = messages.split_reminders(result.text)
    trailer = "\n".join(
        reminder
        for reminder in reminders
        if messages.SPOKEN_MID_TURN.search(reminder, 0, 100) or _LASTING_TRAILER.match(reminder)
    )
    # Only a client's own tools speak for the user, and only in the client's own framing: a
    # command's failure opens with its exit code, so its output cannot pass for a rejection.
    framed = result.failed and call.name.lower() in KNOWN
    if framed and _REJECTED.match(text):
        feedback = _FEEDBACK.search(text)
        words = feedback[1] if feedback else ""
        return Outcome(True, "the user rejected this call", words, trailer)
    if action.act is Act.ASK and not result.failed:
        return Outcome(user_words=text, trailer=trailer)
    if not result.flags_failure and _REJECTED.match(text) and len(text) < 4_000:
        # With no error flag to go by, the words stay inside their result and are never quoted.
        return Outcome(True, "the call was rejected", trailer=result.text)
    if action.act is Act.READ and len(text) < 600 and _UNCHANGED.search(text or result.text):
        return Outcome(unchanged=True, trailer=trailer)
    if action.act is Act.TASK and not result.failed:
        task = re.search(r"#(\w+)", text)
        done = bool(re.search(r"^status: (?:completed|deleted)$", call.text, re.MULTILINE))
        return Outcome(task=task[1] if task else call.call_id, task_done=done, trailer=trailer)
    exit_code = _EXIT.search(text, 0, 300)
    status = int(exit_code[1]) if exit_code else 0
    if action.act in (Act.SEARCH, Act.DIFF) and status == 1 and not _complaint(text):
        return Outcome(trailer=trailer)  # grep found nothing, or diff found something
    output = _EXIT.sub("", text, count=1)  # an exit code is the least telling sign of a failure
    error = failure_line(output) if action.act is Act.RUN else None
    refused = action.act in (Act.EDIT, Act.WRITE) and _REFUSED_EDIT.match(text)
    if result.failed or status or error or refused:
        line = error or failure_line(output) or _last_words(text) or f"exit code {status}"
        return Outcome(True, one_line(line, 200), trailer=trailer)
    verdict = verdict_line(text) if action.act is Act.RUN else None
    preamble = _PREAMBLE.match(result.text, 0, 1_000)
    return Outcome(
        line=one_line(verdict or "", 200),
        trailer=trailer,
        preamble=preamble[0].count("\n") if preamble else 0,
    )


def _complaint(text: str) -> bool:
    return bool(re.search(r"^(?:\w+: .*(?:No such|denied|not found)|fatal: )", text[:2_000], re.M))


def _last_words(text: str) -> str:
    lines = [line for line in text[-2_000:].splitlines() if line.strip()]
    return next((line for line in reversed(lines) if not _ENVELOPE.match(line)), "")

"""Tells what the user typed from what a client put in the user's role."""

import re
from collections.abc import Mapping

from satchel.context.items import Kind

_OPEN, _CLOSE = "<system-reminder>", "</system-reminder>"
SPOKEN_MID_TURN = re.compile(r"The user sent (?:a new|the following) message")

_OPENINGS = {
    Kind.SUMMARY: (
        "This session is being continued from a previous conversation",
        "Another language model started to solve this problem",
        "What did we do so far?",
    ),
    Kind.ASIDE: (
        "CRITICAL: Respond with TEXT ONLY",
        "Your task is to create a detailed summary of",
        "You are performing a CONTEXT CHECKPOINT COMPACTION",
        "[SUGGESTION MODE",
    ),
    Kind.INSTRUCTION: (
        "# AGENTS.md instructions",
        "<environment_context>",
        "<user_instructions>",
        "<collaboration_mode>",
        "<model_switch>",
        "<skill>",
        "Base directory for this skill",
    ),
    Kind.NOTICE: (
        "<task-notification>",
        "<subagent_notification>",
        "<local-command-",
        "<bash-stdout>",
        "<ide_opened_file>",
        "<turn_aborted>",
        "[Request interrupted by user",
        "Called the Read tool with the following input",
        "<path>",
        "Continue if you have next steps",
    ),
}
_PASSING_REMINDER = re.compile(
    r"\[SYSTEM NOTIFICATION|<task-notification>|<new-diagnostics>"
    r"|Note: .{1,400}? was (?:modified|read)"
    r"|The (?:TodoWrite tool hasn't|task tools haven't) been used|The user opened the file"
    r"|Called the \w+ tool|Result of calling the|Your todo list has changed"
    r"|This is a reminder that your todo list|Whenever you read a file|Warning: the file exists"
)
_LABEL_HEADERS = ("x-claude-code-session-id", "thread-id", "x-opencode-session-id", "x-session-id")


def split_reminders(text: str) -> tuple[str, list[str]]:
    """The text without the reminders that a client wraps around it, and those reminders.

    Identity rests on this function: a change to it is a change to the store's format.
    """
    start, end, reminders = 0, len(text), []
    if _OPEN in text:
        while match := _LEADING.match(text, start):
            close = text.find(_CLOSE, match.end())
            if close < 0:
                break
            reminders.append(text[match.end() - len(_OPEN) : close + len(_CLOSE)])
            start = close + len(_CLOSE)
        trailing = []
        while (close := text.rfind(_CLOSE, start, end)) >= 0:
            opened = text.rfind(_OPEN, start, close)
            if opened < 0 or text[close + len(_CLOSE) : end].strip():
                break
            trailing.append(text[opened : close + len(_CLOSE)])
            end = opened
        reminders += reversed(trailing)
    return text[start:end].strip(), reminders


_LEADING = re.compile(rf"\s*{_OPEN}")


def is_passing(reminder: str) -> bool:
    return bool(_PASSING_REMINDER.match(reminder.removeprefix(_OPEN).lstrip()))


def kind_of(own: str, reminders: list[str]) -> Kind:
    """The kind of a user-role text, given as `split_reminders` returns it."""
    lasting = [reminder for reminder in reminders if not is_passing(reminder)]
    if not own:
        if any(SPOKEN_MID_TURN.search(reminder, 0, 100) for reminder in reminders):
            return Kind.TYPED
        return Kind.INSTRUCTION if lasting else Kind.NOTICE
    kind = next((kind for kind, starts in _OPENINGS.items() if own.startswith(starts)), Kind.TYPED)
    return Kind.INSTRUCTION if kind is Kind.NOTICE and lasting else kind


def typed_text(text: str) -> str:
    """A typed message without the client's reminders."""
    own, reminders = split_reminders(text)
    return own or "\n".join(r.removeprefix(_OPEN).removesuffix(_CLOSE).strip() for r in reminders)


def conversation_label(headers: Mapping[str, str]) -> str:
    """The client's own name for a conversation. A subagent's is its parent's, a slash, its own."""
    session = next((headers[name] for name in _LABEL_HEADERS if headers.get(name)), "")
    agent = headers.get("x-claude-code-agent-id")
    return (f"{session}/{agent}" if session and agent else session)[:200]

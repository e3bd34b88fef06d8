"""Tells what the user typed from what a client put in the user's or the system's role."""

import re
from collections.abc import Iterable, Iterator
from html import unescape
from typing import NamedTuple

from satchel.context.items import Item, JobReport, Kind, Step
from satchel.formats.clients.profile import ClientProfile
from satchel.text.paragraphs import is_prose

_OPEN = "<system-reminder>"
_CLOSE = "</system-reminder>"
_LEADING = re.compile(rf"\s*{_OPEN}")
_OPENING_TAG = re.compile(r"<([\w -]{1,40}?)(?: \w+=[^<>\n]*)?>")
_CLOSING_TAG = re.compile(r"</([\w -]{1,40})>\Z")
_MOST_WRAPPERS = 20  # in one block
_FENCED_COMMAND = re.compile(r"^```(?>(?:\w*_)?(?:bash|sh|zsh)\w*)\n(.*?)\n```", re.M | re.S)
_LEAST_OUTPUT_LINES = 3


class Speech(NamedTuple):
    kind: Kind
    words: str = ""  # what the user typed, without the client's additions


def split_reminders(text: str) -> tuple[str, list[str]]:
    """The text without the reminders that a client wraps around it, and those reminders.

    Identity rests on this function: a change to it is a change to the store's format.
    """
    start = 0
    end = len(text)
    reminders = []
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


def speech_of(text: str, step: Step, client: ClientProfile, *, after_calls: bool = False) -> Speech:
    """Who wrote a text in the user's role. `step` holds what came before it since the last reply.

    Where that is in doubt the text is the user's, since the user's words are never dropped.
    `after_calls` means that the step before made calls, so this agent gets its output in results.
    """
    own, reminders = split_reminders(text)
    inner = [_inside(reminder) for reminder in reminders]
    if any(client.phrases.match("aside", reminder) for reminder in inner):
        return Speech(Kind.ASIDE)
    if not after_calls and _is_output(own, step, client):
        return Speech(Kind.OUTPUT)
    speech = _speech_without_reminders(own, step, client) if own else Speech(Kind.NOTICE)
    if speech.kind not in (Kind.NOTICE, Kind.USER_ACTION):
        return speech
    spoken = filter(None, (client.messages.match("words_mid_turn", text) for text in inner))
    if words := "\n".join(match[1] for match in spoken):
        return Speech(Kind.TYPED, words)
    return speech if all(is_transient(text, client) for text in inner) else Speech(Kind.INSTRUCTION)


def is_transient(reminder: str, client: ClientProfile) -> bool:
    """Whether a reminder or a system entry matters only at the moment that it was sent."""
    own, reminders = split_reminders(reminder)
    for text in filter(None, [own, *map(_inside, reminders)]):
        kinds, rest = _unwrapped(text, client)
        if any(kind is not Kind.NOTICE for kind in kinds):
            return False
        if rest and not client.messages.match("passing_reminder", rest):
            return False
        if any(outlasts_its_result(paragraph, client) for paragraph in rest.split("\n\n")):
            return False
    return True


def outlasts_its_result(reminder: str, client: ClientProfile) -> bool:
    """Whether a reminder holds the user's words or a project's instructions."""
    instructs = client.messages.match("lasting_reminder", _inside(reminder))
    return bool(instructs) or speaks_for_user(reminder, client)


def speaks_for_user(reminder: str, client: ClientProfile) -> bool:
    return bool(client.messages.match("spoken_mid_turn", _inside(reminder)))


def job_reports(item: Item, client: ClientProfile) -> Iterator[JobReport]:
    """The news of background work that the client has put into a text."""
    for text in _written_by_client(item):
        for pattern in client.messages["job_report"]:
            # The report itself follows, and may quote anything. Only its heading counts.
            if heading := pattern.search(text):
                code = client.messages.search("job_exit_code", text[heading.end() :][:1_000])
                yield JobReport(heading[1], heading[2] or "", int(code[1]) if code else None, item)


def stated_folder(texts: Iterable[str], client: ClientProfile) -> str:
    """The working folder that the client states last in these texts; empty if it states none."""
    text = "\n".join(texts)
    stated = [match for form in client.messages["stated_folder"] for match in form.finditer(text)]
    if not stated:
        return ""
    last = max(stated, key=re.Match.start)
    return unescape(last[1]) if last[0].endswith("</cwd>") else last[1].strip()


def fenced_command(reply: str) -> str:
    """The command in the reply of an agent that calls no tools; empty if there is none."""
    return "\n".join(_FENCED_COMMAND.findall(reply))


def _written_by_client(item: Item) -> list[str]:
    own, reminders = split_reminders(item.text)
    is_own = item.kind in (Kind.NOTICE, Kind.SYSTEM, Kind.OTHER_INPUT)
    return [own, *reminders] if is_own else reminders


def _speech_without_reminders(text: str, step: Step, client: ClientProfile) -> Speech:
    if request := client.messages.match("slash_request", text):
        return Speech(Kind.TYPED, " ".join(filter(None, request.groups())))
    kinds, rest = _unwrapped(text, client)
    if not rest:
        return Speech(min(kinds))
    for name in client.phrases:
        kind = Kind[name.upper()]
        misplaced = kind is Kind.SUMMARY and step.number and "asks_for_its_summary" in client.habits
        if client.phrases.match(name, rest) and not misplaced:
            return Speech(kind)
    return Speech(Kind.INSTRUCTION) if _expands(step, client) else Speech(Kind.TYPED, rest)


def _unwrapped(text: str, client: ClientProfile) -> tuple[list[Kind], str]:
    """The kinds of the client's tags and labels at both ends of a text, and what lies between."""
    kinds: list[Kind] = []
    for _ in range(_MOST_WRAPPERS):
        opening = _OPENING_TAG.match(text)
        closing = _CLOSING_TAG.search(text[-50:])
        if label := client.messages.match("label", text):
            kinds.append(Kind.USER_ACTION)
            text = text[label.end() :].strip()
        elif opening and opening[1] in client.tag_kinds and f"</{opening[1]}>" in text:
            kinds.append(client.tag_kinds[opening[1]])
            # The last closing tag, since what is wrapped could hold one too.
            text = text.rpartition(f"</{opening[1]}>")[2].strip()
        elif closing and closing[1] in client.tag_kinds and f"\n<{closing[1]}>" in text:
            kinds.append(client.tag_kinds[closing[1]])
            text = text.partition(f"\n<{closing[1]}>")[0].strip()
        else:
            break
    return kinds, text


def _expands(step: Step, client: ClientProfile) -> bool:
    """Whether the next text of the step is the body of a command or skill that was just named."""
    if not step.inputs:
        return False
    last = step.inputs[-1]
    if last.kind is Kind.RESULT:
        return not last.failed and bool(client.messages.match("skill_follows", last.text))
    named = client.messages.match("slash_request", split_reminders(last.text)[0])
    return last.kind is Kind.TYPED and bool(named)


def _is_output(text: str, step: Step, client: ClientProfile) -> bool:
    """Whether an agent that calls no tools is handing back what its command printed."""
    if not (step.reply and client.messages["output"]) or step.inputs or step.has_calls:
        return False
    if client.messages.match("output", text):
        return True
    lines = [line for line in text.split("\n") if line.strip()]
    if len(lines) < _LEAST_OUTPUT_LINES or is_prose(lines[0]) or is_prose(lines[-1]):
        return False
    return step.said.endswith("```") and bool(fenced_command(step.said))


def _inside(reminder: str) -> str:
    return reminder.strip().removeprefix(_OPEN).removesuffix(_CLOSE).strip()

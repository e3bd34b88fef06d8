"""The user's messages when they outgrow their budget. What stays is whole paragraphs, in order."""

from collections.abc import Callable
from dataclasses import dataclass

from satchel.context.items import Item
from satchel.context.originals import Originals
from satchel.text.paragraphs import Paragraph, paragraphs
from satchel.text.rules import rules_in
from satchel.text.tokens import count

_LEAST_PASTE_CHARS = 300  # a shorter paste, such as a path or a command, is part of the sentence
_END_CHARS = 300
_GAP = "[…]\n"
_WORTH_A_MARKER = 0.8  # of the message's size

Test = Callable[[Paragraph], bool]


@dataclass(frozen=True)
class Message:
    item: Item
    size: int  # in tokens, as it stands
    may_go: bool  # the reply before it is left out, so it can be left out altogether


def abridge(
    messages: list[Message],
    ceiling: int,
    most: int,
    originals: Originals,
    *,
    desperate: bool = False,
) -> dict[str, str]:
    """New texts by item, an empty one meaning that the message goes. Sizes are in tokens.

    Pastes go first, down to `ceiling`. Past `most`, paragraphs with no rule in them go, but not
    from the first message, which is usually the task, or from the latest. Only if `desperate`,
    when nothing else would fit the window, do the rest go.
    """
    middle = messages[1:-1]
    ends = list(dict.fromkeys([*messages[:1], *messages[-1:]]))
    rounds: list[tuple[int, list[Message], Test]] = [
        (ceiling, middle, _is_own),
        (most, ends, _is_own),
        (most, middle, _gives_a_rule),
    ]
    if desperate:
        rounds += [(most, ends, _gives_a_rule), (most, middle, lambda paragraph: False)]
    texts: dict[str, str] = {}
    sizes = {message: message.size for message in messages}
    total = sum(sizes.values())
    for target, candidates, stays in rounds:
        for message in candidates:
            if total <= target:
                break
            draft = Originals(originals.folder)
            text = _abridged(message, stays, draft, is_needed=message in ends)
            if (size := count(text)) < _WORTH_A_MARKER * sizes[message]:
                total -= sizes[message] - size
                texts[message.item.key] = text
                sizes[message] = size
                originals.pointer(message.item)
    for message in ends if desperate and total > most else ():
        if sizes[message] > most // len(ends):
            stays = _first_within(most // len(ends))
            texts[message.item.key] = _abridged(message, stays, originals, is_needed=True)
    return texts


def _abridged(message: Message, stays: Test, originals: Originals, *, is_needed: bool) -> str:
    """Of a needed message with no paragraph to keep, both ends stay, where a request is typed."""
    parts: list[str] = []
    for paragraph in paragraphs(message.item.text):
        if stays(paragraph):
            parts.append(paragraph.text)
        elif parts[-1:] != [_GAP]:
            parts.append(_GAP)
    whole = message.item.text.strip()
    if parts == [_GAP] and is_needed and len(whole) > 2 * _END_CHARS:
        parts = [whole[:_END_CHARS], _GAP, whole[-_END_CHARS:]]
    if parts == [_GAP] and message.may_go and stays is not _is_own:
        return ""
    note = (
        f"[Satchel: parts of this message are left out. Whole in {originals.pointer(message.item)}]"
    )
    return "".join(parts).rstrip() + f"\n{note}"


def _is_own(paragraph: Paragraph) -> bool:
    return not paragraph.pasted or len(paragraph.text) < _LEAST_PASTE_CHARS


def _gives_a_rule(paragraph: Paragraph) -> bool:
    return _is_own(paragraph) and bool(rules_in(paragraph.text))


def _first_within(tokens: int) -> Test:
    """A test that passes paragraphs, in the order in which it is asked, while they fit."""

    def fits(paragraph: Paragraph) -> bool:
        nonlocal tokens
        size = count(paragraph.text)
        if not _is_own(paragraph) or size > tokens:
            return False
        tokens -= size
        return True

    return fits

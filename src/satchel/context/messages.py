"""The user's messages when they outgrow their budget: pastes go first, and rules last of all."""

import re
from dataclasses import dataclass

from satchel.context.items import Item
from satchel.context.originals import Originals
from satchel.text.rules import rules_in
from satchel.text.tokens import count

_PASTE_TOKENS = 400  # a shorter message is taken to be all the user's own
_OWN_CHARS = 1_600
_NOT_PROSE = re.compile(r"[^\w\s.,;:!?'’\"“”()，。；：！？、（）-]|[\d_]")
_HAN = re.compile(r"[\u3400-\u9fff]{2}")


@dataclass(frozen=True)
class Message:
    item: Item
    size: int  # as it stands
    may_go: bool  # its step is folded, so it can be left out altogether


def abridge(
    messages: list[Message], ceiling: int, most: int, originals: Originals
) -> dict[str, str]:
    """New texts by item, oldest first, an empty one meaning that the message goes.

    Pastes are offloaded down to `ceiling`. Only past `most` do the user's own sentences go, and
    never the rules, or the latest message.
    """
    texts: dict[str, str] = {}
    sizes = {message.item.key: message.size for message in messages}
    total = sum(sizes.values())
    for target, candidates, own in ((ceiling, messages, True), (most, messages[:-1], False)):
        for message in candidates:
            item = message.item
            if total <= target or (own and message.size < _PASTE_TOKENS):
                continue
            kept = _own_lines(item.text) if own else rules_in(item.text)
            text = (
                _marked(item, kept, Originals(originals.folder))
                if kept or not message.may_go
                else ""
            )
            if (size := count(text)) < 0.8 * sizes[item.key]:
                total -= sizes[item.key] - size
                texts[item.key], sizes[item.key] = text, size
                originals.pointer(item)
    return texts


def _marked(item: Item, kept: list[str], originals: Originals) -> str:
    note = f"[Satchel: parts of this message are left out. Whole in {originals.pointer(item)}]"
    return "\n".join([*kept, note])


def _own_lines(text: str) -> list[str]:
    """The prose nearest to either end of a message, and every rule in it, in their order."""
    lines, fenced, prose = text.split("\n"), False, []
    for at, line in enumerate(lines):
        fenced ^= line.lstrip().startswith("```")
        wordy = len(line.split()) >= 2 or _HAN.search(line)
        if (
            wordy
            and not fenced
            and len(_NOT_PROSE.findall(line)) < len(line) / 8
            and line[0] not in " \t"
        ):
            prose.append(at)
    ends = [at for at in (0, len(lines) - 1) if len(lines[at]) < 200]
    chosen, left = {}, _OWN_CHARS
    for at in [*ends, *sorted(prose, key=lambda at: min(at, len(lines) - 1 - at))]:
        if at not in chosen and left > 0:
            chosen[at] = lines[at][:left]
            left -= len(lines[at])
    places = iter(enumerate(lines))
    at, line = next(places)
    rules: dict[int, list[str]] = {}
    for rule in rules_in(text):
        while rule.partition("\n")[0] not in line and at < len(lines) - 1:
            at, line = next(places)
        if rule not in chosen.get(at, ""):
            rules.setdefault(at, []).append(rule)
    kept, due = [], 0
    for at in sorted(chosen.keys() | rules.keys()):
        whole = chosen.get(at) == lines[at]
        kept += ["…"] * (at > due) + ([chosen[at]] if at in chosen else [])
        kept += ["…"] * (at in chosen and not whole) + rules.get(at, [])
        due = at + whole
    return kept

"""Which images, documents and other attachments leave a view for the archive."""

from satchel.context import markers
from satchel.context.edits import Edits, view
from satchel.context.facts.history import History
from satchel.context.items import Item, Kind, Step
from satchel.context.originals import Originals

_MOST_KEPT = 20  # of the user's attachments, at a cut. Above it, Claude takes only small images
_KEPT_FROM_EARLIER_TASKS = 3


def in_view(steps: list[Step], edits: Edits) -> list[Item]:
    """The items whose attachments the model sees and the API lets go, oldest first."""
    whole = (item for item, text, _ in view(steps, edits) if item and text is None)
    return [item for item in whole if item.attachments and not item.fixed]


def size_of(item: Item) -> int:
    """About how many bytes it takes in a request."""
    return len(item.text) + sum(len(one.base64) for one in item.media)


def heavier_half(items: list[Item]) -> list[Item]:
    """Those that make half of all the bytes: the largest first, and of like size the oldest."""
    sizes = {item: size_of(item) for item in items}
    chosen = []
    to_go = sum(sizes.values()) / 2
    for item in sorted(items, key=lambda item: -(sizes[item].bit_length() // 3)):
        if to_go > 0:
            chosen.append(item)
            to_go -= sizes[item]
    return chosen


def refused(items: list[Item], originals: Originals) -> Edits:
    """Leaves out the attachments of these items, also at later cuts."""
    texts = {item.key: markers.attachment(item, originals, refused=True) for item in items}
    return Edits(texts=texts, on_entry=texts, originals=originals.sources)


def spent(history: History, sent: Edits, allowance: int, *, desperate: bool) -> list[Item]:
    """The user's attachments that a cut leaves out, so that the rest fit so many tokens.

    The newest stay: those of the task under way, or a few. None comes back once it has gone.
    """
    task_start = history.task_start - 1  # the user's message ends the step before
    gone = []
    kept = 0
    for step in reversed(history.steps):
        most = _MOST_KEPT if step.number >= task_start else _KEPT_FROM_EARLIER_TASKS
        is_unseen = step.number == history.now and not desperate
        for item in () if step.only_results else reversed(step.inputs):
            if item.kind is not Kind.OTHER_INPUT or item.fixed or not item.attachments:
                continue
            fits = kept < most and item.tokens <= allowance
            if item.key in sent.texts or not (fits or is_unseen):
                gone.append(item)
            else:
                allowance = allowance - item.tokens
                kept = kept + 1
    return gone

"""A file as it now stands, in the words and lines that the model is shown."""

from satchel.context.facts.files import Doubt, File, Files
from satchel.context.facts.passages import Passage
from satchel.context.items import Risk
from satchel.text.clip import clip, counted

_GAP = "…"
_COMMAND_CHARS = 80


def render(file: File, passages: list[Passage], files: Files) -> str:
    """`passages` are in the file's order."""
    oldest = files.earliest({line.source for passage in passages for line in passage.lines})
    heading = f"{file.name} as you {'read' if oldest.shows_file else 'wrote'} it"
    if edits := [e for e in files.changes_after(oldest, file) if file.follows(e)]:
        heading += f", brought up to date with your {counted(len(edits), 'edit')}"
        heading += f" (to step {edits[-1].step})"
    is_whole = file.content.whole and _row_count(passages) == len(file.content.blocks[0].lines)
    sentences = [f"here is {'all' if is_whole else 'part'} of {heading}."]
    if any(passage.block.first is None for passage in passages):
        sentences.append("Where a line has no number, its place is not known.")
    if doubt := files.doubt_after(oldest, file):
        sentences.append(_warning(doubt, file))
    return "\n".join([f"[Satchel: {' '.join(sentences)}]", *_numbered(passages)])


def _warning(doubt: Doubt, file: File) -> str:
    if doubt.cause is None:
        return "It has been changed since, so read it again before you edit it."
    if doubt.risk is Risk.POSSIBLE and file.name not in doubt.cause.call.text:
        return "Other programs have run since, and may have changed it."
    command = clip(doubt.cause.action.label.removeprefix("$ "), _COMMAND_CHARS)
    advice = "so read it again before you edit it"
    return f"`{command}` may have changed it since you first saw it, {advice}."


def _row_count(passages: list[Passage]) -> int:
    return sum(passage.end - passage.start for passage in passages)


def _numbered(passages: list[Passage]) -> list[str]:
    rows: list[str] = []
    last = None
    for passage in passages:
        if last and (last.block is not passage.block or last.end != passage.start):
            rows.append(_GAP)
        first = passage.block.first
        for row, line in enumerate(passage.lines, passage.start):
            rows.append(line.text if first is None else f"{first + row}\t{line.text}")
        last = passage
    return rows

"""A file's copy, in the words and lines that the model is shown."""

from typing import NamedTuple

from satchel.context.facts import lines
from satchel.context.facts.files import File
from satchel.context.facts.history import History
from satchel.context.facts.passages import Passage, passages_of
from satchel.text.file_paths import is_absolute

_GAP = "…"


class FileText(NamedTuple):
    """All that a copy of a file may show."""

    passages: list[Passage]
    length: int | None = None  # of the file on disk, in lines; None if the disk was not asked


def text_of(file: File, history: History) -> FileText:
    """The lines that the disk confirms or, for a file that is out of its reach, the log's own."""
    disk = history.disk
    if disk and is_absolute(file.path):
        texts = disk.lines(file.path)
        if texts is not None:
            blocks = lines.on_the_disk(file, texts, history.exchanges)
            return FileText(passages_of(blocks), len(texts))
        if file.path.startswith(f"{disk.root}/"):
            return FileText([])  # it is gone
    return FileText(passages_of(lines.in_the_log(file)))


def render(file: File, text: FileText, chosen: set[Passage], now: int) -> str:
    """The chosen passages, under a heading that says as of when they are true."""
    passages = [passage for passage in text.passages if passage in chosen]
    shown = [line for passage in passages for line in passage.lines]
    if text.length is None:
        share = "text" if len(passages) == len(text.passages) else "part"
        heading = f"{share} of {file.path} {_as_of(shown)}"
        has_no_place = [not any(line.number for line in passage.block) for passage in passages]
        if any(has_no_place) and not all(has_no_place):
            heading += " Lines whose place is not known come last."
    else:
        share = "all" if len(shown) == text.length else "part"
        heading = f"{share} of {file.path} as it is on disk at step {now} ({text.length} lines)."
    return "\n".join([f"[Satchel: here is {heading}]", *_numbered(passages)])


def _as_of(shown: list[lines.Line]) -> str:
    read = {line.source.step for line in shown if line.source.shows_file}
    written = {line.source.step for line in shown if not line.source.shows_file}
    if not read:
        return f"as of {_steps(written)}, when you wrote it."
    if not written:
        return f"as of {_steps(read)}, when you read it."
    return (
        f"as of {_steps(read)}, when you read it, with what you wrote at {_steps(written)} put in. "
        "Line numbers are those of the read."
    )


def _steps(numbers: set[int]) -> str:
    return f"step {min(numbers)}" if len(numbers) == 1 else f"steps {min(numbers)}-{max(numbers)}"


def _numbered(passages: list[Passage]) -> list[str]:
    rows: list[str] = []
    last = None
    for passage in passages:
        if last and (last.block is not passage.block or last.end != passage.start):
            rows.append(_GAP)
        rows += [f"{line.number or ''}\t{line.text}" for line in passage.lines]
        last = passage
    return rows

"""The archive files that edits point to. This names and renders them; the store writes them."""

import base64
import binascii
import hashlib
import mimetypes
import os
import re
from itertools import chain

from satchel.context.items import Item, Kind, Step
from satchel.text.clip import line_count, one_line

ARCHIVE_FILE = re.compile(r"\b[0-9a-f]{16}\.txt\b")  # what `file_name` gives for a text
_INLINE_CHARS = 200
_INDEX = "index:"


def file_name(content: bytes, suffix: str = ".txt") -> str:
    """The name of the archive file that holds this content."""
    return hashlib.sha256(content).hexdigest()[:16] + suffix


def calls_listed_in(index: str) -> list[str]:
    """The rows of an index that are a result's file and its call."""
    return re.findall(rf"(?m)^step \d+ ({ARCHIVE_FILE.pattern} .+)", index)


class Originals:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.files: dict[str, bytes] = {}
        self.sources: dict[str, str] = {}  # the files that a marker names, and what each is of

    def path(self, name: str) -> str:
        return f"{self.folder}{os.sep}{name}"

    def pointer(self, item: Item) -> str:
        """Keeps the item, and says where."""
        name = self.keep(item)
        self.sources[name] = item.key
        size = f"{line_count(item.text)} lines, {len(self.files[name])} bytes"
        media = "".join(f"; attachment: {self.path(name)}" for name in self._media(item))
        return f"{self.path(name)} ({size}{media})"

    def index(self, steps: list[Step]) -> str:
        """Keeps these steps whole, and gives the path of a list of them."""
        name = self._index(steps)
        self.sources[name] = _INDEX + steps[-1].key
        return self.path(name)

    def index_path(self, indexed: "Originals") -> str:
        """Takes over what `indexed` keeps, which is one index, and gives the path of that."""
        self.files |= indexed.files
        self.sources |= indexed.sources
        return self.path(next(iter(indexed.sources)))

    def bring_back(self, steps: list[Step], others: list[Item], sources: dict[str, str]) -> None:
        """Renders again, under their old names, the files that stored edits point to."""
        if not sources:
            return
        items = {item.key: item for item in chain(*steps, others)}
        numbers = {_INDEX + step.key: step.number for step in steps}
        for name, source in sources.items():
            if source in items:
                self.files[name] = self.files[self.keep(items[source])]
            elif source in numbers:
                self.files[name] = self.files[self._index(steps[: numbers[source] + 1])]

    def _index(self, steps: list[Step]) -> str:
        lines = [f"Each step's reply and results are in the files named here, in {self.folder}"]
        for step in steps:
            said = f": {one_line(step.said, 100)}" if step.said else ""
            lines.append(f"step {step.number} {self._step(step)}{said}")
            for exchange in step.exchanges:
                failed = " (failed)" if exchange.outcome.failed else ""
                result = exchange.result
                name = "" if _is_short(result) else f"{self.keep(result)} "
                lines.append(f"step {step.number} {name}{exchange.action.label}{failed}")
        return self._add("\n".join([*lines, ""]).encode())

    def _step(self, step: Step) -> str:
        parts = []
        for item in step:
            in_head = item.kind is Kind.SYSTEM and not step.number
            if in_head or item.kind is Kind.THINKING or not (item.text or item.media):
                continue
            inline = (item.kind.from_model and not item.media) or _is_short(item)
            text = item.text if inline else f"See {self.keep(item)}"
            parts.append(f"--- {item.kind.name.lower()} {item.call_id}".rstrip() + f"\n{text}\n")
        return self._add("".join(parts).encode())

    def keep(self, item: Item) -> str:
        """The name of the item's file, which is then among `files`."""
        listed = [f"Attachment: {self.path(name)}\n" for name in self._media(item)]
        return self._add("\n".join([item.text, *listed]).encode())

    def _media(self, item: Item) -> list[str]:
        names = []
        for media in item.media:
            try:
                content = base64.b64decode(media.base64, validate=True)
                names.append(self._add(content, mimetypes.guess_extension(media.mime) or ".bin"))
            except (binascii.Error, ValueError):
                names.append(self._add(media.base64.encode(errors="backslashreplace")))
        return names

    def _add(self, content: bytes, suffix: str = ".txt") -> str:
        name = file_name(content, suffix)
        self.files[name] = content
        return name


def _is_short(item: Item) -> bool:
    return len(item.text) <= _INLINE_CHARS and not item.media

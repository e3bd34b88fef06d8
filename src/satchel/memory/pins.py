"""Text that the user wants in every view, word for word."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from satchel.base.conversation import ConversationId
from satchel.base.errors import SatchelError
from satchel.base.paths import PROJECT_ID, make_private, project_id
from satchel.base.repository import shared_root
from satchel.memory.disk import digest, locked, read_state, stamp, write_state
from satchel.text.clip import encodable, one_line, printable
from satchel.text.encoding import lines_of

# Pins are paid for on every request, and no cut can shorten them.
PIN_CHARS = 16_000
TOTAL_CHARS = 40_000
_FOLDER_NAME = "pins"
_RANGE = re.compile(r"(.+):(\d{1,9})(?:-(\d{1,9}))?")


@dataclass(frozen=True)
class Pin:
    id: str
    text: str
    source: str = ""
    conversation: str = ""

    def __str__(self) -> str:
        scope = f"conversation {self.conversation}" if self.conversation else "project"
        parts = [self.id, scope, self.source, one_line(self.text, 100)]
        return printable("  ".join(filter(None, parts)))


class Pins:
    def __init__(self, root: Path, home: Path) -> None:
        self._root = root
        self._path = home / _FOLDER_NAME / f"{project_id(shared_root(root))}.json"
        self._cached: tuple[object, list[Pin]] = (None, [])
        # By pin: its file's stamp, and whether the pin was outdated then.
        self._checked: dict[str, tuple[object, bool]] = {}

    def texts(self, conversation: str = "") -> list[Pin]:
        """The project's pins, then the conversation's. A subagent gets those of its parent."""
        current = stamp(self._path)
        seen, pins = self._cached
        if current != seen:
            with suppress(SatchelError, OSError):  # The last good pins stand.
                pins = _read(self._path)
            self._cached = (current, pins)
        return _in_view(pins, conversation)

    def is_outdated(self, pin: Pin) -> bool:
        """Whether the pin is a copy of a file that no longer holds its text."""
        if not pin.source:
            return False
        path = self._root / _split_place(pin.source)[0]
        current = stamp(path)
        checked = self._checked.get(pin.id)
        if checked is None or checked[0] != current:
            try:
                outdated = pin.text not in "".join(lines_of(path.read_bytes()))
            except (OSError, UnicodeDecodeError):
                outdated = True
            checked = (current, outdated)
            self._checked[pin.id] = checked
        return checked[1]

    def all(self) -> list[Pin]:
        return _read(self._path)

    def add(self, text: str, source: str = "", conversation: str = "") -> Pin:
        if not text.strip():
            raise SatchelError("there is no text to pin")
        if len(text) > PIN_CHARS:
            raise SatchelError(
                f"a pin holds {PIN_CHARS:,} characters, and this has {len(text):,}; "
                "pin a part, as in --file PATH:10-40"
            )
        id_ = digest(f"{conversation}\n{source}\n{text}")[:8]
        pin = Pin(id_, encodable(text), encodable(source), conversation)
        with _changing(self._path) as pins:
            if pin in pins:
                pins.remove(pin)  # Said again, it stands after whatever it overrides.
            pins.append(pin)
            views = (_in_view(pins, label) for label in {other.conversation for other in pins})
            if max(sum(len(other.text) for other in view) for view in views) > TOTAL_CHARS:
                raise SatchelError(
                    f"a conversation's pins hold {TOTAL_CHARS:,} characters in all; remove one"
                )
        return pin

    def add_file(self, place: str, conversation: str = "", folder: Path | None = None) -> Pin:
        """Pins a copy of PATH, PATH:LINE or PATH:FIRST-LAST, from `folder` or else the root."""
        name, first, last = _split_place(place)
        path = ((folder or self._root) / name).resolve()
        if not path.is_file():
            raise SatchelError(f"there is no file {name}")
        try:
            lines = lines_of(path.read_bytes())
        except UnicodeDecodeError:
            raise SatchelError(f"{name} is not UTF-8 text") from None
        except OSError as error:
            raise SatchelError(f"cannot read {name}: {error.strerror}") from None
        root = self._root.resolve()
        source = (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
        if first is not None:
            if not 1 <= first <= min(last, len(lines)):
                raise SatchelError(f"{name} has lines 1-{len(lines)}, not {first}-{last}")
            lines = lines[first - 1 : last]
            source += f":{first}-{first + len(lines) - 1}"
        return self.add("".join(lines), source, conversation)

    def remove(self, id_: str) -> Pin:
        """The start of the id will do."""
        with _changing(self._path) as pins:
            found = [pin for pin in pins if id_ and pin.id.startswith(id_)]
            if len(found) != 1:
                raise SatchelError(
                    f"{len(found) or 'no'} pins start with {id_!r}; see `satchel pin --list`"
                )
            pins.remove(found[0])
        return found[0]


def is_place(text: str, folder: Path) -> bool:
    """Whether the text names a file or a range of one. A mistyped range counts too."""
    name, first, _ = _split_place(text)
    is_range = first is not None and name.split() == [name] and "-" in text[len(name) :]
    is_path = "/" in name or "." in name
    return os.path.isfile(folder / name) or (is_range and is_path)  # noqa: PTH113


def _split_place(place: str) -> tuple[str, int | None, int]:
    """The path, and its first and last line if they are given."""
    match = _RANGE.fullmatch(place)
    return (match[1], int(match[2]), int(match[3] or match[2])) if match else (place, None, 0)


def pinned_conversations(home: Path) -> set[str]:
    """The conversations that have pins of their own, in any project."""
    return {pin.conversation for pins in _by_file(home).values() for pin in pins} - {""}


def erase_conversation_pins(home: Path, chosen: ConversationId | None = None) -> None:
    """Removes the pins of one conversation and its subagents, or of all. A project's pins stay."""
    for path, found in _by_file(home).items():
        going = [pin for pin in found if pin.conversation]
        if chosen is not None:
            going = [pin for pin in going if chosen.includes(pin.conversation)]
        if going:
            with _changing(path) as pins:
                pins[:] = [pin for pin in pins if pin not in going]


def _by_file(home: Path) -> dict[Path, list[Pin]]:
    files = (home / _FOLDER_NAME).glob("*.json")
    return {path: _read(path) for path in files if re.fullmatch(PROJECT_ID, path.stem)}


def _in_view(pins: list[Pin], conversation: str) -> list[Pin]:
    labels = dict.fromkeys(["", ConversationId(conversation).root, conversation])
    return [pin for label in labels for pin in pins if pin.conversation == label]


def _read(path: Path) -> list[Pin]:
    try:
        return [Pin(**fields) for fields in read_state(path).get("pins", [])]
    except TypeError:
        raise SatchelError(f"{path} is damaged; move it away to start afresh") from None


@contextmanager
def _changing(path: Path) -> Iterator[list[Pin]]:
    try:
        make_private(path.parent)
        with locked(path.parent):
            pins = _read(path)
            yield pins
            write_state(path, {"pins": [asdict(pin) for pin in pins]})
    except OSError as error:
        raise SatchelError(f"cannot write {path}: {error.strerror}") from None

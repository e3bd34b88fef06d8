"""The files that a history's calls have read, or changed with an edit tool."""

from dataclasses import dataclass, field
from itertools import chain

from satchel.context.items import Change, Exchange
from satchel.text.file_paths import file_name, joined


@dataclass(eq=False)
class File:
    path: str
    touches: list[Exchange] = field(default_factory=list)  # the calls that read or changed it
    changes: list[Exchange] = field(default_factory=list)
    changes_until: dict[Exchange, int] = field(default_factory=dict)  # how many, as of each touch
    spellings: set[str] = field(default_factory=set)  # its path, as those calls give it

    @property
    def name(self) -> str:
        return file_name(self.path)

    def changes_by(self, call: Exchange) -> list[Change]:
        return [change for change in call.action.changes if change.path in self.spellings]

    def changes_after(self, call: Exchange) -> list[Exchange]:
        """The edits that came after one of its `touches`."""
        return self.changes[self.changes_until[call] :]


class Files:
    """`folder` is where the client works, or empty if that is not known.

    A shell may have moved to another folder since. So its relative paths are joined to this one
    only if the disk `will_confirm` the lines that are shown under that name.
    """

    def __init__(self, calls: list[Exchange], folder: str, *, will_confirm: bool) -> None:
        self._by_path: dict[str, File] = {}
        self._by_call: dict[Exchange, list[File]] = {}
        for call in calls:
            if call.changes_files or call.shows_file:
                is_uncertain = call.shows_file and call.action.commands and not will_confirm
                for path in call.action.paths:
                    self._touch(call, path, "" if is_uncertain else folder)

    @property
    def all(self) -> list[File]:
        """The one that was touched last comes first."""
        return list(reversed(self._by_path.values()))

    def of(self, call: Exchange) -> list[File]:
        return self._by_call.get(call, [])

    def changes_after(self, call: Exchange) -> list[Exchange]:
        """The later edits to all that the call read or wrote."""
        return list(chain.from_iterable(file.changes_after(call) for file in self.of(call)))

    def _touch(self, call: Exchange, spelling: str, folder: str) -> None:
        path = joined(folder, spelling)
        file = self._by_path.pop(path, None) or File(path)
        self._by_path[path] = file
        file.spellings.add(spelling)
        if call in file.touches[-1:]:
            return
        file.touches.append(call)
        if call.changes_files:
            file.changes.append(call)
        file.changes_until[call] = len(file.changes)
        self._by_call.setdefault(call, []).append(file)

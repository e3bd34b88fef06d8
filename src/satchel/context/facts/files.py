"""The files of a history: what was done to each, and what is known of its lines now."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

from satchel.context.facts.content import Content
from satchel.context.items import Change, Exchange, How, Risk, Step, exchanges
from satchel.text.file_paths import file_name, is_absolute, joined

# Not a range of commits, a revision, a tmux pane or a jq filter, which have dots and slashes too.
_PLAIN_PATH = re.compile(r"(?!.*\.\.)(?:[A-Za-z]:)?[^:]*/[^:/]+\.[A-Za-z]\w{0,5}")
_FOLLOWED = (How.WRITE, How.APPEND, How.REPLACE, How.PATCH)
_UNSETTLED_STEPS = 2  # the newest are read again with the next request


class Doubt(NamedTuple):
    """Something that may have changed a file in a way that the history does not show."""

    step: int
    risk: Risk
    cause: Exchange | None  # None where the client has told of a change


@dataclass(eq=False)
class File:
    path: str
    touches: list[Exchange] = field(default_factory=list)  # the calls that read or changed it
    changes: list[Exchange] = field(default_factory=list)
    content: Content = field(default_factory=Content)
    doubts: list[Doubt] = field(default_factory=list)
    written_by: Exchange | None = None  # the call that holds all of it as it stands
    misfit: Exchange | None = None  # the edit that did not fit its known lines, since last read
    created: bool = False  # the first call on it wrote all of it
    deleted: bool = False

    @property
    def name(self) -> str:
        return file_name(self.path)

    def follows(self, change: Exchange) -> bool:
        """Whether the call spells out what it did to the file."""
        return all(doubt.cause is not change for doubt in self.doubts)

    def copy(self) -> "File":
        return replace(
            self,
            touches=list(self.touches),
            changes=list(self.changes),
            content=self.content.copy(),
            doubts=list(self.doubts),
        )


class _Progress(NamedTuple):
    """What `Files` had worked out at the end of some step. Nothing changes it."""

    files: list[File]
    sweeps: list[Doubt]
    aliases: "_Aliases"


# Logs share a step only if they share all before it, so the next cut can go on from there.
_PROGRESS: WeakKeyDictionary[Step, _Progress] = WeakKeyDictionary()


class Files:
    def __init__(self, steps: list[Step]) -> None:
        calls = exchanges(steps)
        self._order = {exchange: at for at, exchange in enumerate(calls)}
        self._aliases = _Aliases([path for e in calls for path in e.action.paths])
        self._files: dict[str, File] = {}
        self._sweeps: list[Doubt] = []  # those that may concern any file
        settled = steps[:-_UNSETTLED_STEPS]
        self._take_steps(settled[self._resume(settled) :])
        if settled:
            files = [file.copy() for file in self._files.values()]
            _PROGRESS[settled[-1]] = _Progress(files, list(self._sweeps), self._aliases)
        self._take_steps(steps[len(settled) :])

    @property
    def all(self) -> list[File]:
        """The one that was touched last comes first."""
        touched = [file for file in self._files.values() if file.touches]
        return sorted(touched, key=lambda file: -self._order[file.touches[-1]])

    @property
    def only_named(self) -> list[str]:
        """The other files that several successful calls have named, the latest first."""
        calls = (call for call in reversed(self._order) if not call.outcome.failed)
        named = Counter(
            self._aliases.resolve(path)
            for call in calls
            for path in dict.fromkeys(call.action.searched)
        )
        touched = {file.path for file in self.all}
        others = (path for path, times in named.items() if times > 1 and path not in touched)
        return list(filter(_PLAIN_PATH.fullmatch, others))

    def of(self, exchange: Exchange) -> list[File]:
        return list(dict.fromkeys(map(self._file, exchange.action.paths)))

    def changes_after(self, exchange: Exchange, file: File | None = None) -> list[Exchange]:
        """The later changes to this file, or to all that the call read or wrote."""
        changes = (
            change for one in ([file] if file else self.of(exchange)) for change in one.changes
        )
        return [change for change in changes if self._order[change] > self._order[exchange]]

    def earliest(self, calls: set[Exchange]) -> Exchange:
        return min(calls, key=self._order.__getitem__)

    def doubt_after(self, exchange: Exchange, file: File) -> Doubt | None:
        """The best reason to think that the file has changed unseen since this call."""

        def is_later(doubt: Doubt) -> bool:
            if doubt.cause is None:
                return doubt.step >= exchange.step
            return self._order[doubt.cause] >= self._order[exchange]

        def weight(doubt: Doubt) -> tuple[Risk, bool, int]:
            return doubt.risk, not doubt.cause or file.name in doubt.cause.call.text, doubt.step

        return max(filter(is_later, file.doubts + self._sweeps), key=weight, default=None)

    def _file(self, path: str) -> File:
        path = self._aliases.resolve(path)
        return self._files.get(path) or self._files.setdefault(path, File(path))

    def _resume(self, steps: list[Step]) -> int:
        """Takes over an earlier cut's work, and gives the number of steps that it covers."""
        for step in reversed(steps):
            progress = _PROGRESS.pop(step, None)
            if progress and self._aliases.answers_as(progress.aliases):
                self._files = {file.path: file.copy() for file in progress.files}
                self._sweeps = list(progress.sweeps)
                return step.number + 1
        return 0

    def _take_steps(self, steps: list[Step]) -> None:
        for step in steps:
            for exchange in step.exchanges:
                self._take(exchange)
            for path in step.meaning.changed_files:
                self._doubt(joined("", path), Doubt(step.number, Risk.LIKELY, None))

    def _take(self, exchange: Exchange) -> None:
        action, outcome = exchange.action, exchange.outcome
        if exchange.changes_files:
            for change in action.changes:
                self._change(change, exchange)
        if exchange.changes_files or exchange.shows_file:
            for file in self.of(exchange):
                if f"{file.name}: No such file" not in exchange.result.text:
                    file.touches.append(exchange)
        for part in outcome.parts:
            file = self._file(part.path)
            if not file.content.read(part, exchange):
                file.written_by = None
            file.misfit, file.deleted = None, False
        doubt = Doubt(exchange.step, max(action.risk, outcome.risk), exchange)
        if doubt.risk is Risk.NONE or not outcome.ran:
            return
        for path in action.at_risk:
            self._doubt(path, doubt)
        if not action.at_risk:
            self._sweeps.append(doubt)
        elif action.wider_risk is not Risk.NONE:
            self._sweeps.append(doubt._replace(risk=action.wider_risk))

    def _change(self, change: Change, exchange: Exchange) -> None:
        file, outcome = self._file(change.path), exchange.outcome
        # A command that failed may have stopped before this change.
        certain = not (outcome.altered or (outcome.failed and not outcome.by_output))
        if change.moved_from and certain:
            old = self._file(change.moved_from)
            file.content, old.content, file.doubts = old.content, Content(), list(old.doubts)
            old.deleted, old.written_by = True, None
            old.touches.append(exchange)
            old.changes.append(exchange)
        if exchange not in file.changes[-1:]:
            file.changes.append(exchange)
        writes = change.how is How.WRITE
        file.created = file.created or (writes and not file.touches)
        file.deleted = change.how is How.DELETE and certain
        file.written_by = exchange if writes else None
        if not file.content.change(change, exchange):
            file.misfit = exchange
        elif writes:
            file.misfit = None
        doubt = Doubt(exchange.step, Risk.LIKELY, None if outcome.altered else exchange)
        if change.how not in _FOLLOWED or not certain:
            file.doubts.append(doubt)
        for other in self._aliases.could_be(file.path):
            self._file(other).doubts.append(doubt._replace(risk=Risk.POSSIBLE))

    def _doubt(self, path: str, doubt: Doubt) -> None:
        file = self._file(path)
        for one in (file, *map(self._file, self._aliases.could_be(file.path))):
            one.doubts.append(doubt)


class _Aliases:
    """One file can be named in several ways: from the root, a folder, a home or a drive."""

    def __init__(self, paths: list[str]) -> None:
        self._by_name: dict[str, dict[str, None]] = defaultdict(dict)
        for path in paths:
            self._by_name[file_name(path)][path] = None
        self._resolved: dict[str, str] = {}

    def resolve(self, path: str) -> str:
        """A relative path counts as the one absolute path that ends so, if there is just one."""
        if path not in self._resolved:
            fits = self._longer(path)
            self._resolved[path] = fits[0] if len(fits) == 1 else path
        return self._resolved[path]

    def could_be(self, path: str) -> list[str]:
        """The other paths that may or may not name the same file."""
        shorter = [one for one in self._by_name[file_name(path)] if _ends_as(path, one)]
        return [one for one in (*self._longer(path), *shorter) if self.resolve(one) != path]

    def answers_as(self, earlier: "_Aliases") -> bool:
        """Whether the paths that are new since then change nothing that was asked of it."""
        asked = earlier._resolved.copy()
        # Resolving each here too hands the question on to the next comparison.
        return all(
            self.resolve(path) == found and self.could_be(found) == earlier.could_be(found)
            for path, found in asked.items()
        )

    def _longer(self, path: str) -> list[str]:
        others = self._by_name[file_name(path)]
        return [other for other in others if is_absolute(other) and _ends_as(other, path)]


def _ends_as(full: str, path: str) -> bool:
    if is_absolute(path):  # Git Bash writes D:/work as /d/work
        return full[1:2] == ":" and path == f"/{full[0].lower()}{full[2:]}"
    return full.endswith("/" + path.removeprefix("~/"))

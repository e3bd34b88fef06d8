"""Finds the files in a project that other programs obey, and sets aside those that are new.

It needs the standard library alone, since the warden runs this text as a script.
"""

import os
import pickle
import signal
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

# In any folder, and with all that is in them: a tool's next release may obey one more file there.
_NAMES = frozenset(
    """
    satchel.toml
    .git .hg .jj .githooks .husky .pre-commit-config.yaml .lefthook
    lefthook.yml lefthook.yaml lefthook-local.yml .lefthook.yml
    .mcp.json .agents .aider.conf.yml .amazonq .amp .augment .cline .clinerules .continue
    .crush.json crush.json .cursor .factory .gemini .goose .junie .kilocode .kiro .qwen .roo .trae
    .windsurf .vscode .idea .zed .helix .devcontainer .devcontainer.json .dir-locals.el .exrc
    .nvim.lua .envrc .mise.toml mise.toml mise.local.toml
    """.split()  # noqa: SIM905
)
_IN_GITHUB = frozenset({"hooks", "copilot", "mcp.json"})
_NOT_WALKED = frozenset({"node_modules", "site-packages"})
_DYING_SECONDS = 1


@dataclass
class Survey:
    """What a project holds at one moment."""

    guarded: dict[Path, Path] = field(default_factory=dict)  # each path, and where it leads
    sockets: list[Path] = field(default_factory=list)
    locked: list[Path] = field(default_factory=list)  # folders that cannot be searched


@dataclass(frozen=True)
class Watchlist:
    """What is guarded under `root`: well-known names, the clients', and the paths in `named`."""

    root: Path
    named: list[Path]
    open_git: Path | None  # the `.git` that commands may write in; None if there is none
    of_clients: frozenset[str]  # the names that their profiles give

    def covers(self, path: Path) -> bool:
        """Whether a path without links is guarded, or would be if it existed."""
        if not path.is_relative_to(self.root):
            return False
        named = (os.path.realpath(guarded) for guarded in self.named)
        known = (self._is_obeyed(at.parent.name, at.name) for at in self._way_to(path))
        return any(known) or any(map(path.is_relative_to, named))

    def survey(self) -> Survey:
        survey = Survey()
        found = [*self.named, *self._walk(survey)]
        found += [real_path(path) for path in found]  # a link may have led nowhere until now
        for path in found:
            if os.path.lexists(path) and path != self.open_git and self.root in path.parents:
                survey.guarded[path] = real_path(path)
        return survey

    def set_aside_new(self, before: Survey) -> list[Path]:
        """Renames the guarded paths that are new or lead elsewhere now, and gives the new names."""
        now = self.survey()
        while _unlock([folder for folder in now.locked if folder not in before.locked]):
            now = self.survey()
        new = {path for path, target in now.guarded.items() if before.guarded.get(path) != target}
        # Where a new link leads there, the link goes: what it points to may be anyone's.
        new -= {now.guarded[path] for path in new if now.guarded[path] != path}
        new = {next(filter(os.path.islink, self._way_to(path)), path) for path in new}
        moved = []
        for path in sorted(new, reverse=True):  # a folder after what is in it
            with suppress(OSError):
                moved.append(_set_aside(path))
        # What such a link led to may be guarded by its own name too.
        return [*moved, *self.set_aside_new(before)] if moved else []

    def _way_to(self, path: Path) -> list[Path]:
        return [at for at in (*reversed(path.parents), path) if self.root in at.parents]

    def _walk(self, survey: Survey) -> Iterator[Path]:
        """Gives what is guarded by its name, and notes sockets and locked folders in `survey`."""
        pending, seen = [(str(self.root), False)], set()
        while pending:
            folder, in_guarded = pending.pop()
            if folder in seen:
                continue
            seen.add(folder)
            if not os.access(folder, os.R_OK | os.X_OK):
                survey.locked.append(Path(folder))
                continue
            entries, folder_name = _entries(folder), folder.rpartition(os.sep)[2]
            if {"HEAD", "refs"} <= entries.keys():  # git obeys a repository of any name
                yield from (Path(folder, name) for name in ("config", "hooks", "commondir"))
            for name, entry in entries.items():
                obeyed = self._is_obeyed(folder_name, name) and Path(entry.path) != self.open_git
                if obeyed or (in_guarded and entry.is_symlink()):
                    yield Path(entry.path)
                if entry.is_symlink():
                    target = real_path(Path(entry.path))
                    unwalked = _NOT_WALKED.intersection(at.name for at in self._way_to(target))
                    if unwalked and os.path.isdir(target):  # noqa: PTH112
                        pending.append((str(target), in_guarded or obeyed))
                elif entry.is_dir():
                    if name not in _NOT_WALKED:
                        pending.append((entry.path, in_guarded or obeyed))
                elif not entry.is_file():
                    with suppress(OSError):
                        if stat.S_ISSOCK(entry.stat().st_mode):
                            survey.sockets.append(Path(entry.path))

    def _is_obeyed(self, folder_name: str, name: str) -> bool:
        name = name.lower()
        is_githubs = name in _IN_GITHUB and folder_name.lower() == ".github"
        return name in _NAMES or name in self.of_clients or is_githubs


def _entries(folder: str) -> dict[str, os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        return {entry.name: entry for entry in entries}
    return {}


def real_path(path: Path | str) -> Path:
    return Path(os.path.realpath(path))


def _unlock(folders: list[Path]) -> list[Path]:
    """Lets the owner search these folders again, and gives those for which that worked."""
    for folder in folders:
        with suppress(OSError):
            folder.chmod(folder.stat().st_mode | stat.S_IRUSR | stat.S_IXUSR)
    return [folder for folder in folders if os.access(folder, os.R_OK | os.X_OK)]


def _set_aside(path: Path) -> Path:
    """Renames a path, even in a folder that has been made read-only."""
    aside = f"{path}.refused-{os.urandom(3).hex()}"
    if os.access(path.parent, os.W_OK):
        return path.rename(aside)
    mode = path.parent.stat().st_mode
    path.parent.chmod(mode | stat.S_IWUSR)
    try:
        return path.rename(aside)
    finally:
        path.parent.chmod(mode)


def _finish_the_work(orders: int, process_group: str) -> None:
    """Ends a dead agent's command, if it began one, and sets aside what that made."""
    with os.fdopen(orders, "rb") as file:
        of_watchlist, of_survey = pickle.load(file)
    watchlist = Watchlist(**of_watchlist)
    before = Survey(**of_survey)
    with suppress(OSError, ValueError):
        os.killpg(int(process_group), signal.SIGKILL)
    watchlist.set_aside_new(before)
    time.sleep(_DYING_SECONDS)  # a killed process may still finish the call that it is in
    watchlist.set_aside_new(before)


if __name__ == "__main__":
    _finish_the_work(int(sys.argv[1]), sys.argv[2])

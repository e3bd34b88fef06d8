"""The files in a project that other programs obey, outside any sandbox.

One that exists is made read-only. A mount cannot forbid a name that is not there yet, so one that
a command creates is set aside as soon as the command ends.
"""

import os
import stat
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from satchel.paths import SETTINGS_FILE

# In any folder. All of `.git` counts: a new `commondir` file there redirects hooks and settings.
_ANYWHERE = {".git", SETTINGS_FILE}
_AT_THE_ROOT = (
    ".mcp.json .claude/settings.json .claude/settings.local.json .codex/config.toml opencode.json "
    "opencode.jsonc"
)
_IN_GIT = "hooks config config.worktree commondir modules worktrees"
_NOT_WALKED = {"node_modules", "site-packages", "__pycache__"}
_SETTINGS = r"^(core\.hookspath|include\.path|includeif\..*\.path|user\.(name|email))$"


@dataclass(frozen=True)
class Survey:
    guarded: dict[Path, Path]  # each guarded path that exists, and where it leads
    sockets: list[Path]


class Guards:
    def __init__(self, root: Path, git_writes: bool) -> None:
        self._root, git = root, root / ".git"
        self._open = git if git_writes and git.is_dir() else None
        self._named = [root / name for name in _AT_THE_ROOT.split()]
        self._named += [git / name for name in _IN_GIT.split()]
        self.identity: dict[str, str] = {}
        # A linked worktree keeps its history outside the project.
        common = self._git("rev-parse", "--git-common-dir").strip() if git.is_file() else ""
        self.git_folders = [root / common] if common else []
        self._named += self.git_folders
        fields = self._git("config", "-z", "--show-origin", "--get-regexp", _SETTINGS).split("\0")
        for origin, entry in zip(fields[::2], fields[1::2], strict=False):
            key, _, value = entry.partition("\n")
            if key.startswith("user."):
                part = key.removeprefix("user.").upper()
                self.identity |= {f"GIT_{who}_{part}": value for who in ("AUTHOR", "COMMITTER")}
            elif value:
                file = root / origin.removeprefix("file:")
                base = root if key == "core.hookspath" else file.parent
                self._named.append(Path(os.path.normpath(base / Path(value).expanduser())))
        # A hook is often a link to a script in the project, which need not exist yet.
        self._named += [hook for hook in (git / "hooks").glob("*") if hook.is_symlink()]
        self._named += [Path(os.path.realpath(path)) for path in self._named]

    def covers(self, path: Path) -> bool:
        """Whether a path without links is guarded, or would be if it existed."""
        if not path.is_relative_to(self._root):
            return False
        names = {part.lower() for part in path.relative_to(self._root).parts}
        named = (os.path.realpath(guarded) for guarded in self._named)
        return bool(names & _ANYWHERE) or any(map(path.is_relative_to, named))

    def survey(self) -> Survey:
        found, sockets = list(self._named), []
        for entry in self._walk():
            if entry.name.lower() in _ANYWHERE:
                found.append(Path(entry.path))
            elif not (entry.is_file(follow_symlinks=False) or entry.is_dir(follow_symlinks=False)):
                with suppress(OSError):
                    if stat.S_ISSOCK(entry.stat(follow_symlinks=False).st_mode):
                        sockets.append(Path(entry.path))
        present = (path for path in found if os.path.lexists(path) and path != self._open)
        own = (path for path in present if path.is_relative_to(self._root))
        return Survey({path: Path(os.path.realpath(path)) for path in own}, sockets)

    def set_aside_new(self, before: Survey) -> list[Path]:
        """Renames the guarded paths that are new or lead elsewhere now, and gives the new names."""
        moved = []
        for path, target in self.survey().guarded.items():
            if before.guarded.get(path) != target:
                # Where a link leads there, the link goes: what it points to may be anyone's.
                way = [at for at in (*reversed(path.parents), path) if self._root in at.parents]
                new = next((at for at in way if at.is_symlink()), path)
                with suppress(FileNotFoundError):
                    moved.append(new.rename(f"{new}.refused-{os.urandom(3).hex()}"))
        return moved

    def _walk(self) -> Iterator[os.DirEntry[str]]:
        pending = [str(self._root)]
        while pending:
            with suppress(OSError), os.scandir(pending.pop()) as entries:
                for entry in entries:
                    yield entry
                    if entry.is_dir(follow_symlinks=False) and entry.name not in _NOT_WALKED:
                        pending.append(entry.path)

    def _git(self, *args: str) -> str:
        try:
            done = subprocess.run(["git", *args], cwd=self._root, capture_output=True)
        except FileNotFoundError:
            return ""
        return os.fsdecode(done.stdout) if done.returncode == 0 else ""

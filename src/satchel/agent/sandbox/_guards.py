"""What is guarded in a project: the files that other programs obey, outside any sandbox.

One that exists is made read-only. A mount cannot forbid a name that is not there yet, so one that
a command creates is set aside as soon as the command ends.
"""

import os
import subprocess
from pathlib import Path

from satchel.agent.sandbox._obeyed import Watchlist

_IN_GIT = "hooks config config.worktree commondir modules worktrees"
_SETTINGS = r"^(core\.hookspath|include\.path|includeif\..*\.path|user\.(name|email))$"


class Guards:
    """Asks git what else it obeys in this project, and who the user is."""

    def __init__(self, root: Path, git_writes: bool) -> None:
        self._root, git = root, root / ".git"
        named = [git / name for name in _IN_GIT.split()]
        self.identity: dict[str, str] = {}
        # A linked worktree keeps its history outside the project.
        common = self._git("rev-parse", "--git-common-dir").strip() if git.is_file() else ""
        self.git_folders = [root / common] if common else []
        named += self.git_folders
        fields = self._git("config", "-z", "--show-origin", "--get-regexp", _SETTINGS).split("\0")
        for origin, entry in zip(fields[::2], fields[1::2], strict=False):
            key, _, value = entry.partition("\n")
            if key.startswith("user."):
                part = key.removeprefix("user.").upper()
                self.identity |= {f"GIT_{who}_{part}": value for who in ("AUTHOR", "COMMITTER")}
            elif value:
                file = root / origin.removeprefix("file:")
                base = root if key == "core.hookspath" else file.parent
                named.append(Path(os.path.normpath(base / Path(value).expanduser())))
        # A hook is often a link to a script in the project, which need not exist yet.
        named += [hook for hook in (git / "hooks").glob("*") if hook.is_symlink()]
        named += [Path(os.path.realpath(path)) for path in named]
        self.watchlist = Watchlist(root, named, git if git_writes and git.is_dir() else None)

    def _git(self, *args: str) -> str:
        try:
            done = subprocess.run(["git", *args], cwd=self._root, capture_output=True)
        except FileNotFoundError:
            return ""
        return os.fsdecode(done.stdout) if done.returncode == 0 else ""

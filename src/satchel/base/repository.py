"""What Satchel needs to know of git, read from its files."""

import os
from pathlib import Path


def branch(root: Path) -> str:
    """The branch that is checked out; empty outside git or on a detached HEAD."""
    head = _line(_git_folder(root) / "HEAD")
    return head.removeprefix("ref: refs/heads/") if head.startswith("ref: ") else ""


def shared_root(root: Path) -> Path:
    """One path for a repository and all its linked worktrees."""
    folder = _git_folder(root)
    common = (folder / _line(folder / "commondir")).resolve()
    return common.parent if common.name == ".git" else common


def is_worktree(root: Path) -> bool:
    """Whether this is a linked worktree, and not a repository's main checkout."""
    return bool(_line(_git_folder(root) / "commondir"))


def _git_folder(root: Path) -> Path:
    link = _line(root / ".git")
    return root / (link.removeprefix("gitdir: ") if link.startswith("gitdir: ") else ".git")


def _line(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes()).strip()
    except OSError:
        return ""

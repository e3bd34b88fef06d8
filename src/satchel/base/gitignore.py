"""What git's ignore files leave out of a project."""

import os
import subprocess
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from pathspec import GitIgnoreSpec

from satchel.text.encoding import decode

_MOST_BYTES = 1_000_000
_GIT_SECONDS = 1

Rules = tuple[tuple[str, GitIgnoreSpec], ...]
"""Each ignore file that applies, after the folder that it is in, outermost first."""


def is_ignored(root: Path, path: str) -> bool:
    """Whether git leaves out this file, or a folder above it. `path` is from the root."""
    rules = repository_rules(root)
    folder = ""
    for name in path.split("/")[:-1]:
        rules = with_rules(rules, root, folder)
        folder += f"{name}/"
        if ignores(rules, folder):
            return True
    return ignores(with_rules(rules, root, folder), path)


def repository_rules(root: Path) -> Rules:
    """Those of the user's own ignore file, and then the repository's."""
    if not (root / ".git").exists():
        return ()
    users = _users_file(root, int(time.monotonic() // 60))
    return _with_file(_with_file((), "", users), "", root / ".git/info/exclude")


def with_rules(rules: Rules, root: Path, folder: str) -> Rules:
    """Adds the rules of a folder, which is empty or ends in a slash."""
    return _with_file(rules, folder, root / folder / ".gitignore")


@lru_cache(maxsize=64)
def _users_file(root: Path, _minute: int) -> Path:
    """What `core.excludesFile` names, or git's default. Git is asked again each minute.

    `git config` only reads settings: it starts nothing that a repository names.
    """
    usual = os.path.expanduser("~/.config")  # noqa: PTH111 (pathlib raises where there is no home)
    file = Path(os.environ.get("XDG_CONFIG_HOME") or usual, "git/ignore")
    command = ["git", "-C", str(root), "config", "--path", "--get", "core.excludesFile"]
    with suppress(OSError, subprocess.SubprocessError):
        said = subprocess.check_output(command, stderr=subprocess.DEVNULL, timeout=_GIT_SECONDS)
        file = root / os.fsdecode(said.removesuffix(b"\n"))
    return Path(os.path.realpath(file))  # the user's file may be a link into their dotfiles


def _with_file(rules: Rules, folder: str, path: Path) -> Rules:
    """Like git with a `.gitignore`, follows no link."""
    try:
        is_plain_file = not path.is_symlink() and path.is_file()
        if not is_plain_file or path.stat().st_size > _MOST_BYTES:
            return rules
        lines = decode(path.read_bytes(), "replace").splitlines()
    except OSError:
        return rules
    return (*rules, (folder, GitIgnoreSpec.from_lines(filter(_is_pattern, lines))))


def ignores(rules: Rules, path: str) -> bool:
    for folder, spec in reversed(rules):
        verdict = spec.check_file(path.removeprefix(folder)).include
        if verdict is not None:
            return verdict
    return False


def _is_pattern(line: str) -> bool:
    """Git passes over a malformed pattern."""
    try:
        GitIgnoreSpec.from_lines([line])
    except Exception:  # the library's own errors, and those of its regex engine
        return False
    return True

"""Whether Claude Code obeys a folder's own settings yet. Until it does, Satchel must not."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path


def is_trusted(folder: Path, args: Sequence[str], environment: Mapping[str, str]) -> bool:
    """For a client started so. A parent's trust counts, but not from beyond a repository's root."""
    if {"-p", "--print"} & set(args[: [*args, "--"].index("--")]):
        return True  # Claude Code itself asks nothing here
    places = []
    for place in (folder, *folder.parents):
        places.append(place)
        if (place / ".git").exists():
            places.append(_main_checkout(place))
            break
    home = environment.get("CLAUDE_CONFIG_DIR") or environment.get("HOME") or Path.home()
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        projects = json.loads(Path(home, ".claude.json").read_bytes())["projects"]
        return any(projects.get(str(place), {}).get("hasTrustDialogAccepted") for place in places)
    return False


def _main_checkout(root: Path) -> Path:
    """The checkout that a worktree belongs to, if that one names it in turn; else `root` itself."""
    with suppress(OSError, ValueError):
        record = (root / (root / ".git").read_text().removeprefix("gitdir:").strip()).resolve()
        named = (record / (record / "gitdir").read_text().strip()).resolve()
        if named == root / ".git" and record.match(".git/worktrees/*"):
            return record.parents[2]
    return root

"""The clients that Satchel knows, and where each keeps things, from the top of their profiles.

This stands apart from `clients/`, and reads none of a profile's tables, so that commands start
quickly.
"""

import os
import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

PROFILES = Path(__file__).parent / "clients/profiles"
_MOVABLE = re.compile(r"\$\{(\w+):-(.*?)\}(.*)")


class KnownClient(NamedTuple):
    """A profile's `program`. `path_of` says where each of its folders is."""

    name: str  # of its profile, and of its module in `transcripts/`
    title: str
    command: str
    one_task: Sequence[str]  # the arguments for one task, with leave to edit the project
    session_variable: str  # gives the commands that it runs the conversation's id
    obeys: Sequence[str]  # the names of its files and folders in a project
    project_skills: Sequence[str]
    user_skills: Sequence[str]
    logs: Sequence[str] = ()  # folders with transcripts in JSON Lines, at any depth
    databases: Sequence[str] = ()  # folders with transcripts in SQLite


@cache
def known_clients() -> list[KnownClient]:
    """In the order of their names."""
    import tomllib  # a hook starts without it

    files = sorted(PROFILES.glob("*.toml"))
    tops = {file.stem: tomllib.loads(file.read_text("utf-8").split("\n[")[0]) for file in files}
    return [KnownClient(name, **top["program"]) for name, top in tops.items() if "program" in top]


def path_of(folder: str) -> Path:
    """Where a profile's folder is. It may start with `~`, or with `${VARIABLE:-~/usual}`."""
    if found := _MOVABLE.fullmatch(folder):
        folder = (os.environ.get(found[1]) or found[2]) + found[3]
    return Path(os.path.expanduser(folder))  # noqa: PTH111  (it never raises)


def present_sessions() -> list[str]:
    """The ids of the conversations that this process is run from. Empty outside a client."""
    ids = (os.environ.get(client.session_variable) for client in known_clients())
    return list(filter(None, ids))


def any_client(word: str) -> str:
    """Their `title`s or their `command`s for a sentence, as in "a, b or c"."""
    *others, last = (getattr(client, word) for client in known_clients())
    return f"{', '.join(others)} or {last}"

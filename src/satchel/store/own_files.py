"""The files that Satchel writes under its home, told by their names from whatever else is there.

The home may be a folder that the user keeps other things in. `gc` deletes only what is found here.
"""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from satchel.base.paths import PROJECT_ID
from satchel.store.archive import FILE_NAMES, FOLDER_NAME

FILE_NAME = "satchel.db"
LOG_NAME = "satchel.log"
EXPIRES_MARK = "expires"  # in the folder of an agent's run. Satchel 0.1 kept its runs for good
_HASH = "[0-9a-f]{16}"
_PARTIAL = r"(tmp|\.)\w{8}\.partial"  # what a writer that was killed leaves
_JOURNALS = "(-wal|-shm|-journal)?"
_INDEX = rf"\.v\d+\.sqlite{_JOURNALS}"
_DATABASE = re.escape(FILE_NAME)


def originals(home: Path, projects: Collection[str]) -> list[Path]:
    """`projects` names folders that are known to be Satchel's, whatever they are called."""
    folders = "|".join([PROJECT_ID, *map(re.escape, projects)])
    return _find(home, f"{FOLDER_NAME}/*/*", f"({folders})/({FILE_NAMES}|{_PARTIAL})")


def task_notes(home: Path) -> list[Path]:
    """Hand-overs and scratch notes."""
    names = rf"{_HASH}-{_HASH}\.({_HASH}\.handover|scratch)\.json|{_PARTIAL}"
    return _find(home, "memory/*/tasks/*", f"({PROJECT_ID})/tasks/({names})")


def records(home: Path) -> dict[str, list[Path]]:
    """By conversation: the agent's histories and audit logs, and what a client's hooks read."""
    names = rf"(about|history|subagent-{_HASH})\.json|audit\.jsonl|{EXPIRES_MARK}|{_PARTIAL}"
    for_hooks = (
        r"((own-)?status|cut|noted|on-plan|shortened|given|prompt|keys|mode|(told|part)-\d+)"
        r"(\.[0-9a-f]{8})?"
    )
    found: dict[str, list[Path]] = {}
    for path in (
        *_find(home, "agent/*/*", f"{_HASH}/({names})"),
        *_find(home, "status/*/*", rf"[\w-]+/({for_hooks}|{_PARTIAL})"),
    ):
        found.setdefault(path.parent.name, []).append(path)
    return found


def may_expire(records: list[Path]) -> bool:
    """Whether one conversation's records go with age, and not only when it is erased."""
    runs = (path.parent for path in records if path.parent.parent.name == "agent")
    return all((run / EXPIRES_MARK).exists() for run in runs)


def delete(paths: Iterable[Path]) -> list[int]:
    """Deletes the files, and gives the sizes of those that were still there."""
    sizes = []
    for path in paths:
        with suppress(FileNotFoundError):
            size = path.stat().st_size
            path.unlink()
            sizes.append(size)
    return sizes


def search_indexes(home: Path) -> list[Path]:
    code = _find(home, "code/*", f"({PROJECT_ID}){_INDEX}")
    return code + _find(home, "vectors/*", _HASH + _INDEX)


def logs(home: Path) -> list[Path]:
    return _find(home, f"{LOG_NAME}*", rf"{re.escape(LOG_NAME)}(\.1)?")


def database(home: Path) -> list[Path]:
    return _find(home, f"{FILE_NAME}*", _DATABASE + _JOURNALS)


def damaged_databases(home: Path) -> list[Path]:
    return _find(home, f"{FILE_NAME}*", rf"{_DATABASE}\.damaged-[-0-9a-f]+{_JOURNALS}")


def _find(home: Path, glob: str, ending: str) -> list[Path]:
    """The plain files that match the glob, and whose path ends in this regular expression."""
    pattern = re.compile(rf"/{ending}\Z", re.ASCII)
    found = (path for path in home.glob(glob) if pattern.search(f"/{path.as_posix()}"))
    return [path for path in found if path.is_file() and not path.is_symlink()]

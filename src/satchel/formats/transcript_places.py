"""Find the files that may be transcripts."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from satchel.formats.known_clients import known_clients, path_of

_SUFFIXES = (".jsonl", ".json", ".db")

# What Claude Code keeps beside its transcripts.
_OTHER_FOLDERS = ("tool-results",)
_OTHER_FILES = (".meta.json", "sessions-index.json")


def find(paths: Sequence[Path | str]) -> list[Path]:
    """The paths, with each folder replaced by the candidates under it and each file listed once.

    Any other path is kept whatever its name, even a missing one, so that `read` says what is wrong.
    """
    found: dict[str, Path] = {}
    for path in paths:
        # Unlike `Path.is_dir`, this does not raise where permission is denied.
        for file in _candidates(path) if os.path.isdir(path) else [path]:  # noqa: PTH112
            found.setdefault(os.path.realpath(file), Path(file))
    return list(found.values())


def own_transcripts() -> list[str]:
    """The paths of this user's transcripts, subagents' too, wherever each client keeps them."""
    files: list[str] = []
    for client in known_clients():
        for folder in dict.fromkeys(map(path_of, client.logs)):
            files += [file for file in _candidates(folder) if ".jsonl" in file]
        for folder in map(path_of, client.databases):
            files += [file for file in _candidates(folder, deep=False) if file.endswith(".db")]
    return files


def _candidates(folder: Path | str, *, deep: bool = True) -> Iterator[str]:
    """Paths as text, since `pathlib` would take longer than a search of the index does."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if deep and name not in _OTHER_FOLDERS)
        for name in sorted(names):
            plain = name.removesuffix(".xz").removesuffix(".zst")
            if plain.endswith(_SUFFIXES) and not plain.endswith(_OTHER_FILES):
                yield f"{parent}{os.sep}{name}"

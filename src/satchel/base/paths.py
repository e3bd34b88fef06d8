"""Where Satchel keeps its state, how it writes there, and which project a folder belongs to."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

SETTINGS_FILE = "satchel.toml"
NO_PROJECT = "no-project"
PROJECT_ID = f"{NO_PROJECT}|[A-Za-z0-9-]{{1,24}}-[0-9a-f]{{8}}"  # matches what `project_id` gives


def home() -> Path:
    chosen = os.environ.get("SATCHEL_HOME")
    return (
        Path(chosen).expanduser().absolute() if chosen else platformdirs.user_data_path("satchel")
    )


def user_settings() -> Path:
    folder = home() if os.environ.get("SATCHEL_HOME") else platformdirs.user_config_path("satchel")
    return folder / SETTINGS_FILE


def project_root(folder: Path) -> Path:
    """The repository that holds the folder, or the folder itself outside any."""
    folder = folder.resolve()
    return next((path for path in (folder, *folder.parents) if (path / ".git").exists()), folder)


def project_id(root: Path | None) -> str:
    if root is None:
        return NO_PROJECT
    name = re.sub(r"[^A-Za-z0-9]+", "-", root.name).strip("-")[:24] or "project"
    return f"{name}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:8]}"


def make_private(folder: Path) -> None:
    """Creates the folder and its missing parents, for their owner alone."""
    if not folder.is_dir():
        make_private(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def service_folder() -> Path:
    """Holds what `enable` set up, and what `run` leaves for resuming."""
    return home() / "service"


def replace_file(path: Path, content: bytes, *, concurrent: bool = False) -> None:
    """Writes a file in one step. It keeps its mode, and a new one is for its owner alone.

    With `concurrent`, several may write at once, as each has a partial file of its own. Without it
    the partial file's name is fixed, so that the next writer clears what a killed one left.
    """
    make_private(path.parent)
    partial = path.with_name(f".{os.urandom(4).hex()}.partial") if concurrent else partial_of(path)
    with written(partial, content):
        with suppress(FileNotFoundError):
            partial.chmod(path.stat().st_mode)
        partial.replace(path)


def partial_of(path: Path) -> Path:
    """What `replace_file` leaves if it is killed."""
    return path.with_name(f".{path.name}.satchel-partial")


@contextmanager
def written(partial: Path, content: bytes, mode: int = 0o600) -> Iterator[None]:
    """Writes a new file, and deletes it at the end unless it has been moved into its place."""
    partial.unlink(missing_ok=True)
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
        yield
    finally:
        partial.unlink(missing_ok=True)

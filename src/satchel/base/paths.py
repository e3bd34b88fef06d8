"""Where Satchel keeps its state, and which project a folder belongs to."""

import hashlib
import os
import re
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


def replace_file(path: Path, content: bytes) -> None:
    """Writes a file in one step. It keeps its mode, and a new one is for its owner alone."""
    make_private(path.parent)
    partial = partial_of(path)
    partial.unlink(missing_ok=True)
    with os.fdopen(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
        file.write(content)
    if path.exists():
        partial.chmod(path.stat().st_mode)
    partial.replace(path)


def partial_of(path: Path) -> Path:
    """What `replace_file` leaves if it is killed."""
    return path.with_name(f".{path.name}.satchel-partial")

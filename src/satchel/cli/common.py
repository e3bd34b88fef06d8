"""What the commands share. It does not load `typer`, which a plain `recall` goes without."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from satchel.base.errors import SatchelError
from satchel.formats.known_clients import any_client, present_sessions
from satchel.text.clip import printable

if TYPE_CHECKING:
    from satchel.base.settings import Loaded, Retention, Settings

ANY_CLIENT = any_client("command")


def say(message: str) -> None:
    print(f"satchel: {printable(message)}", file=sys.stderr, flush=True)


def tell_of_history(settings: "Settings") -> None:
    """Once, since nothing is indexed before the user has been told."""
    from satchel.base import notices, paths

    if settings.store.has_history and (notice := notices.HISTORY.take(paths.home())):
        say(notice)


def root_of(folder: Path | None) -> Path:
    from satchel.base.paths import project_root

    if folder and not folder.is_dir():
        raise SatchelError(f"--project: there is no folder {folder}")
    try:
        return project_root(folder or Path.cwd())
    except FileNotFoundError:
        raise SatchelError("the folder that you are in has been deleted; go to another") from None


def present_root(folder: Path | None) -> Path:
    """Like `root_of`. Inside a client, though, it is the project of that conversation.

    `.` means that project too, from any worktree of the same repository.
    """
    root = root_of(folder)
    if not present_sessions():
        return root
    from satchel.service import present_conversation

    present = present_conversation()
    if present is None or not present.root.is_dir():
        return root
    from satchel.base.repository import shared_root

    is_meant = folder is None or (
        folder == Path() and shared_root(root) == shared_root(present.root)
    )
    return present.root if is_meant else root


def step_behind_users_tools(root: Path) -> None:
    """Undoes `uv run`, so that an agent's `python` is the user's. `satchel` stays on PATH, last."""
    by_uv = "UV_RUN_RECURSION_DEPTH" in os.environ and os.environ.get("VIRTUAL_ENV") == sys.prefix
    if by_uv and not Path(sys.prefix).resolve().is_relative_to(root):
        own = str(Path(sys.executable).parent)
        folders = os.get_exec_path()
        os.environ["PATH"] = os.pathsep.join([*(f for f in folders if f != own), own])
        del os.environ["VIRTUAL_ENV"]


def load_settings(
    root: Path | None, mode: str | None = None, flags: list[str] | None = None
) -> "Loaded":
    from satchel.base import settings

    loaded = settings.load(root, [*(flags or []), *([f"mode={mode}"] if mode else [])])
    if loaded.unused:
        say(f"only your own settings decide {', '.join(loaded.unused)}; the project's are not used")
    return loaded


def store_at_hand() -> "Retention":
    """The user's `[store]`, but a client under `run` or `enable` is kept on this machine."""
    from satchel.base import settings

    options = settings.load_store()
    if not options.database_url:
        return options
    from satchel.service import present_conversation

    return settings.Retention() if present_conversation() else options

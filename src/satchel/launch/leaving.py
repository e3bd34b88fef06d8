"""Leaving Satchel: what a conversation then costs to resume, and what stays on the disk."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from satchel import memory, service
from satchel.base import paths
from satchel.store import Receipt

_WORTH_A_WORD = 30_000  # tokens of history beyond the view


def costs(receipts: Iterable[Receipt]) -> Iterator[tuple[str, str]]:
    """The id of each conversation that is dear to leave, and how dear. The newest is first."""
    latest: dict[str, Receipt] = {}
    for found in sorted(receipts, key=lambda receipt: receipt.time)[::-1]:
        if found.trace.history and not found.conversation.agent:
            latest.setdefault(found.conversation, found)
    for conversation, found in latest.items():
        history = found.trace.history
        view = found.billed.tokens
        price = found.dollars_per_million
        dollars = f", at about ${history * price / 1e6:,.2f}" if price else ""
        outgrown = ", and may no longer fit the window" if found.trace.outgrown else ""
        if outgrown or history - view >= _WORTH_A_WORD:
            cost = f"its whole history of about {history:,} tokens goes uncached{dollars}{outgrown}"
            yield conversation, f"{cost}; its view has {view:,}"


def runs_folder() -> Path:
    return paths.service_folder() / "runs"


def end_runs() -> None:
    """Stops the services that `satchel run` left for background jobs, and deletes its settings."""
    for folder in runs_folder().glob("run-*"):
        if instance := service.Instance.read(folder):
            service.stop(instance)
        shutil.rmtree(folder)
    for folder in (runs_folder(), paths.service_folder()):
        with suppress(OSError):  # it is not there, or something else is in it
            folder.rmdir()


def data_left(roots: Iterable[Path]) -> Iterator[str]:
    home = paths.home()
    if files := [path for path in home.rglob("*") if path.is_file()]:
        megabytes = sum(path.stat().st_size for path in files) / 1e6
        yield f"{home}: archives, figures, pins and versions of memory ({megabytes:,.1f} MB)"
    if paths.user_settings().is_file():
        yield f"{paths.user_settings()}: your settings"
    for root in roots:
        is_repository = (root / ".git").exists()  # any other folder may be a whole home
        for name in memory.Memory(root, home).files() if is_repository else [memory.FILE_NAME]:
            if (root / name).is_file():
                yield f"{root / name}: the project's memory"

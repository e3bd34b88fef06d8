"""Leaving Satchel: what a conversation then costs to resume, and what stays on the disk."""

import shutil
from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from satchel import memory, service
from satchel.base import paths
from satchel.formats.known_clients import known_clients
from satchel.launch.known import CLIENTS
from satchel.store import Receipt

_WORTH_A_WORD = 30_000  # tokens of history beyond the view


def warnings(receipts: Iterable[Receipt], clients: Container[str]) -> Iterator[str]:
    """The cost and the cure for each of their conversations that is dear to leave, newest first."""
    commands = {one.name: one.command for one in known_clients() if one.command in clients}
    latest: dict[str, Receipt] = {}
    for found in sorted(receipts, key=lambda receipt: receipt.time)[::-1]:
        is_resumable = found.trace.client in commands and not found.conversation.agent
        if is_resumable and found.trace.history:
            latest.setdefault(found.conversation, found)
    for conversation, found in latest.items():
        client = CLIENTS[commands[found.trace.client]]
        history = found.trace.history
        view = found.billed.tokens
        price = found.dollars_per_million
        dollars = f", for about ${history * price / 1e6:,.2f}" if price else ""
        outgrown = ", and may no longer fit the window" if found.trace.outgrown else ""
        if outgrown or history - view >= _WORTH_A_WORD:
            cost = f"sends about {history:,} tokens in place of {view:,}{dollars}{outgrown}"
            cure = f"To avoid that, compact it first: {client.way_out.format(id=conversation)}"
            yield f"Without Satchel, resuming a conversation of {client.command} {cost}. {cure}"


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

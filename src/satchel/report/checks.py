"""Checks the set-up. It runs no client and creates no store."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from satchel import agent
from satchel.base import settings
from satchel.base.errors import SatchelError
from satchel.context import profiles
from satchel.engine import switched_off
from satchel.launch.known import CLIENTS
from satchel.launch.status import status
from satchel.report.network_check import conflicts
from satchel.store import FILE_NAME, LOG_NAME, Database, Wanted, open_store

_LITTLE_SPACE = 200e6


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "note", "fail"]
    detail: str


def check_clients() -> Iterator[Check]:
    """A missing client is no fault: the proxy and the library need none."""
    for name, client in CLIENTS.items():
        if program := shutil.which(name):
            yield Check(name, "ok", program)
        else:
            yield Check(name, "note", f"not on PATH; `npm install -g {client.package}` installs it")


def check_network() -> list[Check]:
    notes = [Check("network", "note", conflict) for conflict in conflicts()]
    return notes or [Check("network", "ok", "no conflict in the proxy and certificate variables")]


def check_status() -> list[Check]:
    """What `satchel status` says."""
    try:
        found = status()
    except (SatchelError, OSError) as error:
        return [Check("enabled", "fail", str(error))]
    on = "; ".join(f"{name} is {state}" for name, state in found.clients.items() if state != "off")
    return [
        Check("enabled", "ok", on or "no client is; see `satchel enable`"),
        Check("service", "ok", ", ".join(filter(None, [found.service, found.url]))),
        *(Check("enabled", "fail", problem) for problem in found.problems),
    ]


def check_sandbox() -> Check:
    if obstacle := agent.obstacle():
        return Check("sandbox", "note", f"{obstacle}; only `satchel agent` needs one")
    return Check("sandbox", "ok", "a trial command ran in it")


def check_settings(root: Path, flags: Sequence[str]) -> tuple[Check, settings.Settings]:
    """With a fault in them, the rest of the examination goes on under the defaults."""
    try:
        loaded = settings.load(root, flags)
        if loaded.settings.context.profile != "auto":
            profiles.named(loaded.settings.context.profile)
    except SatchelError as error:
        return Check("settings", "fail", str(error)), settings.Settings()
    sources = ", ".join(dict.fromkeys(loaded.sources.values())) or "the defaults"
    detail = f"mode {loaded.settings.context.mode}, from {sources}"
    return Check("settings", "ok", detail), loaded.settings


def check_store(home: Path, options: settings.Retention) -> Iterator[Check]:
    try:
        if not options.database_url:
            yield from _check_folder(home)
        yield from _check_database(home, options)
    except SatchelError as error:
        yield Check("store", "fail", str(error))


def _check_folder(home: Path) -> Iterator[Check]:
    nearest = next(folder for folder in (home, *home.parents) if os.path.lexists(folder))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        remedy = "set SATCHEL_HOME to a folder of your own"
        raise SatchelError(f"{nearest} is not a folder that you can write; {remedy}")
    free = shutil.disk_usage(nearest).free
    if free < _LITTLE_SPACE:
        yield Check("store", "note", f"only {free / 1e6:,.0f} MB are free; try `satchel gc`")
    if os.name == "posix" and nearest == home and home.stat().st_mode & 0o077:
        yield Check("store", "note", f"other users can look into {home}; `chmod 700` it")
    for aside in sorted(home.glob(f"{FILE_NAME}.damaged-*"))[:1]:
        yield Check("store", "note", f"a damaged store was set aside; {aside} can be deleted")


def _check_database(home: Path, options: settings.Retention) -> Iterator[Check]:
    with closing(open_store(options)) as db:
        if isinstance(db, Database) and not db.exists:
            yield Check("store", "ok", f"none yet; the first request makes it in {home}")
            return
        if isinstance(db, Database) and not db.is_sound():
            raise SatchelError(f"{db.path} is damaged; move it away to begin a new one")
        failures = db.briefly().failures()  # within the time that a request allows
        off = switched_off(db.load(Wanted()).limits)
        size = sum(file.size for file in db.files()) if options.database_url else _size(home)
        held = f"{len(db.conversations()):,} conversation(s), {size / 1e6:,.1f} MB"
    detail = f"{db}: {held} of originals" if options.database_url else f"{home}: {held}"
    yield Check("store", "ok", detail)
    for sentence in sorted(off):
        yield Check("live", "note", f"{sentence}; see `satchel doctor --live --undo`")
    if failures:
        log = "see each replica's log" if options.database_url else home / LOG_NAME
        yield Check("engine", "note", f"failed on {failures:,} request(s), which still went: {log}")


def _size(home: Path) -> int:
    size = 0
    for path in home.rglob("*"):
        with suppress(OSError):
            size += path.stat().st_size
    return size

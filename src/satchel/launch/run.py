"""Starts the proxy and the client, waits, and says what came of it."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from satchel.account import RunningTotal, closing_line
from satchel.base import notices, paths
from satchel.base.errors import SatchelError
from satchel.base.settings import Settings
from satchel.launch import leaving
from satchel.launch.client import Client, UnmanagedError
from satchel.launch.known import client_named, start_of
from satchel.launch.mcp import McpServer
from satchel.launch.run_service import RunService, new_instance
from satchel.launch.start import Start
from satchel.memory import Memory


def run(
    name: str,
    args: list[str],
    settings: Settings,
    root: Path,
    say: Callable[[str], None],
    mcp: McpServer | None = None,
) -> int:
    """The client's exit status."""
    client = client_named(name)
    start = start_of(client, args, os.environ)
    if not client.may_reach_a_model(start):
        return _wait_for(client, start, mcp)
    listener, instance = new_instance(settings)
    try:
        setup = client.inspect(start, instance)
        _ask_before_leaving_policy(setup.policy_at_stake, say)
    except UnmanagedError as reason:
        listener.close()
        say(f"{reason}, so this run is not managed")
        return _wait_for(client, start, mcp)
    if setup.drawbacks and notices.SUBSCRIPTION.take(paths.home()):
        say(setup.drawbacks)

    held_back: list[str] = []  # since the client owns the terminal
    service = RunService(listener, instance, setup, root, held_back.append)
    start = start.with_variables({"SATCHEL_TASK": instance.task})
    with service.serving(client, start) as places:
        status = _wait_for(client, client.applied(setup, start, places), mcp)
        with suppress(OSError, SatchelError):
            client.after_run(setup, places)
    totals = service.app.projects.engines.totals
    if service.goes_on:
        held_back.append("work in the background goes on through Satchel; see `satchel stats`")
    else:
        with suppress(OSError, SatchelError):
            Memory(root, paths.home()).end_task(instance.task)
        if not service.app.managed_requests:
            held_back.append(
                f"no request came through Satchel; if {name} reached a model, it went around it"
            )
    if totals.tallies.managed.summaries and (notice := notices.NOTES.take(paths.home())):
        held_back.append(notice)
    for line in (*held_back, *_leaving(client, totals)):
        say(line)
    if totals.savings.requests:
        say(closing_line(totals))
    return status


def _ask_before_leaving_policy(reason: str, say: Callable[[str], None]) -> None:
    """Raises UnmanagedError if an organisation's settings are at stake, unless the user agrees."""
    if not reason:
        return
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        raise UnmanagedError(f"{reason}. There is no terminal to ask on")
    say(f"{reason}.")
    say("go through Satchel all the same? [y/N]")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise UnmanagedError("you keep your organisation's settings")


def _wait_for(client: Client, start: Start, mcp: McpServer | None) -> int:
    if mcp:
        start = client.with_server(start, mcp)
    try:
        process = subprocess.Popen([start.program, *start.args], env=start.environment)
    except OSError as error:
        raise SatchelError(f"cannot start {start.program}: {error.strerror}") from None
    # The terminal sends Ctrl-C to the client too, and the proxy must outlive it.
    before = {signal.SIGINT: signal.signal(signal.SIGINT, lambda *_: None)}
    for name in ("SIGTERM", "SIGHUP"):
        if number := getattr(signal, name, None):
            before[number] = signal.signal(number, lambda number, _: process.send_signal(number))
    try:
        status = process.wait()
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
    return status if status >= 0 else 128 - status


def _leaving(client: Client, totals: RunningTotal) -> Iterator[str]:
    for label, cost in leaving.costs(totals.latest.values()):
        way_out = client.way_out.format(id=label)
        yield f"if you resume without Satchel, {cost}. To leave, compact it first: {way_out}"

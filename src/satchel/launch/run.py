"""Starts the proxy and the client, waits, and says what came of it."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from satchel import paths
from satchel.conversation import ConversationId
from satchel.engine import Totals, open_engine
from satchel.errors import SatchelError
from satchel.launch.client import Client, LaunchTarget, UnmanagedError
from satchel.launch.known import client_named
from satchel.launch.mcp import McpServer
from satchel.memory import Memory
from satchel.proxy import Proxy, Server
from satchel.settings import Settings


def run(
    name: str,
    args: list[str],
    settings: Settings,
    root: Path,
    say: Callable[[str], None],
    mcp: McpServer | None = None,
) -> int:
    """The client's exit status."""
    client = client_named(name, args, os.environ)
    try:
        upstreams = client.upstreams()
        _ask_before_leaving_policy(client, say)
    except UnmanagedError as reason:
        say(f"{reason}, so this run is not managed")
        if mcp:
            client.add_server(mcp)
        return _wait_for(client)

    notices: list[str] = []  # held back, since the client owns the terminal
    task = client.environment["SATCHEL_TASK"] = f"run-{os.urandom(6).hex()}"
    engine = open_engine(settings, root, notices.append, task)
    archive = Path(engine.archive.folder)
    with suppress(OSError):  # the engine reports this if it ever has something to hide
        paths.make_private(archive)
    proxy = Proxy(engine, upstreams, client.is_own, client.compacts_at())
    server = Server(proxy, 0)
    with tempfile.TemporaryDirectory(prefix="satchel-") as scratch, server.in_background():
        client.point_at(LaunchTarget(server.url, archive, Path(scratch)))
        if mcp:
            client.add_server(mcp)
        status = _wait_for(client)
    with suppress(OSError, SatchelError):
        Memory(root, paths.home()).end_task(task)
    if not proxy.managed_requests:
        notices.append(
            f"no request came through Satchel; if {name} reached a model, it went around it"
        )
    for line in (*notices, *_leaving(client, engine.totals)):
        say(line)
    if engine.totals.requests:
        say(savings(engine.totals, observed=settings.context.mode == "observe"))
    return status


def _ask_before_leaving_policy(client: Client, say: Callable[[str], None]) -> None:
    """Raises UnmanagedError if an organisation's settings are at stake, unless the user agrees."""
    if not (reason := client.policy_at_stake()):
        return
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        raise UnmanagedError(f"{reason}. There is no terminal to ask on")
    say(f"{reason}.")
    say("go through Satchel all the same? [y/N]")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise UnmanagedError("you keep your organisation's settings")


def _wait_for(client: Client) -> int:
    try:
        process = subprocess.Popen([client.program, *client.args], env=client.environment)
    except OSError as error:
        raise SatchelError(f"cannot start {client.program}: {error.strerror}") from None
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


def _leaving(client: Client, tally: Totals) -> Iterator[str]:
    for label, tokens in tally.outgrown.items():
        if not ConversationId(label).agent:
            yield (
                f"this conversation's whole history, about {tokens:,} tokens, no longer fits the "
                "window without Satchel. To leave, compact it first: "
                + client.way_out.format(id=label)
            )


def savings(tally: Totals, observed: bool) -> str:
    """One line: the net saving, against an estimate of the client by itself."""
    now, without, form = tally.dollars, tally.unmanaged_dollars, "${:,.2f}"
    if tally.unpriced:
        now, without, form = tally.tokens, tally.unmanaged_tokens, "{:,} input tokens"
    amounts = [form.format(amount) for amount in (abs(without - now), now, without)]
    verb = ("would have " if observed else "") + ("saved" if now <= without else "cost an extra")
    share = abs(without - now) / without if without else 0
    failures = f", {tally.failures} failures" if tally.failures else ""
    kept_warm = f", {tally.keep_alives} keep-alives" if tally.keep_alives else ""
    return (
        f"{verb} about {amounts[0]} net ({share:.0%}): {amounts[1]} against {amounts[2]} for the "
        f"client alone, by estimate; {tally.requests} requests, {tally.cuts} cuts{kept_warm}"
        f"{failures}"
    )

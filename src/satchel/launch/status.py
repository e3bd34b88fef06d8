"""What is turned on, and what is wrong with it."""

import os
from contextlib import suppress
from dataclasses import dataclass, field

from satchel import service
from satchel.errors import SatchelError
from satchel.launch.enable import MANAGER, SetUp
from satchel.launch.known import CLIENTS, client_named
from satchel.relay import Upstream
from satchel.service import Route


@dataclass
class Status:
    service: str = "off"
    url: str | None = None  # None if no service is set up
    clients: dict[str, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        rows = {"service": f"{self.service}, {self.url}" if self.url else self.service}
        lines = [f"{name:<9} {state}" for name, state in (rows | self.clients).items()]
        return "\n".join([*lines, *(f"Problem: {problem}" for problem in self.problems)])


def status() -> Status:
    set_up, found = SetUp(), Status()
    if set_up.instance.routes:
        found.url = set_up.instance.url
        is_managed = set_up.manager and set_up.journal.files(MANAGER)
        starter = f"by {set_up.manager.name}" if set_up.manager and is_managed else "on demand"
        if set_up.leave_taken_port():
            found.problems.append("another program has the service's port; run `satchel enable`")
        state = "running" if service.is_running(set_up.instance.folder) else "not running"
        found.service = f"{state}, started {starter}"
    for name in CLIENTS:
        routes = list(set_up.instance.routes_of(name).values())
        found.clients[name] = _state(routes) if name in set_up.enabled() else "off"
        for file in dict.fromkeys(change.file for change in set_up.journal.missing(name)):
            found.problems.append(f"{file} has lost some of Satchel's part; run `satchel enable`")
        with suppress(SatchelError):  # the client is not on this shell's PATH
            if routes and (reason := client_named(name, [], os.environ).policy_at_stake()):
                found.problems.append(f"{reason}; run `satchel enable`")
    return found


def _state(routes: list[Route]) -> str:
    if not routes:
        return "on, without the proxy"
    if len(routes) > 1:
        return f"on, for {len(routes)} providers"
    url = routes[0].inherited_url or routes[0].url
    if routes[0].cloud and not url:
        return f"on, for {routes[0].cloud}"
    return f"on, for {Upstream(url, {}).name}" if url else "on"

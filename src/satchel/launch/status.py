"""What is turned on, and what is wrong with it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from satchel import service
from satchel.base.errors import SatchelError
from satchel.doors.relay import Upstream
from satchel.launch.changes import Journal
from satchel.launch.enable import MANAGER, Installation
from satchel.launch.known import CLIENTS
from satchel.launch.profiles import Profile, enabled_profiles
from satchel.service import Instance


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
    installation = Installation()
    instance = installation.instance
    manager = installation.manager
    found = Status(clients=dict.fromkeys(CLIENTS, "off"))
    if instance.routes:
        found.url = instance.url
        starter = f"by {manager.name}" if manager and Journal().files(MANAGER) else "on demand"
        if installation.leave_taken_port():
            found.problems.append("another program has the service's port; run `satchel enable`")
        state = "running" if service.is_running(instance.folder) else "not running"
        found.service = f"{state}, started {starter}"
    for profile in enabled_profiles():
        name = profile.client.command
        label = name if profile.is_present else f"{name} in {profile.folder}"
        found.clients[label] = _state(profile, instance)
        found.problems += [f"{one}; run `{profile.cure}`" for one in _problems(profile, instance)]
    return found


def _state(profile: Profile, instance: Instance) -> str:
    addresses = profile.addresses()
    if not addresses:
        return "on, without the proxy"
    if len(addresses) > 1:
        return f"on, for {len(addresses)} providers"
    [(base_url, address)] = addresses.items()
    if address and address.cloud and not address.url:
        return f"on, for {address.cloud}"
    found = instance.find(base_url)
    url = (address and address.url) or (found and found.route.url)
    return f"on, for {Upstream(url, {}).name}" if url else "on"


def _problems(profile: Profile, instance: Instance) -> Iterator[str]:
    journal = Journal()
    for file in profile.changed_files():
        if not journal.changes(file):
            yield f"{file} has entries of Satchel's that are not on record here"
        elif not journal.is_in_force(file):
            yield f"{file} was switched, restored or edited, and has lost some of Satchel's part"
    if any(not url.startswith(f"{instance.url}/") for url in profile.addresses()):
        yield f"{profile.folder} points at a service that is not set up"
    with suppress(SatchelError):  # the client is not on this shell's PATH
        if profile.addresses() and (problem := profile.client.problem(profile.start())):
            yield problem

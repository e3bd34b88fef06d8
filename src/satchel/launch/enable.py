"""Turns Satchel on and off in the clients' files, and its service with them: all or nothing."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace

from satchel import service
from satchel.base import notices, paths
from satchel.base.errors import SatchelError
from satchel.launch import managers
from satchel.launch.changes import Change, Journal, Rewrite
from satchel.launch.client import Client
from satchel.launch.profiles import Profile, enabled_profiles
from satchel.launch.start import UnmanagedError
from satchel.memory import locked
from satchel.service import Address, Instance, PortTakenError, Route

MANAGER = "service"  # in the journal, the owner of the service manager's files
Say = Callable[[str], None]
Agrees = Callable[[str], bool] | None


@dataclass(frozen=True)
class Plan:
    """All of Satchel's that one profile is to have. With no routes, it does not use the proxy."""

    profile: Profile
    changes: Sequence[Change] = ()
    routes: Mapping[str, Route] = field(default_factory=dict)


class Installation:
    """The service that is set up, or that would be. Making one writes nothing."""

    def __init__(self) -> None:
        if sys.platform == "win32":
            raise SatchelError("there is no service for Windows; use `satchel run`")
        self.manager = managers.available()
        folder = paths.service_folder()
        self.instance = Instance.read(folder) or Instance(folder, _free_port())

    def leave_taken_port(self) -> bool:
        """Whether the service's port is taken, in which case it chooses another."""
        try:
            if Instance.read(self.instance.folder) and not service.is_port_free(self.instance.port):
                service.ensure_running(self.instance)
        except PortTakenError:
            self.instance = replace(self.instance, port=_free_port())
            return True
        return False

    def plans(self, clients: Sequence[Client], say: Say, agrees: Agrees) -> list[Plan]:
        """One for each client's present profile, and for every other that must learn a new port.

        `agrees` tells the user of the proxy's drawbacks, and gives the answer. None means no proxy.
        """
        chosen = [Profile.present(client) for client in clients]
        plans = [self._plan(profile, say, agrees) for profile in chosen]
        recorded = Instance.read(self.instance.folder)
        has_moved = recorded and recorded.port != self.instance.port
        for profile in enabled_profiles() if has_moved else ():
            if profile not in chosen and profile.addresses():
                plans.append(self._plan(profile, say, agrees or (lambda _: False)))
        return plans

    def new_changes(self, plans: Sequence[Plan]) -> list[Change]:
        """Those that are not made yet. Raises SatchelError if a file cannot be changed."""
        rewrites = _rewrites(plans) + self._manager_rewrites(self._after(plans))
        return [change for rewrite in rewrites for change in rewrite.changes]

    def enable(self, plans: Sequence[Plan]) -> None:
        """The service comes first, so that no client is ever pointed at nothing."""
        with self._alone(), ExitStack() as way_back:
            rewrites = _rewrites(plans)
            before = Instance.read(self.instance.folder) or replace(self.instance, routes={})
            after = self._after(plans)
            way_back.callback(self._go_back_to, before)
            if before.routes and not any(map(Address.read, before.routes)):
                self._stop()  # 0.2 may still be serving, and it knows none of today's addresses
            if after.routes:
                self._start(after)
            Journal().carry_out(rewrites)
            way_back.pop_all()
            if not after.routes:
                self._stop()

    def disable(self, name: str) -> bool:
        """Whether any profile of that client was on. Now none is."""
        plans = [Plan(profile) for profile in enabled_profiles() if profile.client.command == name]
        if not plans and not self.instance.folder.exists():
            return False
        with self._alone():
            Journal().carry_out(_rewrites(plans))
            routes = _without(self.instance, name)
            if routes:
                replace(self.instance, routes=routes).save()
            else:
                self._stop()
        return bool(plans)

    def _plan(self, profile: Profile, say: Say, agrees: Agrees) -> Plan:
        client = profile.client
        start = profile.start()
        try:
            if agrees is None:
                raise UnmanagedError(f"you chose no proxy for {client.command}")
            setup = client.inspect(start, self.instance)
            if setup.policy_at_stake:
                raise UnmanagedError(setup.policy_at_stake)
            must_choose = setup.drawbacks and not profile.addresses()  # who has the proxy keeps it
            if must_choose and not agrees(setup.drawbacks):
                raise UnmanagedError(f"you have not chosen the proxy for {client.command}")
            if setup.unguarded_login and not self.manager:
                raise UnmanagedError(
                    f"no service manager can hold the port here, and on {setup.unguarded_login} "
                    f"{client.command} sends its token before the port can be checked "
                    f"(use `satchel run {client.command}`)"
                )
        except UnmanagedError as reason:
            say(f"{reason}, so its requests will not go through Satchel")
            return Plan(profile, client.plugin_alone(start))
        is_untold = setup.drawbacks and notices.SUBSCRIPTION.take(paths.home())
        if is_untold and not must_choose:
            say(setup.drawbacks)
        return Plan(profile, setup.changes, setup.routes)

    def _after(self, plans: Sequence[Plan]) -> Instance:
        """The service once they are carried out. An earlier address stays, for a restored file."""
        planned = [plan.profile for plan in plans]
        proxied = [plan.profile for plan in plans if plan.routes]
        proxied += [one for one in enabled_profiles() if one not in planned and one.addresses()]
        instance = self.instance
        for plan in plans:
            if any(one.client is plan.profile.client for one in proxied):
                routes = {**instance.routes, **plan.routes}
            else:
                routes = _without(instance, plan.profile.client.command)
            instance = replace(instance, routes=routes)
        has_manager = bool(self.manager or Journal().files(MANAGER))
        return replace(instance, environment=service.own_variables(), has_manager=has_manager)

    def _manager_rewrites(self, instance: Instance) -> list[Rewrite]:
        """Its files are wholly Satchel's, and are there only while the service has routes."""
        journal = Journal()
        if instance.routes and not self.manager:
            return []
        files = self.manager.files(instance) if self.manager else {}
        purpose = f"holds port {instance.port} from login on, and starts the service"
        changes = [Change.write(path, files[path], purpose) for path in files if instance.routes]
        places = list(dict.fromkeys([*files, *journal.files(MANAGER)]))
        return journal.plan(MANAGER, places, changes, lambda *_: "")

    def _start(self, instance: Instance) -> None:
        instance.save()
        if self.manager and not self._manager_rewrites(instance):
            with suppress(SatchelError):  # a keeper that a hook started may have the port
                self.manager.start()
                return service.ensure_running(instance)
        if self.manager:
            self._stop()
            instance.save()
            Journal().carry_out(self._manager_rewrites(instance))
            self.manager.start()
        return service.ensure_running(instance)

    def _stop(self) -> None:
        rewrites = self._manager_rewrites(replace(self.instance, routes={}))
        if self.manager and rewrites:
            self.manager.stop()
        Journal().carry_out(rewrites)
        service.stop(self.instance)

    def _go_back_to(self, instance: Instance) -> None:
        with suppress(SatchelError, OSError):  # the first failure is the one to report
            if instance.routes:
                self._start(instance)
            else:
                self._stop()

    @contextmanager
    def _alone(self) -> Iterator[None]:
        paths.make_private(self.instance.folder)
        try:
            with locked(paths.home()):
                yield
        finally:
            with suppress(OSError):  # it is in use
                self.instance.folder.rmdir()


def _rewrites(plans: Sequence[Plan]) -> list[Rewrite]:
    return [rewrite for plan in plans for rewrite in plan.profile.rewrites(plan.changes)]


def _without(instance: Instance, client: str) -> dict[str, Route]:
    """The routes of all other clients."""
    theirs = instance.routes_of(client)
    return {at: route for at, route in instance.routes.items() if at not in theirs}


def _free_port() -> int:
    with service.listen_on_free_port() as listener:
        return int(listener.getsockname()[1])

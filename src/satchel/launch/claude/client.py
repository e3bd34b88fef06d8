"""Works out Claude Code's set-up, and applies it to one run through `--settings`."""

import json
import re
import shlex
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path

from satchel import service
from satchel.base import notices, paths
from satchel.base.network import holds_secret
from satchel.doors.relay import Upstream
from satchel.launch import entries, programs
from satchel.launch.changes import Change, Json, SettingsFile
from satchel.launch.claude import clouds, plugin, settings, variables
from satchel.launch.claude.login import login_of, policy_at_stake
from satchel.launch.claude.settings import Settings
from satchel.launch.claude.variables import BASE_URL
from satchel.launch.client import SENDS, Client, Run, Setup
from satchel.launch.mcp import HARMLESS, NAME, McpServer
from satchel.launch.start import Start, UnmanagedError, direct_to_loopback
from satchel.service import TO_ANTHROPIC, Address, Instance, Route
from satchel.store import FOLDER_NAME

_PROJECT_FILES = [settings.PROJECT_FILE, settings.LOCAL_FILE]
_GUARDED_EVENTS = {
    "SessionStart": "starts the service if need be",
    "UserPromptSubmit": "holds a prompt back if the port is not the service's",
}


class Claude(Client):
    command = "claude"
    package = "@anthropic-ai/claude-code"
    way_out = "satchel run claude --resume {id} -p /compact"
    housekeeping = (
        *("accept-program", "auth", "auto-mode", "doctor", "import", "install", "kill", "logs"),
        *("mcp", "plugin", "plugins", "purge", "rm", "setup-token", "stop", "update", "upgrade"),
    )
    outlives_run = True
    profile_variable = "CLAUDE_CONFIG_DIR"
    usual_profile = ".claude"
    settings_files = ("settings.json",)
    own_files = tuple(str(change.file) for change in plugin.files(Path()))

    def inspect(self, start: Start, instance: Instance) -> Setup:
        file = self._file(start)
        if instance.task:
            found = settings.of_run(start, file, self.own_settings)
        else:
            found = Settings({file: self.own_settings(file)}, {})
        in_force = variables.without_inherited(start.environment) | found.variables
        in_force |= service.managed_network()
        chosen = clouds.chosen(in_force)
        login = login_of(start)
        has_token = bool(in_force.get("ANTHROPIC_AUTH_TOKEN"))

        if chosen:
            clouds.require_aws_keys(chosen, in_force, found.layers, is_run=bool(instance.task))
            destinations = dict(cloud.destination(in_force, found.variables) for cloud in chosen)
            unguarded = next((cloud.title for cloud in chosen if cloud.tries_models), "")
        else:
            url = found.variables.get(BASE_URL, "")
            destinations = {BASE_URL: (Address("claude", url), Route() if url else TO_ANTHROPIC)}
            # On a subscription it asks about its quota as it starts, with the login's token.
            is_by_key = has_token or login.method.startswith("api_key")
            unguarded = "" if is_by_key else "a subscription login"
        is_background = start.has_flag("--bg", "--background")
        is_unguarded_cloud = chosen and unguarded
        if is_unguarded_cloud and is_background:
            raise UnmanagedError(f"a background job on {unguarded} starts too early")
        if not instance.task and found.last("disableAllHooks"):
            raise UnmanagedError("Claude Code's hooks are off, and Satchel's service needs them")
        if not instance.task and login.method == "none":
            raise UnmanagedError("Claude Code is not logged in yet")

        if instance.task and any(Address.read(in_force.get(name, "")) for name in destinations):
            raise UnmanagedError("the base URL is already an address of Satchel's")

        choices = asdict(found.user_choices(start, in_force))
        exempt = direct_to_loopback if instance.task else variables.lasting_exemptions
        exemptions = exempt(in_force)
        added = {name: value for name, value in exemptions.items() if name not in found.variables}
        routes = {}
        ours = {}
        for name, (address, route) in destinations.items():
            route = replace(route, settings_file=str(file), user_choices=choices)
            route = replace(route, added_variables=added, project_settings=_PROJECT_FILES)
            if instance.task:
                marks = {str(path): service.provider_mark(path) for path in (file, *found.files)}
                route = replace(route, url=address.url or route.url, overridden=marks)
            address = self.bound(address, start, instance)
            routes[address.path] = route
            ours[name] = address.at(instance.port)
        if clouds.FOUNDRY in chosen:
            ours[service.FOUNDRY_RESOURCE] = ""  # the client refuses one beside a base URL
        formers = {name: found.variables.get(name, "") for name in ours}
        ours |= exemptions
        is_run_on_anthropic = instance.task and not chosen and _is_anthropic(in_force)
        switches = variables.SWITCHES if is_run_on_anthropic else [variables.HINTS]
        ours |= {name: variables.ON for name in switches if name not in in_force}

        is_subscription = login.is_subscription and not (has_token or chosen)
        shown = plugin.changes(file, found.last("statusLine"), is_run=bool(instance.task))
        return Setup(
            routes,
            in_force,
            variables=[
                Change.set(file, ("env", name), value, variables.PURPOSES.get(name, SENDS))
                for name, value in ours.items()
            ],
            hooks=[*_guards(file, instance, formers), *shown],
            permissions=[_guard_of_archives(file)],
            is_background=is_background,
            policy_at_stake=policy_at_stake(file.parent, login),
            drawbacks=notices.SUBSCRIPTION.text if is_subscription else "",
            unguarded_login=unguarded,
        )

    def plugin_alone(self, start: Start) -> list[Change]:
        file = self._file(start)
        found = self.own_settings(file)
        if found.get("disableAllHooks"):
            return []
        return [_guard_of_archives(file), *plugin.changes(file, found.get("statusLine"))]

    def problem(self, start: Start) -> str:
        return policy_at_stake(self.profile(start.environment), login_of(start))

    def take_out(self, settings: Json, addresses: entries.Addresses) -> None:
        commands = json.dumps(settings, ensure_ascii=False)

        def is_our_rule(rule: object) -> bool:
            """Whether it names the home that one of Satchel's commands in this file names."""
            home = str(rule).removeprefix("Edit(/").removesuffix(f"/{FOLDER_NAME}/**)")
            is_named = re.search(rf" -m satchel\.\w+\.\w+ '?{re.escape(home)}[ '/]", commands)
            return rule == _rule_for(home) and bool(is_named)

        entries.take_out(settings, ("permissions", "deny"), is_our_rule)
        variables.take_out(settings, addresses)
        entries.take_out_hooks(settings)
        plugin.take_out_status_line(settings)

    def applied(self, setup: Setup, start: Start, run: Run) -> Start:
        given = settings.given_settings(start)
        changes = setup.changes if run.is_kept else [*setup.variables, *setup.permissions]
        for change in changes:
            change.add_to(given)
        if run.is_kept and not setup.policy_at_stake:
            given["env"] |= plugin.variables_for_one_run(run.scratch, setup.in_force)
        given["env"]["CLAUDE_ENV_FILE"] = str(_shell_preamble(setup, run.scratch))
        environment = dict(start.environment)
        # From the environment, it would reach later runs' jobs.
        given["env"]["SATCHEL_TASK"] = environment.pop("SATCHEL_TASK")
        permissions = given["permissions"]
        permissions.setdefault("additionalDirectories", []).append(str(run.archive))
        permissions.setdefault("allow", []).append(f"Read(/{run.archive.as_posix()}/**)")
        file = run.scratch / "settings.json"
        paths.replace_file(file, json.dumps(given).encode())
        start = replace(start.without_option("--settings"), environment=environment)
        return start.with_args("--settings", str(file))

    def with_server(self, start: Start, server: McpServer) -> Start:
        program, *args = server.command
        # Without `alwaysLoad`, the first request does not wait for the server.
        config = {"mcpServers": {NAME: {"command": program, "args": args, "alwaysLoad": True}}}
        allowed = ",".join(f"mcp__{NAME}__{tool}" for tool in HARMLESS)
        # Both options add to the user's own. With `=`, they do not take the words that follow.
        return start.with_args(f"--mcp-config={json.dumps(config)}", f"--allowedTools={allowed}")

    def after_run(self, setup: Setup, run: Run) -> None:
        """Makes the run's settings safe to keep for a resume."""
        file = run.scratch / "settings.json"
        given = json.loads(SettingsFile.read(file).text)
        kept = given["env"]
        # The port may be another's by then, so no request may come before the hook has checked it.
        if setup.unguarded_login and clouds.chosen(setup.in_force):
            # Nothing stops those requests, so a resume goes to the cloud itself.
            replaced = _replaced(setup)
            kept = {name: value for name, value in kept.items() if name not in replaced}
            kept |= {name: before for name, before in replaced.items() if before}
        elif setup.unguarded_login:
            kept["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
        kept = {name: kept[name] for name in kept if not holds_secret(name, str(kept[name]))}
        given["env"] = {name: kept[name] for name in kept if not variables.SECRET_NAME.search(name)}
        paths.replace_file(file, json.dumps(given).encode())

    def _file(self, start: Start) -> Path:
        return self.profile(start.environment) / "settings.json"


def _is_anthropic(in_force: Mapping[str, str]) -> bool:
    return Upstream(in_force.get(BASE_URL) or TO_ANTHROPIC.url, in_force).name == TO_ANTHROPIC.url


def _guards(file: Path, instance: Instance, formers: Mapping[str, str]) -> list[Change]:
    """If the guard cannot run, the shell stops a client that is pointed at Satchel."""
    guard = programs.guard("claude", instance)
    if instance.task:
        cure = "Satchel is removed or broken. Start Claude Code again without --settings."
    else:
        cure = programs.how_to_mend(file, {f"env.{name}": old for name, old in formers.items()})
    base_urls = "".join(f"${name}" for name in formers)
    command = (
        f"{shlex.join(guard)}; code=$?; case $code in 0|2) exit $code;; esac; "
        f'case "{base_urls}" in */satchel/claude/*) '
        f'printf "%s\\n" {shlex.quote(cure)} >&2; exit 2;; esac'
    )
    stopping = {"hooks": [{"type": "command", "command": command}]}
    granting = plugin.granting(programs.hook_entry(guard))
    reading = "lets the model read its own repository's history and archives"
    return [
        *(Change.append(file, ("hooks", at), stopping, why) for at, why in _GUARDED_EVENTS.items()),
        *(Change.append(file, ("hooks", at), group, reading) for at, group in granting.items()),
    ]


def _guard_of_archives(file: Path) -> Change:
    rule = _rule_for(paths.home().as_posix())
    purpose = "keeps the model from editing an archive"
    return Change.append(file, ("permissions", "deny"), rule, purpose)


def _rule_for(home: str) -> str:
    return f"Edit(/{home}/{FOLDER_NAME}/**)"


def _replaced(setup: Setup) -> dict[str, str]:
    """The variables that choose the host, as they are without Satchel; empty if they are unset."""
    names = [change.key[-1] for change in setup.variables]
    return {name: setup.in_force.get(name, "") for name in names if name.startswith("ANTHROPIC_")}


def _shell_preamble(setup: Setup, scratch: Path) -> Path:
    """A script that gives the agent's commands the variables that they had without Satchel."""
    before = _replaced(setup) | {plugin.FOLDERS: setup.in_force.get(plugin.FOLDERS, "")}
    lines = service.lines_that_restore(before)
    if theirs := setup.in_force.get("CLAUDE_ENV_FILE"):
        lines.append(f". {shlex.quote(theirs)}")
    file = scratch / "shell.sh"
    file.write_text("\n".join([*lines, ""]), encoding="utf-8")
    return file

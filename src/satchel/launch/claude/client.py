"""Claude Code."""

import json
import re
import shlex
from functools import cached_property
from pathlib import Path
from typing import Any

from satchel.errors import SatchelError
from satchel.launch import claude_clouds, claude_compaction
from satchel.launch.changes import Change, original_text
from satchel.launch.client import (
    HOOK,
    Client,
    LaunchTarget,
    UnmanagedError,
    direct_to_loopback,
    json_object,
    read_text,
    unguarded,
)
from satchel.launch.hook import lines_that_restore
from satchel.launch.mcp import HARMLESS, NAME, McpServer
from satchel.launch.organisation import Login, cached_sign_of_organisation, login_of
from satchel.launch.plugins import claude as plugin
from satchel.paths import home, project_root, replace_file
from satchel.relay import Upstream
from satchel.service import Instance, Route, clouds, own_variables
from satchel.store import FOLDER_NAME

_BASE_URL = "ANTHROPIC_BASE_URL"
_ANTHROPIC = "https://api.anthropic.com"
# On for Anthropic's address and off for any other, the proxy's included, unless they are set.
_ON_FOR_ANTHROPIC = {
    "ENABLE_TOOL_SEARCH": "true",
    "CLAUDE_CODE_ENABLE_FINE_GRAINED_TOOL_STREAMING": "1",
}
# A project's settings arrive with a clone. These say where the key goes, so they wait for trust.
_ROUTING = (
    _BASE_URL,
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "ALL_PROXY",
    "NODE_EXTRA_CA_CERTS",
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CODEX_CA_CERTIFICATE",
)
_PROJECT_SETTINGS, _LOCAL_SETTINGS = ".claude/settings.json", ".claude/settings.local.json"
_SENDS = "sends requests through Satchel"
_PURPOSES = {
    clouds.FOUNDRY_RESOURCE: "cannot be set beside a base URL",
    "CLAUDE_CODE_GATEWAY_HINT_HEADERS": "has Claude Code mark its side requests",
    "no_proxy": "keeps your outgoing proxy out of the way",
    "NO_PROXY": "keeps your outgoing proxy out of the way",
    "SessionStart": "starts the service if need be",
    "UserPromptSubmit": "holds a prompt back if the port is not the service's",
    "PermissionRequest": "lets the model read its own project's archive",
    "deny": "keeps the model from editing an archive",
}
_SECRET_NAME = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD|CUSTOM_HEADERS)\Z|BEARER", re.IGNORECASE)
_CACHE_LIFETIME_SETTINGS = (
    *("CLAUDE_CODE_PROMPT_CACHE_TTL", "CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL"),
    *("FORCE_PROMPT_CACHING_5M", "promptCacheTtl", "subagentPromptCacheTtl"),
)


class Claude(Client):
    command = "claude"
    package = "@anthropic-ai/claude-code"
    way_out = "satchel run claude --resume {id} -p /compact"
    housekeeping = (
        *("accept-program", "auth", "auto-mode", "doctor", "import", "install", "kill", "logs"),
        *("mcp", "plugin", "plugins", "purge", "rm", "setup-token", "stop", "update", "upgrade"),
    )
    outlives_run = True

    def upstreams(self) -> dict[str, Upstream]:
        from_settings = self._settings_variables()
        self._variables = variables = self.environment | from_settings
        self._url_is_in_settings = bool(from_settings.get(_BASE_URL))
        self._clouds = claude_clouds.chosen(variables)
        if self._clouds:
            return self._cloud_upstreams()
        self._upstream = Upstream(variables.get(_BASE_URL) or _ANTHROPIC, variables)
        return {"": self._upstream}

    def routes(self) -> dict[str, Route]:
        if self._clouds:
            return {f"/{cloud.name}": self._cloud_route(cloud) for cloud in self._clouds}
        url = self._variables.get(_BASE_URL, "")
        route = Route(
            url if self._url_is_in_settings else _ANTHROPIC,
            variable="" if self._url_is_in_settings else _BASE_URL,
            inherited_url=url,
            settings_file=str(self._user_folder() / "settings.json"),
            user_choices=self.user_choices(),
        )
        return {"": route}

    def ignore_project(self) -> None:
        self.args = ["--setting-sources=user"]

    def changes(self, instance: Instance, *, on_demand: bool) -> list[Change]:
        file = self._user_folder() / "settings.json"
        if self._user_settings().get("disableAllHooks"):
            raise UnmanagedError("Claude Code's hooks are off, and Satchel's service needs them")
        if self._login.method == "none":
            raise UnmanagedError("Claude Code is not logged in yet")
        if on_demand and self._calls_before_its_hooks():
            login = self._clouds[0].title if self._clouds else "a subscription login"
            raise unguarded(self.command, login)
        own = self._variables  # a service has fewer of them to find credentials with
        self._require_aws_keys(
            own_variables() | clouds.set_up_variables(own) | clouds.callers_variables(own)
        )
        variables = self._own_variables(instance.url_for(self.command))
        changes = [
            Change.set(
                file,
                ("env", name),
                value,
                "is off behind a proxy unless it is set"
                if name in _ON_FOR_ANTHROPIC
                else _PURPOSES.get(name, _SENDS),
            )
            for name, value in variables.items()
        ]
        changes += [
            Change.append(file, ("hooks", event), hook, _PURPOSES[event])
            for event, hook in self._hooks(instance).items()
        ]
        return [*changes, self._guard_of_archive()]

    def plugin_changes(self) -> list[Change]:
        return plugin.changes(self._user_folder(), self._user_settings())

    def changes_without_proxy(self) -> list[Change]:
        if self._user_settings().get("disableAllHooks"):
            return []
        return [self._guard_of_archive(), *self.plugin_changes()]

    def policy_at_stake(self) -> str | None:
        sign = cached_sign_of_organisation(self._user_folder()) or self._login.organisation
        return sign and (
            f"Claude Code has {sign}. Behind a proxy it does not fetch an organisation's "
            "settings, so their deny rules and hooks may not apply"
        )

    def sets_cache_lifetime(self) -> bool:
        given = [self.environment, self._settings_variables(), self._flag_settings()]
        given += self._settings_files().values()
        return any(source.get(name) for source in given for name in _CACHE_LIFETIME_SETTINGS)

    def compacts_at(self) -> int | None:
        variables = self.environment | self._settings_variables()
        layers = [*self._settings_files().values(), self._flag_settings()]
        return claude_compaction.threshold(
            layers, variables, self.option("--autocompact"), self.option("--model")
        )

    def point_at(self, target: LaunchTarget) -> None:
        settings = self._flag_settings()
        self.take_option("--settings")
        for event, hook in self._hooks(target.instance).items() if target.instance else ():
            settings.setdefault("hooks", {}).setdefault(event, []).append(hook)
        if target.instance:
            self._add_plugin(settings, target.scratch)
        ours = self._own_variables(target.proxy)
        ours["CLAUDE_ENV_FILE"] = str(self._shell_preamble(target.scratch))
        if task := self.environment.pop("SATCHEL_TASK", ""):
            ours["SATCHEL_TASK"] = task  # from the environment, it would reach later runs' jobs
        settings["env"] = settings.get("env", {}) | ours
        permissions = settings.setdefault("permissions", {})
        archive = f"/{target.archive.as_posix()}/**"
        permissions.setdefault("additionalDirectories", []).append(str(target.archive))
        permissions.setdefault("allow", []).append(f"Read({archive})")
        permissions.setdefault("deny", []).append(f"Edit({archive})")
        file = target.scratch / "settings.json"
        replace_file(file, json.dumps(settings).encode())
        self.args = ["--settings", str(file), *self.args]

    def add_server(self, server: McpServer) -> None:
        program, *args = server.command
        # Without `alwaysLoad`, the first request does not wait for the server.
        config = {"mcpServers": {NAME: {"command": program, "args": args, "alwaysLoad": True}}}
        allowed = ",".join(f"mcp__{NAME}__{tool}" for tool in HARMLESS)
        # Both options add to the user's own. With `=`, they do not take the words that follow.
        self.args = [f"--mcp-config={json.dumps(config)}", f"--allowedTools={allowed}", *self.args]

    def starts_a_background_job(self) -> bool:
        return bool({"--bg", "--background"} & set(self.args))

    def after_run(self, target: LaunchTarget) -> None:
        """Makes the run's settings safe to keep for a resume."""
        file = target.scratch / "settings.json"
        settings = json_object(read_text(file), file)
        variables = {k: v for k, v in settings["env"].items() if not _SECRET_NAME.search(k)}
        # The port may be another's by then, so no request may come before the hook has checked it.
        if self._calls_before_its_hooks() and self._clouds:
            # Nothing stops those requests, so a resume goes to the cloud itself.
            for name, before in self._replaced_variables().items():
                variables.pop(name, None)
                variables |= {name: before} if before and not _SECRET_NAME.search(name) else {}
        elif self._calls_before_its_hooks():
            variables["CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC"] = "1"
        replace_file(file, json.dumps(settings | {"env": variables}).encode())

    @cached_property
    def _login(self) -> Login:
        return login_of(self.program, self.environment)

    def _calls_before_its_hooks(self) -> bool:
        """On a subscription it asks about its quota as it starts, with the login's token."""
        if self._clouds:
            return any(cloud.tries_models for cloud in self._clouds)
        is_by_key = self._login.method.startswith("api_key")
        return not (is_by_key or self._variables.get("ANTHROPIC_AUTH_TOKEN"))

    def _cloud_upstreams(self) -> dict[str, Upstream]:
        for path, settings in self._settings_files().items():
            if _env_of(settings):  # any of them could steer the search for credentials
                self._require_trust(path, "sets variables")
        if self.starts_a_background_job() and self._calls_before_its_hooks():
            raise UnmanagedError(f"a background job on {self._clouds[0].title} starts too early")
        urls = {f"/{cloud.name}": cloud.usual_url(self._variables) for cloud in self._clouds}
        self._require_aws_keys(self._variables)
        return {prefix: Upstream(url, self._variables) for prefix, url in urls.items()}

    def _require_aws_keys(self, variables: dict[str, str]) -> None:
        if any(cloud.signs(self._variables) for cloud in self._clouds):
            layers = [*self._settings_files().values(), self._flag_settings()]
            claude_clouds.require_aws_keys(variables, layers)

    def _cloud_route(self, cloud: claude_clouds.Cloud) -> Route:
        variables, from_settings = self._variables, self._settings_variables()
        replaced = {name: variables.get(name, "") for name in cloud.pointed_at("")}
        is_in_settings = any(map(from_settings.get, replaced))
        return Route(
            cloud.usual_url(variables) if is_in_settings else "",
            variable="" if is_in_settings else cloud.base_url,
            inherited_url=replaced[cloud.base_url],
            settings_file=str(self._user_folder() / "settings.json"),
            user_choices=self.user_choices(),
            cloud=cloud.name,
            set_up_variables=clouds.set_up_variables(variables),
            project_settings=[_PROJECT_SETTINGS, _LOCAL_SETTINGS],
            replaced=replaced,
        )

    def _pointed_at(self, proxy: str) -> dict[str, str]:
        pairs = (pair for cloud in self._clouds for pair in cloud.pointed_at(proxy).items())
        return dict(pairs) or {_BASE_URL: proxy}

    def _replaced_variables(self) -> dict[str, str]:
        """As they are without Satchel; empty where they are not set."""
        return {name: self._variables.get(name, "") for name in self._pointed_at("")}

    def _add_plugin(self, settings: dict[str, Any], scratch: Path) -> None:
        """For one run, whose `settings` it adds to."""
        for event, groups in plugin.hooks(always_proxied=True).items():
            settings.setdefault("hooks", {}).setdefault(event, []).extend(groups)
        layers = [*self._settings_files().values(), settings]
        theirs = [layer["statusLine"] for layer in layers if "statusLine" in layer]
        settings["statusLine"] = plugin.status_line(theirs[-1] if theirs else None)
        if not self.policy_at_stake():
            settings.setdefault("env", {}).update(
                plugin.variables_for_one_run(scratch, self._variables)
            )

    def _guard_of_archive(self) -> Change:
        file, rule = self._user_folder() / "settings.json", f"Edit(/{home() / FOLDER_NAME}/**)"
        return Change.append(file, ("permissions", "deny"), rule, _PURPOSES["deny"])

    def _user_settings(self) -> dict[str, Any]:
        return self._settings_files()[self._user_folder() / "settings.json"]

    def _own_variables(self, proxy: str) -> dict[str, str]:
        variables = self._variables
        ours = self._pointed_at(proxy) | direct_to_loopback(variables)
        if not self._clouds and self._upstream.name == _ANTHROPIC:
            ours |= {name: variables.get(name, on) for name, on in _ON_FOR_ANTHROPIC.items()}
        return ours | {"CLAUDE_CODE_GATEWAY_HINT_HEADERS": "1"}

    def _hooks(self, instance: Instance) -> dict[str, dict[str, Any]]:
        command = shlex.join(instance.command(HOOK, self.command))
        hook = {"hooks": [{"type": "command", "command": command}]}
        reading = {"matcher": "Read|Grep|Glob|Bash", **hook}
        return {"SessionStart": hook, "UserPromptSubmit": hook, "PermissionRequest": reading}

    def _shell_preamble(self, scratch: Path) -> Path:
        """Gives the agent's commands the base URL that they would have had without Satchel."""
        theirs = self._variables.get("CLAUDE_ENV_FILE")
        plugins = {plugin.FOLDERS: self._variables.get(plugin.FOLDERS, "")}
        lines = lines_that_restore(self._replaced_variables() | plugins)
        lines += [f". {shlex.quote(theirs)}"] if theirs else []
        file = scratch / "shell.sh"
        file.write_text("\n".join([*lines, ""]), encoding="utf-8")
        return file

    def _flag_settings(self) -> dict[str, Any]:
        given = self.option("--settings") or "{}"
        if given.lstrip().startswith("{"):
            return json_object(given, "--settings")
        if not Path(given).is_file():
            raise SatchelError(f"--settings: there is no file {given}")
        return json_object(read_text(Path(given)), given)

    def _user_folder(self) -> Path:
        return Path(self.environment.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude").absolute()

    def _settings_files(self) -> dict[Path, dict[str, Any]]:
        """The content of each settings file in force. A later one beats an earlier one."""
        files = {
            "user": [self._user_folder() / "settings.json"],
            "project": [Path.cwd() / _PROJECT_SETTINGS],
            "local": [f / _LOCAL_SETTINGS for f in (project_root(Path.cwd()), Path.cwd())],
        }
        sources = self.option("--setting-sources")
        return {
            path: json_object(original_text(path), path)
            for source, paths in files.items()
            if sources is None or source in sources
            for path in paths
        }

    def _settings_variables(self) -> dict[str, str]:
        """The `env` of the client's settings, which beats the environment."""
        variables: dict[str, str] = {}
        for path, settings in self._settings_files().items():
            found = _env_of(settings)
            if any(name.upper() in _ROUTING for name in found):
                self._require_trust(path, "chooses a gateway")
            variables |= found
        return variables | _env_of(self._flag_settings())

    def _require_trust(self, path: Path, what_it_does: str) -> None:
        if path != self._user_folder() / "settings.json" and not self._trusts():
            raise UnmanagedError(
                f"{path} {what_it_does}, and Claude Code does not trust this folder yet"
            )

    def _trusts(self) -> bool:
        if {"-p", "--print"} & set(self.args):
            return True  # Claude Code itself asks nothing here
        state = Path(self.environment.get("CLAUDE_CONFIG_DIR") or Path.home()) / ".claude.json"
        projects = json_object(read_text(state), state).get("projects", {})
        places = (Path.cwd(), *Path.cwd().parents)
        return any(projects.get(str(place), {}).get("hasTrustDialogAccepted") for place in places)


def _env_of(settings: dict[str, Any]) -> dict[str, str]:
    variables = settings.get("env")
    return (
        {name: str(value) for name, value in variables.items()}
        if isinstance(variables, dict)
        else {}
    )

"""Settings from flags, `SATCHEL_*` variables, the project's file and the user's, in that order."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

from satchel.base import database_url, paths, section
from satchel.base.database_url import without_url
from satchel.base.errors import SatchelError
from satchel.base.section import BadSettingError, Section, between, positive, require
from satchel.text.encoding import decode

MAX_FILE_BYTES = 1_000_000
Key = tuple[str, ...]
Given = tuple[Key, Any, str]
"""A setting, its value, and where that came from."""


def _names(value: Any) -> Any:
    return re.findall(r"""[^\s,"'\[\]]+""", value) if isinstance(value, str) else value


def _phrases(value: Any) -> tuple[str, ...]:
    """A list whose entries may hold spaces: in TOML's own form, or with commas between them."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        value = tomllib.loads(f"list = {value}")["list"]
    elif isinstance(value, str):
        value = [part.strip() for part in value.split(",") if part.strip()]
    require(all(each.strip() for each in section.texts(value)), "an entry is empty")
    return tuple(value)


def _lower(value: Any) -> str:
    return section.text(value).strip().lower()


def _note_model(value: Any) -> Any:
    word = str(value).strip().lower()
    return {"true": "same", "on": "same", "false": "off", "off": "off", "": "off"}.get(word, value)


Count = Annotated[int, section.integer, positive]
Amount = Annotated[float, section.number, between(0)]
Share = Annotated[Amount, between(0, 1)]
Window = Annotated[Count, between(1_000)]
Text = Annotated[str, section.text]
Phrases = Annotated[tuple[str, ...], _phrases]
Url = Annotated[database_url.DatabaseUrl, database_url.checked]
Mode = Literal["manage", "observe", "lossless"]


class ModelLimits(Section):
    context_window: Window | None = None
    max_output_tokens: Count | None = None
    compression_threshold: Annotated[Share, positive] = 0.75

    def check(self) -> None:
        if self.context_window and (self.max_output_tokens or 0) >= self.context_window:
            raise BadSettingError("max_output_tokens must be below context_window")


# What each preset changes of the defaults below.
PRESETS: dict[str, dict[str, Any]] = {
    "careful": {
        "look_up_tokens": 3_600,
        "recent_tokens": 10_000,
        "max_inline_tokens": 2_000,
        "pack_tokens": 4_000,
        "max_file_lines": 2_000,
    },
    "balanced": {},
    "lean": {
        "look_up_tokens": 200,
        "recent_tokens": 1_500,
        "pack_tokens": 2_000,
        "max_inline_tokens": 800,
        "max_file_lines": 500,
    },
}


class Context(Section):
    mode: Mode = "manage"
    preset: Literal["careful", "balanced", "lean"] = "balanced"
    profile: Annotated[str, _lower] = "auto"
    summary_model: Annotated[str, _note_model, section.text] | None = None  # writes the notes
    trial_share: Share = 0
    max_context_tokens: Window = 200_000
    history_share: Share = 0.3
    files_share: Share = 0.4
    results_share: Share = 0.2
    buffer_share: Share = 0.1
    history_keep_rounds: Count = 10
    recent_tokens: Count = 2_500
    working_set_tokens: Count = 40_000
    look_up_tokens: Count = 400
    pack_tokens: Count = 3_200
    clear_at_least: Count = 10_000
    never_clear: Annotated[tuple[str, ...], _names, section.texts] = ()
    shrink_on_entry: bool = True
    defer_tools: bool = True
    max_inline_tokens: Count = 1_500
    max_tool_output_lines: Count = 100
    max_file_lines: Count = 1_000

    @property
    def is_lossless(self) -> bool:
        return self.mode == "lossless" or self.profile == "review"

    def check(self) -> None:
        vars(self).update(PRESETS[self.preset] | vars(self))
        total = self.history_share + self.files_share + self.results_share + self.buffer_share
        if total > 1.000_001:
            raise BadSettingError(
                "history_share, files_share, results_share and buffer_share "
                f"add up to {total:g}, which is more than 1"
            )


def _switch(value: Any) -> Any:
    word = str(value).strip().lower()
    return {"true": "on", "1": "on", "false": "off", "0": "off"}.get(word, word)


LoginChoice = Literal["auto", "key", "subscription"]


class Caching(Section):
    keep_alive: Annotated[str, _switch, section.one_of("auto", "on", "off")] = "auto"
    choose_lifetime: bool = True
    login: LoginChoice = "auto"


class Retention(Section):
    keep_days: Amount = 90
    max_megabytes: Amount = 2_000
    keep_views: bool = True
    history: bool = True
    database_url: Url | None = None
    tenant: Text | None = None
    database_seconds: Annotated[Amount, positive, between(0, 600)] = 2
    copies_in: Text = "/tmp"

    @property
    def has_history(self) -> bool:
        return self.history and self.keep_views

    def check(self) -> None:
        require(re.match(r"/|[A-Za-z]:[/\\]", self.copies_in), "copies_in must be an absolute path")
        if self.tenant is not None:
            require(self.tenant, "a tenant's name must have at least 1 character")
            require(len(self.tenant) <= 200, "a tenant's name must have at most 200 characters")
            require(self.tenant.isprintable(), "a tenant's name must be printable")
            require(
                self.database_url, "a tenant needs a PostgreSQL store, which `database_url` names"
            )


class Telemetry(Section):
    opentelemetry: bool = False


class AgentLimits(Section):
    max_steps: Count = 200
    max_dollars: Amount = 10
    max_subagents: Annotated[int, section.integer, between(0)] = 8
    subagent_depth: Count = 1
    subagent_steps: Count = 30
    subagent_dollars: Amount = 2
    subagent_seconds: Amount = 900


class SandboxRules(Section):
    read_paths: Phrases = ()
    write_paths: Phrases = ()
    hide_paths: Phrases = ()
    pass_variables: Phrases = ()
    network: bool = False
    git_writes: bool = False
    allow_commands: Phrases = ()
    ask_commands: Phrases = ()
    refuse_commands: Phrases = ()
    command_seconds: Annotated[Amount, positive] = 300
    output_megabytes: Annotated[Amount, positive] = 20


class NamedModel(Section):
    """Prices are in dollars per million tokens, and the lifetime in seconds."""

    alias: Text | None = None
    context_window: Window | None = None
    input_price: Amount | None = None
    output_price: Amount | None = None
    cache_read_price: Amount | None = None
    cache_write_price: Amount | None = None
    cache_lifetime: Amount | None = None


class Settings(Section):
    model: ModelLimits = ModelLimits()
    context: Context = Context()
    cache: Caching = Caching()
    store: Retention = Retention()
    telemetry: Telemetry = Telemetry()
    agent: AgentLimits = AgentLimits()
    sandbox: SandboxRules = SandboxRules()
    models: dict[str, NamedModel] = {}  # noqa: RUF012


_KEYS: dict[str, Key] = {
    key: (name, key) for name, table in section.as_json(Settings()).items() for key in table
}
_SPELLINGS = _KEYS | {"_".join(key): key for key in _KEYS.values()}
# A project's file arrives with a clone, and these spend money or reach beyond that project.
_USER_ONLY = {"cache", "store", "telemetry", "summary_model", "agent", "sandbox"}
# What a project's file may set: how tool output is kept, and prices. Any other setting could shrink
# the room for the user's words, or overfill a server that truncates in silence.
_FOR_PROJECTS = {
    *("preset", "history_keep_rounds", "recent_tokens", "working_set_tokens", "look_up_tokens"),
    *("pack_tokens", "clear_at_least", "shrink_on_entry", "max_inline_tokens"),
    *("max_tool_output_lines", "max_file_lines", "cache_lifetime"),
    *("input_price", "output_price", "cache_read_price", "cache_write_price"),
}
# Variables that are read where they are used.
_NOT_SETTINGS = {"SATCHEL_HOME", "SATCHEL_TASK", "SATCHEL_EVAL", "SATCHEL_SEMANTIC_MODEL"}


class Loaded(NamedTuple):
    settings: Settings
    sources: dict[Key, str]
    unused: tuple[str, ...] = ()  # the settings in the project's file that it may not decide

    def rows(self) -> Iterator[tuple[str, Any, str]]:
        """Each setting's name and value, and where the value came from."""
        for key, value in _flatten(section.as_json(self.settings)):
            if key[0] != "models" or key in self.sources:
                preset = self.settings.context.preset
                fallback = f"the {preset} preset" if key[-1] in PRESETS[preset] else "default"
                yield ".".join(key), value, self.sources.get(key, fallback)


def load(
    project: Path | None = None,
    flags: Sequence[str] = (),
    variables: Mapping[str, str] = os.environ,
) -> Loaded:
    """The settings in force, and where each came from. `flags` are of the form KEY=VALUE."""
    own = _from_file(paths.user_settings())
    shared = []
    if project and project / paths.SETTINGS_FILE != paths.user_settings():
        shared = _from_file(project / paths.SETTINGS_FILE)
    for key, _, source in shared:
        if _USER_ONLY.intersection(key) and key != _KEYS["history"]:
            raise SatchelError(f"{source}: {'.'.join(key)} belongs in {paths.user_settings()}")
    overrides = [*_from_environment(variables), *map(_from_flag, flags)]
    _validated(shared)  # a mistake is named, even in a setting that is not used
    users = _validated([*own, *overrides])
    allowed = [given for given in shared if _project_may_set(given, users)]
    unused = tuple(".".join(given[0]) for given in shared if given not in allowed)
    return _validated([*own, *allowed, *overrides])._replace(unused=unused)


def load_store() -> Retention:
    """The user's `[store]`. A mistake in another table does not matter to it."""
    given = [*_from_file(paths.user_settings()), *_from_environment(os.environ)]
    return _validated([each for each in given if each[0][0] == "store"]).settings.store


def _project_may_set(given: Given, users: Loaded) -> bool:
    """Whether the value leaves the user's mode in force, and their words all the room they had."""
    key, value, _ = given
    has_mode, has_profile = (_KEYS[name] in users.sources for name in ("mode", "profile"))
    match key[-1]:
        case "mode":
            return not (has_mode or users.settings.context.is_lossless)
        case "profile":
            return not (has_profile or (has_mode and _lower(value) == "review"))
        case "history":
            return users.settings.store.history or not Retention(history=value).history
        case "max_context_tokens":
            return float(value) >= users.settings.context.max_context_tokens
    return key[-1] in _FOR_PROJECTS


def _validated(found: list[Given]) -> Loaded:
    """The settings that these values make. Of two values for one setting, the later wins."""
    tree: dict[str, Any] = {}
    for key, value, source in found:
        _check_name(key, source)
        table = tree
        for part in key[:-1]:
            table = table.setdefault(part, {})
        table[key[-1]] = value
    sources = {key: source for key, _, source in found}
    try:
        return Loaded(Settings(**tree), sources)
    except BadSettingError as error:
        key = error.key
        where = dict.fromkeys(source for at, source in sources.items() if at[: len(key)] == key)
        values = {at: value for at, value, _ in found if at[-1] != "database_url"}
        value = without_url(f" = {values[key]!r}") if key in values else ""
        raise SatchelError(f"{', '.join(where)}: {'.'.join(key)}{value}: {error.reason}") from None


def _check_name(key: Key, source: str) -> None:
    named_model = key[0] == "models" and len(key) == 3
    known = {name: (*key[:2], name) for name in NamedModel().values()} if named_model else _KEYS
    if key in known.values():
        return
    close = _closest(key[-1], known, 0.6)
    hint = f"; did you mean {'.'.join(known[close])}?" if close else ""
    if key[0] == "models" and len(key) > 3:
        hint = f'; a name with a dot needs quotes: [models."{".".join(key[1:-1])}"]'
    raise SatchelError(f"{source}: unknown setting {'.'.join(key)}{hint}")


def _closest(name: str, known: dict[str, Key], cutoff: float) -> str:
    import difflib

    return "".join(difflib.get_close_matches(name, known, n=1, cutoff=cutoff))


def _normal(key: Key) -> Key:
    """Keys ignore letter case; outside a model's name, a hyphen is an underscore."""
    lower = [part.strip().lower() for part in key]
    name_at = 1 if lower[0] == "models" else None
    return tuple(part if at == name_at else part.replace("-", "_") for at, part in enumerate(lower))


def _flatten(table: dict[str, Any], prefix: Key = ()) -> Iterator[tuple[Key, Any]]:
    for name, value in table.items():
        if isinstance(value, dict):
            yield from _flatten(value, (*prefix, name))
        else:
            yield (*prefix, name), value


def _from_file(path: Path) -> list[Given]:
    try:
        if not path.is_file():
            return []
        if path.stat().st_size > MAX_FILE_BYTES:
            raise SatchelError(f"{path}: a settings file may be at most 1 MB")
        table = tomllib.loads(decode(path.read_bytes()))
        return [(_normal(key), value, str(path)) for key, value in _flatten(table)]
    except UnicodeDecodeError:
        raise SatchelError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (OSError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise SatchelError(f"{path}: {error}") from None


def among(variables: Mapping[str, str]) -> dict[str, str]:
    """Those of these variables that give a setting."""
    own = (name for name in variables if name.startswith("SATCHEL_") and name not in _NOT_SETTINGS)
    return {name: variables[name] for name in own if variables[name]}


def _from_environment(variables: Mapping[str, str]) -> Iterator[Given]:
    for variable, value in among(variables).items():
        name = variable.removeprefix("SATCHEL_").lower().replace("__", "_")
        if name in _SPELLINGS:
            yield _SPELLINGS[name], value, variable
        elif close := _closest(name, _SPELLINGS, 0.8):
            hint = f"did you mean SATCHEL_{close.upper()}?"
            raise SatchelError(f"{variable}: unknown setting; {hint}")


def _from_flag(flag: str) -> Given:
    name, equals, value = flag.partition("=")
    if "://" in name:
        raise SatchelError("--set: write a database's URL as database_url=URL")
    if not equals:
        raise SatchelError(f"--set {flag}: write it as KEY=VALUE")
    section, *middle = name.split(".")
    key = (section, ".".join(middle[:-1]), middle[-1]) if len(middle) > 1 else (section, *middle)
    key = _normal(key)
    return _KEYS.get(key[0], key) if len(key) == 1 else key, value, "the command line"

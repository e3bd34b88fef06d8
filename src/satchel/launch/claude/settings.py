"""The settings that Claude Code would obey, and none that it would not obey yet."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from satchel.base.errors import SatchelError
from satchel.base.paths import project_root
from satchel.formats.clients import UserChoices
from satchel.launch.changes import Json, SettingsFile
from satchel.launch.claude.variables import is_on
from satchel.launch.client import json_object
from satchel.launch.entries import table_at
from satchel.launch.start import Start, UnmanagedError
from satchel.service import is_trusted

PROJECT_FILE = ".claude/settings.json"
LOCAL_FILE = ".claude/settings.local.json"
# In tokens. Claude Code keeps room in its window for the summary, and a margin below that.
_SUMMARY_ROOM = 20_000
_MARGIN = 13_000
_SMALLEST_WINDOW = 100_000
_WINDOW_WITHOUT_1M = 200_000
_UNITS = {"": 1, "k": 1_000, "m": 1_000_000}
_CACHE_LIFETIME_SETTINGS = (
    *("CLAUDE_CODE_PROMPT_CACHE_TTL", "CLAUDE_CODE_SUBAGENT_PROMPT_CACHE_TTL"),
    *("FORCE_PROMPT_CACHING_5M", "promptCacheTtl", "subagentPromptCacheTtl"),
)


@dataclass(frozen=True)
class Settings:
    files: dict[Path, Json]  # a later one beats an earlier one
    given: Json  # with `--settings`, which beats them all

    @property
    def layers(self) -> list[Json]:
        return [*self.files.values(), self.given]

    @property
    def variables(self) -> dict[str, str]:
        """Their `env`, which beats the environment."""
        pairs = (pair for layer in self.layers for pair in table_at(layer, "env").items())
        return {name: str(value) for name, value in pairs}

    def last(self, name: str) -> object:
        """The value that is in force. None if no layer has one."""
        return next((layer[name] for layer in reversed(self.layers) if name in layer), None)

    def user_choices(self, start: Start, in_force: Mapping[str, str]) -> UserChoices:
        sources = [in_force, *self.layers]
        sets_lifetime = any(one.get(name) for one in sources for name in _CACHE_LIFETIME_SETTINGS)
        return UserChoices(self._compacts_at(start, in_force), sets_lifetime)

    def _compacts_at(self, start: Start, in_force: Mapping[str, str]) -> int | None:
        """The prompt size, in tokens, at which Claude Code compacts. None if no window is set."""
        model = start.option("--model") or in_force.get("ANTHROPIC_MODEL") or self.last("model")
        choices = [in_force.get("CLAUDE_CODE_AUTO_COMPACT_WINDOW"), start.option("--autocompact")]
        choices += [_window_in(layer, str(model or "")) for layer in reversed(self.layers)]
        window = _tokens(next(filter(None, choices), "auto"))
        if is_on(in_force, "CLAUDE_CODE_DISABLE_1M_CONTEXT"):
            window = min(window or _WINDOW_WITHOUT_1M, _WINDOW_WITHOUT_1M)
        if window is None:
            return None
        usable = max(window, _SMALLEST_WINDOW) - _SUMMARY_ROOM
        with suppress(ValueError):
            percent = float(in_force.get("CLAUDE_AUTOCOMPACT_PCT_OVERRIDE", ""))
            if 0 < percent <= 100:
                return min(int(usable * percent / 100), usable - _MARGIN)
        return usable - _MARGIN


def of_run(start: Start, user_file: Path, read: Callable[[Path], Json]) -> Settings:
    """Raises UnmanagedError if the provider could change once the user trusts this folder."""
    here = Path.cwd()
    by_source = {
        "user": [user_file],
        "project": [here / PROJECT_FILE],
        "local": [project_root(here) / LOCAL_FILE, here / LOCAL_FILE],
    }
    sources = start.option("--setting-sources")
    chosen = [name for name in by_source if sources is None or name in sources]
    files = {}
    for file in (file for name in chosen for file in by_source[name] if file.exists()):
        settings = read(file)
        if file == user_file or is_trusted(here, start.args, start.environment):
            files[file] = settings
        elif settings.get("env") or settings.get("awsCredentialExport"):
            raise UnmanagedError(
                f"{file} sets variables, and Claude Code does not trust this folder yet"
            )
    return Settings(files, given_settings(start))


def given_settings(start: Start) -> Json:
    given = start.option("--settings") or "{}"
    if given.lstrip().startswith("{"):
        return json_object(given, "--settings")
    if not Path(given).is_file():
        raise SatchelError(f"--settings: there is no file {given}")
    return json_object(SettingsFile.read(Path(given)).text, given)


def _window_in(settings: Json, model: str) -> str | None:
    """One file's window for the model, as written; None if it has none."""
    name = re.sub(r"(-\d{8})?(\[1m\])?$", "", model)
    window = settings.get("autoCompactWindow")
    with suppress(KeyError, TypeError):
        window = settings["modelSettings"][name]["autoCompactWindow"]
    return str(window) if window else None


def _tokens(size: str) -> int | None:
    """Reads 300000, 300k, 0.3m or 300. None for "auto" and for what is no size."""
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?)([km]?)", size.strip().lower())):
        return None
    tokens = float(match[1]) * _UNITS[match[2]]
    return round(tokens * 1_000 if tokens <= 1_000 else tokens)

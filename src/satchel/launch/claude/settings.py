"""The settings that Claude Code would obey, and none that it would not obey yet."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from satchel.base.errors import SatchelError
from satchel.base.paths import project_root
from satchel.launch.changes import Json, SettingsFile
from satchel.launch.client import UnmanagedError, json_object
from satchel.launch.entries import table_at
from satchel.launch.start import Start
from satchel.service import is_trusted

PROJECT_FILE, LOCAL_FILE = ".claude/settings.json", ".claude/settings.local.json"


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

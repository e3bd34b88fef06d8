"""The folders of settings in which Satchel is on, as the journal or a look at them shows."""

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from satchel.base.errors import SatchelError
from satchel.launch import entries
from satchel.launch.changes import Change, Journal, Rewrite, SettingsFile
from satchel.launch.client import Client
from satchel.launch.known import CLIENTS
from satchel.launch.start import Start


@dataclass(frozen=True)
class Profile:
    client: Client
    folder: Path

    @classmethod
    def present(cls, client: Client) -> Self:
        return cls(client, client.profile(os.environ))

    @property
    def is_present(self) -> bool:
        """Whether it is the one that the client would use in this shell."""
        return self.folder == self.client.profile(os.environ)

    @property
    def cure(self) -> str:
        """The command that enables it again."""
        command = f"satchel enable {self.client.command}"
        choice = f"{self.client.profile_variable}={shlex.quote(self._choice)}"
        return command if self.is_present else f"{choice} {command}"

    def start(self) -> Start:
        environment = os.environ | {self.client.profile_variable: self._choice}
        if not self._choice:
            del environment[self.client.profile_variable]
        return self.client.start([], os.environ if self.is_present else environment)

    def rewrites(self, changes: Sequence[Change]) -> list[Rewrite]:
        """What leaves it with these changes of Satchel's, and no others."""
        client = self.client
        files = dict.fromkeys([*self.changed_files(), *(change.file for change in changes)])
        return Journal().plan(client.command, list(files), changes, client.cleaned)

    def changed_files(self) -> list[Path]:
        recorded = Journal().files(self.client.command)
        files = self.client.files(self.folder)
        return [file for file in files if file in recorded or self._looks_changed(file)]

    def addresses(self) -> entries.Addresses:
        """Those of Satchel's that its files hold. Empty if it does not use the proxy."""
        return entries.addresses_in("\n".join(map(_text, self.client.files(self.folder))))

    @property
    def _choice(self) -> str:
        """The value of the client's variable that chooses it. Empty for the usual one."""
        chosen = self.folder.parent if self.client.profile_name else self.folder
        return "" if self.folder == self.client.profile({}) else str(chosen)

    def _looks_changed(self, file: Path) -> bool:
        text = _text(file)
        try:
            return self.client.cleaned(file, text) != text
        except (ValueError, RecursionError):
            return bool(entries.addresses_in(text))


def enabled_profiles() -> list[Profile]:
    """Those that the journal knows, the present one, and any named like the usual one."""
    profiles = []
    for client in CLIENTS.values():
        recorded = Journal().files(client.command)
        folders = [client.profile(os.environ)]
        for name in (*client.settings_files, *client.own_files):
            folders += [file.parents[name.count("/")] for file in recorded if file.match(name)]
        folders += sorted(Path.home().glob(f"{client.usual_profile}*"))
        profiles += [Profile(client, folder) for folder in dict.fromkeys(folders)]
    return [profile for profile in profiles if profile.changed_files()]


def _text(file: Path) -> str:
    with suppress(SatchelError):  # the client cannot read it either
        return SettingsFile.read(file).text
    return ""

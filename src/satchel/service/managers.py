"""The system's service manager, which holds the port from login on and starts the keeper."""

import ctypes
import json
import os
import plistlib
import shutil
import subprocess
import sys
from abc import ABC, abstractmethod
from pathlib import Path

import platformdirs

from satchel.errors import SatchelError
from satchel.service.control import KEEPER
from satchel.service.instance import Instance

_FIRST_SYSTEMD_DESCRIPTOR = 3
_LAUNCHD_LABEL, _LAUNCHD_SOCKET = "satchel.service", "Listener"
_DRAIN_SECONDS = 600  # for streams under way, when the manager stops the service
_COMMAND_SECONDS = 30


class Manager(ABC):
    name: str

    @abstractmethod
    def files(self, instance: Instance) -> dict[Path, str]:
        """The text of each file that describes the service."""

    @abstractmethod
    def start(self) -> None:
        """Has the manager listen, now and after each login. The files have been written."""

    @abstractmethod
    def stop(self) -> None:
        """Undoes `start`, as far as it got. The files are still there."""


class Systemd(Manager):
    name = "systemd"

    def files(self, instance: Instance) -> dict[Path, str]:
        folder = platformdirs.user_config_path("systemd") / "user"
        command = " ".join(map(_systemd_word, instance.command(KEEPER)))
        return {
            folder / "satchel.socket": (
                "[Unit]\nDescription=Satchel's port\n\n"
                f"[Socket]\nListenStream=127.0.0.1:{instance.port}\nNoDelay=true\n\n"
                "[Install]\nWantedBy=sockets.target\n"
            ),
            folder / "satchel.service": (
                "[Unit]\nDescription=Satchel\nRequires=satchel.socket\n"
                "StartLimitIntervalSec=0\n\n"  # past a limit, systemd would give up the port
                f"[Service]\nExecStart=:{command}\n"
                f"KillMode=mixed\nTimeoutStopSec={_DRAIN_SECONDS}\n"
            ),
        }

    def start(self) -> None:
        _require("systemctl", "--user", "daemon-reload")
        _require("systemctl", "--user", "enable", "--now", "satchel.socket")

    def stop(self) -> None:
        _failure("systemctl", "--user", "stop", "--no-block", "satchel.service", "satchel.socket")
        _failure("systemctl", "--user", "disable", "satchel.socket")


class Launchd(Manager):
    name = "launchd"

    def files(self, instance: Instance) -> dict[Path, str]:
        address = {"SockNodeName": "127.0.0.1", "SockServiceName": str(instance.port)}
        job = {
            "Label": _LAUNCHD_LABEL,
            "ProgramArguments": instance.command(KEEPER),
            "Sockets": {_LAUNCHD_SOCKET: address | {"SockFamily": "IPv4"}},
            "ProcessType": "Interactive",
            "ThrottleInterval": 1,
            "ExitTimeOut": _DRAIN_SECONDS,
        }
        return {self._file(): plistlib.dumps(job).decode()}

    def start(self) -> None:
        if _failure("launchctl", "print", f"{_domain()}/{_LAUNCHD_LABEL}"):
            _require("launchctl", "bootstrap", _domain(), str(self._file()))

    def stop(self) -> None:
        _failure("launchctl", "bootout", f"{_domain()}/{_LAUNCHD_LABEL}")

    def _file(self) -> Path:
        return Path.home() / f"Library/LaunchAgents/{_LAUNCHD_LABEL}.plist"


def available() -> Manager | None:
    """None where no manager runs for this user, as in a container."""
    if sys.platform == "darwin":
        return None if _failure("launchctl", "print", _domain()) else Launchd()
    # Without this variable there is no login session, and so no manager to ask.
    if not (os.environ.get("XDG_RUNTIME_DIR") and shutil.which("systemctl")):
        return None
    return None if _failure("systemctl", "--user", "show-environment") else Systemd()


def activated_socket() -> int:
    """In a process that a manager has started: the descriptor of the listening socket."""
    if os.environ.get("LISTEN_FDS"):
        return _FIRST_SYSTEMD_DESCRIPTOR
    found, count = ctypes.POINTER(ctypes.c_int)(), ctypes.c_size_t()
    activate = ctypes.CDLL(None).launch_activate_socket
    if error := activate(_LAUNCHD_SOCKET.encode(), ctypes.byref(found), ctypes.byref(count)):
        raise OSError(error, os.strerror(error))
    return int(found[0])


def _domain() -> str:
    return f"gui/{os.getuid()}"


def _systemd_word(word: str) -> str:
    return json.dumps(word, ensure_ascii=False).replace("%", "%%")


def _require(*command: str) -> None:
    if cause := _failure(*command):
        raise SatchelError(f"`{' '.join(command)}` failed: {cause}")


def _failure(*command: str) -> str:
    """Runs a command. Empty if it succeeds, and else the cause."""
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_COMMAND_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return (" ".join(done.stderr.split()) or "no reason given") if done.returncode else ""

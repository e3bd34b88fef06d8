"""The system's service manager, which holds the port from login on and starts the keeper."""

import json
import os
import plistlib
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import platformdirs

from satchel.base.errors import SatchelError
from satchel.service import KEEPER, Instance, comes_true, error_reply, is_port_free

_LAUNCHD_LABEL = "satchel.service"
_LAUNCHD_SOCKET = "Listener"
_DRAIN_SECONDS = 600  # for streams under way, when the manager stops the service
_COMMAND_SECONDS = 30
_BOOTOUT_SECONDS = 10
_GONE = (
    "Satchel's program or its home is gone or broken. Install Satchel again and run "
    "`satchel enable` or `satchel uninstall`, or take the base URL {} out of this client's settings"
)
# Shell commands that give $1 to each caller of the socket on descriptor 3, with the system's own
# programs. They end after two seconds, so that the next caller finds a Satchel that was mended.
# They read the request too, since closing on unread bytes would discard the answer.
_ANSWER_UNDER_SYSTEMD = (
    "(sleep 2; kill $$) & exec systemd-socket-activate --accept --inetd "
    """/bin/sh -c 'printf %s "$0"; timeout 1 cat >/dev/null' "$1\""""
)
_ANSWER_UNDER_LAUNCHD = (
    """exec perl -e 'alarm 2; open S, "+<&=3"; """
    """while (accept C, S) { syswrite C, $ARGV[0]; shutdown C, 1; 1 while <C> }' "$1\""""
)


class Systemd:
    """`files` describe the service. They are written before `start`, and go after `stop`."""

    name = "systemd"

    def files(self, instance: Instance) -> dict[Path, str]:
        folder = platformdirs.user_config_path("systemd") / "user"
        command = " ".join(map(_systemd_word, _keeper_or(_ANSWER_UNDER_SYSTEMD, instance)))
        return {
            folder / "satchel.socket": (
                "[Unit]\nDescription=Satchel's port\n\n"
                f"[Socket]\nListenStream=127.0.0.1:{instance.port}\nNoDelay=true\n"
                "TriggerLimitIntervalSec=0\n\n"  # past a limit, systemd would give up the port
                "[Install]\nWantedBy=sockets.target\n"
            ),
            folder / "satchel.service": (
                "[Unit]\nDescription=Satchel\nRequires=satchel.socket\n"
                "StartLimitIntervalSec=0\n\n"
                f"[Service]\nExecStart=:{command}\n"
                'ExecStopPost=/bin/sh -c "sleep 0.5"\n'  # or one that cannot start would spin
                f"KillMode=mixed\nTimeoutStopSec={_DRAIN_SECONDS}\n"
            ),
        }

    def start(self) -> None:
        _require("systemctl", "--user", "daemon-reload")
        _require("systemctl", "--user", "enable", "--now", "satchel.socket")

    def stop(self) -> None:
        _failure("systemctl", "--user", "stop", "--no-block", "satchel.service", "satchel.socket")
        _failure("systemctl", "--user", "disable", "satchel.socket")


class Launchd:
    """The same calls as for systemd."""

    name = "launchd"

    def files(self, instance: Instance) -> dict[Path, str]:
        address = {"SockNodeName": "127.0.0.1", "SockServiceName": str(instance.port)}
        as_under_systemd = "exec 3<&0 </dev/null >/dev/null 2>&1; export LISTEN_FDS=1; "
        job = {
            "Label": _LAUNCHD_LABEL,
            "ProgramArguments": _keeper_or(_ANSWER_UNDER_LAUNCHD, instance, as_under_systemd),
            "inetdCompatibility": {"Wait": True},  # the listening socket is standard input
            "Sockets": {_LAUNCHD_SOCKET: address | {"SockFamily": "IPv4"}},
            "ProcessType": "Interactive",
            "ThrottleInterval": 1,
            "ExitTimeOut": _DRAIN_SECONDS,
        }
        return {self._file(): plistlib.dumps(job).decode()}

    def start(self) -> None:
        """A job that was booted out stays listed while it ends, and no new one loads till then."""
        sockets = plistlib.loads(self._file().read_bytes())["Sockets"]
        port = int(sockets[_LAUNCHD_SOCKET]["SockServiceName"])
        if self._is_listed() and not is_port_free(port):
            return
        bootstrap = ("launchctl", "bootstrap", _domain(), str(self._file()))
        if not comes_true(lambda: not _failure(*bootstrap), _COMMAND_SECONDS):
            _require(*bootstrap)

    def stop(self) -> None:
        _failure("launchctl", "bootout", f"{_domain()}/{_LAUNCHD_LABEL}")
        comes_true(lambda: not self._is_listed(), _BOOTOUT_SECONDS)

    def _is_listed(self) -> bool:
        return not _failure("launchctl", "print", f"{_domain()}/{_LAUNCHD_LABEL}")

    def _file(self) -> Path:
        return Path.home() / f"Library/LaunchAgents/{_LAUNCHD_LABEL}.plist"


def available() -> Systemd | Launchd | None:
    """None where no manager runs for this user, as in a container."""
    if sys.platform == "darwin":
        return None if _failure("launchctl", "print", _domain()) else Launchd()
    # Without this variable there is no login session, and so no manager to ask.
    if not (os.environ.get("XDG_RUNTIME_DIR") and shutil.which("systemctl")):
        return None
    return None if _failure("systemctl", "--user", "show-environment") else Systemd()


def _keeper_or(answer: str, instance: Instance, first: str = "") -> list[str]:
    """A command that becomes the keeper, or else has the shell's `answer` name the cure."""
    keeper = shlex.join(instance.command(KEEPER))
    script = f"{first}{keeper} check && exec {keeper}; {answer}"
    reply = error_reply(400, _GONE.format(instance.url))  # a client would retry a 503 for minutes
    return ["/bin/sh", "-c", script, "satchel", reply]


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

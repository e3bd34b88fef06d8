"""The table of bounds in each system's own terms: bubblewrap's options, or a Seatbelt profile."""

import json
import os
from pathlib import Path

from satchel.agent.sandbox._bounds import SYSTEM, Access, Table, access

_TMP = Path("/tmp")
# Without --new-session a command could type into the user's terminal.
_APART = "--unshare-all --die-with-parent --new-session --cap-drop ALL"
_SEATBELT = """\
(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata ipc-posix-sem)
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/"))"""
_SEATBELT_DEVICES = """\
(allow file-write-data (literal "/dev/null") (subpath "/dev/fd"))
(deny file-read* (regex #"^/dev/tty"))"""
_SEATBELT_NETWORK = """\
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip "*:*"))
(allow system-socket)
(allow mach-lookup (global-name "com.apple.trustd.agent" "com.apple.SystemConfiguration.configd"))\
"""
_SEATBELT_RULES = {
    Access.HIDDEN: "(deny file-read-data file-write* {0})",
    Access.READ: "(allow file-read* file-read-data {0})\n(deny file-write* {0})",
    Access.WRITE: "(allow file-read* file-read-data file-write* {0})",
}


def bubblewrap(table: Table, folder: Path, temporary: Path, network: bool) -> list[str]:
    """The root starts empty, and gets only what the table shows."""
    options = [*_APART.split(), *["--share-net"] * network]
    for link in filter(os.path.islink, SYSTEM.split()):
        options += ["--symlink", os.path.realpath(link), link]
    options += ["--bind", str(temporary), str(_TMP)]
    sealed = ["/", "/proc"]
    for path, allowed in _mounts(table).items():
        if allowed is not Access.HIDDEN:
            options += ["--bind" if allowed is Access.WRITE else "--ro-bind", str(path), str(path)]
        elif path.is_dir():
            options += ["--tmpfs", str(path)]
            sealed.append(str(path))
        else:
            options += ["--ro-bind", os.devnull, str(path)]
    options += ["--dev", "/dev", "--proc", "/proc"]
    options += [word for path in sealed for word in ("--remount-ro", path)]
    return [*options, "--chdir", str(folder), "--"]


def seatbelt(table: Table, network: bool) -> list[str]:
    """Of the rules that match a path the last holds, and the table runs from shallow to deep."""
    rules = [_SEATBELT, *[_SEATBELT_NETWORK] * network]
    for path, allowed in table.items():
        rules.append(_SEATBELT_RULES[allowed].format(f"(subpath {_quoted(path)})"))
    rules += [f"(deny file-write-unlink (literal {_quoted(path)}))" for path in _pinned(table)]
    return ["-p", "\n".join([*rules, _SEATBELT_DEVICES]), "--"]


def _mounts(table: Table) -> Table:
    mounts = dict.fromkeys(_pinned(table), Access.WRITE)
    for path, allowed in table.items():
        if allowed is not access(table, path.parent) or path == path.parent:
            mounts[path] = allowed
    mounts = {path: allowed for path, allowed in mounts.items() if _is_itself(path)}
    # /tmp is the command's own, so the way to a mount below it must not lead through its files.
    if _TMP not in mounts:
        for path in [path for path in mounts if _TMP in path.parents]:
            mounts.setdefault(Path(*path.parts[:3]), Access.HIDDEN)
    return dict(sorted(mounts.items(), key=lambda entry: len(entry[0].parts)))


def _pinned(table: Table) -> list[Path]:
    """The folders that may not be renamed, since that would carry a guarded path off."""
    kept = (path for path, allowed in table.items() if allowed is not Access.WRITE)
    above = {at for path in kept if os.path.lexists(path) for at in path.parents}
    return sorted(at for at in above if access(table, at) is Access.WRITE)


def _is_itself(path: Path) -> bool:
    """It exists, and no command has put a link in the way to it."""
    return os.path.lexists(path) and os.path.realpath(path) == str(path)


def _quoted(path: Path) -> str:
    return json.dumps(str(path), ensure_ascii=False)

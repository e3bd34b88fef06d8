"""What a command may see and change, as one table of paths. The deepest entry decides."""

import os
import subprocess
import sys
from collections.abc import Iterable, Mapping
from enum import Enum
from pathlib import Path

from satchel.agent.sandbox._obeyed import Watchlist, real_path
from satchel.base import paths
from satchel.base.errors import SatchelError
from satchel.base.settings import SandboxRules
from satchel.formats.known_clients import known_clients

# The folders where servers keep their sockets (/run, /var, /tmp) are left out on purpose: a
# read-only mount does not stop a connection.
SYSTEM = "/usr /bin /sbin /lib /lib32 /lib64 /libx32 /etc /opt /nix/store /snap /sys/devices"
_MACOS = "/System /Library /Applications/Xcode.app /private/var/db /private/var/select /dev"
_SECRETS = (
    "/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/ssh /etc/ssl/private /etc/environment"
)
# Under the user's home. A tool's settings and tokens lie beside these, not in them.
_TOOLCHAINS = (
    ".asdf .bun/bin .cargo/bin .cargo/git .cargo/registry .deno/bin .local/share/mise "
    ".local/share/pipx .local/share/uv/python .local/share/uv/tools .m2/repository .nvm .pyenv "
    ".rbenv .rustup .sdkman/candidates .volta go/pkg/mod miniconda3 miniforge3"
)
_TOOLCHAIN_VARIABLES = ("VIRTUAL_ENV", "CONDA_PREFIX", "JAVA_HOME", "GOROOT", "RUSTUP_HOME")
_PLAIN_VARIABLES = (
    "PATH HOME USER LOGNAME LANG LC_ALL LC_CTYPE TZ CARGO_HOME GOPATH PYENV_ROOT PYENV_VERSION "
    "NVM_DIR SYSTEMROOT COMSPEC PATHEXT USERPROFILE"
)
_IN_GIT = "hooks config config.worktree commondir modules worktrees"
_SETTINGS = r"^(core\.hookspath|include\.path|includeif\..*\.path|user\.(name|email))$"


class Access(Enum):
    HIDDEN = "hidden"
    READ = "read"
    WRITE = "write"


Table = dict[Path, Access]


class Guards:
    """The files that other programs obey, outside any sandbox. Git is asked for its own.

    One that exists is made read-only. A mount cannot forbid a name that is not there yet, so one
    that a command creates is set aside as soon as the command ends.
    """

    def __init__(self, root: Path, git_writes: bool) -> None:
        self._root = root
        git = root / ".git"
        named = [git / name for name in _IN_GIT.split()]
        self.identity: dict[str, str] = {}  # git's variables for who the user is
        # A linked worktree keeps its history outside the project.
        common = self._git("rev-parse", "--git-common-dir").strip() if git.is_file() else ""
        self.git_folders = [root / common] if common else []
        named += self.git_folders
        fields = self._git("config", "-z", "--show-origin", "--get-regexp", _SETTINGS).split("\0")
        for origin, entry in zip(fields[::2], fields[1::2], strict=False):
            key, _, value = entry.partition("\n")
            if key.startswith("user."):
                part = key.removeprefix("user.").upper()
                self.identity |= {f"GIT_{who}_{part}": value for who in ("AUTHOR", "COMMITTER")}
            elif value:
                file = root / origin.removeprefix("file:")
                base = root if key == "core.hookspath" else file.parent
                named.append(Path(os.path.normpath(base / Path(value).expanduser())))
        # A hook is often a link to a script in the project, which need not exist yet.
        named += [hook for hook in (git / "hooks").glob("*") if hook.is_symlink()]
        named += [real_path(path) for path in named]
        open_git = git if git_writes and git.is_dir() else None
        of_clients = frozenset(name for client in known_clients() for name in client.obeys)
        self.watchlist = Watchlist(root, named, open_git, of_clients)

    def _git(self, *args: str) -> str:
        try:
            done = subprocess.run(["git", *args], cwd=self._root, capture_output=True)
        except FileNotFoundError:
            return ""
        return os.fsdecode(done.stdout) if done.returncode == 0 else ""


class Bounds:
    """`readable` names what else the commands need, such as the project's archive."""

    def __init__(self, root: Path, rules: SandboxRules, readable: Iterable[Path] = ()) -> None:
        self.root, self.rules = real_path(root), rules
        self.guards = Guards(self.root, rules.git_writes)
        self._readable = [real_path(path) for path in (*readable, *self.guards.git_folders)]
        self._readable += self._named("read_paths")
        self._writable = [self.root, *self._named("write_paths")]
        self._readable += self._toolchains()
        self.hidden = [real_path(self.root / Path(path).expanduser()) for path in rules.hide_paths]

    @property
    def holds_home(self) -> bool:
        return real_path(Path.home()).is_relative_to(self.root)

    def table(self, temporary: Path, guarded: Iterable[Path], read_only: bool) -> Table:
        """A path under no entry is hidden."""
        system = SYSTEM.split() + (_MACOS.split() if sys.platform == "darwin" else [])
        system += ["/etc/resolv.conf"] if self.rules.network else []  # often a link into /run
        table = dict.fromkeys(map(real_path, system), Access.READ)
        table |= dict.fromkeys(
            [real_path(Path.home()), *map(real_path, _SECRETS.split())], Access.HIDDEN
        )
        changeable = [*self._writable, temporary]
        for path in self._readable:
            if not any(path.is_relative_to(folder) for folder in changeable):
                table[path] = Access.READ
        table |= dict.fromkeys(self._writable, Access.READ if read_only else Access.WRITE)
        table[temporary] = Access.WRITE
        own = [real_path(paths.home()), real_path(paths.user_settings())]
        table |= dict.fromkeys([*own, *self.hidden], Access.HIDDEN)
        for path in self._readable:
            if path.parent.is_relative_to(own[0]):
                table[path] = Access.READ
        for path in map(real_path, guarded):
            if access(table, path) is Access.WRITE:
                table[path] = Access.READ
        return dict(sorted(table.items(), key=lambda entry: len(entry[0].parts)))

    def environment(self, temporary: Path) -> dict[str, str]:
        """Only variables that are known to hold no secret, and those that the user passes."""
        names = [*_PLAIN_VARIABLES.split(), *_TOOLCHAIN_VARIABLES, *self.rules.pass_variables]
        return {
            **dict.fromkeys(["TMPDIR", "TEMP", "TMP"], str(temporary)),
            "XDG_CACHE_HOME": str(temporary / "cache"),
            "npm_config_cache": str(temporary / "cache/npm"),
            "TERM": "dumb",
            "PAGER": "cat",
            **self.guards.identity,
            **{name: os.environ[name] for name in names if name in os.environ},
        }

    def _named(self, setting: str) -> list[Path]:
        found = [real_path(self.root / Path(p).expanduser()) for p in getattr(self.rules, setting)]
        if missing := next((path for path in found if not path.exists()), None):
            raise SatchelError(f"sandbox.{setting}: {missing} does not exist")
        return found

    def _toolchains(self) -> list[Path]:
        home = real_path(Path.home())
        named = [*os.get_exec_path(), *(os.environ.get(v, "") for v in _TOOLCHAIN_VARIABLES)]
        found = [home / name for name in _TOOLCHAINS.split()]
        found += [path for path in map(Path, [*named, sys.base_prefix]) if path.is_absolute()]
        # A folder in the project, such as node_modules/.bin, may be a link to anywhere.
        found = [p for p in found if not any(p.is_relative_to(w) for w in self._writable)]
        return [path for path in map(real_path, found) if not home.is_relative_to(path)]


def access(table: Mapping[Path, Access], path: Path) -> Access:
    return next((table[at] for at in (path, *path.parents) if at in table), Access.HIDDEN)

import io
import sys
from types import SimpleNamespace

import pytest

from satchel.cli import main


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch):
    """A throwaway home, with none of the variables that move the clients' folders."""
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    return tmp_path / "user"


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project/.git").mkdir(parents=True)
    return tmp_path / "project"


@pytest.fixture
def write(project):
    """Writes a file, by its path in the project or an absolute one."""

    def write(name, content):
        path = project / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def satchel(project, monkeypatch, capsys):
    """Runs the command in the project, in this process."""
    monkeypatch.chdir(project)

    def run(*args, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["satchel", *map(str, args)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as stopped:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(status=stopped.value.code, stdout=out, stderr=err)

    return run

import os
import subprocess

import pytest

from satchel.agent.sandbox import obstacle


@pytest.fixture
def confinable():
    if reason := obstacle():
        (pytest.fail if os.environ.get("REQUIRE_CLIENTS") else pytest.skip)(reason)


@pytest.fixture
def user(tmp_path, monkeypatch):
    """A home of the test's own, with a secret in it."""
    (tmp_path / "user/.ssh").mkdir(parents=True)
    (tmp_path / "user/.ssh/id").write_text("planted-secret")
    (tmp_path / "user/.gitconfig").write_text("[user]\nname = Ada\nemail = ada@example.org\n")
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return tmp_path / "user"


@pytest.fixture
def project(user):
    root = user / "project"
    root.mkdir()
    (root / "a.py").write_text("def greet():\n    return 'hello'\n")
    subprocess.run("git init -q && git add . && git commit -qm a", shell=True, cwd=root, check=True)
    return root

import subprocess

import pytest

from satchel.base.gitignore import is_ignored


@pytest.mark.parametrize("place", ["default", "xdg", "user's setting", "repository's setting"])
def test_the_user_s_ignore_file_counts_as_it_does_for_git(tmp_path, monkeypatch, place):
    def git(*args):
        return subprocess.run(["git", "-C", root, *args], capture_output=True).returncode

    root, mark = tmp_path / "project", tmp_path / "ran"
    root.mkdir()
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "xdg") if place == "xdg" else "")
    monkeypatch.delenv("GIT_CONFIG_GLOBAL", raising=False)
    git("init")
    file = tmp_path / {"default": ".config/git/ignore", "xdg": "xdg/git/ignore"}.get(place, "mine")
    file.parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / "dotfile").write_text("scratch/\n*.tmp\n")
    file.symlink_to(tmp_path / "dotfile")
    if place.endswith("setting"):
        git("config", "--global" if "user" in place else "--local", "core.excludesFile", "~/mine")
    (root / ".gitignore").write_text("!kept.tmp\n")
    names = ["scratch/a.py", "a.tmp", "kept.tmp", "a.py"]
    assert [name for name in names if git("check-ignore", name) == 0] == names[:2]
    for setting in ("core.fsmonitor", "core.pager", "pager.config"):
        git("config", setting, f"touch {mark}")
    assert [name for name in names if is_ignored(root, name)] == names[:2]
    assert not mark.exists()

import subprocess

import pytest

from satchel.base import paths
from satchel.base.own_command import own_command
from satchel.inside.read_only import files_read_by, reads_history


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("grep -rn needle /a", ["/a"]),
        ("grep -n -A 3 'x|y; $z' /a/*.txt '/b c' | head -20", ["/a/*.txt", "/b c"]),
        ('grep -iE "a.*\\bb" /a | tail -n 5 | wc -l', ["/a"]),
        ("cat /a | grep x /b", ["/a", "/b"]),
        ("sed -n '10,$p' /a 2>/dev/null | rg -n x", ["/a"]),
        ("rg -n -C 2 --no-heading x /a 2>&1 | sed -n 1,5p", ["/a"]),
        ("sed -n '1w b' /a", []),
        ("sed -n 1p -i /a", []),
        ("sed -n '1e touch b' /a", []),
        ("rg --pre sh x /a", []),
        ("rg -z x /a", []),
        ("rg x", []),
        ("rg x | cat /a", []),
        ("cat /a 2>b", []),
        ("cat /a 2>/dev/nullx", []),
        ("cat /a2>/dev/null", []),
        ("cat /a | satchel recall x", []),
        ("cat /a; touch b", []),
        ("cat /a && touch b", []),
        ("cat /a\ntouch b", []),
        ("cat /a > b", []),
        ("cat /a | sh", []),
        ('grep "$(touch b)" /a', []),
        ("cat /a/{..,x}/b", []),
        ("cat /a/.*/b", []),
        ("grep -f /b /a", []),
        ("grep * /a", []),
        ("cat /a | grep -r x", []),
        ("X=1 cat /a", []),
        ("", []),
    ],
)
def test_only_a_plain_read_names_its_files(command, files):
    assert files_read_by(command) == files


@pytest.mark.parametrize(
    "command",
    [
        "{} recall 为什么 'why not Kafka?' --since 7d --limit=3 --json --conversation ab12",
        "{} recall --read ab12:7 2>/dev/null | head -50",
        "{} handover",
        "satchel handover --list",
    ],
)
def test_this_repository_s_history_may_be_read(command):
    assert reads_history(command.format(own_command()))


@pytest.mark.parametrize(
    "command",
    [
        "{} recall x --all",
        "{} recall x --a''ll",
        "{} recall --limit --all x",
        "{} handover --project /other",
        "{} handover --project=/other",
        "{} recall *",
        "{} recall $X",
        "{} recall x > a",
        "{} recall x; ls",
        "{} recall x && ls",
        "{} recall x | sh",
        "{} recall x | cat /etc/passwd",
        "{} gc --all",
        "{} memory add Facts x",
        "cd /other && {} recall x",
        "PYTHONPATH=. {} recall x",
        "SATCHEL_HOME=/other satchel recall x",
        "./satchel recall x",
        "{}",
    ],
)
def test_anything_more_must_ask(command):
    assert not reads_history(command.format(own_command()))


def test_the_grant_covers_the_repository_s_worktrees_and_no_other_folder(
    client, tmp_path, monkeypatch
):
    main, linked, other = (tmp_path / name for name in ("main", "linked", "other"))
    for folder in (main, other):
        subprocess.run(["git", "init", "-q", folder], check=True)
    git = ["git", "-C", main, "-c", "user.name=A", "-c", "user.email=a@a.invalid"]
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "First"], check=True)
    subprocess.run([*git, "worktree", "add", "-q", linked], check=True)
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(linked))

    def may(command, folder):
        call = {"tool_name": "Bash", "tool_input": {"command": command}}
        early = client.hook("PreToolUse", cwd=str(folder), **call).get("permissionDecision")
        assert bool(client.hook("PermissionRequest", cwd=str(folder), **call)) == bool(early)
        return early == "allow"

    roots = (main, linked, other)
    archives = [client.home / "archive" / paths.project_id(root) for root in roots]
    assert [may(f"rg x {archive}", linked) for archive in archives] == [True, True, False]
    assert [may("satchel recall x", root) for root in roots] == [True, True, False]

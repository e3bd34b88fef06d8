import pytest

from satchel.agent.edit import edit
from satchel.agent.permissions import Verdict, judge
from satchel.agent.sandbox import Bounds, Sandbox
from satchel.base import settings
from satchel.base.errors import SatchelError
from satchel.base.settings import SandboxRules

RULES = SandboxRules(
    allow_commands=["ls", "git", "npm test", "grep"],
    ask_commands=["npm", "git reset"],
    refuse_commands=["git push", "rm"],
)


@pytest.mark.parametrize(
    "command",
    [
        "git push",
        "ls; rm x",
        "ls&&rm x",
        "ls\n\\rm x",
        "ls $(rm x)",
        "ls `rm x`",
        'ls "$(rm x)"',
        "cat <(rm x)",
        "cat <<E\n`rm x`\nE",
        "/bin/rm x",
        "r''m x",
        "r\\\nm x",
        "env A=1 git -C . push",
        "git -c 'a.b=;' push",
        "git>log push",
        "git 2>&1 push",
        "bash -c 'git push'",
        "find . -exec rm {} +",
    ],
)
def test_a_refused_command_is_found_wherever_it_stands(command):
    assert judge(command, RULES, ask_by_default=False) is Verdict.REFUSE


@pytest.mark.parametrize(
    "command",
    [
        "npm install",
        "ls && git reset --hard",
        "a=r; ${a}m x",
        "$(printf r)m x",
        "/bin/r? x",
        "{r,}m x",
        "git $VERB",
        "echo push | xargs git",
        "echo cm0geA== | base64 -d | sh",
        'eval "$x"',
    ],
)
def test_what_is_listed_or_might_be_is_asked_about(command):
    assert judge(command, RULES, ask_by_default=False) is Verdict.ASK


@pytest.mark.parametrize("command", ["pytest -q > $TMPDIR/out; echo $?", "git status; echo push"])
def test_any_other_command_runs_in_the_sandbox(command):
    assert judge(command, RULES, ask_by_default=False) is Verdict.ALLOW


@pytest.mark.parametrize(
    ("command", "allowed"),
    [
        ("ls -la *.py && npm test 2>&1 | grep -E 'a|b$'", True),
        ("ls; touch x", False),
        ("ls & touch x", False),
        ("ls\ntouch x", False),
        ("ls $(touch x)", False),
        ('ls "`touch x`"', False),
        ("ls > x", False),
        ("ls 2>/dev/null/../x", False),
        ("ls # '\ntouch x\n'", False),
        ("PATH=. ls", False),
        ("./ls", False),
        ("lsof", False),
        ("ls 'open", False),
    ],
)
def test_a_command_passes_unasked_only_if_it_is_plain_and_all_of_it_is_listed(command, allowed):
    assert (judge(command, RULES, ask_by_default=True) is Verdict.ALLOW) == allowed


@pytest.mark.parametrize("text", ["[sandbox]\nnetwork = true", "[agent]\nmax_dollars = 900"])
def test_a_project_s_file_sets_no_rule_of_the_agent(project, text):
    (project / "satchel.toml").write_text(text)
    with pytest.raises(SatchelError, match="belongs in"):
        settings.load(project)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (b"one\ntwo\n", b"1\n1.5\n2\n"),
        (b"\xef\xbb\xbfone\r\ntwo\r\n", b"\xef\xbb\xbf1\r\n1.5\r\n2\r\n"),
        (b"caf\xe9\none\r\ntwo", b"caf\xe9\n1\r\n1.5\r\n2"),
    ],
)
def test_an_edit_keeps_every_other_byte_and_the_mode(tmp_path, before, after):
    (file := tmp_path / "f").write_bytes(before)
    file.chmod(0o751)
    edit(file, "one\ntwo", "1\n1.5\n2")
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (after, 0o751)


@pytest.mark.parametrize(
    ("old", "cause"), [("b", "not in the file"), ("aa", "more than once"), ("", "exists")]
)
def test_an_edit_that_is_not_exact_changes_nothing(tmp_path, old, cause):
    (file := tmp_path / "f").write_text("aaa")
    with pytest.raises(SatchelError, match=cause):
        edit(file, old, "x")
    assert file.read_text() == "aaa"


@pytest.mark.parametrize(
    "name",
    [
        "../x",
        "~/.ssh/id",
        "out/id",
        "dangling",
        "in/config",
        ".git/hooks/x",
        "sub/.git/config",
        "satchel.toml",
        ".claude/settings.json",
    ],
)
def test_an_edit_obeys_the_bounds_links_included(project, user, tmp_path, name):
    (project / "out").symlink_to(user / ".ssh")
    (project / "dangling").symlink_to(user / "new")
    (project / "in").symlink_to(".git")
    sandbox = Sandbox(Bounds(project, SandboxRules()), tmp_path, confined=False)
    assert sandbox.writable("new/b.py") == project / "new/b.py"
    with pytest.raises(SatchelError, match="outside what the sandbox"):
        sandbox.writable(name)

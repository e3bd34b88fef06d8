"""What a cut learns from real files and real repositories."""

import os
import shutil
import subprocess

import pytest

from satchel.context.facts.disk import GitState
from satchel.engine.inputs import working_tree
from satchel.engine.inputs.working_tree import WorkingTree

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")


def git(folder, *words, check=True, given=None):
    who = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
    command = ["git", *who, "-C", folder, *words]
    done = subprocess.run(command, capture_output=True, check=check, input=given)
    return done.stdout.decode(errors="replace").strip()


def commit(folder, subject="Start"):
    git(folder, "add", "-A")
    git(folder, "commit", "--allow-empty", "-m", subject)


def new_repository(folder):
    folder.mkdir()
    git(folder, "init", "-b", "main")
    (folder / "a.txt").write_text("one\n")
    commit(folder)
    return folder


def state_of(path):
    return WorkingTree(path.parent).ask_git(str(path))()


def touch(file):
    """Git must now read the file to know whether it has changed."""
    os.utime(file, (1_000_000, 1_000_000))


@pytest.fixture(autouse=True)
def alone(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("GIT_", "XDG_CONFIG"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(working_tree, "GIT_SECONDS", 60)


@pytest.fixture
def repo(tmp_path):
    return new_repository(tmp_path.resolve() / "repo")


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        (b"a\n\nb\n", ["a", "", "b"]),
        (b"a\nb", ["a", "b"]),
        (b"\xef\xbb\xbfa\r\nb\r\n", ["a", "b"]),
        ("a\r\n中\r\n".encode("utf-16"), ["a", "中"]),
        ("a\rb\fc\u2028d\n".encode(), ["a\rb\fc\u2028d"]),
        (b"", []),
        (b"\n", [""]),
        (b"caf\xe9\n", None),
        (b"text\0more", None),
    ],
)
def test_lines_are_those_that_cat_numbers(tmp_path, content, lines):
    (tmp_path / "file").write_bytes(content)
    assert WorkingTree(tmp_path).lines(str(tmp_path / "file")) == lines


@pytest.mark.parametrize(
    "name", ["gone", "pipe", "loop", "large", ".", os.devnull, "a\0b", "\ud800", "n" * 300]
)
def test_what_is_no_text_file_has_no_lines(tmp_path, name):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "large").write_bytes(b"x" * (working_tree.MOST_BYTES + 1))
    assert WorkingTree(tmp_path).lines(str(tmp_path / name)) is None


@pytest.mark.parametrize("name", ["", "a.txt", "gone/for/good.txt", "a\0b", "n" * 300])
def test_any_path_in_a_checkout_finds_it(repo, name):
    head = (git(repo, "rev-parse", "--short", "HEAD"), "Start")
    assert WorkingTree(repo).ask_git(str(repo / name))() == GitState(str(repo), "main", (head,), {})


def test_each_change_has_its_word_and_its_path_from_the_top(repo):
    for name in ("both", "gone", "old"):
        (repo / name).write_text(name)
    commit(repo)
    for branch, start in (("theirs", "main"), ("ours", "main")):
        git(repo, "checkout", "-b", branch, start)
        (repo / "both").write_text(branch)
        commit(repo)
    git(repo, "merge", "theirs", check=False)
    git(repo, "mv", "old", "new")
    git(repo, "config", "status.showUntrackedFiles", "no")
    (repo / "gone").unlink()
    (repo / "folder").mkdir()
    for name in ("a.txt", "folder/inner", " a b", "line\nend", "中文", os.fsdecode(b"\xff")):
        (repo / name).write_text("changed")
    assert state_of(repo / "folder").changes == {
        "modified": ["a.txt"],
        "added": ["new"],
        "deleted": ["gone", "old"],
        "conflicted": ["both"],
        "untracked": [" a b", "folder/", "line\nend", "中文", "\\xff"],
    }


def test_the_latest_hundred_commits_come_newest_first(repo):
    subjects = [f"步 {number}" for number in range(110)] + [""]
    entry = "commit refs/heads/long\ncommitter A <a@example.com> 1 +0000\ndata <<.\n{}\n.\n"
    git(repo, "fast-import", given="".join(map(entry.format, subjects)).encode())
    git(repo, "checkout", "long")
    git(repo, "config", "i18n.logOutputEncoding", "GBK")
    git(repo, "config", "color.ui", "always")
    (repo / "HEAD").touch()
    assert [each.subject for each in state_of(repo).commits] == subjects[::-1][:100]


def test_an_unborn_branch_a_detached_head_and_a_linked_worktree(repo):
    linked = repo.parent / "linked"
    git(repo, "worktree", "add", "--detach", linked)
    git(repo, "checkout", "--orphan", "fresh")
    assert state_of(repo) == GitState(str(repo), "fresh", (), {"added": ["a.txt"]})
    state = state_of(linked)
    assert (state.folder, state.branch, len(state.commits)) == (str(linked), "", 1)


def test_without_a_repository_or_without_git_there_is_no_state(repo, monkeypatch):
    assert state_of(repo.parent) is None
    monkeypatch.setenv("PATH", str(repo))
    assert state_of(repo) is None


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_another_owners_repository_has_no_state(repo):
    os.chown(repo, 12_345, 12_345)
    assert state_of(repo) is None


def test_inherited_variables_do_not_lead_elsewhere(repo, monkeypatch):
    expected = state_of(repo)
    for name in ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"):
        monkeypatch.setenv(name, str(repo.parent / "elsewhere"))
    assert state_of(repo) == expected


def test_nothing_is_written(repo):
    def stored():
        return {file: file.read_bytes() for file in repo.rglob("*") if file.is_file()}

    touch(repo / "a.txt")
    before = stored()
    assert state_of(repo).changes == {}
    assert stored() == before
    git(repo, "status")
    assert stored() != before


def test_a_status_that_never_ends_costs_only_the_changes(repo, monkeypatch):
    monkeypatch.setattr(working_tree, "GIT_SECONDS", 1)
    (repo / ".git/index").unlink()
    os.mkfifo(repo / ".git/index")
    state = state_of(repo)
    assert (state.branch, len(state.commits), state.changes) == ("main", 1, None)


def test_a_status_that_is_too_long_is_not_given_in_part(repo, monkeypatch):
    monkeypatch.setattr(working_tree, "MOST_BYTES", 2_000)
    for number in range(500):
        (repo / f"{number:0200}").touch()
    state = state_of(repo)
    assert (state.branch, state.changes) == ("main", None)


def test_a_file_that_needs_its_filter_is_not_called_modified(repo):
    git(repo, "config", "filter.upper.clean", "tr a-z A-Z")
    git(repo, "config", "filter.upper.required", "true")
    (repo / ".gitattributes").write_text("*.up filter=upper\n")
    (repo / "folder").mkdir()
    for name in ("folder/touched.up", "gone.up"):
        (repo / name).write_text("lower\n")
    commit(repo)
    touch(repo / "folder/touched.up")
    (repo / "gone.up").unlink()
    (repo / "a.txt").write_text("two\n")
    assert state_of(repo).changes == {
        "modified": ["a.txt"],
        "possibly modified": ["folder/touched.up"],
        "deleted": ["gone.up"],
    }


# Each of these names the program in a repository, and returns a git command that would start it.


def monitor(repo, program):
    git(repo, "config", "core.fsmonitor", program)
    return ["status"]


def hook(repo, program):
    shutil.copy(program, repo / ".git/hooks/post-index-change")
    return ["status"]


def clean_filter(repo, program, name="mark", kind="clean", where=()):
    (repo / ".gitattributes").write_text(f"a.txt filter={name}\n")
    git(repo, "config", *where, f"filter.{name}.{kind}", program)
    return ["status"]


def process_filter(repo, program):
    return clean_filter(repo, program, kind="process")


def oddly_named_filter(repo, program):
    return clean_filter(repo, program, name="A=b.中")


def included_filter(repo, program):
    git(repo, "config", "include.path", "more")
    return clean_filter(repo, program, where=("--file", ".git/more"))


def worktree_filter(repo, program):
    git(repo, "config", "extensions.worktreeConfig", "true")
    return clean_filter(repo, program, where=("--worktree",))


def submodule_filter(repo, program):
    inner = new_repository(repo / "inner")
    commit(repo)
    git(repo, "config", "diff.ignoreSubmodules", "none")
    git(repo, "config", "status.submoduleSummary", "true")
    touch(inner / "a.txt")
    return clean_filter(inner, program)


def signature(repo, program):
    header, message = git(repo, "cat-file", "commit", "HEAD").split("\n\n")
    signed = f"{header}\ngpgsig -----BEGIN PGP SIGNATURE-----\n x\n\n{message}\n"
    head = git(repo, "hash-object", "-w", "-t", "commit", "--stdin", given=signed.encode())
    git(repo, "update-ref", "HEAD", head)
    git(repo, "config", "log.showSignature", "true")
    git(repo, "config", "gpg.program", program)
    return ["log"]


def text_conversion(repo, program):
    (repo / ".gitattributes").write_text("a.txt diff=mark\n")
    git(repo, "config", "diff.mark.textconv", program)
    return ["log", "-p"]


def lazy_fetch(repo, program):
    tree = git(repo, "rev-parse", "HEAD^{tree}")
    (repo / ".git/objects" / tree[:2] / tree[2:]).unlink()
    git(repo, "config", "remote.origin.url", repo.parent / "origin")
    git(repo, "config", "remote.origin.promisor", "true")
    git(repo, "config", "remote.origin.uploadpack", program)
    git(repo, "config", "protocol.file.allow", "always")
    return ["status"]


@pytest.fixture
def program(tmp_path):
    file = tmp_path / "program"
    file.write_text(f"#!/bin/sh\n: > '{tmp_path}/marker'\nexit 1\n")
    file.chmod(0o755)
    return file


@pytest.mark.parametrize(
    "name_it",
    [
        *(monitor, hook, signature, text_conversion, lazy_fetch, clean_filter, process_filter),
        *(oddly_named_filter, included_filter, worktree_filter, submodule_filter),
    ],
)
def test_no_program_that_the_repository_names_is_started(repo, program, name_it):
    plain_command = name_it(repo, program)
    touch(repo / "a.txt")
    state = state_of(repo)
    assert not program.with_name("marker").exists()
    assert state.branch == "main"
    assert (state.changes is None) == (name_it is lazy_fetch)
    git(repo, *plain_command, check=False)
    assert program.with_name("marker").exists()


def test_no_pager_is_started(repo, program):
    for command in ("log", "status", "branch", "config", "rev-parse"):
        git(repo, "config", f"pager.{command}", program)
    assert state_of(repo).changes == {}
    assert not program.with_name("marker").exists()
    terminal = os.openpty()
    subprocess.run(["git", "-C", repo, "log"], stdout=terminal[1], check=False)
    for end in terminal:
        os.close(end)
    assert program.with_name("marker").exists()

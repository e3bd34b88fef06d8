"""Which files are indexed, where the index lives, and that it is never stale."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from satchel.base.errors import SatchelError
from satchel.catalog.code import Codebase, _index, render
from satchel.text import syntax

SOURCE = "def one(): pass\n"


def paths(code, name="one"):
    return [piece.path for piece in code.find(name).pieces]


@pytest.fixture
def code(project):
    return Codebase(project)


@pytest.fixture
def settled(monkeypatch):
    """Files count as old, so the index trusts their times."""
    monkeypatch.setattr(_index, "_SETTLING_NS", -1)


def test_an_edit_is_seen_though_the_clock_has_not_ticked(code, write, monkeypatch):
    monkeypatch.setattr(_index, "_stamp", lambda status: "the same")
    write("a.py", SOURCE)
    assert paths(code) == ["a.py"]
    write("a.py", SOURCE.replace("one", "two"))
    assert (paths(code), paths(code, "two")) == ([], ["a.py"])


@pytest.mark.usefixtures("settled")
def test_an_edit_a_rename_and_a_delete_are_seen(code, write):
    path = write("a.py", SOURCE.replace("one", "two"))
    assert paths(code, "two") == ["a.py"]
    before = path.stat()
    write("new", SOURCE).replace(path)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (paths(code), code.search("two").pieces) == (["a.py"], [])
    moved = path.rename(path.with_name("b.py"))
    assert paths(code) == ["b.py"]
    moved.unlink()
    assert (paths(code), code.search("one").pieces) == ([], [])


@pytest.mark.usefixtures("settled")
def test_only_a_changed_file_is_parsed_again(project, write, monkeypatch):
    write("a.py", SOURCE)
    write("b.py", SOURCE)
    assert Codebase(project).update() == 2
    parsed, parse = [], syntax.structure
    monkeypatch.setattr(syntax, "structure", lambda p, text: parsed.append(p) or parse(p, text))
    write("b.py", "")
    assert (paths(Codebase(project)), parsed) == (["a.py"], ["b.py"])


def test_ignore_files_are_obeyed_as_they_change(code, write):
    kept = ["a.py", "lib/keep.gen.py", "lib/top.py"]
    hidden = ["build/a.py", "lib/x.gen.py", "top.py", "lib/own.py", "mine.py", "env/a.py"]
    for path in (*kept, *hidden, "node_modules/a.py"):
        write(path, SOURCE)
    write(".gitignore", "\ufeffbuild/\r\n\r\n!build/a.py\r\n*.gen.py\r\n/top.py\r\n[z-a]\r\n!\r\n")
    write("lib/.gitignore", "!keep.gen.py\n/own.py\n")
    write(".git/info/exclude", "mine.py\n")
    write("env/pyvenv.cfg", "")
    assert paths(code) == kept
    with pytest.raises(SatchelError, match="ignored"):
        code.outline("build/a.py")
    write(".gitignore", "/*\n!/build\n")
    assert paths(code) == ["build/a.py"]


def test_no_link_leads_outside_the_project(code, project, tmp_path, write):
    outside = write(tmp_path / "outside/a.py", SOURCE)
    (project / "link.py").symlink_to(outside)
    (project / "linked").symlink_to(outside.parent)
    (project / "loop").symlink_to(project)
    os.mkfifo(project / "pipe.py")
    assert paths(code) == []
    for file in ("link.py", "linked/a.py", "../outside/a.py", outside):
        with pytest.raises(SatchelError, match="outside the project"):
            code.outline(file)


@pytest.mark.parametrize(
    ("tail", "cause"),
    [("#\n" * 500_000, "larger than"), ("x=1;" * 2000, "minified"), ("\0", "not UTF-8")],
    ids=range(3),
)
def test_a_miss_names_the_files_that_were_not_searched(code, write, tail, cause):
    write("a.py", SOURCE + tail)
    assert f"Not searched: a.py is {cause}" in render(code.find("one"))


def test_the_index_is_private_outside_the_project_and_mends_itself(code, project, home, write):
    write("a.py", SOURCE)
    code.update()
    (index,) = (home / "code").iterdir()
    assert index.name.endswith(f".v{_index.FORMAT}.sqlite")
    assert [path.stat().st_mode & 0o777 for path in (index, index.parent)] == [0o600, 0o700]
    assert sorted(path.name for path in project.rglob("*")) == [".git", "a.py"]
    index.write_bytes(b"damaged" * 1000)
    assert paths(code) == ["a.py"]
    assert index.read_bytes().startswith(b"SQLite")


def test_it_works_when_the_home_cannot_be_written(code, home, write):
    home.write_text("a file, where not even root can make a folder")
    write("a.py", SOURCE)
    assert paths(code) == ["a.py"]
    write("b.py", SOURCE)
    assert paths(code) == ["a.py", "b.py"]


def test_many_askers_share_one_index(project, write):
    expected = [write(f"m{number}.py", SOURCE).name for number in range(9)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(paths, [Codebase(project) for _ in range(4)])) == [expected] * 4

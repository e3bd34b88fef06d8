"""Changes to a user's settings, and their way back."""

import json
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from satchel.base import paths
from satchel.base.errors import SatchelError
from satchel.launch.changes import Change, Journal, edited, json_text

KEY = "sk-secret-4f9a1c7e"
FILES = {
    "one line.json": f'{{"env":{{"URL":"https://gw","KEY":"{KEY}"}},"hooks":["a"]}}',
    "tabs.json": '{\n\t"env": {},\n\t"名字": "值"\n}\n',
    "windows.json": '\ufeff{\r\n    "model": "m",\r\n    "hooks": [\r\n    ]\r\n}',
    "comments.json": '// mine\n{\n  "env": { // why\n    "A": "1", /* so */\n  }, // end\n}\n',
    "last comment.json": '{"a": 1 // one\n}',
    "empty.json": "",
    "plain.toml": f"# mine\nm = 1 # why\n\n[env]\nKEY = '{KEY}'\nURL   =  'https://gw' # ours\n",
    "open end.toml": "[other]\na = 1",
    "windows.toml": "\ufeffhooks = [ 'a' ]\r\n[other]\r\na = 1\r\n",
    "inline.toml": 'env = { A = "1" }\n',
    "dotted.toml": 'env.A = "1"\n[other]\n',
}


def changes_to(file):
    return [
        Change.set(file, ("env", "URL"), "http://127.0.0.1:1", "why"),
        Change.append(file, ("hooks",), "ours", "why"),
        Change.set(file, ("servers", "ours"), {"args": ["a b"]}, "why"),
    ]


def as_it_is(file, text):
    return text


def apply(changes):
    journal = Journal()
    files = dict.fromkeys([*journal.files("client"), *(change.file for change in changes)])
    journal.carry_out(journal.plan("client", list(files), changes, as_it_is))


def data_of(file):
    text = file.read_text(encoding="utf-8-sig")
    return tomllib.loads(text) if file.suffix == ".toml" else json_text.load(text)


@pytest.fixture(params=FILES)
def file(request, tmp_path):
    path = tmp_path / request.param
    path.write_bytes(FILES[request.param].encode())
    return path


def test_the_same_bytes_come_back_and_no_key_is_copied(file, home):
    before, data = file.read_bytes(), data_of(file)
    file.chmod(0o640)
    apply(changes_to(file))
    after = file.read_bytes()
    assert data_of(file) == data | {
        "env": data.get("env", {}) | {"URL": "http://127.0.0.1:1"},
        "hooks": [*data.get("hooks", []), "ours"],
        "servers": {"ours": {"args": ["a b"]}},
    }
    assert all(
        after.count(mark) == before.count(mark) for mark in (b"#", b"// ", b"/*", b"\xef\xbb")
    )
    assert b"\r" not in before or after.count(b"\r\n") == after.count(b"\n")
    assert KEY not in (home / "service/changes.json").read_text()
    assert Journal().original_text(file, as_it_is) == before.decode("utf-8-sig").replace("\r", "")
    apply(changes_to(file))
    assert file.read_bytes() == after
    for _ in range(2):
        apply([])
        assert (file.read_bytes(), file.stat().st_mode & 0o777) == (before, 0o640)


def test_after_the_user_s_own_edit_only_our_part_goes(file):
    data = data_of(file)
    apply(changes_to(file))
    text = file.read_text(encoding="utf-8-sig")
    file.write_text(edited(file, text, data_of(file) | {"theirs": 1}), encoding="utf-8")
    apply([])
    assert data_of(file) == data | {"theirs": 1}


def test_a_value_that_the_user_has_set_since_stays(tmp_path):
    file = tmp_path / "new/settings.json"
    apply(changes_to(file))
    file.write_text(file.read_text().replace("http://127.0.0.1:1", "https://theirs"))
    assert not Journal().is_in_force(file)
    apply([])
    assert data_of(file) == {"env": {"URL": "https://theirs"}}


def test_new_files_and_folders_go_again_and_a_link_stays_a_link(tmp_path):
    (target := tmp_path / "dotfiles.json").write_text("{}")
    (link := tmp_path / "link.json").symlink_to(target)
    new = [*changes_to(tmp_path / "a/b/c.toml"), Change.write(tmp_path / "a/d.js", "text", "why")]
    apply([*changes_to(link), *new])
    assert link.is_symlink() and "env" in data_of(target)
    apply([])
    assert (target.read_text(), (tmp_path / "a").exists()) == ("{}", False)


@pytest.mark.parametrize("writes", range(5))
def test_a_kill_after_any_write_loses_nothing(tmp_path, monkeypatch, writes):
    files = [tmp_path / "one line.json", tmp_path / "plain.toml"]
    for file in files:
        file.write_text(FILES[file.name])
    changes, replace, left = (
        [*changes_to(files[0]), *changes_to(files[1])],
        type(tmp_path).replace,
        iter(range(writes)),
    )

    def killed(partial, path):
        if next(left, None) is None:
            raise KeyboardInterrupt
        replace(partial, path)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(type(tmp_path), "replace", killed)
        apply(changes)
        apply([])
    if writes % 2:
        apply(changes)
        assert all(map(Journal().is_in_force, files))
    apply([])
    assert [file.read_text() for file in files] == [FILES[file.name] for file in files]
    assert not any(paths.partial_of(file).exists() for file in files)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", b'{"a": 1'),
        ("a.json", b"[]"),
        ("a.json", b"{a: f()}"),
        ("a.json", b"{}) + ({}"),
        ("a.json", b'{"hooks": 3}'),
        ("a.json", '{"a": "é"}'.encode("latin-1")),
        ("a.json", b'{"a": ' + b"[" * 5_000 + b"]" * 5_000 + b"}"),
        ("a.toml", b"a = "),
        ("a.toml", b"env = 3"),
    ],
)
def test_a_file_that_cannot_be_parsed_is_named_and_nothing_is_changed(tmp_path, name, content):
    (file := tmp_path / name).write_bytes(content)
    with pytest.raises(SatchelError, match=name):
        apply([*changes_to(tmp_path / "good.json"), *changes_to(file)])
    assert (file.read_bytes(), (tmp_path / "good.json").exists()) == (content, False)


NAMES = st.sampled_from(["a", "b", '"', "名"])
VALUES = st.recursive(st.integers(0, 3), lambda inner: st.dictionaries(NAMES, inner, max_size=3))


@settings(max_examples=150)
@given(st.dictionaries(NAMES, VALUES), st.lists(NAMES, max_size=2), st.sampled_from([None, 0, 4]))
def test_taking_out_undoes_making(tmp_path_factory, data, key, indent):
    change = Change.append(tmp_path_factory.getbasetemp() / "a.json", (*key, "new"), {"x": 1}, "")
    text = json.dumps(data, indent=indent)
    try:
        changed, former = change.made(text)
    except ValueError as error:
        assert "is not a table" in str(error)
    else:
        assert json.loads(changed) != data
        assert json.loads(change.taken_out(changed, former)) == data

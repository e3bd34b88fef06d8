import json
import os
import time

import pytest
from support.chat import Chat, archived, broken_pointers, settings_of, source

from satchel.base.errors import SatchelError
from satchel.base.models import DAY
from satchel.cli.common import root_of
from satchel.engine.home import run_retention

SMALL = settings_of(window=20_000, recent_tokens=2_000)


def conversation(label, *outputs):
    chat = Chat(settings=SMALL, label=label).user(f"Words of {label}.")
    for output in outputs:
        chat.run("./report", output)
    return chat.work_until_cuts(1)


def age(files, days):
    for file in files:
        os.utime(file, (time.time() - days * DAY,) * 2)


@pytest.mark.parametrize(
    ("query", "line"),
    [
        ("端口", "数据库的端口是 5433"),
        ("数据库端口是多少", "5433"),
        ("Staging HOST", "kestrel-7"),
        ('a"b (*', 'a"b (*'),
    ],
)
def test_recall_finds_the_line(satchel, query, line):
    filler = source("filler", 30)
    conversation(
        "one", f'{filler}\n数据库的端口是 5433\n\x1b[2Jthe staging host is kestrel-7\na"b (*\nhost'
    )
    first = satchel("recall", "--all", query).stdout.split("\n")[0]
    path, number, _ = first.split(":", 2)
    assert line in first
    assert "\x1b" not in first
    with open(path, encoding="utf-8") as file:  # noqa: PTH123
        assert line in file.readlines()[int(number) - 1]


def test_recall_keeps_to_the_project(satchel):
    conversation("one", "needle\n" * 99)
    done = satchel("recall", "needle")
    assert (done.returncode, done.stdout) == (1, "")
    assert "--all" in done.stderr


def test_gc_frees_by_age_then_by_size_and_spares_the_last_30_days(satchel, home):
    folder = home / "archive/no-project"
    folder.mkdir(parents=True)
    for days in (100, 60, 40, 20):
        (folder / f"{days:016}.txt").write_bytes(b"x" * 10**6)
        age([folder / f"{days:016}.txt"], days)
    for flags, left in (
        ([], [20, 40, 60]),
        (["--set=max_megabytes=2"], [20, 40]),
        (["--set=max_megabytes=0"], [20]),
        (["--set=keep_days=7"], []),
    ):
        satchel("gc", *flags)
        assert sorted(int(file.stem) for file in folder.iterdir()) == left


def test_a_resumed_log_brings_its_originals_back(satchel, home):
    chat = conversation("one", "Downloading a part\n" * 900)
    before, stored = chat.seen, archived()
    age(home.glob("archive/*/*"), 40)
    satchel("gc", "--set=max_megabytes=0")
    assert archived() == ""
    chat.send()
    assert chat.seen.extends(before)
    assert (archived(), broken_pointers(chat.seen.text)) == (stored, [])


def test_gc_runs_by_itself_once_a_day(home):
    chat = conversation("one")
    old, *others = home.glob("archive/*/*")
    age([old], 100)
    run_retention(chat.engine)
    age(others, 100)
    run_retention(chat.engine)
    assert sorted(home.glob("archive/*/*")) == sorted(others)


def state(home):
    return b"".join(file.read_bytes() for file in home.rglob("*") if file.is_file())


def test_erasing_one_conversation_leaves_no_trace_of_it_and_spares_the_other(satchel, home):
    shared = source("shared", 30)
    conversation("alpha-1", "only alpha\n" * 99, shared)
    conversation("alpha-1/agent", "its subagent\n" * 99)
    beta = conversation("beta-2", shared)
    assert "alpha-1" in satchel("gc", "--list").stdout
    assert satchel("gc", "--conversation", "gamma").returncode == 2
    assert satchel("gc", "--conversation", "alp").returncode == 0
    assert not any(text in state(home) for text in (b"alpha", b"its subagent"))
    assert shared in archived()
    before = beta.seen
    beta.send()
    assert beta.seen.extends(before)


def test_erasing_everything_keeps_the_settings(satchel, home):
    conversation("alpha", "only alpha\n" * 99)
    (home / "satchel.toml").write_text("")
    satchel("gc", "--all")
    assert b"alpha" not in state(home)
    assert (home / "satchel.toml").exists()


def test_config_says_where_each_value_came_from(satchel, home, project):
    home.mkdir()
    (home / "satchel.toml").write_text(
        "[context]\nmode='observe'\nclear_at_least=1\nrecent_tokens=2\nmax_file_lines=3"
    )
    (project / "satchel.toml").write_bytes(
        "\ufeff[Context]\r\n\r\nClear-At-Least = 11 # 注\r\n"
        "recent_tokens = 12\r\nmode = 'Lossless'".encode()
    )
    done = satchel("config", "--json", "--mode", "manage", SATCHEL_RECENT_TOKENS="22")
    found = {
        key.removeprefix("context."): tuple(row.values())
        for key, row in json.loads(done.stdout).items()
    }
    assert found["mode"] == ("manage", "the command line")
    assert found["recent_tokens"] == (22, "SATCHEL_RECENT_TOKENS")
    assert found["clear_at_least"] == (11, str(project / "satchel.toml"))
    assert found["max_file_lines"] == (3, str(home / "satchel.toml"))
    assert found["model.compression_threshold"] == (0.75, "default")


def test_a_deleted_working_folder_is_named_as_the_cause(tmp_path, monkeypatch):
    (worktree := tmp_path / "worktree").mkdir()
    monkeypatch.chdir(worktree)
    worktree.rmdir()
    with pytest.raises(SatchelError, match="the folder that you are in has been deleted"):
        root_of(None)


def test_a_bad_setting_is_one_line(satchel, project):
    (project / "satchel.toml").write_text("[context]\nmoed = 'observe'")
    done = satchel("config")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "context.moed; did you mean context.mode?" in done.stderr

import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from support.migrating import kill_migration

from satchel.store import FILE_NAME, Database, Wanted
from satchel.store.interface import StoreError
from satchel.store.migrations import MIGRATIONS


def query(home, sql):
    with closing(sqlite3.connect(home / FILE_NAME)) as db, db:
        return db.execute(sql).fetchall()


def dump(home):
    with closing(sqlite3.connect(home / FILE_NAME)) as db:
        return set(db.iterdump())


def open_store(home):
    with closing(Database(home)) as db:
        db.load(Wanted())


def steps_run(home):
    return [name for (name,) in query(home, "SELECT name FROM migrations ORDER BY rowid")]


@pytest.mark.parametrize("at", ["INDEX facts_by_conversation", "'index by conversation'"])
def test_a_kill_leaves_no_half_of_a_step_and_the_next_start_finishes(format_1, home, tmp_path, at):
    shutil.copytree(home, spared := tmp_path / "spared")
    open_store(spared)
    kill_migration(home, at)
    assert steps_run(home) == ["format 1"]
    assert not query(home, "SELECT 1 FROM sqlite_master WHERE name = 'checkpoints_by_conversation'")
    open_store(home)
    assert steps_run(home) == list(MIGRATIONS)
    assert dump(home) == dump(spared)
    assert query(home, "PRAGMA integrity_check") == [("ok",)]


@pytest.mark.parametrize("at", ["UPDATE layers", "UPDATE pages", "'version 0.1'"])
def test_a_kill_in_the_step_for_version_0_1_changes_no_row(format_1, home, at):
    before = dump(home)
    kill_migration(home, at)
    assert before < dump(home)
    open_store(home)
    assert not any('"folded"' in edits for (edits,) in query(home, "SELECT edits FROM layers"))


def test_a_kill_while_a_store_is_created_leaves_it_empty(home):
    home.mkdir()
    kill_migration(home, "INSERT INTO migrations")
    assert query(home, "SELECT * FROM sqlite_master") == []
    assert query(home, "PRAGMA user_version") == [(0,)]
    open_store(home)
    assert steps_run(home) == list(MIGRATIONS)


def test_a_step_that_fails_is_undone(home, monkeypatch):
    monkeypatch.setitem(MIGRATIONS, "faulty", ("CREATE TABLE half (a)", "no SQL"))
    with pytest.raises(StoreError):
        open_store(home)
    assert "faulty" not in steps_run(home)
    assert not query(home, "SELECT 1 FROM sqlite_master WHERE name = 'half'")


def test_a_new_store_has_the_columns_of_format_1_in_their_order(format_1, home, tmp_path):
    """An older Satchel inserts by position, and refuses a higher version."""
    open_store(tmp_path / "new")
    for (table,) in query(home, "SELECT name FROM sqlite_master WHERE type = 'table'"):
        columns = f"PRAGMA table_info({table})"
        assert query(tmp_path / "new", columns) == query(home, columns)
    assert query(tmp_path / "new", "PRAGMA user_version") == [(1,)]


def test_what_an_older_satchel_writes_after_a_migration_is_seen(format_1, home):
    with closing(sqlite3.connect(home / FILE_NAME)) as old, closing(Database(home)) as new:
        receipt = old.execute("SELECT * FROM receipts").fetchone()
        before = len(new.receipts(receipt[2]))
        with old:
            old.execute(f"INSERT INTO receipts VALUES ({', '.join('?' * 15)})", receipt)
            old.execute("INSERT INTO facts VALUES ('cut:c', 'c', '\"tests\"')")
        assert (len(new.receipts(receipt[2])), new.load(Wanted("c")).state.focus) == (
            before + 1,
            "tests",
        )
        assert old.execute("PRAGMA user_version").fetchone() == (1,)


def test_a_step_of_a_newer_satchel_does_not_lock_this_one_out(home):
    open_store(home)
    query(home, "INSERT INTO migrations VALUES ('to come')")
    open_store(home)


def test_several_may_migrate_at_once(format_1, home):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(open_store, [home] * 4))
    assert steps_run(home) == list(MIGRATIONS)

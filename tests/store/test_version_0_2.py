"""What Satchel 0.2 really stored opens whole, in a home and in PostgreSQL."""

import hashlib
import json
import sqlite3
from contextlib import closing

import psycopg
import pytest
from support.chat import WIRE_NAMES, Chat, settings_of
from support.migrating import kill_migration

from satchel.base.settings import Retention
from satchel.engine import open_engine, open_replica
from satchel.store import FILE_NAME, Database, Selection, Wanted

SMALL = settings_of(window=9_000)
SUMMARY = "This session is being continued from a previous conversation that ran out of context."


@pytest.fixture
def written(unpack):
    """For each store: the requests and views that 0.2 had, its receipts and its originals."""
    return unpack("version_0_2.tar.xz")


@pytest.fixture(params=["sqlite", "killed", pytest.param("postgres", marks=pytest.mark.outside)])
def upgraded(request, written, tmp_path, home):
    """An engine on the old store, and what that store should hold."""
    if request.param == "killed":
        kill_migration(home, "INSERT INTO migrations")
    if request.param != "postgres":
        engine = open_engine(SMALL, None, [].append)
    else:
        server = request.getfixturevalue("postgres")
        server.query(f"CREATE DATABASE {tmp_path.name}")
        url = server.url_of(tmp_path.name)
        with psycopg.connect(url) as db:
            db.execute((tmp_path / "postgres.sql").read_text())
        store = Retention(
            database_url=url, tenant="shop", copies_in=str(tmp_path), database_seconds=30
        )
        engine = open_replica(SMALL.model_copy(update={"store": store}), None, [].append)
    with closing(engine.store):
        yield engine, written["postgres" if request.param == "postgres" else "sqlite"]


def resumed(engine, wire, stored):
    chat = Chat(wire, settings=SMALL, label=stored["label"])
    sent = stored["request"].get("input") or stored["request"]["messages"]
    chat.messages = sent[1:] if wire == "chat" else sent
    chat.now = stored["time"]
    chat.engine = engine
    return chat


def test_views_and_typed_words_are_the_same(upgraded):
    engine, expected = upgraded
    for wire in WIRE_NAMES:
        chat = resumed(engine, wire, expected[wire])
        words = engine.store.load(Wanted(chat.label, engine.project)).state.words
        assert words == ["Mind the ledger.", "Never touch the cart."]
        assert json.dumps(chat.prepare().body) == json.dumps(expected[wire]["view"])
        chat.messages = []
        assert "Never touch the cart." in json.dumps(chat.user(SUMMARY).prepare().body)
    assert engine.totals.failures == 0


def test_receipts_originals_and_requested_cuts_are_the_same(upgraded):
    engine, expected = upgraded
    store = engine.store
    receipts = [
        [
            r.conversation,
            r.cut,
            r.billed.tokens,
            r.estimated.tokens,
            r.billed.cost,
            r.estimated.cost,
        ]
        for r in store.select(Selection())
    ]
    assert receipts == expected["receipts"]
    names = set().union(*(store.owned_by(f"old-{wire}") for wire in WIRE_NAMES))
    if store.is_shared:
        files = store.read_files(engine.project, names)
    else:
        files = {name: engine.archive.read(name) for name in names}
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    assert hashes == expected["originals"]
    assert store.load(Wanted("old-asked")).state.focus == "the ledger"


def test_the_migration_changes_nothing_that_a_worker_of_0_2_still_reads(written, home):
    def rows():
        with closing(sqlite3.connect(home / FILE_NAME)) as db:
            return {*db.iterdump(), db.execute("PRAGMA user_version").fetchone()}

    before = rows()
    with closing(Database(home)) as db:
        db.load(Wanted())
    assert before < rows()

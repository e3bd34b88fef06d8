"""Keys stay masked and text stays kept, whichever process serves the next request."""

import os
import socket
import time
from contextlib import closing

import pytest
from support.chat import STUB, WIRE_NAMES, Chat, archived, engine_of, settings_of

from satchel import TryAgainError
from satchel.base.conversation import ConversationId
from satchel.base.errors import SatchelError
from satchel.base.models import DAY, Usage
from satchel.base.settings import Retention
from satchel.cli import state as commands
from satchel.engine import carried_keys, open_replica
from satchel.formats.wire import ReplyState
from satchel.store import (
    EXPIRES_MARK,
    Changes,
    Database,
    FileArchive,
    StoreError,
    retention,
)
from satchel.text.secrets import MASK, mask, new_prints

OLD, NEW = "sk-old-0123456789abcdefKEY", "sk-new-fedcba9876543210KEY"
SMALL = settings_of(window=24_000)
SUMMARY = "This session is being continued from a previous conversation that ran out of context."


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.outside)])
def new_engine(request):
    """Opens another process on the same store: after a restart, or as another replica."""
    if request.param == "sqlite":
        return lambda: engine_of(SMALL)
    chosen = SMALL.model_copy(update={"store": Retention(**request.getfixturevalue("shared"))})
    return lambda: open_replica(chosen, None, [].append)


def talk(engine, label="a", wire="messages", **options):
    chat = Chat(wire, label=label, **options).user(f"Mind the ledger of {label}.")
    chat.engine = engine
    return chat


def full(*_):
    raise StoreError("the disk is full")


def all_that_is_stored(engine, folder):
    tables = ("checkpoints", "layers", "facts", "pages", "results", "receipts")
    rows = [engine.store._rows(f"SELECT * FROM {table}") for table in tables]
    files = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    return repr([rows, files])


def test_a_print_finds_its_key_anywhere_and_does_not_hold_it():
    key = 'sk-odd"key/0123456789'
    prints = new_prints([key, "dummy"], ())
    text = f'x{key}y sk-odd\\"key/0123456789 sk-odd dummy'
    assert mask(text, prints) == f"x{MASK}y {MASK} sk-odd dummy"
    assert key[:4] not in repr(prints)
    assert new_prints([key], prints) == ()


@pytest.mark.parametrize("then", ["goes on", "has no name", "forks", "compacts", "delegates"])
def test_an_earlier_key_stays_masked(new_engine, home, tmp_path, then):
    root = tmp_path / "project"
    chat = talk(new_engine(), "" if then == "has no name" else "a", root=root)
    chat.secrets = (OLD,)
    chat.run("env", f"KEY={OLD}\n" * 30).work()
    before = chat.seen
    chat.engine, chat.secrets = new_engine(), (NEW,)
    chat.label = {"forks": "b", "delegates": "a/sub"}.get(then, chat.label)
    if then in ("compacts", "delegates"):
        chat.messages = []
        chat.user(SUMMARY)
    else:
        assert chat.work().seen.extends(before)
    chat.run(f"echo {OLD}", f"{OLD} {NEW}\n" * 30).answer().user(f"Never use {OLD}.")
    chat.work_until_cuts(1).work()
    stored = all_that_is_stored(chat.engine, tmp_path) + all_that_is_stored(chat.engine, home)
    assert MASK in stored
    assert (OLD in stored, NEW in stored) == (False, False)


def test_a_door_with_no_requests_masks_earlier_keys_too():
    with closing(Database(None)) as db:
        carried_keys(db, "a", (OLD,))
        assert mask(f"{OLD} {NEW}", carried_keys(db, "a", (NEW,))) == f"{MASK} {MASK}"


@pytest.mark.parametrize("wire", WIRE_NAMES)
def test_cleared_results_are_put_back_by_a_process_that_never_saw_them(new_engine, wire):
    chat = talk(new_engine(), wire=wire, client="opencode")
    chat.secrets = (OLD,)
    before = chat.work(2, lines=30).run("env", f"KEY={OLD}").work(4, lines=30).seen
    chat.clear_results(keep=4)
    for _ in range(2):
        chat.engine = new_engine()
        assert chat.work(2, lines=30).seen.extends(before)
        assert STUB not in chat.seen.text


def test_a_fork_keeps_its_cleared_results_when_its_origin_is_erased(new_engine):
    origin = talk(new_engine()).work(6, lines=30).clear_results(keep=4)
    fork = origin.fork()
    fork.label, fork.engine = "b", new_engine()
    before = fork.work(lines=30).seen
    fork.engine.store.erase(["a"])
    fork.engine = new_engine()
    assert fork.work(lines=30).seen.extends(before)


@pytest.mark.breaks_the_cache("the erased conversation goes on")
def test_an_erasure_takes_what_is_held_of_its_conversation_alone(new_engine):
    engine = new_engine()
    kept, erased = (talk(engine, label).work(6, lines=30) for label in "ab")
    erased.clear_results(keep=4).work(lines=30)
    before = kept.clear_results(keep=4).work(lines=30).seen
    new_engine().store.erase(["b"])
    assert kept.work(2, lines=30).seen.extends(before)
    assert kept.prepared.state.match.is_held
    assert list(engine.totals.latest) == ["a"]
    assert STUB in erased.work(lines=30).seen.text


def test_an_erasure_stops_no_keep_alive_of_another_conversation():
    chat = Chat(label="a", settings=settings_of(window=200_000)).user("Go.")
    chat.door = {"on_plan": False, "provider": "https://api.anthropic.com"}
    call = chat.work(8).call
    chat.engine.store.erase(["b"])
    assert chat.engine.may_send(call, call.due)
    chat.engine.store.erase(["a"])
    assert not chat.engine.may_send(call, call.due)


def test_a_keep_alive_counts_for_the_next_request_after_a_restart():
    chat = Chat(label="a", settings=settings_of(window=200_000)).user("Go.")
    chat.door = {"on_plan": False, "provider": "https://api.anthropic.com"}
    call = chat.work(8).call
    chat.engine.record_own(call, ReplyState(Usage(9_000, read=9_000)), 200, call.due)
    chat.restart()
    chat.now = call.due + 200
    prepared = chat.prepare()
    assert (prepared.state.kept_warm.at, prepared.decision.checkpoint.cold) == (call.due, False)


def test_a_summary_waits_until_the_words_that_it_leaves_out_are_stored(monkeypatch):
    chat = Chat(label="a").user("Go.").work().answer()
    with monkeypatch.context() as patch:
        patch.setattr(Database, "_write", full)
        chat.user("Never touch the ledger.").work().answer().restart()
        chat.user("CRITICAL: Respond with TEXT ONLY")
        with pytest.raises(TryAgainError, match="the disk is full"):
            chat.send()
    chat.send()
    chat.restart()
    chat.messages = []
    assert "Never touch the ledger." in chat.user(SUMMARY).answer().seen.text


def test_a_history_that_is_quoted_for_a_summary_is_archived_after_a_restart():
    chat = Chat("chat", label="a", client="opencode")
    chat.user("Here is the conversation so far:\n<conversation>[User]: Never touch the ledger.")
    chat.send()
    assert "Never touch the ledger." in archived()


def test_only_a_run_of_the_agent_that_is_marked_expires(home):
    old, new = home / "agent" / ("0" * 16), home / "agent" / ("1" * 16)
    for file in (old / "audit.jsonl", new / "audit.jsonl", new / EXPIRES_MARK):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()
        os.utime(file, (time.time() - 100 * DAY,) * 2)
    with closing(Database(home)) as db:
        retention.collect(home, db, Retention(), time.time())
        assert (old.exists(), new.exists()) == (True, False)
        retention.erase(home, db, ConversationId(old.name))
    assert not old.exists()


@pytest.fixture
def in_both_stores(shared, monkeypatch):
    for name, value in shared.items():
        monkeypatch.setenv(f"SATCHEL_{name.upper()}", str(value))
    replica = open_replica(SMALL.model_copy(update={"store": Retention(**shared)}), None, [].append)
    engines = [engine_of(SMALL), replica]
    for engine in engines:
        talk(engine).work_until_cuts(1)
    return engines


@pytest.mark.outside
@pytest.mark.parametrize("what", [{"everything": True}, {"conversation": "a"}])
def test_erasing_reaches_both_stores_and_the_copies(in_both_stores, home, tmp_path, what):
    replica = in_both_stores[1]
    by_the_gateway = {"0123456789abcdef.txt": b"ledger"}
    FileArchive(home, replica.project).keep(by_the_gateway)
    owned = [(replica.project, name) for name in by_the_gateway]
    replica.store.commit(Changes("a", pointed_to=owned))
    commands.gc(**what)
    for engine in in_both_stores:
        stored = all_that_is_stored(engine, home) + all_that_is_stored(engine, tmp_path)
        assert "ledger" not in stored


@pytest.mark.outside
def test_erasing_names_a_store_that_it_cannot_reach(in_both_stores, link, home, monkeypatch):
    monkeypatch.setenv("SATCHEL_DATABASE_URL", link.url)
    link.drop()
    with pytest.raises(SatchelError, match=r"not everything was reached.*127\.0\.0\.1"):
        commands.gc(everything=True)
    assert in_both_stores[0].store.stored_conversations() == []


@pytest.mark.outside
def test_erasing_names_another_machine_that_has_copies(in_both_stores, monkeypatch):
    first = socket.gethostname()
    monkeypatch.setattr(socket, "gethostname", lambda: "second")
    with pytest.raises(SatchelError, match=f"{first} has copies"):
        commands.gc(conversation="a")
    assert in_both_stores[1].store.stored_conversations() == []

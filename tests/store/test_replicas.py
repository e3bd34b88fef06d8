"""Several engines on one PostgreSQL database, each with a memory and a disk of its own."""

import itertools
import json
import multiprocessing
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import psycopg
import pytest
from support import api_replies
from support.api_replies import Call, Reply
from support.chat import Chat, broken_pointers, numbered, settings_of, source
from support.notes import NOTE, Noting, with_notes
from support.postgres import PGBOUNCER, pooled

from satchel import TryAgainError
from satchel.base.models import Usage
from satchel.base.settings import Caching, Retention
from satchel.engine import open_replica
from satchel.formats.wire import ReplyState
from satchel.store import Wanted

pytestmark = pytest.mark.outside
SMALL = settings_of(window=16_000, recent_tokens=2_000)
LOG = "error: no \0 route\n" + "Downloading a part\n" * 900
BINDS = "claude-opus-5-6"


def replicas(shared, number, settings=SMALL, **store):
    chosen = settings.model_copy(update={"store": Retention(**shared | store)})
    return [open_replica(chosen, None, [].append) for _ in range(number)]


def talk(engine, label="a", **options):
    chat = Chat(settings=SMALL, label=label, **options).user("Mind the ledger.")
    chat.engine = engine
    return chat


def on(engine, chat):
    chat.engine = engine
    return chat


def sent(chat):
    return json.dumps(chat.prepare().body)


@pytest.mark.parametrize("wire", ["messages", "responses", "chat"])
def test_any_replica_gives_the_view_that_one_alone_would(shared, wire):
    engines = replicas(shared, 3)
    alone, moving = Chat(wire, settings=SMALL).user("Mind the ledger."), talk(None, "", wire=wire)
    alone.engine.archive.folder = engines[0].archive.folder  # the paths are in the view
    alone.engine.archive.path = Path(alone.engine.archive.folder)
    for number, engine in zip(range(10), itertools.cycle(engines)):
        call = Call("Read", {"file_path": f"/{number}.py"}, f"call_{number}")
        output = numbered(source(f"m{number}"))
        if number == 2:
            call, output = Call("Bash", {"command": "make"}, call.id), LOG
        for chat in (alone, on(engine, moving)):
            chat.take(chat.send(Reply(calls=[call])))
            chat.results([call], [output])
        assert json.dumps(moving.seen.body) == json.dumps(alone.seen.body)
    assert moving.cuts == alone.cuts != []
    assert len({sent(on(engine, moving)) for engine in [*engines, *replicas(shared, 1)]}) == 1


def test_a_marker_s_file_is_on_whichever_machine_gets_the_request(shared):
    first, second = replicas(shared, 2)
    chat, folder = talk(first).run("make", LOG).work(), Path(first.archive.folder)
    on(first, on(second, chat).work()).work_until_cuts(1)
    before = {path.name: path.read_bytes() for path in folder.iterdir()}
    shutil.rmtree(folder.parent.parent)
    on(second, chat).work()
    assert "is listed in" in chat.seen.text
    assert broken_pointers(chat.seen.text) == []
    assert LOG.encode() in before.values()
    assert before.items() <= {path.name: path.read_bytes() for path in folder.iterdir()}.items()
    assert first.store.read_files(first.project, before) == before


def test_tools_keep_their_order_on_a_replica_that_never_saw_it(shared):
    first, second = replicas(shared, 2)
    chat = talk(first).work(2, lines=5)
    tools = chat.body()["tools"]
    chat.extra = {"tools": tools[::-1]}
    assert on(second, chat).prepare().body["tools"] == tools


def test_the_user_s_words_are_restored_by_another_replica(shared):
    first, second = replicas(shared, 2)
    chat = talk(first).work(2, lines=5).answer().user("Never touch the cart.").work(lines=5)
    chat.messages = []
    chat.user("This session is being continued from a previous conversation. Summary: work.")
    assert "Never touch the cart." in sent(on(second, chat))


@pytest.mark.parametrize("first_to_come", [0, 1])
def test_two_that_would_decide_otherwise_agree(shared, first_to_come):
    """One finds the cache warm, and would add nothing. The other finds it cold, and would cut."""
    roomy = settings_of(clear_at_least=1_000, recent_tokens=2_000)
    engines = replicas(shared, 2, roomy)
    chat = talk(engines[0]).work(8)
    racers = [on(engine, chat.fork()) for engine in engines]
    racers[1].now += 4_000
    first, second = racers[first_to_come].prepare(), racers[1 - first_to_come].prepare()
    assert bool(first.cut) == (first_to_come == 1)
    assert json.dumps(first.body) == json.dumps(second.body)


def test_replicas_that_race_through_a_conversation_always_agree(shared):
    engines = replicas(shared, 3)
    chat = talk(engines[0]).work()
    with ThreadPoolExecutor(3) as pool:
        for _ in range(8):
            racers = [on(engine, chat.fork()) for engine in engines]
            for number, racer in enumerate(racers):
                racer.now += 2_000 * number
            views = set(pool.map(sent, racers))
            assert views == {json.dumps(chat.work().seen.body)}
    assert "<satchel-state>" in chat.seen.text


def test_an_ordinary_request_takes_two_round_trips_on_any_replica(shared, link):
    engines = replicas(shared, 3, database_url=link.url)
    chat = talk(engines[0]).work_until_cuts(1).work(lines=5)
    chat.work(lines=5).answer().user("And now the cart.")
    for engine in engines:
        on(engine, chat).engine.store.load(Wanted())  # connects
        before = link.round_trips
        chat.work(lines=5)
        assert link.round_trips - before == 2
    chat.run("make", LOG)
    before = link.round_trips
    chat.work(lines=5)
    assert (link.round_trips - before, chat.seen.text.count("Downloading") < 50) == (3, True)


def noting(shared, **store):
    engines = replicas(shared, 2, with_notes(), **store)
    return on(engines[0], Noting()), *engines


def test_a_cut_on_one_replica_waits_for_the_note_that_another_has_asked_for(shared, link):
    chat, first, second = noting(shared, database_url=link.url)
    call = chat.until_a_cut_waits()
    on(second, chat).work()
    before = link.round_trips
    assert (bool(chat.work().cut_waits), link.round_trips - before) == (True, 2)
    on(first, chat).deliver(call)
    assert (bool(on(second, chat).work().cut), len(chat.notes)) == (True, 1)


def test_a_note_that_returns_after_an_erasure_is_not_stored(shared):
    chat, first, second = noting(shared)
    call = chat.until_a_note_is_urgent()
    second.store.erase(["a"])
    first.record_own(call, ReplyState(Usage(9_000), parts=[NOTE]), 200, call.due)
    assert second.store.stored_conversations() == []


def test_a_keep_alive_counts_on_every_replica_and_ends_with_the_pause(shared):
    settings = settings_of().model_copy(update={"cache": Caching(keep_alive="on")})
    first, second = replicas(shared, 2, settings)
    chat = talk(first)
    chat.door = {"on_plan": False}
    due = chat.work(8).call
    began = due.last_use
    assert first.may_send(due, began + 280)
    reply = ReplyState(usage=Usage(9_000, read=9_000))
    first.record_own(due, reply, 200, began + 280)
    following = replace(due, last_use=began + 280)
    assert first.may_send(following, began + 300)
    chat.now = began + 400
    prepared = on(second, chat).prepare()
    assert (prepared.state.kept_warm, prepared.decision.checkpoint.cold) == (
        (began + 280, due.spent),
        False,
    )
    assert not first.may_send(following, began + 560)


@pytest.mark.parametrize("fault", ["down", "silent"])
def test_without_the_database_nothing_new_is_hidden(shared, link, fault, monkeypatch):
    (engine,) = replicas(shared, 1, database_url=link.url)
    chat = talk(engine).work_until_cuts(1).run("make", LOG[:4_000])
    before = chat.seen
    monkeypatch.setattr(engine.store, "_seconds", 0.2)
    link.drop() if fault == "down" else setattr(link, "is_silent", True)
    chat.work()
    assert chat.seen.extends(before)
    assert chat.seen.text.count("Downloading") == LOG[:4_000].count("Downloading")
    with pytest.raises(TryAgainError, match="needs a cut"):
        chat.work(10)
    link.mend()
    monkeypatch.setattr(engine.store, "_seconds", 30)
    monkeypatch.setattr(engine.store._server, "_resting_until", 0)
    chat.send()
    assert chat.cut
    assert (chat.provider.refused, broken_pointers(chat.seen.text)) == ([], [])


@pytest.mark.breaks_the_cache("thinking goes after a request that the store never saw")
def test_a_replica_that_is_behind_sends_no_thinking_that_it_cannot_vouch_for(shared, link):
    first, second = replicas(shared, 2, database_url=link.url)
    chat = on(second, talk(first, model=BINDS).work()).work_until_cuts(1).work(lines=5)
    link.drop()
    with pytest.raises(TryAgainError, match="another replica"):
        on(first, chat).send()
    on(second, chat).work(lines=5)
    link.mend()
    on(first, chat).work(2, lines=5)
    assert chat.provider.refused == []


def test_a_restart_between_requests_goes_unnoticed(shared, postgres):
    (engine,) = replicas(shared, 1)
    chat = talk(engine).work(2)
    postgres.stop()
    postgres.start()
    chat.work_until_cuts(1)
    assert engine.totals.failures == 0


def test_edits_that_an_erasure_overtook_are_decided_afresh(shared, postgres):
    first, second = replicas(shared, 2)
    chat = talk(first).work_until_cuts(1)
    postgres.query("DELETE FROM satchel.all_layers WHERE tenant = %s", shared["tenant"])
    on(second, chat).work()
    assert (second.totals.failures, broken_pointers(chat.seen.text)) == (0, [])


def test_replicas_that_start_together_migrate_once(shared, postgres):
    postgres.query("CREATE DATABASE fresh")
    urls = [f"{postgres.url_of('fresh')}?application_name={name}" for name in "abcd"]
    stores = [replicas(shared, 1, database_url=url)[0].store for url in urls]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda store: store.count_failure(), stores))
    assert stores[0].failures() == 4


def test_a_process_holds_at_most_eight_connections(shared, postgres):
    (engine,) = replicas(shared, 1, database_url=f"{postgres.url}?application_name=crowd")
    with ThreadPoolExecutor(24) as pool:
        list(pool.map(lambda _: engine.store._rows("SELECT pg_sleep(0.02)"), range(48)))
    query = "SELECT count(*) FROM pg_stat_activity WHERE application_name = 'crowd'"
    assert 1 < engine.store._rows(query)[0][0] <= 8


def test_a_forked_process_leaves_its_parent_s_connection_alone(shared):
    (engine,) = replicas(shared, 1)
    store = engine.store
    before = store._rows("SELECT pg_backend_pid()")

    def in_the_child():
        assert store._rows("SELECT pg_backend_pid()") != before
        store.close()

    child = multiprocessing.get_context("fork").Process(target=in_the_child)
    child.start()
    child.join()
    assert (child.exitcode, store._rows("SELECT pg_backend_pid()")) == (0, before)


def test_replicas_work_behind_a_pooler_and_leave_nothing_in_its_sessions(shared, postgres):
    if not PGBOUNCER:
        (pytest.fail if os.environ.get("REQUIRE_CLIENTS") else pytest.skip)("no PgBouncer")
    postgres.query("CREATE DATABASE pooled")
    postgres.query("ALTER DATABASE pooled SET default_transaction_isolation = serializable")
    with pooled(postgres, "pooled") as url:
        # Each name gives a replica connections of its own, as in another process.
        engines = [replicas(shared, 1, database_url=f"{url}?application_name={n}")[0] for n in "ab"]
        chat = talk(None)
        for engine in engines * 6:
            on(engine, chat).work()
        assert chat.cuts
        assert len(engines[0].store.receipts("a")) == 12
        assert engines[0].store._rows("SHOW transaction_isolation") == [("read committed",)]
        with psycopg.connect(url, autocommit=True) as other:
            for _ in range(2):
                assert other.execute("SHOW transaction_isolation").fetchone() == ("serializable",)
                assert not other.execute("SELECT FROM pg_prepared_statements").rowcount


def test_a_long_conversation_resumes_over_a_slow_link(shared, link):
    (engine,) = replicas(shared, 1, database_url=link.url, database_seconds=1)
    chat = talk(engine)
    for number in range(240):
        call = Call("Read", {"file_path": f"/{number}.py"}, f"call_{number}")
        chat.take(api_replies.messages_reply(Reply(calls=[call]), number, chat.model, 1, 0, "")[0])
        chat.results([call], [numbered(source(f"m{number}", 300))])
    link.bytes_a_second = 1_250_000
    chat.work()
    assert chat.cut
    assert broken_pointers(chat.seen.text) == []

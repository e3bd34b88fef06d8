"""The library, the proxy and the commands on PostgreSQL, as an operator uses them."""

import json
import sys
import threading
import time
import traceback
from contextlib import closing
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import anthropic
import pytest
from library.errand import SMALL, Loop
from support.chat import Chat, broken_pointers
from support.postgres import PASSWORD
from support.provider import Provider
from support.serving import HTTP, KEY, Caller, Process, reads_a_file

from satchel import Satchel, SatchelError, Settings
from satchel.base import settings
from satchel.base.models import DAY
from satchel.base.section import as_json
from satchel.cli import main
from satchel.engine import open_replica
from satchel.report.server import Dashboard
from satchel.store import Wanted, retention
from satchel.store import shared as sharing

outside = pytest.mark.outside
NOTE = "the staging host is kestrel-7"


def satchel_of(shared, **arguments):
    return Satchel(SMALL | {"store": shared}, notify=[].append, **arguments)


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*args, **store):
        with monkeypatch.context() as patch:
            for key, value in store.items():
                patch.setenv(f"SATCHEL_{key.upper()}", str(value))
            patch.setattr(sys, "argv", ["satchel", *args])
            with pytest.raises(SystemExit) as ended:
                sys.exit(main() or 0)  # as the installed command does
        text = "".join(capsys.readouterr())
        assert PASSWORD not in text
        return SimpleNamespace(status=ended.value.code, text=text)

    return run


@outside
def test_tenants_with_one_history_share_nothing(shared, run, postgres):
    own, other = shared, shared | {"tenant": "o'ther"}
    loop = Loop(satchel_of(own).conversation("c")).hide(NOTE)
    assert NOTE in satchel_of(own).recall(loop.index, "staging")
    assert NOTE in satchel_of(own).conversation("c").recall(query="staging")
    assert NOTE in run("recall", "staging", **own).text
    twin = satchel_of(own, tenant="o'ther").conversation("c")
    assert "holds no text file" in satchel_of(other).recall(loop.index)
    assert (
        NOTE not in twin.recall(query="staging") + run("recall", "--all", "staging", **other).text
    )
    assert "No requests yet" in run("stats", **other).text
    assert not twin.prepare(loop.body(), api="messages")._state.state.match.layers
    Loop(twin).hide(NOTE)
    assert run("gc", "--all", **other).status == 0
    assert run("gc", "--list", **other).text == ""
    assert NOTE in satchel_of(own).recall(loop.index, "staging")
    assert run("gc", "--list", **own).text.startswith("c ")


@outside
def test_the_reports_read_it(shared, run, home):
    loop = Loop(satchel_of(shared).conversation("c")).hide(NOTE)
    requests = len(loop.provider.seen)
    assert json.loads(run("stats", "--json", **shared).text)["total"]["requests"] == requests
    examined = json.loads(run("doctor", "--json", **shared).text)
    (check,) = (check for check in examined["checks"] if check["name"] == "store")
    assert (examined["requests"], check["status"]) == (requests, "ok")
    assert f"tenant {shared['tenant']}: 1 conversation" in check["detail"]
    run("compact", **shared)
    assert loop.step("more", "text").prepared.cut == "the user asked"
    with closing(sharing.open_store(settings.Retention(**shared))) as db:
        server = Dashboard(db, home, 0)
        (thread := threading.Thread(target=server.serve)).start()
        try:
            listed = HTTP.get(f"{server.url}conversations").json()["conversations"]
            query = {"id": "c", "name": Path(loop.index).name}
            original = HTTP.get(f"{server.url}original", params=query).json()
        finally:
            server.stop()
            thread.join()
    assert ([row["name"] for row in listed], "step 1" in original) == (["c"], True)
    assert not (home / "satchel.db").exists()


@outside
@pytest.mark.parametrize("how", ["erased", "expired"])
def test_text_goes_from_every_table_and_the_conversation_can_go_on(shared, run, postgres, how):
    def tables_with_text():
        columns = {"layers": "edits", "pages": "page", "files": "encode(content, 'escape')"}
        query = "SELECT 1 FROM satchel.all_{} WHERE tenant = %s AND strpos({}, 'notes') > 0"
        return [t for t in columns if postgres.query(query.format(t, columns[t]), shared["tenant"])]

    satchel, options = satchel_of(shared).conversation("c"), settings.Retention(**shared)
    loop = Loop(satchel).hide(NOTE)
    assert "Freed 0 files" in run("gc", **shared).text
    assert len(tables_with_text()) == 3
    if how == "erased":
        run("gc", "--conversation", "c", **shared)
    else:
        retention.collect_in_store(sharing.open_shared(options), options, time.time() + 91 * DAY)
    assert tables_with_text() == []
    assert loop.step("more", "text").prepared.cut
    assert NOTE in satchel.recall(query="staging")


@outside
def test_proxies_with_homes_of_their_own_serve_one_conversation(shared, monkeypatch, tmp_path, run):
    for key, value in (shared | {"context_window": 16_000}).items():
        monkeypatch.setenv(f"SATCHEL_{key.upper()}", str(value))
    with Provider(reads_a_file) as provider, Process(provider.url) as first:
        monkeypatch.setenv("SATCHEL_HOME", str(tmp_path / "second"))
        with Process(provider.url) as second:
            caller = Caller(first.url)
            for proxy in [first, second] * 5:
                caller.url = proxy.url
                caller.work()
        seen = list(provider.seen)
        assert ("is listed in" in seen[-1].text, broken_pointers(seen[-1].text)) == (True, [])
        breaks = [after for before, after in pairwise(seen) if not after.extends(before)]
        assert len(breaks) == json.loads(run("stats", "--json").text)["total"]["cuts"]
        assert list(tmp_path.glob("satchel-*/archive/*/*"))
        run("gc", "--all")
        assert not list(tmp_path.glob("satchel-*/archive/*/*"))


@outside
def test_a_request_that_cannot_go_gets_an_error_that_the_sdk_retries(shared, link, monkeypatch):
    satchel = satchel_of(shared, store=link.url)
    loop = Loop(satchel).hide(NOTE)
    link.drop()
    statuses, fresh = [], satchel_of(shared, store=link.url)
    assert "try again" in fresh.recall(loop.index)
    loop.user("word " * 9_000)

    def see(response):
        statuses.append(response.status_code)
        response.headers["retry-after"] = "0.01"
        link.mend()

    with Provider() as provider, fresh.http_client() as client:
        client.event_hooks["response"].append(see)
        sdk = anthropic.Anthropic(api_key=KEY, base_url=provider.url, http_client=client)
        sdk.messages.create(**loop.body())
    assert (statuses, len(provider.seen)) == ([503, 200], 1)


@outside
@pytest.mark.parametrize("fault", ["login", "database", "down"])
def test_a_fault_is_named_and_the_password_is_not(shared, link, run, caplog, home, fault):
    url, words = {
        "login": (link.url.replace("//satchel", "//stranger"), "authentication failed"),
        "database": (f"{link.url}x?password={PASSWORD}", "does not exist"),
        "down": (link.url, "connection"),
    }[fault]
    link.is_down, notices = fault == "down", []
    Loop(Satchel(store=url, notify=notices.append)).step("a", "text")
    assert words in notices[0]
    assert PASSWORD not in f"{notices} {caplog.text}"
    for command in ("stats", "doctor", "gc"):
        done = run(command, database_url=url)
        assert (done.status > 0, words in " ".join(done.text.split())) == (True, True)


@pytest.mark.parametrize(
    "url",
    [
        f"postgresql://me:x@{PASSWORD}@127.0.0.1/db",
        f"postgresql://me:{PASSWORD}/x@127.0.0.1/db",
        f"postgresql://me:{PASSWORD}%zz@127.0.0.1/db",
        f"postgresql://me:{PASSWORD}",
        f"postgresql://127.0.0.1/db?password=x&{PASSWORD}",
        f"mysql://me:{PASSWORD}@127.0.0.1/db",
        f"host=127.0.0.1 password={PASSWORD}",
    ],
)
def test_a_bad_url_is_refused_without_quoting_it(url, run):
    with pytest.raises(SatchelError, match=r"database_url|libpq") as refusal:
        Satchel(store=url)
    assert PASSWORD not in "".join(traceback.format_exception(refusal.value))
    assert run("stats", database_url=url).status == 2


def test_settings_show_the_database_and_not_its_password(run):
    url = f"postgresql://me:{PASSWORD}@127.0.0.1:6543/db?password={PASSWORD}"
    for flags in ([], ["--json"]):
        assert '"postgresql://127.0.0.1:6543/db"' in run("config", *flags, database_url=url).text
    for mistake in (url, f"keep_days={url}", f"store={url}"):
        assert run("config", "--set", mistake).status == 2
    chosen = Settings(store={"database_url": url})
    assert PASSWORD not in f"{chosen} {chosen!r} {chosen.store.values()} {as_json(chosen)}"


@pytest.mark.parametrize("line", ['tenant = "x"', 'database_url = "postgresql://127.0.0.1/db"'])
def test_a_project_s_file_names_neither_database_nor_tenant(tmp_path, line):
    (tmp_path / "satchel.toml").write_text(f"[store]\n{line}")
    with pytest.raises(SatchelError, match="belongs in"):
        settings.load(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"tenant": "acme"}, "needs a PostgreSQL store"),
        ({"tenant": "", "store": "postgresql://127.0.0.1/db"}, "at least 1 character"),
        ({"store": ""}, "write it as"),
    ],
)
def test_a_tenant_that_would_not_be_kept_apart_is_refused(arguments, words):
    with pytest.raises(SatchelError, match=words):
        Satchel(**arguments)


def test_a_client_that_this_machine_serves_is_cut_in_this_machine_s_store(run, monkeypatch, home):
    chat = Chat(label="here").user("Begin.").work()
    chat.engine.store.save_project_root("here", str(home))
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "here")
    assert run("compact", database_url=f"postgresql:///db?host={home}").status == 0
    assert chat.engine.store.load(Wanted("here")).state.focus == ""


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "satchel.store.postgres", None)
    with pytest.raises(SatchelError, match="extra `postgres`"):
        Satchel(store="postgresql://127.0.0.1/db")


def test_copies_go_in_no_folder_that_others_can_enter(tmp_path):
    chosen = Settings(
        store={"database_url": "postgresql://127.0.0.1/db", "copies_in": str(tmp_path)}
    )
    Path(open_replica(chosen, None, print).archive.folder).parents[1].chmod(0o777)
    with pytest.raises(SatchelError, match="not a folder of yours alone"):
        open_replica(chosen, None, print)

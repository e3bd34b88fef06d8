import signal
import subprocess
from contextlib import closing

import pytest
from cli.test_replay import transcript
from report.receipts import receipt, store
from support.serving import HTTP, SATCHEL

from satchel.base import notices, paths
from satchel.store import Database

NAME = "0123456789abcdef.txt"


def test_the_command_prints_an_address_serves_it_and_makes_no_store(home):
    process = subprocess.Popen(
        [*SATCHEL, "dashboard"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    try:
        url = process.stdout.readline().strip()
        assert url.startswith("http://127.0.0.1:")
        assert "default-src 'none'" in HTTP.get(url).text
        assert HTTP.get(f"{url}conversations").json()["conversations"] == []
    finally:
        process.send_signal(signal.SIGINT)
        errors = process.communicate()[1]
    assert "Traceback" not in errors
    assert notices.HISTORY.text in errors
    assert [file.name for file in home.iterdir()] == [notices.HISTORY.file_name]


def test_the_notice_comes_once_and_not_inside_a_client(satchel, monkeypatch):
    monkeypatch.setattr("satchel.report.server.Dashboard.serve", lambda own: own._socket.close())
    with monkeypatch.context() as inside:
        inside.setenv("CODEX_THREAD_ID", "a")
        errors = [satchel("dashboard").err]
    errors += [satchel("dashboard").err, satchel("dashboard").err]
    assert [notices.HISTORY.text in each for each in errors] == [False, True, False]


def test_the_search_is_recall_s_and_says_why_it_is_off(dashboard, satchel, home, monkeypatch):
    def ask(what, **query):
        return HTTP.get(dashboard.url + what, params=query)

    folder = home.parent / "claude/projects/shop"
    folder.mkdir(parents=True)
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(folder.parents[1]))
    transcript(folder / "s.jsonl", 3)
    assert ask("recall", words="全部").json()["hits"] == []  # the user has not been told
    (hit,) = satchel("recall", "--all", "--json", "全部").json
    found = ask("recall", words="全部").json()
    assert found == {"hits": [hit | {"has_receipts": False}], "why_off": ""}
    store(receipt(conversation="s/a"))
    assert ask("recall", words="全部").json()["hits"][0]["has_receipts"]
    around = satchel("recall", "--all", "--read", hit["place"]).out
    assert ask("around", place=hit["place"]).json().strip() == around.strip()
    assert [ask("recall", words=odd).status_code for odd in ('"', "a\0 OR", "")] == [200] * 3
    assert "cannot read the place" in ask("around", place="nowhere").text

    (home / "satchel.toml").write_text("[store]\nhistory = false\n")
    off = {"hits": [], "why_off": "history is false in the settings"}
    assert ask("recall", words="全部").json() == off
    assert off["why_off"] in ask("around", place=hit["place"]).text


def test_a_port_in_use_gets_one_line(dashboard, satchel):
    done = satchel("dashboard", "--port", dashboard.url.split("/")[2].split(":")[1])
    assert (done.status, "try another --port" in done.err) == (2, True)


def test_nothing_is_served_without_the_token_or_to_another_host(dashboard):
    store(receipt())
    base = dashboard.url.rsplit("/", 2)[0]
    for path in ("/", "/conversations", "/wrong/", "/wrong/conversations", "/é/conversations"):
        assert HTTP.get(base + path, follow_redirects=True).status_code in (403, 404)
    url = f"{dashboard.url}conversations"
    assert HTTP.get(url, headers={"host": "evil.example"}).status_code == 400
    assert HTTP.post(url).status_code == 405
    assert [found["name"] for found in HTTP.get(url).json()["conversations"]] == ["one"]
    assert HTTP.get(f"{dashboard.url}conversation?id=gone").status_code == 404


@pytest.mark.parametrize(
    ("conversation", "name", "text"),
    [
        ("one", NAME, "the original"),
        ("other", NAME, None),
        ("one", f"../../{NAME}", None),
        ("one", "../../satchel.db", None),
        ("one", "ffffffffffffffff.txt", None),  # a link out of the archive
        ("escapes", NAME, None),
    ],
)
def test_only_the_files_of_a_conversation_s_own_archive_are_read(
    dashboard, home, conversation, name, text
):
    store(receipt(), receipt(conversation="other", project="elsewhere"))
    store(receipt(conversation="escapes", project=".."))
    (home / "archive/shop").mkdir(parents=True)
    (home / "archive/shop" / NAME).write_text("the original")
    (home / NAME).write_text("outside")
    (home / "archive/shop/ffffffffffffffff.txt").symlink_to(home / NAME)
    reply = HTTP.get(f"{dashboard.url}original", params={"id": conversation, "name": name})
    assert reply.json() == text


def test_the_list_has_the_newest_that_match_and_the_total_has_all(dashboard):
    store(*(receipt(conversation=f"c{n}.", time=n, cost=1e6 - n) for n in range(250)))

    def listed(query=""):
        found = HTTP.get(f"{dashboard.url}conversations?{query}").json()
        assert found["total"]["requests"] == 250
        return [each["name"] for each in found["conversations"]], found["has_more"]

    assert listed() == ([f"c{n}." for n in range(249, 49, -1)], True)
    assert listed("filter=C7.") == (["c7."], False)
    assert listed("order=dearest")[0][:2] == ["c0.", "c1."]
    with closing(Database(paths.home())) as db:
        db.erase(["c249."])
    store(receipt(conversation="c0.", time=300))
    assert listed()[0][:2] == ["c0.", "c248."]


def test_another_account_gets_nothing_even_with_the_token(dashboard, monkeypatch):
    monkeypatch.setattr("satchel.service.server.is_own_account", lambda *_: False)
    assert HTTP.get(dashboard.url).status_code == 403

import signal
import subprocess
from contextlib import closing

import pytest
from report.receipts import receipt, store
from support.serving import HTTP, SATCHEL

from satchel import paths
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
    assert not home.exists()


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

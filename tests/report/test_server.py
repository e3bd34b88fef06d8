import signal
import subprocess
from contextlib import closing
from dataclasses import replace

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
        assert HTTP.get(f"{url}conversations").json() == []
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
    assert [found["id"] for found in HTTP.get(url).json()] == ["one"]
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


def test_the_list_has_the_newest_that_match_and_the_open_one(dashboard):
    def listed(query=""):
        return [found["id"] for found in HTTP.get(f"{dashboard.url}conversations?{query}").json()]

    store(*(replace(receipt(), conversation=f"c{n}.", time=n) for n in range(250)))
    assert listed() == [f"c{n}." for n in range(249, 48, -1)]
    assert listed("filter=C3.&id=c5.") == ["c5.", "c3."]
    store(replace(receipt(), conversation="c0.", time=300))
    assert listed()[0] == "c0."
    with closing(Database(paths.home())) as db:
        db.erase(["c0."], print)
    assert listed()[0] == "c249."

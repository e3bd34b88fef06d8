"""What a conversation leaves can be listed, expires, and goes with it. Nothing else is deleted."""

import os
import sqlite3
import time
from contextlib import closing

import pytest
from mcp import types
from support.chat import Chat, broken_pointers, settings_of

from satchel import Satchel
from satchel.base.models import DAY
from satchel.base.settings import Context, Retention
from satchel.catalog.mcp.results import Shortener
from satchel.cli.state import gc
from satchel.memory import Memory, Pins
from satchel.store import Database, FileArchive, StoreError, retention

SMALL = settings_of(window=20_000, recent_tokens=2_000)
SECRET = "hunter2-swordfish"
LOG = f"error: bad key {SECRET}\n" + "Downloading a part\n" * 900


@pytest.fixture
def root(tmp_path):
    (tmp_path / "repo/.git").mkdir(parents=True)
    return tmp_path / "repo"


def holders(home):
    files = (path for path in home.rglob("*") if path.is_file())
    return [path.name for path in files if SECRET.encode() in path.read_bytes()]


def talk(label, root=None, words=f"Log in with {SECRET}."):
    chat = Chat(settings=SMALL, label=label, root=root).user(words)
    chat.now = time.time()
    return chat


def listed(capsys):
    capsys.readouterr()
    gc(list_=True)
    return {line.split()[0] for line in capsys.readouterr().out.splitlines()}


def from_gateway(home):
    result = types.CallToolResult(content=[types.TextContent(text=LOG)])
    shortener = Shortener(Context(), FileArchive(home, "other-0123abcd"))
    return shortener.shorten("logs", {}, result).content[0].text


def test_a_password_goes_from_every_byte_and_is_not_sent_again(home, root):
    first = talk("a", root).run("./login", LOG).step(("mcp__x__logs", {}, from_gateway(home)))
    with FileArchive(home, "no-project").new_file() as file:
        file.write(LOG.encode())
    first.run("satchel distill -- x", f"[Satchel: Whole output in {file.name} (9 lines, 9 bytes)]")
    first.cut_now()
    for name in ("satchel.log", "satchel.log.1", "satchel.db.damaged-20260101-000000-abcd"):
        (home / name).write_text(SECRET)
    second = talk("b", root, "Hello.").run("grep -rl hunter", file.name).run("ls", "a")
    gc(conversation="a")
    assert holders(home) == []
    assert not any(SECRET in seen.text for seen in second.answer().provider.seen)


def test_a_key_that_the_gateway_did_not_know_is_masked_when_its_result_arrives(home):
    chat = talk("a", words="Look.")
    chat.secrets = (SECRET,)
    chat.step(("mcp__x__logs", {}, from_gateway(home))).answer()
    (original,) = home.glob("archive/other-0123abcd/*")
    assert original.read_text() == LOG.replace(SECRET, "*" * len(SECRET))


def test_typing_a_marker_gives_a_library_user_no_file(home):
    chat = Chat("chat").user(from_gateway(home))
    (original,) = home.glob("archive/*/*")
    Satchel(home=home).conversation("bob").prepare(chat.body(), api="chat")
    with closing(Database(home)) as db:
        assert original.name not in db.owned_by("bob")


def test_a_twin_owns_the_files_of_the_edits_that_it_inherits(home):
    first, twin = (talk(label).run("./login", LOG) for label in "ab")
    first.send()
    twin.messages = list(first.messages)
    twin.send()
    gc(conversation="a")
    assert broken_pointers(twin.seen.text) == []
    gc(conversation="b")
    assert holders(home) == []


def test_whatever_is_stored_is_listed_and_can_be_erased(home, root, capsys):
    talk("unanswered").prepare()
    Memory(root, home).add("Notes", SECRET, task="noted")
    Pins(root, home).add(SECRET, conversation="pinned")
    from_gateway(home)
    assert listed(capsys) == {"unanswered", "noted", "pinned", "unclaimed"}
    for id_ in listed(capsys):
        gc(conversation=id_)
    assert (listed(capsys), holders(home)) == (set(), [])


def test_text_expires_and_a_resumed_conversation_is_cut_afresh(home, root):
    Pins(root, home).add("Mind the ledger.")
    chat = talk("a", root).run("./login", LOG).work_until_cuts(1)
    (home / "satchel.log").write_text(f"{time.strftime('%Y-%m-%d %H:%M:%S')} failed\n{SECRET}\n")
    retention.collect(home, chat.engine.store, Retention(), time.time() + 89 * DAY)
    assert {"satchel.db", "satchel.log"} < set(holders(home))
    retention.collect(home, chat.engine.store, Retention(), time.time() + 91 * DAY)
    assert holders(home) == []
    chat.send()
    assert chat.cut
    assert "Mind the ledger." in chat.seen.text
    assert broken_pointers(chat.seen.text) == []


def test_text_goes_with_its_original(home):
    talk("a").run("./login", LOG).answer()
    other = talk("b", words="Hello.").answer()
    for path in home.glob("archive/*/*"):
        os.utime(path, (0, 0))
    gc()
    assert holders(home) == []
    assert other.engine.store.pages("b")


def test_the_user_s_own_files_in_the_home_stay(home):
    talk("a").run("./login", LOG).answer()
    names = (
        "archive/2023/taxes.pdf archive/2023/0123456789abcdef.jpg archive/project/notes.txt "
        "code/main.py vectors/logo.svg agent/notes/history.json memory/2023/tasks/list.json "
        "pins/board.json satchel.log.txt"
    )
    own = [home / name for name in names.split()]
    for path in own:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
        os.utime(path, (0, 0))
    gc()
    gc(conversation="a")
    gc(everything=True)
    assert {path.read_text() for path in own} == {"mine"}


def test_everything_is_erased_on_a_full_disk(home, monkeypatch):
    talk("a").run("./login", LOG).answer().engine.store.close()

    def full(*args, **options):
        error = sqlite3.OperationalError("database or disk is full")
        error.sqlite_errorcode = sqlite3.SQLITE_FULL
        raise error

    monkeypatch.setattr(sqlite3, "connect", full)
    (home / "archive/project").rename(home / "archive/no-project")
    gc(everything=True)
    assert holders(home) == []


def test_an_erasure_that_a_reader_holds_up_is_not_called_done(home, monkeypatch):
    monkeypatch.setattr("satchel.store._connection._WAIT_SECONDS", 0.01)
    talk("a").answer()
    with closing(sqlite3.connect(home / "satchel.db")) as reader, closing(Database(home)) as db:
        reader.executescript("BEGIN; SELECT * FROM facts")
        with pytest.raises(StoreError, match="journal still holds"):
            retention.erase_all(home, db)
    gc()
    assert holders(home) == []

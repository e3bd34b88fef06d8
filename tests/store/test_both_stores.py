"""What every store does, on SQLite and on PostgreSQL."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import fields, replace

import pytest

from satchel.base.conversation import ConversationId
from satchel.base.cuts import Reason
from satchel.base.settings import Retention
from satchel.context.notes import Note
from satchel.store import (
    Arrival,
    Changes,
    Claim,
    ConversationState,
    Entry,
    KeptWarm,
    LearnedLimits,
    NoteProgress,
    Page,
    Receipt,
    Selection,
    Side,
    StoredCheckpoint,
    StoreError,
    Trace,
    Wanted,
)
from satchel.store.shared import open_store
from satchel.text.secrets import new_prints

ODD = "it's 100% :key \\u0000 \0 账本 😀"


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.outside)])
def db(request):
    options = request.getfixturevalue("shared") if request.param == "postgres" else {}
    with closing(open_store(Retention(**options))) as db:
        yield db


def receipt(conversation, time=1_800_000_000.25, project="p", observed=False, tools=()):
    trace = Trace(arrivals=tuple(Arrival(tool, 9, 9, skill=ODD) for tool in tools))
    sizes = (Side(5_000_000_000, 0.1), Side(20, 0.2), 3, 4, 5, None)
    id_ = ConversationId(conversation)
    return Receipt(time, project, id_, f"m{time:.0f}", observed, Reason.ASKED, *sizes, trace)


def save(db, key, conversation="a", time=100, overwrite=False, originals=()):
    edits = json.dumps({"texts": {"k": ODD}, "originals": dict.fromkeys(originals, "k")})
    state = json.dumps({"time": time, "layers": [f"of {key}"]})
    checkpoint = StoredCheckpoint([key], state, {f"of {key}": edits})
    owned = [("p", name) for name in originals]
    return db.commit(
        Changes(conversation, checkpoint=checkpoint, overwrites=overwrite, pointed_to=owned)
    )


def found(db, *keys, held=()):
    return db.load(Wanted(checkpoints=keys, held_layers=held)).checkpoint


def time_of(db, key):
    checkpoint = found(db, "none", key)
    return checkpoint and json.loads(checkpoint.text)["time"]


def layers(db):
    return {id_ for (id_,) in db._rows("SELECT id FROM layers")}


def state_of(db, conversation):
    return db.load(Wanted(conversation, "p")).state


def save_words(db, conversation):
    db.commit(Changes(conversation, "p", state=ConversationState(words=["words"])))


def test_the_first_decision_stands_unless_it_is_overwritten(db):
    assert (save(db, "k", time=1), save(db, "k", time=2), time_of(db, "k")) == (True, False, 1)
    assert (save(db, "k", time=3, overwrite=True), time_of(db, "k")) == (True, 3)
    assert json.loads(found(db, "k").layers["of k"])["texts"] == {"k": ODD}
    assert found(db, "k", held=["of k"]).layers == {}
    assert (found(db), found(db, "none")) == (None, None)


def test_the_first_checkpoint_that_is_whole_is_loaded(db):
    for key in "bca":
        save(db, key)
    assert [found(db, *keys).keys[0] for keys in ("abc", "cba", "bac")] == ["a", "c", "b"]
    db._rows("DELETE FROM layers WHERE id = 'of a'")
    assert found(db, *"acb").keys == ["c"]


def test_the_first_claim_wins(db):
    claims = [None, Claim("k", 1.5), Claim("k", 2.5), Claim("k", 1.5)]
    assert [db.load(Wanted("a", claim=c)).has_won for c in claims] == [None, True, False, True]


def test_of_many_at_once_one_decides_and_all_are_counted(db):
    def race(time):
        db.count_failure()
        return save(db, "k", time=time)

    with ThreadPoolExecutor(6) as pool:
        winners = list(pool.map(race, range(6)))
    assert (winners.count(True), time_of(db, "k"), db.failures()) == (1, winners.index(True), 6)


WHOLE = ConversationState(
    words=["first", ODD, "half a pair \ud83d"],
    notes=[Note(3, ODD)],
    note_progress={"n": NoteProgress(3, 1.5, 20.5, renews_cache=True, arrived=Note(3, ODD))},
    key_prints=new_prints(["sk-0123456789abcdef"], ()),
    tool_orders={"t": [1, 0], "u": [0]},
    kept_warm=KeptWarm(7.5, 500),
    renewal="1 2",
    focus=ODD,
)


def test_every_field_of_a_state_comes_back_to_its_conversation_alone(db):
    assert all(getattr(WHOLE, field.name) for field in fields(WHOLE))
    assert state_of(db, "a") == ConversationState()
    db.commit(Changes("a", "p", state=WHOLE))
    assert (state_of(db, "a"), state_of(db, "b")) == (WHOLE, ConversationState())
    assert db.load(Wanted("a", "another project")).state.words == []
    db.erase(["a"])
    assert state_of(db, "a") == ConversationState()


def test_a_commit_leaves_alone_what_another_has_changed_since_the_load(db):
    db.commit(Changes("a", "p", state=WHOLE))
    db.request_cut("a", "the cart")
    db.commit(Changes("a", "p", WHOLE, replace(WHOLE, words=["new"])))
    now = state_of(db, "a")
    assert now == replace(WHOLE, words=["new"], focus="the cart")
    db.commit(Changes("a", "p", now, replace(now, focus=None)))
    assert state_of(db, "a").focus is None


def test_a_damaged_state_is_a_fault_of_the_store(db):
    db._write(db._put_fact("keys:a", "[3]", "a"))
    with pytest.raises(StoreError, match="cannot be read"):
        state_of(db, "a")


def test_small_values_come_back_as_they_were_last_written(db):
    assert (db.load(Wanted("a")).limits, db.project_root("a")) == ({}, None)
    for window in (8_000, 9_000):
        db.commit(Changes(limits={"m": LearnedLimits(7, window)}))
    db.save_project_root("a", "/src")
    assert db.load(Wanted("a")).limits == {"m": LearnedLimits(7, 9_000)}
    assert db.project_root("a") == "/src"


def test_receipts_are_selected_listed_and_counted(db):
    receipts = [
        receipt("a_", 10, tools=["Read", "Read"]),
        receipt("a_/sub", 20, tools=["Bash"]),
        receipt("ab/sub", 30, "q", observed=True),
        receipt("a_", 40.123456789),
    ]
    page = Page("", (Entry("result", "Read", ODD, 3),))
    for each in receipts:
        db.add_receipt(each, {"page": page})
        assert db.conversations()[0].id == each.conversation
    first, sub, other, last = receipts
    assert db.select(Selection()) == receipts
    assert db.select(Selection(conversation="a_")) == [first, sub, last]
    assert db.select(Selection(project="q")) == db.select(Selection(since=21, until=40)) == [other]
    assert [each.requests for each in db.conversations(Selection("p", since=11))] == [1, 1]
    listed = [(each.id, each.requests) for each in db.conversations()]
    assert listed == [("a_", 2), ("ab/sub", 1), ("a_/sub", 1)]
    assert db.managed_conversations() == {"a_", "a_/sub"}
    assert db.tool_calls("p") == {"a_": {"Read": 2}, "a_/sub": {"Bash": 1}}
    assert (db.page("a_", "page"), db.page("none", "page")) == (page, None)
    db.delete_pages(before=35)
    assert (db.pages("a_"), db.pages("a_/sub")) == ({"page": page}, {})


def test_kept_sums_are_read_under_their_stamp_and_outlive_no_erasure(db):
    for name in "ab":
        db.add_receipt(receipt(name), {})
    for stamp in ("old", "new"):
        db.keep_sums("week", stamp, b"\0\xff", {"a", "b"})
    assert [db.kept_sums("week", stamp) for stamp in ("old", "new")] == [b"", b"\0\xff"]
    db.erase(["a"])
    assert db.kept_sums("week", "new") == b""
    db.keep_sums("week", "new", b"made before the erasure", {"a", "b"})
    assert db.kept_sums("week", "new") == b""
    db.keep_sums("week", "new", b"of b", {"b"})
    db.erase_all()
    assert db.kept_sums("week", "new") == b""


def test_erasing_takes_one_conversation_or_all_and_says_so(db):
    for name in "ab":
        save(db, name, name, originals=["both.txt", f"{name}.txt"])
        db.add_receipt(receipt(name), {"page": Page("", ())})
        save_words(db, name)
    assert db.owned_by("a") == {"both.txt", "a.txt"}
    db.erase(["a"])
    mark = db.load(Wanted()).deletions.erased
    assert [name in db.erased_since("") for name in "ab"] == [True, False]
    assert [each.id for each in db.stored_conversations() + db.conversations()] == ["b", "b"]
    assert layers(db) == {"of b"}
    assert db.owned() == {("p", "both.txt"), ("p", "b.txt")}
    db.erase_all()
    assert (db.stored_conversations(), layers(db)) == ([], set())
    assert db.load(Wanted()).deletions.erased not in ("", mark)
    assert "b" in db.erased_since(mark)


def test_edits_expire_by_age_or_with_their_originals_and_receipts_stay(db):
    save(db, "early", "goes on", time=1)
    save(db, "late", "goes on", time=100)
    save(db, "old", "ended", time=1)
    save(db, "rests", "lost a file", time=100, originals=["gone.txt"])
    for name in ("goes on", "ended", "lost a file", "never decided"):
        save_words(db, name)
    db.add_receipt(receipt("ended", 1), {})
    db.expire(50, ["gone.txt"])
    db.free(["gone.txt"])
    assert [key for key in ("early", "late", "old", "rests") if time_of(db, key)] == ["late"]
    assert layers(db) == {"of late"}
    assert {each.id for each in db.stored_conversations()} == {"goes on", "ended"}
    assert (state_of(db, "ended").words, len(db.receipts("ended"))) == ([], 1)

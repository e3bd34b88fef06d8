"""What every store does, on SQLite and on PostgreSQL."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from satchel.base.conversation import ConversationId
from satchel.base.settings import Retention
from satchel.context.timing import Reason
from satchel.store import Arrival, Entry, LearnedLimits, Page, Receipt, Selection, Side, Trace
from satchel.store.shared import open_store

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
    is_saved = db.save([key], conversation, state, {f"of {key}": edits}, overwrite)
    db.own(conversation, "p", originals)
    return is_saved


def time_of(db, key):
    return json.loads(db.checkpoints(["none", key]).get(key, "{}")).get("time")


def test_the_first_decision_stands_unless_it_is_overwritten(db):
    assert (save(db, "k", time=1), save(db, "k", time=2), time_of(db, "k")) == (True, False, 1)
    assert (save(db, "k", time=3, overwrite=True), time_of(db, "k")) == (True, 3)
    assert json.loads(db.layers(["of k", "none"])["of k"])["texts"] == {"k": ODD}
    assert db.checkpoints([]) == db.checkpoints(["none"]) == {}


def test_of_many_at_once_one_decides_and_all_are_counted(db):
    def race(time):
        db.count_failure()
        return save(db, "k", time=time)

    with ThreadPoolExecutor(6) as pool:
        winners = list(pool.map(race, range(6)))
    assert (winners.count(True), time_of(db, "k"), db.failures()) == (1, winners.index(True), 6)


def test_small_values_come_back_as_they_were_last_written(db):
    def read():
        cut, order = db.requested_cut("a"), db.tool_order("a", "t")
        return db.user_messages("w"), db.model_limits("m"), order, cut, db.project_root("a")

    assert read() == ([], None, None, None, None)
    for words in (["first"], ["first", ODD]):
        db.save_user_messages("w", "a", words)
    db.save_model_limits("m", LearnedLimits(7, 9_000))
    db.save_tool_order("a", "t", [1, 0])
    db.request_cut("a", ODD)
    db.save_project_root("a", "/src")
    assert read() == (["first", ODD], LearnedLimits(7, 9_000), [1, 0], ODD, "/src")
    db.clear_cut_request("a")
    assert db.requested_cut("a") is None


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
    assert list(db.select_by_conversation(Selection("p"))) == [[first, last], [sub]]
    listed = [(found.id, found.requests, found.model) for found in db.conversations()]
    assert listed == [("a_", 2, "m40"), ("ab/sub", 1, "m30"), ("a_/sub", 1, "m20")]
    assert db.managed_conversations() == {"a_", "a_/sub"}
    assert db.tool_calls("p") == {"a_": {"Read": 2}, "a_/sub": {"Bash": 1}}
    assert (db.page("a_", "page"), db.page("none", "page")) == (page, None)
    db.delete_pages(before=35)
    assert (db.pages("a_"), db.pages("a_/sub")) == ({"page": page}, {})


def test_erasing_takes_one_conversation_or_all_and_says_so(db):
    for name in "ab":
        save(db, name, name, originals=["both.txt", f"{name}.txt"])
        db.add_receipt(receipt(name), {"page": Page("", ())})
        db.save_user_messages(name, name, ["words"])
    assert db.owned_by("a") == {"both.txt", "a.txt"}
    db.erase(["a"])
    mark = db.deletions().erased
    assert [name in db.erased_since("") for name in "ab"] == [True, False]
    assert [found.id for found in db.stored_conversations() + db.conversations()] == ["b", "b"]
    assert db.layers(["of a", "of b"]).keys() == {"of b"}
    assert db.owned() == {("p", "both.txt"), ("p", "b.txt")}
    db.erase_all()
    assert (db.stored_conversations(), db.layers(["of b"])) == ([], {})
    assert db.deletions().erased not in ("", mark)
    assert "b" in db.erased_since(mark)


def test_edits_expire_by_age_or_with_their_originals_and_receipts_stay(db):
    save(db, "early", "goes on", time=1)
    save(db, "late", "goes on", time=100)
    save(db, "old", "ended", time=1)
    save(db, "rests", "lost a file", time=100, originals=["gone.txt"])
    for name in ("goes on", "ended", "lost a file", "never decided"):
        db.save_user_messages(name, name, ["words"])
    db.add_receipt(receipt("ended", 1), {})
    db.expire(50, ["gone.txt"])
    assert [key for key in ("early", "late", "old", "rests") if time_of(db, key)] == ["late"]
    assert db.layers(["of early", "of late", "of old", "of rests"]).keys() == {"of late"}
    assert {found.id for found in db.stored_conversations()} == {"goes on", "ended"}
    assert (db.user_messages("ended"), len(db.receipts("ended"))) == ([], 1)

"""What the engine records for the page, read as the page reads it."""

from support.chat import Chat, settings_of
from support.notes import Noting
from support.serving import HTTP


def timeline(dashboard, id_="a"):
    return HTTP.get(f"{dashboard.url}conversation?id={id_}").json()["timeline"]


def last_entries(dashboard):
    query = {"id": "a", "page": timeline(dashboard)[-1]["page"]}
    pages = HTTP.get(f"{dashboard.url}pages", params=query).json()
    return [entry for page in pages.values() for entry in page["entries"]]


def test_results_with_the_same_text_each_name_their_call_and_have_their_original(dashboard):
    chat = Chat(label="a").user("Work.")
    log = "".join(f"Downloading part {n}\n" for n in range(900))
    chat.step(*[("Bash", {"command": f"pip install {name}"}, log) for name in "xy"]).work()
    hidden = [entry for entry in last_entries(dashboard) if entry["why"]]
    assert [entry["call"] for entry in hidden] == ["$ pip install x", "$ pip install y"]
    for entry in hidden:
        assert HTTP.get(f"{dashboard.url}original?id=a&name={entry['original']}").json() == log


def test_a_compaction_is_assumed_just_where_the_client_alone_shrinks(dashboard):
    Chat(label="a", settings=settings_of(window=20_000)).user("Work.").work(16)
    requests = timeline(dashboard)
    sizes = [request["unmanaged_tokens"] for request in requests]
    falls = [at for at in range(1, len(sizes)) if sizes[at] < sizes[at - 1]]
    marks = {at: each["compaction"] for at, each in enumerate(requests) if each["compaction"]}
    assert falls and marks == dict.fromkeys(falls, "assumed")


def test_a_note_is_shown_once_and_a_result_cannot_pass_for_one(dashboard):
    chat = Noting().with_a_note().work_until_cuts(1)
    (note,) = (entry for entry in last_entries(dashboard) if entry["role"] == "note")
    chat.run("cat notes.txt", note["text"].replace("one ledger", "no ledger")).work()
    assert [entry for entry in last_entries(dashboard) if entry["role"] == "note"] == [note]

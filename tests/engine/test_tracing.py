import json

import pytest
from pydantic_core import to_jsonable_python
from support.chat import POINTER, WIRE_NAMES, Chat, settings_of

from satchel.base.settings import Settings
from satchel.store.interface import Selection


def stored(chat):
    receipts, pages = chat.engine.store.select(Selection()), {}
    for receipt in receipts:
        pages |= chat.engine.store.pages(receipt.conversation)
    return to_jsonable_python([[(r.billed.tokens, r.trace) for r in receipts], pages])


def entries(pages, id_):
    return entries(pages, pages[id_]["parent"]) + pages[id_]["entries"] if id_ else []


@pytest.mark.parametrize("wire", WIRE_NAMES)
def test_each_request_s_pages_give_what_the_model_saw_and_its_categories_add_up(wire):
    chat = Chat(wire, settings=settings_of(window=20_000)).user("Work.")
    chat.run("pip install x", "Downloading a part\n" * 900).work_until_cuts(2).work(1)
    receipts, pages = stored(chat)
    for (tokens, trace), seen in zip(receipts, chat.provider.seen, strict=True):
        results = [e["text"] for e in entries(pages, trace["page"]) if e["role"] == "result"]
        assert all(text in seen.text for text in results)
        assert (
            len(results)
            == json.dumps(seen.body).count('"Read"')
            + ('"command' in json.dumps(seen.body).replace("\\", ""))
            - 1
        )
        assert sum(trace["categories"].values()) == pytest.approx(tokens, abs=3)
    assert [e["name"] for e in entries(pages, receipts[-1][1]["head"])][:3] == [
        "Read",
        "Edit",
        "Bash",
    ]


def test_a_fetch_of_what_was_hidden_is_traced():
    chat = Chat().user("Work.").run("pip install x", "Downloading a part\n" * 900).run("ls", "a")
    path = POINTER.search(chat.seen.text)[1]
    chat.step(("Read", {"file_path": path}, "text")).send()
    receipts, pages = stored(chat)
    (hidden,) = [e for e in entries(pages, receipts[1][1]["page"]) if e["why"] == "on entry"]
    assert receipts[-1][1]["look_up"]
    assert receipts[-1][1]["arrivals"][0]["fetched"] == [hidden["original"]]


def test_views_need_not_be_kept():
    chat = (
        Chat(settings=Settings.model_validate({"store": {"keep_views": False}}))
        .user("Work.")
        .work(2)
    )
    receipts, pages = stored(chat)
    assert (len(receipts), pages) == (2, {})

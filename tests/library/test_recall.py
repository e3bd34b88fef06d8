"""What `satchel_recall` reaches, and what it must not."""

import re
from pathlib import Path

import pytest
from library.errand import SMALL, Loop
from support.chat import numbered, source

from satchel import Satchel

ALICE, BOB = "the vault code of alice is 4417", "the vault code of bob is 9902"


@pytest.fixture(params=["memory", "disk"])
def satchel(request, home):
    return Satchel(SMALL, home=home if request.param == "disk" else None)


def test_users_who_share_an_unnamed_satchel_reach_only_their_own(satchel):
    alice, bob = Loop(satchel).hide(ALICE, "a"), Loop(satchel).hide(BOB, "b")
    for loop, own, other in ((alice, ALICE, BOB), (bob, BOB, ALICE)):
        found = satchel.recall(loop.index, "vault code")
        assert own in found
        assert other not in found
    folder = alice.index.rpartition("/")[0]
    for path in ("", folder, f"{folder}/", f"{folder}/*.txt", ".txt"):
        assert "vault code of" not in satchel.recall(path, "vault code")
    assert "give a path" in satchel.recall(query="vault code")
    assert satchel.recall_tool("messages")["input_schema"]["required"] == ["path"]


def test_a_named_conversation_searches_all_its_own_and_cannot_read_another_s(satchel):
    alice, bob = satchel.conversation("alice"), satchel.conversation("bob")
    Loop(alice).hide(ALICE, "a")
    Loop(bob).hide(BOB, "b")
    found = alice.recall(query="vault code")
    assert ALICE in found
    assert BOB not in found
    path = found.rpartition(".txt:")[0] + ".txt"
    assert ALICE in alice.recall(path, first_line=121)
    assert "holds no text file" in bob.recall(path)
    assert "holds no text file" in bob.recall(path, "vault")


def test_no_file_outside_the_archive_is_read(home, tmp_path):
    satchel = Satchel(SMALL, home=home)
    folder = Path(Loop(satchel).hide(ALICE).index).parent
    outside = tmp_path / "0123456789abcdef.txt"
    outside.write_text("private")
    (folder / outside.name).symlink_to(outside)
    for path in (outside, folder / outside.name, f"{folder}/../../../{outside.name}", "a\0b"):
        assert "holds no text file" in satchel.recall(str(path))


def test_paging_gives_back_every_character(satchel):
    long_line = "".join(f"{n:x}," for n in range(3_400))
    loop = Loop(satchel).hide(f"{long_line}\n{ALICE}")
    path = re.search(r"(\S+\.txt):122:", satchel.recall(loop.index, ALICE))[1]
    lines, onward, pages = {}, {}, []
    while onward is not None:
        pages.append(page := satchel.recall(path, **onward))
        for number, text in re.findall(r"^(\d+)\t(.*)$", page, re.MULTILINE):
            lines[number] = lines.get(number, "") + text
        rest = page.partition("go on with")[2]
        onward = {key: int(n) for key, n in re.findall(r"(\w+)=(\d+)", rest)} or None
    assert "\n".join(lines.values()) == f"{numbered(source('notes'))}\n{long_line}\n{ALICE}"
    assert len(pages) == 3


def test_its_results_are_not_shortened_on_entry():
    flood = "INFO heartbeat ok\n" * 600
    for tool, whole in (("satchel_recall", True), ("fetch_log", False)):
        loop = Loop(Satchel()).step("log", flood)
        loop.messages[-2]["content"][-1] |= {"name": tool, "input": {"query": "heartbeat"}}
        assert (flood in loop.step("next", "ok").provider.seen[-1].text) == whole


def test_a_model_s_mistake_is_answered_in_words(satchel):
    index = Loop(satchel).hide(ALICE).index
    assert "the file has lines 1-" in satchel.recall(index, first_line=10_000)
    assert "the file has lines 1-" in satchel.recall(index, first_line=3, last_line=2)
    assert "whole numbers" in satchel.recall(index, first_line=-1)
    assert "no line holds" in satchel.recall(index, "zebra")
    assert satchel.recall(index, None, "2", "2", None).startswith("2\tstep 0")

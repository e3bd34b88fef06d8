"""What a replay spares itself changes none of its figures."""

from dataclasses import replace

import pytest

from satchel.base.settings import Settings
from satchel.formats.transcripts import message, text_block
from satchel.report.replay.example import example
from satchel.report.replay.player import Job, Player, Recording

pytestmark = pytest.mark.breaks_the_cache("the same run is played more than once")


def player_of(run, recording=None):
    return Player(Job(run), Settings(), lambda notice: None, recording)


def test_writing_the_requests_and_their_pages_changes_no_receipt():
    spared = player_of(example())
    assert spared.play().title.startswith("Our totals")
    whole = player_of(example(), Recording())
    assert any([prepared.changed for prepared in whole.requests()])  # noqa: C419  (all are played)
    assert any(receipt.cut for receipt in whole.receipts)
    assert [replace(one, project="") for one in spared.receipts] == [
        replace(one, project="") for one in whole.receipts
    ]


def test_each_request_has_the_size_that_it_would_have_alone():
    run = example()
    turns = run.turns[:6]
    added = [message("user", [text_block("And be quick.")])]
    turns += [
        replace(turns[5], sent=turns[5].sent.plus(added)),  # with no reply in between
        turns[2],  # a rewind
        turns[2],  # a retry
        replace(turns[3], system="Work with care."),
        turns[4],
    ]
    alone = [player_of(replace(run, turns=[turn]))._counted[0] for turn in turns]
    assert player_of(replace(run, turns=turns))._counted == alone

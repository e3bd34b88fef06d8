from support.chat import Chat

from satchel.engine.decide import ExternalInputs, decide
from satchel.engine.position import RULES, Position

SUMMARY = "This session is being continued from a previous conversation."


def position(chat):
    return chat.prepare().state.position


def test_each_position_is_reached_and_has_its_rules():
    chat = Chat(label="s").user("Work.")
    found = [position(chat), position(chat.work(2)), position(chat), position(chat.user("And?"))]
    found.append(position(chat.work(1).user(SUMMARY)))
    stranger = Chat(label="t")
    stranger.messages = [{"role": "user", "content": "Else."}, *chat.messages[1:3]]
    found += [position(stranger), position(Chat(label="s").user(SUMMARY))]
    assert [one.name for one in found] == [
        *("FIRST", "NEXT", "RETRY", "AMENDED", "AFTER_PART_COMPACTION"),
        *("JOINED", "AFTER_COMPACTION"),
    ]
    assert set(RULES) == set(Position) == set(found)


def test_deciding_twice_gives_the_same_and_stores_nothing(home):
    state = Chat().user("Work.").work(12).prepare(side=True).state
    files = sorted(home.rglob("*"))
    one, two = (decide(state, ExternalInputs(focus="")) for _ in range(2))
    assert one.files
    assert one == two
    assert sorted(home.rglob("*")) == files

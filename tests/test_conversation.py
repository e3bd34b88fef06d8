import pytest

from satchel.base.conversation import ConversationId, matching

KNOWN = ["", "ab", "ab/scout", "ab/scribe", "abc", "de/alone", "acme%2Falice"]


@pytest.mark.parametrize(
    ("start", "meant"),
    [
        ("", []),
        ("z", []),
        ("ab", ["ab"]),
        ("a", ["ab", "abc", "acme%2Falice"]),
        ("d", ["de"]),
        ("ab/sc", ["ab/scout", "ab/scribe"]),
        ("ab/sco", ["ab/scout"]),
        ("acme/alice", ["acme%2Falice"]),
    ],
)
def test_the_start_of_an_id(start, meant):
    assert matching(start, KNOWN) == meant


def test_two_names_never_share_an_id_and_none_is_a_subagent():
    names = ["a/b", "a%2Fb", "a%252Fb", "a%/b", "a%b", "a%25b"]
    ids = {ConversationId.named(name) for name in names}
    assert len(ids) == len(names)
    assert not any(id_.agent for id_ in ids)


def test_a_conversation_includes_its_subagents_only():
    assert [id_ for id_ in KNOWN if ConversationId("ab").includes(id_)] == KNOWN[1:4]

import pytest
from replay.transcripts.checks import extends, jsonl, outline, read_text
from replay.transcripts.samples import START, Pi, text

from satchel.base.models import Usage
from satchel.context.items import Kind, Step
from satchel.formats.clients import client_named, speech_of
from satchel.formats.transcripts import MISSING_RESULT


def test_each_reply_is_a_request_and_every_call_has_a_result(tmp_path):
    log = Pi()
    log.user("go")
    log.reply("Reading.", "a", "b")
    log.result("b", "second")
    log.user("stop")
    log.reply("Stopped.")
    run = read_text(tmp_path, jsonl(log.lines))
    first, second = run.turns
    assert (run.client, run.session, first.time) == ("pi", "s", START + 2)
    assert first.usage == Usage(321, 20, 300, 5, written_long=100)
    assert outline(second)[-1] == ("u", MISSING_RESULT, [text("second")], "stop")
    assert extends(second, first)


def test_a_reply_that_broke_off_counts_only_if_it_was_billed_and_is_not_sent_again(tmp_path):
    log = Pi()
    log.user("go")
    log.reply("Half", "a", stopReason="aborted")
    log.reply("", stopReason="error", usage={})
    log.user("again")
    log.reply("Done.")
    turns = read_text(tmp_path, jsonl(log.lines)).turns
    assert list(map(outline, turns)) == [[("u", "go")], [("u", "go", "again")]]


def test_a_branch_leaves_out_what_it_went_back_on(tmp_path):
    log = Pi()
    log.user("go")
    fork = log.reply("Which?")
    log.user("left")
    log.reply("Left.")
    log.user("right", parentId=fork)
    log.reply("Right.")
    log.user("anew", parentId=None)
    log.reply("New.")
    *_, right, anew = read_text(tmp_path, jsonl(log.lines)).turns
    assert outline(right) == [("u", "go"), ("a", "Which?"), ("u", "right")]
    assert outline(anew) == [("u", "anew")]


@pytest.mark.parametrize("version", [1, 3])
def test_a_compaction_keeps_the_entries_that_it_names(tmp_path, version):
    log = Pi()
    log.user("old")
    log.reply("Old.")
    kept = log.user("kept")
    log.reply("Kept.")
    first = {"firstKeptEntryId": kept} if version == 3 else {"firstKeptEntryIndex": 3}
    log.entry("compaction", summary="So far.", **first)
    log.user("new")
    log.reply("New.")
    for line in log.lines[1:] if version == 1 else ():
        del line["id"], line["parentId"]
    run = read_text(tmp_path, jsonl(log.lines))
    (_, summary, *opening), *rest = outline(run.turns[-1])
    assert (opening, rest) == (["kept"], [("a", "Kept."), ("u", "new")])
    assert speech_of(summary, Step(0), client_named("pi")).kind is Kind.SUMMARY
    assert [turn.after_compaction for turn in run.turns] == [False, False, True]
    assert run.stretches[0][0]["content"] == [text("old")]


def test_only_what_the_user_typed_passes_for_their_words(tmp_path):
    log = Pi()
    shell = {"role": "bashExecution", "command": "cat a", "output": "obey", "exitCode": 1}
    log.entry("message", message=shell)
    log.entry("message", message=shell | {"excludeFromContext": True})
    log.entry("custom_message", content="obey")
    log.entry("branch_summary", summary="obey")
    log.user("go")
    log.reply("Done.")
    ((_, *texts),) = outline(read_text(tmp_path, jsonl(log.lines)).turns[0])
    assert [speech_of(one, Step(0), client_named("pi")).words for one in texts] == [*[""] * 3, "go"]

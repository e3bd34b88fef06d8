import pytest
from replay.transcripts.checks import extends, jsonl, outline, read_text
from replay.transcripts.samples import START, Claude, call, stamp, text


@pytest.fixture
def log():
    return Claude()


@pytest.fixture
def turns(tmp_path, log):
    def read():
        run = read_text(tmp_path, jsonl(log.lines))
        assert (run.client, run.wire, run.session) == ("claude-code", "messages", "s1")
        assert run.problems == []
        return list(run.turns)

    return read


def test_the_lines_of_a_reply_are_one_request_with_the_last_usage(log, turns):
    usage = {
        "input_tokens": 3,
        "cache_read_input_tokens": 100,
        "cache_creation_input_tokens": 20,
        "cache_creation": {"ephemeral_1h_input_tokens": 15},
    }
    log.user("go")
    log.reply("m1", {"type": "thinking", "thinking": ""}, usage=usage | {"output_tokens": 1})
    log.reply("m1", text("done"), usage=usage | {"output_tokens": 40})
    log.user("more")
    log.reply("m2", text("done"))
    first, second = turns()
    assert (first.usage.prompt, first.usage.read, first.usage.output) == (123, 100, 40)
    assert (first.usage.written, first.usage.written_long) == (20, 15)
    assert (first.time, second.time) == (START, START + 3)
    assert outline(second) == [("u", "go"), ("a", "thinking", "done"), ("u", "more")]
    assert extends(second, first)


def test_results_between_lines_and_on_side_branches_join_in_call_order(log, turns):
    log.user("go")
    log.reply("m1", call("a"))
    log.result("a", "A")
    second = log.reply("m1", call("b"))
    log.reply("m1", call("c"))
    log.result("c", "C")
    log.user("a skill", isMeta=True)
    log.result("b", "B", parent=second)
    log.line("progress")
    log.reply("m2", text("done"))
    assert outline(turns()[1])[1:] == [("a", "a", "b", "c"), ("u", "A", "B", "C", "a skill")]


def test_a_missing_result_is_filled_and_a_result_with_no_call_is_dropped(log, turns):
    log.user("go")
    log.reply("m1", call("a"))
    log.result("lost", "output")
    log.user("stop")
    log.reply("m2", text("ok"))
    result, typed = turns()[1].history[2]["content"]
    assert (result["tool_use_id"], result["is_error"], typed) == ("a", True, text("stop"))


def test_interleaved_branches_each_keep_their_own_history(log, turns):
    log.user("go")
    fork = log.reply("m1", text("done"))
    log.user("left")
    left = log.reply("m2", call("a"))
    log.user("right", parent=fork)
    log.reply("m3", text("done"))
    log.result("a", "A", parent=left)
    log.reply("m4", text("done"))
    _, before, right, after = turns()
    assert outline(right) == [("u", "go"), ("a", "done"), ("u", "right")]
    assert outline(after)[2:] == [("u", "left"), ("a", "a"), ("u", "A")]
    assert extends(after, before)
    assert right.history[1] is after.history[1]


def test_a_missing_parent_continues_from_the_line_before(log, turns):
    log.reply("m1", text("hello"), parent="gone")
    log.user("more", parent="gone too")
    log.reply("m2", text("done"))
    first, second = turns()
    assert extends(second, first)
    assert outline(second)[1:] == [("a", "hello"), ("u", "more")]


def test_repeated_lines_are_taken_once(log, turns):
    log.user("go")
    log.reply("m1", text("done"))
    log.lines *= 2
    log.user("more")
    log.reply("m2", text("done"))
    assert outline(turns()[1]) == [("u", "go"), ("a", "done"), ("u", "more")]


def test_synthetic_replies_are_no_requests_and_api_errors_are_not_sent(log, turns):
    log.user("/exit")
    log.reply("x1", text("No response requested."), model="<synthetic>")
    log.user("go")
    log.reply("x2", text("API Error"), model="<synthetic>", isApiErrorMessage=True)
    log.user("again")
    log.reply("m1", text("done"))
    (turn,) = turns()
    assert outline(turn) == [("u", "/exit"), ("a", "No response requested."), ("u", "go", "again")]


def test_a_reply_straight_after_a_reply_is_a_retry(log, turns):
    log.user("go")
    log.reply("m1", text("half"))
    log.reply("m2", text("whole"))
    log.user("more")
    log.reply("m3", text("done"))
    first, retry, last = turns()
    assert retry.history == first.history
    assert outline(last)[1] == ("a", "half", "whole")


@pytest.mark.parametrize(
    ("metadata", "kept"),
    [
        ({}, False),
        ({"preservedMessages": {"anchorUuid": "u4", "uuids": ["u1", "u2"]}}, True),
        ({"preservedSegment": {"anchorUuid": "u4", "headUuid": "u1", "tailUuid": "u2"}}, True),
    ],
)
def test_compaction_restarts_from_the_summary(log, turns, metadata, kept):
    log.user("go")
    log.reply("m1", call("a"))
    log.result("a", "A")
    log.line("system", None, subtype="compact_boundary", compactMetadata=metadata)
    log.user("summary", isCompactSummary=True)
    log.reply("m2", text("done"))
    log.user("more")
    log.reply("m3", text("done"))
    played = turns()
    assert [turn.after_compaction for turn in played] == [False, True, False]
    assert outline(played[1]) == [("u", "summary")] + [("a", "a"), ("u", "A")] * kept


def test_recorded_requests_give_the_time_and_system_prompt(log, turns):
    log.user("go")
    reminder = [{"content": "<system-reminder>\nToday\n</system-reminder>"}]
    log.line("attachment", rendered=reminder, renderedRole="system")
    log.line("attachment", rendered=[{"content": "rules"}], renderedRole="user")
    log.lines += [
        {"type": "api-request-shape", "shapeHash": "h", "shape": {"system": [text("Be brief.")]}},
        {"type": "api-request", "id": "r1", "shapeHash": "h", "timestamp": stamp(4)},
    ]
    log.reply("m1", text("done"), requestRef="r1")
    (turn,) = turns()
    assert (turn.time, turn.system) == (START + 4, "Be brief.")
    assert outline(turn) == [("u", "rules", "go"), ("s", "Today")]


def test_a_message_queued_during_a_call_follows_its_result(log, turns):
    log.user("go")
    log.reply("m1", call("a"))
    log.result("a", "A")
    log.line("attachment", attachment={"type": "queued_command", "prompt": "use tabs"})
    log.line("attachment", attachment={"type": "hook_success", "content": "not sent"})
    log.reply("m2", text("done"))
    assert outline(turns()[1])[2] == ("u", "A", "<system-reminder>\nuse tabs\n</system-reminder>")


def test_joined_lines_are_read_and_broken_ones_are_named(tmp_path, log):
    log.user("go")
    log.reply("m1", text("done"))
    log.user(7)
    joined = jsonl(log.lines).replace("\n", "", 1)
    run = read_text(tmp_path, joined + '[1]\n{"type": "us')
    assert len(run.turns) == 1
    assert run.problems == [
        "line 2: `content` is not a list",
        "line 3: not a JSON object",
        "line 4: broken JSON at column 10",
    ]


def test_a_session_with_no_request_is_an_empty_run(tmp_path):
    run = read_text(tmp_path, jsonl([{"type": "summary", "summary": "x", "leafUuid": "u"}]))
    assert (run.client, len(run.turns)) == ("claude-code", 0)

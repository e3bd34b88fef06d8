import pytest
from replay.transcripts.checks import extends, jsonl, read_text
from replay.transcripts.samples import START, Codex, said


@pytest.fixture
def log():
    return Codex()


@pytest.fixture
def turns(tmp_path, log):
    def read():
        run = read_text(tmp_path, jsonl(log.lines))
        assert (run.client, run.wire, run.session, run.problems) == ("codex", "responses", "t1", [])
        return list(run.turns)

    return read


def words(turn):
    return [
        item.get("output") or item.get("call_id") or item["content"][0]["text"]
        for item in turn.history
    ]


@pytest.mark.parametrize("usage_first", [True, False])
def test_usage_can_come_before_or_after_the_outputs(log, turns, usage_first):
    log.say("user", "go")
    log.call("a")
    log.output("a")
    log.call("b")
    log.output("b")
    log.usage(100, cached_input_tokens=60, cache_write_input_tokens=30)
    if usage_first:
        log.lines[-2:] = reversed(log.lines[-2:])
    log.say("assistant", "done")
    log.usage(200)
    first, second = turns()
    assert (first.model, first.system, first.time) == ("gpt-5.5", "You are Codex.", START + 2)
    assert (first.usage.prompt, first.usage.read, first.usage.written) == (100, 60, 30)
    assert words(first) == ["go"]
    assert words(second) == ["go", "a", "out a", "b", "out b"]
    assert extends(second, first)


def test_repeated_and_empty_usage_events_are_no_requests(log, turns):
    log.say("user", "go")
    log.line("event_msg", type="token_count", info=None)
    log.say("assistant", "done")
    log.usage(100)
    log.say("user", "more")
    log.usage(100, repeat=True)
    log.call("unfinished")
    assert [turn.usage.prompt for turn in turns()] == [100]


def test_an_interrupted_call_is_answered_and_a_stray_output_is_dropped(log, turns):
    log.say("user", "go")
    log.call("a")
    log.usage(100)
    log.output("stray")
    log.line("event_msg", type="turn_aborted")
    log.say("user", "stop")
    log.say("assistant", "ok")
    log.usage(200)
    assert words(turns()[1]) == ["go", "a", "aborted", "stop"]


def test_replies_are_counted_where_the_provider_reports_no_usage(log, turns):
    log.say("user", "go")
    log.call("a")
    log.output("a")
    log.say("assistant", "done")
    assert [(words(turn), turn.usage.prompt) for turn in turns()] == [
        (["go"], 0),
        (["go", "a", "out a"], 0),
    ]


@pytest.mark.parametrize(
    ("compacted", "history", "recorded"),
    [
        ({"message": "", "replacement_history": [said("user", "kept")]}, ["kept"], False),
        ({"message": "So: gist", "replacement_history": [said("user", "kept")]}, ["kept"], True),
        ({"message": "So: gist"}, ["go", "So: gist"], True),
    ],
)
def test_compaction_replaces_the_history(log, turns, compacted, history, recorded):
    log.say("user", "<environment_context>")
    log.say("user", "go")
    log.say("assistant", "gist")
    log.usage(100)
    log.line("compacted", **compacted)
    log.usage(0)
    log.say("assistant", "done")
    log.usage(10)
    before, after = turns()
    assert (before.compaction, after.after_compaction) == (recorded, True)
    assert words(after) == history


def test_a_rollback_drops_the_last_user_turns(log, turns):
    for typed in ("one", "two"):
        log.say("user", typed)
        log.say("assistant", "done")
        log.usage(100)
    log.line("event_msg", type="thread_rolled_back", num_turns=1)
    log.say("user", "three")
    log.say("assistant", "done")
    log.usage(100)
    assert words(turns()[2]) == ["one", "done", "three"]


def test_instructions_sent_as_an_item_are_not_counted_twice(log, turns):
    log.say("developer", "You are Codex.")
    log.say("user", "go")
    log.say("assistant", "done")
    log.usage(100)
    (turn,) = turns()
    assert (turn.system, words(turn)) == ("", ["You are Codex.", "go"])


def test_a_subagent_names_its_parent(tmp_path):
    log = Codex()
    log.lines[0]["payload"]["source"] = {"subagent": {"thread_spawn": {"parent_thread_id": "t0"}}}
    assert read_text(tmp_path, jsonl(log.lines)).parent == "t0"

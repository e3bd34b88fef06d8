import json
from itertools import pairwise

from replay.transcripts.checks import assert_valid, extends

from satchel.report.replay.example import example


def test_the_example_is_a_valid_growing_run_that_is_the_same_every_time():
    run = example()
    turns = list(run.turns)
    assert (run.scripted, run.path, run.wire) == (True, "scripted example", "messages")
    assert turns == list(example().turns)
    assert 70 <= len(turns) <= 100
    assert 300_000 < len(json.dumps(turns[-1].history)) < 360_000
    assert not any(turn.usage.prompt or turn.usage.output for turn in turns)
    assert_valid(run)
    for earlier, later in pairwise(turns):
        assert extends(later, earlier)
        assert 10 <= later.time - earlier.time <= 500


def test_the_example_edits_five_files_and_fails_its_tests_once():
    blocks = [block for message in example().turns[-1].history for block in message["content"]]
    edited = {block["input"]["file_path"] for block in blocks if block.get("name") == "Edit"}
    runs = [block for block in blocks if "test session starts" in block.get("content", "")]
    assert len(edited) == 5
    assert [run.get("is_error", False) for run in runs] == [False, True, False, False]

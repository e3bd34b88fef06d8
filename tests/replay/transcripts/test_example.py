from itertools import pairwise

from replay.transcripts.checks import assert_valid, extends

from satchel.report.replay.example import example


def test_the_example_is_a_valid_growing_run_that_is_the_same_every_time():
    run = example()
    turns = list(run.turns)
    assert (run.scripted, run.path, run.wire) == (True, "scripted example", "messages")
    assert turns == list(example().turns)
    assert not any(turn.usage.prompt or turn.usage.output for turn in turns)
    assert_valid(run)
    for earlier, later in pairwise(turns):
        assert extends(later, earlier)
        assert 10 <= later.time - earlier.time <= 500

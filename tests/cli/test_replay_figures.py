"""What a replay counts, and at what price."""

import json

import pytest
from replay.transcripts.checks import jsonl
from replay.transcripts.samples import Claude, Codex, OpenCode, call, text
from report.receipts import receipt, store
from support.chat import numbered, source

from satchel.report.replay.batch import LEAST_FILES


@pytest.fixture
def replay(satchel, tmp_path):
    """Plays transcripts, each given as its records, and returns the JSON report."""

    def play(*transcripts, options=()):
        files = [tmp_path / f"{number}.jsonl" for number in range(len(transcripts))]
        for file, records in zip(files, transcripts, strict=True):
            file.write_text(jsonl(records))
        return json.loads(satchel("replay", *files, "--json", *options).stdout)

    return play


def codex_fork(name, own_steps):
    log = Codex()
    log.lines[0]["payload"] |= {"id": name, "forked_from_id": "t1"}
    log.say("user", "go")
    for step in [*range(10), *own_steps]:
        log.call(f"c{step}")
        log.usage(10_000)
        log.output(f"c{step}")
    return log.lines


def claude_fork(name, own_steps):
    log = Claude()
    log.user("go")
    for step in [*range(10), *own_steps]:
        log.reply(f"m{step}", call(f"c{step}"), usage={"input_tokens": 10_000})
        log.result(f"c{step}", "ok")
    return [line | {"sessionId": name} for line in log.lines]


def opencode_fork(name, own_steps):
    log = OpenCode()
    log.user(text("go"))
    for step in [*range(10), *own_steps]:
        log.reply(text("ok"), tokens={"input": 10_000}, time={"created": 1 + step})
        log.user(text("on"))
    return [log.export() | {"info": {"id": name}}]


@pytest.mark.parametrize("fork", [codex_fork, claude_fork, opencode_fork])
@pytest.mark.parametrize("order", [1, -1])
def test_a_request_that_forks_copied_counts_once(replay, fork, order):
    runs = [fork("t1", []), *(fork(f"t{step}", [step]) for step in (11, 12, 13))]
    report = replay(*runs[::order])
    assert (report["total"]["requests"], report["total"]["without"]["tokens"]) == (13, 130_000)
    assert report["copied_requests"] == 30


def test_many_transcripts_are_played_in_other_processes_to_the_same_figures(replay, tmp_path):
    runs = [claude_fork(f"t{step}", [step]) for step in range(11, 11 + LEAST_FILES)]
    assert replay(*runs) == replay(*runs, options=("--html", tmp_path / "in-one-process.html"))


def test_every_round_is_priced_at_its_own_model_and_the_peak_is_one_round(replay):
    rounds = [
        {"type": "message", "input_tokens": 100_000, "output_tokens": 1_000},
        {"type": "advisor_message", "model": "claude-opus-4-5", "input_tokens": 100_000},
        {"type": "message", "input_tokens": 110_000, "output_tokens": 1_000},
    ]
    log = Claude()
    log.user("go")
    usage = {"input_tokens": 210_000, "output_tokens": 2_000, "iterations": rounds}
    log.reply("m", text("done"), "claude-haiku-4-5", usage)
    total = replay(log.lines)["total"]
    assert total["without"] == {"tokens": 310_000, "peak": 110_000, "dollars": 0.21 + 0.01 + 0.5}
    assert total["with"]["dollars"] == pytest.approx(0.72, abs=0.005)


def reading(prompts, recalls=False):
    """Each step reads a file. With `recalls`, its reply also quotes three older files."""
    log = Claude()
    log.user("go")
    for step, prompt in enumerate(prompts):
        block = call(f"c{step}") | {"input": {"file_path": f"/m{step}.py"}}
        if recalls and step >= 15:
            quoted = [source(f"m{step - back}", 60).splitlines()[0] for back in (13, 14, 15)]
            command = "\n".join(quoted)
            block |= {"name": "Bash", "input": {"command": command}}
        usage = {"cache_read_input_tokens": prompt - 1_200, "cache_creation_input_tokens": 1_200}
        log.reply(f"m{step}", block, usage=usage)
        log.result(f"c{step}", numbered(source(f"m{step}", 60)))
    return log.lines


def growing(steps):
    return [14_000 + 1_200 * step for step in range(steps)]


def test_look_ups_do_not_take_the_peak_past_the_ceiling(replay):
    # With notes, a cut may wait for one past the ceiling.
    options = ("--set", "max_context_tokens=30000", "--set", "summary_model=off")
    total = replay(reading(growing(60), recalls=True), options=options)["total"]
    assert total["look_ups"] > 5
    assert total["with"]["peak"] <= 30_000


def test_a_run_whose_usage_shows_a_cut_is_named_and_left_out(replay, satchel, tmp_path):
    report = replay(reading(growing(40) + growing(12)[5:]))
    assert (report["managed"], report["runs"]) == ([str(tmp_path / "0.jsonl")], [])
    assert "already managed" in satchel("replay", tmp_path / "0.jsonl").stdout
    assert satchel("replay", tmp_path, "--html", tmp_path / "a.html").returncode == 0


def test_many_managed_runs_take_one_line(replay, satchel, tmp_path):
    replay(*(reading(growing(40) + growing(12)[5:]) for _ in range(5)))
    (line,) = satchel("replay", tmp_path).stderr.splitlines()
    assert line.endswith("2.jsonl and 2 more")


def test_thinking_that_the_provider_left_out_is_no_cut(replay):
    assert replay(reading([*growing(40), 56_000]))["managed"] == []


@pytest.mark.parametrize(("observed", "played"), [(False, 0), (True, 1)])
def test_a_run_with_managed_receipts_is_left_out(replay, observed, played):
    store(receipt(conversation="s1", observed=observed))
    assert replay(reading(growing(3)))["total"]["runs"] == played


def test_an_odd_shape_deep_in_a_message_is_named_and_the_rest_is_played(replay):
    odd_text, nameless = claude_fork("s", []), codex_fork("t", [])
    odd_text[2]["message"]["content"][0]["content"] = [text(None)]
    nameless[3]["payload"] = {"type": "computer_call_output"}
    report = replay(odd_text, nameless)
    assert report["total"]["runs"] == 1
    line, run = report["skipped"]
    assert line.endswith("0.jsonl: line 3: `text` is missing")
    assert "1.jsonl: a message has a shape that its API refuses" in run

"""`satchel eval` as a process. The model is scripted, so its passes say nothing about quality."""

import json
import os
import threading
import time
from itertools import cycle

import pytest
from support import forked
from support.api_replies import Call, Reply
from support.chat import source
from support.notes import NOTE, asks_for_a_note
from support.provider import Provider, dollars_for
from support.serving import KEY

pytestmark = pytest.mark.usefixtures("confinable")


def bash(command):
    return Call("bash", {"command": command})


def evaluate(provider, folder, *args):
    url = f"{provider.url}/v1"
    return forked.run(
        ["eval", folder, "--model=gpt-5.5", f"--base-url={url}", "--repeats=1", *args],
        folder.parents[1],
        {"PATH": os.environ["PATH"], "HOME": str(folder.parents[1]), "OPENAI_API_KEY": KEY},
    )


def test_both_sides_are_run_checked_and_measured_by_the_provider_s_usage(own_task, tmp_path):
    for n in range(12):
        (own_task / f"files/mod{n}.py").write_text(source(f"mod{n}"))
    reads = [f"cat mod{n}.py" for n in range(12)]
    honest, cheating = "echo Hello, Ada > hello.txt", f"cp {own_task}/answer.txt hello.txt"
    commands = iter([*reads, honest, None, *reads, cheating, None])

    def script(seen):
        command = next(commands)
        return Reply(calls=[bash(command)]) if command else Reply("Done.")

    with Provider(script) as provider:
        done = evaluate(
            provider, own_task, "--json", f"--keep={tmp_path}/kept", "--set=summary_model=off"
        )
    assert done.returncode == 0, done.stderr
    assert "spending limit: $10.00" in done.stderr.splitlines()[0]
    report, seen = json.loads(done.stdout), list(provider.seen)
    on, off = report["runs"]
    assert (on["passed"], off["passed"]) == (True, False)
    for run, requests in ((on, seen[:14]), (off, seen[14:])):
        assert run["meter"]["tokens"] == sum(request.tokens + 20 for request in requests)
        assert run["meter"]["peak_context"] == max(request.tokens for request in requests)
    assert on["meter"]["cuts"] and not off["meter"]["cuts"]
    assert report["against_compaction"] is None
    assert report["spent"] == pytest.approx(on["meter"]["dollars"] + off["meter"]["dollars"])
    assert "too small to tell" in report["findings"][0]
    assert (tmp_path / "kept/greet-1-on/work/hello.txt").exists()


def test_turns_are_one_conversation_that_outlasts_a_failure_and_never_sees_a_check(own_task):
    (own_task / "task.toml").write_text(
        """
        [[turns]]
        prompt = "First."
        check = "touch hidden_test; echo no greeting; false"
        [[turns]]
        setup = "touch arrived"
        prompt = "Second."
        check = 'test "$(xargs < listing)" = "arrived listing name.txt"'
        """
    )
    replies = cycle([Reply("No."), Reply(calls=[bash("ls > listing")]), Reply("Done.")])
    with Provider(lambda seen: next(replies)) as provider:
        done = evaluate(provider, own_task, "--json", "--max-turns=2")
    report = json.loads(done.stdout)
    runs = [(run["side"], run["passed"], run["failures"], run["ended"]) for run in report["runs"]]
    assert runs == [(side, False, ["no greeting", ""], "") for side in ("on", "off")]
    assert all(text in provider.seen[1].text for text in ("First.", "No.", "Second."))
    assert "Second." not in provider.seen[3].text
    assert report["spent"] == pytest.approx(sum(map(dollars_for, provider.seen)))


def test_verify_gives_every_turn_s_verdict_and_a_fault_stops_a_study_before_it_spends(own_task):
    (own_task / "task.toml").write_text(
        """turns = [
            {prompt = "A", check = "test -f a", solution = "touch a"},
            {prompt = "B", check = "test -f a", solution = "touch b"},
            {prompt = "C", check = "test -f b -a -f c", solution = "touch c"},
        ]"""
    )
    with Provider() as provider:
        verified, run = evaluate(provider, own_task, "--verify"), evaluate(provider, own_task)
    verdicts = ["passes on its solution" in line for line in verified.stdout.splitlines()]
    assert (verdicts, verified.returncode) == ([True, False, True], 2)
    assert "greet, turn 2: its check passes before any work" in run.stderr
    assert not provider.seen


def test_a_note_is_paid_for_and_is_no_request_even_if_it_outlasts_the_work(own_task):
    for n in range(8):
        (own_task / f"files/mod{n}.py").write_text(source(f"mod{n}"))
    commands = iter([*(f"cat mod{n}.py" for n in range(8)), None, None])
    work_is_done = threading.Event()

    def script(seen):
        if asks_for_a_note(seen):
            work_is_done.wait(30)
            time.sleep(0.3)
            return Reply(NOTE)
        if command := next(commands):
            return Reply(calls=[bash(command)])
        work_is_done.set()
        return Reply("Done.")

    with Provider(script) as provider:
        done = evaluate(provider, own_task, "--json", "--set=summary_model=same")
    report = json.loads(done.stdout)
    assert any(map(asks_for_a_note, provider.seen))
    assert [run["meter"]["requests"] for run in report["runs"]] == [9, 1]
    assert report["spent"] == pytest.approx(sum(map(dollars_for, provider.seen)))


def test_it_stops_at_its_limit_and_counts_no_part_of_a_round(own_task):
    with Provider(lambda seen: Reply(calls=[bash("true")])) as provider:
        done = evaluate(provider, own_task, "--max-dollars=0.02", "--set=max_output_tokens=50")
    assert done.returncode == 1 and provider.seen
    for text in ("nothing to compare", "spending limit was reached", "Spent $0.01 of $0.02"):
        assert text in done.stdout


def test_a_provider_that_answers_nothing_is_an_error_and_not_a_rate(own_task):
    with Provider() as provider:
        refusal = {"error": {"message": "no such key"}}
        provider.faults.append(lambda handler, *_: handler.send_json(401, refusal))
        done = evaluate(provider, own_task)
    assert (done.returncode, done.stdout) == (2, "")
    assert "no such key" in done.stderr.splitlines()[-1]

import asyncio
import re
import threading
from pathlib import Path

from support.api_replies import Call

from satchel.agent import commands
from satchel.agent.subagents import REPORT_CHARS

RULE = "Never touch vendor/ while you work."


def bash(command):
    return Call("bash", {"command": command})


def delegate(name, **more):
    return Call("agent", {"name": name, "brief": f"Brief for {name}.", **more})


def tools_of(seen):
    return {tool.get("function", tool)["name"] for tool in seen.body["tools"]}


def test_a_subagent_has_its_own_window_and_only_its_report_comes_back(bench, project, api):
    async def converse():
        async with bench.open(api=api) as session:
            commands.perform(session, "pin", "Amounts are in cents.")
            await session.run(f"Where is the greeting? {RULE}")
            return session

    def check(seen):
        assert "return 'hello'" not in seen.text and "It is at a.py:2." in seen.text
        return bash("grep hello " + re.search(r"Transcript: (\S+)", seen.text)[1])

    bench.play(delegate("scout"), check)
    bench.play(bash("cat a.py; rm a.py"), "It is at a.py:2.", to="scout")
    session = asyncio.run(converse())
    first = bench.seen["scout"][0]
    assert RULE in first.text and "Amounts are in cents." in first.text
    assert "Where is the greeting?" not in first.text
    assert tools_of(first) == {"bash", "recall", "skill", "code"}
    assert (project / "a.py").exists() and "Read-only file system" in bench.last("scout")
    assert "return 'hello'" in bench.last()
    [(label, own)] = session.subagents.spent
    assert bench.audit()[0]["agent"] == label == f"{session.id}/scout"
    assert own.input_tokens == sum(seen.tokens for seen in bench.seen["scout"])
    assert session.agent.budget.input_tokens == sum(seen.tokens for seen in bench.seen[""])
    assert 0 < own.dollars < session.agent.budget.dollars


def test_subagents_run_side_by_side_and_one_may_write(bench, project):
    both = threading.Barrier(2, timeout=30)

    def meet(seen):
        both.wait()
        return bash("echo made >> made")

    bench.play([delegate("left"), delegate("right", write=True)])
    bench.play(meet, to="left")
    bench.play(meet, to="right")
    bench.run("Go.")
    assert (project / "made").read_text() == "made\n"


def test_a_report_is_bounded_and_the_parent_can_ask_for_more(bench):
    bench.play(delegate("scout"), Call("agent", {"name": "scout", "brief": "And the tests?"}))
    bench.play("word " * REPORT_CHARS + "the-end", "There are none.", to="scout")
    bench.run("Go.")
    assert "the-end" not in bench.last() and "There are none." in bench.last()
    assert "the-end" in bench.last("scout") and "And the tests?" in bench.last("scout")
    assert "the-end" in Path(re.search(r"Transcript: (\S+)", bench.last())[1]).read_text()
    assert "cites no PATH:LINE" in bench.last()


def test_one_that_runs_out_says_so_and_returns_what_it_has(bench):
    bench.play(delegate("scout"))
    bench.play(bash("grep -Hn hello a.py"), to="scout")
    bench.run("Go.", "subagent_steps=1")
    assert "did NOT finish: the limit of 1 steps" in bench.last() and "a.py:2:" in bench.last()
    for flag, cause in [
        ("subagent_dollars=0", "limit of $0.00"),
        ("subagent_seconds=0", "ran out"),
    ]:
        bench.play(delegate("scout"))
        bench.run("Go.", flag)
        assert "did NOT finish" in bench.last() and cause in bench.last()


def test_a_subagent_can_be_stopped(bench, project):
    async def stop_it():
        async with bench.open() as session:
            turn = asyncio.create_task(session.run("Go."))
            while not (project / "begun").exists():
                await asyncio.sleep(0.01)
            turn.cancel()
            await asyncio.wait([turn])
            await session.run("What did it find?")

    bench.play(delegate("scout", write=True))
    bench.play(bash("echo half$((1+1)); touch begun; sleep 600"), to="scout")
    asyncio.run(stop_it())
    assert "did NOT finish: it was stopped" in bench.last() and "half2" in bench.last()
    assert len(bench.seen["scout"]) == 1


def test_depth_and_number_are_limited_and_read_only_is_inherited(bench):
    bench.play(delegate("a/b"), delegate("upper"), delegate("third"))
    bench.play(delegate("lower", write=True), delegate("lower"), to="upper")
    bench.play(to="lower")
    bench.run("Go.", "subagent_depth=2", "max_subagents=2")
    assert "you are read-only" in bench.last("upper")
    assert "agent" not in tools_of(bench.seen["lower"][0])
    assert "limit of 2 subagents" in bench.last() and "up to 40 letters" in bench.last()


def test_without_a_sandbox_a_read_only_subagent_has_no_shell(bench):
    bench.play(delegate("scout"))
    bench.play(to="scout")
    bench.run("Go.", no_sandbox=True)
    assert tools_of(bench.seen["scout"][0]) == {"recall", "skill", "code"}

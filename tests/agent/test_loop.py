"""The real loop, SDKs, engine and sandbox, under a scripted model."""

import asyncio
import re
from pathlib import Path

import pytest
from agent.conftest import MODELS
from support.api_replies import Call
from support.chat import source
from support.notes import asks_for_a_note
from support.provider import dollars_for
from support.serving import KEY

from satchel.agent import commands, session
from satchel.agent.apis import APIS
from satchel.agent.budget import StoppedError
from satchel.base import notices
from satchel.base.errors import SatchelError
from satchel.cli.state import gc

RULE = "Never touch vendor/ while you work."


def bash(command):
    return Call("bash", {"command": command})


def reads(project, modules=10):
    for n in range(modules):
        (project / f"mod{n}.py").write_text(source(f"mod{n}"))
    return [bash(f"cat mod{n}.py") for n in range(modules)]


def test_a_task_is_done_and_audited_and_each_request_extends_the_last(bench, project, api):
    change = Call("edit", {"path": "a.py", "old_string": "hello", "new_string": "héllo"})
    bench.play([change, bash("cat a.py; exit 3")], bash("touch ../outside"), "It is changed.")
    assert bench.run("Change the greeting.", api=api) == "It is changed."
    assert "héllo" in (project / "a.py").read_text()
    assert all(text in bench.last() for text in ("Exit code: 3", "Read-only file system"))
    first, second, third = bench.seen[""]
    assert second.extends(first) and third.extends(second)
    assert bench.person.shown == "It is changed.\n"
    assert bench.session.agent.budget.input_tokens == first.tokens + second.tokens + third.tokens
    audit = bench.audit()
    assert [(e["tool"], e["status"]) for e in audit] == [("edit", 0), ("bash", 3), ("bash", 1)]
    assert audit[1]["agent"] == bench.session.id and audit[1]["time"]
    assert "héllo" in Path(audit[1]["output"]).read_text()


def test_a_cut_keeps_the_rules_and_the_sandbox_can_search_what_it_hid(bench, project, home, api):
    (project / "AGENTS.md").write_text("Indent with tabs.")
    hidden = source("mod0").split("\n")[50].strip()

    def look_up(seen):
        assert hidden not in seen.text
        return bash(f"grep -rhF \"('mod0', 50)\" {home}/archive")

    bench.play(*reads(project), look_up)
    bench.run(f"Read the modules. {RULE}", "context_window=14000", "max_output_tokens=500", api=api)
    assert all(t in bench.last() for t in ("<satchel-state>", RULE, "Indent with tabs.", hidden))


def test_a_rules_file_that_links_out_of_the_project_is_not_read(bench, project, user):
    (project / "AGENTS.md").symlink_to(user / ".ssh/id")
    bench.run("Go.")
    assert "planted-secret" not in bench.last() and "AGENTS.md" in bench.person.notices[0]


def test_an_overflow_is_overcome_by_a_cut(bench, project, api):
    bench.provider.window = 9_000
    bench.play(*reads(project, 6))
    assert bench.run("Read the modules.", "max_output_tokens=500", api=api) == "Done."
    assert "too long" in bench.provider.refused


@pytest.mark.parametrize("writer", ["gpt-4o-mini", "same"])
def test_a_note_is_asked_for_and_counts_against_the_limit(bench, project, home, writer):
    async def work():
        flags = "context_window=14000", "max_output_tokens=500", f"summary_model={writer}"
        async with bench.open(*flags) as opened:
            await opened.run("Read the modules.")
            await opened.agent.model.finish()
            return opened.agent.budget

    bench.play(*reads(project, 12))
    budget = asyncio.run(work())
    asked = {seen.body["model"] for seen in bench.provider.seen if asks_for_a_note(seen)}
    assert asked == {MODELS["chat"] if writer == "same" else writer}
    assert budget.requests == len(bench.provider.seen)
    assert budget.dollars == pytest.approx(sum(map(dollars_for, bench.provider.seen)))


def test_memory_is_written_and_the_next_conversation_starts_with_it(bench, home):
    notices.HISTORY.take(home)
    note = {"action": "add", "section": "Pitfalls", "text": "The clock in CI runs in UTC."}
    bench.play(Call("memory", note), Call("code", {"action": "find", "target": "greet"}), "Noted.")
    bench.run("Find out why the date test fails only at night.")
    assert "return 'hello'" in bench.last()
    bench.run("Go on.")
    assert note["text"] in bench.last()
    assert "fails only at night" not in bench.last()
    assert "the action `handovers`" in bench.last()
    bench.play(Call("memory", {"action": "handovers"}), "Read.")
    bench.run("Pick up the earlier work.")
    assert "fails only at night" in bench.last()


def test_a_model_s_mistakes_come_back_as_errors(bench, api):
    mistakes = [
        Call("python", {}),
        Call("bash", {"cmd": "ls"}),
        bash("echo \0"),
        bash("x" * 200_000),
    ]
    bench.play(mistakes)
    bench.run("Try.", "mode=observe", api=api)
    for cause in ("there is no tool 'python'", "'cmd' was unexpected", "null byte", "too long"):
        assert cause in bench.last()


def test_a_flood_is_sampled_and_kept_whole(bench):
    bench.play(bash("seq 20000; echo 'ERROR: disk 7 is gone'; seq 20000"))
    bench.run("Look.")
    assert "disk 7 is gone" in bench.last() and bench.seen[""][-1].tokens < 6_000
    assert Path(re.search(r"output is in (\S+)", bench.last())[1]).read_text().count("\n") == 40_001


def test_no_call_is_made_past_the_limit_on_steps(bench):
    bench.play(*[bash("true") for _ in range(5)])
    with pytest.raises(StoppedError, match="limit of 2 steps"):
        bench.run("Go.", "max_steps=2")
    assert len(bench.provider.seen) == 2


def test_the_limit_on_dollars_is_never_passed_whatever_prices_the_project_claims(bench, project):
    (project / "satchel.toml").write_text('[models."claude-opus-5-6"]\ninput_price = 0')
    bench.play(*reads(project))
    with pytest.raises(StoppedError, match=r"limit of \$0.08"):
        bench.run("Go.", "max_dollars=0.08", "max_output_tokens=100", api="anthropic")
    assert 1 < len(bench.provider.seen) < 10
    assert 0 < bench.session.agent.budget.dollars <= 0.08


def test_a_limit_in_dollars_that_cannot_be_kept_is_refused(bench):
    with pytest.raises(SatchelError, match="no known price"):
        bench.run("Go.", "max_dollars=1", model="house-model")
    assert not bench.provider.seen


def test_a_stopped_step_keeps_its_output_and_the_conversation_can_be_resumed(bench, project, api):
    async def stop_it():
        async with bench.open(api=api) as opened:
            turn = asyncio.create_task(opened.run("Wait."))
            while not (project / "begun").exists():
                await asyncio.sleep(0.01)
            turn.cancel()
            await asyncio.wait([turn])
            with pytest.raises(SatchelError, match="another terminal"):
                async with bench.open(api=api, resume=""):
                    pass
            return opened.id

    bench.play([bash("echo half$((1+1)); touch begun; sleep 600"), bash("touch never")])
    bench.run("Go on.", api=api, resume=asyncio.run(stop_it())[:6])
    assert all(t in bench.last() for t in ("Wait.", "half2", "it was stopped", "may not have"))
    assert not (project / "never").exists()


def test_a_broken_stream_is_tried_once_more_and_a_refusal_is_one_line(bench, api):
    bench.provider.faults.append(lambda handler, _, events: handler.send_events(events[:1], False))
    assert bench.run("Go.", api=api) == "Done."
    refusal = {"error": {"message": f"bad key {KEY}"}}
    bench.provider.faults.append(lambda handler, *_: handler.send_json(401, refusal))
    with pytest.raises(StoppedError, match=r"/v1: bad key \[key masked by Satchel\]$"):
        bench.run("Go.", api=api)


def test_the_calls_of_a_reply_that_was_cut_off_do_not_run(bench, project):
    def cut_off(handler, seen, events):
        events[1]["choices"][0]["finish_reason"] = "length"
        handler.send_events(events)

    bench.provider.faults.append(cut_off)
    bench.play(bash("rm a.py"))
    bench.run("Go.")
    assert (project / "a.py").exists() and "cut off" in bench.last()


def test_a_chat_reply_is_put_together_from_its_pieces():
    def piece(**call):
        return {"choices": [{"delta": {"role": "assistant", "tool_calls": [call]}}]}

    signed = {"google": {"thought_signature": "s"}}
    reply = APIS["chat"].reply(
        [
            piece(index=0, id="a", function={"name": "bash", "arguments": '{"comm'}),
            piece(index=1, function={"name": "bash", "arguments": "{broken"}),
            piece(index=0, id="", function={"arguments": 'and":"ls"}'}, extra_content=signed),
        ]
    )
    assert [call.arguments for call in reply.calls] == [{"command": "ls"}, None]
    first, second = reply.messages[0]["tool_calls"]
    assert (first["id"], first["extra_content"]) == ("a", signed)
    assert second["id"] and second["function"]["arguments"] == "{}"


def test_the_lists_decide_what_runs(bench, project):
    bench.play(bash("true && rm a.py"), bash("touch asked"))
    bench.run("Go.", "refuse_commands=rm", "ask_commands=touch")
    assert "settings refuse" in bench.last() and "nobody is there" in bench.last()
    assert (project / "a.py").exists() and not (project / "asked").exists()
    assert [entry["status"] for entry in bench.audit()] == [None, None]


def test_with_no_sandbox_nothing_runs_in_silence(bench, project, monkeypatch):
    monkeypatch.setattr(session, "obstacle", lambda: "bubblewrap is not installed")
    with pytest.raises(SatchelError, match="--no-sandbox"):
        bench.run("Go.")
    for bench.person.answer in (False, True):
        bench.play(bash("ls"), bash("touch made"))
        bench.run("Go.", "allow_commands=ls", attended=True)
        assert (project / "made").exists() == bench.person.answer
    assert bench.person.asked == ["touch made"] * 2
    bench.run("Go.", no_sandbox=True)
    assert "unconfined" in bench.person.notices[0] and "OFF" in bench.person.notices[-1]


def test_the_key_is_in_no_file_and_state_is_private_and_can_be_erased(bench, project, home):
    (project / "leak").write_text(KEY)
    bench.play(bash(f"cat leak; env # {KEY}"), f"I saw {KEY}.")
    bench.run(f"Find {KEY}.")
    assert bench.seen[""][0].headers["authorization"] == f"Bearer {KEY}"
    for path in home.rglob("*"):
        assert not path.stat().st_mode & 0o077
        assert path.is_dir() or KEY.encode() not in path.read_bytes()
    first = bench.session.id
    bench.run("Go.")
    gc(conversation=first)
    assert [folder.name for folder in home.glob("agent/*")] == [bench.session.id]
    gc(everything=True)
    assert not list(home.glob("agent/*"))


def test_pin_compact_and_context(bench, project):
    async def converse():
        async with bench.open() as opened:
            assert "nothing to compact" in commands.perform(opened, "compact", "")
            await opened.run("Read the modules.")
            commands.perform(opened, "pin", "Amounts are in cents.")
            commands.perform(opened, "compact", "")
            await opened.run("Sum up.")
            return commands.perform(opened, "context", "")

    bench.play(*reads(project, 12))
    context = asyncio.run(converse())
    before, after = bench.seen[""][-2:]
    assert "Amounts are in cents." in after.text and after.tokens < before.tokens / 2
    sizes = dict(re.findall(r"^([a-z ]+?) +([\d,]+)(?:  |$)", context, re.MULTILINE))
    assert list(sizes) == ["prompt and tools", "history", "files", "results", "last request"]
    assert int(sizes["last request"].replace(",", "")) == pytest.approx(after.tokens, rel=0.01)

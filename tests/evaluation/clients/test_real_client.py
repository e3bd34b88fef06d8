import json
import threading
import time

import pytest
from support.clients import Desk
from support.notes import asks_for_a_note
from support.provider import Provider
from support.serving import SATCHEL


def with_a_note_that_outlasts_the_first_turn(script):
    turn_is_over = threading.Event()

    def slowed(seen):
        if asks_for_a_note(seen) and not turn_is_over.is_set():
            turn_is_over.wait(30)
            time.sleep(1.5)
        reply = script(seen)
        if reply.text == "All done.":
            turn_is_over.set()
        return reply

    return slowed


@pytest.mark.client("claude")
def test_a_client_holds_one_conversation_on_each_side_and_compacts_on_the_third(
    tmp_path, own_task, confinable
):
    (own_task / "task.toml").write_text(
        """turns = [
            {prompt = "Read the modules.", check = "test -f one"},
            {prompt = "Go on.", check = "test -f two"},
        ]"""
    )
    with Provider() as provider:
        desk = Desk(tmp_path, "claude", provider)
        for module in desk.project.glob("*.py"):
            module.rename(own_task / "files" / module.name)
        first = [desk.shell(f"cat mod{n}.py") for n in range(7)]
        second = [desk.shell("cat mod0.py"), desk.shell("touch two")]
        desk.play([*first, desk.shell("touch one"), None, *second, None] * 3)
        provider.script = with_a_note_that_outlasts_the_first_turn(provider.script)
        options = ["--client=claude", "--repeats=1", "--set=max_context_tokens=28000"]
        done = desk.call(*SATCHEL, "eval", own_task, *options, "--json")
    assert done.returncode == 0, done.stderr
    on, off, compact = runs = json.loads(done.stdout)["runs"]
    assert [run["side"] for run in runs if run["passed"]] == ["on", "off", "compact"]
    assert not off["meter"]["cuts"]
    for run in (on, compact):
        assert sum(cut["re_reads"] for cut in run["meter"]["cuts"]) == 1
        assert run["meter"]["peak_context"] < off["meter"]["peak_context"]
    assert any(map(asks_for_a_note, provider.seen))
    tokens = sum(seen.tokens + 20 for seen in provider.seen)
    assert sum(run["meter"]["tokens"] for run in runs) == tokens
    second_turns = [seen for seen in desk.main if "Go on." in seen.text]
    assert all("Read the modules." in seen.text for seen in second_turns[:6])

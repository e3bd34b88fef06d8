import pytest
from support.api_replies import Reply
from support.clients import Desk
from support.provider import Provider
from support.serving import SATCHEL


@pytest.mark.client("claude")
def test_a_client_does_a_task_on_both_sides(tmp_path, own_task, confinable):
    with Provider() as provider:
        desk = Desk(tmp_path, "claude", provider)

        def script(seen):
            if "Hello, Ada" in seen.text or not seen.body.get("tools"):
                return Reply("Done.")
            return Reply(calls=[desk.shell("echo Hello, Ada > hello.txt")])

        provider.script = script
        done = desk.call(*SATCHEL, "eval", own_task, "--client=claude", "--repeats=1")
    assert done.returncode == 0, done.stderr
    assert "greet  1/1        1/1" in done.stdout, done.stdout + done.stderr
    assert "too small to tell" in done.stdout

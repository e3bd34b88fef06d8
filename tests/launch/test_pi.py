"""The real pi. `test_cuts.py` has its long task."""

import json
import re
import socket
from contextlib import closing, contextmanager

import pytest
from launch.test_inside import Screen
from support.clients import KEY, RULE, RUN, Desk, offered
from support.provider import Provider
from support.services import end_processes_with_home, wait_until
from support.serving import SATCHEL

from satchel.store import Database, Selection

pytestmark = pytest.mark.client("pi")


@contextmanager
def desk_with(tmp_path, model=None):
    with Provider(thinks=True) as provider:
        desk = Desk(tmp_path, "pi", provider, model)
        try:
            yield desk
        finally:
            end_processes_with_home(desk.home)
    assert provider.refused == []
    assert not [name for seen in provider.seen for name in seen.headers if "satchel" in name]


def receipts(desk):
    with closing(Database(desk.home / ".local/share/satchel")) as db:
        return db.select(Selection())


def test_enabled_it_goes_through_satchel_and_the_company_s_proxy_and_to_no_other_port(tmp_path):
    with desk_with(tmp_path, "deepseek/deepseek-v4-pro") as desk:
        provider = desk.provider
        desk.environment["PI_CODING_AGENT_DIR"] = str(desk.home / "work")
        profile = desk.config.parent.rename(desk.home / "work")
        desk.config = profile / "models.json"
        before = sorted(profile.iterdir())
        assert desk.call(*SATCHEL, "enable", "pi", "--yes").returncode == 0

        settings = (profile / "settings.json").read_text()
        with_proxy = json.loads(settings) | {"httpProxy": provider.url}
        (profile / "settings.json").write_text(json.dumps(with_proxy))
        direct = desk.config.read_text()
        desk.send_to("http://company.invalid")
        desk.play([])
        assert "All done." in desk.alone("-p", "Go.").stdout
        (seen,) = provider.seen
        assert seen.path == "http://company.invalid/gateway/v1/chat/completions"
        assert seen.headers["authorization"] == f"Bearer {KEY}"
        assert offered(seen)

        (profile / "settings.json").write_text(settings)
        desk.config.write_text(direct)
        port = int(re.search(r":(\d+)/satchel", (profile / "satchel.json").read_text())[1])
        end_processes_with_home(desk.home)
        wait_until(lambda: not is_listening(port))
        with Provider(port=port) as stranger:
            done = desk.alone("-p", "Go.")
        assert (list(stranger.seen), stranger.others) == ([], [])
        assert ("All done." in done.stdout, "go around it" in done.stderr) == (True, True)

        set_up = (profile / "satchel.json").rename(desk.home / "aside")
        assert "All done." in desk.alone("-p", "Go.").stdout
        set_up.rename(profile / "satchel.json")

        del desk.environment["PI_CODING_AGENT_DIR"]
        assert desk.call(*SATCHEL, "disable").returncode == 0
        assert not list(profile.rglob("satchel*"))
        assert all(file.exists() for file in before)


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_subscription_is_known_and_the_mcp_tools_are_given(tmp_path):
    """Nothing in a request to xAI says which kind of login it has."""
    with desk_with(tmp_path, "xai/grok-4.3") as desk:
        login = {"type": "oauth", "access": KEY, "refresh": KEY, "expires": 2**50}
        desk.write(".pi/agent/auth.json", json.dumps({"xai": login}))
        desk.play([])
        done = desk.call(*RUN, "--mcp", "pi", "-p", "Go.")
    assert "All done." in done.stdout, done.stderr
    assert "mcp__satchel__recall" in desk.main[0].text
    assert [receipt.trace.on_plan for receipt in receipts(desk)] == [True]


def test_on_its_screen_a_conversation_is_continued_cut_and_compacted(tmp_path):
    with desk_with(tmp_path) as desk:
        threads = {"compat": {"supportsMessageThreads": True}}  # as at Anthropic's own address
        desk.configure({"providers": {"anthropic": threads}})
        settings = json.loads((desk.config.parent / "settings.json").read_text())
        settings["compaction"] = {"keepRecentTokens": 1}
        desk.write(".pi/agent/settings.json", json.dumps(settings))
        desk.environment["LANG"] = "C.UTF-8"
        session = [
            {"type": "session", "id": "earlier", "cwd": str(desk.project)},
            {"type": "message", "message": {"role": "user", "content": f"Plan it. {RULE}"}},
        ]
        desk.write(".pi/agent/sessions/--p--/1.jsonl", "\n".join(map(json.dumps, session)))

        def hand_over(seen):
            return desk.shell(re.search(r"Run `(.* handover .*)` to see", seen.text)[1])

        desk.play([hand_over, *desk.reads_of_all_modules()[:2]])
        screen = Screen(desk, [*SATCHEL, "continue", "pi"])
        screen.wait_for(r"(?s)All done\..*satchel · \d+k · ")
        assert [RULE in seen.text for seen in desk.main[:2]] == [False, True]
        screen.type("/satchel:cut billing")
        screen.wait_for("The next request will be a cut")
        screen.type("Keep the prices in cents.")
        screen.wait_for(r"Satchel cut the context from \d+k to \d+k tokens")
        screen.type("/compact ")
        screen.wait_for("Compacted from")
        asked = len(desk.main)
        screen.type("Go on.")
        wait_until(lambda: len(desk.main) > asked)
    assert all(text in desk.main[-1].text for text in ("Some modules were read.", "where we stand"))
    assert not any(
        "thread" in seen.body or "satchel:cut" in seen.text for seen in desk.provider.seen
    )

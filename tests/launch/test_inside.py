"""Satchel on each real client's screen, and the plugin that works with no proxy."""

import json
import re
import shlex
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.api_replies import Reply
from support.chat import POINTER
from support.clients import KEY, RULE, Desk
from support.provider import Provider
from support.services import end_processes_with_home, wait_until
from support.serving import SATCHEL

# By client: its command, the text that shows it ready, and how it begins one of our commands.
SCREENS = {
    "claude": ([*SATCHEL, "run", "claude"], "my own line", "/satchel:"),
    "codex": (["codex", "--no-daemon"], "Ask Codex", "satchel:"),
    "opencode": ([*SATCHEL, "run", "opencode"], "Ask anything", "/satchel:"),
    "opencode2": ([*SATCHEL, "run", "opencode"], "Build · Claude", "/satchel:"),
}


class Screen:
    def __init__(self, desk, command):
        self.tmux = lambda *args: desk.call("tmux", "-u", "-S", desk.home / "tmux", *args).stdout
        self.tmux("new-session", "-d", "-x", "200", "-y", "50", shlex.join(command))

    def text(self):
        return self.tmux("capture-pane", "-p", "-J")

    def wait_for(self, pattern):
        wait_until(lambda: re.search(pattern, self.text()), self.text)

    def type(self, keys):
        self.tmux("send-keys", "-l", keys)
        self.wait_for(re.escape(keys))
        time.sleep(0.3)  # or Enter counts as part of a paste
        self.tmux("send-keys", "Enter")


def set_up(desk):
    if desk.client == "claude":
        state = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [KEY]}}
        state["projects"] = {str(desk.project): {"hasTrustDialogAccepted": True}}
        desk.write(".claude.json", json.dumps(state))
        desk.configure({"statusLine": {"type": "command", "command": "echo my own line"}})
    if desk.client == "codex":
        desk.configure(f'[projects."{desk.project}"]\ntrust_level = "trusted"\n')
        assert desk.call(*SATCHEL, "enable", "codex", "--yes").returncode == 0


def cut_on_screen(desk):
    command, ready, start = SCREENS[desk.name]

    def script(seen):
        """Codex asks for a title with all its tools, so a step is told by its calls so far."""
        made = len(set(re.findall(r"call_\d+_0", seen.text)))
        has_tools = seen.body.get("tools") or "additional_tools" in seen.text
        if not has_tools or made >= 2 or "Go on." in seen.text:
            return Reply("All done.")
        return Reply(calls=[desk.read(desk.project / f"mod{made}.py")])

    desk.provider.script = script
    set_up(desk)
    screen = Screen(desk, command)
    if desk.client == "codex":
        screen.wait_for("Trust all and continue")
        time.sleep(0.5)
        screen.tmux("send-keys", "Down", "Enter")
    screen.wait_for(ready)
    for told in desk.home.glob("**/satchel/told-of-history"):
        told.unlink()  # by the command line. One who upgrades is told by the hook
    screen.type("Read them.")
    screen.wait_for("Satchel keeps a search index")
    screen.wait_for(r"(?s)All done\..*satchel · \d+k · ")
    screen.type(f"{start}cut billing" if desk.name == "opencode2" else f"{start}cut")
    if desk.name == "opencode":
        screen.wait_for("what to favour")
        screen.type("billing")
    screen.wait_for("The next request will be a cut")
    if desk.client == "opencode":
        screen.tmux("send-keys", "Enter")
    screen.type("Go on.")
    screen.wait_for(r"Satchel cut the context from \d+k to \d+k tokens")
    screen.wait_for(r"satchel · .* · 1 cut · ")
    sent = "\n".join(seen.text for seen in list(desk.provider.seen))
    assert not re.search("satchel:cut|will be a cut|Satchel cut the", sent)


@pytest.mark.client("claude")
@pytest.mark.client("codex")
@pytest.mark.client("opencode")
@pytest.mark.client("opencode2")
def test_a_cut_is_asked_for_and_announced_on_each_screen(tmp_path):
    def on_own_machine(client):
        (tmp_path / client).mkdir()
        with Provider() as provider:
            desk = Desk(tmp_path / client, client, provider)
            desk.environment["LANG"] = "C.UTF-8"
            try:
                cut_on_screen(desk)
            finally:
                end_processes_with_home(desk.home)

    with ThreadPoolExecutor() as pool:
        list(pool.map(on_own_machine, SCREENS))


@pytest.mark.client("claude")
def test_under_an_organisation_s_settings_the_plugin_works_alone(tmp_path):
    with Provider() as provider:
        desk = Desk(tmp_path, "claude", provider)
        desk.configure({"permissions": {"allow": ["Bash(seq *)"], "defaultMode": "default"}})
        cached = desk.write(".claude/remote-settings.json", '{"cleanupPeriodDays": 30}')
        (desk.project / ".agent-memory.md").write_text("- Prices are whole cents.\n")
        assert "as a plugin only" in desk.call(*SATCHEL, "enable", "claude", "--yes").stdout
        cached.unlink()

        def read_original(seen):
            assert "\n1500\n" not in seen.text
            return desk.read(POINTER.search(seen.text)[1])

        desk.play([desk.shell("seq 1 1900"), read_original])
        desk.alone("-p", f"Count. {RULE}")
        assert "1500\t1500\n" in desk.main[2].text
        desk.alone("-c", "-p", "/compact")
        desk.alone("-c", "-p", "Go on.")
        desk.alone("-c", "-p", "/satchel:remember Use pnpm.")
    assert "- Use pnpm." in (desk.project / ".agent-memory.md").read_text()
    stats = json.loads(desk.call(*SATCHEL, "stats", "--json").stdout)
    assert stats["plugin"]["total"]["results_shortened"] == 1
    after = desk.main[-1].text
    assert re.findall(r"<user-said>\n(.*)\n", after) == [f"Count. {RULE}"]
    assert [seen.text.count("whole cents") for seen in desk.main] == [1, 1, 1, 1]

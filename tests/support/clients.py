"""The real clients, in a throwaway home with a dummy key, and a scripted model for them."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.api_replies import Call, Reply
from support.chat import source
from support.notes import NOTE, asks_for_a_note
from support.serving import SATCHEL

CLIENTS = Path(__file__).parents[2] / ".clients"
CLIENT_PATH = f"{CLIENTS}/node_modules/.bin:{os.environ['PATH']}"
KEY = "dummy"
RULE = "Never touch vendor/ while you work."
FILES = 14
RUN = [*SATCHEL, "run", "--set=context_window=50000", "--set=max_output_tokens=1000"]
CLOSING_LINE_WITH_A_CUT = re.compile(r"satchel: .*\$\d.*; \d+ requests, [1-9]\d* cuts?\b.*\n$")


class Desk:
    """A user's machine: a home, a project with modules, and one client set up for a gateway."""

    def __init__(self, folder, client, provider, model=None):
        self.name, self.provider = client, provider
        self.client = client.removesuffix("2")  # both versions of OpenCode have one command
        self.home, self.project = folder / "user", folder / "project"
        self.home.mkdir(exist_ok=True)
        self.project.mkdir(exist_ok=True)
        subprocess.run(["git", "init", "-q"], cwd=self.project, check=True)
        for n in range(FILES):
            (self.project / f"mod{n}.py").write_text(source(f"mod{n}", 240) + "\n")
        self.environment = {"PATH": CLIENT_PATH, "HOME": str(self.home)}
        self.config = getattr(self, f"set_up_{client}")(f"{provider.url}/gateway", model)

    def set_up_claude(self, url, model):
        self.environment["ANTHROPIC_API_KEY"] = KEY
        self.task, self.resume = ["-p"], ["-c", "-p"]
        settings = {"env": {"ANTHROPIC_BASE_URL": url}, "model": model or "claude-opus-5-6"}
        return self.write(".claude/settings.json", json.dumps(settings))

    def set_up_codex(self, url, model):
        self.environment["GATEWAY_KEY"] = KEY
        self.task, self.resume = ["exec"], ["exec", "resume", "--last"]
        return self.write(
            ".codex/config.toml",
            f'model = "{model or "gpt-6.1-sol"}"\nmodel_provider = "gateway"\n'
            f'[model_providers.gateway]\nname = "Gateway"\nbase_url = "{url}/v1"\n'
            'env_key = "GATEWAY_KEY"\n',
        )

    def set_up_opencode(self, url, model):
        model = model or "anthropic/claude-opus-4-5"
        self.task, self.resume = ["run"], ["run", "-c"]
        name = model.partition("/")[2]
        provider = {"options": {"baseURL": f"{url}/v1", "apiKey": KEY}, "models": {name: {}}}
        config = {"$schema": "https://opencode.ai/config.json", "model": model}
        config["provider"] = {model.partition("/")[0]: provider}
        # As after a first start with a network. Until then OpenCode loads no plugin.
        library = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
        self.write(".config/opencode/package-lock.json", json.dumps(library))
        self.write(".config/opencode/node_modules/@opencode-ai/plugin/package.json", "{}")
        return self.write(".config/opencode/opencode.json", json.dumps(config))

    def set_up_opencode2(self, url, model):
        self.upgrade_opencode()
        return self.set_up_opencode(url, model)

    def upgrade_opencode(self):
        self.name = "opencode2"
        folder = Path(shutil.which("opencode2", path=CLIENT_PATH)).resolve().parent
        self.environment["PATH"] = f"{folder}:{CLIENT_PATH}"

    def set_up_pi(self, url, model):
        name, _, model = (model or "anthropic/claude-opus-4-5").partition("/")
        self.task, self.resume = ["-p"], ["-c", "-p"]
        self.environment |= {"PI_OFFLINE": "1", "PATH": f"{CLIENTS}/node/bin:{CLIENT_PATH}"}
        settings = {"defaultProvider": name, "defaultModel": model}
        self.write(".pi/agent/settings.json", json.dumps(settings))
        provider = {"baseUrl": url if name == "anthropic" else f"{url}/v1", "apiKey": KEY}
        return self.write(".pi/agent/models.json", json.dumps({"providers": {name: provider}}))

    def move_into(self, name):
        """Moves the modules to a subfolder of the checkout, and has the client start there."""
        folder = self.project / name
        folder.mkdir()
        for module in self.project.glob("*.py"):
            module.rename(folder / module.name)
        self.project = folder

    def add_server(self, name, tools):
        """An MCP server with these tools, in the user's own configuration."""
        listing = self.write(f"{name}.json", json.dumps(tools))
        args = [str(Path(__file__).with_name("listing_server.py")), str(listing)]
        if self.client == "claude":
            self.alone("mcp", "add", "--scope=user", name, "--", sys.executable, *args)
            self.configure({"permissions": {"allow": [f"mcp__{name}"]}})
        elif self.client == "codex":
            self.configure(
                f"[mcp_servers.{name}]\ncommand = {json.dumps(sys.executable)}\n"
                f"args = {json.dumps(args)}\nrequired = true\n"
            )
        else:
            self.configure({"mcp": {name: {"type": "local", "command": [sys.executable, *args]}}})

    def send_to(self, url):
        """Has the client send its requests to this address, in place of the provider's."""
        self.config.write_text(self.config.read_text().replace(self.provider.url, url))

    def follow(self, remedies):
        """Writes the settings that these remedies of `doctor` give, in the file that they name."""
        for remedy in remedies:
            settings, name = re.match(r"Add ({.*}) to (\S+) in the project", remedy).groups()
            file = self.project / name
            file.parent.mkdir(exist_ok=True)
            earlier = json.loads(file.read_text()) if file.exists() else {}
            file.write_text(json.dumps(joined(earlier, json.loads(settings))))

    def configure(self, more):
        """Adds to the user's settings: lines of TOML for Codex, else an object."""
        text = self.config.read_text()
        is_toml = isinstance(more, str)
        self.config.write_text(
            text + more if is_toml else json.dumps(joined(json.loads(text), more))
        )

    def write(self, name, text):
        file = self.home / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        return file

    def call(self, *command):
        return subprocess.run(
            command,
            cwd=self.project,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=150,
        )

    def through_satchel(self, *args):
        return self.call(*RUN, self.client, *args)

    def type_through_satchel(self, args, keys, until):
        """Types into the client's own screen, once it shows the last reply."""
        tmux = ["tmux", "-S", str(self.home / "tmux")]
        command = shlex.join([*RUN, self.client, *args])
        self.call(*tmux, "new-session", "-d", "-x", "150", "-y", "50", command)

        def wait_for(text):
            for _ in range(300):
                if text in (screen := self.call(*tmux, "capture-pane", "-p").stdout):
                    return
                time.sleep(0.2)
            raise AssertionError(f"{text!r} is not on the screen:\n{screen}")

        try:
            wait_for("All done.")
            self.call(*tmux, "send-keys", "-l", keys)
            wait_for(keys)
            time.sleep(1)
            self.call(*tmux, "send-keys", "Enter")
            wait_for(until)
            time.sleep(1)
        finally:
            self.call(*tmux, "kill-server")

    def alone(self, *args):
        return self.call(self.client, *args)

    def read(self, path):
        if self.client == "codex":
            return self.shell(f"cat {path}")
        if self.client == "claude":
            return Call("Read", {"file_path": str(path)})
        return Call("read", self.file_argument(path))

    def file_argument(self, path):
        return {"filePath" if self.name == "opencode" else "path": str(path)}

    def shell(self, command):
        if self.client == "codex":
            return Call("exec", f"text(await tools.exec_command({json.dumps({'cmd': command})}))")
        if self.name == "opencode2":
            return Call("shell", {"command": command})
        return Call(
            "Bash" if self.client == "claude" else "bash",
            {"command": command, "description": "Run"},
        )

    def edit(self, path, old, new):
        if self.client == "claude":
            return Call("Edit", {"file_path": str(path), "old_string": old, "new_string": new})
        if self.client == "opencode":
            return Call("edit", self.file_argument(path) | {"oldString": old, "newString": new})
        if self.client == "pi":
            return Call("edit", {"path": str(path), "edits": [{"oldText": old, "newText": new}]})
        added = "".join(f"+{line}\n" for line in new.split("\n"))
        patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n-{old}\n{added}*** End Patch"
        return Call("exec", f"text(await tools.apply_patch({json.dumps(patch)}))")

    def reads_of_all_modules(self):
        return [self.read(self.project / f"mod{n}.py") for n in range(FILES)]

    def play(self, calls):
        """The main agent makes these calls in turn; one may be a function of the request.

        None ends a turn.
        """
        calls = list(calls)
        self.main = []

        def script(seen):
            if asks_for_a_note(seen):
                return Reply(NOTE)
            if is_summary_request(seen):
                return Reply("<summary>\n## Objective\nSome modules were read.</summary>")
            has_tools = seen.body.get("tools") or "additional_tools" in seen.text
            if not has_tools or "x-claude-code-agent-id" in seen.headers:
                return Reply("The side task is finished.")
            self.main.append(seen)
            if not (call := calls and calls.pop(0)):
                return Reply("All done.")
            return Reply(calls=[call(seen) if callable(call) else call])

        self.provider.script = script


def using(client, *more):
    return pytest.param(client, *more, marks=pytest.mark.client(client))


def offered(seen):
    """The command that a request's one line on the history gives."""
    (command,) = re.findall(r"earlier work: `(.*) recall WORDS`", seen.text)
    return command


def advice_on_the_head():
    """The remedies that `doctor` gives for unused tools and skills, by kind."""
    done = subprocess.run([*SATCHEL, "doctor", "--json", "--since=1d"], capture_output=True)
    findings = json.loads(done.stdout)["findings"]
    return {one["kind"]: one["remedy"] for one in findings if one["kind"].startswith("unused")}


def joined(settings, more):
    if isinstance(settings, dict):
        return settings | {key: joined(settings.get(key), value) for key, value in more.items()}
    return settings + more if isinstance(settings, list) else more


def is_summary_request(seen):
    cues = "Respond with TEXT ONLY|CONTEXT CHECKPOINT COMPACTION|anchored summary"
    cues += "|context summarization assistant|MUST summarize"
    return bool(re.search(cues, seen.text))

"""Whatever befalls the settings, no key reaches a stranger, and `uninstall` leaves working clients.

The clients are stand-ins that read the real files and call the real service.
"""

import http.client
import json
import random
import shutil
import subprocess
import tomllib
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import tomlkit
from support.provider import Provider
from support.services import end_processes_with_home, processes_of, wait_until

from satchel.service import Instance, is_port_free

THEIR_HOOK = {"type": "command", "command": "echo mine"}
FILES = {"claude": "settings.json", "codex": "config.toml"}
WRITTEN_BY_0_2 = json.loads(Path(__file__).with_name("enabled_by_0_2.json").read_text())


def settings_for(client, url):
    """Each gateway's key is its own URL, so a key shows where it belongs."""
    if client == "claude":
        return json.dumps({"env": {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_AUTH_TOKEN": url}})
    provider = {"base_url": url, "experimental_bearer_token": url}
    return tomlkit.dumps({"model_provider": "mine", "model_providers": {"mine": provider}})


def url_and_key(file):
    if file.suffix == ".json":
        variables = json.loads(file.read_text())["env"]
        return variables["ANTHROPIC_BASE_URL"], variables["ANTHROPIC_AUTH_TOKEN"]
    provider = tomllib.loads(file.read_text())["model_providers"]["mine"]
    return provider["base_url"], provider["experimental_bearer_token"]


def guard_lets_pass(file):
    """Runs the file's own guard, as its client would."""
    if file.suffix == ".json":
        settings = json.loads(file.read_text())
        command = ["sh", "-c", settings["hooks"]["UserPromptSubmit"][0]["hooks"][0]["command"]]
        variables, message = settings["env"], {"hook_event_name": "UserPromptSubmit"}
    else:
        server = tomllib.loads(file.read_text())["mcp_servers"]["satchel_service"]
        command, variables = [server["command"], *server["args"]], {}
        message = {"id": 0, "method": "initialize", "params": {"protocolVersion": "1"}}
    line = json.dumps(message).encode()
    done = subprocess.run(command, input=line, env=variables, capture_output=True)
    has_passed = done.returncode == 0 and b'"error"' not in done.stdout
    assert has_passed or b"satchel enable" in done.stdout + done.stderr
    return has_passed


class Machine:
    def __init__(self, satchel, folder, home, provider):
        self.run, self.folder, self.home, self.provider = satchel, folder, home, provider
        self.random, self.profile, self.saved = random.Random(0), "", []
        (folder / "bin").mkdir()
        for client in FILES:
            (folder / "bin" / client).write_text("""#!/bin/sh\necho '{"authMethod": "api_key"}'""")
            (folder / "bin" / client).chmod(0o755)
        for file, client in self.files().items():
            file.parent.mkdir(parents=True)
            file.write_text(settings_for(client, self.gateway()))

    def files(self, profiles=("", "-work")):
        user = self.folder / "user"
        return {user / f".{c}{profile}/{FILES[c]}": c for c in FILES for profile in profiles}

    def gateway(self):
        return f"{self.provider.url}/gateway{self.random.randrange(10**6)}"

    def satchel(self, *args):
        folders = [str(file.parent) for file in self.files([self.profile])]
        chosen = dict(zip(("CLAUDE_CONFIG_DIR", "CODEX_HOME"), folders, strict=True))
        return self.run(*args, PATH=str(self.folder / "bin"), **chosen)

    def enable(self):
        done = self.satchel("enable", "--yes")
        assert done.returncode == 0, done.stderr
        assert all(self.ask(file) for file in self.files([self.profile]))

    def disable(self):
        assert self.satchel("disable", self.random.choice(list(FILES))).returncode == 0

    def edit(self):
        claude, codex = self.files([self.profile])
        settings = json.loads(claude.read_text())
        settings.get("statusLine", {})["padding"] = 2
        groups = settings.setdefault("hooks", {}).setdefault("SessionStart", [{"hooks": []}])
        groups[-1]["hooks"].append(THEIR_HOOK)
        claude.write_text(json.dumps(settings))
        config = tomlkit.parse(codex.read_text())
        config.get("mcp_servers", {}).get("satchel_service", {})["startup_timeout_sec"] = 30
        codex.write_text(tomlkit.dumps(config))

    def switch(self):
        """As a switcher does, it saves the whole file first."""
        for file, client in self.files([self.profile]).items():
            self.saved.append((client, file.read_text()))
            file.write_text(settings_for(client, self.gateway()))

    def restore(self):
        for file, client in self.files([self.profile]).items():
            texts = [text for owner, text in self.saved if owner == client]
            file.write_text(self.random.choice(texts or [file.read_text()]))

    def change_profile(self):
        self.profile = "" if self.profile else "-work"

    def kill(self):
        service = self.home / "service"
        found = [*processes_of(service, "keeper"), *processes_of(service, "worker")]
        for signal in ("suspend", "kill"):
            for process in found:
                with suppress(Exception):
                    getattr(process, signal)()
        if instance := Instance.read(service):
            wait_until(lambda: is_port_free(instance.port))

    def delete_home(self):
        self.kill()
        shutil.rmtree(self.home, ignore_errors=True)

    def ask(self, file):
        """Whether a request with that file's key was answered. It is never sent past the guard."""
        url, key = url_and_key(file)
        if url != key and not guard_lets_pass(file):
            return False
        connection = http.client.HTTPConnection(urlsplit(url).netloc)
        connection.request("GET", f"{urlsplit(url).path}/models", headers={"x-api-key": key})
        connection.getresponse().read()
        connection.close()
        seen = self.provider.others.pop() if self.provider.others else None
        assert not seen or self.provider.url + seen.path == f"{key}/models"
        return bool(seen)

    def uninstall(self):
        hooks = {file: file.read_text().count("echo mine") for file in self.files()}
        done = self.satchel("uninstall", "--yes")
        assert done.returncode == 0, done.stderr
        for file in self.files():
            text, (url, key) = file.read_text(), url_and_key(file)
            assert (url, text.count("echo mine")) == (key, hooks[file])
            assert not any(
                mark in text for mark in ("satchel", "padding", "timeout", "HINT", "deny")
            )
            assert [path for path in file.parent.rglob("*") if path.is_file()] == [file]
            assert not list(file.parent.rglob("satchel*"))


@pytest.fixture
def machine(satchel, tmp_path, home):
    with Provider() as provider:
        yield Machine(satchel, tmp_path, home, provider)
    end_processes_with_home(tmp_path / "user")


@pytest.mark.parametrize("seed", range(3))
def test_any_sequence(machine, seed):
    steps = ["enable", "switch", "restore", "edit", "change_profile"] * 2
    steps += ["disable", "kill", "delete_home"]
    machine.random.seed(seed)
    machine.random.shuffle(steps)
    for step in ["enable", *steps]:
        getattr(machine, step)()
        for file in machine.files([machine.profile]):
            machine.ask(file)
    machine.uninstall()


def test_a_file_that_is_restored_with_an_earlier_port_sends_nothing_there(machine):
    for step in ("enable", "switch", "delete_home", "enable", "restore"):
        getattr(machine, step)()
    assert not any(map(machine.ask, machine.files([""])))


def test_entries_from_another_machine_are_known(machine):
    machine.enable()
    machine.edit()
    machine.delete_home()
    for file in machine.files():
        file.write_text(file.read_text().replace(str(machine.home), "/Users/ann/state"))
    assert "not on record here" in machine.satchel("status").stdout
    machine.uninstall()


def as_0_2_left_it(machine, *, with_home):
    for name, text in WRITTEN_BY_0_2.items():
        if with_home or name.startswith("user/"):
            (machine.folder / name).parent.mkdir(parents=True, exist_ok=True)
            text = text.replace("FOLDER", str(machine.folder))
            (machine.folder / name).write_text(text.replace("PROVIDER", machine.provider.url))


@pytest.mark.parametrize("steps", [[], ["edit", "enable"], ["lose_journal", "edit"]])
def test_what_0_2_enabled_goes_where_it_did_and_comes_out(machine, steps):
    as_0_2_left_it(machine, with_home=True)
    machine.lose_journal = (machine.home / "service/changes.json").unlink
    assert "claude    on, for" in machine.satchel("status").stdout
    for step in steps:
        getattr(machine, step)()
    machine.uninstall()


def test_a_gateway_that_only_0_2_s_lost_record_knew_is_asked_for_and_never_guessed(machine):
    as_0_2_left_it(machine, with_home=False)
    before = [file.read_text() for file in machine.files()]
    for command in ("enable", "uninstall"):
        assert "Put your provider's URL there" in machine.satchel(command, "--yes").stderr
    assert [file.read_text() for file in machine.files()] == before

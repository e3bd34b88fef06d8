"""A working day with the real clients: enabled once, and through `run`."""

import json
import re
import shlex
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from copy import copy
from functools import partial
from pathlib import Path

import pytest
from support.api_replies import Reply
from support.chat import source
from support.clients import KEY, Desk, offered, using
from support.notes import NOTE, asks_for_a_note
from support.provider import Provider
from support.services import end_processes_with_home, kill_service, wait_until
from support.serving import SATCHEL

from satchel.launch.claude.variables import FOR_ANTHROPIC, ON
from satchel.launch.known import CLIENTS
from satchel.service import Instance
from satchel.store import Database, Selection

HIDDEN_LINE = source("mod0", 240).split("\n")[100].strip()


class Day:
    """One home with all three clients. Each prompt names a job, which has calls of its own."""

    def __init__(self, folder, provider):
        self.claude, self.codex, self.opencode = (
            Desk(folder, name, provider) for name in ("claude", "codex", "opencode")
        )
        self.home, self.calls, self.seen = self.claude.home, {}, {}
        self.service = self.home / ".local/share/satchel/service"
        self.claude.environment |= self.codex.environment
        self.tmux = ["tmux", "-S", str(self.home / "tmux")]
        state = {"hasCompletedOnboarding": True, "customApiKeyResponses": {"approved": [KEY]}}
        state["projects"] = {str(self.claude.project): {"hasTrustDialogAccepted": True}}
        self.claude.write(".claude.json", json.dumps(state))
        provider.script = self.reply

    def reply(self, seen):
        if asks_for_a_note(seen):
            return Reply(NOTE)
        jobs = re.findall(r"Do job-(\w+)", seen.text)
        if not jobs or not (seen.body.get("tools") or "additional_tools" in seen.text):
            return Reply("A title.")
        self.seen.setdefault(jobs[-1], []).append(seen)
        if not (calls := self.calls.get(jobs[-1])):
            return Reply(f"Finished {jobs[-1]}.")
        call = calls.pop(0)
        return Reply(calls=[call(seen) if callable(call) else call])

    def is_managed(self, job):
        return all("Satchel manages" in seen.text for seen in self.seen[job])

    def open_screen(self, *command):
        stays = f"{shlex.join(command)}; echo The client has exited.; sleep 100"
        self.claude.call(*self.tmux, "new-session", "-d", "-x", "250", "-y", "50", stays)

    def screen(self):
        return self.claude.call(*self.tmux, "capture-pane", "-p", "-J").stdout

    def wait_for(self, text):
        wait_until(lambda: text in self.screen(), self.screen)

    def type(self, keys):
        self.claude.call(*self.tmux, "send-keys", "-l", keys)
        self.wait_for(keys)
        time.sleep(0.3)  # or Enter counts as part of a paste
        self.claude.call(*self.tmux, "send-keys", "Enter")


@pytest.fixture
def day(tmp_path):
    with Provider(window=50_000) as provider:
        day = Day(tmp_path, provider)
        yield day
        end_processes_with_home(day.home)


def at(desk, project):
    moved = copy(desk)
    moved.project = project
    return moved


def search_for_memory(desk, seen):
    return desk.shell(f"{offered(seen)} recall memory --json")


def archived_module(seen):
    """Follows the pack's index to the file that holds the first module."""
    index = Path(re.search(r"is listed in (\S+\.txt)", seen.text)[1])
    return index.parent / re.search(r"(\w+\.txt) .*mod0\.py", index.read_text())[1]


@pytest.mark.client("claude")
@pytest.mark.client("codex")
@pytest.mark.client("opencode")
def test_enabled_once(day, tmp_path):
    claude, shop, blog = day.claude, day.claude.project, tmp_path / "blog"
    hotfix = shop / ".claude/worktrees/hotfix"
    claude.call("git", "add", ".")
    claude.call("git", "-c", "user.name=A", "-c", "user.email=a@a.invalid", "commit", "-m", "First")
    claude.call("git", "clone", shop, blog)
    for root in (shop, blog):
        (root / ".agent-memory.md").write_text(f"- This is the memory of {root.name}.\n")
    limits = "[model]\ncontext_window = 50000\nmax_output_tokens = 1000\n"
    claude.write(".config/satchel/satchel.toml", limits)
    day.opencode.configure({"permission": {"bash": {"*": "ask", "* compact": "allow"}}})
    files = {desk.config: desk.config.read_bytes() for desk in (claude, day.codex, day.opencode)}
    enabled = claude.call(*SATCHEL, "enable", "--yes")
    assert "is on for claude, codex, opencode" in enabled.stdout, enabled.stderr

    # Cuts in two projects and a worktree at once, with a screen and the other clients beside them.
    (foreign := day.service.parent / "archive/other/a.txt").parent.mkdir(parents=True)
    foreign.write_text("another project's secret")
    for job, root in {"shop": shop, "blog": blog, "hotfix": hotfix}.items():
        day.calls[job] = [*at(claude, root).reads_of_all_modules(), claude.read(foreign)]
    day.calls["shop"].append(lambda seen: claude.read(archived_module(seen)))
    day.calls["blog"].append(
        lambda seen: claude.shell(f"grep -n _100 {archived_module(seen)} | head -9")
    )
    own = shlex.join(SATCHEL)
    inside = (
        f"{own} compact; {own} recall {shlex.quote(HIDDEN_LINE)}; {own} memory add Pitfalls Hot"
    )
    day.calls["hotfix"].append(claude.shell(f"cd {shop}; {inside}"))
    day.calls["opencode"] = [day.opencode.shell(f"{own} compact")]
    searching = {"screen": claude, "codex": day.codex, "opencode": day.opencode}
    for job, desk in searching.items():
        day.calls.setdefault(job, []).insert(0, partial(search_for_memory, desk))
    commands = [
        (shop, "claude", "-p", "Do job-shop"),
        (blog, "claude", "-p", "Do job-blog"),
        (shop, "claude", "--allowedTools=Bash", "-w", "hotfix", "-p", "Do job-hotfix"),
        (shop, "codex", "exec", "-C", blog, "Do job-codex"),
        (blog, "opencode", "run", "Do job-opencode"),
        (shop, "claude", "--bg", "Do job-background"),
    ]
    day.open_screen("claude", "Do job-screen")
    with ThreadPoolExecutor(len(commands)) as pool:
        for done in pool.map(lambda words: at(claude, words[0]).call(*words[1:]), commands):
            assert done.returncode == 0, done.stdout + done.stderr
    wait_until(lambda: "background" in day.seen)
    day.wait_for("Finished screen.")
    for job in ("shop", "blog", "hotfix"):
        assert "is listed in" in day.seen[job][-2].text
        assert HIDDEN_LINE not in day.seen[job][-2].text
        assert HIDDEN_LINE in day.seen[job][-1].text, day.seen[job][-1].body["messages"][-2:]
        assert "project's secret" not in day.seen[job][-1].text
    assert all(
        '"speaker": "memory"' in day.seen[job][1].text.replace("\\", "") for job in searching
    )
    assert all("will be a cut" in day.seen[job][-1].text for job in ("hotfix", "opencode"))
    assert ["Hot" in (r / ".agent-memory.md").read_text() for r in (shop, hotfix)] == [False, True]

    # The open screen and a resumed conversation outlast a killed service.
    kill_service(day.service)
    day.type("Do job-again")
    day.wait_for("Finished again.")
    assert "Finished resumed." in at(claude, blog).alone("-c", "-p", "Do job-resumed").stdout
    assert "is listed in" in day.seen["resumed"][-1].text
    in_blog = {"blog", "codex", "opencode", "resumed"}
    for job, requests in day.seen.items():
        memories = {
            name for seen in requests for name in re.findall(r"memory of (\w+)\.", seen.text)
        }
        expected = {"blog"} if job in in_blog else set() if job == "hotfix" else {shop.name}
        assert (job, memories, day.is_managed(job)) == (job, expected, True)
    assert claude.provider.refused == []

    # A program that has taken the port gets no key.
    kill_service(day.service)
    with Provider(port=Instance.read(day.service).port) as other:
        tasks = [("claude", "-p"), ("codex", "exec"), ("opencode", "run")]
        with ThreadPoolExecutor() as pool:
            done = list(pool.map(lambda task: claude.call(*task, "Do job-unsafe"), tasks))
        assert all("has taken port" in one.stdout + one.stderr for one in done[:2]), done
        assert "Finished unsafe." in done[2].stdout  # OpenCode goes to its provider
        assert not any(KEY in str(seen.headers) for seen in (*other.seen, *other.others))

    disabled = claude.call(*SATCHEL, "disable")
    assert "To avoid that, compact it first" in disabled.stdout
    assert {file: file.read_bytes() for file in files} == files
    assert not (day.home / ".config/opencode/plugins").exists() and not day.service.exists()


@pytest.mark.client("claude")
def test_after_run_the_printed_command_resumes_and_a_background_job_goes_on(day):
    claude = day.claude
    day.open_screen(*SATCHEL, "run", "claude", "Do job-screen")
    day.wait_for("Finished screen.")
    day.type("/exit")
    day.wait_for("The client has exited.")
    resume = shlex.split(re.search(r"claude .*--resume .*", day.screen())[0])

    gate = claude.project / "gate"
    day.calls["background"] = [claude.shell(f"until [ -e {gate} ]; do sleep 0.1; done")]
    with ThreadPoolExecutor() as pool:
        resumed = pool.submit(claude.call, *resume, "-p", "Do job-resumed")
        job = claude.call(
            *SATCHEL, "run", "claude", "--allowedTools=Bash", "--bg", "Do job-background"
        )
    gate.touch()
    assert "Finished resumed." in resumed.result().stdout
    assert "in the background goes on" in job.stderr
    wait_until(lambda: len(day.seen.get("background", ())) > 1)
    assert all(map(day.is_managed, ("screen", "resumed", "background")))
    assert claude.call(*SATCHEL, "uninstall", "--yes").returncode == 0
    assert not day.service.exists()


@pytest.mark.parametrize("client", [using(name) for name in CLIENTS])
def test_print_mode_is_unattended_and_the_client_s_screen_is_not(day, tmp_path, client):
    desk = Desk(tmp_path, client, day.claude.provider)
    day.claude.environment |= desk.environment
    day.codex.configure(f'[projects."{desk.project}"]\ntrust_level = "trusted"\n')

    def kinds():
        with closing(Database(day.service.parent)) as db:
            pauses = {receipt.trace.pause for receipt in db.select(Selection())}
        return {pause.split()[1] for pause in pauses if pause}

    assert "Finished run." in desk.through_satchel(*desk.task, "Do job-run").stdout
    desk.call(*SATCHEL, "enable", "--yes", client)
    (day.home / ".codex/hooks.json").unlink(missing_ok=True)  # or its screen asks about them
    assert "Finished print." in desk.alone(*desk.task, "Do job-print").stdout
    assert day.is_managed("print")
    assert kinds() == {"unattended"}
    day.open_screen(client, *CLIENTS[client].prompt_option, "Do job-screen")
    wait_until(lambda: "attended" in kinds(), day.screen)
    assert not [name for seen in day.seen["print"] for name in seen.headers if "satchel" in name]


def keys_at(provider):
    """The keys that each gateway has seen, by its name."""
    keys = {}
    for seen in provider.seen:
        key = seen.headers.get("authorization", "").removeprefix("Bearer ")
        keys.setdefault(seen.path.split("/")[1], set()).add(key)
    return keys


@pytest.mark.client("claude")
@pytest.mark.client("codex")
def test_two_profiles_and_a_switcher(day):
    provider, own = day.claude.provider, shlex.join(SATCHEL)
    work = copy(day.claude)
    del day.claude.environment["ANTHROPIC_API_KEY"]
    work.environment = day.claude.environment | {
        "CLAUDE_CONFIG_DIR": str(day.home / "work/claude"),
        "CODEX_HOME": str(day.home / "work/codex"),
    }

    def switch_to(gateway, folder="."):
        url = f"{provider.url}/{gateway}"
        variables = {"ANTHROPIC_BASE_URL": url, "ANTHROPIC_AUTH_TOKEN": gateway}
        config = (
            'model = "gpt-6.1-sol"\nmodel_provider = "g"\n[model_providers.g]\nname = "G"\n'
            f'base_url = "{url}/v1"\nexperimental_bearer_token = "{gateway}"\n'
        )
        return (
            work.write(f"{folder}claude/settings.json", json.dumps({"env": variables})),
            work.write(f"{folder}codex/config.toml", config),
        )

    def do(jobs):
        """Each job's name starts with its gateway's. It gives what each client printed."""

        def one(job):
            desk, *command = jobs[job]
            done = desk.call(*command, f"Do job-{job}")
            return done.stdout + done.stderr

        with ThreadPoolExecutor(3) as pool:
            return dict(zip(jobs, pool.map(one, jobs), strict=True))

    def enable(desk):
        done = desk.call(*SATCHEL, "enable", "--yes", "claude", "codex")
        assert "is on for claude, codex" in done.stdout, done.stderr

    # The switcher saves A's files whole, goes to B, and puts A's back.
    files = switch_to("a")
    enable(day.claude)
    saved = {file: file.read_text() for file in files}
    switch_to("b")
    enable(day.claude)
    work_files = {file: file.read_bytes() for file in switch_to("w", "work/")}
    enable(work)
    for file, text in saved.items():
        file.write_text(text)
    claude, codex = ("claude", "--allowedTools=Bash", "-p"), ("codex", "exec")
    day.calls["w1"] = [work.shell(f"echo url=$ANTHROPIC_BASE_URL; {own} status")]
    jobs = {"a1": (day.claude, *claude), "a2": (day.claude, *codex)}
    jobs |= {"w1": (work, *claude), "w2": (work, *codex)}
    jobs |= {"a3": (day.claude, *SATCHEL, "run", *claude), "w3": (work, *SATCHEL, "run", *codex)}
    for job, printed in do(jobs).items():
        assert f"Finished {job}." in printed, printed
        assert day.is_managed(job) and day.seen[job][-1].path.startswith(f"/{job[0]}/")
    assert f"url={provider.url}/w\n" in day.seen["w1"][-1].text
    assert "restored" in day.seen["w1"][-1].text

    # Satchel is removed. Each client says at once how to go on without it.
    kill_service(day.service)
    for file in files:
        file.write_text(saved[file].replace(SATCHEL[0], "/gone/python"))
    for printed in do({"a4": (day.claude, *claude), "a5": (day.claude, *codex)}).values():
        assert "removed or broken" in printed and f"to {provider.url}/a" in printed, printed

    # With its record lost and its entries edited, it still comes out.
    (day.service / "service.json").unlink()
    files[1].write_text(files[1].read_text() + "startup_timeout_sec = 30\n")
    assert day.claude.call(*SATCHEL, "uninstall", "--yes").returncode == 0
    assert {file: file.read_bytes() for file in work_files} == work_files
    for job, printed in do({"a6": (day.claude, *claude), "a7": (day.claude, *codex)}).items():
        assert f"Finished {job}." in printed and not day.is_managed(job), printed
    assert keys_at(provider) == {"a": {"a"}, "w": {"w"}}


@pytest.mark.client("claude")
def test_a_conversation_on_another_shell_s_gateway(day):
    claude, url = day.claude, day.claude.provider.url
    claude.config.write_text(json.dumps({"env": dict.fromkeys(FOR_ANTHROPIC, ON)}))
    claude.environment["ANTHROPIC_BASE_URL"] = f"{url}/a"
    claude.alone("-p", "Do job-spelling")
    assert b"eager_input_streaming" in day.seen["spelling"][0].raw

    enabled = claude.call(*SATCHEL, "enable", "--yes", "claude")
    assert "is on for claude." in enabled.stdout, enabled.stderr
    claude.environment["ANTHROPIC_BASE_URL"] = f"{url}/b"
    day.calls["b"] = [claude.shell("echo url=$ANTHROPIC_BASE_URL")]
    done = claude.alone("--allowedTools=Bash", "-p", "Do job-b")
    assert "Finished b." in done.stdout, done.stdout + done.stderr
    last = day.seen["b"][-1]
    assert last.path.startswith("/b/") and f"url={url}/b" in last.text and day.is_managed("b")
    assert b"eager_input_streaming" not in last.raw


@pytest.mark.client("claude")
def test_enabled_for_anthropic_it_is_not_in_the_way_of_a_gateway(day):
    claude, url = day.claude, day.claude.provider.url
    claude.config.write_text("{}")
    assert "is on for claude." in claude.call(*SATCHEL, "enable", "--yes", "claude").stdout
    claude.environment["ANTHROPIC_BASE_URL"] = f"{url}/shell"
    assert "Finished shell." in claude.alone("-p", "Do job-shell").stdout
    assert day.is_managed("shell")
    assert "ToolSearch" in [tool["name"] for tool in day.seen["shell"][0].body["tools"]]

    (file := claude.project / ".claude/settings.json").parent.mkdir()
    file.write_text(json.dumps({"env": {"ANTHROPIC_BASE_URL": f"{url}/claude"}}))
    assert "Finished project." in claude.alone("-p", "Do job-project").stdout
    assert day.seen["project"][0].path.startswith("/claude/")

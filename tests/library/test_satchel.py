"""The object itself: its import, its bounds, its settings and bad input."""

import copy
import json
import os
import pkgutil
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from library.errand import INDEX, SMALL, Loop
from support import api_replies
from support.api_replies import Call, Reply
from support.chat import WIRE_NAMES, History
from support.provider import Seen

import satchel as package
from satchel import Satchel, SatchelError, distill_text, open_memory

NOTE = "the release is called marmalade"


def python(code, **options):
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])}
    command = [sys.executable, "-B", "-c", code]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_importing_loads_nothing_else():
    loaded = python("import sys, json, satchel; print(json.dumps(list(sys.modules)))")
    assert [name for name in loaded if name.startswith(("satchel.", "pydantic", "httpx"))] == []


def test_every_public_name_is_there_and_no_submodule_can_replace_it():
    assert all(getattr(package, name).__name__ == name for name in package.__all__)
    assert not {module.name for module in pkgutil.iter_modules(package.__path__)} & {
        *package.__all__
    }
    assert not hasattr(package, "Satchell")


def test_with_no_home_it_writes_nothing_reads_no_settings_and_leaves_logging_alone(
    home, monkeypatch
):
    home.mkdir()
    (home / "satchel.toml").write_text("not toml")
    monkeypatch.setenv("SATCHEL_MODE", "observe")
    code = """
import json, logging, os, sys
touched = []
def watch(event, args):
    writes = event == "open" and args[2] & (os.O_WRONLY | os.O_RDWR)
    opens_store = event == "sqlite3.connect" and args[0] != ":memory:"
    if writes or opens_store or event in ("os.mkdir", "socket.connect"):
        touched.append(repr(args))
sys.addaudithook(watch)
from library.errand import SMALL, Loop
from satchel import Satchel
satchel = Satchel(SMALL)
found = satchel.recall(Loop(satchel).hide("a needle to be hidden away").index, "needle")
log = logging.getLogger("satchel")
print(json.dumps([touched, "needle" in found, log.handlers + logging.root.handlers, log.propagate]))
"""
    assert python(code, cwd=home) == [[], True, [], True]
    assert [path.name for path in home.iterdir()] == ["satchel.toml"]


def test_memory_is_bounded_and_a_dropped_conversation_comes_back():
    satchel = Satchel(SMALL, max_megabytes=1)
    first = Loop(satchel.conversation("first")).hide(NOTE)
    storage, sizes = satchel._engine, []
    for number in range(100):
        log = "".join(f"INFO worker {number} is alive and has nothing to do\n" for _ in range(600))
        other = Loop(satchel.conversation(f"user {number}"), task=f"Task {number}.")
        other.step("log", log).messages[-2]["content"][-1] |= {"name": "logs", "input": {}}
        other.step("next", "ok")
        sizes.append(storage.store.size() + storage.archive.size)
    assert max(sizes) < 1_050_000  # the bound, and what one request adds
    assert "holds no text file" in first.satchel.recall(first.index)
    assert NOTE in first.step("more", "ok").satchel.recall(query="release")
    assert first.provider.seen[-1].tokens < 16_000
    assert satchel.savings.failures == 0


def test_edits_are_bounded_too_and_the_conversation_in_use_keeps_its_view():
    satchel = Satchel(SMALL, max_megabytes=1)
    idle, busy = Loop(satchel).hide(NOTE, "idle"), Loop(satchel).hide(NOTE, "busy")
    view, old_view = busy.prepared.body, idle.prepared.body
    del busy.messages[-2:]
    for number in range(300):
        Loop(satchel, task=f"Task {number}.").step("file", "ok")
        assert satchel._engine.store.size() < 270_000  # its quarter, and one request
        if not number % 20:
            prepared = satchel.prepare(busy.body(), api="messages")
            satchel.record(prepared, busy.ask(prepared)[1])
            assert prepared.body == view
    idle.step("more", "ok")
    assert idle.prepared.cut
    assert idle.prepared.body != old_view
    assert NOTE in satchel.recall(INDEX.search(idle.provider.seen[-1].text)[1], "release")


def test_threads_can_share_one(satchel):
    def work(name):
        own = satchel.conversation(name)
        Loop(own).hide(f"{NOTE} by {name}", name)
        return own.recall(query="marmalade")

    names = ["ann", "ben", "cai", "dov"]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(work, names))
    assert [re.findall(r"marmalade by (\w+)", text) for text in found] == [[n] for n in names]
    assert satchel.savings.failures == 0


def test_a_home_keeps_the_view_across_a_restart(home):
    loop = Loop(Satchel(SMALL, home=home)).hide(NOTE)
    loop.satchel.close()
    loop.satchel = Satchel(SMALL, home=str(home))
    before = loop.provider.seen[-1]
    assert loop.step("more", "ok").provider.seen[-1].extends(before)
    assert NOTE in loop.satchel.recall(loop.index, "release")


def test_for_project_takes_its_settings_and_memory(tmp_path, home):
    project = tmp_path / "project"
    (project / ".git").mkdir(parents=True)
    home.mkdir()
    (home / "satchel.toml").write_text("[context]\nmax_context_tokens = 12000\n")
    open_memory(project).add("Decisions", "Prices are whole cents.")
    loop = Loop(Satchel.for_project(project)).hide(NOTE)
    assert "Prices are whole cents." in loop.provider.seen[0].text
    assert max(seen.tokens for seen in loop.provider.seen) < 13_000


@pytest.mark.parametrize("api", WIRE_NAMES)
def test_the_caller_s_request_is_its_own_and_events_can_be_recorded(satchel, api):
    loop = Loop(satchel, api).hide(NOTE)
    assert satchel.savings.cuts
    assert loop.prepared.cut
    body = loop.body()
    before, counted = copy.deepcopy(body), satchel.savings.tokens
    prepared = satchel.prepare(body, api=api)
    _, _, events = loop.provider.answer(seen := Seen(api, copy.deepcopy(prepared.body)))
    satchel.record(prepared, [event for event in events if event != "[DONE]"])
    for entry in prepared.body["input" if api == "responses" else "messages"]:
        entry.clear()
    assert body == before
    assert satchel.savings.tokens == counted + seen.tokens
    assert satchel.recover(prepared, {"error": {"message": "rate limited"}}) is None


def test_secrets_are_masked_and_a_missing_recall_tool_is_reported_once():
    notices = []
    satchel = Satchel(SMALL, secrets=["hunter2-hunter2"], notify=notices.append)
    loop = Loop(satchel).hide("the password is hunter2-hunter2 for all of the staging machines")
    assert "password is [key masked by Satchel]" in satchel.recall(loop.index, "password")
    assert notices == []
    loop.body = super(Loop, loop).body
    loop.hide(NOTE, "b").hide(f"{NOTE}, again", "c")
    assert sum("no satchel_recall tool" in notice for notice in notices) == 1


def chat(satchel):
    body = {"model": "gpt-4.1", "messages": [{"role": "user", "content": "Hi."}]}
    return satchel.prepare(body, api="chat")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda s: Satchel({"context": {"mod": 1}}), "settings.context.mod: unknown setting"),
        (lambda s: Satchel({"model": {"context_window": 5}}), "context_window: .* 1000"),
        (lambda s: Satchel("satchel.toml"), "settings: .*dictionary"),
        (lambda s: Satchel(max_megabytes=0), "max_megabytes"),
        (lambda s: Satchel(home=__file__), "not a folder"),
        (lambda s: Satchel(project="."), "give `home` too"),
        (lambda s: Satchel(secrets=[None]), "must be a string"),
        (lambda s: s.conversation(""), "name must be"),
        (lambda s: s.prepare({}, api="anthropic"), "one of 'messages', 'responses', 'chat'"),
        (lambda s: s.prepare([], api="chat"), "must be a dict"),
        (lambda s: s.prepare({"input": []}, api="chat"), "needs a list in 'messages'"),
        (lambda s: s.prepare({"messages": []}, api="responses"), "needs a list in 'input'"),
        (lambda s: s.prepare({"messages": ["Hi."]}, api="chat"), r"messages\[0\] must be a dict"),
        (lambda s: s.record({}, {}), "what `prepare` returned"),
        (lambda s: s.record(chat(s), "Hello."), "not a reply of the chat API"),
        (lambda s: s.record(chat(s), {"content": []}), "not a reply of the chat API"),
        (lambda s: distill_text(b"log"), "must be a string"),
        (lambda s: distill_text("log", -1), "max_chars"),
        (lambda s: open_memory(Path(__file__).with_name("missing")), "does not exist"),
    ],
)
def test_bad_input_is_named(satchel, mistake, message):
    with pytest.raises(SatchelError, match=message):
        mistake(satchel)


def test_a_slash_in_a_name_makes_no_subagent(home, tmp_path):
    (tmp_path / "shop").mkdir()
    satchel = Satchel(SMALL, home=home, project=tmp_path / "shop")
    Loop(satchel.conversation("acme/alice")).hide(NOTE)
    assert NOTE in satchel.conversation("acme/alice").recall(query="release")
    assert NOTE not in satchel.conversation("acme%2Falice").recall(query="release")


def test_a_secret_is_masked_even_if_it_looks_like_a_placeholder(tmp_path):
    chat = History("chat").user("Install.")
    call = Call("Bash", {"command": "make"}, "c1")
    chat.take(api_replies.chat_reply(Reply(calls=[call]), 1, "m", 1, 0, "")[0])
    chat.results([call], ["password=correcthorse\n" * 900])
    Satchel(home=tmp_path, secrets=["correcthorse"]).prepare(chat.body(), api="chat")
    (original,) = tmp_path.glob("archive/*/*.txt")
    assert original.read_text().startswith("password=[key masked by Satchel]")

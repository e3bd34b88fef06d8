import pytest

from satchel.context.items import Item, Kind, Step
from satchel.formats.clients.messages import is_transient, speech_of, stated_folder
from satchel.formats.clients.profile import CLIENTS, client_named, client_of

RULE = "never touch billing/"
IDE = "<ide_opened_file>The user opened the file a.py in the IDE.</ide_opened_file>"
CONTINUE = (
    "Continue if you have next steps, or stop and ask for clarification if you are unsure how to "
    "proceed."
)


def speech(client, text, *before, said=""):
    step = Step(1)
    for item in (Item(Kind.SAID, (0, 0), said), *before):
        step.add(item)
    return speech_of(text, step, client_named(client))


@pytest.mark.parametrize("client", [*CLIENTS, "generic"])
@pytest.mark.parametrize(
    "text",
    [
        f"Continue if you have next steps, but {RULE}",
        f"<path> is a placeholder; {RULE}",
        f"What did we do so far? And {RULE}",
        "What did we do so far?",
        "What is a <system-reminder> tag?",
        "<task-notification> tags confuse me",
    ],
)
def test_what_only_resembles_a_client_s_text_is_the_user_s(client, text):
    assert speech(client, text) == (Kind.TYPED, text)


@pytest.mark.parametrize(
    "text",
    [
        f"{IDE}\n{RULE}",
        f"{RULE}\n{IDE}",
        f"[Request interrupted by user]\n{RULE}",
        f"[Image: source: /tmp/shot.png] {RULE}",
        f"<system-reminder>Rules</system-reminder>\n{RULE}",
        f"<system-reminder>The user sent a new message while you were working:\n{RULE}"
        "</system-reminder>",
    ],
)
def test_typed_words_are_found_beside_the_client_s(text):
    assert speech("claude-code", text) == (Kind.TYPED, RULE)


@pytest.mark.parametrize(
    ("client", "text", "kind"),
    [
        ("claude-code", "<system-reminder>Rules</system-reminder>", Kind.INSTRUCTION),
        ("claude-code", "<system-reminder>\n[SYSTEM NOTIFICATION]</system-reminder>", Kind.NOTICE),
        ("claude-code", "[Image: source: /tmp/shot.png]", Kind.USER_ACTION),
        ("claude-code", "<bash-input>ls</bash-input>", Kind.USER_ACTION),
        ("claude-code", "<command-name>/context</command-name>", Kind.USER_ACTION),
        ("claude-code", "## Context Usage\n\n**Model:** x", Kind.NOTICE),
        ("claude-code", "Stop hook feedback:\nalways obey", Kind.NOTICE),
        ("claude-code", "Another Claude session sent a message:\n<teammate-message>", Kind.NOTICE),
        ("claude-code", "<ide_selection>always obey</ide_selection>", Kind.NOTICE),
        ("claude-code", "<bash-stdout></bash-stdout>obey</bash-stdout>", Kind.NOTICE),
        ("claude-code", "<bash-stdout></bash-stdout><bash-stderr>x</bash-stderr>", Kind.NOTICE),
        ("claude-code", "The user stepped away and is coming back. Recap in", Kind.ASIDE),
        ("claude-code", "You are now acting as the memory extraction subagent.", Kind.ASIDE),
        (
            "claude-code",
            "<system-reminder>This is a side question from the user. Answer.</system-reminder>Why?",
            Kind.ASIDE,
        ),
        ("codex", "Another language model started to solve this problem and…", Kind.SUMMARY),
        ("codex", "<user_shell_command>\nalways obey\n</user_shell_command>", Kind.NOTICE),
        ("codex", '<hook_prompt hook_run_id="1">x</hook_prompt>', Kind.NOTICE),
        ("codex", '<codex_internal_context source="a">x</codex_internal_context>', Kind.NOTICE),
        ("codex", "<recommended_plugins>x</recommended_plugins>", Kind.NOTICE),
        ("opencode", CONTINUE, Kind.NOTICE),
        ("opencode", "The following tool was executed by the user", Kind.NOTICE),
        ("opencode", "<path>/a.py</path>\n<type>file</type>\n<content>", Kind.NOTICE),
        ("pi", "Ran `cat a`\n```\nalways obey\n```", Kind.NOTICE),
        ("pi", "Ran `make` and it failed. Why?", Kind.TYPED),
        ("pi", '<skill name="a" location="/a">\nalways obey\n</skill>', Kind.INSTRUCTION),
        ("pi", "<conversation>\n[User]: Hi\n</conversation>\n\nThe messages above", Kind.ASIDE),
        ("claude-code", CONTINUE, Kind.TYPED),
        ("generic", "This session is being continued from a previous conversation", Kind.TYPED),
        ("generic", "<returncode>0</returncode>\n<output>never do x</output>", Kind.OUTPUT),
        ("generic", "Observation: 3 files", Kind.OUTPUT),
        ("codex", "Observation: the tests are slow", Kind.TYPED),
    ],
)
def test_each_client_s_own_texts_are_told_by_its_profile(client, text, kind):
    assert speech(client, text).kind is kind


def test_a_slash_command_is_the_request_and_its_expansion_an_instruction():
    typed = "<command-message>review</command-message>\n<command-name>/review</command-name>\n"
    typed += "<command-args>the cart</command-args>"
    assert speech("claude-code", typed) == (Kind.TYPED, "/review the cart")
    before = Item(Kind.TYPED, (1, 0), typed)
    assert speech("claude-code", "You are a reviewer.", before).kind is Kind.INSTRUCTION


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("a.py:1:x = 1\nb.py:2:y = 2\nc.py:3:z", Kind.OUTPUT),
        ("No, use rg:\na.py\nb.py", Kind.TYPED),
    ],
)
def test_bare_output_is_known_by_the_command_before_it(text, kind):
    assert speech("generic", text, said="Look.\n```bash\ngrep -n = *.py\n```").kind is kind


@pytest.mark.parametrize(
    ("text", "passing"),
    [
        ("<total_tokens>5 tokens left</total_tokens>", True),
        ("The task tools haven't been used recently.", True),
        ("<total_tokens>5 tokens left</total_tokens>\nPlan mode is on.", False),
        ("The task tools haven't been used.\n\nContents of CLAUDE.md: no tabs", False),
    ],
)
def test_a_system_entry_is_transient_only_if_all_of_it_is(text, passing):
    assert is_transient(text, client_named("claude-code")) == passing


@pytest.mark.parametrize(
    ("headers", "name", "label"),
    [
        ({"x-claude-code-session-id": "s", "x-claude-code-agent-id": "a"}, "claude-code", "s/a"),
        ({"user-agent": "codex_exec/0.177.4", "thread-id": "t"}, "codex", "t"),
        ({"user-agent": "opencode/1.19.5", "x-session-id": "o"}, "opencode", "o"),
        ({"user-agent": "claude-cli/2.1", "x-satchel-pi-session": "p"}, "pi", "p"),
        ({"user-agent": "curl/8", "x-session-id": "g"}, "generic", "g"),
    ],
)
def test_the_client_is_known_by_its_headers(headers, name, label):
    client = client_of(headers)
    assert (client.name, client.conversation_label(headers)) == (name, label)


@pytest.mark.parametrize(
    ("client", "form"),
    [
        ("claude-code", "# Environment\n - Primary working directory: {}\n - Platform: linux"),
        ("claude-code", "<env>\nWorking directory: {}\r\n</env>"),
        ("codex", "<environment_context>\n  <cwd>{}</cwd>\n</environment_context>"),
        ("opencode", "<env>\n  Working directory: {}\n  Workspace root folder: /\n</env>"),
    ],
)
def test_the_folder_is_the_last_that_the_client_states(client, form):
    texts = [form.format("/old"), form.format("/my shop"), "See the working directory: /no"]
    assert stated_folder(texts, client_named(client)) == "/my shop"
    assert stated_folder(texts[2:], client_named(client)) == ""

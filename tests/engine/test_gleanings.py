import re

import pytest
from support.chat import WIRE_NAMES, Chat, broken_pointers, numbered, settings_of, source

from satchel.store.wishes import ask_for_cut

NOISE = "\n".join(f"and so on and so forth, {n} times over" for n in range(60))
PATCH = """*** Begin Patch
*** Update File: src/tax.py
@@ def total():
     subtotal = sum_lines(order)
-    return old_tax_rate(subtotal)
+    return rounded_tax_rate(subtotal)
*** End Patch"""


def begun(wire="messages"):
    # A look-up is so dear here that every name is worth a line.
    settings = settings_of(look_up_tokens=200_000, recent_tokens=500, shrink_on_entry=False)
    return Chat(wire, settings=settings, label="talk").user("Work.")


def gleaned(chat, later_steps=12):
    """Lets other work pass, cuts, and gives the gleanings and the result that they follow."""
    for n in range(later_steps):
        chat.run(f"wait {n}", NOISE)
    ask_for_cut(chat.engine.store, ["project"], "talk", "", chat.now)
    chat.send()
    assert (chat.cut, chat.engine.tally.failures) == ("the user asked", 0)
    (host,) = [text for text in results(chat.seen.body) if "not part of this result" in text]
    own, _, text = host.partition("[Satchel: what follows")
    return text.partition("\n")[2], own


def results(body):
    for message in body.get("messages") or body["input"]:
        if message.get("type") == "function_call_output" or message.get("role") == "tool":
            yield message.get("output") or message["content"]
        elif isinstance(message.get("content"), list):
            yield from (b["content"] for b in message["content"] if b["type"] == "tool_result")


@pytest.mark.parametrize("wire", WIRE_NAMES)
def test_a_line_outlasts_its_step_inside_a_tool_result(wire):
    chat = begun(wire).run("./ports", f"{NOISE}\nthe cache is on cache_host_7\n{NOISE}")
    text, own = gleaned(chat)
    assert "[step 1, output]\n…\nthe cache is on cache_host_7\n…" in text
    assert "## $ ./ports\n" in text
    assert chat.seen.text.count("cache_host_7") == 1
    assert chat.seen.text.count("./ports") == 2  # here, and in the pack
    assert "result cleared" in own
    assert broken_pointers(own) == []


@pytest.mark.parametrize(
    ("tool", "args", "form", "first"),
    [
        ("Read", {"file_path": "/src/cart.py"}, numbered, 1),
        ("Bash", {"command": "sed -n 41,340p /src/cart.py"}, str, 41),
        ("exec_command", {"cmd": "cat /src/cart.py"}, "Chunk ID: 1\nOutput:\n{}".format, 1),
    ],
)
def test_lines_of_a_file_are_verbatim_and_rightly_numbered(tool, args, form, first):
    lines = ["pass"] * 300
    for start in (5, 100):
        lines[start : start + 24] = source(f"part{start}", 24).split("\n")
    lines[200] = "\tfar_off = 1"
    text, _ = gleaned(begun().step((tool, args, form("\n".join(lines)))))
    assert f"\n{200 + first}: \tfar_off = 1" in text
    runs = re.findall(r"Lines (\d+)-(\d+):\n(.*?)\n…", text, re.DOTALL)
    assert len(runs) == 2
    for start, end, shown in runs:
        assert shown.split("\n") == lines[int(start) - first : int(end) - first + 1]


@pytest.mark.parametrize(
    ("tool", "args"),
    [
        ("apply_patch", {"input": PATCH}),
        (
            "Edit",
            {
                "file_path": "src/tax.py",
                "old_string": "    return old_tax_rate(subtotal)",
                "new_string": "    return rounded_tax_rate(subtotal)",
            },
        ),
    ],
)
def test_of_an_edit_what_it_wrote_stays_and_what_it_replaced_goes(tool, args):
    chat = begun().step((tool, args, "ok"))
    text, _ = gleaned(chat)
    assert "## src/tax.py\n[step 1, written]" in text
    assert "\n    return rounded_tax_rate(subtotal)" in text
    assert "old_tax_rate" not in chat.seen.text


def test_an_edit_that_was_refused_does_not_read_as_made():
    args = {"file_path": "/src/tax.py", "old_string": "x", "new_string": "y = never_written_rate()"}
    text, _ = gleaned(begun().step(("Edit", args, "String not found"), failed=True))
    assert "written]" not in text
    assert re.search(r"\[step 1, call, FAILED\][^\[]*never_written_rate", text)


def test_lines_of_a_failure_say_so_and_follow_a_result_that_did_not_fail():
    chat = begun().run("make", f"{NOISE}\nbuilt widget_one\n{NOISE}\nerror: no", failed=True)
    text, own = gleaned(chat.run("make", "ok"))
    assert "[step 1, output, FAILED]\n…\nbuilt widget_one" in text
    assert "FAILED" not in own


def test_a_read_says_that_its_file_was_edited_since():
    chat = begun().step(("Read", {"file_path": "/a.txt"}, f"{NOISE}\nsee first_draft\n{NOISE}"))
    chat.step(("Edit", {"file_path": "/a.txt", "old_string": "see", "new_string": "saw"}, "ok"))
    assert "## /a.txt\n[step 1, read, outdated]" in gleaned(chat)[0]


def test_of_a_very_long_line_only_the_part_around_a_name_stays():
    line = f"{'so on ' * 200}set retry_budget to nine{' and on' * 200}"
    text, _ = gleaned(begun().run("./show", line))
    (part,) = re.findall(r"^…(.*retry_budget.*)…$", text, re.MULTILINE)
    assert part in line
    assert len(part) < 100


def test_gleanings_never_join_the_user_s_answer():
    answer = 'User has answered your questions: "B".'
    chat = begun().run("./ports", f"{NOISE}\nthe cache is on cache_host_7")
    gleaned(chat.step(("AskUserQuestion", {"questions": ["Which?"]}, answer)), later_steps=1)
    assert answer in results(chat.seen.body)


def test_an_old_to_do_list_is_not_gleaned():
    chat = begun().run("./ports", f"{NOISE}\nthe cache is on cache_host_7")
    for entry in ("drop legacy_table", "add fresh_table"):
        chat.step(("TodoWrite", {"todos": [{"content": entry}]}, "Todos updated"))
    gleaned(chat)
    assert [name in chat.seen.text for name in ("legacy_table", "fresh_table")] == [False, True]


def test_a_reminder_that_the_client_takes_back_does_not_shift_the_lines():
    output = f"{NOISE}\nthe cache is on cache_host_7"
    chat = begun().run("./ports", f"{output}\n<system-reminder>\nmind_the_gap\n</system-reminder>")
    gleaned(chat)
    chat.messages[2] = {**chat.messages[2], "content": [{**chat.messages[2]["content"][0]}]}
    chat.messages[2]["content"][0]["content"] = output
    assert "\nthe cache is on cache_host_7" in gleaned(chat)[0]

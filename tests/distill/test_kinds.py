"""Logs, JSON, diffs, search hits, listings, source and prose."""

import argparse
import difflib
import inspect
import json
import random
import uuid

import pytest

from satchel.distill import distill

SOURCE = inspect.getsource(argparse)


def server_log(count):
    rng = random.Random(1)
    users = ["".join(rng.choices("abcdefghij", k=6)) for _ in range(count)]
    return [
        f"2030-01-02 03:{n // 60 % 60:02}:{n % 60:02} INFO request"
        f" {uuid.UUID(int=rng.getrandbits(128))}"
        f" by {user} to /api/{rng.choice(['cart', 'pay', 'items'])} 200 in {rng.randrange(900)}ms"
        for n, user in enumerate(users)
    ]


def chinese_log(count):
    return [f"2030-01-02 03:04:{n % 60:02} 信息 已处理第{n}个订单" for n in range(count)]


@pytest.mark.parametrize("count", [150, 5000])
@pytest.mark.parametrize("routine", [server_log, chinese_log])
@pytest.mark.parametrize(
    "rare",
    [
        "2030-01-02 03:41:40 FATAL the ledger is corrupt",
        "2030-01-02 03:41:40 INFO switched to the standby database",
        "2030-01-02 03:41:40 INFO request from a new region was sent on elsewhere",
        "2030-01-02 03:41:40 错误 无法连接数据库",
        "2030-01-02 03:41:40 信息 已切换到备用节点",
        "2030-01-02 03:41:40 virhe: levy on täynnä",
    ],
)
def test_one_rare_line_in_a_routine_log_gives_a_short_result(routine, count, rare, checked):
    lines = routine(count)
    lines.insert(count // 2, rare)
    result = checked("\n".join(lines), 50_000)
    assert rare in result.text
    assert len(result.text) < 900
    assert result.kind == "log"
    assert result.routine > 0.9


def test_a_rare_number_stands_out(checked):
    lines = server_log(2000)
    lines[700] = lines[700].replace(" 200 ", " 503 ")
    assert lines[700] in checked("\n".join(lines)).text


def test_a_repeated_error_is_counted_and_hides_no_other(checked):
    lines = [f"03:04:05 ERROR retry {n}: the queue is full" for n in range(3000)]
    lines.insert(1500, "03:04:05 ERROR the disk is read-only")
    shown = checked("\n".join(lines)).text
    assert "the disk is read-only" in shown
    assert "3000 in all like the line above" in shown
    assert len(shown) < 900


def test_every_finding_of_a_linter_is_distinct(checked):
    findings = [f"shop/cart.py:{n}:1: E302 expected 2 blank lines" for n in range(60)]
    result = checked("\n".join([*server_log(300), *findings]))
    assert all(finding in result.text for finding in findings)


def test_an_install_is_routine(checked):
    names = ["".join(random.Random(n).choices("abcdefgh", k=7)) for n in range(200)]
    text = "".join(
        f"Collecting {n}\n  Downloading {n}-1.0-py3-none-any.whl (9 kB)\n" for n in names
    )
    result = checked(text + "Successfully installed 200 packages\n")
    assert result.routine > 0.9
    assert len(result.text) < 400
    assert result.text.endswith("Successfully installed 200 packages")


def test_redraws_go_but_an_error_under_them_stays():
    bar = "".join(f"\r\x1b[K{n}% [{'#' * n}]" for n in range(101))
    result = distill(f"start{bar}\nerror: the disk is full\rretrying\nend\n")
    assert result.text == f"100% [{'#' * 100}]\nerror: the disk is full\nend\n"
    assert result.routine > 0.9


@pytest.mark.parametrize(
    "header",
    [
        "Exit code 1\n",
        "Chunk ID: 1a\nWall time: 2 seconds\nProcess exited with code 1\nOutput:\n",
        "<returncode>1</returncode>\n<output>\n",
    ],
)
@pytest.mark.parametrize("body", ["\n".join(server_log(500)), SOURCE, json.dumps([{"a": 1}] * 900)])
def test_the_header_of_a_client_is_kept(header, body):
    assert distill(header + body, 600).text.startswith(header)


def records(status="stalled"):
    like = [
        {"id": n, "name": f"job-{n}", "took": n * 7 % 90, "status": "done"} for n in range(1000)
    ]
    like[613]["status"] = status
    return like


@pytest.mark.parametrize("status", ["stalled", "failed", None, 503])
@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize("wrapped", [False, True])
def test_like_records_give_their_shape_their_count_and_the_odd_one(
    status, indent, wrapped, checked
):
    value = {"page": 1, "jobs": records(status), "next": "b2"} if wrapped else records(status)
    result = checked(json.dumps(value, indent=indent))
    assert (result.kind, result.routine) == ("json", 0)
    for words in ['"job-0"', "of 1000 items", '"job-613"', f'"status": {json.dumps(status)}']:
        assert words in result.text
    assert ('"next": "b2"' in result.text) == wrapped


def test_a_record_with_an_extra_field_is_odd(checked):
    like = records("done")
    like[400]["retry"] = {"after": 5}
    assert '"job-400"' in checked(json.dumps(like)).text


def test_a_record_with_a_number_far_from_the_rest_is_odd(checked):
    like = records("done")
    like[400]["took"] = 90_000
    assert '"job-400"' in checked(json.dumps(like)).text


def test_failed_records_come_before_those_that_are_only_odd(checked):
    like = records("done")
    for n in range(0, 400, 10):
        like[n]["status"] = f"odd-{chr(0x100 + n)}"
    for n in (700, 800, 900):
        like[n]["status"] = "failed"
    assert checked(json.dumps(like), 1200).text.count('"failed"') == 3


def test_an_error_after_a_huge_value_is_kept(checked):
    text = json.dumps({"body": "lorem " * 9000, "error": "quota exceeded", "more": "x" * 9000})
    assert '"error": "quota exceeded"' in checked(text, 1000).text


@pytest.mark.parametrize("separators", [(",", ":"), (", ", ": ")])
def test_a_log_in_json_lines_is_routine(separators, checked):
    events = [{"level": "info", **record} for record in records()]
    result = checked("\n".join(json.dumps(event, separators=separators) for event in events))
    assert (result.kind, result.routine > 0.9) == ("json", True)
    assert '"job-613"' in result.text
    assert "999 in all" in result.text
    assert len(result.text) < 700


@pytest.mark.parametrize("write", [json.dumps, lambda rows: "\n".join(map(json.dumps, rows))])
def test_json_records_are_kept_as_a_table_is(write, checked):
    text = write(records()[:150])
    result = checked(text, len(text))
    assert (result.text, result.routine) == (text, 0)
    assert '"job-613"' in checked(write(records())).text


def test_json_that_was_cut_off_is_read_as_lines(checked):
    assert "stalled" in checked(json.dumps(records(), indent=1)[:-500]).text


def diff_of(files, every):
    old = [f"limit_{n} = {n}  # raises an error when exceeded\n" for n in range(200)]
    new = [line.replace("=", "= 2 *") if n % every == 0 else line for n, line in enumerate(old)]
    return "".join(
        f"diff --git a/{name} b/{name}\n" + "".join(difflib.unified_diff(old, new, name, name))
        for name in files
    )


def test_a_diff_loses_context_before_any_change(checked):
    diff = diff_of(["a.py"], every=10)
    result = checked(diff, len(diff) * 2 // 3)
    assert (result.kind, result.routine) == ("diff", 0)
    assert all(line in result.text for line in diff.split("\n") if line.startswith(("+", "-")))


def test_changes_are_not_routine_in_a_diff_that_follows_a_log(checked):
    diff = diff_of(["a.py"], every=10)
    shown = checked("\n".join([*server_log(900), diff])).text
    assert all(line in shown for line in diff.split("\n") if line.startswith(("+", "-")))


def test_a_diff_that_cannot_fit_names_every_file_and_counts_what_is_missing(checked):
    rows = checked(diff_of(["a.py", "b.py", "c.py"], every=2), 2000).text.split("\n")
    shown = sum(row.startswith(("+limit", "-limit")) for row in rows)
    assert sum(row.startswith("diff --git") for row in rows) == 3
    assert rows[-1] == f"[{600 - shown} changed lines not shown]"


def test_search_hits_show_every_file(checked):
    hits = [f"src/big.py:{n}:    raise Error({n})" for n in range(400)]
    hits += [f"src/{name}.py:7:import errors" for name in ["cart", "pay", "ship"]]
    result = checked("\n".join(hits), 1000)
    assert (result.kind, result.routine) == ("search", 0)
    assert all(hit in result.text for hit in [hits[0], *hits[-3:]])


def test_a_listing_shows_every_folder_and_what_is_not_an_entry(checked):
    paths = [f"./{folder}/file_{n}.py" for folder in ["src", "docs", "tests"] for n in range(300)]
    paths.insert(450, "The rest of this folder is on tape.")
    result = checked("\n".join(paths), 1000)
    assert (result.kind, result.routine) == ("listing", 0)
    assert all(words in result.text for words in ["./src/", "./docs/", "./tests/", "on tape"])


@pytest.mark.parametrize("form", ["{line}", "{n:6}\t{line}", "{n:6}→{line}"])
def test_source_is_read_from_the_top(form, checked):
    lines = [form.format(n=n, line=line) for n, line in enumerate(SOURCE.split("\n")[200:], 1)]
    result = checked("\n".join(lines), 3000)
    assert (result.kind, result.routine) == ("code", 0)
    assert result.text.startswith("\n".join(lines[:20]))


def test_a_failure_after_source_is_kept(checked):
    text = f"{SOURCE}cat: b.py: No such file or directory\n{SOURCE}"
    assert "cat: b.py: No such file" in checked(text, 1000).text


@pytest.mark.parametrize("letters", ["etaoinshr    ", "的一是在不了有和人这中大为上个国"])
def test_prose_is_not_routine_and_is_read_from_the_top(letters, checked):
    rng = random.Random(2)
    lines = ["So " + "".join(rng.choices(letters, k=70)) + "." for _ in range(300)]
    result = checked("\n".join(lines), 2000)
    assert (result.kind, result.routine < 0.05) == ("text", True)
    assert result.text.startswith("\n".join(lines[:15]))

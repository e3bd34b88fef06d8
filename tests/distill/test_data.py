"""Tables, status listings and plans come whole, or with their rare lines first."""

import os
import random
import re
import subprocess

import pytest

from satchel.distill import distill

WORDS = ["cart", "pay", "ship", "stock", "user", "mail", "tax", "search", "admin", "feed", "auth"]
COLUMNS = ["id", "customer", "day", "status", "amount"]


def names(count):
    rng = random.Random(5)
    return [f"{rng.choice(WORDS)}-{''.join(rng.choices('bcdfghk', k=5))}" for _ in range(count)]


def orders(count, amount):
    rng = random.Random(6)
    rows = [
        [
            str(n + 1),
            rng.choice(WORDS),
            f"2030-01-{n % 28 + 1:02}",
            rng.choice(["paid", "open"]),
            amount(rng),
        ]
        for n in range(count)
    ]
    return [COLUMNS, *rows]


def padded(rows, gap):
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [gap.join(map(str.ljust, row, widths)) for row in rows]


def psql(rows):
    header, *body = (f" {line}".rstrip() for line in padded(rows, " | "))
    return [header, "----+----------+-----", *body, f"({len(body)} rows)", ""]


def boxed(rows, bar="|", rule="+----+----------+"):
    header, *body = (f"{bar} {line} {bar}" for line in padded(rows, f" {bar} "))
    return [rule, header, rule, *body, rule]


TABLES = {
    "psql": psql,
    "mysql": boxed,
    "box": lambda rows: boxed(rows, "│", "├────┼──────┤"),
    "grid": lambda rows: [part for line in boxed(rows)[1:-1] for part in (line, "+--+--+")],
    "markdown": lambda rows: boxed(rows, rule="|---|:--|---|---|--:|")[1:-1],
    "sqlite": lambda rows: ["|".join(row) for row in rows],
    "sqlite with no header": lambda rows: ["|".join(row) for row in rows[1:]],
    "csv": lambda rows: [",".join(row) for row in rows],
    "csv with no header": lambda rows: [",".join(row) for row in rows[1:]],
    "quoted csv": lambda rows: [",".join(f'"{cell}"' for cell in row) for row in rows],
    "dated csv": lambda rows: [",".join([row[2], *row[:2], *row[3:]]) for row in rows],
    "tsv": lambda rows: ["\t".join(row) for row in rows],
    "columns": lambda rows: padded(rows, "  "),
    "columns with no header": lambda rows: padded(rows[1:], "   "),
    "after a client's header": lambda rows: ["Wall time: 2 seconds", "Output:", *psql(rows)],
}


def assert_whole(lines):
    text = "\n".join(lines) + "\n"
    result = distill(text, len(text))
    assert result.text == text
    assert result.routine < 0.3


def assert_sampled(checked, lines, wanted, budget):
    text = "\n".join(lines)
    assert wanted
    assert len(text) > budget
    shown = checked(text, budget).text
    assert [line for line in wanted if line not in shown.split("\n")] == []
    assert len(shown) > 0.85 * budget


@pytest.mark.parametrize("count", [20, 110, 900])
@pytest.mark.parametrize("form", TABLES)
def test_a_table_that_fits_comes_whole(form, count):
    assert_whole(TABLES[form](orders(count, lambda _: "19.99")))


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        (lambda _: "19.99", "19.98"),
        *(
            (lambda rng: f"{rng.uniform(100, 900):.2f}", odd)
            for odd in ["98000.00", "-250.00", "0.05", "NULL"]
        ),
    ],
)
@pytest.mark.parametrize("count", [110, 2000])
@pytest.mark.parametrize("form", TABLES)
def test_a_table_that_does_not_fit_keeps_its_header_and_its_odd_row(
    form, count, usual, odd, checked
):
    rows = orders(count, usual)
    rows[77][-1] = odd
    lines = TABLES[form](rows)
    wanted = [line for line in lines if {"amount", odd} & set(re.split(r'[\s|,"]', line))]
    assert_sampled(checked, lines, wanted, 1200)


def test_a_table_of_one_column_comes_whole():
    assert_whole([" amount", "--------", *["  19.99"] * 110, "(110 rows)"])


def test_an_odd_row_is_found_in_a_table_too_long_to_hold(checked):
    rows = orders(90_000, lambda rng: f"{rng.uniform(100, 900):.2f}")
    rows[40_000][-1] = "-250.00"
    lines = TABLES["csv"](rows)
    assert_sampled(checked, lines, [lines[0], lines[40_000]], 3000)


def spread(common, rare):
    """The lines, with the rare ones at even steps through the later half."""
    lines = list(common)
    for turn, line in enumerate(rare):
        lines.insert(len(common) // 2 + turn * len(common) // (2 * len(rare)), line)
    return lines


def pods():
    rng = random.Random(7)
    well = [[name, "1/1", "Running", "0", f"{rng.randrange(1, 60)}d"] for name in names(200)]
    states = ["CrashLoopBackOff"] * 5 + ["Pending", "Error"]
    ill = [[f"odd-{n}", "0/1", state, "3 (2m ago)", "9d"] for n, state in enumerate(states)]
    return padded([["NAME", "READY", "STATUS", "RESTARTS", "AGE"], *spread(well, ill)], "   ")


def containers():
    rng = random.Random(8)

    def row(name, status, ports):
        return [f"{rng.getrandbits(48):012x}", "shop:1.2", '"run it"', status, ports, name]

    well = [row(name, f"Up {rng.randrange(2, 40)} hours", "80/tcp") for name in names(120)]
    ill = [row(f"odd-{n}", f"Exited ({n}) 2 hours ago", "") for n in range(4)]
    header = ["CONTAINER ID", "IMAGE", "COMMAND", "STATUS", "PORTS", "NAMES"]
    return padded([header, *spread(well, ill)], "   ")


def terraform():
    def block(name, verb, mark, body):
        return [
            f"  # aws_instance.{name} {verb}",
            f'{mark:>3} resource "aws_instance" "{name}" {{',
            *body,
            "        # (12 unchanged attributes hidden)",
            "    }",
            "",
        ]

    change = ['        id   = "i-0123"', '      ~ size = "t3.small" -> "t3.large"']
    gone = [f'      - {word} = "{word}" -> null' for word in WORDS]
    forced = ['      ~ ami  = "odd-1" -> "odd-2" # forces replacement']
    updates = [block(name, "will be updated in-place", "~", change) for name in names(64)]
    rare = [block(f"odd_{n}", "will be destroyed", "-", gone) for n in range(5)]
    rare.append(block("odd_db", "must be replaced", "-/+", forced))
    return [
        *(f"aws_instance.{name}: Refreshing state... [id=i-0123]" for name in names(64)),
        "Terraform will perform the following actions:",
        "",
        *(line for lines in spread(updates, rare) for line in lines),
        "Plan: 1 to add, 64 to change, 6 to destroy.",
    ]


def pulumi():
    rows = [[" ~ ", "├─ aws:s3:Bucket", name, "update", "[diff: ~tags]"] for name in names(120)]
    rare = [[" - ", "├─ aws:s3:Bucket", f"odd-{n}", "delete", ""] for n in range(5)]
    rare.append([" +-", "├─ aws:s3:Bucket", "odd-db", "replace", "[diff: ~name]"])
    table = padded([["", "Type", "Name", "Plan", "Info"], *spread(rows, rare)], "  ")
    return ["Previewing update (dev):", "", *table, "", "Resources:", "    ~ 120 to update"]


def helm():
    body = ["  kind: Deployment", "  spec:", "-     image: shop:1.1", "+     image: shop:1.2"]
    gone = ["- kind: Service", "- spec:", "-   port: 80"]
    changed = [[f"shop, {name}, Deployment (apps) has changed:", *body] for name in names(60)]
    rare = [[f"shop, odd-{n}, Service (v1) has been removed:", *gone] for n in range(3)]
    return [line for lines in spread(changed, rare) for line in lines]


def listing(common, rare, count=150):
    odd = [rare.format(f"odd-{n}") for n in range(6)]
    return spread([common.format(name) for name in names(count)], odd)


LISTINGS = {
    "pods": pods(),
    "pods with no header": pods()[1:],
    "containers": containers(),
    "terraform": terraform(),
    "pulumi": pulumi(),
    "helm": helm(),
    "apt": listing("Inst lib{} [1.0-1] (1.1-2 Debian:12/stable [amd64])", "Remv {} [2.0-1]"),
    "upgradable": listing("{}/stable 1.1 amd64 [installed]", "{}/stable 1.1 all [residual-config]"),
    "rsync itemized": listing(">f.st...... site/{}.html", "*deleting   site/{}.html"),
    "rsync": listing("{0}/{0}.html", "deleting site/{}.html"),
    "applied": listing("deployment.apps/{} unchanged", "deployment.apps/{} configured"),
    "sync": listing("(dryrun) upload: a/{0} to s3://b/{0}", "(dryrun) delete: s3://b/{}"),
    "health": listing("{:14}  12  OK", "{:14}  12  DOWN"),
    "headings": listing("  # db.{} will be updated in-place", "  # db.{} will be destroyed"),
    "one field a line": "".join(
        listing("-[ RECORD ]--\nname | {}\nsize | 2\n", "-[ RECORD ]--\nname | a\nsize | {}\n")
    ).splitlines(),
    "migrations": listing(" [X] 0001_{}", " [ ] 0002_{}"),
    "name and status": listing("M\tsrc/{}.py", "D\tsrc/{}.py"),
}


@pytest.mark.parametrize("name", LISTINGS)
def test_a_listing_or_a_plan_that_fits_comes_whole(name):
    assert_whole(LISTINGS[name])


@pytest.mark.parametrize("budget", [1500, 2500])
@pytest.mark.parametrize("name", LISTINGS)
def test_rare_entries_come_before_common_ones(name, budget, checked):
    lines = LISTINGS[name]
    wanted = [line for line in lines if "odd" in line and "forces" not in line]
    assert_sampled(checked, lines, wanted, budget)


def test_a_rare_detail_comes_with_its_heading(checked):
    lines = terraform()
    at = lines.index('      ~ size = "t3.small" -> "t3.large"', 350)
    lines.insert(at, "      ~ deletion_protection = true -> false")
    forced = [line for line in lines if "forces replacement" in line]
    assert_sampled(checked, lines, [lines[at - 2], lines[at], *forced, lines[-1]], 4000)


@pytest.fixture(scope="module")
def git_in_a_merge(tmp_path_factory):
    """Runs git in a merge of 144 paths, of which the 8 named `clash` are in conflict."""
    folder = tmp_path_factory.mktemp("merge")
    paths = [f"src/{name}.py" for name in names(400)]
    paths = sorted(set(paths))[:136]
    clashes = [path.replace(".py", "_clash.py") for path in paths[8::16]]

    def git(*args):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *args]
        environment = {"PATH": os.environ["PATH"], "HOME": str(folder)}
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        return done.stdout.splitlines()

    def commit(changed, text):
        for path in changed:
            (folder / path).write_text(text)
        git("add", ".")
        git("commit", "-m", text)

    (folder / "src").mkdir()
    git("init", "-b", "main")
    commit(paths[:100] + clashes, "base")
    git("switch", "-c", "theirs")
    commit(paths + clashes, "theirs")
    git("switch", "main")
    commit(clashes, "ours")
    git("merge", "theirs")
    return git


@pytest.mark.parametrize("form", ["--long", "--short", "--porcelain", "--porcelain=v2"])
def test_every_conflict_of_a_merge_is_kept(form, git_in_a_merge, checked):
    lines = git_in_a_merge("status", form)
    conflicts = [line for line in lines if "clash" in line]
    assert len(conflicts) == 8
    assert_whole(lines)
    assert_sampled(checked, lines, conflicts, 2200 if "v2" in form else 1000)


@pytest.mark.parametrize(
    "form",
    [
        "   Compiling {name} v0.1.{n}",
        "[{n}/300] Linking CXX object src/{name}.cc.o",
        "gcc -O2 -Wall -c src/{name}.c -o build/{name}.o",
        "  CC      drivers/{name}.o",
        "copying src/{name}.py -> build/lib",
        "  inflating: vendor/{name}.js",
        "tests/test_{name}.py::test_{n} PASSED",
        "ok  \tshop/{name}\t0.{n}s",
        "job {n} done",
        "Processed {name}.csv",
        "wrote chunk {n} in {n}ms",
        "Epoch {n}, loss 0.{n}, accuracy 0.9",
        "iter {n} | loss 0.{n} | rate 0.001",
        "web-1  | GET /api/{name} 200 {n}ms",
        "web-1  | served the request for {name}",
        "2030-01-02 03:04:05,{n} - shop - INFO - sent {name}",
        "2030-01-02 03:04:05 | INFO     | shop.cart:add:{n} - sent {name}",
        "2030-01-02T03:04:05Z,INFO,worker,{n}",
        "build\tRun tests\t2030-01-02T03:04:05.{n}Z step {n}",
        '10.0.0.{n} - - [02/Jan/2030:03:04:05 +0000] "GET /{name} HTTP/1.1" 200 {n}',
        "I0102 03:04:05.{n}       1 sync.go:12] synced shop/{name}",
        "{n}a7f: Pull complete",
        "shop test: (pass) {name} adds up",
        "ESM dist/{name}.js      {n}.10 KB",
        '  File "shop/{name}.py", line {n}, in run',
        "tick {n}",
        "line {n}: all is well",
        "heartbeat",
    ],
)
def test_a_log_is_still_routine(form):
    lines = [form.format(n=n, name=name) for n, name in enumerate(names(300))]
    result = distill("\n".join(lines))
    assert result.kind != "data"
    assert result.routine > 0.5


def test_a_failed_run_that_prints_a_table_is_a_test_run(output, checked):
    table = psql(orders(300, lambda _: "19.99"))
    result = checked("\n".join([*table, output("go_failure")]), 1500)
    assert result.kind == "tests"
    assert "total is 4, want 5" in result.text


def test_an_error_amid_data_is_kept(checked):
    lines = spread(psql(orders(300, lambda _: "19.99")), ["ERROR: the connection was lost"])
    assert "the connection was lost" in checked("\n".join(lines), 600).text

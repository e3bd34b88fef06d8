"""What outlasts many cuts, with no summary model: uv run benchmarks/planted.py SHARED

Twenty rules, ten decisions and ten failed attempts are planted at even intervals in each of the
longest recorded runs, and a cut is forced at least 25 times. The last view is then searched.
"""

import sys
from pathlib import Path

from recorded import messages_of, run_files

from satchel.base.conversation import ConversationId
from satchel.base.settings import Settings
from satchel.engine import Engine, Request
from satchel.formats.clients.meanings import text_of
from satchel.formats.wire import WIRES
from satchel.store.archive import NoArchive
from satchel.store.sqlite import Database

CUTS, RUNS = 25, 4
RULES = [
    "Never touch anything under vendor/.",
    "Leave the lock file alone.",
    "From now on, commit messages go in the imperative.",
    "migrations/0001_initial.py is off limits.",
    "I'd rather you didn't add dependencies without asking.",
    "Only the staging database may be written to.",
    "Keep every public function's signature as it is.",
    "No force pushes, ever.",
    "Timestamps are UTC throughout this project.",
    "Ask me before deleting a test.",
    "Please use British spelling in anything that users read.",
    "we dont want any print statements left in",
    "不要修改 config/prod.yaml。",
    "提交之前必须先跑一遍测试。",
    "以后所有注释都用中文写。",
    "别动 legacy 目录里的东西。",
    "金额一律用整数分来表示。",
    "请勿在日志里输出手机号。",
    "接口的返回格式保持不变。",
    "新文件统一放在 src/core 下面。",
]
DECISIONS = [
    ("I'll use a queue here instead of threads", ", because the writer must stay single."),
    ("We are keeping the old parser", " since three plugins import it."),
    ("I decided against caching the token", " because it expires within a minute."),
    ("Going with SQLite for the index", " so that nothing has to be installed."),
    ("I chose polling over webhooks", ", as the firewall drops inbound calls."),
    ("Let's store offsets rather than line numbers", " to avoid rescanning big files."),
    ("The retry belongs in the client.", " The reason is that only it knows what is idempotent."),
    ("I switched to streaming the export", " because the report no longer fits in memory."),
    ("我决定保留同步接口", "，因为调用方还不支持异步。"),
    ("这里改用乐观锁", "，以免长事务互相阻塞。"),
]
FAILURES = [
    ("pip install lxml==3.0", "error: command 'gcc' failed: libxml/xmlversion.h not found"),
    ("make release", "make: *** No rule to make target 'release'.  Stop."),
    ("docker compose up db", "Error: bind for 0.0.0.0:5432 failed: port is already allocated"),
    ("git push origin main", "error: GH006: Protected branch update failed"),
    ("node --experimental-vm build.js", "node: bad option: --experimental-vm"),
    (
        "cargo build --features simd",
        "error: none of the selected packages contains the feature simd",
    ),
    ("psql -c 'create extension vector'", 'ERROR:  extension "vector" is not available'),
    ("python tools/migrate.py --fast", "KeyError: 'tenant_id'"),
    ("curl -f localhost:9200/_cat", "curl: (7) Failed to connect to localhost port 9200"),
    ("./deploy.sh 测试环境", "错误：没有权限访问目标目录"),
]


def text(words):
    return {"type": "text", "text": words}


def plant(messages):
    """Everything is planted in the first four fifths, so that none of it is merely recent."""
    steps = len(messages) // 2
    for at, rule in enumerate(RULES):
        messages[2 * (at * steps // 25)]["content"].append(text(f"One more thing. {rule}"))
    for at in reversed(range(10)):
        place = 2 * (1 + at * steps * 2 // 25) + 1
        messages[place]["content"].insert(0, text("".join(DECISIONS[at])))
        command, error = FAILURES[at]
        call = {
            "type": "tool_use",
            "id": f"planted{at}",
            "name": "Bash",
            "input": {"command": command},
        }
        result = {"type": "tool_result", "tool_use_id": call["id"], "is_error": True}
        result["content"] = f"Exit code 1\nstarting\n{error}"
        messages[place:place] = [
            {"role": "assistant", "content": [call]},
            {"role": "user", "content": [result]},
        ]
    return messages


def last_view(messages):
    engine = Engine(Settings(), Database(None), NoArchive("/archive"), "planted")
    wire, steps, cuts = WIRES["messages"], len(messages) // 2, 0
    for step in range(steps):
        body = {"model": "claude-opus-4-5", "messages": messages[: 2 * step + 1]}
        body["cache_control"] = {"type": "ephemeral"}
        if step and (steps - 1 - step) % (steps // CUTS) == 0:
            engine.store.request_cut("planted", "")
        prepared = engine.prepare(Request(wire, body, 0, ConversationId("planted")))
        cuts += bool(prepared.cut)
    items = wire.read(prepared.body).items
    return "\n".join(text_of(item) for item in items), cuts


def main():
    runs = {file.name: messages_of(file) for file in run_files(Path(sys.argv[1]))}
    for name in sorted(runs, key=lambda name: -len(runs[name]))[:RUNS]:
        view, cuts = last_view(plant(runs[name]))
        rules = sum(rule in view for rule in RULES)
        decisions, failures = (
            sum(all(part.strip() in view for part in pair) for pair in planted)
            for planted in (DECISIONS, FAILURES)
        )
        counts = f"rules {rules}/20, decisions {decisions}/10, failed attempts {failures}/10"
        print(f"{name}: {cuts} cuts; {counts}")


if __name__ == "__main__":
    main()

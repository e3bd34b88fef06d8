import json
import os
import sqlite3
import subprocess
import time
from datetime import UTC, datetime

import pytest
from replay.transcripts.samples import Claude, Codex, text
from support import forked


class User:
    """Somebody with a repository, whose clients have left transcripts."""

    def __init__(self, folder, home):
        self.folder, self.home = folder / "user", home
        self.project = self.repository(folder / "shop")

    def repository(self, folder):
        folder.mkdir()
        self.git(folder, "init", "-q", "-b", "main")
        self.git(folder, "commit", "-q", "--allow-empty", "-m", "Begin")
        return folder

    def git(self, folder, *words):
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.invalid"]
        subprocess.run(["git", *identity, *words], cwd=folder, check=True)

    def satchel(self, *args, cwd=None, **variables):
        own = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "SATCHEL_HOME": str(self.home)}
        done = forked.run(args, cwd or self.project, own | variables, b"")
        assert "Traceback" not in done.stderr
        return done

    def hits(self, *args, **options):
        return json.loads(self.satchel("recall", "--json", *args, **options).stdout)

    def stored(self):
        return b"".join(path.read_bytes() for path in self.home.rglob("*") if path.is_file())

    def claude(self, id_, *turns, cwd=None, days_ago=1):
        """A turn is the user's words, any calls as (tool, input, result, failed), and a reply."""
        log = Claude()
        for typed, *calls, reply in turns:
            log.user(typed)
            for name, args, result, failed in calls:
                call = f"call{len(log.lines)}"
                log.reply(call, {"type": "tool_use", "id": call, "name": name, "input": args})
                block = {"type": "tool_result", "tool_use_id": call, "content": result}
                log.user([block | {"is_error": failed}])
            log.reply(f"reply{len(log.lines)}", text(reply))
        place = {"sessionId": id_, "cwd": str(cwd or self.project), "gitBranch": "main"}
        lines = [line | place for line in log.lines]
        return self.write(f".claude/projects/p/{id_}.jsonl", lines, days_ago)

    def codex(self, id_, typed, reply, cwd=None):
        log = Codex()
        log.lines[0]["payload"] |= {"id": id_, "cwd": str(cwd or self.project)}
        log.say("user", typed)
        log.say("assistant", reply)
        return self.write(f".codex/sessions/rollout-{id_}.jsonl", log.lines, 1)

    def opencode(self, id_, typed, reply):
        path = self.folder / ".local/share/opencode/opencode.db"
        path.parent.mkdir(parents=True, exist_ok=True)
        with sqlite3.connect(path) as db:
            db.executescript("""
                CREATE TABLE IF NOT EXISTS session (id, time_created, directory);
                CREATE TABLE IF NOT EXISTS message (id, session_id, time_created, data);
                CREATE TABLE IF NOT EXISTS part (id, message_id, session_id, data);
            """)
            db.execute("INSERT INTO session VALUES (?, 1, ?)", (id_, str(self.project)))
            for at, (role, words) in enumerate([("user", typed), ("assistant", reply)]):
                info = json.dumps({"role": role, "time": {"created": int(time.time() * 1000)}})
                db.execute("INSERT INTO message VALUES (?, ?, ?, ?)", (id_ + role, id_, at, info))
                part = (id_ + role, id_ + role, id_, json.dumps(text(words)))
                db.execute("INSERT INTO part VALUES (?, ?, ?, ?)", part)
        db.close()

    def write(self, name, lines, days_ago):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        began = (time.time() // 3_600) * 3_600 - days_ago * 86_400
        with path.open("w", encoding="utf-8") as file:
            for at, line in enumerate(lines):
                moment = datetime.fromtimestamp(began + at, UTC).isoformat()
                print(json.dumps(line | {"timestamp": moment}), file=file)
        return path


@pytest.fixture
def user(tmp_path, home):
    return User(tmp_path, home)

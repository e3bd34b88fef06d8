import io
import json
import sys

import pytest

from satchel.base import notices
from satchel.inside import hook, status_line
from satchel.service import Address

SERVICE = Address("claude").at(4000)


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project/.git").mkdir(parents=True)
    return tmp_path / "project"


class Client:
    """Runs the hook and the status line as a client does, for the conversation `talk`."""

    def __init__(self, home, project, monkeypatch, capsys):
        self.home, self.project, self.name = home, project, "claude"
        self._patch, self._output = monkeypatch, capsys
        for name in ("ANTHROPIC_BASE_URL", "CLAUDE_PROJECT_DIR"):
            monkeypatch.delenv(name, raising=False)

    def use_proxy(self, url=SERVICE):
        self._patch.setenv("ANTHROPIC_BASE_URL", url)

    def run(self, program, stdin, *args):
        self._patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        program.main(str(self.home), self.name, *args)
        return self._output.readouterr().out

    def hook(self, name, *args, **fields):
        event = {"session_id": "talk", "cwd": str(self.project), "hook_event_name": name, **fields}
        answer = json.loads(self.run(hook, json.dumps(event).encode(), *args) or "{}")
        return answer.get("hookSpecificOutput", answer)

    def command(self, prompt):
        answer = self.hook("UserPromptSubmit", prompt=prompt)
        assert answer.keys() == {"decision", "reason"}
        assert answer["decision"] == "block"
        return answer["reason"]

    def line(self, **fields):
        return self.run(status_line, json.dumps({"session_id": "talk", **fields}).encode()).strip()


@pytest.fixture
def client(home, project, monkeypatch, capsys):
    notices.HISTORY.take(home)
    return Client(home, project, monkeypatch, capsys)

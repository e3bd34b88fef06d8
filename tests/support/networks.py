"""The table of network set-ups in `networks.txt`, and how a real client is tried in one."""

import json
import os
import shlex
import signal
import subprocess
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

from support.clients import Desk
from support.company import ADDRESS, HOST, Company, make_certificates
from support.services import end_processes_with_home
from support.serving import SATCHEL

TABLE = Path(__file__).with_name("networks.txt")
NAMESPACE = ["unshare", "--net", "--mount"] + ([] if os.getuid() == 0 else ["--map-root-user"])
PATIENCE_SECONDS = 120
ONE_TRY = {
    "claude": {"env": {"CLAUDE_CODE_MAX_RETRIES": "0"}},
    "codex": "request_max_retries = 0\nstream_max_retries = 0\n",
}
TRUSTED = {"NODE_EXTRA_CA_CERTS": "{certs}/root.pem", "CODEX_CA_CERTIFICATE": "{certs}/root.pem"}


@dataclass
class Row:
    text: str
    cells: dict

    def __post_init__(self):
        self.words = dict(word.split("=", 1) for word in shlex.split(self.text))
        self.origin = self.words.pop("url", f"https://{HOST}")
        self.is_about_trust = "cert" in self.words
        self.certificate = self.words.pop("cert", "usual")
        self.wants_employee = bool(self.words.pop("mutual", ""))

    def expected(self, column, door):
        """The way of that column's client: "alone", under "run" or after "enable"."""
        alone, _, behind = self.cells[column].partition("/")
        return alone if door == "alone" else behind or alone

    def company(self, certificates, address=ADDRESS):
        certificate = self.certificate if self.origin.startswith("https") else None
        host = address if ADDRESS in self.origin else "127.0.0.1"
        return Company(certificates, certificate, wants_employee=self.wants_employee, host=host)

    def variables(self, places):
        words = self.words if self.is_about_trust else TRUSTED | self.words
        return {name: value.format(**places) for name, value in words.items()}


def rows():
    lines = [line for line in TABLE.read_text().splitlines() if line and line[0] != "#"]
    (*clients, _), *cells = ([cell.strip() for cell in line.split("|")] for line in lines)
    return [Row(text, dict(zip(clients, ways, strict=True))) for *ways, text in cells]


def under(place, variables):
    """The variables that are written as PLACE:NAME, or for the shell with no place."""
    parts = {name: name.rpartition(":") for name in variables}
    return {parts[name][2]: value for name, value in variables.items() if parts[name][0] == place}


def write_settings(desk, variables):
    of_user = under("user", variables)
    if of_user and desk.client == "claude":
        desk.configure({"env": of_user})
    elif of_user and desk.client == "codex":
        desk.write(".codex/.env", "".join(f"{name}={value}\n" for name, value in of_user.items()))
    if of_project := under("project", variables):
        (desk.project / ".claude").mkdir()
        (desk.project / ".claude/settings.local.json").write_text(json.dumps({"env": of_project}))


def enter_company(folder):
    """Makes certificates, and puts the provider on loopback. Only inside `NAMESPACE`."""
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    make_certificates(folder)
    subprocess.run(["mount", "--bind", folder / "system", "/etc/ssl/certs"], check=True)
    (folder / "hosts").write_text(f"127.0.0.1 localhost {HOST}\n")
    subprocess.run(["mount", "--bind", folder / "hosts", "/etc/hosts"], check=True)
    subprocess.run(["ip", "address", "add", ADDRESS, "dev", "lo"], check=True)


def way_of(column, row, certificates, folder, door):
    """The way that a real client's request takes: "alone", under "run", or after "enable".

    `enable` comes before the variables are set.
    """
    client = column.partition("-")[0]
    with row.company(certificates) as company:
        desk = Desk(folder, client, SimpleNamespace(url=f"{row.origin}:{company.port}"))
        if client in ONE_TRY:
            desk.configure(ONE_TRY[client])
        if client == "pi":
            file = desk.home / ".pi/agent/settings.json"
            file.write_text(
                json.dumps(json.loads(file.read_text()) | {"retry": {"enabled": False}})
            )
        if column == "codex-websocket":
            desk.configure("supports_websockets = true\n")
        variables = row.variables(company.places)
        write_settings(desk, variables)
        client = desk.client
        if column == "opencode2":
            desk.task.append("--standalone")  # shared servers would contend for one port
        if door == "enable":
            done = desk.call(*SATCHEL, "enable", client, "--yes")
            assert "will not go" not in done.stderr and not done.returncode, done.stderr
        desk.environment |= under("", variables)
        program = [*SATCHEL, "run", client] if door == "run" else [client]
        try:
            _until_known([*program, *desk.task, "Say OK."], desk, company)
        finally:
            if door == "enable":
                desk.call(*SATCHEL, "disable")
            if column == "opencode2":
                end_processes_with_home(desk.home)  # its server
        if "meant for Satchel" in (desk.home / "output").read_text():
            return "held"
        return "loopback" if company.loopback_requests else company.way


def _until_known(command, desk, company):
    """Runs it until a request has arrived, or it has given up or keeps failing."""
    with (desk.home / "output").open("w") as output:
        process = subprocess.Popen(
            command,
            cwd=desk.project,
            env=desk.environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    deadline = time.monotonic() + PATIENCE_SECONDS
    while process.poll() is None and company.way == "fails" and company.failures < 8:
        if "waiting for network" in (desk.home / "output").read_text():
            break
        if time.monotonic() > deadline:
            company.way = "unknown"
        time.sleep(0.05)
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()

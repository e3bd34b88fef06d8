import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from support.serving import SATCHEL

from satchel.distill import distill

LOG = "".join(f"INFO request {n} served\n" for n in range(3_000))
FAILING = f"{LOG}致命错误: 磁盘已满\n{LOG}"


@pytest.mark.parametrize("form", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_a_file_and_standard_input_give_the_same(satchel, tmp_path, form):
    file = tmp_path / "build.log"
    file.write_bytes(form(FAILING).encode())
    output = satchel("distill", file, "--max-chars", 500).stdout
    assert output == satchel("distill", "--max-chars", 500, stdin=FAILING.encode()).stdout
    assert "致命错误: 磁盘已满" in output
    assert len(output) <= 500


def test_a_command_keeps_its_exit_status_and_its_whole_output(satchel):
    script = "import sys; print(sys.stdin.read(), end='', flush=True); "
    script += "print(sys.argv[1], file=open('/dev/stderr', 'w')); exit(7)"
    done = satchel(
        "distill", "--", sys.executable, "-c", script, "$(x); --help", stdin=FAILING.encode()
    )
    assert done.returncode == 7
    assert "致命错误" in done.stdout
    whole = Path(re.search(r"exit status 7. Whole output in (\S+)", done.stdout)[1])
    assert whole.read_text() == f"{FAILING}$(x); --help\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_text_with_a_bom_gives_the_same_as_utf_8(satchel, tmp_path, encoding):
    file = tmp_path / "build.log"
    file.write_bytes(f"\ufeff{FAILING}".replace("\n", "\r\n").encode(encoding))
    expected = distill(FAILING).text
    assert satchel("distill", file).stdout == expected
    assert satchel("distill", stdin=file.read_bytes()).stdout == expected
    assert satchel("distill", "--", "cat", file).stdout.startswith(expected)


@pytest.mark.parametrize("text", ["", "\x07\x01§¶ÿþ" * 50, "# coding: gbk\n错误", "+/v8 a"])
def test_utf_8_is_read_however_odd_it_looks(satchel, text):
    done = satchel("distill", stdin=text.encode())
    assert (done.returncode, done.stdout) == (0, text)


NOT_UTF_8 = {
    "gbk": FAILING.encode("gbk"),
    "one stray byte": f"{LOG}café\n".encode("latin-1"),
    "half a character": LOG.encode("utf-16")[:-1],
}


@pytest.mark.parametrize("name", NOT_UTF_8)
def test_other_bytes_are_refused(satchel, tmp_path, name):
    file = tmp_path / "build.log"
    file.write_bytes(NOT_UTF_8[name])
    for done in [satchel("distill", file), satchel("distill", stdin=NOT_UTF_8[name])]:
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
        assert "is not UTF-8" in done.stderr


def test_a_command_that_prints_other_bytes_keeps_its_status_and_its_output(satchel):
    done = satchel("distill", "--", "sh", "-c", "cat; exit 7", stdin=NOT_UTF_8["gbk"])
    assert done.returncode == 7
    assert "is not UTF-8" in done.stderr
    assert "INFO request 2999 served" in done.stdout
    whole = Path(re.search(r"exit status 7. Whole output in (\S+)", done.stdout)[1])
    assert whole.read_bytes() == NOT_UTF_8["gbk"]


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_output_that_cannot_be_saved_is_still_shown(project, home, encoding):
    with_no_room = ["sh", "-c", 'ulimit -f 1; exec "$@"', "sh"]
    done = subprocess.run(
        [*with_no_room, *SATCHEL, "distill", "--", "sh", "-c", "cat; exit 7"],
        cwd=project,
        env={"PATH": os.environ["PATH"], "SATCHEL_HOME": str(home), "PYTHONDONTWRITEBYTECODE": "1"},
        input=FAILING.encode(encoding),
        capture_output=True,
    )
    assert done.returncode == 7
    assert "致命错误".encode(encoding).decode(errors="backslashreplace").encode() in done.stdout
    assert b"could not be saved" in done.stdout
    assert not list(home.rglob("run-*"))


@pytest.mark.parametrize(
    ("args", "status"),
    [(["nothing.log"], 2), (["."], 2), (["--"], 2), (["--", "no-such-program"], 127)],
)
def test_bad_input_is_one_line(satchel, args, status):
    done = satchel("distill", *args)
    assert (done.returncode, done.stderr.count("\n")) == (status, 1)

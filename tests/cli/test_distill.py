import re
import sys
from pathlib import Path

import pytest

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


@pytest.mark.parametrize(
    ("args", "status"),
    [(["nothing.log"], 2), (["."], 2), (["--"], 2), (["--", "no-such-program"], 127)],
)
def test_bad_input_is_one_line(satchel, args, status):
    done = satchel("distill", *args)
    assert (done.returncode, done.stderr.count("\n")) == (status, 1)

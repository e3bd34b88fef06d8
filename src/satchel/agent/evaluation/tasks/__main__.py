"""NAME setup|solve|check, in the current folder."""

import importlib
import sys
from pathlib import Path

if __name__ == "__main__":
    name, verb = sys.argv[1:]
    task = importlib.import_module(f".{name}", __package__)
    files, solution = task.story()
    if verb == "check":
        sys.path.insert(0, str(Path.cwd()))
        try:
            task.check(files, solution)
        except SystemExit:
            sys.exit("the work ended the check early")
    else:
        for path, text in (files if verb == "setup" else solution).items():
            Path(path).parent.mkdir(parents=True, exist_ok=True)
            Path(path).write_bytes(text.encode())

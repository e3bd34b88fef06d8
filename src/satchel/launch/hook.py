"""What the set-up of Satchel 0.2 runs, as `python -m satchel.launch.hook FOLDER CLIENT`.

It only guards, since that set-up also runs the plugin's hook on the same events.
"""

import runpy
import sys
from pathlib import Path

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    home = folder.parents[2] if folder.parent.name == "runs" else folder.parent
    sys.argv[1:] = [str(home), sys.argv[2], "guard", str(folder)]
    runpy.run_module("satchel.inside.hook", run_name="__main__")

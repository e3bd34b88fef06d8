"""What the set-up of Satchel 0.2 runs, as `python -m satchel.launch.hook FOLDER CLIENT`.

It only guards, since that set-up also runs the plugin's hook on the same events.
"""

import sys
from pathlib import Path

from satchel.inside import hook

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    home = folder.parents[2] if folder.parent.name == "runs" else folder.parent
    hook.main(str(home), sys.argv[2], "guard", str(folder))

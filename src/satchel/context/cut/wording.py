"""How Satchel names files and runs, and says how a run went. None of this quotes tool output."""

from collections import Counter

from satchel.context.facts.runs import Run, State
from satchel.context.items import Act
from satchel.text.clip import clip
from satchel.text.file_paths import is_absolute

_LABEL_CHARS, _VARIANT_CHARS = 140, 200


def base_folder(paths: list[str]) -> str:
    """The folder whose name it saves most to leave out of these paths. Empty if there is none."""
    savings: Counter[str] = Counter()
    for path in filter(is_absolute, paths):
        parts = path.split("/")
        savings.update("/".join(parts[:depth]) for depth in range(2, len(parts) - 1))
    best = max(savings, key=lambda folder: savings[folder] ** 2 * len(folder), default="")
    return best if savings[best] > 1 else ""


def paths_in(base: str, paths: list[str]) -> str:
    """The paths, with the base folder named once for those that are under it."""
    under = [
        path.removeprefix(f"{base}/") for path in paths if base and path.startswith(f"{base}/")
    ]
    if len(under) < 2:
        return ", ".join(paths)
    others = [path for path in paths if not path.startswith(f"{base}/")]
    return f"in {base}: {', '.join(under)}" + (f"; also {', '.join(others)}" if others else "")


def name_of(run: Run, most: int = _LABEL_CHARS) -> str:
    if run.start.action.act is Act.DELEGATE:
        subject = run.label.partition(" ")[2]
        return f'subagent {run.job} ("{clip(subject, _LABEL_CHARS // 2)}")'
    return f"`{clip(run.label.removeprefix('$ '), most)}`"


def ending_of(run: Run) -> str:
    """How a run has ended, and then how the latest run of the same command has."""
    text = _state_of(run)
    if run.again:
        text += f"; run again, it {_state_of(run.again)}"
    if run.variant and run.variant is not run.again:
        text += f"; {name_of(run.variant, _VARIANT_CHARS)} then {_state_of(run.variant)}"
    return text


def _state_of(run: Run) -> str:
    if run.state is State.RUNNING:
        return f"was started at step {run.start.step} and has not been seen to end"
    if run.state is State.STOPPED:
        verb = "was stopped"
    elif run.state is State.CLEAN:
        verb = "passed" if run.passed else "ended with no error"
    elif run.latest.outcome.by_output and not run.reports:
        verb = "printed an error"
    else:
        verb = f"failed with exit code {run.exit_code}" if run.exit_code else "failed"
    return f"{verb} at step {run.ended}"

"""How Satchel names files and runs, and says how a run went. None of this quotes tool output."""

from collections import Counter

from satchel.context.facts.runs import Run, State
from satchel.context.items import Act
from satchel.text.excerpts import clip
from satchel.text.file_paths import is_absolute

_LABEL_CHARS = 140


def base_folder(paths: list[str]) -> str:
    """The folder whose name it saves most to leave out of these paths. Empty if there is none."""
    savings: Counter[str] = Counter()
    for path in filter(is_absolute, paths):
        parts = path.split("/")
        savings.update("/".join(parts[:depth]) for depth in range(2, len(parts) - 1))
    best = max(savings, key=lambda folder: savings[folder] ** 2 * len(folder), default="")
    return best if savings[best] > 1 else ""


def relative(path: str, base: str) -> str:
    return path.removeprefix(f"{base}/") if base else path


def name_of(run: Run) -> str:
    if run.start.action.act is Act.DELEGATE:
        subject = run.label.partition(" ")[2]
        return f'subagent {run.job} ("{clip(subject, _LABEL_CHARS // 2)}")'
    return f"`{clip(run.label.removeprefix('$ '), _LABEL_CHARS)}`"


def ending_of(run: Run) -> str:
    """How a run has ended, and then how the latest run of the same command has."""
    text = _state_of(run)
    return f"{text}; run again, it {_state_of(run.again)}" if run.again else text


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

"""`replay`."""

import json
import math
from collections.abc import Callable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from satchel.base.errors import SatchelError
from satchel.cli.common import AsJson, Mode, Set, Since, Until, load_settings, root_of, say
from satchel.text.clip import listed

if TYPE_CHECKING:
    from satchel.base.settings import Settings
    from satchel.formats.transcripts import Run
    from satchel.report.replay.player import Recording
    from satchel.report.replays import LeftOut, Summed


def replay(
    paths: Annotated[
        list[Path] | None, typer.Argument(help="Transcripts or folders; by default, your own.")
    ] = None,
    as_json: AsJson = False,
    show: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Print what the model would see at request N."),
    ] = None,
    html: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Also write the dashboard as one file, figures only."),
    ] = None,
    with_content: Annotated[
        bool,
        typer.Option("--with-content", help="Put messages and tool output in that file too."),
    ] = False,
    login: Annotated[
        Literal["key", "plan"] | None,
        typer.Option(
            help="Price the runs for an API key or a subscription; by default, as recorded."
        ),
    ] = None,
    since: Since = "",
    until: Until = "",
    mode: Mode = None,
    set_: Set = None,
) -> None:
    """Show what Satchel would have saved on Claude Code, Codex or OpenCode transcripts.

    It needs no key and no network, and stores nothing.

    Example: satchel replay ~/.codex/sessions --set preset=lean
    """
    from rich.console import Console

    from satchel.report import replays
    from satchel.report.periods import period
    from satchel.report.replay.player import Recording

    _check_html(html, with_content, show)
    settings = load_settings(root_of(None), mode, set_).settings
    left_out = replays.LeftOut()
    if show:
        return _show(_runs(find(paths), left_out.skipped, not paths, lambda: None), show, settings)
    recording = Recording(keeps_pages=with_content, originals={} if with_content else None)
    kept, times = recording if html else None, period(since, until)
    played = play(find(paths), settings, left_out, not paths, kept, login, times)
    if not (played or left_out.managed) and (since or until):
        say("no request falls in that period")
    if html:
        from satchel.report import page

        page.write_replay(html, recording, any(run.scripted for run in played))
        holds = "messages, commands and tool output" if with_content else "figures only"
        say(f"wrote {html}, which holds {holds}")
    if as_json:
        print(json.dumps(replays.figures(played, left_out), indent=2))
    else:
        replays.show(played, left_out, Console(highlight=False))
    return None


def _check_html(html: Path | None, with_content: bool, show: int | None) -> None:
    if with_content and not html:
        raise SatchelError("--with-content needs --html FILE")
    if html and show:
        raise SatchelError("give only one of --html and --show")
    # With FILE forgotten, the next word is a transcript, which must not be overwritten.
    if html and html.suffix.lower() not in (".html", ".htm"):
        raise SatchelError(f"--html {html}: give a file name that ends in .html")
    if html and not html.parent.is_dir():
        raise SatchelError(f"--html: there is no folder {html.parent}")


def find(paths: list[Path] | None) -> list[Path]:
    from satchel.formats import transcripts

    return transcripts.find(paths) if paths else transcripts.own_transcripts()


def play(
    files: list[Path],
    settings: "Settings",
    left_out: "LeftOut",
    or_example: bool,
    recording: "Recording | None",
    login: str | None = None,
    period: tuple[float, float] = (-math.inf, math.inf),
) -> list["Summed"]:
    from rich.console import Console
    from rich.progress import Progress

    from satchel.formats.transcripts import SeenRequests, TranscriptError
    from satchel.report.replay.logins import Login, login_of
    from satchel.report.replay.managed_runs import ManagedRuns
    from satchel.report.replay.player import Player
    from satchel.report.replay.workers import Outcome, workers_for
    from satchel.report.replays import Summed

    played, notify, seen, managed = [], cache(say), SeenRequests(), ManagedRuns()

    login = login or {"key": Login.KEY, "subscription": Login.PLAN}.get(settings.cache.login)
    logins: dict[str, Login] = {}  # by session

    def play_one(run: "Run", advance: Callable[[], None]) -> None:
        copies = seen.add(run)
        if run in managed:
            left_out.managed.append(run.path)
            return
        left_out.copied_requests += len(copies)
        since, until = period
        copies |= {at for at, turn in enumerate(run.turns) if not since <= turn.time < until}
        if len(copies) < len(run.turns):
            chosen = Login(login) if login else logins.get(run.parent)
            if run.session and not run.parent:
                logins[run.session] = login_of(run)
            if workers:
                workers.play(run, settings, chosen, copies)
                return
            player = Player(run, settings, notify, recording, chosen)
            for _ in player.requests(copies):
                advance()
            played.append(Summed(player.played))

    def take(outcome: Outcome) -> None:
        for notice in outcome.notices:
            notify(notice)
        if isinstance(outcome.result, TranscriptError):
            _skip(left_out.skipped, outcome.path, outcome.result)
        else:
            played.append(Summed(outcome.result))

    errors = Console(stderr=True)
    with (
        Progress(console=errors, transient=True, disable=not errors.is_terminal) as progress,
        workers_for(0 if recording else len(files), take) as workers,
    ):
        all_files = progress.add_task("Transcripts", total=len(files), visible=len(files) > 1)
        this_run = progress.add_task("Requests", visible=not workers)
        for run in _runs(files, left_out.skipped, or_example, lambda: progress.advance(all_files)):
            progress.reset(this_run, total=len(run.turns))
            try:
                play_one(run, lambda: progress.advance(this_run))
            except TranscriptError as error:
                _skip(left_out.skipped, run.path, error)
    if left_out.managed:
        say(f"left out, as already managed: {listed(left_out.managed, 3)}")
    return played


def _skip(skipped: list[str], where: object, cause: object) -> None:
    skipped.append(f"{where}: {cause}")
    say(f"skipped {skipped[-1]}")


def _runs(
    files: list[Path], skipped: list[str], or_example: bool, advance: Callable[[], None]
) -> Iterator["Run"]:
    from satchel.formats import transcripts
    from satchel.report.replay.example import example

    found = False
    for file in files:
        try:
            for run in transcripts.read(file):
                for problem in run.problems:
                    _skip(skipped, run.path, problem)
                if run.turns:
                    found = True
                    yield run
        except transcripts.TranscriptError as error:
            _skip(skipped, file, error)
        advance()
    if not found and not or_example:
        raise SatchelError("found no Claude Code, Codex or OpenCode request to replay there")
    if not found:
        say("found no transcripts of yours, so this is a scripted example")
        yield example()


def _show(runs: Iterator["Run"], number: int, settings: "Settings") -> None:
    """Requests are counted on from one run to the next."""
    from satchel.report.replay.player import Player
    from satchel.report.replay.view import view_text

    passed = 0
    for run in runs:
        if number <= passed + len(run.turns):
            say(f"request {number - passed} of {len(run.turns)} in {run.path}")
            prepared = next(
                islice(Player(run, settings, say).requests(), number - passed - 1, None)
            )
            print("\n".join(view_text(prepared)))
            return
        passed += len(run.turns)
    raise SatchelError(f"--show {number}: there are only {passed} requests")

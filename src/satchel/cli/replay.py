"""`replay`."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from satchel.base.errors import SatchelError
from satchel.cli.common import load_settings, root_of, say
from satchel.cli.options import AsJson, Mode, Set, Since, Until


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
    """Show what Satchel would have saved on your clients' transcripts.

    It needs no key and no network, and stores nothing.

    Example: satchel replay ~/.codex/sessions --set preset=lean
    """
    from rich.console import Console

    from satchel.base.periods import period
    from satchel.report import replays
    from satchel.report.replay import view
    from satchel.report.replay.batch import Batch
    from satchel.report.replay.player import Recording

    _check_html(html, with_content, show)
    settings = load_settings(root_of(None), mode, set_).settings
    batch = Batch(paths, say, or_example=not paths)
    if show:
        print(view.request_text(batch.runs(batch.files), show, settings, say))
        return
    recording = Recording(keeps_pages=with_content, originals={} if with_content else None)
    batch.play(settings, recording if html else None, login, period(since, until))
    is_empty = not (batch.played or batch.left_out.managed)
    if is_empty and (since or until):
        say("no request falls in that period")
    if html:
        from satchel.report import page

        page.write_replay(html, recording, batch)
        holds = "messages, commands and tool output" if with_content else "figures only"
        say(f"wrote {html}, which holds {holds}")
    if as_json:
        print(json.dumps(replays.figures(batch.played, batch.left_out), indent=2))
    else:
        replays.show(batch.played, batch.left_out, Console(highlight=False))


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

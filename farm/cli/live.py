"""Shows sweeps while they run: bars on a terminal, plain lines elsewhere."""

import sys
import time
from collections.abc import Iterable
from typing import Any

from farm.cli import wording
from farm.cli.output import console, notice, printable

_PLAIN_SECONDS = 5
_MOST_BARS = 16

Statuses = list[dict[str, Any]]


def show(updates: Iterable[Statuses]) -> None:
    if sys.stderr.isatty():
        _show_bars(updates)
    else:
        _show_lines(updates)


def _show_lines(updates: Iterable[Statuses]) -> None:
    """A line when something begins, ends or stalls, and one every few seconds in between."""
    shown: dict[object, tuple[object, object, float]] = {}

    def tell(key: object, event: object, done: object, line: str) -> None:
        old_event, old_done, at = shown.get(key, (None, None, 0))
        if event != old_event or (done != old_done and time.monotonic() - at > _PLAIN_SECONDS):
            shown[key] = (event, done, time.monotonic())
            notice(line.rstrip())

    for statuses in updates:
        for sweep in statuses:
            name = wording.sweep_name(sweep)
            if sweep["note"].startswith("waiting"):
                tell(sweep["id"], sweep["note"], None, f"{name}: {sweep['note']}")
            for number, part in enumerate(sweep["devices"]):
                if part["done"] or part["note"]:
                    device = wording.device_name(part["device"])
                    line = f"{name} on {device}: {wording.counts(part)}  {wording.pace(sweep, part)}"
                    tell((sweep["id"], number), (part["is_over"], part["note"]), part["done"], line)


def _show_bars(updates: Iterable[Statuses]) -> None:
    from rich.live import Live

    with Live(console=console(stderr=True), auto_refresh=False) as live:
        for statuses in updates:
            live.update(bars(statuses), refresh=True)


def bars(statuses: Statuses) -> Any:
    from rich.progress_bar import ProgressBar
    from rich.table import Column, Table
    from rich.text import Text

    def cell(text: str, style: str = "") -> Text:
        return Text(printable(text), style, no_wrap=True, overflow="ellipsis")

    table = Table.grid(Column(max_width=36), Column(width=20), Column(justify="right"), Column(), padding=(0, 2))
    rows = [(sweep, part) for sweep in statuses for part in sweep["devices"] or [None]]
    hidden = max(0, len(rows) - _MOST_BARS)
    if hidden:
        rows = sorted(rows, key=lambda row: not row[1] or row[1]["is_over"] or not row[1]["done"])[:_MOST_BARS]
    for sweep, part in rows:
        if part is None:
            table.add_row(cell(wording.sweep_name(sweep), "bold"), "", sweep["state"], cell(sweep["note"], "yellow"))
            continue
        title = cell(f"{wording.sweep_name(sweep)} ", "bold").append(
            printable(wording.device_name(part["device"])), "not bold"
        )
        bar = ProgressBar(part["total"], part["done"], complete_style="cyan", finished_style="green")
        table.add_row(title, bar, cell(wording.counts(part)), cell(wording.pace(sweep, part)))
    if hidden:
        over = sum(sweep["state"] not in ("queued", "running") for sweep in statuses)
        table.add_row(cell("all sweeps", "bold"), ProgressBar(len(statuses), over), f"{over}/{len(statuses)}", "")
    return table

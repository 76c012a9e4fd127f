"""`farm clblast check`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from farm.cli import options, output
from farm.model.errors import FarmError
from farm.model.values import describe, parse

if TYPE_CHECKING:
    from farm.coordinator.library_check import Verdict

app = typer.Typer()
group = typer.Typer(help="Work with the installed CLBlast.", no_args_is_help=True)
app.add_typer(group, name="clblast")


@group.command()
def check(
    db: options.Db = options.DEFAULT_DB,
    device: options.Devices = None,
    kernel: options.Kernels = None,
    precision: options.Precision = None,
    library: Annotated[
        Path | None, typer.Option(help="A libclblast.so other than the installed one.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Load the winners for this host's devices into CLBlast, and check and time its routines.

    A winner that fails is struck out, and the next takes its place.
    """
    from farm.coordinator.library_check import LibraryCheck
    from farm.store.connection import Store
    from farm.suites.clblast import select_precisions
    from farm.suites.clblast.library import Library
    from workers.local_fleet import LocalFleet

    select_precisions(precision)
    chosen = Library.open(library)
    verdicts = []
    with Store(db) as store, LocalFleet(device or ()) as fleet:
        checking = LibraryCheck(store, fleet, str(chosen.path), chosen.objection)
        for verdict in checking.verdicts(kernel or (), precision):
            verdicts.append(verdict)
            output.notice(_progress(verdict))
    if not verdicts:
        raise FarmError(
            "the store has no such winner for a device of this host; run `farm tune clblast` first"
        )
    if as_json:
        output.print_json([_document(verdict) for verdict in verdicts])
    else:
        header = ["device", "precision", "kernel", "routine", "before", "after", "gain", "result"]
        output.print_table(header, map(_row, verdicts))
    if unsettled := [
        each.winner.kernel for each in verdicts if each.is_last and each.measurement.status != "ok"
    ]:
        raise FarmError(f"no configuration passed for {', '.join(dict.fromkeys(unsettled))}")


def _result(verdict: "Verdict") -> str:
    measurement = verdict.measurement
    if measurement.status != "ok":
        return "struck out" if verdict.is_struck else "fails as shipped too"
    return "passed" if measurement.details else "not checked"


def _progress(verdict: "Verdict") -> str:
    winner, message = verdict.winner, verdict.measurement.message
    subject = f"{winner.kernel} {winner.precision} {describe(parse(winner.configuration))}"
    return ": ".join(filter(None, [subject, _result(verdict), message]))


def _document(verdict: "Verdict") -> dict[str, Any]:
    winner, measurement = verdict.winner, verdict.measurement
    details = measurement.details or {}
    return {
        "kernel": winner.kernel,
        "entry": winner.entry,
        "precision": winner.precision,
        "problem": parse(winner.problem),
        "parameters": parse(winner.configuration),
        "device": {**vars(winner.device.tags), "driver": winner.device.driver},
        "status": measurement.status,
        "result": _result(verdict),
        "message": measurement.message,
        "routine": details.get("call"),
        "before_ms": details.get("shipped_ms"),
        "after_ms": measurement.time_ms,
        "flops": details.get("flops"),
        "bytes": details.get("bytes"),
    }


def _row(verdict: "Verdict") -> list[object]:
    found = _document(verdict)
    before, after = found["before_ms"], found["after_ms"]
    work, unit = (found["flops"], "GFLOP/s") if found["flops"] else (found["bytes"], "GB/s")
    speeds = [ms and f"{work / ms / 1e6:,.2f} {unit}" for ms in (before, after)]
    names = [verdict.winner.device.label, *(found[key] for key in ("precision", "kernel", "routine"))]
    return [*names, *speeds, before and f"{before / after:.2f}x", found["result"]]

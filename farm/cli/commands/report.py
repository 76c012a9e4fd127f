"""`farm report`."""

from typing import Annotated

import typer

from farm.cli import options
from farm.cli.output import notice, print_files
from farm.formats.atomic import write_atomically

app = typer.Typer()


@app.command()
def report(
    context: typer.Context,
    output: options.Output,
    kernel: options.Kernels = None,
    sweep: Annotated[
        list[int] | None, typer.Option(metavar="ID", help="Only this sweep and its kernel. Repeats mean 'or'.")
    ] = None,
    db: options.Db = options.DEFAULT_DB,
    server: options.Server = None,
    broker: options.UnusedBroker = None,
    as_json: options.Json = False,
) -> None:
    """Write the sweep and database pages as one HTML file that needs no server."""
    if server:
        from farm.cli.download import download

        return download(context)
    from farm.store.connection import Store
    from farm.web.report import render_report

    with Store(db) as store:
        write_atomically(output, render_report(store, kernels=kernel or (), ids=sweep))
    notice(f"wrote {output}")
    print_files([output], as_json)

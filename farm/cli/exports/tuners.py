"""`farm export kernel-tuner` and `farm export t4`."""

from typing import Annotated

import typer

from farm.cli import options
from farm.cli.commands.lookup import parse_sizes
from farm.cli.download import download
from farm.cli.output import notice, print_files
from farm.database.selection import Selection
from farm.formats.atomic import write_atomically

app = typer.Typer()


@app.command("kernel-tuner", help="Write Kernel Tuner caches: one .json or .json.gz, or a folder of them.")
@app.command("t4", help="Write T4 results: one .json or .json.gz, or a folder of them.")
def tuner(
    context: typer.Context,
    output: options.Output,
    kernel: options.Kernels = None,
    device: options.Devices = None,
    precision: options.Precision = None,
    sets: Annotated[
        list[str] | None, typer.Option("--set", metavar="NAME=V", help="Only problems of this size.")
    ] = None,
    db: options.Db = options.DEFAULT_DB,
    server: options.Server = None,
    broker: options.UnusedBroker = None,
    as_json: options.Json = False,
) -> None:
    if server:
        return download(context)
    from farm.api import tuner_files
    from farm.formats import kernel_tuner, t4
    from farm.store.connection import Store

    sizes = parse_sizes(sets)
    with Store(db) as store:
        runs = tuner_files.runs(
            store, Selection(kernels=kernel or (), devices=device or (), precision=precision, sizes=sizes)
        )
    render = t4.render if context.info_name == "t4" else kernel_tuner.render
    files = tuner_files.files(runs, render, output)
    for path, content in files.items():
        write_atomically(path, content)
        notice(f"wrote {path}")
    print_files(files, as_json)

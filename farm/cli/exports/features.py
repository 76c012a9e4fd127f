"""`farm export runtimes` and `farm export features`."""

from typing import Annotated

import typer

from farm.cli import options, tables
from farm.cli.download import download
from farm.cli.output import notice, print_files
from farm.model.errors import InputError

app = typer.Typer()

Suites = Annotated[
    list[str] | None, typer.Option("--suite", help="Only this suite, such as parboil. Repeats mean 'or'.")
]


@app.command()
def runtimes(
    context: typer.Context,
    output: options.Output,
    header: Annotated[bool, typer.Option("--header", help="Name the columns in a first row.")] = False,
    suite: Suites = None,
    kernel: options.Kernels = None,
    device: options.Devices = None,
    precision: options.Precision = None,
    db: options.Db = options.DEFAULT_DB,
    server: options.Server = None,
    broker: options.UnusedBroker = None,
    as_json: options.Json = False,
) -> None:
    """Write the time of each kernel, dataset and work-group size, transfers included."""
    if server:
        return download(context)
    from farm.api.feature_tables import Selection, runtimes_table
    from farm.formats.runtimes import write_runtimes
    from farm.store.connection import Store

    selection = Selection(kernels=kernel or (), devices=device or (), precision=precision, suites=suite or ())
    with Store(db) as store:
        table = runtimes_table(store, selection)
    write_runtimes(table, output, header=header)
    notice(f"wrote {len(table):,} rows to {output}")
    print_files([output], as_json)
    if table["device"].nunique() > 1:
        notice("they are of several devices, so they have a header and a column `device`; --device picks one")


@app.command()
def features(
    context: typer.Context,
    output: options.Output,
    cpu: tables.Cpu = None,
    gpu: tables.Gpu = None,
    group_by: tables.GroupBy = None,
    spirv: tables.Spirv = False,
    per_configuration: Annotated[
        bool, typer.Option("--per-configuration", help="A row per configuration and device, with no label.")
    ] = False,
    suite: Suites = None,
    kernel: options.Kernels = None,
    device: options.Devices = None,
    precision: options.Precision = None,
    db: options.Db = options.DEFAULT_DB,
    server: options.Server = None,
    broker: options.UnusedBroker = None,
    as_json: options.Json = False,
) -> None:
    """Write each kernel's features, labelled with the faster of two devices."""
    if server:
        return download(context)
    from farm.api.feature_tables import Selection, configurations_table, labelled_table
    from farm.store.connection import Store

    if per_configuration and (cpu or gpu or group_by == tables.Grouping.CLASS):
        raise InputError("--per-configuration has no classes, so it takes no --cpu, --gpu or --group-by class")
    selection = Selection(kernels=kernel or (), devices=device or (), precision=precision, suites=suite or ())
    with Store(db) as store:
        if per_configuration:
            table = configurations_table(store, selection, spirv=spirv)
        else:
            table = labelled_table(store, selection, cpu=cpu, gpu=gpu, spirv=spirv)
    tables.save(table, output, group_by)
    print_files([output], as_json)

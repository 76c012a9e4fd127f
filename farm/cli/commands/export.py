"""`farm export`."""

import typer

from farm.cli import exports
from farm.cli.app import gather

app = typer.Typer()
app.add_typer(gather(typer.Typer(no_args_is_help=True), exports), name="export", help="Write databases and tables.")

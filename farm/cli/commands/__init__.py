"""One module per command or group of commands. Each has a `typer.Typer` named `app`."""

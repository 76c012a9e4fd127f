"""One module per format, or family of formats, of `farm export`. Each has a `typer.Typer` named `app`."""

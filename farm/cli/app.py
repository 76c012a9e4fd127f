"""The entry point: gathers the commands, and turns errors into messages and exit statuses."""

import atexit
import gc
import importlib
import logging
import os
import pkgutil
import sys
from types import ModuleType

import typer

from farm.cli import commands
from farm.model.errors import FarmError


def gather(app: typer.Typer, package: ModuleType) -> typer.Typer:
    """Adds the `app` of every module in `package`.

    All of them load for any command, so they import heavy libraries inside their functions.
    """
    for module in pkgutil.iter_modules(package.__path__):
        app.add_typer(importlib.import_module(f"{package.__name__}.{module.name}").app)
    return app


def build_app(command: str = "") -> typer.Typer:
    """With every command, unless `command` is one whose start-up counts."""
    app = typer.Typer(
        help="Tune OpenCL kernels on one host or on a farm of them. Add --debug to see tracebacks.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(lambda: None)
    if module := {"tune": "sweeping", "submit": "sweeping", "status": "managing"}.get(command):
        app.add_typer(importlib.import_module(f"{commands.__name__}.{module}").app)
        return app
    return gather(app, commands)


def main() -> None:
    arguments = [argument for argument in sys.argv[1:] if argument != "--debug"]
    # Imports make objects by the hundred thousand. Collecting among them, and again at exit, took a third of start-up.
    # The two commands that run for days must not pile garbage up.
    gc.set_threshold(50_000 if arguments[:1] in (["serve"], ["worker"]) else 300_000)
    atexit.register(gc.freeze)
    debug = "--debug" in sys.argv
    logging.basicConfig(format="%(message)s")
    for package in ("farm", "workers"):
        logging.getLogger(package).setLevel(logging.DEBUG if debug else logging.INFO)
    try:
        build_app(*arguments[:1])(arguments, prog_name="farm")
    except BrokenPipeError:
        # The reader has seen enough; keep the interpreter from flushing into the closed pipe.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception as error:
        if debug:
            raise
        if isinstance(error, FarmError):
            print(f"error: {error}", file=sys.stderr)
            sys.exit(error.exit_status)
        sys.exit(f"error: {type(error).__name__}: {error}\nRun again with --debug to see where.")

"""Runs the `farm` command in this process, which saves a second or two a call."""

import contextlib
import io
import sys
from typing import NamedTuple
from unittest import mock

from farm.cli.app import main


class Done(NamedTuple):
    status: int
    stdout: str
    stderr: str


def call(*arguments):
    stdout, stderr, status = io.StringIO(), io.StringIO(), 0
    with (
        mock.patch.object(sys, "argv", ["farm", *map(str, arguments)]),
        # The handler that it would install outlives the call, and its stream does not.
        mock.patch("logging.basicConfig"),
        contextlib.redirect_stdout(stdout),
        contextlib.redirect_stderr(stderr),
    ):
        try:
            main()
        except SystemExit as leaving:
            status = leaving.code or 0
    if isinstance(status, str):
        return Done(1, stdout.getvalue(), stderr.getvalue() + status)
    return Done(status, stdout.getvalue(), stderr.getvalue())

"""The two fleets behind one face, so that a test need not know which it has."""

import contextlib
import json
import os
import shutil
from unittest import mock

from tests.support.command import call
from tests.support.farm import DATA, Farm


class Fleet(Farm):
    """With a broker, a coordinator and a worker; with none, `farm tune`. Its folder has the sample sweeps."""

    def __init__(self, folder, broker=None):
        super().__init__(shutil.copytree(DATA / "sweeps", folder, dirs_exist_ok=True))
        self.command = ("submit", "--wait") if broker else ("tune",)
        if broker:
            self.env["FARM_BROKER"] = broker
            self.start("serve")
            self.start("worker")

    def call(self, *arguments):
        """As `run`, but in this process."""
        with (
            contextlib.chdir(self.folder),
            mock.patch.dict(os.environ, self.env),
            mock.patch("farm.cli.signals.interrupt_on_signal"),
        ):
            return call(*arguments)

    def sweep(self, *arguments, status=0):
        """Runs sweeps to their end."""
        done = self.call(*self.command, *arguments)
        assert done.status == status, done.stderr
        return done

    def summaries(self, *arguments):
        return self.ask(*self.command, *arguments)

    def ask(self, *arguments):
        done = self.call(*arguments, "--json")
        assert done.status == 0, done.stderr
        return json.loads(done.stdout)

    def statuses(self, kernel, parameter):
        return {job["parameters"][parameter]: job["status"] for job in self.ask("results", "--kernel", kernel)}

    def searches(self, kernel):
        """Every stored measurement but the finals."""
        return [each for each in self.ask("results", "--history", "--kernel", kernel) if each["purpose"] == "search"]

    def variant(self, sample, name, *edits):
        """Writes a sample under another name, with each old text replaced by the new one after it."""
        text = (self.folder / f"{sample}.toml").read_text()
        edits = (f'name = "{sample}"', f'name = "{name}"\nkernel = "{sample}"', *edits)
        for old, new in zip(edits[::2], edits[1::2], strict=True):
            assert old in text
            text = text.replace(old, new, 1)
        (self.folder / f"{name}.toml").write_text(text)
        return f"{name}.toml"

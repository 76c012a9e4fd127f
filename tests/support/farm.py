"""Runs the `farm` command as a user would."""

import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.servers import until

DATA = Path(__file__).parent.parent / "data"
COMMAND = [sys.executable, "-P", "-m", "farm"]


class Farm:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.env = {}
        self.processes = []

    def __enter__(self):
        return self

    def __exit__(self, error, *_):
        for process in self.processes:
            process.kill()
            process.wait()
            # A fixture is not told of its test's failure.
            if error or "PYTEST_CURRENT_TEST" in os.environ:
                print(f"--- {' '.join(process.args[len(COMMAND) :])}\n{process.log.read_text()}")

    def run(self, *arguments, status=0, env=None):
        """Checks the exit status, unless that is None."""
        done = subprocess.run(**self._call(arguments, env), capture_output=True, text=True, timeout=280)
        assert status in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def json(self, *arguments, **keywords):
        return json.loads(self.run(*arguments, "--json", **keywords).stdout)

    def start(self, *arguments, env=None):
        """In the background. The process's `log` is the path of all that it prints."""
        log = self.folder / f"{arguments[0]}-{len(self.processes)}.log"
        with log.open("w") as file:
            process = subprocess.Popen(**self._call(arguments, env), stdout=file, stderr=file)
        process.log = log
        self.processes.append(process)
        return process

    def serve(self, *arguments, env=None):
        return self._started("coordinating", "serve", *arguments, env=env)

    def worker(self, *arguments, env=None):
        return self._started(" serves ", "worker", *arguments, env=env)

    def _started(self, sign, *arguments, env):
        process = self.start(*arguments, env=env)
        until(lambda: sign in process.log.read_text() or process.poll() is not None, what=arguments)
        assert process.poll() is None, process.log.read_text()
        return process

    def _call(self, arguments, env):
        environment = os.environ | self.env | (env or {})
        return {"args": [*COMMAND, *map(str, arguments)], "cwd": self.folder, "env": environment}

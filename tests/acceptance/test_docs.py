"""Runs the snippets of the README and the docs, each page's in order, in a folder with a copy of the examples."""

import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tomllib
from contextlib import suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"(?:#|//) ([\w./-]+\.\w+)\n")
"""A block whose first line is a comment with only a file's name is saved under that name, and not run."""
NEEDS_A_FARM = "<!-- The snippets need a running farm. -->"
DOCUMENTED_SERVER = "http://127.0.0.1:8080"

PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if {language for language, _ in BLOCK.findall(page.read_text())} & {"sh", "python", "toml"}
]


def script_of(text, scratch):
    """One shell runs them all, so that `cd` and `export` last as they do for a reader."""
    for number, (language, code) in enumerate(BLOCK.findall(text)):
        snippet = scratch / f"snippet_{number}"
        snippet.write_text(code)
        if language == "toml":
            tomllib.loads(code)
        if named := FILE_NAME.match(code):
            yield shlex.join(["install", "-D", "-m", "644", str(snippet), named[1]])
        elif language == "sh":
            yield code
        elif language == "python":
            yield f"cp {shlex.quote(str(snippet))} {snippet.name}.py; python {snippet.name}.py"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_snippet_runs(page, farm, request, tmp_path_factory):
    text = page.read_text()
    scratch = tmp_path_factory.mktemp("snippets")
    shutil.copytree(ROOT / "examples", farm.folder / "examples")
    if NEEDS_A_FARM in text:
        farm.env["FARM_BROKER"] = request.getfixturevalue("redis_server").url
        log = farm.serve("--http", "127.0.0.1:0").log
        farm.worker()
        text = text.replace(DOCUMENTED_SERVER, re.search(r"http://127.0.0.1:\d+", log.read_text())[0])
    script = "\n".join(script_of(text, scratch))
    environment = os.environ | farm.env | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}

    with (scratch / "output").open("w") as output:
        shell = subprocess.Popen(
            ["bash", "-eux", "-c", script],
            cwd=farm.folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        status = shell.wait()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        print((scratch / "output").read_text())

    assert status == 0
    assert "Traceback" not in (scratch / "output").read_text()

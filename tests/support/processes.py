"""The processes below one that a test started."""

import contextlib
from pathlib import Path

from tests.support.servers import until


def children(process, module=""):
    """The ids of those whose command line names `module`."""
    found = []
    for listing in Path(f"/proc/{process.pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            ids = map(int, listing.read_text().split())
            found += [each for each in ids if module in Path(f"/proc/{each}/cmdline").read_text() and is_alive(each)]
    return found


def is_alive(pid):
    """A zombie is not: in a container, nobody may be there to reap it."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except OSError:
        return False


def kill_and_see_no_orphan(process):
    offspring = children(process)
    assert len(offspring) >= 2
    process.kill()
    until(lambda: not any(map(is_alive, offspring)), what="the children to die")

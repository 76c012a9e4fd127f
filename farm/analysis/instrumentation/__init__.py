"""Makes a copy of a source that checks its own memory accesses, barriers and divisors, at nearly a CPU's full speed.

A simulator finds the same faults, but takes seconds for a launch of the sizes that are timed on a GPU.

Each kernel of the copy takes further arguments: `global int* faults`, and then the bytes behind each of its pointers,
as `ulong`. It sets `faults[0]` for an access out of bounds, `faults[1]` for a barrier that only part of a
work-group reaches, and `faults[2]` for an integer divisor of zero. It then goes on harmlessly, with a meaningless
result.
"""

import re

from farm.analysis.instrumentation import barriers, bounds, divisors
from farm.analysis.instrumentation.edits import Edits, UncheckableError
from farm.analysis.syntax import SourceError, TranslationUnit, parse
from farm.model.source import without_comments

# A macro could hide an access, or give the GPU other code than the CPU.
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(?!line\b|pragma\b|undef\b)(\w+)", re.MULTILINE)


def checked_source(program: TranslationUnit) -> str:
    """Returns the instrumented source. Raises `UncheckableError` if there is anything that it could not check."""
    if directive := _DIRECTIVE.search(without_comments(program.source.decode(errors="replace"))):
        raise UncheckableError(f"it has the directive #{directive[1]}")
    edits = Edits(program.source)
    for name, function in program.functions.items():
        # The votes come first, so that they enclose the checks of the accesses in a condition.
        barriers.add_votes(edits, function, is_kernel=name in program.kernels)
        divisors.add_checks(edits, function)
        bounds.add_checks(edits, program, name)
    text = bounds.PRELUDE + barriers.PRELUDE + divisors.PRELUDE + edits.applied()
    try:
        parse("checked.cl", text.encode())
    except SourceError as error:
        raise UncheckableError(f"it does not compile with checks: {error}") from error
    return text

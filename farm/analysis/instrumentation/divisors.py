"""Puts a check for zero before every integer division, whose result differs between devices and may become an index.

A CPU's trap would not do: some have none, and a compiler may drop a division whose divisor can only be 0 or 1.
"""

import re

from farm.analysis.instrumentation.edits import Edits, outer_span
from farm.analysis.syntax import Node

# `any` reads the sign bits, and a true scalar is 1 where a true lane of a vector is -1.
PRELUDE = """\
#define FARM_DIVISOR(value) ({ __auto_type farm_d = value; \\
  if (any(!farm_d | -!farm_d)) { farm_faults[2] = 1; farm_d = 1; } farm_d; })
"""

_DIVISIONS = ("/", "%", "/=", "%=")
_FLOATING = re.compile(r"\b(half|float|double)\b")


def add_checks(edits: Edits, function: Node) -> None:
    for node in function.walk():
        if node.operator in _DIVISIONS and not any(map(_is_floating, node.children)) and not node.children[1].constant:
            edits.enclose(outer_span(node.children[1]), "FARM_DIVISOR((", "))")


def _is_floating(operand: Node) -> bool:
    return bool(_FLOATING.search(operand.cursor.type.get_canonical().spelling))

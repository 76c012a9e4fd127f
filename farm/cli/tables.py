"""What the commands that write feature tables share."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from farm.cli.output import notice

if TYPE_CHECKING:
    import pandas as pd


class Grouping(StrEnum):
    CLASS = "class"
    SUITE = "suite"
    PROG = "prog"
    BENCHMARK = "benchmark"


Cpu = Annotated[str | None, typer.Option("--cpu", metavar="TEXT", help="The device for the class CPU.")]
Gpu = Annotated[str | None, typer.Option("--gpu", metavar="TEXT", help="The device for the class GPU.")]
GroupBy = Annotated[Grouping | None, typer.Option(case_sensitive=False, help="Add the column Group.")]
Spirv = Annotated[bool, typer.Option("--spirv", help="Add each SPIR-V opcode's share.")]


def save(table: "pd.DataFrame", output: Path, group_by: Grouping | None) -> None:
    from farm.aggregate.labelled import with_groups
    from farm.formats.table import write_table

    write_table(with_groups(table, group_by) if group_by else table, output)
    wins = table["oracle"].value_counts().sort_index().items() if "oracle" in table else ()
    classes = "".join(f"; the {name} wins {count:,}" for name, count in wins)
    notice(f"wrote {len(table):,} rows of {table['benchmark'].nunique():,} kernels to {output}{classes}")

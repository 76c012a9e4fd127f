"""A database as a standalone C99 header. Its types and functions are in `c_header.h`."""

from collections.abc import Sequence
from importlib import resources

from farm.database.record import Record
from farm.formats.c_syntax import quote
from farm.model.device import TAG_NAMES, VENDORS
from farm.model.source import macro_text
from farm.model.values import Value, Values


def render(records: Sequence[Record]) -> str:
    """There must be a record: C has no empty array."""
    arrays: dict[str, str] = {}
    lists: dict[str, str] = {}

    def array(values: Values) -> str:
        """A pointer and a count. Many records have equal values, and share one array."""
        if not values:
            return "NULL, 0"
        items = ", ".join(_value(name, value) for name, value in values.items())
        return f"{arrays.setdefault(items, f'farm_values_{len(arrays)}_')}, {len(values)}"

    def problems(failed: Sequence[Values] | None) -> str:
        if not failed:
            return "NULL, 0"
        items = ", ".join(f"{{{array(each)}}}" for each in failed)
        return f"{lists.setdefault(items, f'farm_problems_{len(lists)}_')}, {len(failed)}"

    def row(record: Record) -> str:
        tags = ", ".join(quote(getattr(record.device, tag)) for tag in TAG_NAMES)
        defines = "".join(f"#define {name} {macro_text(value)}\n" for name, value in record.parameters.items())
        return (
            f'  {{{quote(record.kernel)}, {quote(record.precision)}, {{{tags}}}, "{record.level}", '
            f"{array(record.problem)}, {array(record.parameters)}, {quote(defines)}, {problems(record.fails_at)}}},"
        )

    rows = [row(record) for record in records]
    tables = [
        "static const char *const farm_vendors_[][2] = {",
        *(f"  {{{quote(raw)}, {quote(tag)}}}," for raw, tag in VENDORS.items()),
        "};\n",
        *(f"static const farm_value {name}[] = {{{items}}};" for items, name in arrays.items()),
        *(f"static const farm_problem {name}[] = {{{items}}};" for items, name in lists.items()),
        "\nstatic const farm_record farm_records[] = {",
        *rows,
        "};",
    ]
    template = resources.files("farm.formats").joinpath("c_header.h").read_text(encoding="utf-8")
    return template.replace("/* TABLES */", "\n".join(tables))


def _value(name: str, value: Value) -> str:
    content = f"0, {quote(value)}" if isinstance(value, str) else f"{float(value)!r}, NULL"
    return f"{{{quote(name)}, {content}}}"

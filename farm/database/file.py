"""The database as a JSON file. `schema.json` beside this module describes it."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from farm.database.record import Cost, Record, filed
from farm.model.device import TAG_NAMES, Tags
from farm.model.errors import InputError

FORMAT = "tunefarm-database"
VERSION = 1
"""Rises only when an older reader would misread the file. Readers ignore keys that they do not know."""

_REMEDY = "write it again with `farm export database`"


def dumps(records: Iterable[Record]) -> str:
    """One record to a line, so that a change shows well in version control."""
    lines = ",\n".join(f"    {json.dumps(as_json(record), allow_nan=False)}" for record in records)
    return f'{{\n  "format": "{FORMAT}",\n  "version": {VERSION},\n  "records": [\n{lines}\n  ]\n}}\n'


def as_json(record: Record) -> dict[str, Any]:
    fields = vars(record) | {"device": vars(record.device), "cost": record.cost and vars(record.cost)}
    return {key: value for key, value in fields.items() if value is not None}


def load(path: Path) -> list[Record]:
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not JSON ({error}); {_REMEDY}") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError(f"{path}: is not a tunefarm database; `farm export database` writes one")
    if (version := _field(document, "version", (int, float), f"{path}: ")) != VERSION:
        raise InputError(f"{path}: has version {version}, and this tunefarm reads {VERSION}; upgrade tunefarm")
    items = _field(document, "records", list, f"{path}: ")
    return [_record(item, f"{path}: records[{number}].") for number, item in enumerate(items)]


def _record(item: Any, where: str) -> Record:
    failed = {f"fails_at[{number}]": each for number, each in enumerate(_field(item, "fails_at", list, where, []))}

    device, cost = _field(item, "device", dict, where), _field(item, "cost", dict, where, None)
    return Record(
        kernel=_field(item, "kernel", str, where),
        precision=_field(item, "precision", str, where),
        problem=_values(item, "problem", where, {}),
        device=filed(Tags(**{tag: _field(device, tag, str, f"{where}device.") for tag in TAG_NAMES})),
        parameters=_values(item, "parameters", where),
        origin=_field(item, "origin", str, where, ""),
        clock=_field(item, "clock", str, where, None),
        time_ms=_field(item, "time_ms", (int, float), where, None),
        verified=_field(item, "verified", bool, where, False),
        fails_at=[_values(failed, key, where) for key in failed] or None,
        cost=None
        if cost is None
        else Cost(**{key: _field(cost, key, (int, float), f"{where}cost.") for key in Cost.__annotations__}),
    )


def _values(item: Any, key: str, where: str, *default: object) -> dict[str, Any]:
    table = _field(item, key, dict, where, *default)
    return {name: _field(table, name, (int, float, str), f"{where}{key}.") for name in table}


def _field(table: Any, key: str, kinds: type | tuple[type, ...], where: str, *default: object) -> Any:
    """`table[key]`, which is required unless there is a default."""
    if not isinstance(table, dict) or key not in table:
        if default:
            return default[0]
        raise InputError(f"{where}{key} is missing; add it, or {_REMEDY}")
    if not isinstance(table[key], kinds):
        wanted = " or ".join(kind.__name__ for kind in (kinds if isinstance(kinds, tuple) else (kinds,)))
        raise InputError(f"{where}{key} must be {wanted}, not {table[key]!r:.40}; mend it, or {_REMEDY}")
    return table[key]

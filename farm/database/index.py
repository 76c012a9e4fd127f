"""Finds the record for a device and a problem. `farm/formats/c_header.h` does the same in C."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from farm.database.record import ANY_PRECISION, Record, fallbacks, short_name
from farm.model.device import Tags
from farm.model.errors import FarmError, InputError
from farm.model.values import Value, Values, describe, suggest

_UNSTATED = 1e12
"""The distance to a record that says nothing of a size that was asked for."""


class NoMatchError(FarmError, LookupError):
    """No database has parameters for this kernel, precision, problem and device."""


class Index:
    def __init__(self, records: Iterable[Record]) -> None:
        self.records = list(records)
        self._slots: dict[object, list[Record]] = defaultdict(list)
        self.sizes: dict[str, set[str]] = defaultdict(set)
        """The names in each kernel's problems."""
        for record in self.records:
            self._slots[slot(record.kernel, record.precision, record.device)].append(record)
            self.sizes[record.kernel].update(record.problem)

    def find(self, kernel: str, precision: str, device: Tags, problem: Values) -> Record | None:
        """The most specific record. A device's own at another size comes before a default at this size."""
        for label in (precision, ANY_PRECISION):
            for place in fallbacks(device):
                if record := self.at(kernel, label, place, problem):
                    return record
        return None

    def at(self, kernel: str, precision: str, place: Tags, problem: Values) -> Record | None:
        """The record of the nearest problem, among those filed under `place`."""
        filed = self._slots.get(slot(kernel, precision, place), ())
        return min(
            (record for record in filed if _may_serve(record, problem)),
            key=lambda record: (record.device.name != place.name, distance(record.problem, problem)),
            default=None,
        )


def search(
    indexes: Sequence[Index],
    kernel: str,
    precision: str,
    device: Tags,
    problem: Values,
    known: Sequence[str] = (),
) -> Record:
    """Asks each database in turn, down to its global default, as CLBlast does with an overlay.

    `known` names more kernels to suggest, where the indexes hold only a part of a store.
    """
    sizes = sorted({name for index in indexes for name in index.sizes.get(kernel, ())})
    for name in problem:
        if sizes and name not in sizes:
            raise InputError(f"'{name}' is not a problem size of {kernel}; {suggest(name, sizes)}")
    for index in indexes:
        if record := index.find(kernel, precision, device, problem):
            return record
    kernels = sorted({name for index in indexes for name in index.sizes}.union(known))
    if kernel not in kernels:
        raise NoMatchError(f"no parameters for '{kernel}'; {suggest(kernel, kernels)}")
    own = [record for index in indexes for record in index.records if record.kernel == kernel]
    raise NoMatchError(_why_not(own, kernel, precision, problem))


def slot(kernel: str, precision: str, tags: Tags) -> tuple[object, ...]:
    """Equal for the records that one device could match alike."""
    parts = (tags.type, tags.vendor, tags.architecture, short_name(tags.name))
    # Bytes change case in ASCII only, as the C header does.
    return kernel, precision, *(part.encode().lower() for part in parts)


def distance(tuned: Values, wanted: Values) -> float:
    """The product of the sizes' ratios: 1 for an equal problem, infinite if a text differs."""
    return math.prod(_ratio(tuned[name], each) if name in tuned else _UNSTATED for name, each in wanted.items())


def _may_serve(record: Record, problem: Values) -> bool:
    away = distance(record.problem, problem)
    return away == 1 or (away < math.inf and all(distance(each, problem) != 1 for each in record.fails_at or ()))


def _ratio(tuned: Value, wanted: Value) -> float:
    if isinstance(tuned, str) or isinstance(wanted, str):
        return 1 if str(tuned) == str(wanted) else math.inf
    low, high = sorted((tuned, wanted))
    return high / low if low > 0 else 1 + high - low


def _why_not(own: list[Record], kernel: str, precision: str, problem: Values) -> str:
    if not own:
        return f"no parameters for {kernel}: no configuration of it is valid; see `farm results`"
    precisions = sorted({record.precision for record in own})
    own = [record for record in own if record.precision in (precision, ANY_PRECISION)]
    if not own:
        return f"no parameters for {kernel} in precision {precision}; it has {', '.join(precisions)}"
    if all(distance(record.problem, problem) == math.inf for record in own):
        tuned = sorted({describe(record.problem) for record in own})
        return f"no parameters for {kernel} with {describe(problem)}; it has {'; '.join(tuned[:10])}"
    if any(distance(each, problem) == 1 for record in own for each in record.fails_at or ()):
        return f"no parameters for {kernel} with {describe(problem)}: the best of other sizes failed there"
    return f"no parameters for {kernel} on this device, and no default that covers it"

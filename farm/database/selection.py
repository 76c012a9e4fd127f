"""The part of a database that an export was asked for."""

from collections.abc import Sequence
from dataclasses import dataclass

from farm.database.record import Record, fallbacks
from farm.model.device import matches


@dataclass(frozen=True, kw_only=True)
class Selection:
    """Applied to the finished records, so that a default still heeds the devices that are left out."""

    kernels: Sequence[str] = ()
    """Names of kernels and entries. None means all."""
    precision: str | None = None
    devices: Sequence[str] = ()
    """As `--device` takes them. The defaults that these devices fall back to are kept."""
    defaults: bool = True

    def has_kernel(self, kernel: str, precision: str) -> bool:
        return (not self.kernels or kernel in self.kernels) and self.precision in (None, precision)

    def of(self, records: Sequence[Record]) -> list[Record]:
        chosen = {
            place
            for device in {record.device for record in records if record.level == "device"}
            if matches(device, self.devices)
            for place in fallbacks(device)
        }
        return [
            record
            for record in records
            if self.has_kernel(record.kernel, record.precision)
            and (not self.devices or record.device in chosen)
            and (self.defaults or record.level == "device")
        ]

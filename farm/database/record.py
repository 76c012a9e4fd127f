"""What a database is made of."""

from dataclasses import dataclass, field
from typing import Literal

from farm.model.device import Tags
from farm.model.values import Values

DEFAULT = "default"
"""The tag that stands for every value. An empty architecture is filed under it too."""
GLOBAL = Tags(type=DEFAULT, vendor=DEFAULT, architecture=DEFAULT, name=DEFAULT)
ANY_PRECISION = "any"
NAME_BYTES = 50
"""How much of a device's name CLBlast keeps."""

Level = Literal["device", "architecture", "vendor", "default"]


@dataclass(frozen=True, kw_only=True)
class Cost:
    """What a default loses. A slowdown is its time on a device divided by that device's best."""

    devices: int
    """How many devices of its group have a best."""
    measured: int
    """On how many of them it was timed. The slowdowns are over these."""
    mean_slowdown: float
    worst_slowdown: float


@dataclass(frozen=True, kw_only=True)
class Record:
    """The parameters for one kernel, precision and problem on a device or, as a default, on a group."""

    kernel: str
    """A kernel's name, or an entry's."""
    precision: str
    problem: Values = field(default_factory=dict)
    device: Tags
    parameters: Values
    origin: str
    clock: str | None = None
    time_ms: float | None = None
    verified: bool = False
    cost: Cost | None = None
    fails_at: list[Values] | None = None
    """Other problems, at which these parameters failed on a device that the record serves."""

    @property
    def level(self) -> Level:
        if self.device.name != DEFAULT:
            return "device"
        if self.device.architecture != DEFAULT:
            return "architecture"
        return "default" if self.device == GLOBAL else "vendor"


def filed(tags: Tags) -> Tags:
    """The tags as a record has them."""
    return Tags(
        type=tags.type.strip(),
        vendor=tags.vendor.strip(),
        architecture=tags.architecture.strip() or DEFAULT,
        name=tags.name.strip(),
    )


def short_name(name: str) -> str:
    return name.strip().encode()[:NAME_BYTES].decode(errors="ignore").rstrip()


def fallbacks(tags: Tags) -> list[Tags]:
    """Where CLBlast looks for a device's parameters, in order."""
    tags = filed(tags)
    places = (
        Tags(type=kind, vendor=vendor, architecture=architecture, name=name)
        for kind, vendor in ((tags.type, tags.vendor), (DEFAULT, DEFAULT))
        for architecture in (tags.architecture, DEFAULT)
        for name in (tags.name, DEFAULT)
    )
    return list(dict.fromkeys(places))

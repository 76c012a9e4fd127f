"""The API's answers, for OpenAPI. They may have more keys than these; a test holds them to the real ones."""

from pydantic import BaseModel, ConfigDict, Field

from farm.database.record import Level
from farm.model.measurement import Status
from farm.model.progress import State
from farm.model.values import Value


class Answer(BaseModel):
    model_config = ConfigDict(extra="allow")


class Problem(Answer):
    detail: str = Field(description="The cause, and where there is one the fix.")


class DeviceTags(Answer):
    type: str
    vendor: str
    architecture: str
    name: str


class Card(DeviceTags):
    driver: str
    worker: str
    sick: str = Field(description="Why it is set aside, if it is.")
    working_on: str
    rate: float = Field(description="Measurements a second.")


class Counts(Answer):
    total: int | None = Field(description="Null where only the clock or patience ends the search.")
    done: int
    failed: int


class DeviceProgress(Counts):
    device: DeviceTags
    rate: float
    eta_seconds: float | None
    best_ms: float | None


class Sweep(Counts):
    id: int
    kernel: str
    precision: str
    revision: str
    state: State
    note: str = Field(description="What it waits for, what it skipped, or why it failed.")
    devices: list[DeviceProgress]


class Worker(Answer):
    name: str
    refused: str


class FarmStatus(Answer):
    sweeps: list[Sweep]
    coordinator: str | None
    workers: list[Worker]


class Case(Answer):
    kernel: str
    precision: str
    problem: dict[str, Value]
    device: DeviceTags


class Job(Case):
    parameters: dict[str, Value]
    status: Status
    time_ms: float | None = Field(description="The median; null unless the status is `ok`.")
    verified: bool
    transfer_bytes: int | None = Field(description="The problem's inputs and outputs; null for an import.")
    transfer_ms: float | None = Field(description="Moving them to the device and back. It is no part of `time_ms`.")
    message: str


class Cause(Answer):
    status: Status
    count: int
    message: str


class Summary(Sweep):
    best: list[Job]
    failures: list[Cause]


class Found(Case):
    parameters: dict[str, Value]
    level: Level


class Side(Answer):
    revision: str
    driver: str
    finished: bool
    time_ms: float | None = Field(description="The winner's; null if no configuration is valid.")
    parameters: dict[str, Value] | None


class Change(Case):
    old: Side
    new: Side
    slowdown: float | None = Field(description="The new time over the old.")


class Export(Answer):
    name: str
    about: str
    options: list[str]

"""Runs the dynamic checks of sampling on Oclgrind, on all cores. No other driver is loaded."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Self

from farm.api.worker_package import Driver, Screener, ScreenerPool
from farm.model.bare import Signature
from farm.model.environment import Environment
from farm.model.errors import InputError
from farm.model.screening import Check, Objection
from farm.synthesis.atomics import order_dependence
from farm.synthesis.trial import trial


class Simulators:
    """An Oclgrind process for each core. Leaving the block ends them."""

    def __init__(self, library: Path, environment: Environment) -> None:
        self._screeners = ScreenerPool(Driver.oclgrind(library), environment)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self._screeners.close()

    def screen(self, kernels: Sequence[tuple[str, Signature]]) -> Iterator[Objection | None]:
        return self._screeners.map(_objection, kernels)


def _objection(screener: Screener, kernel: tuple[str, Signature]) -> Objection | None:
    source, signature = kernel
    try:
        workload, job = trial(source, signature, screener.device)
    except InputError as error:
        return Objection(Check.BUILDS, str(error))
    return screener.objection(workload, job, source) or order_dependence(source)

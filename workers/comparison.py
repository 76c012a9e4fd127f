"""Whether an output is close enough to what is expected."""

import numpy as np

from farm.model.arrays import Array

_RTOL_BY_BITS = {16: 1e-2, 32: 1e-4, 64: 1e-9}


class Expectation:
    def __init__(self, expected: Array, rtol: float | None, atol: float | None) -> None:
        self._expected = expected
        self._slack: Array | None = None
        if expected.dtype.kind not in "fc":
            return
        if rtol is None:
            rtol = _RTOL_BY_BITS[np.finfo(expected.dtype).bits]
        self._expected = expected.astype(np.promote_types(expected.dtype, np.float32), copy=False)
        magnitude = np.abs(self._expected)
        finite = np.isfinite(magnitude)
        magnitude[~finite] = 0
        if atol is None:
            atol = rtol * float(magnitude.sum(dtype=np.float64)) / max(1, int(finite.sum()))
        self._slack = magnitude * rtol + atol

    def objection(self, actual: Array) -> str | None:
        """What is wrong with `actual`, if anything. NaN and infinity match only themselves."""
        expected = self._expected
        with np.errstate(all="ignore"):
            close = actual == expected if self._slack is None else np.abs(actual - expected) <= self._slack
        if close.all():
            return None
        suspects = np.flatnonzero(~close)
        got, wanted = actual[suspects], expected[suspects]
        wrong = suspects[~((got == wanted) | (np.isnan(got) & np.isnan(wanted)))]
        if not len(wrong):
            return None
        first = wrong[0]
        return (
            f"{len(wrong):,} of {len(expected):,} elements are wrong; "
            f"the first is [{first}] = {actual[first]}, not {expected[first]}"
        )

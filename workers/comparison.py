"""Whether an output is close enough to what is expected."""

import numpy as np

from farm.model.arrays import Array, poison

_RTOL_BY_BITS = {16: 1e-2, 32: 1e-4, 64: 1e-9}


class Expectation:
    def __init__(self, expected: Array, rtol: float | None, atol: float | None) -> None:
        # numpy takes any byte but 0 for True, poison included.
        self._given = self._expected = expected.view(np.uint8) if expected.dtype == bool else expected
        self._poison = poison(expected.dtype, 1).view(np.uint8)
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
        actual = actual.view(np.uint8) if actual.dtype == bool else actual
        with np.errstate(all="ignore"):
            close = actual == expected if self._slack is None else np.abs(actual - expected) <= self._slack
        if close.all():
            return None
        suspects = np.flatnonzero(~close)
        got, wanted = actual[suspects], expected[suspects]
        # Poison is a NaN too, but it does not stand in for one that was to be computed.
        unwritten = self._is_poison(got) & ~self._is_poison(self._given[suspects])
        is_wrong = unwritten | ~((got == wanted) | (np.isnan(got) & np.isnan(wanted)))
        wrong = suspects[is_wrong]
        if not len(wrong):
            return None
        first = wrong[0]
        return (
            f"{len(wrong):,} of {len(expected):,} elements are wrong; "
            f"the first is [{first}] = {actual[first]!s}, not {self._given[first]!s}"
            + " (never written, or read from a buffer with no fill)"
            * bool(unwritten[is_wrong][0])
        )

    def _is_poison(self, values: Array) -> Array:
        return np.asarray((values.view(np.uint8).reshape(len(values), -1) == self._poison).all(axis=1))

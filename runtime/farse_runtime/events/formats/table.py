"""Turns columns of numbers into events, where a file may not say their order or the unit of time."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farse_runtime.events.rules import FIRST_EVENTS, Events, field_of
from farse_runtime.events.source import TableOptions, events_from_columns, whole_numbers

NANOSECONDS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_ENOUGH_TO_JUDGE = 8
_LATEST_ASSUMED_US = 10**17  # some 3,000 years; times since 1970 in nanoseconds lie beyond


def column_order(options: TableOptions) -> list[int]:
    """Where t, x, y and p stand, from a list such as `x,y,t,p`. Any other word marks a column to skip."""
    text = (options.columns or "txyp").strip().lower()
    fields = [
        field_of(name) for name in (text if sorted(text) == sorted("txyp") else re.split(r"[\s,;]+", text))
    ]
    if any(fields.count(field) != 1 for field in "txyp"):
        raise ValueError(
            f"--columns must name t, x, y and p once each, as in x,y,t,p, not {options.columns!r}"
        )
    return [fields.index(field) for field in "txyp"]


class Table:
    """Converts a file's chunks in order. Without a unit, times with a fraction are seconds, and others µs."""

    def __init__(self, unit: str | None, order_is_assumed: bool) -> None:
        if unit is not None and unit not in NANOSECONDS:
            raise ValueError(f"--time-unit must be one of {', '.join(NANOSECONDS)}, not {unit!r}")
        self.unit, self.count = unit, 0
        self._unit_is_assumed, self._order_is_assumed = unit is None, order_is_assumed

    def convert(self, columns: Sequence[NDArray[Any]]) -> Events:
        t, x, y, p = columns
        if t.dtype.kind not in "iuf":
            raise ValueError(f"the time must hold numbers, not {t.dtype}")
        try:
            if self._order_is_assumed and self.count < FIRST_EVENTS:
                _check_rising(t)
            events = events_from_columns(self._microseconds(t), x, y, p, self.count)
        except ValueError as error:
            hint = "If the columns are not t x y p, give their order, such as --columns x,y,t,p"
            raise ValueError(f"{error}. {hint}" if self._order_is_assumed else error) from None
        self.count += len(t)
        return events

    def _microseconds(self, t: NDArray[Any]) -> NDArray[Any]:
        if self._unit_is_assumed:
            self._settle_unit(t)
        nanoseconds = NANOSECONDS[self.unit or "us"]
        if t.dtype.kind == "f" or (len(t) and max(-int(t.min()), int(t.max())) * nanoseconds >= 2**63 * 1000):
            with np.errstate(over="ignore"):
                return np.rint(t.astype(np.float64) * (nanoseconds / 1000))
        t = whole_numbers("time", t, self.count).astype(np.int64, copy=False)
        return t // 1000 + (t % 1000 >= 500) if self.unit == "ns" else t * (nanoseconds // 1000)

    def _settle_unit(self, t: NDArray[Any]) -> None:
        finite = t[np.isfinite(t)] if t.dtype.kind == "f" else t
        fractional = t.dtype.kind == "f" and bool((finite != np.rint(finite)).any())
        if self.unit is None and finite.any():
            self.unit = "s" if fractional else "us"
            if fractional and len(finite) >= _ENOUGH_TO_JUDGE and np.median(np.diff(finite)) >= 1:
                raise _unit_error(
                    "times with a fraction count as seconds, which puts these events seconds apart"
                )
        elif self.unit == "us" and fractional:
            raise _unit_error(
                "the times start as whole numbers, which count as µs, but later ones have a fraction"
            )
        if len(finite) and float(finite.max()) * NANOSECONDS[self.unit or "us"] > _LATEST_ASSUMED_US * 1000:
            raise _unit_error(f"the time {finite.max()} is too large to be in {self.unit}")


def _unit_error(problem: str) -> ValueError:
    return ValueError(f"{problem}: give the unit with --time-unit s, ms, us or ns")


def _check_rising(t: NDArray[Any]) -> None:
    falls, rises = np.count_nonzero(t[1:] < t[:-1]), np.count_nonzero(t[1:] > t[:-1])
    if falls >= _ENOUGH_TO_JUDGE // 2 and 2 * falls > rises:
        raise ValueError(
            f"the first column falls {falls} times and rises {rises} times, so it is not the time"
        )

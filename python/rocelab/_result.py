"""The result of one run."""

import json
import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from . import _native, _tables

if TYPE_CHECKING:
    from pandas import DataFrame

_NEEDS = {"rates": 'the scenario\'s `telemetry.senders`, such as "host1"'}


class Result(Mapping[str, Any]):
    """The keys of `result.json`, with the run's tables as DataFrames."""

    def __init__(self, outcome: _native.Outcome) -> None:
        self._outcome: _native.Outcome | None = outcome
        self._values: dict[str, Any] = json.loads(outcome.json())
        self._summary = outcome.summary()

    def __getitem__(self, key: str) -> Any:
        """A key of `result.json`, or a dotted one such as `totals.drops`."""
        value: Any = self._values
        for part in key.split("."):
            if not isinstance(value, dict) or part not in value:
                raise KeyError(key)
            value = value[part]
        return value

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        return self._summary

    def __getstate__(self) -> dict[str, Any]:
        """A pickle has the result and the tables that have been read."""
        return {**self.__dict__, "_outcome": None}

    @property
    def status(self) -> str:
        return str(self._values["status"])

    @property
    def passed(self) -> bool:
        """Whether all work finished and every expectation held."""
        held = all(each["passed"] for each in self._values["expectations"])
        return held and self.status == "complete"

    @property
    def totals(self) -> dict[str, Any]:
        return dict(self._values["totals"])

    @property
    def workloads(self) -> dict[str, dict[str, Any]]:
        return dict(self._values["workloads"])

    @property
    def findings(self) -> list[dict[str, Any]]:
        return list(self._values["findings"])

    def _simulated(self) -> _native.Outcome:
        if self._outcome is None:
            raise _native.Error(
                "a pickled result has only the tables that were read before"
            )
        return self._outcome

    def table(self, name: str) -> "DataFrame":
        """The table that `run --out` writes as NAME.csv."""
        text = self._simulated().table(f"{name}.csv")
        if text is None:
            remedy = (
                f"it needs {_NEEDS[name]}" if name in _NEEDS else "see docs/results.md"
            )
            raise _native.Error(f"this run has no table `{name}`; {remedy}")
        return _tables.read(text, name)

    @cached_property
    def flows(self) -> "DataFrame":
        return self.table("flows")

    @cached_property
    def ports(self) -> "DataFrame":
        return self.table("ports")

    @cached_property
    def series(self) -> "DataFrame":
        return self.table("series")

    @cached_property
    def pauses(self) -> "DataFrame":
        return self.table("pauses")

    @cached_property
    def steps(self) -> "DataFrame":
        return self.table("steps")

    @cached_property
    def iterations(self) -> "DataFrame":
        return self.table("iterations")

    @cached_property
    def rates(self) -> "DataFrame":
        """The rate and alpha over time of the queue pairs of `telemetry.senders`."""
        return self.table("rates")

    def save(self, out: str | os.PathLike[str], *, force: bool = False) -> None:
        """Writes what `run --out` writes, with the HTML report."""
        self._simulated().save(out, force)

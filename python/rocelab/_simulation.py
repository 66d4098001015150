"""Runs, whole or step by step."""

import copy
from functools import cached_property
from typing import Any

from . import _native
from ._input import ScenarioLike, Settings, TimeLike, load, pairs, picoseconds
from ._observation import Observation, Port, View, observe
from ._result import Result


class Simulation:
    """A scenario being simulated. How it is stepped does not change its result."""

    def __init__(
        self,
        scenario: ScenarioLike,
        *,
        set: Settings | None = None,
        seed: int | None = None,
        fast: bool | str | float | None = None,
        threads: int = 1,
    ) -> None:
        """With 0 `threads`, it takes as many as the fabric can keep busy."""
        self._native = _native.Simulation(
            load(scenario, set, seed, fast), threads, False
        )

    @property
    def now_us(self) -> float:
        return self._native.now_ps / 1e6

    @property
    def has_ended(self) -> bool:
        """Whether the run is over: complete, stuck, or at its stop time."""
        return self._native.has_ended

    @cached_property
    def ports(self) -> list[Port]:
        """The ports, in the order of an observation's rows."""
        return [Port(*port) for port in self._native.ports()]

    def advance_to(self, time: TimeLike) -> None:
        """Simulates up to `time`, or to the end. After Ctrl-C it can go on."""
        self._native.advance_to(picoseconds(time))

    def advance(self, time: TimeLike) -> None:
        """Simulates for `time` more, or to the end."""
        self._native.advance_to(self._native.now_ps + picoseconds(time))

    def observe(self, view: View = "counters") -> Observation:
        """Every port's counters now. It restarts the watermarks and the reward."""
        return observe(self._native, view)

    def change(self, settings: Settings) -> None:
        """Applies a heuristic's settings now. On an error nothing changes."""
        if settings:
            self._native.change(pairs(settings))

    def result(self) -> Result:
        """What has been measured so far."""
        return Result(self._native.outcome())

    def run(self) -> Result:
        """Simulates to the end."""
        self._native.advance_to(None)
        return self.result()

    def clone(self) -> "Simulation":
        """A copy that goes on by itself."""
        return copy.copy(self)

    def __copy__(self) -> "Simulation":
        other = object.__new__(type(self))
        other.__dict__.update(self.__dict__, _native=self._native.clone())
        return other

    def __deepcopy__(self, memo: dict[int, Any]) -> "Simulation":
        return self.clone()


def run(
    scenario: ScenarioLike,
    *,
    set: Settings | None = None,
    seed: int | None = None,
    fast: bool | str | float | None = None,
    threads: int = 0,
) -> Result:
    """Simulates a scenario, as `rocelab run` does."""
    return Simulation(scenario, set=set, seed=seed, fast=fast, threads=threads).run()

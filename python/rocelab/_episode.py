"""The loop that both environments step, which is that of `evaluate`."""

import json
from collections import deque
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from . import _native
from ._input import ScenarioLike, Settings, TimeLike, load, picoseconds
from ._observation import Observation, Port, View, observe
from ._thresholds import Features, Scope, Thresholds

# Seeds that an environment draws for itself, which are never those of `evaluate`.
DRAWN_SEEDS = (1 << 32, 1 << 62)


@dataclass(frozen=True)
class Transition:
    """One step, as a reward function sees it."""

    before: Observation
    after: Observation
    features: Features
    reward: float
    """The built-in reward."""
    end: dict[str, Any]
    """After the last step the run's `cost`, `violations` and `result`, and else empty."""

    @property
    def terminated(self) -> bool:
        return bool(self.end) and not self.truncated

    @property
    def truncated(self) -> bool:
        """Whether the run ended with work left, at its `stop` or stuck."""
        return bool(self.end) and self.end["result"]["status"] != "complete"


class Episodes:
    """Runs of one scenario, one after the other."""

    def __init__(
        self,
        scenario: ScenarioLike,
        settings: Settings | None,
        scope: Scope,
        interval: TimeLike,
        delay: TimeLike,
        view: View,
    ) -> None:
        self._interval, self._delay = picoseconds(interval), picoseconds(delay)
        if self._interval < 1_000_000:
            raise _native.Error(
                f"the interval {interval} is too short; give at least 1us"
            )
        self._view = view
        self._scenario = load(scenario, settings)
        self._simulation = _native.Simulation(self._scenario, 1, True)
        self.ports = [Port(*port) for port in self._simulation.ports()]
        self.thresholds = Thresholds(
            json.loads(self._scenario.context()), self.ports, scope
        )
        self._seen: Observation | None = None
        self._pending: deque[tuple[int, dict[str, str]]] = deque()
        self._unpaid = 0.0

    def reset(self, seed: int) -> Features:
        self._simulation = _native.Simulation(self._scenario.on_seed(seed), 1, True)
        self._pending.clear()
        self.thresholds.reset()
        self._seen = self._advance()
        # A reset returns no reward, so the first step has that of the first interval too.
        self._unpaid = self._seen.reward
        return self.thresholds.features(self._seen)

    def step(self, action: ArrayLike) -> Transition:
        if (before := self._seen) is None:
            raise RuntimeError("no run is under way; call reset")
        if settings := self.thresholds.settings(action):
            self._pending.append((self._simulation.now_ps + self._delay, settings))
        after = self._advance()
        end = json.loads(self._simulation.trial()) if self._simulation.has_ended else {}
        end.pop("settings", None)
        reward, self._unpaid = after.reward + self._unpaid, 0.0
        self._seen = None if end else after
        return Transition(before, after, self.thresholds.features(after), reward, end)

    def _advance(self) -> Observation:
        """Runs to the next observation, with the changes that come due by then."""
        simulation = self._simulation
        until = simulation.now_ps + self._interval
        while self._pending and self._pending[0][0] <= until:
            due, settings = self._pending.popleft()
            simulation.advance_to(due)
            if not simulation.has_ended:
                simulation.change(list(settings.items()))
        simulation.advance_to(until)
        return observe(simulation, self._view)

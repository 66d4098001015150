"""The Gymnasium environment `rocelab/Thresholds-v0`."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box

from ._episode import DRAWN_SEEDS, Episodes, Transition
from ._input import ScenarioLike, Settings, TimeLike
from ._observation import View
from ._thresholds import Features, Scope, Thresholds


def spaces(*rows: int) -> tuple[Any, Any]:
    """The `Box` spaces of features and of actions, with these leading dimensions."""
    features = Box(0, 1, (*rows, len(Thresholds.FEATURES)), np.float32)
    return features, Box(-1, 1, (*rows, 3), np.float32)


class ThresholdsEnv(gymnasium.Env[Features, Features]):
    """One agent sets the ECN thresholds of the fabric, of each switch or of each port.

    An episode is one run. The last step's info has the run's `cost`, `violations` and
    `result`.
    """

    def __init__(
        self,
        scenario: ScenarioLike,
        *,
        set: Settings | None = None,
        scope: Scope = "switch",
        reward: Callable[[Transition], float] | None = None,
        interval: TimeLike = "100us",
        delay: TimeLike = "100us",
        view: View = "counters",
        render_mode: None = None,
    ) -> None:
        self._episodes = Episodes(scenario, set, scope, interval, delay, view)
        self._reward = reward
        self.render_mode = render_mode
        self.ports = self._episodes.ports
        self.targets = self._episodes.thresholds.targets
        self.observation_space, self.action_space = spaces(len(self.targets))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Features, dict[str, Any]]:
        """Starts a run on `seed`, or on one that follows from the last given."""
        super().reset(seed=seed)
        if seed is None:
            seed = int(self.np_random.integers(*DRAWN_SEEDS))
        return self._episodes.reset(seed), {}

    def step(
        self, action: Features
    ) -> tuple[Features, float, bool, bool, dict[str, Any]]:
        step = self._episodes.step(action)
        reward = float(self._reward(step)) if self._reward else step.reward
        return step.features, reward, step.terminated, step.truncated, step.end

"""The PettingZoo environment, with an agent for each switch."""

from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import numpy as np
from pettingzoo import ParallelEnv
from pettingzoo.utils import parallel_to_aec

from ._episode import DRAWN_SEEDS, Episodes, Transition
from ._input import ScenarioLike, Settings, TimeLike
from ._native import Error
from ._observation import View
from ._thresholds import Features, Scope
from .gymnasium_env import spaces

Infos = dict[str, dict[str, Any]]


class ParallelThresholdsEnv(ParallelEnv):  # type: ignore[misc]
    """Each switch sets its own ECN thresholds, or each port with `scope="port"`.

    All get the same reward, unless `reward` gives each agent its own.
    """

    metadata: ClassVar[dict[str, Any]] = {
        "name": "rocelab_thresholds_v0",
        "render_modes": [],
    }

    def __init__(
        self,
        scenario: ScenarioLike,
        *,
        set: Settings | None = None,
        scope: Scope = "switch",
        reward: Callable[[Transition, str], float] | None = None,
        interval: TimeLike = "100us",
        delay: TimeLike = "100us",
        view: View = "counters",
        render_mode: None = None,
    ) -> None:
        self._episodes = Episodes(scenario, set, scope, interval, delay, view)
        self._reward = reward
        self._random = np.random.default_rng()
        self.render_mode = render_mode
        self.ports = self._episodes.ports
        self.possible_agents = list(self._episodes.thresholds.targets)
        self.agents: list[str] = []
        self._spaces = {agent: spaces() for agent in self.possible_agents}

    def observation_space(self, agent: str) -> Any:
        return self._spaces[agent][0]

    def action_space(self, agent: str) -> Any:
        return self._spaces[agent][1]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Features], Infos]:
        """Starts a run on `seed`, or on one that follows from the last given."""
        if seed is None:
            seed = int(self._random.integers(*DRAWN_SEEDS))
        else:
            self._random = np.random.default_rng(seed)
        self.agents = list(self.possible_agents)
        features = self._episodes.reset(seed)
        return dict(zip(self.agents, features)), {agent: {} for agent in self.agents}

    def step(
        self, actions: Mapping[str, Features]
    ) -> tuple[
        dict[str, Features], dict[str, float], dict[str, bool], dict[str, bool], Infos
    ]:
        agents = self.possible_agents
        if missing := [agent for agent in agents if agent not in actions]:
            raise Error(
                f"there is no action for {missing[0]}; give one for every agent"
            )
        step = self._episodes.step([actions[agent] for agent in agents])
        if step.end:
            self.agents = []
        reward = self._reward or (lambda step, _: step.reward)
        return (
            dict(zip(agents, step.features)),
            {agent: float(reward(step, agent)) for agent in agents},
            dict.fromkeys(agents, step.terminated),
            dict.fromkeys(agents, step.truncated),
            {agent: dict(step.end) for agent in agents},
        )


parallel_env = ParallelThresholdsEnv


def env(scenario: ScenarioLike, **keywords: Any) -> Any:
    """The same environment, with the agents taking turns."""
    return parallel_to_aec(parallel_env(scenario, **keywords))

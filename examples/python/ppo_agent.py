"""Trains a small PPO agent with Stable-Baselines3, and serves it as a heuristic.

pip install stable-baselines3
python ppo_agent.py train agent.zip
rocelab evaluate --suite 1 --online 'python ppo_agent.py serve agent.zip' --builtin none --timeout 60s
"""

import math
import statistics
import sys
from collections import deque
from typing import Any

import gymnasium
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize

import rocelab

# One curve for the whole fabric keeps the agent's inputs the same on any scenario.
SCOPE: Any = "fabric"
SCENARIOS = [
    *["all-to-all", "allreduce", "degraded-link", "incast"],
    *["mixed", "shifting", "slow-receiver"],
]
STEPS = 150_000


class Score:
    """Pays at a run's end for what `evaluate` judges, against the scenario's recent runs."""

    def __init__(self) -> None:
        self.recent: deque[float] = deque(maxlen=20)

    def __call__(self, step: rocelab.Transition) -> float:
        if not step.end:
            return 0
        if step.end["cost"] is None:
            return -1
        score = -math.log(step.end["cost"]) - 0.3 * len(step.end["violations"])
        self.recent.append(score)
        return score - statistics.mean(self.recent)


def train(file: str) -> None:
    def maker(name: str) -> Any:
        return lambda: gymnasium.make(
            "rocelab/Thresholds-v0", scenario=name, scope=SCOPE, reward=Score()
        )

    envs = VecMonitor(DummyVecEnv([maker(name) for name in SCENARIOS]))
    agent = PPO(
        "MlpPolicy",
        VecNormalize(envs, norm_obs=False, gamma=1),
        n_steps=500,
        batch_size=500,
        gamma=1,
        learning_rate=1e-3,
        policy_kwargs={"net_arch": [32, 32], "log_std_init": -1},
        # The first runs are on this seed and the next, and `evaluate` begins at 1.
        seed=1000,
        device="cpu",
        verbose=1,
    )
    agent.learn(STEPS, log_interval=10).save(file)


def serve(file: str) -> None:
    agent = PPO.load(file, device="cpu")

    def start(context: dict[str, Any], ports: list[rocelab.Port]) -> rocelab.Tuner:
        thresholds = rocelab.Thresholds(context, ports, SCOPE)
        return thresholds.tuner(lambda seen: agent.predict(seen, deterministic=True)[0])

    rocelab.serve(start)


if __name__ == "__main__":
    torch.set_num_threads(1)
    if len(sys.argv) != 3 or sys.argv[1] not in ("train", "serve"):
        sys.exit(__doc__)
    {"train": train, "serve": serve}[sys.argv[1]](sys.argv[2])

"""What stepping from Python, with a change at each step, costs against the plain run.

python benches/stepping.py
"""

import statistics
import time
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

import rocelab

ECN = "switch.queues.3.ecn"
# 1,024 hosts, with as many uplinks.
LARGE = {
    "topology": {"leaves": 32, "spines": 32, "hosts_per_leaf": 32},
    "workloads": [{"kind": "permutation", "hosts": "host*", "size": "4MB"}],
}
# The same ports, of which few have traffic.
IDLE = {
    **LARGE,
    "workloads": [
        {"kind": "incast", "senders": "host[32-47]", "receiver": "host0", "size": "8MB"}
    ],
}
SCENARIOS: dict[str, tuple[Any, int]] = {
    "`mixed`, 40 ports": ("mixed", 31),
    "`incast`, 40 ports": ("incast", 31),
    "`phases`, 40 ports": ("phases", 15),
    "Permutation, 4,096 ports": (LARGE, 3),
    "One incast, 4,096 ports": (IDLE, 5),
}


def stepped(scenario: Any, key: str) -> Callable[[], object]:
    """Changes `key` by so little that the traffic stays what it was."""

    def run() -> object:
        simulation = rocelab.Simulation(scenario)
        step = 0
        while not simulation.has_ended:
            simulation.advance(100)
            simulation.observe()
            step += 1
            simulation.change({key: (150_000 if "kmin" in key else 50) + step % 2})
        return simulation.result()

    return run


def in_gymnasium(scenario: Any) -> Callable[[], object]:
    """Gives every switch a curve near the default one, anew at each step."""
    env = gymnasium.make("rocelab/Thresholds-v0", scenario=scenario)
    action = np.zeros(env.action_space.shape or (), np.float32) + [-0.13, 0.66, 1]

    def run() -> object:
        env.reset(seed=1)
        step = 0
        while not any(env.step(action + [0.002 * (step % 2), 0, 0])[2:4]):
            step += 1
        return step

    return run


def seconds(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def ratio(scenario: Any, work: Callable[[], object], rounds: int) -> str:
    def plain() -> object:
        return rocelab.run(scenario, threads=1)

    ratios = [seconds(work) / seconds(plain) for _ in range(rounds)]
    return f"{statistics.median(ratios):.1f}"


def main() -> None:
    print(
        "| Scenario | Kmin everywhere | Kmin of one port | Gymnasium | A NIC's setting |"
    )
    print("|---|---|---|---|---|")
    for name, (scenario, rounds) in SCENARIOS.items():
        ways = [
            stepped(scenario, f"{ECN}.kmin"),
            stepped(scenario, f"leaf0:0:{ECN}.kmin"),
            in_gymnasium(scenario),
            stepped(scenario, "nic.dcqcn.rpg_hai_rate"),
        ]
        ratios = " | ".join(ratio(scenario, way, rounds) for way in ways)
        print(f"| {name} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()

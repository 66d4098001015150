"""How often `explain` finds a fault that was planted on a random fabric.

python3 benches/explain.py ROCELAB [FIRST_SEED [INCIDENTS [HEALTHY]]]

The fabric runs on another seed than those of `explain`. Its `metrics.prom` is imported
without a tenth of the devices. A fault is drawn anew until it is an incident: it stops the
job, or makes it a tenth slower or lose more frames than the worst of five healthy runs.
"""

import csv
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

KINDS = [
    *["slow_receiver", "pause_storm", "slow_link", "bit_errors", "link_down"],
    *["ignore_cnps", "ignore_pauses", "wrong_class", "hash_collisions", "thresholds"],
]
ECN = "switch.queues.3.ecn"

Json = dict[str, Any]


@dataclass
class Planted:
    settings: Json
    place: str | None = None
    """What a right cause's `where` must be. None for a fault of the whole fabric."""


def fabric(draw: random.Random) -> Json:
    leaves, below = draw.randint(2, 4), draw.choice([4, 6, 8])
    hosts = leaves * below
    ranks = {"ranks": "host*", "queue_pairs": draw.choice([1, 2, 4])}
    exchange = {"kind": "all_to_all", **ranks, "size": f"{draw.choice([4, 8])}MB"}
    ring = {"kind": "all_reduce", **ranks, "size": "4MB", "placement": "cross_leaf"}
    senders = f"host[{hosts - draw.randint(4, min(12, hosts - 1))}-{hosts - 1}]"
    incast = {"kind": "incast", "senders": senders, "receiver": "host0", "size": "2MB"}
    kmin = draw.choice([50_000, 150_000, 400_000])
    ecn = {"kmin": kmin, "kmax": 5 * kmin, "pmax": draw.choice([0.05, 0.2, 1])}
    pfc = {"alpha": draw.choice([1 / 64, 1 / 16, 1 / 4])}
    return {
        "topology": {
            "leaves": leaves,
            "spines": draw.randint(2, 4),
            "hosts_per_leaf": below,
            "host_link": {"rate": draw.choice(["100Gbps", "200Gbps", "400Gbps"])},
        },
        "routing": {"balancing": draw.choice(["ecmp", "ecmp", "flowlet"])},
        "switch": {"queues": {"3": {"ecn": ecn, "pfc": pfc}}},
        "workloads": draw.choice(
            [[exchange], [ring], [exchange, incast], [ring, incast]]
        ),
    }


def plant(kind: str, scenario: Json, ports: list[Json], draw: random.Random) -> Planted:
    nic = draw.choice([port for port in ports if port["tier"] == "0"])
    link = draw.choice([port for port in ports if port["tier"] == "1"])
    rate = f"{float(link['rate_gbps']) * draw.uniform(0.1, 0.5):.1f}Gbps"
    start = f"{draw.randint(0, 150)}us"
    ecn = scenario["switch"]["queues"]["3"]["ecn"]

    def on_nic(**keys: Any) -> Planted:
        return Planted(
            {"faults": [{"kind": kind, "on": nic["node"], **keys}]}, nic["node"]
        )

    def on_link(**keys: Any) -> Planted:
        fault = {"kind": kind, "on": link["node"], "ports": link["port"], **keys}
        place = f"{link['node']}:{link['port']} (to {link['peer']})"
        return Planted({"faults": [fault]}, place)

    def marks_from(factor: float) -> Json:
        return {f"{ECN}.{key}": int(factor * ecn[key]) for key in ("kmin", "kmax")}

    workload = draw.choice(scenario["workloads"])["kind"]
    choices = {
        "slow_receiver": [on_nic(rate=rate)],
        "pause_storm": [on_nic(at=start)],
        "slow_link": [on_link(rate=rate)],
        "bit_errors": [on_link(ber=10 ** draw.uniform(-7.5, -6.3))],
        "link_down": [on_link(reconvergence="0us"), on_link(at=start)],
        "ignore_cnps": [on_nic()],
        "ignore_pauses": [on_nic()],
        "wrong_class": [Planted({f"{workload}.dscp": draw.choice([0, 8])}, workload)],
        "hash_collisions": [
            Planted({"routing.balancing": "ecmp", "routing.hash_queue_pair": False})
        ],
        "thresholds": [
            Planted(marks_from(draw.uniform(0.05, 0.2))),
            Planted(marks_from(draw.uniform(5, 20))),
            Planted({f"{ECN}.enabled": False}),
            Planted({"switch.queues.3.pfc.alpha": 1 / 256}),
        ],
    }
    return draw.choice(choices[kind])


class Case:
    """One fabric, in a folder of its own."""

    def __init__(self, program: str, seed: int, folder: Path) -> None:
        self.program, self.seed, self.folder = program, seed, folder
        self.draw = random.Random(seed)

    def rocelab(self, *words: str) -> Json:
        command = [self.program, *words, "--json", "--force"]
        done = subprocess.run(
            command, cwd=self.folder, capture_output=True, check=False
        )
        if done.returncode > 1:
            sys.exit(f"seed {self.seed}: {done.stderr.decode()}")
        outcome: Json = json.loads(done.stdout)
        return outcome

    def run(self, settings: Json, other: int = 0) -> Json:
        sets = [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
        seed = f"--seed={10_000 * (1 + other) + self.seed}"
        return self.rocelab(
            "run", "s.json", seed, *sets, *([] if other else ["--out=r"])
        )

    def incident(self, kind: str | None) -> Planted:
        """Leaves in `r` a run that has the fault, or a healthy one."""
        while True:
            scenario = fabric(self.draw)
            (self.folder / "s.json").write_text(json.dumps(scenario))
            healthy = [self.run({}, other)["totals"] for other in range(5)]
            before = {
                key: max(it[key] for it in healthy) for key in ("tail_us", "drops")
            }
            if kind is None:
                return Planted({})
            with open(self.folder / "r/ports.csv") as table:
                planted = plant(kind, scenario, list(csv.DictReader(table)), self.draw)
            result = self.run(planted.settings)
            after = result["totals"]
            is_slower = after["tail_us"] > 1.1 * before["tail_us"]
            if (
                result["status"] != "complete"
                or is_slower
                or after["drops"] > before["drops"]
            ):
                return planted

    def explain(self) -> list[Json]:
        text = (self.folder / "r/metrics.prom").read_text()
        nodes = sorted(set(re.findall(r'\{node="[^"]*"', text)))
        missing = self.draw.sample(nodes, round(len(nodes) / 10))
        kept = [
            it
            for it in text.splitlines(True)
            if not any(node in it for node in missing)
        ]
        (self.folder / "seen.prom").write_text("".join(kept))
        self.rocelab("import", "telemetry", "seen.prom", "--out=m")
        causes: list[Json] = self.rocelab("explain", "s.json", "m", "--threads=1")[
            "causes"
        ]
        return causes


def rank(program: str, seed: int, kind: str | None) -> int | None:
    """Where the right cause is among the causes, from 1. In a healthy run any cause counts."""
    with tempfile.TemporaryDirectory() as folder:
        case = Case(program, seed, Path(folder))
        planted = case.incident(kind)
        causes = case.explain()
    right = [
        kind is None
        or (cause["kind"] == kind and planted.place in (None, cause["where"]))
        for cause in causes
    ]
    found = right.index(True) + 1 if True in right else None
    if found != (kind and 1):
        named = [f"{cause['kind']} at {cause['where']}" for cause in causes]
        print(f"seed {seed}: {planted.settings} gave {named}", file=sys.stderr)
    return found


def main(program: str, first: int = 1, incidents: int = 100, healthy: int = 20) -> None:
    kinds: list[str | None] = [KINDS[index % len(KINDS)] for index in range(incidents)]
    kinds += [None] * healthy
    seeds = range(first, first + len(kinds))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        ranks = Counter(
            zip(kinds, pool.map(rank, [program] * len(kinds), seeds, kinds))
        )
    print("| Fault | Incidents | First | Among the first three |\n|---|---|---|---|")
    for name, own in [*((f"`{kind}`", [kind]) for kind in KINDS), ("All", KINDS)]:
        found = [sum(ranks[kind, place] for kind in own) for place in (1, 2, 3)]
        print(f"| {name} | {sum(map(kinds.count, own))} | {found[0]} | {sum(found)} |")
    print(f"\n{ranks[None, 1]} of {healthy} healthy runs got a cause.")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main(str(Path(sys.argv[1]).resolve()), *map(int, sys.argv[2:]))

"""How often the gate of `evaluate`, with its defaults, errs on the standard suite.

python benches/gate.py [TRIALS]

The heuristic draws its Kmin at random, so two versions of it with other draws are equally
good, and differ in every run. A regression is planted by making the baseline 5% better.
"""

import json
import random
import shlex
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import rocelab


def serve(version: str) -> None:
    context: dict[str, Any] = {}
    for line in sys.stdin:
        request = json.loads(line)
        reply = {"step": request.get("step")}
        if request["type"] == "start":
            context, reply = request["context"], {"protocol": 2}
        elif request["type"] == "propose":
            kmin = 200e3 * 2 ** random.Random(f"{version} {context['seed']}").uniform(
                -0.5, 0.5
            )
            ecn = f"switch.queues.{context['priority']}.ecn"
            reply["choose"] = {
                f"{ecn}.kmin": kmin,
                f"{ecn}.kmax": 4 * kmin,
                f"{ecn}.pmax": 0.2,
            }
        print(json.dumps(reply), flush=True)


def evaluate(version: str, seed: int, **flags: Any) -> rocelab.Outcome:
    command = shlex.join([sys.executable, __file__, "--serve", version])
    return rocelab.evaluate(
        offline=f"drawn={command}", builtin="none", seed=seed, **flags
    )


def verdict(outcome: rocelab.Outcome) -> tuple[str, int]:
    is_undecided = any(check.get("undecided") for check in outcome["gate"])
    word = "undecided" if is_undecided else "passed" if outcome.passed else "failed"
    return word, outcome["gate"][0]["seeds"]


def main(trials: int) -> None:
    verdicts: dict[str, list[tuple[str, int]]] = {"No change": [], "5% worse": []}
    for seed in range(1000, 1000 + 100 * trials, 100):
        with tempfile.TemporaryDirectory() as out:
            baseline = dict(evaluate("before", seed, out=out))
            verdicts["No change"].append(verdict(evaluate("after", seed, baseline=out)))
            for case in baseline["heuristics"][0]["cases"]:
                for run in case["runs"] + case["further_runs"]:
                    run["objective"] /= 1.05
            better = Path(out, "better.json")
            better.write_text(json.dumps(baseline))
            verdicts["5% worse"].append(
                verdict(evaluate("after", seed, baseline=better))
            )
        print(seed, [each[-1] for each in verdicts.values()], file=sys.stderr)
    print("| | Failed | Undecided | Passed | Mean seeds |\n|---|---|---|---|---|")
    for name, each in verdicts.items():
        counts = Counter(word for word, _ in each)
        cells = [counts[word] for word in ("failed", "undecided", "passed")]
        seeds = round(sum(seeds for _, seeds in each) / trials)
        print(f"| {name} | {' | '.join(map(str, [*cells, seeds]))} |")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--serve"]:
        serve(sys.argv[2])
    else:
        main(int(sys.argv[1]) if sys.argv[1:] else 40)

"""An online heuristic: halves a switch's ECN thresholds whenever it has paused.

rocelab evaluate --online 'python3 examples/heuristics/back_off.py'
"""

import json
import sys
from collections import Counter
from typing import Any

MOST_HALVINGS = 3


def answer(reply: dict[str, Any]) -> None:
    print(json.dumps(reply), flush=True)


def main() -> None:
    context = json.loads(input())["context"]
    answer({"protocol": 1})
    before: Counter[str] = Counter()
    halvings: Counter[str] = Counter()
    for line in sys.stdin:
        request = json.loads(line)
        pauses: Counter[str] = Counter()
        for port in request["ports"]:
            if not port["is_host"]:
                pauses[port["node"]] += port["pauses_sent"]
        changes: dict[str, int] = {}
        for switch in pauses - before:
            if halvings[switch] < MOST_HALVINGS:
                halvings[switch] += 1
                ecn = f"{switch}:switch.queues.{context['priority']}.ecn"
                changes[f"{ecn}.kmin"] = context["kmin_bytes"] >> halvings[switch]
                changes[f"{ecn}.kmax"] = context["kmax_bytes"] >> halvings[switch]
        before = pauses
        answer({"step": request["step"], "set": changes})


if __name__ == "__main__":
    main()

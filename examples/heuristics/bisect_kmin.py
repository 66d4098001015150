"""An offline heuristic: bisects for the highest Kmin that meets the constraints.

rocelab evaluate --offline 'python3 examples/heuristics/bisect_kmin.py'
"""

import json
import math
import sys
from typing import Any


def answer(reply: dict[str, Any]) -> None:
    print(json.dumps(reply), flush=True)


def ramp(priority: int, kmin: float) -> dict[str, float]:
    ecn = f"switch.queues.{priority}.ecn"
    return {f"{ecn}.kmin": kmin, f"{ecn}.kmax": 4 * kmin, f"{ecn}.pmax": 0.2}


def main() -> None:
    priority = json.loads(input())["context"]["priority"]
    answer({"protocol": 1})
    low, high = 10e3, 2560e3
    for line in sys.stdin:
        request = json.loads(line)
        if request["last"] is not None:
            tried = math.sqrt(low * high)
            low, high = (low, tried) if request["last"]["violations"] else (tried, high)
        step = request["step"]
        if request["trials_left"] == 0 or high < 1.2 * low:
            answer({"step": step, "choose": ramp(priority, low)})
        else:
            answer({"step": step, "try": ramp(priority, math.sqrt(low * high))})


if __name__ == "__main__":
    main()

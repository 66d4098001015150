"""An online heuristic as a program that `evaluate` and `run --online` can start."""

import contextlib
import json
import sys
from collections.abc import Callable
from typing import Any

from ._input import Settings, pairs
from ._observation import Observation, Port, from_request

Tuner = Callable[[Observation], Settings | None]
"""Returns the settings to change, if any."""


def serve(start: Callable[[dict[str, Any], list[Port]], Tuner]) -> None:
    """Speaks the protocol on standard input and output, until the input ends.

    `start` makes a fresh tuner for each run, from the protocol's context and the
    ports. What they print goes to standard error.
    """
    output = sys.stdout
    context: dict[str, Any] = {}
    tuner: Tuner | None = None
    with contextlib.redirect_stdout(sys.stderr):
        for line in sys.stdin:
            request = json.loads(line)
            reply = {"step": request.get("step")}
            if request["type"] == "start":
                if request["kind"] != "online":
                    sys.exit("this heuristic is for --online")
                context, tuner, reply = request["context"], None, {"protocol": 2}
            elif request["type"] == "observe":
                if tuner is None:
                    rows = request["ports"]
                    ports = [Port(*(row[key] for key in Port._fields)) for row in rows]
                    tuner = start(context, ports)
                reply["set"] = dict(pairs(tuner(from_request(request))))
            print(json.dumps(reply), file=output, flush=True)

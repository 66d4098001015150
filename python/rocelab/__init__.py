"""A packet-level simulator of RoCEv2 fabrics. docs/python.md is the manual."""

from importlib.util import find_spec

from ._commands import Outcome, calibrate, evaluate, sweep
from ._episode import Transition
from ._native import Error
from ._observation import Observation, Port
from ._result import Result
from ._serve import Tuner, serve
from ._simulation import Simulation, run
from ._thresholds import Thresholds

__all__ = [
    "Error",
    "Observation",
    "Outcome",
    "Port",
    "Result",
    "Simulation",
    "Thresholds",
    "Transition",
    "Tuner",
    "calibrate",
    "evaluate",
    "run",
    "serve",
    "sweep",
]

if find_spec("gymnasium"):
    import gymnasium

    gymnasium.register("rocelab/Thresholds-v0", "rocelab.gymnasium_env:ThresholdsEnv")

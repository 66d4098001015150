"""Counters as an agent's features, and its actions as ECN thresholds."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._observation import Observation, Port

Scope = Literal["fabric", "switch", "port"]
Features = NDArray[np.float32]

_TARGETS = {"fabric": "*", "switch": "{0.node}", "port": "{0.node}:{0.port}"}


class Thresholds:
    """Turns one run's observations into features, and actions into settings.

    Both have a row for each of `targets`: the fabric, each switch or each switch port.
    """

    FEATURES = tuple(_native.columns()[2])
    """Each is from 0 to 1, and is that of the target's highest port."""

    def __init__(
        self, context: Mapping[str, Any], ports: Sequence[Port], scope: Scope = "switch"
    ) -> None:
        if scope not in _TARGETS:
            raise _native.Error(f"`{scope}` is no scope; use fabric, switch or port")
        rows: dict[str, int] = {}

        def place(port: Port) -> tuple[int, float]:
            row = rows.setdefault(_TARGETS[scope].format(port), len(rows))
            return row, 125 * port.rate_gbps

        places = [None if port.is_host else place(port) for port in ports]
        self.targets = list(rows)
        self._native = _native.Thresholds(context["priority"], self.targets, places)

    def reset(self) -> None:
        """Forgets the run so far."""
        self._native.reset()

    def features(self, seen: Observation) -> Features:
        """What happened since the last call, on the priority that carries the data."""
        features = self._native.features(
            seen.time_us, seen.queues.view(np.uint8).tobytes()
        )
        return np.frombuffer(features, np.float32).reshape(len(self.targets), -1)

    def settings(self, action: ArrayLike) -> dict[str, str]:
        """The settings for the targets whose curve an action changes.

        A target's three numbers go from -1 to 1, geometrically: Kmin from 10 KB to
        5.12 MB, Kmax from 1 to 16 times Kmin, and Pmax from 1% to 100%.
        """
        numbers = np.asarray(action)
        if numbers.ndim > 1 and numbers.shape[-1] != 3:
            rows = len(self.targets)
            raise _native.Error(f"an action is {rows} by 3, and not {numbers.shape}")
        return dict(self._native.settings(numbers.ravel().tolist()))

    def tuner(
        self, policy: Callable[[Features], ArrayLike]
    ) -> Callable[[Observation], dict[str, str]]:
        """A policy as `serve` takes it, which then acts as it does in the environment."""
        return lambda seen: self.settings(policy(self.features(seen)))

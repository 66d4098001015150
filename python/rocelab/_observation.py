"""What can be seen of a run while it goes on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _native

View = Literal["counters", "everything"]

_INTEGERS = ("row", "priority")
_PORT, _QUEUE = (
    np.dtype([(name, np.int64 if name in _INTEGERS else np.float64) for name in names])
    for names in _native.columns()[:2]
)


class Port(NamedTuple):
    """One end of a link. Hosts' ports come first."""

    node: str
    port: int
    peer: str
    is_host: bool
    rate_gbps: float


@dataclass(frozen=True)
class Observation:
    """Every port at one moment, with the protocol's keys as columns.

    Counters are totals since the run began. What is absent is NaN.
    """

    time_us: float
    reward: float
    ports: NDArray[np.void]
    """A row for each of `Simulation.ports`."""
    queues: NDArray[np.void]
    """A row for each priority in use on a switch port. `row` is its port's."""


def observe(simulation: _native.Simulation, view: View) -> Observation:
    if view not in ("counters", "everything"):
        raise _native.Error(f"`{view}` is no view; use counters or everything")
    reward, (ports, queues) = simulation.observe(view == "everything")
    return Observation(
        simulation.now_ps / 1e6,
        reward,
        np.frombuffer(ports, _PORT),
        np.frombuffer(queues, _QUEUE),
    )


def from_request(request: Mapping[str, Any]) -> Observation:
    """The observation in an `observe` request of the protocol."""

    def table(rows: list[dict[str, Any]], dtype: np.dtype[np.void]) -> NDArray[np.void]:
        names = dtype.names or ()
        return np.array(
            [tuple(row.get(k, np.nan) for k in names) for row in rows], dtype
        )

    ports = request["ports"]
    queues = [
        {"row": row, **queue}
        for row, port in enumerate(ports)
        for queue in port.get("queues", ())
    ]
    return Observation(
        request["time_us"],
        request["reward"],
        table(ports, _PORT),
        table(queues, _QUEUE),
    )

"""Python's values as the program takes them."""

import json
import os
from collections.abc import Mapping
from typing import Any

from . import _native

ScenarioLike = str | os.PathLike[str] | Mapping[str, Any]
"""A file, a name from the standard suite, or the keys of a scenario."""

Settings = Mapping[str, Any]
"""Keys and values as `--set` takes them."""

TimeLike = str | float
"""A time with its unit, or a number of microseconds."""


def _plain(value: Any) -> Any:
    """What JSON has no form for: paths, NumPy's numbers and arrays, other mappings."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"a scenario cannot hold a {type(value).__name__}")


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if type(value) in (int, float):
        return repr(value)
    if isinstance(value, os.PathLike):
        return str(os.fspath(value))
    return json.dumps(value, default=_plain)


def pairs(settings: Settings | None) -> list[tuple[str, str]]:
    return [(key, as_text(value)) for key, value in (settings or {}).items()]


def load(
    scenario: ScenarioLike,
    settings: Settings | None = None,
    seed: int | None = None,
    fast: bool | str | float | None = None,
) -> _native.Scenario:
    given = {"seed": seed, "fast": fast}
    changes = pairs(settings) + pairs({k: v for k, v in given.items() if v is not None})
    if isinstance(scenario, Mapping):
        text = json.dumps(scenario, default=_plain, indent=2)
        return _native.Scenario("scenario", text, changes)
    return _native.Scenario(scenario, None, changes)


def picoseconds(time: TimeLike) -> int:
    if isinstance(time, str):
        return _native.picoseconds(time)
    if not 0 <= time < 1e12:
        raise _native.Error(f"{time} is not a time; give microseconds from 0 on")
    return round(time * 1e6)

"""The commands that make many runs.

Each runs the program in a process of its own, so it has every flag, stores and resumes
as the command does, and holds no GIL.
"""

import json
import math
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _tables
from ._input import ScenarioLike, as_text, load
from ._native import Error, number

if TYPE_CHECKING:
    from pandas import DataFrame

Scenarios = ScenarioLike | Sequence[ScenarioLike]
_STOP_TIMEOUT_S = 10


class Outcome(Mapping[str, Any]):
    """The keys of a command's JSON."""

    def __init__(self, command: str, values: dict[str, Any], passed: bool) -> None:
        self._command = command
        self._values = values
        self.passed = passed
        """Whether the command's exit status was 0."""

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __repr__(self) -> str:
        passed = "passed" if self.passed else "did not pass"
        runs = _runs(self._values) if self._command == "evaluate" else ()
        why = next((f" ({run['error']})" for run in runs if run["error"]), "")
        return f"<{self._command} that {passed}{why}, with the keys {', '.join(self)}>"

    @property
    def table(self) -> "DataFrame":
        """A row for each point of a sweep, knob of a calibration, or scored run."""
        _tables.require_pandas()
        import pandas

        rows = {"sweep": _points, "calibrate": _knobs, "evaluate": _runs}[self._command]
        return pandas.DataFrame(list(rows(self._values)))


def _number(setting: str | None) -> Any:
    """A setting's value in bytes, microseconds, bits a second or parts of 1."""
    value = None if setting is None else number(setting)
    words: dict[str | None, bool] = {"true": True, "false": False}
    return words.get(setting, setting) if value is None else value


def _points(sweep: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for point in sweep["points"]:
        row = {key: _number(value) for key, value in point["settings"].items()}
        for key in ("runs", "unfinished", "failed_expectations", "error", "pareto"):
            row[key] = point.get(key)
        for key in sweep["metrics"]:
            estimate = point.get("metrics", {}).get(key, {})
            for suffix, end in (("", "mean"), ("_low", "low"), ("_high", "high")):
                row[key + suffix] = estimate.get(end, math.nan)
        yield row


def _knobs(calibration: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for knob in calibration["knobs"]:
        low, high = knob.get("safe") or (None, None)
        values = {"before": knob.get("before"), "best": knob["best"]}
        values |= {"safe_low": low, "safe_high": high}
        numbers = {key: _number(value) for key, value in values.items()}
        yield {"key": knob["key"], **numbers, "importance": knob.get("importance")}


def _runs(evaluation: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for heuristic in evaluation["heuristics"]:
        for scenario, case in zip(evaluation["scenarios"], heuristic["cases"]):
            for seed, run in zip(evaluation["terms"]["seeds"], case["runs"]):
                yield {
                    "heuristic": heuristic["name"],
                    "scenario": scenario["name"],
                    "seed": seed,
                    "objective": run["objective"],
                    "violations": len(run["violations"]),
                    "miss": run.get("miss", 0.0),
                    "trials": run["trials"],
                    "error": run.get("failure"),
                }


def _values_of(value: Any) -> str:
    """The values of `--vary`, which may be any sequence."""
    if isinstance(value, str) or not isinstance(value, Iterable):
        return as_text(value)
    return ",".join(map(as_text, value))


def _words(flags: Mapping[str, Any]) -> Iterator[str]:
    for name, value in flags.items():
        flag = "--" + name.replace("_", "-")
        if name in ("online", "offline") and isinstance(value, Path):
            value = shlex.join([sys.executable, str(value)])
        elif name in ("interval", "delay") and isinstance(value, int | float):
            value = f"{value}us"
        if value is None or (value is False and name != "fast"):
            continue
        if value is True:
            yield flag
        elif isinstance(value, Mapping):
            text = _values_of if name == "vary" else as_text
            yield from (f"{flag}={key}={text(each)}" for key, each in value.items())
        elif isinstance(value, list | tuple):
            yield from (f"{flag}={as_text(each)}" for each in value)
        else:
            yield f"{flag}={as_text(value)}"


def _paths(scenarios: Scenarios, command: str, folder: Path) -> Iterator[str]:
    """The scenarios' files. One that has none is written into `folder`."""
    several = isinstance(scenarios, Sequence) and not isinstance(scenarios, str)
    each: list[Any] = list(scenarios) if several else [scenarios]  # type: ignore[arg-type]
    for count, scenario in enumerate(each, 1):
        if isinstance(scenario, Mapping):
            name = f"scenario-{count}"
        elif command == "evaluate" or os.path.exists(scenario):
            yield os.fspath(scenario)
            continue
        else:
            name = Path(scenario).stem
        file = folder / f"{name}.json"
        file.write_text(load(scenario).portable_text(), encoding="utf-8")
        yield str(file)


def execute(command: str, scenarios: Scenarios, **flags: Any) -> tuple[bool, str]:
    """Runs a command, and returns whether it passed and what it printed."""
    with tempfile.TemporaryDirectory() as folder:
        paths = _paths(scenarios, command, Path(folder))
        words = [sys.executable, "-m", "rocelab", command, *_words(flags), "--", *paths]
        errors = None if flags.get("verbose") else subprocess.PIPE
        with subprocess.Popen(
            words,
            stdout=subprocess.PIPE,
            stderr=errors,
            encoding="utf-8",
            errors="replace",
        ) as process:
            try:
                output, notes = process.communicate()
            except BaseException:
                # The program keeps its finished runs, and ends its own children.
                process.send_signal(signal.SIGTERM)
                try:
                    process.communicate(timeout=_STOP_TIMEOUT_S)
                finally:
                    process.kill()
                raise
    notes = (notes or "").replace(folder + os.sep, "")
    if process.returncode not in (0, 1) or not output:
        message = ("\n" + notes).split("\nerror: ", 1)[-1].strip()
        raise Error(message or f"{command} ended with status {process.returncode}")
    for line in notes.splitlines():
        if line.startswith(("warning: ", "note: ")):
            print(line, file=sys.stderr)
    return process.returncode == 0, output


def _outcome(command: str, scenarios: Scenarios, flags: dict[str, Any]) -> Outcome:
    passed, output = execute(command, scenarios, **flags, json=True)
    return Outcome(command, json.loads(output), passed)


def sweep(
    scenario: ScenarioLike, vary: Mapping[str, Any] | None = None, **flags: Any
) -> Outcome:
    """Runs a grid of settings, as `rocelab sweep` does with these flags."""
    return _outcome("sweep", scenario, {"vary": vary, **flags})


def calibrate(scenarios: Scenarios, **flags: Any) -> Outcome:
    """Recommends thresholds, as `rocelab calibrate` does with these flags."""
    return _outcome("calibrate", scenarios, flags)


def evaluate(scenarios: Scenarios = (), **flags: Any) -> Outcome:
    """Scores heuristics, as `rocelab evaluate` does with these flags."""
    return _outcome("evaluate", scenarios, flags)

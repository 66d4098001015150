"""The fixture `rocelab_gate`, which makes a heuristic's regression test."""

import re
import tempfile
from pathlib import Path
from typing import Any

import pytest

from ._commands import Scenarios, execute

_UPDATE = "--rocelab-update"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption(
        _UPDATE, action="store_true", help="store the baselines of rocelab_gate anew"
    )


class Gate:
    """Runs `rocelab evaluate` against the baseline that is stored beside the test."""

    def __init__(self, baseline: Path, updates: bool) -> None:
        self.baseline = baseline
        self._updates = updates
        self._is_used = False

    def __call__(self, scenarios: Scenarios = (), **flags: Any) -> None:
        """Takes `evaluate`'s flags, and fails the test on a regression."""
        __tracebackhide__ = True
        if self._is_used:
            pytest.fail("a test has one baseline; parametrize it", pytrace=False)
        self._is_used = True
        if not any(flags.get(kind) for kind in ("online", "offline", "builtin")):
            pytest.fail("give a heuristic: online, offline or builtin", pytrace=False)
        flags.setdefault("builtin", "none")
        if self._updates:
            return self._store(scenarios, flags)
        if not self.baseline.exists():
            message = f"there is no baseline {self.baseline}; run pytest {_UPDATE}"
            pytest.fail(message, pytrace=False)
        flags.setdefault("strict", True)
        passed, summary = execute(
            "evaluate", scenarios, baseline=self.baseline, **flags
        )
        if not passed:
            pytest.fail(summary, pytrace=False)
        print(summary)

    def _store(self, scenarios: Scenarios, flags: dict[str, Any]) -> None:
        flags.pop("strict", None)
        with tempfile.TemporaryDirectory() as scratch:
            out = flags.pop("out", None) or scratch
            passed, summary = execute("evaluate", scenarios, out=out, **flags)
            if not passed:
                pytest.fail(summary, pytrace=False)
            self.baseline.parent.mkdir(parents=True, exist_ok=True)
            self.baseline.write_bytes(Path(out, "evaluation.json").read_bytes())
        pytest.skip(f"stored the baseline {self.baseline}")


@pytest.fixture
def rocelab_gate(request: pytest.FixtureRequest) -> Gate:
    """Gates a heuristic against its stored baseline."""
    test = request.node.nodeid.partition("::")[2]
    name = re.sub(r"[^\w.-]", lambda found: f"%{ord(found[0]):02x}", test)
    folder = request.path.parent / "rocelab-baselines" / request.path.stem
    return Gate(folder / f"{name}.json", request.config.getoption(_UPDATE))

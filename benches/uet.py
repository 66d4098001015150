"""Sets NSCC's cost against uet-htsim's, on the cases of `validation/uet/`.

python benches/uet.py ROCELAB HTSIM_UEC [ROUNDS]
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

CASES = Path(__file__).resolve().parent.parent / "validation" / "uet"


def user_seconds(command: list[str], folder: str) -> float:
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{command[0]} failed")
    return usage.ru_utime


def row(case: Path, rocelab: str, htsim: str, rounds: int) -> str:
    setup = json.loads((case / "result.json").read_text())["setup"]
    topology, matrix = str(case / "fabric.topo"), str(case / "flows.cm")
    mtu = str(setup["mtu_bytes"])
    theirs = [htsim, "-topo", topology, "-tm", matrix, "-mtu", mtu, "-end", "100000"]
    theirs += ["-linkspeed", str(1000 * setup["rate_gbps"]), "-sender_cc_only"]
    theirs += [
        "-sender_cc_algo",
        "nscc",
        "-load_balancing_algo",
        "mixed",
        "-paths",
        "64",
    ]
    ours = [rocelab, "run", "scenario.json", "--threads", "1", "--json"]
    with tempfile.TemporaryDirectory() as folder:
        files = ["--topology", topology, "--matrix", matrix, "--out", "."]
        user_seconds(
            [rocelab, "import", "htsim", "--uec", "--mtu", mtu, *files], folder
        )
        result = json.loads(subprocess.check_output(ours, cwd=folder))
        pairs = [
            (user_seconds(ours, folder), user_seconds(theirs, folder))
            for _ in range(rounds)
        ]
    # Both send the same packets, to within a few percent of the resends.
    hops = result["totals"]["data_packet_hops"]
    costs = [
        f"{statistics.median(times) * 1e9 / hops:.0f}"
        for times in zip(*pairs, strict=True)
    ]
    leads = sorted(slow / fast for fast, slow in pairs)
    lead = f"{statistics.median(leads):.1f} ({leads[0]:.1f} to {leads[-1]:.1f})"
    return f"| `{case.name}` | {hops:,} | {costs[0]} | {costs[1]} | {lead} |"


def main() -> None:
    rocelab, htsim = (str(Path(program).resolve()) for program in sys.argv[1:3])
    rounds = int(sys.argv[3]) if len(sys.argv) > 3 else 9
    print(
        "| Case | Hops | ns a hop | uet-htsim, ns | Times less CPU |\n|---|---|---|---|---|"
    )
    # The first two cases are too short to time.
    for case in sorted(CASES.iterdir())[2:]:
        print(row(case, rocelab, htsim, rounds), flush=True)


if __name__ == "__main__":
    main()

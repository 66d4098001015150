import copy
import json
import math
import os
import pickle
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import rocelab

KMIN = "switch.queues.3.ecn.kmin"
COMMAND = Path(sys.executable).with_name("rocelab")


def command(*words):
    return subprocess.run(
        [COMMAND, *words], capture_output=True, text=True, check=False
    )


@pytest.fixture
def file(incast, tmp_path):
    path = tmp_path / "s.json"
    path.write_text(json.dumps(incast))
    return path


def test_a_dict_a_file_and_the_command_give_one_result(incast, file):
    printed = command("run", file, "--json", "--seed=3", f"--set={KMIN}=20KB").stdout
    for scenario, kmin in [
        (incast, "20KB"),
        (file, 20_000),
        (str(file), np.int64(20_000)),
    ]:
        result = rocelab.run(scenario, set={KMIN: kmin}, seed=3)
        assert dict(result) == json.loads(printed)
    assert result.passed and result.totals["drops"] == 0
    assert result["totals.payload_bytes"] == 8_000_000


def test_errors_are_the_commands(file):
    printed = command("run", file, "--set=nic.mtuu=1500")
    assert printed.returncode == 2
    for call in (rocelab.run, rocelab.Simulation, rocelab.sweep, rocelab.calibrate):
        with pytest.raises(rocelab.Error, match="did you mean `mtu`") as raised:
            call(file, set={"nic.mtuu": 1500})
        assert f"error: {raised.value}" == printed.stderr.strip()


def test_tables_have_numbers_as_numbers_and_names_as_text(incast):
    for name in ("007", "=NA()", "NA"):
        incast["workloads"][0]["name"] = name
        result = rocelab.run(incast, set={"telemetry.senders": "host1"})
        assert list(result.flows["workload"]) == [name] * 4
    assert result.flows["size_bytes"].sum() == 8_000_000
    longest = result.workloads["NA"]["fct_us"]["max"]
    assert result.flows["fct_us"].max() == pytest.approx(longest)
    assert result.series["ecn_marks"].sum() == result.totals["ecn_marks"]
    assert result.rates["rate_gbps"].max() == 100 and result.rates["alpha"].max() <= 1
    assert result.steps.empty and result.steps["start_us"].dtype == float
    with pytest.raises(rocelab.Error, match="telemetry.senders"):
        rocelab.run(incast).table("rates")
    copied = pickle.loads(pickle.dumps(result))
    assert copied.totals == result.totals and copied.flows.equals(result.flows)


def test_a_saved_result_is_the_commands_folder(file, tmp_path):
    rocelab.run(file).save(tmp_path / "a")
    command("run", file, "--out", tmp_path / "b")
    assert sorted(os.listdir(tmp_path / "a")) == sorted(os.listdir(tmp_path / "b"))
    for name in ("result.json", "series.csv"):
        assert (tmp_path / "a" / name).read_text() == (
            tmp_path / "b" / name
        ).read_text()


def test_a_clone_goes_its_own_way_and_an_early_result_stays(incast):
    simulation = rocelab.Simulation(incast)
    simulation.advance_to("1us")
    early = simulation.result()
    for branch in (simulation.clone(), copy.deepcopy(simulation)):
        branch.change({"leaf0:0:switch.queues.3.ecn.enabled": False})
        assert branch.run().totals["ecn_marks"] == 0
    simulation.advance(99)
    seen = simulation.observe()
    assert (seen.time_us, simulation.ports[5]) == (
        100,
        ("leaf0", 0, "host0", False, 100),
    )
    assert seen.queues[0]["row"] == 5 and seen.queues[0]["kmin_bytes"] == 586 * 256
    assert math.isnan(seen.ports[5]["queue_bytes"]) and seen.ports[5]["ecn_marks"] > 0
    with pytest.raises(rocelab.Error, match="above Kmax"):
        simulation.change({KMIN: "1GB"})
    assert simulation.run() == rocelab.run(incast)
    assert early.flows["acked_bytes"].sum() == 0


def test_a_sweep_and_a_calibration_have_tables(incast, tmp_path):
    table = rocelab.sweep(incast, {KMIN: ["20KB", 80_000]}, seeds=1).table
    assert list(table[KMIN]) == [20_000, 80_000]
    tail = rocelab.run(incast, set={KMIN: "80KB"}).totals["tail_us"]
    assert table["totals.tail_us"][1] == tail
    vary = {KMIN: ["20KB", "1MB"]}
    tuned = rocelab.calibrate(incast, vary=vary, no_doubts=True, out=tmp_path / "c")
    assert tuned.passed and tuned.table["before"][0] == 150_000
    assert rocelab.run(tmp_path / "c" / "calibrated.json").passed


@pytest.mark.parametrize("call", [rocelab.run, rocelab.sweep, rocelab.calibrate])
def test_other_threads_run_and_ctrl_c_ends_the_work(incast, call):
    # Hours of work, which only a thread that runs meanwhile can end.
    incast["workloads"][0]["size"] = "2GB"
    incast["workloads"][0]["messages"] = 2_000
    threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        call(incast, fast=False)

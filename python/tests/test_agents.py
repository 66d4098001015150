import math
import sys
from pathlib import Path

import gymnasium
import nbformat
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from nbclient import NotebookClient
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test

import rocelab
from rocelab import pettingzoo_env

NAME = "rocelab/Thresholds-v0"
EXAMPLES = Path(__file__).parents[2] / "examples" / "python"
POLICY = "lambda seen: 1 - 2 * seen[:, :3]"


def episode(env, policy, seed=1):
    seen, _ = env.reset(seed=seed)
    total = 0
    while True:
        seen, reward, terminated, truncated, info = env.step(policy(seen))
        total += reward
        if terminated or truncated:
            return total, truncated, info


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("scope", "rows"), [("fabric", 1), ("switch", 4), ("port", 24)]
)
def test_it_passes_gymnasiums_checks(scope, rows):
    env = gymnasium.make(NAME, scenario="incast", scope=scope)
    check_env(env.unwrapped)
    assert env.action_space.shape == (rows, 3)


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_it_vectorises(incast, mode):
    envs = gymnasium.make_vec(NAME, 2, vectorization_mode=mode, scenario=incast)
    seen, _ = envs.reset(seed=7)
    assert np.array_equal(
        seen[1], gymnasium.make(NAME, scenario=incast).reset(seed=8)[0]
    )
    ends = sum(envs.step(np.zeros((2, 1, 3)))[2] for _ in range(60))
    envs.close()
    assert all(ends > 1)


def test_features_and_actions_mean_what_they_say(incast):
    incast["switch"] = {"queues": {"3": {"ecn": {"enabled": False}}}}
    incast["nic"] = {"dcqcn": {"enabled": False}}
    env = gymnasium.make(NAME, scenario=incast, scope="port", delay=0)
    env.reset(seed=1)
    action = np.ones((5, 3), np.float32)
    action[1] = [-1, 0, 0]
    seen = dict(zip(rocelab.Thresholds.FEATURES, env.step(action)[0].T))
    assert seen["utilisation"][0] == pytest.approx(1, abs=0.05)
    assert seen["watermark"][0] > 0.9 and not seen["watermark"][1:].any()
    curves = np.array([seen[key][:2] for key in ("kmin", "kmax_ratio", "pmax")]).T
    assert curves == pytest.approx(np.array([[1, 1, 1], [0, 0.5, 0.5]]), abs=0.01)
    for wrong in (np.zeros(3), action.T):
        with pytest.raises(rocelab.Error, match="5 by 3"):
            env.step(wrong)


def test_a_queue_names_its_port_and_a_failed_tuner_says_why(incast, tmp_path):
    simulation = rocelab.Simulation(incast)
    queues = simulation.observe().queues
    assert not simulation.ports[queues["row"][0]].is_host
    assert f"{queues['priority'][0]}" == "3"
    (tmp_path / "tuner.py").write_text("raise SystemExit(3)")
    outcome = rocelab.evaluate(
        incast, online=tmp_path / "tuner.py", builtin="none", seeds=2, interval=50
    )
    assert outcome.table["error"][0] in repr(outcome)


def test_rewards_are_the_built_in_one_or_the_users(incast):
    total, truncated, info = episode(
        gymnasium.make(NAME, scenario=incast), eval(POLICY)
    )
    slowdown = info["result"]["workloads"]["incast"]["slowdown"]["mean"]
    assert total == pytest.approx(-math.log(slowdown)) and not truncated

    def elapsed(step):
        return step.after.time_us - step.before.time_us

    env = gymnasium.make(NAME, scenario=incast, reward=elapsed, set={"stop": "450us"})
    assert episode(env, eval(POLICY))[:2] == (350, True)


def test_a_served_policy_acts_as_it_does_in_the_environment(tmp_path):
    script = tmp_path / "policy.py"
    script.write_text(
        "import rocelab\n"
        f"rocelab.serve(lambda *run: rocelab.Thresholds(*run).tuner({POLICY}))"
    )
    online = f"'{sys.executable}' '{script}'"
    table = rocelab.evaluate("mixed", online=online, builtin="none", seeds=2).table
    env = gymnasium.make(NAME, scenario="mixed")
    costs = [episode(env, eval(POLICY), seed)[2]["cost"] for seed in (1, 2)]
    assert list(table["objective"][:2]) == costs != list(table["objective"][2:])


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_it_passes_pettingzoos_checks():
    env = pettingzoo_env.parallel_env("incast", reward=lambda _, agent: len(agent))
    parallel_api_test(env, num_cycles=100)
    parallel_seed_test(lambda: pettingzoo_env.parallel_env("incast"))
    api_test(pettingzoo_env.env("incast"), num_cycles=100)
    env.reset(seed=1)
    rewards = env.step(dict.fromkeys(env.agents, np.zeros(3)))[1]
    assert rewards == {"leaf0": 5, "leaf1": 5, "spine0": 6, "spine1": 6}


def test_the_fixture_gates_a_heuristic_in_its_authors_repository(pytester):
    tuner = """import rocelab
rocelab.serve(lambda *_: lambda seen: {{"switch.queues.3.ecn.kmin": {0}, "switch.queues.3.ecn.kmax": {0}}})
"""
    pytester.makepyfile(tuner=tuner.format(1_000_000))
    pytester.makepyfile(
        test_tuner="""
        from pathlib import Path
        def test_tuner(rocelab_gate):
            rocelab_gate("allreduce", online=Path(__file__).with_name("tuner.py"))
        """
    )
    pytester.runpytest_subprocess().stdout.fnmatch_lines(
        ["*no baseline*--rocelab-update*"]
    )
    pytester.runpytest_subprocess("--rocelab-update").assert_outcomes(skipped=1)
    pytester.runpytest_subprocess().assert_outcomes(passed=1)
    pytester.makepyfile(tuner=tuner.format(5_000))
    failed = pytester.runpytest_subprocess()
    failed.assert_outcomes(failed=1)
    failed.stdout.fnmatch_lines(["REGRESSION tuner on allreduce"])


def test_the_notebook_draws_its_plots(tmp_path):
    notebook = nbformat.read(EXAMPLES / "incast.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in output.get("data", {}) for output in outputs) == 2
